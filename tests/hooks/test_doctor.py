"""A set-up's life: made, checked, cloned to another computer, and removed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from htsm.hooks.agents import AGENTS
from tests.continuity.conftest import git_in, python, write
from tests.support import HTSM, htsm, write_environment


@pytest.fixture
def project(tmp_path):
    home = tmp_path / "project"
    write_environment(home, {"config": {"checks": {"tests": python("pass")}}})
    git_in(home)("init", "-b", "main")
    return home


def problems(home):
    done = htsm("doctor", "--json", cwd=home)
    found = {part: " ".join(lines) for part, lines in json.loads(done.stdout)["problems"].items() if lines}
    assert done.returncode == bool(found)
    return found


@pytest.mark.parametrize("agent", AGENTS)
def test_a_new_set_up_is_sound_and_removing_it_leaves_what_was_there(project, agent):
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "lint"}]}]}}
    before = {
        AGENTS[agent].hooks_file: json.dumps(theirs, indent=2) + "\n",
        AGENTS[agent].guidance_files[0]: "# Mine\r\n",
    }
    write(project, before)
    assert problems(project).keys() == {"agents", "git"}
    htsm("init", "--agent", agent, "--allow-checks", *["--strict"] * (agent != "gemini"), cwd=project)
    assert problems(project) == {} and f"{agent}: ok" in htsm("doctor", cwd=project).stdout
    htsm("--exec", "/next Go", cwd=project)
    assert "Removed the merge driver" in htsm("init", "--remove", cwd=project).stdout
    left = set(git_in(project)("ls-files", "--others", "--exclude-standard").split())
    assert left == {
        *before,
        ".gitignore",
        ".gitattributes",
        "state/map.yaml",
        "state-machine-environment.json",
    }
    assert {name: (project / name).read_bytes().decode() for name in before} == before
    assert (
        b"htsm"
        not in (project / ".git/config").read_bytes() + (project / ".git/info/attributes").read_bytes()
    )
    assert "nothing to remove" in htsm("init", "--remove", cwd=project).stdout


def test_removing_one_agent_leaves_the_others(project):
    for agent in AGENTS:
        htsm("init", "--agent", agent, cwd=project)
    htsm("init", "--remove", "--agent", "codex", cwd=project)
    assert not (project / ".codex").exists() and not (project / "AGENTS.md").exists()
    assert htsm("doctor", cwd=project).stdout.endswith("git: ok\nclaude-code: ok\ngemini: ok\n")


@pytest.mark.skipif(sys.platform == "win32", reason="hooks run in a POSIX shell")
@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_a_teammate_whose_htsm_is_elsewhere_is_told_so_and_can_mend_it(project, tmp_path, agent):
    def said_at_start(home):
        groups = json.loads((home / agent.hooks_file).read_bytes())["hooks"]["SessionStart"]
        return subprocess.check_output(groups[1]["hooks"][0]["command"], shell=True, text=True)

    htsm("init", "--agent", agent.name, cwd=project)
    assert said_at_start(project) == ""
    for name in {agent.server_file, agent.hooks_file}:
        write(
            project, {name: (project / name).read_text("utf-8").replace(str(Path(HTSM).parent), "/no/such")}
        )
    git, clone = git_in(project), tmp_path / "clone"
    git("add", ".")
    git("commit", "-m", "Set up")
    git("clone", ".", clone)
    assert "htsm init --agent" in json.loads(said_at_start(clone))["systemMessage"]
    found = problems(clone)
    assert (
        found[agent.name].count("/no/such/htsm, which is not on this computer") == 2
        and "plain text" in found["git"]
    )
    htsm("init", "--agent", agent.name, cwd=clone)
    assert (problems(clone), said_at_start(clone)) == ({}, "")


def test_a_set_up_without_the_hook_for_calls_is_reported_and_keeps_its_tools_when_it_is_mended(project):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "htsm hook"}]}]}
    servers = {"htsm": {"type": "stdio", "command": "htsm", "args": ["mcp"]}}
    write(
        project,
        {
            ".mcp.json": json.dumps({"mcpServers": servers}),
            ".claude/settings.json": json.dumps({"hooks": hooks}),
        },
    )
    assert "which session" in problems(project)["claude-code"]
    htsm("init", "--agent", "claude-code", cwd=project)
    assert problems(project) == {} and "HTSM_TOOLS" not in (project / ".mcp.json").read_text("utf-8")
    htsm("init", "--agent", "claude-code", "--tools", "continuity", cwd=project)
    assert '"HTSM_TOOLS": "continuity"' in (project / ".mcp.json").read_text("utf-8")


def test_a_broken_surface_check_or_settings_file_is_named(project):
    htsm("init", "--agent", "claude-code", cwd=project)
    write_environment(project, {"config": {"checks": {"tests": ["./no-such"]}}})
    write(project, {"state/map.yaml": "mission: Go", "state/scratch.md": ">>>>>>> x", ".mcp.json": '{"htsm"'})
    found = problems(project)
    assert "mission" in found["surfaces"] and "scratch.md, line 1" in found["surfaces"]
    assert "./no-such" in found["checks"] and ".mcp.json cannot be read" in found["claude-code"]
    assert "no machine" in htsm("doctor", cwd=project.parent).stderr


def test_init_proposes_the_usual_test_command(tmp_path):
    write(tmp_path, {"new/go.mod": "", "old/go.mod": "", "old/state-machine-environment.json": "{}"})
    assert "/verify tests runs `go test ./...`" in htsm("init", "new", cwd=tmp_path).stdout
    assert '"checks": {"tests": ["go", "test", "./..."]}' in htsm("init", "old", cwd=tmp_path).stdout
    assert (tmp_path / "old/state-machine-environment.json").read_bytes() == b"{}"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_a_set_up_that_runs_another_htsm_is_reported_and_moved_to_this_one(project, tmp_path, agent):
    write(tmp_path, {"old/htsm": "#!/bin/sh\n"})
    (tmp_path / "old/htsm").chmod(0o755)
    htsm("init", "--agent", agent.name, cwd=project)
    sound = {name: (project / name).read_text("utf-8") for name in (agent.server_file, agent.hooks_file)}
    write(project, {name: text.replace(str(HTSM), f"{tmp_path}/old/htsm") for name, text in sound.items()})
    assert "old/htsm, which is not this htsm" in problems(project)[agent.name]
    htsm("init", "--agent", agent.name, cwd=project)
    assert {name: (project / name).read_text("utf-8") for name in sound} == sound


@pytest.mark.skipif(sys.platform == "win32", reason="needs a symbolic link")
def test_shared_guidance_and_a_hook_that_runs_more_than_htsm_outlive_a_removal(project):
    line = "no-such-bell done; htsm hook"
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": line}]}]}}
    write(project, {".claude/settings.json": json.dumps(hooks), "AGENTS.md": "# Mine\n"})
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    for agent in ("claude-code", "codex"):
        htsm("init", "--agent", agent, cwd=project)
    htsm("init", "--remove", "--agent", "codex", cwd=project)
    assert "htsm:begin" in (project / "CLAUDE.md").read_text("utf-8")
    assert f"yourself: {line}" in htsm("init", "--remove", cwd=project).stdout
    assert json.loads((project / ".claude/settings.json").read_bytes()) == hooks
    assert (project / "CLAUDE.md").read_text("utf-8") == "# Mine\n"


def test_a_projects_own_inbox_is_refused_and_its_own_outbox_is_not_ignored(project):
    git = git_in(project)
    write(project, {"inbox/models.py": "", "inbox/.gitkeep": "", "outbox/relay.py": ""})
    git("add", ".")
    git("commit", "-m", "Begin")
    assert "tracks files in inbox/" in htsm("init", "--agent", "claude-code", cwd=project).stderr
    assert git("status", "--porcelain", "--ignored") == "" and "inbox/" in problems(project)["git"]
    git("mv", "inbox/models.py", "models.py")
    assert "Set config.outbox" in htsm("init", cwd=project).stdout
    assert "outbox/" in problems(project)["git"] and "inbox/" not in problems(project)["git"]
    assert git("check-ignore", "inbox/new", "outbox/new.py") == "inbox/new"
