"""Escaping narrative, in ways that Markdown renders and that nobody types by accident.

A line that looks like part of an event block gets a backslash before it. A character that would be lost
or unsafe becomes a reference such as `&#x000D;`. Every other backslash and ampersand is just text.
"""

import re

from htsm.text import HIDDEN
from htsm.wire.decoding import check_unicode
from htsm.wire.ids import KIND

BLANK = r"[^\S\n]*+"
_TAG = rf"[*`]{{0,2}}\\?\[{BLANK}!?(?i:EVENTS?){BLANK}\\?\][*`]{{0,2}}:?"
MARKER = rf"{BLANK}(?:>{BLANK}{_TAG}(?!\()|\[EVENT\]{BLANK}$)"
"""The line that opens an event block."""
ACTION = (
    rf"(?:[A-Z][A-Z0-9_]*+[ \t]++{KIND}#[\w.-]*+(?<!\.){BLANK}$"
    rf"|[A-Za-z]\w*+[ \t]++[^\s:]++{BLANK}:{BLANK}[\w.-]++{BLANK}=)"
)
"""Text that is surely meant as an action, not as prose."""
QUOTED_ACTION = rf"{BLANK}>{BLANK}{ACTION}"

# Compiled on first use: most narratives need none of them, and every command pays for the imports.
_STRUCTURE = rf"\\*?(?:{MARKER}|{QUOTED_ACTION})"
_REFERENCE = r"&#x([0-9A-F]{4});"
_UNSAFE = re.compile(rf"[{HIDDEN}\ufeff]")


def escape(narrative: str) -> str:
    check_unicode(narrative, "the narrative")
    text = narrative
    if "&#x" in text:
        text = re.sub(_REFERENCE, _escape_reference, text)
    text = _UNSAFE.sub(lambda found: _reference(found[0]), text)
    # The reader drops blank lines before the narrative and all blanks after it.
    if text[-1:].isspace():
        text = text[:-1] + _reference(text[-1])
    if text[:1].isspace() and not text.partition("\n")[0].strip():
        text = _reference(text[0]) + text[1:]
    if "[" in text or ">" in text:
        text = re.sub(rf"(?m)^(?={_STRUCTURE})", r"\\", text)
    return text


def unescape(text: str) -> str:
    if "\\" in text:
        text = re.sub(rf"(?m)^\\(?={_STRUCTURE})", "", text)
    if "&#x" in text:
        text = re.sub(_REFERENCE, _resolve, text)
    return text


def _reference(character: str) -> str:
    return f"&#x{ord(character):04X};"


def _resolve(found: re.Match[str]) -> str:
    """The character for a reference that `escape` could have written.

    Any other reference, as in pasted HTML, stays as it was typed.
    """
    character = chr(int(found[1], 16))
    escapable = character == "&" or character.isspace() or _UNSAFE.match(character)
    return character if escapable and not "\ud800" <= character <= "\udfff" else found[0]


def _escape_reference(found: re.Match[str]) -> str:
    """Escape the `&` of a reference that the author typed, if `unescape` would otherwise resolve it."""
    return found[0] if _resolve(found) == found[0] else _reference("&") + found[0][1:]
