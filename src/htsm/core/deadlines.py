"""The keys of deadlines. There are two sorts: an object's next timer, and the expiry of held work."""

_TIMER, _HOLD = "timer:", "hold:"


def for_timer(id: str) -> str:
    return f"{_TIMER}{id}"


def for_hold(n: int) -> str:
    return f"{_HOLD}{n}"


def subject(key: str) -> str | int:
    """The ID of the object, or the number of the hold, that a deadline belongs to."""
    return key.removeprefix(_TIMER) if key.startswith(_TIMER) else int(key.removeprefix(_HOLD))
