"""Turning a tree into a function of a `Frame`, and refusing what no values could make right."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from htsm.environment.expressions.cel import functions, lone_objects, patterns, times
from htsm.environment.expressions.cel.errors import (
    GuardError,
    LimitPassed,
    does_not_apply,
    unknown_function,
    unknown_name,
)
from htsm.environment.expressions.cel.numbers import calculate
from htsm.environment.expressions.cel.parsing import Node, dotted
from htsm.environment.expressions.cel.values import (
    NONE,
    NUMBERS,
    LoneObject,
    Optional,
    Type,
    check_ordered,
    contains,
    equal,
    has_key,
    part,
    type_of,
)

MAX_TURNS = 10_000
"""The most turns that all the loops of one evaluation may take."""

_TYPE_NAMES = {
    name: name for name in ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "type")
} | {
    "null_type": "null",
    "optional_type": "optional",
    "google.protobuf.Timestamp": "timestamp",
    "google.protobuf.Duration": "duration",
}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SCALARS = ("bool", "int", "string", "bytes", "timestamp", "duration")
_LOOPS = {
    ".all": (3,),
    ".exists": (3,),
    ".exists_one": (3,),
    ".filter": (3,),
    ".map": (3, 4),
    ".sortBy": (3,),
}
_LISTS_OF_PATHS = ("agent.reads", "agent.folders", "agent.own_files")
_LAZY = {".or": (2,), ".orValue": (2,), ".optMap": (3,), ".optFlatMap": (3,)}


class Frame:
    """The state of one evaluation."""

    __slots__ = ("slots", "turns", "variables", "world")

    def __init__(self, variables: dict[str, Any], world: Any) -> None:
        self.variables, self.world = variables, world
        self.slots: dict[object, Any] = {}
        """The values of loop variables and bindings."""
        self.turns = 0


Run = Callable[[Frame], Any]


class Code(NamedTuple):
    run: Run
    type: str | None = None
    """What it gives, if that is known before it runs. A number is left unknown, to compare with any other."""
    select: "Callable[[Frame, list[Loop], bool], Iterable[Any]] | None" = None
    """For a list that is costly to make whole: at least the items that can matter to some loops, in order if asked."""
    item: str | None = None
    """For a list, the type of its items, if that is known."""


class Loop(NamedTuple):
    """A loop to which an item matters only if `condition` is not the opposite of `wanted`."""

    variable: str
    condition: Node
    wanted: bool
    slot: object
    """Where the frame holds the item."""
    compiler: "Compiler"
    run: Run


Names = Mapping[str, Code]
Question = Callable[[list[Run], str | None], Code]
"""Makes a function that asks the frame's world, from its arguments and the one field that is read of its answer."""


def lazily(code: Code, slot: object) -> Code:
    """Code that runs at most once while the slot is kept, and only if its value is needed."""

    def run(frame: Frame) -> Any:
        if slot not in frame.slots:
            try:
                frame.slots[slot] = code.run(frame)
            except GuardError as error:
                frame.slots[slot] = error
        if isinstance(value := frame.slots[slot], GuardError):
            raise value
        return value

    return code._replace(run=run)


def _truth(operation: str, value: Any) -> bool:
    if type(value) is not bool:
        raise does_not_apply(operation, type_of(value))
    return value


def _decided(operation: str, decisive: bool, runs: Iterable[Run], frame: Frame) -> bool:
    """For `&&`, `||`, `all` and `exists`: an error counts only if no other operand decides the matter."""
    failure = None
    for run in runs:
        try:
            if _truth(operation, run(frame)) is decisive:
                return decisive
        except GuardError as error:
            failure = failure or error
    if failure:
        raise failure
    return not decisive


def _held(value: Any, optional: bool = True) -> tuple[Any, ...]:
    """The value of an optional, if it has one; or else a plain value."""
    if optional and type(value) is not Optional:
        raise GuardError(f"an optional value is needed, as from .?name, and this is {type_of(value)}")
    return value.held if optional else (value,)


