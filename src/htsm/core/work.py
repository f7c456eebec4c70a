"""Trying one piece of work: it runs whole, is held, or is refused."""

from typing import Literal

from msgspec.structs import replace

from htsm.core import origins
from htsm.core.acting import ActionRunner, Approval, in_full
from htsm.core.draft import Draft
from htsm.core.holds import confirming, placing, releasing
from htsm.core.holds.explaining import explain
from htsm.core.holds.placing import MustWait, WorkHistory
from htsm.core.inputs import MAIN, Act, Arrive, Cause, Mint, Receive, Request, Send, Work
from htsm.core.mail import receiving
from htsm.core.mail.sending import CascadeSpent, notify, post, reply
from htsm.core.names import concepts
from htsm.core.names.grounding import Grounding, refuse_retired, resolve
from htsm.core.names.minting import enter_awaiting_thread
from htsm.core.outcome import Outcome, Refusal
from htsm.core.registers import ARRIVALS, OPEN_QUERIES
from htsm.core.rules import lifecycle
from htsm.errors import MessageError
from htsm.remedies import Advice, one_of, remedy
from htsm.text import brief
from htsm.wire.actions import check_action
from htsm.wire.ids import is_id, kind_of, matches
from htsm.wire.message import Action, Message

_NEVER = (
    "bad_action", "bad_message", "bad_name", "bad_value", "template_error", "too_large", "too_many_pointers",
    "unknown_field",
)  # fmt: skip
"""The refusals of a step that no later state can mend."""


def attempt(draft: Draft, work: Work, history: WorkHistory, optional: bool = False) -> Outcome:
    """Run the work, hold it or refuse it. Only work that runs leaves its changes in the draft.

    A rule's step is stalled instead of refused, unless it is `optional` or will take its transition down with it.
    """
    mark = draft.mark()
    try:
        try:
            if draft.veto:
                raise _vetoed(draft, draft.veto)
            return run(draft, work, history)
        except MustWait as wait:
            draft.undo(mark)
            hold, repeated = placing.place(draft, work, wait, history)
            outcome = explain(draft, hold, draft.author.role)
            return outcome.retold("This repeats a request that still waits. ") if repeated else outcome
    except Refusal as refusal:
        draft.undo(mark)
        code = refusal.outcome.code
        if isinstance(refusal, CascadeSpent):
            refusal.record(draft)
        if draft.author.role != "rule" or (draft.admitted and code in _NEVER):
            return refusal.outcome
        if optional:
            draft.tell(MAIN, f"A rule was refused: {refusal.outcome.text}")
            return refusal.outcome
        return replace(_stall(draft, work, refusal.outcome.text, history), code=code)


def run(draft: Draft, work: Work, history: WorkHistory) -> Outcome:
    """Raises MustWait or a Refusal, and then leaves the draft as far as the work had come."""
    if isinstance(work, Receive):
        return _apply_mail(draft, work.message, history)
    if isinstance(work, Send):
        return _send(draft, work, history)
    return _act(draft, work, history)


def _stall(draft: Draft, work: Work, why: str, history: WorkHistory) -> Outcome:
    """Nobody reads the answer to a rule, so its refusal goes to /pending and /inbox."""
    timed = draft.object(draft.author.about or "") if lifecycle.is_timer(work) else None
    outcome = explain(draft, placing.stall(draft, work, why, history, timed), "operator")
    if history.hold is None or history.hold.reason != "stalled":
        draft.tell(MAIN, f"A rule was refused. {outcome.text}")
    return outcome


def _vetoed(draft: Draft, veto: Outcome) -> Refusal:
    # A rule sees everything, so its refusal may tell of what the author cannot see.
    text = "It cannot go ahead, since a rule that follows from it could not be carried out."
    return Refusal(veto.code or "internal", text if draft.restricted else veto.text)


def _check(draft: Draft, action: Action) -> None:
    """Refuse an action from a rule's template if no message could carry it. Others were checked on arrival."""
    try:
        if draft.author.role == "rule":
            check_action(replace(action, target=draft.view.identity))
    except MessageError as error:
        raise Refusal("bad_action", str(error)) from None


