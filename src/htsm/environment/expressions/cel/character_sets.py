"""The sets of characters that a regular expression can name, as RE2 defines them.

A set is a sorted list of ranges of code points, each with its last one included. Sets are worked out here, and not
by the library that does the matching, because that has other ideas of `\\w`, of case and of a dash in brackets.
"""

import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

CharacterSet = list[tuple[int, int]]

LAST = 0x10FFFF
_LAST_WITH_CASE = 0x1E943
# Each is written as the first and the last character of one range after another.
_ASCII = {
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ", "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ",
    "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_ESCAPED = {"d": _ASCII["digit"], "w": _ASCII["word"], "s": "\t\n\f\r  "}
_CATEGORY = re.compile("C[cfos]|L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?")
# Any other name of four letters is an abbreviation, such as Latn, which RE2 does not take.
_SCRIPT = re.compile(
    "(?!....$)[A-Z][a-z]+(_[A-Z][a-z]+)*|SignWriting|Ahom|Cham|Kawi|Lisu|Miao|Modi|Newa|Thai|Toto"
)


def joined(ranges: Iterable[tuple[int, int]]) -> CharacterSet:
    result: CharacterSet = []
    for first, last in sorted(ranges):
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return result


def all_but(members: CharacterSet) -> CharacterSet:
    firsts, lasts = [0, *(last + 1 for _, last in members)], [*(first - 1 for first, _ in members), LAST]
    return [(first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last]


def in_any_case(members: CharacterSet) -> CharacterSet:
    cases = _cases()
    found = (code for first, last in members for code in _with_case(first, last))
    return joined([*members, *((other, other) for code in found for other in cases[code])])


def _with_case(first: int, last: int) -> list[int]:
    cases = _cases()
    candidates = range(first, last + 1) if last - first < len(cases) else cases
    return [code for code in candidates if code in cases and first <= code <= last]


@cache
def _cases() -> dict[int, set[int]]:
    """Each character that has another case, with all its cases. Those of k include the Kelvin sign."""
    alike: defaultdict[str, set[int]] = defaultdict(set)
    for character in map(chr, range(_LAST_WITH_CASE + 1)):
        if (folded := character.casefold()) != character:
            alike[folded].update(map(ord, character + folded * (len(folded) == 1)))
    return {code: codes for codes in alike.values() for code in codes}


def _from_ends(ends: str) -> CharacterSet:
    return list(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))


def by_letter(letter: str) -> CharacterSet:
    """The set of `\\d`, `\\s` or `\\w`."""
    return _from_ends(_ESCAPED[letter])


def by_ascii_name(name: str) -> CharacterSet:
    """A set such as `[:alpha:]`."""
    if name not in _ASCII:
        raise ValueError(f"there is no class [:{name}:]")
    return _from_ends(_ASCII[name])


@cache
def by_unicode_name(name: str) -> CharacterSet:
    """A set such as `\\p{Lu}` or `\\p{Greek}`."""
    import regex

    if name == "Any":
        return [(0, LAST)]
    if name == "C":
        # RE2 leaves out the code points that are not assigned.
        return joined(each for letter in "cfos" for each in by_unicode_name(f"C{letter}"))
    sort = "General_Category" if _CATEGORY.fullmatch(name) else "Script" if _SCRIPT.fullmatch(name) else None
    try:
        runs = regex.compile(rf"\p{{{sort}={name}}}+") if sort and name != "Unknown" else None
    except regex.error:
        runs = None
    if runs is None:
        raise ValueError(rf"there is no class \p{{{name}}}")
    every = array("I", range(LAST + 1)).tobytes().decode(f"utf-32-{sys.byteorder[0]}e", "surrogatepass")
    return [(run.start(), run.end() - 1) for run in runs.finditer(every)]
