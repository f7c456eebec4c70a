"""`calls` and `writes` in a rule: reading only the calls that can matter to it.

A loop's condition is tried on each tool's name, and searched for bounds on the time. That only narrows what is read.
The condition is still put to every call that is left.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from htsm.environment.expressions.cel.compiling import Code, Frame, Loop, Run
from htsm.environment.expressions.cel.errors import GuardError
from htsm.environment.expressions.cel.numbers import normalised
from htsm.environment.expressions.cel.parsing import Node, dotted
from htsm.environment.expressions.cel.times import SECOND
from htsm.environment.expressions.cel.values import Duration, LoneObject, Missing, Timestamp

_TURNS_A_CALL = 100
"""What each call that is read adds to the turns that a rule may take, so that no history wears a rule out."""
_UNREAD = dict.fromkeys(("tool", "args", "result", "at"), Missing("it has not been read"))
_MARGIN = 1.0
"""Bounds are widened by this many seconds, since times are rounded."""

_ALWAYS, _NEVER = (-math.inf, math.inf), (math.inf, -math.inf)
_COARSER = ("int", "double", ".getFullYear")
"""Functions of a time that never fall as it rises."""
_UNITS = (".getSeconds", ".getMinutes", ".getHours")
"""The same, of a duration."""
_SEARCHED = 2**31

Span = tuple[float, float]
About = tuple[str, str | int] | None


class Selection(NamedTuple):
    about: About
    """The kind and key for `writes`. None for `calls`."""
    has_tool: Callable[[str], bool]
    span: Callable[[str], Span]
    """For a tool, the times between which its calls can matter."""
    with_results: bool
    takes: Callable[[int, dict[str, Any]], bool | None]
    """Whether a call, with its number, is one that the loops look for. None if their conditions err on it."""


class _TimeTest(NamedTuple):
    """A comparison in which an item's time appears once, in such a way that the gap between its sides moves one way."""

    left: Run
    right: Run
    sign: str


class _Part(NamedTuple):
    """A part of a loop's condition. An item matters only if it is not the opposite of `wanted`."""

    run: Run
    wanted: bool
    inner: tuple["_Part", ...] = ()
    needs_all: bool = False
    test: _TimeTest | None = None

    @property
    def is_timed(self) -> bool:
        return self.test is not None or any(each.is_timed for each in self.inner)


def history(about: Callable[[Frame], About], with_results: bool) -> Code:
    read, parts = object(), dict[object, _Part]()

    def select(frame: Frame, loops: list[Loop], in_order: bool) -> Iterator[Any]:
        for loop in loops:
            if loop.slot not in parts:
                parts[loop.slot] = _part(loop, loop.condition, loop.wanted)
        timed, bounds = [loop for loop in loops if parts[loop.slot].is_timed], dict[_TimeTest, Span]()

        def span(tool: str) -> Span:
            return _shared([_span(frame, loop, parts[loop.slot], tool, bounds) for loop in timed])

        can_matter, takes = partial(_can_matter, frame, loops), partial(_takes, frame, loops)
        selection = Selection(about(frame), can_matter, span, with_results, takes)
        found: Iterable[tuple[int, Any]] = frame.world.history(selection)
        calls = frame.slots.setdefault(read, {})
        for n, call in sorted(found, key=itemgetter(0)) if in_order else found:
            if n not in calls:
                frame.turns -= _TURNS_A_CALL
                calls[n] = _item(n, call)
            yield calls[n]

    return Code(lambda frame: list(select(frame, [], True)), "list", select)


def _item(n: int, call: dict[str, Any]) -> dict[str, Any]:
    """The entry's number, as nanoseconds, keeps calls in one millisecond in their order."""
    return dict(_readable(call), at=Timestamp(round(call["at"] * 1000) * 1_000_000 + n))


def _takes(frame: Frame, loops: list[Loop], n: int, call: dict[str, Any]) -> bool | None:
    item, turns, verdict = _item(n, call), frame.turns, True
    for loop in loops:
        found = _with_item(frame, loop, loop.run, **item)
        frame.turns = turns
        if found is (not loop.wanted):
            return False
        verdict &= found is loop.wanted
    return verdict or None


def _readable(value: Any) -> Any:
    """One value that a guard cannot read must break only the rules that use it."""
    if type(value) in (dict, LoneObject):
        return type(value)({name: _readable(item) for name, item in value.items()})
    if type(value) is list:
        return [_readable(item) for item in value]
    try:
        return normalised(value)
    except GuardError as error:
        return Missing(str(error))


