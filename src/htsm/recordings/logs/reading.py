"""The conversations in a file, whether it has one in each value or spreads them over many."""

import io
from collections.abc import Iterator
from typing import Any

from htsm.errors import HtsmError
from htsm.recordings.logs.agents import ClaudeCode, Codex
from htsm.recordings.logs.conversation import NotUnderstood, Recorded
from htsm.recordings.logs.messages import events_of, is_message
from htsm.recordings.logs.parts import refuse_calls_in
from htsm.recordings.logs.requests import Requests, id_in, messages_in
from htsm.recordings.logs.spans import Spans
from htsm.recordings.logs.values import Value, values_in

_FORMS = (
    'A conversation is {"messages": […]} or a list of messages, as OpenAI, Anthropic, Gemini, Bedrock, Vercel, '
    "LangChain or Pydantic AI write them. OpenTelemetry's spans and the transcripts of Claude Code and Codex are "
    "read too."
)


def conversations(source: io.BufferedReader, name: str, is_one_of_many: bool = False) -> Iterator[Recorded]:
    """Raises HtsmError, with the line, at the first thing that is not understood."""
    file = _File(f"{name}:" if is_one_of_many else "")
    try:
        for value in values_in(source):
            try:
                yield from file.add(value)
            except NotUnderstood as error:
                raise NotUnderstood(f"{error.cause} {_FORMS}", value.line) from None
        yield from file.rest()
    except NotUnderstood as error:
        place = f"on line {error.line}, " if error.line else ""
        raise HtsmError(f"{name} cannot be read: {place}{error.cause}", "bad_recording") from None
    except RecursionError:
        raise HtsmError(
            f"{name} cannot be read: its values are nested too deeply.", "bad_recording"
        ) from None


class _File:
    def __init__(self, prefix: str) -> None:
        """`prefix` goes before the number of a line that stands for a conversation."""
        self._prefix = prefix
        self._requests = Requests()
        self._readers = (ClaudeCode(), Codex(), Spans())
        self._loose: dict[str | int | None, tuple[int, list[Any]]] = {}
        """Messages that come one by one, and the line of the first, by the conversation that they name."""
        self._array = self._count = self._last_line = 0
        self._has_rows = False
        self._first_unknown: int | None = None

    def _place(self, line: int) -> str | int:
        """A name for a conversation that has none: its line or, where a line holds several, its number too."""
        is_shared, self._last_line = line == self._last_line, line
        self._count = self._count + 1 if is_shared else 1
        return f"{self._prefix}{line}" + f".{self._count}" * is_shared if self._prefix or is_shared else line

    def add(self, found: Value) -> Iterator[Recorded]:
        line, value, array = found
        if array != self._array:
            yield from self._gather()
            self._array = array
        if (messages := messages_in(value)) is not None:
            yield from self._requests.add(value, messages, self._place(line))
        elif isinstance(value, dict) and any(
            each.takes(value, f"{self._prefix}{line}") for each in self._readers
        ):
            self._has_rows = True
        elif is_message(value):
            # Read now, so that a mistake is reported on its own line.
            events_of(value)
            self._loose.setdefault(id_in(value), (array or line, []))[1].append(value)
        else:
            refuse_calls_in(value, 6)
            self._first_unknown = self._first_unknown or line

    def _gather(self) -> Iterator[Recorded]:
        for id, (line, messages) in self._loose.items():
            about = {name: messages[0].get(name) for name in ("principal", "context")}
            yield from self._requests.add(about | {"id": id}, messages, self._place(line))
        self._loose = {}

    def rest(self) -> Iterator[Recorded]:
        # Agents and collectors write lines of many other sorts, and add new ones with each version.
        if self._first_unknown and not self._has_rows:
            raise NotUnderstood(
                f"there is neither a conversation nor a message. {_FORMS}", self._first_unknown
            )
        if not (self._last_line or self._loose or self._has_rows):
            raise NotUnderstood(f"it is empty. {_FORMS}")
        yield from self._gather()
        yield from self._requests.rest()
        for reader in self._readers:
            yield from reader.conversations()
