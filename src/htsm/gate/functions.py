"""Python functions as the tools behind a gate."""

import contextlib
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

from htsm.errors import ArgumentError, UsageError, wrong_type
from htsm.gate.annotations import CONSTANT_FACTORIES, as_annotated, changes_values, field_of, outline
from htsm.gate.injected import sort_by_annotation
from htsm.gate.json_values import result_as_json, validated_as_json
from htsm.gate.pinning import pinned
from htsm.gate.toolbox import Fitted, Toolbox, no_such_tool
from htsm.text import listed

Function = Callable[..., Any]
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class ToolFunction:
    """A `Signature`, by a function's annotations."""

    def __init__(self, name: str, function: Function) -> None:
        if not callable(function):
            raise wrong_type(function, f"The tool {name}", "a function")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ArgumentError(
                f"{name} is a generator, which would run after the gate. Have it return its result."
            )
        self.name, self.function = name, function
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    @cached_property
    def signature(self) -> inspect.Signature:
        whole = inspect.signature(self.function)
        return whole.replace(
            parameters=[each for name, each in whole.parameters.items() if name not in self.bound]
        )

    @cached_property
    def bound(self) -> set[str]:
        """What a `partial` has fixed, such as the user. To Python those are defaults, which a model could replace."""
        fixed: set[str] = set()
        layer = self.function
        while isinstance(
            layer := inspect.unwrap(layer, stop=lambda each: isinstance(each, partial)), partial
        ):
            fixed, layer = fixed.union(layer.keywords), layer.func
        return fixed

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return {name: each for name, each in self.signature.parameters.items() if each.kind not in _VARIADIC}

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        """Those that are the same for every call."""
        return {
            name: field.get_default(call_default_factory=True) if (field := field_of(each)) else each.default
            for name, each in self._parameters.items()
            if not _is_required(each)
            and getattr(each.default, "default_factory", None) in (None, *CONSTANT_FACTORIES)
        }

    @cached_property
    def other_names(self) -> str | None:
        """The name of its `**kwargs`."""
        return next(
            (name for name, each in self.signature.parameters.items() if each.kind is each.VAR_KEYWORD), None
        )

    @cached_property
    def _hints(self) -> dict[str, Any]:
        """Each is resolved by itself, so that one which cannot be leaves the others in force."""
        function = inspect.unwrap(self.function.func if isinstance(self.function, partial) else self.function)
        names = getattr(function, "__globals__", None) or getattr(type(function).__call__, "__globals__", {})
        hints = {}
        for name, each in self.signature.parameters.items():
            if each.annotation is not each.empty and each.kind is not each.VAR_POSITIONAL:
                with contextlib.suppress(NameError, TypeError, AttributeError, SyntaxError):
                    holder = types.SimpleNamespace(__annotations__={name: each.annotation})
                    hint = typing.get_type_hints(holder, names, include_extras=True)[name]
                    hint = typing.Annotated[hint, each.default] if field_of(each) else hint
                    hints[name] = hint if each.default is not None else typing.Optional[hint]  # noqa: UP045
            elif type(each.default) in (
                bool,
                int,
                float,
            ):  # Else "false" would be text to a rule, and true to the tool.
                hints[name] = bool if type(each.default) is bool else int | float | None
        return hints

    @cached_property
    def injected(self) -> dict[str, str]:
        """The parameters that a framework fills in, each with what it gets."""
        sorts = ((name, sort_by_annotation(hint)) for name, hint in self._hints.items())
        # A mark such as InjectedToolArg does not say which value that is.
        return {name: f"{sort} {name}" if "Injected" in sort else sort for name, sort in sorts if sort}

    @cached_property
    def schema(self) -> dict[str, Any]:
        """An outline. `fit` goes by the annotations themselves."""
        properties, definitions = {}, dict[str, Any]()
        for name, each in self.signature.parameters.items():
            if each.kind is not each.VAR_KEYWORD:
                declared = properties[name] = outline(self._hints.get(name, Any))
                definitions |= declared.pop("$defs", {})
                declared |= (
                    {"default": result_as_json(self._defaults[name])} if name in self._defaults else {}
                )
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name, each in self._parameters.items() if _is_required(each)],
            "additionalProperties": self.other_names is not None,
            "$defs": definitions,
        }

    def wrong_names(self, arguments: dict[str, Any]) -> str | None:
        names = self._parameters
        is_open = self.other_names is not None
        if extra := [name for name in arguments if not (is_open or name in names)]:
            return f"{self.name} has no argument {listed(extra, 'or')}; it takes {listed(names) or 'none'}"
        missing = [name for name in self.schema["required"] if name not in arguments]
        return f"{self.name} needs {listed(missing)}" if missing else None

    def fit(self, arguments: dict[str, Any], shown: dict[str, Any] | None = None) -> Fitted:
        if why := self.wrong_names(arguments):
            raise UsageError(why)
        return self.typed(arguments, shown)

    def typed(
        self, arguments: dict[str, Any], shown: dict[str, Any] | None = None, may_be_validated: bool = False
    ) -> Fitted:
        """If they `may_be_validated` already, by a framework, no validator that changes a value runs a second time."""
        if fixed := self.bound.intersection(arguments):
            raise UsageError(f"{self.name} has no argument {listed(fixed, 'or')}")
        values = pinned(
            {name: self._typed(name, value, may_be_validated) for name, value in arguments.items()}, shown
        )
        return Fitted(validated_as_json(values), values)

    def _typed(self, name: str, value: Any, may_be_validated: bool) -> Any:
        """The value in the type that its annotation asks for, such as a date, a dataclass or a Pydantic model."""
        hint = self._hints.get(name if name in self.signature.parameters else self.other_names or "", Any)
        if hint is Any or hint is type(value) or (may_be_validated and changes_values(hint)):
            return value
        try:
            return as_annotated(value, hint)
        except ValueError as error:
            raise UsageError(f"{name} does not fit {self.name}. {error}") from None

    def with_values(self, values: dict[str, Any]) -> Callable[[], Any]:
        left_out = {name: field_of(each) for name, each in self._parameters.items() if name not in values}
        named = values | {
            name: field.get_default(call_default_factory=True) for name, field in left_out.items() if field
        }
        leading = [
            named.pop(name, each.default)
            for name, each in self._parameters.items()
            if each.kind is each.POSITIONAL_ONLY
        ]
        return partial(self.function, *leading, **named)


