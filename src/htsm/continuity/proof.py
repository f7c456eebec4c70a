"""Whether the result of a check still holds for the code as it is now, and saying so."""

from msgspec import Struct

from htsm.continuity.evidence import Evidence
from htsm.continuity.worktree import WorkTree
from htsm.text import listed

_NAMED = 5


class Currency(Struct, frozen=True):
    current: bool | None
    """None if there is no telling."""
    changed: tuple[str, ...] = ()
    """The files that have changed since, if they can be named."""

    def __str__(self) -> str:
        if self.current is None:
            return "there is no telling whether the code has changed since"
        return (
            "still current"
            if self.current
            else f"{listed(self.changed, most=_NAMED) or 'the code'} changed since"
        )


def currency(record: Evidence, code: WorkTree) -> Currency | None:
    """None for a record that rests on no check."""
    if not record.verified:
        return None
    # A line from before there were fingerprints is as good as one if it names a commit that was not dirty.
    if not (record.tree or (record.commit and not record.dirty)) or code.now is None:
        return Currency(None)
    changed = code.changed_since(record.tree, record.commit, record.dirty)
    if changed is None:
        return Currency(False if record.tree else None)
    return Currency(not changed, tuple(changed))


def describe(record: Evidence, found: Currency | None = None) -> str:
    """One line that says first how far the evidence can be trusted."""
    if not record.verified:
        status = f"{record.status}: " if record.status not in ("", "claimed") else ""
        return f"[claimed] {status}{record.note}"
    label = "stale" if found and found.current is False else "verified"
    at = f" at {record.commit[:7]}{' with uncommitted changes' * record.dirty}" if record.commit else ""
    last = listed(record.failing, most=_NAMED) or record.tail.rpartition("\n")[2]
    return f"[{label}] {record.note}{at}" + (f" ({found})" if found else "") + (f": {last}" if last else "")
