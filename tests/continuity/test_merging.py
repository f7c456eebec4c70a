"""Branches that both used the surfaces, merged by the real git."""

import random

import pytest

from htsm.continuity.map import MapFile
from htsm.continuity.merging import merge
from htsm.continuity.plan import PlanFile
from htsm.continuity.surface import PATHS, Layout
from htsm.continuity.three_way import Sides
from tests.continuity.conftest import git_in, write
from tests.support import htsm, needs, write_environment

COMMON = """map objective Ship
map decide Shared
map reject Doomed path
plan Shared step
plan Doomed step
evidence Shared finding
evidence Doomed finding
system a.py Shared claim
next Begin
compact"""


def work(side):
    lines = [
        "map decide",
        "map reject",
        "plan Step",
        "evidence",
        "system a.py",
        "subgoal Goal",
        "scratch",
        "next Do",
    ]
    return "\n".join([*(f"{line} {side}" for line in lines), "compact"])


class Repository:
    def __init__(self, top, home):
        self.git, self.home = git_in(top), home

    def run(self, lines, status=0):
        done = htsm(cwd=self.home, stdin=lines)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def commit(self, lines):
        self.run(lines)
        self.git("add", ".")
        self.git("commit", "-m", "Work")


@pytest.fixture(params=[{}, {"map": "docs/the map.yaml", "plan": "PLAN[1].md"}], ids=["usual", "moved"])
def forked(request, tmp_path):
    """On `main`, with ordinary work on both that and `side`."""
    top = tmp_path / "project"
    repository = Repository(top, top / "sub folder" if request.param else top)
    write_environment(repository.home, {"config": {"surfaces": request.param}})
    write(repository.home, {"a.py": ""})
    repository.git("init", "-b", "main")
    assert "merge the surfaces" in htsm("init", cwd=repository.home).stdout
    repository.commit(COMMON)
    repository.git("checkout", "-b", "side")
    repository.commit(f"cut plan 2\ncut evidence 2\n{work('theirs')}")
    repository.git("checkout", "main")
    repository.commit(f"cut reject 1\nplan --close 1\n{work('ours')}")
    return repository


def assert_merged(repository, ours="ours", theirs="theirs"):
    for command in ("map decide", "map reject", "evidence", "system", "scratch"):
        shown = repository.run(command)
        assert (shown.count("ours"), shown.count("theirs")) == (1, 1), shown
    packet = repository.run("rehydrate --peek")
    assert f"Open subgoal: Goal {ours}\nNext action: Do {ours}\n" in packet and "Warning: docs" not in packet
    assert f"- 4. Goal {theirs}\n- 5. Do {theirs}\n" in packet
    return packet


def test_a_plain_merge_keeps_both_sides_and_a_cut_line_stays_cut(forked):
    forked.git("merge", "side")
    assert "Doomed" not in assert_merged(forked)
    assert forked.git("status", "--porcelain") == ""
    assert "1  [x] Shared step" in forked.run("plan")
    assert "Closed plan step 5: Do theirs" in forked.run("plan --close 5")
    assert "4  [ ] Goal theirs\n  5  [x] Do theirs\n" in forked.run("plan")
    assert "nothing to cut" in forked.run("audit")


def test_a_rebase_keeps_the_subgoal_of_the_branch_that_is_being_worked_on(forked):
    forked.git("checkout", "side")
    forked.git("rebase", "main")
    assert_merged(forked, "theirs", "ours")


def test_a_merge_in_another_worktree_uses_the_driver_too(forked, tmp_path):
    forked.git("worktree", "add", top := tmp_path / "tree", "side")
    tree = Repository(top, top / forked.home.relative_to(tmp_path / "project"))
    tree.git("merge", "main")
    assert_merged(tree, "theirs", "ours")


