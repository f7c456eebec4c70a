"""From a step that asks for a new object to its command."""

from msgspec.structs import replace

from htsm.commands.builtin import naming
from htsm.commands.layout import fields_text
from htsm.commands.results import Result
from htsm.core.names.spelling import canonical
from htsm.core.records import Object
from htsm.core.rules.transitions import state_of
from htsm.core.turns import OpenForm
from htsm.driver.amounts import is_only_money
from htsm.driver.candidates import is_code
from htsm.driver.choices import Step
from htsm.driver.doubts import is_declined, objection, only_for_a_verb, passed_over
from htsm.driver.examples import title_field
from htsm.driver.forms import Form
from htsm.driver.grounding import Source
from htsm.driver.lookalikes import without_lookalikes
from htsm.driver.moves import Move, Situation, refused
from htsm.driver.words import first_excerpt, spoken, words_of
from htsm.environment.definition import ObjectType
from htsm.text import brief
from htsm.wire.ids import is_address, kind_of
from htsm.wire.message import Fields


def with_references(fields: Fields, declared: ObjectType, situation: Situation) -> Fields:
    """Where a field's type is a kind, the request's words become an ID, or a pointer if nothing has that name."""
    resolved = {}
    for name, value in fields.items():
        if name not in declared.references:
            resolved[name] = value
            continue
        sort = declared.fields[name]
        kind = sort if isinstance(sort, str) else sort[0]
        targets = [situation.find(words, [kind]) for words in ([value] if isinstance(sort, str) else value)]
        ids = [
            each.name if each.sort == "known" else canonical(each.name)
            for each in targets
            if each.sort == "unknown" or (each.sort == "known" and kind_of(each.name) == kind)
        ]
        if len(ids) == len(targets):
            resolved[name] = ids[0] if isinstance(sort, str) else ids
    return resolved


def grounded(form: Form, given: Fields, situation: Situation) -> Fields:
    types = {name: each.type for name, each in form.fields.items()} if form.declared.fields else {}
    offered = {
        name: value
        for name, value in given.items()
        if (name in types or not form.declared.fields)
        and not (form.wants_a_code(name) and is_only_money(str(value), situation.source))
    }
    return Source(situation.source, form.kind).fields(offered, types)


def new_object(step: Step, situation: Situation) -> Move | None:
    form = situation.form(step.kind)
    earlier = [values for kind, values in situation.progress.forms if kind == step.kind]
    has_parts = len(situation.plan) > 1
    # A model whose server enforces no schema may have filled in the form with its plan.
    title = title_field(form.declared)
    given = ({title: step.target} if title and step.target else {}) | step.fields
    is_filled = bool(given)
    if not is_filled:
        given = form.fill(situation.asker, situation.request, earlier)
    words = {
        name: value
        for name, value in grounded(form, given, situation).items()
        if not form.is_unlike_its_codes(name, value)
    }
    if earlier and not is_filled and not _is_another(form, words, earlier):
        return Move("other", remarks=passed_over(form, [*earlier, words], situation))
    text = (has_parts and _excerpt(words, situation)) or situation.request
    if instead := objection(step, form, words, text, situation):
        return instead
    if is_declined(step, text, situation):
        return Move("leave")
    if only_for_a_verb(step, words.get(title or ""), situation):
        return None
    kept = without_lookalikes(situation.asker, form, words, situation.request)
    remarks = {
        f"leave out {name}": f"I left out “{brief(value, 80)}”, which does not seem to be the {spoken(name)}."
        for name, value in words.items()
        if value not in kept.values()
    }
    remarks |= passed_over(form, [*earlier, words], situation)
    move = _recording(step, form, with_references(kept, form.declared, situation), situation)
    return replace(move, remarks=remarks)


