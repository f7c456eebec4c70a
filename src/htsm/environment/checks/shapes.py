"""Every unknown key and wrong type in an environment file, where msgspec would stop at the first."""

import re
from typing import Any

from msgspec import inspect

from htsm.environment.definition import Environment
from htsm.environment.problems import Finding, Findings, KeyPath, choose, shown

_JSON: dict[type[inspect.Type], tuple[str, tuple[type, ...]]] = {
    inspect.StrType: ("a string", (str,)),
    inspect.LiteralType: ("a string", (str,)),
    inspect.IntType: ("a whole number", (int,)),
    inspect.FloatType: ("a number", (float, int)),
    inspect.BoolType: ("true or false", (bool,)),
    inspect.NoneType: ("null", (type(None),)),
    inspect.VarTupleType: ("a list", (list,)),
    inspect.DictType: ("an object", (dict,)),
    inspect.StructType: ("an object", (dict,)),
}
_UNQUOTED = {"a whole number": "[0-9]+", "true or false": "true|false"}
_OTHER_WORDS = {"guard": "if", "when": "if", "condition": "if", "event": "on", "verb": "on", "source": "from"}


def reshape(value: Any, findings: Findings) -> Any:
    """The document with what does not fit left out or blank, so that the rest can still be checked."""
    return _fit(value, inspect.type_info(Environment), (), findings)


def _type_of(field: inspect.Field) -> inspect.Type:
    """A field's type, without the wrapper that holds its description."""
    return field.type.type if isinstance(field.type, inspect.Metadata) else field.type


def _options(shape: inspect.Type) -> tuple[inspect.Type, ...]:
    return shape.types if isinstance(shape, inspect.UnionType) else (shape,)


def _fit(value: Any, shape: inspect.Type, path: KeyPath, findings: Findings) -> Any:
    if isinstance(shape, inspect.AnyType):
        return value
    match next((option for option in _options(shape) if type(value) in _JSON[type(option)][1]), None):
        case None if isinstance(shape, inspect.IntType) and type(value) is float and value.is_integer():
            return int(value)
        case None:
            findings.add(Finding(path, _mismatch(value, shape, path)))
            return _blank(shape)
        case inspect.LiteralType(values=words) if value not in words:
            findings.add(
                Finding(
                    path, f"{shown(value)} is not possible here; choose from {', '.join(map(str, words))}"
                )
            )
            return _blank(shape)
        case inspect.VarTupleType(item_type=item_type):
            return [_fit(item, item_type, (*path, at), findings) for at, item in enumerate(value)]
        case inspect.DictType(value_type=value_type):
            return {key: _fit(item, value_type, (*path, key), findings) for key, item in value.items()}
        case inspect.StructType() as struct:
            return _fit_struct(value, struct, path, findings)
    return value


def _fit_struct(
    value: dict[str, Any], shape: inspect.StructType, path: KeyPath, findings: Findings
) -> dict[str, Any]:
    fields = {field.encode_name: field for field in shape.fields}
    fitted = _blank(shape)
    for key, item in value.items():
        if key in fields:
            fitted[key] = _fit(item, _type_of(fields[key]), (*path, key), findings)
        else:
            meant = _OTHER_WORDS[key] if _OTHER_WORDS.get(key) in fields else key
            findings.add(Finding((*path, key), f"unknown key {shown(key)}; {choose(meant, fields)}"))
    for key, field in fields.items():
        if field.required and key not in value:
            findings.add(Finding((*path, key), f"the key {shown(key)} is missing; add it"))
    return dict(fitted)


def _blank(shape: inspect.Type) -> Any:
    """The emptiest value of this type, to stand in for one that does not fit."""
    match _options(shape)[0]:
        case inspect.StructType(fields=fields):
            return {field.encode_name: _blank(_type_of(field)) for field in fields if field.required}
        case inspect.LiteralType(values=words):
            return words[0]
        case other:
            return _JSON[type(other)][1][0]()


def _mismatch(value: Any, shape: inspect.Type, path: KeyPath) -> str:
    wanted = [_JSON[type(option)][0] for option in _options(shape) if type(option) is not inspect.NoneType]
    if "a number" in wanted:
        wanted = [name for name in wanted if name != "a whole number"]
    remedy = ""
    if value is None:
        remedy = "; give one, or leave it out"
    elif path[:2] == ("config", "checks") and len(path) == 3:
        remedy = '; no shell runs it, so list the program and its arguments, like ["pytest", "-q"]'
    elif "a list" in wanted and not isinstance(value, list):
        remedy = "; put it in [ ]"
    elif isinstance(value, str) and re.fullmatch(_UNQUOTED.get(wanted[0], "(?!)"), value):
        remedy = "; write it without quotes"
    elif "a string" in wanted and isinstance(value, int | float):
        remedy = "; put it in double quotes"
    return f"expected {' or '.join(wanted)}, not {shown(value)}{remedy}"
