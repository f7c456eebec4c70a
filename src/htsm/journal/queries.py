"""What the runtime and the reading commands ask, beyond what decisions need."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from htsm.core.deadlines import for_timer
from htsm.core.effects import LONGEST_BACKOFF
from htsm.core.facts import (
    NameForgotten,
    NameStored,
    NameUsed,
    ObjectAdded,
    ObjectFact,
    WorkHeld,
    apply_fact,
)
from htsm.core.readers import Reach
from htsm.core.records import Call, Effect, Mail, Name, Object, Phase, SentMail
from htsm.core.registers import PHASE, STANDING, StandingApproval
from htsm.core.sessions import SESSION_PHASES
from htsm.core.waiting import Hold
from htsm.journal import shares, words
from htsm.journal.entry import COLUMNS, EntryRow, JournalEntry, decode, decode_facts, encode, from_row
from htsm.journal.state import State

_NEWEST = 1 << 62
_FIRST_SPAN = 256
_FIELDS = f"json_extract(CAST(data AS TEXT), '$[{Object.__struct_fields__.index('fields')}]')"


def _where(**tests: Any) -> tuple[str, list[Any]]:
    """Equality tests on the columns whose value is not None."""
    given = {column: value for column, value in tests.items() if value is not None}
    return "".join(f" AND {column} = ?" for column in given), list(given.values())


class Queries(State):
    """Listings come newest first unless they say otherwise. `before` and `after` are exclusive bounds."""

    def entry(self, n: int) -> JournalEntry | None:
        """One entry with its facts and input."""
        row = self.db.execute(f"SELECT * FROM {self.entries_with(n)} WHERE n = ?", (n,)).fetchone()
        return from_row(row) if row else None

    def whole_entries(self, after: int = 0, until: int = _NEWEST) -> Iterator[JournalEntry]:
        """Entries with their facts and input, oldest first."""
        return map(from_row, self.entry_rows(after, until))

    def entry_rows(self, after: int, until: int = _NEWEST) -> Iterator[EntryRow]:
        own = self.db.execute("SELECT * FROM entries WHERE n > ? AND n <= ? ORDER BY n", (after, until))
        return itertools.chain(self.older.rows(after, until), own) if self.older else own

    def newest_first(self, sql: str, *values: Any, after: int, before: int = _NEWEST) -> Iterator[Any]:
        """The rows of a query of `{entries}`, which is a range. Older entries are fetched only if it gets there."""
        low, span = max(after, self.older.until) if self.older else after, _FIRST_SPAN
        while True:
            some = f"(SELECT * FROM {self.entries_after(low)} WHERE n > {low} AND n < {before})"
            rows = self.db.execute(f"{sql.replace('{entries}', some)} ORDER BY n DESC", values)
            # Not the cursor itself, which an unfinished generator would close, perhaps after its connection.
            yield from iter(rows.fetchone, None)
            if low <= after:
                return
            before, low, span = (
                min(before, low + 1),
                max(after, low - span) if low > span else after,
                4 * span,
            )

    def first_entry(self) -> int:
        """The earliest entry after which the state can still be shown."""
        return self.pruned_until() or 1

    def entries(
        self,
        limit: int,
        *,
        before: int | None = None,
        after: int = 0,
        about: str | None = None,
        thread: str | None = None,
        kinds: Sequence[str] = (),
        roles: Sequence[str] = (),
        oldest_first: bool = False,
    ) -> list[JournalEntry]:
        """Entries without their facts and input. `about` keeps those that changed the object with that ID."""
        tests, values = _where(thread=thread)
        # An approval is stored under the author of the work, but it is the operator who gave it.
        for column, wanted in (("kind", kinds), ("iif(kind = 'approve', 'operator', role)", roles)):
            if wanted:
                tests += f" AND {column} IN ({', '.join('?' * len(wanted))})"
                values += wanted
        before = before or _NEWEST
        if about is None and oldest_first:
            sql = f"SELECT {COLUMNS} FROM {self.entries_after(after)} WHERE n < ? AND n > ?{tests} ORDER BY n LIMIT ?"
            return [JournalEntry(*row) for row in self.db.execute(sql, (before, after, *values, limit))]
        if about is None:
            sql = f"SELECT {COLUMNS} FROM {{entries}} WHERE 1{tests}"
            found = self.newest_first(sql, *values, after=after, before=before)
            return [JournalEntry(*row) for row in itertools.islice(found, limit if limit >= 0 else None)]
        numbers = self.history(about, after, before)
        rows = (
            row
            for n in (sorted(numbers) if oldest_first else numbers)
            for row in self.db.execute(
                f"SELECT {COLUMNS} FROM {self.entries_with(n)} WHERE n = ?{tests}", (n, *values)
            )
        )
        return [JournalEntry(*row) for row in itertools.islice(rows, limit)]

    def history(self, id: str, after: int = 0, before: int = _NEWEST) -> Iterator[int]:
        """The numbers of the entries that changed an object, between `after` and `before`, newest first."""
        if found := self._object_row(id):
            number, recent = found.n, found.recent
            yield from (n for n in reversed(recent) if after < n < before)
            sql = "SELECT entry FROM touches WHERE object = ? AND entry > ? AND entry < ? ORDER BY entry DESC"
            yield from (n for (n,) in self.db.execute(sql, (number, after, min(before, recent[0]))))

    def claimed(self, since: int) -> dict[str, JournalEntry]:
        """The entries after `since` that took a file from the inbox, by the name under which it was claimed."""
        sql = f"SELECT {COLUMNS} FROM {self.entries_after(since)} WHERE n > ? AND claim IS NOT NULL"
        rows = self.db.execute(sql, (since,))
        return {row[-1]: JournalEntry(*row) for row in rows}

    def object_at(self, id: str, n: int) -> Object | None:
        """An object as it was after entry `n`, from the facts about it."""
        found = self._object_row(id)
        if found is None or n >= self.head:
            return found.object if found else None
        return next((then for _, _, then in deque(self.object_changes(id, n), 1)), None)

    def object_changes(self, id: str, until: int) -> Iterator[tuple[int, Object | None, Object | None]]:
        """Each entry that changed an object, oldest first, with the object before it and after it."""
        then: Object | None = None
        for entry in sorted(self.history(id, -_NEWEST, until + 1)):
            before = then
            sql = f"SELECT at, author, facts FROM {self.entries_with(entry)} WHERE n = ?"
            at, author, data = self.db.execute(sql, (entry,)).fetchone()
            for fact in decode_facts(data):
                if isinstance(fact, ObjectAdded) and fact.object.id == id:
                    then = fact.object
                elif then and isinstance(fact, ObjectFact) and fact.id == id:
                    then = apply_fact(then, fact, (author, at, entry))
            yield entry, before, then

    def objects(
        self,
        *,
        memory: str | None = None,
        kind: str | None = None,
        clue: str = "",
        before: str | None = None,
        at: int | None = None,
        among: Reach | None = None,
    ) -> Iterator[Object]:
        """Objects, lazily. `before` is an ID.

        `clue` leaves out those that a search certainly cannot find, and `among` those that a confined reader
        certainly cannot see.

        With `at`, only the objects that existed after that entry, though still with their current fields. Any that
        has changed since passes `clue`, because only the caller can check what its fields were then.
        """
        # A `+` keeps SQLite from using a column's index, here so that it uses the narrowest.
        tests, values = _where(
            **{"+kind" if among else "kind": kind, "+memory" if kind or among else "memory": memory}
        )
        if clue:
            changed = "? AND json_extract(recent, '$[#-1]') > ?"
            # SQLite knows the case of ASCII alone.
            other_scripts = "length(data) != length(CAST(data AS TEXT))"
            tests += f" AND (instr(lower(id || coalesce({_FIELDS}, '')), ?) OR {other_scripts} OR {changed})"
            values += [clue, at is not None, at]
        if among:
            parts = [
                "SELECT object FROM seen WHERE thread = ?",
                "SELECT n FROM objects WHERE id = ? COLLATE NOCASE",
            ]
            values += [among.thread, among.sender]
            for guarded, text in among.kinds.items():
                if kind in (None, guarded):
                    parts.append(
                        f"SELECT n FROM objects WHERE kind = ?{' AND instr(data, ?)' if text else ''}"
                    )
                    values += [guarded, *([encode(text)] if text else [])]
            tests += f" AND n IN ({' UNION ALL '.join(parts)})"
        start = _NEWEST
        if before:
            start = found.n if (found := self._object_row(before)) else 0
        if at is not None:
            newest = self._value(
                "SELECT object FROM touches WHERE entry <= ? ORDER BY object DESC LIMIT 1", at
            )
            start = min(start, (newest or 0) + 1)
        sql = f"SELECT data FROM objects WHERE n < ? AND +memory != 'self'{tests} ORDER BY n DESC"
        return (decode(row[0], Object) for row in self.db.execute(sql, (start, *values)))

    def names_at(self, n: int, since: float) -> list[Name]:
        """The names, in every thread, that were live after entry `n`: those used at or after the time `since`.

        The table has only the present, so this reads the facts backwards. The last used come first.
        """
        sql = """SELECT at, facts FROM {entries} WHERE (at < ?
            OR instr(facts, CAST('["named"' AS BLOB)) OR instr(facts, CAST('["used"' AS BLOB))
            OR instr(facts, CAST('["forgot"' AS BLOB)))"""
        found: dict[tuple[str, str], Name | None] = {}
        # A name that is still in use may have been recorded long before `since`.
        sought: set[tuple[str, str]] = set()
        for at, data in self.newest_first(sql, since, after=-_NEWEST, before=n + 1):
            if at < since and not sought:
                break
            for fact in reversed(decode_facts(data)):
                if type(fact) is NameStored:
                    key = (fact.name.thread, fact.name.name)
                    if key in sought or (key not in found and fact.name.used >= since):
                        found[key] = fact.name
                        sought.discard(key)
                elif type(fact) is NameForgotten:
                    found.setdefault((fact.thread, fact.name))
                    sought.discard((fact.thread, fact.name))
                elif type(fact) is NameUsed and at >= since and (fact.thread, fact.name) not in found:
                    found[fact.thread, fact.name] = None
                    sought.add((fact.thread, fact.name))
        return [name for name in found.values() if name]

    def live_names(self, since: float, thread: str | None, limit: int = -1) -> list[Name]:
        """Concepts, then handles, the last used first."""
        tests, values = _where(thread=thread)
        order = "ORDER BY bound IS NOT NULL, entry DESC, name LIMIT ?"
        return self._names(f"WHERE +used >= ?{tests} {order}", since, *values, limit)

    def held_in(self, hold: int, before: int) -> int | None:
        """The entry in which the work of a hold arrived, looking back from `before`. None if it was pruned."""
        rows = self.newest_first("SELECT facts FROM {entries} WHERE verdict = 'held'", after=0, before=before)
        facts = (fact for (data,) in rows for fact in decode_facts(data))
        return next(
            (fact.hold.entry for fact in facts if type(fact) is WorkHeld and fact.hold.n == hold), None
        )

    def peers(self, limit: int) -> list[tuple[str, int, int]]:
        """Each sender or recipient, with the number of messages from it and to it, the busiest first."""
        sql = f"""SELECT peer, sum(came), sum(1 - came) FROM (
            SELECT author AS peer, 1 AS came FROM {self.entries_after(0)} WHERE kind = 'mail' AND n > 0
            UNION ALL SELECT coalesce(via, target), 0 FROM sent
        ) GROUP BY peer ORDER BY count(*) DESC, peer LIMIT ?"""
        return self.db.execute(sql, (limit,)).fetchall()

    def matching(self, text: str, limit: int) -> list[Object]:
        """Live objects whose title, name or the like shares words with a text, best first."""
        sql = "SELECT data FROM objects WHERE n = ?"
        found = (self._record(Object, sql, n) for n in words.best(self.db, text, 4 * limit))
        return [known for known in found if not known.retired][:limit]

    def with_word(self, word: str, kind: str, limit: int) -> list[Object]:
        """The newest objects of one kind that have a word in their title, name or the like."""
        sql = """SELECT data FROM words CROSS JOIN objects ON n = object WHERE word = ? AND kind = ?
            ORDER BY object DESC LIMIT ?"""
        return self._records(Object, sql, word, kind, limit)

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        """Known IDs that begin so, ignoring case, in order."""
        sql = "SELECT id FROM objects WHERE id COLLATE NOCASE BETWEEN ? AND ? ORDER BY id COLLATE NOCASE LIMIT ?"
        return self._column(sql, prefix, f"{prefix}\x7f", limit)

    def each_hold(self, thread: str | None = None) -> Iterator[Hold]:
        """Held work, lazily, oldest first."""
        tests, values = _where(thread=thread)
        rows = self.db.execute(f"SELECT data FROM holds WHERE 1{tests} ORDER BY n", values)
        return (decode(data, Hold) for (data,) in rows)

    def holds(self, limit: int, thread: str | None = None) -> list[Hold]:
        tests, values = _where(thread=thread)
        return self._records(
            Hold, f"SELECT data FROM holds WHERE 1{tests} ORDER BY n LIMIT ?", *values, limit
        )

    def sessions_in(self, phase: Phase) -> list[str | None]:
        """None stands for the default session."""
        sql = "SELECT key FROM registers WHERE key GLOB ? AND value = ? ORDER BY key"
        keys = self._column(sql, SESSION_PHASES("*").key, encode(phase))
        default = [None] if self.get(PHASE) == phase else []
        return [*default, *(key.removeprefix(SESSION_PHASES.prefix) for key in keys)]

    def count_holds(self, thread: str | None = None) -> int:
        if thread is None:
            return self.counts().get("holds", 0)
        return int(self._value("SELECT count(*) FROM holds WHERE thread = ?", thread))

    def running_writes(self) -> list[Call]:
        return self._records(Call, "SELECT data FROM calls WHERE is_running")

    def latest_writes(self, thread: str, limit: int) -> list[Call]:
        sql = "SELECT data FROM calls WHERE thread = ? AND is_write ORDER BY n DESC LIMIT ?"
        return self._records(Call, sql, thread, limit)

    def count_writes(self, thread: str) -> int:
        return int(self._value("SELECT count(*) FROM calls WHERE thread = ? AND is_write", thread))

    def limit_keys(self, limit: str, after: float) -> Iterator[str]:
        return shares.keys(self.db, limit, after)

    def standing_approvals(self) -> list[StandingApproval]:
        return sorted(self.family(STANDING).values(), key=lambda each: each.n)

    def count_timers(self) -> int:
        return int(self._value("SELECT count(*) FROM deadlines WHERE key GLOB ?", for_timer("*")))

    def count_failed_effects(self) -> int:
        return int(self._value("SELECT count(*) FROM effects WHERE n IS NOT NULL"))

    def failed_effects(self, limit: int = -1) -> list[Effect]:
        """Deliveries and handler calls that have failed at least once, oldest first."""
        return self._records(Effect, "SELECT data FROM effects WHERE n IS NOT NULL ORDER BY n LIMIT ?", limit)

    def count_effects(self) -> dict[str, int]:
        """How many calls wait for each handler. Undelivered mail is counted under the empty name."""
        counted = ((*key.partition(":"), n) for key, n in self.counts().items())
        return {handler: n for sort, _, handler, n in counted if sort == "effects" and n}

    def has_outgoing(self) -> bool:
        return self._value("SELECT 1 FROM effects WHERE route IS NOT NULL LIMIT 1") is not None

    def routes_with_mail(self) -> list[str]:
        """The routes of undelivered mail, that of the oldest first. Only the head of each queue is read."""
        sql = "SELECT seq, route FROM effects WHERE route > ? ORDER BY route, seq LIMIT 1"
        heads = [(0, "")]
        while head := self.db.execute(sql, heads[-1][1:]).fetchone():
            heads.append(head)
        return [route for _, route in sorted(heads[1:])]

    def outgoing(self, route: str) -> Iterator[tuple[int, Effect]]:
        """The undelivered mail of one route, lazily, each with its place in the order of sending."""
        rows = self.db.execute("SELECT seq, data FROM effects WHERE route = ? ORDER BY seq", (route,))
        return ((seq, decode(data, Effect)) for seq, data in rows)

    def next_call(self, handler: str, now: float) -> Effect | None:
        """The call that a handler is to get now: its oldest new one, or an earlier one whose back-off is over."""
        # These are the ranges of `effects.is_due`. Each reads one row of the index, however many calls wait.
        one = """SELECT * FROM (SELECT seq FROM effects WHERE route IS NULL AND handler = ?1 AND {}
            ORDER BY due, seq LIMIT 1)"""
        ranges = " UNION ALL ".join(map(one.format, ("due = 0", "due > 0 AND due <= ?2", "due > ?3")))
        sql = f"SELECT data FROM effects WHERE seq = (SELECT min(seq) FROM ({ranges}))"
        call: Effect | None = self._record(Effect, sql, handler, now, now + LONGEST_BACKOFF)
        return call

    def inbox(
        self, limit: int, *, unread: bool = True, thread: str | None = None, after: int | None = None
    ) -> list[Mail]:
        """Mail that has arrived. With `after`, oldest first."""
        tests, values = _where(thread=thread)
        if unread:
            tests += " AND unread" if thread is None else " AND unread = 1"
        order = "DESC" if after is None else "ASC"
        where = f"WHERE n > ?{tests} ORDER BY n {order} LIMIT ?"
        return self._mail(where, after or 0, *values, limit)

    def count_unread(self, thread: str | None = None) -> int:
        if thread is None:
            return self.counts().get("unread", 0)
        return int(self._value("SELECT count(*) FROM mail WHERE thread = ? AND unread = 1", thread))

    def count_mail_after(self, n: int, thread: str | None = None) -> int:
        tests, values = _where(thread=thread)
        return int(self._value(f"SELECT count(*) FROM mail WHERE n > ?{tests}", n, *values))

    def sent_mail(self, limit: int, *, state: str | None = None, thread: str | None = None) -> list[SentMail]:
        tests, values = _where(state=state, thread=thread)
        return self._records(
            SentMail, f"SELECT data FROM sent WHERE 1{tests} ORDER BY entry DESC LIMIT ?", *values, limit
        )
