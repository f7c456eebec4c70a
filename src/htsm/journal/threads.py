"""Finding the entries of a conversation, and those of the gate. Each reads through the whole history."""

import itertools
from collections.abc import Iterator

from htsm.core.facts import HoldEnded, WorkHeld
from htsm.core.inputs import MAIN
from htsm.core.readers import sender_of
from htsm.core.records import Object, SentMail
from htsm.journal.entry import COLUMNS, JournalEntry, decode, decode_facts
from htsm.journal.queries import Queries
from htsm.journal.replay import OLDEST

_SAYS_SOMETHING = "kind NOT IN ('read', 'settle', 'key', 'announce', 'hook', 'subscribe', 'configure')"


def threads(view: Queries) -> list[tuple[str, int, float]]:
    """Each thread with its number of entries and the time of its last, the latest first.

    A thread whose entries have all been pruned is listed for as long as it has held work.
    """
    sql = f"""SELECT thread, count(*), max(at) FROM {view.entries_after(0)}
        WHERE n > ? AND {_SAYS_SOMETHING} GROUP BY thread ORDER BY max(n) DESC"""
    found = {row[0]: row for row in view.db.execute(sql, (view.pruned_until(),))}
    for hold in view.each_hold():
        found.setdefault(hold.author.thread, (hold.author.thread, 0, hold.at))
    return list(found.values())


def conversation(view: Queries, thread: str) -> list[int]:
    """The numbers of a thread's entries, and of those elsewhere that belong to its story, oldest first."""
    pruned = view.pruned_until()
    sql = f"SELECT n FROM {view.entries_after(0)} WHERE n > 0 AND thread = ? AND {_SAYS_SOMETHING}"
    own = {n for (n,) in view.db.execute(sql, (thread,))}
    if thread != MAIN:
        own |= {*_on_its_objects(view, thread, own), *_to_its_sender(view, thread), *_endings(view, thread)}
    return sorted(n for n in own if n > pruned)


def _on_its_objects(view: Queries, thread: str, own: set[int]) -> Iterator[int]:
    """What anyone did to the objects that were minted in it."""
    sql = "SELECT data FROM seen CROSS JOIN objects ON n = object WHERE thread = ? AND +memory = 'inventory'"
    for (data,) in view.db.execute(sql, (thread,)).fetchall():
        if (known := decode(data, Object)).entry in own:
            yield from view.history(known.id)


def _to_its_sender(view: Queries, thread: str) -> Iterator[int]:
    for (data,) in view.db.execute("SELECT data FROM sent WHERE target = ?", (thread,)):
        if sender_of((sent := decode(data, SentMail)).thread) != thread:
            yield sent.entry


def _endings(view: Queries, thread: str) -> Iterator[int]:
    """A denial or an expiry is filed under whoever ended the work, and not under its author."""
    sql = f"""SELECT facts FROM {view.entries_after(OLDEST)} WHERE (thread = ? OR n < 0 OR kind = 'abandon')
        AND (instr(facts, CAST('["waiting"' AS BLOB)) OR instr(facts, CAST('["held"' AS BLOB)))"""
    facts = (fact for (data,) in view.db.execute(sql, (thread,)) for fact in decode_facts(data))
    held = {fact.hold.n for fact in facts if type(fact) is WorkHeld and fact.hold.author.thread == thread}
    sql = f"""SELECT n, facts FROM {view.entries_after(OLDEST)} WHERE kind IN ('deny', 'resolve', 'drop', 'due')
        AND instr(facts, CAST('["ended"' AS BLOB))"""
    for n, data in view.db.execute(sql) if held else ():
        if any(type(fact) is HoldEnded and fact.n in held for fact in decode_facts(data)):
            yield n


def about_calls(view: Queries, thread: str | None, limit: int) -> list[JournalEntry]:
    """The latest entries that judge a tool call or take in its result, with their inputs, oldest first."""
    sql = f"""SELECT {COLUMNS}, input FROM {{entries}} WHERE kind IN ('call', 'result', 'abandon')
        AND (?1 IS NULL OR thread = ?1)"""
    rows = list(itertools.islice(view.newest_first(sql, thread, after=view.pruned_until()), limit))
    return [JournalEntry(*row[:-1], input=row[-1]) for row in reversed(rows)]  # type: ignore[misc]
