"""Which of a run's messages are the user's own words. Frameworks also give that role to what a tool has produced."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

Turn = tuple[Literal["user", "tool", "answer"], Any]
"""With its content. `tool` is a call or a result, and `answer` is a model's message that calls nothing."""


def own_words(turns: Iterable[Turn]) -> Iterator[str]:
    """The user speaks first, or after the model has answered. What follows a tool may be that tool's."""
    may_speak = True
    for role, content in turns:
        if role != "user":
            may_speak = role == "answer"
        elif may_speak:
            yield from texts_in(content)


def texts_in(content: Any) -> Iterator[str]:
    """Not those of attachments, which the user did not write."""
    for part in content if isinstance(content, list | tuple) else [content]:
        if isinstance(part, dict) and part.get("type") in ("text", "input_text"):
            part = part.get("text")
        if isinstance(part, str):
            yield part
