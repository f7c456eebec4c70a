"""Telling held work what its pointers mean. Where its author may have meant otherwise, that raises a doubt."""

from collections.abc import Iterable

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.facts import ObjectAdded, ObjectSeen
from htsm.core.holds import waits
from htsm.core.inputs import LESSER, DropHold, ReleaseHold
from htsm.core.names import spelling
from htsm.core.names.grounding import chosen_by, is_like_id
from htsm.core.readers import Reader, ReaderView
from htsm.core.registers import OPEN_QUERIES
from htsm.core.waiting import Hold, PointerHold, WorkHold
from htsm.environment.durations import seconds
from htsm.wire.ids import kind_of
from htsm.wire.message import Message


def awaiting(draft: Draft, name: str, thread: str | None = None) -> list[WorkHold]:
    """The holds that wait for a canonical name: in one thread, or in any."""
    key = waits.on_name(name) if thread is None else waits.on_name_in(thread, name)
    holds = map(draft.hold, draft.view.waiting(key))
    return [
        hold
        for hold in holds
        if isinstance(hold, WorkHold) and name in map(spelling.canonical, waits.names(hold))
    ]


def ask_afresh(draft: Draft, holds: list[WorkHold], name: str) -> list[PointerHold]:
    """Have the rules' steps that follow a doubtful meaning of a name look it up again. Returns the other holds."""
    others = []
    for hold in holds:
        if isinstance(hold, PointerHold) and name in map(spelling.canonical, hold.pointers):
            others.append(hold)
        elif draft.author.role not in LESSER:
            draft.follow(DropHold(hold.n, "rebound", f"{name} has another meaning now"))
    return others


def _pin(draft: Draft, hold: PointerHold, pointers: Iterable[str], id: str, doubt: str | None = None) -> None:
    # Store the resolved ID on the hold, because the handle may expire or move before the work runs.
    bound = dict.fromkeys(pointers, id)
    still = tuple(pointer for pointer in hold.pointers if pointer not in bound)
    doubts = hold.doubts | ({id: doubt} if doubt else {})
    draft.put_hold(replace(hold, resolved_ids=hold.resolved_ids | bound, pointers=still, doubts=doubts))
    draft.follow(ReleaseHold(hold.n))


def give_meaning(draft: Draft, holds: list[WorkHold], name: str, id: str) -> None:
    """The author has minted or bound a name that these holds wait for."""
    author = draft.author
    for hold in ask_afresh(draft, holds, name):
        pointers = [pointer for pointer in hold.pointers if spelling.canonical(pointer) == name]
        by_lesser = author.role in LESSER and hold.author.role not in LESSER
        by_other = author.role != "operator" and author.key != hold.author.key
        invented = any(map(hold.author.may_have_invented, pointers)) and is_like_id(draft, name)
        doubted = by_lesser or (by_other and invented)
        _pin(draft, hold, pointers, id, chosen_by(author.name, name, id) if doubted else None)


def vouch_for(draft: Draft, id: str, since: float = float("-inf")) -> None:
    """Let the work that models asked for on this ID since a time run unasked, now that the ID is known."""
    key = waits.on_name(id)
    for hold in map(draft.hold, draft.view.waiting(key)):
        if isinstance(hold, PointerHold) and hold.at > since:
            guesses = filter(hold.author.may_have_invented, hold.pointers)
            spelt = [pointer for pointer in guesses if waits.on_name(pointer) == key]
            # Two IDs can differ in case alone, and then only the exact one is sure.
            sure = spelt if len(draft.spellings(id, draft.view)) == 1 else [id] * (id in spelt)
            if sure and _may_see(draft, hold, id):
                _pin(draft, hold, sure, id)


def _may_see(draft: Draft, hold: Hold, id: str) -> bool:
    """Whether the ID is in reach of those who wrote it: a rule's suppliers, or else the author."""
    writers = [Reader(each.role, each.thread) for each in hold.author.supplied]
    return all(
        _sees(draft, ReaderView(draft.view, reader), id)
        for reader in writers or [Reader(hold.author.role, hold.author.thread)]
    )


def _sees(draft: Draft, view: ReaderView, id: str) -> bool:
    if not view.hides(id):
        return True
    known = draft.object(id)
    if known and kind_of(id) in draft.environment.read_guards:
        return view.admits(known)
    return ObjectSeen(view.reader.thread, id) in draft.facts


def vouch_for_news(draft: Draft, message: Message) -> None:
    """Vouch for the outside objects that a message has made known, if they can have existed when work was held.

    That is so of the answer to a QUERY, and of a report that comes within `config.hold_grace`.
    """
    made = {action.target for action in message.actions if action.verb == "MINT"}
    ids = [
        fact.object.id for fact in draft.facts if type(fact) is ObjectAdded and fact.object.memory == "cache"
    ]
    if shown := [fact.id for fact in draft.facts if type(fact) is ObjectSeen]:
        ids += [id for id in shown if id not in ids and draft.view.object(id)]
    lately = draft.now - seconds(draft.config.hold_grace)
    for id in ids:
        if id not in made and draft.view.waiting(waits.on_name(id), limit=1):
            vouch_for(draft, id, float("-inf") if _answers_query(draft, message, id, lately) else lately)


def _answers_query(draft: Draft, message: Message, id: str, lately: float) -> bool:
    asked = draft.view.sent(message.reply_to or draft.view.get(OPEN_QUERIES(id)) or "")
    if asked is None or asked.summary.split()[:2] != ["QUERY", id]:
        return False
    return message.reply_to is not None or asked.at > lately
