"""The keys and records that a tool's `learn` finds in a result."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from htsm.core.calls import error_shapes
from htsm.core.calls.echoes import Echoes
from htsm.core.calls.failed_reads import is_a_record, tells_of_trouble
from htsm.core.calls.failures import has_succeeded
from htsm.core.calls.keys import folded_key, id_for, is_key, plain_name
from htsm.core.calls.knowledge import UNTYPED
from htsm.core.calls.surroundings import is_round_a_page
from htsm.core.calls.unclear import leaves_of, objects_in
from htsm.core.draft import Draft
from htsm.environment.definition import Environment
from htsm.environment.expressions.json_paths import Match, find, first_name
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_PAYLOADS = ("data", "result", "results", "record", "match", "matches")
_DENIES = re.compile(r"(?i)\b(?:no|not|never|unknown|sorry|invalid|unable)\b|n't")


class Mention(NamedTuple):
    """One object that a result tells of."""

    kind: str
    key: str | int | None
    """None for a record that does not say which object it is."""
    match: Match
    record: Fields | None = None
    """None for a key alone."""
    is_look_up: bool = False
    """The kind's fetch tool was asked for this very object, so the record lacks nothing."""
    was_asked_for: bool = False
    """Any read was, so the record lacks nothing that this read gives."""

    @property
    def id(self) -> str | None:
        return None if self.key is None else id_for(self.kind, self.key)


def asked_key(environment: Environment, kind: str, name: str, args: Fields) -> str | int | None:
    """The key that a call gives for a kind: the argument of the key's name, or a fetch tool's only one."""
    declared = environment.types.get(kind, UNTYPED)
    keys = [value for value in args.values() if is_key(value)]
    key = args.get(declared.key or "", keys[0] if declared.fetch == name and len(keys) == 1 else None)
    return key if is_key(key) else None


def is_lone_item(path: str, key: str | None, inside: Any) -> bool:
    """Whether a result is one item where its path expects a list. MCP's SDK sends a list of one in that way."""
    if not path.startswith(("$[*]", "$.*")):
        return False
    if isinstance(inside, dict):
        return key in inside or first_name(path, 1) in inside
    return is_key(inside) and len(str(inside).split()) == 1


def mentions(draft: Draft, name: str, tool: Tool, args: Fields, result: Any, inside: Any) -> list[Mention]:
    """`inside` is the result, parsed. Raises PathError if it is too deep to search."""
    found: list[Mention] = []
    echoes = Echoes(draft, args)
    for path, kind in tool.learn.items():
        finder = _Finder(draft.environment, name, tool, args, kind, echoes)
        matches = find(path, [inside] if is_lone_item(path, finder.declared.key, inside) else inside)
        asked = asked_key(draft.environment, kind, name, args) if len(matches) == 1 else None
        for match in matches:
            if isinstance(match.value, dict):
                found += finder.record(match, asked)
            elif isinstance(match.parent, dict) and path.endswith("[*]"):
                continue  # An object has come where a list was expected, and its fields are no keys.
            elif not isinstance(match.value, list):
                # Text such as 1e5 or 007 is a key as it stands, though it also reads as JSON.
                is_whole_number = match.value is inside and type(inside) in (int, float)
                found += finder.keys(match, result if is_whole_number else match.value, asked)
    return found


