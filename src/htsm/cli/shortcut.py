"""Answering a hook before the rest of the command is loaded, where that needs no journal."""

import io
import os
import sys

from htsm.hooks import GUARD, quick
from htsm.hooks.reading import Event, nearest_machine

_AS_INIT_WRITES: tuple[list[str], ...] = ([], ["--allow-checks"], ["--agent", "codex"], ["--agent", "gemini"])


def answered(options: list[str]) -> bool:
    """If this gives False, standard input can be read again from its start."""
    is_guard = options[-1:] == [GUARD]
    options = options[:-1] if is_guard else options
    if (
        options not in _AS_INIT_WRITES
        or os.environ.get("HTSM_HOME")
        or sys.stdin is None
        or sys.stdin.isatty()
    ):
        return False
    data = sys.stdin.buffer.read()
    sys.stdin = io.TextIOWrapper(io.BytesIO(data), "utf-8")
    try:
        event = Event(data, *options[1:])
        if is_guard:
            from htsm.hooks.guard import entrance

            said = entrance.answer(event, home) if (home := entrance.home_of(event)) else ""
        else:
            said = quick.answer(event, nearest_machine(event.starts()), "--allow-checks" in options)
    except (ValueError, OSError):
        return False
    if said:
        print(said)
    return said is not None
