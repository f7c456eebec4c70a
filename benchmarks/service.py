"""What HTTP adds to a guarded write. `python benchmarks/service.py [--writes N]`

A write over loopback is two requests. It is compared with a write in the machine's own process, and with two bare
requests of the same size to a Starlette app that does nothing, through the same client and the same server library.
The service's own /healthz is timed too. All take turns, so that a busy computer slows them alike.
"""

import argparse
import contextlib
import itertools
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import htsm
from htsm.admin import tokens
from htsm.api.actor import context_of
from htsm.api.connection import Connection

RULES = {"tools": {"refund": {"rules": {"cap": {"if": "args.amount <= 100", "else": "At most 100."}}}}}
TURN = 25
_BODY = {"padding": "x" * 400}


def refund(order: str, amount: int):
    return f"Refunded {amount}."


def serve_nothing():
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    async def echo(request):
        return Response(await request.body(), media_type="application/json")

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    app = Starlette(routes=[Route("/", echo, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, http="h11", log_config=None, access_log=False)).run([listener])


def start(stack, *arguments):
    process = stack.enter_context(
        subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True)
    )
    stack.callback(process.terminate)
    return re.search(r"http://\S+", process.stderr.readline())[0]


def open_machine(stack, home):
    home.mkdir()
    (home / "state-machine-environment.json").write_text(json.dumps(RULES), encoding="utf-8")
    return stack.enter_context(htsm.Machine.open(home))


def writer(machine):
    gate, orders = machine.gate([refund], thread="chat"), itertools.count()

    def write():
        order = f"o{next(orders)}"
        if not (result := gate.call("refund", {"order": order, "amount": 20}, key=order)).ok:
            raise SystemExit(result.text)

    return write


def measure(writes):
    """The median seconds of each."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        local, served = (open_machine(stack, Path(folder, name)) for name in ("local", "served"))
        token = tokens.create(context_of(served).runtime, "shop", "app")
        url = start(stack, "-m", "htsm", "serve", "--quiet", "--home", served.home, "--listen", "127.0.0.1:0")
        bare = stack.enter_context(contextlib.closing(Connection(start(stack, __file__, "--bare"), 60, None)))
        service = stack.enter_context(contextlib.closing(Connection(url, 60, None)))
        ways = {
            "local": writer(local),
            "bare": lambda: [bare.ask("/", _BODY, dict, token) for _ in range(2)],
            "health": lambda: [service.ask("/healthz", None, dict, token) for _ in range(2)],
            "remote": writer(stack.enter_context(htsm.connect(url, token=token))),
        }
        times = {name: [] for name in ways}
        for _ in range(1 + -(-writes // TURN)):
            for name, way in ways.items():
                for _ in range(TURN):
                    began = time.perf_counter()
                    way()
                    times[name].append(time.perf_counter() - began)
    return {name: statistics.median(each[TURN:]) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=2000)
    parser.add_argument("--bare", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.bare:
        return serve_nothing()
    local, bare, health, remote = measure(arguments.writes).values()
    print(f"a local write         {local * 1000:6.2f} ms")
    print(f"two bare round trips  {bare * 1000:6.2f} ms")
    print(f"two of /healthz       {health * 1000:6.2f} ms")
    print(f"a write over HTTP     {remote * 1000:6.2f} ms")
    print(f"Less its round trips, it costs {(remote - bare) / local:.2f} times a local write.")
    print(f"Less two of /healthz, {(remote - health) / local:.2f} times.")
    return None


if __name__ == "__main__":
    main()
