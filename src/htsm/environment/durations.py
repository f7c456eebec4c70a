"""Durations as people write them: `200ms`, `30m`, `1h30m`, `7d`, or a number of seconds. Also dates."""

import math
import re
from datetime import UTC, datetime
from functools import lru_cache

Duration = str | int | float

_UNITS = {"w": 604800.0, "d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?(ms|[wdhms]) ?"
_LONGEST = 100 * 366 * 86400.0


@lru_cache(maxsize=256)
def seconds(duration: Duration) -> float:
    """The length in seconds. Raises ValueError for anything else."""
    length = math.nan
    if not isinstance(duration, str):
        length = duration
    elif re.fullmatch(f"(?:{_PART})+", duration.strip()):
        length = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, duration))
    if not 0 <= length <= _LONGEST:
        raise ValueError(f"{duration!r} is not a duration; write one like 200ms, 90s, 30m, 48h or 7d")
    return float(length)


def moment(written: str) -> float:
    """An ISO date or time as seconds, in UTC unless it names a zone. Raises ValueError for anything else."""
    time = datetime.fromisoformat(written)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def span(length: float, rounds_up: bool = False) -> str:
    """A length of time in its largest whole unit, for people. `rounds_up` is for a wait."""
    for unit in "dhm":
        if length >= _UNITS[unit] * (2 if rounds_up else 1) or length == _UNITS[unit]:
            return f"{(math.ceil if rounds_up else math.floor)(length / _UNITS[unit])}{unit}"
    return f"{max(0, round(length))}s"
