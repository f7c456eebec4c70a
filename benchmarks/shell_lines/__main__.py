"""How often the guard's rules stop a harmless shell line, and how often they let another through.

    python -m benchmarks.shell_lines [FILE ...]

A file is JSON Lines of {"line": "…", "stop": true}. Each line is judged as the first call of a new session, in
the project of `project.py`, and none is run. To be refused and to need the user's yes both count as stopped.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.shell_lines import project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(Path(__file__).parent.glob("*.jsonl")))
    for file in parser.parse_args().files:
        rows = [json.loads(row) for row in file.read_text(encoding="utf-8").splitlines() if row.strip()]
        # Not in the temporary folder, where every write is allowed.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            os.environ |= project.variables(Path(folder))
            reasons = project.reasons(project.make(Path(folder)), [row["line"] for row in rows])
        judged = list(zip(rows, reasons, strict=True))
        for row, reason in judged:
            if bool(reason) != row["stop"]:
                print(f"{'stopped' if reason else 'missed '} {row['line']!r} {reason[:120]!r}")
        for label, words in ((False, "harmless lines"), (True, "others")):
            stops = [bool(reason) for row, reason in judged if row["stop"] == label]
            print(
                f"{file.name}: {sum(stops)} of {len(stops)} {words} stopped, {sum(stops) / (len(stops) or 1):.1%}"
            )


main()
