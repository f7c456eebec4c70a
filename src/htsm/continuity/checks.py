"""Running a named check, and turning its result into verified evidence."""

import os
import re
import threading
import time
from collections.abc import Sequence

from htsm.continuity.evidence import Evidence
from htsm.continuity.failures import failing_tests
from htsm.continuity.proof import command_digest
from htsm.continuity.worktree import WorkTree
from htsm.errors import HtsmError
from htsm.os_compat.processes import run_limited
from htsm.text import listed

_SEARCHED_BYTES = 4 << 20
_KEPT_CHARACTERS = 64 * 1024
_TAIL_LINES = 20
_TAIL_CHARACTERS = 1500
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def run_check(
    code: WorkTree,
    name: str,
    arguments: Sequence[str],
    limit: float,
    cancelled: threading.Event | None = None,
) -> tuple[Evidence, str, list[str]]:
    """The evidence, not yet dated or recorded; the end of the check's output; and warnings."""
    if not arguments:
        raise HtsmError(f"config.checks.{name} is empty. Give it a program and its arguments.", "bad_check")
    seen = code.look()
    started = time.monotonic()
    try:
        exit_status, data = run_limited(arguments, code.folder, limit, _SEARCHED_BYTES, cancelled)
    except (OSError, ValueError) as error:
        mend = f"Mend config.checks.{name}: it lists the program, then each argument apart."
        if (
            code.folder != code.home
            and os.path.dirname(arguments[0])
            and os.path.isfile(code.home / arguments[0])
        ):
            mend = (
                f"It is in {code.home}, but not in this worktree. Install it here too, since that one may load "
                "the other checkout's code."
            )
        cause = f"could not start {arguments[0]!r} in {code.folder}: {getattr(error, 'strerror', error)}"
        raise HtsmError(f"The check {name} {cause}. {mend}", "bad_check") from error
    took = f"{time.monotonic() - started:.1f}s"
    if exit_status is None and cancelled and cancelled.is_set():
        raise HtsmError(f"The check {name} was cancelled, and nothing was recorded.", "cancelled")
    warnings = []
    if seen:
        seen, made = code.after_check(name, seen)
        code.keep(seen)
        if made and code.in_git:
            warnings.append(
                f"The check wrote {listed(made, most=3)}, which git does not ignore. Add that to .gitignore."
            )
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
        commands={name: command_digest(arguments)},
        exit=exit_status,
        commit=seen.commit if seen else None,
        dirty=bool(seen and seen.commit and seen.files),
        tree=seen.tree if seen else None,
        failing=() if exit_status == 0 else failing_tests(output),
        tail="\n".join(output.rstrip().split("\n")[-(3 if exit_status == 0 else _TAIL_LINES) :])[
            -_TAIL_CHARACTERS:
        ],
    )
    return evidence, output[-_KEPT_CHARACTERS:], warnings
