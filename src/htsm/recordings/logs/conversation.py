"""The events of a log, and the conversation that they make once each call has its result."""

import re
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from htsm.core.inputs import Ending
from htsm.environment.durations import moment

_MCP_PREFIX = re.compile(r"^mcp__.+?__(?=.)")
_COUNTED = re.compile(r"(?:.*[\W_]|[a-z]*)\d{1,3}|")
_NO_RESULT = "the recording has no result"
_MILLISECONDS_FROM = 1e11
"""As seconds, this would be past the year 5000."""


class NotUnderstood(Exception):
    def __init__(self, cause: str, line: int | None = None) -> None:
        self.cause, self.line = cause, line


class Said(NamedTuple):
    """The user's own words."""

    text: str


class Called(NamedTuple):
    id: Any
    tool: Any
    arguments: Any


class Answered(NamedTuple):
    id: Any
    result: Any
    ending: Ending = "returned"
    tool: Any = None
    """For finding the call, where a format has no ids."""


class LeftOut(NamedTuple):
    """Something that the reader is to be told was not used."""

    what: str


PROVIDERS_CALL = LeftOut("calls of tools that the model's provider runs, which no gate sees")
_STRAY_RESULT = LeftOut("results whose call is not in the log")
Event = Said | Called | Answered | LeftOut


class Heard(Struct, tag=True, array_like=True):
    text: str
    at: float | None = None


class RecordedCall(Struct, tag=True, array_like=True):
    tool: str
    arguments: Any
    """An object, or JSON text."""
    at: float | None = None
    result: Any = _NO_RESULT
    ending: Ending = "crashed"

    @property
    def has_result(self) -> bool:
        return (self.result, self.ending) != (_NO_RESULT, "crashed")

    @property
    def own_name(self) -> str:
        """As its MCP server calls the tool, without what a coding agent puts before that."""
        return _MCP_PREFIX.sub("", self.tool)


class CallName(NamedTuple):
    """By which a call is known again where a log repeats it."""

    text: str
    is_unique: bool
    """Also among other conversations."""


class Recorded:
    """One conversation."""

    def __init__(
        self, id: str | int, principal: str | None = None, context: dict[str, Any] | None = None
    ) -> None:
        """`id` is its own, or else the number of its line."""
        self.id, self.principal, self.context = id, principal, context or {}
        self.steps: list[Heard | RecordedCall] = []
        self.file = ""
        self.outer: str | None = None
        """For a sub-agent, the id of the conversation that started it."""
        self.call_names: list[CallName] = []
        """One for each of `calls`."""
        self._last_words = ""
        self.left_out: Counter[str] = Counter()
        self._unanswered: dict[str, deque[RecordedCall]] = {}
        """By id, which is empty for calls that have none."""

    @property
    def calls(self) -> list[RecordedCall]:
        return [step for step in self.steps if isinstance(step, RecordedCall)]

    def add(self, message: Iterable[Event], at: float | None = None, uuid: str | None = None) -> None:
        """Take in the events of one message, which may have a `uuid`."""
        ids = set()
        for event in message:
            match event:
                case Said(text):
                    self.steps.append(Heard(text, at))
                    self._last_words = text
                case Called(id, str(tool), arguments) if tool:
                    # Models reuse ids, so a result belongs to the latest message that has its id.
                    if (id := _id(id)) not in ids:
                        ids.add(id)
                        self._unanswered[id] = deque()
                    self.steps.append(call := RecordedCall(tool, arguments, at))
                    self._unanswered[id].append(call)
                    # An id such as `call_0` may be that of every turn's first call.
                    turn = self._last_words if _COUNTED.fullmatch(id) else ""
                    self.call_names.append(CallName(f"{id} {uuid or turn}", uuid is not None))
                case Called():
                    raise NotUnderstood("a tool call does not name its tool.")
                case Answered() if answered := self._take_call(event):
                    answered.result, answered.ending = event.result, event.ending
                case _:
                    self.left_out[(event if isinstance(event, LeftOut) else _STRAY_RESULT).what] += 1

    def _take_call(self, answer: Answered) -> RecordedCall | None:
        if _id(answer.id) and (with_id := self._unanswered.get(_id(answer.id))):
            return with_id.popleft()
        others = [self._unanswered.get("", deque())] if _id(answer.id) else self._unanswered.values()
        for calls in others:
            for at, call in enumerate(calls):
                if answer.tool in (None, call.tool):
                    del calls[at]
                    return call
        return None


def _id(id: Any) -> str:
    return "" if id is None else str(id)


def time_in(record: dict[str, Any]) -> float | None:
    """When a line or a message says that it was written."""
    for name in ("timestamp", "created_at", "createdAt", "created"):
        written: Any = record.get(name)
        if type(written) in (int, float) and 0 < written < 1000 * _MILLISECONDS_FROM:
            return float(written / 1000 if written > _MILLISECONDS_FROM else written)
        if isinstance(written, str):
            try:
                return moment(written)
            except ValueError:
                continue
    return None
