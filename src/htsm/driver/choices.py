"""What a model may plan: as a JSON Schema for the server, and as a check of the reply."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from htsm.driver.protocol import BadReply
from htsm.driver.words import spoken
from htsm.environment.definition import Environment
from htsm.text import brief, listed
from htsm.wire.message import Fields

Schema = dict[str, Any]
Sort = Literal[
    "do", "set", "create", "answer", "tell", "delegate", "show", "search", "remember",
    "leave", "thanks", "other", "conclude", "continue",
]  # fmt: skip
"""What a step is. The driver itself adds `answer`, when it has asked for a missing field."""

SURFACES = ("scratch", "evidence", "decision", "rejected path", "next action")
CHANGING: tuple[Sort, ...] = ("do", "set", "create", "answer", "tell", "delegate", "remember")
_VERBS: dict[Sort, tuple[str, ...]] = {
    "set": ("set", "change", "update"),
    "create": ("create", "add", "new", "make"),
    "tell": ("tell", "notify", "send"),
    "delegate": ("delegate",),
    "show": ("show", "is", "what", "who", "has", "how", "will", "when", "why", "did", "was", "where", "check"),
    "search": ("search",),
    "remember": ("remember",),
    "leave": ("don't", "not", "no", "never", "leave", "keep", "wait"),
    "thanks": ("thanks",),
    "other": ("hello", "other"),
    "conclude": ("conclude",),
    "continue": ("continue",),
}  # fmt: skip
"""A small model copies far better than it classifies. So a question or a refusal is a step under the word that
the writer used for it, and the model need not find an abstract name for what it has read."""
_MOST_OFFERED = 100
TEXT: Schema = {"type": "string"}
_VALUE: Schema = {"anyOf": [{"type": "number"}, TEXT, {"type": "boolean"}, {"type": "array", "items": TEXT}]}


class Step(Struct, frozen=True, omit_defaults=True):
    """One step of a plan, in the model's words. It is stored until its turn comes."""

    sort: Sort
    verb: str = ""
    kind: str = ""
    target: str = ""
    fields: Fields = {}
    action: str = ""
    """What `delegate` asks for, or the surface that `remember` writes on."""
    text: str = ""
    is_wished: bool = False
    """A new object that the plan lacked, and that the model named when asked what the writer wants."""


class _Written(Struct):
    """A step as any model may write it, whether or not its server enforced the schema."""

    verb: str
    kind: str = ""
    title: str | dict[Literal["other"], str] | None = None
    target: str | dict[Literal["other"], str] | None = None
    to: str | dict[Literal["other"], str] | None = None
    action: str = ""
    surface: str = ""
    that: str = ""
    text: str = ""
    field: str = ""
    value: Any = None
    fields: list[dict[Literal["field", "value"], Any]] | Fields | None = None


def words_for(environment: Environment, sort: Sort) -> list[str]:
    """The verbs that ask for a built-in step. A lifecycle's own verb keeps its meaning."""
    taken = {spoken(word) for word in (*verbs_of(environment), *environment.types)}
    return [word for word in _VERBS[sort] if word not in taken] or [f"just {_VERBS[sort][0]}"]


def word_for_kind(environment: Environment, kind: str) -> str:
    """The verb that asks for a new object is the name of its kind, which is what people write."""
    return f"new {spoken(kind)}" if kind in verbs_of(environment) else spoken(kind)


def verbs_of(environment: Environment) -> dict[str, list[str]]:
    """The verbs that someone may ask for, each with its kinds.

    A verb that the model may not use is among them. Were it left out, the server would steer a request for it
    into another verb, where the machine should refuse it.
    """
    found: dict[str, list[str]] = {}
    for kind, declared in environment.types.items():
        for verb in dict.fromkeys(rule.on for rule in declared.transitions if rule.by != ("rule",)):
            if verb and verb != "UPDATE":
                found.setdefault(verb, []).append(kind)
    return found


def setting_verbs(environment: Environment) -> set[str]:
    """The verbs that carry fields: a transition of theirs sets some, or its guard reads the action."""
    return {
        rule.on
        for declared in environment.types.values()
        for rule in declared.transitions
        if rule.on and (rule.sets or "action." in (rule.guard or ""))
    }


