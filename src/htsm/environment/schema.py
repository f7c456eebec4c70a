"""The JSON Schema of the environment file, for editors. `python -m htsm.environment.schema` prints it."""

import json
from typing import Any

import msgspec

from htsm.environment.checks.config import ADDRESS_PATTERN, SEND_PATTERN, number_range
from htsm.environment.checks.values import NO_TRANSITION
from htsm.environment.definition import FIELD_TYPES, ROLES, Environment
from htsm.wire.ids import KEY, KIND

_RULE = {
    "by": "The roles or ID patterns that this applies to. Default: everyone.",
    "if": "A guard in CEL over self, action, before, sender, role and machine.",
    "do": "Actions on this machine's inventory, taken with the role `rule`.",
    "send": "Messages to send.",
}
_DESCRIPTIONS = {
    "Environment": {
        "$schema": "Where an editor finds this schema.",
        "id": "The machine's ID, like MACHINE#desk01.",
        "routes": "Where mail goes, by ID or pattern. An exact route makes its ID known.",
        "inventory": "Objects that the machine owns from the start. Each ID is seeded once.",
        "types": "The fields and lifecycle of each kind.",
        "reactions": "Rules for news about outside objects. Every one that matches fires.",
        "config": "Limits, folders and the model.",
    },
    "ObjectType": {
        "fields": "Field names and their types or kinds. When any are declared, no others may be set.",
        "initial": "The state of a new object. Leave it out for a type with no lifecycle.",
        "states": "Every state. When given, naming any other is an error.",
        "editable": "The states in which fields may change. Default: the initial one.",
        "mint": "The roles or ID patterns that may mint this kind.",
        "transitions": "Tried in order; the first whose `by` and guard allow it fires.",
    },
    "Transition": {
        **_RULE,
        "on": "The verb that asks for this transition.",
        "after": "Makes this a timer, counted from entering the state, like 48h.",
        "from": "The state or states that it leaves. Default, or *: every state.",
        "to": "The state that it enters. Default: the state stays.",
        "approval": "Hold the work for the operator's /approve or /deny.",
        "sets": "Fields that it may change even outside the editable states.",
    },
    "Reaction": {
        **_RULE,
        "on": "The verb of the news, or *.",
        "kind": "The kind of its target. Default: any.",
    },
    "DoTemplate": {
        "action": "VERB TARGET, like MINT NEW_TASK or CLOSE {self.task}.",
        "fields": "The action's fields. Strings may hold placeholders like {self.amount}.",
    },
    "SendTemplate": {
        "to": "The recipient: an ID, a name or a placeholder like {sender}.",
        "action": "VERB, or VERB TARGET. The target defaults to the recipient.",
        "fields": "The action's fields. Strings may hold placeholders like {self.amount}.",
        "narrative": "Prose, with placeholders like {self.id}.",
    },
    "Config": {
        "outbox": "The folder for mail that has no route.",
        "trusted": "Senders that may introduce IDs and report on any outside object.",
        "concept_ttl": "How long an unused concept or handle lives.",
        "concept_limit": "How many concepts are kept.",
        "id_length": "The length of a minted key.",
        "hold_ttl": "How long held work waits.",
        "hold_limit": "How much work may be held for each author.",
        "settle": "How long a file in the inbox must be still before it is taken.",
        "hop_limit": "Where mail caused by mail stops.",
        "cascade_limit": "The rule steps that one input may cause, and the messages that one cascade may.",
        "handler_attempts": "How often a failing handler is tried before it waits in /pending.",
        "checks": "What /verify may run, by name: a program and its arguments.",
        "check_timeout": "How long a check may run.",
        "surface_budgets": "Sizes in bytes beyond which /audit reports a surface.",
        "model": "What a model may send, and the server that runs it.",
        "spawn": "The machines that a model may start.",
    },
    "ModelConfig": {
        "send": "What a model may send unasked, as KIND:VERB; either may be *.",
        "url": "The base URL of an OpenAI-compatible server.",
        "name": "The model's name on that server.",
        "key_env": "The environment variable that holds the server's key.",
        "instructions": "Text added to the model's prompt.",
        "steps": "The most steps in one run.",
        "retries": "How often an unusable reply is asked for again.",
        "timeout": "How long one reply may take.",
        "context": "The tokens that one prompt and its reply may take.",
    },
    "SpawnConfig": {
        "templates": "The environment files that a model may spawn from, by name.",
        "limit": "How many machines a model may spawn.",
        "folder": "Where their homes are made.",
    },
}
_DURATION = r" *(?:[0-9]+(?:\.[0-9]+)? ?(?:ms|[wdhms]) ?)+ *"


def environment_schema() -> dict[str, Any]:
    """Keys, types and defaults come from the Structs; spellings and ranges from the checks."""
    definitions = json.loads(msgspec.json.encode(msgspec.json.schema(Environment)["$defs"]))
    for name, definition in definitions.items():
        definition.pop("description", None)
        for key, entry in definition["properties"].items():
            if description := _DESCRIPTIONS.get(name, {}).get(key):
                entry["description"] = description
            options = [option.get("type") for option in entry.get("anyOf", ())]
            if "string" in options and "number" in options:
                entry.update(_spelt(_DURATION), minimum=0)
            elif entry.get("type") == "integer" and name.endswith("Config"):
                section = name.removesuffix("Config").lower()
                entry["minimum"], entry["maximum"] = number_range(f"{section}.{key}".lstrip("."))
    for (name, key), spelling in _spellings().items():
        definitions[name]["properties"][key].update(spelling)
    definitions["Transition"]["oneOf"] = [{"required": ["on"]}, {"required": ["after"]}]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Environment"),
        "title": "htsm environment file",
        "$defs": definitions,
    }


def _spelt(pattern: str) -> dict[str, Any]:
    return {"pattern": f"^(?:{pattern})$"}


def _spellings() -> dict[tuple[str, str], dict[str, Any]]:
    an_id, name, pattern = _spelt(f"{KIND}#{KEY}"), _spelt(KIND), _spelt(ADDRESS_PATTERN)
    authors = {"items": {"type": "string", "anyOf": [{"enum": list(ROLES)}, pattern]}}
    field_type = {"type": "string", "anyOf": [{"enum": list(FIELD_TYPES)}, name]}
    return {
        ("Environment", "id"): an_id,
        ("Environment", "routes"): {"propertyNames": pattern},
        ("Environment", "inventory"): {"propertyNames": an_id},
        ("Environment", "types"): {"propertyNames": name},
        ("ObjectType", "fields"): {"additionalProperties": field_type},
        ("ObjectType", "mint"): authors,
        ("Transition", "on"): {**name, "not": {"enum": list(NO_TRANSITION)}},
        ("Transition", "by"): authors,
        ("Reaction", "on"): _spelt(rf"{KIND}|\*"),
        ("Reaction", "kind"): _spelt(rf"{KIND}|\*"),
        ("Reaction", "by"): authors,
        ("Config", "trusted"): {"items": {"type": "string", **pattern}},
        ("ModelConfig", "send"): {"items": {"type": "string", **_spelt(SEND_PATTERN)}},
    }


if __name__ == "__main__":
    print(json.dumps(environment_schema(), indent=2))
