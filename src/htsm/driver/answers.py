"""Open forms: new objects that lack a needed field, and the later messages that complete them."""

from collections.abc import Sequence

from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.core.inputs import AddEntry
from htsm.core.registers import OPEN_FORMS
from htsm.core.turns import OpenForm
from htsm.driver.choices import Step
from htsm.driver.creating import completing, grounded, is_same, minting, with_references
from htsm.driver.forms import Form
from htsm.driver.grounding import Source
from htsm.driver.moves import Move, Situation
from htsm.driver.wishes import wanted_kind
from htsm.driver.words import FILLER, first_excerpt, mentions, spoken, words_of
from htsm.runtime.reading import StateView
from htsm.wire.message import Fields

_MOST_OPEN_FORMS = 8
_BARE = 2
"""A bare answer, such as `It was 30`, has at most this many words that are neither its values nor filler."""


def open_forms(view: StateView) -> list[OpenForm]:
    """The forms of the reader's thread that still wait for an answer, each with its values as they are now."""
    found = []
    for each in view.get(OPEN_FORMS(view.author.thread)) or ():
        known = view.object(each.id) if each.id else None
        declared = view.environment.types.get(each.kind)
        if declared and each.id is None:
            found.append(each)
        elif declared and known and not known.retired and known.fields.get("status") == declared.initial:
            found.append(replace(each, fields=known.fields))
    return found


def set_open(context: Context, kind: str, id: str | None, opened: OpenForm | None) -> None:
    """Put `opened` in the place of the thread's open form for this object."""
    register = OPEN_FORMS(context.author.thread)
    with context.reading() as view:
        before, live = view.get(register) or (), {(each.kind, each.id) for each in open_forms(view)}
    kept = [each for each in before if (each.kind, each.id) in live - {(kind, id), (kind, None)}]
    after = tuple([*kept, *filter(None, [opened])][-_MOST_OPEN_FORMS:])
    if after != before:
        text = f"A new {spoken(kind)} {'waits for an answer' if opened else 'waits no longer'}."
        context.submit(AddEntry("model", text, register.to(after or None)))


def call_off(context: Context) -> None:
    """After a message that is only a "don't", stop waiting for the answer to the last question."""
    with context.reading() as view:
        waiting = open_forms(view)
    for each in waiting[-1:]:
        set_open(context, each.kind, each.id, None)


def with_answer(context: Context, plan: list[Step]) -> list[Step]:
    """While a form is open, a request is first tried as its answer. The planning model is not told of the form."""
    with context.reading() as view:
        waiting = open_forms(view)
    return [Step("answer", kind=waiting[-1].kind), *plan] if waiting else plan


def after_answer(answer: Step, rest: Sequence[Step]) -> list[Step]:
    """The rest of a plan, without the steps that were the model's first readings of the same words."""
    rest = [step for step in rest if not step.is_wished]
    same = next(
        (step for step in rest if step.sort in ("set", "do", "show") or step.kind == answer.kind), None
    )
    return [step for step in rest if step is not same]


def answer(step: Step, situation: Situation) -> Move | None:
    """Take the request as the answer for an open form. None if it gives nothing that one waits for."""
    with situation.context.reading() as view:
        waiting = [each for each in reversed(open_forms(view)) if each.kind == step.kind]
    # Asked what the writer of a bare answer wants, a model can only guess.
    plan = [each for each in situation.plan if each.sort != "answer" and not each.is_wished]
    form, sorts = situation.form(step.kind), {each.sort for each in plan}
    waiting = [
        it for it in waiting if not any(_is_other_business(each, form, it, situation) for each in plan)
    ]
    if not waiting or ("leave" in sorts and sorts <= {"leave", "thanks", "other"}):
        return None
    filled = form.fill(situation.asker, situation.request, asked=form.missing(waiting[0].fields))
    words = grounded(form, filled, situation)
    values = with_references(words, form.declared, situation)
    suited = [each for each in waiting if _is_answered(form, each.fields, values)]
    if not suited:
        return None
    # The one that the answer names, or else the one that was last asked about.
    opened = max(
        suited, key=lambda each: sum(is_same(each.fields.get(name), values[name]) for name in values)
    )
    text = situation.request
    if "leave" in sorts:
        text = first_excerpt(text, False, lambda part: Source(part).fields(words, {}) == words) or text
    asked = form.missing(opened.fields)
    opinion, meaning = situation.opinion(Step("create", kind=step.kind), text, asked=asked)
    has_words = bool(_other_words(situation.request, form, words))
    if has_words and opinion in ("do", "create") and meaning not in (form.then, form.kind):
        return None
    if opinion == "leave" or (opinion == "show" and not _is_only_a_value(situation.request)):
        return None
    is_chat = opinion in ("thanks", "other") and sorts <= {"thanks", "other", "show"}
    if form.declared.lookalikes and has_words:
        # The wish tells a polite answer from small talk far better than the plan and the second opinion do.
        environment = situation.context.runtime.environment
        if wanted_kind(situation.asker, environment, text, form.kind, asked or form.needed) != form.kind:
            return None
    elif is_chat and not _is_bare(situation.request, form, words):
        return None
    move = (
        completing(form, opened.id, values, opened.fields)
        if opened.id
        else minting(form, opened.fields | values)
    )
    still_waits = opened.waits and not situation.asks_to_carry_on(form)
    return replace(move, sort="answer", waits=still_waits or situation.waits(form))


def _is_answered(form: Form, stored: Fields, values: Fields) -> bool:
    """Values that contradict a draft are about something else, unless it is complete and they mend a number."""
    differing = [
        name
        for name in form.needed
        if name in stored.keys() & values and not is_same(stored[name], values[name])
    ]
    if missing := form.missing(stored):
        return not differing and not values.keys().isdisjoint(missing)
    return bool(differing) and not any(isinstance(values[name], str) for name in differing)


def _other_words(request: str, form: Form, values: Fields) -> set[str]:
    own = set(words_of(" ".join(map(str, [*map(spoken, form.fields), *values.values()]))))
    return {word for word in words_of(request) if not any(map(str.isdigit, word))} - FILLER - own


def _is_bare(request: str, form: Form, values: Fields) -> bool:
    """With no question in view, a model takes a bare `B-77` for small talk."""
    has_digits = any(map(str.isdigit, request))
    return has_digits and "?" not in request and len(_other_words(request, form, values)) <= _BARE


def _is_only_a_value(request: str) -> bool:
    """`74.50`, with no word and no question mark, is no question, whatever a model takes it for."""
    return "?" not in request and all(any(map(str.isdigit, word)) for word in words_of(request))


def _is_other_business(step: Step, form: Form, opened: OpenForm, situation: Situation) -> bool:
    """Whether a step of the plan shows that the request's values are meant for something else."""
    if step.sort == "create":
        return step.kind != form.kind
    if step.sort == "do" and step.verb != form.then and mentions(situation.request, step.verb):
        return True
    if step.sort in ("set", "tell", "delegate"):
        target = situation.find(step.target, [])
        is_named = target.sort == "known" and bool(target.words)
        return (
            is_named
            and target.name != opened.id
            and not (step.sort == "set" and target.name == situation.sender)
        )
    return False
