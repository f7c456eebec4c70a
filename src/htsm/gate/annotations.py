"""Python's annotations as a tool's schema: turning JSON into the values that they ask for."""

import contextlib
import dataclasses
import inspect
import os
import types
import typing
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import msgspec

from htsm.core.calls.arguments import whole_numbers
from htsm.text import listed

CONSTANT_FACTORIES = (list, dict, set, frozenset, tuple, str, int)


def as_annotated(value: Any, hint: Any) -> Any:
    """Raises ValueError if the value does not fit."""
    converted = _converted(value, hint)
    _refuse_undeclared(value, converted)
    return _by_pydantic(converted, hint, is_json=False) if _has_constraints(hint) else converted


def field_of(parameter: inspect.Parameter) -> Any:
    """The Pydantic `Field` that stands in the place of a parameter's default, if one does."""
    return parameter.default if type(parameter.default).__name__ == "FieldInfo" else None


def _converted(value: Any, hint: Any) -> Any:
    try:
        try:
            return msgspec.convert(value, hint, dec_hook=_model_from, str_keys=True)
        except msgspec.ValidationError:
            # JSON has one kind of number, so 3.0 fits an integer.
            return msgspec.convert(whole_numbers(value), hint, dec_hook=_model_from, str_keys=True)
    except (TypeError, NotImplementedError, NameError):
        origin = typing.get_origin(hint)
        if origin is typing.Annotated:
            return _converted(value, hint.__origin__)
        if origin not in (typing.Union, types.UnionType):
            return _by_pydantic(value, hint, is_json=type(value) in (str, int, float, list, dict))
    # msgspec takes only unions whose members it can tell apart at once.
    *others, last = typing.get_args(hint)
    for member in others:
        with contextlib.suppress(ValueError):
            return _converted(value, member)
    return _converted(value, last)


def _model_from(hint: Any, value: Any) -> Any:
    """Strictly, so that a model which writes "true" is told to write true."""
    if isinstance(hint, type) and isinstance(value, hint):
        return value
    if isinstance(hint, type) and issubclass(hint, os.PathLike) and isinstance(value, str):
        return hint(value)  # type: ignore[call-arg]
    if not hasattr(hint, "model_validate_json"):
        raise NotImplementedError
    return hint.model_validate_json(msgspec.json.encode(value), strict=True)


def _refuse_undeclared(written: Any, built: Any) -> None:
    """Validation passes over a field that a class lacks, so a misspelt one would leave a default in its place."""
    pairs: Any = ()
    if isinstance(written, list) and isinstance(built, list | tuple):
        pairs = zip(written, built, strict=False)
    elif isinstance(written, dict) and (fields := _fields_by_name(built)) is not None:
        if stray := [name for name in written if name not in fields]:
            raise ValueError(f"It has no {listed(stray, 'or')}; it takes {listed(fields)}")
        pairs = ((item, fields[name]) for name, item in written.items())
    for pair in pairs:
        _refuse_undeclared(*pair)


def _fields_by_name(built: Any) -> dict[str, Any] | None:
    """The values of an object, under every name by which one can be given. None if that cannot be told."""
    if isinstance(built, dict):
        return built if all(type(name) is str for name in built) else None
    if isinstance(built, msgspec.Struct):
        tag = built.__struct_config__.tag_field
        return {
            each.encode_name: getattr(built, each.name) for each in msgspec.structs.fields(built)
        } | dict.fromkeys([tag] if tag else [])
    if dataclasses.is_dataclass(built):
        return {each.name: getattr(built, each.name, None) for each in dataclasses.fields(built)}
    if not hasattr(built, "model_fields_set") or built.__pydantic_root_model__:
        return None
    fields = dict(built.model_extra or {})
    for name, field in type(built).model_fields.items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        names = [getattr(each, "path", [each])[0] for each in aliases if each]
        fields |= dict.fromkeys(
            [*names, name] if name in built.model_fields_set else names or [name], getattr(built, name)
        )
    return fields


def _has_constraints(hint: Any) -> bool:
    """Whether it has those of Pydantic, which msgspec passes over."""
    packages = (type(each).__module__.partition(".")[0] for each in getattr(hint, "__metadata__", ()))
    return not {"pydantic", "annotated_types"}.isdisjoint(packages) or any(
        map(_has_constraints, typing.get_args(hint))
    )


def changes_values(hint: Any) -> bool:
    """Whether it has a validator or a decoder of Pydantic's, which may give something else when it is run twice."""
    own = getattr(hint, "__metadata__", ())
    listed_in_fields = (it for each in own for it in getattr(each, "metadata", ()))
    return any(hasattr(each, "__get_pydantic_core_schema__") for each in (*own, *listed_in_fields)) or any(
        map(changes_values, typing.get_args(hint))
    )


def _by_pydantic(value: Any, hint: Any, is_json: bool) -> Any:
    """The value as it is, if nothing can tell what fits this annotation."""
    try:
        validator = _pydantic_validator(hint)
        if validator is None:
            return value
        return (
            validator.validate_json(msgspec.json.encode(value), strict=True)
            if is_json
            else validator.validate_python(value)
        )
    except ValueError as error:
        raise ValueError(error.errors()[0]["msg"] if hasattr(error, "errors") else error) from None
    except (TypeError, RuntimeError, NameError):
        return value


@lru_cache(maxsize=1024)
def _pydantic_validator(hint: Any) -> Any:
    if find_spec("pydantic") is None:
        return None
    from pydantic import TypeAdapter

    return TypeAdapter(hint)


@cache
def _with_empty_defaults() -> Any:
    """Pydantic leaves a factory's default out of a schema, even that of `list`."""
    from pydantic.json_schema import GenerateJsonSchema

    class Generator(GenerateJsonSchema):
        def get_default_value(self, schema: Any) -> Any:
            factory = schema.get("default_factory")
            return factory() if factory in CONSTANT_FACTORIES else super().get_default_value(schema)

    return Generator


def outline(hint: Any) -> dict[str, Any]:
    try:
        return dict(_outline_of(hint))
    except TypeError:  # It cannot be a cache's key.
        return {}


@lru_cache(maxsize=1024)
def _outline_of(hint: Any) -> dict[str, Any]:
    """A program may make a new gate for each request."""
    definitions: dict[str, Any] = {}
    if typing.get_origin(hint) is typing.Annotated:
        return _outline_of(hint.__origin__)
    if typing.get_origin(hint) in (typing.Union, types.UnionType):  # msgspec takes few unions of classes.
        members = list(map(outline, typing.get_args(hint)))
        for member in members:
            definitions |= member.pop("$defs", {})
        return {"anyOf": members, "$defs": definitions}

    def of_model(model: Any) -> dict[str, Any]:
        schema: dict[str, Any] = model.model_json_schema(schema_generator=_with_empty_defaults())
        definitions.update(schema.pop("$defs", {}))
        return schema

    try:
        found = {} if hint is Any else msgspec.json.schema(hint, schema_hook=of_model)
    except Exception:  # It runs the code of a user's own classes.
        return {}
    return found | {"$defs": found.get("$defs", {}) | definitions}
