"""The time and memory that `htsm replay --history` takes. It needs Linux.

    python -m benchmarks.replay_history [CALLS]

The calls are made through a real gate, ten to a conversation: half look an order up, and half refund it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from htsm import Machine

RULES = {
    "types": {"ORDER": {"key": "id"}},
    "tools": {
        "look": {"reads": True, "learn": {"$": "ORDER"}},
        "refund": {
            "ids": {"$.id": "ORDER"},
            "rules": {"paid": {"if": "args.amount <= get('ORDER', args.id).paid", "else": "Too much."}},
        },
    },
}
BUDGET = {"tools": ["refund"], "sum": "args.amount", "per": "principal", "max": 50}


def look(id: str) -> dict:
    return {"id": id, "paid": 40, "items": [{"name": "Lamp", "price": 10}] * 4}


def refund(id: str, amount: int) -> str:
    return "Refunded."


def make_calls(home: Path, calls: int) -> None:
    with Machine.open(home) as machine:
        for chat in range(calls // 10):
            gate = machine.gate([look, refund], thread=f"chat{chat}", principal=f"customer{chat}")
            for n in range(1, 6):
                gate.call("look", {"id": f"W{chat}-{n}"})
                gate.call("refund", {"id": f"W{chat}-{n}", "amount": 12 * n})


def measure(name: str, home: Path, rules: dict) -> None:
    (file := home / "other.json").write_text(json.dumps(rules), encoding="utf-8")
    command = [sys.executable, "-m", "htsm", "replay", "--history", "--home", home, "--env", file]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        summary = process.stdout.read().splitlines()[-1]
        usage = os.wait4(process.pid, 0)[2]
    print(
        f"{name}: {time.perf_counter() - began:.0f} s, {usage.ru_maxrss / 1024:.0f} MB. {summary}", flush=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "state-machine-environment.json").write_text(json.dumps(RULES), encoding="utf-8")
        make_calls(home, int(sys.argv[1]) if sys.argv[1:] else 100_000)
        measure("Unchanged rules", home, RULES)
        measure("No rules", home, RULES | {"tools": RULES["tools"] | {"refund": {}}})
        measure("A new budget", home, RULES | {"limits": {"budget": BUDGET}})
