"""CEL's `matches`, whose regular expressions are RE2's.

RE2 itself does not install everywhere. So a pattern is read here by RE2's grammar, and written out again for the
`regex` library in the few forms that mean the same to both: sets of code points, groups, counts and look-arounds.
Nothing is passed through unread, and whatever the grammar does not know is an error.
"""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from htsm.environment.expressions.cel import character_sets as sets
from htsm.environment.expressions.cel.character_sets import CharacterSet
from htsm.environment.expressions.cel.errors import GuardError, LimitPassed

if TYPE_CHECKING:
    import regex

_SECONDS_TO_MATCH = 1.0
_MOST_REPEATS = 1000
_MOST_RANGES = 100_000
_NUMBER = "0|[1-9][0-9]{0,8}"
_REPEAT = rf"(?:(?P<sign>[*+?])|\{{(?P<least>{_NUMBER})(?:,(?P<most>{_NUMBER})?)?\}})\??"
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))
_WORD = "[0-9A-Z_a-z]"
_ANCHORS = {
    r"\A": r"\A", r"\z": r"\Z", "^": r"\A", "$": r"\Z",
    r"\b": f"(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD})",
    r"\B": f"(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD})",
}  # fmt: skip
_ANCHORS_OF_LINES = _ANCHORS | {"^": r"(?<![^\n])", "$": r"(?![^\n])"}


class Pattern(NamedTuple):
    program: "regex.Pattern[str]"
    matches_within_a_character: bool
    """RE2 searches UTF-8, so `\\B` also holds between the bytes of a character that is not ASCII."""


def matches(text: str, pattern: str) -> bool:
    program, matches_within_a_character = compiled(pattern)
    if matches_within_a_character and not text.isascii():
        return True
    try:
        return program.search(text, timeout=_SECONDS_TO_MATCH) is not None
    except TimeoutError:
        raise LimitPassed("a regular expression took over a second; avoid a repeat within a repeat") from None


def refuse_backspace(pattern: str) -> None:
    """JSON, YAML's double quotes and CEL all read a lone `\\b` as one, and the pattern would then match nothing."""
    if "\b" in pattern:
        raise GuardError("a \\b in this pattern was read as a backspace; write \\\\b for the edge of a word")


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Pattern:
    import regex

    try:
        whole = _Reader(pattern).whole()
        return Pattern(regex.compile(whole.text), whole.fits_within_a_character)
    except (regex.error, ValueError) as error:
        raise GuardError(f"invalid regular expression: {error}") from None
    except RecursionError:
        raise GuardError("invalid regular expression: it is nested too deeply") from None


class _Part(NamedTuple):
    text: str
    """For `regex`. A count may follow it."""
    fits_within_a_character: bool = False
    repeats: int = 1
    """The greatest product of counts within counts."""
    ranges: int = 1
    """How many ranges of characters it has, with every count written out."""


def _one_of(members: CharacterSet) -> _Part:
    ranges = "".join(rf"\U{first:08x}" + rf"-\U{last:08x}" * (last > first) for first, last in members)
    return _Part(f"[{ranges}]" if members else "(?:(?!))", ranges=len(members) or 1)


def _group(branches: list[list[_Part]]) -> _Part:
    parts = [part for branch in branches for part in branch]
    return _Part(
        f"(?:{'|'.join(''.join(part.text for part in branch) for branch in branches)})",
        any(all(part.fits_within_a_character for part in branch) for branch in branches),
        max((part.repeats for part in parts), default=1),
        sum(part.ranges for part in parts),
    )


def _repeated(part: _Part, repeat: re.Match[str]) -> _Part:
    """Whether a repeat is greedy cannot change whether there is a match."""
    if repeat["sign"]:
        least, most = int(repeat["sign"] == "+"), 1 if repeat["sign"] == "?" else None
    else:
        least = int(repeat["least"])
        most = int(repeat["most"]) if repeat["most"] else None if "," in repeat[0] else least
    if most is not None and most < least:
        raise ValueError(f"the count {repeat[0]} runs backwards")
    repeats = part.repeats * max(least, most or 1)
    if repeats > _MOST_REPEATS:
        raise ValueError("a count, or the product of counts within counts, is over 1,000")
    text = f"(?:{part.text}{{{least},{'' if most is None else most}}})"
    return _Part(text, part.fits_within_a_character or least == 0, repeats, part.ranges * max(least, 1))


