"""A service to test, and stand-ins for what it talks to. All listen on loopback."""

import http.client
import json
import os
import re
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import htsm
from htsm.admin import tokens
from htsm.api.actor import context_of
from htsm.service.server import Server
from tests.support import HTSM, eventually

RULES = {
    "id": "MACHINE#desk01",
    "tools": {
        "refund": {"approval": "args.amount > 100"},
        "look": {"reads": True},
        "close": {"confirm": True},
    },
}
NAMES = {"app": "shop", "operator": "dana", "sender": "CUSTOMER#mia001"}


def refund(order: str, amount: int):
    return f"Refunded {amount}."


def call_of(amount=20, **more):
    return {"thread": "chat", "tool": "refund", "args": {"order": "o1", "amount": amount}} | more


def token_for(machine, role, name=None, **options):
    return tokens.create(context_of(machine).runtime, name or NAMES[role], role, **options)


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: object

    @property
    def json(self):
        return json.loads(self.body)


def ask(url, path, body=None, token=None, method=None, headers=()):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    try:
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
        response = connection.getresponse()
        return Answer(response.status, response.read(), response.headers)
    finally:
        connection.close()


def dial(url):
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=60)


class Desk:
    def __init__(self, machine, stack, **options):
        self.machine, self._stack = machine, stack
        self.runtime = context_of(machine).runtime
        self.tokens = {role: token_for(machine, role) for role in NAMES}
        self.server = stack.enter_context(Server(machine, "127.0.0.1:0", grace=0, **options))
        self.url = self.server.url

    def ask(self, path, body=None, role="app"):
        return ask(self.url, path, body, self.tokens[role])

    def connect(self, role="app", **options):
        return self._stack.enter_context(htsm.connect(self.url, token=self.tokens[role], **options))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Process:
    """It keeps its port when it is started again."""

    def __init__(self, home, words, variables):
        self._home, self._words, self._variables = home, words, os.environ | variables
        self._port = int(variables.get("PORT", 0))
        self.start()

    def start(self):
        log = self._home / "serve.log"
        with log.open("w") as output:
            command = [HTSM, "serve", "--quiet", "--listen", f"127.0.0.1:{self._port}", *self._words]
            self.process = subprocess.Popen(command, cwd=self._home, env=self._variables, stderr=output)

        def listening():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"Listening on (\S+:(\d+))\n", log.read_text())

        try:
            self.url, self._port = eventually(listening).groups()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes


class StandIn(ThreadingHTTPServer):
    """Keeps every request. `answer` gives the status and the JSON for one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.received = f"http://127.0.0.1:{self.server_port}", []
        self.answer = lambda request: (200, {})
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.received.append(request := Received(self.path, dict(self.headers), body))
        status, answer = self.server.answer(request)
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/moved")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
