"""One thread's way through the gate, for any sort of tool. `Gate`, the proxy and the integrations build on it."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from htsm.errors import UsageError, require_type, wrong_type
from htsm.gate import nesting, operations, tracing
from htsm.gate.answers import Answer
from htsm.gate.driving import drive, drive_async
from htsm.gate.json_values import arguments_as_json
from htsm.gate.link import Link
from htsm.gate.steps import CallSteps
from htsm.gate.toolbox import ToolCall
from htsm.text import storable

_LARGEST_CONTEXT = 16_384


def checked_context(context: object) -> dict[str, Any]:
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
    def __init__(self, link: Link, thread: str, principal: str | None, context: object = None) -> None:
        """This waits for the disk only when it gives the thread its principal. None leaves that as it is."""
        require_type(thread, str, "The argument thread", "a string")
        require_type(principal, str | None, "The argument principal", "a string")
        operations.check_thread(thread)
        self.link, self.context = link, checked_context(context)
        self.thread = link.perform(operations.OpenThread(thread, principal))

    def _require_host(self, doing: str) -> None:
        """The code of a tool runs on a model's word, so it cannot speak for the principal."""
        if nesting.parents():
            raise UsageError(
                f"A tool cannot {doing}, since the model chose to run it. Do that outside any call."
            )

    def hear(self, text: str) -> None:
        """Take in the principal's own words."""
        require_type(text, str, "What the user said", "a string")
        self._require_host("say what the user said")
        self.hear_all([text])

    def hear_all(self, texts: Iterable[str]) -> None:
        """For a caller that knows them to be the principal's. Those that have been heard change nothing."""
        if said := tuple(map(storable, texts)):
            self.link.perform(operations.HearWords(self.thread, said))

    def confirm(self, n: int, yes: bool) -> operations.Answered:
        """Pass on the principal's answer to a question."""
        require_type(n, int, "The number of a question", "a whole number, as in result.n")
        self._require_host("answer for the user")
        return self.link.perform(operations.AnswerQuestion(self.thread, n, yes))

    def questions(self) -> list[operations.Question]:
        """Those that wait for the principal, a sub-agent's among them."""
        return self.link.perform(operations.ListQuestions(self.thread))

    def is_plainly_readable(
        self,
        value: Any,
        attached: tuple[Any, ...] = (),
        call: tuple[str, dict[str, Any]] | None = None,
        was_judged: bool = False,
    ) -> bool:
        """Whether a JSON value hides nothing, and is about no object that would first have to be looked up.

        With the tool and the arguments of the `call` that has sent it, it must also be known whose it is.
        """
        return self.link.perform(operations.IsReadable(self.thread, value, attached, call, was_judged))

    def steps(self, call: ToolCall) -> CallSteps:
        return CallSteps(self.link, self.thread, call, self.context)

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
        return self.link.perform(operations.ListDeferred(self.thread))

    def deferred_keys(self) -> list[str]:
        """The ids of the latest calls whose results were to come later, whether or not they have."""
        return list(self._deferred())

    async def afinish_deferred(self, call: ToolCall, value: Any) -> Answer | None:
        """Bring such a result, or the exception that stands for it. None if no call with this id was deferred."""
        ticket = (await asyncio.to_thread(self._deferred)).get(storable(call.key or ""))
        return None if ticket is None else await drive_async(self.steps(call).deferred_result(ticket, value))
