import functools

import pytest

from tests.hooks.conftest import denied
from tests.support import htsm

ACTION = "Test GET /status"


@pytest.fixture
def hook(hook):
    """Events of the default session."""
    return functools.partial(hook, session_id="")


@pytest.fixture
def desk(make_machine):
    desk = make_machine()
    for line in ("/map objective Ship the parser", f"/next {ACTION}"):
        assert desk.parse_input(line).ok
    return desk


def phase(desk):
    return desk.status().machine["phase"]


def reorient(desk):
    desk.call_tool("reorient", {"next_action": ACTION})
    return phase(desk)


def test_after_an_automatic_compaction_the_agent_goes_on_once_it_has_reoriented(desk, hook):
    assert hook("PreCompact", trigger="auto") == ""
    assert phase(desk) == "compacted" and not (desk.home / "notes").exists()
    packet = hook("SessionStart", source="compact")
    assert f"Next action: {ACTION}\n" in packet and "/reorient is the tool reorient" in packet
    assert desk.call_tool("mint", {"name": "NEW_TASK"}).startswith("Refused")
    assert reorient(desk) == "working"
    desk.call_tool("rehydrate")
    assert reorient(desk) == "ready"


def test_after_a_manual_compaction_the_agent_waits_for_the_next_prompt(desk, hook):
    hook("PreCompact", trigger="manual")
    hook("SessionStart", source="compact")
    assert reorient(desk) == "ready"
    assert "continue" in hook("UserPromptSubmit", prompt="Go on \ud83d") and phase(desk) == "working"
    assert hook("UserPromptSubmit", prompt="And more") == ""


@pytest.mark.parametrize("source", ["startup", "resume", "clear"])
def test_a_prompt_before_the_agent_has_reoriented_counts_once_it_has(desk, hook, source):
    hook("SessionStart", source=source)
    assert "reorient" in hook("UserPromptSubmit", prompt="Go on") and phase(desk) == "reorienting"
    desk.call_tool("rehydrate")
    assert reorient(desk) == "working"


def test_leave_to_go_on_does_not_outlive_its_session(desk, hook):
    hook("PreCompact", trigger="auto")
    hook("SessionStart", source="startup")
    assert reorient(desk) == "ready"


def test_filling_the_context_is_no_way_past_a_wait_for_the_user(desk, hook):
    desk.call_tool("rehydrate")
    assert reorient(desk) == "ready"
    hook("PreCompact", trigger="auto")
    hook("SessionStart", source="compact")
    assert reorient(desk) == "ready"


def test_a_subagents_compaction_leaves_the_machine_alone(desk, hook):
    assert hook("PreCompact", trigger="auto", agent_id="a1") == "" and phase(desk) == "working"


def test_edits_are_denied_until_the_agent_has_reoriented(desk, hook):
    assert not denied(hook)
    hook("PreCompact", trigger="auto")
    assert denied(hook, "Write")
    hook("SessionStart", source="compact")
    assert denied(hook) and denied(hook, path=desk.home / "state/map.yaml") and not denied(hook, "Read")
    desk.call_tool("reorient", {"next_action": "Something else"})
    assert denied(hook)
    reorient(desk)
    assert not denied(hook)


def test_a_new_project_is_not_locked(make_machine, hook):
    desk = make_machine()
    assert "none is recorded" in hook("SessionStart", source="startup") and not denied(hook)
    hook("PreCompact", trigger="auto")
    assert "forced" in hook("SessionStart", source="compact")
    assert reorient(desk) == "working"


def test_a_broken_map_is_reported_and_can_be_mended(desk, hook):
    hook("PreCompact", trigger="auto")
    map = desk.home / "state/map.yaml"
    map.write_text("<<<<<<< HEAD\nobjective: [a\n=======\n", encoding="utf-8")
    assert "state/map.yaml" in hook("PreCompact", status=1, trigger="auto")
    assert "state/map.yaml" in hook("SessionStart", source="compact")
    assert denied(hook) and not denied(hook, path=map)


@pytest.mark.parametrize(
    "objective", ["Ship it", "🙂" * 30_000, "line\n" * 5000], ids=["short", "wide", "tall"]
)
def test_an_overgrown_map_still_gives_the_next_action_in_under_10000_characters(desk, hook, objective):
    desk.call_tool("map", {"part": "objective", "text": objective})
    for n in range(30):
        desk.call_tool("map", {"part": "invariant", "text": f"Path {n} " + "fails " * 100})
    packet = hook("SessionStart", source="startup")
    assert len(packet.encode("utf-16-le")) // 2 < 10_000
    assert f"Next action: {ACTION}" in packet and "packet is cut" in packet


def test_the_projects_machine_is_found_wherever_the_agent_has_gone(desk, hook, make_machine, monkeypatch):
    assert ACTION in hook("SessionStart", cwd=desk.home / "state")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(desk.home))
    assert ACTION in hook("SessionStart", cwd=make_machine(name="other").home)


def test_without_a_machine_or_a_known_event_it_does_nothing(hook, tmp_path):
    assert hook("SessionStart", cwd=tmp_path) == hook("Notification") == "" and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["hook"], ""),
        (["hook"], "[1]"),
        (["hook"], '{"hook_event_name": 5}'),
        (["hook", "--nonsense"], "{}"),
        (["--home", ".", "hook", "extra"], "{}"),
        (["hook", "--env", "missing.json"], '{"hook_event_name": "PreCompact"}'),
        (["hook"], '{"hook_event_name": "PreCompact"}'),
    ],
)
def test_a_failing_hook_exits_1_and_says_why(tmp_path, arguments, stdin):
    (tmp_path / "state-machine-environment.json").write_text("{", encoding="utf-8")
    run = htsm(*arguments, cwd=tmp_path, stdin=stdin)
    assert (run.returncode, run.stdout) == (1, "") and "htsm" in run.stderr and "Traceback" not in run.stderr
