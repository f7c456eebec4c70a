"""What may stay beside a list that has lost rows. Anything else may come from them, or belong to them."""

import re
from collections.abc import Callable
from typing import Any

from htsm.core.calls.keys import plain_name
from htsm.core.calls.recognising import Unreadable
from htsm.wire.message import Fields

_ROWS = r"(?:results?|rows?|items?|records?|entries|elements|objects?|hits|match(?:es)?)"
_COUNT = re.compile(
    rf"(?!size$)(?=.)(?:total|n|num|numberof)?{_ROWS}?(?:count|total|size|length|len|found|returned)?"
)
_ABOUT_THE_SEARCH = re.compile(
    r"\w*(?:page|limit|offset|cursor)\w*|(?:next|prev|previous|self|first|last|continuation|sync)(?:token|url|link)?"
    r"|(?:request|trace|correlation)id|(?:api)?version|timestamp|(?:took|elapsed|duration)(?:ms)?|status(?:code)?|code"
    r"|size|start|object|kind|type|url|href|query|sort|order|message|note|max(?:results|rows|items)"
)


class Surroundings:
    def __init__(
        self, lengths: dict[int, int], lists: set[str], args: Fields, is_judged: Callable[[Any], bool]
    ) -> None:
        """`lengths` gives each list's new length by its old one, and `lists` holds their names."""
        self._lengths, self._args, self._is_judged = lengths, args, is_judged
        self._lists = lists
        self._stems = [stem for name in lists if (stem := plain_name(name).removesuffix("s"))]

    def mended(self, name: str, value: Any) -> Any:
        """The value, or the right count if it counts the rows. Raises Unreadable if it may not stay."""
        if value in (None, "", [], {}) or type(value) is bool or self._is_judged(value):
            return value
        if isinstance(value, dict):
            around = self._inside(value)
            return {inner: around.mended(inner, item) for inner, item in value.items()}
        if type(value) is int and value in self._lengths and self._is_count(name):
            return self._lengths[value]
        is_harmless = not isinstance(value, list) and _ABOUT_THE_SEARCH.fullmatch(plain_name(name))
        if (
            is_harmless
            or self._args.get(name) == value
            or (isinstance(value, str) and value in self._args.values())
        ):
            return value
        raise Unreadable(f"it has rows that may not be read, and {name} may give them away")

    def _inside(self, value: Fields) -> "Surroundings":
        """An object with rows of its own may count those. It surely does if it is like the group that lost some."""
        own = {
            name: len(item)
            for name, item in value.items()
            if isinstance(item, list) and self._is_judged(item)
        }
        lengths = {length: length for length in own.values() if length}
        if self._lists.isdisjoint(own):
            either = lengths.keys() & self._lengths.keys()
            lengths = {old: new for old, new in (self._lengths | lengths).items() if old not in either}
        else:
            lengths = {length: length for length in own.values()}
        return Surroundings(lengths, self._lists, self._args, self._is_judged) if own else self

    def _is_count(self, name: str) -> bool:
        plain = plain_name(name)
        for stem in self._stems:
            plain = plain.replace(stem, "row")
        return bool(_COUNT.fullmatch(plain))
