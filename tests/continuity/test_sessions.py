"""Several sessions on one map, and the commands that record several things at once."""

import random

import pytest

from tests.continuity.conftest import write
from tests.support import htsm

ACTION = "Parse quoted fields, then test"


@pytest.fixture
def session(machine):
    def start(name):
        model = machine.acting("model", session=name)
        model.reorient(model.rehydrate().next_action)
        machine.acting(session=name).continue_().raise_for_outcome()
        return model

    return start


def focus(actor):
    content = actor.map().map
    return next(iter(content["active_subgoals"]), None), content["next_action"]


def surfaces(machine):
    return {
        path: path.read_bytes() for folder in ("state", "notes") for path in machine.home.glob(f"{folder}/*")
    }


def test_each_session_keeps_its_own_subgoal_and_next_action(machine, session):
    a, b = session("a"), session("b")
    a.checkpoint("A next", subgoal="A goal")
    a.scratch("A's note")
    assert focus(b) == (None, ACTION) and b.subgoal(close=True).code == "no_subgoal"
    b.checkpoint("B next", subgoal="B goal", evidence="B's finding")
    assert a.subgoal(close=True).code == "no_evidence" and a.subgoal("Another").code == "subgoal_open"
    a.compact()
    packet = a.rehydrate().packet
    assert "Open subgoal: A goal\nNext action: A next\n" in packet and "- Subgoal: B goal" in packet
    assert b.checkpoint("B later", close=True).ok and a.scratch().entries
    assert a.reorient("A next").phase == "ready"
    assert [focus(it) for it in (a, b, machine)] == [
        ("A goal", "A next"),
        (None, "B later"),
        ("A goal", "B later"),
    ]


def test_a_new_session_takes_up_where_the_last_left_off(machine, session):
    session("monday").checkpoint("Test it", subgoal="Parse", evidence="It parses")
    tuesday = session("tuesday")
    assert focus(tuesday) == ("Parse", "Test it") and "take it over" in tuesday.rehydrate(peek=True).packet
    assert tuesday.parse_input(tuesday.subgoal(close=True).remedies[0].line).ok
    assert "take it over" not in tuesday.rehydrate(peek=True).packet and tuesday.subgoal(close=True).ok
    assert focus(machine) == (None, "Test it")


@pytest.mark.parametrize("begins_first", [False, True])
def test_a_session_ends_nothing_that_another_is_at_work_on(machine, session, begins_first):
    early = session("b") if begins_first else None
    a = session("a")
    a.checkpoint("Write the importer", subgoal="Importer", evidence="Begun")
    a.scratch("A's note")
    b, before = early or session("b"), surfaces(machine)
    for refused in (
        b.checkpoint("Wait", evidence="Answered", close=True),
        b.subgoal("Not mine", abandon=True),
    ):
        assert refused.code == ("no_subgoal" if begins_first else "subgoal_open")
    assert "Another session opened" in b.finish("Answered").text and surfaces(machine) == before
    b.next("Wait for the user")
    assert focus(a) == ("Importer", "Write the importer")
    assert "- Their next step: Write the importer" in session("a cleared").rehydrate(peek=True).packet


def test_an_action_that_leaves_an_abandoned_path_stays_and_one_that_goes_on_with_it_is_marked(
    machine, session
):
    leaving = "Delete the regex and read rows with the csv module"
    a, b = session("a"), session("b")
    a.checkpoint(leaving, subgoal="Read rows with a regex")
    b.next("Make the regex read long rows")
    a.subgoal("Too slow", abandon=True)
    assert focus(a) == (None, leaving) and "resembles" not in a.rehydrate(peek=True).packet
    assert "resembles a rejected path. Make sure that it is not this: Read rows" in b.rehydrate().packet
    assert b.reorient("Use the csv module", reason="It is rejected").next_action == "Use the csv module"


def test_with_nothing_left_to_do_no_next_action_need_be_invented(machine):
    machine.finish()
    machine.compact(force=True)
    model, before = machine.acting("model"), surfaces(machine)
    assert 'or with "none"' in model.rehydrate().packet
    result = model.reorient("None.")
    assert (result.phase, result.next_action) == ("ready", None) and surfaces(machine) == before


def test_a_shell_in_a_worktree_is_told_of_the_main_checkouts_state(machine, git, tmp_path):
    git("rm", "-r", "--cached", "--ignore-unmatch", ".htsm")
    git("commit", "--allow-empty", "-m", "Without the journal")
    git("worktree", "add", tmp_path / "tree")
    assert f"htsm --home {machine.home}" in htsm("--exec", "/rehydrate --peek", cwd=tmp_path / "tree").stdout
    assert "worktree" not in machine.rehydrate(peek=True).packet


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_operators_next_action_is_every_sessions(machine, session, by_hand):
    a, b = session("a"), session("b")
    a.next("A next")
    if by_hand:
        write(machine.home, {"state/map.yaml": "current_status: {next_action: Stop}"})
    else:
        machine.next("Stop")
    assert focus(a)[1] == focus(b)[1] == "Stop"
    b.next("B next")
    assert focus(a)[1] != "A next" and focus(b)[1] == "B next"


