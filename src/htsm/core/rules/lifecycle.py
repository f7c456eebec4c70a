"""Applying an action to an inventory object within the rules of its kind."""

from typing import NamedTuple

from msgspec.structs import replace

from htsm.core import origins
from htsm.core.draft import Draft
from htsm.core.facts import ObjectChanged, TimerPassed
from htsm.core.inputs import Act, Work
from htsm.core.mail.sending import check_budget
from htsm.core.outcome import Outcome, Refusal
from htsm.core.records import Object
from htsm.core.registers import HANDLERS
from htsm.core.rules import consequences, timers
from htsm.core.rules.fields import checked
from htsm.core.rules.reading_back import ReadBack, read_back
from htsm.core.rules.scope import Scope, scope
from htsm.core.rules.transitions import TransitionChooser, is_editable, is_stranded, lifecycle_of, state_of
from htsm.environment.definition import ObjectType, Transition
from htsm.environment.expressions.field_types import same
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.templates import TemplateError
from htsm.remedies import Advice, Blank, remedy
from htsm.text import listed
from htsm.wire.ids import kind_of
from htsm.wire.message import MAX_MESSAGE, Action, Fields

TIMER_VERB = "AFTER"
"""The verb under which a timer's transition is recorded."""


class Applied(NamedTuple):
    new: Object
    to_approve: Transition | None = None
    to_confirm: ReadBack | None = None


def record_action(draft: Draft, old: Object, verb: str, fields: Fields, plain: bool = False) -> Object:
    """Record an action that is allowed, with its timers and handler calls. `plain` says that no rule sees it."""
    handled = bool(draft.view.get(HANDLERS))
    new = draft.change(old, ObjectChanged(old.id, verb, fields), reuse=plain and not handled)
    if fields and draft.size(old.id) > MAX_MESSAGE:
        raise Refusal(
            "too_large", f"The fields of {old.id} would pass 1 MiB. Store a path instead.", id=old.id
        )
    if ("status" in fields or new.retired) and (declared := lifecycle_of(draft.environment, new)):
        timers.schedule(draft, declared, new)
        if draft.origin and timers.next_after(draft, declared, new) is not None:
            origins.pass_to_timers(draft, new)
    if handled:
        consequences.call_handlers(draft, new, verb, fields)
    return new


def initial_fields(draft: Draft, kind: str, fields: Fields) -> Fields:
    declared = draft.environment.types.get(kind)
    if declared is None:
        return fields
    if draft.author.role != "rule" and not draft.author.fits(declared.mint):
        raise Refusal("forbidden", f"Minting a {kind} is for {listed(declared.mint or ['rules'], 'or')}.")
    if declared.initial is None:
        return checked(kind, declared, fields)
    if "status" in fields:
        raise Refusal(
            "bad_value", f"MINT cannot set status: a new {kind} is {declared.initial}. Leave it out."
        )
    return checked(kind, declared, fields) | {"status": declared.initial}


def apply(draft: Draft, old: Object, action: Action, narrative: str) -> Applied:
    kind = kind_of(old.id)
    declared = draft.environment.types.get(kind)
    if draft.author.role != "operator" and declared and declared.fixed:
        _check_fixed(declared, old, action.fields)
    if declared is None or declared.initial is None:
        fields = checked(kind, declared, action.fields) if declared else action.fields
        return Applied(record_action(draft, old, action.verb, fields, plain=True))

    chooser = TransitionChooser(draft.environment, declared, old, draft.author)
    fields = _without_status(chooser, kind, declared, action.fields) if action.fields else {}
    if is_stranded(declared, old):
        return Applied(_move_stranded(draft, chooser, declared, old, action, fields))

    # The rule sees each value as it will be stored.
    action = replace(action, fields=action.fields | fields) if fields else action
    seen = scope(draft, old, old.fields | fields if fields else old.fields, action, narrative)
    rule = _choose(draft, chooser, action, seen)
    to_approve = rule if rule and rule.approval else None
    to_confirm = read_back(draft, rule, old, fields, seen) if rule and rule.confirm else None
    if fields or rule is None:
        update = _check_edits(chooser, declared, old, action.verb, fields, rule, seen)
        if to_approve is None and update and update.approval:
            to_approve = update
        if to_confirm is None and update and update.confirm:
            to_confirm = read_back(draft, update, old, fields, seen)
    if rule is None:
        return Applied(record_action(draft, old, action.verb, fields), to_approve, to_confirm)
    return Applied(_fire(draft, old, rule, fields, seen.with_verb(rule.on or "")), to_approve, to_confirm)


def _changed(old: Object, fields: Fields) -> list[str]:
    return [
        name for name, value in fields.items() if name not in old.fields or not same(old.fields[name], value)
    ]


def _check_fixed(declared: ObjectType, old: Object, fields: Fields) -> None:
    # To a guard, a field named `price.amount` is a part of `price`, and the other way round.
    for name in _changed(old, fields):
        if any(
            f"{name}.".startswith(f"{fixed}.") or fixed.startswith(f"{name}.") for fixed in declared.fixed
        ):
            text = f"{name} is fixed: once {old.id} is minted, only the operator can change it. Leave it out."
            raise Refusal("fixed", text, id=old.id)


def _without_status(chooser: TransitionChooser, kind: str, declared: ObjectType, fields: Fields) -> Fields:
    """The action's fields as they are to be stored. A `status` among them only asks for a transition."""
    try:
        return checked(kind, declared, {name: value for name, value in fields.items() if name != "status"})
    except Refusal as refusal:
        raise chooser.refusal(refusal.outcome.code or "bad_value", refusal.outcome.text) from None


