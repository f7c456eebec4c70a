"""What is stored of a call: nothing that its tool names as secret, and no more than the size limit."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from htsm.core.records import Call
from htsm.text import brief, printable

SECRET = "(secret)"
_SHORTEST_ECHO = 3
"""A shorter secret is not looked for in text, where it would be found by chance."""
_LINE = 240


def parsed(result: Any) -> Any:
    """A result as paths and guards see it: JSON text is parsed."""
    if isinstance(result, str):
        try:
            return msgspec.json.decode(result)
        except (msgspec.DecodeError, RecursionError):
            pass
    return result


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def written_out(tool: str, args: dict[str, Any]) -> str:
    """A call as people write one."""
    return printable(f"{tool}({', '.join(f'{name}={_json(value)}' for name, value in args.items())})")


def in_brief(tool: str, args: dict[str, Any]) -> str:
    return brief(written_out(tool, args), _LINE)


def call_in_brief(call: Call) -> str:
    return in_brief(call.tool, call.args)


class Storing:
    """Makes the values of one call fit to be stored. `sources` are its arguments and its parsed result."""

    def __init__(self, secret: tuple[str, ...], limit: int, *sources: Any) -> None:
        self._names, self._limit = secret, limit
        # A tool may repeat a secret in an error, and a rule in its text.
        echoes = (
            {text for text in self._secrets(list(sources), False) if len(text) >= _SHORTEST_ECHO}
            if secret
            else ()
        )
        self._echoes = "|".join(map(re.escape, sorted(echoes, key=len, reverse=True)))

    def _secrets(self, value: Any, inside: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for name, item in value.items():
                yield from self._secrets(item, inside or name in self._names)
        elif isinstance(value, list):
            for item in value:
                yield from self._secrets(item, inside)
        elif inside and type(value) in (str, int, float):
            yield str(value)

    def text(self, text: str) -> str:
        """Text without secrets. One inside a longer word or number is left, since that is something else."""
        return re.sub(f"(?<![^\\W_])(?:{self._echoes})(?![^\\W_])", SECRET, text) if self._echoes else text

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                name: SECRET if name in self._names else self._hidden(item) for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._hidden(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def value(self, value: Any) -> Any:
        """The same object if it can be stored whole."""
        if self._names and (hidden := self._hidden(value)) != value:
            value = hidden
        size = _size(value)
        if size <= self._limit:
            return value
        if not isinstance(value, dict):
            start = as_text(value).encode()[: self._limit - 64].decode(errors="ignore")
            return f"{start}… {_left_out(size)}"
        kept, room = {}, self._limit
        for name, item in sorted(value.items(), key=lambda pair: _size(pair[1])):
            fitted = item if _size([name, item]) <= room - self._limit // 8 else _left_out(_size(item))
            if (room := room - _size([name, fitted])) < 0:
                break
            kept[name] = fitted
        return {name: kept[name] for name in value if name in kept}

    def result(self, result: Any, inside: Any) -> Any:
        """A result in the form that its tool gave it. `inside` is the result, parsed."""
        stored = self.value(inside)
        return result if stored is inside else as_text(stored) if isinstance(result, str) else stored

    def fields(self, record: dict[str, Any]) -> dict[str, Any]:
        """A record for the cache. A field that is secret or too large is left out, so no rule can misread it."""
        if self._names:
            record = {name: self._hidden(value) for name, value in record.items() if name not in self._names}
        if _size(record) <= self._limit:
            return record
        return {name: value for name, value in record.items() if _size(value) <= self._limit}


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def _left_out(size: int) -> str:
    return f"({size:,} bytes, not stored whole)"
