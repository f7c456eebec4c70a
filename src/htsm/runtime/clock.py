"""Time, real or pretended."""

import time
from datetime import timedelta
from numbers import Real
from typing import Protocol

from htsm.environment.durations import Duration, seconds
from htsm.errors import require_type


class Clock(Protocol):
    """Anything that tells a machine the time."""

    def now(self) -> float:
        """Seconds since 1970."""


class SystemClock:
    def now(self) -> float:
        return time.time()


class FakeClock:
    """A clock that moves only when told to, for testing timers and expiries.

    Args:
        start: Its first time, in seconds since 1970. By default the present.
    """

    def __init__(self, start: float | None = None) -> None:
        require_type(start, Real | None, "The argument of FakeClock()", "a number of seconds since 1970")
        self._now = float(int(time.time())) if start is None else start

    def now(self) -> float:
        """Seconds since 1970."""
        return self._now

    def advance(self, duration: Duration | timedelta) -> None:
        """Move the time on. The machine notices at its next tick or command.

        Args:
            duration: Seconds, a `timedelta`, or a text such as `48h`.
        """
        require_type(duration, str | Real | timedelta, "The argument of advance()", "a duration")
        self._now += seconds(duration.total_seconds() if isinstance(duration, timedelta) else duration)
