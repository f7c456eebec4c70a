"""One thread's way through the gate, for any sort of tool. `Gate`, the proxy and the integrations build on it."""

import asyncio
from typing import Any

from htsm.core.inputs import MAIN, Author, Request, SetPrincipal
from htsm.core.registers import DEFERRED_CALLS, PRINCIPALS
from htsm.errors import UsageError, require_type
from htsm.gate import tracing
from htsm.gate.answers import Answer
from htsm.gate.driving import drive, drive_async
from htsm.gate.steps import CallSteps
from htsm.gate.toolbox import ToolCall
from htsm.runtime.batches import thread_of_batch
from htsm.runtime.runtime import Runtime
from htsm.text import is_short_line, storable


class Conversation:
    def __init__(self, runtime: Runtime, thread: str, principal: str | None) -> None:
        """This waits for the disk only when it gives the thread its principal. None leaves that as it is."""
        require_type(thread, str, "The argument thread", "a string")
        require_type(principal, str | None, "The argument principal", "a string")
        if not is_short_line(thread):
            raise UsageError("A thread's name is one short line of text, such as chat-17.")
        if principal is not None and not is_short_line(principal):
            raise UsageError("A principal is one short line of text, such as a customer's ID.")
        self.runtime, self.thread = runtime, thread
        if thread == MAIN:
            self.thread = self._instead_of_main(principal)
        if principal is not None and principal != self._principal_of(self.thread):
            self._set_principal(principal)

    def _principal_of(self, thread: str) -> str | None:
        with self.runtime.journal.read() as view:
            return view.get(PRINCIPALS(thread))

    def _instead_of_main(self, principal: str | None) -> str:
        """Everyone who names no thread shares `main`, so a principal gets a thread of their own.

        In a journal of version 2, `main` may have a principal. Its history is theirs, and others keep out.
        """
        return MAIN if principal == self._principal_of(MAIN) else f"{MAIN}/{principal or ''}"

    def _set_principal(self, principal: str) -> None:
        host = Author("operator", "operator", self.thread)
        outcome = self.runtime.submit(Request(host, SetPrincipal(principal))).outcome
        if outcome.verdict != "done":
            raise UsageError(outcome.text, outcome.code)

    def steps(self, call: ToolCall) -> CallSteps:
        if self.runtime.holds_lock or thread_of_batch(self.runtime):
            why = "A tool cannot be called inside a batch, since a write is stored before it runs. Call it afterwards."
            raise UsageError(why, "in_batch")
        return CallSteps(self.runtime, self.thread, call)

    def call(self, call: ToolCall) -> Answer:
        steps = self.steps(call)
        with tracing.span(steps.proposal) as note:
            return note(drive(steps.whole()))

    async def acall(self, call: ToolCall) -> Answer:
        steps = self.steps(call)
        with tracing.span(steps.proposal) as note:
            return note(await drive_async(steps.whole()))

    def ask(self, call: ToolCall) -> Answer:
        """Only find out whether a call is held, and make its request. Any other verdict reads as `done`."""
        return drive(self.steps(call).whole(only_asks=True))

    async def aask(self, call: ToolCall) -> Answer:
        return await drive_async(self.steps(call).whole(only_asks=True))

    def _deferred(self) -> dict[str, str]:
        with self.runtime.journal.read() as view:
            return view.get(DEFERRED_CALLS(self.thread)) or {}

    def deferred_keys(self) -> list[str]:
        """The ids of the latest calls whose results were to come later, whether or not they have."""
        return list(self._deferred())

    async def afinish_deferred(self, call: ToolCall, value: Any) -> Answer | None:
        """Bring such a result, or the exception that stands for it. None if no call with this id was deferred."""
        ticket = (await asyncio.to_thread(self._deferred)).get(storable(call.key or ""))
        return None if ticket is None else await drive_async(self.steps(call).deferred_result(ticket, value))
