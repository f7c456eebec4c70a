"""Checking a call's arguments against its tool's JSON Schema. The extras that use this bring `jsonschema`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from typing import Any

import msgspec
import regex
from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry

from htsm.core.calls.arguments import whole_numbers
from htsm.core.calls.declared import choices, members
from htsm.core.calls.keys import plain_name
from htsm.core.calls.storing import parsed
from htsm.errors import UsageError
from htsm.gate.json_values import arguments_as_json
from htsm.gate.pinning import pinned
from htsm.gate.toolbox import Fitted
from htsm.text import brief, listed

_Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError]]
_MATCHING_TIME = 1.0


class Schema:
    """A `Signature`."""

    def __init__(self, tool: str, schema: dict[str, Any]) -> None:
        self._tool, self.schema = tool, schema

    @staticmethod
    def of(tool: str, schema: dict[str, Any]) -> "Schema":
        """For a schema that is made anew for each call."""
        return _cached(tool, msgspec.json.encode(schema, enc_hook=str))

    @cached_property
    def _validator(self) -> Any:
        return self._made(requires=True)

    @cached_property
    def _validator_of_values(self) -> Any:
        return self._made(requires=False)

    def _made(self, requires: bool) -> Any:
        dialect: Any = Draft202012Validator
        with contextlib.suppress(TypeError, AttributeError):
            dialect = validator_for(self.schema, Draft202012Validator)
        schema = {word: value for word, value in self.schema.items() if word != "$schema"}
        return _tolerant(dialect, requires)(schema, registry=Registry())  # An empty registry follows no link.

    def fit(self, arguments: dict[str, Any], shown: dict[str, Any] | None = None) -> Fitted:
        args = arguments_as_json(arguments)
        self._require(self._validator.iter_errors(args))
        args = pinned(self._as_declared(args, [self.schema]), shown)
        return Fitted(args, args)

    def require_either(self, written: dict[str, Any], validated: dict[str, Any]) -> None:
        """For a tool whose own validation goes by its annotations, though its listed schema may allow less."""
        errors_in = self._validator_of_values.iter_errors
        if wrong := list(errors_in(arguments_as_json(written))):
            wrong_still = {tuple(each.path)[:1] for each in errors_in(validated)}
            self._require(each for each in wrong if tuple(each.path)[:1] in wrong_still)

    def _require(self, errors: Iterable[ValidationError]) -> None:
        if (error := best_match(errors)) is not None:
            place = error.json_path.removeprefix("$").lstrip(".") or self._tool
            raise UsageError(f"{place} does not fit: {brief(error.message)}")

    def allows(self, value: Any) -> bool:
        return bool(self._validator.is_valid(value))

    def _as_declared(self, value: Any, schemas: list[Any]) -> Any:
        """To JSON Schema 12.0 is an integer, and to a tool it is not. Raises UsageError for a name that it lacks."""
        looks_like_json = type(value) is str and (value.lstrip()[:1] in ("[", "{") or value.strip() == "null")
        if type(value) not in (dict, list, float) and not looks_like_json:
            return value
        possible = [each for schema in schemas for each in choices(self.schema, schema)]
        known = [each for each in possible if isinstance(each, dict)]
        if looks_like_json:  # MCP's SDK parses such a text where its parameter may be something else.
            sort = {"[": "array", "{": "object", "n": "null"}[value.lstrip()[0]]
            if any(sort in str(each.get("type")) for each in known) and (
                sort == "null" or parsed(value) is not value
            ):
                raise UsageError(f"a JSON {sort} is given as text; give it as it is")
            return value
        if type(value) is float:
            return (
                whole_numbers(value) if any("integer" in str(each.get("type")) for each in known) else value
            )

        def inner(step: str | int) -> list[Any]:
            found = [member for each in known for member in members(each, step) if member is not False]
            return found or [True] * (True in possible)

        if isinstance(value, list):
            of_items = inner(0) or [True]
            return [self._as_declared(item, of_items) for item in value]
        # A server may know a field by another name, and so take a value that no rule has looked at.
        declared = [name for each in known for name in each.get("properties") or ()]
        if declared and (stray := next((name for name in value if not inner(name)), None)) is not None:
            raise UsageError(f"{self._tool} has no {brief(stray, 80)} there; it takes {listed(declared)}")
        return {name: self._as_declared(item, inner(name)) for name, item in value.items()}


@lru_cache(maxsize=1024)
def _cached(tool: str, schema: bytes) -> Schema:
    return Schema(tool, msgspec.json.decode(schema))


@cache
def _tolerant(dialect: Any, requires: bool) -> Any:
    """A validator in which a keyword that cannot be checked leaves the others in force."""
    own = {
        "pattern": _pattern,
        "multipleOf": _multiple_of,
        "properties": _properties,
        "type": _or_null(dialect.VALIDATORS["type"]),
    }
    own |= {} if requires else {"required": lambda *_: iter(())}
    return extend(
        dialect, {word: _as_far_as_it_goes(check) for word, check in (dialect.VALIDATORS | own).items()}
    )  # type: ignore[no-untyped-call]


def _as_far_as_it_goes(check: _Keyword) -> _Keyword:
    def checked(*arguments: Any) -> Iterator[ValidationError]:
        # A server's schema can be malformed in any way, and the library raises whatever that leads to.
        with contextlib.suppress(Exception):
            yield from check(*arguments) or ()

    return checked


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    """Python's own `re` lacks Unicode's classes."""
    try:
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_MATCHING_TIME):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except TimeoutError:
        yield ValidationError(f"it takes too long to match against {pattern!r}")


def _multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
    """As floats, 19.99 is no multiple of 0.01."""
    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step!r}")


def _properties(validator: Any, properties: dict[str, Any], value: Any, _: Any) -> Iterator[ValidationError]:
    for name, item in value.items() if isinstance(value, dict) else ():
        if name not in properties:
            # Some servers ignore case and underscores, and would take a value that no rule has looked at.
            if meant := next((each for each in properties if plain_name(each) == plain_name(name)), None):
                yield ValidationError(f"it has no {name}; that is spelt {meant}")
        elif isinstance(properties[name], dict | bool):
            yield from validator.descend(item, properties[name], path=name, schema_path=name)


def _or_null(check: _Keyword) -> _Keyword:
    """Schemas that are made from OpenAPI say `nullable`."""
    return lambda validator, types, value, schema: (
        iter(()) if value is None and schema.get("nullable") else check(validator, types, value, schema)
    )
