"""What a long history, or a long result, adds to a call through the gate."""

import itertools
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed import job
from benchmarks.speed.job import Figures
from htsm import FakeClock, Machine

_TIMED = 200
_HOUR = 3600
_RULES = {
    "tool": "calls.exists(c, c.tool == 'verify' && c.result.ok) && size(calls.filter(c, c.tool == 'close')) == 0",
    "time": """sum(writes('ACCOUNT', args.id).filter(w, now - timestamp(w.at) < duration('24h'))
        .map(w, w.args.amount)) + args.amount <= 100""",
}
_TOOLS = {
    "verify": lambda: {"id": "shop", "ok": True},
    "browse": lambda page: {"page": page, "text": "x" * 2000},
    "pay": lambda id, amount: "Paid.",
}


def _open(folder: Path, environment: dict, clock: FakeClock | None = None) -> Machine:
    (folder / "state-machine-environment.json").write_text(json.dumps(environment), encoding="utf-8")
    return Machine.open(folder, clock=clock)


def _median(call: Callable[[], object], times: int) -> Figures:
    took = []
    for _ in range(times):
        start = time.perf_counter()
        job.require(call(), "a call was not done")
        took.append(time.perf_counter() - start)
    return {"ms": 1000 * statistics.median(took)}


def selecting(folder: Path, count: int, by: str) -> Figures:
    """A write whose rule selects by tool, after `count` reads; or by time, after `count` writes, one an hour."""
    tools = {
        "verify": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "browse": {"reads": True},
        "close": {},
        "pay": {
            "repeatable": True,
            "ids": {"$.id": "ACCOUNT"},
            "rules": {"it": {"if": _RULES[by], "else": "No."}},
        },
    }
    clock = FakeClock(time.time())
    with _open(folder, {"types": {"ACCOUNT": {"key": "id"}}, "tools": tools}, clock) as machine:
        gate = machine.gate(_TOOLS, thread="chat")
        gate.call("verify")

        def pay() -> bool:
            clock.advance(_HOUR)
            return gate.call("pay", {"id": "shop", "amount": 1}).ok

        for n in range(count):
            job.require(gate.call("browse", {"page": n}).ok if by == "tool" else pay(), "a call was not done")
        return _median(pay, _TIMED)


def limited(folder: Path, count: int, by: str) -> Figures:
    """A write under a limit whose window holds `count` earlier ones: all of one key, or each of its own."""
    limit = {"tools": ["pay"], "sum": "args.amount", "per": "args.id", "within": "24h", "max": 1e9}
    with _open(folder, {"tools": {"pay": {"repeatable": True}}, "limits": {"budget": limit}}) as machine:
        gate, numbers = machine.gate(_TOOLS, thread="chat"), itertools.count()

        def pay() -> bool:
            n = next(numbers)
            return gate.call(
                "pay", {"id": f"C{n * 7919 % count}" if by == "keys" else "C0", "amount": n % 50}
            ).ok

        for _ in range(count):
            job.require(pay(), "a call was not done")
        return _median(pay, _TIMED)


def records(folder: Path, count: int) -> Figures:
    """A read of `count` new records, each with a secret. Half are hidden from the thread."""
    environment = {
        "types": {"USER": {"key": "id", "read": "self.team == principal"}},
        "tools": {"users": {"reads": True, "learn": {"$[*]": "USER"}, "secret": ["token"]}},
    }
    pages = iter(
        [
            [{"id": f"U{page}-{n}", "team": "ab"[n % 2], "token": f"tok-{page}-{n:08}"} for n in range(count)]
            for page in range(5)
        ]
    )
    with _open(folder, environment) as machine:
        gate = machine.gate({"users": lambda: next(pages)}, thread="chat", principal="b")
        return _median(lambda: len(gate.call("users").value) == count // 2, 5)