def _done(lines: list[str], grounding: Grounding, id: str | None) -> Outcome:
    if len(lines) > 5:
        lines[5:] = [f"And {len(lines) - 5} more."]
    if grounding.notes:
        lines += grounding.notes[:5]
    return Outcome("done", " ".join(lines), None, id)


def _act(draft: Draft, work: Act | Mint, history: WorkHistory) -> Outcome:
    if isinstance(work, Act) and draft.author.role == "rule" and lifecycle.is_timer(work):
        return lifecycle.run_timer(draft, work)
    minting = isinstance(work, Mint)
    written = (work.action,) if isinstance(work, Mint) else work.actions
    kind, new = (work.kind, work.new) if isinstance(work, Mint) else (None, False)
    if isinstance(work, Mint) and work.any_thread and history.hold is None:
        enter_awaiting_thread(draft, work.action.target)
    grounding, actions = history.grounding(draft), ActionRunner(draft)
    for action in written:
        _check(draft, action)
        if action.verb in ("QUERY", "ERROR") and not minting:
            ways = one_of(
                remedy("status", id=action.target), remedy("send", id=action.target, action=action.verb)
            )
            raise Refusal("bad_action", Advice(f"{action.verb} is for mail. Use ", ways, "."))
    grounded = [grounding.action(action, kind=kind) for action in written]
    placing.require_ready(draft, grounding, history)
    for action in grounded:
        actions.apply(action, kind, new)
    placing.require_approved(draft, grounding, actions.approvals, history)
    if isinstance(work, Act) and work.then:
        tie: Literal["transition"] | None = "transition" if draft.admitted else None
        draft.then[:0] = [Request(draft.author, actions.with_minted_in(send), tie=tie) for send in work.then]
    return _done(actions.lines, grounding, next(iter(actions.touched), None))


def _send(draft: Draft, work: Send, history: WorkHistory) -> Outcome:
    author, grounding = draft.author, history.grounding(draft)
    # A rule may write about a retired object, since the transition that sends this may have retired it.
    grounding.allow_retired = author.role == "rule"
    if work.declared and not draft.object(work.to):
        draft.introduce(work.to, "cache", "named by a rule")
    action = work.action
    if action:
        _check(draft, action)
    asking = action is not None and action.verb == "QUERY"
    to = work.to if asking and _may_ask_after(draft, work.to) else grounding.reference(work.to)
    if action:
        action = grounding.action(
            replace(action, target=to) if action.target == work.to else action, local=False
        )
    # A QUERY is how held work gets released, so it must not queue behind that work.
    grounding.targets = [] if asking else [to]
    verb = action.verb if action else ""
    approvals = []
    if author.role == "model" and not _model_may_send(draft, to, verb):
        what = f"To {to}: {in_full(action) if action else ''} {work.narrative}".strip()
        subject = (to, verb, action.target, action.fields) if action else (to, work.narrative)
        approvals.append(Approval(f"send:{to}:{verb}", what, subject=subject))
    placing.require_ready(draft, grounding, history, approvals)
    placing.require_approved(draft, grounding, approvals, history)
    actions = (action,) if action else ()
    cause, reply_to = _in_answer_to(draft, to, work.reply_to)
    id = post(
        draft, to, actions, work.narrative,
        also=concepts.collect_concepts(draft, work.narrative, actions),
        cause=cause, reply_to=reply_to,
        by_model=author.role == "model" or author.by_model,
        awaited=verb != "ERROR" and (asking or reply_to is None),
        introduces=verb != "ERROR",
    )  # fmt: skip
    if action and asking and not draft.visible_object(action.target):
        draft.set_register(OPEN_QUERIES(action.target), id)
    return replace(_done([f"Sent {verb or 'a message'} to {to}."], grounding, to), message=id)


def _may_ask_after(draft: Draft, id: str) -> bool:
    """Whether an ID is unknown, and a route pattern says whom to ask about it."""
    routed = is_id(id) and any(matches(pattern, id) for pattern in draft.environment.routes)
    return routed and resolve(draft, id) is None


def _model_may_send(draft: Draft, to: str, verb: str) -> bool:
    allowed = (entry.rpartition(":") for entry in draft.config.model.send)
    return any((who == kind_of(to) or matches(who, to)) and what in (verb, "*") for who, _, what in allowed)


