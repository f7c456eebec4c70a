"""Finding text outside the event block that was probably meant as part of an action.

Such a message is refused, since reading the text as narrative would apply only some of what was asked for.
Nothing here ever turns narrative into an action. There are three rules:

1. A line that is surely an action is a stray anywhere, however it is quoted, listed or emphasised. Where other
   actions would apply without it, so is one with a word before it or a remark after it.
2. Just after the block, or after a line that is nearly its marker, less is enough: whatever reads as an action.
3. Just after the block, so is what reads as more fields of its last action.

A reply may quote an earlier message, as mail programs do, with one more `>` before each line. That is never a stray.
"""

import re
from functools import cache

from htsm.errors import MessageError
from htsm.text import excerpt
from htsm.wire.actions import parse_action
from htsm.wire.decoding import line_of
from htsm.wire.message import Message
from htsm.wire.narrative import BLANK
from htsm.wire.values import strings_in

_LABEL = r"(?i:events?|actions?)\b"
_LEAD = rf"(?:[ \t\xa0>*_`+•-]|[0-9]{{1,3}}[.)]|\[[ x]\]|[\[<]!?{_LABEL}[\]>]:?|{_LABEL}[*_ 0-9]{{0,5}}:){{0,40}}+"
_WRAP = r"""[*`"'“”‘’]{0,3}+"""
_VERB = r"[A-Z][A-Z0-9_]{2,63}+"
_ID = r"[A-Za-z]\w{0,63}+#[\w.-]{1,64}+"
_NAME = r"[A-Z][A-Z0-9]{0,63}+_[A-Z0-9_]{1,63}+"
_HANDLE = r"(?:THE|NEW|AN?|MY)_[A-Z0-9_]{1,63}+"
_FIELD = rf"{_WRAP}[^\W\d][\w.-]{{0,63}}+{_WRAP}{BLANK}"
_GAP = rf"{_WRAP}[^\S\n]++{_WRAP}"
_SURE = (
    rf"(?m)^{_LEAD}(?:"
    rf"{_VERB}{_GAP}(?:{_ID}|{_HANDLE}){_WRAP}(?:[.;:]?{_WRAP}{BLANK}$|{BLANK}(?:#|//))"
    rf"|{_VERB}{_GAP}(?:{_ID}|{_NAME}){_WRAP}{BLANK}:{BLANK}(?:\{{|{_FIELD}:)"
    rf"|(?:{_VERB}:?{_GAP}(?![a-z_.]++\s++SET\s)[\w#.-]{{1,130}}+|[A-Za-z]{{2,64}}+{_GAP}(?:{_ID}|{_NAME})){_WRAP}"
    rf"{BLANK}[:(,]?{BLANK}(?i:with |set )?{_FIELD}="
    rf")|^{BLANK}>{BLANK}[A-Za-z]{{3,64}}+{_GAP}(?:{_ID}|{_HANDLE}){_WRAP}{BLANK}$"
)
_LIKELY = (
    rf"(?m)^{_LEAD}(?:[A-Za-z]{{2,12}}+[:,]?{_GAP})?{_VERB}{_GAP}(?:{_ID}|{_NAME}){_WRAP}"
    rf"{BLANK}(?:[.;]?{_WRAP}{BLANK}$|[(:—–]|-\s)"
)
_QUOTED_MESSAGE = rf"(?m)^{BLANK}>{BLANK}>{BLANK}\[EVENT\].*+(?:\n{BLANK}>.*+)*+"
_NEAR_MARKER = rf"(?m)^[^\w\n]{{0,20}}+{_LABEL}[^\w\n]{{0,20}}+\n\s*+"
_MORE_FIELDS = rf"{_LEAD}[:,]?{BLANK}{_FIELD}="
_FIELDS_OTHERWISE = rf"{_LEAD}(?:{_FIELD}:|[{{|]|(?i:json|yaml)\n)"

# A mark, or a capital with no small letter after it. A search is much quicker if its pattern begins with one set.
_SIGNS = r"[#_=:{|`A-Z](?<![A-Z](?=[a-z]))"

_AS_PROSE = "If it is prose, put it in double quotes."
_compiled = cache(re.compile)


def find(text: str, position: int, message: Message) -> MessageError | None:
    """The error for the first stray. `position` is where the event block ends, or would have begun."""
    for key, value in message.extra.items():
        if any(_compiled(_SURE).match(each) for each in strings_in(value)):
            return MessageError(
                f"the header's {excerpt(key)} looks like an action",
                "Put actions below the header: first '> [EVENT]', then each on a line that begins with '> '.",
                line_of(text, max(text.find(key), 0)),
            )
    # Every form of an action has one of these signs, or a target in capitals. Most prose has neither.
    if not message.narrative or not _compiled(_SIGNS).search(text, position):
        return None
    if "[EVENT]" in message.narrative:
        text = _without_quotations(text, position, message)
    if message.actions and (error := _after_block(text, position, message)):
        return error
    for marker in _compiled(_NEAR_MARKER).finditer(text, position):
        if _reads_as_action(_line_at(text, marker.end())) or _compiled(_SURE).match(text, marker.end()):
            return MessageError(
                f"{excerpt(_line_at(text, marker.start()).strip())} does not open an event block",
                "Write '> [EVENT]' just below the header, and begin each action's line with '> '.",
                line_of(text, marker.start()),
            )
    found = _compiled(_SURE).search(text, position)
    if found is None and message.actions:
        found = _compiled(_LIKELY).search(text, position)
    return _outside(text, found.start()) if found else None


def _without_quotations(text: str, position: int, message: Message) -> str:
    """The text with quoted event blocks blotted out. One that opens the body is more likely the sender's own."""
    start = position
    if not message.actions:
        start = len(text) - len(text[position:].lstrip().partition("\n")[2])
    return text[:start] + re.sub(_QUOTED_MESSAGE, lambda found: re.sub(".", "~", found[0]), text[start:])


def _line_at(text: str, position: int) -> str:
    end = text.find("\n", position)
    return text[position:] if end < 0 else text[position:end]


def _reads_as_action(line: str) -> bool:
    lead = _compiled(_LEAD).match(line)
    try:
        action = parse_action(line[lead.end() if lead else 0 :].replace("**", "").rstrip(".; "))
    except MessageError:
        return False
    return "#" in action.target or action.target.isupper()


def _after_block(text: str, position: int, message: Message) -> MessageError | None:
    start = len(text) - len(text[position:].lstrip())
    line, is_adjacent = _line_at(text, start), text.find("\n", position, start) < 0
    if (is_adjacent or line[0] == ">") and _reads_as_action(line):
        return _outside(text, start)
    if "=" not in line and ":" not in line and line[0] not in "{|`":
        return None
    last = message.actions[-1]
    is_unfinished = text[:position].rstrip("> \t\n")[-1] in ":," or (
        last.verb == "UPDATE" and not last.fields
    )
    is_listed = is_adjacent and (start > position or line[0] in "-*{")
    if _compiled(_MORE_FIELDS).match(line) or (
        (is_unfinished or is_listed) and _compiled(_FIELDS_OTHERWISE).match(text, start)
    ):
        return MessageError(
            f"this line looks like fields of the {last.verb} above it",
            f"Write them on the action's own line, as in VERB TARGET : a = 1, b = 2. {_AS_PROSE}",
            line_of(text, start),
        )
    return None


def _outside(text: str, position: int) -> MessageError:
    return MessageError(
        "this line looks like an action, but is outside the event block",
        "Put it under '> [EVENT]', just below the header, with '> ' before it and no blank line between. "
        + _AS_PROSE,
        line_of(text, position),
    )
