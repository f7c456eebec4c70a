"""Headers that need a YAML parser.

They are read as a stream of parser events. A YAML loader would hide what must be refused: duplicate keys,
aliases, tags, and the key of an ID that was taken for a comment.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from htsm.errors import MessageError
from htsm.text import excerpt
from htsm.wire.decoding import at_line, check_unicode, line_of
from htsm.wire.ids import KEY, KIND, is_id, is_name
from htsm.wire.message import MAX_DEPTH
from htsm.wire.values import too_deep

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FORM = "Write one 'key: value' a line, and quote a value that has punctuation in it."

_COMMENT = re.compile(r"[ \t]++#([ \t]*+)([^\n]*)")
_SPLIT_ID = re.compile(rf"(?<![\w#])({KIND})[ \t]++#({KEY})")
_TOP_LINE = re.compile(r"^([A-Za-z][\w-]*+)[^\S\n]*+:[^\S\n]*+(.*)", re.MULTILINE)
_DECORATED = re.compile(r"""[`"'“”‘’]([\w#.-]++)[`"'“”‘’]""")


def yaml_entries(text: str, first_line: int) -> list[tuple[str, Any, int]]:
    """Each top-level key with its value and line. Scalars stay text, so `no` and `0123` are as written."""
    try:
        return _EventReader(text, first_line).entries()
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        if split := _SPLIT_ID.search(text):
            raise _dropped_key(split[1], split[2], first_line + line_of(text, split.start()) - 1) from None
        if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
            # An unclosed quote or bracket is noticed late, so report the line where it opens. A block
            # context is usually the whole header, whose first line would be no help.
            if error.context_mark and "block" not in (error.context or ""):
                mark = error.context_mark
            line = first_line + min(mark.line, text.count("\n") - 1)
            raise MessageError(f"the header is not YAML: {error.problem}", _FORM, line) from None
        control = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        line = first_line + line_of(text, control.start() if control else 0) - 1
        raise MessageError("the header has a character that YAML forbids", "Remove it.", line) from None


def mend(text: str) -> str:
    """Repair the slips that have only one meaning, such as tabs or quotes round an ID. No line moves."""
    text = re.sub(r"(?m)^[\t\xa0 ]+", lambda indent: " " * len(indent[0].expandtabs(2)), text)
    text = re.sub(r"(?m)^( *+- ++)`([\w#.-]++)`", r"\1\2", text)
    return _TOP_LINE.sub(_mend_line, text)


def _mend_line(line: re.Match[str]) -> str:
    key, value = line[1], line[2].rstrip()
    if key.lower() in ("from", "to", "via", "refs", "owns", "trail"):
        value = _DECORATED.sub(r"\1", value)
    elif value[:1].isalnum() and ": " in value:
        value = "'" + value.replace("'", "''") + "'"
    return f"{key}: {value}"


def _dropped_key(kind: str, key: str, line: int) -> MessageError:
    return MessageError(
        f"YAML would drop '#{key}' as a comment, because a space comes before it",
        f"You probably mean {kind}#{key}.",
        line,
    )


class _EventReader:
    def __init__(self, text: str, first_line: int) -> None:
        self._text = text
        self._first_line = first_line
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)

    def entries(self) -> list[tuple[str, Any, int]]:
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            return []
        root = self._next()
        if not isinstance(root, yaml.MappingStartEvent):
            raise MessageError("the header is not a set of keys and values", _FORM, self._line(root))
        entries = list(self._members(0))
        next(self._events)
        if not isinstance(after := next(self._events), yaml.StreamEndEvent):
            raise MessageError("the header has a second YAML document", _FORM, self._line(after))
        return entries

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _next(self) -> Any:
        event = next(self._events)
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise MessageError(
                "the header uses a YAML alias, anchor or tag",
                "Write the value out, in quotes if it begins with '*', '&' or '!'.",
                self._line(event),
            )
        return event

    def _members(self, depth: int) -> Iterator[tuple[str, Any, int]]:
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise MessageError("a key in the header is not text", _FORM, self._line(key))
            yield self._scalar(key), self._value(self._next(), depth), self._line(key)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            return None if not event.style and event.value in ("null", "~") else self._scalar(event)
        if depth == MAX_DEPTH:
            raise at_line(too_deep(), self._line(event))
        if isinstance(event, yaml.SequenceStartEvent):
            items = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                items.append(self._value(item, depth + 1))
            return items
        members = {}
        for key, value, line in self._members(depth + 1):
            if key in members:
                raise MessageError(f"{excerpt(key)} is given twice", "Keep one.", line)
            members[key] = value
        return members

    def _scalar(self, event: Any) -> str:
        value: str = event.value
        check_unicode(value, "the header")
        comment = None if event.style else _COMMENT.match(self._text, event.end_mark.index)
        if comment is None or is_id(value):
            return value
        spaced, remark = comment[1], comment[2].rstrip()
        last = re.split(r"[\s,]", value)[-1]
        # `# a remark` is meant as a comment. `#Zv82q9`, or `# Zv82q9` after a kind, is the key of an ID
        # that YAML would silently drop.
        key = re.match(KEY, remark)
        if key and is_name(last) and (not spaced or (key[0] == remark and re.search("[0-9]", remark))):
            raise _dropped_key(last, key[0], self._line(event))
        if key and not spaced:
            raise MessageError(
                f"YAML would drop {excerpt('#' + remark)} as a comment",
                "Quote the value, or put a space after the '#' of a comment.",
                self._line(event),
            )
        return value
