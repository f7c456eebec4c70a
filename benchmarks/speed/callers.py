"""Many callers at once. Each waits for the commit of its own event before it makes the next."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed import job
from benchmarks.speed.job import Figures
from benchmarks.speed.stores import Htsm
from htsm import AsyncMachine, Machine


def _shares(count: int, callers: int) -> list[list[str]]:
    events = [job.ticket(n) for n in range(job.WARM_UP, job.WARM_UP + count)]
    return [events[caller::callers] for caller in range(callers)]


def _rate(folder: Path, count: int, took: float) -> Figures:
    job.check(Htsm().read(folder), job.WARM_UP + count)
    return {"events/s": count / took}


def threads(folder: Path, count: int, callers: str) -> Figures:
    job.write_environment(folder)
    with Machine.open(folder) as machine:

        def flip(tickets: list[str]) -> None:
            for ticket in tickets:
                machine.do(ticket, "FLIP")

        flip([job.ticket(n) for n in range(job.WARM_UP)])
        shares = _shares(count, int(callers))
        start = time.perf_counter()
        with ThreadPoolExecutor(len(shares)) as pool:
            list(pool.map(flip, shares))
        took = time.perf_counter() - start
    return _rate(folder, count, took)


def tasks(folder: Path, count: int, callers: str) -> Figures:
    async def run() -> float:
        async with AsyncMachine.open(folder) as machine:

            async def flip(tickets: list[str]) -> None:
                for ticket in tickets:
                    await machine.do(ticket, "FLIP")

            await flip([job.ticket(n) for n in range(job.WARM_UP)])
            shares = _shares(count, int(callers))
            start = time.perf_counter()
            await asyncio.gather(*map(flip, shares))
            return time.perf_counter() - start

    job.write_environment(folder)
    return _rate(folder, count, asyncio.run(run()))
