"""Measure htsm, its peers and the bare floors side by side.

    uv run --group peers python -m benchmarks.speed

Contenders take turns within each round, in a rotating order. Each sample checks that its job was done.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed import report
from benchmarks.speed.job import Figures
from benchmarks.speed.rows import Contender, Row, rows

_ROOT = Path(__file__).parents[2]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, names = parser.add_argument, list(rows(""))
    add("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(names)} (all)")
    add("--rounds", type=int, default=5, metavar="N", help="samples of each contender (5)")
    add("--scale", type=float, default=1.0, metavar="X", help="multiply every count by this (1)")
    add("--no-peers", action="store_true", help="measure only htsm and the floors")
    add("--folder", metavar="DIR", help="where to work, on the disk to be measured (the current folder)")
    add("--cache", metavar="DIR", help="keep the large machines here, for the next run")
    add("--json", metavar="FILE", help="also save every sample")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(names)}")
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error("--rounds and --scale must be above 0")
    chosen = [row for name, row in rows("").items() if name in (arguments.rows or names)]
    needed = dict.fromkeys(each.needs for row in chosen for each in row.contenders if each.needs)
    arguments.peers = [] if arguments.no_peers else list(needed)
    if absent := [peer for peer in arguments.peers if not find_spec(peer)]:
        parser.error(f"{absent[0]} is not installed; install the dependency group peers, or add --no-peers")
    return arguments


def _sample(contender: Contender, function: str, work: str) -> Figures:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        command = [sys.executable, "-m", "benchmarks.speed.sample", function, folder, str(contender.count)]
        ran = subprocess.run([*command, *contender.arguments], cwd=_ROOT, stdout=subprocess.PIPE)
    if ran.returncode:
        raise SystemExit(f"{contender.name} failed in {function}.")
    return json.loads(ran.stdout.splitlines()[-1])


def _measure(row: Row, rounds: int, work: str) -> report.Samples:
    for contender in row.contenders:
        if contender.prepare:
            print(f"Preparing {contender.count:,} objects…", file=sys.stderr)
            _sample(contender, contender.prepare, work)
    samples: report.Samples = {contender.name: [] for contender in row.contenders}
    for turn in range(1 if row.once else rounds):
        first = turn % len(row.contenders)
        for contender in row.contenders[first:] + row.contenders[:first]:
            samples[contender.name].append(_sample(contender, contender.function, work))
    return samples


def main() -> None:
    arguments, saved = _arguments(), {}
    # Without cached bytecode, start-up would measure the compiler.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(report.setting(arguments.peers))
    # The system's temporary folder is often in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix=".speed-", dir=Path(arguments.folder or ".").resolve()) as work:
        for name, row in rows(str(Path(arguments.cache or work).resolve())).items():
            if arguments.rows and name not in arguments.rows:
                continue
            chosen = [
                each._replace(count=max(each.least, round(each.count * arguments.scale)))
                for each in row.contenders
                if not (each.needs and arguments.no_peers)
            ]
            row = row._replace(contenders=chosen)
            saved[name] = _measure(row, arguments.rounds, work)
            print(report.table(row, saved[name]), flush=True)
    if arguments.json:
        Path(arguments.json).write_text(json.dumps(saved, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
