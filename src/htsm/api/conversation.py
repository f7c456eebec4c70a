"""One thread's way through the gate, for any sort of tool. `Gate`, the proxy and the integrations build on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from htsm.api import tracing
from htsm.api.batches import thread_of_batch
from htsm.api.call_results import CallResult, from_passage
from htsm.api.driving import drive, drive_async
from htsm.commands.context import Context
from htsm.commands.dispatch import check_thread, is_short_line
from htsm.core.inputs import BeginCall, Parameters, SetPrincipal
from htsm.core.registers import PRINCIPALS
from htsm.errors import UsageError, require_type
from htsm.runtime.gating import Gating, Steps, Toolbox
from htsm.runtime.json_values import arguments_as_json
from htsm.runtime.runtime import Runtime
from htsm.text import brief, storable


@dataclass
class ToolCall:
    """A call as a model made it, and the function that runs it."""

    tool: str
    arguments: dict[str, Any]
    run: Callable[[], Any] | None
    """None if it cannot be run, for the reason in `misfit`."""
    toolbox: Toolbox
    key: str | None = None
    misfit: str | None = None
    """Why the arguments do not fit the tool."""
    parameters: Parameters | None = None
    wait: float = 0.0
    on_held: Callable[[int], None] | None = None
    only_asks: bool = False
    """Only find out whether it is held. Any other verdict is left to the real call, and reads as `done`."""


class Conversation:
    def __init__(self, runtime: Runtime, thread: str, principal: str | None) -> None:
        """This waits for the disk only when it gives the thread its principal."""
        require_type(thread, str, "The argument thread", "a string")
        require_type(principal, str | None, "The argument principal", "a string")
        check_thread(thread)
        self.runtime, self.thread = runtime, thread
        if principal is not None:
            self._set_principal(principal)

    def _set_principal(self, principal: str) -> None:
        if not is_short_line(principal):
            raise UsageError("A principal is one short line of text, such as a customer's ID.")
        host = Context(self.runtime).acting("operator", self.thread)
        with host.reading() as view:
            if view.get(PRINCIPALS(self.thread)) == principal:
                return
        outcome = host.submit(SetPrincipal(principal)).outcome
        if outcome.verdict != "done":
            raise UsageError(outcome.text, outcome.code)

    def call(self, call: ToolCall) -> CallResult:
        with tracing.span(_name(call), self.thread, call.key) as note:
            return note(from_passage(call.tool, drive(self.steps(call))))

    async def acall(self, call: ToolCall) -> CallResult:
        if call.only_asks:
            return from_passage(call.tool, await drive_async(self.steps(call)))
        with tracing.span(_name(call), self.thread, call.key) as note:
            return note(from_passage(call.tool, await drive_async(self.steps(call))))

    def steps(self, call: ToolCall) -> Steps:
        if self.runtime.holds_lock or thread_of_batch(self.runtime):
            why = "A tool cannot be called inside a batch, since a write is stored before it runs. Call it afterwards."
            raise UsageError(why, "in_batch")
        run, misfit = call.run, call.misfit
        try:
            args = arguments_as_json(call.arguments)
        except UsageError as error:
            args, run, misfit = {}, None, str(error)
        key = storable(call.key) if call.key else None
        begin = BeginCall(
            _name(call),
            args,
            key,
            misfit and storable(misfit),
            can_run=run is not None,
            parameters=call.parameters,
            only_asks=call.only_asks,
        )
        return Gating(self.runtime, self.thread, call.toolbox).steps(
            begin, run or dict, call.wait, call.on_held
        )


def _name(call: ToolCall) -> str:
    """A name that no tool has can be anything that a model writes."""
    return call.tool if call.run else storable(brief(call.tool))
