"""Grounding values: one is stored only if the text that the model was shown holds it."""

import re
from collections.abc import Iterable
from typing import Any

from htsm.core.records import NAMING_FIELDS
from htsm.driver.amounts import numbers_in
from htsm.driver.words import mentions, spoken, trimmed
from htsm.environment.definition import FieldType
from htsm.environment.expressions.field_types import fits
from htsm.toolset.arguments import is_placeholder
from htsm.wire.message import Fields

_Span = tuple[int, int]
_LETTER = "0-9A-Za-zÀ-ɏͰ-ԯ"
"""Of the scripts that put spaces between words."""
_WHOLE = (
    rf"(?<![{_LETTER}])(?<![{_LETTER}]-)(?<!(?-i:[A-Z0-9])#)(?<![0-9][.,:/])"
    rf"(?:%s)(?![{_LETTER}])(?![-.,:#/][0-9])"
)
_PROSE = ("title", "subject", "summary", "description")
_NAMED = re.compile(r"""(?:["“'‘:]|\b(?:called|named|titled|is)) ?(?:an? |the |this )?$""", re.IGNORECASE)
"""What comes before words that are meant as a name."""
_SHORT = 3
"""A number inside a value of at most this many words, as in `Apollo 13`, belongs to that value."""
_NEAR = 85
_LONGEST = 4000


