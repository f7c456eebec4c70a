"""Deciding what a reference means: a known ID, a handle, a respelling, or an unresolved pointer."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.inputs import LESSER
from htsm.core.names import authority, concepts, spelling
from htsm.core.names.suggestions import suggest
from htsm.core.outcome import Refusal
from htsm.core.readers import Reader, ReaderView
from htsm.core.records import HEARD, Name, Object
from htsm.core.waiting import Hold, pointers_of
from htsm.environment.durations import seconds
from htsm.remedies import Advice, remedy
from htsm.text import brief, listed
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Action

_LONGEST = 200
_MOST_POINTERS = 1000
_BYTES_TO_READ_A_FIELD = 100
UNGROUNDED = ("MINT", "QUERY", "ERROR")
"""The verbs whose target need not exist."""


def _respellings(draft: Draft, text: str) -> set[str]:
    if "#" in text:
        return draft.spellings(text, draft.seen)
    forms = [text, *(f"{text[: mark.start()]}#{text[mark.end() :]}" for mark in re.finditer("[_:-]", text))]
    trusted = {name for name in draft.config.trusted if name == text.upper()}
    return trusted.union(*(draft.spellings(form, draft.seen) for form in forms))


def resolve(draft: Draft, reference: str, notes: list[str] | None = None) -> str | None:
    """The one ID that a reference means, if there is one. `notes` gains a line for each respelling."""
    return _meaning(draft, reference, notes)[0]


def _meaning(draft: Draft, reference: str, notes: list[str] | None) -> tuple[str | None, Name | None]:
    """The ID, and the handle by which it was found."""
    known = draft.visible_object(reference)
    if (known and not is_self_named(known)) or (reference in draft.config.trusted and "*" not in reference):
        return reference, None
    # A rule gets what its guard saw and its file spells out: no respelling, and no handle of a lesser role.
    by_rule = draft.author.role == "rule"
    if (
        (handle := concepts.live_name(draft, spelling.canonical(reference)))
        and handle.bound
        and not draft.hides(handle.bound)
        and not (by_rule and authority.role_of(handle) in LESSER)
    ):
        concepts.mark_used(draft, handle)
        return handle.bound, handle
    if known or by_rule:
        return reference if known else None, None
    text = spelling.unquoted(reference)
    found = {text} if draft.visible_object(text) else _respellings(draft, text[:_LONGEST])
    if len(found) != 1:
        return None, None
    id = found.pop()
    if notes is not None:
        notes.append(f"{reference} was respelled as {id}.")
    return id, None


def is_self_named(known: Object) -> bool:
    """Whether it is a sender that wrote under a bare name. Any name will do for that, so it takes no handle's."""
    return known.origin == HEARD and "#" not in known.id


def lookup(draft: Draft, reference: str, notes: list[str] | None = None) -> Object:
    """The object that a reference means, even a retired one. An unknown name is refused, not held."""
    if id := resolve(draft, reference, notes):
        return draft.visible_object(id) or Object(id, "cache", "trusted by the environment", 0)
    pointer = brief(spelling.unquoted(reference), _LONGEST)
    suggestions = suggest(draft, pointer)
    concept = concepts.live_name(draft, spelling.canonical(pointer))
    if concept and (concept.bound or (draft.author.role == "model" and is_like_id(draft, pointer))):
        concept = None
    what = Advice("is only a name so far; ", remedy("mint", name=pointer), " makes it real")
    if suggestions:
        then = Advice(f"Did you mean {listed(suggestions, 'or')}?")
    else:
        then = Advice(remedy("list"), " shows what is known.")
    advice = Advice(f"{pointer} ", what if concept else "is not known", ". ", then)
    raise Refusal("unknown", advice, pointers=[pointer], suggestions=suggestions)


def refuse_lesser_handle(draft: Draft, reference: str) -> None:
    """For a command that cannot wait for approval: refuse a name whose meaning a lesser role chose."""
    id, handle = _meaning(draft, reference, None)
    if id and handle and draft.author.role not in LESSER and authority.role_of(handle) in LESSER:
        chosen = chosen_by(handle.by or "", handle.name, id)
        raise Refusal("forbidden", f"{chosen}. If that is what you mean, write {id} itself.", id=id)


def is_like_id(draft: Draft, pointer: str) -> bool:
    """Whether a pointer is meant for an object that exists, as ORDER#9 and order_9 are, and is not a concept."""
    return spelling.has_key(pointer, draft.kinds())


def chosen_by(author: str, name: str, id: str) -> str:
    """The reason to doubt an ID that someone else has chosen."""
    return f"It was {author} who made {name} mean {id}"


def refuse_retired(known: Object | None) -> None:
    if known and known.retired:
        raise Refusal("retired", f"{known.id} is retired, and nothing more can be done with it.", id=known.id)


