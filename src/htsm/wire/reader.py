"""The reader: every unambiguous way of saving a message gives the same `Message`."""

import re
from typing import Any

from htsm.errors import MessageError, require_type
from htsm.text import excerpt
from htsm.wire import strays
from htsm.wire.actions import parse_action
from htsm.wire.compiler import is_compiled
from htsm.wire.decoding import SAVE_OR_NAME_IT, at_line, check_unicode, decode_text, line_of, tidy
from htsm.wire.header import header_json, read_header
from htsm.wire.message import MAX_ACTIONS, MAX_MESSAGE, Action, Message, too_large, too_many_actions
from htsm.wire.narrative import ACTION, BLANK, MARKER, QUOTED_ACTION, unescape

_CLOSE = re.compile(rf"\n(?:---++|\.\.\.){BLANK}$", re.MULTILINE)
_BLANK_LINES = re.compile(r"\s*\n")
_OPEN_BLOCK = re.compile(rf"\s*+{MARKER}(?:{BLANK}\n\s*+>)?", re.MULTILINE)
_QUOTE = re.compile(rf"{BLANK}>")

# Compiled on first use: a clean message needs none of them, and every command pays for the imports.
_MARKER_LINE = f"(?m)^{MARKER}"
_ABOVE_HEADER = rf"(?:\s*\n|{BLANK}(?:#.*+|<!--.*-->{BLANK})\n|.++\n===++{BLANK}\n){{0,100}}"
_CONTENT = (bytes, bytearray, str)
_FENCE = rf"{BLANK}(```++|~~~++)[^`\n]*+\n"
_OPEN = rf"({BLANK})---++{BLANK}(?:\n|\Z)"


def parse(data: bytes | str) -> Message:
    """Read a message, or raise MessageError with the line, the cause and the remedy.

    Args:
        data: The content of the message's file.
    """
    require_type(data, _CONTENT, "The argument of parse()", "a file's content, as bytes or text")
    text, header, position = _read_through_header(data)
    actions: tuple[Action, ...] = ()
    if marker := _OPEN_BLOCK.match(text, position):
        actions, position = _event_block(text, marker.end())
    header["actions"], header["narrative"] = actions, _narrative(text, position)
    message = Message(**header)
    if (stray := strays.find(text, position, message)) and not is_compiled(text, message):
        raise stray
    return message


def parse_header(data: bytes | str) -> Message:
    """Read only the header, which is all that a router needs. The body is not checked."""
    return Message(**_read_through_header(data)[1])


def as_json(message: Message) -> dict[str, Any]:
    """A message as `htsm parse` prints it."""
    found = header_json(message)
    body = {
        "actions": [
            {"verb": action.verb, "target": action.target, "fields": action.fields}
            for action in message.actions
        ],
        "narrative": message.narrative,
    }
    for key, value in message.extra.items():
        # An extra header key must not overwrite one of ours, so it is prefixed until it is unique.
        name = key
        while name in body or name in found or (name != key and name in message.extra):
            name = f"header.{name}"
        found[name] = value
    return found | body


def _read_through_header(data: bytes | str) -> tuple[str, dict[str, Any], int]:
    """The text, what its header says, and where its body begins."""
    if len(data) > MAX_MESSAGE:
        raise too_large()
    if isinstance(data, str):
        check_unicode(data, "the message")
        if len(data.encode()) > MAX_MESSAGE:
            raise too_large()
        text = tidy(data)
    else:
        text = decode_text(data, remedy=SAVE_OR_NAME_IT)
    if text.startswith("---\n"):
        start, line = 4, 1
    else:
        text, start, line = _find_header(text)
    close = _CLOSE.search(text, start - 1)
    if close is None:
        raise _not_closed(line)
    lines = text[start : close.start() + 1]
    try:
        header = read_header(lines, line + 1)
    except MessageError:
        if re.search(_MARKER_LINE, lines):
            # An event block inside the header means that its closing dashes are missing. The dashes that
            # were found are a horizontal rule in the narrative.
            raise _not_closed(line) from None
        raise
    return text, header, close.end() + 1


def _not_closed(line: int) -> MessageError:
    return MessageError("the header is not closed", "Put a line of '---' after its last key.", line)


def _skip(pattern: str, text: str, position: int) -> int:
    found = re.compile(pattern).match(text, position)
    return found.end() if found else position


