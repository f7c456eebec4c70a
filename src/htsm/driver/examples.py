"""Worked examples of plans, made from a machine's own kinds, verbs, fields and `examples`.

They depend on the environment alone, so a server can keep them in its cache from request to request.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

from msgspec import Struct

from htsm.core.inputs import Author
from htsm.core.records import NAMING_FIELDS
from htsm.driver.choices import Sort, setting_verbs, word_for_kind, words_for
from htsm.driver.words import spoken, with_article
from htsm.environment.definition import Environment, Example, ObjectType, Transition
from htsm.text import listed
from htsm.wire.message import Fields

MODEL_AUTHOR = Author("model", "model")
_UNTYPED = {"TASK": ObjectType(), "NOTE": ObjectType()}
_MOST_OF_A_KIND = 4
"""With more of a kind's examples in a plan, a small model takes most messages for a request for one."""
_TITLES = (
    "spring campaign", "north depot", "annual audit", "blue folder", "harbour lease", "pilot study",
    "main entrance", "night shift", "solar panel", "travel policy", "old warehouse", "staff survey",
    "river bridge", "quarterly review", "guest network", "paper supply", "west wing", "summer fair",
)  # fmt: skip
_TITLE_IN_PARTS = "fire drill"
"""The title of the new object in the example that has several parts."""
_CREATE = (
    "Create a new {kind} about the {title}.",
    "Add {title} as {a_kind}",
    "We need another {kind}, call it {title}.",
)
_VERB = (
    "{Verb} the {title} {kind}.",
    "Can you {verb} {title}?",
    "The {title} {kind} should be {state} now",
    "Thanks. Please {verb} the {kind} for {title} too",
    "Mark {title} as {state}",
)
_SET = ("Change the {field} of {title} to {value}", "The {title} {kind} should have {field} {value}.")
_VALUES: dict[str, tuple[Any, ...]] = {
    "number": (250, 7.5),
    "integer": (4, 12),
    "boolean": (True, False),
    "string": ("urgent", "final"),
}
_QUESTIONS = (
    ("Is the {title} {kind} {state}?", "is", "{title}"),
    ("How far is it to the station?", "how", "station"),
    ("Has my {kind} been {state} yet?", "has", "my {kind}"),
    ("Tell me the time in Lisbon", "what", "time"),
    ("Who marked {title} as {state}?", "who", "{title}"),
    ("What is your {kind} policy?", "what", "policy"),
    ("will the museum be busy tomorrow", "will", "museum"),
)
_REFUSALS = (
    ("Don't {verb} the {title} {kind}.", "don't"),
    ("Please do not make {a_kind} for me, it is sorted", "not"),
    ("No need to {verb} {title} yet", "no"),
    ("Hold off before you {verb} {title}", "wait"),
)
_CHAT: tuple[tuple[str, Sort], ...] = (
    ("Thank you for getting the {kind} {state}!", "thanks"),
    ("Hello, I hope you are well", "other"),
)
_NEAR_MISSES: tuple[tuple[str, Sort, str], ...] = (
    ("The {kind} has come through ({values}), so all is well.", "thanks", ""),
    ("Please send me the paperwork for {values}.", "other", "OK, send a copy"),
    ("Do not go on with the {kind} for {values}, I have found it.", "leave", ""),
    (
        "Hello, sorry to trouble you. I only want to say that the {kind} is with me now ({values}).",
        "thanks",
        "",
    ),
    ("Can you email a statement? It is for {values}", "other", "OK, send a copy"),
)
_ROUNDABOUT = (
    "Hello, sorry to trouble you. {text} Many thanks!",
    "I wrote to you last week and had no reply. {text}",
    "Hi, I would like {a_kind}.",
    "Good day,\n\n{text} Would that be possible?\n\nRegards",
)


class Shown(Struct, frozen=True):
    """A request, and the right plan for it."""

    request: str
    steps: list[dict[str, Any]]
    sort: Sort
    """Of its first step."""
    meaning: str = ""
    """The kind that this creates, or the verb that it applies."""
    reply: str = ""
    """The right second opinion, where that is not the usual one for its sort."""
    fields: Fields = {}
    """The values that the request gives a new object."""


def kinds_to_create(environment: Environment) -> dict[str, ObjectType]:
    types = environment.types or _UNTYPED
    return {kind: declared for kind, declared in types.items() if MODEL_AUTHOR.fits(declared.mint)}


def title_field(declared: ObjectType) -> str | None:
    """The field that says what one is called. A kind that declares no fields has a title."""
    return next(
        (
            field
            for field in NAMING_FIELDS
            if declared.fields.get(field, "string" * (not declared.fields)) == "string"
        ),
        None,
    )


