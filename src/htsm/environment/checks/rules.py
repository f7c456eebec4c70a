"""Checks of what is inside a transition or a reaction: its guard, its templates and what they ask for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from htsm.environment.checks.values import check_fields, check_name, misfit, undeclared
from htsm.environment.definition import (
    FIELD_TYPES,
    DoTemplate,
    Environment,
    ObjectType,
    Reaction,
    SendTemplate,
    Transition,
)
from htsm.environment.expressions.field_types import fits
from htsm.environment.expressions.guard_syntax import MAPS, VARIABLES, references, shadowed
from htsm.environment.expressions.guards import READ, check_guard
from htsm.environment.expressions.templates import TemplateError, placeholders, split_action
from htsm.environment.problems import Finding, KeyPath, choose, shown
from htsm.environment.tools import Confirm
from htsm.wire.ids import is_address, is_id, is_name, kind_of

_ACTION_KEYS = ("verb", "target", "fields", "narrative")


class _RuleInContext(NamedTuple):
    """A rule, with its place in the file and the type that it belongs to."""

    rule: Transition | Reaction
    path: KeyPath
    kind: str = ""
    """Empty for a reaction: an outside object has whatever fields its owner reports."""
    object_type: ObjectType = ObjectType()


def check_rules(environment: Environment) -> Iterator[Finding]:
    rules = [_RuleInContext(reaction, ("reactions", at)) for at, reaction in enumerate(environment.reactions)]
    for kind, object_type in environment.types.items():
        for at, transition in enumerate(object_type.transitions):
            rules.append(_RuleInContext(transition, ("types", kind, "transitions", at), kind, object_type))
    for kind, guard in environment.read_guards.items():
        yield from _check_read(
            guard, _RuleInContext(Transition(), ("types", kind, "read"), kind, environment.types[kind])
        )
    for kind, object_type in environment.types.items():
        yield from _check_reply(_RuleInContext(Transition(), ("types", kind, "reply"), kind, object_type))
    for rule in rules:
        yield from _check_guard(rule)
        if isinstance(rule.rule, Transition) and rule.rule.otherwise:
            yield from _check_template(rule.rule.otherwise, (*rule.path, "else"), rule)
            if rule.rule.guard is None or rule.rule.on is None:
                yield Finding(
                    (*rule.path, "else"), "nobody is told this without an `on` and an `if`", "warning"
                )
        if isinstance(rule.rule, Transition) and isinstance(confirm := rule.rule.confirm, Confirm):
            yield from _check_template(confirm.ask, (*rule.path, "confirm", "ask"), rule)
            if isinstance(confirm.guard, str) and (cause := check_guard(confirm.guard)):
                yield Finding((*rule.path, "confirm", "if"), cause)
        for at, send in enumerate(rule.rule.send):
            yield from _check_send(send, (*rule.path, "send", at), rule)
        for at, do in enumerate(rule.rule.do):
            mistakes = list(_check_action(do.action, do.fields, (*rule.path, "do", at), rule))
            yield from mistakes or _check_do(do, (*rule.path, "do", at), rule, environment)


def _check_guard(rule: _RuleInContext) -> Iterator[Finding]:
    guard, path = rule.rule.guard, (*rule.path, "if")
    if guard is None:
        return
    if cause := check_guard(guard):
        yield Finding(path, cause)
        return
    bound = shadowed(guard)
    for reference in references(guard):
        if reference[0] not in bound and (cause := _never_set(reference, rule)):
            yield Finding(path, cause)


def _check_read(guard: str, rule: _RuleInContext) -> Iterator[Finding]:
    if cause := check_guard(guard, READ):
        yield Finding(rule.path, cause)
    elif "self" not in shadowed(guard):
        causes = (_never_set(reference, rule) for reference in references(guard, ("self",)))
        yield from (Finding(rule.path, cause) for cause in causes if cause)


def _check_reply(rule: _RuleInContext) -> Iterator[Finding]:
    reply = rule.object_type.reply
    mistakes = list(_check_template(reply, rule.path, rule))
    yield from mistakes
    for name in () if mistakes else placeholders(reply):
        if not name.startswith("self."):
            yield Finding(rule.path, f"{{{name}}}: a reply reads only the object; write one like {{self.id}}")


def _never_set(reference: tuple[str, ...], rule: _RuleInContext, in_template: bool = False) -> str | None:
    """Why a path that a guard or a template reads can never have a value. None if it may have one."""
    variable, *names = reference
    if variable not in VARIABLES:
        remedy = f"write {{self.{variable}}} for a field" if not names else choose(variable, VARIABLES)
        return f"{variable} is unknown; {remedy}"
    if not names:
        return None
    if variable not in MAPS:
        return f"{variable} is text and has no field {names[0]}; use {variable} alone"
    if variable == "action" and names[0] == "fields" and len(names) > 1:
        names = names[1:]
    elif names[0] in (_ACTION_KEYS if variable == "action" else ("id", "status")):
        return None
    declared = rule.object_type.fields
    if in_template and ".".join(names) in declared:
        names = [".".join(names)]
    name = names[0]
    if variable == "action" and isinstance(rule.rule, Transition) and rule.rule.after is not None:
        return f"a timer's action has no fields; write self.{name}"
    if declared and name not in declared and name != "status":
        return undeclared(name, rule.kind, rule.object_type)
    sort = declared.get(name, "object")
    sort = sort if isinstance(sort, str) else "list"
    if len(names) > 1 and sort != "object" and (sort != "list" or not names[1].isdigit()):
        what = "an ID" if is_name(sort) else f"of the type {sort}"
        return f"{variable}.{name} is {what} and has no field {names[1]}; use {variable}.{name} alone"
    return None


def _check_template(template: Any, path: KeyPath, rule: _RuleInContext) -> Iterator[Finding]:
    if isinstance(template, dict | list):
        for key, item in template.items() if isinstance(template, dict) else enumerate(template):
            yield from _check_template(item, (*path, key), rule)
        return
    try:
        names = placeholders(template)
    except TemplateError as error:
        yield Finding(path, str(error))
        return
    for name in names:
        if cause := _never_set(tuple(name.split(".")), rule, in_template=True):
            yield Finding(path, f"{{{name}}}: {cause}")
    if isinstance(template, str) and any(f"{{{{{name}." in template.replace("{{ ", "{{") for name in MAPS):
        yield Finding(path, "{{ and }} are plain braces; a placeholder has one pair: {self.id}", "warning")


def _check_action(
    action: str, fields: dict[str, Any], path: KeyPath, rule: _RuleInContext
) -> Iterator[Finding]:
    verb, target = split_action(action)
    yield from check_name(verb, (*path, "action"), "a verb")
    if "=" in target:
        yield Finding((*path, "action"), "an action here is VERB TARGET; put its fields under `fields`")
    elif target:
        yield from _check_target(target, (*path, "action"), rule)
    yield from check_fields(fields, (*path, "fields"))
    yield from _check_template(fields, (*path, "fields"), rule)


def _check_target(target: str, path: KeyPath, rule: _RuleInContext) -> Iterator[Finding]:
    if "{" in target or "}" in target:
        yield from _check_template(target, path, rule)
    elif not is_address(target):
        yield Finding(path, f"{shown(target)} is not an ID, a name or a placeholder like {{self.id}}")


def _check_send(send: SendTemplate, path: KeyPath, rule: _RuleInContext) -> Iterator[Finding]:
    yield from _check_target(send.to, (*path, "to"), rule)
    yield from _check_template(send.narrative, (*path, "narrative"), rule)
    if send.action is not None:
        yield from _check_action(send.action, send.fields, path, rule)
    elif send.fields:
        yield Finding((*path, "fields"), 'fields travel in an action; add one, like "action": "UPDATE"')
    elif not send.narrative.strip():
        yield Finding(path, "this message is empty; give it an `action` or a `narrative`")


def _check_do(
    do: DoTemplate, path: KeyPath, rule: _RuleInContext, environment: Environment
) -> Iterator[Finding]:
    """Report an action in a `do` list that the machine is certain to refuse."""
    verb, target = split_action(do.action)
    if not target:
        yield Finding((*path, "action"), f"the action needs a target, as in {verb} {{self.id}}")
        return
    kind = _kind_of_target(verb, target, rule, environment)
    if not (object_type := environment.types.get(kind)):
        return
    for name, value in do.fields.items():
        place, field_type = (*path, "fields", name), object_type.fields.get(name)
        if name == "status" and object_type.initial:
            if verb == "MINT":
                yield Finding(
                    place, f"MINT cannot set status; a {kind} starts {object_type.initial}", "error"
                )
        elif field_type is None:
            if object_type.fields:
                yield Finding(place, undeclared(name, kind, object_type), "error")
        elif field_type in FIELD_TYPES and not placeholders(value) and not fits(value, field_type):
            yield Finding(place, misfit(value, field_type), "error")
    if object_type.initial and verb not in ("MINT", "UPDATE", "QUERY", "ERROR"):
        candidates = [transition for transition in object_type.transitions if transition.on == verb]
        if not candidates:
            yield Finding((*path, "action"), f"{kind} has no transition on {verb}; add one", "error")
        elif all(transition.by is not None and "rule" not in transition.by for transition in candidates):
            cause = f'no transition of {kind} lets a rule {verb}; add "rule" to the `by` of one'
            yield Finding((*path, "action"), cause, "error")


def _kind_of_target(verb: str, target: str, rule: _RuleInContext, environment: Environment) -> str:
    """The kind of an action's target, or "" if that is not known until the rule runs."""
    if target == "{self.id}":
        return rule.kind
    if target.startswith("{self.") and target.endswith("}"):
        sort = rule.object_type.fields.get(target[6:-1], "")
        return sort if isinstance(sort, str) else ""
    if is_id(target):
        return kind_of(target)
    if verb != "MINT":
        return ""
    article, _, rest = target.partition("_")
    return rest if article in ("THE", "A", "AN", "NEW") and target not in environment.types else target
