"""What a model may choose in one step: as a JSON Schema for the server, and as a check of the reply."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from htsm.core.inputs import Author
from htsm.driver.candidates import Candidate
from htsm.driver.protocol import BadReply
from htsm.environment.definition import Environment
from htsm.text import brief, listed
from htsm.wire.ids import kind_of

Schema = dict[str, Any]
Form = Literal["do", "show", "set", "create", "tell", "delegate", "search", "bind", "remember", "reply"]

SURFACES = ("scratch", "evidence", "decision", "rejected path", "next action")
_VERBS_OF_FORM: dict[Form, tuple[str, ...]] = {
    "show": ("show", "check", "status"),
    "set": ("set", "change", "update"),
    "create": ("create", "add", "new", "make"),
    "tell": ("tell", "notify", "send"),
    "delegate": ("delegate",),
    "search": ("search",),
    "bind": ("bind",),
    "remember": ("remember",),
    "reply": ("conclude",),
}
"""Synonyms are accepted because the server forces the reply to fit the schema. A small model that begins a word
which is not allowed, such as "check", would be steered into any verb with the same first letters."""
_MOST_OFFERED = 60
_TEXT: Schema = {"type": "string"}
_VALUE: Schema = {
    "anyOf": [{"type": "number"}, _TEXT, {"type": "boolean"}, {"type": "array", "items": _TEXT}]
}


class UnlistedName(Struct, frozen=True):
    """A name that is not among those offered."""

    other: str


class FieldValue(Struct, frozen=True):
    field: str
    value: Any


class ChosenStep(Struct, frozen=True, omit_defaults=True):
    verb: str
    kind: str = ""
    title: str | UnlistedName = ""
    target: str | UnlistedName = ""
    to: str | UnlistedName = ""
    action: str = ""
    that: str = ""
    field: str = ""
    value: Any = None
    fields: tuple[FieldValue, ...] = ()
    surface: str = ""
    text: str = ""

    @property
    def name(self) -> str:
        """The words for the thing that the step is about."""
        named = self.title or self.to or self.target
        return (named.other if isinstance(named, UnlistedName) else named).strip()


class Reply(Struct, frozen=True):
    step: ChosenStep
    more: bool = False


def action_verb(form: Form, step: ChosenStep) -> str:
    """The verb of the action that a `do` or a `set` step stands for."""
    return "UPDATE" if form == "set" else step.verb.upper()


def word_for(environment: Environment, form: Form) -> list[str]:
    """The verbs that ask for a built-in form. A lifecycle's own verb keeps its meaning."""
    taken = {verb.lower() for verb in environment.words - {"UPDATE"}}
    return [word for word in _VERBS_OF_FORM[form] if word not in taken] or [f"just {_VERBS_OF_FORM[form][0]}"]


def vocabulary(environment: Environment) -> set[str]:
    """The verbs, states and fields, none of which is a thing's whole name."""
    fields = (field for declared in environment.types.values() for field in declared.fields)
    built_in = (word for words in _VERBS_OF_FORM.values() for word in words)
    return {word.lower() for word in (*environment.words, *fields, *built_in)}