def _nouns(kind: str) -> dict[str, str]:
    return {"kind": spoken(kind), "a_kind": with_article(spoken(kind))}


def requests_for(kind: str, declared: ObjectType) -> list[Example]:
    """The type's own examples. Without any, some that give a new one just its title, or nothing."""
    if declared.examples:
        return list(declared.examples)
    if field := title_field(declared):
        titles = _TITLES[len(kind) % 6 :: 6]
        return [
            Example(text.format(**_nouns(kind), title=title), {field: title})
            for text, title in zip(_CREATE, titles, strict=True)
        ]
    return [
        Example(text.format(**_nouns(kind)))
        for text in ("I would like {a_kind}, please.", "Something came up. Can you start {a_kind} for me?")
    ]


def sample_answer(declared: ObjectType, asked: Sequence[str]) -> Fields:
    """Values for some of these fields, from the first example that has any."""
    found = ({name: each.fields[name] for name in asked if name in each.fields} for each in declared.examples)
    return next(filter(None, found), {})


def spoken_answer(declared: ObjectType, asked: Sequence[str]) -> str:
    return listed(map(str, sample_answer(declared, asked).values())) or "25"


def recalling(kind: str, asked: Sequence[str]) -> str:
    """Words that recall our question. Alone, "It cost 56" asks for nothing, and a good model says so."""
    return f"For my {spoken(kind)} you asked for the {listed(map(spoken, asked))}. "


def plans(environment: Environment, most: int) -> list[Shown]:
    """Up to `most` examples, with a share for each sort.

    A small model leans towards whatever it saw last, so each sort is spread evenly through the list.
    """
    maker = _Maker(environment)
    sorts = [
        list(sort)
        for sort in (
            maker.questions(), maker.refusals(), maker.chat(), maker.telling(), maker.setting(), maker.several(),
            maker.near_misses(), maker.roundabout(),
            *(maker.creating(kind, declared) for kind, declared in kinds_to_create(environment).items()),
            maker.verbs(),
        )
    ]  # fmt: skip
    ranked = sorted((n, at) for at, sort in enumerate(sorts) for n in range(len(sort)))[:most]
    kept = Counter(at for _, at in ranked)
    return [sorts[at][n] for n, at in sorted(ranked, key=lambda each: -(each[0] + 0.5) / kept[each[1]])]


