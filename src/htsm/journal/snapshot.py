"""A state written as facts, one for each record. Applying them to an empty journal gives that state again.

A snapshot's entries have numbers below 0, so they come first and no listing shows them.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from htsm.core import facts
from htsm.core.inputs import MACHINE
from htsm.core.records import Effect, Name, Object, SentMail, Share
from htsm.core.waiting import Hold
from htsm.journal import calls, shares
from htsm.journal.entry import JournalEntry, decode, encode
from htsm.journal.queries import Queries

_FIRST_NUMBER = -1_000_000_000
_FACTS_PER_ENTRY = 32
_BYTES_PER_ENTRY = 16_000
"""Entries are kept small, because reading one object's past decodes the whole entry that holds it."""

_Source = Callable[[Queries], Iterator[facts.Fact]]


def _rows(sql: str, fact: Callable[..., facts.Fact]) -> _Source:
    return lambda view: itertools.starmap(fact, view.db.execute(sql))


def _records(table: str, order: str, record: Any, fact: Callable[[Any], facts.Fact]) -> _Source:
    return _rows(f"SELECT data FROM {table} ORDER BY {order}", lambda data: fact(decode(data, record)))


def _mail(view: Queries) -> Iterator[facts.Fact]:
    last = 0
    while page := view.inbox(_FACTS_PER_ENTRY, unread=False, after=last):
        yield from map(facts.MailReceived, page)
        last = page[-1].n


SOURCES: dict[str, _Source] = {
    "registers": _rows(
        "SELECT key, value FROM registers", lambda key, data: facts.RegisterSet(key, decode(data, Any))
    ),
    "objects": _records("objects", "n", Object, facts.ObjectAdded),
    "seen": _rows("SELECT thread, id FROM seen CROSS JOIN objects ON n = object", facts.ObjectSeen),
    "names": _rows(
        f"SELECT {', '.join(Name.__struct_fields__)} FROM names", lambda *row: facts.NameStored(Name(*row))
    ),
    "holds": _records("holds", "n", Hold, facts.WorkHeld),
    "effects": _records("effects", "seq", Effect, facts.EffectQueued),
    "calls": _rows(
        "SELECT data, result FROM calls ORDER BY n", lambda *row: facts.CallStored(calls.from_row(*row))
    ),
    "shares": _rows(
        f"SELECT {shares.COLUMNS} FROM shares ORDER BY name, per, at, n",
        lambda *row: facts.ShareTaken(Share(*row)),
    ),
    "heard": _rows("SELECT thread, text FROM heard", facts.WordsHeard),
    "deadlines": _rows("SELECT key, due FROM deadlines", facts.DeadlineSet),
    "mail": _mail,
    "sent": _records("sent", "id", SentMail, facts.MailCompiled),
}
"""For each table, the facts that make its rows again."""
DERIVED = ("counts", "touches", "words", "waits", "history", "locks", "doubts", "wrote")
"""The tables that need no facts of their own, because applying those of `SOURCES` fills them too."""


def facts_in(view: Queries, *tables: str) -> Iterator[Any]:
    for table in tables:
        yield from SOURCES[table](view)


def as_entries(state: Iterable[facts.Fact], at: float) -> Iterator[JournalEntry]:
    remaining = iter(state)
    for n in itertools.count(_FIRST_NUMBER):
        some, size = [], 0
        for fact in itertools.islice(remaining, _FACTS_PER_ENTRY):
            some.append(fact)
            size += len(encode(fact))
            if size > _BYTES_PER_ENTRY:
                break
        if not some:
            return
        yield JournalEntry(
            n, at, "snapshot", MACHINE.name, MACHINE.role, MACHINE.thread, "done", None, "", facts=some
        )
