"""One step: the state, a request, the time and some entropy in; facts out."""

from collections.abc import Callable
from typing import Any

from msgspec import convert, to_builtins
from msgspec.structs import replace

from htsm.core import configuring, effects, inputs, work
from htsm.core.draft import Draft, Entropy
from htsm.core.facts import DeadlineSet, MailRead, RegisterSet
from htsm.core.holds import ending, placing
from htsm.core.holds.placing import WorkHistory
from htsm.core.inputs import MAIN, Act, Mint, Request, Send
from htsm.core.mail.receiving import digest
from htsm.core.names import concepts, minting
from htsm.core.outcome import Decision, Outcome, Refusal
from htsm.core.phases import PHASE, require_working
from htsm.core.rules import lifecycle, timers
from htsm.core.view import View

_GATED = (Act, Mint, Send, inputs.Bind, inputs.AddSpawnedMachine, inputs.AddConcept)


def decide(view: View, request: Request, now: float, entropy: Entropy) -> Decision:
    draft = Draft(view, request.author, now, entropy)
    try:
        # The command was let through before it had the lock, and a compaction may have come between.
        if request.author.role == "model" and isinstance(request.input, _GATED):
            require_working(view.register(PHASE))
        outcome = _once(draft, request) if request.key else _dispatch(draft, request.input, None)
    except Refusal as refusal:
        return Decision(refusal.outcome, request.author, [], [])
    return Decision(outcome, draft.author, draft.facts, draft.then)


def _dispatch(draft: Draft, input: inputs.Input, key: str | None) -> Outcome:
    if not isinstance(input, Act | Mint | Send):
        return _HANDLERS[type(input)](draft, input)
    outcome = work.attempt(draft, input, WorkHistory(key=key))
    # A rule has nobody to read its answer. A stopped cascade has its own record.
    if draft.author.role == "rule" and outcome.verdict == "refused" and "cascade" not in (outcome.code or ""):
        draft.tell(MAIN, f"A rule was refused: {outcome.text}")
    return outcome


def _once(draft: Draft, request: Request) -> Outcome:
    """Run a request that has a key, unless it has run before."""
    key, content = f"key:{request.author.key}:{request.key}", digest(request.input)
    first = draft.view.register(key)
    if first is None:
        outcome = _dispatch(draft, request.input, key)
        if outcome.verdict != "refused":
            draft.facts.append(RegisterSet(key, [content, to_builtins(outcome)]))
        return outcome
    if first[0] != content:
        raise Refusal(
            "key_reused", f"The key {request.key} was used for something else. Give this a new key."
        )
    outcome = convert(first[1], Outcome)
    return replace(outcome, text=f"{outcome.text} (From the first use of this key; nothing was done again.)")


def _due(draft: Draft, input: inputs.FireDeadline) -> Outcome:
    draft.facts.append(DeadlineSet(input.key, None))
    if input.key.startswith(timers.PREFIX):
        return lifecycle.fire_timer(draft, input.key.removeprefix(timers.PREFIX))
    n = int(input.key.removeprefix(placing.PREFIX))
    return ending.drop(draft, inputs.DropHold(n, "expired", f"it expired after {draft.config.hold_ttl}"))


def _read(draft: Draft, input: inputs.MarkRead) -> Outcome:
    draft.facts.append(MailRead(input.mail))
    return Outcome("done", f"Read {len(input.mail)} of the inbox.")


def _record(draft: Draft, input: inputs.AddEntry) -> Outcome:
    draft.facts += [RegisterSet(key, value) for key, value in input.registers.items()]
    return Outcome(input.outcome, input.text, None if input.outcome == "done" else input.kind)


def _halt(draft: Draft, input: inputs.StopCascade) -> Outcome:
    draft.tell(MAIN, input.reason)
    return Outcome("failed", input.reason, "cascade_limit")


_HANDLERS: dict[type, Callable[[Draft, Any], Outcome]] = {
    inputs.Receive: work.receive,
    inputs.Bind: minting.bind,
    inputs.Route: minting.route,
    inputs.AddSpawnedMachine: minting.add_spawned_machine,
    inputs.AddConcept: concepts.add_concept,
    inputs.Approve: ending.approve,
    inputs.Deny: ending.deny,
    inputs.ReleaseHold: ending.release,
    inputs.DropHold: ending.drop,
    inputs.RetryEffect: effects.retry,
    inputs.RecordAttempts: effects.record_attempts,
    inputs.Subscribe: effects.subscribe,
    inputs.Configure: configuring.configure,
    inputs.FireDeadline: _due,
    inputs.MarkRead: _read,
    inputs.AddEntry: _record,
    inputs.StopCascade: _halt,
}
