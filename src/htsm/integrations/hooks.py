"""Judging what a framework's hooks say about a call: validators, guardrails and error handlers.

They run outside the gate, and may have read a record that the conversation must not see.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from htsm.errors import UsageError
from htsm.gate.answers import Answer
from htsm.gate.conversation import Conversation
from htsm.gate.json_values import result_as_json
from htsm.gate.toolbox import ToolCall

_WITHHELD = "A check on this call gave a message that is not available in this conversation."


class Said(NamedTuple):
    """What a hook has said about a call."""

    words: Any
    tool: str
    arguments: Any
    unjudged: ToolCall | None = None
    """For a hook that ran before the gate had judged the call. Nothing may be said of a hidden object in that."""


def instead_of(said: Said, conversation: Conversation) -> str | None:
    """What the model is told in place of a hook's words, or None if it may have them."""
    if not _hides_anything(conversation):
        return None
    grounded = conversation.call(replace(said.unjudged, only_grounds=True)) if said.unjudged else None
    return _instead(said, conversation, grounded)


async def ainstead_of(said: Said, conversation: Conversation) -> str | None:
    if not _hides_anything(conversation):
        return None
    grounded = await conversation.acall(replace(said.unjudged, only_grounds=True)) if said.unjudged else None
    return await asyncio.to_thread(_instead, said, conversation, grounded)


def _hides_anything(conversation: Conversation) -> bool:
    environment = conversation.link.environment
    return bool(environment.read_guards) and environment.config.tools.mode != "observe"


def _instead(said: Said, conversation: Conversation, grounded: Answer | None) -> str | None:
    if grounded and not grounded.ok:
        return grounded.text
    value, known = result_as_json(said.words), {"arguments": result_as_json(said.arguments)}
    with contextlib.suppress(UsageError):
        known["schema"] = said.unjudged and said.unjudged.toolbox.signature(said.tool).schema
    # An object is the metadata of a pause, which goes to the program.
    texts = [] if isinstance(value, dict) else [*_texts_in(value)]
    is_readable = conversation.is_plainly_readable(value) and all(
        conversation.is_plainly_readable(text, call=(said.tool, known)) for text in texts
    )
    return None if is_readable else _WITHHELD


def _texts_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        yield from (text for item in value for text in _texts_in(item))
    else:
        yield value.get("text", value) if isinstance(value, dict) else value
