"""What the integrations share: finding a run's conversation, and passing on a person's decision."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from htsm.api.actor import context_of
from htsm.api.async_machine import AsyncMachine
from htsm.api.conversation import Conversation, ToolCall
from htsm.api.gate import checked_rejections
from htsm.api.machine import Machine
from htsm.core.inputs import AnswerPause, NotePause
from htsm.core.registers import PAUSES, Pause
from htsm.core.retry_keys import digest
from htsm.errors import require_type
from htsm.gate.json_values import result_as_json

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

    def description(self, n: int | None) -> str:
        """The call and what its rules read, as /pending shows them."""
        with self._operator.reading() as view:
            hold = view.hold(n or 0)
        return hold.detail if hold else f"Request {n} is no longer pending."

    def pauses(self, thread: str) -> dict[str, Pause]:
        """The calls at which the thread's runs have paused, by their ids."""
        with self._operator.reading() as view:
            return view.get(PAUSES(thread)) or {}

    def pause_of(self, thread: str, call: ToolCall) -> Pause | None:
        """Models reuse ids, so a pause is a call's only if it was for the same arguments."""
        pause = self.pauses(thread).get(call.key or "")
        return pause if pause and pause.mark == _mark(call) else None

    def note_pause(self, thread: str, call: ToolCall, n: int | None) -> None:
        self._operator.acting("operator", thread).submit(NotePause(call.key or "", n or 0, _mark(call)))

    def answer_pause(self, thread: str, key: str | None, approved: bool) -> None:
        """Pass on what a person has answered. It counts once, and for the request that they were shown."""
        self._operator.acting("operator", thread).submit(AnswerPause(key or "", approved))

    def hear_rejections(self, thread: str, is_rejected: Callable[[str], bool]) -> None:
        """For a framework that never makes a call which a person has rejected. `is_rejected` gets a call's id."""
        for key, pause in self.pauses(thread).items():
            if not pause.is_answered and is_rejected(key):
                self.answer_pause(thread, key, False)


def _mark(call: ToolCall) -> str:
    return digest((call.tool, result_as_json(call.arguments)))
