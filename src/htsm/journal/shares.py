"""The table of what calls have used of each limit.

Each row has the running total of its limit and key, so what a window holds is the difference of two rows. Totals are
text, since SQLite's numbers would round.
"""

import sqlite3
from collections.abc import Iterator

from msgspec.structs import astuple

from htsm.core.records import Share, Standing

COLUMNS = "name, per, at, n, tool, amount, most, standing, label"
_LAST = "FROM shares WHERE name = ? AND per = ? AND at <= ? ORDER BY at DESC, n DESC LIMIT 1"
_EVER = 1e300


def _counted(amount: str, standing: str) -> int:
    return 0 if standing == "returned" else int(amount)


def _total(db: sqlite3.Connection, limit: str, per: str, until: float) -> int:
    row = db.execute(f"SELECT total {_LAST}", (limit, per, until)).fetchone()
    return int(row[0]) if row else 0


def add(db: sqlite3.Connection, share: Share) -> None:
    """It must be the latest of its limit and key."""
    total = _total(db, share.limit, share.per, _EVER) + _counted(share.amount, share.standing)
    db.execute(
        f"INSERT INTO shares ({COLUMNS}, total) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*astuple(share), str(total)),
    )


def move(db: sqlite3.Connection, n: int, standing: Standing) -> None:
    for share in of_call(db, n):
        if share.standing == "final":
            continue
        db.execute("UPDATE shares SET standing = ? WHERE n = ? AND name = ?", (standing, n, share.limit))
        if change := _counted(share.amount, standing) - _counted(share.amount, share.standing):
            sql = "SELECT total, n FROM shares WHERE name = ? AND per = ? AND (at, n) >= (?, ?)"
            later = db.execute(sql, (share.limit, share.per, share.at, n)).fetchall()
            rows = ((str(int(total) + change), each, share.limit) for total, each in later)
            db.executemany("UPDATE shares SET total = ? WHERE n = ? AND name = ?", rows)


def _shares(db: sqlite3.Connection, rest: str, *values: object) -> Iterator[Share]:
    return (Share(*row) for row in db.execute(f"SELECT {COLUMNS} {rest}", values))


def of_call(db: sqlite3.Connection, n: int) -> list[Share]:
    return list(_shares(db, "FROM shares WHERE n = ?", n))


def of_limit(db: sqlite3.Connection, limit: str) -> Iterator[Share]:
    return _shares(db, "FROM shares WHERE name = ?", limit)


def latest(db: sqlite3.Connection, limit: str, per: str) -> Share | None:
    return next(iter(list(_shares(db, _LAST, limit, per, _EVER))), None)


def used(db: sqlite3.Connection, limit: str, per: str, after: float) -> int:
    return _total(db, limit, per, _EVER) - _total(db, limit, per, after)


def unexplained(db: sqlite3.Connection, limit: str, per: str, after: float, most: int) -> list[Share]:
    rest = """FROM shares INDEXED BY shares_unexplained
    WHERE standing = 'unexplained' AND name = ? AND per = ? AND at > ? ORDER BY at DESC LIMIT ?"""
    return list(_shares(db, rest, limit, per, after, most))


def keys(db: sqlite3.Connection, limit: str, after: float) -> Iterator[str]:
    """Those with a share since a time. It steps through the index from one to the next."""
    sql, least = "SELECT min(per) FROM shares WHERE name = ? AND per >= ?", ""
    while (per := db.execute(sql, (limit, least)).fetchone()[0]) is not None:
        if (last := latest(db, limit, per)) and last.at > after:
            yield per
        least = f"{per}\0"
