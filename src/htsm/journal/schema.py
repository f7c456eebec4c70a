"""The tables, their version, and the way from one version to the next."""

import sqlite3
from collections.abc import Callable

from htsm.journal import migrations

APPLICATION_ID = 0x6874736D  # "htsm"
VERSION = 3

MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {
    1: migrations.from_version_1,
    2: migrations.from_version_2,
}
"""For each older version, what turns it into the next. Each runs in one transaction."""

# `entries` is the history. Every other table is state, built by applying the facts of the entries in order.
TABLES = """
CREATE TABLE entries (
    n INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, author TEXT NOT NULL, role TEXT NOT NULL,
    thread TEXT NOT NULL, verdict TEXT NOT NULL, code TEXT, text TEXT NOT NULL, claim TEXT,
    facts BLOB NOT NULL, input BLOB NOT NULL
);
CREATE TABLE registers (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE counts (key TEXT PRIMARY KEY, n INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE objects (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL, memory TEXT NOT NULL, kind TEXT NOT NULL, tail TEXT NOT NULL,
    data BLOB NOT NULL, recent TEXT NOT NULL
);
CREATE INDEX objects_by_id ON objects (id COLLATE NOCASE);
CREATE INDEX objects_by_tail ON objects (tail COLLATE NOCASE);
CREATE INDEX objects_by_kind ON objects (kind);
CREATE INDEX objects_by_memory ON objects (memory);
-- The entries that changed each object. The latest few are in `objects.recent`, which saves most steps a page.
CREATE TABLE touches (object INTEGER, entry INTEGER, PRIMARY KEY (object, entry)) WITHOUT ROWID;
CREATE TABLE words (word TEXT, object INTEGER, PRIMARY KEY (word, object)) WITHOUT ROWID;
-- The objects that were minted in each thread but `main`, or shown to it.
CREATE TABLE seen (thread TEXT, object INTEGER, PRIMARY KEY (thread, object)) WITHOUT ROWID;

CREATE TABLE names (
    thread TEXT, name TEXT, used REAL NOT NULL, entry INTEGER NOT NULL, sentence TEXT NOT NULL, bound TEXT,
    by TEXT, PRIMARY KEY (thread, name)
) WITHOUT ROWID;
CREATE INDEX names_by_use ON names (used);
CREATE INDEX names_in_thread ON names (thread, bound IS NOT NULL, entry);

CREATE TABLE holds (n INTEGER PRIMARY KEY, thread TEXT NOT NULL, data BLOB NOT NULL);
CREATE INDEX holds_by_thread ON holds (thread);
CREATE TABLE waits (key TEXT, n INTEGER, PRIMARY KEY (key, n)) WITHOUT ROWID;
CREATE INDEX waits_by_hold ON waits (n);

-- `route` is where mail goes by the routes of this moment, so that one folder's queue can be read by itself.
CREATE TABLE effects (
    seq INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, handler TEXT NOT NULL, target TEXT NOT NULL, via TEXT,
    due REAL, n INTEGER, data BLOB NOT NULL, route TEXT
);
CREATE INDEX effects_by_route ON effects (route) WHERE route IS NOT NULL;
CREATE INDEX effects_by_handler ON effects (handler, due) WHERE route IS NULL;
CREATE INDEX effects_failed ON effects (n) WHERE n IS NOT NULL;

-- Tool calls that succeeded or may have. A result comes last, so that a rule that needs none reads none.
CREATE TABLE calls (
    n INTEGER PRIMARY KEY, thread TEXT NOT NULL, is_write INTEGER NOT NULL, is_running INTEGER NOT NULL,
    data BLOB NOT NULL, result BLOB
);
CREATE INDEX calls_written ON calls (thread) WHERE is_write;
CREATE INDEX calls_running ON calls (n) WHERE is_running;
-- The calls of each thread, and the writes that named each object.
CREATE TABLE history (subject TEXT, tool TEXT, at REAL, n INTEGER, PRIMARY KEY (subject, tool, at, n)) WITHOUT ROWID;
-- The objects that each write locked, and the entry in which it let them go. That is 0 while it holds them.
CREATE TABLE locks (subject TEXT, ended INTEGER, n INTEGER, PRIMARY KEY (subject, ended, n)) WITHOUT ROWID;
-- The objects of the writes whose outcome is unknown or unexplained.
CREATE TABLE doubts (subject TEXT, n INTEGER, PRIMARY KEY (subject, n)) WITHOUT ROWID;
CREATE TABLE wrote (word TEXT, n INTEGER, PRIMARY KEY (word, n)) WITHOUT ROWID;
-- What each call has used of each limit.
CREATE TABLE shares (
    name TEXT, per TEXT, at REAL, n INTEGER, tool TEXT NOT NULL, amount TEXT NOT NULL, most TEXT NOT NULL,
    standing TEXT NOT NULL, label TEXT NOT NULL, total TEXT NOT NULL, PRIMARY KEY (name, per, at, n)
) WITHOUT ROWID;
CREATE INDEX shares_by_call ON shares (n, name);
CREATE INDEX shares_unexplained ON shares (name, per, at) WHERE standing = 'unexplained';
-- What each thread's principal has said.
CREATE TABLE heard (thread TEXT, digest TEXT, text TEXT NOT NULL, PRIMARY KEY (thread, digest)) WITHOUT ROWID;

CREATE TABLE deadlines (key TEXT PRIMARY KEY, due REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX deadlines_by_due ON deadlines (due);

CREATE TABLE mail (n INTEGER PRIMARY KEY, thread TEXT NOT NULL, unread INTEGER NOT NULL, data BLOB);
CREATE INDEX mail_unread ON mail (n) WHERE unread;
CREATE INDEX mail_by_thread ON mail (thread, unread);

CREATE TABLE sent (
    id TEXT PRIMARY KEY, state TEXT NOT NULL, target TEXT NOT NULL, via TEXT, thread TEXT NOT NULL,
    entry INTEGER NOT NULL, data BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX sent_in_order ON sent (entry);
CREATE INDEX sent_by_state ON sent (state, entry);
CREATE INDEX sent_awaited ON sent (target, entry) WHERE state = 'awaited';
CREATE INDEX sent_awaited_via ON sent (via, entry) WHERE state = 'awaited' AND via IS NOT NULL;
"""


def creation_script() -> str:
    """The SQL that turns an empty database into an empty journal."""
    marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
    return f"BEGIN; {TABLES} {marks} COMMIT;"
