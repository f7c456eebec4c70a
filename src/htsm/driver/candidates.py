"""The few objects that a step is likely to be about, each under a readable name: its handle in the prompt."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from msgspec import Struct

from htsm.core.records import NAMING_FIELDS, Object
from htsm.core.rules.transitions import allowed_verbs
from htsm.runtime.reading import StateView
from htsm.wire.ids import find_ids, kind_of, matches

MOST_CANDIDATES = 24
_HANDLE_WORDS = 8
_SEARCH_WORDS = 24
"""The word index reads this many words of a text, so a longer one is searched in pieces."""
_SEARCHES = 8
_PHRASE_WORDS = 4
_MOST_PHRASES = 130
_WORD = re.compile(r"\w+(?:[#'’.-]\w+)*")
_FILLER = frozenset(
    "a about an and as called for is it my named new of our please that the this to".split()  # noqa: SIM905
)


class Candidate(Struct, frozen=True):
    id: str
    handle: str
    owned: bool
    status: str
    verbs: tuple[str, ...]
    """What this author may do to it now."""
    takes_mail: bool


def _title(known: Object) -> str:
    named = (known.fields.get(field) for field in NAMING_FIELDS)
    title = next((value for value in named if isinstance(value, str) and value.strip()), "")
    return " ".join(_WORD.findall(title[:80])[:_HANDLE_WORDS])


def _trimmed(text: str, kinds: Iterable[str]) -> list[str]:
    """The words of a name, without the articles and kinds around it."""
    outer = _FILLER | {word for kind in kinds for word in kind.lower().split("_")}
    words = _WORD.findall(text.lower().replace("_", " "))
    inner = [n for n, word in enumerate(words) if word not in outer]
    return words[inner[0] : inner[-1] + 1] if inner else []


def phrases(request: str, kinds: Iterable[str], reserved: set[str]) -> list[str] | None:
    """The runs of a request's words that could be a name. None if there are too many to offer.

    They are offered beside the handles. A small model that picks a name from a list cannot garble it, and with
    these on the list it need not pick a real object when the request is about something that does not exist.
    """
    kind_words = {kind.lower() for kind in kinds}
    found: dict[str, None] = {}
    for clause in re.split(r"[,;:!?\"“”\n]|\.\s", request):
        words = _WORD.findall(clause)
        for start in range(len(words)):
            for end in range(start, min(start + _PHRASE_WORDS, len(words))):
                phrase = " ".join(words[start : end + 1])
                run = phrase.lower().split()
                # "amount" and "amount of the scarf" are no names, but "check valve" may be one.
                command = run[0] in reserved and (len(run) == 1 or not _FILLER.isdisjoint(run))
                if not command and kind_words.isdisjoint(run) and _FILLER.isdisjoint((run[0], run[-1])):
                    found |= {phrase: None, phrase.lower(): None}
            if len(found) > _MOST_PHRASES:
                return None
    return list(found) if all(len(phrase) <= 100 for phrase in found) else None


class Candidates:
    """The candidates for one step. Only indexed queries are used, so the work does not grow with the machine."""

    def __init__(self, view: StateView, text: str, first: Sequence[str], most: int = MOST_CANDIDATES) -> None:
        """`text` is the request. The IDs in `first`, such as those that the turn has touched, are chosen first."""
        self.kinds = sorted(view.kinds())
        names = view.handles(most // 3)
        bound = {name.bound: name.name for name in reversed(names) if name.bound}
        found: dict[str, Object] = {}
        self.complete = True
        """False if objects were left out for lack of room, so that the model may need to search."""
        for id in chain(first, find_ids(text), _by_words(view, text, most // 2), bound, _newest(view, most)):
            known = None if id in found else view.object(id)
            if known and not known.retired and known.memory != "self":
                if len(found) == most:
                    self.complete = False
                    break
                found[id] = known
        titles = {id: _title(known) or bound.get(id, id) for id, known in found.items()}
        uses = Counter(title.lower() for title in titles.values())
        self._titles = titles
        self.all = [
            _candidate(view, found[id], title if uses[title.lower()] == 1 else f"{title} {id}")
            for id, title in sorted(titles.items(), key=lambda pair: (pair[1].lower(), pair[0]))
        ]

    def get(self, id: str | None) -> Candidate | None:
        return next((each for each in self.all if each.id == id), None)

    def bind(self, view: StateView, words: str) -> str | None:
        """The ID that the model's words name exactly. Case is ignored, as are articles and the kind around a name."""
        for each in self.all:
            if each.handle.lower() == words.strip().lower():
                return each.id
        if id := view.resolve(words):
            return id
        same = [each for each, title, said in self._compare(words) if title == said]
        return same[0].id if len(same) == 1 else None

    def partial_matches(self, words: str) -> list[Candidate]:
        """The candidates whose title has all of these words, or whose title is several words that are all here."""
        return [
            each
            for each, title, said in self._compare(words)
            if set(said) <= set(title) or (len(title) > 1 and set(title) <= set(said))
        ]

    def similar(self, words: str) -> list[str]:
        """The IDs of those that share a word with a name, likeliest first."""
        shared = {each.id: len(set(title) & set(said)) for each, title, said in self._compare(words)}
        return sorted(filter(shared.get, shared), key=lambda id: -shared[id])

    def _compare(self, words: str) -> Iterator[tuple[Candidate, list[str], list[str]]]:
        for each in self.all:
            kind = [kind_of(each.id)]
            if said := _trimmed(words, kind):
                yield each, _trimmed(self._titles[each.id], kind), said


def _candidate(view: StateView, known: Object, handle: str) -> Candidate:
    owned = known.memory == "inventory"
    verbs = allowed_verbs(view.environment, known, view.author) if owned else []
    status = " ".join(_WORD.findall(str(known.fields.get("status", ""))[:40]))
    environment = view.environment
    takes_mail = (
        not owned
        or verbs is None
        or known.route is not None
        or any(matches(pattern, known.id) for pattern in environment.routes)
        or any(entry.startswith(kind_of(known.id)) for entry in environment.config.model.send)
    )
    allowed = ("UPDATE", "RETIRE") if verbs is None else tuple(verbs)
    return Candidate(known.id, handle, owned, status, allowed, takes_mail)


def _interleaved(lists: Iterable[Sequence[str]]) -> Iterator[str]:
    return (id for row in zip_longest(*lists) for id in row if id)


def _by_words(view: StateView, text: str, most: int) -> list[str]:
    words = [word for word in dict.fromkeys(re.findall(r"[^\W_]+", text.lower())) if word not in _FILLER]
    starts = range(0, min(len(words), _SEARCHES * _SEARCH_WORDS), _SEARCH_WORDS)
    pieces = (" ".join(words[start : start + _SEARCH_WORDS]) for start in starts)
    return list(_interleaved([known.id for known in view.matching(piece, most)] for piece in pieces))[:most]


def _newest(view: StateView, most: int) -> Iterator[str]:
    types = view.environment.types
    kinds = sorted(view.kinds(), key=lambda kind: (kind not in types, kind))[:most]
    yield from _interleaved(view.newest(kind, most + 1) for kind in kinds)
