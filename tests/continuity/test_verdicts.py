"""Nothing is called verified while a check speaks against the code, or was run on something else."""

import json

import pytest

from tests.continuity.conftest import git_in, python, write
from tests.support import htsm, write_environment

CHECKS = {"tests": python("exit(open('app.py').read() != 'sound')"), "lint": python("pass")}


@pytest.fixture
def machine(make_machine):
    machine = make_machine({"config": {"checks": CHECKS}})
    write(machine.home, {"app.py": "sound", ".gitignore": ".htsm\n"})
    machine.map("objective", "Ship")
    return machine


@pytest.fixture
def model(machine, git):
    return machine.acting("model")


def test_a_failure_from_before_the_subgoal_bars_closing_until_it_is_explained(model):
    write(model.home, {"app.py": "broken"})
    assert model.verify("tests").text.startswith("[failed] tests failed")
    model.subgoal("Mend it")
    model.verify("lint")
    assert model.subgoal(close=True).code == "check_failed"
    model.evidence("That failure is another bug")
    assert "on claimed evidence" in model.subgoal(close=True).text


@pytest.mark.parametrize("before", ["sound", "broken"])
def test_another_checks_stale_result_makes_a_closing_only_claimed(model, before):
    write(model.home, {"app.py": before})
    model.verify("tests")
    model.subgoal("Tidy")
    write(model.home, {"app.py": "changed"})
    model.verify("lint")
    first, second, *_ = model.subgoal(close=True).text.split("\n")
    assert "on claimed evidence" in first and "tests" in second


def test_a_model_cannot_cut_the_last_run_of_a_check(machine, model):
    model.verify("tests")
    write(model.home, {"app.py": "broken"})
    model.verify("tests")
    assert model.cut("evidence", "2").code == "forbidden" and model.cut("evidence", "1").ok
    assert machine.cut("evidence", "1").ok


@pytest.mark.parametrize("theirs_is_later", [False, True])
def test_an_objective_that_a_merged_branch_finished_hides_no_failure(model, theirs_is_later):
    write(model.home, {"app.py": "broken"})
    model.verify("tests")
    year = 2999 if theirs_is_later else 2001
    line = {"ts": f"{year}-01-01T00:00:00Z", "type": "objective", "status": "finished", "note": "Theirs"}
    with open(model.home / "state/evidence.jsonl", "a", encoding="utf-8") as file:
        print(json.dumps(line | {"verified": True}), file=file)
    model.verify("lint")
    assert all("tests failed" in text for text in (model.audit().text, model.rehydrate(peek=True).packet))
    assert model.finish().code == "check_failed"


def test_a_later_run_on_other_code_does_not_speak_for_this_code(model):
    write(model.home, {"app.py": "broken"})
    model.verify("tests")
    write(model.home, {"app.py": "sound"})
    model.verify("tests")
    write(model.home, {"app.py": "broken"})
    assert [(row["status"], row["current"]) for row in model.audit().checks] == [("failed", True)]


def test_a_pass_is_stale_once_the_checks_command_changes(machine, git):
    def run(*lines):
        return htsm("--role", "model", cwd=machine.home, stdin="\n".join(lines))

    run("subgoal One", "verify lint", "subgoal --close", "subgoal Two", "verify lint")
    write_environment(machine.home, {"config": {"checks": {"lint": python("exit(1)")}}})
    assert "but config.checks.lint changed since" in run("subgoal --close").stderr
    assert "- [stale] One (config.checks.lint changed since)" in run("rehydrate --peek").stdout


def test_a_file_that_appears_during_a_check_was_not_checked(make_machine):
    script = "import os; os.path.exists('go') and open('test_new.py', 'a').write('#')"
    script += "; os.makedirs('__pycache__', 0o777, True)"
    machine = make_machine(
        {"config": {"checks": {"tests": python(f"{script}; open('__pycache__/a', 'a').write('1')")}}}
    )
    git_in(machine.home)("init")
    write(machine.home, {".gitignore": "go\n"})
    verdicts = []
    for is_written in (False, True, False, True):
        write(machine.home, {"go": ""})
        write(machine.home, {} if is_written else {"go": None})
        verdicts.append(machine.verify("tests").evidence[0]["current"])
    assert verdicts == [True, False, True, False]


@pytest.mark.parametrize("folder", ["outbox", "rejected"])
def test_a_projects_own_files_in_a_folder_for_mail_are_code(model, git, folder):
    write(model.home, {f"{folder}/relay.py": "1"})
    git("add", ".")
    git("commit", "-m", "Relay")
    for name in (f"{folder}/relay.py", f"{folder}/new.py"):
        model.verify("tests")
        write(model.home, {name: "2"})
        assert model.audit().checks[0]["changed"] == (name,)


def test_a_check_from_a_repository_inside_a_worktree_runs_in_that_worktree(machine, git, tmp_path):
    git("worktree", "add", tree := tmp_path / "tree")
    write(tree, {"app.py": "broken"})
    git_in(tree)("init", "lib")
    done = htsm("--home", machine.home, "--exec", "/verify tests", cwd=tree / "lib")
    assert done.returncode == 1 and f"It ran in the worktree {tree}" in done.stdout + done.stderr


def test_a_program_that_only_the_main_checkout_has_is_said_to_be_missing_from_the_worktree(
    machine, git, tmp_path
):
    git("worktree", "add", tree := tmp_path / "tree")
    write(machine.home, {"env/runner": ""})
    write_environment(machine.home, {"config": {"checks": {"tests": ["env/runner"]}}})
    assert "not in this worktree" in htsm("--home", machine.home, "--exec", "/verify tests", cwd=tree).stderr


def test_no_budget_pushes_a_stale_check_out_of_the_packet(model):
    model.verify("tests")
    model.plan("A step")
    write(model.home, {"app.py": "broken"})
    packet = model.rehydrate(budget=20, peek=True).packet
    assert "- [stale] tests passed" in packet and "1 plan step (" in packet


def test_what_is_left_out_is_counted_in_words(model):
    model.subgoal("Try")
    model.subgoal("No good", abandon=True)
    assert "Left out: 1 line of evidence (/evidence)." in model.rehydrate(peek=True).packet
