"""A kind's form: its own fields with their types, which the model fills in from the request."""

from collections.abc import Sequence
from typing import Any

from htsm.driver import prompt
from htsm.driver.asking import Asker
from htsm.driver.candidates import is_code
from htsm.driver.choices import TEXT, Schema, object_schema
from htsm.driver.examples import MODEL_AUTHOR, requests_for, sample_answer, title_field
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.driver.words import spoken, with_article
from htsm.environment.definition import DescribedField, Environment, ObjectType
from htsm.environment.expressions.guard_syntax import references
from htsm.text import listed
from htsm.wire.ids import kind_of
from htsm.wire.message import Fields

_SCHEMAS: dict[str, Schema] = {
    **{name: {"type": name} for name in ("number", "integer", "boolean", "object")},
    "list": {"type": "array", "items": {"anyOf": [TEXT, {"type": "number"}]}},
}
_OTHER_FORMS: tuple[tuple[str, Fields], ...] = (
    ("Parcel PX-310 went missing, it was worth $48.20", {"parcel": "PX-310", "value": 48.2, "note": None}),
    ("I need a van in Leeds, please", {"driver": None, "days": None, "town": "Leeds"}),
    ("Two nights for Omar Haddad, room 5512. Thanks", {"guest": "Omar Haddad", "room": "5512", "nights": 2}),
)
"""From these a model learns what filling a form is, where a kind has no examples."""


class Form:
    def __init__(self, environment: Environment, kind: str, sender: str | None) -> None:
        self.kind = kind
        self.declared = declared = environment.types.get(kind) or ObjectType()
        self._instructions = environment.config.model.instructions
        first = declared.leaving.get(declared.initial or "", {})
        rules = [rule for rule in first.get(declared.then, ()) if MODEL_AUTHOR.fits(rule.by)]
        self.then = declared.then if rules else ""
        """The verb that carries a complete one on, if any."""
        own = [name for name, sort in declared.fields.items() if sender and sort == kind_of(sender)]
        self.given: Fields = dict.fromkeys(
            sorted(own, key=lambda name: name not in declared.fixed)[:1], sender
        )
        """The field for the sender, which the model has no say in."""
        read = [{path[1] for path in references(rule.guard or "", ("self",)) if path[1:]} for rule in rules]
        guarded = set.intersection(*read) if read else set()
        # A field that a later transition sets, such as a receipt, is not for whoever asks.
        later = {name for rule in declared.transitions if rule.on != self.then for name in rule.sets}
        later -= guarded | {name for example in declared.examples for name in example.fields}
        described = declared.described_fields or {"title": DescribedField("string")}
        self.fields = {
            name: each
            for name, each in described.items()
            if name not in self.given and (each.needed or name not in later)
        }
        self.needed = [
            name
            for name, each in self.fields.items()
            if each.needed or (each.needed is None and name in guarded)
        ]

    def missing(self, values: Fields) -> list[str]:
        """What to ask for. A form with no value at all lacks its title, or else every field."""
        if needed := [name for name in self.needed if name not in values]:
            return needed
        if values.keys() - {*self.given, "status"}:
            return []
        return (
            [title]
            if (title := title_field(self.declared)) in self.fields and not self.declared.examples
            else list(self.fields)
        )

    def wants_a_code(self, name: str) -> bool:
        """Whether this is a needed field whose examples all give a code such as B-77."""
        samples = [each.fields[name] for each in self.declared.examples if name in each.fields]
        return name in self.needed and len(samples) > 1 and all(map(is_code, samples))

    def is_unlike_its_codes(self, name: str, value: object) -> bool:
        return self.wants_a_code(name) and isinstance(value, str) and not any(map(str.isdigit, value))

    @property
    def schema(self) -> Schema:
        properties = {}
        for name, each in self.fields.items():
            value = (
                _SCHEMAS.get(each.type, TEXT)
                if isinstance(each.type, str)
                else {"type": "array", "items": TEXT}
            )
            properties[name] = {"anyOf": [value, {"type": "null"}]}
        return object_schema(properties)

    def _filled(self, values: Fields) -> Fields:
        return {name: values.get(name) for name in self.fields}

    def _opening(self) -> ChatMessage:
        noun = prompt.described(with_article(spoken(self.kind)), self.declared.description)
        task = f"Fill in the form for {noun}, as JSON."
        rule = "Copy each value from the message. Write null for one that it does not give."
        fields = "\n".join(
            f"- {prompt.described(name, each.description)}" for name, each in self.fields.items()
        )
        return prompt.system(f"{task} {rule}\n{fields}", self._instructions)

    def _heading(self, names: Sequence[str]) -> str:
        """Among the forms of other kinds, each message says which fields it is for."""
        return "" if self.declared.examples else f"\nFields: {', '.join(names)}"

    def _examples(self) -> list[list[ChatMessage]]:
        own = [
            (each.text, self._filled(each.fields))
            for each in requests_for(self.kind, self.declared)
            if each.fields or self.declared.examples
        ]
        blank = (f"I would like {with_article(spoken(self.kind))}.", self._filled({}))
        others = (
            ()
            if self.declared.examples or list(self.fields) == [title_field(self.declared)]
            else _OTHER_FORMS
        )
        # The fullest come last, since a small model that has just seen nulls writes more of them.
        examples = [blank, *others, *sorted(own, key=lambda each: -list(each[1].values()).count(None))]
        return [prompt.exchange(text + self._heading(list(values)), values) for text, values in examples]

    def fill(
        self, asker: Asker, request: str, earlier: Sequence[Fields] = (), asked: Sequence[str] = ()
    ) -> Fields:
        """The model's values, not yet grounded.

        `earlier` are the forms of this kind that the request has given already. `asked` are the fields that
        the request may be an answer about.
        """

        def messages(room: int) -> list[ChatMessage]:
            text = prompt.cut(request, room // 2) + self._heading(list(self.fields))
            rest = [*self._answers(asked), prompt.user(_asking(asked) + text)]
            for values in earlier[-3:]:
                rest += [
                    prompt.assistant(self._filled(values)),
                    prompt.user(f"Now the next {spoken(self.kind)} in that message."),
                ]
            opening = self._opening()
            return [opening, *prompt.fitting(self._examples(), room - prompt.size([opening, *rest])), *rest]

        return asker.ask(messages, self.schema, self._read) if self.fields else {}

    def _answers(self, asked: Sequence[str]) -> list[ChatMessage]:
        """Examples of an answer, and of a message that is none."""
        if not asked:
            return []
        heading = self._heading(list(self.fields))
        shown = prompt.exchange(
            f"{_asking(asked)}Thanks, I will look it up in 2 days{heading}", self._filled({})
        )
        if values := sample_answer(self.declared, asked):
            text = f"{_asking(asked)}Sorry, it is {listed(map(str, values.values()))}."
            shown += prompt.exchange(text, self._filled(values))
        return shown

    def _read(self, given: dict[str, Any]) -> Fields:
        if given and self.fields.keys().isdisjoint(given):
            raise BadReply(f"That is not the form. Its fields are {listed(self.fields)}.")
        return {name: given[name] for name in self.fields if given.get(name) is not None}


def _asking(asked: Sequence[str]) -> str:
    return f"(We asked for: {', '.join(asked)})\n" if asked else ""
