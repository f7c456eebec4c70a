"""Mail going out: many sends, each durable as a file in its recipient's folder."""

import os
import time
from pathlib import Path

from benchmarks.speed import job
from benchmarks.speed.job import Figures
from htsm import Machine, parse
from htsm.os_compat.files import sync_file, sync_folder

_CUSTOMERS = [f"CUSTOMER#c{n:03}" for n in range(100)]


def bulk(folder: Path, count: int) -> Figures:
    job.write_environment(folder / "desk", routes=dict.fromkeys(_CUSTOMERS, "../inbox"))
    (folder / "inbox").mkdir()
    sends = [(_CUSTOMERS[n % 100], "NOTIFY", f"Word {n} on {job.ticket(n)}.") for n in range(count)]
    with Machine.open(folder / "desk") as machine:
        start = time.perf_counter()
        with machine.batch():
            for send in sends:
                machine.send(*send)
        while machine.tick().delivered:
            pass
        took = time.perf_counter() - start
        job.require(not machine.status().machine["warnings"], "mail still waits for delivery")
    written = [parse(path.read_bytes()) for path in (folder / "inbox").iterdir()]
    found = sorted((each.to, each.actions[0].verb, each.narrative) for each in written)
    job.require(found == sorted(sends), "the files are not the messages that were sent")
    return {"sends/s": count / took}


def one_by_one(folder: Path, count: int) -> Figures:
    start = time.perf_counter()
    for n in range(count):
        with open(folder / f"{n:07}.md", "wb", buffering=0) as file:
            file.write(job.message(n).encode())
            sync_file(file.fileno())
        sync_folder(folder)
    took = time.perf_counter() - start
    job.require(len(os.listdir(folder)) == count, "files are missing")
    return {"sends/s": count / took}
