import pytest

from tests.agents.clients import Agent, find_client
from tests.continuity.conftest import git_in, python, write
from tests.support import htsm, write_environment

_SET_UP_AS = {"claude": "claude-code", "codex": "codex", "gemini": "gemini"}


class Project:
    """A repository whose check passes while `ok.txt` exists, and the agents that are started in it."""

    def __init__(self, folder):
        self.home, self._user = folder / "project", folder / "user"
        self.git, self.agents = git_in(self.home), []
        check = python("import os; exit(not os.path.exists('ok.txt'))")
        write_environment(self.home, {"config": {"checks": {"tests": check}}})
        write(self.home, {"README.md": "A project.\n"})
        self.git("init", "-b", "main")

    def set_up(self, client, *options):
        find_client(client)
        self.client = client
        assert htsm("init", "--agent", _SET_UP_AS[client], *options, cwd=self.home).returncode == 0
        self.run("/map objective Ship the reader", "/next Write the lexer")
        self.commit()

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-m", "Set up")

    def run(self, *commands):
        return htsm(*(f"--exec={command}" for command in commands), cwd=self.home).stdout

    def start(self, prompt, *options, cwd=None, unconfined=False):
        """Unattended, and allowed to edit files but nothing more. It has made its first request."""
        arguments = {
            "claude": ["-p", prompt, "--permission-mode", "acceptEdits"],
            "codex": ["exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write", prompt],
            "gemini": ["-p", prompt, "--approval-mode", "auto_edit"],
        }[self.client]
        if unconfined and self.client == "codex":
            arguments[arguments.index("workspace-write")] = "danger-full-access"
        self.agents.append(agent := Agent(self.client, [*arguments, *options], cwd or self.home, self._user))
        assert agent.listen(), agent.output
        return agent


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HTSM_STATE", str(tmp_path / "user/.local/state/htsm"))
    project = Project(tmp_path)
    yield project
    for agent in project.agents:
        agent.close()
