"""The reads that `core` needs in order to decide: its `View`, answered from the tables."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from htsm.core.facts import MailReceived
from htsm.core.inputs import Role
from htsm.core.records import Call, Effect, Mail, Name, Object, SentMail, Share
from htsm.core.registers import (
    ENVIRONMENT,
    ENVIRONMENT_FINGERPRINT,
    HANDLERS,
    IDENTITY,
    LAST_MESSAGE_ID,
    LAST_PENDING_NUMBER,
    LEAST_ID_LENGTH,
    PRUNED_UNTIL,
    Family,
    Register,
    T,
)
from htsm.core.retry_keys import digest
from htsm.core.waiting import Hold
from htsm.environment.definition import Environment
from htsm.errors import JournalError
from htsm.journal import calls, shares
from htsm.journal.entry import EntryRow, decode, decode_facts, encode

_CACHED_OBJECTS = 4096
_CACHED_BYTES = 8 << 20
CACHED_REGISTERS = {
    register.key: register.type
    for register in (HANDLERS, LAST_MESSAGE_ID, LAST_PENDING_NUMBER, LEAST_ID_LENGTH)
}
"""The registers that most steps read, and so are kept in memory, with their types."""
_NEIGHBOURS = 32
_REGISTER = "SELECT value FROM registers WHERE key = ?"
_NAME = "thread, name, used, entry, sentence, bound, by"


class ObjectRow(msgspec.Struct, gc=False):
    n: int
    object: Object
    recent: list[int]
    """The latest entries that changed it: at least one, oldest first."""


class OlderEntries(Protocol):
    """The entries that a replica's file lacks, because it began as a snapshot."""

    until: int

    def rows(self, after: int, until: int) -> Iterator[EntryRow]: ...

    def table_after(self, after: int) -> str: ...

    def table_with(self, n: int) -> str: ...


def tail_of(id: str) -> str:
    """An ID backwards, so that an index finds IDs that end alike."""
    return id[::-1]


def _stored_environment(data: bytes) -> Environment:
    try:
        environment: Environment = decode(data, Environment)
    except msgspec.ValidationError as error:
        if "unknown field" not in str(error):
            raise
        text = f"This machine's environment was stored by a newer htsm ({error}). Upgrade htsm."
        raise JournalError(text, "journal_newer") from None
    return environment


