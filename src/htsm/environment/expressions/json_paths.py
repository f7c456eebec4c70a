"""JSONPath (RFC 9535), which finds keys and records in a tool's arguments and results."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from htsm.errors import HtsmError

if TYPE_CHECKING:
    from jsonpath import JSONPath, JSONPathMatch

_TYPE_WORDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}


class PathError(HtsmError):
    """A path is malformed, or a value does not have the shape that its path expects."""

    code = "path_error"


@lru_cache(maxsize=4096)
def compile_path(path: str) -> "JSONPath":
    import jsonpath

    try:
        return cast("JSONPath", jsonpath.compile(path, strict=True))
    except jsonpath.JSONPathError as error:
        raise PathError(str(error.message)) from None


class Match(NamedTuple):
    value: Any
    parent: Any
    """The list or object that holds it. None for the root."""
    place: str | int | None
    """Its index or name there."""


def find(path: str, value: Any) -> list[Match]:
    return [
        Match(node.value, node.parent.value, node.parts[-1]) if node.parent else Match(node.value, None, None)
        for node in _nodes(path, value, strict=False)
    ]


def locate_keys(path: str, arguments: dict[str, Any]) -> list[tuple[tuple[str | int, ...], str | int]]:
    """Every match, which must be a key, after the steps to it. A field that is null counts as left out.

    JSONPath finds nothing in a value of the wrong type, such as a list that is sent as JSON text. The IDs in it
    would go unchecked, so that raises PathError.
    """
    nodes = [node for node in _nodes(path, arguments, strict=True) if not _is_left_out(node)]
    for node in nodes:
        _require(node, (str, int), "an ID, as text or a whole number")
    return [(node.parts, node.value) for node in nodes]  # type: ignore[misc]


def first_name(path: str, skip: int = 0) -> str | None:
    """The one field that a path selects first, or after `skip` segments. None if it selects in another way."""
    step = next(iter(steps_of(path)[skip:]), None)
    return step if isinstance(step, str) else None


def names_before_rows(path: str) -> list[str] | None:
    """The fields that lead to a path's first `[*]`. None if it has none, or reaches it in another way."""
    found = re.match(r"\$((?:\.\w+)*)\[\*\]", path)
    return found and found[1].split(".")[1:]


@lru_cache(maxsize=4096)
def steps_of(path: str) -> list[str | int | None]:
    """How a path begins: each name, 0 for any index, and None for any member. It ends at a descent or a union."""
    from jsonpath.segments import JSONPathChildSegment
    from jsonpath.selectors import IndexSelector, NameSelector, SliceSelector

    steps: list[str | int | None] = []
    for segment in compile_path(path).segments:
        if not isinstance(segment, JSONPathChildSegment) or len(segment.selectors) != 1:
            break
        (selector,) = segment.selectors
        is_index = isinstance(selector, IndexSelector | SliceSelector)
        steps.append(selector.name if isinstance(selector, NameSelector) else 0 if is_index else None)
    return steps


def _nodes(path: str, value: Any, strict: bool) -> list["JSONPathMatch"]:
    from jsonpath import JSONPathError

    query = compile_path(path)
    nodes = [_match_class()(filter_context={}, obj=value, parent=None, path="$", parts=(), root=value)]
    try:
        for segment, (types, what) in zip(query.segments, _containers(path), strict=True):
            for node in nodes if strict and types else ():
                if not _is_left_out(node):
                    _require(node, types, what)
            nodes = list(segment.resolve(nodes))
    except JSONPathError as error:
        raise PathError(f"{path} cannot be followed: {error}") from None
    return nodes


@cache
def _match_class() -> type["JSONPathMatch"]:
    from jsonpath import JSONPathMatch

    class Unwritten(JSONPathMatch):
        """Writing out each match's path would take most of a search's time, and nothing here reads it."""

        __slots__ = ()

        def new_child(self, obj: object, key: int | str) -> JSONPathMatch:
            return Unwritten(
                filter_context={}, obj=obj, parent=self, path="", parts=(*self.parts, key), root=self.root
            )

    return Unwritten


@lru_cache(maxsize=4096)
def _containers(path: str) -> list[tuple[tuple[type, ...], str]]:
    """For each segment of a path, the types that it can select from. A descent takes any, and so has none."""
    from jsonpath.segments import JSONPathChildSegment
    from jsonpath.selectors import IndexSelector, NameSelector, SliceSelector

    found: list[tuple[tuple[type, ...], str]] = []
    for segment in compile_path(path).segments:
        if not isinstance(segment, JSONPathChildSegment):
            found.append(((), ""))
        elif all(isinstance(selector, NameSelector) for selector in segment.selectors):
            found.append(((dict,), "an object"))
        elif all(isinstance(selector, IndexSelector | SliceSelector) for selector in segment.selectors):
            found.append(((list,), "a list"))
        else:
            found.append(((list, dict), "a list or an object"))
    return found


def _is_left_out(node: "JSONPathMatch") -> bool:
    return node.value is None and isinstance(node.parts[-1], str)


def _require(node: "JSONPathMatch", types: tuple[type, ...], what: str) -> None:
    if type(node.value) not in types:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in node.parts)
        given = _TYPE_WORDS.get(type(node.value), "a number")
        raise PathError(f"{place.lstrip('.') or 'the arguments'} must be {what}, not {given}")


def may_match_many(path: str) -> bool:
    """By a wildcard, a filter, a slice or a descent."""
    return any(sign in path for sign in ("*", "?", ":", ".."))