class _Finder:
    """Finds the objects of one kind, and leaves out what is only an error or an echo."""

    def __init__(
        self, environment: Environment, name: str, tool: Tool, args: Fields, kind: str, echoes: Echoes
    ) -> None:
        self._tool, self._args, self._kind, self._echoes = tool, args, kind, echoes
        self._environment, self._name = environment, name
        self.declared = environment.types.get(kind, UNTYPED)
        self._is_fetch_tool = self.declared.fetch == name
        self._tells_errors_apart = environment.config.tools.fails is not None

    def record(self, match: Match, asked: str | int | None) -> Iterator[Mention]:
        value, field = match.value, self.declared.key
        if not value:
            return
        key = value.get(field or "")
        if asked is not None and self._tool.reads and not self._is_a_record(value, is_key(key)):
            key = None
        elif not is_key(key):
            is_answer = self._tells_more(value) or self._has_state(value) or not self._tool.reads
            key = asked if is_answer and not error_shapes.is_error_object(value, self._args) else None
        elif error_shapes.tells_of_absence(value, self._args):
            key = None
        if key is not None and self._only_repeats(match, key):
            key = None
        record = value if field is None or key is None else value | {field: key}
        was_asked_for = self._tool.reads and None not in (key, asked)
        yield Mention(self._kind, key, match, record, self._is_fetch_tool and was_asked_for, was_asked_for)

    def _is_a_record(self, value: Fields, has_key: bool) -> bool:
        environment = self._environment
        return is_a_record(value, self._args, has_key, environment.fields_used) or has_succeeded(
            environment, self._name, value
        )

    def _only_repeats(self, match: Match, key: str | int) -> bool:
        """A row of a list is an answer even if it holds only the key, and so is what a write gives back."""
        if not self._tool.reads or isinstance(match.parent, list) or not self._echoes.is_argument(key):
            return False
        return not self._tells_more(match.value) and not self._has_state(match.value)

    def _tells_more(self, value: Fields) -> bool:
        """Whether it holds anything but the call's own values, at any depth, and what stands round an empty page."""
        own = {folded_key(str(item)) for _, item in leaves_of(self._args, {})}
        is_a_page = any([] in each.values() for each in objects_in(value))
        news = [
            item
            for name, item in leaves_of(value, {})
            if error_shapes.has_substance({name: item}, {})
            and folded_key(str(item)) not in own
            and not (is_a_page and is_round_a_page(name, item))
        ]
        names = (*_PAYLOADS, plain_name(self._kind), f"{plain_name(self._kind)}s")
        has_no_payload = any(
            item in (None, [], {}) for name, item in value.items() if plain_name(name) in names
        )
        # An envelope may have a label or two, such as a region, where a record has figures or more fields.
        is_envelope = has_no_payload and len(news) <= 2 and not any(type(it) in (int, float) for it in news)
        return bool(news) and not is_envelope

    def _has_state(self, record: Fields) -> bool:
        """A record may hold only fields that errors have too, such as `status` or `total`."""
        own = (
            record.get(name)
            for name in ("status", "state", "total", "title", "description", "type", "text", "code")
        )
        return any(item and item not in ("ok", "success", 200, "invalid") for item in own)

    def keys(self, match: Match, value: Any, asked: str | int | None) -> Iterator[Mention]:
        pattern = self.declared.pattern
        is_searched = pattern is not None and isinstance(value, str)
        for key in (found[0] for found in re.finditer(pattern or "", value)) if is_searched else (value,):
            if is_key(key) and not self._is_echo(match, key, key != value or match.parent is None, asked):
                yield Mention(self._kind, key, match)

    def _is_key_name(self, name: object) -> bool:
        plain = str(name).replace("_", "").lower()
        return name == self.declared.key or plain == f"{self._kind.replace('_', '').lower()}id"

    def _is_echo(self, match: Match, key: str | int, is_prose: bool, asked: str | int | None) -> bool:
        is_key_field = not is_prose and self._is_key_name(match.place)
        if not (self._echoes.is_in_arguments(key) if is_prose else self._echoes.is_argument(key)):
            return not is_key_field and self._echoes.was_saved(key)
        if not self._tool.reads:
            return not self._names_new_object(key)
        if is_prose:
            is_asked = self._is_fetch_tool and self._tells_errors_apart and str(key) == str(asked)
            return not is_asked or bool(_DENIES.search(str(match.value).partition(str(key))[0]))
        if isinstance(match.parent, list):
            return self._echoes.was_saved(key)
        return (
            not self._tells_more(match.parent)
            or tells_of_trouble(match.parent, self._args)
            or error_shapes.tells_of_absence(match.parent, self._args)
            or not (is_key_field or match.place not in self._args)
        )

    def _names_new_object(self, key: str | int) -> bool:
        """A write that succeeds may have made an object under the name that it was given for it."""
        return any(
            value == key
            and (
                self._is_key_name(name) or name in ("id", "key", "name") or self._kind.lower() in name.lower()
            )
            for name, value in self._args.items()
        )
