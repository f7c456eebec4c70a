"""Who runs a command, on which machine, and how a command reaches the core."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from htsm.commands.results import Result
from htsm.core.inputs import OPERATOR, Author, Cause, Input, Request, Role
from htsm.core.outcome import Outcome, Refusal
from htsm.core.readers import Reader
from htsm.errors import HtsmError, JournalError
from htsm.journal.entry import JournalEntry
from htsm.runtime.commits import OnDecided
from htsm.runtime.reading import StateView, open_view
from htsm.runtime.runtime import Runtime
from htsm.runtime.step import StepResult

R = TypeVar("R", bound=Result)
_SHOWN = 10


class Context(Struct, frozen=True):
    runtime: Runtime
    author: Author = OPERATOR
    reader: Reader = Reader("operator")
    key: str | None = None
    """The retry key of the command that is running."""
    command: str = ""
    """The name of the command that is running."""
    services: dict[str, Callable[..., Any]] = {}
    """What front ends lend to commands, such as the model behind /ask."""
    on_decided: OnDecided | None = None
    """Told of each step that this context submits, before it commits."""
    folder: Path | None = None
    """Where the author is working, which may be another worktree of the home's repository."""
    cancelled: threading.Event | None = None
    """Set once nobody waits for the answer. A check that is running then ends."""
    writes_handoff: bool = True
    """False for a compaction that nobody asked for, which must change no file that git tracks."""
    tool_set: Literal["all", "continuity"] = "all"
    """Which tools a model is offered."""

    def acting(
        self, role: Role, thread: str | None, cause: Cause | None = None, session: str | None = None
    ) -> "Context":
        """The same machine in another role. With no thread, it works in the main one and lists them all.

        With no session, it stays in this context's.
        """
        reader = Reader.of_commands(role, thread, session or self.reader.session)
        author = Author(role, role, reader.thread, cause=cause, session=reader.session)
        return replace(self, author=author, reader=reader, key=None)

    def in_session(self, session: str | None) -> "Context":
        """The same author in another session. None is the default one."""
        return replace(
            self, author=replace(self.author, session=session), reader=replace(self.reader, session=session)
        )

    def as_model(self) -> "Context":
        """A model in this context's thread."""
        return self if self.author.role == "model" else self.acting("model", self.reader.only_thread)

    @property
    def hides_surfaces(self) -> bool:
        """The surfaces are shared, and may tell of objects that this reader may not see."""
        return self.reader.is_outsider and self.runtime.environment.hides_objects

    def reading(self) -> AbstractContextManager[StateView]:
        """The state, as this context's reader may see it."""
        return open_view(self.runtime, self.author, self.reader)

    def request(self, input: Input) -> Request:
        return Request(self.author, input, self.key)

    def submit(self, input: Input) -> StepResult:
        return self.runtime.submit(self.request(input), self.on_decided)

    def visible_entries(self, entries: list[JournalEntry]) -> list[JournalEntry]:
        if not self.reader.is_outsider:
            return [entry for entry in entries if self.reader.sees_thread(entry.thread)]
        with self.reading() as view:
            return list(filter(view.shows, entries))

    def answer(self, kind: type[R], step: StepResult, **fields: Any) -> R:
        """A step's outcome as a result, with a line for each thing that followed from it."""
        result = from_outcome(kind, step.outcome, **fields)
        if len(step.entries) < 2:
            return result
        followed = [entry.text for entry in self.visible_entries(step.entries[1:])]
        if len(followed) > _SHOWN:
            followed[_SHOWN - 1 : -1] = [f"({len(followed) - _SHOWN} more steps are in /log.)"]
        if followed:
            result.text = "\n".join([result.text, *followed])
        return result


def from_outcome(kind: type[R], outcome: Outcome, **fields: Any) -> R:
    if "id" in kind.__struct_fields__:
        fields.setdefault("id", outcome.id)
    if outcome.verdict == "done":
        return kind(text=outcome.text, n=outcome.n, **fields)
    return kind(
        outcome=outcome.verdict,
        text=outcome.text,
        code=outcome.code,
        n=outcome.n,
        pointers=list(outcome.pointers),
        suggestions=list(outcome.suggestions),
        allowed=None if outcome.allowed is None else list(outcome.allowed),
        remedies=list(outcome.remedies),
        **fields,
    )


def from_error(kind: type[R], error: Refusal | HtsmError | OSError) -> R:
    """The result of a command that raised. It is `failed` where the fault is not its author's."""
    if isinstance(error, Refusal):
        return from_outcome(kind, error.outcome)
    if isinstance(error, OSError):
        return kind(outcome="failed", text=f"{error}. Check the disk's space and permissions.", code="io")
    return kind(
        outcome="failed" if isinstance(error, JournalError) else "refused",
        text=str(error),
        code=error.code,
        remedies=list(error.remedies),
    )
