"""Time, real or pretended."""

import time
from typing import Protocol

from htsm.environment.durations import Duration, seconds


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since 1970."""


class SystemClock:
    def now(self) -> float:
        return time.time()


class FakeClock:
    """A clock that moves only when told to, for testing timers and expiries."""

    def __init__(self, start: float | None = None) -> None:
        self._now = float(int(time.time())) if start is None else start

    def now(self) -> float:
        return self._now

    def advance(self, duration: Duration) -> None:
        """Move on by seconds, or by a duration such as `48h`."""
        self._now += seconds(duration)
