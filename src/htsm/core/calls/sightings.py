"""Which objects a thread has been shown."""

from collections.abc import Iterable

from htsm.core.draft import Draft
from htsm.core.facts import ObjectSeen
from htsm.core.inputs import MAIN
from htsm.wire.ids import kind_of

_NEWEST = 1000


def has_seen(draft: Draft, id: str) -> bool:
    """The machine's own objects count wherever a model's commands can name them."""
    if draft.view.has_seen(draft.author.thread, id):
        return True
    known = draft.view.object(id)
    return known is not None and known.memory == "inventory" and not draft.hides(id)


def show(draft: Draft, ids: Iterable[str]) -> None:
    for id in dict.fromkeys(ids):
        if draft.author.thread != MAIN:
            draft.show(id)
        elif not draft.view.has_seen(MAIN, id):  # Nothing is hidden there, so only the gate keeps count.
            draft.facts.append(ObjectSeen(MAIN, id))


def seen_of_kind(draft: Draft, kind: str) -> list[str]:
    """The IDs of a kind among the newest objects that the thread has seen."""
    return [id for id in draft.view.seen(draft.author.thread, _NEWEST) if kind_of(id) == kind]
