"""/ask: hand a request to the model that a front end has lent."""

from typing import Literal

from msgspec import Struct

from htsm.commands.context import Context
from htsm.commands.results import Result
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy


class StepRow(Struct):
    """One command that the model ran, and how it went."""

    command: str
    outcome: Literal["done", "held", "refused", "failed"]
    text: str
    code: str | None


class AskResult(Result, kw_only=True):
    """From `ask`. The outcome is that of what the machine did, whatever the model says."""

    reply: str = ""
    """The model's own closing words, which nothing has checked."""
    steps: list[StepRow] = []


class AskCommand(Command[AskResult], frozen=True):
    text: str


def _ask(context: Context, command: AskCommand) -> AskResult:
    if not command.text.strip():
        example = remedy("ask", text=Blank("Close the printer ticket"))
        raise UsageError(Advice("Say what the model is to do, as in: ", example, "."))
    if command.key is not None:
        raise UsageError("/ask takes no key. The same request again goes on from where it was cut short.")
    if "ask" not in context.services:
        raise Refusal("no_model", "No model is at hand here. Run htsm with --model-url.")
    result: AskResult = context.services["ask"](context, command.text.strip())
    return result


SPECS = (
    Spec(
        "ask", AskCommand, AskResult, _ask, "operator",
        "Have the model work on a request, until it is done or reaches its step limit.",
        (Arg("text", "text", "TEXT", "The request, in your own words.", True),),
        "The model acts in the model role. It needs --model-url or config.model.url.",
        "/ask Approve the refund for the torn jacket.",
    ),
)  # fmt: skip
