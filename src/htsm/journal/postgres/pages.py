"""Entries as the bytes of a page: a MessagePack array of rows, each with the columns of the table `entries`."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from htsm.errors import JournalError
from htsm.journal.entry import EntryRow

_BYTES = 128 << 10
_ROW_BYTES = 100


class Page(NamedTuple):
    last: int
    """The number of its last entry."""
    mark: int
    data: bytes

    def rows(self) -> list[EntryRow]:
        try:
            return msgspec.msgpack.decode(self.data, type=list[EntryRow])
        except msgspec.DecodeError as error:
            why = f"The journal in PostgreSQL is damaged near entry {self.last} ({error}). Restore a backup."
            raise JournalError(why, "journal_damaged") from None


def paginate(rows: Iterable[EntryRow]) -> Iterator[Page]:
    some, size = [], 0
    for row in rows:
        some.append(row)
        size += _ROW_BYTES + len(row[-2]) + len(row[-1])
        if size > _BYTES:
            yield _page(some)
            some, size = [], 0
    if some:
        yield _page(some)


def _page(rows: list[EntryRow]) -> Page:
    return Page(rows[-1][0], int.from_bytes(os.urandom(8)) >> 1, msgspec.msgpack.encode(rows))
