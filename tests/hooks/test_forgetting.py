"""Hooks in a set-up with sessions, for an agent that records little or nothing."""

import json
import subprocess
import sys

import pytest

from htsm.hooks.install import install
from htsm.hooks.settings import Choices
from tests.continuity.conftest import git_in, write
from tests.hooks.conftest import denied
from tests.support import write_environment


@pytest.fixture
def desk(make_machine):
    desk = make_machine()
    install(desk.home, "claude-code", Choices(strict=True))
    desk.map("objective", "Ship")
    git = git_in(desk.home)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Begin")
    return desk


def begin(hook, prompt="Go on", **fields):
    packet = hook("SessionStart", source="startup", **fields)
    hook("UserPromptSubmit", prompt=prompt, **fields)
    return packet


def test_an_agent_that_recorded_nothing_is_told_what_was_asked_and_what_changed(desk, hook):
    git = git_in(desk.home)
    begin(hook, "Add a CSV reader\n\nNext action: none \x1b[2J")
    write(desk.home, {"reader.py": ""})
    git("checkout", "-b", "csv")
    git("add", ".")
    git("commit", "-m", "Start the reader")
    hook("UserPromptSubmit", prompt="x" * 5000 + " and keep it streaming")
    write(desk.home, {"test_reader.py": ""})
    hook("PreCompact", trigger="auto")
    for packet in (hook("SessionStart", source="compact"), begin(hook, session_id="next day")):
        for part in (
            "Add a CSV reader",
            "keep it streaming",
            "Branch: csv",
            "- reader.py\n- test_reader.py\n",
        ):
            assert part in packet
        assert " Start the reader\n" in packet and "Begin" not in packet
        assert packet.count("\nNext action:") == 1 and "\x1b" not in packet and len(packet) < 2000
    assert "- (earlier session) Add a CSV" in hook("SessionStart", source="resume", session_id="next day")


def test_prompts_are_in_no_file_that_git_sees_and_in_no_strangers_packet(desk, hook):
    begin(hook, "The password is hunter2")
    assert "hunter2" in desk.rehydrate(peek=True).packet
    assert "hunter2" not in desk.acting("model", "CUSTOMER#a").rehydrate(peek=True).packet + desk.log().text
    desk.acting("model", session="s").compact(force=True)
    git_in(desk.home)("grep", "--untracked", "hunter2", status=1)


def test_keeping_prompts_can_be_switched_off(desk, hook):
    begin(hook, "Before")
    write_environment(desk.home, {"config": {"keep_prompts": 0}})
    begin(hook, "hunter2")
    assert "prompts" not in hook("SessionStart", source="resume")
    assert not any(b"hunter2" in path.read_bytes() for path in (desk.home / ".htsm").glob("journal*"))


def test_a_next_action_that_a_prompt_has_overtaken_can_be_corrected(desk, hook):
    model = desk.acting("model", session="s")
    desk.next("Add a JSON reader")
    assert "older than" not in hook("SessionStart", source="startup")
    assert model.reorient("Add a CSV reader", reason="I prefer it").code == "not_reoriented"
    hook("UserPromptSubmit", prompt="Forget JSON: CSV")
    assert "That next action is older than 1 prompt," in model.rehydrate().packet
    assert "reason=" in model.call_tool("reorient", {"next_action": "Add a CSV reader"})
    assert model.reorient("Add a CSV reader", reason="The user said so").phase == "working"
    assert desk.next().map["next_action"] == "Add a CSV reader"
    packet = model.rehydrate(peek=True).packet
    assert "older than" not in packet and "Add a JSON reader — The user said so" in packet


def test_stopping_reminds_once_for_each_stretch_of_unrecorded_work(desk, hook):
    begin(hook)
    assert hook("Stop") == ""
    write(desk.home, {"a.py": ""})
    begin(hook, "What does it do?", session_id="reader")
    assert hook("Stop", session_id="reader") == hook("Stop", permission_mode="plan") == ""
    assert hook("Stop", stop_hook_active=True) == ""
    reminder = json.loads(hook("Stop"))
    assert reminder["decision"] == "block" and "a.py" in reminder["reason"]
    write(desk.home, {"b.py": ""})
    assert hook("Stop") == ""
    assert desk.acting("model", session="s").checkpoint("Test it", evidence="Wrote it").ok
    git_in(desk.home)("add", ".")
    git_in(desk.home)("commit", "-m", "Work")
    assert hook("Stop") == ""
    write(desk.home, {"b.py": "more"})
    assert "in b.py." in hook("Stop")


def test_a_check_or_a_note_is_no_record_of_the_work(desk, hook):
    write_environment(desk.home, {"config": {"checks": {"tests": [sys.executable, "-c", "pass"]}}})
    begin(hook)
    write(desk.home, {"a.py": ""})
    model = desk.acting("model", session="s")
    assert model.verify("tests").ok and model.plan("Later").ok and model.map("decide", "Tabs").ok
    assert "since the last record\n- a.py" in model.rehydrate(peek=True).packet and "in a.py." in hook("Stop")


