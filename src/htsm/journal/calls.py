"""The tables of tool calls: keeping them in step with each call's state, and reading a part of a history."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from htsm.core.calls.keys import EVERYTHING, reruns_subject, subjects_of, thread_subject, tool_subject
from htsm.core.facts import CallEnded, CallFiled
from htsm.core.records import MAY_BE_RUNNING, OUTCOME_UNKNOWN, Call
from htsm.journal.entry import decode, encode

_FIRST_PAGE, _PAGE = 4, 500
_LATEST_UNEXPLAINED = 20
_INDEXES = {
    "history": ("subject", "tool", "at", "n"),
    "locks": ("subject", "ended", "n"),
    "doubts": ("subject", "n"),
    "wrote": ("word", "n"),
}
_INSERT = {
    table: f"INSERT INTO {table} VALUES ({', '.join('?' * len(key))})" for table, key in _INDEXES.items()
}
_DELETE = {table: f"DELETE FROM {table} WHERE {' = ? AND '.join(key)} = ?" for table, key in _INDEXES.items()}


def _index_rows(call: Call) -> set[tuple[Any, ...]]:
    """Each row that leads to a call, after the name of its table."""
    if call.state in ("dismissed", "failed"):
        return set()
    n, subjects = call.n, subjects_of(call)
    # A snapshot of version 2 does not say when a write ended.
    ended = 0 if call.state in MAY_BE_RUNNING else call.ended or n
    unknown = (*subjects, tool_subject(call.tool)) if call.state in OUTCOME_UNKNOWN else ()
    unexplained = filter(None, (*subjects, call.likeness)) if call.state == "unexplained" else ()
    is_in_doubt = call.ids and (call.state in OUTCOME_UNKNOWN or call.state == "unexplained")
    locked = map(as_locked, (*subjects, *call.consulted)) if is_in_doubt else ()
    reruns = [reruns_subject(call.first_run)] if call.first_run else []
    return {
        *(
            ("history", subject, call.tool, call.at, n)
            for subject in (thread_subject(call.thread), *subjects, *reruns)
        ),
        *(("locks", subject, ended, n) for subject in (*subjects, *call.consulted)),
        *([("locks", EVERYTHING, ended, n)] if call.ids else ()),
        *(("doubts", subject, n) for subject in (*unknown, *locked, *map(_as_unexplained, unexplained))),
        *(("wrote", word, n) for word in call.wrote),
    }


def _as_unexplained(subject: str) -> str:
    return f"?{subject}"


def as_locked(subject: str) -> str:
    return f"!{subject}"


def in_doubt(db: sqlite3.Connection, subjects: Iterable[str]) -> list[Call]:
    """Unexplained errors disturb nobody, and so pile up. Only the latest under each subject are given."""
    sql = """SELECT n FROM doubts WHERE subject = ?1
    UNION ALL SELECT * FROM (SELECT n FROM doubts WHERE subject = ?2 || ?1 ORDER BY n DESC LIMIT ?3)"""
    return on_any(db, sql, subjects, _as_unexplained(""), _LATEST_UNEXPLAINED)


def _write(db: sqlite3.Connection, call: Call, old: Call | None) -> None:
    before, after = _index_rows(old) if old else set(), _index_rows(call)
    for row in before - after:
        db.execute(_DELETE[row[0]], row[1:])
    for row in after - before:
        db.execute(_INSERT[row[0]], row[1:])
    if call.state == "failed":
        db.execute("DELETE FROM calls WHERE n = ?", (call.n,))
        return
    values = (
        bool(call.ids and after), call.state in MAY_BE_RUNNING, encode(replace(call, result=None, parts=())),
        encode((call.result, call.parts)), call.n,
    )  # fmt: skip
    if old is None:
        sql = "INSERT INTO calls (is_write, is_running, data, result, n, thread) VALUES (?, ?, ?, ?, ?, ?)"
        db.execute(sql, (*values, call.thread))
    else:
        db.execute("UPDATE calls SET is_write = ?, is_running = ?, data = ?, result = ? WHERE n = ?", values)


def store(db: sqlite3.Connection, call: Call) -> None:
    _write(db, call, None)


def move(db: sqlite3.Connection, fact: CallEnded, entry: int) -> None:
    old = find(db, fact.n, with_result=False)
    if old is None:
        raise sqlite3.IntegrityError(f"entry {entry} ends the call {fact.n}, which is not known")
    new = replace(
        old, state=fact.state, runner=old.runner if fact.state == "overdue" else "", result=fact.result,
        answer=fact.answer, pending=fact.pending, parts=fact.parts, deadline=fact.deadline,
        ended=old.ended if old.state == "done" else entry, is_pruned=False,
        was_in_doubt=old.was_in_doubt or fact.pending is not None, is_unclear=old.is_unclear or fact.is_unclear,
        is_vague=old.is_vague or fact.is_vague,
    )  # fmt: skip
    _write(db, new, old)


def refile(db: sqlite3.Connection, fact: CallFiled) -> None:
    if old := find(db, fact.n, with_result=True):
        _write(db, replace(old, ids=fact.ids, subjects=fact.subjects), old)


def from_row(data: bytes, stored_result: bytes | None) -> Call:
    call: Call = decode(data, Call)
    if stored_result is None:
        return call
    result, parts = decode(stored_result, Any)
    return replace(call, result=result, parts=tuple(parts))


def _columns(with_result: bool) -> str:
    return "data, result" if with_result else "data, NULL"


def find(db: sqlite3.Connection, n: int, with_result: bool) -> Call | None:
    row = db.execute(f"SELECT {_columns(with_result)} FROM calls WHERE n = ?", (n,)).fetchone()
    return from_row(*row) if row else None


def on_any(db: sqlite3.Connection, sql: str, subjects: Iterable[str], *more: object) -> list[Call]:
    """The calls whose numbers a query gives for any of the subjects, oldest first and without their results."""
    numbers = {n for subject in subjects for (n,) in db.execute(sql, (subject, *more))}
    return [call for n in sorted(numbers) if (call := find(db, n, with_result=False))]


def tools_in(db: sqlite3.Connection, subject: str) -> list[str]:
    """It steps through the index from one tool to the next, where DISTINCT would read every row."""
    sql = "SELECT min(tool) FROM history WHERE subject = ? AND tool >= ?"
    tools, least = [], ""
    while (tool := db.execute(sql, (subject, least)).fetchone()[0]) is not None:
        tools.append(tool)
        least = f"{tool}\0"
    return tools


def history(
    db: sqlite3.Connection, subject: str, tool: str, since: float, until: float, with_results: bool
) -> Iterator[Call]:
    """It reads a page at a time, so that no statement stays open when a rule has seen enough."""
    sql = f"""SELECT {_columns(with_results)} FROM history CROSS JOIN calls USING (n)
    WHERE subject = ? AND tool = ? AND at >= ? AND (at, history.n) < (?, ?) ORDER BY at DESC, history.n DESC LIMIT ?"""
    before, size = (until, 1 << 62), _FIRST_PAGE
    while True:
        rows = db.execute(sql, (subject, tool, since, *before, size)).fetchall()
        for row in rows:
            yield (call := from_row(*row))
            before = (call.at, call.n)
        if len(rows) < size:
            return
        size = _PAGE
