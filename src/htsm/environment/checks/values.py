"""Values of the right JSON type that a machine still cannot use. Needs neither CEL nor templates."""

import re
from collections.abc import Iterator
from typing import Any

from htsm.environment.checks.config import check_config, check_duration, check_pattern, check_route
from htsm.environment.definition import (
    FIELD_TYPES,
    ROLES,
    Environment,
    FieldType,
    ObjectType,
    Reaction,
    Transition,
)
from htsm.environment.expressions.field_types import described, fits, is_sound
from htsm.environment.problems import Finding, KeyPath, choose, shown
from htsm.errors import MessageError
from htsm.text import nearest
from htsm.wire.actions import check_action
from htsm.wire.ids import is_id, is_name, kind_of
from htsm.wire.message import Action, Fields

NO_TRANSITION = {
    "MINT": "use `mint` to say who may mint, and `initial` for the first state",
    "QUERY": "a query changes nothing; choose another verb",
    "ERROR": "a notice changes nothing; choose another verb",
}


def check_values(environment: Environment) -> Iterator[Finding]:
    if environment.id is not None:
        yield from _check_id(environment.id, ("id",), "MACHINE#desk01")
    for pattern, route in environment.routes.items():
        yield from check_pattern(pattern, ("routes", pattern))
        yield from check_route(route, ("routes", pattern))
    for seed, fields in environment.inventory.items():
        yield from _check_id(seed, ("inventory", seed), "TASK#4fA92b")
        yield from check_fields(fields, ("inventory", seed))
        if object_type := environment.types.get(kind_of(seed)):
            yield from _check_seed(kind_of(seed), object_type, fields, ("inventory", seed))
    for kind, object_type in environment.types.items():
        yield from check_name(kind, ("types", kind), "a kind")
        yield from _check_type(object_type, ("types", kind))
    for at, reaction in enumerate(environment.reactions):
        yield from _check_reaction(reaction, ("reactions", at))
    yield from check_config(environment.config)


def check_name(text: str, path: KeyPath, what: str) -> Iterator[Finding]:
    if not is_name(text):
        capitals = "_".join(text.upper().replace("-", " ").split())
        remedy = f"write {capitals}" if is_name(capitals) else "write one word of A-Z, 0-9 and _"
        yield Finding(path, f"{shown(text)} is not {what}; {remedy}")


def check_fields(fields: Fields, path: KeyPath) -> Iterator[Finding]:
    """Report the fields whose name or value could not be written in a message."""
    for name, value in fields.items():
        try:
            check_action(Action("UPDATE", "THING", {name: value}))
        except MessageError as error:
            yield Finding((*path, name), f"{error.cause}. {error.remedy}")


def undeclared(name: str, kind: str, object_type: ObjectType) -> str:
    return f"{kind} declares no field {shown(name)}; {choose(name, object_type.fields)}"


def misfit(value: Any, field_type: FieldType) -> str:
    plain = field_type in FIELD_TYPES and field_type != "timestamp"
    wanted = f"a value of the type {field_type}" if plain else described(field_type)
    return f"{shown(value)} does not fit the field; give {wanted}"


def _check_id(text: str, path: KeyPath, example: str) -> Iterator[Finding]:
    if not is_id(text):
        yield Finding(path, f"{shown(text)} is not an ID; write KIND#key, like {example}")


def _check_seed(kind: str, object_type: ObjectType, fields: Fields, path: KeyPath) -> Iterator[Finding]:
    for name, value in fields.items():
        if name == "status" and object_type.initial:
            if value not in (states := object_type.all_states):
                yield Finding(
                    (*path, name), f"{kind} has no state {shown(value)}; {choose(str(value), states)}"
                )
        elif name in object_type.fields:
            field_type = object_type.fields[name]
            if is_sound(field_type) and not fits(value, field_type):
                yield Finding((*path, name), misfit(value, field_type))
        elif object_type.fields:
            yield Finding((*path, name), undeclared(name, kind, object_type))


