"""The ways in which what is left of a reply can still tell of a row that is hidden."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from htsm.core.calls.echoes import Echoes
from htsm.core.calls.keys import ID_FIELD, folded_key, id_for, is_key, keys_in, plain_name
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.recognising import SORTS, Unreadable, is_mentioned_in
from htsm.core.calls.storing import whole_word
from htsm.core.calls.surroundings import Rows, is_word_for_rows
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_TOTALS = {"total", "sum", "grandtotal"}
_OBJECT_BEGINS = re.compile(r"""\{\s*["']""")
_BETWEEN_ROWS = re.compile(r"^(?:[ \t]*- (?=\w+:)|---\n|\n)", re.MULTILINE)
PLAIN_KEY = re.compile(r"[\w#@.+/-]*")

Hidden = list[tuple[str, str | int | None]]
"""The kind and the key of each record that has been taken out."""


def is_group(
    knowledge: Knowledge, tool: Tool, kinds: Iterable[str], hidden: Hidden, name: str, rows: Any
) -> bool:
    """Whether a field is named for its rows' owner, date or other value, and so is there only for them."""
    is_in_a_path = any(name in re.findall(r"\w+", path) for path in tool.learn)
    if is_in_a_path or is_word_for_rows(name) or any(is_mentioned_in(kind, name) for kind in kinds):
        return False
    known = (knowledge.object(id_for(kind, key)) for kind, key in hidden if key is not None)
    records = [*_objects_in(rows), *(each.fields for each in known if each)]
    values = {folded_key(item) for item in keys_in(records)}
    if folded_key(name) in values or not re.fullmatch(r"[@$_]?[a-zA-Z][a-z_A-Z.-]*\d?", name):
        return True
    if name[0].isupper() or "." in name:
        raise Unreadable("it has a group of rows that may not be read, and the group's name may tell whose")
    return False


def is_given_away(beside: list[str], echoes: Echoes, hidden: Hidden, shortened: list[Rows]) -> bool:
    """Whether a text that stays names a hidden row, or says how many rows there were."""
    keys = {str(key).lstrip("#") for _, key in hidden if key is not None and not echoes.is_in_arguments(key)}
    counts = "|".join(str(rows.before) for rows in shortened) or "1"
    count = re.compile(
        rf"{whole_word(counts)} [^\W\d]|(?i:count|total|found|results|matches)\W+(?:{counts})\b"
    )
    for text in dict.fromkeys(beside):
        named_here = (key for key in keys if key in text)
        if count.search(text) or any(re.search(whole_word(re.escape(key)), text) for key in named_here):
            return True
    return False


def is_a_row_of_its_own(item: Any, hidden: Any) -> bool:
    """Otherwise it may belong to the hidden row, as in (order, its items), or add the rows up."""
    if not isinstance(item, dict):
        return is_key(item) and is_key(hidden) and all(PLAIN_KEY.fullmatch(str(it)) for it in (item, hidden))
    if (
        not isinstance(hidden, dict)
        or _TOTALS & set(map(plain_name, item))
        or not any(map(ID_FIELD.search, item))
    ):
        return False
    is_tagged = any(name in hidden and name in item for name in SORTS)
    return is_tagged or 2 * len(item.keys() & hidden.keys()) > len(item)


def is_cut_short(text: str, keys: set[str | None]) -> bool:
    """Whether the last row may have lost its key."""
    rows = [set(re.findall(r"(\w+):", row)) for row in _BETWEEN_ROWS.split(text.strip())[-2:]]
    if len(rows) == 2 and rows[0] & rows[1] and keys & (rows[0] - rows[1]):
        return True
    if "\n" in text.strip() and re.search(r"(?i)(?:\.\.\.|…|truncated\W*)\s*\Z", text[-40:]):
        return True
    return bool(text.count("{") > text.count("}") and _OBJECT_BEGINS.search(text))


def _objects_in(value: Any) -> Iterator[Fields]:
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects_in(item)
