"""What the gate learns from a run's messages: a call as it was before any edit, and a deferred result."""

import time
import uuid
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from pydantic_ai import ModelRetry, RunContext, ToolFailed, ToolReturn
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart

from htsm.core.calls.repeats import in_any_response
from htsm.errors import UsageError
from htsm.gate.conversation import Conversation
from htsm.gate.pauses import Pauses, key_of
from htsm.gate.toolbox import ToolCall
from htsm.integrations.hearing import Turn, own_words
from htsm.integrations.pydantic_ai.toolbox import Returned, Tools, from_stored

_UNJUDGED = "Its result could not be matched to its call, and is not available in this conversation."
_ARGUMENTS = "htsm_arguments"
_OUTPUT_TAKEN = "Final result processed."
"""The result of an output tool, which is the model's answer."""
_JUST_NOW = 2000


def require_conversation(ctx: RunContext[Any]) -> None:
    """The thread is the `conversation_id`. Pydantic AI makes up a new one for a history that has none."""
    continues = any(isinstance(each, ModelResponse) for each in ctx.messages)
    if continues and not any(each.conversation_id for each in ctx.messages) and _is_made_up(ctx):
        raise UsageError(
            "This run continues a history that has no conversation_id, as happens when it has been to a browser. "
            "The gate would take it for a new conversation, and could repeat a write. "
            "Give every run of the conversation the same conversation_id=, or give GatedToolset a thread=."
        )


def _is_made_up(ctx: RunContext[Any]) -> bool:
    """Nothing says so outright. It is a UUID7, which holds its time, and is made just after the run's own id."""
    made, begun = _milliseconds_in(ctx.conversation_id), _milliseconds_in(ctx.run_id)
    if made is not None and begun is not None:
        return str(ctx.conversation_id) > str(ctx.run_id) and made - begun < _JUST_NOW
    return made is not None and abs(time.time() * 1000 - made) < _JUST_NOW


def _milliseconds_in(name: str | None) -> int | None:
    try:
        parsed = uuid.UUID(name or "")
    except ValueError:
        return None
    return parsed.int >> 80 if parsed.version == 7 else None


def users_words(ctx: RunContext[Any]) -> list[str]:
    """Not from `ctx.prompt`, which in a run that is tried again may be a tool's content."""
    return list(own_words(_turns(ctx.messages)))


def _turns(messages: list[Any]) -> Iterator[Turn]:
    """A prompt in the middle of a run has come from a tool, or from the run's queue."""
    run = None
    for message in messages:
        is_new_run, run = run is None or message.run_id != run, message.run_id
        results = [part for part in message.parts if isinstance(part, ToolReturnPart)]
        if isinstance(message, ModelResponse):
            yield "tool" if message.tool_calls else "answer", None
        elif not all(
            part.tool_name.startswith("final_result") and part.content == _OUTPUT_TAKEN for part in results
        ):
            yield "tool", None
        else:
            # A history joins the result of an output tool to the next run's prompt.
            if results or (is_new_run and run):
                yield "answer", None
            prompts = (
                part for part in message.parts if type(part) is UserPromptPart and (is_new_run or results)
            )
            yield from (("user", part.content) for part in prompts)


def made_by_model(
    ctx: RunContext[Any], call_id: str | None
) -> tuple[ToolCallPart | None, ModelResponse | None]:
    for response in (each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)):
        for call in response.tool_calls:
            if call.tool_call_id == call_id:
                return call, response
    return None, None


def earlier_outcomes(ctx: RunContext[Any], call_id: str | None) -> list[str]:
    """How the calls of earlier turns ended that had the same id."""
    _, response = made_by_model(ctx, call_id)
    before = takewhile(lambda message: message is not response, ctx.messages) if response else ()
    parts = (part for message in before for part in message.parts)
    return [
        part.outcome for part in parts if isinstance(part, ToolReturnPart) and part.tool_call_id == call_id
    ]


