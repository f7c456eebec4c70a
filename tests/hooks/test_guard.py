import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from htsm import Machine
from htsm.accepted import Accepted
from htsm.cli import main
from htsm.core.inputs import Approve, Author, Request
from htsm.hooks.guard.entrance import socket_of
from tests.continuity.conftest import git_in, python
from tests.support import HTSM, eventually

FILE = "state-machine-environment.json"


class Desk:
    """A guarded repository whose check passes while `ok.txt` exists."""

    def __init__(self, home, hook, capsys):
        self.home, self._hook, self._capsys = home, hook, capsys
        home.mkdir()
        self.git = git_in(home)
        self.git("init", "-b", "main")
        checks = {"tests": python("import os; exit(not os.path.exists('ok.txt'))")}
        (home / FILE).write_text(json.dumps({"config": {"checks": checks}}))
        (home / ".env").write_text("KEY=1\n")
        self.htsm("init", "--agent", "claude-code", "--guard")

    def htsm(self, *words, status=0):
        assert main([*words, "--home", str(self.home)]) == status
        return "".join(self._capsys.readouterr())

    def edit(self, change, trust=True):
        rules = json.loads((self.home / FILE).read_text())
        change(rules)
        (self.home / FILE).write_text(json.dumps(rules, indent=2))
        if trust:
            self.htsm("trust", "--yes")

    def event(self, name, agent="claude-code", **fields):
        return self._hook(
            name, options=["--agent", agent, "--guard"], **{"permission_mode": "default"} | fields
        )

    def call(self, tool, args, **fields):
        """The decision, or None for no answer. `reason` then has its words."""
        said = self.event("PreToolUse", tool_name=tool, tool_input=args, **fields)
        answer = json.loads(said)["hookSpecificOutput"] if said else {}
        self.reason = answer.get("permissionDecisionReason")
        return answer.get("permissionDecision")

    def shell(self, line, **fields):
        return self.call("Bash", {"command": line}, **fields)

    def verify(self):
        (self.home / "ok.txt").touch()
        self.htsm("--role", "model", "--exec", "/verify tests")


@pytest.fixture
def desk(tmp_path, hook, capsys):
    return Desk(tmp_path / "desk", hook, capsys)


def test_a_push_needs_a_pass_on_exactly_this_code(desk):
    assert desk.shell("git push") == "deny" and "verify for tests" in desk.reason
    desk.htsm("--exec", "/audit --checks", status=1)
    desk.verify()
    desk.htsm("--exec", "/audit --checks")
    assert desk.shell("git commit -am x && git push") is None
    assert desk.shell("echo x > a.py && git commit -am x && git push") == "deny"
    assert desk.shell("git push -f") == "ask"
    (desk.home / "a.py").touch()
    assert desk.shell("git push") == "deny"
    assert "still current" not in desk.htsm("--exec", "/output") + desk.htsm("--exec", "/log")
    assert "a.py changed since" in desk.htsm("--exec", "/audit --checks", status=1)


def test_a_push_from_a_worktree_is_judged_by_that_worktrees_code(desk, tmp_path, monkeypatch):
    desk.verify()
    desk.git("add", ".")
    desk.git("commit", "-m", "All")
    desk.git("worktree", "add", str(other := tmp_path / "other"))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(desk.home))
    assert desk.shell("git push", cwd=other) is None
    (other / "a.py").touch()
    assert [desk.shell("git push", cwd=other), desk.shell("git -C ../other push")] == ["deny", "deny"]
    assert desk.shell("git push") is None


def test_a_package_passes_once_the_user_or_a_manifest_names_it(desk):
    assert desk.shell("pip install left right") == "ask" and "left, right" in desk.reason
    desk.event("UserPromptSubmit", prompt="Use left.")
    desk.event("UserPromptSubmit", prompt="<task-notification> right")
    assert desk.shell("pip install left right") == "ask" and "left" not in desk.reason
    (desk.home / "requirements.txt").write_text("Right==1\n")
    assert desk.shell("pip install left right") is None
    assert desk.shell("pip install left", session_id="another") == "ask"


def test_a_secret_that_a_subagent_read_makes_the_network_ask(desk):
    calls = [("WebFetch", {"url": "u"}), ("mcp__mail__send", {}), ("Bash", {"command": "curl a.example"})]
    desk.call("Read", {"file_path": "README.md"})
    assert [desk.call(*call) for call in calls] == [None] * 3
    assert desk.call("Read", {"file_path": str(desk.home / ".env")}, agent_id="sub") is None
    assert [desk.call(*call) for call in calls] == ["ask"] * 3
    assert desk.shell("ls") is None and desk.call(*calls[0], session_id="another") is None