class Source:
    """The text that the values of one object must come from. Each place in it gives one value."""

    def __init__(self, text: str, kind: str = "") -> None:
        self._text, self._kind = text, kind
        self._taken: list[_Span] = []

    def fields(self, given: Fields, types: dict[str, FieldType]) -> Fields:
        """Those of the values that the text holds, as it spells them. A reference stays the words for it."""

        def rank(name: str) -> int:
            """Where a text and a number claim the same digits, four or more are a code, and fewer are a number."""
            if types.get(name, "number") in ("number", "integer"):
                return 1
            return 2 if re.fullmatch(r"[\d.,]{1,3}|\d+[.,]\d+", str(given[name])) else 0

        # A model fills a field that the text lacks with whatever is at hand, and repeats that where it belongs.
        # So of two fields that claim the same words the later gets them, unless the earlier is what names the object.
        # A repeated number is a guess, and stays with the earlier.
        first = [name for name in given if rank(name) == 1 or name in NAMING_FIELDS]
        ordered = sorted([*first, *(name for name in reversed(given) if name not in first)], key=rank)
        found = {name: self._value(name, given[name], types.get(name)) for name in ordered}
        return {name: found[name] for name in given if found[name] is not None}

    def _value(self, name: str, value: Any, wanted: FieldType | None) -> Any:
        """`wanted` is None where any value may be stored."""
        if value is None:
            return None
        if isinstance(wanted, tuple) or wanted == "list" or (wanted is None and isinstance(value, list)):
            sort = "string" if isinstance(wanted, tuple) else None
            items = [
                self._value(name, item, sort) for item in (value if isinstance(value, list) else [value])
            ]
            return [item for item in items if item is not None] or None
        if isinstance(value, dict):
            return (self.fields(value, {}) or None) if wanted in (None, "object") else None
        if isinstance(value, bool):
            # No text spells out a yes or a no, so it is enough that the field is spoken of.
            is_held = mentions(self._text, name) or mentions(self._text, str(value))
            return value if is_held and wanted in (None, "boolean") else None
        if isinstance(value, list) or wanted in ("object", "boolean"):
            return None
        if wanted in ("number", "integer") or (wanted is None and not isinstance(value, str)):
            number = self._number(value)
            return number if wanted is None or fits(number, wanted) else None
        return self._time(str(value)) if wanted == "timestamp" else self._words(name, str(value))

    def _number(self, value: str | float) -> float | None:
        meant = {each.value for each in numbers_in(value)} if isinstance(value, str) else {value}
        for found in numbers_in(self._text):
            if found.value in meant and not any(
                self._covers(span, found.start, found.end) for span in self._taken
            ):
                self._taken.append((found.start, found.end))
                return int(found.value) if found.value == int(found.value) else found.value
        return None

    def _covers(self, span: _Span, start: int, end: int) -> bool:
        return span[0] < end and start < span[1] and len(self._text[slice(*span)].split()) <= _SHORT

    def _time(self, value: str) -> str | None:
        """A model cannot be trusted to work out a date, so the text must give the day and any hour in digits."""
        day, hour = value[:10], value[11:16] or "00:00"
        if value in self._text and fits(value, "timestamp"):
            return value
        has_hour = hour == "00:00" or re.search(
            rf"(?<![0-9:])0?{re.escape(hour.removeprefix('0'))}", self._text
        )
        # Seconds and a zone count only where the text gives the whole timestamp.
        plain = f"{day}T{hour}:00Z"
        return plain if day in self._text and has_hour and fits(plain, "timestamp") else None

    def _words(self, name: str, value: str) -> str | None:
        value = value[:_LONGEST].strip().strip("\"'“”‘’#")
        if name not in _PROSE:
            value = _without_labels(value, f"{spoken(name)} {spoken(self._kind)}".split())
        is_only_a_label = not trimmed(value, [name, self._kind]) and not value.isupper()
        if is_only_a_label or is_placeholder(value) or value == "I" or not re.search(r"\w", value):
            return None
        span = next((span for span in self._places(value) if span not in self._taken), None)
        if span is None or self._only_describes(name, *span):
            return None
        self._taken.append(span)
        return self._text[slice(*span)]

    def _only_describes(self, name: str, start: int, end: int) -> bool:
        """`a pub` and `this novel` are in the text, but they are not what anything is called."""
        before, value = self._text[:start], self._text[start:end]
        is_given_as_a_name = _NAMED.search(before[-20:]) or not re.search(r"\w", before + self._text[end:])
        if name.rpartition("_")[2] not in ("name", "title") or not value[1:].islower() or is_given_as_a_name:
            return False
        phrase = " ".join([*before.lower().split()[-1:], value])
        # An object's own name may well follow an article, as in `create a backup job`.
        is_any = name.endswith("_name") and re.match(r"(?:\S+ )?an? [a-z]", phrase)
        return bool(
            is_any or re.fullmatch(r"(?:\S+ )?(?:[Tt]his|(?:the|this|my|our) current) [a-z]+", phrase)
        )

    def _places(self, value: str) -> Iterable[_Span]:
        """Where the text has this value: exactly, then with other spacing, and then with a slip of spelling."""
        pieces = re.findall(r"[^\W\d_]+|\d+", value)
        exact = False
        for pattern in (re.escape(value), r"[\W_]{0,3}".join(pieces) or "(?!)"):
            for found in re.finditer(_WHOLE % pattern, self._text, re.IGNORECASE):
                exact = True
                yield found.span()
        if not exact and 8 <= len(value) <= len(self._text) and not re.search(r"\d", value):
            from rapidfuzz import fuzz

            lower = self._text.lower()
            near = fuzz.partial_ratio_alignment(value.lower(), lower, score_cutoff=_NEAR)
            if near and len(lower) == len(self._text):
                # Of a word that the match cuts through, the greater part decides.
                inside = [
                    word.span()
                    for word in re.finditer(r"\w+", lower)
                    if near.dest_start <= sum(word.span()) / 2 < near.dest_end
                ]
                if inside:
                    yield inside[0][0], inside[-1][1]


def _without_labels(value: str, labels: list[str]) -> str:
    """In `order #77` and `my Blues playlist`, only a part is the value."""
    label = f"(?:{'|'.join(map(re.escape, labels)) or '(?!)'})"
    before_a_code = rf"(?i:^(?:(?:my|the) )?{label}(?: no\.| number)?:? #?(?=\S*\d))"
    return re.sub(rf"{before_a_code}|^(?:my|the) (?=.* {label}$)| {label}$", "", value)


def invented_codes(written: str, source: str) -> list[str]:
    """The numbers and codes in a message that the model wrote, which the source does not hold."""
    known = {each.value for each in numbers_in(source)}
    return [
        code
        for code in re.findall(r"[\w#]+(?:[-.,:][\w#]+)*", written)
        if re.search(r"[\d#]", code)
        and not re.search(_WHOLE % re.escape(code.lstrip("#")), source, re.IGNORECASE)
        and known.isdisjoint(each.value for each in numbers_in(code))
    ]
