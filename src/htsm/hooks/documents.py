"""Changing a settings file, in JSON or TOML, and leaving the rest of it as it was."""

import contextlib
import copy
import json
import re
from collections.abc import Callable, MutableMapping
from typing import Any, TypeVar

from htsm.environment.json_text import JsonText
from htsm.environment.problems import Unreadable

_T = TypeVar("_T")
Table = MutableMapping[str, Any]


class Unusable(Exception):
    """A file that cannot be changed without guessing."""


def read(name: str, text: str) -> dict[str, Any]:
    return _read_toml(text) if name.endswith(".toml") else _read_json(text)


def edited(name: str, change: Callable[[Table], None], text: str) -> str:
    """The text with a change made to its content. It is empty if no content is left."""
    before = read(name, text)
    after = copy.deepcopy(before)
    change(after)
    if after == before:
        return text
    if name.endswith(".toml"):
        return _write_toml(after, text)
    indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    return json.dumps(after, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n" if after else ""


def child(parent: Table, key: str, empty: _T) -> _T:
    """The list or table under a key. If there is none, `empty` is put there."""
    if parent.get(key) is None:
        parent[key] = empty
    kind, word = (list, "a list") if isinstance(empty, list) else (dict, "an object")
    if not isinstance(parent[key], kind):
        raise Unusable(f'"{key}" must be {word}')
    part: _T = parent[key]
    return part


def _read_json(text: str) -> dict[str, Any]:
    try:
        document = JsonText(text)
        findings = document.findings
    except Unreadable as error:
        findings = error.findings
    # Refuse even what the reader forgives, because writing the file back would drop a comment or a repeated key.
    if findings:
        raise Unusable(f"line {findings[0].line or 1}: {findings[0].text}")
    if not isinstance(document.value, dict):
        raise Unusable("it must hold one JSON object")
    return document.value


def _read_toml(text: str) -> dict[str, Any]:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise Unusable(f"it is not TOML ({error})") from None


def _write_toml(wanted: dict[str, Any], like: str) -> str:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    def make_equal(table: Table, values: Table, depth: int, inline_from: int) -> None:
        for key in [key for key in table if key not in values]:
            del table[key]
        for key, value in values.items():
            if isinstance(value, dict):
                if key not in table:
                    table[key] = tomlkit.inline_table() if depth >= inline_from else tomlkit.table(depth == 0)
                make_equal(table[key], value, depth + 1, inline_from)
            elif table.get(key) != value:
                table[key] = value

    # Try a [table], then an inline one, and read each back. In a file that uses dotted keys, a new heading
    # would take over the keys below it.
    for inline_from in (2, 1):
        document = tomlkit.parse(like)
        with contextlib.suppress(TOMLKitError, ValueError):
            make_equal(document, wanted, 0, inline_from)
            if tomlkit.parse(written := tomlkit.dumps(document)).unwrap() == wanted:
                return written.strip("\n") + "\n" if written.strip() else ""
    raise Unusable("its servers must be written as tables, such as [mcp_servers.NAME]")