def test_in_a_clone_without_the_driver_markers_are_an_error_until_htsm_merges(forked, tmp_path):
    top = tmp_path / "clone"
    forked.git("clone", ".", top)
    clone = Repository(top, top / forked.home.relative_to(tmp_path / "project"))
    clone.git("merge", "origin/side", status=1)
    assert "ours" in clone.run("evidence") and "theirs" in clone.run("plan")
    refused = clone.run("rehydrate", status=1)
    assert "merge conflict is unresolved" in refused and "htsm merge" in refused and "Re-entry" not in refused
    assert htsm("merge", cwd=clone.home).returncode == 0
    assert "Doomed" not in assert_merged(clone) and clone.run("plan").count("Shared step") == 1


def test_what_was_typed_into_a_conflicted_map_outlives_htsm_merge(forked):
    htsm("init", "--remove", cwd=forked.home)
    forked.git("merge", "side", status=1)
    with open(next(forked.home.glob("*/*map.yaml")), "a", encoding="utf-8") as file:
        file.write("constraints:\n  - Typed meanwhile\n")
    assert ".htsm/before-merge" in htsm("merge", cwd=forked.home).stdout
    packet = assert_merged(forked)
    assert "- Typed meanwhile" in packet and "Doomed" not in packet


def test_work_that_was_stashed_keeps_its_next_action(forked):
    forked.git("checkout", "-b", "mine", "main~")
    forked.run("subgoal Goal mine\nnext Do mine")
    forked.git("stash")
    forked.git("merge", "side")
    forked.git("stash", "pop")
    assert "Open subgoal: Goal mine\nNext action: Do mine\n" in forked.run("rehydrate --peek")
    assert "Do theirs" in forked.run("plan")


def test_conflict_markers_in_the_handoff_are_warned_of(machine):
    write(machine.home, {PATHS["handoff"]: "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> side\n"})
    for result in (machine.rehydrate(peek=True), machine.audit()):
        assert "handoff.md, line 1: a merge conflict" in result.warnings[0]


def test_an_objective_that_is_replaced_unfinished_stays_on_record(machine):
    machine.map("objective", "Fix a typo")
    machine.finish()
    assert "replaced: The objective was: Read the bank's exports" in machine.rehydrate(peek=True).packet


def test_if_htsm_is_gone_git_shows_conflicts_rather_than_dropping_their_side(forked):
    driver = forked.git("config", "merge.htsm.driver")
    forked.git("config", "merge.htsm.driver", f"/no/such{driver}")
    forked.git("merge", "side", status=1)
    evidence = (forked.home / PATHS["evidence"]).read_text(encoding="utf-8")
    assert "<<<<<<< ours" in evidence and "theirs" in evidence
    assert htsm("merge", cwd=forked.home).returncode == 0
    assert "Doomed" not in assert_merged(forked)


@pytest.mark.parametrize("surface", ["map", "plan", "scratch", "system", "evidence"])
def test_no_conflict_marker_reaches_a_packet(machine, surface):
    needs("git")
    line = {"map": "blockers: [{}]", "evidence": '{{"note": "{}"}}'}.get(surface, "- {}").format
    text = f"<<<<<<< HEAD\n{line('one')}\n=======\n{line('two')}\n>>>>>>> side\n"
    write(machine.home, {PATHS[surface]: text.replace("\n", "\r\n")})
    refused = machine.rehydrate()
    assert refused.code == "bad_surface" and f"{PATHS[surface]}, line 1: a merge conflict" in refused.text
    assert htsm("merge", cwd=machine.home).returncode == 0
    packet = machine.rehydrate().packet
    assert "one\n" in packet and "two\n" in packet and "==" not in packet


def merged(surface, *texts, clean=True, home):
    needs("git")
    data, is_clean = merge(Layout(home), surface, Sides(*(text.encode() for text in texts)))
    assert is_clean == clean
    return data.decode()


