"""The JSON values in a file, read a piece at a time: one on each line, in an array, or indented."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from htsm.recordings.logs.conversation import NotUnderstood

_GZIP = b"\x1f\x8b"
_PIECE = 1 << 18
_SPACE = re.compile(r"[\s\ufeff]*")
_HALF_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class Value(NamedTuple):
    line: int
    value: Any
    array: int = 0
    """For an item of an outermost array, the line on which that begins."""


def values_in(source: io.BufferedReader) -> Iterator[Value]:
    """The items of an outermost array come one by one, so that it need not fit in memory."""
    try:
        data: Any = gzip.GzipFile(fileobj=source) if source.peek(2).startswith(_GZIP) else source
        wrapper = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]))
        text = _Text(wrapper)
        while mark := text.next_mark():
            yield from text.items() if mark == "[" else [text.value()]
        wrapper.detach()
    except UnicodeError:
        raise NotUnderstood("it is not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise NotUnderstood(f"it is damaged or cut short ({error}).") from None


class _Text:
    def __init__(self, file: io.TextIOWrapper) -> None:
        self._file, self._text, self._at, self._line = file, "", 0, 1

    def _read_more(self) -> bool:
        """Whole lines are read, so that no string or number is ever cut."""
        rest = self._text[self._at :]
        more = "".join(self._file.readlines(max(_PIECE, len(rest))))
        self._text, self._at = rest + more, 0
        return bool(more)

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def next_mark(self) -> str:
        """The next character that is no space. Empty at the end."""
        while True:
            spaces = _SPACE.match(self._text, self._at)
            self._move(spaces.end() if spaces else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self, array: int = 0) -> Value:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                if _HALF_CHARACTER.search(self._text, self._at, end):
                    # A logger that shortens text may cut a character in two, and no half can be stored.
                    value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
                self._move(end)
                return Value(line, value, array)
            except json.JSONDecodeError as error:
                if error.pos < len(self._text):
                    line += self._text.count("\n", self._at, error.pos)
                    raise NotUnderstood(
                        f"it is not JSON at column {error.colno} ({error.msg}).", line
                    ) from None
                if not self._read_more():
                    raise NotUnderstood("the value that begins here is cut short.", line) from None
            except (ValueError, RecursionError):
                raise NotUnderstood("a value is nested too deeply, or a number is too long.", line) from None

    def items(self) -> Iterator[Value]:
        start = self._line
        self._move(self._at + 1)
        while self.next_mark() != "]":
            yield self.value(start)
            if (mark := self.next_mark()) == ",":
                self._move(self._at + 1)
            elif mark != "]":
                cause = "a comma is missing between two items." if mark else "its array is cut short."
                raise NotUnderstood(cause, self._line)
        self._move(self._at + 1)
