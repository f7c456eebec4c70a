"""Reading a stream in order.

JetStream redelivers a lost message after later ones. So each connection makes its consumer anew, which starts
from the oldest message that is not yet acknowledged, and any gap ends the connection.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from nats.js.errors import NotFoundError

from htsm.errors import HtsmError

_HEARTBEAT = 2.0
_WINDOW = 48
"""Unacknowledged messages. At 1 MiB each they stay under the 64 MB at which a server drops a slow client."""


class Interrupted(Exception):
    """The connection can no longer be relied on, and a new one will mend that."""


class Feed:
    def __init__(self, client: Client, js: JetStreamContext, stream: str, host: str) -> None:
        self._client, self._js, self._stream, self._host = client, js, stream, host
        self._queue: asyncio.Queue[Msg] = asyncio.Queue()
        self._received = 0
        self._handled = 0
        self._progress = asyncio.Event()

    async def open(self, subject: str | None, process: str, acknowledged: bool) -> None:
        """Replace this host's consumer of the stream with a new one.

        `process` is a token unique to this process. It tells a consumer left by our own earlier connection
        from one that another process is using under the same host name.
        """
        with contextlib.suppress(NotFoundError):
            await self._wait_until_free(process)
            await self._js.delete_consumer(self._stream, self._host)
        inbox = f"{self._client.new_inbox()}.{process}"
        await self._client.subscribe(inbox, cb=self._queue.put)
        config = ConsumerConfig(
            name=self._host,
            durable_name=self._host,
            deliver_subject=inbox,
            deliver_policy=DeliverPolicy.ALL,
            filter_subject=subject,
            ack_policy=AckPolicy.EXPLICIT if acknowledged else AckPolicy.NONE,
            max_ack_pending=_WINDOW if acknowledged else None,
            idle_heartbeat=_HEARTBEAT,
        )
        await self._js.add_consumer(self._stream, config)

    async def _wait_until_free(self, process: str) -> None:
        # The server takes a moment to notice that the last process has gone.
        for _ in range(20):
            old = await self._js.consumer_info(self._stream, self._host)
            if not old.push_bound or str(old.config.deliver_subject).endswith(process):
                return
            await asyncio.sleep(0.05)
        raise HtsmError(
            f"another mesh is connected as host {self._host}. Stop it, or give this one another --host"
        )

    async def run(self, handle: Callable[[list[Msg]], Awaitable[None]]) -> None:
        while True:
            try:
                async with asyncio.timeout(5 * _HEARTBEAT):
                    arrived = [await self._queue.get()]
            except TimeoutError:
                raise Interrupted(f"the stream {self._stream} has gone silent") from None
            arrived += [self._queue.get_nowait() for _ in range(self._queue.qsize())]
            if batch := [message for message in arrived if self._is_next(message)]:
                await handle(batch)
                self._handled = self._received
                self._progress.set()

    def _is_next(self, message: Msg) -> bool:
        """True for the next message and False for a heartbeat. Raises Interrupted on a gap or a repeat."""
        if message.reply:
            self._received += 1
            found, again = message.metadata.sequence.consumer, message.metadata.num_delivered > 1
        else:
            found, again = int((message.headers or {}).get("Nats-Last-Consumer", -1)), False
        if found != self._received or again:
            raise Interrupted(f"the stream {self._stream} lost its place")
        return bool(message.reply)

    async def catch_up(self) -> None:
        """Wait until all that is in the stream now has been handled."""
        info = await self._js.consumer_info(self._stream, self._host)
        target = (info.delivered.consumer_seq if info.delivered else 0) + (info.num_pending or 0)
        while self._handled < target:
            self._progress.clear()
            try:
                async with asyncio.timeout(_HEARTBEAT):
                    await self._progress.wait()
            except TimeoutError:
                # A message that was counted may have been replaced or purged since.
                await self.catch_up()
                return
