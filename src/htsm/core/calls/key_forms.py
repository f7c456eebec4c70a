"""What the keys of a kind look like, by its `pattern` and by the keys of its latest objects."""

import re
from collections.abc import Iterator

_LIKE_A_KEY = re.compile(r"(?P<word>[a-z]+_)\w+|(\D+)\d[\d-]*")
_NUMBERS = re.compile(
    r"""^[ \t|*`"'(\[-]*(?P<first>\d+)[*`"' ]*(?:[,;|:\t(]|\s\s|-\s) | \#(?P<signed>\d+)\b
    | (?<![\w.,:/$€£-])(?P<alone>\d{4,})(?![\w:/-]|[.,]\d)""",
    re.MULTILINE | re.VERBOSE,
)
_FIRST_WORDS = re.compile(r"""^[ \t|*`"'(\[-]*([^\W\d][\w.-]*)[*`"' ]*[,;|:\t(]""", re.MULTILINE)
_PLAIN_WORD = re.compile(r"[^\W\d]+(?:[.-][^\W\d]+)*")
_RANDOM = 6
_SORTS = tuple(
    map(
        re.compile,
        (
            r"[\w.+-]+@[\w.-]+",
            r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",
            r"[A-Z\d]{5,}",
            r"[^\W_]{12,}",
        ),
    )
)


def _shape(key: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", key))


def _form(key: str) -> str | None:
    """For a key that begins in a way of its own, as W23 and ord_9s6XK do."""
    if not (found := _LIKE_A_KEY.fullmatch(key)):
        return None
    if not found["word"]:
        return re.escape(found[2]) + r"\d[\d-]*"
    rest = len(key) - len(found["word"])
    return re.escape(found["word"]) + (rf"(?:\w*\d\w*|[^\W_]{{{rest}}})" if rest >= _RANDOM else r"\w*\d\w*")


def _sort(word: str) -> tuple[int, int] | None:
    """For a form that things of any kind may have: an address, a UUID, or a random code of some length."""
    at = next((at for at, sort in enumerate(_SORTS) if sort.fullmatch(word)), None)
    return None if at is None or word.isdecimal() else (at, len(word) if at else 0)


class KeyForms:
    def __init__(self, pattern: str | None, samples: list[str]) -> None:
        self._pattern, self._samples = pattern, [key for key in samples if " " not in key]
        self._forms = {*filter(None, [*map(_form, self._samples), pattern])}
        self._sorts = {*filter(None, map(_sort, self._samples))}
        self._other_lengths = {len(key) for key in self._samples if not _form(key)}
        self.may_be_numbers = not self._samples or any(map(str.isdecimal, self._samples))
        self.may_be_words = any(_PLAIN_WORD.fullmatch(key) and not _sort(key) for key in self._samples)
        """As a user's name is."""
        self.has_number_sign = any(key.startswith("#") for key in self._samples)

    def fits(self, word: str) -> bool:
        """It fits the pattern, or begins in the keys' own way."""
        return any(re.fullmatch(form, word) for form in self._forms)

    def is_of_their_sort(self, word: str) -> bool:
        return bool(self._sorts) and _sort(word) in self._sorts

    def is_near(self, word: str) -> bool:
        """As EU-1077 is to US-1023. Until one key is known, nothing tells what they look like."""
        if self._pattern or not re.search(r"\d", word):
            return self.is_of_their_sort(word)
        return (
            not self._samples
            or self.is_of_their_sort(word)
            or len(word) in self._other_lengths
            or _shape(word) in map(_shape, self._samples)
        )

    def words_in(self, text: str) -> list[str]:
        """Those that begin a row, if keys may be plain words."""
        return _FIRST_WORDS.findall(text) if self.may_be_words else []

    def numbers_in(self, text: str) -> Iterator[str]:
        """Those that begin a row, follow a number sign or are as long as a key, if keys may be plain numbers."""
        lengths = {len(key) for key in self._samples if key.isdecimal()}
        for found in _NUMBERS.finditer(text) if self.may_be_numbers else ():
            number = found[found.lastgroup or 0]
            is_likely = found.lastgroup != "alone" or len(number) in lengths
            if is_likely and re.fullmatch(self._pattern or ".*", number):
                yield number
