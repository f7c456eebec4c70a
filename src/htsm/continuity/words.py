"""Comparing sentences by their words. Deterministic, so a packet depends on the state alone."""

import re
import unicodedata

_COMMON = frozenset(
    """a about after all also an and any are as at be because been before but by can could did do does for
    from had has have how if in instead into is it its just make may more must no not of on once one only or
    our should so some than that the their them then there these they this to too try trying up use used uses
    using via was we were what when where which while why will with would you""".split()  # noqa: SIM905
)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese put no spaces between words, so pairs of characters serve as their terms."""
_WORD = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ions?|ies|ied|ed|es|(?<!s)s|(?<!p)ly|e|(?<![aeou])y)$")
_LABEL = re.compile(r"^[a-z_]+: (?=.*; [a-z_]+: )")
"""The first key of an entry that a person wrote as `name:` and `reason:`."""
_LEAVING = re.compile(r"\b(?:delete|remove|replace|revert|undo|drop|instead|without|rather)\b")
_REASON = re.compile(r" [—–-]+ |[:;,.] | \(| because | since ")


def bare(text: str) -> str:
    """The letters and digits alone, in one case. Text that has none keeps its symbols."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LNM") or "".join(folded.split())


def terms(text: str) -> set[str]:
    """The stems of all but the commonest words. Each is a prefix of its word, so it can be searched for."""
    found: set[str] = set()
    for unspaced, word in _WORD.findall(text.lower()):
        if unspaced:
            found.update(unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1)))
        elif word not in _COMMON:
            stem = _ENDING.sub("", word)
            found.add(stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] and stem.isalpha() else stem)
    return found


def resembles(subgoal: str, rejected_path: str) -> bool:
    """Whether most of the terms of either text are in the other.

    A rejected path is often followed by a reason, whose words would hide a match. So it is also compared
    without that.
    """
    wanted = terms(subgoal)
    for part in (terms(rejected_path), terms(_REASON.split(_LABEL.sub("", rejected_path))[0])):
        shared, smaller = len(wanted & part), min(len(wanted), len(part))
        if shared and shared >= 0.6 * smaller:
            return True
    return bare(subgoal) == bare(rejected_path)


def restates(action: str, path: str) -> bool:
    """Whether an action goes on with a path. One that only names it in order to leave it does not."""
    leaving = set(_LEAVING.findall(action.lower())) - set(_LEAVING.findall(path.lower()))
    return not leaving and resembles(action, path)


def repeats(one: set[str], other: set[str]) -> bool:
    """Whether two sets of terms say much the same."""
    return bool(one) and len(one & other) >= 0.8 * len(one | other)