class Functions(Toolbox):
    def __init__(
        self, tools: Iterable[Function] | Mapping[str, Function], rejections: tuple[type[Exception], ...]
    ) -> None:
        self.rejections = rejections
        self.by_name: dict[str, ToolFunction] = {}
        for name, function in tools.items() if isinstance(tools, Mapping) else map(_with_name, tools):
            if name in self.by_name:
                raise ArgumentError(f"Two tools are named {name}. Give gate() a dict, with a name for each.")
            self.by_name[name] = ToolFunction(name, function)

    def signature(self, tool: str) -> ToolFunction:
        if tool not in self.by_name:
            raise UsageError(no_such_tool(tool, self.by_name))
        return self.by_name[tool]

    def can_try(self, tool: str, arguments: dict[str, Any]) -> bool:
        return self.by_name[tool].wrong_names(arguments) is None

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        return self.by_name[tool].with_values(values)


def _is_required(parameter: inspect.Parameter) -> bool:
    return (
        bool(field.is_required()) if (field := field_of(parameter)) else parameter.default is parameter.empty
    )


def _with_name(function: Function) -> tuple[str, Function]:
    name = getattr(function, "__name__", None)
    if name is None:
        raise wrong_type(function, "Each tool in a list", "a function with a name (or give a dict of names)")
    return name, function