def _with_item(frame: Frame, loop: Loop, run: Run, **known: Any) -> Any:
    """Evaluate for a call of which only some fields are known. None if the others are needed."""
    outer = frame.slots.get(loop.slot)
    frame.slots[loop.slot] = _UNREAD | known
    try:
        return run(frame)
    except GuardError:
        return None
    finally:
        frame.slots[loop.slot] = outer


def _can_matter(frame: Frame, loops: list[Loop], tool: str) -> bool:
    return not any(_with_item(frame, loop, loop.run, tool=tool) is (not loop.wanted) for loop in loops)


def _part(loop: Loop, node: Node, wanted: bool) -> _Part:
    if node.kind == "unary" and node.value == "!":
        return _part(loop, node.parts[0], not wanted)
    run = loop.compiler.code(node).run
    if node.kind == "logic":
        inner = tuple(_part(loop, each, wanted) for each in node.parts)
        return _Part(run, wanted, inner, (node.value == "&&") is wanted)
    signs = {"<": ">", "<=": ">", ">": "<", ">=": "<", "==": "!=", "!=": "=="}
    if node.kind == "relation" and node.value in signs:
        uses = sum(each == Node("name", loop.variable) for each in node.walk())
        sign = node.value if wanted else signs[node.value]
        if (
            uses == 1
            and sign != "!="
            and any(_follows_time(side, f"{loop.variable}.at") for side in node.parts)
        ):
            left, right = (loop.compiler.code(side).run for side in node.parts)
            return _Part(run, wanted, test=_TimeTest(left, right, sign[0]))
    return _Part(run, wanted)


def _follows_time(node: Node, time: str) -> bool:
    if node.kind == "arithmetic":
        is_scaled = "%" not in node.value and all(each.kind == "literal" for each in node.parts[1:])
        return (is_scaled or set(node.value) <= {"+", "-"}) and any(
            _follows_time(each, time) for each in node.parts
        )
    if node.kind == "call" and node.parts:
        first = node.parts[0]
        is_duration = (
            first.kind == "arithmetic" and "".join(first.value) == "-" and all(map(_is_time, first.parts))
        )
        is_steady = node.value in ("timestamp", *_COARSER) or (node.value in _UNITS and is_duration)
        return is_steady and _follows_time(first, time)
    return dotted(node) == time


def _is_time(node: Node) -> bool:
    name = dotted(node) or ""
    return name == "now" or name.endswith(".at") or (node.kind == "call" and node.value == "timestamp")


def _shared(spans: list[Span]) -> Span:
    return max((each[0] for each in spans), default=-math.inf), min(
        (each[1] for each in spans), default=math.inf
    )


def _span(frame: Frame, loop: Loop, part: _Part, tool: str, bounds: dict[_TimeTest, Span]) -> Span:
    """`bounds` keeps what has been worked out for another tool."""
    if part.test:
        if part.test not in bounds:
            bounds[part.test] = _bounds(frame, loop, part.test)
        return bounds[part.test]
    if not part.is_timed:
        return _NEVER if _with_item(frame, loop, part.run, tool=tool) is (not part.wanted) else _ALWAYS
    spans = [_span(frame, loop, each, tool, bounds) for each in part.inner]
    if part.needs_all:
        return _shared(spans)
    return min(each[0] for each in spans), max(each[1] for each in spans)


def _bounds(frame: Frame, loop: Loop, test: _TimeTest) -> Span:
    """The times that can pass a test."""

    def gap(second: int) -> float:
        left, right = (_with_item(frame, loop, side, at=Timestamp(second * SECOND)) for side in test[:2])
        if type(left) is type(right) and type(left) in (Timestamp, Duration):
            return int(left.nanoseconds - right.nanoseconds)
        if type(left) in (int, float) and type(right) in (int, float):
            return float(left - right)
        raise GuardError("it is no comparison of times")

    now = int(frame.world.now)
    try:
        at_now = gap(now)
        if (slope := gap(now + 1) - at_now) in (SECOND, -SECOND) and type(at_now) is int:
            first = last = now - at_now / slope  # The gap is a straight line.
        else:
            seconds = range(now + _SEARCHED)
            slope = gap(seconds[-1]) - gap(0)
            first, last = (
                search(seconds, 0.0, key=lambda second: gap(second) * slope)
                for search in (bisect_left, bisect_right)
            )
            first -= 1
    except GuardError:
        return _ALWAYS
    if not slope:
        return _ALWAYS
    is_later = (slope > 0) is (test.sign == ">")
    return (
        first - _MARGIN if is_later or test.sign == "=" else -math.inf,
        last + _MARGIN if not is_later or test.sign == "=" else math.inf,
    )
