"""The same model without htsm: writing AST-MD freely, or making ordinary JSON tool calls.

Both get the driver's examples in their own format, and every object with its ID, title and state. Both have
their verbs checked against the lifecycle, as any application would. Neither has its IDs grounded.
"""

import json
import random
from typing import Any

from htsm import parse
from htsm.driver.client import Client
from htsm.driver.examples import Example
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.errors import MessageError
from htsm.wire.ids import kind_of

from .scoring import Attempt
from .tasks import Effect, Task
from .wording import Wording

_MOST_TOKENS = 200
_COMMON = "Use only IDs from the list of objects."
_INSTRUCTIONS = {
    "ast-md": "You operate a machine. Answer each request with one AST-MD message: a header, then one action. "
    "The verbs are {verbs}, MINT, UPDATE, QUERY and NOTIFY. "
    + _COMMON
    + " If the thing is not there, use ERROR.",
    "tools": "You operate a machine. Answer each request with one tool call, as JSON. The tools are {verbs} "
    "and show (id); create (kind, title); set (id, field, value); tell (id, that). "
    + _COMMON
    + " If the thing is not there, call not_found.",
}


def _asked(objects: list[str], request: str) -> ChatMessage:
    """Each object's title comes before its ID, since a small model finds what follows more easily."""
    return {"role": "user", "content": "\n".join(["Objects:", *objects, f"Request: {request}"])}


def _as_message(example: Example, id: str) -> str:
    step = example.step
    action = {
        "do": f"{step['verb'].upper()} {id}",
        "show": f"QUERY {id}",
        "set": f"UPDATE {id} : {step.get('field')} = {json.dumps(step.get('value'))}",
        "create": f'MINT NEW_{example.kind} : title = "{step.get("title")}"',
        "tell": f"NOTIFY {id}\n\n{step.get('that')}",
    }[example.form]
    return f"---\nfrom: MODEL\n---\n> [EVENT]\n> {'ERROR NOT_FOUND' if example.missing else action}"


def _as_call(example: Example, id: str) -> str:
    arguments = {
        key: value for key, value in example.step.items() if key not in ("verb", "target", "to", "fields")
    }
    call = {
        "name": example.step["verb"],
        "arguments": arguments if example.form == "create" else {"id": id} | arguments,
    }
    return json.dumps({"name": "not_found", "arguments": {}} if example.missing else call)


def _prompt(way: str, task: Task, wording: Wording, examples: list[Example]) -> list[ChatMessage]:
    verbs = ", ".join(verb.name for kind in wording.kinds for verb in kind.verbs)
    text = _INSTRUCTIONS[way].format(verbs=verbs if way == "ast-md" else verbs.lower())
    messages: list[ChatMessage] = [{"role": "system", "content": text}]
    rng = random.Random(0)
    names = [each.step.get("target") or each.step.get("to") or each.step["title"] for each in examples]
    for example, name in zip(examples, names, strict=True):
        kind = example.kind or wording.person
        id, other = (f"{kind}#{rng.getrandbits(24):06x}" for _ in range(2))
        id = name if "#" in name else id
        objects = [f"{rng.choice([each for each in names if each != name and '#' not in each])}: {other}"]
        if example.form != "create" and not example.missing:
            objects.insert(rng.randrange(2), f"{'side door' if '#' in name else name}: {id}")
        answer = _as_message(example, id) if way == "ast-md" else _as_call(example, id)
        messages += [_asked(objects, example.request), {"role": "assistant", "content": answer}]
    objects = [
        f"{fields['title']}: {id} ({fields['status'].lower()})" for id, fields in task.inventory.items()
    ]
    return [
        *messages,
        _asked([*objects, *(f"{name}: {id}" for id, name in task.people.items())], task.request),
    ]


def _record(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _tools(wording: Wording) -> dict[str, Any]:
    """The grammar that a server applies to tool calls. This model's chat template has no tool syntax."""
    text = {"type": "string"}
    fields = {"enum": ["title", *(kind.field for kind in wording.kinds)]}
    tools = {verb.name.lower(): _record(id=text) for kind in wording.kinds for verb in kind.verbs} | {
        "show": _record(id=text),
        "create": _record(kind={"enum": [kind.name.lower() for kind in wording.kinds]}, title=text),
        "set": _record(id=text, field=fields, value={"type": ["number", "string"]}),
        "tell": _record(id=text, that=text),
        "not_found": _record(),
    }
    return {"anyOf": [_record(name={"const": name}, arguments=schema) for name, schema in tools.items()]}


def _from_call(text: str) -> list[Effect]:
    call = json.loads(text)
    name, given = call["name"], call["arguments"]
    match name:
        case "not_found":
            return []
        case "create":
            return [Effect("MINT", given["kind"].upper(), given["title"])]
        case "set":
            return [Effect("UPDATE", given["id"], {given["field"]: given["value"]})]
        case "tell":
            return [Effect("NOTIFY", given["id"], given["that"])]
    return [Effect("STATUS" if name == "show" else name.upper(), given["id"])]


def _from_message(text: str) -> list[Effect]:
    message, effects = parse(text.encode()), []
    for action in message.actions:
        if action.verb == "MINT":
            kind = kind_of(action.target).removeprefix("NEW_")
            effects.append(Effect("MINT", kind, action.fields.get("title")))
        elif action.verb != "ERROR":
            detail = {"UPDATE": action.fields, "NOTIFY": message.narrative}.get(action.verb)
            effects.append(Effect("STATUS" if action.verb == "QUERY" else action.verb, action.target, detail))
    return effects


def _passes(effect: Effect, task: Task, wording: Wording) -> bool:
    """Whether the rules let an action through."""
    if effect.target in task.people:
        return effect.verb in ("NOTIFY", "STATUS")
    if effect.target not in task.inventory or effect.verb in ("STATUS", "NOTIFY"):
        return True
    kind = next(kind for kind in wording.kinds if kind.name == kind_of(effect.target))
    status = task.inventory[effect.target]["status"]
    if effect.verb == "UPDATE":
        return status == kind.verbs[0].source and effect.detail.keys() <= {"title", kind.field}
    return any((verb.name, verb.source) == (effect.verb, status) for verb in kind.verbs)


def attempt(way: str, task: Task, wording: Wording, examples: list[Example], client: Client) -> Attempt:
    schema, text = _tools(wording) if way == "tools" else None, ""
    try:
        text = client.complete(_prompt(way, task, wording, examples), schema, _MOST_TOKENS)
        effects = _from_call(text) if way == "tools" else _from_message(text)
    except (BadReply, MessageError, ValueError, KeyError) as error:
        return Attempt(text or str(error), [], malformed=True)
    spelt = {id.lower(): id for id in (*task.inventory, *task.people)}
    effects = [effect._replace(target=spelt.get(effect.target.lower(), effect.target)) for effect in effects]
    return Attempt(text, [effect for effect in effects if _passes(effect, task, wording)])
