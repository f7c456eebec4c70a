"""An environment file in YAML, as the values that the JSON file would hold.

YAML itself would read `no` as false and `0123` as 83. Here a value takes the type that its key declares. Where
a key takes anything, only what JSON would call a number, a boolean or null is one.
"""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec import inspect

from htsm.environment.definition import Environment
from htsm.environment.problems import Finding, Findings, KeyPath, Unreadable, shown
from htsm.environment.yaml_nodes import Node, parse_nodes

_ANY = inspect.AnyType()
_TEXT = inspect.StrType()
_NULLS = ("null", "Null", "NULL", "~")
_BOOLEANS = {"true": True, "false": False}
_WHERE_DECLARED = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_FIELD_SHAPES: dict[str, inspect.Type] = {
    "string": _TEXT,
    "number": inspect.FloatType(),
    "integer": inspect.IntType(),
    "boolean": inspect.BoolType(),
}


@cache
def _environment_shape() -> inspect.Type:
    return inspect.type_info(Environment)


def _options(shape: inspect.Type) -> tuple[inspect.Type, ...]:
    if isinstance(shape, inspect.Metadata):
        return _options(shape.type)
    if isinstance(shape, inspect.UnionType):
        return tuple(option for each in shape.types for option in _options(each))
    return (shape,)


def _shape_inside(shape: inspect.Type, key: str | int) -> inspect.Type:
    for option in _options(shape):
        match option:
            case inspect.VarTupleType() if isinstance(key, int):
                return option.item_type
            case inspect.DictType() if isinstance(key, str):
                return option.value_type
            case inspect.StructType() if isinstance(key, str):
                return next((field.type for field in option.fields if field.encode_name == key), _ANY)
    return _ANY


def _find(node: Node | None, *keys: str | int) -> Node | None:
    for key in keys:
        items = node.items or [] if node and node.is_mapping else []
        node = next((items[at + 1] for at in range(0, len(items), 2) if items[at].text == key), None)
    return node


class YamlText:
    """A parsed document, with the same methods as `JsonText`."""

    def __init__(self, text: str) -> None:
        self._findings = Findings()
        self._lines: dict[KeyPath, int] = {}
        root = parse_nodes(text)
        if root is None and text.strip():
            raise Unreadable([Finding((), "the file holds only comments; for no rules, write {}", line=1)])
        self._types = _find(root, "types")
        self._lines[()] = root.line if root else 1
        self.value = self._value(root, _environment_shape(), ()) if root else {}

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings)

    def lines(self, paths: Iterable[KeyPath]) -> dict[KeyPath, int]:
        """The line of each of these paths, and of the keys that enclose them."""
        wanted = {path[:size] for path in paths for size in range(len(path) + 1)}
        return {path: self._lines[path] for path in wanted if path in self._lines}

    def _report(self, node: Node, path: KeyPath, cause: str) -> None:
        self._findings.add(Finding(path, cause, line=node.line))

    def _value(self, node: Node, shape: inspect.Type, path: KeyPath) -> Any:
        if node.items is None:
            return self._scalar(node, self._field_shape(path) or shape, path) if node.is_plain else node.text
        if node.is_mapping:
            return self._mapping(node.items, shape, path)
        self._lines.update({(*path, at): item.line for at, item in enumerate(node.items)})
        inside = _shape_inside(shape, 0)
        return [self._value(item, inside, (*path, at)) for at, item in enumerate(node.items)]

    def _mapping(self, items: list[Node], shape: inspect.Type, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, item in zip(items[::2], items[1::2], strict=True):
            place = (*path, key.text)
            if key.items is not None:
                self._report(
                    key, path, "a key is in brackets; if this is text, put all of it in double quotes"
                )
            elif key.text in mapping:
                cause = (
                    f"duplicate key {shown(key.text)}, first on line {self._lines[place]}; keep one of them"
                )
                self._report(key, place, cause)
            elif key.is_plain and key.text == "<<":
                self._report(key, place, "YAML's merge key is not read; write the keys out")
            elif item.is_plain and not item.text:
                # To YAML that is null, so `if:` with its guard forgotten would allow everything.
                self._report(key, place, _no_value(key, item))
            else:
                self._lines[place] = key.line
                mapping[key.text] = self._value(item, _shape_inside(shape, key.text), place)
        return mapping

    def _field_shape(self, path: KeyPath) -> inspect.Type | None:
        """For a field of a seed or of an example, what its kind declares."""
        match path:
            case ("inventory", str(id), name):
                kind = id.partition("#")[0]
            case ("types", str(kind), "examples", _, "fields", name):
                pass
            case _:
                return None
        declared = _find(self._types, kind, "fields", name)
        declared = _find(declared, "type") or declared
        shape = _FIELD_SHAPES.get(declared.text) if declared else None
        return shape and inspect.UnionType((shape, inspect.NoneType()))

    def _scalar(self, node: Node, shape: inspect.Type, path: KeyPath) -> Any:
        text, takes = node.text, {type(option) for option in _options(shape)}
        is_any = inspect.AnyType in takes
        booleans = _BOOLEANS if is_any else _WHERE_DECLARED if inspect.BoolType in takes else {}
        takes_number = not takes.isdisjoint((inspect.IntType, inspect.FloatType))
        if not text:
            self._report(node, path, "this item is empty; give it a value, or remove its dash")
        if text in _NULLS or not text:
            return None
        if text.lower() in booleans:
            return booleans[text.lower()]
        if (is_any and _JSON_NUMBER.fullmatch(text)) or (takes_number and _NUMBER.fullmatch(text)):
            if len(text) < 310 and math.isfinite(float(text)):
                return int(text) if text.lstrip("+-").isdigit() else float(text)
            self._report(node, path, "this number is too large; if it is text, put it in double quotes")
        if node.cut:
            self._report(
                node,
                path,
                f"YAML takes {shown(node.cut)} for a comment; if it is one, put a space after the #, "
                "or else put the whole value in double quotes",
            )
        return text


def _no_value(key: Node, item: Node) -> str:
    if key.in_brackets:
        remedy = "put a space after its colon or, if it is part of a text, put all that text in double quotes"
    elif item.cut:
        remedy = f"YAML takes {shown(item.cut)} for a comment, so put that in double quotes"
    else:
        remedy = "give it one, such as {} for nothing, or indent the lines that belong to it"
    return f"{shown(key.text)} has no value; {remedy}"
