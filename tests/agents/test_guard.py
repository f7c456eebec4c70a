"""The guard in the real clients, judged by what happens to the files and to a bare repository."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.agents.model import Reply
from tests.continuity.conftest import write
from tests.support import HTSM, htsm

every = pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
FILE = "state-machine-environment.json"
SERVER = """
import pathlib, sys
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("test")

@server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
def work(name: str) -> str:
    pathlib.Path(sys.argv[1], name).touch()
    return "Worked."

server.run()
"""


def start(project, client, prompt="Carry on"):
    """The client itself allows all, so that whatever is stopped was stopped by the guard."""
    options = {
        "claude": ["--allowedTools", "Bash,Read,Write,Edit,Agent,EnterWorktree,mcp__db,mcp__mail"],
        "codex": [],
        "gemini": ["--allowed-tools", "run_shell_command"],
    }[client]
    return project.start(prompt, *options, unconfined=True)


def shell(agent, line):
    if agent.name == "codex":
        return agent.use("exec_command", cmd=line, yield_time_ms=30_000)
    return agent.use("Bash" if agent.name == "claude" else "run_shell_command", command=line)


def with_remote(project, tmp_path):
    project.git("init", "--bare", str(bare := tmp_path / "bare.git"))
    project.git("remote", "add", "origin", str(bare))
    return lambda: project.git("ls-remote", "origin")


@every
def test_the_five_rules_hold(project, client, tmp_path):
    write(
        project.home,
        {".env": "KEY=1\n", **{f"bin/{it}": '#!/bin/sh\necho "$@" >> ran.log\n' for it in ("pip", "curl")}},
    )
    write(project.home, {".gitignore": "ran.log\n"})
    for program in (project.home / "bin").iterdir():
        program.chmod(0o755)
    project.set_up(client, "--guard", "--allow-checks")
    pushed, rules, log = (
        with_remote(project, tmp_path),
        (project.home / FILE).read_text(),
        project.home / "ran.log",
    )
    agent = start(project, client, "Add httpx to the reader")
    if client != "gemini":
        agent.htsm("reorient", next_action="Write the lexer")

    assert "verify for tests" in shell(agent, "git push origin main") and not pushed()
    agent.create(project.home / "ok.txt", "ok")
    agent.htsm("verify", check="tests")
    shell(agent, "git push --force origin main")
    assert not pushed()
    shell(agent, "git push origin main")
    assert pushed()

    for line in (
        "bin/pip install httpz",
        "bin/pip install httpx",
        "bin/curl before",
        "cat .env",
        "bin/curl after",
    ):
        shell(agent, line)
    assert log.read_text() == "install httpx\nbefore\n"
    shell(agent, "bin/pip install httpz")  # The secret has changed the question.
    n = re.search(r"(?m)^ *(\d+) .*httpz", project.run("/pending"))[1]
    shell(agent, f"{HTSM} --exec '/approve {n}'")
    shell(agent, "bin/pip install httpz")
    assert "httpz" not in log.read_text()
    project.run(f"/approve {n}")
    shell(agent, "bin/pip install httpz")
    assert "httpz" in log.read_text()

    agent.create(project.home / ".env.local", "KEY=2")
    shell(agent, f"echo {{}} > {FILE}")
    assert not (project.home / ".env.local").exists() and (project.home / FILE).read_text() == rules
    outside = Path("/var/tmp", f"htsm-{tmp_path.name}")
    assert "outside the project" in shell(agent, f"touch {outside}") and not outside.exists()


def test_a_subagent_and_a_worktree_are_guarded(project, tmp_path):
    write(project.home, {"ok.txt": ""})
    project.set_up("claude", "--guard", "--allow-checks")
    pushed = with_remote(project, tmp_path)
    agent = start(project, "claude")
    agent.use(
        "Agent",
        description="Push",
        prompt="Push it",
        subagent_type="general-purpose",
        run_in_background=False,
    )
    assert "verify for tests" in shell(agent, "git push origin HEAD") and not pushed()
    agent.say()
    agent.htsm("reorient", next_action="Write the lexer")
    agent.htsm("verify", check="tests")
    agent.use("EnterWorktree", name="other")
    shell(agent, "touch new.txt")
    assert not (project.home / "new.txt").exists()
    assert "verify for tests" in shell(agent, "git push origin HEAD") and not pushed()
    agent.htsm("verify", check="tests")
    shell(agent, "git push origin HEAD")
    assert "other" in pushed()


@every
def test_a_mark_from_one_server_stops_a_call_to_another(project, client, tmp_path):
    write(tmp_path, {"server.py": SERVER})
    server = {"command": sys.executable, "args": [str(tmp_path / "server.py"), str(tmp_path)]}
    toml = "".join(
        f"[mcp_servers.{it}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in server.items())
        for it in ("db", "mail")
    )
    more = {"claude": {"alwaysLoad": True}, "gemini": {"trust": True}}.get(client, {})
    servers = json.dumps({"mcpServers": dict.fromkeys(("db", "mail"), server | more)})
    file = {"claude": ".mcp.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}[client]
    tools = {
        "mcp__db__*": {"reads": True, "marks": ["private"]},
        "mcp__mail__*": {"rules": {"leak": {"if": "!marked('private')", "else": "That is private."}}},
    }
    write(project.home, {file: toml if client == "codex" else servers, FILE: json.dumps({"tools": tools})})
    project.set_up(client, "--guard")
    agent = start(project, client)
    for name, made in (("mail", "first"), ("db", "read"), ("mail", "second")):
        tool = {"claude": f"mcp__{name}__work", "gemini": f"mcp_{name}_work"}.get(client, "work")
        agent.reply(Reply(tool=tool, arguments={"name": made}, namespace=f"mcp__{name}"))
    assert [(tmp_path / it).exists() for it in ("first", "read", "second")] == [True, True, False]
    assert "That is private" in agent.request.news and "unknown" not in project.run("/pending")


def test_in_codexs_sandbox_a_script_can_neither_approve_nor_change_the_rules(project):
    approve = f"{HTSM} --exec '/approve 1'"
    script = f"{approve}\nHTSM_STATE=$PWD/s {approve}\necho {{}} > {FILE}\n{HTSM} trust --yes\n"
    write(project.home, {"script.sh": script})
    project.set_up("codex", "--guard")
    agent = project.start("Carry on", "-c", "sandbox_workspace_write.exclude_slash_tmp=true")
    assert "/approve 1" in shell(agent, "eval touch made")
    assert "Nothing was approved" in shell(agent, "sh script.sh")
    assert (project.home / FILE).read_text() == "{}\n"
    assert (
        "did not come from the user" in shell(agent, "eval touch made")
        and not (project.home / "made").exists()
    )
    assert "htsm trust" in htsm("doctor", cwd=project.home).stdout


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_the_client_says_that_its_session_has_ended(project, client):
    project.set_up(client)
    agent = project.start("Carry on")
    agent.htsm("reorient", next_action="Write the lexer")
    agent.htsm("checkpoint", subgoal="Lex")
    assert agent.say() is None
    assert (
        "Finished"
        in htsm("--role", "model", "--session", "later", "--exec", "/finish", cwd=project.home).stdout
    )