def _check_type(object_type: ObjectType, path: KeyPath) -> Iterator[Finding]:
    yield from check_fields(dict.fromkeys(object_type.fields), (*path, "fields"))
    for name, field_type in object_type.fields.items():
        if name == "status" and object_type.initial is not None:
            yield Finding(
                (*path, "fields", name), "status is the state of a type with `initial`; remove it here"
            )
        elif not isinstance(field_type, str):
            if not is_sound(field_type):
                yield Finding((*path, "fields", name), 'a list of references names one kind, like ["ITEM"]')
        elif not is_sound(field_type):
            cause = f"{shown(field_type)} is not a field type or a kind in capitals"
            yield Finding((*path, "fields", name), f"{cause}; {choose(field_type, FIELD_TYPES)}")
    for at, name in enumerate(object_type.fixed):
        if name == "status" and object_type.initial:
            yield Finding((*path, "fixed", at), "the state changes by transitions; give those a `by` instead")
        elif object_type.fields and name not in object_type.fields:
            yield Finding((*path, "fixed", at), undeclared(name, str(path[-1]), object_type))
    if object_type.initial is None:
        for key in ("transitions", "states", "editable"):
            if getattr(object_type, key):
                yield Finding((*path, "initial"), f"`{key}` needs a first state; add `initial`")
                break
    for state, place in named_states(object_type, path):
        if not state.strip() or state == "*":
            remedy = 'name one; for every state write "from": "*", and to stay leave out `to`'
            yield Finding(place, f"{shown(state)} is not a state; {remedy}")
        elif state != state.strip() or not state.isprintable():
            yield Finding(place, f"the state {shown(state)} holds stray spaces or hidden marks; remove them")
        elif object_type.states and state not in object_type.states:
            yield Finding(place, f"unknown state {shown(state)}; {choose(state, object_type.states)}")
    yield from _check_wording(object_type, path)
    yield from _check_lookalikes(object_type, path)
    yield from _check_authors(object_type.mint, (*path, "mint"))
    for at, transition in enumerate(object_type.transitions):
        yield from _check_transition(transition, (*path, "transitions", at))


def _check_lookalikes(object_type: ObjectType, path: KeyPath) -> Iterator[Finding]:
    for name, field in object_type.described_fields.items():
        place = (*path, "fields", name, "lookalikes")
        if field.lookalikes and field.type != "string":
            yield Finding(place, "only a string field has lookalikes; remove them")
        elif field.lookalikes and not any(name in example.fields for example in object_type.examples):
            yield Finding(place, "a model must see a right value too; add an example that gives this field")
        yield from _check_samples(field.lookalikes, place, "field", name, '"state": ["Oregon"]')
    place = (*path, "lookalikes")
    if object_type.lookalikes and not object_type.examples:
        yield Finding(place, "a model must see requests for this kind too; add `examples`")
    requests = {example.text.strip().casefold() for example in object_type.examples}
    for sort, samples in object_type.lookalikes.items():
        if not requests.isdisjoint(text.strip().casefold() for text in samples):
            yield Finding((*place, sort), "one of these is among the `examples` too; keep it in one place")
    like = '"invoice": ["Please send me the bill"]'
    yield from _check_samples(object_type.lookalikes, place, "kind", str(path[-1]), like)


def _check_samples(
    lookalikes: dict[str, tuple[str, ...]], place: KeyPath, what: str, name: str, like: str
) -> Iterator[Finding]:
    for sort, samples in lookalikes.items():
        if not (samples and all(text.strip() for text in (sort, *samples))):
            yield Finding((*place, sort), f"name a sort and give a sample, like {like}")
        elif re.findall(r"[^\W_]+", sort.lower()) == re.findall(r"[^\W_]+", name.lower()):
            yield Finding((*place, sort), f"that is the {what} itself; name what may be mistaken for it")


