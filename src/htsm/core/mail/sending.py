"""Compiling outgoing mail: what an author sends, the machine's replies, and its notices."""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from htsm.core import origins
from htsm.core.draft import Draft
from htsm.core.facts import EffectQueued, MailCompiled
from htsm.core.inputs import MAIN, Cause, StopCascade
from htsm.core.mail.routes import is_known_machine, is_trusted
from htsm.core.outcome import Outcome, Refusal
from htsm.core.readers import Reader, ReaderView
from htsm.core.records import Effect, SentMail
from htsm.core.registers import CASCADE_SIZES, LARGE_ANSWERS, Register
from htsm.errors import MessageError
from htsm.text import brief
from htsm.wire.actions import format_action
from htsm.wire.compiler import compile_message, timestamp
from htsm.wire.ids import find_ids, is_address, is_id
from htsm.wire.message import MAX_MESSAGE, Action, Message

_STOPPED = -1
_ASK_FOR_LESS = "The answer is too large to send. Ask for less."
_LARGE_ANSWER, _LARGE_ANSWERS, _LARGE_ANSWERS_EVERY = 16 << 10, 16 << 20, 3600.0
"""An answer to an untrusted sender counts as large beyond the first size. It gets the second's worth an hour."""
_REFS = 200
"""The most IDs to list in `refs`, so that the header stays within its size limit."""


def summarise(actions: tuple[Action, ...], narrative: str = "") -> str:
    """A message on one short line."""
    line = "; ".join(map(format_action, actions[:3]))
    if len(actions) > 3:
        line += f"; and {len(actions) - 3} more"
    return brief(f"{line} — {narrative[:400]}" if line and narrative else line or narrative)


def post(
    draft: Draft,
    to: str,
    actions: tuple[Action, ...],
    narrative: str = "",
    *,
    also: Iterable[str] = (),
    cause: Cause | None = None,
    reply_to: str | None = None,
    by_model: bool = False,
    awaited: bool = False,
    introduces: bool = True,
) -> str:
    """Queue one message for delivery, and return its `id`.

    `also` gives further IDs for `refs`. `awaited` means that an answer is expected. Without `introduces`, the
    header lists no IDs.
    """
    identity, author = draft.view.identity, draft.author
    if cause:
        if not draft.admitted:
            check_budget(draft, cause, f"Mail to {to} was not sent")
        if (counter := _cascade_counter(draft, cause)) and (
            spent := draft.view.get(counter) or 0
        ) != _STOPPED:
            draft.set_register(counter, spent + 1)
    recipient = draft.visible_object(to)
    via = recipient.owner if recipient and recipient.owner != to else None
    mentioned = [action.target for action in actions]
    mentioned += [action.fields[name] for action in actions for name in action.links]
    mentioned += _fit_to_list(draft, to, [*also, *find_ids(narrative), *_in_lists(actions)])
    # Only known IDs are listed: a receiver that trusts this machine takes each one as real.
    known = filter(None, (draft.visible_object(id) for id in dict.fromkeys(mentioned) if is_id(id)))
    refs = {found.id: found.memory for found in islice(known, _REFS if introduces else 0)}
    # One piece of held work can earn several notices, at different times. And a restored machine that asks again
    # has lost the first answer, so its question must not be ignored as a repeat.
    is_new = bool(actions) and (actions[0].verb == "ERROR" or all(each.verb == "QUERY" for each in actions))
    id = draft.next_id() if is_new else origins.next_id(draft, to)
    message = Message(
        sender=identity,
        to=to,
        id=id,
        at=timestamp(draft.now),
        refs=tuple(refs),
        owns=tuple(ref for ref, memory in refs.items() if memory == "inventory"),
        via=via,
        by="model" if by_model else None,
        thread=_thread_header(draft, to, via),
        reply_to=reply_to,
        hops=cause.hops + 1 if cause else 0,
        cause=(cause.root or id) if cause else None,
        trail=tuple(dict.fromkeys((*(cause.trail or [cause.sender]), identity))) if cause else (),
        actions=actions,
        narrative=narrative,
    )
    try:
        text = compile_message(message).decode("utf-8")
    except MessageError as error:
        raise Refusal("bad_message", f"That cannot be sent: {error}") from None
    about = tuple(ref for ref in islice(refs, 8) if ref not in (to, identity))
    sent = SentMail(
        id, draft.entry, draft.now, to, author.name, summarise(actions, narrative),
        "awaited" if awaited else "told", about, author.thread, via,
    )  # fmt: skip
    draft.facts += [EffectQueued(Effect(id, to, via, text)), MailCompiled(sent)]
    return id


def _in_lists(actions: tuple[Action, ...]) -> Iterator[str]:
    lists = (value for action in actions for value in action.fields.values() if type(value) is list)
    return (item for items in lists for item in items[:_REFS] if isinstance(item, str) and is_id(item))


