"""Adding htsm's server and hooks to the content of a settings file, and taking them out.

An entry for htsm that is already there stays as its user left it, unless its command no longer exists or is
another installation of htsm.
"""

import json
import re
import shlex
import shutil
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from htsm.hooks import GUARD, TAGGED
from htsm.hooks.agents import Agent
from htsm.hooks.documents import Table, child
from htsm.hooks.program import cannot_start, first_word, is_another_htsm, is_one_command

_OUR_HOOK = re.compile(r"""(?:^|[\s/\\'"])htsm(?:\.exe)?['"]? hook(?=\s|$)""", re.IGNORECASE)
_VARIABLES = re.compile(r"""(?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])* +)+""")
_MISSING = "htsm is set up for this project, but was not found on this computer, so no task state is kept."
_ALLOW_CHECKS = "--allow-checks"
_LONGEST_CALL = 900
"""Seconds. Codex would give a tool 60, which is too few for a check or a wait for mail."""
_CODEX_GRACE = ("mcp_optional_startup_grace_ms", 10_000)
"""Without this, `codex exec` begins before the server is up. `required` would instead keep Codex from starting at
all where htsm is missing."""


class Choices(Struct, frozen=True):
    strict: bool = False
    allow_checks: bool = False
    tools: str | None = None
    """None leaves a server that is there as it is, and gives a new one the continuity tools."""
    guard: bool = False


def add_server(agent: Agent, program: list[str], choices: Choices, document: Table) -> None:
    servers: Table = child(document, agent.servers_key, {})
    is_new = servers.get("htsm") is None
    usual: dict[str, Table] = {
        "claude-code": {"type": "stdio", "alwaysLoad": True},
        "codex": {"tool_timeout_sec": _LONGEST_CALL},
        "gemini": {"timeout": 1000 * _LONGEST_CALL},
    }
    server = child(servers, "htsm", usual[agent.name])
    if "url" not in server and _is_wrong(server.get("command"), program):
        old = server.get("args")
        options = old[old.index("mcp") + 1 :] if isinstance(old, list) and "mcp" in old else []
        server["command"] = program[0]
        server["args"] = [*program[1:], "mcp", *options]
    if agent.name == "codex":
        document.setdefault(*_CODEX_GRACE)
    if is_new or choices.tools:
        variables: Table = child(server, "env", {})
        variables["HTSM_TOOLS"] = choices.tools or "continuity"
    if choices.allow_checks and agent.name == "codex":
        verify: Table = child(child(server, "tools", {}), "verify", {})
        verify["approval_mode"] = "approve"
    elif choices.allow_checks and agent.name == "gemini":
        server["trust"] = True


def remove_server(agent: Agent, document: Table) -> None:
    if server_of(agent, document) is not None:
        del document[agent.servers_key]["htsm"]
        _drop_if_empty(document, agent.servers_key)
        if _CODEX_GRACE in document.items():
            del document[_CODEX_GRACE[0]]


def server_of(agent: Agent, document: Table) -> Table | None:
    servers = document.get(agent.servers_key)
    server = servers.get("htsm") if isinstance(servers, dict) else None
    return server if isinstance(server, dict) else None


def add_hooks(agent: Agent, program: list[str], choices: Choices, document: Table) -> None:
    hooks: Table = child(document, "hooks", {})
    for _, _, hook in (*our_hooks(document), *our_hooks(document, guarding=True)):
        line = hook["command"]
        if is_one_command(line) and _is_wrong(first_word(line), program):
            variables = found[0] if (found := _VARIABLES.match(line)) else ""
            hook["command"] = variables + shlex.join([*program, "hook"]) + _OUR_HOOK.split(line)[-1]
    command = shlex.join([*program, "hook", *agent.hook_options])
    for event in agent.events:
        groups: list[Any] = child(hooks, event, [])
        if not any(our_hooks(document, event)):
            groups.append(_group(command))
    if agent.edits:
        _add_tool_hooks(agent, command, choices, document)
    for event in agent.guard_events if choices.guard else ():
        groups = child(hooks, event, [])
        if not any(our_hooks(document, event, guarding=True)):
            groups.append(_group(f"{command} {GUARD}"))
    _explain_absence(document)


def _add_tool_hooks(agent: Agent, command: str, choices: Choices, document: Table) -> None:
    groups: list[Any] = child(document["hooks"], "PreToolUse", [])
    matchers = [str(group.get("matcher")) for _, group, _ in our_hooks(document, "PreToolUse")]
    # Codex has each hook trusted apart. One that denied edits without the one for calls would be a deadlock.
    guards = choices.strict and all(matcher == TAGGED for matcher in matchers)
    if guards and agent.name != "codex":
        groups.append(_group(command, agent.edits))
    if not any(TAGGED in matcher for matcher in matchers):
        groups.append(_group(command, TAGGED))
    for _, group, hook in our_hooks(document, "PreToolUse"):
        if group.get("matcher") == TAGGED and agent.name == "codex":
            group["matcher"] = f"{agent.edits}|{TAGGED}" if guards else TAGGED
        elif group.get("matcher") == TAGGED and choices.allow_checks and _ALLOW_CHECKS not in hook["command"]:
            hook["command"] += f" {_ALLOW_CHECKS}"


def _explain_absence(document: Table) -> None:
    """Add a hook that needs only a shell, for the teammate whose htsm is somewhere else or nowhere."""
    program = first_word(next(our_hooks(document, "SessionStart"))[2]["command"])
    if program is None or set(program) & set("$~") or not shutil.which("sh"):
        return
    text = f"{_MISSING} Install it, then run htsm init --agent here."
    context = {"hookEventName": "SessionStart", "additionalContext": f"{text} Tell your user."}
    said = json.dumps({"systemMessage": text, "hookSpecificOutput": context})
    command = f"command -v {shlex.quote(program)} >/dev/null || echo {shlex.quote(said)}"
    present = [hook for _, _, hook in _hooks(document) if _MISSING in hook["command"]]
    for hook in present:
        hook["command"] = command
    if not present:
        document["hooks"]["SessionStart"].append(_group(command))


def remove_hooks(document: Table) -> None:
    for event, group, hook in list(_hooks(document)):
        line = hook["command"]
        if (_OUR_HOOK.search(line) and is_one_command(line)) or _MISSING in line:
            group["hooks"].remove(hook)
            if not group["hooks"]:
                document["hooks"][event].remove(group)
            _drop_if_empty(document["hooks"], event)
            _drop_if_empty(document, "hooks")


def our_hooks(
    document: Table, event: str | None = None, guarding: bool = False
) -> Iterator[tuple[str, Table, Table]]:
    """Those for task state, or else those of the guard. Each with its event and its group."""
    ours = (it for it in _hooks(document) if event in (None, it[0]) and _OUR_HOOK.search(it[2]["command"]))
    return (it for it in ours if (GUARD in it[2]["command"].split()) == guarding)


def _hooks(document: Table) -> Iterator[tuple[str, Table, Table]]:
    events = document.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group in groups if isinstance(groups, list) else ():
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for hook in hooks if isinstance(hooks, list) else ():
                if isinstance(hook, dict) and isinstance(hook.get("command"), str):
                    yield event, group, hook


def _group(command: str, matcher: str | None = None) -> Table:
    return {**({"matcher": matcher} if matcher else {}), "hooks": [{"type": "command", "command": command}]}


def _is_wrong(command: object, program: list[str]) -> bool:
    return cannot_start(command) or is_another_htsm(command, program)


def _drop_if_empty(parent: Table, key: str) -> None:
    if not parent[key]:
        del parent[key]
