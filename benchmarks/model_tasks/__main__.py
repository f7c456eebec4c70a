"""Run the tasks on a model: python -m benchmarks.model_tasks --model-url URL"""

import argparse
import contextlib
from collections import Counter

from htsm.driver.client import Client
from htsm.environment.config import ModelConfig

from . import baselines, with_htsm
from .scoring import judge
from .tasks import MIX, generate
from .wording import SETS

WAYS = ("ast-md", "tools", "htsm")


def run(way: str, arguments: argparse.Namespace) -> Counter[str]:
    wording, counts = SETS[arguments.set], Counter[str]()
    with contextlib.closing(
        Client(arguments.model_url, arguments.model, ModelConfig(timeout="10m"))
    ) as client:
        for task in generate(wording, arguments.tasks, arguments.seed):
            if way == "htsm":
                attempt = with_htsm.attempt(task, wording, arguments.model_url, arguments.model)
            else:
                attempt = baselines.attempt(way, task, wording, with_htsm.examples_for(task, wording), client)
            verdict = judge(task, attempt)
            counts.update(name for name, happened in verdict.items() if happened)
            counts[f"right: {task.family}"] += verdict["right"]
            counts["right after a second question"] += verdict["right"] and attempt.narrowed
            if arguments.misses and not verdict["right"]:
                harm = [name for name, happened in verdict.items() if happened]
                print(f"{way}: {task.request!r} → {attempt.said!r} {harm or ''}", flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model-url", required=True)
    parser.add_argument("--model")
    parser.add_argument("--set", choices=SETS, default="held-out")
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--way", choices=WAYS, action="append", help="repeatable; all three by default")
    parser.add_argument("--misses", action="store_true", help="print each task that was not done right")
    arguments = parser.parse_args()
    results = {way: run(way, arguments) for way in arguments.way or WAYS}
    sizes = Counter(task.family for task in generate(SETS[arguments.set], arguments.tasks, arguments.seed))
    rows = [
        "malformed",
        "invented",
        "wrong object",
        "other wrong change",
        "right",
        "right after a second question",
    ]
    labels = {row: row for row in rows} | {f"right: {name}": f"right: {name} ({sizes[name]})" for name in MIX}
    print(f"| {arguments.tasks} {arguments.set} tasks | {' | '.join(results)} |")
    print("|---" * (len(results) + 1) + "|")
    for row, label in labels.items():
        print(f"| {label} | {' | '.join(str(counts[row]) for counts in results.values())} |")


if __name__ == "__main__":
    main()