class State:
    """The state as one connection sees it.

    Every change adds an entry, so whatever is cached here stays valid until `head` moves.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.older: OlderEntries | None = None
        self.head = -1
        self.identity = ""
        self.environment = Environment()
        self._environment_data = b""
        self._fingerprint: str | None = None
        self._objects: dict[str, ObjectRow] = {}
        self._arrivals: dict[str, Any] = {}
        """The registers of new mail that a transaction has yet to write."""
        self._unset: set[str] = set()
        """The registers of mail that a transaction has found to be new."""
        self._cached_bytes = 0
        self._memo: dict[str, Any] = {}
        self.handled = 0
        """A running total of the bytes that were read as objects or written as entries: a measure of work."""

    def refresh(self) -> None:
        """Drop the caches if another connection has written. Call this at the start of each transaction."""
        head = self.db.execute("SELECT max(n) FROM entries").fetchone()[0] or 0
        if head != self.head:
            self._objects.clear()
            self._memo.clear()
            # The environment can be large, so load it again only if its file's fingerprint has changed.
            if self.head < 0 or self.get(ENVIRONMENT_FINGERPRINT) != self._fingerprint:
                self._load_settings()
            self.head = head
        elif len(self._objects) > _CACHED_OBJECTS:
            self._objects.clear()

    def entries_after(self, n: int) -> str:
        """What a query selects from to find every entry after one. `entries` itself may have only the newer ones."""
        return self.older.table_after(n) if self.older and n < self.older.until else "entries"

    def entries_with(self, n: int) -> str:
        """Likewise, to find one entry."""
        return self.older.table_with(n) if self.older and n <= self.older.until else "entries"

    def forget_objects(self) -> None:
        self._objects.clear()
        self._cached_bytes = 0

    def _load_settings(self) -> None:
        self.identity, self._fingerprint = self.get(IDENTITY) or "", self.get(ENVIRONMENT_FINGERPRINT)
        data = self._value(_REGISTER, ENVIRONMENT.key) or b"{}"
        if data != self._environment_data:
            self.environment, self._environment_data = _stored_environment(data), data
            self._memo.pop("kinds", None)

    def _value(self, sql: str, *values: Any) -> Any:
        row = self.db.execute(sql, values).fetchone()
        return row[0] if row else None

    def _remembered(self, sql: str) -> Any:
        if sql not in self._memo:
            self._memo[sql] = self._value(sql)
        return self._memo[sql]

    def _column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.db.execute(sql, values)]

    def _record(self, kind: Any, sql: str, *values: Any) -> Any:
        data = self._value(sql, *values)
        return data and decode(data, kind)

    def _records(self, kind: Any, sql: str, *values: Any) -> list[Any]:
        return [decode(data, kind) for data in self._column(sql, *values)]

    def get(self, register: Register[T]) -> T | None:
        key = register.key
        if key in self._memo:
            remembered: T | None = self._memo[key]
            return remembered
        if key in self._arrivals:
            data: bytes | None = encode(self._arrivals[key])
        else:
            data = None if key in self._unset else self._value(_REGISTER, key)
        value: T | None = None if data is None else decode(data, register.type)
        if key in CACHED_REGISTERS:
            self._memo[key] = value
        return value

    def family(self, family: Family[T]) -> dict[str, T]:
        sql = "SELECT key, value FROM registers WHERE key >= ?1 AND key < ?1 || char(0x10ffff)"
        return {key: decode(data, family.type) for key, data in self.db.execute(sql, (family.prefix,))}

    def _object_row(self, id: str) -> ObjectRow | None:
        found = self._objects.get(id)
        if found is None:
            sql = "SELECT n, data, recent FROM objects WHERE id = ?1 COLLATE NOCASE AND id = ?1"
            if row := self.db.execute(sql, (id,)).fetchone():
                if self._cached_bytes > _CACHED_BYTES:
                    self.forget_objects()
                self._cached_bytes += len(row[1])
                self.handled += len(row[1])
                found = self._objects[id] = ObjectRow(
                    row[0], decode(row[1], Object), msgspec.json.decode(row[2])
                )
        return found

    def object(self, id: str) -> Object | None:
        found = self._objects.get(id) or self._object_row(id)
        return found.object if found else None

    def spellings(self, id: str) -> list[str]:
        return self._column("SELECT id FROM objects WHERE id = ? COLLATE NOCASE", id)

    def neighbours(self, kind: str, key: str) -> list[str]:
        # One typo leaves the start or the end of an ID intact, so the ID that was meant sorts near the given
        # one either forwards or backwards.
        id = f"{kind}#{key}"
        return self._around("id", id) + [tail_of(tail) for tail in self._around("tail", tail_of(id))]

    def beside(self, id: str) -> list[str]:
        return self._around("id", id)

    def has_seen(self, thread: str, id: str) -> bool:
        found = self._object_row(id)
        sql = "SELECT 1 FROM seen WHERE thread = ? AND object = ?"
        return found is not None and self._value(sql, thread, found.n) is not None

    def seen(self, thread: str, limit: int) -> list[str]:
        sql = "SELECT id FROM seen CROSS JOIN objects ON n = object WHERE thread = ? ORDER BY object DESC LIMIT ?"
        return self._column(sql, thread, limit)

    def _around(self, column: str, value: str) -> list[str]:
        """The values that sort nearest to one. Only the index is read, since each row would cost a disk page."""
        key = f"{column} COLLATE NOCASE"
        side = (
            f"SELECT * FROM (SELECT {column} FROM objects WHERE {key} {{}} ?1 ORDER BY {key} {{}} LIMIT ?2)"
        )
        return self._column(
            f"{side.format('>=', 'ASC')} UNION ALL {side.format('<', 'DESC')}", value, _NEIGHBOURS
        )

    def newest(self, kind: str, limit: int) -> list[str]:
        return self._column("SELECT id FROM objects WHERE kind = ? ORDER BY n DESC LIMIT ?", kind, limit)

    def counts(self) -> dict[str, int]:
        """Running totals: `inventory:KIND`, `cache:KIND`, `unread`, `sent:STATE`, `holds` and `effects:HANDLER`."""
        return dict(self.db.execute("SELECT key, n FROM counts WHERE n"))

    def kinds(self) -> frozenset[str]:
        if "kinds" not in self._memo:
            counted = (key.partition(":") for key in self.counts())
            known = {kind for memory, _, kind in counted if kind and memory in ("inventory", "cache")}
            self._memo["kinds"] = frozenset(known.union(self.environment.types))
        kinds: frozenset[str] = self._memo["kinds"]
        return kinds

    def owned(self, kind: str) -> Iterator[Object]:
        for id, data in self.db.execute("SELECT id, data FROM objects WHERE kind = ? ORDER BY n", (kind,)):
            known = self._objects[id].object if id in self._objects else decode(data, Object)
            if known.memory == "inventory" and not known.retired:
                yield known

    def _names(self, rest: str, *values: Any) -> list[Name]:
        return [Name(*row) for row in self.db.execute(f"SELECT {_NAME} FROM names {rest}", values)]

    def name(self, thread: str, name: str) -> Name | None:
        return next(iter(self._names("WHERE thread = ? AND name = ?", thread, name)), None)

    def names(self, thread: str, since: float, limit: int, bound: bool) -> list[Name]:
        where = "WHERE thread = ? AND (bound IS NOT NULL) = ? AND +used >= ? ORDER BY entry DESC LIMIT ?"
        return self._names(where, thread, bound, since, limit)

    def stale_names(self, before: float, limit: int) -> list[Name]:
        return self._names("WHERE used < ? ORDER BY used LIMIT ?", before, limit)

    def surplus_names(self, thread: str, bound: bool, keep: int) -> list[Name]:
        where = "WHERE thread = ? AND (bound IS NOT NULL) = ? ORDER BY entry DESC LIMIT -1 OFFSET ?"
        return self._names(where, thread, bound, keep)

    def hold(self, n: int) -> Hold | None:
        found: Hold | None = self._record(Hold, "SELECT data FROM holds WHERE n = ?", n)
        return found

    def waiting(self, key: str, after: int = 0, limit: int = -1) -> list[int]:
        if not self.has_holds():
            return []
        return self._column(
            "SELECT n FROM waits WHERE key = ? AND n > ? ORDER BY n LIMIT ?", key, after, limit
        )

    def has_holds(self) -> bool:
        return self._remembered(ANY_HOLD) is not None

    def has_waiting(self, key: str, count: int) -> bool:
        if self.counts().get("holds", 0) < count:
            return False
        return self._value("SELECT 1 FROM waits WHERE key = ? LIMIT 1 OFFSET ?", key, count - 1) is not None

    def effect(self, key: str) -> Effect | None:
        found: Effect | None = self._record(Effect, "SELECT data FROM effects WHERE key = ?", key)
        return found

    def failed_effect(self, n: int) -> Effect | None:
        found: Effect | None = self._record(Effect, "SELECT data FROM effects WHERE n = ?", n)
        return found

    def calls(self, handler: str) -> list[str]:
        return self._column(
            "SELECT key FROM effects WHERE route IS NULL AND handler = ? ORDER BY seq", handler
        )

    def call(self, n: int, with_result: bool = True) -> Call | None:
        return calls.find(self.db, n, with_result)

    def tools_in(self, subject: str) -> list[str]:
        return calls.tools_in(self.db, subject)

    def calls_of(
        self, subject: str, tool: str, since: float, until: float, with_results: bool
    ) -> Iterator[Call]:
        return calls.history(self.db, subject, tool, since, until, with_results)

    def writes_from(self, subjects: Iterable[str], tool: str, n: int) -> list[Call]:
        sql = "SELECT n FROM history WHERE subject = ? AND tool = ? AND n >= ?"
        return calls.on_any(self.db, sql, subjects, tool, n)

    def locking_writes(self, subjects: Iterable[str]) -> list[Call]:
        return calls.on_any(self.db, "SELECT n FROM locks WHERE subject = ? AND ended = 0", subjects)

    def last_written(self, subject: str) -> int:
        return self._value("SELECT max(ended) FROM locks WHERE subject = ?", subject) or 0

    def is_in_doubt(self, subject: str) -> bool:
        return (
            self._value("SELECT 1 FROM doubts WHERE subject = ? LIMIT 1", calls.as_locked(subject))
            is not None
        )

    def doubtful_writes(self, subjects: Iterable[str]) -> list[Call]:
        return calls.in_doubt(self.db, subjects)

    def was_written(self, word: str) -> bool:
        return self._value("SELECT 1 FROM wrote WHERE word = ? LIMIT 1", word) is not None

    def each_call(self) -> Iterator[Call]:
        return (decode(data, Call) for (data,) in self.db.execute("SELECT data FROM calls"))

    def used(self, limit: str, per: str, after: float) -> int:
        return shares.used(self.db, limit, per, after)

    def latest_share(self, limit: str, per: str) -> Share | None:
        return shares.latest(self.db, limit, per)

    def shares_of(self, call: int) -> list[Share]:
        return shares.of_call(self.db, call)

    def shares_in(self, limit: str) -> Iterator[Share]:
        return shares.of_limit(self.db, limit)

    def unexplained_shares(self, limit: str, per: str, after: float, most: int) -> list[Share]:
        return shares.unexplained(self.db, limit, per, after, most)

    def heard(self, thread: str, part: str) -> list[str]:
        return self._column(
            "SELECT text FROM heard WHERE thread = ? AND instr(lower(text), lower(?))", thread, part
        )

    def has_heard(self, thread: str, text: str) -> bool:
        return bool(
            self._value("SELECT 1 FROM heard WHERE thread = ? AND digest = ?", thread, digest(text, 16))
        )

    def pruned_until(self) -> int:
        """The last entry that pruning has taken, or 0."""
        return self.get(PRUNED_UNTIL) or 0

    def writer(self, entry: int) -> tuple[Role, str] | None:
        if entry <= self.pruned_until():
            return None
        row = self.db.execute(
            f"SELECT role, thread FROM {self.entries_with(entry)} WHERE n = ?", (entry,)
        ).fetchone()
        return (row[0], row[1]) if row else None

    def _mail(self, rest: str, *values: Any) -> list[Mail]:
        """Mail is read from the facts of the entry that brought it. Only after a prune has its row a copy."""
        sql = "SELECT n, unread, data, iif(data IS NULL, (SELECT facts FROM entries WHERE n = mail.n), NULL) FROM mail"
        found = []
        for n, unread, data, facts in self.db.execute(f"{sql} {rest}", values):
            facts = facts or data or self._value(f"SELECT facts FROM {self.entries_with(n)} WHERE n = ?", n)
            mail = (
                decode(data, Mail)
                if data
                else next(f.mail for f in decode_facts(facts) if type(f) is MailReceived)
            )
            found.append(replace(mail, unread=bool(unread)))
        return found

    def mail(self, n: int) -> Mail | None:
        return next(iter(self._mail("WHERE n = ?", n)), None)

    def sent(self, id: str) -> SentMail | None:
        found: SentMail | None = self._record(SentMail, "SELECT data FROM sent WHERE id = ?", id)
        return found

    def awaited(self, peer: str) -> list[SentMail]:
        if self._remembered(ANY_AWAITED) is None:
            return []
        sql = (
            "SELECT data FROM sent INDEXED BY {} WHERE state = 'awaited' AND {} = ? ORDER BY entry LIMIT 100"
        )
        direct = self._records(SentMail, sql.format("sent_awaited", "target"), peer)
        return direct + self._records(SentMail, sql.format("sent_awaited_via", "via"), peer)

    def next_deadline(self) -> float | None:
        due: float | None = self._remembered(NEXT_DEADLINE)
        return due

    def due_keys(self, now: float, limit: int) -> list[str]:
        return self._column("SELECT key FROM deadlines WHERE due <= ? ORDER BY due LIMIT ?", now, limit)

    def deadline(self, key: str) -> float | None:
        due: float | None = self._value("SELECT due FROM deadlines WHERE key = ?", key)
        return due


# Most steps run these queries, so their results are cached until a fact changes them.
ANY_HOLD = "SELECT 1 FROM holds LIMIT 1"
ANY_AWAITED = "SELECT 1 FROM sent WHERE state = 'awaited' LIMIT 1"
NEXT_DEADLINE = "SELECT min(due) FROM deadlines"
