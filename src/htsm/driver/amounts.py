"""The numbers that a text gives, in digits or in English words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_VALUES = {word: n for n, word in enumerate(_SMALL)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 1_000_000}
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SMALL[1:10])})\b)?|{'|'.join(_SMALL)})\b"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_IN_WORDS = re.compile(
    rf"\b(?:(?:{_BELOW_100} )?{_SCALE}(?: {_SCALE})?(?:(?: and)? (?={_BELOW_100}))?)+(?:{_BELOW_100})?|\b{_BELOW_100}",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"(?<![0-9.,/-])[0-9]{1,3}(?:[\u00a0\u202f][0-9]{3}|(?: [0-9]{3})+(?=,[0-9]{2}\b))+(?:[.,][0-9]{1,2})?(?![0-9])"
    r"|(?<![\w.])\.[0-9]{1,2}\b"
    r"|(?:(?<![\w-])-)?[A-Za-z0-9]+(?:(?:[-_#]|(?<=[0-9])[.,:'/](?=[0-9]))[A-Za-z0-9]+)*"
)
_IN_DIGITS = re.compile(r"(?i:eur|usd|gbp|chf|cad|aud|rs|p|x)?(-?[0-9][0-9.,']{0,30}?)(?:-?([A-Za-z]+))?")
_DAY_OR_HOUR = ("st", "nd", "rd", "th", "am", "pm")
_OF_THE_CLOCK = re.compile(r" (?:[ap]\.m\b|pm\b|am\b(?! (?:i|an?|not)\b)|o['’]clock\b)", re.IGNORECASE)
"""After an hour."""
_NOT_A_COUNT = re.compile(r"\b(?:no|any|every|some|the|this|that|which|new|wrong|other)[ -]$", re.IGNORECASE)
"""Before `one`."""
_SUM, _SIGN = "[0-9.,]{1,20}", "[$£€¥₹]"
_CURRENCY = rf"(?:{_SIGN}|(?<![a-z])(?:eur|usd|gbp|chf|cad|aud|euros?|dollars?|pounds?|bucks)\b)"


class Number(NamedTuple):
    value: float
    start: int
    end: int


def numbers_in(text: str) -> Iterator[Number]:
    """What is part of a code, a date or a time, as in B-77, 10:30 or five p.m., is no number."""
    return (each for each in _numerals(text) if each.value > 12 or not _OF_THE_CLOCK.match(text, each.end))


def _numerals(text: str) -> Iterator[Number]:
    for token in _TOKEN.finditer(text):
        digits = _IN_DIGITS.fullmatch(re.sub(r"^\.", "0.", re.sub(r"\s", "", token[0])))
        if digits and (digits[2] or "").lower() not in _DAY_OR_HOUR:
            yield from (Number(value, *token.span()) for value in _readings(digits[1]))
    for found in _IN_WORDS.finditer(text):
        if found[0].lower() != "one" or not _NOT_A_COUNT.search(text[: found.start()][-8:]):
            yield Number(_from_words(found[0]), *found.span())


def _readings(digits: str) -> Iterator[float]:
    """What digits may mean. Either the point or the comma marks the decimals, and the other marks thousands."""
    for thousands, point in ((",", "."), (".", ","), ("'", ".")):
        whole = rf"-?(?:[0-9]{{1,3}}(?:[{thousands}][0-9]{{3}})+|[0-9]+)"
        decimals = "[0-9]{1,2}" if point == "," else "[0-9]+"
        if re.fullmatch(rf"{whole}(?:[{point}]{decimals})?", digits):
            plain = digits.replace(thousands, "").replace(point, ".")
            yield float(plain) if "." in plain else int(plain)


def _from_words(text: str) -> int:
    total = group = 0
    for word in re.findall(r"[a-z]+", text.casefold()):
        if (scale := _SCALES.get(word, 0)) >= 1000:
            total, group = total + (group or 1) * scale, 0
        elif scale:
            group = (group or 1) * scale
        else:
            group += _VALUES.get(word, 0)
    return total + group


def is_only_money(value: str, text: str) -> bool:
    """Whether this is a sum of money, as `$58` and `58 euro` are, or a number that the text has only as one."""
    if not re.fullmatch(_SUM, value):
        return bool(re.fullmatch(rf"{_SIGN} ?{_SUM}|{_SUM} ?{_CURRENCY}", value, re.IGNORECASE))
    # In `58214 $30` and `30 euro 58214`, the currency belongs to the other number.
    before = rf"((?<![0-9])(?<![0-9] ){_CURRENCY} |{_CURRENCY})?"
    after = rf"( ?{_CURRENCY}(?! ?[0-9]))?"
    pattern = rf"{before}(?<![0-9]){re.escape(value)}(?![0-9]){after}"
    places = re.findall(pattern, text, re.IGNORECASE)
    return bool(places) and all(map(any, places))
