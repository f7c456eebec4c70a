"""A further question about a filled form: what are these words?

A small model puts a state where the form asks for a city, since the form has no other place for it. Asked about
those words alone, it knows that they are a state.
"""

from typing import Any

from htsm.driver import prompt
from htsm.driver.asking import Asker
from htsm.driver.choices import object_schema, one_of
from htsm.driver.forms import Form
from htsm.driver.grounding import Source
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.driver.words import holds, spoken, words_of
from htsm.text import listed
from htsm.wire.message import Fields


def without_lookalikes(asker: Asker, form: Form, values: Fields, request: str) -> Fields:
    """Ask about each value whose field has `lookalikes`.

    One that is a lookalike is dropped. One that is for another text field is moved there, if that has no value.
    """
    fields = {spoken(name): name for name, each in form.fields.items() if each.type == "string"}
    checked = [name for name in fields.values() if name in values and form.fields[name].lookalikes]
    found = {name: fields.get(_sort_of(asker, form, values[name], request)) for name in checked}
    kept = {name: value for name, value in values.items() if found.get(name, name)}
    for name, rightful in found.items():
        # Fields with a lookalike in common, as origin and destination, hold one sort of thing.
        if (
            rightful
            and rightful not in kept
            and form.fields[name].lookalikes.keys().isdisjoint(form.fields[rightful].lookalikes)
        ):
            moved = {rightful: kept.pop(name)}
            kept |= Source(request, form.kind).fields(moved, {rightful: "string"})
    return kept


def _question(text: str, words: str) -> str:
    return f'{text}\nWhat is "{words}"?'.lstrip()


def _examples(form: Form) -> list[list[ChatMessage]]:
    """Each sample is shown in the examples that hold it, beside their real values, or else alone."""
    samples = {
        words: sort
        for each in form.fields.values()
        for sort, some in each.lookalikes.items()
        for words in some
    }
    shown: list[tuple[str, str, str]] = []
    for example in form.declared.examples:
        sorts = {
            words: sort for words, sort in samples.items() if holds(words_of(example.text), words_of(words))
        }
        sorts |= {
            value: spoken(name)
            for name, value in example.fields.items()
            if name in form.fields and form.fields[name].type == "string"
        }
        shown += [(example.text, words, sorts[words]) for words in sorted(sorts, key=example.text.find)]
    used = {words for _, words, _ in shown}
    alone = [("", words, sort) for words, sort in samples.items() if words not in used]
    return [prompt.exchange(_question(text, words), {"is": sort}) for text, words, sort in (*alone, *shown)]


def _sort_of(asker: Asker, form: Form, words: str, request: str) -> str:
    sorts = [
        sort
        for name, each in form.fields.items()
        if each.type == "string"
        for sort in (spoken(name), *each.lookalikes)
    ]

    def messages(room: int) -> list[ChatMessage]:
        opening = prompt.system("Say what the quoted words are in each message, as JSON.")
        last = prompt.user(_question(prompt.cut(request, room // 2), prompt.cut(words, room // 8)))
        return [opening, *prompt.fitting(_examples(form), room - prompt.size([opening, last])), last]

    def read(given: dict[str, Any]) -> str:
        for sort in sorts:
            if spoken(sort) == spoken(str(given.get("is"))):
                return sort
        raise BadReply(f'"is" must be one of: {listed(map(repr, sorts), "or", 60)}.')

    return asker.ask(messages, object_schema({"is": one_of(sorts)}), read)