def _recording(step: Step, form: Form, values: Fields, situation: Situation) -> Move:
    """Mint an object with these values, unless one is under way for them."""
    move = minting(form, values)
    twin = _twin(form, values, situation)
    if twin and form.missing(twin.fields) and twin.fields.get("status") == form.declared.initial:
        return replace(completing(form, twin.id, values, twin.fields), waits=situation.waits(form))
    if twin and not situation.repeats(move.command):
        return refused(
            step,
            "exists",
            f"{twin.id} is under way for that already, so no other was made.",
            suggestions=[twin.id],
        )
    return replace(move, waits=situation.waits(form))


def completing(form: Form, id: str, values: Fields, stored: Fields) -> Move:
    """Give a draft the values that it lacks, and the needed ones that differ."""
    new = {
        name: value
        for name, value in values.items()
        if name not in stored or (name in form.needed and not is_same(stored[name], value))
    }
    if not new:
        return Move("create", f"mint {form.kind}", result=Result(), form=OpenForm(form.kind, id, stored))
    line, command = f"do {id} UPDATE {fields_text(new)}", naming.DoCommand(id, "UPDATE", new)
    return Move("create", line, command, form=OpenForm(form.kind, id, new))


def minting(form: Form, values: Fields) -> Move:
    opened, missing = OpenForm(form.kind, None, values), form.missing(values)
    if missing and not (values and _can_take_later(form.declared, missing)):
        return Move("create", f"mint {form.kind}", result=Result(), form=opened)
    title = values.get(title_field(form.declared) or "")
    name = (
        canonical(brief(title, 120))
        if isinstance(title, str) and not is_address(title)
        else f"NEW_{form.kind}"
    )
    # A title may be used again for a new object.
    command = naming.MintCommand(name, values | form.given, form.kind, new=True)
    return Move(
        "create", f"mint {name} --kind {form.kind} {fields_text(command.fields)}", command, form=opened
    )


def _can_take_later(declared: ObjectType, names: list[str]) -> bool:
    is_editable = declared.editable is None or declared.initial in declared.editable
    return is_editable and set(names).isdisjoint(declared.fixed)


def _is_another(form: Form, values: Fields, earlier: list[Fields]) -> bool:
    """Whether a further form of one kind is about a further thing, and not the same one read again."""
    used = {str(value).casefold() for each in earlier for value in each.values()}
    fresh = [name for name, value in values.items() if str(value).casefold() not in used]
    keys = form.needed or [name for name in [title_field(form.declared)] if name in form.fields] or fresh
    texts = [name for name in keys if isinstance(values.get(name), str)]
    return any(name in fresh for name in texts or keys) and (bool(texts) or not form.missing(values))


def _excerpt(values: Fields, situation: Situation) -> str | None:
    """In a request of several parts, the part that gives the first of these values."""
    wanted = set(words_of(str(next(iter(values.values()), ""))))
    if not wanted or not any(step.sort in ("do", "set", "tell") for step in situation.plan):
        return None
    return first_excerpt(situation.request, True, lambda text: wanted <= set(words_of(text)))


def _twin(form: Form, values: Fields, situation: Situation) -> Object | None:
    """An object that is still under way and has these values. To write of it again is not to ask for a second."""
    declared = form.declared
    key = {name: values[name] for name in form.needed if name in values} or values
    # A code, such as an order number, says which thing it is for, whatever the other values are.
    codes = {name: value for name, value in key.items() if name in form.needed and is_code(value)}
    key = codes or key
    if not declared.initial or not any(isinstance(value, str) for value in key.values()):
        return None
    candidates = situation.candidates()
    with situation.context.reading() as view:
        for known in filter(
            None, (view.object(each.id) for each in candidates.all if kind_of(each.id) == form.kind)
        ):
            if declared.leaving.get(state_of(known)) and all(
                is_same(known.fields.get(name), value) for name, value in (key | form.given).items()
            ):
                return known
    return None


def is_same(one: object, other: object) -> bool:
    return (
        one.casefold() == other.casefold()
        if isinstance(one, str) and isinstance(other, str)
        else one == other
    )
