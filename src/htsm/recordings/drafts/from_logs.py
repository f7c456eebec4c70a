"""A first environment file from recordings.

An argument holds IDs if its values mostly come from earlier in the same conversation, and its name or its values
look like keys. Wherever such values were found in a result, that place teaches the kind.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from htsm.core.calls.failures import TURNS_DOWN
from htsm.core.calls.keys import is_key
from htsm.core.calls.printed import unprinted
from htsm.core.calls.storing import parsed
from htsm.errors import UsageError
from htsm.gate.json_values import read_arguments
from htsm.recordings.drafts import naming, outside
from htsm.recordings.drafts.guesses import Guesses
from htsm.recordings.drafts.signatures import Field, Place, Signature
from htsm.recordings.logs.conversation import Recorded, RecordedCall
from htsm.text import listed

_MOSTLY = 0.8
_DEEPEST = 12
_MOST_ERRORS = 20


def _pattern_of(error: str) -> str:
    """With any word in place of each key and number."""
    words = (
        r"\S+" if re.search(r"\d", word) else re.sub(r"[^\w:,-]", ".", word) for word in error.split(" ")
    )
    return " ".join(words)


def _leaves(place: Place, value: Any) -> Iterator[tuple[Place, str | int]]:
    """The values that could be keys."""
    if len(place.steps) > _DEEPEST:
        return
    if isinstance(value, dict):
        # In {"Desk Lamp": "6817", …} and in {"card_1": {"id": "card_1"}}, the names are data.
        is_table = any(" " in name for name in value) and all(
            is_key(item) and any(map(str.isdigit, str(item))) for item in value.values()
        )
        for name, item in value.items():
            is_data = is_table or (isinstance(item, dict) and (name.isdigit() or name in item.values()))
            yield from _leaves(Place(place.tool, (*place.steps, None if is_data else name)), item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(Place(place.tool, (*place.steps, None)), item)
    elif (
        is_key(value) and " " not in str(value) and (len(str(value)) > 3 or naming.may_name_a_key(place.name))
    ):
        yield place, value


class Drafter:
    def __init__(self) -> None:
        self._tools: dict[str, dict[Place, None]] = {}
        """With the arguments in which each was given text."""
        self._blanks: defaultdict[str, dict[str, Place | None]] = defaultdict(dict)
        """For each tool, by name, the arguments that were only ever null or empty, and so may take text."""
        self._uses: Counter[Place] = Counter()
        self._uses_of_seen: Counter[Place] = Counter()
        self._like_keys: Counter[Place] = Counter()
        self._sources: defaultdict[Place, Counter[Place]] = defaultdict(Counter)
        """For each argument, where its values were found."""
        self._fields: set[Place] = set()
        self._lone_arguments: set[Place] = set()
        """The only arguments of tools that answer with an object."""
        self._given: defaultdict[str, set[frozenset[Place]]] = defaultdict(set)
        """For each tool, the sets of arguments with which it has succeeded."""
        self._only_said_done: set[str] = set()
        self._reads: set[str] = set()
        self._look_ups: set[Place] = set()
        """The lone arguments of reads."""
        self._errors: Counter[tuple[str, str]] = Counter()
        """By tool and pattern."""

    def _fails(self) -> str:
        """Any error of a read, but of a write only those that were seen to turn it down."""
        seen = (it for (tool, it), _ in self._errors.most_common() if it and tool not in self._reads)
        tests = [f"tool in {json.dumps(sorted(self._reads))} && result.startsWith('Error')"]
        if patterns := "|".join(list(dict.fromkeys(seen))[:_MOST_ERRORS]):
            tests.append(f"result.matches(r'^(?:{patterns})$')")
        return f"type(result) == string && ({' || '.join(tests)})"

    def add(self, conversations: Iterable[Recorded]) -> None:
        for conversation in conversations:
            seen: defaultdict[str, set[Place]] = defaultdict(set)
            for call in conversation.calls:
                self._add_call(call, seen)
        namespace = naming.namespace_of(self._tools)
        self._reads = {
            tool for tool in self._tools if naming.only_reads(tool, namespace)
        } - self._only_said_done
        self._look_ups = {argument for argument in self._lone_arguments if argument.tool in self._reads}

    def _add_call(self, call: RecordedCall, seen: defaultdict[str, set[Place]]) -> None:
        call = replace(call, tool=call.own_name)
        texts = self._tools.setdefault(call.tool, {})
        try:
            arguments = read_arguments(unprinted(call.arguments))
        except UsageError:
            return
        for name, value in arguments.items():
            if isinstance(value, str):
                texts[Place(call.tool, (name,))] = None
            elif isinstance(value, list) and value and isinstance(value[0], str):
                texts[Place(call.tool, (name, None))] = None
            blanks = self._blanks[call.tool]
            if value not in (None, []):
                blanks[name] = None
            elif name not in blanks or (blanks[name] and value == []):
                blanks[name] = Place(call.tool, (name,) if value is None else (name, None))
        given, result = list(_leaves(Place(call.tool, ()), arguments)), parsed(call.result)
        for place, value in given:
            self._uses[place] += 1
            self._like_keys[place] += naming.looks_like_a_key(str(value))
            self._uses_of_seen[place] += str(value) in seen
            self._sources[place].update(seen.get(str(value), ()))
        is_error_text = isinstance(result, str) and result.startswith("Error")
        if is_error_text:
            self._errors[call.tool, _pattern_of(result[:150]) if TURNS_DOWN.search(result) else ""] += 1
        if is_error_text or call.ending != "returned":
            return
        for place, value in _leaves(Place(call.tool, ()), result):
            seen[str(value)].add(place)
            self._fields.add(place)
        self._given[call.tool].add(frozenset(place for place, _ in given))
        if naming.only_says_done(result):
            self._only_said_done.add(call.tool)
        may_read = any(naming.only_reads(call.tool, first) for first in ("", *naming.words_of(call.tool)[:1]))
        if may_read and isinstance(result, dict) and len(arguments) == len(given) == 1:
            self._lone_arguments.add(given[0][0])
            seen.setdefault(str(given[0][1]), set())

    def _is_like_keys(self, argument: Place) -> bool:
        by_values = self._like_keys[argument] >= _MOSTLY * self._uses[argument]
        is_named = naming.may_name_a_key(argument.name)
        return naming.names_a_key(argument.name) or (by_values and (is_named or argument in self._look_ups))

    def _holds_ids(self, argument: Place) -> bool:
        is_seen = self._uses_of_seen[argument] >= _MOSTLY * self._uses[argument]
        return self._is_like_keys(argument) and (is_seen or argument in self._look_ups)

    def _kinds(self) -> dict[Place, str]:
        """Arguments are of one kind if they are named alike, or most of their values come from the same place."""
        arguments = [argument for argument, _ in self._uses.most_common() if self._holds_ids(argument)]
        renamed: dict[str, str] = {}
        by_source: dict[Place, str] = {}
        for argument in arguments:
            own = naming.kind_for(argument.names, argument.tool)
            usual = [
                place for place, n in self._sources[argument].most_common(1) if 2 * n >= self._uses[argument]
            ]
            renamed.setdefault(own, by_source.get(usual[0], own) if usual else own)
            by_source |= {place: by_source.get(place, renamed[own]) for place in usual}
        return {argument: renamed[naming.kind_for(argument.names, argument.tool)] for argument in arguments}

    def draft(self) -> Guesses:
        kinds, guesses = self._kinds(), Guesses(sorted(self._tools))
        for name in self._reads:
            guesses.guess(("tools", name, "reads"), True, naming.READS_BY_NAME)
        for argument, kind in sorted(kinds.items(), key=lambda pair: pair[0].path):
            if argument.tool not in self._reads:
                seen, uses = self._uses_of_seen[argument], self._uses[argument]
                why = f"Its values look like keys, and {seen:,} of {uses:,} came from earlier in the conversation."
                guesses.guess(("tools", argument.tool, "ids", argument.path), kind, why)
        for kind in sorted(set(kinds.values())):
            key, learned = self._lessons(kind, [argument for argument in kinds if kinds[argument] == kind])
            guesses.guess(
                ("types", kind, "key"), key, "The calls and the results have its ID under this name."
            )
            for place in sorted(learned, key=lambda place: place.path):
                guesses.guess(
                    ("tools", place.tool, "learn", place.path), kind, "The logs have such IDs here."
                )
        if self._errors:
            why = "Some results begin with Error. Check that nothing has happened after these."
            guesses.guess(("config", "tools", "fails"), self._fails(), why)
        tools = [
            Signature(name, [Field(it) for it in (*texts, *self._blanks[name].values()) if it])
            for name, texts in self._tools.items()
        ]
        outside.guess(guesses, tools)
        for name in self._tools.keys() - self._reads:
            # A call that names no object would be checked by nothing.
            ids = {path.removesuffix("[*]") for path in guesses.entry(name).get("ids", ())}
            names_one = all(
                any(place.path.removesuffix("[*]") in ids for place in given) for given in self._given[name]
            )
            if naming.destroys(name) or not (ids and names_one):
                why = naming.DESTROYS_BY_NAME if naming.destroys(name) else naming.NAMES_NOTHING
                guesses.guess(("tools", name, "approval"), True, why)
        outside.guess_approvals(guesses, tools)
        return guesses

    def _lessons(self, kind: str, arguments: list[Place]) -> tuple[str, set[Place]]:
        """The name of a kind's key, and the places that teach the kind."""
        sources = sum((self._sources[argument] for argument in arguments), Counter[Place]())
        look_ups = [argument for argument in arguments if argument in self._look_ups]
        fields = [place for place, _ in sources.most_common() if place.steps and place.steps[-1]]
        key = next(place.name for place in (*look_ups, *fields, *arguments))
        names = {place.name for place in (*sources, *arguments) if naming.may_name_a_key(place.name)} - {"id"}
        # A small number is found in many places by chance.
        places = {place for place in sources if self._is_credible(place, kind)}
        places |= {place for place in self._fields if place.name in names and self._is_credible(place, kind)}
        learned = {Place(argument.tool, ()) for argument in look_ups if argument.name == key}
        for place in places:
            is_record = place.steps[-1:] == (key,) and self._is_about(place, kind, bool(look_ups))
            learned.add(Place(place.tool, place.steps[:-1]) if is_record else place)
        return key, learned

    def _is_credible(self, place: Place, kind: str) -> bool:
        """Whether a field's own name leaves room for it to be of this kind."""
        named = naming.kind_for(place.names, place.tool)
        others = {
            naming.kind_for(each.names, each.tool) for each in self._uses if naming.names_a_key(each.name)
        }
        is_other = (
            naming.names_a_key(place.name)
            and named in others
            and {*named.split("_")}.isdisjoint(kind.split("_"))
        )
        return not is_other

    def _is_about(self, field: Place, kind: str, has_look_up: bool) -> bool:
        """Whether the object that holds this key is a record of its kind, rather than one that refers to it."""
        holder = field.names[:-1]
        if holder:
            return field.name == "id" or naming.kind_for(holder, field.tool) in kind.split("_")
        siblings = [
            place.name
            for place in self._fields
            if (place.tool, place.steps[:-1]) == (field.tool, field.steps[:-1])
        ]
        words = [word.removesuffix("s") for word in naming.words_of(field.tool)]
        rivals = [name for name in siblings if name != field.name and naming.names_a_key(name)]
        return kind.lower().split("_")[0] in words or not (rivals or has_look_up)

    def notes(self) -> list[str]:
        left_out = [
            f"{argument.name} of {argument.tool} ({self._uses_of_seen[argument]} of {self._uses[argument]})"
            for argument in self._uses
            if self._is_like_keys(argument)
            and not self._holds_ids(argument)
            and argument.tool not in self._reads
        ]
        why = "These look like IDs, but too few of their values came from an earlier result, so they are left out"
        return [f"{why}: {listed(left_out)}."] if left_out else []
