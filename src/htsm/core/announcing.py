"""Saying that something has begun to wait for the operator: to `config.notify`, and to handlers.

An announcement is a step of its own in the thread `main`, so that no confined reader is shown it.
"""

from collections.abc import Iterator

import msgspec

from htsm.core import effects
from htsm.core.configuring import NOT_IN_FORCE
from htsm.core.draft import Draft
from htsm.core.facts import EffectPostponed, EffectQueued, RegisterSet, WorkHeld
from htsm.core.inputs import MAIN, AddEntry, Announce, Arrive, Input
from htsm.core.mail.routes import NOTIFY
from htsm.core.mail.sending import post
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.phases import READY
from htsm.core.records import Effect, Event
from htsm.core.registers import BROKEN_FILE, HANDLERS, PHASE, BrokenFile
from htsm.core.sessions import SESSION_PHASES
from htsm.environment.urls import is_url, without_secrets
from htsm.text import brief, listed
from htsm.wire.compiler import timestamp
from htsm.wire.ids import is_address
from htsm.wire.message import Action

VERB = "WAITING"
SUBSCRIBED = "(waiting)"
"""Stands for the verb in such a handler's subscription. No action can have it, so no sender can forge the call."""


def _handlers(draft: Draft) -> list[str]:
    handlers = draft.view.get(HANDLERS)
    return [name for name, wanted in handlers.items() if wanted.verb == SUBSCRIBED] if handlers else []


def follow_with_announcements(draft: Draft, input: Input, outcome: Outcome) -> None:
    if draft.config.notify or _handlers(draft):
        for announcement in dict.fromkeys(_newly_waiting(draft, input, outcome)):
            draft.follow(announcement)


def _newly_waiting(draft: Draft, input: Input, outcome: Outcome) -> Iterator[Announce]:
    """The failure of an announcement is never announced, since that could go on for ever."""
    if isinstance(input, Arrive):
        verbs = [action.verb for action in input.message.actions[:2]]
        is_rejected = outcome.code == "misrouted" and verbs != [VERB]
    else:
        is_rejected = isinstance(input, AddEntry) and input.kind == "rejected"
    if is_rejected:
        yield Announce("rejected", brief(outcome.text, 300))
    for fact in draft.facts:
        if type(fact) is WorkHeld:
            hold, old = fact.hold, draft.view.hold(fact.hold.n)
            if hold.reason != "queue" and (old is None or old.reason != hold.reason):
                yield Announce(hold.reason, hold.summary, hold.n, hold.author.thread)
        elif type(fact) is EffectPostponed and (effect := draft.view.effect(fact.key)) and effect.n is None:
            if effect.event is None:
                sent = draft.view.sent(effect.key)
                is_announcement = sent and sent.author == "machine" and sent.summary.startswith(f"{VERB} ")
                if not (is_announcement or effect.to.startswith(NOTIFY)):
                    yield Announce(
                        "delivery", effects.describe(effect), fact.n, sent.thread if sent else MAIN
                    )
            elif effect.handler not in _handlers(draft):
                yield Announce("handler", effects.describe(effect), fact.n, effect.event.thread)
        elif type(fact) is RegisterSet and fact.key == BROKEN_FILE.key:
            if fact.value and not draft.view.get(BROKEN_FILE):
                yield Announce("environment", NOT_IN_FORCE, BrokenFile(*fact.value).n)
        elif type(fact) is RegisterSet and fact.value == READY:
            session = fact.key.removeprefix(SESSION_PHASES.prefix) if fact.key in SESSION_PHASES else None
            register = SESSION_PHASES(session) if session else PHASE
            if fact.key == register.key and draft.view.get(register) != READY:
                yield Announce(
                    "continue",
                    f"The session {session} has reoriented" if session else "The agent has reoriented",
                )


def announce(draft: Draft, input: Announce) -> Outcome:
    n, identity = input.n, draft.view.identity
    if n and input.kind != "environment" and not (draft.view.hold(n) or draft.view.failed_effect(n)):
        return NOTHING
    fields = {"n": n, "kind": input.kind, "thread": input.thread, "summary": input.summary}
    told = _handlers(draft)
    for name in told:
        key = draft.next_id()
        event = Event(key, VERB, identity, fields, {}, "machine", "rule", input.thread, draft.now)
        draft.facts.append(EffectQueued(Effect(key, handler=name, event=event)))
    what = f"{input.kind} {n}" if n else input.kind
    for place, target in enumerate(draft.config.notified):
        if is_address(target):
            command = f"/pending {n}" if n else "/pending"
            narrative = f"Something waits for the operator of {identity} ({what}). {command} shows it."
            post(draft, target, (Action(VERB, identity, fields),), narrative, introduces=False)
        else:
            payload = {
                "type": "waiting",
                "timestamp": timestamp(draft.now),
                "data": {"machine": identity} | fields,
            }
            text = msgspec.json.encode(payload).decode()
            draft.facts.append(EffectQueued(Effect(draft.next_id(), f"{NOTIFY}{place}", text=text)))
        told.append(without_secrets(target) if is_url(target) else target)
    return Outcome("done", f"Told {listed(told) or 'nobody'} what waits: {what}.")
