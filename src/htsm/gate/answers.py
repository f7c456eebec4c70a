"""What an adapter gets back for a call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from htsm.core.calls.answers import CallVerdict
from htsm.core.inputs import Ending
from htsm.core.records import Verdict


@dataclass
class Answer:
    verdict: CallVerdict
    text: str
    """What to tell the model, whatever the outcome."""
    has_value: bool = False
    value: Any = None
    """What the runner returned, less any hidden rows. For a repeat, the stored result, which is JSON."""
    empty_page: Any = None
    """For a search that has found nothing, the JSON that `text` holds in place of the tool's own answer."""
    parts: tuple[Any, ...] = ()
    """For a repeat, the stored parts of the reply, if they could be stored whole."""
    error: BaseException | None = None
    """What the runner raised."""
    may_raise: bool = False
    """The error may go on to the caller as it is: it hides nothing, and it is safe to try the call again."""
    repeated: bool = False
    ending: Ending | None = None
    """That of the reply, if the tool was run."""
    would: CallVerdict | None = None
    """In the mode `observe`, what `enforce` would have answered."""
    notice: str = ""
    """What the model must be told beside the value, if anything. `text` has it already."""
    note_lost: Callable[[], object] | None = None
    """For a write that is done. Whoever knows that the answer will not reach the model calls it. It blocks."""

    @property
    def outcome(self) -> Verdict:
        return self.verdict.outcome

    @property
    def code(self) -> str | None:
        return self.verdict.code

    @property
    def n(self) -> int | None:
        return self.verdict.n

    @property
    def rules(self) -> tuple[str, ...]:
        return self.verdict.rules

    @property
    def ok(self) -> bool:
        return self.outcome == "done"


def edit_notice(call: str) -> str:
    """The history still has the model's own arguments, so it would take the result for theirs."""
    return f"A person edited this call. This is the answer to: {call}"