def _require(operation: str, code: Code, *types: str) -> Run:
    if code.type is not None and code.type not in types:
        raise does_not_apply(operation, code.type)
    return code.run


class Compiler:
    def __init__(self, names: Names, questions: Mapping[str, Question]) -> None:
        self._names, self._questions = names, questions

    def code(self, node: Node) -> Code:
        found: Code = getattr(self, f"_{node.kind}")(node)
        return found

    def _runs(self, nodes: Iterable[Node]) -> list[Run]:
        return [self.code(node).run for node in nodes]

    def _literal(self, node: Node) -> Code:
        value = node.value
        return Code(lambda _: value, None if type(value) in NUMBERS else type_of(value))

    def _name(self, node: Node) -> Code:
        if known := self._names.get(node.value):
            return known
        if node.value in _TYPE_NAMES:
            return Code(lambda _: Type(_TYPE_NAMES[node.value]))
        raise unknown_name(node.value, list(self._names))

    def _whole_of(self, node: Node) -> Run:
        """What a part is read from."""
        whole, key = node.parts
        if whole.kind == "call" and whole.value in self._questions:
            field = key.value if key.kind == "literal" and type(key.value) is str else None
            return self._questions[whole.value](self._runs(whole.parts), field).run
        return _require("reading a field", self.code(whole), "map", "list", "optional", "path")

    def _part(self, node: Node) -> Code:
        path, optional = dotted(node), node.value
        if path in _TYPE_NAMES:
            return self._name(Node("name", path))
        whole, key = self._whole_of(node), self.code(node.parts[1]).run
        item = "path" if path in _LISTS_OF_PATHS else None
        return Code(lambda frame: part(whole(frame), key(frame), optional, path), item=item)

    def _has(self, node: Node) -> Code:
        if node.kind != "part" or node.parts[1].kind != "literal" or type(node.parts[1].value) is not str:
            raise GuardError("has() takes one field, as in has(self.note)")
        whole, key = self._whole_of(node), node.parts[1].value
        return Code(lambda frame: bool(part(whole(frame), key, True).held), "bool")

    def _list(self, node: Node) -> Code:
        items = list(zip(self._runs(node.parts), node.value, strict=True))
        return Code(
            lambda frame: [each for run, optional in items for each in _held(run(frame), optional)], "list"
        )

    def _map(self, node: Node) -> Code:
        runs = self._runs(node.parts)
        members = list(zip(runs[::2], runs[1::2], node.value, strict=True))

        def run(frame: Frame) -> dict[Any, Any]:
            made: dict[Any, Any] = {}
            for read_key, read_value, optional in members:
                key = read_key(frame)
                for value in _held(read_value(frame), optional):
                    if has_key(made, key) or key in made or type(key) is float:
                        raise GuardError("a map's keys must differ, and be text, whole numbers or booleans")
                    made[key] = value
            return made

        return Code(run, "map")

    def _message(self, node: Node) -> Code:
        type = _TYPE_NAMES.get(node.value)
        given = dict(
            zip((key.value for key in node.parts[0].parts[::2]), node.parts[0].parts[1::2], strict=True)
        )
        if type not in ("timestamp", "duration") or given.keys() - {"seconds", "nanos"}:
            raise GuardError(f"a guard cannot make a {node.value}; write a map as {{'key': value}}")
        whole = (Node("call", "int", (given.get(name, Node("literal", 0)),)) for name in ("seconds", "nanos"))
        seconds, nanos = self._runs(whole)
        make = times.timestamp if type == "timestamp" else times.duration
        return Code(lambda frame: make(seconds(frame) * times.SECOND + nanos(frame)), type)

    def _arithmetic(self, node: Node) -> Code:
        operands, signs = self._runs(node.parts), node.value
        return Code(lambda frame: calculate([operand(frame) for operand in operands], signs))

    def _relation(self, node: Node) -> Code:
        sign, (first, second) = node.value, map(self.code, node.parts)
        left, right = first.run, second.run
        if sign == "in":
            _require("in", second, "list", "map")
            if search := self._as_search(*node.parts):
                return self.code(search)
            return Code(lambda frame: contains(left(frame), right(frame)), "bool")
        types = (first.type or "", second.type or "")
        if types[0] != types[1] and (
            set(types) <= {*_SCALARS} or set(types) <= {"null", "string", "bool", "int"}
        ):
            raise does_not_apply(sign, *types)
        if sign in ("==", "!="):
            wanted = sign == "=="
            return Code(lambda frame: equal(left(frame), right(frame)) is wanted, "bool")
        order = _ORDERS[sign]

        def compare(one: Any, other: Any) -> Any:
            if type(one) is lone_objects.UnsureSize:
                return one.passes(lambda size: compare(size, other))
            if type(other) is lone_objects.UnsureSize:
                return other.passes(lambda size: compare(one, size))
            check_ordered(sign, one, other)
            return order(one, other)

        return Code(lambda frame: compare(left(frame), right(frame)), "bool")

    def _as_search(self, wanted: Node, among: Node) -> Node | None:
        """`'a' in calls.map(c, c.tool)` as `exists`, which need not make the whole list."""
        if not (
            among.kind == "call"
            and among.value == ".map"
            and len(among.parts) == 3
            and wanted.kind == "literal"
        ):
            return None
        over, variable, each = among.parts
        search = Node("call", ".exists", (over, variable, Node("relation", "==", (each, wanted))))
        return search if dotted(each) == f"{variable.value}.tool" and self.code(over).select else None

    def _logic(self, node: Node) -> Code:
        operands = [_require(node.value, self.code(each), "bool") for each in node.parts]
        return Code(partial(_decided, node.value, node.value == "||", operands), "bool")

    def _unary(self, node: Node) -> Code:
        if node.value == "!":
            condition = _require("!", self.code(node.parts[0]), "bool")
            return Code(lambda frame: not _truth("!", condition(frame)), "bool")
        operand = _require("-", self.code(node.parts[0]), "int")

        def run(frame: Frame) -> Any:
            if type(value := operand(frame)) not in NUMBERS:
                raise does_not_apply("-", type_of(value))
            return -value

        return Code(run)

    def _choice(self, node: Node) -> Code:
        test, then, otherwise = map(self.code, node.parts)
        condition = _require("?", test, "bool")
        return Code(
            lambda frame: (then if _truth("?", condition(frame)) else otherwise).run(frame),
            then.type if then.type == otherwise.type else None,
        )

    def _call(self, node: Node) -> Code:
        name, parts = node.value, node.parts
        if name[0] == "." and parts[0].kind == "name":
            qualified = parts[0].value + name
            if qualified in functions.FUNCTIONS or qualified == "cel.bind":
                name, parts = qualified, parts[1:]
        if name in self._questions:
            return self._questions[name](self._runs(parts), None)
        if name == "has" and len(parts) == 1:
            return self._has(parts[0])
        if name == "cel.bind" and len(parts) == 3:
            return self._bind(*parts)
        if len(parts) in _LOOPS.get(name, ()):
            return self._loop(name[1:], *parts)
        if len(parts) in _LAZY.get(name, ()):
            return self._on_optional(name[1:], *parts)
        if name in ("math.least", "math.greatest") and len(parts) > 1:
            parts = (Node("list", [False] * len(parts), parts),)
        return self._function(name, parts)

    def _function(self, name: str, parts: tuple[Node, ...]) -> Code:
        if name not in functions.FUNCTIONS:
            if name in _LOOPS or name in _LAZY or name in ("has", "cel.bind"):
                raise GuardError(f"{name.lstrip('.')}() has the wrong number of arguments")
            raise unknown_function(name.lstrip("."))
        arguments = [self.code(each) for each in parts]
        types = [each.type for each in arguments]
        # Environment files with a conversion that always errs have been accepted, and must still load.
        known = [None] * len(types) if name in ("bool", "duration", "int", "string", "timestamp") else types
        overloads = [each for each in functions.FUNCTIONS[name] if each.takes(known)]
        if not overloads:
            raise does_not_apply(name.lstrip("."), *(type or "a value" for type in types))
        if (
            name.endswith("matches")
            and parts[1].kind == "literal"
            and types[1] == "string"
            and types[0] != "path"
        ):
            patterns.refuse_backspace(parts[1].value)
            patterns.compiled(parts[1].value)
        runs = [each.run for each in arguments]
        return Code(
            lambda frame: functions.call(name, overloads, [run(frame) for run in runs]), overloads[0].gives
        )

    def _with(self, variable: Node, code: Code) -> "Compiler":
        if variable.kind != "name":
            raise GuardError("a loop or a binding begins with a plain name, as in self.tags.all(tag, …)")
        return Compiler({**self._names, variable.value: code}, self._questions)

    def _bind(self, variable: Node, value: Node, body: Node) -> Code:
        slot = object()
        inner = self._with(variable, lazily(self.code(value), slot)).code(body)

        def run(frame: Frame) -> Any:
            frame.slots.pop(slot, None)
            return inner.run(frame)

        return Code(run, inner.type)

    def _loop(self, name: str, over: Node, variable: Node, *body: Node) -> Code:
        whole, slot = self.code(over), object()
        source = _require(name, whole, "list", "map")
        inner = self._with(variable, Code(lambda frame: frame.slots[slot], whole.item))
        first, *rest = inner._runs(body)
        has_condition = name != "sortBy" and (name != "map" or bool(rest))
        own = [Loop(variable.value, body[0], name != "all", slot, inner, first)] if has_condition else []

        def turns(frame: Frame, later: Sequence[Loop] = (), in_order: bool = True) -> Iterator[Any]:
            if whole.select:
                items = whole.select(frame, [*own, *later], in_order)
            elif isinstance(items := source(frame), LoneObject):
                items = lone_objects.items_of(items, variable, body)
            elif type(items) not in (list, dict):
                raise does_not_apply(name, type_of(items))
            for frame.slots[slot] in items:
                frame.turns += 1
                if frame.turns > MAX_TURNS:
                    raise LimitPassed(
                        f"its loops take more than {MAX_TURNS:,} turns in all, which is the limit"
                    )
                yield frame.slots[slot]

        def chosen(frame: Frame, later: Sequence[Loop] = (), in_order: bool = True) -> Iterator[Any]:
            return (item for item in turns(frame, later, in_order) if _truth(name, first(frame)))

        def sort(frame: Frame) -> list[Any]:
            pairs = [(item, first(frame)) for item in turns(frame)]
            return functions.in_order([item for item, _ in pairs], [key for _, key in pairs])

        def decide(frame: Frame) -> bool:
            return _decided(name, name == "exists", (first for _ in turns(frame, in_order=False)), frame)

        if name in ("all", "exists"):
            return Code(decide, "bool")
        if name == "exists_one":
            return Code(lambda frame: len(list(chosen(frame))) == 1, "bool")
        if name == "filter":
            return Code(lambda frame: list(chosen(frame)), "list", whole.select and chosen, whole.item)
        if name == "sortBy":
            return Code(sort, "list")
        each, items = (rest[0], chosen) if rest else (first, turns)
        return Code(lambda frame: [each(frame) for _ in items(frame)], "list")

    def _on_optional(self, name: str, receiver: Node, *arguments: Node) -> Code:
        source, slot = _require(name, self.code(receiver), "optional"), object()
        inner = self._with(arguments[0], Code(lambda frame: frame.slots[slot])) if arguments[1:] else self
        last = inner.code(arguments[-1]).run

        def run(frame: Frame) -> Any:
            held = _held(source(frame))
            if name == "orValue":
                return held[0] if held else last(frame)
            if name == "or":
                return Optional(held or _held(last(frame)))
            if not held:
                return NONE
            frame.slots[slot] = held[0]
            return Optional((last(frame),)) if name == "optMap" else last(frame)

        return Code(run)
