"""One entry of the journal: an input, how it went, and the facts that it caused."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from htsm.core.facts import Fact, WorkHeld
from htsm.core.records import Verdict
from htsm.journal.flat_holds import FlatWorkHeld

COLUMNS = "n, at, kind, author, role, thread, verdict, code, text, claim"
_STORED_FACTS = list[Fact | FlatWorkHeld]

EntryRow = tuple[Any, ...]
"""An entry as the table has it: `COLUMNS`, then its facts and its input as bytes."""


class JournalEntry(Struct, frozen=True, gc=False):
    n: int
    at: float
    kind: str
    """`mail`, `rejected`, the tag of an input, or the `kind` that an `AddEntry` gives."""
    author: str
    role: str
    thread: str
    verdict: Verdict
    code: str | None
    text: str
    claim: str | None = None
    """The name under which its file was claimed from the inbox."""
    facts: list[Fact] = []
    input: bytes = b""
    """A message's bytes as they arrived (in UTF-8, if config.encoding was set), or any other input as JSON."""


encode = msgspec.json.Encoder().encode


@cache
def _decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind)


def decode(data: bytes, kind: Any) -> Any:
    """Decode a stored record. Decoders are built on first use, since most processes need few of them."""
    return _decoder(kind).decode(data)


def decode_facts(data: bytes) -> list[Fact]:
    stored: list[Fact | FlatWorkHeld] = decode(data, _STORED_FACTS)
    return [WorkHeld(it.hold.typed()) if isinstance(it, FlatWorkHeld) else it for it in stored]


def from_row(row: EntryRow) -> JournalEntry:
    return JournalEntry(*row[:-2], facts=decode_facts(row[-2]), input=row[-1])  # type: ignore[misc]
