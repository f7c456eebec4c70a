"""Bytes as people save them become text, and text becomes safe to show."""

import codecs
import re

from htsm.errors import MessageError

_SURROGATE = re.compile(r"[\ud800-\udfff]")

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_WESTERN_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜŒ"
_WESTERN_SIGNS = "\xa0€‚„…‘’“”•–—™¡¢§©ª«®°±²µ·º»¼½×÷"


def decode_text(data: bytes) -> str:
    """The text of a file, with LF line ends and no byte-order mark."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        western = None if encoding else _as_western(data)
        if western is None:
            before = data[: error.start].decode(encoding or "utf-8", "replace")
            raise MessageError(
                f"byte 0x{data[error.start]:02X} is not valid {(encoding or 'utf-8').upper()}",
                "Save the whole file as UTF-8 text.",
                tidy(before).count("\n") + 1,
            ) from None
        text = western
    return tidy(text)


def tidy(text: str) -> str:
    """Text without a byte-order mark and with LF line ends."""
    text = text.lstrip("\ufeff")
    if "\r" in text:
        # CR CR LF is what Windows makes of CRLF written in text mode.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text


def check_unicode(text: str, what: str) -> None:
    """Refuse lone surrogates, which Python allows in a string and UTF-8 cannot hold."""
    if not text.isascii() and (found := _SURROGATE.search(text)):
        raise MessageError(
            f"{what} holds U+{ord(found[0]):04X}, which is not a character",
            "Remove it, or decode the text with the encoding it was written in.",
        )


def at_line(error: MessageError, line: int) -> MessageError:
    return MessageError(error.cause, error.remedy, line)


def line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _encoding(data: bytes) -> str | None:
    """The encoding that a mark, or the zero bytes of ASCII in a wide encoding, give away."""
    start = data[:64]
    if start[:1] >= b"\xef" or 0 in start:
        for mark, encoding in _MARKS:
            if start.startswith(mark):
                return encoding
        units = len(start) // 4
        zeros = [start[offset : units * 4 : 4].count(0) for offset in range(4)]
        if units and zeros[3] == units and zeros[2] * 2 > units >= zeros[0] * 2:
            return "utf-32-le"
        if units and zeros[0] == units and zeros[1] * 2 > units >= zeros[3] * 2:
            return "utf-32-be"
        even, odd = zeros[0] + zeros[2], zeros[1] + zeros[3]
        if abs(even - odd) * 2 > units:
            return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _as_western(data: bytes) -> str | None:
    """The text in Windows-1252, as Windows PowerShell's Set-Content writes it, if it reads as Western prose.

    Nearly any bytes decode in that encoding, so whatever hints at another one is refused instead.
    """
    cut_short = data[-1] >= 0xC2 or re.search(rb"[\xe0-\xf4][\x80-\xbf]{1,2}\Z", data[-3:])
    if cut_short or not data.decode("utf-8", "ignore").isascii():
        return None
    text = data.decode("cp1252", "replace")
    foreign = (
        rf"[^\t\n\r -~£¥¿{_WESTERN_LETTERS}{_WESTERN_SIGNS}]"
        # Other alphabets come out as runs of accented letters, and Polish or Mac text as signs inside words.
        rf"|[{_WESTERN_LETTERS}]{{3}}|(?<![A-Za-z])[{_WESTERN_LETTERS}]{{2}}(?![A-Za-z])"
        r"|[A-Za-z][£¥¿‚„•±¼][A-Za-z]|[a-z][À-Ü]"
    )
    return None if re.search(foreign, text) else text
