"""What an operation costs behind a backlog, in processor time."""

import json
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed import job
from benchmarks.speed.job import Figures
from htsm import Machine
from htsm.environment.definition import FILE_NAME

_TIMED = 200
_ENVIRONMENT = {
    "routes": {"USER#*": "no/such/folder", "PEER#up": "outbox"},
    "inventory": {"TASK#t": {}},
    "config": {"hold_limit": 100_000},
}


def _open(folder: Path) -> Machine:
    (folder / FILE_NAME).write_text(json.dumps(_ENVIRONMENT), encoding="utf-8")
    return Machine.open(folder)


def _cost(work: Callable[[], object], count: int, what: str) -> float:
    start = time.process_time()
    for _ in range(count):
        job.require(work(), what)
    return 1000 * (time.process_time() - start) / count


def dead_queue(folder: Path, count: int) -> Figures:
    """`count` messages, each for a target of its own, wait for a folder that does not exist."""
    with _open(folder) as machine:
        with machine.batch():
            for n in range(count):
                machine.send(machine.route(f"USER#{n}").id, "NOTIFY")
        return {
            "send ms": _cost(
                lambda: machine.send("PEER#up", "NOTIFY").path, _TIMED, "a send was not delivered"
            ),
            "tick ms": _cost(lambda: not machine.tick().delivered, _TIMED, "dead mail was delivered"),
            "status ms": _cost(lambda: machine.status().machine["warnings"], _TIMED, "no mail is waiting"),
        }


def holds(folder: Path, count: int) -> Figures:
    """One author's `count` pieces of work queue on one target, behind a pointer, and are then released."""
    with _open(folder) as machine:
        machine.do("TASK#t", "UPDATE", {"note": "NOTE#n"})
        hold = _cost(lambda: machine.do("TASK#t", "UPDATE").code == "queued", count, "work was not queued")
        release = _cost(lambda: machine.mint("NOTE#n").ok, 1, "the pointer was not minted") / count
        job.require(machine.status("TASK#t").version == count + 2, "held work did not run")
    return {"hold ms": hold, "release ms": release}
