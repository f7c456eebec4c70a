"""What a message's header does: who it is from, whether it is new, what it introduces, what it answers."""

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.facts import MailAnswered, MailReceived, NarrativeLinked, OwnerOrRouteSet
from htsm.core.holds import waits
from htsm.core.inputs import MAIN, Arrive, Author, Cause, DropHold
from htsm.core.mail.routes import is_known_machine, is_rules_recipient, is_trusted
from htsm.core.mail.sending import summarise
from htsm.core.names import spelling
from htsm.core.names.extraction import may_have_concepts
from htsm.core.names.grounding import UNGROUNDED, resolve
from htsm.core.outcome import Refusal
from htsm.core.readers import SOMEONE
from htsm.core.records import HEARD, Mail, Object, Verdict
from htsm.core.registers import ARRIVALS, OPEN_QUERIES, Arrival, Register
from htsm.core.retry_keys import digest
from htsm.core.waiting import pointers_of
from htsm.environment.definition import Environment
from htsm.text import brief
from htsm.wire.ids import find_ids, is_id, kind_of, matches
from htsm.wire.message import Action, Message

_ABOUT, _ABOUT_FIELDS = 100, 20_000
"""The most objects that one narrative is linked to, and their fields in all, since each is written anew."""
_TRAIL = 64
"""The most names of a trail that are passed on, so that no sender can make the header of an answer too long."""


def arrive(message: Message) -> Arrive:
    """The input for a message. It needs no state, so it can be made for a whole batch before any is decided."""
    # A restored sender that does its work again writes the same message with a later time.
    key, content = (
        ("", "") if message.id is None else (arrival_of(message).key, digest(replace(message, at=None)))
    )
    concepts = may_have_concepts(message.narrative)
    return Arrive(message, key, content, summarise(message.actions), message.is_notice, concepts)


def author_of(environment: Environment, message: Message) -> Author:
    sender, thread = message.sender, message.thread
    by_model = message.by is not None and message.by.lower() == "model"
    # What each action of a long message causes is a cascade of its own, or they would use up one budget.
    root = message.cause or (message.id if len(message.actions) < 2 else None)
    trail = (
        message.trail if len(message.trail) <= _TRAIL else (message.trail[0], *message.trail[1 - _TRAIL :])
    )
    cause = Cause(sender, message.id, message.hops, root, trail)
    if not by_model and is_trusted(environment, sender):
        return Author(sender, "trusted", thread or MAIN, False, cause)
    # An untrusted sender's `thread` is put under its own name, so it can never enter another sender's.
    return Author(
        sender, "sender", f"{sender}/{thread}" if thread and thread != sender else sender, by_model, cause
    )


def arrival_of(message: Message) -> Register[Arrival]:
    return ARRIVALS(f"{message.sender}:{message.id}")


def earlier_copy(draft: Draft, input: Arrive) -> int | None:
    """The entry in which this same message already arrived. Otherwise it is remembered from now on."""
    if not input.key:
        return None
    message, register = input.message, ARRIVALS.at(input.key)
    earlier = draft.view.get(register)
    if earlier is None:
        draft.set_register(register, Arrival(input.digest, draft.entry))
        return None
    # Before 0.3.0, the stored digest included the time.
    if earlier.digest != input.digest and earlier.digest != digest(message):
        raise Refusal(
            "id_reused",
            f"{message.sender} already sent a different message with the id {message.id}. Give this one a new id.",
        )
    return earlier.entry


def is_misrouted(draft: Draft, message: Message) -> bool:
    identity = draft.view.identity
    if message.to is None or identity in (message.to, message.via):
        return False
    addressee = draft.visible_object(message.to)
    if addressee and addressee.memory == "inventory":
        return False
    # A QUERY may be addressed to an unknown ID, since its purpose is to ask whether that exists.
    return not (message.actions and all(action.verb == "QUERY" for action in message.actions))


