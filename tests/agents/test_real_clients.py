"""Claude Code, Codex and Gemini CLI themselves, as `htsm init` sets them up."""

from pathlib import Path

import pytest

from tests.agents.model import Reply
from tests.continuity.conftest import write
from tests.support import HTSM, drop, eventually, message

ACTION = "Write the lexer"
FULL = 990_000
"""A count of tokens that makes a client compact its context."""
both = pytest.mark.parametrize("client", ["claude", "codex"])


def can_write(project, agent, name):
    agent.create(project.home / name, "text")
    return (project.home / name).exists()


def reorient(agent, action=ACTION, **more):
    assert "Working. Go on with" in agent.htsm("reorient", next_action=action, **more)


@both
def test_an_unattended_agent_reorients_works_proves_it_and_is_reminded_once(project, client):
    project.set_up(client, "--strict", "--allow-checks")
    agent = project.start("Carry on")
    assert f"Next action: {ACTION}" in agent.request.context
    assert not can_write(project, agent, "ok.txt") and "until you have reoriented" in agent.request.news
    reorient(agent)
    agent.htsm("checkpoint", subgoal="Lex")
    assert can_write(project, agent, "ok.txt")
    assert "still current" in agent.htsm("verify", check="tests")
    assert can_write(project, agent, "late.txt")
    assert "late.txt changed since" in agent.htsm("checkpoint", close=True)
    assert "not recorded, in late.txt" in agent.say()
    assert agent.say() is None


@both
def test_a_check_does_not_run_unasked_unless_that_was_allowed(project, client):
    project.set_up(client)
    agent = project.start("Carry on")
    reorient(agent)
    agent.htsm("verify", check="tests")
    assert project.run("/evidence") == "No evidence.\n"


@both
def test_an_agent_that_recorded_nothing_resumes_after_an_automatic_compaction(project, client):
    project.set_up(client, "--strict")
    agent = project.start("Leave the lexer, and write the parser")
    reorient(agent)
    assert can_write(project, agent, "parser.txt")
    agent.htsm("plan", tokens=FULL)
    packet = agent.request.context.rpartition("# Re-entry packet")[2]
    assert agent.model.summaries == 1
    for part in (
        "- Leave the lexer, and write the parser",
        "- parser.txt",
        "older than 1 prompt and 1 changed",
    ):
        assert part in packet
    assert project.git("status", "--porcelain") == "?? parser.txt"
    assert not can_write(project, agent, "more.txt")
    reorient(agent, "Finish the parser", reason="The user asked for it")
    assert can_write(project, agent, "more.txt")


@both
def test_two_sessions_do_not_disturb_each_other(project, client):
    project.set_up(client, "--strict")
    first = project.start("Carry on")
    reorient(first)
    second = project.start("What does this do?")
    assert can_write(project, first, "a.txt") and not can_write(project, second, "b.txt")
    first.htsm("checkpoint", next="Test the lexer", subgoal="Lex")
    reorient(second)
    second.htsm("checkpoint", next="Write the manual", subgoal="Document")
    first.htsm("plan", tokens=FULL)
    assert "Open subgoal: Lex\nNext action: Test the lexer" in first.request.context
    assert can_write(project, second, "b.txt")


def test_a_subagent_gets_the_packet_and_leaves_its_parents_next_action(project):
    project.set_up("claude", "--strict")
    agent = project.start("Carry on")
    reorient(agent)
    agent.use("Agent", description="Look", prompt="Look round", run_in_background=False)
    assert "You are a subagent" in agent.request.context and "Ship the reader" in agent.request.context
    assert "Next action: Report" in agent.htsm("checkpoint", next="Report", evidence="It has a README")
    assert can_write(project, agent, "a.txt")
    agent.say()
    packet = agent.htsm("rehydrate", peek=True)
    assert f"Next action: {ACTION}" in packet and "It has a README" in packet and "subagent" not in packet
    assert ACTION in project.run("/next")


def test_a_subagent_in_its_own_worktree_checks_there_and_gets_the_packet_again_when_compacted(project):
    project.set_up("claude", "--strict", "--allow-checks")
    write(project.home, {"ok.txt": ""})
    agent = project.start("Carry on")
    reorient(agent)
    agent.use("Agent", description="Try", prompt="Try it", run_in_background=False, isolation="worktree")
    assert "tests failed" in agent.htsm("verify", check="tests")
    agent.htsm("checkpoint", next="Report", tokens=FULL)
    assert agent.model.summaries == 1 and "Next action: Report\n" in agent.request.context
    agent.say()
    assert can_write(project, agent, "a.txt") and "tests passed" in agent.htsm("verify", check="tests")


