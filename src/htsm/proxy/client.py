"""The client, on standard input and output, and what of the upstream's words may go out to it."""

import asyncio
import contextlib
import logging
import sys
import threading
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from htsm.core.calls.accounting import REMEDY
from htsm.gate.conversation import Conversation
from htsm.gate.mcp_results import blobs_in
from htsm.gate.screening import is_accounted_for, may_name, screened
from htsm.proxy.confirming import Questions
from htsm.proxy.messages import Message
from htsm.runtime.runtime import Runtime
from htsm.text import brief

_log = logging.getLogger("htsm")
_PRINCIPAL, _SAID = "htsm/principal", "htsm/said"
WITHHELD = "This holds a record that is not available in this conversation, or that no tool has shown it yet."
UNDECLARED = "This is withheld, since nothing says whose it is. If it is public, it needs an entry with `safe_to_show`."


class Client:
    def __init__(self, conversation: Conversation, runtime: Runtime) -> None:
        self._runtime = runtime
        self.conversation, self.questions = conversation, Questions()
        self.has_left = False
        self._warned_of: set[str] = set()

    async def hear_host(self, meta: Message) -> None:
        """The client's own program writes a request's `_meta`, and the model cannot. Raises UsageError."""
        if (principal := meta.pop(_PRINCIPAL, None)) is not None:
            old = self.conversation
            self.conversation = await asyncio.to_thread(
                Conversation, old.link, old.thread, principal, old.context
            )
        said = meta.pop(_SAID, [])
        for text in said if isinstance(said, list) else [said]:
            await asyncio.to_thread(self.conversation.hear, text)

    def screened(self, value: Any) -> Any:
        """Without what the conversation may not read. None if that cannot be taken out."""
        return screened(self._runtime, self.conversation.thread, value, blobs_in(value))

    def is_accounted_for(
        self, value: Any, name: str, args: Message, is_a_tool: bool = False, is_content: bool = False
    ) -> bool:
        """Whether it is known whose a screened value is. The operator is told what would show it."""
        if is_accounted_for(
            self._runtime, self.conversation.thread, value, name, args, is_a_tool, is_content
        ):
            return True
        if name not in self._warned_of:
            self._warned_of.add(name)
            _log.warning(
                "Nothing says whose the words of %r are, so they are withheld. %s.", brief(name), REMEDY
            )
        return False

    def may_name(self, requests: list[Message]) -> bool:
        """Whether each set of arguments names only what the conversation is known to be allowed to read."""
        return may_name(self._runtime, self.conversation.thread, requests)

    def send(self, message: Message) -> None:
        try:
            sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
            sys.stdout.buffer.flush()
        except OSError:
            self.has_left = True

    async def lines(self) -> AsyncIterator[bytes]:
        """Until it leaves."""
        lines: asyncio.Queue[bytes] = asyncio.Queue()
        threading.Thread(target=_read_lines, args=(asyncio.get_running_loop(), lines), daemon=True).start()
        while line := await lines.get():
            if line.strip():
                yield line
        self.has_left = True


def _read_lines(loop: asyncio.AbstractEventLoop, lines: "asyncio.Queue[bytes]") -> None:
    """On a thread, since Windows cannot wait for a pipe on a loop. Its own file lets Python exit meanwhile."""
    with contextlib.suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as source:
        with contextlib.suppress(OSError):
            for line in source:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")
