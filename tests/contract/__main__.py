"""Run many seeds through every adapter, or replay one with its trace: python -m tests.contract --help"""

import argparse
import itertools
import logging
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.contract.rows import ROWS
from tests.contract.search import Broken, Search
from tests.contract.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.contract")
    parser.add_argument(
        "--row", action="append", choices=[kind.__name__ for kind in ROWS], help="only this one"
    )
    parser.add_argument("--seed", type=int, help="replay this seed, and print its trace")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--minutes", type=float, default=5, help="stop after this long")
    options = parser.parse_args()
    logging.disable(logging.ERROR)  # Tools fail on purpose.
    kinds = [kind for kind in ROWS if kind.__name__ in (options.row or [kind.__name__])]
    began, met, broken = time.monotonic(), Counter(), 0
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        for seed in itertools.count(options.first) if options.seed is None else [options.seed]:
            for kind in kinds:
                search = Search(world.row(kind), seed)
                try:
                    search.run()
                    print(*search.trace, sep="\n") if options.seed is not None else None
                except Broken as failure:
                    broken += 1
                    print(failure, flush=True)
                met += search.met + Counter(run=1)
            if time.monotonic() - began > options.minutes * 60:
                break
    for what, times in sorted(met.items()):
        print(f"{times:10,} {what}")
    print(
        f"{met['run']:,} runs on {len(kinds)} rows in {(time.monotonic() - began) / 60:.1f} minutes; {broken} broken."
    )
    return 1 if broken else 0


sys.exit(main())
