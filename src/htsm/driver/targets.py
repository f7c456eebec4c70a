"""From the model's words for a thing to its ID. The model chooses, but only among what the request names."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from htsm.driver.candidates import Candidate, Candidates, is_code
from htsm.driver.words import FILLER, holds, mentions, spoken, trimmed, words_of
from htsm.runtime.reading import StateView
from htsm.wire.ids import find_ids, is_id, kind_of

_PRONOUNS = frozenset(("it", "that", "this", "them"))
_WHICH = (["for"], ["about"], ["of"], ["called"], ["named"])


class Target(NamedTuple):
    sort: Literal["known", "unknown", "several", "unnamed"]
    """`unknown` is a name from the request that no object has. `unnamed` is for words that name nothing in it."""
    name: str = ""
    """The ID if it is known, else the request's words."""
    words: tuple[str, ...] = ()
    """The request's words for it, if it has any."""
    similar: tuple[str, ...] = ()


class Targets:
    def __init__(
        self,
        view: StateView,
        candidates: Candidates,
        request: str,
        touched: Sequence[str],
        sender: str | None,
    ) -> None:
        """`touched` is what this turn has made, changed or found, the latest first."""
        self._view, self._candidates, self._touched, self._sender = view, candidates, touched, sender
        self._request, self._words = request, words_of(request)
        self._kinds = {*candidates.kinds, *view.environment.types}

    def find(self, said: str, kinds: Sequence[str] = (), near: Sequence[str] = ()) -> Target:
        """`kinds` are those that the step suits, if not all. `near` are words that may stand beside the name."""
        name = trimmed(said, self._kinds)
        exact = next((each.id for each in self._candidates.all if each.handle.lower() == said.lower()), None)
        found = exact or (self._view.resolve(said) if name else None)
        ids = [found] if found else self._matching(name)
        if len(ids) > 1:
            ids = [id for id in ids if kind_of(id) in kinds] or ids
            ids = [id for id in ids if mentions(said, kind_of(id))] or ids
        if len(ids) == 1:
            return self._if_named(ids[0], name, near)
        if holds(self._words, name):
            ids = ids or self._with_text(name, kinds)
            if len(ids) == 1:
                return Target("known", ids[0], tuple(name))
            similar = tuple(ids or self._similar(name))
            spelt = said if is_id(said) else " ".join(name)
            return Target("several" if ids else "unknown", spelt, tuple(name), similar)
        return Target("unnamed") if name else self._meant_by(said, kinds, near)

    def _names(self, each: Candidate) -> list[list[str]]:
        return [trimmed(name, self._kinds) or words_of(name) for name in each.names]

    def _matching(self, name: list[str]) -> list[str]:
        """Those with just this name, else those whose name has all these words or is all among them."""
        named = [(each.id, known) for each in self._candidates.all if name for known in self._names(each)]
        same = [id for id, known in named if known == name]
        partly = [
            id
            for id, known in named
            if set(name) <= set(known)
            or (holds(name, known) and not "".join(known).isalpha())
            or (len(known) > 1 and set(known) <= set(name))
        ]
        return list(dict.fromkeys(same or partly))

    def _with_text(self, name: list[str], kinds: Sequence[str]) -> list[str]:
        return [
            each.id
            for each in self._candidates.all
            if (not kinds or kind_of(each.id) in kinds)
            and any(holds(words_of(text), name) for text in each.texts)
        ]

    def _similar(self, name: list[str]) -> list[str]:
        shared = {each.id: len(set(self._names(each)[0]) & set(name)) for each in self._candidates.all}
        return sorted(filter(shared.get, shared), key=lambda id: -shared[id])[:3]

    def _if_named(self, id: str, said: list[str], near: Sequence[str]) -> Target:
        """Check that the request names this object, and not another thing that merely sounds like it."""
        candidate = self._candidates.get(id)
        if id in find_ids(self._request):
            return Target("known", id, tuple(words_of(id)))
        names = self._names(candidate) if candidate else [said]
        for name in names:
            if holds(self._words, name) or (name and set(name) - FILLER <= set(self._words)):
                return self._unless_shared(id, name)
        if holds(self._words, said) and self._view.resolve(" ".join(said)) == id:
            return Target("known", id, tuple(said))
        if id == self._sender:
            return Target("known", id)
        part = [word for word in names[0] if word in self._words and word not in FILLER]
        if not part:
            is_at_hand = id in self._touched or self._own([kind_of(id)]) == [id]
            return self._if_meant(id, near) if is_at_hand else Target("unnamed")
        if other := self._other_name(names[0], part, near):
            return Target("unknown", " ".join(other), tuple(other), (id,))
        return self._unless_shared(id, part)

    def _if_meant(self, id: str, near: Sequence[str]) -> Target:
        """`it` or `my refund` may stand for the object at hand. `the scanner ticket` and `order Z-9` may not."""
        known, words, noun = self._view.object(id), self._words, spoken(kind_of(id)).split()[-1]
        own = set(words_of(" ".join(map(str, [*near, *(known.fields.values() if known else ())]))))
        places = [at for at, word in enumerate(words) if word == noun]
        beside = [word for at in places for word in (*words[:at][-1:], *self._qualifier(at))]
        codes = [word for word in words if is_code(word) and any(map(str.isalpha, word))]
        if other := [word for word in (*beside, *codes) if word not in own and self._is_a_name(word, near)]:
            return Target("unknown", " ".join(dict.fromkeys(other)), tuple(other), (id,))
        refers_back = (
            places or not _PRONOUNS.isdisjoint(words) or any(mentions(self._request, it) for it in near)
        )
        return Target("known", id) if refers_back else Target("unnamed")

    def _qualifier(self, at: int) -> list[str]:
        """In `the rent for April`, the word that says which."""
        rest = self._words[at + 1 :]
        return [word for word in rest[1:] if word not in FILLER][:1] if rest[:1] in _WHICH else []

    def _is_a_name(self, word: str, near: Sequence[str]) -> bool:
        environment = self._view.environment
        fields = (field for declared in environment.types.values() for field in declared.fields)
        own = [*self._kinds, *environment.words, *fields, *near]
        return word not in FILLER and not any(mentions(word, each) for each in own)

    def _unless_shared(self, id: str, words: list[str]) -> Target:
        """Where the request's words suit several objects of a kind, the model can only have guessed."""
        rivals = [other for other in self._matching(words) if kind_of(other) == kind_of(id)]
        if rivals in ([], [id]) or id in self._touched:
            return Target("known", id, tuple(words))
        return Target("several", " ".join(words), tuple(words), tuple(rivals))

    def _other_name(self, name: list[str], part: list[str], near: Sequence[str]) -> list[str]:
        """The request's own name, if it has another word in the place of one of this name's.

        `the slow scanner` is not the slow laptop, but `the laptop` may be.
        """
        words, first, last = self._words, self._words.index(part[0]), self._words.index(part[-1])
        before = words[first - 1 : first] if name[0] != part[0] else []
        after = words[last + 1 : last + 2] if name[-1] != part[-1] else []
        before, after = ([word for word in side if self._is_a_name(word, near)] for side in (before, after))
        after = after or [
            word for word in self._qualifier(last) if part != name and self._is_a_name(word, near)
        ]
        return [*before, *part, *after] if before or after else []

    def _meant_by(self, said: str, kinds: Sequence[str], near: Sequence[str]) -> Target:
        """What `it`, `my refund` or `the customer` stands for."""
        kinds = [kind for kind in sorted(self._kinds) if holds(words_of(said), spoken(kind).split())] or kinds
        if self._sender and kind_of(self._sender) in kinds:
            return Target("known", self._sender)
        if touched := [id for id in self._touched if not kinds or kind_of(id) in kinds]:
            return Target("known", touched[0])
        own = self._own(kinds)
        if len(own) == 1:
            return self._if_meant(own[0], near)
        return Target("several" if own else "unnamed", similar=tuple(own))

    def _own(self, kinds: Sequence[str]) -> list[str]:
        """The objects of these kinds that belong to this conversation: its sender's, or those that it has named."""
        found = []
        for each in self._candidates.all:
            if each.owned and (not kinds or kind_of(each.id) in kinds):
                known = self._view.object(each.id)
                if each.id in self._candidates.recent or (known and self._sender in known.fields.values()):
                    found.append(each.id)
        return found