def test_a_refused_secret_is_not_stored(desk):
    assert desk.call("Write", {"file_path": "a/../.env", "content": "KEY=hunter2hunter2"}) == "deny"
    patch = (
        "*** Begin Patch\n*** Add File: a\n+a\n*** Update File: b\n*** Move to: .env\n+KEY=hunter2hunter2\n"
    )
    assert desk.call("apply_patch", {"command": patch}, agent="codex") == "deny"
    assert not any(b"hunter2" in file.read_bytes() for file in desk.home.glob(".htsm/journal*"))


def test_where_ask_is_not_obeyed_the_user_approves_one_run_by_its_number(desk):
    line = {"command": "eval $A"}
    assert desk.call("Bash", line, permission_mode="bypassPermissions") == "deny"
    assert desk.call("Bash", line, agent="codex") == "deny" and "/approve 1" in desk.reason
    desk.htsm("--exec", "/approve 1")
    assert desk.call("Bash", line | {"description": "Again"}, agent="codex") is None
    assert desk.call("Bash", line, agent="codex") == "deny"


def test_an_approval_that_is_only_in_the_journal_lets_nothing_run(desk):
    assert desk.shell("eval $A", agent="codex") == "deny"
    with Machine.open(desk.home) as machine:
        assert (
            machine._runtime.submit(Request(Author("operator", "operator"), Approve(1))).outcome.verdict
            == "done"
        )
    assert desk.shell("eval $A", agent="codex") == "deny" and "did not come from the user" in desk.reason
    assert desk.shell("eval $A", agent="codex") == "deny" and "/approve 2" in desk.reason


def test_a_yes_in_the_client_is_recorded_with_the_calls_marks(desk):
    fields = {"tool_use_id": "t", "tool_name": "Bash", "tool_input": {"command": "eval cat .env"}}
    assert "ask" in desk.event("PreToolUse", **fields)
    assert desk.event("PostToolUseFailure", **fields) == ""
    assert (
        "eval"
        not in desk.htsm("--exec", "/pending")
        + desk.htsm("--session", "s", "--exec", "/rehydrate --peek").partition("Tool writes")[0]
    )
    assert desk.call("WebFetch", {}) == "ask"


def test_a_command_whose_end_was_never_told_can_be_run_again(desk):
    assert [desk.shell("make", tool_use_id=it) for it in "ab"] == [None, None]
    assert "make" not in desk.htsm("--exec", "/pending")


def test_one_servers_result_and_mark_reach_the_rules_of_another(desk):
    tools = {
        "mcp__db__find": {"reads": True, "learn": {"$": "ORDER"}, "marks": ["private"]},
        "mcp__db__cancel": {"ids": {"$.id": "ORDER"}},
        "mcp__mail__*": {"rules": {"leak": {"if": "!marked('private')", "else": "Private."}}},
    }
    desk.edit(lambda it: it.update(tools=it["tools"] | tools, types={"ORDER": {"key": "id"}}))
    assert desk.call("mcp__db__cancel", {"id": "a1"}) == "deny"
    assert desk.call("mcp__mail__send", {}) is None
    assert desk.call("mcp__db__find", {}, tool_use_id="t") is None
    desk.event("PostToolUse", tool_name="mcp__db__find", tool_use_id="t", tool_response='{"id": "a1"}')
    assert desk.call("mcp__db__cancel", {"id": "a1"}) is None
    assert desk.call("mcp__mail__send", {"to": "a"}) == "deny"


def test_gemini_gets_its_own_form_of_refusal(desk):
    said = desk.event(
        "BeforeTool", "gemini", tool_name="run_shell_command", tool_input={"command": "git push"}
    )
    assert json.loads(said)["decision"] == "deny"


def test_a_hook_that_fails_denies_a_guarded_tool_only(desk):
    (desk.home / ".htsm/journal.db").write_bytes(b"not a database" * 100)
    assert desk.shell("ls") == "deny" and "could not judge" in desk.reason
    assert desk.call("TodoWrite", {}) is None


