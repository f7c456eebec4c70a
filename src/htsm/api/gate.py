"""The Gate: a machine's rules in front of your own functions."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

from htsm.api.call_results import CallResult, from_answer
from htsm.commands.results import Result
from htsm.core.calls.storing import SECRET, is_stand_in
from htsm.errors import ArgumentError, UsageError, require_type, wrong_type
from htsm.gate import hosts
from htsm.gate.answers import Answer
from htsm.gate.callers import Caller
from htsm.gate.conversation import Conversation
from htsm.gate.driving import awaited, in_event_loop
from htsm.gate.functions import Function, Functions, ToolFunction
from htsm.gate.link import Link
from htsm.gate.python_calls import PythonCall
from htsm.gate.streams import StreamScreen
from htsm.gate.toolbox import ToolCall
from htsm.text import listed


class Gate:
    """Your tools, guarded, for one conversation. Get one from `Machine.gate`.

    It is safe to share between threads and tasks. A call that is refused, held or failed does not raise.
    """

    def __init__(
        self,
        link: Link,
        tools: Iterable[Function] | Mapping[str, Function],
        thread: str,
        principal: str | None,
        rejections: tuple[type[Exception], ...],
        wait: float,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(link, Link):
            raise ArgumentError("A Gate is not made by hand. Use machine.gate(tools, thread=…).")
        if isinstance(tools, str) or not isinstance(tools, Iterable):
            raise wrong_type(
                tools, "The first argument of gate()", "a list of functions, or a dict of them by name"
            )
        self._functions = Functions(tools, checked_rejections(rejections))
        self._as_dict, self._wait = isinstance(tools, Mapping), checked_wait(wait)
        self._conversation = Conversation(link, thread, principal, context)

    @property
    def thread(self) -> str:
        """The conversation's name."""
        return self._conversation.thread

    def call(
        self, name: str, arguments: object = None, *, key: str | None = None, wait: float | None = None
    ) -> CallResult:
        """Judge one call, and run its tool if it may run.

        Args:
            name: The tool that the model named.
            arguments: What it passed: a dict, or JSON text.
            key: The call's id. The same write with the same key again gets the first answer, and does not run.
            wait: How many seconds to wait for an approval. By default, what the gate was made with.

        Raises:
            JournalError: The journal cannot be written, so the tool was not run.
        """
        call = self._prepared(name, arguments, key, wait)
        if name in self._functions.by_name and self._functions.by_name[name].is_async and in_event_loop():
            raise UsageError(f"{name} is async, and an event loop is running. Use `await gate.acall(…)`.")
        return from_answer(self._answered(call))

    async def acall(
        self, name: str, arguments: object = None, *, key: str | None = None, wait: float | None = None
    ) -> CallResult:
        """Like `call`. An async tool runs on the caller's loop, and a plain one on a thread.

        Args:
            name: The tool that the model named.
            arguments: What it passed: a dict, or JSON text.
            key: The call's id.
            wait: How many seconds to wait for an approval.
        """
        return from_answer(await self._conversation.acall(self._prepared(name, arguments, key, wait)))

    def hear(self, text: str) -> None:
        """Take in what the conversation's user has said, so that a key which they wrote counts as named by them.

        Args:
            text: Their own words, and nothing that a model or a tool wrote. It is stored.
        """
        self._conversation.hear(text)

    async def ahear(self, text: str) -> None:
        """Like `hear`.

        Args:
            text: The user's own words.
        """
        await asyncio.to_thread(self.hear, text)

    def questions(self) -> list[CallResult]:
        """The calls that wait for this conversation's user, oldest first. Each has `n` and `question`."""
        return [
            CallResult(
                outcome="held", code="confirm", text=each.description, n=each.n, question=each.description
            )
            for each in self._conversation.questions()
        ]

    def confirm(self, n: int | None) -> Result:
        """Pass on the user's yes. The call runs when it is made again. This cannot give an operator's approval.

        Args:
            n: The `n` of the result that had the question.
        """
        return self._answer(n, True)

    def decline(self, n: int | None) -> Result:
        """Pass on the user's no. The model is told so when it makes the call again.

        Args:
            n: The `n` of the result that had the question.
        """
        return self._answer(n, False)

    async def aconfirm(self, n: int | None) -> Result:
        """Like `confirm`.

        Args:
            n: The `n` of the result that had the question.
        """
        return await asyncio.to_thread(self.confirm, n)

    async def adecline(self, n: int | None) -> Result:
        """Like `decline`.

        Args:
            n: The `n` of the result that had the question.
        """
        return await asyncio.to_thread(self.decline, n)

    def _answer(self, n: Any, yes: bool) -> Result:
        outcome = self._conversation.confirm(n, yes)
        return Result(outcome=outcome.outcome, text=outcome.text, code=outcome.code, n=outcome.n)

    @property
    def tools(self) -> Any:
        """The same functions with the same signatures, guarded: a list, or a dict if the gate was given one.

        Each returns its tool's own result, or else the text that says why there is none. If the operator has
        changed a call's arguments, it returns text that has both the result and that news. So it does for a write
        that LangGraph makes again with its node, which does not run a second time. In the mode `observe`,
        a tool's exception is raised as it would be without the gate.
        """
        guarded = {name: self._guarded(function) for name, function in self._functions.by_name.items()}
        return guarded if self._as_dict else list(guarded.values())

    def _prepared(self, name: str, arguments: object, key: str | None, wait: float | None) -> ToolCall:
        require_type(name, str, "The name of a tool", "a string")
        require_type(key, str | None, "The argument key", "a string")
        return ToolCall(
            name, arguments, self._functions, key, self._wait if wait is None else checked_wait(wait)
        )

    def _answered(self, call: ToolCall) -> Answer:
        entry = self._conversation.link.environment.entry_for(call.tool)
        call.caller = None if entry and entry.reads else Caller()
        answer = self._conversation.call(call)
        if answer.note_lost and call.caller and call.caller.has_given_up():
            answer.note_lost()
        return answer

    def _value_or_text(self, answer: Answer) -> Any:
        observes = self._conversation.link.environment.config.tools.mode == "observe"
        if answer.error and (observes or (answer.may_raise and hosts.is_for_the_framework(answer.error))):
            raise answer.error
        text = answer.text
        if answer.has_value and answer.repeated:  # What is stored is JSON, without secrets, and may be cut.
            if not isinstance(answer.value, str) or SECRET in text or is_stand_in(text):
                text = (
                    f"Done: this call was made before, and was not made again. Its stored result is: {text}"
                )
        elif answer.has_value and not answer.notice:
            return answer.value
        elif answer.empty_page is not None and not hosts.wants_artifact():
            return answer.empty_page
        return (text, None) if hosts.wants_artifact() else text

    def _guarded(self, function: ToolFunction) -> Function:
        wraps_async = inspect.iscoroutinefunction(inspect.unwrap(function.function))

        def prepared(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[ToolCall, StreamScreen]:
            screen = StreamScreen.for_tool(self._conversation, function.name, lambda: call.arguments)
            call = PythonCall(self._functions, function.name, args, kwargs, screen)
            return ToolCall(function.name, call.arguments, call, call.key, self._wait), screen

        def guarded(*args: Any, **kwargs: Any) -> Any:
            # A plain decorator passes the coroutine on, for its caller to await.
            if wraps_async and in_event_loop():
                return guarded_async(*args, **kwargs)
            call, screen = prepared(args, kwargs)
            answer = self._answered(call)
            for send in screen.sends if answer.has_value else ():
                send()
            return self._value_or_text(answer)

        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            call, screen = prepared(args, kwargs)
            answer = await self._conversation.acall(call)
            for send in screen.sends if answer.has_value else ():
                await awaited(send())
            return self._value_or_text(answer)

        wrapper: Callable[..., Any] = guarded_async if function.is_async else guarded
        functools.update_wrapper(wrapper, function.function).__name__ = function.name
        return wrapper

    def __repr__(self) -> str:
        return f"<Gate for the thread {self.thread}, with {listed(self._functions.by_name) or 'no tools'}>"


def checked_wait(wait: float) -> float:
    require_type(wait, Real, "The argument wait", "a number of seconds")
    return max(0.0, float(wait))


def checked_rejections(rejections: Any) -> tuple[type[Exception], ...]:
    classes = tuple(rejections) if isinstance(rejections, tuple | list) else (rejections,)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in classes):
        raise wrong_type(
            rejections, "The argument rejections", "a tuple of exception classes, like (ValueError,)"
        )
    return classes
