"""The few objects that a step is likely to be about, each under a readable name: its handle in the prompt."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from msgspec import Struct

from htsm.core.records import NAMING_FIELDS, Object
from htsm.driver.words import FILLER, WORD
from htsm.runtime.reading import StateView
from htsm.wire.ids import find_ids, is_id

MOST_CANDIDATES = 24
_HANDLE_WORDS = 8
_SEARCH_WORDS = 24
"""The word index reads this many words of a text, so a longer one is searched in pieces."""
_SEARCHES = 8
_CODES = 4


class Candidate(Struct, frozen=True):
    id: str
    handle: str
    names: tuple[str, ...]
    """What people may call it."""
    owned: bool
    status: str
    texts: tuple[str, ...] = ()
    """Its other short texts, if it has no title. They name it only where the model and the request both use them."""


def _titles(known: Object) -> list[str]:
    """Its title or name. Failing those, its codes such as an order number, and then its other short texts."""
    named = [value for field in NAMING_FIELDS if isinstance(value := known.fields.get(field), str)]
    others = [
        value
        for field, value in known.fields.items()
        if field != "status" and isinstance(value, str) and len(value) <= 40 and not is_id(value)
    ]
    others = sorted(others, key=lambda value: not is_code(value)) if known.memory == "inventory" else []
    texts = list(filter(str.strip, named))[:1] or filter(str.strip, others)
    return [" ".join(WORD.findall(text[:80])[:_HANDLE_WORDS]) for text in texts]


def is_code(word: object) -> bool:
    return isinstance(word, str) and len(word) > 2 and " " not in word and any(map(str.isdigit, word))


class Candidates:
    """The candidates for one step."""

    def __init__(self, view: StateView, text: str, first: Sequence[str], most: int = MOST_CANDIDATES) -> None:
        """`text` is the request. The IDs in `first`, such as those that the turn has touched, are chosen first."""
        self.kinds = sorted(view.kinds())
        names = view.handles(most // 3)
        bound = {name.bound: name.name for name in reversed(names) if name.bound}
        found: dict[str, Object] = {}
        self.complete = True
        """False if objects were left out for lack of room, so that the model may need to search."""
        for id in chain(
            first,
            find_ids(text),
            _by_words(view, text, most // 2),
            _by_codes(view, text),
            bound,
            _newest(view, most),
        ):
            known = None if id in found else view.object(id)
            if known and not known.retired and known.memory != "self":
                if len(found) == most:
                    self.complete = False
                    break
                found[id] = known
        texts = {id: _titles(known) for id, known in found.items()}
        titles = {id: next(iter(texts[id]), "") or bound.get(id, id) for id in found}
        uses = Counter(title.lower() for title in titles.values())
        self.all = [
            _candidate(
                found[id], title if uses[title.lower()] == 1 else f"{title} {id}", title, texts[id][1:]
            )
            for id, title in sorted(titles.items(), key=lambda pair: (pair[1].lower(), pair[0]))
        ]
        self.recent = list(bound)[::-1]
        """The IDs that this thread has named, the last used first."""

    @classmethod
    def for_turn(
        cls,
        view: StateView,
        text: str,
        sender: str | None,
        touched: Sequence[str],
        most: int = MOST_CANDIDATES,
    ) -> "Candidates":
        return cls(view, text, [*filter(None, [sender]), *touched[: MOST_CANDIDATES // 2]], most)

    def get(self, id: str | None) -> Candidate | None:
        return next((each for each in self.all if each.id == id), None)


def _candidate(known: Object, handle: str, title: str, texts: list[str]) -> Candidate:
    owned = known.memory == "inventory"
    status = " ".join(WORD.findall(str(known.fields.get("status", ""))[:40]))
    # People write Ann for CUSTOMER#ann.
    names = (
        title,
        *([known.id.partition("#")[2]] if "#" in known.id and (not owned or "#" in title) else []),
    )
    return Candidate(known.id, handle, names, owned, status, tuple(texts))


def _interleaved(lists: Iterable[Sequence[str]]) -> Iterator[str]:
    return (id for row in zip_longest(*lists) for id in row if id)


def _by_words(view: StateView, text: str, most: int) -> list[str]:
    words = [word for word in dict.fromkeys(re.findall(r"[^\W_]+", text.lower())) if word not in FILLER]
    starts = range(0, min(len(words), _SEARCHES * _SEARCH_WORDS), _SEARCH_WORDS)
    pieces = (" ".join(words[start : start + _SEARCH_WORDS]) for start in starts)
    return list(_interleaved([known.id for known in view.matching(piece, most)] for piece in pieces))[:most]


def _by_codes(view: StateView, text: str) -> Iterator[str]:
    """The word index covers only titles and names, so an order number is searched for in all fields."""
    for code in islice(filter(is_code, dict.fromkeys(WORD.findall(text))), _CODES):
        yield from (known.id for known in islice(view.objects(search=code), 3))


def _newest(view: StateView, most: int) -> Iterator[str]:
    types = view.environment.types
    kinds = sorted(view.kinds(), key=lambda kind: (kind not in types, kind))[:most]
    yield from _interleaved(view.newest(kind, most + 1) for kind in kinds)
