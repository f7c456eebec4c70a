"""The table of names: concepts, pointers and handles, each within a thread."""

from collections.abc import Sequence

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.facts import NameForgotten, NameUsed
from htsm.core.inputs import MACHINE, MAIN, AddConcept
from htsm.core.names import authority
from htsm.core.names.extraction import extract, may_have_concepts
from htsm.core.names.spelling import canonical
from htsm.core.outcome import Outcome, Refusal
from htsm.core.readers import sender_of
from htsm.core.records import Name
from htsm.environment.durations import seconds
from htsm.text import brief
from htsm.wire.ids import is_name, kind_of
from htsm.wire.message import Action

_SWEPT = 8
"""How many expired names are removed whenever one is added. Nothing else removes them."""


def live_name(draft: Draft, name: str) -> Name | None:
    """What a canonical name is to the author, unless it has expired."""
    author, found = draft.author, _shared_name(draft, name)
    if found and found.bound and not authority.may_move(author.role, found):
        return _unexpired(draft, authority.aside(author.thread, author.role), name) or found
    return found


def _unexpired(draft: Draft, thread: str, name: str) -> Name | None:
    found = draft.name(thread, name)
    return None if found and draft.now - found.used > seconds(draft.config.concept_ttl) else found


def _shared_name(draft: Draft, name: str) -> Name | None:
    thread = draft.author.thread
    found = _unexpired(draft, thread, name)
    if found is None or found.bound is None:
        # In the thread of CUSTOMER#ann, THE_CUSTOMER means her unless it is bound to something else.
        owner = sender_of(thread)
        if name == f"THE_{kind_of(owner)}" and draft.object(owner):
            return Name(thread, name, draft.now, draft.entry, bound=owner, by=MACHINE.name)
    return found


def mark_used(draft: Draft, name: Name) -> None:
    if name.entry != draft.entry:
        draft.facts.append(NameUsed(name.thread, name.name))
        if name.thread != draft.author.thread:
            # A handle that is set aside is found only by way of the one that it stands beside.
            draft.facts.append(NameUsed(draft.author.thread, name.name))


def is_private(draft: Draft) -> bool:
    """Whether the author's words may tell of objects that are hidden from the thread that it works in."""
    author = draft.author
    return author.role in ("rule", "operator") and author.thread != MAIN and draft.environment.hides_objects


def mention(draft: Draft, sentences: dict[str, str]) -> None:
    """Remember names with the sentences they came from. One that is live is only marked as used."""
    fresh, again = [], []
    for name, sentence in sentences.items():
        if found := live_name(draft, name):
            mark_used(draft, found)
            again.append(found)
        else:
            fresh.append(Name(draft.author.thread, name, draft.now, draft.entry, sentence))
    if fresh:
        _add(draft, fresh[-draft.config.concept_limit :], {name.name for name in again if not name.bound})


def set_handle(draft: Draft, name: str, id: str) -> None:
    """Make a name the handle of an object: for the whole thread, or for the author's role if it may not move it."""
    author, old = draft.author, _shared_name(draft, name)
    by = authority.signature(author)
    handle = Name(author.thread, name, draft.now, draft.entry, old.sentence if old else "", id, by)
    if not (old and old.bound):
        _add(draft, [handle], set())
    elif authority.may_move(author.role, old):
        draft.put_name(handle)
        asides = (authority.aside(author.thread, role) for role in authority.SETS_ASIDE)
        draft.facts += [NameForgotten(thread, name) for thread in asides if draft.name(thread, name)]
    else:
        mark_used(draft, old)
        draft.put_name(replace(handle, thread=authority.aside(author.thread, author.role)))


def _add(draft: Draft, fresh: list[Name], spared: set[str]) -> None:
    """Add concepts or handles, and remove the least recently used beyond the limit, except those in `spared`.

    Concepts and handles are counted apart, so that a narrative full of names cannot push out a handle.
    Nor does an author push out a handle that it may not move.
    """
    thread, bound = draft.author.thread, fresh[0].bound is not None
    room = max(0, draft.config.concept_limit - len(fresh))
    leaving = draft.view.stale_names(draft.now - seconds(draft.config.concept_ttl), _SWEPT * len(fresh))
    if surplus := draft.view.surplus_names(thread, bound, room):
        candidates = draft.view.surplus_names(thread, bound, max(0, room - len(spared)))
        oldest = [name for name in candidates if name.name not in spared][-len(surplus) :]
        leaving += [name for name in oldest if not bound or authority.may_move(draft.author.role, name)]
    for name in leaving:
        if draft.name(name.thread, name.name) == name:
            draft.facts.append(NameForgotten(name.thread, name.name))
    for name in fresh:
        draft.put_name(name)


def collect_concepts(draft: Draft, narrative: str, actions: Sequence[Action]) -> list[str]:
    """Take the concepts out of a narrative. Returns the IDs of the handles that it uses."""
    if not may_have_concepts(narrative):
        return []
    words: set[str] = set()

    def reserved() -> set[str]:
        if not words:
            words.update(draft.config.trusted, draft.environment.words, [draft.author.name])
            for action in actions:
                words.update((action.verb, str(action.fields.get("status"))))
        return words

    kinds = draft.kinds()
    for action in actions:
        if (kind := kind_of(action.target)) not in kinds and kind != action.target:
            kinds = kinds | {kind}
    found = extract(narrative, kinds, reserved)
    if not found:
        return []
    found = {name: sentence for name, sentence in found.items() if not draft.visible_object(name)}
    if not is_private(draft):
        mention(draft, found)
    return [name.bound for word in found if (name := live_name(draft, word)) and name.bound]


def add_concept(draft: Draft, input: AddConcept) -> Outcome:
    name = canonical(input.term)
    if not is_name(name):
        raise Refusal(
            "bad_name",
            f"{brief(input.term, 80)!r} cannot be a concept. Use up to 64 unaccented letters, digits and spaces, "
            "starting with a letter, such as: the customer.",
        )
    found = live_name(draft, name)
    mention(draft, {name: brief(input.term)})
    if found and found.bound and not draft.hides(found.bound):
        return Outcome("done", f"{name} is already the handle of {found.bound}.", id=found.bound)
    return Outcome("done", f"{name} is a concept. /mint {name} makes it real.")
