"""Applying `read` to what a tool sends out while it runs.

Each chunk is judged at once, without look-ups, so that streaming stays live. After the first that may hold a hidden
record nothing more goes out, since what follows may be made from that record.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from htsm.gate.conversation import Conversation
from htsm.gate.files import decoded_blobs
from htsm.gate.json_values import left_out_of_json, result_as_json


class StreamScreen:
    """For one run of a tool. Without a conversation it lets nothing out, as for a look-up."""

    def __init__(
        self, conversation: Conversation | None = None, tool: str = "", arguments: Callable[[], Any] = dict
    ) -> None:
        self._conversation, self._is_open = conversation, conversation is not None
        self._tool, self._arguments = tool, arguments
        self._lock = threading.RLock()
        self._held: list[tuple[Any, Callable[[], Any]]] = []
        self._left_out: list[Any] = []

    @classmethod
    def for_tool(cls, conversation: Conversation, tool: str, arguments: Callable[[], Any]) -> "StreamScreen":
        """If `learn` says that a tool handles guarded records, even a part of one must wait for the look-ups."""
        environment = conversation.link.environment
        rules = environment.entry_for(tool)
        kinds = [environment.types.get(kind) for kind in rules.learn.values()] if rules else []
        is_watched = environment.config.tools.mode != "observe" and any(kind and kind.read for kind in kinds)
        screen = cls(conversation, tool, arguments)
        screen._is_open = not is_watched
        return screen

    @property
    def is_needed(self) -> bool:
        return self._conversation is None or bool(self._conversation.link.environment.read_guards)

    def admits(self, chunk: Any) -> bool:
        """Whether this may go out now."""
        with self._lock:
            if self._is_open and self._conversation and self.is_needed:
                value = result_as_json(chunk)
                attached = (*decoded_blobs(value), *left_out_of_json(chunk))
                self._is_open = self._is_readable(value, attached)
            return self._is_open

    def _is_readable(self, value: Any, attached: tuple[Any, ...] = (), was_judged: bool = False) -> bool:
        call = self._tool, result_as_json(self._arguments())
        return self._conversation is not None and self._conversation.is_plainly_readable(
            value, attached, call, was_judged
        )

    def holds(self, chunk: Any, send: Callable[[], Any]) -> bool:
        """Keep a chunk for later, unless it may go out now."""
        with self._lock:
            # JSON that comes in pieces can be judged only when it is whole.
            if isinstance(chunk, str) and chunk.count("{") > chunk.count("}") and self.is_needed:
                self._is_open = False
            if self.admits(chunk):
                return False
            self._held.append((result_as_json(chunk), send))
            self._left_out += left_out_of_json(chunk)
            return True

    def writer(self, write: Callable[[Any], None]) -> Callable[[Any], None]:
        return lambda chunk: None if self.holds(chunk, lambda: write(chunk)) else write(chunk)

    @property
    def held(self) -> tuple[Any, ...]:
        """As JSON, for the gate to judge with the tool's result."""
        chunks = [chunk for chunk, _ in self._held]
        texts = [chunk for chunk in chunks if isinstance(chunk, str)]
        joined = ["".join(texts)] if len(texts) > 1 else []
        return (*chunks, *decoded_blobs(chunks), *self._left_out, *joined)

    @property
    def sends(self) -> list[Callable[[], Any]]:
        """Once the result is shown, a function for each held chunk, which sends it. Some may not say whose they are."""
        chunks = [chunk for chunk, _ in self._held]
        is_text = (
            bool(chunks)
            and all(isinstance(chunk, str) for chunk in chunks)
            and self._is_readable("".join(chunks), was_judged=True)
        )
        return [send for chunk, send in self._held if is_text or self._is_readable(chunk, was_judged=True)]


def screened_context(ctx: Any, screen: StreamScreen) -> Any:
    """A context of Pydantic AI whose events, messages for the model and outputs go through `screen`."""
    base: Any = type(ctx)

    async def emit(self: Any, event: Any) -> Any:
        send = partial(base.emit, self, event)
        return event if screen.holds(event, send) else await send()

    def enqueue(self: Any, *content: Any, **options: Any) -> Any:
        send = partial(base.enqueue, self, *content, **options)
        return None if screen.holds(content, send) else send()

    async def submit_output(self: Any, tool_name: str, args: dict[str, Any]) -> None:
        send = partial(base.submit_output, self, tool_name, args)
        if not screen.holds(args, send):
            await send()

    ctx = replace(ctx)
    # Wrappers copy the context, and only its class survives that.
    ctx.__class__ = type(
        "RunContext", (base,), {"emit": emit, "enqueue": enqueue, "submit_output": submit_output}
    )
    return ctx
