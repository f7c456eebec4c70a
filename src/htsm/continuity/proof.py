"""Whether the result of a check still holds for the code as it is now, and saying so."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from htsm.continuity.evidence import Evidence, EvidenceLines
from htsm.continuity.surface import digest
from htsm.continuity.worktree import WorkTree
from htsm.text import listed

_NAMED = 5


class Currency(Struct, frozen=True):
    current: bool | None
    """None if there is no telling."""
    changed: tuple[str, ...] = ()
    """The files that have changed since, if they can be named, or the checks whose command has."""

    def __str__(self) -> str:
        if self.current is None:
            return "there is no telling whether the code has changed since"
        return (
            "still current"
            if self.current
            else f"{listed(self.changed, most=_NAMED) or 'the code'} changed since"
        )


def command_digest(arguments: Sequence[str]) -> str:
    return digest(ascii(list(arguments)).encode())


def _redefined(record: Evidence, code: WorkTree) -> list[str]:
    return [name for name, ran in record.commands.items() if ran != command_digest(code.checks.get(name, ()))]


def standing(runs: Iterable[Evidence], code: WorkTree | None) -> list[Evidence]:
    """Of runs that come newest first, the one that counts for each check.

    That is the latest on this very code, and otherwise the latest. A later one may be another branch's.
    """

    def is_on_this_code(run: Evidence) -> bool:
        return bool(
            run.tree and code and code.now and run.tree == code.now.tree and not _redefined(run, code)
        )

    chosen: dict[str | None, Evidence] = {}
    for run in runs:
        latest = chosen.setdefault(run.check, run)
        if latest is not run and is_on_this_code(run) and not is_on_this_code(latest):
            chosen[run.check] = run
    return list(chosen.values())


def last_runs(findings: EvidenceLines, checks: Iterable[str], code: WorkTree | None) -> list[Evidence]:
    """The runs to report. Finishing an objective ends the interest in a pass, but not in a failure."""
    since, before = findings.runs()
    recent, named = {run.check for run in since}, set(checks)
    return [
        run
        for run in standing([*since, *before], code)
        if run.check in recent or (run.is_failed_check and run.check in named)
    ]


def currency(record: Evidence, code: WorkTree) -> Currency | None:
    """None for a record that rests on no check."""
    if not record.verified:
        return None
    if redefined := _redefined(record, code):
        return Currency(False, tuple(f"config.checks.{name}" for name in redefined))
    # A line from before there were fingerprints is as good as one if it names a commit that was not dirty.
    if not (record.tree or (record.commit and not record.dirty)) or code.now is None:
        return Currency(None)
    changed = code.changed_since(record.tree, record.commit, record.dirty)
    if changed is None:
        return Currency(False if record.tree else None)
    return Currency(not changed, tuple(changed))


def unproven(findings: EvidenceLines, code: WorkTree) -> list[str]:
    """The checks that have not passed on exactly this code, with their present commands."""
    since, before = findings.runs()
    passes = (run for run in standing([*since, *before], code) if not run.is_failed_check)
    proven = {run.check for run in passes if (found := currency(run, code)) and found.current}
    return [name for name in code.checks if name not in proven]


def describe(record: Evidence, found: Currency | None = None) -> str:
    """One line that says first how far the evidence can be trusted."""
    status = f"{record.status}: " if record.status not in ("", "claimed") else ""
    if not record.verified:
        return f"[claimed] {status}{record.note}"
    label = (
        "stale" if found and found.current is False else "failed" if record.is_failed_check else "verified"
    )
    note = record.note if record.check else status + record.note
    at = f" at {record.commit[:7]}{' with uncommitted changes' * record.dirty}" if record.commit else ""
    last = listed(record.failing, most=_NAMED) or record.tail.rpartition("\n")[2]
    return f"[{label}] {note}{at}" + (f" ({found})" if found else "") + (f": {last}" if last else "")
