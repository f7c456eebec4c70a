"""Telling a record of a kind that has `read` by its looks, wherever it stands and whichever tool gave it."""

import contextlib
import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from htsm.core.calls.keys import id_for, is_key
from htsm.core.draft import Draft
from htsm.environment.expressions.guards import READ, GuardError, fields_read
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_COMMON_NAMES = ("id", "_id", "key", "name", "uuid", "number", "code", "slug", "path")
"""Names of keys that objects of every kind have."""
_QUOTED = r"""\\?"([^"\\]*)\\?"|'([^']*)'"""


class Unreadable(Exception):
    """A result may hold a hidden record, in a form from which that cannot be told or taken out."""


class GuardedKind:
    def __init__(self, draft: Draft, kind: str, tool: Tool) -> None:
        declared = draft.environment.types[kind]
        self._draft, self.kind, self.key, self.pattern = draft, kind, declared.key, declared.pattern
        self.is_expected = kind in tool.learn.values()
        """The tool is known to give such objects."""
        self.deciding: set[str] = set()
        """The fields that its `read` goes by."""
        with contextlib.suppress(GuardError):
            self.deciding = set(fields_read(declared.read or "", READ) or ())
        self._names = tuple(sorted(self.deciding | ({self.key} if self.key else set())))
        self._is_only_key = self._names == (self.key,)
        self._has_common_key = self.key in _COMMON_NAMES

    def key_of(self, value: Fields) -> str | int | None:
        key = value.get(self.key or "")
        return key if is_key(key) else None

    def is_whole_record(self, value: Fields) -> bool:
        """It has the key and every field that decides, and those are more than the key."""
        return bool(self._names) and not self._is_only_key and all(name in value for name in self._names)

    def is_about_one(self, value: Fields, is_unaccounted: bool) -> bool:
        """It has the key. Where that is as common as `id`, something else must speak for this kind too."""
        key = self.key_of(value)
        if key is None or not self._has_common_key:
            return key is not None
        if (self.is_expected and is_unaccounted) or (self.pattern and re.fullmatch(self.pattern, str(key))):
            return True
        others = value.keys() - {self.key}
        if known := self._draft.object(id_for(self.kind, key)):
            if isinstance(key, str) and not key.isdecimal():
                return True
            return any(known.fields.get(name) == value[name] for name in others if value[name])
        typical = (self._draft.object(id) for id in self._draft.view.newest(self.kind, 1))
        return any(len(others & each.fields.keys()) >= max(2, len(others) / 2) for each in typical if each)

    def is_header(self, cells: list[Any]) -> bool:
        """Whether these are the names of a table's columns, among which are those of a whole record."""
        can_tell = not self._is_only_key or not self._has_common_key or self.is_expected
        return bool(self._names) and can_tell and all(name in cells for name in self._names)

    def records_in(self, text: str) -> Iterator[Fields]:
        """Those in text that is not JSON: as labelled values, or as a table. Raises Unreadable."""
        if not any(name in text for name in self._names):
            return
        labelled = {name: _labelled(name, text) for name in self._names}
        keys = labelled.get(self.key or "", [])
        is_telling = self.is_expected or bool(keys and not (self._is_only_key and self._has_common_key))
        deciding = {name: labelled[name] for name in self.deciding}
        if is_telling and any(deciding.values()):
            counts = {len(values) for values in deciding.values()}
            if len(counts) > 1:
                raise Unreadable(f"it seems to hold a {self.kind} in text that is not JSON")
            yield from (dict(zip(deciding, row, strict=True)) for row in zip(*deciding.values(), strict=True))
            keys = keys if len(keys) > max(counts) else []
        if self.key and not self._has_common_key:
            yield from ({self.key: key} for key in keys)
        yield from self._table_in(text)

    def _table_in(self, text: str) -> Iterator[Fields]:
        lines = text.splitlines()
        for at, line in enumerate(lines[:-1]):
            if not all(name in line for name in self._names):
                continue
            for delimiter in ",|\t;":
                header, *rows = _cells([line], delimiter)
                if len(header) > 1 and self.is_header(header):
                    rows = [row for row in _cells(lines[at + 1 :], delimiter) if len(row) > 1]
                    if any(len(row) != len(header) for row in rows):
                        raise Unreadable(f"it seems to hold a table of {self.kind} that cannot be read")
                    data = (row for row in rows if "".join(row).strip("-: "))
                    yield from (dict(zip(header, map(_typed, row), strict=True)) for row in data)
                    return


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return [[cell.strip(" *`") for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    except csv.Error as error:
        raise Unreadable(f"it seems to hold a table that cannot be read ({error})") from None


@lru_cache(maxsize=256)
def _label(name: str) -> re.Pattern[str]:
    """As in `"name": "v"`, `name=v`, `**name**: v` and `<name>v</name>`."""
    return re.compile(
        rf"""(?<![\w/]){re.escape(name)}[\\'"*`]*(?:\s*:[* \t]*(?:{_QUOTED}|([^,;|}})\n]*))"""
        rf"""|=(?:{_QUOTED}|([^\s,;&)]*))|>([^<]*))"""
    )


def _labelled(name: str, text: str) -> list[Any]:
    def value(found: re.Match[str]) -> Any:
        written = found[found.lastindex or 0]
        return written if found.lastindex in (1, 2, 4, 5) else _typed(written.strip())

    return list(map(value, _label(name).finditer(text)))


def _typed(text: str) -> Any:
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def guarded_kinds(draft: Draft, tool: Tool) -> list[GuardedKind]:
    """The kinds with `read` that tools deal in."""
    environment = draft.environment
    return [
        GuardedKind(draft, kind, tool)
        for kind in environment.read_guards
        if kind in environment.learned_kinds or environment.types[kind].key
    ]
