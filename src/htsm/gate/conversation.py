"""One thread's way through the gate, for any sort of tool. `Gate`, the proxy and the integrations build on it."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from htsm.core.holds import waits
from htsm.core.inputs import MAIN, Author, Confirm, Hear, Input, Request, SetPrincipal
from htsm.core.outcome import Outcome
from htsm.core.registers import DEFERRED_CALLS, PRINCIPALS
from htsm.core.waiting import CallConfirmHold
from htsm.errors import UsageError, require_type, wrong_type
from htsm.gate import nesting, tracing
from htsm.gate.answers import Answer
from htsm.gate.driving import drive, drive_async
from htsm.gate.json_values import arguments_as_json
from htsm.gate.steps import CallSteps
from htsm.gate.toolbox import ToolCall
from htsm.runtime.batches import thread_of_batch
from htsm.runtime.runtime import Runtime
from htsm.text import is_short_line, storable

LONGEST_SAYING = 1_000_000
_LARGEST_CONTEXT = 16_384


def _checked_context(context: object) -> dict[str, Any]:
    if context is None:
        return {}
    if not (isinstance(context, Mapping) and all(isinstance(name, str) for name in context)):
        raise wrong_type(context, "The argument context", 'a dict of facts by name, like {"tier": "senior"}')
    try:
        facts = arguments_as_json(dict(context))
    except UsageError as error:
        raise UsageError(f"The context cannot be stored: {error}") from None
    if len(msgspec.json.encode(facts)) > _LARGEST_CONTEXT:
        raise UsageError(
            f"The context is stored with every call, and is over {_LARGEST_CONTEXT:,} bytes. Give less."
        )
    return facts


class Conversation:
    def __init__(self, runtime: Runtime, thread: str, principal: str | None, context: object = None) -> None:
        """This waits for the disk only when it gives the thread its principal. None leaves that as it is."""
        require_type(thread, str, "The argument thread", "a string")
        require_type(principal, str | None, "The argument principal", "a string")
        if not is_short_line(thread):
            raise UsageError("A thread's name is one short line of text, such as chat-17.")
        if principal is not None and not is_short_line(principal):
            raise UsageError("A principal is one short line of text, such as a customer's ID.")
        self.runtime, self.thread, self.context = runtime, thread, _checked_context(context)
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

    def _as_host(self, input: Input) -> Outcome:
        return self.runtime.submit(Request(Author("operator", "operator", self.thread), input)).outcome

    def _set_principal(self, principal: str) -> None:
        if (outcome := self._as_host(SetPrincipal(principal))).verdict != "done":
            raise UsageError(outcome.text, outcome.code)

    def _require_host(self, doing: str) -> None:
        """The code of a tool runs on a model's word, so it cannot speak for the principal."""
        if nesting.parents():
            raise UsageError(
                f"A tool cannot {doing}, since the model chose to run it. Do that outside any call."
            )

    def news_in(self, texts: Iterable[str]) -> list[str]:
        """Those that have not been heard."""
        with self.runtime.journal.read() as view:
            return [
                text
                for text in map(storable, texts)
                if text.strip() and not view.has_heard(self.thread, text)
            ]

    def hear(self, text: str) -> None:
        """Take in the principal's own words."""
        require_type(text, str, "What the user said", "a string")
        self._require_host("say what the user said")
        if len(text) > LONGEST_SAYING:
            raise UsageError(
                f"What the user said is over {LONGEST_SAYING:,} characters. Pass it on in parts."
            )
        for news in self.news_in([text]):
            self._as_host(Hear(news))

    def confirm(self, n: int, yes: bool) -> Outcome:
        """Pass on the principal's answer to a question."""
        require_type(n, int, "The number of a question", "a whole number, as in result.n")
        self._require_host("answer for the user")
        return self._as_host(Confirm(n if 0 < n < 1 << 62 else 0, yes))

    def questions(self) -> list[CallConfirmHold]:
        """Those that wait for the principal, a sub-agent's among them."""
        with self.runtime.journal.read() as view:
            holds = [view.hold(n) for n in view.waiting(waits.on_question(self.thread))]
        return [hold for hold in holds if isinstance(hold, CallConfirmHold)]

    def steps(self, call: ToolCall) -> CallSteps:
        if self.runtime.holds_lock or thread_of_batch(self.runtime):
            why = "A tool cannot be called inside a batch, since a write is stored before it runs. Call it afterwards."
            raise UsageError(why, "in_batch")
        return CallSteps(self.runtime, self.thread, call, self.context)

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
