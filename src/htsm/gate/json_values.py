"""The arguments and results of tools as JSON, which is what rules and the journal see of them."""

import contextlib
import copy
import dataclasses
import enum
import math
from collections.abc import AsyncIterable, Collection, Iterable, Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

import msgspec

from htsm.core.calls.storing import UNREADABLE, parsed
from htsm.core.inputs import Reply
from htsm.core.retry_keys import digest
from htsm.errors import UsageError
from htsm.gate.files import text_in
from htsm.text import storable
from htsm.wire.message import Fields

DEEPEST = 64


def result_as_json(value: Any) -> Any:
    """A tool has already run, so a part that JSON cannot hold becomes null or text, and the rest stays readable."""
    return _Converter(strict=False).convert(value)


def reply_of(value: Any) -> Reply:
    """For a plain Python value. An object that is shown as its own text is judged by its fields too."""
    converter = _Converter(strict=False)
    return Reply("returned", converter.convert(value), (), tuple(converter.behind_texts))


def left_out_of_json(value: Any) -> tuple[Any, ...]:
    """What the objects in a value hold besides. A framework may show it, by printing them."""
    return reply_of(value).attached


def arguments_as_json(arguments: dict[str, Any]) -> Fields:
    """Raises UsageError where the rules would see something other than what the tool gets."""
    fields: Fields = _Converter(strict=True).convert(arguments)
    return fields


def validated_as_json(values: dict[str, Any]) -> Fields:
    """The same, with the fields that a Pydantic model has worked out for itself."""
    fields: Fields = _Converter(strict=True, with_unset=True).convert(values)
    return fields


def read_arguments(arguments: object) -> dict[str, Any]:
    """A model's arguments, from a mapping or JSON text. Raises UsageError, in words for the model."""
    if isinstance(arguments, str | bytes) and arguments.strip():
        try:
            arguments = msgspec.json.decode(arguments)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UsageError(f"the arguments are not JSON ({error})") from None
    elif arguments is None or isinstance(arguments, str | bytes):
        return {}
    if not isinstance(arguments, Mapping) or not all(isinstance(name, str) for name in arguments):
        raise UsageError("the arguments must be a JSON object, with a name for each value")
    try:
        copied: dict[str, Any] = _copied(dict(arguments))
    except RecursionError:
        raise UsageError(f"the arguments are nested more than {DEEPEST} deep") from None
    return copied


def _copied(value: Any) -> Any:
    """The caller may change its own lists and dicts between the verdict and the run."""
    if type(value) is dict:
        return {name: _copied(item) for name, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple, set) else value


def without_rows(value: Any, shown: Any) -> Any:
    """A tool's own value, less the rows that `shown` lacks. A part that cannot be made again is given as JSON."""
    whole = result_as_json(value)
    if whole == shown:
        return value
    if type(value) in (list, tuple) and isinstance(shown, list):
        return type(value)(_kept_rows(value, whole, shown))
    if type(value) is dict and isinstance(shown, dict) and len(value) == len(shown):
        return {
            name: without_rows(item, new)
            for (name, item), new in zip(value.items(), shown.values(), strict=True)
        }
    if (dataclasses.is_dataclass(value) or hasattr(value, "model_dump")) and isinstance(shown, dict):
        if getattr(value, "__pydantic_private__", None) or len(state_of(value)) > len(whole):
            return shown  # The rest may have been worked out from the rows.
        with contextlib.suppress(AttributeError, TypeError):
            again = copy.copy(value)
            for name in (name for name in shown if shown[name] != whole[name]):
                object.__setattr__(again, name, without_rows(getattr(value, name), shown[name]))
            if result_as_json(again) == shown:
                return again
    return shown.encode() if isinstance(value, bytes) and isinstance(shown, str) else shown


def _kept_rows(rows: Any, whole: list[Any], shown: list[Any]) -> Iterator[Any]:
    if len(whole) == len(shown):
        yield from map(without_rows, rows, shown)
        return
    by_content = {msgspec.json.encode(content): row for row, content in zip(rows, whole, strict=True)}
    yield from (by_content.get(msgspec.json.encode(content), content) for content in shown)


