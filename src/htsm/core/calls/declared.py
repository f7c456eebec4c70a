"""Following the JSON Schema of a tool's arguments: what may stand at each place, and what does by default."""

from collections.abc import Callable, Iterator
from typing import Any

from htsm.environment.definition import Environment
from htsm.environment.expressions.field_types import same
from htsm.wire.message import Fields

_DEEPEST = 30


def choices(root: Fields, schema: Any, depth: int = 0) -> Iterator[Any]:
    """The schemas of which a value fits one, or all. True stands for one that cannot be followed."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        yield schema is not False
        return
    inner = [each for word in ("anyOf", "oneOf", "allOf") for each in schema.get(word) or ()]
    inner += [schema[word] for word in ("then", "else") if word in schema]
    inner += _linked(root, schema)
    for each in inner:
        yield from choices(root, each, depth + 1)
    if not inner or "properties" in schema or "items" in schema:
        yield schema


def _linked(root: Fields, schema: Fields) -> Iterator[Any]:
    if isinstance(link := schema.get("$ref"), str):
        target: Any = root if link.startswith("#") else None
        for step in link.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        yield target


def members(schema: Fields, step: str | int | None) -> Iterator[Any]:
    """The schemas that a member may have: one with a name, any item for 0, or any at all for None."""
    written = schema.get("type", ["object", "array"])
    types = written if isinstance(written, list) else [written]
    if "array" in types and not isinstance(step, str):
        yield from schema.get("prefixItems") or ()
        yield schema.get("items", True)
    if "object" in types and not isinstance(step, int):
        properties = schema.get("properties")
        yield from (each for name, each in (properties or {}).items() if step in (None, name))
        yield from (schema.get("patternProperties") or {}).values()
        # A schema that lists its fields and says nothing of others is taken at its word.
        yield schema.get("additionalProperties", not properties)


def _inner(root: Fields, schemas: list[Any], step: str | int, value: Any = None) -> list[Any]:
    known = (choice for schema in schemas for choice in choices(root, schema) if isinstance(choice, dict))
    fitting = (choice for choice in known if value is None or _may_fit(choice, value))
    return [member for choice in fitting for member in members(choice, step) if isinstance(member, dict)]


def _may_fit(schema: Fields, value: Fields) -> bool:
    """By its type and its tags."""
    if "object" not in str(schema.get("type", "object")):
        return False
    for name, declared in (schema.get("properties") or {}).items():
        if name in value and isinstance(declared, dict):
            allowed = [declared["const"]] if "const" in declared else declared.get("enum")
            if isinstance(allowed, list) and value[name] not in allowed:
                return False
    return True


def _defaults(root: Fields, schemas: list[Any], value: Fields, depth: int = 0) -> Fields | None:
    """Those on which all the alternatives agree that the value may fit. None if it fits none."""
    found = [each for schema in schemas if (each := _defaults_of(root, schema, value, depth)) is not None]
    if not found:
        return None
    return {
        name: item
        for name, item in found[0].items()
        if all(name in other and same(item, other[name]) for other in found[1:])
    }


def _defaults_of(root: Fields, schema: Any, value: Fields, depth: int) -> Fields | None:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return None if schema is False else {}
    if not _may_fit(schema, value):
        return None
    parts = [[each] for each in (*_linked(root, schema), *(schema.get("allOf") or ()))]
    parts += [schema[word] for word in ("anyOf", "oneOf") if schema.get(word)]
    defaults: Fields = {}
    for alternatives in parts:
        if (agreed := _defaults(root, alternatives, value, depth + 1)) is None:
            return None
        defaults |= agreed
    properties = (schema.get("properties") or {}).items()
    return defaults | {
        name: each["default"] for name, each in properties if isinstance(each, dict) and "default" in each
    }


def with_defaults(args: Fields, schema: Fields | None) -> Fields:
    """At every depth, but for those that are empty. The same object if the schema has none to add."""
    filled: Fields = (
        _changed(args, schema, [schema], lambda _, item: item not in (None, "")) if schema else args
    )
    return args if filled == args else filled


def without_defaults(args: Fields, schema: Fields | None) -> Fields:
    bare: Fields = _changed(args, schema, [schema], None) if schema else args
    return bare


def defaults_for_rules(environment: Environment, args: Fields, schema: Fields | None) -> Fields:
    """What to lay over the arguments, so that a rule sees the same whether or not a default is written out.

    A name stays out if an expression asks whether it was given.
    """
    if not (schema and environment.expressions_over_calls):
        return {}
    asked = environment.names_tested_for_presence
    filled = _changed(args, schema, [schema], lambda name, _: name not in asked)
    return {name: item for name, item in filled.items() if name not in args or item != args[name]}


def as_the_tool_gets(environment: Environment, args: Fields, schema: Fields | None) -> Fields | None:
    """With the defaults that `defaults_for_rules` has left out, where a rule reads them. None if there are none."""
    if not (schema and (read := environment.names_tested_and_read)):
        return None
    filled: Fields = _changed(args, schema, [schema], lambda name, item: name in read and bool(item))
    return None if filled == args else filled


def with_stored_defaults(environment: Environment, args: Fields, defaults: Fields) -> Fields:
    """For an earlier call. The rules may have changed since."""
    asked = environment.names_tested_for_presence
    return args | {name: item for name, item in defaults.items() if name not in asked}


def _changed(value: Any, root: Fields, schemas: list[Any], adds: Callable[[str, Any], bool] | None) -> Any:
    """With the defaults that `adds` picks; or for None, without any."""
    if isinstance(value, list):
        of_items = _inner(root, schemas, 0)
        return [_changed(item, root, of_items, adds) for item in value] if of_items else value
    if not isinstance(value, dict):
        return value
    defaults = _defaults(root, schemas, value) or {}
    kept = {
        name: _changed(item, root, _inner(root, schemas, name, value), adds)
        if isinstance(item, dict | list)
        else item
        for name, item in value.items()
        if adds or not (name in defaults and same(item, defaults[name]))
    }
    return {name: item for name, item in defaults.items() if adds(name, item)} | kept if adds else kept
