"""What may stay beside a list that has lost rows. Anything else may come from them, or belong to them."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from htsm.core.calls.keys import plain_name
from htsm.core.calls.recognising import Unreadable
from htsm.wire.message import Fields

_ROWS = r"(?:results?|rows?|items?|records?|entries|elements|objects?|hits|match(?:es)?)"
_COUNT = re.compile(
    rf"(?!size$)(?=.)(?:total|n|num|numberof)?{_ROWS}?(?:count|total|size|length|len|found|returned)?"
)
_ABOUT_THE_SEARCH = re.compile(
    r"(?:current|next|prev|previous|first|last|start|end)?(?:page(?:number|num|no|index|token|url)?|cursor|offset)"
    rf"|(?:total|num)?pages|page(?:count|size|limit)|{_ROWS}?perpage|limit"
    r"|(?:next|prev|previous|self|first|last|continuation|sync)(?:token|url|link)?"
    r"|(?:request|trace|correlation)id|(?:api)?version|timestamp|(?:took|elapsed|duration)(?:ms)?|status(?:code)?|code"
    r"|size|start|object|kind|type|url|href|query|sort|order|message|note|max(?:results|rows|items)|currency"
    r"|(?:query|response|elapsed|execution|search|processing|total)time(?:ms)?"
)
_CURSOR = re.compile(
    r"cursor|token|^(?:next|prev|previous|first|last|continuation|sync)(?:(?:page)?(?:url|link))?$"
)
_MORE = re.compile("more|next|truncated|partial|incomplete")
_AT_THE_END = re.compile("(?:is)?(?:last(?:page)?|done)")
_PAGES = re.compile(r"(?:total|num)?pages|pagecount|lastpage")
_STOCK_WORD = re.compile(
    "ok|success(?:ful(?:ly)?)?|succeeded|complete|done|search|query|request|operation|listed|completed|retrieved|fetched|returned|loaded"
)
_HARMLESS_FLAG = re.compile(
    r"(?:is)?(?:ok|success(?:ful)?|error|truncated|partial|cached|fromcache|haserrors?|done|timedout|livemode|incompleteresults|first|last)"
    rf"|(?:has|is)?(?:more|next|prev|previous|first|last)(?:page|available|{_ROWS})?|acknowledged|testmode"
)
_ENVELOPE = re.compile(
    r"(?:response|search|result|page|pagination)?(?:meta(?:data)?|info)|pagination|paging|page|counts?|summary|stats|"
)


def is_word_for_rows(name: str) -> bool:
    return bool(
        re.fullmatch(
            rf"{_ROWS}|data|list|content|values?|edges|nodes|doc(?:ument)?s|response|body", plain_name(name)
        )
    )


def tells_of_more(name: str, value: Any) -> bool:
    """By asking for shorter and shorter pages, a reader could count the rows that are hidden."""
    return value is False if _AT_THE_END.fullmatch(name) else bool(value and _MORE.search(name))


def is_about_search(name: str) -> bool:
    return bool(_ABOUT_THE_SEARCH.fullmatch(name))


def is_round_a_page(name: str, value: Any) -> bool:
    """Whether a plain value may stand beside a list that is empty."""
    plain = plain_name(name)
    if isinstance(value, bool):
        return bool(_HARMLESS_FLAG.fullmatch(plain))
    return (value == 0 and bool(re.search("count|total|size|num|hits", plain))) or (
        is_about_search(plain) and (plain not in ("object", "kind", "size", "url") or value in ("list", 0))
    )


class Rows(NamedTuple):
    """A list, with its length before and after its hidden rows were dropped."""

    before: int
    after: int
    name: str
    is_rival: bool = False
    """It has lost nothing, and only makes it unclear which list a number counts."""

    @property
    def stem(self) -> str:
        return plain_name(self.name).removesuffix("s")


class Surroundings:
    def __init__(self, lists: list[Rows], args: Fields, is_judged: Callable[[Any], bool]) -> None:
        self._lists, self._args, self._is_judged = lists, args, is_judged

    def mended(self, name: str, value: Any) -> Any:
        """The value, or the right count if it counts the rows. Raises Unreadable if it may not stay."""
        plain = plain_name(name)
        if tells_of_more(plain, value):
            raise Unreadable(f"it has rows that may not be read, and {name} tells that there are more")
        if type(value) is bool and _HARMLESS_FLAG.fullmatch(plain):
            return value
        if value in (None, "", [], {}) or self._is_judged(value):
            return value
        if isinstance(value, dict):
            around = self._inside(name, value)
            return {inner: around.mended(inner, item) for inner, item in value.items()}
        if type(value) is int and len(counts := self._counts(name, value)) == 1:
            return counts.pop()
        is_harmless = (
            not isinstance(value, list)
            and is_about_search(plain)
            and not self._may_tell_of_rows(plain, value)
        )
        if (
            is_harmless
            or self._args.get(name) == value
            or (isinstance(value, str) and value in self._args.values())
        ):
            return value
        raise Unreadable(f"it has rows that may not be read, and {name} may give them away")

    def _may_tell_of_rows(self, name: str, value: Any) -> bool:
        """For a field whose name is about the search."""
        if name in ("message", "note"):
            stems = {rows.stem for rows in self._lists if rows.name.islower()}
            words = re.findall(r"\w+", str(value).lower())
            return not all(
                _STOCK_WORD.fullmatch(word) or is_word_for_rows(word) or word.removesuffix("s") in stems
                for word in words
            )
        if name in ("status", "code"):
            return isinstance(value, str) and not (value.isdecimal() or _STOCK_WORD.fullmatch(value.lower()))
        # A position tells how many rows there were, and a cursor is a position or is made from a row.
        if "offset" in name or name == "start" or _CURSOR.search(name):
            return str(value) != "0"
        if "page" in name and not str(value).isdecimal():
            return True
        if name == "size":
            return any(rows.after < rows.before == value for rows in self._lists)
        return bool(_PAGES.fullmatch(name)) and value != 1

    def _inside(self, name: str, value: Fields) -> "Surroundings":
        """An object counts only its own rows, unless it is there to tell about the search."""
        outer = self._lists if _ENVELOPE.fullmatch(plain_name(name)) else []
        is_group = any(rows.name in value for rows in self._lists if not rows.is_rival)
        own = [
            Rows(len(item), len(item), inner, is_rival=not is_group)
            for inner, item in value.items()
            if isinstance(item, list)
        ]
        return Surroundings([*outer, *own], self._args, self._is_judged)

    def _counts(self, name: str, value: int) -> set[int]:
        """What a number would be now, for each list that it may count."""
        plain, fitting = plain_name(name), [rows for rows in self._lists if rows.before == value]
        named = [rows for rows in fitting if rows.stem and _COUNT.fullmatch(plain.replace(rows.stem, "row"))]
        if not _COUNT.fullmatch(plain):
            return {rows.after for rows in named}
        return set() if all(rows.is_rival for rows in fitting) else {rows.after for rows in fitting}
