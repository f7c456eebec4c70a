"""What a framework passes to a tool beside the model's arguments."""

import types
import typing
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

_CLASSES = {
    "agents": ("RunContextWrapper",), "fastmcp": ("Context",), "mcp": ("Context",), "pydantic_ai": ("RunContext",),
    "langchain_core": ("BaseCallbackManager", "BaseRunManager", "RunnableConfig", "InjectedToolArg"),
    "langgraph": ("ToolRuntime", "Runtime", "BaseStore"),
}  # fmt: skip
"""By each framework's package: the classes of such values, and those that mark them in an annotation."""


def sort_of(kind: type) -> str | None:
    for each in kind.__mro__:
        if each.__name__ in _CLASSES.get(each.__module__.partition(".")[0], ()):
            return kind.__name__ if each.__name__ == "InjectedToolArg" else each.__name__
    return None


def sort_by_annotation(hint: Any) -> str | None:
    origin = typing.get_origin(hint)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return next(filter(None, map(sort_by_annotation, typing.get_args(hint))), None)
    kind = origin or hint
    sort = sort_of(kind if isinstance(kind, type) else type(kind))
    return "InjectedToolArg" if sort == "InjectedState" and getattr(hint, "field", None) else sort


def is_argument(sort: str | None, value: Any) -> bool:
    """A value of the program's own, such as the current order, is judged like one that the model wrote."""
    return sort is None or (sort.startswith("InjectedToolArg") and _is_data(value))


def _is_data(value: Any) -> bool:
    """Rather than a connection, or the conversation's messages."""
    if type(value) in (dict, list, tuple):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float | Decimal | UUID | date)
