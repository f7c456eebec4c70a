"""The operator's own values for a call's arguments, by paths such as `amount` or `lines.0.sku`."""

import copy
from typing import Any

from htsm.core.calls.storing import as_text
from htsm.wire.message import Fields


def _holder(args: Fields, path: str) -> tuple[Any, str | int]:
    """The object or list in which a path ends, and its last step. Raises ValueError."""
    *steps, last = [path] if path in args else path.split(".")
    holder: Any = args
    try:
        for step in steps:
            holder = holder[int(step) if isinstance(holder, list) else step]
        if isinstance(holder, dict) or (isinstance(holder, list) and 0 <= int(last) < len(holder)):
            return holder, int(last) if isinstance(holder, list) else last
    except (LookupError, TypeError, ValueError):
        pass
    raise ValueError(f"The call has no place {path}. Name an argument, or a part of one, like lines.0.sku.")


def typed_like(args: Fields, edit: Fields) -> Fields:
    """A whole number that replaces text is text. Any other has lost its spelling. Raises ValueError."""
    typed = {}
    for path, value in edit.items():
        holder, step = _holder(args, path)
        old = holder.get(step) if isinstance(holder, dict) else holder[step]
        if isinstance(old, str) and type(value) is float:
            raise ValueError(f'{path} is text, so put its value in quotes, like {path}="10.50".')
        typed[path] = as_text(value) if isinstance(old, str) and type(value) is int else value
    return typed


def changed_arguments(args: Fields, edit: Fields) -> Fields:
    """Each argument that an edit touches, whole. Raises ValueError."""
    edited = copy.deepcopy(args)
    for path, value in edit.items():
        holder, step = _holder(edited, path)
        holder[step] = value
    return {name: value for name, value in edited.items() if name not in args or value != args[name]}