def introduce_sender(draft: Draft, message: Message) -> Object:
    return draft.object(message.sender) or draft.introduce(message.sender, "cache", HEARD)


def learn_header_ids(draft: Draft, message: Message) -> None:
    """Take in the IDs that the header introduces."""
    sender = message.sender
    for id in message.owns:
        if _may_claim(draft, message, id):
            known = draft.object(id)
            if known is None:
                draft.introduce(id, "cache", f"named by {sender}", sender)
            elif known.owner is None:
                draft.change(known, OwnerOrRouteSet(id, owner=sender))
            if draft.restricted:
                draft.show(id)
    if message.refs and draft.author.role == "trusted":
        unproven = {
            spelling.unquoted(action.target) for action in message.actions if action.verb in UNGROUNDED
        }
        for id in message.refs:
            if not draft.object(id) and is_id(id) and id not in unproven:
                draft.introduce(id, "cache", f"named by {sender}")


def _may_claim(draft: Draft, message: Message, id: str) -> bool:
    """Whether the sender can be recorded as the owner of an ID in `owns`. Refuses a claim to another's."""
    sender, known = draft.author.name, draft.object(id)
    if id == sender or sender == draft.view.identity:
        return False
    was_asked = (
        kind_of(sender) == "MACHINE"
        and message.reply_to
        and message.reply_to == draft.view.get(OPEN_QUERIES(id))
    )
    is_machine = was_asked or is_known_machine(draft.view, sender)
    if draft.restricted and not is_machine and not draft.restricted.is_open(kind_of(id)):
        # The answer would tell whether the ID exists, and a claim made in advance would show what it becomes.
        return False
    if known and known.memory != "cache":
        rival: str | None = draft.view.identity
    elif known and known.owner:
        rival = known.owner
    else:
        # Nobody owns it yet. Still, `owns` cannot list a machine or a trusted sender. A customer cannot list
        # another customer either, or it could take over their mail. And only a trusted sender or a known machine
        # can claim an object that already has fields, a route or mail of its own, and a machine only one that
        # it can see.
        trusted = draft.author.role == "trusted"
        is_peer = kind_of(id) == "MACHINE" or (kind_of(id) == kind_of(sender) and not trusted)
        is_in_use = known and (
            known.version or known.route or known.origin == HEARD or id in draft.environment.routes
        )
        if not (trusted or is_machine):
            is_in_use = is_in_use or _is_provided_for(draft.environment, id, sender)
        may_take_over = trusted or (is_machine and not draft.hides(id))
        rival = (
            SOMEONE if is_peer or id in draft.config.trusted or (is_in_use and not may_take_over) else None
        )
    if rival not in (None, sender):
        rival = SOMEONE if draft.hides(id) else rival
        raise Refusal(
            "second_owner", f"{sender} cannot own {id}: it belongs to {rival}. Leave it out of owns.", id=id
        )
    return True


def _is_provided_for(environment: Environment, id: str, sender: str) -> bool:
    """Whether the environment file spells out an ID as a recipient, or routes it apart from the sender."""
    routed = any(matches(pattern, id) and not matches(pattern, sender) for pattern in environment.routes)
    return routed or is_rules_recipient(environment, id)


def file_mail(draft: Draft, input: Arrive, verdict: Verdict, unread: bool) -> None:
    """Put the message in /inbox, and mark what it answers."""
    message, author, is_notice = input.message, draft.author, input.is_notice
    mail = Mail(
        draft.entry, draft.now, message.sender, input.summary, message.narrative, message.id,
        author.thread, verdict, is_notice, message.reply_to, author.cause if message.hops else None, unread,
    )  # fmt: skip
    draft.facts.append(MailReceived(mail))
    says_held = is_notice and message.actions[0].fields.get("outcome") == "held"
    if verdict != "refused" and not says_held:
        for id in _answered(draft, message):
            draft.facts.append(MailAnswered(id, "failed" if is_notice else "answered", draft.entry))