class _Reader:
    """Raises ValueError for what RE2 refuses."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0
        self._flags: frozenset[str] = frozenset()

    def whole(self) -> _Part:
        part = self._alternatives()
        if self._take(r"\)"):
            raise ValueError("a ) has no (")
        if part.ranges > _MOST_RANGES:
            raise ValueError("it is too large")
        return part

    def _take(self, form: str) -> re.Match[str] | None:
        found = re.compile(form, re.DOTALL).match(self._pattern, self._at)
        self._at = found.end() if found else self._at
        return found

    def _alternatives(self) -> _Part:
        """Up to the end of the group, which is also where any flags that are set inside it end."""
        branches: list[list[_Part]] = [[]]
        outer_flags, follows_repeat = self._flags, False
        while not self._take(r"(?=\))|\Z"):
            repeat = self._take(_REPEAT)
            if repeat and (follows_repeat or not branches[-1]):
                raise ValueError(f"{repeat[0]} has nothing to repeat")
            if repeat:
                branches[-1][-1] = _repeated(branches[-1][-1], repeat)
            elif self._take(r"\|"):
                branches.append([])
            else:
                branches[-1] += self._parts()
            follows_repeat = repeat is not None
        self._flags = outer_flags
        return _group(branches)

    def _parts(self) -> list[_Part]:
        if self._take(r"\("):
            return self._after_opening()
        if quoted := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
            return [_one_of(self._cased([(code, code)])) for code in map(ord, quoted[1])]
        if anchor := self._take(r"[$^]|\\[AzbB]"):
            anchors = _ANCHORS_OF_LINES if "m" in self._flags else _ANCHORS
            return [_Part(f"(?:{anchors[anchor[0]]})", anchor[0] == r"\B")]
        if self._take(r"\."):
            return [_one_of(sets.all_but([] if "s" in self._flags else [(10, 10)]))]
        if opening := self._take(r"\[(\^?)"):
            members = self._in_brackets()
            return [_one_of(sets.all_but(members) if opening[1] else members)]
        if (named := self._named_set()) is not None:
            return [_one_of(named)]
        code = self._character()
        return [_one_of(self._cased([(code, code)]))]

    def _after_opening(self) -> list[_Part]:
        outer_flags = self._flags
        if flags := self._take(r"\?([imsU]*)(?:-([imsU]+))?([:)])"):
            self._flags = outer_flags.union(flags[1]).difference(flags[2] or "")
            if flags[3] == ")":
                return []
        elif not self._take(r"\?P?<\w+>") and self._take(r"\?"):
            raise ValueError(
                "after (? RE2 takes only a name or the flags i, m, s and U. It has no look-around"
            )
        part = self._alternatives()
        if not self._take(r"\)"):
            raise ValueError("a ( has no )")
        self._flags = outer_flags
        return [part]

    def _in_brackets(self) -> CharacterSet:
        members: CharacterSet = []
        start = self._at
        # A ] that comes first is a member.
        while self._at == start or not self._take(r"\]"):
            if name := self._take(r"\[:(\^?)(.*?):\]"):
                members += self._cased(sets.by_ascii_name(name[2]), negated=bool(name[1]))
            elif (named := self._named_set()) is not None:
                members += named
            else:
                first = self._character()
                last = self._character() if self._take(r"-(?!\])") else first
                if last < first:
                    raise ValueError(f"the range {chr(first)}-{chr(last)} runs backwards")
                members += self._cased([(first, last)])
        return sets.joined(members)

    def _named_set(self) -> CharacterSet | None:
        if letter := self._take(r"\\([dswDSW])"):
            return self._cased(sets.by_letter(letter[1].lower()), negated=letter[1].isupper())
        if name := self._take(r"\\([pP])(?:\{(\^?)([^}]*)\}|(.))"):
            members = sets.by_unicode_name(name[4] or name[3])
            return self._cased(members, negated=(name[1] == "P") != bool(name[2]))
        return None

    def _cased(self, members: CharacterSet, negated: bool = False) -> CharacterSet:
        """Other cases are added first, so that `(?i)\\W` leaves out every case of a letter."""
        members = sets.in_any_case(members) if "i" in self._flags else members
        return sets.all_but(members) if negated else members

    def _character(self) -> int:
        if plain := self._take(r"([^\\])|\\([\x00-/:-@\[-`{-\x7f])"):
            return ord(plain[1] or plain[2])
        if control := self._take(r"\\([afnrtv])"):
            return ord(_CONTROLS[control[1]])
        if octal := self._take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(octal[1], 8)
        number = self._take(r"\\x(?:([0-9A-Fa-f]{2})|\{([0-9A-Fa-f]+)\})")
        if number and (code := int(number[1] or number[2], 16)) <= sets.LAST:
            return code
        escape = number[0] if number else self._pattern[self._at : self._at + 2]
        raise ValueError(f"{escape} is not supported" if escape else "a [ has no ]")
