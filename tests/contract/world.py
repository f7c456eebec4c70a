"""What the rows share: the bank, its MCP server, and one event loop on which their clients stay connected."""

import contextlib
import functools
import json
import os
import socket
import subprocess
import sys
import time

from anyio.from_thread import start_blocking_portal

from htsm import Machine
from htsm.admin.prune import Options, prune
from htsm.runtime.home import find_home
from tests.contract.bank import ENVIRONMENT, Bank
from tests.support import ROOT, eventually

os.environ |= {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


class World(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.bank, self._rows = folder, Bank(folder / "bank.db"), {}
        self.portal = self.enter_context(start_blocking_portal())
        self.server_command = [sys.executable, "-m", "tests.contract.server", str(self.bank.path)]
        paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.variables = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def keep_open(self, manager):
        """Enter an async context manager until the world ends."""
        return self.enter_context(self.portal.wrap_async_context_manager(manager))

    @functools.cached_property
    def url(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.server = self.enter_context(
            subprocess.Popen([*self.server_command, str(port)], env=self.variables)
        )
        self.callback(self.server.kill)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(is_listening)
        return f"http://127.0.0.1:{port}/mcp"

    def row(self, kind):
        """Each row has one machine, which its scenarios share. They use orders of their own."""
        if kind not in self._rows:
            home = self.folder / kind.__name__
            home.mkdir()
            (home / "state-machine-environment.json").write_text(json.dumps(ENVIRONMENT), encoding="utf-8")
            self._rows[kind] = kind(self, self.enter_context(Machine.open(home)))
        return self._rows[kind]


def prune_all(desk):
    now = time.time()
    return prune(find_home(desk.home), Options(now + 1, True, False, False, False), now + 2)
