"""Run many seeds, or replay one with its trace: python -m tests.simulation --help"""

import argparse
import contextlib
import logging
import sys
import time
from collections import Counter

from tests.replicas import servers
from tests.simulation.world import Broken, simulate, sweep


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    parser.add_argument("--seed", type=int, help="replay this seed, and print its trace")
    parser.add_argument("--steps", type=int, help="the length of the storm; by default each seed chooses")
    parser.add_argument("--crash", nargs=2, metavar=("N", "KIND"), help="with --seed: only this fault")
    parser.add_argument(
        "--sweep", action="store_true", help="crash each seed at each of its boundaries in turn"
    )
    parser.add_argument("--calls", action="store_true", help="only the seed's tool calls, and not its mail")
    parser.add_argument(
        "--replicas", action="store_true", help="only its tool calls, made by replicas on PostgreSQL"
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=100_000, help="stop after this many")
    parser.add_argument("--minutes", type=float, default=60, help="or after this long")
    options = parser.parse_args()
    logging.getLogger("htsm").setLevel(logging.ERROR)  # Tools fail on purpose.
    if not options.replicas:
        return run(options, None)
    options.calls = True
    with contextlib.closing(servers.Postgres("fsync = off")) as server:
        return run(options, servers.url(server.port, "postgres"))


def run(options, url):
    if options.seed is not None:
        crash = options.crash and (int(options.crash[0]), options.crash[1])
        simulate(options.seed, crash, options.steps, print, options.calls, url)
        return 0
    began, met, broken, count = time.monotonic(), Counter(), 0, 0
    while count < options.seeds and time.monotonic() - began < options.minutes * 60:
        try:
            seed, steps = options.first + count, options.steps
            for calls in (True,) if options.calls else (False, True):
                for world in (
                    sweep(seed, steps, calls, url)
                    if options.sweep
                    else [simulate(seed, None, steps, None, calls, url)]
                ):
                    met.update(world.faults.met, runs=1, work=0 if calls else len(world.ledger.intents))
        except Broken as failure:
            broken += 1
            print(failure, flush=True)
        count += 1
        if count % 1000 == 0:
            print(f"{count} seeds, {broken} broken", file=sys.stderr, flush=True)
    for what, times in sorted(met.items()):
        print(f"{times:10,} {what}")
    minutes = (
        f"{(time.monotonic() - began) / 60:.1f} minutes ({time.process_time() / 60:.1f} of processor time)"
    )
    print(f"{count:,} seeds from {options.first:,} in {minutes}; {broken} broken.")
    return 1 if broken else 0


sys.exit(main())
