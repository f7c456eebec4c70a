"""Guarded writes. Each pays one order, once, within a limit, and is stored before its tool runs and after."""

import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed import job
from benchmarks.speed.job import Figures
from htsm import Machine

_WARM_UP = 20
_TIMED = 300
ENVIRONMENT = {
    "types": {"ORDER": {"key": "id", "fixed": ["total"]}},
    "tools": {
        "find": {"reads": True, "learn": {"$[*]": "ORDER"}},
        "pay": {
            "ids": {"$.id": "ORDER"},
            "rules": {
                "amount": {
                    "if": "args.amount > 0 && args.amount <= get('ORDER', args.id).total",
                    "else": "Too much.",
                },
                "once": {"if": "size(writes('ORDER', args.id)) == 0", "else": "Paid before."},
            },
            "approval": "args.amount > 500",
        },
        "echo": {"reads": True},
        "note": {},
    },
}
POLICY = """schema: ctrlrun.policy/v2
actions:
  pay:
    effect: "pay:{id}"
    rules:
      - {when: {amount_gte: 1, amount_lte: 500}, decision: allow}
      - decision: approve
"""

Payer = Callable[[str], object]
paid: list[str] = []


def pay(id: str, amount: int) -> dict:
    paid.append(id)
    return {"id": id, "paid": amount}


def find(prefix: str, count: int) -> list:
    return [{"id": f"{prefix}-{n}", "total": 100} for n in range(count)]


def _open(folder: Path) -> Machine:
    (folder / "state-machine-environment.json").write_text(json.dumps(ENVIRONMENT), encoding="utf-8")
    return Machine.open(folder)


def payer_for(machine: Machine, thread: str, orders: int) -> Payer:
    """A conversation that has been shown its orders."""
    gate = machine.gate([find, pay], thread=thread)
    gate.call("find", {"prefix": thread, "count": orders})
    return lambda id: gate.call("pay", {"id": id, "amount": 40}, key=f"call-{id}")


def _rate(payers: dict[str, Payer], each: int) -> Figures:
    def work(thread: str, numbers: range) -> None:
        for n in numbers:
            payers[thread](f"{thread}-{n}")

    with ThreadPoolExecutor(len(payers)) as pool:
        list(pool.map(lambda thread: work(thread, range(each, each + _WARM_UP)), payers))
        start = time.perf_counter()
        list(pool.map(lambda thread: work(thread, range(each)), payers))
        took = time.perf_counter() - start
    job.require(
        len(set(paid)) == len(paid) == len(payers) * (each + _WARM_UP), "not every order was paid once"
    )
    return {"writes/s": len(payers) * each / took}


def htsm(folder: Path, count: int, callers: str) -> Figures:
    each = max(1, count // int(callers))
    with _open(folder) as machine:
        return _rate(
            {f"c{n}": payer_for(machine, f"c{n}", each + _WARM_UP) for n in range(int(callers))}, each
        )


def ctrlrun(folder: Path, count: int, callers: str) -> Figures:
    """As it comes: its SQLite has synchronous=NORMAL, so it does not wait for the disk at each commit."""
    import ctrlrun

    (folder / "ctrlrun.yaml").write_text(POLICY, encoding="utf-8")
    payer = ctrlrun_payer(ctrlrun.Control.from_file(folder / "ctrlrun.yaml"))
    return _rate({f"c{n}": payer for n in range(int(callers))}, max(1, count // int(callers)))


def ctrlrun_payer(control: object) -> Payer:
    import ctrlrun

    protected = ctrlrun.protect("pay", effect="pay:{id}", control=control)(pay)

    def payer(id: str) -> None:
        with ctrlrun.context(agent=id.partition("-")[0]):
            protected(id=id, amount=40)

    return payer


def bare(folder: Path, count: int) -> Figures:
    """One commit before the tool, and one after."""
    db = job.connect(folder)
    db.execute("CREATE TABLE events (id TEXT, text TEXT)")

    def payer(id: str) -> None:
        with db:
            db.execute("INSERT INTO events VALUES (?, 'began')", [id])
        with db:
            db.execute("INSERT INTO events VALUES (?, ?)", [id, json.dumps(pay(id, 40))])

    return _rate({"c0": payer}, count)


def growth(folder: Path, count: int, what: str) -> Figures:
    """One write on a machine that has `count` threads, objects, or earlier calls in the same thread."""
    with _open(folder) as machine:
        if what == "threads":
            for n in range(count):
                payer_for(machine, f"t{n}", 1)(f"t{n}-0")
        elif what == "objects":
            for n in range(0, count, 1000):
                machine.gate([find], thread="c").call(
                    "find", {"prefix": f"o{n}", "count": min(1000, count - n)}
                )
        earlier = count if what == "calls" else 0
        payer, times = payer_for(machine, "c", earlier + _TIMED), []
        for n in range(earlier + _TIMED):
            start = time.perf_counter()
            job.require(payer(f"c-{n}"), "a write was not done")
            times.append(time.perf_counter() - start)
    return {"ms": 1000 * statistics.median(times[-_TIMED:])}


def over_mcp(folder: Path, count: int, way: str, tool: str) -> Figures:
    """A trivial call from the SDK's client to the SDK's server, on standard input and output."""
    from mcp import Client, StdioServerParameters

    _open(folder).close()
    command = [sys.executable, "-m", __name__]
    if way == "proxy":
        command = [sys.executable, "-m", "htsm", "proxy", "--home", str(folder), "--", *command]

    async def run() -> list[float]:
        times = []
        async with Client(
            StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
        ) as client:
            for n in range(_WARM_UP + count):
                start = time.perf_counter()
                result = await client.call_tool(tool, {"text": str(n)})
                times.append(time.perf_counter() - start)
                job.require(result.content[0].text == str(n), "a call was not answered")
        return times[_WARM_UP:]

    return {"ms": 1000 * statistics.median(asyncio.run(run()))}


if __name__ == "__main__":
    from mcp.server import MCPServer

    def echo(text: str) -> str:
        return text

    server = MCPServer("trivial")
    server.add_tool(echo)
    server.add_tool(echo, "note")
    server.run()
