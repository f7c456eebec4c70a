"""Limits on what callers send, so that none can use up the service's memory or its time."""

import asyncio
import contextlib
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request

from htsm.service.problems import Refused

SMALL_BODY = 16 << 10
"""A body up to this size may be read before its token has been checked."""
BODY_SECONDS = 30.0
_HELD_FOR_ONE, _HELD_FOR_ALL = 16 << 20, 64 << 20
_MOST_BUCKETS = 10_000


def _too_many(why: str) -> Refused:
    return Refused(429, "too_many_requests", f"{why} Nothing was done. Send it again shortly.")


def is_small(request: Request) -> bool:
    headers = request.headers
    return "transfer-encoding" not in headers and int(headers.get("content-length", 0)) <= SMALL_BODY


class Rates:
    """Each caller may make this many requests a second, and as many at once after a rest."""

    def __init__(self, rate: float) -> None:
        self._rate, self._mutex = rate, threading.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, name: str) -> None:
        with self._mutex:
            now = time.monotonic()
            left, at = self._buckets.pop(name, (self._rate, now))
            left = min(self._rate, left + (now - at) * self._rate)
            self._buckets[name] = (left - (left >= 1), now)
            if len(self._buckets) > _MOST_BUCKETS:
                del self._buckets[next(iter(self._buckets))]
        if left < 1:
            raise _too_many(f"{name} has made over {self._rate:g} requests in a second.")


class Bodies:
    """Counts the bytes of the large bodies that are in memory. It is used only on the event loop."""

    def __init__(self) -> None:
        self._held: Counter[str] = Counter()

    @contextlib.asynccontextmanager
    async def read(self, request: Request, largest: int, name: str = "") -> AsyncIterator[bytes]:
        """Without the caller's name, it must be small."""
        too_large = Refused(413, "too_large", f"The body is over {largest:,} bytes. Send less at once.")
        if int(request.headers.get("content-length", 0)) > largest:
            raise too_large
        chunks, size = [], 0
        try:
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    async for chunk in request.stream():
                        chunks.append(chunk)
                        size += len(chunk)
                        if name:
                            self._hold(name, len(chunk))
                        if size > largest:
                            raise too_large
            except (TimeoutError, ClientDisconnect):
                raise Refused(
                    408, "too_slow", f"The body did not arrive within {BODY_SECONDS:g} seconds."
                ) from None
            body = b"".join(chunks)
            chunks.clear()
            yield body
        finally:
            if name:
                self._held -= Counter({name: size})

    def _hold(self, name: str, size: int) -> None:
        self._held[name] += size
        if self._held[name] > _HELD_FOR_ONE or self._held.total() > _HELD_FOR_ALL:
            raise _too_many("Too many large bodies are on their way.")
