"""Giving names to the cells of a table, and plain values to typed ones, so that they can be judged as records."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from htsm.core.calls.keys import plain_name
from htsm.core.calls.storing import parsed
from htsm.wire.message import Fields

IsHeader = Callable[[list[str]], bool]
_TYPES = ("S", "N", "B", "BOOL", "NULL", "M", "L", "SS", "NS", "BS")
"""DynamoDB's."""
_NAMES_OF_COLUMN = (
    "name",
    "columnname",
    "column",
    "label",
    "field",
    "fieldname",
    "title",
    "text",
    "key",
    "id",
)


def with_named_rows(value: Fields, is_header: IsHeader) -> Any:
    """For columns beside rows, or an array or a map for each column. None for any other object."""
    for name, columns in value.items():
        names = [each.get("name") if isinstance(each, dict) else each for each in _items(columns)]
        if (
            len(names) > 1
            and all(isinstance(each, str) for each in names)
            and is_header(header := list(map(str, names)))
        ):
            tables = {place: _named(header, rows) for place, rows in value.items() if _are_rows(rows, header)}
            if tables and len(set(header)) == len(header):
                return {place: tables.get(place, item) for place, item in value.items() if place != name}
    if len(value) < 2 or not all(isinstance(each, list | dict) for each in value.values()):
        return None
    places = {tuple(each) if isinstance(each, dict) else len(each) for each in value.values()}
    if len(places) > 1 or not is_header(list(value)) or any(map(_is_typed, value.values())):
        return None
    cells = (each.values() if isinstance(each, dict) else each for each in value.values())
    return _named(list(value), list(zip(*cells, strict=True)))


def under_header(items: list[Any], is_header: IsHeader) -> list[Fields] | None:
    """For rows of which the first names the columns, as a spreadsheet gives them. None for any other list."""
    header = items[0] if items and isinstance(items[0], list) else []
    are_names = len(header) > 1 and all(isinstance(each, str) for each in header)
    if are_names and len(set(header)) == len(header) and is_header(header) and _are_rows(items, header):
        return _named(header, items[1:])
    return None


def with_plain_values(value: Fields) -> Fields | None:
    """For an item as DynamoDB gives it. None for any other object."""
    if len(value) > 1 and all(map(_is_typed, value.values())):
        return {name: _plain(item) for name, item in value.items()}
    return None


def is_nameless_row(item: Any) -> bool:
    """A list of cells, or an object that wraps one and has no words of its own, as BigQuery's `{"f": […]}` does."""
    if not isinstance(item, dict):
        return isinstance(item, list)
    lists = [each for each in item.values() if isinstance(each, list) and len(each) > 1]
    is_plain = (not isinstance(cell, dict) or len(cell) <= 2 for cells in lists for cell in cells)
    return len(lists) == 1 and len(item) <= 3 and all(is_plain)


def names_of_columns(items: list[Any]) -> list[str]:
    """Empty unless each item is a name, or an object or a list that has one."""
    names = list(takewhile(bool, map(_name_of_column, items)))
    return names if len(names) == len(items) else []


def _name_of_column(column: Any) -> str:
    if isinstance(column, dict):
        named = (item for field, item in column.items() if plain_name(field) in _NAMES_OF_COLUMN)
        column = next(iter(column.values())) if len(column) == 1 else next(named, None)
    elif isinstance(column, list):
        column = next(iter(column), None)
    return column if isinstance(column, str) else ""


def _items(value: Any) -> Iterator[Any]:
    return iter(value if isinstance(value, list) else ())


def _are_rows(rows: Any, header: list[str]) -> bool:
    return (
        bool(rows)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(header) for row in rows)
    )


def _named(header: list[str], rows: list[Any]) -> list[Fields]:
    return [dict(zip(header, row, strict=True)) for row in rows]


def _is_typed(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _TYPES


def _plain(value: Any) -> Any:
    match value if _is_typed(value) else None:
        case {"N": str(digits)}:
            return parsed(digits)
        case {"NULL": _}:
            return None
        case {"M": dict(fields)}:
            return {name: _plain(item) for name, item in fields.items()}
        case {"L": list(items)}:
            return list(map(_plain, items))
        case dict(typed):
            return next(iter(typed.values()))
    return value
