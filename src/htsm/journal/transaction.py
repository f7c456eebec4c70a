"""Appending entries, and applying their facts to the tables. No rule runs here."""

import sqlite3
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from htsm.core import facts
from htsm.core.holds import waits
from htsm.core.inputs import MAIN, Role
from htsm.core.mail.routes import route_of
from htsm.core.records import NAMING_FIELDS, Effect, Mail, SentMail
from htsm.core.registers import (
    ARRIVALS,
    ENVIRONMENT,
    HOLD_ENDINGS,
    IDENTITY,
    LAST_MESSAGE_ID,
    LAST_PENDING_NUMBER,
    Register,
)
from htsm.core.retry_keys import digest
from htsm.core.waiting import Hold
from htsm.journal import calls, shares, words
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.queries import Queries
from htsm.journal.state import ANY_AWAITED, ANY_HOLD, CACHED_REGISTERS, NEXT_DEADLINE, ObjectRow, tail_of
from htsm.wire.compiler import is_undated

_BUFFERED_BYTES = 8 << 20
"""How much is handled before rows are written and objects forgotten, so that no transaction fills the memory."""
_ROW_BYTES, _FIELD_BYTES = 200, 16
_NAMING = frozenset(NAMING_FIELDS)
_ROWS_AT_ONCE = 50
_RECENT = 12
"""How many entry numbers an object's own row lists before they move to the table `touches`."""
# Before it binds None or `bytes`, sqlite3 searches for an adapter, which takes as long as inserting a short row.
_NULL, _blob = 0, bytearray


