"""One call of a LangChain tool, from the person's answer to the message for the model."""

import asyncio
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest

from htsm.errors import HtsmError, ToolError
from htsm.gate.answers import Answer
from htsm.gate.conversation import Conversation
from htsm.gate.nesting import is_inside_an_effect
from htsm.gate.pauses import Pauses, Pausing, mark_of
from htsm.gate.streams import StreamScreen
from htsm.gate.toolbox import ToolCall
from htsm.integrations.guard import Guard
from htsm.integrations.hooks import Said, ainstead_of, instead_of
from htsm.integrations.langchain import outputs
from htsm.integrations.langchain.questions import Seat
from htsm.integrations.langchain.standing_in import Body, standing_in
from htsm.integrations.langchain.toolbox import Returned, Tools

BACK_TO_MODEL = {"htsm": "back_to_model"}
_HOW_TO_ANSWER = 'That was no decision. Resume with {"decisions": [{"type": "approve"}]}, "edit" or "reject".'


class GatedCall:
    def __init__(
        self,
        guard: Guard[Any],
        pauses: Pauses,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Any],
        seat: Seat,
        pause: bool,
    ) -> None:
        self._guard, self._request, self._handler, self._seat = guard, request, handler, seat
        seat.take(pauses.conversation.thread)
        may_pause = pause and seat.can_pause and not seat.would_begin_again
        may_pause = may_pause and not is_inside_an_effect(pauses.conversation.link.environment)
        self._pausing = Pausing(pauses, seat.place.key, self._mark(), may_pause)
        self._settings = seat.for_the_tool()
        self._was_unclear = self._was_edited = self._has_passed_error_on = False
        self._answer: Answer | None = None

    def _mark(self) -> str:
        return mark_of(self._request.tool_call["name"], self._request.tool_call["args"], self._seat.occasion)

    def run(self) -> Any:
        if output := self._seat.earlier_output:
            return output
        output = self._run()
        if self._answer is None:
            self._pausing.withdraw()
        return output

    async def arun(self) -> Any:
        if output := self._seat.earlier_output:
            return output
        output = await self._arun()
        if self._answer is None:
            await asyncio.to_thread(self._pausing.withdraw)
        return output

    def _run(self) -> Any:
        if output := self._hear():
            return self._seat.keep(output)
        if self._request.tool is None:
            return self._seat.keep(self._message(self._pausing.call(self._call(None, False)).text))

        def gated(body: Body) -> Any:
            return self._output(self._pausing.call(self._call(body, False)))

        stand_in = standing_in(self._request.tool, gated, in_async_run=False)
        try:
            output = self._handler(self._request.override(tool=stand_in))
        except GraphInterrupt as raised:
            raise self._interrupt(raised) from None
        except Exception as error:
            if not self._is_from_hook(error) or not (text := instead_of(*self._to_judge(str(error), False))):
                raise
            return self._end(self._message(text))
        if self._has_hooks_words and (text := instead_of(*self._to_judge(outputs.contents(output), False))):
            output = self._message(text)
        return self._end(output)

    async def _arun(self) -> Any:
        has_news = self._seat.decisions() or self._pausing.pauses.by_key()
        if has_news and (output := await asyncio.to_thread(self._hear)):
            return self._seat.keep(output)
        if self._request.tool is None:
            return self._seat.keep(self._message((await self._pausing.acall(self._call(None, True))).text))

        async def gated(body: Body) -> Any:
            return self._output(await self._pausing.acall(self._call(body, True)))

        stand_in = standing_in(self._request.tool, gated, in_async_run=True)
        try:
            output = await self._handler(self._request.override(tool=stand_in))
        except GraphInterrupt as raised:
            raise self._interrupt(raised) from None
        except Exception as error:
            if not self._is_from_hook(error) or not (
                text := await ainstead_of(*self._to_judge(str(error), True))
            ):
                raise
            return self._end(self._message(text))
        if self._has_hooks_words and (
            text := await ainstead_of(*self._to_judge(outputs.contents(output), True))
        ):
            output = self._message(text)
        return self._end(output)

    @property
    def _has_hooks_words(self) -> bool:
        """A validator has kept the call from the gate, or a handler may have put the tool's error into words."""
        return self._answer is None or self._has_passed_error_on

    def _is_from_hook(self, error: Exception) -> bool:
        is_judged = self._answer is not None and error is self._answer.error
        return self._has_hooks_words and not is_judged and not isinstance(error, GraphBubbleUp | HtsmError)

    def _to_judge(self, words: Any, in_async_run: bool) -> tuple[Said, Conversation]:
        call, unjudged = self._request.tool_call, None if self._answer else self._call(None, in_async_run)
        return Said(words, call["name"], call["args"], unjudged), self._pausing.pauses.conversation

    def _end(self, output: Any) -> Any:
        if self._was_edited and not self._pausing.settled():
            call = self._request.tool_call
            outputs.add_notice(
                output, self._pausing.pauses.edit_notice(call["name"], call["args"]), call["id"]
            )
        if self._answer and self._answer.has_value and self._answer.notice:
            outputs.add_notice(output, self._answer.notice, self._request.tool_call["id"])
        return self._seat.keep(output)

    def _hear(self) -> ToolMessage | None:
        """Pass the decision on. If the tool is not to run, this gives what the model is told, or asks again."""
        if self._pausing.pauses.by_key():
            self._pausing.pauses.withdraw_unheard(self._seat.place.ended_keys())
        for n, answer in self._seat.decisions():
            self._was_unclear = False
            match answer:
                case {"decisions": [{"n": meant}]} if meant != n:
                    self._was_unclear = True
                case {"decisions": [{"type": "approve"}]}:
                    self._pausing.hear(True, n)
                case {"decisions": [{"type": "reject" | "respond"} as decision]}:
                    self._pausing.hear(False, n)
                    if made := self._pausing.pauses.made_before(self._pausing.key):
                        return self._message(made.text, made.outcome == "done")
                    return self._message(
                        f"Not run: a person rejected it. {decision.get('message') or ''}".strip()
                    )
                case {"decisions": [{"type": "edit", "edited_action": {"args": dict(args)} as action}]}:
                    self._edit(action.get("name", self._request.tool_call["name"]), args)
                    self._pausing.hear_edit(self._mark(), n)
                case _:
                    self._was_unclear = True
        call, is_in_doubt = self._request.tool_call, self._was_unclear or self._seat.run_has_answers
        if is_in_doubt and self._pausing.ask_again(call["name"], call["args"], self._was_unclear):
            raise self._interrupt(GraphInterrupt())
        return None

    def _edit(self, name: str, args: dict[str, Any]) -> None:
        request, self._was_edited = self._request, True
        tool: Any = next(
            (each for each in (request.tool, *request.runtime.tools) if each and each.name == name), None
        )
        self._request = request.override(
            tool=tool, tool_call={**request.tool_call, "name": name, "args": args}
        )

    def _call(self, body: Body | None, in_async_run: bool) -> ToolCall:
        given, guard = self._request.tool_call, self._guard
        screen = StreamScreen.for_tool(
            self._pausing.pauses.conversation, given["name"], lambda: given["args"]
        )
        tools = Tools(
            self._request, self._handler, body, self._settings, screen, in_async_run, guard.rejections
        )
        return ToolCall(given["name"], given["args"], tools, self._pausing.key)

    def _output(self, answer: Answer) -> Any:
        """What the stand-in returns or raises, in place of the tool's own code."""
        tool, self._answer = self._request.tool, answer
        assert tool is not None
        if self._pausing.question:
            raise GraphInterrupt
        if answer.error is not None and answer.may_raise and self._is_for_langchain(answer.error):
            self._has_passed_error_on = True
            raise answer.error
        if answer.has_value and answer.repeated:
            return outputs.from_stored(tool, answer.value, answer.parts)
        if answer.has_value:
            returned: Returned = answer.value
            for write in returned.screen.sends:
                write()
            if returned.is_raised:
                raise ParentCommand(returned.value)
            return returned.value
        message = self._message(answer.text, answer.ok)
        return (message, None) if tool.response_format == "content_and_artifact" else message

    def _is_for_langchain(self, error: BaseException) -> bool:
        """An author's "nothing happened" is for the model, and must not end a run that has no handler for it."""
        if isinstance(error, ToolException):
            return bool(self._request.tool and self._request.tool.handle_tool_error)
        return not isinstance(error, (ToolError, *self._guard.rejections))

    def _message(self, text: str, is_ok: bool = False) -> ToolMessage:
        call, tool = self._request.tool_call, self._request.tool
        return ToolMessage(
            text,
            name=call["name"],
            tool_call_id=call["id"],
            status="success" if is_ok else "error",
            response_metadata=dict(BACK_TO_MODEL) if tool and tool.return_direct and not is_ok else {},
        )

    def _interrupt(self, raised: GraphInterrupt) -> GraphInterrupt:
        question, call = self._pausing.question, self._request.tool_call
        if question is None:
            return self._seat.pass_on(raised, self._settings)
        description = (
            f"{_HOW_TO_ANSWER}\n{question.description}" if self._was_unclear else question.description
        )
        action = {
            "name": call["name"],
            "args": call["args"],
            "description": description,
            "n": question.n,
            "asks": question.asks,
            "tool_call_id": call["id"],
        }
        config = {"action_name": call["name"], "allowed_decisions": ["approve", "edit", "reject"]}
        return self._seat.ask(question.n, {"action_requests": [action], "review_configs": [config]})
