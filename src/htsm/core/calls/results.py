"""A tool's result as its rules read it, and whether a thread may see it."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.grounding import may_read, principal_of
from htsm.core.calls.keys import is_key
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.learning import Lesson, lessons
from htsm.core.calls.storing import Storing, as_text, parsed
from htsm.core.draft import Draft
from htsm.core.inputs import Reply
from htsm.environment.expressions.guards import READ, RESULT, GuardError, allows, fields_read
from htsm.environment.expressions.json_paths import PathError, find
from htsm.environment.tools import Tool
from htsm.text import brief
from htsm.wire.message import Fields


class ToolResult:
    def __init__(self, draft: Draft, name: str, tool: Tool, args: Fields, reply: Reply) -> None:
        self._draft, self.tool, self._inside = draft, tool, parsed(reply.result)
        self.storing = Storing(draft.environment, name, args, self._inside)
        config, scope = draft.config.tools, {"result": self._inside, "tool": name}
        self.ending = (
            "failed" if reply.ending == "returned" and _is_true(config.fails, scope) else reply.ending
        )
        if self.ending == "failed" and _is_true(config.unsure, scope):
            self.ending = "unknown"
        self.taught: list[Lesson] = []
        if self.ending == "returned":
            with contextlib.suppress(PathError):
                self.taught = lessons(draft.environment, name, tool, args, reply.result, self._inside)
        self.stored = self.storing.result(reply.result, self._inside)

    @property
    def error(self) -> str:
        return brief(as_text(self.stored), 500).rstrip(".") or "it gave no reason"

    def why_hidden(self, knowledge: Knowledge, written: tuple[str, ...] = ()) -> str | None:
        """For the operator, why the thread may not see it, if so. Raises MustFetch if that is not yet clear.

        The objects in `written` were readable when their write began, and it may have deleted them.
        """
        last_known = Knowledge(self._draft, None)
        records = [lesson for lesson in self.taught if lesson.record]
        try:
            records += self._records_elsewhere(knowledge)
        except PathError as error:
            return str(error)
        hidden = [
            lesson
            for lesson in records
            if not may_read(
                last_known if lesson.id in written else knowledge, lesson.kind, lesson.key, lesson.record
            )
        ]
        knowledge.require_fetches()
        return why_unreadable(knowledge, hidden[0].kind, hidden[0].key) if hidden else None

    def _records_elsewhere(self, knowledge: Knowledge) -> Iterator[Lesson]:
        """Records of a kind with `read` that no path has found. Raises PathError for what may be one, unreadably.

        A result need not have the shape that its paths expect, and an error can hold a record too.
        """
        guarded = {
            kind: fields for kind in self.tool.learn.values() if (fields := _deciding_fields(knowledge, kind))
        }
        if not guarded:
            return
        found: set[int] = set()
        for path, kind in self.tool.learn.items() if self.ending == "returned" else ():
            for match in find(path, self._inside):
                found.add(id(match) if isinstance(match, dict) else 0)
                if kind in guarded and isinstance(match, list) and any(map(is_key, match)):
                    raise PathError(f"{path} is a list of values without names, where a {kind} is expected")
        for kind, fields in guarded.items():
            key = knowledge.type_of(kind).key
            in_text = re.compile(rf"""\b(?:{"|".join(map(re.escape, fields))})(?:\\?['"]\s*:|=)""")
            for part in _parts(self._inside, found):
                if isinstance(part, dict) and fields <= part.keys() and (key is None or key in part):
                    yield Lesson(kind, None, part)
                elif isinstance(part, str) and in_text.search(part):
                    raise PathError(f"it seems to hold a {kind} in text that is not JSON")


def _deciding_fields(knowledge: Knowledge, kind: str) -> set[str]:
    """The fields of a record that its kind's `read` goes by."""
    guard = knowledge.type_of(kind).read
    return (fields_read(guard, READ) if guard else None) or set()


def _parts(value: Any, passed_over: set[int]) -> Iterator[Any]:
    """A value and all that is in it, but for what is in some objects."""
    waiting = [value]
    while waiting:
        if id(part := parsed(waiting.pop())) not in passed_over:
            yield part
            waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()


def why_unreadable(knowledge: Knowledge, kind: str, key: str | int | None) -> str:
    what = f"a {kind}" if key is None else named(kind, key)
    guard = knowledge.type_of(kind).read
    return f"`read` ({guard}) is not true of {what} for the principal {principal_of(knowledge)!r}"


def _is_true(guard: str | None, scope: Fields) -> bool:
    """A guard about errors is often written for one shape of result, so one that errs on another is false."""
    try:
        return guard is not None and allows(guard, scope, RESULT)
    except GuardError:
        return False
