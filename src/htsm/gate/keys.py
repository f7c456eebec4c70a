"""Keys in the types that a tool declares. To the gate 7 and "7" are one key, and a tool takes only one of them."""

import re
from typing import Any

from htsm.environment.definition import Environment
from htsm.environment.expressions.json_paths import first_name
from htsm.environment.tools import Tool
from htsm.errors import UsageError


def _as_declared(value: Any, schema: Any) -> Any:
    wanted = schema.get("type") if isinstance(schema, dict) else None
    if wanted == "string" and type(value) is int:
        return str(value)
    is_number = wanted == "integer" and type(value) is str and re.fullmatch(r"0|-?[1-9][0-9]{0,99}", value)
    return int(value) if is_number else value


def with_declared_keys(
    environment: Environment, name: str, schema: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, Any]:
    tool, types = environment.entry_for(name) or Tool(), environment.types.values()
    properties = schema.get("properties") or {}

    def is_key(argument: str) -> bool:
        is_look_up = any(each.fetch == name or (tool.reads and each.key == argument) for each in types)
        return is_look_up or argument in map(first_name, tool.ids)

    return {
        argument: _as_declared(value, properties.get(argument)) if is_key(argument) else value
        for argument, value in arguments.items()
    }


def in_the_types_of(judged: Any, respelt: Any) -> Any:
    """Arguments with other spellings of their keys, each as text or as a number like the one that it replaces."""
    if isinstance(judged, dict):
        return {name: in_the_types_of(item, respelt[name]) for name, item in judged.items()}
    if isinstance(judged, list):
        return list(map(in_the_types_of, judged, respelt))
    return _as_declared(respelt, {"type": "string" if type(judged) is str else "integer"})


def look_up_arguments(name: str, schema: dict[str, Any], key: str | int) -> dict[str, Any]:
    """A strict schema calls every argument required, even one that has a default or may be null."""
    properties = schema.get("properties") or {}

    def is_needed(argument: str) -> bool:
        declared = properties.get(argument)
        return not isinstance(declared, dict) or (
            "default" not in declared and {"type": "null"} not in declared.get("anyOf", ())
        )

    needed = list(filter(is_needed, schema.get("required") or ())) or list(properties)
    if len(needed) != 1:
        raise UsageError(f"a fetch tool has one required argument, and {name} has {len(needed)}")
    left_out = {
        argument: properties[argument].get("default")
        for argument in schema.get("required") or ()
        if argument != needed[0]
    }
    return {needed[0]: _as_declared(key, properties.get(needed[0]))} | left_out
