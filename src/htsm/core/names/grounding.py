"""Deciding what a reference means: a known ID, a handle, a respelling, or an unresolved pointer."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.names import concepts, spelling
from htsm.core.names.suggestions import suggest
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.remedies import Advice, remedy
from htsm.text import brief, listed
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Action

_LONGEST = 200
_MOST_POINTERS = 1000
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
    if draft.visible_object(reference) or (reference in draft.config.trusted and "*" not in reference):
        return reference
    if (
        (handle := concepts.live_name(draft, spelling.canonical(reference)))
        and handle.bound
        and not draft.hides(handle.bound)
    ):
        concepts.mark_used(draft, handle)
        return handle.bound
    text = spelling.unquoted(reference)
    found = {text} if draft.visible_object(text) else _respellings(draft, text[:_LONGEST])
    if len(found) != 1:
        return None
    id = found.pop()
    if notes is not None:
        notes.append(f"{reference} was respelled as {id}.")
    return id


def lookup(draft: Draft, reference: str, notes: list[str] | None = None) -> Object:
    """The object that a reference means, even a retired one. An unknown name is refused, not held."""
    if id := resolve(draft, reference, notes):
        return draft.visible_object(id) or Object(id, "cache", "trusted by the environment", 0)
    pointer = brief(spelling.unquoted(reference), _LONGEST)
    suggestions = suggest(draft, pointer)
    concept = concepts.live_name(draft, spelling.canonical(pointer))
    what = Advice("is only a name so far; ", remedy("mint", name=pointer), " makes it real")
    if suggestions:
        then = Advice(f"Did you mean {listed(suggestions, 'or')}?")
    else:
        then = Advice(remedy("list"), " shows what is known.")
    advice = Advice(f"{pointer} ", what if concept else "is not known", ". ", then)
    raise Refusal("unknown", advice, pointers=[pointer], suggestions=suggestions)


def refuse_retired(known: Object | None) -> None:
    if known and known.retired:
        raise Refusal("retired", f"{known.id} is retired, and nothing more can be done with it.", id=known.id)


def reference_fields(draft: Draft, kind: str | None, action: Action) -> Sequence[str]:
    """The names of an action's fields that refer to objects: by the kind's field types, else by being bare IDs."""
    declared = draft.environment.types.get(kind or "")
    if declared is None or not declared.fields:
        return action.links
    if not (declared.references or action.links):
        return ()
    return [
        name
        for name, value in action.fields.items()
        if isinstance(value, str)
        and (name in declared.references if name in declared.fields else name in action.links)
    ]


class Grounding:
    """Resolves the references of one piece of work, and collects those that are pointers."""

    __slots__ = ("_draft", "_minted", "allow_retired", "notes", "pointers", "resolved_ids", "targets")

    def __init__(self, draft: Draft, resolved_ids: dict[str, str]) -> None:
        self._draft = draft
        self._minted: dict[str, str | None] = {}
        self.allow_retired = False
        self.resolved_ids = resolved_ids
        """What each reference means. Held work starts from the meanings that it had before."""
        self.pointers: list[str] = []
        self.targets: list[str] = []
        self.notes: list[str] = []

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
        if id is None and draft.author.role == "trusted" and is_id(written):
            id = (
                draft.object(written) or draft.introduce(written, "cache", f"named by {draft.author.name}")
            ).id
        if id := id or resolve(draft, written, self.notes):
            if not self.allow_retired:
                refuse_retired(draft.object(id))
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
        if action.verb == "MINT":
            kind = kind or spelling.implied_kind(target, self._draft.kinds())
        elif action.verb in UNGROUNDED:
            target = self.resolved_ids.get(target) or resolve(self._draft, target, self.notes) or target
        else:
            target = self.reference(target)
            self.targets.append(target)
            kind = (
                self._minted.get(spelling.canonical(target), kind_of(target))
                if self._minted
                else kind_of(target)
            )
        if links := reference_fields(self._draft, kind, action):
            fields = action.fields | {name: self.reference(action.fields[name]) for name in links}
            action = replace(
                action, fields=fields, links=tuple(name for name in links if is_id(fields[name]))
            )
        elif action.links:
            action = replace(action, links=())
        if action.verb == "MINT" and local:
            self._minted[spelling.canonical(target)] = kind
        return action if target == action.target else replace(action, target=target)
