"""What the keys of a kind look like, by its `pattern` and by the keys of its latest objects."""

import re
from collections.abc import Iterator

_LIKE_A_KEY = re.compile(r"(?P<word>[a-z]+_)\w+|(\D+)\d[\d-]*")
_NUMBERS = re.compile(
    r"""^[ \t|*`"'(\[-]*(?P<first>\d+)[*`"' ]*(?:[,;|:\t(]|\s\s|-\s) | \#(?P<signed>\d+)\b
    | (?<![\w.,:/$€£-])(?P<alone>\d{4,})(?![\w:/-]|[.,]\d)""",
    re.MULTILINE | re.VERBOSE,
)


def _shape(key: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", key))


class KeyForms:
    def __init__(self, pattern: str | None, samples: list[str]) -> None:
        self._pattern, self._samples = pattern, [key for key in samples if " " not in key]
        found = [each for key in self._samples if (each := _LIKE_A_KEY.fullmatch(key))]
        forms = {
            re.escape(each["word"] or each[2]) + (r"\w*\d\w*" if each["word"] else r"\d[\d-]*")
            for each in found
        }
        self._forms = [*forms, *filter(None, [pattern])]
        self._other_lengths = {len(key) for key in self._samples if not _LIKE_A_KEY.fullmatch(key)}
        self.are_unknown = not (pattern or self._samples)
        self.may_be_numbers = not self._samples or any(map(str.isdecimal, self._samples))
        self.has_number_sign = any(key.startswith("#") for key in self._samples)

    def fits(self, word: str) -> bool:
        """It fits the pattern, or begins in the keys' own way, as W23 and ord_9s6XK do."""
        return any(re.fullmatch(form, word) for form in self._forms)

    def is_near(self, word: str) -> bool:
        """As EU-1077 is to US-1023. Until one key is known, nothing tells what they look like."""
        if self._pattern:
            return False
        return (
            not self._samples
            or len(word) in self._other_lengths
            or _shape(word) in map(_shape, self._samples)
        )

    def numbers_in(self, text: str) -> Iterator[str]:
        """Those that begin a row, follow a number sign or are as long as a key, if keys may be plain numbers."""
        lengths = {len(key) for key in self._samples if key.isdecimal()}
        for found in _NUMBERS.finditer(text) if self.may_be_numbers else ():
            number = found[found.lastgroup or 0]
            is_likely = found.lastgroup != "alone" or len(number) in lengths
            if is_likely and re.fullmatch(self._pattern or ".*", number):
                yield number