def _in_answer_to(draft: Draft, to: str, named: str | None) -> tuple[Cause | None, str | None]:
    """The cause of a send, and its `reply_to`. A message is named by its `id` or its number in /inbox."""
    if named is None:
        cause = draft.author.cause
        return cause, cause.id if cause and cause.sender == to else None
    arrival = draft.view.get(ARRIVALS(f"{to}:{named}"))
    numbered = named.isascii() and named.isdigit() and len(named) < 16
    mail = draft.view.mail(arrival.entry if arrival else int(named) if numbered else 0)
    if mail is None or (draft.restricted and mail.thread != draft.author.thread):
        why = f"No message {brief(named, 80)} has arrived. "
        raise Refusal("unknown_message", Advice(why, remedy("inbox", all=True), " lists them."))
    return mail.as_cause(), mail.id if mail.sender == to else None


def receive(draft: Draft, input: Arrive) -> Outcome:
    """A message's first arrival."""
    message = input.message
    if receiving.is_misrouted(draft, message):
        identity = draft.view.identity
        text = (
            f"Misrouted: it is addressed to {message.to}, which is not {identity} or one of its objects. "
            "Correct `to`, or put it in the right inbox."
        )
        return Outcome("refused", text, "misrouted")
    mark = draft.mark()
    try:
        if (entry := receiving.earlier_copy(draft, input)) is not None:
            return Outcome("done", f"A duplicate of entry {entry}; nothing changed.", "duplicate")
        if input.key:
            draft.origin = origins.of_request(draft, input.key, input.digest)
        if not input.is_notice:
            sender = receiving.introduce_sender(draft, message)
            mark = draft.mark()
            refuse_retired(sender)
            receiving.learn_header_ids(draft, message)
            if input.may_have_concepts:
                concepts.collect_concepts(draft, message.narrative, message.actions)
    except Refusal as refusal:
        draft.undo(mark)
        outcome = refusal.outcome
    else:
        outcome = attempt(draft, Receive(message), WorkHistory())
    if draft.author.role == "trusted" and draft.author.thread != MAIN and outcome.verdict != "refused":
        receiving.show_named(draft, message)
    if outcome.verdict != "refused" and draft.view.has_holds():
        releasing.vouch_for_news(draft, message)
    is_answer = (
        outcome.verdict == "done" and draft.view.has_holds() and confirming.take_answer(draft, message)
    )
    receiving.file_mail(draft, input, outcome.verdict, unread=not is_answer)
    if outcome.verdict != "done":
        notify(draft, message, outcome)
    return outcome


def _apply_mail(draft: Draft, message: Message, history: WorkHistory) -> Outcome:
    grounding, actions = history.grounding(draft), ActionRunner(draft, message.narrative)
    grounded = []
    for action in message.actions:
        grounded.append(action if action.verb in ("QUERY", "ERROR") else grounding.action(action))
    placing.require_ready(draft, grounding, history)
    answers: dict[str, Action] = {}
    asked: set[str] = set()
    for action in grounded:
        if action.verb == "QUERY":
            if action.target not in asked:
                asked.add(action.target)
                answer = receiving.answer_query(draft, action)
                answers[answer.target] = answer
            actions.lines.append(f"Answered a QUERY about {action.target}.")
        elif action.verb == "ERROR":
            receiving.end_holds_on_missing_id(draft, message, action)
            actions.lines.append(f"A notice about {action.target}: {brief(message.narrative) or 'ERROR'}")
        else:
            actions.apply(action)
    placing.require_approved(draft, grounding, actions.approvals, history)
    if message.narrative:
        receiving.link_narrative(
            draft, message, history.hold.entry if history.hold else draft.entry, list(actions.touched)
        )
    # Report the new state to another machine, which caches it, and to a sender who waited for approval.
    if history.approved or message.via == draft.view.identity or kind_of(message.sender) == "MACHINE":
        acted_on = (known for known in actions.touched.values() if known.memory == "inventory")
        answers |= {known.id: receiving.report(known) for known in acted_on}
    # The machine never reports to itself: that mail would be applied later, and put old values back.
    if answers and message.sender != draft.view.identity:
        reply(
            draft, message, tuple(answers.values()), "The operator approved this." if history.approved else ""
        )
    return _done(actions.lines or ["Noted."], grounding, next(iter(actions.touched), None))
