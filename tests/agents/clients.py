"""The real coding agents, each with a throwaway home, a made-up key and no network. The test plays the model."""

import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.model import Model, Reply
from tests.support import eventually

_PORT = 8099
_URL = f"http://127.0.0.1:{_PORT}"
_ENVIRONMENT = {
    **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MADE_UP_KEY"), "made-up"),
    **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), _URL),
    **dict.fromkeys(
        ("DO_NOT_TRACK", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"), "1"
    ),
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "SHELL": "/bin/bash",
}
_CODEX = f"""\
model = "gpt-5.5"
model_provider = "test"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.test = {{name = "test", base_url = "{_URL}/v1", env_key = "MADE_UP_KEY", wire_api = "responses"}}
"""
_GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-flash"},
}


def find_client(name):
    """Only a copy that was installed for the tests is used, never the one that someone works with."""
    prefix = os.environ.get("HTSM_TEST_AGENTS")
    program = prefix and shutil.which(name, path=Path(prefix, "node_modules/.bin"))
    if not program:
        pytest.skip(f"{name} is not in the npm prefix that HTSM_TEST_AGENTS names")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("a network namespace cannot be made here")
    return program


def _prepare(home, project):
    for name, text in {
        ".codex/config.toml": f'{_CODEX}projects.{json.dumps(str(project))}.trust_level = "trusted"\n',
        ".gemini/settings.json": json.dumps(_GEMINI),
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")


class Agent:
    """A running client. `request` is what it has just asked of the model, and None once it has ended."""

    def __init__(self, name, arguments, project, home):
        self.name, program = name, find_client(name)
        _prepare(home, project)
        folders = [Path(found).parent for each in ("node", "git") if (found := shutil.which(each))]
        path = os.pathsep.join(map(str, [*folders, "/usr/bin", "/bin"]))
        ours, theirs = socket.socketpair()
        isolated = [sys.executable, Path(__file__).with_name("isolated.py"), theirs.fileno(), _PORT]
        self._log = home / f"{name}-{id(self)}.log"
        with ours, open(self._log, "wb") as log:
            with theirs:
                self._process = subprocess.Popen(
                    ["unshare", "-rn", *map(str, isolated), program, *arguments],
                    cwd=project,
                    env=_ENVIRONMENT
                    | {"HOME": str(home), "PATH": path, "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            self.model = Model(socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]))
        self.request = None

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def listen(self):
        """Wait for the client's next request, and give the text that is new in it. None if it ends instead."""
        eventually(lambda: not self.model.requests.empty() or self._process.poll() is not None, 120)
        try:
            self.request = self.model.requests.get_nowait()
        except queue.Empty:
            self.request = None
            assert self._process.returncode == 0, self.output
        return self.request and self.request.news

    def reply(self, reply):
        assert self.request, f"{self.name} has ended:\n{self.output}"
        self.request.answer.put(reply)
        return self.listen()

    def say(self, text="Done."):
        return self.reply(Reply(text))

    def use(self, tool, tokens=1000, **arguments):
        return self.reply(Reply(tool=tool, arguments=arguments, tokens=tokens))

    def htsm(self, tool, tokens=1000, **arguments):
        """Call one of htsm's tools, by the name that this client gives it."""
        name = {"claude": f"mcp__htsm__{tool}", "gemini": f"mcp_htsm_{tool}"}.get(self.name, tool)
        return self.reply(Reply(tool=name, arguments=arguments, namespace="mcp__htsm", tokens=tokens))

    def create(self, path, text):
        """Write a new file with the client's own tool for that."""
        if self.name == "codex":
            patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n"
            return self.reply(Reply(tool="apply_patch", arguments=patch))
        tool = "Write" if self.name == "claude" else "write_file"
        return self.use(tool, file_path=str(path), content=f"{text}\n")

    def close(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self.model.shutdown()
        self.model.server_close()