def test_comments_and_unknown_keys_of_both_sides_survive(tmp_path):
    base = "# Top\nobjective: Ship\n\n# Why\nblockers:\n  - a\nlinks:\n  - x\nowner: Ada\n"
    ours = base.replace("- a\n", "- a\n  - b  # mine\n").replace("- x\n", "- x\n  - y\n")
    theirs = (
        base.replace("- a\n", "- a\n  - c  # theirs\n").replace("- x\n", "- x\n  - z\n").replace("Ada", "Bo")
    )
    assert merged("map", base, ours, f"{theirs}# New\ndue: May\n", home=tmp_path) == (
        "# Top\nobjective: Ship\n\n# Why\nblockers:\n  - a\n  - b  # mine\n  - c  # theirs\n"
        "links:\n  - x\n  - y\n  - z\nowner: Bo\n# New\ndue: May\n"
    )
    conflicted = merged("map", base, ours.replace("Ada", "Cy"), theirs, clean=False, home=tmp_path)
    assert conflicted.endswith("  - z\n<<<<<<< ours\nowner: Cy\n=======\nowner: Bo\n>>>>>>> theirs\n")


def test_another_objective_becomes_a_question_and_a_subgoal_that_they_ended_is_ended(tmp_path):
    text = "objective: {}\nactive_subgoals: [{}]\ncurrent_status: {{next_action: {}}}\n".format
    result = merged("map", text("A", "S", "N"), text("B", "S", "N"), text("C", "T", "M"), home=tmp_path)
    content = MapFile(Layout(tmp_path)).parse(result)[2]
    assert (content.objective, content.subgoal, content.next_action, content.merged_steps) == (
        "B",
        "T",
        "M",
        (),
    )
    assert content.open_questions[0].endswith("Does it still stand? C")


@pytest.mark.parametrize("seed", range(25))
def test_whatever_the_layout_a_map_keeps_what_either_side_added_and_loses_what_either_cut(tmp_path, seed):
    chance, file = random.Random(seed), MapFile(Layout(tmp_path))
    base = chance.choice(
        ["", "blockers: [a, b]\n", "blockers:\n- a\n# c\n- b\ninvariants: a\n", '{"blockers": ["a", "b"]}\n']
    )
    texts, added, cut = [base], set(), set()
    for side in ("ours", "theirs"):
        file.edit(lambda _: base)
        for n in range(chance.randrange(5)):
            key = chance.choice(["blockers", "invariants"])
            if (old := chance.choice("abcd")) in file.read().entries(key):
                file.remove(key, old)
                cut.add((key, old))
            else:
                file.add(key, f"{side}: {n}")
                added.add((key, f"{side}: {n}"))
        file.set("next_action", side)
        texts.append(file.text())

    def entries(content):
        return sorted((key, it) for key in ("blockers", "invariants") for it in content.entries(key))

    content = file.parse(merged("map", *texts, home=tmp_path))[2]
    assert entries(content) == sorted((set(entries(file.parse(base)[2])) | added) - cut)
    assert (content.next_action, content.merged_steps) == ("ours", ("theirs",))


def test_a_hand_written_plan_keeps_its_sections_prose_and_line_ends(tmp_path):
    base = "# Plan\n\nProse.\n\n## Now\n- [ ] a\n  more\n- [ ] b\n\n## Later\n- [ ] c\n"
    ours = base.replace("- [ ] b\n", "- [x] b\n- [ ] ours\n").replace("\n", "\r\n")
    theirs = base.replace("[ ] a", "[x] a").replace("- [ ] b\n", "- [ ] theirs\n") + "\nA note.\n"
    assert merged("plan", base, ours, theirs, home=tmp_path).replace("\r\n", "|") == (
        "# Plan||Prose.||## Now|- [x] a|  more|- [ ] ours|- [ ] theirs||## Later|- [ ] c||A note.|"
    )


def test_their_hand_written_handoff_outlives_our_generated_one(machine):
    machine.compact()
    generated = (machine.home / PATHS["handoff"]).read_text(encoding="utf-8")
    assert merged("handoff", "", generated, "Ask Bo\n", home=machine.home) == "Ask Bo\n"
    assert merged("handoff", "", "Ask Ada\n", generated, home=machine.home) == "Ask Ada\n"
    assert "Ask Bo" in merged("handoff", "", "Ask Ada\n", "Ask Bo\n", clean=False, home=machine.home)


