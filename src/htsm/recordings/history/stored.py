"""What the entries say of each call, and of the look-ups that were made for it."""

from collections import defaultdict
from typing import NamedTuple

import msgspec

from htsm.core.calls.answers import DONE, CallNote, CallVerdict
from htsm.core.calls.approvals import questions_in
from htsm.core.calls.keys import id_for
from htsm.core.facts import CallStored, RegisterSet
from htsm.core.inputs import LookedUp, LookUps
from htsm.core.records import Call, CallRequest
from htsm.core.registers import CALL_REQUESTS
from htsm.journal.entry import JournalEntry, decode
from htsm.wire.ids import kind_of
from htsm.wire.message import Fields

BY_THE_RULES = (
    None,
    "rule",
    "limit",
    "unknown",
    "unlisted",
    "principal",
    "approval",
    "confirm",
    "hold_limit",
)
"""The codes that other rules could change. A repeat, a denial or bad arguments are no matter of rules."""
_SIDE_BY_SIDE = 10.0
"""The seconds for which a look-up may be that of another call of the thread, which began at the same time."""


class StoredCall(NamedTuple):
    n: int
    at: float
    thread: str
    tool: str
    args: Fields
    context: Fields
    outer_threads: tuple[str, ...]
    was: CallVerdict
    """A call that was let through is `done`, however its tool ended."""
    record: Call | None
    """For a write that was let through, and a read that was answered."""
    is_result: bool
    """The entry is the end of a read. Most reads have no other."""
    granted: tuple[str, ...] = ()
    """The questions to which a person had said yes: `confirm`, `approval` or both."""
    defaults: Fields = {}


def note_of(entry: JournalEntry) -> CallNote | None:
    is_note = entry.kind in ("call", "result", "fetch") and entry.input.startswith(b'{"input":"call"')
    return decode(entry.input, CallNote) if is_note else None


def call_in(entry: JournalEntry, note: CallNote) -> StoredCall | None:
    """None for a look-up, the end of a write, and a read that has not ended."""
    record = next((fact.call for fact in entry.facts if type(fact) is CallStored), None)
    args, is_result = record.args if record else note.args, entry.kind == "result"
    if args is None or entry.kind == "fetch" or (is_result and entry.verdict == "held"):
        return None
    was = CallVerdict(entry.verdict, entry.code, rules=note.rules)
    was = DONE if entry.code in (None, "tool_error") else was
    return StoredCall(
        entry.n, record.at if record else entry.at, entry.thread, note.tool, args,
        record.context if record else note.context, note.outer_threads, was, record, is_result,
        defaults=(record or note).defaults,
    )  # fmt: skip


class PastRequests:
    """What people had been asked about each call, which the entry that uses their answer does not repeat."""

    def __init__(self) -> None:
        self._fields: dict[str, str] = {}

    def follow(self, entry: JournalEntry) -> tuple[str, ...]:
        """The questions of the requests that this entry ends."""
        ended = list[str]()
        for fact in entry.facts:
            if type(fact) is RegisterSet and fact.key in CALL_REQUESTS:
                if fact.value is not None:
                    self._fields[fact.key] = msgspec.convert(fact.value, CallRequest).fields
                elif (fields := self._fields.pop(fact.key, None)) is not None:
                    ended += questions_in(fields)
        return tuple(ended)


class PastLookUps:
    """An entry says for which thread a look-up was made, but not for which of its calls."""

    def __init__(self) -> None:
        self._new: defaultdict[str, LookUps] = defaultdict(dict)
        self._earlier: dict[str, dict[str, tuple[float, LookedUp]]] = {}

    def add(self, note: CallNote) -> None:
        if note.fetched:
            thread, id, how = note.fetched
            self._new[thread][id] = how
            if how.key is not None:
                self._new[thread][id_for(kind_of(id), how.key)] = LookedUp(how.head)

    def take(self, thread: str, now: float) -> tuple[LookUps, LookUps]:
        """Those since the thread's last entry about a call, and those shortly before it."""
        new, earlier = self._new.pop(thread, {}), self._earlier.pop(thread, {})
        earlier = {id: (at, how) for id, (at, how) in earlier.items() if abs(now - at) <= _SIDE_BY_SIDE}
        if kept := earlier | {id: (now, how) for id, how in new.items()}:
            self._earlier[thread] = kept
        return new, {id: how for id, (_, how) in earlier.items()}