class WriteTransaction(Queries):
    """The state inside a write transaction.

    Decisions see each appended entry at once. Entries, changed objects and totals reach their tables at
    `flush`, so that a batch writes each of them once.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self._entries: list[tuple[Any, ...]] = []
        self._new_mail: list[tuple[Any, ...]] = []
        self._touches: list[tuple[int, list[int]]] = []
        self._changed: dict[str, ObjectRow] = {}
        self._counts: dict[str, int] = {}
        self._unshared: set[str] = set()
        """The objects whose fields the present entry has already copied."""
        self._flush_at = _BUFFERED_BYTES
        self.produced = 0
        """A running total of the bytes of entries."""
        self.queued = 0
        """A running total of the effects that were queued."""

    def store(self, entry: JournalEntry) -> None:
        """Add an entry to the history without applying its facts."""
        self.head = entry.n
        data = _blob(encode(entry.facts))
        self._entries.append((
            entry.n, entry.at, entry.kind, entry.author, entry.role, entry.thread, entry.verdict,
            entry.code or _NULL, entry.text, entry.claim or _NULL, data, _blob(entry.input),
        ))  # fmt: skip
        size = _ROW_BYTES + len(data) + len(entry.input)
        self.produced += size
        self.handled += size

    def append(self, entry: JournalEntry) -> None:
        self.store(entry)
        for fact in entry.facts:
            _APPLY[type(fact)](self, fact, entry)
            if self.handled > self._flush_at:
                self.flush()
                self.forget_objects()
        if self._unshared:
            self._unshared.clear()

    def look_up_arrivals(self, keys: list[str]) -> None:
        """Find in one query which of these messages are new. The answer is kept until the next `flush`."""
        if len(keys) > 1:
            sql = "SELECT key FROM registers WHERE key IN (SELECT value FROM json_each(?))"
            self._unset = set(keys).difference(self._column(sql, encode(keys).decode()))

    def begin_part(self) -> None:
        """Start a part of the transaction that `end_part` can undo by itself."""
        self.flush()
        self.db.execute("SAVEPOINT part")

    def end_part(self, keep: bool) -> None:
        if not keep:
            self.discard()
            self.db.execute("ROLLBACK TO part")
            self.refresh()
        self.db.execute("RELEASE part")

    def forget_objects(self) -> None:
        self._objects = self._changed.copy()
        self._flush_at = self.handled + _BUFFERED_BYTES
        self._cached_bytes = 0

    def flush(self) -> None:
        many = self.db.executemany
        self._unset.clear()
        if self._entries:
            row = "(?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?, nullif(?, 0), ?, ?)"
            self._insert("INSERT OR FAIL INTO entries", row, self._entries)
            self._entries.clear()
        if self._arrivals:
            arrivals = [(key, _blob(encode(value))) for key, value in self._arrivals.items()]
            self._insert("REPLACE INTO registers", "(?, ?)", arrivals)
            self._arrivals.clear()
        if self._new_mail:
            self._insert("INSERT OR FAIL INTO mail", "(?, ?, ?, nullif(?, 0))", self._new_mail)
            self._new_mail.clear()
        if self._touches:
            runs = [(n, encode(entries).decode()) for n, entries in self._touches]
            many("INSERT OR IGNORE INTO touches SELECT ?, value FROM json_each(?)", runs)
            self._touches.clear()
        if self._changed:
            changed = self._changed.values()
            rows = [(encode(each.object), encode(each.recent).decode(), each.n) for each in changed]
            many("UPDATE objects SET data = ?, recent = ? WHERE n = ?", rows)
            self._changed.clear()
        if self._counts:
            many(
                "INSERT INTO counts VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET n = n + ?2",
                self._counts.items(),
            )
            self._counts.clear()

    def _insert(self, verb: str, row: str, rows: list[tuple[Any, ...]]) -> None:
        """A statement costs about as much as a row does, so each takes many where there are enough.

        With `OR FAIL`, SQLite keeps no copies by which to undo one statement. An error undoes the whole transaction.
        """
        whole = len(rows) - len(rows) % _ROWS_AT_ONCE
        for start in range(0, whole, _ROWS_AT_ONCE):
            values = list(chain.from_iterable(rows[start : start + _ROWS_AT_ONCE]))
            self.db.execute(f"{verb} VALUES {', '.join([row] * _ROWS_AT_ONCE)}", values)
        self.db.executemany(f"{verb} VALUES {row}", rows[whole:])

    def discard(self) -> None:
        """Drop the unwritten changes after a rollback, and make the next `refresh` drop the caches."""
        self.head = -1
        for unwritten in (
            self._entries,
            self._new_mail,
            self._touches,
            self._changed,
            self._counts,
            self._unshared,
            self._arrivals,
            self._unset,
        ):
            unwritten.clear()

    def counts(self) -> dict[str, int]:
        stored = super().counts()
        return stored | {key: stored.get(key, 0) + n for key, n in self._counts.items()}

    def _count(self, key: str, change: int) -> None:
        self._counts[key] = self._counts.get(key, 0) + change

    def _add_object(self, fact: facts.ObjectAdded, entry: JournalEntry) -> None:
        known = fact.object
        kind = known.id.partition("#")[0] if "#" in known.id else ""
        row = (known.id, known.memory, kind, tail_of(known.id), encode(known), f"[{entry.n}]")
        n = self.db.execute("INSERT INTO objects VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        self._objects[known.id] = ObjectRow(n, known, [entry.n])
        self._touches.append((n, [entry.n]))
        self._count(f"{known.memory}:{kind}", 1)
        if known.memory == "inventory" and entry.thread != MAIN:
            self.db.execute("INSERT INTO seen VALUES (?, ?)", (entry.thread, n))
        if known.fields:
            words.reindex(self.db, n, {}, known.fields)
        if kind not in self._memo.get("kinds", ()):
            self._memo.pop("kinds", None)

    def _touch(self, id: str, entry: JournalEntry) -> ObjectRow:
        """Note that an entry changes an object, and give the row to change."""
        row = self._objects.get(id) or self._object_row(id)
        if row is None:
            raise sqlite3.IntegrityError(f"entry {entry.n} changes {id}, which is not known")
        if row.recent[-1] != entry.n:
            if len(row.recent) == _RECENT:
                self._touches.append((row.n, row.recent))
                row.recent = []
            row.recent.append(entry.n)
        self._changed[id] = row
        return row

    def _link_narrative(self, fact: facts.NarrativeLinked, entry: JournalEntry) -> None:
        row = self._touch(fact.id, entry)
        row.object = facts.with_narrative(row.object, fact.mail)

    def _change_object(self, fact: facts.ObjectFact, entry: JournalEntry) -> None:
        """Apply a fact that may change an object's fields or route, and keep its words and its mail in step."""
        row = self._touch(fact.id, entry)
        old, reuse, naming = row.object, fact.id in self._unshared, None
        if type(fact) is not facts.ObjectChanged or not _NAMING.isdisjoint(fact.fields):
            naming = words.naming_fields(old.fields)
        if type(fact) is facts.ObjectChanged and not reuse:
            self._unshared.add(fact.id)
            self.handled += _FIELD_BYTES * len(old.fields)
        new = row.object = facts.apply_fact(old, fact, (entry.author, entry.at, entry.n), reuse)
        if naming is not None and naming != words.naming_fields(new.fields):
            words.reindex(self.db, row.n, naming, new.fields)
        if new.route != old.route:
            self.reroute(fact.id)

    def _show_object(self, fact: facts.ObjectSeen, entry: JournalEntry) -> None:
        found = self._object_row(fact.id)
        if found is None:
            raise sqlite3.IntegrityError(f"entry {entry.n} shows {fact.id}, which is not known")
        self.db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (fact.thread, found.n))

    def reroute(self, address: str | None = None) -> None:
        """Work out again where undelivered mail goes: that for one address, or all of it."""
        sql = (
            "SELECT seq, target, via FROM effects WHERE handler = '' AND (?1 IS NULL OR ?1 IN (target, via))"
        )
        route = cache(partial(route_of, self))
        rows = [(route(to, via), seq) for seq, to, via in self.db.execute(sql, (address,)).fetchall()]
        self.db.executemany("UPDATE effects SET route = ?1 WHERE seq = ?2 AND route IS NOT ?1", rows)

    def _store_name(self, fact: facts.NameStored, _: JournalEntry) -> None:
        self.db.execute("REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(fact.name))

    def _use_name(self, fact: facts.NameUsed, entry: JournalEntry) -> None:
        sql = "UPDATE names SET used = ?, entry = ? WHERE thread = ? AND name = ?"
        self.db.execute(sql, (entry.at, entry.n, fact.thread, fact.name))

    def _forget_name(self, fact: facts.NameForgotten, _: JournalEntry) -> None:
        self.db.execute("DELETE FROM names WHERE thread = ? AND name = ?", (fact.thread, fact.name))

    def _store_hold(self, fact: facts.WorkHeld, _: JournalEntry) -> None:
        self.put_hold(fact.hold)

    def put_hold(self, hold: Hold) -> None:
        self._remove_hold(hold.n)
        self._count("holds", 1)
        self.db.execute("INSERT INTO holds VALUES (?, ?, ?)", (hold.n, hold.author.thread, encode(hold)))
        self.db.executemany("INSERT INTO waits VALUES (?, ?)", [(key, hold.n) for key in waits.keys(hold)])
        self._keep_highest(LAST_PENDING_NUMBER, hold.n)

    def _end_hold(self, fact: facts.HoldEnded, _: JournalEntry) -> None:
        self._remove_hold(fact.n)
        self._put(HOLD_ENDINGS(fact.n).key, fact.reason)

    def _remove_hold(self, n: int) -> None:
        self._count("holds", -self.db.execute("DELETE FROM holds WHERE n = ?", (n,)).rowcount)
        self.db.execute("DELETE FROM waits WHERE n = ?", (n,))
        self._memo.pop(ANY_HOLD, None)

    def _queue_effect(self, fact: facts.EffectQueued, _: JournalEntry) -> None:
        effect = fact.effect
        route = None if effect.handler else route_of(self, effect.to, effect.via)
        row = (effect.key, effect.handler, effect.to, effect.via, effect.due, effect.n, encode(effect), route)
        self.db.execute("INSERT INTO effects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._count(f"effects:{effect.handler}", 1)
        self.queued += 1
        if not is_undated(effect.key):
            self._keep_highest(LAST_MESSAGE_ID, effect.key)

    def _postpone_effect(self, fact: facts.EffectPostponed, _: JournalEntry) -> None:
        old: Effect | None = self.effect(fact.key)
        if old:
            new = replace(old, n=fact.n, attempts=fact.attempts, due=fact.due, error=fact.error)
            sql = "UPDATE effects SET due = ?, n = ?, data = ? WHERE key = ?"
            self.db.execute(sql, (new.due, new.n, encode(new), new.key))
        self._keep_highest(LAST_PENDING_NUMBER, fact.n)

    def _finish_effect(self, fact: facts.EffectFinished, _: JournalEntry) -> None:
        if (handler := self._value("SELECT handler FROM effects WHERE key = ?", fact.key)) is not None:
            self.db.execute("DELETE FROM effects WHERE key = ?", (fact.key,))
            self._count(f"effects:{handler}", -1)
        if fact.path and (sent := self.sent(fact.key)):
            self.db.execute(
                "UPDATE sent SET data = ? WHERE id = ?", (encode(replace(sent, path=fact.path)), sent.id)
            )

    def _store_call(self, fact: facts.CallStored, _: JournalEntry) -> None:
        calls.store(self.db, fact.call)

    def _end_call(self, fact: facts.CallEnded, entry: JournalEntry) -> None:
        calls.move(self.db, fact, entry.n)

    def _file_call(self, fact: facts.CallFiled, _: JournalEntry) -> None:
        calls.refile(self.db, fact)

    def _take_share(self, fact: facts.ShareTaken, _: JournalEntry) -> None:
        shares.add(self.db, fact.share)

    def _move_shares(self, fact: facts.SharesMoved, _: JournalEntry) -> None:
        shares.move(self.db, fact.n, fact.standing)

    def _clear_limit(self, fact: facts.LimitCleared, _: JournalEntry) -> None:
        self.db.execute("DELETE FROM shares WHERE name = ?", (fact.limit,))

    def _hear(self, fact: facts.WordsHeard, _: JournalEntry) -> None:
        self.db.execute(
            "REPLACE INTO heard VALUES (?, ?, ?)", (fact.thread, digest(fact.text, 16), fact.text)
        )

    def _set_deadline(self, fact: facts.DeadlineSet, _: JournalEntry) -> None:
        if fact.due is None:
            self.db.execute("DELETE FROM deadlines WHERE key = ?", (fact.key,))
        else:
            self.db.execute("REPLACE INTO deadlines VALUES (?, ?)", (fact.key, fact.due))
        self._memo.pop(NEXT_DEADLINE, None)

    def _add_mail(self, fact: facts.MailReceived, entry: JournalEntry) -> None:
        mail = fact.mail
        self._new_mail.append(
            (mail.n, mail.thread, int(mail.unread), _NULL if mail.n == entry.n else encode(mail))
        )
        self._count("unread", mail.unread)

    def mail(self, n: int) -> Mail | None:
        self.flush()
        return super().mail(n)

    def writer(self, entry: int) -> tuple[Role, str] | None:
        self.flush()
        return super().writer(entry)

    def _mark_read(self, fact: facts.MailRead, _: JournalEntry) -> None:
        self.flush()
        read = self.db.executemany("UPDATE mail SET unread = 0 WHERE n = ? AND unread", zip(fact.mail))
        self._count("unread", -read.rowcount)

    def _add_sent(self, fact: facts.MailCompiled, _: JournalEntry) -> None:
        self._put_sent(fact.sent)

    def _mark_answered(self, fact: facts.MailAnswered, _: JournalEntry) -> None:
        if sent := self.sent(fact.id):
            self._count(f"sent:{sent.state}", -1)
            self._put_sent(replace(sent, state=fact.state, answer=fact.mail))

    def _put_sent(self, sent: SentMail) -> None:
        row = (sent.id, sent.state, sent.to, sent.via, sent.thread, sent.entry, encode(sent))
        self.db.execute("REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._count(f"sent:{sent.state}", 1)
        self._memo.pop(ANY_AWAITED, None)

    def _set_register(self, fact: facts.RegisterSet, _: JournalEntry) -> None:
        if fact.value is not None and fact.key.startswith(ARRIVALS.prefix):
            self._arrivals[fact.key] = fact.value
            return
        self._put(fact.key, fact.value)
        if fact.key in (IDENTITY.key, ENVIRONMENT.key):
            self._load_settings()
            self.reroute()

    def _put(self, key: str, value: Any) -> None:
        if value is None:
            self._arrivals.pop(key, None)
            self.db.execute("DELETE FROM registers WHERE key = ?", (key,))
        else:
            self.db.execute("REPLACE INTO registers VALUES (?, ?)", (key, encode(value)))
        if key in self._memo:
            self._memo[key] = None if value is None else msgspec.convert(value, CACHED_REGISTERS[key])

    def _keep_highest(self, register: Register[Any], value: int | str) -> None:
        """Keep the highest number or message ID ever used, so that none is used again."""
        highest = self.get(register)
        if highest is None or value > highest:
            self._put(register.key, value)


_APPLY: dict[type, Callable[[WriteTransaction, Any, JournalEntry], None]] = {
    facts.ObjectAdded: WriteTransaction._add_object,
    facts.ObjectChanged: WriteTransaction._change_object,
    facts.OwnerOrRouteSet: WriteTransaction._change_object,
    facts.TimerPassed: WriteTransaction._change_object,
    facts.NarrativeLinked: WriteTransaction._link_narrative,
    facts.ObjectLearned: WriteTransaction._change_object,
    facts.CallStored: WriteTransaction._store_call,
    facts.CallEnded: WriteTransaction._end_call,
    facts.CallFiled: WriteTransaction._file_call,
    facts.ShareTaken: WriteTransaction._take_share,
    facts.SharesMoved: WriteTransaction._move_shares,
    facts.LimitCleared: WriteTransaction._clear_limit,
    facts.WordsHeard: WriteTransaction._hear,
    facts.ObjectSeen: WriteTransaction._show_object,
    facts.NameStored: WriteTransaction._store_name,
    facts.NameUsed: WriteTransaction._use_name,
    facts.NameForgotten: WriteTransaction._forget_name,
    facts.WorkHeld: WriteTransaction._store_hold,
    facts.HoldEnded: WriteTransaction._end_hold,
    facts.EffectQueued: WriteTransaction._queue_effect,
    facts.EffectPostponed: WriteTransaction._postpone_effect,
    facts.EffectFinished: WriteTransaction._finish_effect,
    facts.DeadlineSet: WriteTransaction._set_deadline,
    facts.MailReceived: WriteTransaction._add_mail,
    facts.MailRead: WriteTransaction._mark_read,
    facts.MailCompiled: WriteTransaction._add_sent,
    facts.MailAnswered: WriteTransaction._mark_answered,
    facts.RegisterSet: WriteTransaction._set_register,
}
