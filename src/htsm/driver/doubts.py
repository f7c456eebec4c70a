"""Reasons to doubt a planned new object: that it is not wanted, or that it is not all that is wanted."""

import re

from htsm.driver.candidates import is_code
from htsm.driver.choices import Step, verbs_of
from htsm.driver.confirming import intent_of, is_spelt_out, second_opinion
from htsm.driver.forms import Form
from htsm.driver.moves import Move, Situation, overruled, unclear
from htsm.driver.wishes import wanted_kind
from htsm.driver.words import WORD, clauses, first_excerpt, is_negated, mentions, spoken, trimmed, words_of
from htsm.text import brief, listed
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
        # Thanks get no reply, so beside them a doubt must be spoken.
        is_silent = all(each.is_wished or each.sort in ("thanks", "answer") for each in situation.plan)
        return Move("other") if opinion[0] in ("leave", "show") and not is_silent else unclear(step)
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


def passed_over(form: Form, filled: list[Fields], situation: Situation) -> dict[str, str]:
    """A remark on the codes, such as a second order number, that are like those in the `filled` forms and that
    no step is for. It is made with the plan's last form of the kind.
    """
    if sum(each.sort == "create" and each.kind == form.kind for each in situation.plan) > len(filled):
        return {}
    taken = [str(value) for each in filled for value in each.values()]
    taken += [
        f"{each.target} {each.text} {list(each.fields.values())}"
        for each in situation.plan
        if each.sort != "create"
    ]
    taken += filter(is_negated, clauses(situation.request)) if situation.has_a_dont else ()
    used = set(words_of(" ".join(taken)))
    shapes = {_shape(str(each[name])) for each in filled for name in form.needed if is_code(each.get(name))}
    codes = dict.fromkeys(filter(is_code, WORD.findall(situation.request)))
    left = brief(listed([code for code in codes if _shape(code) in shapes and code.lower() not in used]), 80)
    text = f"I have done nothing about {left}. If you want that too, ask for it by itself."
    return {f"pass over {left}": text} if left else {}


def _shape(code: str) -> str:
    """B-77 and TX-1904 have one shape. Codes of digits alone must also be of one length."""
    return "0" * len(code) if code.isdigit() else re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "A", code))