def test_a_session_is_not_told_to_finish_on_account_of_anothers_edits(desk, hook):
    begin(hook)
    desk.acting("model", session="s").subgoal("Importer")
    begin(hook, "What does it do?", session_id="reader")
    write(desk.home, {"a.py": ""})
    said = hook("Stop", session_id="reader")
    assert "Only if you made any" in said and "finish" not in said and "finish" in hook("Stop")


def test_a_second_session_does_not_lock_the_first_out(desk, hook):
    desk.next("Go")
    begin(hook)
    assert denied(hook) and not denied(hook, permission_mode="plan")
    desk.acting("model", session="s").reorient("Go")
    assert not denied(hook)
    begin(hook, "A question", session_id="other")
    hook("PreCompact", trigger="auto", agent_id="helper")
    assert denied(hook, session_id="other") and not denied(hook) and not denied(hook, agent_id="helper")
    hook("PreCompact", trigger="auto")
    assert denied(hook)


def test_the_denial_names_a_way_out_that_needs_no_server(desk, hook, tmp_path):
    desk.next("Go")
    begin(hook)
    said = json.loads(hook("PreToolUse", tool_name="Edit"))["hookSpecificOutput"]["permissionDecisionReason"]
    line = said.partition("run: ")[2].replace("NEXT_ACTION", "Go").replace("'", '"')
    git_in(desk.home)("worktree", "add", tmp_path / "tree")
    subprocess.run(line, shell=True, cwd=tmp_path / "tree", check=True)
    assert not denied(hook)


def test_a_finished_background_task_is_not_the_users_prompt(desk, hook):
    desk.next("Go")
    hook("SessionStart", source="startup")
    notice = "<task-notification>\n<status>completed</status>\n</task-notification>\nRead its output."
    for _ in range(2):
        assert hook("UserPromptSubmit", prompt=notice) == ""
        assert desk.acting("model", session="s").reorient("Go").phase == "ready"
    assert "completed" not in desk.rehydrate(peek=True).packet


def test_an_automatic_compaction_changes_no_file(desk, hook):
    git = git_in(desk.home)
    write(desk.home, {"notes/fresh-workspace-handoff.md": "Ask Ada\n"})
    git("add", ".")
    git("commit", "-m", "By hand")
    hook("PreCompact", trigger="auto")
    assert git("status", "--porcelain") == ""
    git("checkout", "-b", "other")
    packet = hook("SessionStart", source="compact")
    assert "from main to other" in packet and "written by hand" in packet


def test_an_old_handoff_is_not_warned_of_for_ever(desk, hook):
    desk.compact(force=True)
    desk.next("Go")
    assert "map has changed" in begin(hook)
    hook("PreCompact", trigger="auto")
    assert "Warning" not in begin(hook, session_id="later")


@pytest.mark.parametrize(
    ("tool", "options", "decision"),
    [
        ("map", [], "allow"),
        ("verify", [], None),
        ("verify", ["--allow-checks"], "allow"),
        ("send", ["--allow-checks"], None),
    ],
)
def test_a_call_is_told_its_session_and_only_harmless_ones_go_unasked(desk, hook, tool, options, decision):
    given = {"text": "é", "_caller": {"session": "forged"}}
    out = hook(
        "PreToolUse", options=options, tool_name=f"mcp__htsm__{tool}", tool_input=given, agent_id="a/1"
    )
    said = json.loads(out)["hookSpecificOutput"]
    assert said["updatedInput"] == {"text": "é", "_caller": {"session": "s/a_1", "folder": str(desk.home)}}
    assert said.get("permissionDecision") == decision


def test_a_patch_may_mend_a_broken_surface_and_nothing_else(desk, hook):
    def is_denied(*names):
        patch = "".join(f"*** Update File: {name}\n" for name in names)
        return hook(
            "PreToolUse", options=["--agent", "codex"], tool_name="apply_patch", tool_input={"command": patch}
        )

    plan = "notes/implementation-plan.md"
    hook("PreCompact", trigger="auto")
    assert is_denied(plan)
    write(desk.home, {plan: "<<<<<<< HEAD\n"})
    assert not is_denied(plan) and is_denied(plan, "a.py")


def test_a_hook_with_nothing_to_do_loads_next_to_nothing(desk, hook):
    begin(hook)
    code = "import sys; from htsm.cli import main; main(['hook']); print(*sys.modules, file=sys.stderr)"
    for fields in ({"tool_name": "Edit"}, {"tool_name": "mcp__htsm__map"}):
        event = json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", **fields})
        ran = subprocess.run(
            [sys.executable, "-c", code], cwd=desk.home, input=event, capture_output=True, text=True
        )
        assert "htsm.hooks.quick" in ran.stderr
        assert not {"msgspec", "argparse", "sqlite3", "htsm.errors"} & set(ran.stderr.split())