def test_a_change_to_the_rules_or_checks_waits_for_trust(desk):
    assert desk.call("Edit", {"file_path": FILE}) == "deny"
    desk.edit(lambda it: it.update(tools={}, config={"checks": {"tests": python("pass")}}), trust=False)
    assert desk.shell("git push") == "deny"
    desk.htsm("--exec", "/verify tests", status=1)
    assert "htsm trust" in desk.htsm("doctor", status=1)
    assert "htsm trust" in desk.htsm("--exec", "/rehydrate --peek")
    assert '-    "@shell"' in desk.htsm("trust", status=1)
    assert desk.shell("git push") == "deny"
    desk.htsm("trust", "--yes")
    assert desk.shell("git push") is None
    desk.htsm("--exec", "/verify tests")


def test_removing_the_machine_does_not_end_the_guard(desk):
    shutil.rmtree(desk.home / ".htsm")
    (desk.home / FILE).unlink()
    assert desk.shell("git push") == "deny" and "verify" in desk.reason


def test_doctor_reports_rules_that_no_hook_enforces(desk):
    assert "not enforced" not in desk.htsm("doctor")
    file = desk.home / ".claude/settings.json"
    settings = json.loads(file.read_text())
    settings["hooks"]["PreToolUse"][-1]["matcher"] = "Bash"
    file.write_text(json.dumps(settings))
    assert "@edit" in desk.htsm("doctor", status=1)


@pytest.mark.parametrize("options", [[], ["--yaml"]])
def test_remove_undoes_the_guard(tmp_path, options, capsys):
    assert main(["init", str(tmp_path), *options]) == 0
    (file,) = tmp_path.glob("state-machine-environment.*")
    before = file.read_bytes()
    for _ in range(2):
        assert main(["init", str(tmp_path), "--agent", "codex", "--guard"]) == 0
    assert file.read_bytes().count(b"@shell") == 1 and main(["check", str(file)]) == 0
    assert "warning" not in capsys.readouterr().out
    assert main(["init", str(tmp_path), "--remove"]) == 0
    assert file.read_bytes() == before
    assert not (tmp_path / ".codex").exists() and not os.path.exists(Accepted(tmp_path).folder)


def test_the_packet_and_calls_show_what_was_stopped(desk, hook):
    desk.shell("git push")
    assert "- Bash: git push — Refused: A push" in hook("SessionStart", source="compact")
    assert "git push" not in hook("SessionStart", session_id="another")
    assert "proof" in desk.htsm("--thread", "session-s", "--exec", "/calls --verdict refused")
    desk.verify()
    desk.shell("git push")
    assert "guard stopped" not in hook("SessionStart", source="compact")


def test_a_replay_shows_what_the_guard_would_have_stopped(desk, tmp_path):
    messages = []
    for n, (tool, line) in enumerate(
        [("Bash", "make"), ("Bash", "make"), ("Glob", ""), ("Bash", "npm i left")]
    ):
        use = {"type": "tool_use", "id": str(n), "name": tool, "input": {"command": line}}
        result = {"type": "tool_result", "tool_use_id": str(n), "content": "Exit code 1", "is_error": True}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    (log := tmp_path / "log.json").write_text(json.dumps({"messages": messages}))
    rows = [json.loads(row) for row in desk.htsm("replay", str(log), "--json").splitlines() if row[0] == "{"]
    assert [(row["call"], row["rules"]) for row in rows if row["outcome"] == "held"] == [(4, ["packages"])]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no resident process")
def test_the_resident_process_gives_the_same_verdicts_and_ends_with_its_record(
    desk, monkeypatch, tmp_path_factory
):
    lines = ["ls", "git push", "touch .env"] * 2

    def verdict(line):
        event = {
            "hook_event_name": "PreToolUse",
            "cwd": str(desk.home),
            "tool_name": "Bash",
            "tool_input": {"command": line},
        }
        return subprocess.run(
            [HTSM, "hook", "--guard"], input=json.dumps(event).encode(), capture_output=True
        ).stdout

    monkeypatch.setenv("HTSM_STATE", str(tmp_path_factory.mktemp("s")))
    alone = [verdict(line) for line in lines[:3]] * 2
    monkeypatch.delenv("HTSM_RESIDENT")
    socket = Path(socket_of(Accepted(desk.home)))
    try:
        verdict("ls")
        eventually(socket.exists, 60)
        with ThreadPoolExecutor(6) as threads:
            assert (
                list(threads.map(verdict, lines)) == alone and [*map(bool, alone)] == [False, True, True] * 2
            )
    finally:
        os.remove(Accepted(desk.home).file)
    eventually(lambda: not socket.exists(), 60)