class _Converter:
    def __init__(self, strict: bool, with_unset: bool = False) -> None:
        self._strict, self._with_unset = strict, with_unset
        self._enclosing: list[int] = []
        self.behind_texts: list[Any] = []

    def _instead(self, stand_in: Any, why: str) -> Any:
        if self._strict:
            raise UsageError(why)
        return stand_in

    def convert(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            text = storable(value)
            return (
                text if text == value else self._instead(text, "the arguments hold text that is not Unicode")
            )
        if kind is float:
            return (
                value
                if math.isfinite(value)
                else self._instead(None, f"{value} is not a number that can be checked")
            )
        if value is None or kind is bool or kind is int:
            return value
        if len(self._enclosing) >= DEEPEST or id(value) in self._enclosing:
            return self._instead(
                f"{UNREADABLE}it is nested too deep)", f"the arguments are nested more than {DEEPEST} deep"
            )
        self._enclosing.append(id(value))
        try:
            if isinstance(value, Set):  # Its order differs from one process to the next.
                return sorted(map(self.convert, value), key=msgspec.json.encode)
            if kind is dict:
                return {self._name(name): self.convert(item) for name, item in value.items()}
            return (
                [self.convert(item) for item in value] if kind is list else self.convert(self._simpler(value))
            )
        finally:
            self._enclosing.pop()

    def _name(self, name: Any) -> str:
        return str(self.convert(name))

    def _simpler(self, value: Any) -> Any:
        if isinstance(value, Decimal) and value.is_finite() and Decimal(repr(_simpler(value))) != value:
            return self._instead(float(value), f"{value} has more digits than can be checked. Round it")
        try:
            if self._strict:
                is_model = hasattr(value, "model_fields_set")
                return _fields_given(value, self._with_unset) if is_model else _simpler(value)
            simpler = _simpler(value)
            if isinstance(value, bytes | bytearray) and (text := text_in(bytes(value))) and text != simpler:
                self.behind_texts.append(text)
            if behind := _behind(value, is_text=isinstance(simpler, str)):
                self.behind_texts.append(self.convert(behind))
            return simpler
        except Exception as error:  # It runs the code of a user's own class.
            return self._instead(
                f"{UNREADABLE}a {type(value).__name__})", f"a {type(value).__name__} cannot be read ({error})"
            )


def spelt_names(model: Any) -> dict[str, str]:
    """For each field of a Pydantic model, the name that its schema has."""
    spelt = {}
    for name, field in type(model).model_fields.items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        spelt[name] = next((each for each in aliases if isinstance(each, str)), name)
    return spelt


def _fields_given(model: Any, with_unset: bool) -> Any:
    """Those of a Pydantic model, under the names that its schema has, whichever of their aliases they came by."""
    if model.__pydantic_root_model__:
        return model.root
    given = {}
    for name, spelt in spelt_names(model).items():
        if name in model.model_fields_set:
            given[spelt] = getattr(model, name)
        elif with_unset and (value := getattr(model, name, None)) != type(model).model_fields[name].default:
            given[spelt] = result_as_json(value)
    for name in type(model).model_computed_fields if with_unset else ():
        given[name] = result_as_json(getattr(model, name))
    extra = model.model_extra or {}
    if taken := [
        name
        for name in extra
        if name in given or hasattr(type(model), name) or name in type(model).model_fields
    ]:
        raise ValueError(f"{taken[0]} cannot be given")
    return given | extra


def _simpler(value: Any) -> Any:
    """One step towards JSON. An object keeps its fields wherever it has any, so that `read` can judge it."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, bytes | bytearray):
        with contextlib.suppress(UnicodeError):
            return value.decode()
    if isinstance(value, BaseException):
        return f"Error: {type(value).__name__}: {value}"
    if type(getattr(value, "status_code", None)) is int and hasattr(value, "raise_for_status"):
        return {"status_code": value.status_code, "body": parsed(value.text)}
    if hasattr(value, "get_secret_value"):
        return f"(secret {digest(str(value.get_secret_value()), 9)})"
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if hasattr(value, "keys"):  # Any mapping, and a database's row.
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Collection) and not isinstance(value, str | bytes | bytearray | enum.Enum):
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    try:
        return msgspec.to_builtins(value)  # Times, UUIDs, enums and the like.
    except TypeError:
        if isinstance(value, Iterable | AsyncIterable) and not isinstance(value, str):
            raise TypeError("its rows come only when they are asked for") from None
        public = _public(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    has_own_text = any("__str__" in vars(base) for base in type(value).__mro__[:-1])
    return public if public and not has_own_text else str.__str__(str(value))


def state_of(value: Any) -> dict[str, Any]:
    slots = (name for base in type(value).__mro__ for name in vars(base).get("__slots__", ()))
    names = (name for name in (*getattr(value, "__dict__", ()), *slots) if not name.startswith("__"))
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _public(value: Any) -> dict[str, Any]:
    return {name: item for name, item in state_of(value).items() if not name.startswith("_")}


def _behind(value: Any, is_text: bool) -> dict[str, Any]:
    """What an object's JSON leaves out, and it may give out through a property, `__getattr__` or its `repr`."""
    state = {} if isinstance(value, enum.Enum) else state_of(value)
    public = {name: item for name, item in state.items() if not name.startswith("_")}
    kept = {
        name.lstrip("_"): data
        for name, item in state.items()
        if name not in public and (data := _data_in(item)) is not None
    }
    if is_text:
        return kept | public
    return kept | (_data_in(public) if _dumps_less(value) else _data_in(public, 1) if kept else {})


def _dumps_less(value: Any) -> bool:
    """A Pydantic model leaves out excluded fields, and those that a subclass adds to the class that was declared."""
    return hasattr(type(value), "model_fields") and not _has_all(value.model_dump(by_alias=False), value)


def _has_all(dumped: Any, value: Any) -> bool:
    if hasattr(type(value), "model_fields"):
        value = value.root if getattr(value, "__pydantic_root_model__", False) else _public(value)
    if isinstance(value, dict) and isinstance(dumped, dict):
        return all(name in dumped and _has_all(dumped[name], item) for name, item in value.items())
    if isinstance(value, list | tuple) and isinstance(dumped, list | tuple):
        return all(map(_has_all, dumped, value))
    return True


def _data_in(value: Any, depth: int = 8) -> Any:
    """Records and plain values, but not the connections and the like that an object also keeps."""
    if type(value) is dict and depth:
        return {name: _data_in(item, depth - 1) for name, item in value.items()}
    if type(value) in (list, tuple) and depth:
        return [_data_in(item, depth - 1) for item in value]
    if hasattr(type(value), "model_dump") and depth:
        return _data_in(_public(value), depth - 1)
    return value if type(value) in (str, int, bool) else None
