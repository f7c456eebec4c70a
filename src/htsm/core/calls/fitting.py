"""Whether a tool's rules can be meant for the tool as it really is. A path that can never match checks nothing."""

import re
from functools import lru_cache
from typing import Any

from htsm.core.calls.declared import choices, members
from htsm.environment.expressions.json_paths import steps_of
from htsm.environment.tools import Tool
from htsm.text import listed, nearest
from htsm.wire.message import Fields

_ARGS = r"(?P<call>\w+\.)?args"
_OPTIONAL = [
    re.compile(pattern)
    for pattern in (
        rf"\bhas\(\s*{_ARGS}\.(?P<name>\w+)",
        rf"\b{_ARGS}\.\?(?P<name>\w+)",
        rf"""['"](?P<name>\w+)['"]\s+in\s+{_ARGS}\b(?![.\[])""",
    )
]
_NAMED_TOOL = re.compile(r"""\.tool\b\s*(?:==\s*['"]([^'"]*))?""")


def mismatch(tool: Tool, schema: Fields | None, name: str = "") -> str | None:
    """What in a tool's entry does not fit the JSON Schema of its arguments, if anything."""
    if not schema:
        return None
    names = list(schema.get("properties") or ())
    for section, path in [
        *(("ids", path) for path in tool.ids),
        *(("mentions", path) for path in tool.mentions),
    ]:
        deep = re.search(r"\.\.(\w+)", path)
        if not _can_match(schema, schema, steps_of(path)) or (
            deep and not _may_hold(schema, schema, deep[1])
        ):
            return (
                f"`{section}` has {path}, which its arguments cannot hold; it takes {listed(names) or 'none'}"
            )
    for argument in _optional_arguments(tool.expressions, name):
        if not _can_match(schema, schema, [argument]) and (meant := nearest(argument, names, 0.7)):
            return f"A rule reads args.{argument}, and the tool calls that {meant}"
    return None


@lru_cache(maxsize=1024)
def _optional_arguments(expressions: tuple[str, ...], own: str) -> set[str]:
    """The tool's arguments whose absence its rules allow for, so that a misspelt one would raise no error.

    Those of earlier calls count too, unless a rule may be about another tool's.
    """
    about_others = any(set(_NAMED_TOOL.findall(text)) - {own} for text in expressions)
    found = (each for text in expressions for pattern in _OPTIONAL for each in pattern.finditer(text))
    return {each["name"] for each in found if not (each["call"] and about_others)}


def _can_match(root: Fields, schema: Any, steps: list[str | int | None]) -> bool:
    return any(
        choice is True
        or not steps
        or any(_can_match(root, each, steps[1:]) for each in members(choice, steps[0]))
        for choice in choices(root, schema)
        if choice is not False
    )


def _may_hold(root: Fields, schema: Any, name: str, depth: int = 6) -> bool:
    """Whether a field of this name may stand at any depth."""
    return (
        not depth
        or _can_match(root, schema, [name])
        or any(
            _may_hold(root, each, name, depth - 1)
            for choice in choices(root, schema)
            if isinstance(choice, dict)
            for each in members(choice, None)
        )
    )
