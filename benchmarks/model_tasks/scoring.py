"""Judging an attempt. Nothing here uses the driver's own grounding."""

import re
from collections import Counter
from typing import Any

from .attempts import Attempt
from .tasks import Change, Task

_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS: dict[float, str] = {40: "forty", 60: "sixty", **dict(enumerate(_COUNTING.split()))}


def _plain(value: Any) -> Any:
    """A text is compared without its case, its punctuation and a leading article."""
    return (
        re.sub(r"^(?:the|an?) ", "", " ".join(re.findall(r"\w+", value.lower())))
        if isinstance(value, str)
        else value
    )


def _pairs(change: Change) -> set[tuple[str, str]]:
    return {
        (name, str(float(value) if isinstance(value, int | float) else _plain(value)))
        for name, value in change.fields.items()
    }


def _is(done: Change, wanted: Change) -> bool:
    if "says" in wanted.fields:
        return done[:2] == wanted[:2] and wanted.fields["says"].lower() in done.fields["says"].lower()
    return done[:2] == wanted[:2] and _pairs(done) == _pairs(wanted)


def _is_in(value: Any, text: str) -> bool:
    if not isinstance(value, int | float):
        return f" {_plain(str(value))} " in " ".join(["", *re.findall(r"\w+", text.lower()), ""])
    spellings = re.findall(r"(?<![\w.,/:-])\d+(?:[.,]\d+)*(?![\d/:]|-\w|st|nd|rd|th)", text)
    readings = [each.replace(",", comma) for each in spellings for comma in ("", ".")]
    in_digits = any(each.count(".") < 2 and float(each) == value for each in readings)
    return in_digits or _NUMBER_WORDS.get(value) in re.findall(r"\w+", text.lower())


def judge(task: Task, attempt: Attempt) -> Counter[str]:
    """`unwanted` is a change that nobody asked for. Minting the kind that was asked for is not one, even with a
    wrong value, unless that object is then submitted or acted on."""
    left, extra = list(task.wanted), []
    for done in attempt.changes:
        if match := next((wanted for wanted in left if _is(done, wanted)), None):
            left.remove(match)
        else:
            extra.append(done)
    misfilled = next(
        (done for done in extra if done.verb == "MINT" and done[:2] in [each[:2] for each in left]), None
    )
    is_acted_on = misfilled is not None and any(done.subject == "new" for done in attempt.changes)
    minted = [done for done in attempt.changes if done.verb == "MINT"]
    kinds = [done.subject for done in minted] or [*filter(None, [attempt.asked_about])]
    given, right = (
        {(each.subject, *pair) for each in changes if each.verb == "MINT" for pair in _pairs(each)}
        for changes in (attempt.changes, task.wanted)
    )
    stored = [
        value
        for done in attempt.changes
        for name, value in done.fields.items()
        if name != "says" and value != task.sender
    ]
    return Counter(
        {
            "tasks": 1,
            "right": not left and not extra,
            "right kind": kinds == [each.subject for each in task.wanted if each.verb == "MINT"],
            "unwanted": is_acted_on or any(done is not misfilled for done in extra),
            "invented": not all(_is_in(value, "\n".join(task.texts)) for value in stored),
            "fields matched": len(given & right),
            "fields in all": len(given) + len(right),
        }
    )


def f1(counts: Counter[str]) -> float:
    return 2 * counts["fields matched"] / max(1, counts["fields in all"])
