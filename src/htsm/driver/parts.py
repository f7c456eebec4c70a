"""The parts of a request that asks for several things, and whether a plan has a step for each.

A small model loses its place in a long request: it drops the last part, or pairs a verb with another part's object.
It rarely errs on one part alone. Words only decide where the request is cut; each part's steps are the model's.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from htsm.driver.choices import CHANGING, Step, verbs_of, words_for
from htsm.driver.words import clauses, holds, spoken, trimmed, words_of
from htsm.environment.definition import Environment

_MOST_PARTS = 6
_LEAD_IN = frozenset(("also", "and", "finally", "first", "just", "next", "now", "please", "then"))
_REACHES = re.compile(
    r"""["“”„«»`:?]|(?<!\w)['‘]|n['’]t\b|\b(?:if|unless|when|once|until|after|before|not|never|or|called|saying)\b""",
    re.IGNORECASE,
)


def _opening(text: str, verbs: Sequence[str]) -> str | None:
    """The verb that a text opens with, as a command does."""
    words = words_of(text)
    words = words[next((at for at, word in enumerate(words) if word not in _LEAD_IN), 0) :]
    return next((verb for verb in verbs if words[: len(verb.split())] == verb.split()), None)


def parts_to_replan(environment: Environment, request: str, plan: Sequence[Step]) -> list[str]:
    """The request's parts, if the plan does not fit them. Otherwise none.

    Only a plain list of commands is cut. A question, a "don't", a condition, a quotation or a message to pass on may
    reach over what follows it, so with any of those the plan stands.
    """
    own = [spoken(verb) for verb in verbs_of(environment)]
    telling = [*words_for(environment, "tell"), "let"]
    verbs = [*own, *words_for(environment, "set"), *words_for(environment, "create"), *telling]
    parts = clauses(request)
    openings = [_opening(part, verbs) for part in parts]
    is_plain = all(openings) and not set(openings[:-1]) & set(telling) and not _REACHES.search(request)
    if not (is_plain and 1 < len(parts) <= _MOST_PARTS and all(step.sort in CHANGING for step in plan)):
        return []

    def is_for(step: Step, part: str) -> bool:
        if (verb := _opening(part, verbs)) not in own:
            return step.sort != "do" and all(name.isidentifier() for name in step.fields)
        name, words = trimmed(step.target, environment.types), words_of(part)
        names_another = holds(words_of(request), name) and not holds(words, name)
        is_bare = not trimmed(" ".join(word for word in words if word not in _LEAD_IN), [str(verb)])
        return spoken(step.verb) == verb and (is_bare or not names_another)

    types = environment.types
    carried_on = [Step("do", types[step.kind].then) for step in plan if step.kind in types]
    fits = all(any(is_for(step, part) for step in (*plan, *carried_on)) for part in parts)
    return [] if fits else parts


def in_context(step: Step, part: str) -> Step:
    """Shown only `pay it`, a model makes up a name for `it`. The word itself is grounded as the last object."""
    words, name = words_of(part), trimmed(step.target, step.fields)
    if step.sort in ("do", "set") and not {"it", "its"}.isdisjoint(words) and set(name).isdisjoint(words):
        return replace(step, target="it")
    return step
