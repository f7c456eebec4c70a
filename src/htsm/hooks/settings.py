"""The settings files of Claude Code and Codex: each function takes a file's text and adds htsm to it.

An entry for htsm that is already there stays as its user left it, unless its command no longer exists.
"""

import contextlib
import copy
import json
import re
import shlex
from collections.abc import Iterator, MutableMapping
from typing import Any, TypeVar

from htsm.environment.json_text import JsonText
from htsm.environment.problems import Unreadable
from htsm.hooks import EDIT_TOOLS
from htsm.hooks.program import cannot_start, first_word

_T = TypeVar("_T")
_Table = MutableMapping[str, Any]
_OUR_HOOK = re.compile(r"""(?:^|[\s/\\'"])htsm(?:\.exe)?['"]? hook(?=\s|$)""", re.IGNORECASE)
_EVENTS = ("PreCompact", "SessionStart", "UserPromptSubmit")
_CODEX_TIMEOUT = 900
"""Codex gives a tool 60 seconds, which is too few for a check or a wait for mail."""


class Unusable(Exception):
    """A file that cannot be added to without guessing."""


def with_claude_server(program: list[str], text: str) -> str:
    before = _read_json(text)
    after = copy.deepcopy(before)
    _register(_child(_child(after, "mcpServers", {}), "htsm", {"type": "stdio"}), program)
    return text if after == before else _write_json(after, text)


def with_claude_hooks(program: list[str], strict: bool, text: str) -> str:
    before = _read_json(text)
    after = copy.deepcopy(before)
    hooks: dict[str, Any] = _child(after, "hooks", {})
    command = shlex.join([*program, "hook"])
    for event in (*_EVENTS, "PreToolUse"):
        groups: list[Any] = _child(hooks, event, []) if strict or event in (*_EVENTS, *hooks) else []
        ours = list(_our_hooks(groups))
        for hook in ours:
            if cannot_start(first_word(hook["command"])):
                hook["command"] = command + _OUR_HOOK.split(hook["command"])[-1]
        if not ours and (strict or event in _EVENTS):
            matcher = {} if event in _EVENTS else {"matcher": "|".join(EDIT_TOOLS)}
            groups.append(matcher | {"hooks": [{"type": "command", "command": command}]})
    return text if after == before else _write_json(after, text)


def with_codex_server(program: list[str], text: str) -> str:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        wanted = tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise Unusable(f"it is not TOML ({error})") from None
    _register_with_codex(wanted, {}, {}, program)
    # Try a [table], then an inline one, and read each back. In a file that uses dotted keys, a new heading
    # would take over the keys below it.
    for entry in (tomlkit.table(), tomlkit.inline_table()):
        document = tomlkit.parse(text)
        with contextlib.suppress(TOMLKitError, ValueError):
            _register_with_codex(document, tomlkit.table(is_super_table=True), entry, program)
            if tomlkit.parse(written := tomlkit.dumps(document)).unwrap() == wanted:
                return written
    raise Unusable("its servers must be written as tables, such as [mcp_servers.NAME]")


def _register_with_codex(document: _Table, servers: _Table, entry: _Table, program: list[str]) -> None:
    entry["tool_timeout_sec"] = _CODEX_TIMEOUT
    _register(_child(_child(document, "mcp_servers", servers), "htsm", entry), program)


def _register(server: _Table, program: list[str]) -> None:
    if "url" not in server and cannot_start(server.get("command")):
        old = server.get("args")
        options = old[old.index("mcp") + 1 :] if isinstance(old, list) and "mcp" in old else []
        server["command"] = program[0]
        server["args"] = [*program[1:], "mcp", *options]


def _our_hooks(groups: list[Any]) -> Iterator[dict[str, Any]]:
    for group in groups:
        hooks = group.get("hooks") if isinstance(group, dict) else None
        for hook in hooks if isinstance(hooks, list) else ():
            if isinstance(hook, dict) and _OUR_HOOK.search(str(hook.get("command"))):
                yield hook


def _child(parent: _Table, key: str, empty: _T) -> _T:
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


def _write_json(value: dict[str, Any], like: str) -> str:
    indent = re.search(r'^[ \t]+(?=")', like, re.MULTILINE)
    return json.dumps(value, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
