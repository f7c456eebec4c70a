"""Numbers beside a page of guarded rows. One that those rows do not explain may cover hidden rows elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from htsm.core.calls.admitting import Admission
from htsm.core.calls.keys import ID_FIELD, folded_key, is_key, keys_in, plain_name
from htsm.core.calls.recognising import GuardedKind, is_mentioned_in, words_of
from htsm.core.calls.storing import parsed
from htsm.core.calls.surroundings import (
    is_about_search,
    is_count,
    is_count_of_pages,
    is_word_for_rows,
    tells_of_more,
)
from htsm.core.calls.tables import with_named_rows
from htsm.environment.expressions.json_paths import find
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_CURRENCY = r"(?:[A-Za-z]{0,2}[^\w\s.,#/:]|[A-Za-z]{2,3}\.?(?![A-Za-z]))"
_NUMBER = re.compile(rf"[-+(]?(?:{_CURRENCY}\s?)?-?(\d[\d.,'\s]{{0,40}}?)\s?{_CURRENCY}?\)?")
_DECIMAL = re.compile(r"(.*)(?:,(?=\d\d?$)|\.(?!\d{3}\.))(\d+)", re.DOTALL)
_TIMED = "query|response|elapsed|execution|search|processing|request|server|run|total"
_OF_THE_MACHINERY = re.compile(
    rf"(?:.*_)?(?:m?s|at|latency|seconds|score|(?:{_TIMED})_time)|(?:meta_)?time|http_status|_shards_.*"
)
_COUNT_IN_A_ROW = re.compile("(?:total|full|overall)(?:count|rows|results)")
"""As SQL's COUNT(*) OVER () gives."""
_FILTERS = ("filter", "filters", "where", "query")
_SUMS = {"total", "subtotal", "grand", "sum", "average", "avg", "mean", "amount", "value"}
_MONEY = _SUMS | {"price", "paid", "cost", "balance"}
_ENVELOPE = {
    "",
    "meta",
    "metadata",
    "info",
    "page",
    "paging",
    "pagination",
    "summary",
    "stat",
    "number",
    "of",
    "nb",
    "hit",
}
"""Words that do not narrow what a count is of."""

_Path = tuple[str, ...]