@pytest.mark.parametrize("seed", range(180, 200))
def test_a_plan_keeps_every_step_and_tick_of_either_side_except_what_one_cut(tmp_path, seed):
    chance, plan = random.Random(seed), PlanFile(Layout(tmp_path))
    base = chance.choice(
        ["", "1. a\n2. b\n3. c\n", "Prose.\n\n- [ ] a\n\n- [ ] b\n  more\n## Later\n* c\n\nEnd.\n"]
    )
    plan.edit(lambda _: base)
    texts, steps, cut, ticked = [base], {step.text for step in plan.steps()}, set(), set()
    for _ in range(2):
        plan.edit(lambda _: base)
        for _ in range(chance.randrange(6)):
            action, step = chance.choice(["add", "cut", "tick"]), chance.choice(plan.steps() or [None])
            if action == "add" or step is None:
                steps.add(text := f"step {len(steps)}")
                plan.add(text)
            elif action == "cut":
                plan.remove(step.entry)
                cut.add(step.text)
            else:
                plan.close(step)
                ticked.add(step.text)
        texts.append(plan.text())
    plan.edit(lambda _: merged("plan", *texts, home=tmp_path))
    assert sorted((it.text, it.closed) for it in plan.steps()) == [
        (it, it in ticked) for it in sorted(steps - cut)
    ]
    assert all(plan.text().count(prose) == base.count(prose) for prose in ("Prose.", "## Later", "End."))


@pytest.mark.parametrize(
    ("action", "theirs", "stays", "asked"),
    [("New", "Typo", "Ship", "Typo"), ("New", "", "Ship", "Ship"), ("Old", "Typo", "Typo", "Ship")],
)
def test_no_objective_is_dropped_for_theirs_without_a_question(tmp_path, action, theirs, stays, asked):
    text = "objective: {}\ncurrent_status: {{next_action: {}}}\n".format
    result = merged("map", text("Ship", "Old"), text("Ship", action), text(theirs, "Old"), home=tmp_path)
    content = MapFile(Layout(tmp_path)).parse(result)[2]
    assert content.objective == stays and [it.split()[-1] for it in content.open_questions] == [asked]


@pytest.mark.parametrize("left", ["  - a\n", ""])
@pytest.mark.parametrize(
    "added", ["  # Legal asked\n  - c  # never relax\n", "  - name: c\n    link: http://x\n"]
)
def test_what_they_wrote_beside_an_entry_that_we_cut_stays_as_written(tmp_path, left, added):
    base = f"constraints:\n{left}  - b\n"
    ours = f"constraints:\n{left}" if left else "constraints: []\n"
    assert merged("map", base, ours, base + added, home=tmp_path) == f"constraints:\n{left}{added}"


def test_comments_that_cannot_both_be_kept_are_a_conflict(tmp_path):
    texts = [f"constraints: [a, {entry}]  # {entry}\n" for entry in ("base", "mine", "yours")]
    result = merged("map", *texts, clean=False, home=tmp_path)
    assert "# mine\n=======" in result and "# yours\n>>>>>>>" in result


def test_a_step_that_they_moved_stays_moved_and_moves_that_clash_conflict(tmp_path):
    base = "# Plan\n\n## Do\n- a\n- b\n\n## Never\n- z\n"
    theirs = "# Plan\n\n## Do\n- b\n\n## Never\n- z\n- a\n"
    retitled = merged("plan", base, base.replace("Plan", "Our plan"), theirs, home=tmp_path)
    assert retitled == theirs.replace("Plan", "Our plan")
    assert "<<<<<<<" in merged(
        "plan", "- a\n- b\n- c\n", "- b\n- a\n- c\n", "- c\n- b\n- a\n", clean=False, home=tmp_path
    )
