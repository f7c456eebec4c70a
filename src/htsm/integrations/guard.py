"""What the integrations share: finding a run's conversation, and passing on a person's decision."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from htsm.api.actor import context_of
from htsm.api.async_machine import AsyncMachine
from htsm.api.call_results import CallResult
from htsm.api.conversation import Conversation
from htsm.api.gate import checked_rejections
from htsm.api.machine import Machine
from htsm.core.inputs import Approve, BeginCall, Deny, DropHold
from htsm.errors import require_type
from htsm.runtime.reading import COUNTED

C = TypeVar("C")
Chosen = str | Callable[[C], str | None] | None
"""A value, or a function that gets it from the framework's context of a run."""


class Guard(Generic[C]):
    def __init__(
        self, machine: Machine | AsyncMachine, thread: Chosen[C], principal: Chosen[C], rejections: Any
    ) -> None:
        require_type(
            machine, Machine | AsyncMachine, "The argument machine", "an open Machine or AsyncMachine"
        )
        self._operator = context_of(machine)
        self._thread, self._principal = thread, principal
        self.rejections = checked_rejections(rejections)

    def __deepcopy__(self, _: object) -> "Guard[C]":
        return self

    def thread(self, run: C) -> Any:
        return self._thread(run) if callable(self._thread) else self._thread

    def _principal_of(self, run: C) -> str | None:
        if not callable(self._principal):
            return self._principal
        # None would fall back on the thread's stored principal, or on its name.
        principal = self._principal(run)
        require_type(principal, str, "What the function for principal returns", "a string")
        return principal

    def conversation(self, run: C) -> Conversation:
        return Conversation(self._operator.runtime, self.thread(run), self._principal_of(run))

    async def conversation_async(self, run: C) -> Conversation:
        return await asyncio.to_thread(
            Conversation, self._operator.runtime, self.thread(run), self._principal_of(run)
        )

    def may_need_approval(self, tool: str) -> bool:
        environment = self._operator.runtime.environment
        rules = environment.tools.get(tool)
        return bool(rules.approval) if rules else environment.config.tools.unlisted == "approve"

    def description(self, held: CallResult) -> str:
        """The call and what its rules read, as /pending shows them."""
        with self._operator.reading() as view:
            hold = view.hold(held.n or 0)
        return hold.detail if hold else held.text

    def decide(self, held: CallResult, approved: bool, reason: str = "") -> None:
        """Pass on what a person answered to the framework's pause."""
        self._operator.submit(Approve(held.n or 0) if approved else Deny(held.n or 0, reason))

    def withdraw(self, thread: str, is_rejected: Callable[[str, str], bool]) -> None:
        """End the requests that a person has rejected in a framework which then never makes the call.

        `is_rejected` gets a tool's name and a call's id.
        """
        with self._operator.acting("operator", thread).reading() as view:
            holds = [hold for hold in view.holds(COUNTED) if hold.reason == "approval"]
        for hold in holds:
            if (
                isinstance(hold.work, BeginCall)
                and hold.work.key
                and is_rejected(hold.work.tool, hold.work.key)
            ):
                self._operator.submit(DropHold(hold.n, "rejected", "it was rejected in the agent's own run"))


def is_answered_by_pause(result: CallResult) -> bool:
    """Whether an answer to an earlier pause is about this request. A new one has not been shown to anyone."""
    return result.outcome == "held" and not result.is_new_request
