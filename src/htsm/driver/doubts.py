"""Reasons to doubt a planned new object: that it is not wanted, or that it is not all that is wanted."""

import re

from htsm.driver.candidates import is_code
from htsm.driver.choices import CHANGING, Step, verbs_of
from htsm.driver.confirming import intent_of, is_spelt_out, second_opinion
from htsm.driver.forms import Form
from htsm.driver.moves import Move, Situation, overruled, unclear
from htsm.driver.wishes import wanted_kind
from htsm.driver.words import WORD, clauses, first_excerpt, is_negated, mentions, spoken, trimmed, words_of
from htsm.wire.message import Fields


def objection(step: Step, form: Form, values: Fields, text: str, situation: Situation) -> Move | None:
    """What becomes of the step if the second opinion, or for a kind with lookalikes the wish, is against it."""
    environment = situation.context.runtime.environment
    if is_spelt_out(environment, step, situation.request, spoken(step.kind), *values, *values.values()):
        return None
    opinion = second_opinion(situation.asker, environment, text, intent_of(step))
    asks_for_nothing = opinion[0] in ("leave", "thanks", "show")
    if form.declared.lookalikes and not (step.is_wished or asks_for_nothing):
        wanted = wanted_kind(situation.asker, environment, text)
        # A message can want several kinds, and the model names only one.
        if not any(each.sort == "create" and each.kind == wanted for each in situation.plan):
            return overruled(step, ("create", wanted) if wanted else ("other", ""), situation)
    if opinion in (intent_of(step), ("do", form.then)):
        return None
    if step.is_wished:
        # The plan may be only thanks, which get no reply, so a doubt must be spoken.
        return Move("other") if asks_for_nothing else unclear(step)
    return overruled(step, opinion, situation)


def is_declined(step: Step, text: str, situation: Situation) -> bool:
    """Amid an order number and an amount, a model overlooks a "not". So it is also shown that clause alone.

    A "don't" that is in the plan was not overlooked, and one beside a verb is about that verb.
    """
    if situation.has_a_dont:
        return False
    verbs = [
        verb for verb in verbs_of(situation.context.runtime.environment) if not mentions(step.kind, verb)
    ]
    about_it = [
        clause
        for clause in clauses(text)
        if mentions(clause, step.kind) and not any(mentions(clause, verb) for verb in verbs)
    ]
    if not about_it or about_it == [text] or not all(map(is_negated, about_it)):
        return False
    return situation.opinion(step, about_it[-1])[0] == "leave"


def only_for_a_verb(step: Step, title: str | None, situation: Situation) -> bool:
    """Whether the request first names this thing in asking for a verb on it, as in `Close the scanner ticket`."""
    name = set(trimmed(title or "", [step.kind]))
    clause = (
        first_excerpt(situation.request, True, lambda text: name <= set(words_of(text))) if name else None
    )
    if clause is None:
        return False
    beside = " ".join(word for word in words_of(clause) if word not in name)
    return any(
        other.sort == "do"
        and mentions(beside, other.verb)
        and set(trimmed(other.target, [step.kind])) <= name
        for other in situation.plan
    )


def passed_over(form: Form, values: Fields, earlier: list[Fields], situation: Situation) -> list[str]:
    """Codes that are like this object's, as a second order number is, and that no step of the plan can be for."""
    changing = [
        each for each in situation.plan if each.sort in (*CHANGING, "leave") and each.sort != "answer"
    ]
    if len(changing) > len(earlier) + 1:
        return []
    used = {str(value).casefold() for each in (values, *earlier) for value in each.values()}
    shapes = {_shape(str(values[name])) for name in form.needed if is_code(values.get(name))}
    codes = dict.fromkeys(filter(is_code, WORD.findall(situation.request)))
    return [code for code in codes if _shape(code) in shapes and code.casefold() not in used]


def _shape(code: str) -> str:
    """B-77 and TX-1904 have one shape. Codes of digits alone must also be of one length."""
    return "0" * len(code) if code.isdigit() else re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "A", code))