def key_in(ctx: RunContext[Any], call_id: str | None, conversation: Conversation) -> str:
    """The gate's key for the latest call with this id."""
    _, response = made_by_model(ctx, call_id)
    results = earlier_outcomes(ctx, call_id).count("success")
    if response and response.run_id:
        key = key_of(call_id or "", results, f"{response.run_id} {response.timestamp.timestamp()}")
    else:
        key = key_of(call_id or "", results)
    if response is None or response.run_id == ctx.run_id:
        return key
    # A history that has been to a browser and back no longer names its responses, nor does an older journal.
    waiting, plain = (
        [*Pauses(conversation).by_key(), *conversation.deferred_keys()],
        key_of(call_id or "", results),
    )
    if key in waiting and response.run_id:
        return key
    alike = [
        each for each in waiting if each == plain or (key == plain and each.startswith(in_any_response(key)))
    ]
    return alike[-1] if alike else key


def keep_arguments(response: ModelResponse, call_id: str, arguments: dict[str, Any]) -> None:
    """For a deferred call that runs with other arguments than the model's. The history has only the model's."""
    metadata = response.metadata or {}
    response.metadata = metadata | {_ARGUMENTS: metadata.get(_ARGUMENTS, {}) | {call_id: arguments}}


async def judged(conversation: Conversation, tools: Tools, call_id: str, value: Any) -> Any:
    """Bring a deferred result to the gate. This gives what the conversation may see: `value` itself, if all of it."""
    call, response = made_by_model(tools.ctx, call_id)
    if call is None or response is None:
        return value
    # A wrapper further out may have put a prefix on the name.
    name = max((each for each in tools.tools if call.tool_name.endswith(each)), key=len, default=None)
    if name is None:
        return value
    arguments = (response.metadata or {}).get(_ARGUMENTS, {}).get(call_id, call.args_as_dict())
    try:
        answer = await conversation.afinish_deferred(
            ToolCall(name, arguments, tools, key_in(tools.ctx, call_id, conversation)), Returned(value)
        )
    except UsageError:
        # Within one run, the model has used the id of a deferred call again, for a call that the gate has judged.
        return value if response.run_id == tools.ctx.run_id else ToolFailed(_UNJUDGED)
    if answer is None:
        return value
    if answer.has_value:
        return from_stored(answer.value, answer.parts) if answer.repeated else answer.value.value
    if answer.ok:
        return answer.text
    return ModelRetry(answer.text) if isinstance(value, ModelRetry) else ToolFailed(answer.text)


async def judge_in_history(
    conversation: Conversation, tools: Tools, request: ModelRequest, part: ToolReturnPart
) -> None:
    """For a result that the program has written into the history itself."""
    # The `content` of a ToolReturn has become a prompt of the same request.
    prompts = [
        each
        for each in request.parts
        if isinstance(each, UserPromptPart) and each.content != tools.ctx.prompt
    ]
    contents: Any = [each.content for each in prompts]
    value: Any = ToolReturn(part.content, content=contents, metadata=part.metadata)
    if part.outcome != "success":
        value, prompts = ToolFailed(part.model_response_str()), []
    shown = await judged(conversation, tools, part.tool_call_id, value)
    if shown is value:
        return
    part.outcome = "failed" if isinstance(shown, ToolFailed) else "success"
    shown = shown.message if isinstance(shown, ToolFailed) else shown
    _replace(request, part, prompts, shown if isinstance(shown, ToolReturn) else ToolReturn(shown))


def _replace(
    request: ModelRequest, part: ToolReturnPart, prompts: list[UserPromptPart], shown: ToolReturn[Any]
) -> None:
    part.content, part.metadata = shown.return_value, shown.metadata
    kept = [each for each in request.parts if not any(each is prompt for prompt in prompts)]
    contents: Any = shown.content if prompts else None
    request.parts = [*kept, *map(UserPromptPart, contents or ())]