def _fit_to_list(draft: Draft, to: str, ids: list[str]) -> list[str]:
    """Of the IDs that a message merely mentions, those whose existence its recipient may learn of.

    A rule's template may quote the recipient's own words, and so any ID that it cared to guess.
    """
    environment = draft.environment
    if (
        not (ids and environment.hides_objects)
        or is_known_machine(draft.view, to)
        or is_trusted(environment, to)
    ):
        return ids
    recipient = ReaderView(draft.view, Reader("sender", to))
    return [id for id in ids if not recipient.hides(id)]


def _thread_header(draft: Draft, to: str, via: str | None) -> str | None:
    """The header's `thread`. A sender's thread has that sender's name in it, so nobody else is shown it."""
    thread = draft.author.thread
    owner, _, inner = thread.partition("/")
    if owner in (to, via):
        return inner or None
    return None if thread == MAIN or draft.object(owner) else thread


def check_budget(draft: Draft, cause: Cause, what: str) -> None:
    """Stop mail caused by mail, when the chain is too long or has fanned out too far."""
    config = draft.config
    chain = " → ".join(dict.fromkeys((*(cause.trail or [cause.sender]), draft.view.identity)))
    if cause.hops >= config.hop_limit:
        raise Refusal(
            "hop_limit",
            f"{what}: the chain {chain} has reached config.hop_limit ({config.hop_limit}). "
            "Look for rules that answer each other.",
        )
    counter = _cascade_counter(draft, cause)
    spent = (draft.view.get(counter) if counter else None) or 0
    if spent == _STOPPED:
        raise Refusal("cascade_stopped", f"{what}: its cascade has been stopped.")
    if counter and spent >= config.cascade_limit:
        raise CascadeSpent(
            counter,
            f"Message {cause.root} has caused {spent} messages here ({chain}), which is "
            "config.cascade_limit. No more are sent for it. Look for rules that multiply mail.",
        )


def _cascade_counter(draft: Draft, cause: Cause) -> Register[int] | None:
    """The register that counts a cascade's mail. Only mail that has come back round to this machine can loop."""
    if not (cause.hops and cause.root) or (cause.trail and draft.view.identity not in cause.trail):
        return None
    # Senders number their messages as they please, so an `id` alone tells no cascade from another.
    return CASCADE_SIZES(f"{cause.trail[0] if cause.trail else cause.sender}:{cause.root}")


class CascadeSpent(Refusal):
    """Refuses the first message beyond a cascade's budget. Only this one is reported, so `record` marks it."""

    def __init__(self, counter: Register[int], text: str) -> None:
        super().__init__("cascade_limit", text)
        self._counter = counter

    def record(self, draft: Draft) -> None:
        draft.set_register(self._counter, _STOPPED)
        draft.follow(StopCascade(self.outcome.text))


def reply(draft: Draft, message: Message, actions: tuple[Action, ...], narrative: str = "") -> None:
    """Answer a message in the machine's own voice. An answer beyond the hop limit is left out."""
    if message.is_notice:
        return
    try:
        if actions[0].verb != "ERROR" or len(actions) > 1:
            _check_answer_size(draft, message.sender, actions)
        post(
            draft, message.sender, actions, narrative,
            cause=draft.author.cause, reply_to=message.id,
            introduces=any(action.verb != "ERROR" for action in actions),
        )  # fmt: skip
    except CascadeSpent as spent:
        spent.record(draft)
    except Refusal as refusal:
        if refusal.outcome.code == "too_large":
            notify(draft, message, replace(refusal.outcome, verdict="failed"))
        elif refusal.outcome.code == "bad_message" and (actions[0].verb != "ERROR" or len(actions) > 1):
            notify(draft, message, Outcome("failed", _ASK_FOR_LESS, "too_large"))


def _check_answer_size(draft: Draft, sender: str, actions: tuple[Action, ...]) -> None:
    """A QUERY of a few bytes can ask for a mebibyte, so a stranger's large answers are rationed."""
    size = 0
    for action in actions:
        if (size := size + len(msgspec.json.encode(action.fields))) > MAX_MESSAGE:
            raise Refusal("too_large", _ASK_FOR_LESS)
    if size > _LARGE_ANSWER and draft.author.role == "sender":
        since, sent = draft.view.get(LARGE_ANSWERS(sender)) or (draft.now, 0)
        if not 0 <= draft.now - since < _LARGE_ANSWERS_EVERY:
            since, sent = draft.now, 0
        if sent + size > _LARGE_ANSWERS:
            text = f"{sender} has had {_LARGE_ANSWERS >> 20} MiB of large answers within an hour. Ask again later."
            raise Refusal("too_large", text)
        draft.set_register(LARGE_ANSWERS(sender), (since, sent + size))


def notify(draft: Draft, message: Message, outcome: Outcome) -> None:
    """Tell a sender that its message was refused or held, why, and what would work."""
    candidates = [*outcome.pointers, outcome.id or "", *(action.target for action in message.actions[:1])]
    subject = next(filter(is_address, candidates), message.sender)
    fields = {"outcome": outcome.verdict, "code": outcome.code}
    lists = {"pointers": outcome.pointers, "suggestions": outcome.suggestions, "allowed": outcome.allowed}
    details = {name: list(values[:20]) for name, values in lists.items() if values}
    reply(draft, message, (Action("ERROR", subject, fields | details),), outcome.text[:4000])