class _Maker:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._types = environment.types or _UNTYPED
        self._titles = cycle(_TITLES)
        rules = {
            rule.on: (kind, rule)
            for kind, declared in self._types.items()
            for rule in reversed(declared.transitions)
            if rule.on and rule.on not in ("UPDATE", declared.then) and MODEL_AUTHOR.fits(rule.by)
        }
        self._has_verbs = bool(rules)
        stand_ins = [(kind, Transition(on="CANCEL", to="DONE")) for kind in self._types]
        self._rules = cycle(list(rules.values()) or stand_ins)

    def _word(self, sort: Sort, wanted: str = "") -> str:
        words = words_for(self._environment, sort)
        return wanted if wanted in words else words[0]

    def _blanks(self) -> tuple[dict[str, str], dict[str, Any], str]:
        """Words for a sentence's blanks, the step that applies their verb, and that verb."""
        (kind, rule), title = next(self._rules), next(self._titles)
        verb = spoken(rule.on or "")
        words = {
            **_nouns(kind),
            "title": title,
            "verb": verb,
            "Verb": verb.capitalize(),
            "state": spoken(rule.to or "done"),
        }
        fields: dict[str, Any] = {"fields": []} if rule.on in setting_verbs(self._environment) else {}
        return words, {"verb": verb, "target": title, **fields}, rule.on or ""

    def creating(self, kind: str, declared: ObjectType) -> Iterator[Shown]:
        """A small model leans towards the kind that it has seen most, so none is shown much more than another."""
        fewest = min(len(requests_for(*each)) for each in kinds_to_create(self._environment).items())
        for example in requests_for(kind, declared)[: min(max(fewest, len(_CREATE)), _MOST_OF_A_KIND)]:
            yield self._asking_for(kind, example.text, example.fields)

    def _asking_for(self, kind: str, request: str, fields: Fields) -> Shown:
        step = {"verb": word_for_kind(self._environment, kind)}
        return Shown(request, [step], "create", kind, fields=fields)

    def roundabout(self) -> Iterator[Shown]:
        """Requests amid greetings and thanks. With near misses alone, a polite letter is taken for small talk."""
        kinds = [each for each in self._carried_on() if each[1].examples]
        for n, (sentence, (kind, declared)) in enumerate(zip(_ROUNDABOUT, cycle(kinds))):
            examples = declared.examples[:_MOST_OF_A_KIND]
            example = examples[-n % len(examples)]
            request = sentence.format(**_nouns(kind), text=example.text)
            yield self._asking_for(kind, request, example.fields if "{text}" in sentence else {})

    def verbs(self) -> Iterator[Shown]:
        for sentence in _VERB if self._has_verbs else ():
            words, step, verb = self._blanks()
            yield Shown(sentence.format(**words), [step], "do", verb)

    def questions(self) -> Iterator[Shown]:
        for sentence, word, target in _QUESTIONS:
            words = self._blanks()[0]
            step = {"verb": self._word("show", word), "target": target.format(**words)}
            yield Shown(sentence.format(**words), [step], "show")

    def refusals(self) -> Iterator[Shown]:
        for sentence, word in _REFUSALS:
            yield Shown(sentence.format(**self._blanks()[0]), [{"verb": self._word("leave", word)}], "leave")

    def chat(self) -> Iterator[Shown]:
        for sentence, sort in _CHAT:
            yield Shown(sentence.format(**self._blanks()[0]), [{"verb": self._word(sort)}], sort)

    def _carried_on(self) -> Iterator[tuple[str, ObjectType]]:
        for kind, declared in kinds_to_create(self._environment).items():
            if declared.then in declared.leaving.get(declared.initial or "", {}):
                yield kind, declared

    def near_misses(self) -> Iterator[Shown]:
        """Messages that have a kind's values but do not ask for one, for kinds that are carried on at once.

        Without them every example with an order number and an amount is a request, and a model learns just that.
        """
        full = [
            (kind, example.fields)
            for kind, declared in self._carried_on()
            for example in declared.examples[:_MOST_OF_A_KIND]
            if len(example.fields) > 1
        ]
        for (sentence, sort, reply), (kind, fields) in zip(_NEAR_MISSES, cycle(full)):
            values = ", ".join(f"{spoken(name)} {value}" for name, value in fields.items())
            request = sentence.format(**_nouns(kind), values=values)
            yield Shown(request, [{"verb": self._word(sort)}], sort, reply=reply)

    def _edits(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        fields = [
            (kind, field, _VALUES[sort])
            for kind, declared in self._types.items()
            for field, sort in (declared.fields or {"priority": "string", "size": "integer"}).items()
            if isinstance(sort, str)
            and sort in _VALUES
            and field not in NAMING_FIELDS
            and (declared.initial or not declared.examples)
        ]
        for n, (kind, field, values) in enumerate(
            cycle(sorted(fields, key=lambda each: type(each[2][0]) is str))
        ):
            title, value = next(self._titles), values[n % len(values)]
            words = {"kind": spoken(kind), "title": title, "field": spoken(field), "value": value}
            yield words, {"verb": self._word("set"), "target": title, "field": field, "value": value}

    def setting(self) -> Iterator[Shown]:
        for sentence, (words, step) in zip(_SET, self._edits(), strict=False):
            yield Shown(sentence.format(**words), [step], "set")

    def telling(self) -> Iterator[Shown]:
        if self._has_verbs or not any(declared.examples for declared in self._types.values()):
            step = {"verb": self._word("tell"), "to": "Maria", "that": "the meeting has moved"}
            yield Shown("Let Maria know the meeting has moved.", [step], "tell")

    def several(self) -> Iterator[Shown]:
        if not self._has_verbs:
            return
        (a, first, _), (b, second, _) = self._blanks(), self._blanks()
        yield Shown(
            f"{a['Verb']} {a['title']} and {b['verb']} the {b['title']} {b['kind']}.", [first, second], "do"
        )
        (a, first, _), b = self._blanks(), self._blanks()[0]
        request = f"Please {a['verb']} {a['title']}, but don't {b['verb']} {b['title']}"
        yield Shown(request, [first, {"verb": self._word("leave")}], "do")
        (a, first, _), other = self._blanks(), next(self._titles)
        told = {"verb": self._word("tell"), "to": "Sam", "that": "it is sorted"}
        request = f"{a['Verb']} both {a['title']} and {other}, then tell Sam it is sorted."
        yield Shown(request, [first, first | {"target": other}, told], "do")
        for (kind, declared), (words, edit) in zip(
            kinds_to_create(self._environment).items(), self._edits(), strict=False
        ):
            if title := title_field(declared):
                new = {"verb": word_for_kind(self._environment, kind)}
                change = _SET[0].format(**words).lower()
                request = f"Add {with_article(spoken(kind))} for the {_TITLE_IN_PARTS}. Also, {change}."
                yield Shown(request, [new, edit], "create", kind, fields={title: _TITLE_IN_PARTS})
                break
