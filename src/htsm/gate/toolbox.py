"""What an adapter gives the gate: its tools, and the translation of what they return and raise."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from htsm.core.inputs import Reply
from htsm.gate.callers import Caller
from htsm.gate.json_values import reply_of, without_rows
from htsm.text import brief, listed
from htsm.wire.message import Fields


class Fitted(NamedTuple):
    """Arguments that fit their tool."""

    validated: Fields
    """As JSON, with whatever validation has changed or added."""
    values: dict[str, Any]
    """The same values as the tool is to get them, in the types that it declares."""
    has_other_state: bool = False
    """The tool also gets something that is not in `values`, and may differ between equal calls."""


class Signature(Protocol):
    """What a tool takes. `schemas.Schema` is one for a JSON Schema, and `functions.ToolFunction` for a function."""

    @property
    def schema(self) -> dict[str, Any]:
        """As JSON Schema. It tells the defaults, what a look-up requires, and whether `ids` can match."""

    def fit(self, arguments: dict[str, Any], shown: Fields | None = None) -> Fitted:
        """Raises UsageError, in words for the model. What validation works out is set to its value in `shown`."""


class Toolbox(ABC):
    """The tools behind a gate, as functions, a framework or an MCP server has them. It decides nothing."""

    rejections: tuple[type[BaseException], ...] = ()
    """The exceptions, besides ToolError, by which a tool's author says that nothing happened."""

    @abstractmethod
    def signature(self, tool: str) -> Signature:
        """Raises UsageError, in words for the model, if there is no such tool or it cannot be called."""

    def can_try(self, tool: str, arguments: dict[str, Any]) -> bool:
        """Whether the mode `observe` can hand the runner these arguments, which do not fit, as they are."""
        return True

    @abstractmethod
    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        """A function, plain or async, that makes the model's call with these values."""

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        """The same for a look-up of the gate's own, which must appear in no stream and no message."""
        return self.runner(tool, values)

    def returned(self, value: Any) -> Reply:
        """What a runner returned, with every part of it that can reach the model or the application."""
        return reply_of(value)

    def raised(self, error: BaseException) -> Reply | None:
        """What an exception of the adapter's own framework means. None leaves it to `exceptions.reply_for`."""
        return None

    def on_late_value(self, then: Callable[[Any], object]) -> None:  # noqa: B027
        """A write's runner has been cancelled. If what it would have returned still comes, call this on a thread."""

    def without_rows(self, value: Any, shown: Reply) -> Any:
        """`value` made again from `shown`, which is its reply less the rows that the thread may not see."""
        return without_rows(value, shown.result)


def no_such_tool(name: str, tools: Iterable[str]) -> str:
    return f"there is no tool {brief(name, 80)}; there are {listed(tools, most=40)}"


@dataclass
class ToolCall:
    """A call as a model made it."""

    tool: str
    arguments: object
    """A mapping, or JSON text."""
    toolbox: Toolbox
    key: str | None = None
    """The call's id. The same write with the same key again gets the first answer, and does not run."""
    wait: float = 0.0
    """The seconds to wait for an approval."""
    on_held: Callable[[int], None] | None = None
    """Told the request's number when that wait begins."""
    only_grounds: bool = False
    """The tool is not run. The call is `done` unless it names an object that the thread may not read."""
    can_confirm: bool = False
    """The adapter will put a question to the principal itself, so the call does not wait for its answer."""
    caller: Caller | None = None
    """For a call on a thread, which an event loop may stop waiting for."""
