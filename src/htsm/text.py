"""Quoting, listing and shortening text for people, and making it safe to show."""

import re
from collections.abc import Iterable

HIDDEN = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
"""For a character class: what can drive a terminal, reorder a line or fail to encode."""
_HIDDEN = re.compile(f"[{HIDDEN}]")
SURROGATE = r"[\ud800-\udfff]"


def listed(words: Iterable[str], last: str = "and", most: int = 12) -> str:
    """`A`, `A and B`, `A, B and C`."""
    items = list(words)
    if len(items) > most:
        items[most:] = [f"{len(items) - most} more"]
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def brief(text: str, most: int = 200) -> str:
    """One line of at most `most` characters."""
    if len(text) <= most and text.isprintable():
        return text.strip()
    return shortened(" ".join(text[: most * 4].split()), most)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def nearest(word: str, choices: Iterable[str], likeness: float = 0.5) -> str | None:
    """The choice that this looks like a slip for."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    best = process.extractOne(
        word[:200],
        list(choices),
        scorer=OSA.normalized_similarity,
        processor=str.lower,
        score_cutoff=likeness,
    )
    return best[0] if best else None


def is_short_line(name: str) -> bool:
    return 0 < len(name) <= 400 and name.isprintable()


def printable(text: str) -> str:
    """Text with its control characters spelt out (`\\x1b`), so that it cannot drive a terminal."""
    return _HIDDEN.sub(lambda found: _spelt(found[0]), text)


def one_line(text: str) -> str:
    """Printable, and with its line breaks spelt out too."""
    return printable(text).replace("\n", "\\n")


def excerpt(value: object) -> str:
    """Someone's input, quoted in an error: short, on one line and harmless."""
    if not isinstance(value, str):
        return f"a value of type {type(value).__name__}"
    shown = value if len(value) <= 60 else f"{value[:60]}…"
    # Stricter than `printable`: an invisible character may be the very cause of the error.
    return "'" + "".join(c if c.isprintable() else _spelt(c) for c in shown) + "'"


def _spelt(character: str) -> str:
    return character.encode("unicode_escape").decode("ascii")


def storable(text: str, stand_in: str | None = None) -> str:
    """Text that UTF-8 can hold. A file name that is not UTF-8 reaches Python as lone surrogates.

    Each is spelt out, or replaced by `stand_in`.
    """
    return text if text.isascii() else re.sub(SURROGATE, lambda found: stand_in or _spelt(found[0]), text)


def folded(text: str) -> str:
    """Text as a search compares it: without case in any script, and with one space for each run of them."""
    if not text.isascii():
        from unicodedata import normalize

        # Turkish pairs I with a dotless letter and İ with i, so all four are taken as one.
        text = (
            normalize("NFKC", normalize("NFKC", text).casefold())
            .replace("i\u0307", "i")
            .replace("\u0131", "i")
        )
    return " ".join(text.lower().split())