def test_a_subagent_shares_findings_and_cannot_move_its_parent(machine, session):
    parent, child = session("p"), machine.acting("model", session="p/child")
    parent.checkpoint("Parent next", subgoal="Parent goal")
    parent.scratch("A note")
    before = (machine.home / "state/map.yaml").read_bytes()
    assert focus(child) == ("Parent goal", "Parent next") and "subagent" in child.rehydrate(peek=True).packet
    child.evidence("Found it")
    for refused in (
        child.subgoal(close=True),
        child.subgoal("No", abandon=True),
        child.finish(),
        child.map("objective", "x"),
    ):
        assert refused.code == "forbidden"
    assert child.checkpoint("Child next", subgoal="Child goal").ok and focus(child) == (
        "Child goal",
        "Child next",
    )
    assert child.subgoal("Done", close=True).ok and child.compact().ok
    assert child.reorient(child.rehydrate().next_action).phase == "working"
    assert (machine.home / "state/map.yaml").read_bytes() == before and parent.scratch().entries
    assert focus(parent) == ("Parent goal", "Parent next") and parent.subgoal(close=True).ok


def test_the_command_takes_a_session(machine):
    def run(*options):
        return htsm("--role", "model", *options, cwd=machine.home).returncode

    assert run("--session", "a", "--exec", "/compact") == run("--session", "b", "--exec", "/plan x") == 0
    assert (run("--session", "a", "--exec", "/plan x"), run("--session", "", "--exec", "/map")) == (1, 2)


def test_a_checkpoint_records_all_of_its_parts_or_none(machine):
    machine.subgoal("Parse")
    before = surfaces(machine)
    assert machine.checkpoint("Next", evidence="Found", subgoal="Report").code == "subgoal_open"
    assert machine.checkpoint("Next", close=True, subgoal="Report").code == "no_evidence"
    assert machine.checkpoint(" ", evidence="Found", close=True).code == "empty_text"
    assert machine.checkpoint().code == "usage" and surfaces(machine) == before
    assert machine.parse_input('/checkpoint --evidence "It parses" --close --subgoal Report Add a test').ok
    assert focus(machine) == ("Report", "Add a test")
    assert ("It parses", "Parse") in [(row["note"], row["subgoal"]) for row in machine.evidence().evidence]
    write(machine.home, {"state/map.yaml": "active_subgoals: [Report, Waiting]"})
    before = surfaces(machine)
    assert machine.checkpoint(evidence="Done", close=True, subgoal="New").code == "subgoal_open"
    assert surfaces(machine) == before


def test_abandoning_clears_a_next_action_and_a_plan_step_that_restate_it(machine):
    machine.plan("Parse quoted fields with a regex")
    machine.subgoal("Parse quoted fields with a regex")
    machine.subgoal("Doubled quotes defeat it", abandon=True)
    assert focus(machine) == (None, None) and machine.plan().entries == []
    machine.checkpoint("Write the manual", subgoal="Split on commas")
    assert "still: Write the manual" in machine.subgoal("No", abandon=True).text


def test_an_objective_can_be_finished(machine):
    machine.map("current", "Read one bank's")
    machine.subgoal("Parse")
    assert machine.finish().code == "subgoal_open"
    machine.subgoal("Done", close=True)
    machine.verify("tests")
    assert machine.finish().code == "check_failed"
    (machine.home / "ok").touch()
    machine.verify("tests")
    assert (
        machine.acting("model").finish().text
        == "Finished the objective on verified evidence: Read one bank's"
    )
    assert "on claimed evidence: Read the bank's exports" in machine.finish("Enough").text
    packet = machine.rehydrate(peek=True).packet
    assert (
        "Objective: none is recorded\nLast finished: [claimed] finished: Read the bank's exports — Enough"
        in packet
    )
    assert "Next action: none" in packet and machine.finish().code == "no_objective"
    assert machine.map("objective", "Another").ok


def test_a_next_action_is_marked_when_the_code_has_moved_on_even_in_a_clone(machine, git, tmp_path):
    machine.next("Write a.py")
    git("commit", "-am", "Only the map")
    assert "older than" not in machine.rehydrate(peek=True).packet
    write(machine.home, {"a.py": ""})
    git("add", ".")
    git("commit", "-m", "Write a.py")
    machine.evidence("Unrelated")
    git("clone", ".", tmp_path / "clone")
    packet = machine.rehydrate(peek=True).packet
    for shown in (packet, htsm("--exec", "/rehydrate", cwd=tmp_path / "clone").stdout):
        assert "older than 1 changed file and 1 commit," in shown
    assert "since the last record" not in packet


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_others_do_a_session_finds_what_it_left(machine, session, seed):
    chance = random.Random(seed)
    actors = {name: session(name) for name in "abc"}
    left = dict.fromkeys(actors, (None, ACTION))
    for n in range(40):
        name = chance.choice("abc")
        actor, (subgoal, action) = actors[name], left[name]
        step = chance.choice(["next", "subgoal", "compact", "delegate"])
        if step == "next":
            action = f"Action {n}"
            assert actor.next(action).ok
        elif step == "subgoal":
            assert (actor.subgoal("Done", close=True) if subgoal else actor.subgoal(f"Goal {n}")).ok
            subgoal = None if subgoal else f"Goal {n}"
        elif step == "compact":
            assert actor.compact().ok and session(name)
        else:
            assert machine.acting("model", session=f"{name}/{n}").checkpoint("Mine", subgoal="Mine").ok
        left[name] = subgoal, action
        assert {name: focus(actor) for name, actor in actors.items()} == left
