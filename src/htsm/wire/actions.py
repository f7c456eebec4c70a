"""One action as one line: `VERB TARGET [: field = value, …]`."""

import re
from typing import Any

from htsm.errors import MessageError
from htsm.text import excerpt
from htsm.wire.decoding import check_unicode
from htsm.wire.ids import is_id, is_name
from htsm.wire.message import Action, Fields
from htsm.wire.values import check_value, format_value, read_value, split_id

_FORM = 'Write VERB TARGET : field = value, as in UPDATE TASK#4fA92b : status = "DONE".'

# Long enough for a kind and a key joined by `_` or `-`.
_WORD = r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,128}+(?<!\.)"
_NAME = r"[^\W\d][\w.-]{0,63}+"
# A target as someone may write it. A colon stands for `#` only if no `=` follows the key, because
# `THE_TASK:status=1` is a target and a field.
_SPELLING = rf"{_WORD}(?:#{_WORD}|:{_WORD}(?!\s*+=))?"
_QUOTES = "`\"'“”‘’"

_TARGET = re.compile(rf"([`\"']?){_SPELLING}\1")
_FIELD_NAME = re.compile(_NAME)
_HEAD = re.compile(
    r"\s*+([A-Za-z][A-Za-z0-9_]{0,63}+)(?![^\s:])"
    rf"(?:\s++([{_QUOTES}]?+{_SPELLING}[{_QUOTES}]?+)(?![^\s:]|\s*+[=#]))?\s*+:?\s*+"
)
# The commonest value, a string without escapes, is taken in the same match.
_FIELD = re.compile(rf"""["']?({_NAME})["']?\s*+=\s*+(?:"([^"\\]*+)")?""")
_SEPARATOR = re.compile(r"\s*+(?:,\s*+|\Z)")


def parse_action(text: str, default_target: str | None = None) -> Action:
    """Read one action. With a default target, the line may leave its own out."""
    check_unicode(text, "the action")
    if "\n" in text.strip():
        raise MessageError("the action has more than one line", "Write \\n for a line break in a string.")
    head = _HEAD.match(text)
    if head is None:
        raise MessageError(f"{excerpt(text.strip())} does not begin with a verb", _FORM)
    verb, target = head.groups()
    position = head.end()
    if target is None:
        target = _default_target(text, head, default_target)
    elif target[0] in _QUOTES or target[-1] in _QUOTES:
        target = re.sub("[‘’]", "'", re.sub("[“”]", '"', target))
        _check_target(target)
    elif not verb.isupper() and target.isalpha() and not is_name(target) and "=" not in text:
        raise MessageError(f"{excerpt(text.strip())} reads as prose, not as an action", _FORM)
    fields: Fields = {}
    links: list[str] = []
    while position < len(text):
        field = _FIELD.match(text, position)
        if field is None:
            raise MessageError(
                f"{excerpt(text[position:])} is not of the form field = value",
                "Quote a value that has a comma in it." if fields else _FORM,
            )
        name, value = field.groups()
        if name in fields:
            raise MessageError(f"{name} is set twice", "Keep the value that you mean.")
        position = field.end()
        if value is None:
            value, is_link, position = read_value(text, position)
            if is_link:
                links.append(name)
        fields[name] = value
        separator = _SEPARATOR.match(text, position)
        if separator is None:
            raise _trailing_text_error(text[position:], f"the value of {name}")
        position = separator.end()
    return Action(verb.upper(), target, fields, tuple(links))


def parse_value(text: str) -> tuple[Any, bool]:
    """Read one whole value, and say whether it is a bare ID."""
    check_unicode(text, "the value")
    text = text.strip()
    value, is_link, end = read_value(text, 0, whole=True)
    if end < len(text):
        raise _trailing_text_error(text[end:], "the value")
    return value, is_link


def check_action(action: Action) -> None:
    """Refuse an action that could not be compiled and read back the same."""
    if not isinstance(action.verb, str) or not is_name(action.verb):
        raise MessageError(f"{excerpt(action.verb)} is not a verb", "Use one ALL_CAPS word, such as NOTIFY.")
    _check_target(action.target)
    fields = action.fields
    for name, value in fields.items():
        if not isinstance(name, str) or not _FIELD_NAME.fullmatch(name):
            raise MessageError(
                f"{excerpt(name)} is not a field name",
                "Use up to 64 letters, digits, '_', '-' and '.', beginning with a letter or '_'.",
            )
        try:
            check_value(value)
        except MessageError as error:
            raise MessageError(f"in {name}, {error.cause}", error.remedy) from None
    if action.links:
        linked = set(action.links)
        ids = (name for name, value in fields.items() if isinstance(value, str) and is_id(value))
        if action.links != tuple(name for name in ids if name in linked):
            raise MessageError(
                "the action's links are not fields that hold an ID",
                "List each such field once, in the order of the fields.",
            )


def format_action(action: Action) -> str:
    """The canonical line of an action that passes `check_action`."""
    head = f"{action.verb} {action.target}"
    if not action.fields:
        return head
    links = set(action.links)
    fields = [
        f"{name} = {value if name in links else format_value(value)}" for name, value in action.fields.items()
    ]
    return f"{head} : {', '.join(fields)}"


def _check_target(target: object) -> None:
    if not isinstance(target, str) or not _TARGET.fullmatch(target):
        raise _bad_target(target)


def _bad_target(target: object) -> MessageError:
    return MessageError(
        f"the target {excerpt(target)} is not an ID or a name",
        "Write KIND#key, with a key of letters, digits, '_' and '-', or a name such as THE_CUSTOMER.",
    )


def _default_target(text: str, head: re.Match[str], default: str | None) -> str:
    """The target for a line in which none was found. Raises if one is malformed, or there is no default."""
    rest = text[head.end() :]
    if rest and ":" not in head[0] and not _FIELD.match(rest):
        raise split_id(rest) or _bad_target(rest.split(" :")[0].strip())
    if default is None:
        raise MessageError(f"the action {head[1].upper()} has no target", _FORM)
    _check_target(default)
    return default


def _trailing_text_error(rest: str, what: str) -> MessageError:
    return MessageError(
        f"{excerpt(rest.strip())} follows {what}",
        'Part fields with commas, and write \\" for a quote inside a string.',
    )
