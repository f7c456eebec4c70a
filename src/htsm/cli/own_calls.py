"""`htsm replay --history`: what other rules would have said of a machine's own calls."""

import contextlib
import time
from argparse import Namespace
from datetime import UTC, datetime

from htsm.admin import journals
from htsm.cli import output
from htsm.cli._check import read_environment
from htsm.cli.progress import progress
from htsm.commands.layout import columns
from htsm.environment.durations import moment, seconds
from htsm.environment.inspection import runnable_environment
from htsm.errors import UsageError
from htsm.recordings.history import report
from htsm.recordings.history.comparing import Change, Comparison
from htsm.runtime.home import find_home


def _since(written: str | None) -> float | None:
    if written is None:
        return None
    with contextlib.suppress(ValueError):
        return time.time() - seconds(written)
    try:
        return moment(written)
    except ValueError:
        raise UsageError(
            f"--since {written!r} is no length of time or date. Write 7d, or 2030-01-31."
        ) from None


def _as_json(change: Change) -> dict[str, object]:
    verdict = change.verdict
    return {
        "entry": change.n, "at": datetime.fromtimestamp(change.at, UTC).isoformat(), "thread": change.thread,
        "tool": change.tool, "summary": change.summary, "was": change.was.outcome, "was_code": change.was.code,
        "outcome": verdict.outcome, "code": verdict.code, "rules": verdict.rules, "pointers": verdict.pointers,
        "text": verdict.text,
    }  # fmt: skip


def replay_history(arguments: Namespace) -> int:
    since, rules = _since(arguments.since), runnable_environment(*read_environment(None, arguments))
    with journals.opened(find_home(arguments.home, arguments.env)) as journal, journal.read() as view:
        comparison = Comparison(view, rules, since)
        with progress("Judging", comparison.entries) as reach:
            comparison.judge(reach)
        with progress("Checking the changes", max(comparison.changes, default=0)) as reach:
            comparison.confirm(reach)
    if arguments.json:
        for _, change in sorted(comparison.changes.items()):
            output.say_json(_as_json(change))
    else:
        table = [columns([report.HEADINGS, *report.rows(comparison)]), ""] if comparison.changes else []
        output.say("\n".join([*table, *report.lines(comparison)]))
    for note in report.notes(comparison, rules):
        output.note(note)
    return 0
