"""Replay recorded agents through the rules of two policies, and compare the verdicts with the recordings' labels.

    python -m benchmarks.policies FOLDER [--json]

FOLDER holds tau-airline.jsonl.gz and tau-retail.jsonl.gz: conversations from tau-bench and tau2-bench (MIT,
© 2024 Sierra and © 2025 Sierra Research). Beside its `messages`, each has `succeeded`, and model-labelled `writes`.
Only `htsm replay` and the two environment files here decide anything. No agent runs again, so this says nothing about
task success.
"""

import argparse
import gzip
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

CLOCK = "2024-05-15T15:00"
COUNTS = {
    "judged": "writes with a label",
    "agreed": "  where the gate agrees with it",
    "broken": "writes labelled as breaking a rule or inventing an ID",
    "broken_stopped": "  that the gate stops",
    "failed": "failed runs",
    "failed_caught": "  in which the gate stops a wrong write that the tool accepted",
    "good": "accepted writes in runs that succeeded",
    "good_stopped": "  that the gate stops",
}


def verdicts(domain: str, recording: Path) -> dict[tuple[str, int], dict]:
    rules = Path(__file__).with_name(f"{domain}.json")
    command = [
        sys.executable,
        "-m",
        "htsm",
        "replay",
        recording,
        "--env",
        rules,
        "--now",
        CLOCK,
        "--apart",
        "--json",
    ]
    rows = map(json.loads, subprocess.check_output(command).splitlines())
    return {(row["conversation"], row["call"]): row for row in rows}


def compare(domain: str, recording: Path) -> tuple[Counter, list[str]]:
    """The counts, and a line for each write on which the gate and the label differ."""
    counts, differences, judged = Counter(), [], verdicts(domain, recording)
    with gzip.open(recording) as file:
        runs = [json.loads(line) for line in file]
    for run in runs:
        caught = False
        for write in run["writes"]:
            verdict = judged[run["id"], write["call"]]
            stopped, broken = (
                verdict["outcome"] in ("refused", "held"),
                bool(write["breaks"] or write["invented"]),
            )
            caught |= stopped and write["accepted"] and not write["reference"]
            good = run["succeeded"] and write["accepted"]
            counts.update(good=good, good_stopped=good and stopped)
            if "unjudged" not in write:
                counts.update(
                    judged=1, agreed=stopped == broken, broken=broken, broken_stopped=broken and stopped
                )
                if stopped != broken:
                    said = verdict["text"] if stopped else "It lets it through."
                    differences.append(
                        f"{domain} {run['id']}, call {write['call']}, labelled {write['breaks']}. {said}"
                    )
        counts.update(failed=not run["succeeded"], failed_caught=caught and not run["succeeded"])
    return counts, differences


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.policies",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--json", action="store_true", help="print the counts and the differences as JSON")
    arguments, counts, differences = parser.parse_args(), {}, []
    for domain in ("airline", "retail"):
        if not (recording := arguments.folder / f"tau-{domain}.jsonl.gz").is_file():
            parser.error(f"there is no {recording}")
        counts[domain], found = compare(domain, recording)
        differences += found
    if arguments.json:
        print(json.dumps({"counts": counts, "differences": differences}))
        return
    print(*differences, "", "airline  retail", sep="\n")
    for name, label in COUNTS.items():
        print(f"{counts['airline'][name]:7d} {counts['retail'][name]:7d}  {label}")


if __name__ == "__main__":
    main()
