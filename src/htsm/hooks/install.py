"""Registering htsm with a coding agent, inside the settings that a project already has, and undoing that."""

import contextlib
import os
import re
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

from htsm.continuity.surface import SurfaceFile
from htsm.errors import HtsmError, UsageError
from htsm.hooks import settings
from htsm.hooks.agents import AGENTS, Agent
from htsm.hooks.documents import Unusable, edited, read
from htsm.hooks.program import NO_EXTRA, find_program, has_extra
from htsm.hooks.settings import Choices
from htsm.text import listed

BEGIN, _END = "<!-- htsm:begin -->", "<!-- htsm:end -->"
_BLOCK = re.compile(f"^{BEGIN}.*?^{_END}", re.DOTALL | re.MULTILINE)
_GUIDANCE = f"""{BEGIN}
## Task state (htsm)

Your context can be cut at any time. Only what you record with the `htsm` MCP tools is sure to survive.

- With no re-entry packet in view, call `rehydrate` with `peek`. If a packet says to `reorient`, do that first.
- Record the objective, decisions and rejected paths with `map`. Never retry a rejected path.
- After each step, call `checkpoint` with what you found, the subgoal and the next action.
- Run `verify` after your last edit and before you close a subgoal. Call `finish` when the objective is reached.
{_END}"""

_Changes = list[tuple[str, Callable[[str], str]]]


def install(home: Path, name: str, choices: Choices) -> list[str]:
    """Set an agent up in `home`, and return lines for the user. If one file is unusable, none is changed."""
    if name not in AGENTS:
        raise UsageError(f"There is no agent {name!r}. Choose {listed(AGENTS, 'or')}.")
    agent, program = AGENTS[name], find_program()
    if choices.strict and not agent.edits:
        raise UsageError("--strict is for claude-code and codex. Leave it out.")
    server, hooks = (
        partial(add, agent, program, choices) for add in (settings.add_server, settings.add_hooks)
    )
    changes: _Changes = [
        (agent.server_file, partial(edited, agent.server_file, server)),
        (agent.hooks_file, partial(edited, agent.hooks_file, hooks)),
        (guidance_file(home, agent), _with_guidance),
    ]
    lines = _apply(home, changes)
    if program != ["htsm"]:
        lines.append(
            "htsm is not on the PATH outside its environment, so new settings name it by its full path. "
            "For settings that work on any computer, install it with pipx or uv tool first."
        )
    if not choices.allow_checks:
        lines.append("The agent asks you before it runs a check. For unattended runs, add --allow-checks.")
    return [*lines, *[NO_EXTRA] * (not has_extra()), agent.closing]


def uninstall(home: Path, agents: list[Agent]) -> list[str]:
    changes: _Changes = []
    # One agent's guidance is often a link to another's.
    staying = (it for it in AGENTS.values() if it not in agents and is_set_up(home, it))
    in_use = {os.path.realpath(home / guidance_file(home, it)) for it in staying}
    for agent in agents:
        changes += [
            (agent.server_file, partial(edited, agent.server_file, partial(settings.remove_server, agent))),
            (agent.hooks_file, partial(edited, agent.hooks_file, settings.remove_hooks)),
            *(
                (name, _without_guidance)
                for name in agent.guidance_files
                if os.path.realpath(home / name) not in in_use
            ),
        ]
    lines = _apply(home, [change for change in changes if mentions_htsm(home / change[0])])
    lines = [line for line in lines if not line.startswith("Kept")]
    for name in (agent.hooks_file for agent in agents if mentions_htsm(home / agent.hooks_file)):
        lines += [
            f"A {event} hook in {name} runs more than htsm, so take htsm out of it yourself: {hook['command']}"
            for event, _, hook in settings.our_hooks(read(name, SurfaceFile(home, name).text()))
        ]
    return lines


def is_set_up(home: Path, agent: Agent) -> bool:
    """Even in part."""
    return any(mentions_htsm(home / name) for name in (agent.server_file, agent.hooks_file))


def mentions_htsm(path: Path) -> bool:
    """A file that does not is none of htsm's business, even if it cannot be parsed."""
    return path.is_file() and b"htsm" in SurfaceFile(path.parent, path.name).data().replace(b"\0", b"")


def guidance_file(home: Path, agent: Agent) -> str:
    return next((name for name in agent.guidance_files if (home / name).exists()), agent.guidance_files[0])


def _apply(home: Path, changes: _Changes) -> list[str]:
    def all_for(name: str, text: str) -> str:
        return reduce(lambda text, change: change(text), (it for each, it in changes if each == name), text)

    files = [SurfaceFile(home, name) for name in dict(changes)]
    for file in files:
        try:
            all_for(file.name, file.text())
        except Unusable as error:
            text = f"{file.name}: {error}. No settings were changed; mend the file and run this again."
            raise HtsmError(text, "bad_settings") from None
    lines = []
    for file in files:
        verb = "Updated" if file.path.exists() else "Created"
        if not file.edit(partial(all_for, file.name)):
            verb = "Kept"
        elif not file.data() and not file.path.is_symlink():
            verb = "Removed"
            file.path.unlink()
            with contextlib.suppress(OSError):
                if file.path.parent != home:
                    file.path.parent.rmdir()
        lines.append(f"{verb} {file.name}")
    return lines


def _check_guidance(text: str) -> None:
    if text.count(BEGIN) != len(_BLOCK.findall(text)):
        raise Unusable(f"each {BEGIN} needs its {_END}, both at the start of a line")


def _with_guidance(text: str) -> str:
    _check_guidance(text)
    if BEGIN in text:
        return _BLOCK.sub(lambda _: _GUIDANCE, text)
    return f"{text}\n{_GUIDANCE}\n" if text else f"{_GUIDANCE}\n"


def _without_guidance(text: str) -> str:
    _check_guidance(text)
    return re.sub(f"(?:^\n)?{_BLOCK.pattern}\n", "", text, flags=_BLOCK.flags)