class Totals:
    """For one reply, as it would be shown."""

    def __init__(self, kinds: Iterable[GuardedKind], tool: Tool, args: Fields, admits: Admission) -> None:
        self._kinds, self._tool, self._args = list(kinds), tool, args
        self._admits, self._shown = admits, admits.keys
        self._in_paths = {word for path in tool.learn for word in re.findall(r"\w+", path)}
        self._envelope = _ENVELOPE | _words((*self._in_paths, *(kind.kind for kind in self._kinds)))
        self._asked = set(map(folded_key, keys_in(args)))
        self._is_about_one = not self._is_search() and self._shown <= self._asked and self._names_a_key()
        """The lines of an order that was asked for are no page of a search."""
        self._pages: list[list[Any]] = []
        self._lengths: set[tuple[str, int]] = set()
        self._beside: set[tuple[_Path, int]] = set()
        """The length of each page, with the place of the object that holds it."""
        self._figures: list[tuple[_Path, Any]] = []

    def unexplained(self, result: Any, parts: Iterable[Any]) -> str | None:
        """The name of such a number, if there is one."""
        filters = [self._args, *(self._args.get(name) for name in _FILTERS)]
        if self._tool.filtered or any(self._names_own(each) for each in filters if isinstance(each, dict)):
            return None
        pieces = [result]
        for text in keys_in(list(parts)):
            if isinstance(inside := parsed(text), dict | list) and inside not in pieces:
                pieces.append(inside)
        for piece in pieces:
            self._walk(piece, ())
        if not (self._pages or self._shown) and self._is_search():  # An empty list is often left out.
            self._note_page([], True, ())
        for path, figure in self._figures if self._pages else ():
            if not self._is_explained(path, figure):
                return ".".join(path) or "count"
        return None

    def _names_a_key(self) -> bool:
        kinds = {kind.kind for kind in self._kinds}
        by_ids = any(
            is_key(each.value)
            for path, kind in self._tool.ids.items()
            if kind in kinds
            for each in find(path, self._args)
        )
        return by_ids or self._has_own_key(self._args)

    def _is_search(self) -> bool:
        paths = (
            path for path, kind in self._tool.learn.items() if any(kind == each.kind for each in self._kinds)
        )
        return (
            any("*" in path for path in paths)
            if self._tool.learn
            else any(it.is_expected for it in self._kinds)
        )

    def _walk(self, value: Any, path: _Path) -> bool:
        """Whether the value is a row, or only wraps one."""
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
            value = parsed(value)
        if isinstance(value, dict):
            value = with_named_rows(value, self._is_header) or value
        if isinstance(value, dict):
            return self._walk_object(value, path)
        if isinstance(value, list):
            rows = [item for item in value if self._is_row(item, path)]
            self._lengths.add((plain_name(path[-1]) if path else "", len(value)))
            self._note_page(rows, not value, path)
        elif value is None:
            self._note_page([], bool(path), path)
        elif value is True or _number(value):
            self._figures.append((path, value))
        elif isinstance(value, str) and path and _words(path[-1:]) & {"total", "count"}:  # As in "1 of 57".
            self._figures += [(path, each) for each in re.findall(r"[1-9]\d{0,20}", value)]
        return False

    def _is_header(self, names: list[str]) -> bool:
        return any(kind.is_header(names) or kind.has_key_among(names) for kind in self._kinds)

    def _walk_object(self, value: Fields, path: _Path) -> bool:
        is_own = self._names_own(value) or self._has_own_key(value)
        if is_own and any(kind.is_whole_record(kind.renamed(value)) for kind in self._kinds):
            return True
        figures, pages = len(self._figures), len(self._pages)
        by_key = [{name: item} for name, item in value.items() if self._is_key(name)]
        self._note_page(by_key, not value, path)
        wraps = [self._walk(item, (*path, name)) for name, item in value.items() if not self._is_key(name)]
        if is_own and len(self._pages) == pages:  # Round a page, an owner or a key may only echo the query.
            del self._figures[figures:]
        return is_own or any(wraps)

    def _is_row(self, item: Any, path: _Path) -> bool:
        first = item[0] if isinstance(item, list) and len(item) > 1 and not self._is_key(item[1]) else item
        if self._is_key(first) and (isinstance(first, str) or first is not item or self._is_place(path)):
            return True
        if isinstance(item, dict) and (self._has_own_key(item) or self._names_own(item)):
            return True
        figures, pages = len(self._figures), len(self._pages)
        is_row = self._walk(item, path) and len(self._pages) == pages
        if is_row:
            del self._figures[figures:]
        return is_row

    def _is_key(self, value: Any) -> bool:
        return is_key(value) and folded_key(value) in self._shown

    def _names_own(self, value: Fields) -> bool:
        """It has the fields that `read` goes by, and they pass."""
        each_way = ((kind, kind.renamed(value)) for kind in self._kinds)
        return any(kind.decides_by(it) and not self._admits.is_anothers(kind, it) for kind, it in each_way)

    def _has_own_key(self, value: Fields) -> bool:
        return any(
            self._is_key(item)
            for kind in self._kinds
            for name, item in kind.renamed(value).items()
            if name == kind.key or kind.may_name_key(name)
        )

    def _is_place(self, path: _Path) -> bool:
        """Whether guarded rows would stand there."""
        name = path[-1] if path else ""
        is_usual = not name or is_word_for_rows(name) or name in self._in_paths
        return any(
            is_mentioned_in(kind.kind, name) or (is_usual and (kind.is_expected or kind.is_mentioned))
            for kind in self._kinds
        )

    def _note_page(self, rows: list[Any], is_empty: bool, path: _Path) -> None:
        if not self._is_about_one and (rows or (is_empty and self._is_place(path))):
            for name, item in rows[0].items() if rows and isinstance(rows[0], dict) else ():
                self._figures += [((name,), item)] * bool(
                    _COUNT_IN_A_ROW.fullmatch(plain_name(name)) and _number(item)
                )
            self._pages.append(rows)
            self._beside.add((path[:-1], len(rows)))

    def _is_explained(self, path: _Path, figure: Any) -> bool:
        name = plain_name(path[-1]) if path else ""
        words, number = _words(path), _number(figure)
        if figure is True:
            return any(self._pages) or not tells_of_more(name, True)
        if is_count_of_pages(name) or name == "last":
            return number == 1
        if (
            is_about_search(name)
            or _OF_THE_MACHINERY.fullmatch(words_of("_".join(path)))
            or (path and ID_FIELD.search(path[-1]))
        ):
            return True
        if path and _has_value(self._args, path[-1], figure):
            return True
        if any(
            length == number and listed and listed.removesuffix("s") in name
            for listed, length in self._lengths
        ):
            return True
        if is_count(name) and (path[:-1], number) in self._beside:
            return True
        together = [row for page in self._pages for row in page]
        places = len(str(number).partition(".")[2].rstrip("0")[:6])
        return any(
            abs(each - number) < 0.51 * 10**-places
            for rows in (*self._pages, together)
            for each in _figures_of(rows, words, self._envelope)
        )


def _figures_of(rows: list[Any], words: set[str], envelope: set[str]) -> Iterator[float]:
    """What a number with these words in its name may be, if it is about these rows alone."""
    sums: dict[_Path, float] = defaultdict(float)
    groups = Counter[str]()
    for path, value in _values_in(rows, ()):
        sums[path] += _number(value)
        groups[str(value).lower()] += 1
    yield from (groups[word] for word in words if word in groups)
    if all(is_count(word) or is_word_for_rows(word) or word in envelope for word in words):
        yield len(rows)
    for path, total in (
        () if words & {"count", "row", "result"} and not words & (_MONEY - {"total"}) else sums.items()
    ):
        column = _words(path[-1:])
        if column & (words - _SUMS) or (words & _SUMS and column & _MONEY):
            yield from (total, total / len(rows))


def _words(path: _Path) -> set[str]:
    return {
        word.removesuffix("s") if word != "ms" else word
        for name in path
        for word in words_of(name).split("_")
    }


def _number(value: Any) -> float:
    """0 for what is none. Money often comes as text, such as "$1,200.50"."""
    if isinstance(value, str):
        found = _NUMBER.fullmatch(value)
        if not found or re.fullmatch(r"[A-Za-z]+\d+", value):
            return 0
        whole, cents = (
            (decimal[1], decimal[2]) if (decimal := _DECIMAL.fullmatch(found[1])) else (found[1], "0")
        )
        return float(f"{re.sub('[^0-9]', '', whole) or 0}.{cents}")
    return max(-1e300, min(value, 1e300)) if type(value) in (int, float) else 0


def _values_in(value: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _values_in(item, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _values_in(item, path)
    else:
        yield path, value


def _has_value(args: Fields, name: str, value: Any) -> bool:
    return any(path[-1] == name and item == value for path, item in _values_in(args, ()))
