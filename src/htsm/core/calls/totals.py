"""Counts and sums beside a page of guarded rows. One that they do not add up to may cover hidden rows."""

import math
import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.keys import plain_name
from htsm.core.calls.recognising import words_of
from htsm.core.calls.surroundings import is_count, is_count_of_pages, tells_of_more
from htsm.wire.message import Fields

_TOTALS = frozenset(("total", "subtotal", "grandtotal", "sum", "count", "amount", "average", "avg", "mean"))
_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


def is_total(name: str) -> bool:
    plain = plain_name(name)
    return is_count(plain) or is_count_of_pages(plain) or not _TOTALS.isdisjoint(words_of(name).split("_"))


class Totals:
    """For one reply."""

    def __init__(self, args: Fields) -> None:
        self._args = args
        self.pages: list[list[Any]] = []
        """The lists of guarded rows, as they will be shown."""
        self.lengths: set[int] = set()
        """Of every list, since a number may count any of them."""
        self.figures: list[tuple[str, Any]] = []

    def note(self, beside: Fields, under: str) -> None:
        """`beside` is an object that is no record. In one such as `total: {value: 9}`, every field is a figure."""
        for name, item in beside.items():
            if isinstance(item, dict | list) or self._args.get(name) == item:
                continue
            if item is True and tells_of_more(plain_name(name), item):
                self.figures.append((name, item))
            elif _number(item) and (is_total(name) or is_total(under)):
                self.figures.append((name if is_total(name) else under, item))

    def unaccounted(self) -> str | None:
        """The name of a figure that the rows do not explain."""
        if not (self.pages and self.figures):
            return None
        explained = [*self.lengths, sum(map(len, self.pages)), *self._sums()]
        for name, item in self.figures:
            if item is True:
                is_explained = any(self.pages)
            elif is_count_of_pages(plain_name(name)):
                is_explained = _number(item) == 1
            else:
                is_explained = any(math.isclose(_number(item), each, abs_tol=0.005) for each in explained)
            if not is_explained:
                return name
        return None

    def _sums(self) -> Iterator[float]:
        """The sum and the mean of each column, for each page and for all together."""
        for rows in (*self.pages, [row for page in self.pages for row in page]):
            columns: dict[tuple[str, ...], float] = {}
            for path, number in _numbers_in(rows, ()):
                columns[path] = columns.get(path, 0) + number
            for total in columns.values():
                yield from (total, total / len(rows))


def _number(value: Any) -> float:
    """0 for what is none. Money often comes as text, such as "$1,200.50"."""
    if isinstance(value, str):
        found = _NUMBER.findall(value)
        return float(found[0].replace(",", "")) if len(found) == 1 else 0
    return max(-1e300, min(value, 1e300)) if type(value) in (int, float) else 0


def _numbers_in(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _numbers_in(item, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _numbers_in(item, path)
    elif number := _number(value):
        yield path, number
