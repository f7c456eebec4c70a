"""An MCP server that answers as a test's script says, over standard input or HTTP, and a client that speaks raw JSON.

`python -m tests.proxy.scripted FOLDER` reads FOLDER/script.json for each request. That maps a method, or a tool's
name, to a result, or to a list of results that are given in turn. Each request is noted in FOLDER/requests.
"""

import contextlib
import http.server
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "s", "version": "1"},
}


def requests_in(folder):
    path = Path(folder, "requests")
    return (
        [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []
    )


def name_of(request):
    return request.get("params", {}).get("name") if request["method"] == "tools/call" else request["method"]


def respond(folder, request):
    """The messages with which the script answers."""
    script, name = json.loads(Path(folder, "script.json").read_text(encoding="utf-8")), name_of(request)
    earlier = sum(name_of(each) == name for each in requests_in(folder))
    with Path(folder, "requests").open("a", encoding="utf-8") as file:
        print(json.dumps(request | {"pid": os.getpid()}), file=file)
    if "id" not in request:
        return []
    result = script.get(name, HELLO if name == "initialize" else {})
    result = dict(result[min(earlier, len(result) - 1)] if isinstance(result, list) else result)
    if result.pop("exit", False):
        os._exit(1)
    time.sleep(result.pop("takes", 0))
    before = result.pop("before", [])
    last = {"id": request["id"]} | (
        result if result.keys() in ({"error"}, {"result"}) else {"result": result}
    )
    return [{"jsonrpc": "2.0"} | message for message in (*before, last)]


class Web(http.server.ThreadingHTTPServer):
    session, status, status_of_errors = "first", None, 200

    def __init__(self, folder, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.folder = folder
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, message=None):
        body = json.dumps(message).encode() if message else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Mcp-Session-Id", self.server.session)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self._send(405)

    do_DELETE = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status:
            self._send(self.server.status)
        elif request["method"] != "initialize" and self.headers["Mcp-Session-Id"] != self.server.session:
            self._send(404)
        else:
            answers = respond(self.server.folder, request)
            status = 202 if not answers else self.server.status_of_errors if "error" in answers[-1] else 200
            self._send(status, answers[-1] if answers else None)


class RawClient(contextlib.AbstractContextManager):
    def __init__(self, command, env):
        self.process = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.heard, self._last = [], 0
        self.ask(
            "initialize",
            protocolVersion="2025-11-25",
            capabilities={},
            clientInfo={"name": "c", "version": "1"},
        )
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)

    def ask(self, method, **params):
        self._last += 1
        self.send(id=self._last, method=method, params=params)
        while not self.heard or self.heard[-1].get("id") != self._last:
            self.heard.append(json.loads(self.process.stdout.readline()))
        return self.heard[-1].get("result") or self.heard[-1]

    def call(self, name, **arguments):
        """The text of the answer."""
        return json.dumps(self.ask("tools/call", name=name, arguments=arguments))

    def __exit__(self, *_):
        self.process.communicate(timeout=60)


if __name__ == "__main__":
    for line in sys.stdin:
        if "method" in (asked := json.loads(line)):
            for each in respond(sys.argv[1], asked):
                print(json.dumps(each), flush=True)
    time.sleep(float(sys.argv[2]) if sys.argv[2:] else 0)