def _find_header(text: str) -> tuple[str, int, int]:
    """Find a header that comes after a title, or is in a code fence, or is indented.

    Returns the text without the closing fence and the indentation, the position of the header's first key,
    and the line number of its opening dashes.
    """
    position = _skip(_ABOVE_HEADER, text, 0)
    fence = re.compile(_FENCE).match(text, position)
    if fence:
        position = _skip(_ABOVE_HEADER, text, fence.end())
    line = line_of(text, position)
    opening = re.compile(_OPEN).match(text, position)
    if opening is None:
        raise _no_header(text, position)
    above, rest = text[: opening.end()], text[opening.end() :]
    if fence:
        rest, _, last = rest.rstrip().rpartition("\n")
        if not last.strip().startswith(fence[1]) or last.strip().strip(fence[1][0]):
            raise MessageError(
                "the code fence around the message is not closed on the last line",
                "Remove the fence and any text outside it.",
                line_of(text, fence.start()),
            )
    if indent := opening[1]:
        rest = "\n".join(row.removeprefix(indent) for row in rest.split("\n"))
    return above + rest, len(above), line


def _no_header(text: str, position: int) -> MessageError:
    line, first = line_of(text, position), text[position:].partition("\n")[0]
    if re.match(rf"{BLANK}(?:[-–—+=*_;~]{{2}}|[–—{{])", first) or re.match(r"(?i)\W*from\W*[:=]", first):
        return MessageError(
            f"the header begins with {excerpt(first.strip())}",
            "Put a line of just '---' above its keys and another below, and write each as 'key: value'.",
            line,
        )
    if re.search(rf"(?im)^{BLANK}---++{BLANK}\n{BLANK}from{BLANK}:", text):
        return MessageError(
            f"{excerpt(first)} comes before the header",
            "Move it to the narrative, or make it a title by beginning it with '# '.",
            line,
        )
    return MessageError(
        "there is no header" if text.strip() else "the message is empty, so there is no header",
        "Begin with three lines: '---', 'from: SENDER' and '---'.",
        line,
    )


def _event_block(text: str, position: int) -> tuple[tuple[Action, ...], int]:
    """The actions from just after the marker, and where the narrative begins."""
    start = position
    actions: list[Action] = []
    while True:
        end = text.find("\n", position)
        if end < 0:
            end = len(text)
        if written := text[position:end].strip():
            if len(actions) == MAX_ACTIONS:
                raise too_many_actions(line_of(text, position))
            try:
                actions.append(parse_action(written[2:] if written[:2] in ("- ", "* ") else written))
            except MessageError as error:
                line = line_of(text, position)
                if re.match(MARKER, f">{written}"):
                    raise MessageError(
                        "there is a second event block", "Put all actions in one.", line
                    ) from None
                raise at_line(error, line) from None
        position = end + 1
        quote = _QUOTE.match(text, position)
        if quote is None:
            break
        position = quote.end()
    if not actions:
        lacks_quote = bool(text[position:].strip())
        raise MessageError(
            "the event block has no action" + ("; the next line lacks '>'" if lacks_quote else ""),
            "Begin each action's line with '> ', or remove '[EVENT]'.",
            line_of(text, position if lacks_quote else start),
        )
    if text[position : position + 1] not in "\n" and re.compile(f"(?m){BLANK}{ACTION}").match(text, position):
        raise MessageError(
            "this line looks like an action, but lacks '>'",
            "Begin it with '> '. If it is prose, put it in double quotes.",
            line_of(text, position),
        )
    return tuple(actions), position


def _narrative(text: str, position: int) -> str:
    blank = _BLANK_LINES.match(text, position)
    start = blank.end() if blank else position
    narrative = text[start:].rstrip()
    if "[" in narrative and (marker := re.search(_MARKER_LINE, narrative)):
        raise MessageError(
            "the event block must come first",
            "Put all actions in one block just below the header, or begin this line with '\\' to quote it.",
            line_of(text, start + marker.start()),
        )
    if ">" in narrative and re.match(f"(?m){QUOTED_ACTION}", narrative):
        raise MessageError(
            "this line looks like an action, but is outside the event block",
            "Put it under '> [EVENT]' with no blank line between, or begin it with '\\' to quote it.",
            line_of(text, start),
        )
    return unescape(narrative)
