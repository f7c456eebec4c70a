"""Running a named check, and turning its result into verified evidence."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from htsm.continuity import git
from htsm.continuity.evidence import Evidence
from htsm.errors import HtsmError
from htsm.os_compat.processes import run_limited

_OUTPUT_BYTES = 64 * 1024
_TAIL_LINES = 20
_TAIL_CHARACTERS = 1500
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def run_check(home: Path, name: str, arguments: Sequence[str], limit: float) -> tuple[Evidence, str]:
    """The evidence, not yet dated or recorded, and the end of the check's output."""
    if not arguments:
        raise HtsmError(f"config.checks.{name} is empty. Give it a program and its arguments.", "bad_check")
    commit = git.commit(home)
    dirty = commit is not None and git.is_dirty(home)
    started = time.monotonic()
    try:
        exit_status, data = run_limited(arguments, home, limit, _OUTPUT_BYTES)
    except (OSError, ValueError) as error:
        raise HtsmError(
            f"The check {name} could not start {arguments[0]!r}: {getattr(error, 'strerror', error)}. "
            f"Mend config.checks.{name}: it lists the program, then each argument apart.",
            "bad_check",
        ) from error
    took = f"{time.monotonic() - started:.1f}s"
    if exit_status is None:
        status, note = "timeout", f"{name} was stopped at its time limit of {limit:g}s"
    elif exit_status:
        status, note = "failed", f"{name} failed with exit status {exit_status} in {took}"
    else:
        status, note = "passed", f"{name} passed in {took}"
    output = _COLOURS.sub("", data.decode("utf-8", "replace")).replace("\r\n", "\n")
    evidence = Evidence(
        type="check",
        status=status,
        note=note,
        verified=True,
        check=name,
        exit=exit_status,
        commit=commit,
        dirty=dirty,
        tail="\n".join(output.rstrip().split("\n")[-_TAIL_LINES:])[-_TAIL_CHARACTERS:],
    )
    return evidence, output
