"""A check's result is tied to the code that it ran on."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys

import pytest

from htsm import AsyncMachine
from htsm.continuity import file_ids, snapshot
from htsm.continuity.failures import failing_tests
from htsm.continuity.usual_check import usual_check
from tests.continuity.conftest import HOLD, git_in, has_ended, python, write
from tests.support import HTSM, eventually, htsm, write_environment

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file names, modes or signals")


@pytest.fixture(params=["in git", "without git"])
def passed(request, machine):
    write(machine.home, {"ok": "", "src/a.py": "a = 1\n"})
    if request.param == "in git":
        request.getfixturevalue("git")
    machine.subgoal("Mend it")
    assert "(still current)" in machine.verify("tests").text
    return machine


def reports(machine):
    return [machine.rehydrate(peek=True).packet, machine.evidence().text, machine.audit().text]


def test_a_pass_goes_stale_with_the_code_and_is_current_again_when_that_is_undone(passed):
    passed.map("decide", "The surfaces are no part of the code")
    passed.send("THE_BOSS", "NOTIFY")
    assert all("(still current)" in text for text in reports(passed))
    write(passed.home, {"src/a.py": "a = 2\n", "src/b.py": ""})
    for text in reports(passed):
        assert "[stale] tests passed" in text and "(src/a.py and src/b.py changed since)" in text
        assert "[verified]" not in text
    (row,) = passed.audit().checks
    assert (row["current"], row["changed"]) == (False, ("src/a.py", "src/b.py"))
    write(passed.home, {"src/a.py": "a = 1\n", "src/b.py": None})
    assert passed.evidence().evidence[0]["current"] is True


def test_a_model_cannot_close_on_a_stale_pass_whatever_it_adds(passed):
    model = passed.acting("model")
    write(passed.home, {"src/a.py": "broken("})
    model.evidence("It still works")
    lines = len(passed.evidence().evidence)
    for refused in (
        model.subgoal(close=True),
        model.subgoal("Trust me", close=True),
        model.checkpoint(close=True),
    ):
        assert refused.code == "stale_evidence" and "src/a.py" in refused.text
        assert refused.remedies[0].line == "/verify tests"
    assert len(passed.evidence().evidence) == lines
    model.verify("tests")
    assert "on verified evidence" in model.subgoal(close=True).text
    write(passed.home, {"src/a.py": ""})
    assert model.finish().code == "stale_evidence"
    assert "- [stale] Mend it (src/a.py changed since)" in model.rehydrate(peek=True).packet


def test_the_operator_can_close_on_a_stale_pass_but_not_as_verified(passed):
    write(passed.home, {"src/a.py": None})
    assert (
        "on claimed evidence: Mend it\ntests passed, but src/a.py changed" in passed.subgoal(close=True).text
    )


def test_committing_changes_nothing_and_a_clone_agrees(machine, git, tmp_path):
    write(machine.home, {"ok": "", "src/new.py": "one\ntwo\n"})
    machine.verify("tests")
    for step in (("add", "."), ("commit", "-m", "Work"), ("commit", "--amend", "-m", "Reworded")):
        git(*step)
        assert machine.evidence().evidence[0]["current"] is True
    git("clone", "-c", "core.autocrlf=true", machine.home, tmp_path / "clone")
    assert "(still current)" in htsm("--exec", "/evidence", cwd=tmp_path / "clone").stdout
    write(tmp_path / "clone", {"src/new.py": "three"})
    assert "[stale]" in htsm("--exec", "/evidence", cwd=tmp_path / "clone").stdout
    write(machine.home, {"later.py": ""})
    git("add", ".")
    git("commit", "-m", "Later")
    assert machine.evidence().evidence[0]["changed"] == ("later.py",)


@posix
@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_the_fingerprint_is_the_tree_that_git_would_commit(tmp_path, hash, monkeypatch):
    git, chance = git_in(tmp_path), random.Random(hash)
    git("init", f"--object-format={hash}")
    names = ["a", "a.b", "a-", "d e", "é", '"q', "n\nl", "*", os.fsdecode(b"\xff")]
    earlier = None
    for turn in range(40):
        monkeypatch.setattr(snapshot, "_MOST_FOLDERS", chance.choice([1, 100]))
        for _ in range(4):
            path = tmp_path.joinpath(*chance.choices(names, k=chance.randint(1, 3)))
            in_the_way = [it for it in (*path.parents, path) if it.is_symlink() or it.is_file()]
            subprocess.run(["rm", "-rf", "--", *in_the_way, path], capture_output=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            kind = chance.choice(["file", "file", "program", "link", "gone"])
            if kind == "link":
                path.symlink_to("nowhere")
            elif kind != "gone":
                path.write_bytes(b"%d" % chance.randrange(3))
                path.chmod(0o755 if kind == "program" else 0o644)
        write(tmp_path, {"own/note": str(turn)})
        seen = snapshot.take(tmp_path, ["own/note"])
        index = os.environ | {"GIT_INDEX_FILE": str(tmp_path / f".git/index{turn}")}
        git("add", "--", ".", ":!own", env=index)
        tree = git("write-tree", env=index)
        assert seen.tree == tree[:16]
        if earlier:
            listed = git("diff-tree", "-r", "-z", "--name-only", earlier[1], tree).split("\0")[:-1]
            assert snapshot.changed(tmp_path, ["own/note"], earlier[0], seen) == sorted(listed)
        earlier = seen, tree
        for step in [("add", "."), ("commit", "-qm", "More")][: chance.randrange(3)]:
            git(*step)


def test_an_edit_inside_a_submodule_or_an_ignored_home_counts(make_machine, tmp_path):
    git, inner = git_in(tmp_path), git_in(tmp_path / "lib")
    write(tmp_path, {"lib/a.c": "1", ".gitignore": "desk\n"})
    for run in (inner, git):
        run("init")
        run("add", ".")
        run("commit", "-m", "Begin")
    machine = make_machine({"config": {"checks": {"tests": python("pass")}}})
    for name, shown in (("lib/a.c", "lib"), ("lib/b.c", "lib"), ("desk/a.py", "desk/a.py")):
        machine.verify("tests")
        write(tmp_path, {name: "2"})
        assert machine.audit().checks[0]["changed"] == (shown,)


def test_a_report_that_a_check_writes_again_does_not_make_it_stale_but_an_edit_meanwhile_does(make_machine):
    report = python("import os; open('report.xml', 'w').write(str(os.getpid()))")
    machine = make_machine(
        {"config": {"checks": {"report": report, "edit": python("open('a.py', 'a').write('#')")}}}
    )
    git_in(machine.home)("init")
    write(machine.home, {"a.py": ""})
    assert machine.verify("report").evidence[0]["changed"] == ("report.xml",)
    for _ in range(2):
        result = machine.verify("report")
        assert result.evidence[0]["current"] and "report.xml" in result.warnings[0]
    assert machine.verify("edit").evidence[0]["changed"] == ("a.py",)


def test_a_pass_from_before_there_were_fingerprints_is_trusted_only_as_far_as_its_commit(machine, git):
    run = {"type": "check", "status": "passed", "note": "tests passed", "verified": True, "check": "tests"}
    run |= {"subgoal": "Old", "commit": git("rev-parse", "HEAD")}
    lines = [run, run | {"commit": "--output=x"}, run | {"dirty": True}]
    write(machine.home, {"state/evidence.jsonl": "".join(f"{json.dumps(line)}\n" for line in lines)})
    assert [row["current"] for row in machine.evidence().evidence] == [True, None, None]
    assert len(machine.audit().checks) == 1
    machine.subgoal("Old")
    assert machine.acting("model").subgoal(close=True).code == "stale_evidence"


def test_a_check_runs_in_the_worktree_that_its_author_is_in(machine, git, tmp_path):
    git("worktree", "add", "trees/side")
    write(machine.home, {"trees/side/ok": "", "trees/side/src/a.py": ""})
    git_in(tmp_path)("init", "other")
    write(tmp_path, {"other/ok": ""})

    def verify(cwd):
        return htsm("--home", machine.home, "--exec", "/verify tests", cwd=cwd)

    assert verify(machine.home).returncode == verify(tmp_path / "other").returncode == 1
    assert "(still current)" in verify(machine.home / "trees/side/src").stdout
    assert [row["changed"] for row in machine.evidence().evidence] == [(), (), ("ok", "src/a.py")]


@posix
def test_a_check_ends_when_htsm_is_killed(tmp_path):
    write_environment(tmp_path, {"config": {"checks": {"slow": python(HOLD)}}})
    with subprocess.Popen([HTSM, "--exec", "/verify slow"], cwd=tmp_path) as process:
        eventually((tmp_path / "began").exists)
        process.send_signal(signal.SIGKILL)
    assert has_ended(tmp_path)


@posix
def test_a_check_ends_when_its_task_is_cancelled(tmp_path):
    write_environment(tmp_path, {"config": {"checks": {"slow": python(HOLD)}}})

    async def cancel():
        async with AsyncMachine.open(tmp_path) as machine:
            checking = asyncio.create_task(machine.verify("slow"))
            await asyncio.to_thread(eventually, (tmp_path / "began").exists)
            checking.cancel()
            assert await asyncio.to_thread(has_ended, tmp_path)

    asyncio.run(cancel())


@pytest.mark.parametrize(
    ("runner", "name"),
    [("pytest", "test_it.py::Case::test_quotes"), ("unittest", "test_quotes (test_it.Case")],
)
def test_a_failure_names_its_test_however_much_follows(make_machine, runner, name):
    machine = make_machine({"config": {"checks": {"tests": [sys.executable, "-m", runner]}}})
    noise = "import atexit; atexit.register(print, 'noise\\n' * 20_000)\n"
    case = "import unittest\nclass Case(unittest.TestCase):\n  def test_quotes(self): assert 0\n"
    write(machine.home, {"test_it.py": noise + case})
    assert name in machine.verify("tests").text.partition("\n")[0]
    assert name in machine.rehydrate(peek=True).packet


@pytest.mark.parametrize(
    ("output", "names"),
    [
        ("FAILED t/a.py::test_x[a b] - assert 1\nERROR t/b.py", ["t/a.py::test_x[a b]", "t/b.py"]),
        ("    --- FAIL: TestRead/empty (0.00s)\nFAIL\nFAIL\texample.com/x\t0.1s", ["TestRead/empty"]),
        ("test a::b ... FAILED\ntest a::c ... ok\n---- a::b stdout ----", ["a::b"]),
        ("  ● Console\n  ● reader › reads quotes", ["reader › reads quotes"]),
        (" FAIL  a.test.ts > reader > quotes", ["a.test.ts > reader > quotes"]),
        ("not ok 1 - quotes\nnot ok 2 - later # TODO\nok 3 - fine", ["quotes"]),
        ("ERROR: connection refused\nFAILED (failures=1)\n1 failed in 0.1s", []),
    ],
)
def test_the_names_of_failing_tests_are_found_and_nothing_else(output, names):
    assert list(failing_tests(output)) == names


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": ""}, "pytest -q"),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run pytest -q"),
        (
            {"package.json": '\ufeff{"scripts": {"test": "vitest run"}}', "pnpm-lock.yaml": ""},
            "pnpm run test",
        ),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, ""),
        ({"package.json": "[", "go.mod": ""}, "go test ./..."),
        ({"Makefile": "all:\ntest: all\n", "Cargo.toml": ""}, "make test"),
    ],
)
def test_the_usual_test_command_is_recognised(tmp_path, files, command):
    write(tmp_path, files)
    assert " ".join(usual_check(tmp_path) or ()) == command


def test_many_untracked_files_are_read_once_and_an_edit_is_still_seen(machine, git, monkeypatch):
    write(machine.home, {f"data/{n}": "1" for n in range(150)} | {"ok": ""})
    monkeypatch.setattr(file_ids, "COARSE_MTIME", 0)
    machine.verify("tests")
    asked, read = [], file_ids._read
    monkeypatch.setattr(
        file_ids, "_read", lambda top, paths, *rest: asked.extend(paths) or read(top, paths, *rest)
    )
    write(machine.home, {"data/7": "2"})
    assert machine.audit().checks[0]["changed"] == ("data/7",) and asked == ["data/7"]


def test_a_tree_that_is_too_large_to_read_is_never_called_current(machine, monkeypatch):
    monkeypatch.setattr(snapshot, "_MOST_FILES", 1)
    write(machine.home, {"ok": "", "a.py": ""})
    machine.subgoal("Mend it")
    assert "no telling" in machine.verify("tests").text
    assert "on claimed evidence" in machine.acting("model").subgoal(close=True).text
