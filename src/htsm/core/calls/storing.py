"""What is stored of a call: nothing that its tool names as secret, and no more than the size limit."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from htsm.core.records import Call
from htsm.core.retry_keys import digest
from htsm.environment.definition import Environment
from htsm.text import brief, printable
from htsm.wire.values import value_text

UNSEEN = "(withheld)"
SECRET = "(secret)"
STALE = "(out of date; it comes from "
"""Begins what stands for a stale field in a whole object."""
UNREADABLE = "(htsm cannot read this: "
"""Begins what stands in a result for a value that could not be turned into JSON."""
NOT_STORED = "a value that it needs was not stored, since it is secret or over config.tools.size_limit"
_CUT = " bytes, not stored whole)"
_OTHER_FIELDS = "…"
_WORD_START = re.compile(r"(?<![^\W_])(?=.)", re.DOTALL)
_SHORTEST_ECHO = 3
"""A shorter secret is not looked for in text, where it would be found by chance."""
_SURE_ECHO = 6
"""In the cache, only a secret that is this long is looked for inside another field's text."""
_LINE = 240


def parsed(result: Any) -> Any:
    """A result as paths and guards see it: JSON text is parsed."""
    if not isinstance(result, str):
        return result
    try:
        return msgspec.json.decode(result)
    except (msgspec.DecodeError, RecursionError):
        if result.lstrip()[:1] not in ("{", "["):
            return result
    import json

    try:
        # Python's own module writes NaN and halves of characters, which JSON does not have.
        lenient = json.dumps(json.loads(result, parse_constant=lambda _: None), ensure_ascii=False)
        return msgspec.json.decode(lenient.encode(errors="replace"))
    except (ValueError, RecursionError):
        return result


def _container_in(value: Any) -> Any:
    """Most texts are no JSON, and trying to parse each would take most of the time."""
    return parsed(value) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else None


def written_like(text: str, old: Any, new: Any) -> str:
    """`new` as JSON, laid out as `text` lays out `old`, so that the layout does not tell that anything changed."""
    import json

    for indent, separators, escapes in itertools.product((None, 2, 4, 1), (None, (",", ":")), (False, True)):
        write = json.JSONEncoder(indent=indent, separators=separators, ensure_ascii=escapes).encode
        if (written := write(old)) == text.strip():
            return text.replace(written, write(new), 1)
    return json.dumps(new, ensure_ascii=False)


def is_stand_in(stored: Any) -> bool:
    """Whether a stored value is not what the call had, because that was secret or too large."""
    if isinstance(stored, str):
        return SECRET in stored or stored.endswith(_CUT)
    return isinstance(stored, dict) and is_stand_in(stored.get(_OTHER_FIELDS))


def with_gaps(stored: Any) -> Any:
    """A stored value for a guard, in which each stand-in is an error to use."""
    is_stale = isinstance(stored, str) and stored.startswith(STALE)
    if is_stale or is_stand_in(stored):
        from htsm.environment.expressions.cel.values import Missing

        return Missing(f"a field is {stored.strip('()')}" if is_stale else NOT_STORED)
    if isinstance(stored, dict):
        return {name: with_gaps(item) for name, item in stored.items()}
    return [with_gaps(item) for item in stored] if isinstance(stored, list) else stored


def fingerprint(call: int, value: str | int) -> str:
    return digest((call, value), 12)


def whole_word(pattern: str) -> str:
    """A regular expression that does not match a part of a longer word or number."""
    return rf"(?<![^\W_])(?:{pattern})(?![^\W_])"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else value_text(value)


def written_out(tool: str, args: dict[str, Any]) -> str:
    """A call as people write one."""
    return printable(f"{tool}({', '.join(f'{name}={value_text(value)}' for name, value in args.items())})")


def in_brief(tool: str, args: dict[str, Any]) -> str:
    return brief(written_out(tool, args), _LINE)


def call_in_brief(call: Call) -> str:
    return in_brief(call.tool, call.args)


