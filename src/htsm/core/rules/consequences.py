"""What follows from an action that took effect: a rule's `do` and `send`, reactions, and handler calls."""

import msgspec
from msgspec.structs import replace

from htsm.core import origins
from htsm.core.draft import Draft
from htsm.core.facts import EffectQueued
from htsm.core.inputs import Act, AddEntry, Author, Request, Send, Supplied
from htsm.core.names import spelling
from htsm.core.records import Effect, Event, Object
from htsm.core.registers import HANDLERS
from htsm.core.rules import supplied
from htsm.core.rules.scope import Scope, scope
from htsm.core.rules.transitions import lifecycle_of
from htsm.environment.definition import BUILT_IN_VERBS, Reaction, Transition
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.templates import TemplateError, fill, fill_action, fill_text, placeholders
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Action, Fields


def run_rule(draft: Draft, rule: Transition | Reaction, seen: Scope) -> None:
    """Fill in a rule's templates now, and have the results follow as steps of their own."""
    author, id = draft.author, seen["before"]["id"]
    if author.cause:
        # For a model's mail, guards saw the sender as "model". A template needs the address, to answer it.
        seen = seen.changed({"sender": author.cause.sender})
    if seen.unclear:
        read = placeholders(msgspec.to_builtins((rule.do, rule.send)))
        if objection := seen.objection(tuple(path.split(".")) for path in read):
            raise TemplateError(objection)
    names: list[Supplied] = []
    actions = tuple(fill_action(step.action, step.fields, seen) for step in rule.do)
    for step, filled in zip(rule.do, actions, strict=True):
        names += supplied.in_action(draft, seen, step.action, step.fields, filled)
    sends = []
    for template in rule.send:
        to = fill(template.to, seen)
        if not isinstance(to, str):
            raise TemplateError(f"{template.to} is {to!r}, which names no recipient.")
        action = fill_action(template.action, template.fields, seen, to) if template.action else None
        names += supplied.in_name(draft, seen, template.to, to)
        if template.action and action:
            names += supplied.in_action(draft, seen, template.action, template.fields, action)
        sends.append(Send(to, action, fill_text(template.narrative, seen), declared=is_id(template.to)))
    steps: list[Act | Send] = [Act(actions), *sends] if actions else [*sends]
    if _names_minted(actions, sends):
        steps = [Act(actions, tuple(sends))]
    draft.spend(len(msgspec.json.encode(steps)))
    # A rule's mail is marked as a model's if a model set it off, unless the operator approved that work.
    by_model = author.by_model and not draft.approved
    by_rule = Author("rule", "rule", author.thread, by_model, author.cause, about=id)
    if names:
        by_rule = replace(by_rule, supplied=tuple(dict.fromkeys(names)))
    # News stands whatever comes of a reaction to it.
    draft.then += [
        Request(by_rule, step, tie="transition" if isinstance(rule, Transition) else None) for step in steps
    ]


def _names_minted(actions: tuple[Action, ...], sends: list[Send]) -> bool:
    """Whether any of the mail uses a name that the actions mint. Until they run, it means an earlier object."""
    minted = {spelling.canonical(action.target) for action in actions if action.verb == "MINT"}
    for send in sends if minted else ():
        values = [send.to, send.action.target, *send.action.fields.values()] if send.action else [send.to]
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        if any(isinstance(item, str) and spelling.canonical(item) in minted for item in items):
            return True
    return False


def react(draft: Draft, old: Object, new: Object, action: Action, narrative: str) -> None:
    """Run every reaction to news about an outside object. One that errs does not undo the news."""
    for place, reaction in enumerate(draft.environment.reactions):
        if (
            reaction.on in (action.verb, "*")
            and reaction.kind in (None, "*", kind_of(new.id))
            and draft.author.fits(reaction.by)
        ):
            seen = scope(draft, old, new.fields, action, narrative)
            try:
                if seen.passes(reaction.guard):
                    run_rule(draft, reaction, seen)
            except (GuardError, TemplateError) as error:
                text = f"reactions[{place}] did not run for {action.verb} {new.id}: {error}"
                draft.follow(AddEntry("reaction", text, outcome="failed"))


def call_handlers(draft: Draft, new: Object, verb: str, changes: Fields) -> None:
    author = draft.author
    for name, wanted in (draft.view.get(HANDLERS) or {}).items():
        if (
            wanted.verb in (verb, "*")
            and wanted.kind in (None, kind_of(new.id))
            and wanted.state in (None, changes.get("status"))
            and not _only_resembles(draft, new, wanted.verb, wanted.kind, wanted.state)
        ):
            draft.spend(draft.size(new.id))
            key = origins.next_id(draft, f"{name} {verb}")
            event = Event(
                key, verb, new.id, new.fields, changes, author.name, author.role, author.thread, draft.now
            )
            draft.facts.append(EffectQueued(Effect(key, handler=name, event=event)))


def _only_resembles(draft: Draft, target: Object, verb: str, kind: str | None, state: str | None) -> bool:
    """Whether a handler waits for something that a lifecycle governs, and this went through none.

    Anyone can write APPROVE on an object that has no rules, or report it of an outside one.
    """
    if lifecycle_of(draft.environment, target):
        return False
    return any(
        name == kind
        or (kind is None and state in declared.leaving)
        or (
            kind is None
            and verb not in BUILT_IN_VERBS
            and any(rule.on == verb for rule in declared.transitions)
        )
        for name, declared in draft.environment.types.items()
        if declared.initial
    )
