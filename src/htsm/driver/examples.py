"""Worked examples, made from a machine's own kinds, verbs and fields.

They depend on the environment alone, so a server can keep them in its cache from step to step.
"""

from collections.abc import Iterator
from itertools import cycle, islice, zip_longest
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.inputs import Author
from htsm.driver.choices import Form, setting_verbs, word_for
from htsm.environment.definition import Environment, ObjectType, Transition

MODEL_AUTHOR = Author("model", "model")
_UNTYPED = {"TASK": ObjectType(), "NOTE": ObjectType()}
_TITLES = (
    "spring campaign", "north depot", "annual audit", "blue folder", "harbour lease", "pilot study",
    "main entrance", "night shift", "solar panel", "travel policy", "old warehouse", "staff survey",
    "river bridge", "quarterly review", "guest network", "paper supply", "west wing", "summer fair",
    "fire drill", "team offsite", "city permit", "data export", "lobby sign",
)  # fmt: skip
_VERB = (
    "{Verb} the {title} {kind}.",
    "Could we {verb} the {kind} about the {title} now?",
    "Hi, kindly {verb} {title}. Thank you",
    "Regarding the {title} {kind}, just {verb} it.",
    "I spoke to the office, and you may {verb} my {title} {kind}",
    "Next, {verb} {id}.",
    "I think it is best to {verb} this {title} {kind} right away.",
    "The {title} {kind} looks fine so {verb} it",
    "We have to {verb} the {kind} for {title}.",
)
_STATE = (
    "The {title} {kind} has to be {state}.",
    "Get the {kind} named {title} {state} soon.",
    "Mark {title} {state}",
    "I want the {title} {kind} {state}, please.",
    "Can {id} be {state}?",
    "Flag the {kind} for the {title} as {state}.",
    "{title} ought to be {state} by now",
    "See to it that the {title} {kind} is {state}.",
    "We need this {title} {kind} {state} today.",
)
_CREATE = (
    "Create a new {kind} about the {title}.",
    "There should be another {kind}, call it {title}.",
    "Add {title} as a {kind}",
    "Make me a {kind} for the {title}, please.",
    "Record a new {kind}: {title}",
    "Can you enter a {kind} with the name {title}?",
    "We need a {kind} for {title}, there is none yet.",
    "File a new {kind} called {title}.",
)
_SET = (
    "Set the {title} {kind}'s {field} to {value}.",
    "The right {field} of the {title} {kind} is {value}.",
    "Change {field} to {value} for {title}",
    "In the {kind} about the {title}, put {value} as the {field}.",
    "The {title} {kind} has a {field} of {value} from today.",
    "Make {value} the {field} of {title}, please.",
)
_SHOW = (
    "What's happening with the {title} {kind}?",
    "Show the {kind} about the {title}.",
    "Any news on {title}?",
    "Check the status of the {title} {kind}",
    "Where is the {title} {kind} at?",
    "Let me look at the {title} {kind}.",
)
_TELL = (
    ("Tell {to} {that}.", "Maria Lopez", "the meeting has moved"),
    ("Drop {to} a line that {that}.", "Sam Reed", "it is all sorted"),
    ("Please let {to} know {that}", "Omar Haddad", "we have received the form"),
    ("Send a note to {to}, saying that {that}.", "Nina Berg", "I will be late"),
    ("{to} should be told that {that}.", "Tom Adler", "your account is ready"),
    ("Can you email {to}: {that}", "Priya Nair", "the office opens at nine"),
)
_VALUES: dict[str, tuple[Any, ...]] = {
    "number": (12, 250, 7.5, 31, 4, 60),
    "integer": (12, 250, 7, 31, 4, 60),
    "boolean": (True, False),
    "string": ("urgent", "low", "final"),
}


class Example(Struct, frozen=True):
    request: str
    form: Form
    kind: str
    step: dict[str, Any]
    missing: bool = False
    """The thing does not exist, so the example goes on to show what to do about a hold."""
    refused: bool = False
    """The verb is not allowed now, so the example goes on to show that no other is tried in its place."""
    sender: str = ""
    """It came as mail, so the example goes on to show the reply."""