def _answered(draft: Draft, message: Message) -> list[str]:
    """The sent mail that a message answers: by `reply_to`, else by its sender and what it names."""
    if message.reply_to:
        asked = draft.view.sent(message.reply_to)
        return [asked.id] if asked and asked.state == "awaited" else []
    open_ = draft.view.awaited(message.sender)
    if not open_:
        return []
    named = {*message.refs, *find_ids(message.narrative), *(action.target for action in message.actions)}
    named.update(action.fields[name] for action in message.actions for name in action.links)
    oldest: dict[str, str] = {}
    for sent in open_:
        for id in named.intersection((sent.to, *sent.about)) - {message.sender}:
            oldest.setdefault(id, sent.id)
    plain = [sent.id for sent in open_ if not sent.about and sent.to == message.sender]
    return sorted(set(oldest.values())) or plain[:1]


def link_narrative(draft: Draft, message: Message, n: int, touched: list[str]) -> None:
    """File a narrative under its sender and the objects that the message is about."""
    thread, restricted, fields = draft.author.thread, draft.restricted, 0
    about = [message.sender, *touched, *message.refs[:_ABOUT], *find_ids(message.narrative)]
    if message.to and message.to != draft.view.identity:
        about.insert(1, message.to)
    for id in list(dict.fromkeys(about))[:_ABOUT]:
        # An object keeps only its latest narratives, so a mere mention must not push out another thread's.
        mine = not restricted or id in (message.sender, *touched) or draft.view.has_seen(thread, id)
        if mine and (known := draft.visible_object(id)):
            draft.facts.append(NarrativeLinked(id, n))
            if (fields := fields + len(known.fields)) > _ABOUT_FIELDS:
                break


def show_named(draft: Draft, message: Message) -> None:
    """Let the thread of trusted mail see what that mail names.

    Its narrative does not count, since that may quote a stranger.
    """
    named = [*message.refs, *message.owns, *filter(None, [message.to])]
    for action in message.actions:
        if action.verb not in ("QUERY", "ERROR"):
            named += [spelling.unquoted(action.target), *(action.fields[name] for name in action.links)]
    for id in dict.fromkeys(named):
        if draft.object(id):
            draft.show(id)


def end_holds_on_missing_id(draft: Draft, message: Message, error: Action) -> None:
    """End the work that waits for an ID, when whoever was asked about it says that it does not exist."""
    id = error.target
    asked = draft.view.get(OPEN_QUERIES(id))
    answers = message.reply_to == asked if message.reply_to else draft.author.role == "trusted"
    # A notice that the QUERY itself failed, as when it was undeliverable, does not say that the ID is unknown.
    about_id = error.fields.get("code", "unknown") in ("unknown", "retired")
    if asked and answers and about_id and not draft.author.by_model:
        draft.set_register(OPEN_QUERIES(id), None)
        for n in draft.view.waiting(waits.on_name(id)):
            hold = draft.view.hold(n)
            if hold and id in map(spelling.canonical, pointers_of(hold)):
                draft.follow(DropHold(n, "does_not_exist", f"{message.sender} says that {id} does not exist"))


def answer_query(draft: Draft, query: Action) -> Action:
    id = resolve(draft, query.target)
    known = draft.visible_object(id) if id else None
    if known and known.memory != "cache" and not known.retired:
        draft.keep(known)
        return report(draft.restricted.as_shown(known) if draft.restricted else known)
    code = "unknown" if known is None else "retired" if known.retired else "not_owned"
    what = {"unknown": "is not known to", "retired": "was retired by", "not_owned": "does not belong to"}[
        code
    ]
    reason = brief(f"{query.target} {what} {draft.view.identity}")
    return Action("ERROR", query.target, {"outcome": "refused", "code": code, "reason": reason})


def report(known: Object) -> Action:
    """The action by which this machine tells another the present state of one of its objects."""
    return Action("RETIRE" if known.retired else "UPDATE", known.id, known.fields)
