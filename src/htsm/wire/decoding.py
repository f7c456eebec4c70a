"""Turning the bytes of a file into text."""

import json
import re

from htsm.errors import MessageError
from htsm.text import SURROGATE

_SAVE_AS_UTF8 = "Save the whole file as UTF-8 text."
SAVE_OR_NAME_IT = 'Save it as UTF-8, or name its code page in config.encoding, such as "cp1252".'


def decode_text(data: bytes, code_page: str | None = None, remedy: str = _SAVE_AS_UTF8) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with LF line ends and no byte-order mark.

    Any other bytes are refused unless their `code_page` is given, since nothing in them says which it is.
    """
    encoding = "utf-8" if data[:4] == b"---\n" else json.detect_encoding(data)
    try:
        return tidy(data.decode(encoding))
    except UnicodeDecodeError as error:
        # UTF-8 that is only cut short would decode in most code pages, as nonsense.
        cut_short = error.reason == "unexpected end of data" and not data[: error.start].isascii()
        if code_page and encoding == "utf-8" and not cut_short:
            return _decode_named(data, code_page)
        raise _undecodable(error, encoding, remedy if encoding == "utf-8" else _SAVE_AS_UTF8) from None


def _decode_named(data: bytes, code_page: str) -> str:
    try:
        return tidy(data.decode(code_page))
    except UnicodeDecodeError as error:
        raise _undecodable(error, code_page, "Save it as UTF-8, or correct config.encoding.") from None


def _undecodable(error: UnicodeDecodeError, encoding: str, remedy: str) -> MessageError:
    line = tidy(error.object[: error.start].decode(encoding, "replace")).count("\n") + 1
    name = encoding.upper().removesuffix("-SIG")
    return MessageError(f"byte 0x{error.object[error.start]:02X} is not valid {name}", remedy, line)


def is_code_page(name: str) -> bool:
    """Whether Python knows this encoding, and ASCII reads as itself in it, as the header of a message needs."""
    # The second part holds what some codecs take for an escape.
    sample = bytes(range(32, 91)) + bytes(range(97, 123)) + b"\n\\u0041 \x1b$B +AEE- ~{ .xn--a-"
    try:
        return sample.decode(name) == sample.decode("ascii")
    except (LookupError, ValueError):
        return False


def tidy(text: str) -> str:
    """Text without a byte-order mark and with LF line ends."""
    text = text.lstrip("\ufeff")
    if "\r" in text:
        # CR CR LF is what Windows makes of CRLF written in text mode.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text


def check_unicode(text: str, what: str) -> None:
    """Refuse lone surrogates, which Python allows in a string and UTF-8 cannot hold."""
    if not text.isascii() and (found := re.search(SURROGATE, text)):
        raise MessageError(
            f"{what} holds U+{ord(found[0]):04X}, which is not a character",
            "Remove it, or decode the text with the encoding it was written in.",
        )


def at_line(error: MessageError, line: int) -> MessageError:
    return MessageError(error.cause, error.remedy, line)


def line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
