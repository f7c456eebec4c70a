"""The command table as tools: which commands a model has, and which of their arguments."""

from functools import cache
from typing import Any

from msgspec import Struct, inspect, structs

from htsm.commands.context import Context
from htsm.commands.spec import Arg, Spec
from htsm.commands.table import SHARED, SPECS
from htsm.core.inputs import MAIN

Schema = dict[str, Any]

_NO_TOOL = ("help", "quit", "ask", "continue")
"""Where a model may continue, /reorient has already done it."""
_FOR_PEOPLE = {
    "list": ("stranded", "at"),
    "status": ("at",),
    "why": ("at",),
    "log": ("by",),
    "compact": ("budget",),
}
"""A model pays for each argument in every prompt, and has no use for these."""
_FIELDS = Arg("fields", "fields", "", "Fields to set. A value that has the shape of an ID is a reference.")
_HELP = {("send", "action"): "A verb, such as NOTIFY, UPDATE or QUERY."}
"""Where the table's help is about how to type a value."""
_TYPES = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.BoolType: "boolean",
    inspect.DictType: "object",
}
_SAMPLES = {"string": "x", "integer": 1, "boolean": True, "object": {"x": 1}, "array": ("1",)}


class Parameter(Struct, frozen=True):
    arg: Arg
    schema: Schema


class Tool(Struct, frozen=True):
    spec: Spec
    parameters: dict[str, Parameter]

    @property
    def signature(self) -> str:
        names = (name if it.arg.required else f"{name}?" for name, it in self.parameters.items())
        return f"{self.spec.name}({', '.join(names)})"


Tools = dict[str, Tool]


def tools_of(context: Context) -> Tools:
    """The tools of a model in this context."""
    absent = set(SHARED if context.confined and context.author.thread != MAIN else ())
    if not context.runtime.environment.config.spawn.templates:
        absent.add("spawn")
    return {name: tool for name, tool in _all_tools().items() if name not in absent}


@cache
def _all_tools() -> Tools:
    return {
        name: Tool(spec, _parameters(spec))
        for name, spec in SPECS.items()
        if name not in _NO_TOOL and not _is_operators(spec, {})
    }


def _parameters(spec: Spec) -> dict[str, Parameter]:
    types = {field.name: inspect.type_info(field.type) for field in structs.fields(spec.record)}
    args = {arg.name: arg for arg in spec.args if arg.name not in _FOR_PEOPLE.get(spec.name, ())}
    if "fields" in types:
        args["fields"] = _FIELDS
    parameters = {}
    for name, arg in args.items():
        schema = _schema(types[name])
        if isinstance(arg.completes, tuple) and arg.completes:
            schema["enum"] = list(arg.completes)
        if not _is_operators(spec, {name: _SAMPLES[schema["type"]]}):
            help = _HELP.get((spec.name, name), arg.help)
            parameters[name] = Parameter(structs.replace(arg, help=help), schema)
    return parameters


def _is_operators(spec: Spec, values: dict[str, Any]) -> bool:
    """Whether the table keeps this use of a command for the operator."""
    if isinstance(spec.access, str):
        return spec.access == "operator"
    needed: dict[str, Any] = {field.name: "x" for field in structs.fields(spec.record) if field.required}
    return spec.access(spec.record(**needed | values)) == "operator"


def _schema(kind: inspect.Type) -> Schema:
    match kind:
        case inspect.UnionType():
            return _schema(kind.types[0])
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case inspect.CollectionType():
            return {"type": "array", "items": _schema(kind.item_type)}
    return {"type": _TYPES[type(kind)]}
