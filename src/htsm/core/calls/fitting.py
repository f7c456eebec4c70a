"""Whether a tool's rules can be meant for the tool as it really is. A path that can never match checks nothing."""

from collections.abc import Iterator
from typing import Any

from htsm.environment.expressions.json_paths import steps_of
from htsm.environment.tools import Tool
from htsm.text import listed, nearest
from htsm.wire.message import Fields

_DEEPEST = 30


def mismatch(tool: Tool, schema: Fields | None) -> str | None:
    """What in a tool's entry does not fit the JSON Schema of its arguments, if anything."""
    if not schema:
        return None
    names = list(schema.get("properties") or ())
    for path in tool.ids:
        if not _can_match(schema, schema, steps_of(path)):
            return f"`ids` has {path}, which its arguments cannot hold; it takes {listed(names) or 'none'}"
    for name in tool.optional_arguments:
        if not _can_match(schema, schema, [name]) and (meant := nearest(name, names, 0.7)):
            return f"A rule reads args.{name}, and the tool calls that {meant}"
    return None


def choices(root: Fields, schema: Any, depth: int = 0) -> Iterator[Any]:
    """The schemas of which a value fits one, or all. True stands for one that cannot be followed."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        yield schema is not False
        return
    inner = [each for word in ("anyOf", "oneOf", "allOf") for each in schema.get(word) or ()]
    inner += [schema[word] for word in ("then", "else") if word in schema]
    if isinstance(link := schema.get("$ref"), str):
        target: Any = root if link.startswith("#") else None
        for step in link.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        inner.append(target)
    for each in inner:
        yield from choices(root, each, depth + 1)
    if not inner or "properties" in schema or "items" in schema:
        yield schema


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


def _can_match(root: Fields, schema: Any, steps: list[str | int | None]) -> bool:
    return any(
        choice is True
        or not steps
        or any(_can_match(root, each, steps[1:]) for each in members(choice, steps[0]))
        for choice in choices(root, schema)
        if choice is not False
    )