def object_schema(properties: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_of(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(dict.fromkeys(values))}


class Choices:
    """The steps that a plan may have. Each method such as `acting` adds some, and `schema` is the result.

    The schema uses only the features of JSON Schema that every server understands.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._offered: dict[str, tuple[Sort, str, list[str]]] = {}
        """For each verb: its sort, the verb or kind that it stands for, and the keys that it needs."""
        self._branches: list[Schema] = []
        self._offer("show", target=TEXT)
        for sort in ("leave", "thanks", "other"):
            self._offer(sort)

    def _offer(self, sort: Sort, verbs: dict[str, str] | None = None, /, **properties: Schema) -> None:
        verbs = dict.fromkeys(words_for(self._environment, sort), "") if verbs is None else verbs
        if words := list(verbs)[:_MOST_OFFERED]:
            needs = [key for key in properties if key != "fields"]
            self._offered |= {word: (sort, verbs[word], needs) for word in verbs}
            self._branches.append(object_schema({"verb": one_of(words), **properties}))

    def _field(self, kinds: Sequence[str]) -> dict[str, Schema]:
        declared = [self._environment.types.get(kind) for kind in kinds]
        names = {name: None for each in declared if each for name in each.fields}
        closed = all(each and each.fields for each in declared) and 0 < len(names) <= _MOST_OFFERED
        return {"field": one_of(names) if closed else TEXT, "value": _VALUE}

    def _fields(self, kinds: Sequence[str]) -> Schema:
        return {"type": "array", "items": object_schema(self._field(kinds))}

    def acting(self, kinds: Sequence[str]) -> None:
        """Offer the verbs of these kinds, and setting their fields."""
        environment, setting = self._environment, setting_verbs(self._environment)
        verbs = [verb for verb, owners in verbs_of(environment).items() if set(owners) & set(kinds)]
        if any(kind not in environment.types or not environment.types[kind].initial for kind in kinds):
            verbs.append("RETIRE")
        self._offer("do", {spoken(verb): verb for verb in verbs if verb not in setting}, target=TEXT)
        with_fields = {spoken(verb): verb for verb in verbs if verb in setting}
        self._offer("do", with_fields, target=TEXT, fields=self._fields(kinds))
        if kinds:
            self._offer("set", target=TEXT, **self._field(kinds))

    def creating(self, kinds: Sequence[str]) -> None:
        self._offer("create", {word_for_kind(self._environment, kind): kind for kind in kinds})
        if not self._environment.types:
            self._offer("create", kind=TEXT)
        elif kinds:
            # Not in the schema, but what a model writes when its server enforces none.
            self._offered |= dict.fromkeys(words_for(self._environment, "create"), ("create", "", ["kind"]))

    def sending(self) -> None:
        self._offer("tell", to=TEXT, that=TEXT)

    def delegating(self) -> None:
        self._offer("delegate", to=TEXT, action=TEXT, fields=self._fields(()), that=TEXT)

    def looking_further(self, with_search: bool) -> None:
        if with_search:
            self._offer("search", text=TEXT)
        self._offer("continue")

    def remembering(self) -> None:
        self._offer("remember", surface=one_of(SURFACES), text=TEXT)

    def concluding(self) -> None:
        self._offer("conclude", text=TEXT)

    def schema(self, single: bool = False) -> Schema:
        """With `single`, a plan has one step, for a model that does not know when to end a list."""
        step = {"anyOf": self._branches}
        return object_schema({"step": step} if single else {"steps": {"type": "array", "items": step}})

    def read(self, given: dict[str, Any]) -> list[Step]:
        """Check a reply, since not every server enforces the schema. Names and values are grounded later."""
        listed_steps = given.get("steps", given.get("step", given))
        steps = [
            self._read(each) for each in (listed_steps if type(listed_steps) is list else [listed_steps])
        ]
        if given.get("more") is True or any(step.sort == "search" for step in steps):
            steps.append(Step("continue"))
        return steps

    def _read(self, given: Any) -> Step:
        try:
            written = msgspec.convert(given, _Written)
        except msgspec.ValidationError as error:
            raise BadReply(f"That is not a step: {error}.") from None
        word = spoken(written.verb).strip().replace("’", "'")
        if word not in self._offered:
            choices = listed(self._offered, "or", _MOST_OFFERED)
            raise BadReply(f"The verb {brief(written.verb, 40)!r} is not allowed now. Choose {choices}.")
        sort, meaning, needs = self._offered[word]
        if lacking := [key for key in needs if given.get(key) is None and sort != "show"]:
            raise BadReply(f"The verb {word} needs {listed(lacking)}.")
        if sort == "remember" and written.surface not in SURFACES:
            raise BadReply(f"The surface must be {listed(SURFACES, 'or')}.")
        fields = written.fields or {}
        if isinstance(fields, list):
            fields = {str(pair.get("field")): pair.get("value") for pair in fields}
        fields |= {written.field: written.value} if written.field else {}
        named = (written.to if "to" in needs else written.target or written.title) or ""
        name = (named.get("other", "") if isinstance(named, dict) else named).strip()
        if sort == "create":
            return Step(sort, word, meaning or self._kind(written.kind), name, fields)
        text = written.that or written.text
        return Step(sort, meaning or word, "", name, fields, written.action or written.surface, text)

    def _kind(self, written: str) -> str:
        kind = "_".join(written.upper().split())
        offered = [meaning for sort, meaning, _ in self._offered.values() if sort == "create" and meaning]
        if self._environment.types and kind not in offered:
            raise BadReply(f"The kind must be {listed(map(spoken, offered), 'or')}.")
        return kind
