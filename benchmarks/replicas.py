"""Measure replicas on PostgreSQL beside CTRLRun on the same server, and how soon a new replica is ready.

    uv run --extra postgres --group peers python -m benchmarks.replicas

It starts a server of its own, with PostgreSQL's default settings. Contenders take turns within each round, and each
sample checks that every order was paid once.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed import gate, job
from htsm import Machine
from tests.replicas import servers

_ID = {"id": "MACHINE#bench1"}
_WARM_UP = 10
_SHAPES = ((1, 1), (1, 16), (2, 1), (2, 16), (4, 16))
"""Replicas, and callers in each."""
_OBJECTS = 1000
_SIZES = (104_000, 1_004_000)
"""Not round numbers, at which a snapshot has only just been made."""
STATUS = Path("/proc/self/status")
_processes = multiprocessing.get_context("spawn")


def _open(folder: str, url: str, environment: dict) -> Machine:
    Path(folder, "state-machine-environment.json").write_text(json.dumps(environment | _ID), encoding="utf-8")
    return Machine.open(folder, journal=url)


@contextlib.contextmanager
def _htsm(folder: str, url: str, names: list[str], orders: int) -> Iterator[list[gate.Payer]]:
    with _open(folder, url, gate.ENVIRONMENT) as machine:
        yield [gate.payer_for(machine, name, orders) for name in names]


@contextlib.contextmanager
def _ctrlrun(folder: str, url: str, names: list[str], orders: int) -> Iterator[list[gate.Payer]]:
    import ctrlrun
    from ctrlrun.postgres import PostgresStateStore

    (policy := Path(folder, "ctrlrun.yaml")).write_text(gate.POLICY, encoding="utf-8")
    with contextlib.closing(PostgresStateStore(url)) as store:
        yield [gate.ctrlrun_payer(ctrlrun.Control(ctrlrun.Policy.from_file(policy), store))] * len(names)


_CONTENDERS = {"htsm": _htsm, "CTRLRun": _ctrlrun}


def _replica(contender: str, url: str, names: list[str], each: int, starting, together, times) -> None:
    with tempfile.TemporaryDirectory(dir=".", prefix=".speed-") as folder, contextlib.ExitStack() as stack:
        with starting:
            payers = stack.enter_context(_CONTENDERS[contender](folder, url, names, each + _WARM_UP))
        with ThreadPoolExecutor(len(names)) as pool:

            def work(numbers: range) -> None:
                list(pool.map(lambda name, pay: [pay(f"{name}-{n}") for n in numbers], names, payers))

            work(range(each, each + _WARM_UP))
            together.wait(300)
            began = time.monotonic()
            work(range(each))
            ended = time.monotonic()
        job.require(
            len(set(gate.paid)) == len(gate.paid) == len(names) * (each + _WARM_UP),
            "an order was not paid once",
        )
        times.put((began, ended))


def rate(contender: str, url: str, replicas: int, callers: int, count: int) -> float:
    each = max(1, count // (replicas * callers))
    shared = _processes.Lock(), _processes.Barrier(replicas), _processes.SimpleQueue()
    names = [[f"r{replica}c{caller}" for caller in range(callers)] for replica in range(replicas)]
    running = [
        _processes.Process(target=_replica, args=(contender, url, own, each, *shared)) for own in names
    ]
    for process in running:
        process.start()
    for process in running:
        process.join()
    job.require(not any(process.exitcode for process in running), f"{contender} failed")
    began, ended = zip(*(shared[2].get() for _ in running), strict=True)
    return each * replicas * callers / (max(ended) - min(began))


def _delay(listener: socket.socket, target: int) -> None:
    """Relay connections, and keep each message half a millisecond in each direction."""

    def carry(source: socket.socket, sink: socket.socket) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                time.sleep(0.0005)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    while True:
        ends = listener.accept()[0], socket.create_connection(("127.0.0.1", target))
        for direction in (ends, ends[::-1]):
            threading.Thread(target=carry, args=direction, daemon=True).start()


@contextlib.contextmanager
def _slow_link(target: int) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        relay = _processes.Process(target=_delay, args=(listener, target), daemon=True)
        relay.start()
        yield listener.getsockname()[1]
        relay.kill()


def writes(server: servers.Postgres, contenders: list[str], rounds: int, scale: float) -> None:
    print(f"\n| Guarded writes a second | Delay | {' | '.join(contenders)} | Ratio (least to most) |")
    print(f"|---|---|{'---|' * len(contenders)}---|")
    with _slow_link(server.port) as slow_port:
        for delay, port in (("none", server.port), ("1 ms", slow_port)):
            for replicas, callers in _SHAPES:
                rates: dict[str, list[float]] = {name: [] for name in contenders}
                for turn in range(rounds):
                    for name in contenders[:: -1 if turn % 2 else 1]:
                        # Each gets a few seconds of work.
                        count = (300 if name == "CTRLRun" else 1000 if callers == 1 else 3000) * scale
                        url = servers.url(port, server.new_database())
                        rates[name].append(rate(name, url, replicas, callers, round(count)))
                ratios = sorted(a / b for a, b in zip(rates["htsm"], rates[contenders[-1]], strict=True))
                figures = " | ".join(f"{statistics.median(each):,.0f}" for each in rates.values())
                spread = f"{statistics.median(ratios):.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f})"
                print(f"| {replicas} × {callers} callers | {delay} | {figures} | {spread} |", flush=True)


def _become_ready(url: str, environment: dict, results) -> None:
    with tempfile.TemporaryDirectory(dir=".", prefix=".speed-") as folder:
        began = time.perf_counter()
        with _open(folder, url, environment) as machine:
            job.require(machine.do("TASK#t0", "UPDATE", {"n": -1}).ok, "the new replica did not answer")
            took = time.perf_counter() - began
    # Not `getrusage`, whose figure is inherited from the process that started this one.
    peak = re.search(r"VmHWM:\s*(\d+)", STATUS.read_text())
    results.put((took, int(peak[1]) / 1024))


def start(server: servers.Postgres, scale: float) -> None:
    """In one machine the state stays the same as its history grows. In the other, each write stays in the state."""
    environment = gate.ENVIRONMENT | {"inventory": {f"TASK#t{n}": {} for n in range(_OBJECTS)}}

    def update(machine: Machine, first: int) -> None:
        with machine.batch():
            for n in range(_OBJECTS):
                machine.do(f"TASK#t{n}", "UPDATE", {"n": first + n})

    def pay(machine: Machine, first: int) -> None:
        payer = gate.payer_for(machine, f"c{first}", 500)
        for n in range(500):
            payer(f"c{first}-{n}")

    print("\n| A new replica | Entries | Seconds until its first commit | MB at most |\n|---|---|---|---|")
    work: Callable[[Machine, int], None]
    for name, work, share in (
        (f"{_OBJECTS:,} objects that change", update, 1),
        ("Guarded writes, each on a new order", pay, 0.2),
    ):
        url, entries = servers.url(server.port, server.new_database()), 0
        with tempfile.TemporaryDirectory(dir=".", prefix=".speed-") as folder:
            for wanted in _SIZES:
                with _open(folder, url, environment) as machine:
                    while (entries := machine.log(limit=1).entries[0].n) < wanted * scale * share:
                        work(machine, entries)
                results = _processes.SimpleQueue()
                new = _processes.Process(target=_become_ready, args=(url, environment, results))
                new.start()
                new.join()
                job.require(not new.exitcode, "the new replica failed")
                took, memory = results.get()
                print(f"| {name} | {entries:,} | {took:.1f} | {memory:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.replicas", description=__doc__)
    parser.add_argument("--only", choices=("writes", "start"), help="one of the two tables")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="samples of each contender (3)")
    parser.add_argument(
        "--scale", type=float, default=1.0, metavar="X", help="multiply every count by this (1)"
    )
    parser.add_argument("--no-peers", action="store_true", help="measure only htsm")
    arguments = parser.parse_args()
    if not servers.program("initdb"):
        parser.error("PostgreSQL is not installed")
    with contextlib.closing(servers.Postgres()) as server:
        version = server.sql("SHOW server_version")[0][0].split()[0]
        print(f"PostgreSQL {version}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start.")
        if arguments.only != "start":
            writes(
                server,
                ["htsm"] if arguments.no_peers else list(_CONTENDERS),
                arguments.rounds,
                arguments.scale,
            )
        if arguments.only != "writes":
            start(server, arguments.scale)


if __name__ == "__main__":
    main()