class Storing:
    """Makes the values of one call fit to be stored. `sources` are its arguments and its parsed result."""

    def __init__(self, environment: Environment, tool: str, *sources: Any) -> None:
        # A model may misspell a tool's name, and give it a secret all the same.
        tools = [entry] if (entry := environment.entry_for(tool)) else environment.tools.values()
        self._names = {name.casefold() for each in tools for name in each.secret}
        self._limit = environment.config.tools.size_limit
        # A tool may repeat a secret in an error, and a rule in its text.
        self._secrets = {*self._found_in(list(sources), False)} if self._names else set()
        self._lengths: dict[str, set[int]] = {}
        """The lengths of the secrets, by how they begin. A search then costs the same however many there are."""
        for secret in self._secrets:
            self._lengths.setdefault(secret[:_SHORTEST_ECHO], set()).add(len(secret))

    def _found_in(self, value: Any, inside: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for name, item in value.items():
                yield from self._found_in(item, inside or name.casefold() in self._names)
        elif isinstance(value, list):
            for item in value:
                yield from self._found_in(item, inside)
        elif inside and type(value) in (str, int, float):
            if len(text := str(value)) >= _SHORTEST_ECHO:
                yield from (text, repr(text)[1:-1], value_text(text)[1:-1])
        elif isinstance(nested := _container_in(value), dict | list):
            yield from self._found_in(nested, inside)

    def text(self, text: str, shortest: int = 0) -> str:
        """Text without secrets. One inside a longer word or number is left, since that is something else."""
        if text in self._secrets:
            return SECRET
        kept, done = [], 0
        for at in (found.start() for found in _WORD_START.finditer(text)) if self._lengths else ():
            ends = [
                at + length
                for length in self._lengths.get(text[at : at + _SHORTEST_ECHO], ())
                if length >= shortest and text[at : at + length] in self._secrets
            ]
            end = max((end for end in ends if not text[end : end + 1].isalnum()), default=0)
            if end and at >= done:
                kept += [text[done:at], SECRET]
                done = end
        return "".join([*kept, text[done:]])

    def _hidden(self, value: Any, shortest_echo: int | None) -> Any:
        if isinstance(value, dict):
            return {
                name if shortest_echo is None else self.text(name, max(shortest_echo, _SURE_ECHO)): (
                    SECRET if name.casefold() in self._names else self._hidden(item, shortest_echo)
                )
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._hidden(item, shortest_echo) for item in value]
        if (
            isinstance(nested := _container_in(value), dict | list)
            and (hidden := self._hidden(nested, shortest_echo)) != nested
        ):
            return value_text(hidden)
        if shortest_echo is None or type(value) not in (str, int, float):
            return value
        return (
            self.text(value, shortest_echo)
            if isinstance(value, str)
            else SECRET
            if str(value) in self._secrets
            else value
        )

    def without_secrets(self, args: dict[str, Any]) -> dict[str, Any]:
        """Only names hide an argument. Else a model could hide any from the approver, by giving it as a secret too."""
        hidden: dict[str, Any] = self._hidden(args, None) if self._names else args
        return hidden

    def arguments(self, args: dict[str, Any]) -> dict[str, Any]:
        stored: dict[str, Any] = self._limited(self.without_secrets(args))
        return stored

    def is_cut(self, args: dict[str, Any]) -> bool:
        return _size(self.without_secrets(args)) > self._limit

    def _limited(self, value: Any) -> Any:
        """The same object if it can be stored whole."""
        size = _size(value)
        if size <= self._limit:
            return value
        if not isinstance(value, dict):
            start = as_text(value).encode()[: self._limit - 64].decode(errors="ignore")
            return f"{start}… {_left_out(size)}"
        kept, room = {}, self._limit - 64
        for name, item in sorted(value.items(), key=lambda pair: _size(pair[1])):
            fitted = item if _size([name, item]) <= room - self._limit // 8 else _left_out(_size(item))
            if (room := room - _size([name, fitted])) < 0:
                break
            kept[name] = fitted
        others = {} if len(kept) == len(value) else {_OTHER_FIELDS: _left_out(size)}
        return {name: kept[name] for name in value if name in kept} | others

    def result(self, result: Any, inside: Any) -> Any:
        """A result in the form that its tool gave it. `inside` is the result, parsed."""
        hidden = self._hidden(inside, 0) if self._names else inside
        stored = self._limited(inside if hidden == inside else hidden)
        return result if stored is inside else as_text(stored) if isinstance(result, str) else stored

    def parts(self, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        """They are of use to a repeat only whole, and not at all with a secret missing."""
        whole = list(parts)
        is_whole = _size(whole) <= self._limit and (not self._names or self._hidden(whole, 0) == whole)
        return parts if is_whole else ()

    def fields(self, record: dict[str, Any]) -> dict[str, Any]:
        """A record for the cache. A field that is secret or too large has a stand-in, so it does not seem absent."""
        record = self._hidden(record, _SURE_ECHO) if self._names else record
        if _size(record) <= self._limit:
            return record
        sizes = {name: _size(value) for name, value in record.items()}
        return {
            name: record[name] if size <= self._limit else _left_out(size) for name, size in sizes.items()
        }


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def _left_out(size: int) -> str:
    return f"({size:,}{_CUT}"