def test_a_subagent_of_codex_gets_the_packet_and_leaves_its_parents_next_action(project):
    project.set_up("codex")
    agent = project.start("Carry on")
    reorient(agent)
    agent.reply(Reply(tool="spawn_agent", arguments={"message": "Look round"}, namespace="multi_agent_v1"))
    # Both now ask at once. The parent's request is left unanswered.
    requests = [agent.request, agent.listen() and agent.request]
    (agent.request,) = (request for request in requests if "You are a subagent" in request.context)
    assert "Next action: Report" in agent.htsm("checkpoint", next="Report")
    packet = project.run("/rehydrate --peek")
    assert f"Next action: {ACTION}" in packet and "Look round" not in packet


def test_a_check_runs_in_the_worktree_that_claude_code_has_entered(project):
    project.set_up("claude", "--allow-checks")
    write(project.home, {"ok.txt": ""})
    agent = project.start("Carry on")
    reorient(agent)
    assert "tests passed" in agent.htsm("verify", check="tests")
    agent.use("EnterWorktree", name="side")
    assert "tests failed" in agent.htsm("verify", check="tests")
    agent.create(project.home / ".claude/worktrees/side/ok.txt", "text")
    assert "tests passed" in agent.htsm("verify", check="tests")
    assert "in the worktree" in agent.htsm("rehydrate", peek=True)


@both
def test_an_agent_that_starts_in_a_worktree_works_there(project, client, tmp_path):
    project.set_up(client, "--strict", "--allow-checks")
    project.git("worktree", "add", side := tmp_path / "side")
    agent = project.start("Carry on", cwd=side)
    reorient(agent)
    agent.create(side / "ok.txt", "text")
    assert "tests passed" in agent.htsm("verify", check="tests")
    assert project.git("status", "--porcelain") == ""


def test_plan_mode_can_write_its_plan(project):
    project.set_up("claude", "--strict")
    agent = project.start("Plan it", "--permission-mode", "plan")
    assert "planning needs no reorienting" in agent.request.context
    assert "until you have reoriented" not in agent.create(project.home / "plan.md", "A plan")
    assert agent.say() is None


def test_a_finished_background_task_does_not_let_a_waiting_agent_go_on(project):
    project.set_up("claude")
    agent = project.start("Carry on", "--allowedTools", "Bash")
    reorient(agent)
    agent.use("Bash", command="until [ -e .git/go ]; do sleep 0.1; done", run_in_background=True)
    agent.htsm("rehydrate")
    assert "Wait for the operator" in agent.htsm("reorient", next_action=ACTION)
    write(project.home, {".git/go": ""})
    eventually(lambda: "<task-notification>" in agent.say())
    assert "The machine is ready" in agent.htsm("plan", text="Go on anyway")


def test_a_wait_that_codex_gives_up_on_takes_no_mail(project):
    project.set_up("codex", "--tools", "all")
    agent = project.start("Carry on", "-c", "mcp_servers.htsm.tool_timeout_sec=3")
    reorient(agent)
    assert "timed out" in agent.htsm("wait_for_mail", seconds=40)
    agent.htsm("status")
    drop(project.home, message("CUSTOMER#a", narrative="Any news?"))
    eventually(lambda: "Any news?" in project.run("/inbox --peek"))
    assert "Any news?" in agent.htsm("inbox")


@both
def test_an_agent_whose_htsm_is_missing_is_told_why(project, client):
    project.set_up(client, "--strict")
    for path in (*project.home.glob(".c*/*"), *project.home.glob(".mcp.json")):
        path.write_text(path.read_text("utf-8").replace(str(Path(HTSM).parent), "/no/such"), "utf-8")
    agent = project.start("Carry on")
    assert "not found on this computer" in agent.request.context and can_write(project, agent, "a.txt")


def test_gemini_gets_the_packet_and_the_server(project):
    project.set_up("gemini", "--allow-checks")
    agent = project.start("Write the parser")
    assert f"Next action: {ACTION}" in agent.request.context
    assert can_write(project, agent, "ok.txt") and "not recorded, in ok.txt" in agent.say()
    assert "still current" in agent.htsm("verify", check="tests")
    assert "latest first\n- Write the parser\n\n" in project.run("/rehydrate --peek")
