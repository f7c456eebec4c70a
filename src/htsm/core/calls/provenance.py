"""Where a key that nobody has vouched for first appeared. This only explains: it never lets a call run."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from htsm.core.calls.keys import thread_subject
from htsm.core.calls.storing import parsed
from htsm.core.records import Call
from htsm.core.view import View
from htsm.text import printable
from htsm.wire.values import value_text

_AROUND = 50
_CALLS_OF_A_TOOL = 1000


def first_appearance(view: View, threads: tuple[str, ...], key: str | int) -> str:
    """As a sentence."""
    wanted = re.compile(re.escape(str(key).strip()), re.IGNORECASE)
    for call in sorted(_shown_calls(view, threads), key=lambda call: call.n):
        whole = view.call(call.n)
        for text in _texts(parsed(whole.result) if whole else None):
            if found := wanted.search(text):
                return f"It first appeared in the result of {call.tool}, call {call.n}: {_around(found)}."
    for text in (text for thread in threads for text in view.heard(thread, str(key))):
        if found := wanted.search(text):
            return f"It appeared only inside the user's words: {_around(found)}."
    return "It appeared nowhere: not in the user's words, nor in any result that is stored."


def _shown_calls(view: View, threads: tuple[str, ...]) -> Iterator[Call]:
    for subject in map(thread_subject, threads):
        for tool in view.tools_in(subject):
            calls = islice(view.calls_of(subject, tool, 0, math.inf, False), _CALLS_OF_A_TOOL)
            yield from (call for call in calls if call.answer != "withheld")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _around(found: re.Match[str]) -> str:
    """In quotes and on one line, since these may be a stranger's words."""
    text, start, end = found.string, max(0, found.start() - _AROUND), found.end() + _AROUND
    words = " ".join(text[start:end].split())
    return printable(value_text(f"{'…' * (start > 0)}{words}{'…' * (end < len(text))}"))
