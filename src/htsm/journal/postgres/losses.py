"""The entries that a cache had and the database has not, as after a failover to a standby that was behind.

They are saved in a file before the cache is dropped. Until the machine has taken them into account, that file's
name ends in `.new`.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from htsm.journal import export
from htsm.journal.entry import JournalEntry
from htsm.journal.queries import Queries
from htsm.os_compat.files import replacing, sync_folder

FOLDER = "lost"


def save(old: Queries, new: Queries, folder: Path) -> None:
    """Keep what only the old cache has, if anything."""
    floor = max(new.pruned_until(), old.pruned_until(), old.older.until if old.older else 0)
    shared = old.head
    while shared > floor and (shared > new.head or _outline(old, shared) != _outline(new, shared)):
        shared -= 1
    if shared < old.head:
        folder.mkdir(exist_ok=True)
        with replacing(folder / f"{time.time_ns()}.new") as draft, open(draft, "wb") as file:
            file.writelines(export.lines(old, shared))
        sync_folder(folder.parent)


def _outline(view: Queries, n: int) -> object:
    entry = view.entry(n)
    return entry and (entry.at, entry.kind, entry.author, entry.thread, entry.text, entry.input)


def waiting(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.new"))


def entries(path: Path) -> Iterator[JournalEntry]:
    with open(path, encoding="utf-8") as file:
        yield from export.entries(file, str(path))


def final_name(path: Path) -> Path:
    return path.with_suffix(".jsonl")
