"""Taking an answer that has been used out of the checkpoint.

LangGraph keeps a `Command(resume=…)` that names no interrupt until its step ends. If the step pauses again and is then
run with no answer, it gives the old one to the new question.
"""

import asyncio
from typing import Any

from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_CHECKPOINTER,
    NULL_TASK_ID,
    RESUME,
)

from htsm.errors import UsageError
from htsm.gate.driving import in_event_loop


def _root(settings: dict[str, Any]) -> dict[str, Any] | None:
    checkpoint = settings.get(CONFIG_KEY_CHECKPOINT_MAP, {}).get("")
    if settings.get(CONFIG_KEY_CHECKPOINTER) is None or checkpoint is None:
        return None
    return {
        "configurable": {"thread_id": settings["thread_id"], "checkpoint_ns": "", "checkpoint_id": checkpoint}
    }


def _has_answer(saved: Any) -> bool:
    return bool(saved) and any(write[:2] == (NULL_TASK_ID, RESUME) for write in saved.pending_writes or ())


def forget_unaddressed_answer(settings: dict[str, Any]) -> None:
    if (root := _root(settings)) is None:
        return
    saver = settings[CONFIG_KEY_CHECKPOINTER]
    try:
        saved = saver.get_tuple(root)
    except (NotImplementedError, asyncio.InvalidStateError):
        if in_event_loop():
            raise UsageError(
                "An async run needs ToolNode(awrap_tool_call=gate.awrap_tool_call) as well."
            ) from None
        raise
    if _has_answer(saved):
        saver.put_writes(root, [(RESUME, None)], NULL_TASK_ID)


async def aforget_unaddressed_answer(settings: dict[str, Any]) -> None:
    """No thread waits for this, since the saver may need one from the same pool."""
    root, saver = _root(settings), settings.get(CONFIG_KEY_CHECKPOINTER)
    if root and saver and _has_answer(await saver.aget_tuple(root)):
        await saver.aput_writes(root, [(RESUME, None)], NULL_TASK_ID)
