"""What a call through the gate answers."""

from typing import Any

from msgspec.structs import replace

from htsm.commands.results import Result
from htsm.core.calls.answers import CallVerdict
from htsm.gate.answers import Answer
from htsm.gate.json_values import result_as_json


class CallResult(Result, kw_only=True):
    """From `Gate.call`. Whatever the outcome, `text` is what to hand the model."""

    value: Any = None
    """The tool's own result, less any rows that the thread may not read. For a repeat, the stored JSON."""
    has_value: bool = False
    """Whether `value` is the tool's result, rather than None because there is none to show."""
    rules: list[str] = []
    """The names of the rules that the call breaks, or of the limits that it would pass."""
    question: str | None = None
    """For the code `confirm`, what to ask the conversation's user. Pass their answer to `Gate.confirm` or `decline`."""
    repeated: bool = False
    """The call's key had been used for it before, so the tool did not run again."""
    error: BaseException | None = None
    """What the tool raised."""
    would: "CallResult | None" = None
    """In the mode `observe`, also of one rule or limit: what `enforce` would have answered, if that differs."""

    def as_json(self) -> dict[str, Any]:
        """This result as JSON, without `error`."""
        shown = Result.as_json(replace(self, value=result_as_json(self.value), error=None, would=None))
        del shown["error"]
        return shown | {"would": self.would.as_json() if self.would is not None else None}


def from_verdict(verdict: CallVerdict) -> CallResult:
    return CallResult(
        outcome=verdict.outcome, text=verdict.text, code=verdict.code, n=verdict.n, rules=list(verdict.rules),
        pointers=list(verdict.pointers), suggestions=list(verdict.suggestions), question=verdict.question,
    )  # fmt: skip


def from_answer(answer: Answer) -> CallResult:
    result = from_verdict(answer.verdict)
    result.text, result.value, result.has_value = answer.text, answer.value, answer.has_value
    if answer.empty_page is not None:
        result.value, result.has_value = answer.empty_page, True
    result.repeated, result.error = answer.repeated, answer.error
    result.would = from_verdict(answer.would) if answer.would else None
    return result
