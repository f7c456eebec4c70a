"""Searches that give one page at a time. Hidden rows take up room there, so such a page may lack the thread's own."""

import re
from typing import Any

from htsm.core.calls.keys import keys_in, plain_name
from htsm.core.calls.surroundings import tells_of_more
from htsm.core.calls.unclear import leaves_of
from htsm.wire.message import Fields

_LENGTH = re.compile(
    r"\w*limit|(?:page|per|batch|result)(?:size|page|count|length)|k|first|last|size|take|count|howmany|rows|results"
    r"|(?:max|num|n|top|numberof)(?:\w*(?:results|rows|items|records|count|hits|entries|matches|orders)|[kn])?"
)
_START = re.compile(r"offset|skip|start(?:at|index)?|page(?:number|num)?")
_CURSOR = re.compile(r".*(?:cursor|pagetoken)|startingafter")
_TOTAL = re.compile(
    r"(?:total|num)?pages|pagecount|total(?:count|results|rows|items|hits)?|count|numfound|nbhits"
)
_IN_SQL = re.compile(r"(?i)\b(limit|offset)\s+(\d{1,9})")


def _paging_in(values: Any) -> list[tuple[str, str]]:
    named = [(plain_name(name), str(item)) for name, item in leaves_of(values, {}) if item not in (None, "")]
    return named + [(name.lower(), n) for text in keys_in(values) for name, n in _IN_SQL.findall(text)]


def is_paged(args: Fields) -> bool:
    """`args` have the tool's defaults, here and below."""
    return any(it.fullmatch(name) for name, _ in _paging_in(args) for it in (_LENGTH, _START, _CURSOR))


def may_be_partial(args: Fields, result: Any, rows: int) -> bool:
    """For a page of this length, before any row was dropped."""
    around = [
        (name, n) for name, n in _paging_in(_around(result)) if name not in ("count", "n", "numresults")
    ]
    for name, n in (*_paging_in(args), *around):
        is_later = _START.fullmatch(name) and n.isdecimal() and int(n) > ("page" in name)
        if is_later or _CURSOR.fullmatch(name) or (_LENGTH.fullmatch(name) and n == str(rows)):
            return True
    return False


def may_have_more(result: Any, rows: int) -> bool:
    """By what stands round a page."""
    return any(
        tells_of_more(plain, item)
        or (
            _TOTAL.fullmatch(plain) and str(item).isdecimal() and int(item) > (1 if "page" in plain else rows)
        )
        for plain, item in ((plain_name(name), item) for name, item in leaves_of(_around(result), {}))
    )


def _around(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _around(item) for name, item in value.items()}
    return None if isinstance(value, list) else value


def lists_in(value: Any) -> list[list[Any]]:
    """The outermost ones that hold anything."""
    if isinstance(value, dict):
        return [each for item in value.values() for each in lists_in(item)]
    return [value] if isinstance(value, list) and value else []
