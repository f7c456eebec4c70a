"""`calls` and `writes` in a rule: reading only the calls that can matter to it.

A loop's condition is tried on each tool's name, and searched for bounds on the time. That only narrows what is read.
The condition is still put to every call that is left.
"""

import math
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

About = tuple[str, str | int] | None


class Selection(NamedTuple):
    about: About
    """The kind and key for `writes`. None for `calls`."""
    has_tool: Callable[[str], bool]
    since: float
    until: float
    with_results: bool


class _TimeTest(NamedTuple):
    """A comparison that an item must pass, in which its time appears once, under nothing but + and -."""

    left: Run
    right: Run
    is_greater: bool


def history(about: Callable[[Frame], About], with_results: bool) -> Code:
    read, time_tests = object(), dict[object, list[_TimeTest]]()

    def select(frame: Frame, loops: list[Loop], in_order: bool) -> Iterator[Any]:
        since, until = -math.inf, math.inf
        for loop in loops:
            if loop.slot not in time_tests:
                time_tests[loop.slot] = list(_time_tests(loop, loop.condition, loop.wanted))
            for test in time_tests[loop.slot]:
                low, high = _bounds(frame, loop, test)
                since, until = max(since, low), min(until, high)
        selection = Selection(about(frame), partial(_can_matter, frame, loops), since, until, with_results)
        found: Iterable[tuple[int, Any]] = frame.world.history(selection)
        calls = frame.slots.setdefault(read, {})
        for n, call in sorted(found, key=itemgetter(0)) if in_order else found:
            if n not in calls:
                frame.turns -= _TURNS_A_CALL
                # The entry's number, as nanoseconds, keeps calls in one millisecond in their order.
                calls[n] = _readable(call) | {"at": Timestamp(round(call["at"] * 1000) * 1_000_000 + n)}
            yield calls[n]

    return Code(lambda frame: list(select(frame, [], True)), "list", select)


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


def _time_tests(loop: Loop, node: Node, wanted: bool) -> Iterator[_TimeTest]:
    if node.kind == "logic" and (node.value == "&&") is wanted:
        for operand in node.parts:
            yield from _time_tests(loop, operand, wanted)
    elif node.kind == "unary" and node.value == "!":
        yield from _time_tests(loop, node.parts[0], not wanted)
    elif node.kind == "relation" and node.value in ("<", "<=", ">", ">="):
        uses = sum(each == Node("name", loop.variable) for each in node.walk())
        if uses == 1 and any(_is_shifted_time(side, f"{loop.variable}.at") for side in node.parts):
            left, right = (loop.compiler.code(side).run for side in node.parts)
            yield _TimeTest(left, right, node.value.startswith(">") is wanted)


def _is_shifted_time(node: Node, time: str) -> bool:
    is_sum = node.kind == "arithmetic" and set(node.value) <= {"+", "-"}
    if is_sum or (node.kind == "call" and node.value == "timestamp"):
        return any(_is_shifted_time(each, time) for each in node.parts)
    return dotted(node) == time


def _bounds(frame: Frame, loop: Loop, test: _TimeTest) -> tuple[float, float]:
    """The times that can pass a test. The gap between its sides moves with the time, one way or the other."""
    now, gaps = int(frame.world.now), []
    for at in (Timestamp(now * SECOND), Timestamp((now + 1) * SECOND)):
        left, right = (_with_item(frame, loop, side, at=at) for side in (test.left, test.right))
        if type(left) is not type(right) or type(left) not in (Timestamp, Duration):
            return -math.inf, math.inf
        gaps.append(left.nanoseconds - right.nanoseconds)
    slope = gaps[1] - gaps[0]
    turn = now - gaps[0] / slope
    return (turn - _MARGIN, math.inf) if (slope > 0) is test.is_greater else (-math.inf, turn + _MARGIN)
