"""A model server on loopback that gives set replies, and then refuses."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from htsm import Driver


def step(verb, more=True, **parts):
    return {"step": {"verb": verb, **parts}, "more": more}


@contextlib.contextmanager
def driving(machine, *replies):
    script = list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if script else 401)
            content = json.dumps(script.pop(0)) if script else ""
            data = json.dumps({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]})
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            with contextlib.closing(Driver(machine, url, "scripted")) as driver:
                yield driver
        finally:
            server.shutdown()
