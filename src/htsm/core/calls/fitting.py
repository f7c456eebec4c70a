"""Whether a tool's rules can be meant for the tool as it really is. A path that can never match checks nothing."""

from typing import Any

from htsm.core.calls.declared import choices, members
from htsm.environment.expressions.json_paths import steps_of
from htsm.environment.tools import Tool
from htsm.text import listed, nearest
from htsm.wire.message import Fields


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


def _can_match(root: Fields, schema: Any, steps: list[str | int | None]) -> bool:
    return any(
        choice is True
        or not steps
        or any(_can_match(root, each, steps[1:]) for each in members(choice, steps[0]))
        for choice in choices(root, schema)
        if choice is not False
    )
