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


def forget_unaddressed_answer(settings: dict[str, Any], loop: asyncio.AbstractEventLoop | None) -> None:
    """`loop` is that of an async run. This is then called from another thread."""
    saver, checkpoint = (
        settings.get(CONFIG_KEY_CHECKPOINTER),
        settings.get(CONFIG_KEY_CHECKPOINT_MAP, {}).get(""),
    )
    if saver is None or checkpoint is None:
        return

    def call(method: str, *arguments: Any) -> Any:
        if loop is None:
            return getattr(saver, method)(*arguments)
        return asyncio.run_coroutine_threadsafe(getattr(saver, f"a{method}")(*arguments), loop).result()

    root = {
        "configurable": {"thread_id": settings["thread_id"], "checkpoint_ns": "", "checkpoint_id": checkpoint}
    }
    try:
        saved = call("get_tuple", root)
    except (NotImplementedError, asyncio.InvalidStateError):
        if loop is None and in_event_loop():
            raise UsageError(
                "An async run needs ToolNode(awrap_tool_call=gate.awrap_tool_call) as well."
            ) from None
        raise
    if saved and any(write[:2] == (NULL_TASK_ID, RESUME) for write in saved.pending_writes or ()):
        call("put_writes", root, [(RESUME, None)], NULL_TASK_ID)