def _object_schema(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _one_of(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(dict.fromkeys(values))}


class Choices:
    """The forms that a step may take. Each method such as `acting` adds some, and `schema` is the result.

    The schema uses only the features of JSON Schema that every server understands.
    """

    def __init__(self, environment: Environment, phrases: Sequence[str] | None = ()) -> None:
        """`phrases` are names to offer beside the handles. None allows any."""
        self._environment, self._phrases = environment, phrases
        self._forms: dict[str, tuple[Form, list[str]]] = {}
        self._branches: list[Schema] = []

    def _offer(self, form: Form, verbs: Sequence[str] = (), /, **properties: Schema) -> None:
        verbs = verbs or word_for(self._environment, form)
        self._forms |= dict.fromkeys(verbs, (form, list(properties)))
        self._branches.append(_object_schema(verb=_one_of(verbs), **properties))

    def _names(self, candidates: Iterable[Candidate]) -> Schema:
        names = [*(each.handle for each in candidates), *(self._phrases or ())]
        other = _TEXT if self._phrases is None else _object_schema(other=_TEXT)
        return {"anyOf": [_one_of(names), other]} if names else other

    def _field(self, kinds: Iterable[str]) -> dict[str, Schema]:
        declared = [self._environment.types.get(kind) for kind in kinds]
        names = {name: None for each in declared if each for name in each.fields}
        closed = all(each and each.fields for each in declared) and 0 < len(names) <= _MOST_OFFERED
        return {"field": _one_of(names) if closed else _TEXT, "value": _VALUE}

    def _fields(self, kinds: Iterable[str]) -> Schema:
        return {"type": "array", "items": _object_schema(**self._field(kinds))}

    def acting(self, candidates: Sequence[Candidate]) -> None:
        """Offer the verbs that these objects allow now, and showing them."""
        owned = [each for each in candidates if each.owned]
        verbs = sorted({verb for each in owned for verb in each.verbs} - {"UPDATE"})[:_MOST_OFFERED]
        setting = setting_verbs(self._environment)
        for with_fields in (False, True):
            if group := [verb for verb in verbs if (verb in setting) == with_fields]:
                able = [each for each in owned if set(group) & set(each.verbs)]
                fields = {"fields": self._fields(_kinds(able))} if with_fields else {}
                self._offer("do", [verb.lower() for verb in group], target=self._names(able), **fields)
        if editable := [each for each in owned if "UPDATE" in each.verbs]:
            self._offer("set", target=self._names(editable), **self._field(_kinds(editable)))
        self._offer("show", target=self._names(candidates))

    def sending(self, candidates: Sequence[Candidate]) -> None:
        self._offer("tell", to=self._names(each for each in candidates if each.takes_mail), that=_TEXT)
        if outside := [each for each in candidates if not each.owned]:
            to = {"anyOf": [_one_of(each.handle for each in outside), _object_schema(other=_TEXT)]}
            self._offer("delegate", to=to, action=_TEXT, fields=self._fields(()), that=_TEXT)

    def creating(self, author: Author, owned_kinds: Iterable[str]) -> None:
        types = self._environment.types
        kinds = [
            kind
            for kind in sorted({*types, *owned_kinds})
            if kind not in types or author.fits(types[kind].mint)
        ]
        if kinds or not types:
            named = sorted(kind.lower() for kind in kinds)[:_MOST_OFFERED]
            kind = _one_of(named) if types else _TEXT
            self._offer("create", kind=kind, title=self._names(()), fields=self._fields(kinds))

    def searching(self) -> None:
        self._offer("search", text=_TEXT)

    def binding(self, suggestions: Sequence[str]) -> None:
        if suggestions:
            self._offer("bind", target=_one_of(suggestions))

    def remembering(self) -> None:
        self._offer("remember", surface=_one_of(SURFACES), text=_TEXT)

    def replying(self) -> None:
        self._offer("reply", text=_TEXT)

    @property
    def schema(self) -> Schema:
        return _object_schema(step={"anyOf": self._branches}, more={"type": "boolean"})

    def read(self, given: dict[str, Any]) -> tuple[Form, Reply]:
        """Check a reply, since not every server enforces the schema. Names are checked later, by grounding."""
        try:
            reply = msgspec.convert(given, Reply)
        except msgspec.ValidationError as error:
            raise BadReply(f"That is not a step: {error}.") from None
        step = msgspec.structs.replace(reply.step, verb=reply.step.verb.lower())
        if step.verb not in self._forms:
            choices = listed(self._forms, "or", _MOST_OFFERED)
            raise BadReply(f"The verb {brief(step.verb, 40)!r} is not allowed now. Choose {choices}.")
        form, keys = self._forms[step.verb]
        if lacking := [key for key in keys if given["step"].get(key) is None and key != "fields"]:
            raise BadReply(f"The verb {step.verb} needs {listed(lacking)}.")
        if stray := [key for key in given["step"] if key not in ("verb", *keys)]:
            raise BadReply(f"The verb {step.verb} takes {listed(keys)}, not {brief(listed(stray), 60)}.")
        if {"title", "target", "to"} & set(keys) and not step.name:
            raise BadReply(f"The verb {step.verb} needs a name, and that one is empty.")
        if form == "remember" and step.surface not in SURFACES:
            raise BadReply(f"The surface must be {listed(SURFACES, 'or')}.")
        return form, Reply(step, reply.more)


def setting_verbs(environment: Environment) -> set[str]:
    """The verbs that carry fields: a transition of theirs sets some, or its guard reads the action."""
    return {
        rule.on
        for declared in environment.types.values()
        for rule in declared.transitions
        if rule.on and (rule.sets or "action." in (rule.guard or ""))
    }


def _kinds(candidates: Iterable[Candidate]) -> list[str]:
    return sorted({kind_of(each.id) for each in candidates})