def _check_wording(object_type: ObjectType, path: KeyPath) -> Iterator[Finding]:
    """Check `examples`, `then` and the states of `reply`."""
    for at, example in enumerate(object_type.examples):
        place = (*path, "examples", at)
        if not example.text.strip():
            yield Finding((*place, "text"), "the example is empty; write a request as someone would")
        for name, value in example.fields.items():
            field_type = object_type.fields.get(name)
            if field_type is None:
                if object_type.fields:
                    yield Finding((*place, "fields", name), undeclared(name, str(path[-1]), object_type))
            # For a reference, an example gives the words that name the object.
            elif field_type in FIELD_TYPES and not fits(value, field_type):
                yield Finding((*place, "fields", name), misfit(value, field_type))
    first_verbs = object_type.leaving.get(object_type.initial or "", {})
    if object_type.then not in ("", ObjectType().then, *first_verbs):
        remedy = choose(object_type.then, first_verbs) if first_verbs else "remove `then`"
        yield Finding((*path, "then"), f"a new one does not allow {shown(object_type.then)}; {remedy}")
    for state in object_type.reply if isinstance(object_type.reply, dict) else ():
        if state not in object_type.all_states:
            remedy = choose(state, object_type.all_states) if object_type.initial else "give one template"
            yield Finding((*path, "reply", state), f"unknown state {shown(state)}; {remedy}")


def named_states(object_type: ObjectType, path: KeyPath) -> Iterator[tuple[str, KeyPath]]:
    """Each mention of a state, with its place."""
    if object_type.initial is not None:
        yield object_type.initial, (*path, "initial")
    for at, state in enumerate(object_type.states):
        yield state, (*path, "states", at)
    for at, transition in enumerate(object_type.transitions):
        place = (*path, "transitions", at)
        for item, state in enumerate(transition.sources):
            yield state, (*place, "from") if isinstance(transition.source, str) else (*place, "from", item)
        if transition.to is not None:
            yield transition.to, (*place, "to")
    for at, state in enumerate(object_type.editable or ()):
        yield state, (*path, "editable", at)


def _check_transition(transition: Transition, path: KeyPath) -> Iterator[Finding]:
    if (transition.on is None) == (transition.after is None):
        yield Finding(path, "a transition needs exactly one of `on` (a verb) and `after` (a duration)")
    elif transition.after is not None:
        yield from check_duration(transition.after, (*path, "after"))
        if transition.to is None and not transition.send and not transition.do:
            yield Finding(path, "this timer does nothing; give it `to`, `do` or `send`")
        if transition.by is not None:
            yield Finding((*path, "by"), "a timer has no author; remove `by`")
        if transition.confirm:
            yield Finding((*path, "confirm"), "a timer cannot wait for a yes; let it `do` a verb that does")
        if transition.approval:
            yield Finding(
                (*path, "approval"), "a timer cannot wait for approval; let it `do` a verb that does"
            )
    elif transition.on in NO_TRANSITION:
        yield Finding((*path, "on"), f"{transition.on} takes no transition; {NO_TRANSITION[transition.on]}")
    elif transition.on is not None:
        yield from check_name(transition.on, (*path, "on"), "a verb")
    if transition.source in ("", ()):
        # An empty `from` would be run as "every state", the opposite of what its author wrote.
        yield Finding((*path, "from"), 'names no state; name one, or write "*" for every state')
    yield from _check_authors(transition.by, (*path, "by"))


def _check_reaction(reaction: Reaction, path: KeyPath) -> Iterator[Finding]:
    if reaction.on != "*":
        yield from check_name(reaction.on, (*path, "on"), "a verb or *")
    if reaction.kind is not None and reaction.kind != "*":
        yield from check_name(reaction.kind, (*path, "kind"), "a kind")
    yield from _check_authors(reaction.by, (*path, "by"))


def _check_authors(authors: tuple[str, ...] | None, path: KeyPath) -> Iterator[Finding]:
    for at, author in enumerate(authors or ()):
        if author in ROLES:
            continue
        for finding in check_pattern(author, (*path, at)):
            if "#" in author or "*" in author:
                yield finding
            elif guess := nearest(author, ROLES):
                yield Finding(finding.path, f"unknown role {shown(author)}; did you mean {shown(guess)}?")
            else:
                remedy = f"choose from {', '.join(ROLES)}, or give an ID or a pattern like CUSTOMER#*"
                yield Finding(finding.path, f"unknown role {shown(author)}; {remedy}")
