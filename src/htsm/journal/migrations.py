"""Turning a journal of one version into the next. The result must equal a replay of its entries."""

import sqlite3

from htsm.core.facts import CallEnded, CallStored
from htsm.core.inputs import MAIN
from htsm.core.records import Object, SentMail
from htsm.journal import calls
from htsm.journal.entry import decode, decode_facts, encode
from htsm.journal.flat_holds import FlatHold
from htsm.journal.transaction import WriteTransaction

_ADDED_IN_2 = (
    "CREATE TABLE seen (thread TEXT, object INTEGER, PRIMARY KEY (thread, object)) WITHOUT ROWID",
    "CREATE TABLE calls (n INTEGER PRIMARY KEY, thread TEXT NOT NULL, is_write INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX calls_by_thread ON calls (thread)",
    "CREATE TABLE writes (id TEXT, n INTEGER, PRIMARY KEY (id, n)) WITHOUT ROWID",
    "CREATE TABLE unfinished (id TEXT, n INTEGER, runner TEXT, PRIMARY KEY (id, n)) WITHOUT ROWID",
    "CREATE INDEX holds_by_thread ON holds (thread)",
    "ALTER TABLE effects ADD COLUMN route TEXT",
    "DROP INDEX effects_by_handler",
    "CREATE INDEX effects_by_route ON effects (route) WHERE route IS NOT NULL",
    "CREATE INDEX effects_by_handler ON effects (handler, due) WHERE route IS NULL",
    "INSERT INTO counts SELECT 'effects:' || handler, count(*) FROM effects GROUP BY handler",
    "INSERT INTO counts SELECT 'holds', count(*) FROM holds",
)
_CHANGED_IN_3 = (
    "DROP TABLE calls",
    "DROP TABLE writes",
    "DROP TABLE unfinished",
    """CREATE TABLE calls (
    n INTEGER PRIMARY KEY, thread TEXT NOT NULL, is_write INTEGER NOT NULL, is_running INTEGER NOT NULL,
    data BLOB NOT NULL, result BLOB
)""",
    "CREATE INDEX calls_written ON calls (thread) WHERE is_write",
    "CREATE INDEX calls_running ON calls (n) WHERE is_running",
    "CREATE TABLE history (subject TEXT, tool TEXT, at REAL, n INTEGER, PRIMARY KEY (subject, tool, at, n))"
    " WITHOUT ROWID",
    "CREATE TABLE locks (subject TEXT, ended INTEGER, n INTEGER, PRIMARY KEY (subject, ended, n)) WITHOUT ROWID",
    "CREATE TABLE doubts (subject TEXT, n INTEGER, PRIMARY KEY (subject, n)) WITHOUT ROWID",
    "CREATE TABLE wrote (word TEXT, n INTEGER, PRIMARY KEY (word, n)) WITHOUT ROWID",
    """CREATE TABLE shares (
    name TEXT, per TEXT, at REAL, n INTEGER, tool TEXT NOT NULL, amount TEXT NOT NULL, most TEXT NOT NULL,
    standing TEXT NOT NULL, label TEXT NOT NULL, total TEXT NOT NULL, PRIMARY KEY (name, per, at, n)
) WITHOUT ROWID""",
    "CREATE INDEX shares_by_call ON shares (n, name)",
    "CREATE INDEX shares_unexplained ON shares (name, per, at) WHERE standing = 'unexplained'",
    "CREATE TABLE heard (thread TEXT, digest TEXT, text TEXT NOT NULL, PRIMARY KEY (thread, digest)) WITHOUT ROWID",
    "ALTER TABLE sent RENAME TO sent_before",
    """CREATE TABLE sent (
    id TEXT PRIMARY KEY, state TEXT NOT NULL, target TEXT NOT NULL, via TEXT, thread TEXT NOT NULL,
    entry INTEGER NOT NULL, data BLOB NOT NULL
) WITHOUT ROWID""",
    "INSERT INTO sent SELECT id, state, target, via, thread, entry_of_sent(data), data FROM sent_before",
    "DROP TABLE sent_before",
    "CREATE INDEX sent_in_order ON sent (entry)",
    "CREATE INDEX sent_by_state ON sent (state, entry)",
    "CREATE INDEX sent_awaited ON sent (target, entry) WHERE state = 'awaited'",
    "CREATE INDEX sent_awaited_via ON sent (via, entry) WHERE state = 'awaited' AND via IS NOT NULL",
)


def from_version_1(db: sqlite3.Connection) -> None:
    for statement in _ADDED_IN_2:
        db.execute(statement)
    # Objects have gained fields.
    db.create_function("encoded_again", 1, lambda data: encode(decode(data, Object)))
    db.execute("UPDATE objects SET data = encoded_again(data)")
    state = WriteTransaction(db)
    state.refresh()
    # A snapshot does not say in which thread an object was minted, so only later entries count.
    minted_in = f"json_extract(CAST(data AS TEXT), '$[{Object.__struct_fields__.index('entry')}]')"
    db.execute(
        f"""INSERT INTO seen SELECT thread, objects.n FROM objects JOIN entries ON entries.n = {minted_in}
        WHERE memory = 'inventory' AND thread != ? AND entries.n > ?""",
        (MAIN, state.pruned_until()),
    )
    state.reroute()
    state.flush()


def from_version_2(db: sqlite3.Connection) -> None:
    """Calls are stored again from their facts, holds get their own types, and sent mail is ordered by its entry."""
    db.create_function("entry_of_sent", 1, lambda data: decode(data, SentMail).entry)
    for statement in _CHANGED_IN_3:
        db.execute(statement)
    state = WriteTransaction(db)
    for (data,) in db.execute("SELECT data FROM holds").fetchall():
        state.put_hold(decode(data, FlatHold).typed())
    state.flush()
    kinds = "'snapshot', 'call', 'result', 'abandon', 'resolve'"
    for n, data in db.execute(f"SELECT n, facts FROM entries WHERE kind IN ({kinds}) ORDER BY n"):
        for fact in decode_facts(data):
            if isinstance(fact, CallStored):
                calls.store(db, fact.call)
            elif isinstance(fact, CallEnded):
                calls.move(db, fact, n)
