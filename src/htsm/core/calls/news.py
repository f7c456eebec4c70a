"""Whether an answer, an error or a question tells a thread anything that it does not have already."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import groupby
from typing import Any

from htsm.core.calls.keys import ID_FIELD, plain_name
from htsm.core.calls.recognising import words_of
from htsm.core.calls.stock_words import OF_A_WRITE, OF_AN_ERROR, is_among
from htsm.core.calls.storing import parsed

_WORD = re.compile(r"(?<![^\W_])\d+(?:,\d{3})*(?:\.\d+)?(?![^\W_])|[^\W_]+|[^\x00-\x7f]")
_SIGNS = "€£¥…–—‘’“”→•✓✔✅❌✗⚠️\u00a0"
_ABOUT_THE_CALL = re.compile(
    r"""\b[A-Za-z.]+(?:Error|Exception|Timeout)\b
    | (?i:http|status|error|code|answered|returned)\W{0,4}[2-5]\d\d\b | \b[2-5]\d\d(?=\ [A-Z])
    | \b\d+(?:\.\d+)?\ ?(?:m?s|seconds?|minutes?|hours?|(?:business\ )?days?|attempts?|tries|%)(?!\w)
    | \[type=\w+,\ input_value=.{0,200}?input_type=\w+\] | For\ further\ information\ visit\ https://errors\.pydantic\S+
    | \d+\ validation\ errors?\ for\ \S+ | \b(?:E|ERR)[_-]?\d{3,4}\b
    | (?i:step|attempt|page)\ \d\d?(?:(?:\ of\ |/)\d\d?)?\b""",
    re.VERBOSE,
)
_OF_THE_REQUEST = re.compile(
    r"(?:request|req|trace|correlation|debug|incident)id|(?:took|elapsed|duration)(?:ms)?|retryafter|timestamp"
)
_STATUS = re.compile(r"(?:http)?(?:status)?(?:code)?|errorcode")
_MADE_AT = re.compile(r"(?:created|updated|sent|processed)(?:at|on)")
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d[\dT :.+Z-]*|\d{10}(?:\d{3}|\.\d+)?")
_MADE = re.compile(
    r"(?:refund|payment|transaction|txn?|transfer|charge|receipt|confirmation|job|task|ticket|message|)"
)
_A_KEY = re.compile(r"[\w#.:-]*\d[\w#.:-]*")
_SHORT_KEY = re.compile(r"[A-Za-z]{1,4}[_-]?\d+|\d")
_ROUTE = re.compile(r"(?:active|current|next|last)?(?:agent|node|step)(?:name)?|goto|graph")
_OF_A_QUESTION = ("message", "text", "systemPrompt")
_OF_A_FORM = ("title", "description", "enum", "enumNames", "const", "default")
_OF_AN_ERROR = ("error", "message", "detail", "reason")
_SENTENCE = 300


class Known:
    """The stock words, and those of the values that a thread has: its call, and its own records."""

    def __init__(self, tool: str, values: Iterable[Any]) -> None:
        self._tool = words_of(tool).split("_")
        self._own = {word for text in _texts_in([*values, self._tool]) for word in _words_in(text)} | {"0"}

    def has_words(self, text: str, stock: frozenset[str] = OF_A_WRITE) -> bool:
        return all(
            is_among(word, self._own) or is_among(word, stock) or word in _SIGNS
            for word in _words_in(_ABOUT_THE_CALL.sub(" ", text))
        )

    def outline(self, error: Any) -> str | None:
        """A short error's own words, with a gap for each run of those that are new."""
        fields = error.items() if isinstance(error, dict) else [("error", error)]
        text = " ".join(item for name, item in fields if name in _OF_AN_ERROR and isinstance(item, str))
        kept = self.with_gaps(text)
        return kept if len(text) <= _SENTENCE and "\n" not in text.strip() and kept.strip("…") else None

    def with_gaps(self, text: str) -> str:
        if self.has_words(text):
            return text
        words = [word if self.has_name(word) else "…" for word in text.split()]
        return " ".join(word for word, _ in groupby(words))

    def has_name(self, name: str) -> bool:
        """A field's name may be data too, as in a map by customer."""
        return self.has_words(name) or self.has_words(words_of(name))

    def has_error(self, error: Any) -> bool:
        """For a read. "Delivery failed: nobody home" is somebody's data."""
        return self._has(error, "", OF_AN_ERROR)

    def has_answer(self, answer: Any) -> bool:
        """For a write, which may also give the key and the time of what it has made."""
        return self._has(answer, "", OF_A_WRITE)

    def has_extra(self, name: str, value: Any) -> bool:
        """For a plain value in metadata or in a graph's state, which may also be a short key, or say who goes next."""
        is_route = _ROUTE.fullmatch(plain_name(name)) and re.fullmatch(r"[\w:-]+", str(value))
        return bool(is_route or _SHORT_KEY.fullmatch(str(value))) or self._has(value, name, OF_A_WRITE)

    def _has(self, value: Any, name: str, stock: frozenset[str]) -> bool:
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
            value = parsed(value)
        if isinstance(value, dict):
            return all(
                (self.has_name(inner) or self._is_label(inner, item, stock)) and self._has(item, inner, stock)
                for inner, item in value.items()
            )
        if isinstance(value, list):  # Its length may be a count of other people's rows.
            return len(value) < 2 and all(_is_no_row(it) and self._has(it, name, stock) for it in value)
        return isinstance(value, bool | None) or self._has_plain(value, name, stock)

    def _has_plain(self, value: Any, name: str, stock: frozenset[str]) -> bool:
        text = str(value)
        return (
            self._is_label(name, value, stock)
            or self.has_words(text, stock)
            or (text.isidentifier() and self.has_words(words_of(text), stock))
        )

    def _is_label(self, name: str, value: Any, stock: frozenset[str]) -> bool:
        plain, text = plain_name(name), str(value)
        if not name or isinstance(value, dict | list):
            return False
        if _OF_THE_REQUEST.fullmatch(plain):
            return bool(_A_KEY.fullmatch(text))
        if _STATUS.fullmatch(plain):
            return bool(re.fullmatch(r"[2-5]\d\d", text))
        if stock is not OF_A_WRITE:
            return False
        if ID_FIELD.search(name):
            thing = plain.removesuffix("id")
            is_made = _MADE.fullmatch(thing) or (thing in self._tool and thing not in ("user", "customer"))
            return bool(is_made and _A_KEY.fullmatch(text))
        return bool(_MADE_AT.fullmatch(plain) and _A_TIME.fullmatch(text))


def _is_no_row(item: Any) -> bool:
    """GraphQL gives even one error in a list."""
    return not isinstance(item, list) and (not isinstance(item, dict) or "message" in item)


def _words_in(text: str) -> Iterator[str]:
    """With each number in one spelling."""
    for word in _WORD.findall(text):
        is_number = len(word) < 40 and word.isascii() and re.fullmatch(r"[\d,.]+", word)
        yield f"{Decimal(word.replace(',', '')).normalize():f}" if is_number else word.lower()


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(words_of, value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    else:
        yield str(value)


def sentences_in(value: Any, names: tuple[str, ...] = _OF_A_QUESTION) -> Iterator[str]:
    """What a question, or a server's request to a model, says to its reader."""
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            if name in names and not isinstance(item, dict):
                yield from _texts_in(item)
            else:
                yield from sentences_in(item, _OF_A_FORM if name == "requestedSchema" else names)
