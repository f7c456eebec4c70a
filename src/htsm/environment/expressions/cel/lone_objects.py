"""Reading an object that may stand for a list of one, as MCP's SDKs send both alike.

A rule shows which it means by how it uses the value. Where it does not, both readings must give the same answer.
"""

from collections.abc import Callable, Iterable
from typing import Any

from htsm.environment.expressions.cel.errors import GuardError
from htsm.environment.expressions.cel.parsing import Node
from htsm.environment.expressions.cel.values import LoneObject, Missing

_UNCLEAR = (
    "a result may be one object or a list of one, and the rule does not show which it means. Count items as in "
    "size(c.result.map(x, x.id)), or fields as in size(c.result.map(k, string(k)))"
)


class UnsureSize(Missing):
    """One item, or the number of its fields."""

    __slots__ = ("_sizes",)

    def __init__(self, whole: LoneObject) -> None:
        super().__init__(_UNCLEAR, lambda other: self.passes(lambda size: size == other))
        self._sizes = (1, len(whole))

    def passes(self, test: Callable[[int], Any]) -> bool:
        if len(answers := set(map(test, self._sizes))) > 1:
            raise GuardError(_UNCLEAR)
        return bool(answers.pop())


def size(whole: Any) -> int | UnsureSize:
    return UnsureSize(whole) if type(whole) is LoneObject and len(whole) > 1 else len(whole)


def items_of(whole: LoneObject, variable: Node, body: Iterable[Node]) -> list[Any]:
    """What a loop runs over: the object itself if it reads its variable's fields, else the names of the fields."""
    uses = [node for each in body for node in each.walk() if variable in node.parts]
    has_fields = any(
        (use.kind == "part" and use.parts[0] == variable)
        or (use.kind == "relation" and use.value == "in" and use.parts[1] == variable)
        for use in uses
    )
    is_text = any(Node("literal") not in use.parts and use.value not in ("size", ".size") for use in uses)
    if not (has_fields or is_text):
        raise GuardError(_UNCLEAR)
    return [dict(whole)] if has_fields else list(whole)
