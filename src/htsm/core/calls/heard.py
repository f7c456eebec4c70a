"""What the principal has said, and whether a value stands whole in it."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from htsm.core.draft import Draft
from htsm.core.facts import WordsHeard
from htsm.core.inputs import Hear
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.view import View
from htsm.text import brief

_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef"
"""Scripts in which an address stands between words with no space round it."""
_MONEY = "$¢-¥\u20a0-\u20c0"
_OPENS = r"\s—(\[{<\"“„‘«‹`*,;|"
_CLOSES = r"—)\]}>\"”“’»›`*|"
_BEGINS = re.compile(rf"(?:^|[{_OPENS}]|[^\W\d]:|://|(?<!\w)')(?:#|[A-Z]?[{_MONEY}])?\Z")
_ENDS = re.compile(rf"['’]s\b|[{_MONEY}]?[.!?:'…%]*(?:\Z|[\s,;{_CLOSES}{_UNSPACED}])")
_SCHEME = re.compile(r"(?i)https?://")
_LIKE_A_FILE = re.compile(
    r"(?i)(?!www\.)[^/]+\.(?:zip|mov|md|py|sh|rs|pl|pm|ps|so|cc|tf|java|app|bot|one|pub)"
)
"""These endings of files' names are also those of domains."""
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:[, \xa0\u202f]\d{3}(?!\d))+|\d+)(?:\.\d+)?", re.ASCII)
_MAY_BE_SEVERAL = re.compile(r"-?(?:\d{1,3}(?: [1-9]\d\d)+(?:\.\d+)?|\d{3}(?:,[1-9]\d\d)+)")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_CURRENCY = re.compile(rf"\b(?:{_CODES}|Rs\.?)(?=\d)|(?<=\d)(?:{_CODES})\b")
_PER_PERIOD = re.compile(r"(?<=\d)/(?=(?:hour|day|night|week|month|mo|year|yr)\b)")
_SCALE = re.compile(r"(?i)\s(?:cents?|pence|hundred|thousand|million|billion|grand|lakh|crore|k|m|bn)\b")
_DIGIT_GROUPS = re.compile(r"[+\d][\d ]*")


def hear(draft: Draft, input: Hear) -> Outcome:
    thread = draft.author.thread
    if not input.text.strip() or draft.view.has_heard(thread, input.text):
        return NOTHING
    draft.facts.append(WordsHeard(thread, input.text))
    return Outcome("done", f"The user said: {brief(input.text, 200)}")


def was_said(view: View, threads: Iterable[str], value: Any) -> bool:
    if type(value) in (int, float):
        return any(_has_number(text, value) for thread in threads for text in view.heard(thread, ""))
    # People leave out an address's scheme and its last slash.
    key = value.strip()
    bare = _SCHEME.sub("", key, count=1).removesuffix("/") if _SCHEME.match(key) else key
    if bare == key:
        forms = [key]
    else:
        forms = [key.removesuffix("/")] + [bare] * (not _LIKE_A_FILE.fullmatch(bare))
        forms += [f"{form}/" for form in forms]
    texts = (text for thread in threads for text in view.heard(thread, bare))
    if key.lower().startswith("http://"):
        texts = (re.sub("(?i)https://", "https", text) for text in texts)
    return bool(bare) and any(stands_whole(form, text) for text in texts for form in forms)


def stands_whole(key: str, text: str) -> bool:
    """Case does not matter in ASCII letters, except after a slash: two paths that differ in case are two places."""
    scheme = found[0] if (found := _SCHEME.match(key)) else ""
    host, slash, path = key[len(scheme) :].partition("/")
    pattern = f"(?ai:{re.escape(scheme + host)}){re.escape(slash + path)}"
    return any(_is_whole(text, *found.span(1)) for found in re.finditer(f"(?=({pattern}))", text))


def _is_whole(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 4) : start], text[end : end + 8]
    if re.search(r"\d,\Z", before) and text[start].isdigit():
        return False
    if text[end - 1].isdigit() and re.match(r",\d", after):
        return False
    if _DIGIT_GROUPS.fullmatch(text, start, end) and (
        re.search(r"(?:\s|\A)\+?\d+ \Z", text[max(0, start - 24) : start])
        or re.match(r" \d+\b(?![-/:])", after)
    ):
        return False
    is_ascii = text[start].isascii() and text[end - 1].isascii()
    begins = _BEGINS.search(f"x{before}" if start > 4 else before) or (
        is_ascii and re.search(f"[{_UNSPACED}]\\Z", before)
    )
    ends = _ENDS.match(text, end) and (is_ascii or not after[:1].isalnum())
    return bool(begins and ends)


def _has_number(text: str, value: float) -> bool:
    text = _PER_PERIOD.sub(" per ", _CURRENCY.sub("¤", text))
    return any(
        Decimal(re.sub(r"[^\d.-]", "", found[0])) == Decimal(repr(value)) and _is_whole(text, *found.span())
        for found in _NUMBER.finditer(text)
        if not (_is_ambiguous(found) or _SCALE.match(text, found.end()))
    )


def _is_ambiguous(number: re.Match[str]) -> bool:
    """`17 250` and `101,102` may be two numbers, unless a currency's sign leads them. `1.500` may be 1500."""
    is_money = re.fullmatch(f"[{_MONEY}]", number.string[number.start() - 1 : number.start()])
    return bool(
        _MAY_BE_THOUSANDS.fullmatch(number[0]) or (not is_money and _MAY_BE_SEVERAL.fullmatch(number[0]))
    )
