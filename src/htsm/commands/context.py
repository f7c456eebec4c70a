"""Who runs a command, on which machine, and how a command reaches the core."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from htsm.commands.results import Result
from htsm.core.draft import Draft
from htsm.core.inputs import Author, Input, Request
from htsm.core.outcome import Outcome
from htsm.journal.queries import Queries
from htsm.runtime.runtime import Runtime
from htsm.runtime.step import StepResult

R = TypeVar("R", bound=Result)
_SHOWN = 10


class Context(Struct, frozen=True):
    runtime: Runtime
    author: Author
    chose_thread: bool = False
    """The thread was named, rather than being the main one by default."""
    confined: bool = False
    """A model that works in one thread, and is shown nothing of the others."""
    key: str | None = None
    services: dict[str, Callable[..., Any]] = {}
    """What front ends lend to commands, such as the model behind /ask."""

    @property
    def only_thread(self) -> str | None:
        """The thread that listings keep to, if any."""
        return self.author.thread if self.chose_thread else None

    def sees(self, thread: str) -> bool:
        return not self.confined or thread == self.author.thread

    def submit(self, input: Input) -> StepResult:
        return self.runtime.submit(Request(self.author, input, self.key))

    @contextlib.contextmanager
    def reading(self) -> Iterator[tuple[Queries, Draft]]:
        """The state, and a draft for resolving names against it. Nothing done to the draft is kept."""
        self.runtime.follow_environment()
        with self.runtime.journal.read() as view:
            yield view, Draft(view, self.author, self.runtime.now(), self.runtime.entropy)

    def answer(self, kind: type[R], step: StepResult, **fields: Any) -> R:
        """A step's outcome as a result, with a line for each thing that followed from it."""
        result = from_outcome(kind, step.outcome, **fields)
        if len(step.entries) < 2:
            return result
        followed = [entry.text for entry in step.entries[1:] if self.sees(entry.thread)]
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
        **fields,
    )