def _check_edits(
    chooser: TransitionChooser,
    declared: ObjectType,
    old: Object,
    verb: str,
    fields: Fields,
    rule: Transition | None,
    seen: Scope,
) -> Transition | None:
    """Refuse changes to fields that the state does not allow.

    Fields that are set along with another verb must also pass the rules for UPDATE, if there are any. This
    returns the one that allows them.
    """
    edits = [name for name in _changed(old, fields) if rule is None or name not in rule.sets]
    if (edits or (rule is None and verb == "UPDATE")) and not is_editable(declared, chooser.state):
        raise chooser.refusal("not_editable", f"{listed(edits) or 'Its fields'} cannot change now.")
    if edits and (rule is None or rule.on != "UPDATE") and chooser.has("UPDATE"):
        return chooser.by_verb("UPDATE", seen)
    return None


def _choose(draft: Draft, chooser: TransitionChooser, action: Action, seen: Scope) -> Transition | None:
    """The action's transition; None for a plain edit, or the operator's RETIRE."""
    wanted = action.fields.get("status", chooser.state)
    if action.verb == "UPDATE" and wanted != chooser.state:
        return chooser.by_state(wanted, seen)
    if action.verb == "UPDATE" and not chooser.has("UPDATE"):
        return None
    if action.verb == "RETIRE" and draft.author.role == "operator":
        rule = chooser.first("RETIRE", seen)
    else:
        rule = chooser.by_verb(action.verb, seen)
    leads_to = (rule and rule.to) or chooser.state
    if "status" in action.fields and wanted != leads_to:
        raise chooser.refusal(
            "bad_value", f"{action.verb} leads to {leads_to}, not {wanted}. Leave status out."
        )
    return rule


def _fire(draft: Draft, old: Object, rule: Transition, fields: Fields, seen: Scope) -> Object:
    if (rule.do or rule.send) and draft.author.cause and not draft.admitted:
        # Refuse now if the rule's mail would pass the hop limit. Otherwise a sender could choose `hops` so
        # that the state changes and the mail is never sent.
        check_budget(draft, draft.author.cause, f"{rule.on} {old.id} is refused, since its mail could not go")
    new = record_action(
        draft, old, rule.on or TIMER_VERB, fields | {"status": rule.to} if rule.to else fields
    )
    try:
        if rule.do or rule.send:
            consequences.run_rule(draft, rule, seen.changed({"self": new.fields | {"id": new.id}}))
    except TemplateError as error:
        text = f"{rule.on or 'Its timer'} cannot go ahead, and {old.id} stays {state_of(old)}: {error}"
        raise Refusal("template_error", text, id=old.id) from None
    return new


def _move_stranded(
    draft: Draft,
    chooser: TransitionChooser,
    declared: ObjectType,
    old: Object,
    action: Action,
    fields: Fields,
) -> Object:
    wanted = action.fields.get("status")
    if draft.author.role == "operator":
        if action.verb == "RETIRE":
            return record_action(draft, old, "RETIRE", fields)
        if action.verb == "UPDATE" and wanted in declared.all_states:
            return record_action(draft, old, "UPDATE", fields | {"status": wanted})
    move = remedy("do", id=old.id, verb="UPDATE", fields=Blank("status=STATE"))
    where = f"The operator can move it to {listed(declared.all_states, 'or')} with "
    raise chooser.refusal("stranded", Advice("The rules no longer have its state. ", where, move, "."))


def take_timer(draft: Draft, id: str) -> Act | None:
    """Mark an object's next timer as spent, and give the work that runs it."""
    old = draft.object(id)
    declared = lifecycle_of(draft.environment, old) if old else None
    after = timers.next_after(draft, declared, old) if old and declared else None
    if old is None or declared is None or after is None:
        return None
    draft.origin = origins.of_timer(draft, old, after)
    timers.schedule(draft, declared, draft.change(old, TimerPassed(id, after)))
    return Act((Action(TIMER_VERB, id, {"seconds": after, "since_entry": old.sources["status"][2]}),))


def is_timer(work: Work) -> bool:
    """Whether a rule's work is one that `take_timer` gave."""
    return (
        isinstance(work, Act)
        and work.actions[0].verb == TIMER_VERB
        and "since_entry" in work.actions[0].fields
    )


def run_timer(draft: Draft, work: Act) -> Outcome:
    """Fire the first timer of that length whose guard holds, unless the object has left its state since."""
    id, given = work.actions[0].target, work.actions[0].fields
    old = draft.object(id)
    declared = lifecycle_of(draft.environment, old) if old else None
    if old and declared and old.sources["status"][2] == given["since_entry"]:
        if draft.now < old.sources["status"][1] + given["seconds"] and timers.is_retimed(
            draft, old, given["seconds"]
        ):
            raise Refusal(
                "guard_error", f"The timer of {id} is not due yet at its new length. Retry it then.", id=id
            )
        seen = scope(draft, old, old.fields, Action(TIMER_VERB, id), "")
        try:
            for rule in timers.due_after(declared, old, given["seconds"]):
                if seen.passes(rule.guard):
                    new = _fire(draft, old, rule, {}, seen)
                    return Outcome("done", f"After {rule.after}, {id} is {state_of(new)}.", id=id)
        except GuardError as error:
            raise Refusal("guard_error", f"The timer of {id} did not fire: {error}", id=id) from None
    return Outcome("done", f"A timer of {id} fell due and changed nothing.", id=id)
