"""The journal as JSON Lines: a header, one line for each entry, and an end line.

This format is public and stable, while the tables are not. The tables store facts and records as arrays, and
an export gives their fields names.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, get_args

import msgspec
from msgspec import Struct

from htsm.core.facts import Fact, WorkHeld
from htsm.core.records import Verdict
from htsm.errors import HtsmError
from htsm.journal.entry import JournalEntry, decode_facts, encode
from htsm.journal.flat_holds import FlatHold, FlatWorkHeld
from htsm.journal.queries import Queries
from htsm.journal.replay import OLDEST

FORMAT = "htsm-export"
VERSION = 3

_FACTS: dict[Any, type[Struct]] = {
    kind.__struct_config__.tag: kind for kind in (*get_args(Fact), FlatWorkHeld) if kind is not WorkHeld
}
# JSON allows these characters unescaped, but some readers take them for line ends, and some control a terminal.
_NEEDS_ESCAPE = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")


class _ExportLine(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An entry as it is exported. It is separate from `JournalEntry`, so that one can change without the other."""

    n: int
    at: float
    kind: str
    author: str
    role: str
    thread: str
    outcome: Verdict
    code: str | None
    text: str
    facts: list[dict[str, Any]]
    claim: str | None = None
    input: dict[str, Any] | None = None
    message: str | None = None
    message_base64: str | None = None


def lines(view: Queries, after: int = OLDEST) -> Iterator[bytes]:
    yield _line({"format": FORMAT, "version": VERSION, "id": view.identity})
    count = 0
    for entry in view.whole_entries(after):
        count += 1
        yield _line(
            _ExportLine(
                entry.n, entry.at, entry.kind, entry.author, entry.role, entry.thread, entry.verdict, entry.code,
                entry.text, [_with_field_names(fact) for fact in entry.facts], entry.claim, **_input_field(entry.input),
            )
        )  # fmt: skip
    yield _line({"end": True, "entries": count})


def _line(value: object) -> bytes:
    return _NEEDS_ESCAPE.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), encode(value)) + b"\n"


def _with_field_names(value: Any) -> Any:
    if type(value) is WorkHeld:
        value = FlatWorkHeld(FlatHold.of(value.hold))
    if not (isinstance(value, Struct) and value.__struct_config__.array_like):
        return value
    tag = value.__struct_config__.tag
    named = dict(
        zip(
            value.__struct_encode_fields__,
            map(_with_field_names, msgspec.structs.astuple(value)),
            strict=True,
        )
    )
    return {"fact": tag} | named if tag else named


def _input_field(data: bytes) -> dict[str, Any]:
    """An entry's input as JSON, else as text, else as base64: the first that imports as the same bytes."""
    try:
        if data.startswith(b'{"input":') and encode(value := msgspec.json.decode(data)) == data:
            return {"input": value}
    except (ValueError, RecursionError):
        pass
    try:
        return {"message": data.decode("utf-8")} if data else {}
    except UnicodeDecodeError:
        return {"message_base64": base64.b64encode(data).decode("ascii")}


def entries(source: Iterable[str], name: str) -> Iterator[JournalEntry]:
    """The entries of an export. It raises at the first bad line, or at the end if lines are missing."""
    numbered = ((number, line) for number, line in enumerate(source, 1) if line.strip())
    _check_header(next(numbered, (0, ""))[1], name)
    for count, (number, line) in enumerate(numbered):
        try:
            value = msgspec.json.decode(line, type=dict[str, Any])
            if "end" not in value:
                yield _entry(msgspec.convert(value, _ExportLine))
                continue
        except (ValueError, OverflowError, RecursionError) as error:
            raise refusal(
                name, f"line {number} is not an entry ({error})" if line.endswith("\n") else "it is cut short"
            ) from None
        if value.get("entries") != count:
            raise refusal(name, f"it should have {value.get('entries')} entries, and has {count}")
        if extra := next(numbered, None):
            raise refusal(name, f"line {extra[0]} comes after the end line")
        return
    raise refusal(name, "it is cut short, before the end line")


def refusal(name: str, cause: object) -> HtsmError:
    return HtsmError(
        f"{name} cannot be imported: {cause}. Nothing was made. Use a whole file from htsm export or htsm backup.",
        "bad_export",
    )


def _check_header(line: str, name: str) -> None:
    try:
        header = msgspec.json.decode(line, type=dict[str, Any])
    except (ValueError, RecursionError):
        header = {}
    version = header.get("version")
    if header.get("format") != FORMAT or type(version) is not int or version < 1:
        raise refusal(name, "it does not begin with the header of an export")
    if version > VERSION:
        raise HtsmError(
            f"{name} is an export of version {version}, and this htsm reads up to {VERSION}. Upgrade htsm.",
            "export_newer",
        )


def _entry(line: _ExportLine) -> JournalEntry:
    if abs(line.n) >= -OLDEST:
        raise ValueError("its number is out of range")
    if line.input is not None:
        data = encode(line.input)
    elif line.message is not None:
        data = line.message.encode("utf-8")
    else:
        data = base64.b64decode(line.message_base64 or "", validate=True)
    return JournalEntry(
        line.n, line.at, line.kind, line.author, line.role, line.thread, line.outcome, line.code, line.text,
        line.claim, decode_facts(encode([_fact(fact) for fact in line.facts])), data,
    )  # fmt: skip


def _fact(named: dict[str, Any]) -> list[Any]:
    tag = named.pop("fact", None)
    if not isinstance(tag, str) or tag not in _FACTS:
        raise ValueError(f"there is no kind of fact {tag!r}")
    return [tag, *_in_stored_order(_FACTS[tag], named)]


_fields = cache(msgspec.structs.fields)


@cache
def _record_in(annotation: Any) -> type[Struct] | None:
    """The record that a field holds, or may hold."""
    kinds = (kind for kind in (annotation, *get_args(annotation)) if isinstance(kind, type))
    return next(
        (kind for kind in kinds if issubclass(kind, Struct) and kind.__struct_config__.array_like), None
    )


def _in_stored_order(kind: type[Struct], named: object) -> list[Any]:
    """A record's fields in stored order. One that is left out, as in an older export, takes its default."""
    what = kind.__struct_config__.tag or kind.__name__.lower()
    if not isinstance(named, dict):
        raise ValueError(f"{what} must be an object")
    if unknown := named.keys() - kind.__struct_encode_fields__:
        raise ValueError(f"{what} has no field {min(unknown)!r}")
    values = []
    for field in _fields(kind):
        if field.encode_name in named:
            value, nested = named[field.encode_name], _record_in(field.type)
            values.append(_in_stored_order(nested, value) if nested and value is not None else value)
        elif field.required:
            raise ValueError(f"{what} lacks the field {field.encode_name!r}")
        else:
            values.append(field.default_factory() if callable(field.default_factory) else field.default)
    return values
