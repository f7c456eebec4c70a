"""The records in text that is not JSON: as labelled values, or as a table."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from htsm.core.calls.keys import plain_name
from htsm.core.calls.recognising import GuardedKind, Unreadable, loosely
from htsm.wire.message import Fields

_WIDE_GAP = re.compile(r"\s{2,}")
_QUOTED = r"""\\?"([^"\\]*)\\?"|'([^']*)'"""
_ASSIGNED = r"""[ \t]*=>?[ \t]*(?=\\?["']|(?:[\w-]+|[\w.+-]+@[\w.-]+)[ \t]*(?:[\r\n]|\Z))"""
"""An equals sign with spaces counts before a quotation or a last plain word, which a join's r.order_id is not."""
_ATTRIBUTES = r"""(?:\s+[\w:.-]+=(?:"[^"<]*"|'[^'<]*'))*"""


def records_in(kind: GuardedKind, text: str) -> Iterator[Fields]:
    """Raises Unreadable."""
    if not kind.names or not _any_of(kind.words).search(text):
        return
    text = "\n".join([text, *_vertical_table(_without_markup(text), kind.names)])
    # "Customer: Ann Lee" need not give the field `customer`, but "Order ID: W1" does give a key.
    labelled = {name: _labelled(re.escape(name), text) for name in kind.deciding}
    keys = (
        _labelled(f"(?i:{loosely(kind.key)})", text, is_key=kind.key not in kind.deciding) if kind.key else []
    )
    is_telling = kind.is_expected or bool(keys and not (kind.is_only_key and kind.has_common_key))
    if is_telling and any(labelled.values()):
        counts = {len(values) for values in labelled.values()}
        if len(counts) > 1:
            raise Unreadable(f"it seems to hold a {kind.kind} in text that is not JSON")
        yield from (dict(zip(labelled, row, strict=True)) for row in zip(*labelled.values(), strict=True))
        keys = keys if len(keys) > max(counts) else []
    if kind.key and not kind.has_common_key:
        yield from ({kind.key: key} for key in keys)
    for each in dict.fromkeys((text, _without_markup(text))):
        yield from _table_in(kind, each)


def _table_in(kind: GuardedKind, text: str) -> Iterator[Fields]:
    lines = text.splitlines()
    for at, line in enumerate(lines[:-1]):
        if not _any_of(kind.words).search(line):
            continue
        headers = [(each, _cells([line], each)[0]) for each in ",|\t; "]
        for delimiter, header in (*headers[:-1], (" ", _WIDE_GAP.split(line.strip())), headers[-1]):
            # Columns that are lined up with spaces have wider gaps than a sentence.
            is_spaced = delimiter != " " or any("  " in each.strip() for each in lines[at : at + 2])
            if len(header) > 1 and is_spaced and kind.is_header(header):
                rows = [row for row in _cells(lines[at + 1 :], delimiter, len(header)) if len(row) > 1]
                rows = [row for row in rows if "".join(row).strip("-:=+ ")]
                if any(len(row) != len(header) for row in rows):
                    raise Unreadable(f"it seems to hold a table of {kind.kind} that cannot be read")
                column = kind.key_column(header) if kind.is_expected else None
                if kind.key and plain_name(kind.key) not in map(plain_name, header):
                    header = [kind.key if cell == column else cell for cell in header]
                yield from (kind.renamed(dict(zip(header, map(_typed, row), strict=True))) for row in rows)
                return


@lru_cache(maxsize=256)
def _any_of(names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(loosely, names)), re.IGNORECASE)


def _without_markup(text: str) -> str:
    """An HTML table as lines, with a bar after each cell."""
    if not re.search(r"(?i)</t[dh]>", text):
        return text
    rows = re.split(r"(?i)<tr\b[^<>]*>", " ".join(text.split()))
    cells = (re.split(r"(?i)</t[dh]>", row)[:-1] for row in rows)
    return "\n".join("|".join(re.sub(r"<[^<>]*>|\|", "", cell) for cell in row) for row in cells)


def _vertical_table(text: str, names: tuple[str, ...]) -> Iterator[str]:
    """The rows that hold one of these names and its value, as labelled values."""
    for line in text.splitlines():
        cells = [cell.strip(" *`:") for cell in re.split(r"\s*[|\t│]\s*|\s{2,}", line.strip(" |│"))]
        if len(cells) == 2 and _any_of(names).fullmatch(cells[0]) and not _any_of(names).fullmatch(cells[1]):
            own = next((name for name in names if plain_name(name) == plain_name(cells[0])), cells[0])
            yield f"{own}: {cells[1]}"


def _cells(lines: list[str], delimiter: str, columns: int = 0) -> list[list[str]]:
    if delimiter == " ":  # A cell may hold single spaces where the columns have wider gaps.
        wide = (_WIDE_GAP.split(line.strip()) for line in lines)
        return [row if len(row) == columns else " ".join(row).split() for row in wide]
    try:
        return [[cell.strip(" *`") for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    except csv.Error as error:
        raise Unreadable(f"it seems to hold a table that cannot be read ({error})") from None


@lru_cache(maxsize=256)
def _label(name: str) -> re.Pattern[str]:
    """As in `"name": "v"`, `name=v`, `name = "v"`, `**name**: v` and `<name>v</name>`. `name` is a pattern."""
    return re.compile(
        rf"""(?<![\w/]){name}[\\'"*`]*(?:\s*:[* \t]*(?:{_QUOTED}|([^,;|}})\n]*))"""
        rf"""|(?:{_ASSIGNED}|=)(?:{_QUOTED}|([^\s,;&)]*))|{_ATTRIBUTES}>([^<]*))"""
    )


def _labelled(name: str, text: str, is_key: bool = False) -> list[Any]:
    """A key such as W23 ends before the rest of its sentence. An owner's name is never cut, since it grants access."""

    def value(found: re.Match[str]) -> Any:
        written = found[found.lastindex or 0]
        if is_key and found.lastindex == 3 and (word := re.match(r"\S*\d(?=\.?(?:\s|$))", written)):
            written = word[0]
        return written if found.lastindex in (1, 2, 4, 5) else _typed(written.strip())

    without_prefixes = re.sub(r"</[\w.-]+:", "</", text)  # Else XML's </ns:name> would pass for a label.
    return list(map(value, _label(name).finditer(without_prefixes)))


def _typed(text: str) -> Any:
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text)
