"""What a framework passes to a tool beside the model's arguments."""

import types
import typing
from typing import Any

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
    return sort_of(kind if isinstance(kind, type) else type(kind))
