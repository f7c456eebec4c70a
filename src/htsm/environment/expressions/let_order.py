"""Putting a tool's `let`s in an order in which each needs only those before it."""

from graphlib import CycleError, TopologicalSorter

from htsm.environment.expressions.cel.errors import GuardError
from htsm.environment.expressions.cel.parsing import Node, parse
from htsm.environment.expressions.guard_syntax import MACROS
from htsm.environment.expressions.guards import Lets


def in_order(lets: dict[str, str]) -> tuple[Lets, list[list[str]]]:
    """The lets, and the circles among them. In a circle each needs the next, and none will compile."""
    needs = {name: sorted(_names_in(text) & lets.keys()) for name, text in lets.items()}
    circles: list[list[str]] = []
    while True:
        try:
            return tuple((name, lets[name]) for name in TopologicalSorter(needs).static_order()), circles
        except CycleError as error:
            circles.append(error.args[1][:0:-1])
            needs |= {name: [] for name in circles[-1]}


def _names_in(text: str) -> set[str]:
    try:
        return _free_names(parse(text))
    except (GuardError, RecursionError):
        # Compiling it reports that.
        return set()


def _free_names(node: Node) -> set[str]:
    """Without those that a macro binds, as `row` in `rows.map(row, row.id)`."""
    if node.kind == "name":
        return {node.value}
    outer, inner = node.parts, node.parts[:0]
    if node.kind == "call" and node.value[1:] in MACROS and node.parts[2:] and node.parts[1].kind == "name":
        # `cel.bind(name, value, body)` works its value out before the name is bound.
        is_bind = node.value == ".bind"
        outer, inner = (node.parts[2:3], node.parts[3:]) if is_bind else (node.parts[:1], node.parts[2:])
    used = {name for part in inner for name in _free_names(part) if name != node.parts[1].value}
    return used.union(*map(_free_names, outer))
