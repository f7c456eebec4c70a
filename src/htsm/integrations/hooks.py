"""Judging what a framework's hooks say about a call: validators, guardrails and error handlers.

They run outside the gate, and may have read a record that the conversation must not see.
"""

import asyncio
import contextlib
from dataclasses import replace
from typing import Any

from htsm.errors import UsageError
from htsm.gate.answers import Answer
from htsm.gate.conversation import Conversation
from htsm.gate.json_values import result_as_json
from htsm.gate.toolbox import ToolCall

_WITHHELD = "A check on this call gave a message that is not available in this conversation."


def instead_of(words: Any, conversation: Conversation, call: ToolCall | None = None) -> str | None:
    """What the model is told in place of a hook's words, or None if it may have them.

    `call` is for a hook that ran before the gate had judged the call. Nothing may be said of a hidden object in that.
    """
    if not _hides_anything(conversation):
        return None
    grounded = conversation.call(replace(call, only_grounds=True)) if call else None
    return _instead(words, conversation, grounded, call)


async def ainstead_of(words: Any, conversation: Conversation, call: ToolCall | None = None) -> str | None:
    if not _hides_anything(conversation):
        return None
    grounded = await conversation.acall(replace(call, only_grounds=True)) if call else None
    return await asyncio.to_thread(_instead, words, conversation, grounded, call)


def _hides_anything(conversation: Conversation) -> bool:
    environment = conversation.link.environment
    return bool(environment.read_guards) and environment.config.tools.mode != "observe"


def _instead(
    words: Any, conversation: Conversation, grounded: Answer | None, call: ToolCall | None
) -> str | None:
    if grounded and not grounded.ok:
        return grounded.text
    value, made = result_as_json(words), ("", {}) if call is None else (call.tool, _known_of(call))
    # An object is the metadata of a pause, which goes to the program.
    said = () if isinstance(value, dict) else value if isinstance(value, list) else [value]
    texts = (each.get("text") if isinstance(each, dict) else each for each in said)
    is_readable = conversation.is_plainly_readable(value) and all(
        conversation.is_plainly_readable(text, call=made) for text in texts
    )
    return None if is_readable else _WITHHELD


def _known_of(call: ToolCall) -> dict[str, Any]:
    known = {"arguments": result_as_json(call.arguments)}
    with contextlib.suppress(UsageError):
        known["schema"] = call.toolbox.signature(call.tool).schema
    return known