def with_references(draft: Draft, kind: str | None, action: Action, meaning: Callable[[str], str]) -> Action:
    """The action with the `meaning` of each reference in its fields.

    A field's type says whether it holds references. Where it has none, a bare ID is one, and so is an ID that a
    model puts in a list: a tool call cannot tell an ID from quoted text.
    """
    declared = draft.environment.types.get(kind or "")
    by_model = draft.author.role == "model"
    if not (action.links or by_model or (declared and declared.references)):
        return action
    types, changed = declared.fields if declared else {}, dict[str, Any]()
    for name, value in action.fields.items():
        typed = declared is not None and name in declared.references
        if isinstance(value, str):
            if isinstance(types[name], str) if typed else (name not in types and name in action.links):
                changed[name] = meaning(value)
        elif isinstance(value, list) and (
            isinstance(types[name], tuple) if typed else by_model and name not in types
        ):
            changed[name] = [
                meaning(item) if isinstance(item, str) and (typed or is_id(item)) else item for item in value
            ]
    links = tuple(name for name, value in changed.items() if isinstance(value, str) and is_id(value))
    return replace(action, fields=action.fields | changed, links=links)


class Grounding(Struct):
    """Resolves the references of one piece of work, and collects those that are pointers."""

    _draft: Draft
    _hold: Hold | None = None
    resolved_ids: dict[str, str] = {}
    """What each reference means. Held work starts from the meanings that it had before."""
    doubts: dict[str, str] = {}
    """The IDs that the author may not have meant, each with the reason."""
    pointers: list[str] = []
    targets: list[str] = []
    notes: list[str] = []
    allow_retired: bool = False
    _minted: dict[str, str | None] = {}

    def _resolve(self, written: str, text: str) -> str | None:
        author = self._draft.author
        id, handle = _meaning(self._draft, written, self.notes)
        if id and handle and author.role not in LESSER and authority.role_of(handle) in LESSER:
            self.doubts[id] = chosen_by(handle.by or "", handle.name, id)
        if id and (doubt := self._came_later(text, id, handle) or self._out_of_reach(text, id)):
            self.doubts[id] = doubt
        return id

    def _came_later(self, text: str, id: str, handle: Name | None) -> str | None:
        """Whatever may release work on an unknown ID unasked has put that ID among `resolved_ids`."""
        draft, hold = self._draft, self._hold
        if not (hold and text in pointers_of(hold) and (is_like_id(draft, text) if handle else is_id(id))):
            return None
        known = draft.object(id)
        # A sender's mail may overtake the news of an object, but not by days.
        is_late = draft.now - hold.at >= seconds(draft.config.hold_grace)
        made_since = draft.author.role == "sender" and is_late and known and known.memory == "inventory"
        if made_since or draft.author.may_have_invented(text):
            return f"{text} was not known when this was asked for, so {id} may not be what was meant"
        return None

    def _out_of_reach(self, text: str, id: str) -> str | None:
        """For a name in a rule's step: whether whoever wrote it could not have used it as a reference."""
        draft = self._draft
        for each in draft.author.supplied:
            if each.text == text and id not in draft.config.trusted and (known := draft.object(id)):
                if known.memory == "inventory" and known.entry > each.entry and is_like_id(draft, text):
                    return f"It was {each.by} who wrote {text}, before {id} existed"
                if ReaderView(draft.view, Reader(each.role, each.thread)).hides(id):
                    return f"It was {each.by} who wrote {text}, and {id} is hidden from its thread"
        return None

    def reference(self, written: str) -> str:
        """The ID, or the text as written if it is a pointer or will be minted by this same work."""
        draft = self._draft
        if self._minted and spelling.canonical(written) in self._minted:
            return written
        text = spelling.unquoted(written)
        id = self.resolved_ids.get(text)
        if id and draft.hides(id) and id not in draft.config.trusted:
            # It has been hidden since the work was held.
            del self.resolved_ids[text]
            id = None
        known = None
        if id is None and draft.author.role == "trusted" and is_id(written):
            known = draft.object(written) or draft.introduce(
                written, "cache", f"named by {draft.author.name}"
            )
            id = known.id
        if id := id or self._resolve(written, text):
            known = known or draft.object(id)
            if not self.allow_retired:
                refuse_retired(known)
            if known and text not in self.resolved_ids:
                draft.spend(_BYTES_TO_READ_A_FIELD * len(known.fields))
            self.resolved_ids[text] = id
            return id
        if not text or len(text) > _LONGEST or not text.isprintable():
            raise Refusal(
                "bad_name", f"{brief(written, 80)!r} cannot name an object. Give an ID or a handle."
            )
        if text not in self.pointers:
            self.pointers.append(text)
            if len(self.pointers) > _MOST_POINTERS:
                advice = "Use known IDs, or split it up."
                raise Refusal("too_many_pointers", f"It has over {_MOST_POINTERS} unknown names. {advice}")
        return text

    def action(self, action: Action, *, local: bool = True, kind: str | None = None) -> Action:
        """The action with IDs in place of its references. `local` is false when it is only being sent."""
        target = action.target
        if target[:1] in "`\"'" and self._draft.author.role == "trusted" and is_id(spelling.unquoted(target)):
            target = spelling.unquoted(target)
        if action.verb == "MINT":
            kind = kind or spelling.implied_kind(target, self._draft.kinds())
        elif action.verb in UNGROUNDED:
            target = self.resolved_ids.get(target) or resolve(self._draft, target, self.notes) or target
        else:
            target = self.reference(target)
            self.targets.append(target)
            if action.fields:
                kind = kind_of(target)
                if self._minted:
                    kind = self._minted.get(spelling.canonical(target), kind)
        if action.fields:
            action = with_references(self._draft, kind, action, self.reference)
        if action.verb == "MINT" and local:
            self._minted[spelling.canonical(target)] = kind
        return action if target == action.target else replace(action, target=target)