def examples(environment: Environment, for_mail: bool) -> list[Example]:
    """All the examples. The sorts are interleaved, so that a list cut short for room still has some of each."""
    maker = _ExampleMaker(environment)
    sorts = [
        maker.creating(),
        maker.verbs(),
        maker.telling(),
        maker.setting(),
        maker.states(),
        maker.showing(),
    ]
    made = [example for row in zip_longest(*sorts) for example in row if example]
    return [
        *islice(maker.missing(), 1),
        *islice(maker.refused(), 1),
        *(maker.mail() if for_mail else ()),
        *made,
    ]


class _ExampleMaker:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._types = environment.types or _UNTYPED
        self._titles = cycle(_TITLES)
        rules = {
            rule.on: (kind, rule)
            for kind, declared in self._types.items()
            for rule in declared.transitions
            if rule.on and rule.on != "UPDATE" and MODEL_AUTHOR.fits(rule.by)
        }
        self._rules: list[tuple[str, Transition]] = list(rules.values())

    def _make(self, form: Form, sentence: str, of: str, step: dict[str, Any], **words: Any) -> Example:
        title, id = next(self._titles), f"{of}#q7m2xd"
        request = sentence.format(title=title, id=id, kind=of.lower().replace("_", " "), **words)
        head = {"verb": words["verb"] if form == "do" else word_for(self._environment, form)[0]}
        if form == "create":
            return Example(request, form, of, head | {"kind": of.lower(), "title": title} | step)
        return Example(request, form, of, head | {"target": id if "{id}" in sentence else title} | step)

    def _act(self, sentence: str, kind: str, rule: Transition) -> Example:
        verb, state = (rule.on or "").lower(), (rule.to or "").lower().replace("_", " ")
        step: dict[str, Any] = {"fields": []} if rule.on in setting_verbs(self._environment) else {}
        return self._make("do", sentence, kind, step, verb=verb, Verb=verb.capitalize(), state=state)

    def verbs(self) -> Iterator[Example]:
        for sentence, (kind, rule) in zip(_VERB, cycle(self._rules)):
            yield self._act(sentence, kind, rule)

    def states(self) -> Iterator[Example]:
        moving = [pair for pair in reversed(self._rules) if pair[1].to]
        for sentence, (kind, rule) in zip(_STATE, cycle(moving)):
            yield self._act(sentence, kind, rule)

    def creating(self) -> Iterator[Example]:
        kinds = [kind for kind, declared in self._types.items() if MODEL_AUTHOR.fits(declared.mint)]
        for sentence, kind in zip(_CREATE, cycle(kinds)):
            yield self._make("create", sentence, kind, {"fields": []})

    def setting(self) -> Iterator[Example]:
        fields = [
            (kind, field, _VALUES[sort])
            for kind, declared in self._types.items()
            for field, sort in (declared.fields or {"priority": "string", "size": "integer"}).items()
            if isinstance(sort, str) and sort in _VALUES and field != "title"
        ]
        for n, (sentence, (kind, field, values)) in enumerate(zip(_SET, cycle(fields))):
            step = {"field": field, "value": values[n % len(values)]}
            yield self._make("set", sentence, kind, step, **step)

    def showing(self) -> Iterator[Example]:
        for sentence, kind in zip(_SHOW, cycle(self._types)):
            yield self._make("show", sentence, kind, {})

    def telling(self) -> Iterator[Example]:
        verb = word_for(self._environment, "tell")[0]
        for sentence, to, that in _TELL:
            yield Example(
                sentence.format(to=to, that=that), "tell", "", {"verb": verb, "to": to, "that": that}
            )

    def missing(self) -> Iterator[Example]:
        for example in (*self.verbs(), *self.telling()):
            yield replace(example, missing=True)

    def mail(self) -> Iterator[Example]:
        for example, (_, sender, _) in zip(self.verbs(), _TELL[:2], strict=False):
            yield replace(example, sender=sender)

    def refused(self) -> Iterator[Example]:
        for kind, rule in reversed(self._rules):
            yield replace(self._act(_VERB[1], kind, rule), refused=True)
