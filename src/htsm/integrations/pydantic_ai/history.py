"""What the gate learns from a run's messages: a call as it was before any edit, and a deferred result."""

from typing import Any

from pydantic_ai import RunContext, ToolFailed, ToolReturn
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart

from htsm.errors import UsageError
from htsm.gate.conversation import Conversation
from htsm.gate.toolbox import ToolCall
from htsm.integrations.pydantic_ai.toolbox import Returned, Tools, from_stored

_UNJUDGED = "Its result could not be matched to its call, and is not available in this conversation."


def made_by_model(ctx: RunContext[Any], key: str | None) -> tuple[ToolCallPart | None, ModelResponse | None]:
    for response in (each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)):
        for call in response.tool_calls:
            if call.tool_call_id == key:
                return call, response
    return None, None


async def judge_deferred(
    conversation: Conversation, tools: Tools, request: ModelRequest, part: ToolReturnPart
) -> None:
    """Bring the result to the gate, and change it in the history to what the conversation may see."""
    call, response = made_by_model(tools.ctx, part.tool_call_id)
    # A wrapper further out may have put a prefix on the name.
    name = max((each for each in tools.tools if part.tool_name.endswith(each)), key=len, default=None)
    if call is None or response is None or name is None:
        return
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
    try:
        answer = await conversation.afinish_deferred(
            ToolCall(name, call.args_as_dict(), tools, part.tool_call_id), Returned(value)
        )
    except UsageError:
        # Its arguments were edited, or the model has used the id of a deferred call again in this run.
        if response.run_id != tools.ctx.run_id:
            _replace(request, part, prompts, ToolReturn(_UNJUDGED))
        return
    if answer is None:
        return
    if not answer.has_value:
        part.outcome = "success" if answer.ok else "failed"
        _replace(request, part, prompts, ToolReturn(answer.text))
    elif (
        shown := from_stored(answer.value, answer.parts) if answer.repeated else answer.value.value
    ) is not value:
        _replace(request, part, prompts, shown if isinstance(shown, ToolReturn) else ToolReturn(shown))


def _replace(
    request: ModelRequest, part: ToolReturnPart, prompts: list[UserPromptPart], shown: ToolReturn[Any]
) -> None:
    part.content, part.metadata = shown.return_value, shown.metadata
    kept = [each for each in request.parts if not any(each is prompt for prompt in prompts)]
    contents: Any = shown.content if prompts else None
    request.parts = [*kept, *map(UserPromptPart, contents or ())]
