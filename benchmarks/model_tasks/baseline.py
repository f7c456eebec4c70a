"""Plain structured output: one call, whose schema has each kind's typed form, applied as it comes.

It gets the descriptions, the fields' lookalikes as a list, the types' examples with their values, their lookalikes
as examples under their own names, the examples of plans, the known objects and the whole conversation. The same
lifecycles check it. It fills in the sender and submits a complete form, and a later message edits the object that
an earlier one made.
"""

import contextlib
from typing import Any

from htsm import Machine
from htsm.api.actor import context_of
from htsm.driver import prompt
from htsm.driver.candidates import Candidates
from htsm.driver.choices import Choices, object_schema, one_of, verbs_of, word_for_kind
from htsm.driver.client import Client
from htsm.driver.examples import Shown, kinds_to_create, plans
from htsm.driver.forms import Form
from htsm.driver.planning import MOST_EXAMPLES
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.driver.wishes import spread
from htsm.driver.words import spoken, trimmed
from htsm.environment.config import ModelConfig
from htsm.environment.definition import Environment

from .attempts import Way
from .tasks import Task


def _with_values(example: Shown, forms: dict[str, Form]) -> list[ChatMessage]:
    steps = []
    for step in example.steps:
        if form := forms.get(step["verb"]):
            step = step | {name: example.fields.get(name) for name in form.fields}
        steps.append(step)
    return prompt.exchange(example.request, {"steps": steps})


def _ask(
    client: Client,
    environment: Environment,
    forms: dict[str, Form],
    candidates: Candidates,
    text: str,
    sender: str | None,
) -> list[Any]:
    choices = Choices(environment)
    choices.acting(list(environment.types))
    choices.sending()
    schema = choices.schema()
    schema["properties"]["steps"]["items"]["anyOf"] += [
        object_schema({"verb": one_of([word]), **form.schema["properties"]}) for word, form in forms.items()
    ]
    fields = [
        f"{spoken(form.kind)} {prompt.described(name, each.description)}"
        for form in forms.values()
        for name, each in form.fields.items()
        if each.description
    ]
    fields += [
        f"{spoken(form.kind)} {name} is not: {sort}, such as {', '.join(samples)}"
        for form in forms.values()
        for name, each in form.fields.items()
        for sort, samples in each.lookalikes.items()
    ]
    rule = "Give a new thing its fields. Copy each value from the message. Write null for one that it does not give."
    shown = plans(environment, MOST_EXAMPLES)
    only_in_forms = [
        Shown(each.text, [{"verb": word}], "create", fields=each.fields)
        for word, form in forms.items()
        for each in form.declared.examples
        if each.text not in [it.request for it in shown]
    ]
    wishes = {wish: texts for form in forms.values() for wish, texts in form.declared.lookalikes.items()}
    if wishes:
        schema["properties"]["steps"]["items"]["anyOf"].append(object_schema({"verb": one_of(wishes)}))
        unlike = spread(
            [[Shown(text, [{"verb": wish}], "other") for text in wishes[wish]] for wish in wishes]
        )
        shown, only_in_forms = spread([shown, only_in_forms, unlike]), []
    messages = [
        prompt.system(prompt.opening(environment, 1000)["content"], "\n".join([rule, *fields])),
        *(message for each in (*only_in_forms, *shown) for message in _with_values(each, forms)),
        *prompt.state("", candidates, sender),
        prompt.user(text),
    ]
    try:
        return list(client.choose(messages, schema, 512)["steps"])
    except BadReply:
        return []


def plain(url: str, name: str | None) -> Way:
    def way(machine: Machine, task: Task, n: int) -> None:
        model, text = machine.acting("model", task.sender), "\n".join(task.texts[: n + 1])
        environment = context_of(machine).runtime.environment
        forms = {
            word_for_kind(environment, kind): Form(environment, kind, task.sender)
            for kind in kinds_to_create(environment)
        }
        verbs = {spoken(verb): verb for verb in verbs_of(environment)}

        def known() -> Candidates:
            with context_of(model).reading() as view:
                return Candidates(view, text, [])

        def find(words: str) -> str | None:
            """By ID, or by words that are all in just one title. `it` is the last object that was acted on."""
            said = set(trimmed(words, environment.types))
            found = [
                each.id
                for each in known().all
                if each.id == words or any(said <= set(trimmed(name)) for name in each.names)
            ]
            return last if not said else found[0] if len(found) == 1 else None

        last: str | None = None
        earlier = [row.id for row in model.list(memory="inventory").objects] if n else []
        with contextlib.closing(Client(url, name, ModelConfig(timeout="2h"))) as client:
            steps = _ask(client, environment, forms, known(), text, task.sender)
        for step in steps:
            verb, id = step["verb"], find(step.get("target") or step.get("to") or "")
            if form := forms.get(verb):
                values = {name: step[name] for name in form.fields if step.get(name) is not None}
                made = (
                    model.do(earlier[0], "UPDATE", values)
                    if earlier
                    else model.mint(f"NEW_{form.kind}", values | form.given, new=True)
                )
                last = made.id if made.ok else None
                if last and form.then:
                    model.do(last, form.then)
            elif id and verb in verbs:
                model.do(last := id, verbs[verb])
            elif id and "field" in step:
                model.do(last := id, "UPDATE", {step["field"]: step["value"]})
            elif id and "that" in step:
                model.send(id, "NOTIFY", step["that"])

    return way
