"""What a coding agent's call would do, for rules to read."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from msgspec.structs import replace

from htsm.accepted import state_folder
from htsm.continuity.evidence import EvidenceFile
from htsm.continuity.map import MapFile
from htsm.continuity.proof import unproven
from htsm.continuity.surface import Layout, SurfaceError
from htsm.continuity.worktree import WorkTree
from htsm.core.calls.agent_facts import AgentCall, AgentFacts, Check, resolved
from htsm.environment.definition import FILE_NAMES, Environment
from htsm.environment.expressions.guard_syntax import lets_used, references
from htsm.environment.expressions.guards import GuardError, value_of
from htsm.environment.expressions.templates import placeholders
from htsm.hooks import PATCH_TOOL, patched_files
from htsm.hooks.agents import AGENTS
from htsm.shell.effects import Effects, effects_of
from htsm.shell.manifests import listed
from htsm.tool_groups import group_of
from htsm.wire.message import Fields

_SETTINGS = (
    *(name for agent in AGENTS.values() for name in (agent.server_file, agent.hooks_file)),
    ".claude/settings.local.json",
)
_CLIENTS_FOLDERS = ("~/.claude/plans", "~/.claude/projects", "~/.gemini/tmp")
"""Where a client has its agent keep plans and memories."""
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "absolute_path", "dir_path", "paths", "include")


def facts_of(layout: Layout, tool: str, args: Fields, folder: str) -> AgentFacts:
    """All but the checks. `folder` is the one that the agent is in."""
    checkouts = _checkouts(layout.home)
    folder = resolved(_text(args, "workdir", "dir_path") if group_of(tool) == "@shell" else "", folder)
    top = max((it for it in checkouts if _is_under(folder, it)), key=len, default=checkouts[0])
    effects = _effects(tool, args, folder, top)
    removed = [_link_itself(path) for path in effects.removed]
    paths, reads = (*_both_ends(effects.written), *removed), _both_ends(effects.read)
    folders = [*checkouts, tempfile.gettempdir(), "/tmp", *_CLIENTS_FOLDERS]
    return AgentFacts(
        resolved(effects.pushes_from or "", folder) if effects.pushes_from else folder, top,
        tuple(dict.fromkeys(resolved(it, folder) for it in folders)), tuple(map(tuple, effects.commands)),
        reads if group_of(tool) == "@read" else paths, reads, _own_files(layout, checkouts, paths, removed),
        tuple(dict.fromkeys(effects.packages)), tuple(listed(effects.packages, top) if effects.packages else ()),
        effects.is_opaque, effects.reaches_network, effects.operates_htsm,
    )  # fmt: skip


def _text(args: Fields, *names: str) -> str:
    return next((value for name in names if isinstance(value := args.get(name), str)), "")


def _effects(tool: str, args: Fields, folder: str, top: str) -> Effects:
    group, effects = group_of(tool), Effects()
    if group == "@shell":
        words = args.get("command")
        line = shlex.join(map(str, words)) if isinstance(words, list) else _text(args, "command", "cmd")
        effects = effects_of(line, folder, top)
        effects.is_opaque |= tool == "PowerShell"
        if any(words[0] == PATCH_TOOL for words in effects.commands):
            effects.written += [os.path.join(folder, name) for name in patched_files(line)]
    elif group in ("@edit", "@read"):
        values = (args.get(name) for name in _PATH_ARGUMENTS)
        names = [
            it
            for each in values
            for it in (each if isinstance(each, list) else [each])
            if isinstance(it, str)
        ]
        names += patched_files(_text(args, "command", "input", "patch")) if tool == PATCH_TOOL else []
        paths = (os.path.join(folder, os.path.expanduser(name)) for name in names)
        (effects.written if group == "@edit" else effects.read).extend(paths)
    effects.reaches_network |= group == "@web"
    return effects


def _checkouts(home: Path) -> list[str]:
    """The top of the project, then those of its other worktrees. This reads git's files, which is quicker than git."""
    top = next((it for it in (home, *home.parents) if (it / ".git").exists()), home)
    tops, private = [top], top / ".git"
    with contextlib.suppress(OSError, ValueError):
        if private.is_file():
            own = top / private.read_text("utf-8").removeprefix("gitdir:").strip()
            private = own / (own / "commondir").read_text("utf-8").strip()
        for file in private.glob("worktrees/*/gitdir"):
            tops.append((file.parent / file.read_text("utf-8").strip()).parent)
    return [resolved(str(each), ".") for each in tops]


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _link_itself(path: str) -> str:
    folder, name = os.path.split(path)
    return resolved(path, ".") if name in ("", ".", "..") else f"{resolved(folder, '.').rstrip('/')}/{name}"


def _both_ends(paths: Iterable[str]) -> tuple[str, ...]:
    """A link called .env is a secret whatever it leads to."""
    return tuple(dict.fromkeys(end for path in paths for end in (resolved(path, "."), _link_itself(path))))


def _own_files(
    layout: Layout, checkouts: list[str], paths: tuple[str, ...], removed: list[str]
) -> tuple[str, ...]:
    if not paths:
        return ()
    home, surfaces = resolved(str(layout.home), "."), [layout.paths["evidence"], layout.paths["map"]]
    own = [resolved(name, home) for name in (".htsm", *FILE_NAMES, *_SETTINGS, *surfaces, state_folder())]
    own += [resolved(f"~/{name}", home) for name in _SETTINGS]
    inside = os.path.relpath(home, checkouts[0])
    copies = [f"{top}/{inside}/{name}" for top in checkouts[1:] for name in (*FILE_NAMES, *_SETTINGS)]
    # Some file systems ignore case.
    found = [
        file
        for file in (*own, *(resolved(it, home) for it in copies))
        if any(_is_under(path.lower(), file.lower()) for path in paths)
        or (file in own and any(_is_under(file, path) for path in removed) and os.path.exists(file))
    ]
    if (map_file := resolved(layout.paths["map"], home)) in found and not _is_readable(layout):
        found.remove(map_file)  # No command can mend it.
    return tuple(dict.fromkeys(found))


def _is_readable(layout: Layout) -> bool:
    try:
        MapFile(layout).read()
    except SurfaceError:
        return False
    return True


def with_checks(facts: AgentFacts, layout: Layout) -> AgentFacts:
    failing = unproven(EvidenceFile(layout).load(), WorkTree(layout, Path(facts.folder)))
    return replace(facts, checks={name: Check(name not in failing) for name in layout.config.checks})


class _MayNeedChecks(Exception):
    pass


class _Trial(AgentCall):
    """A world for expressions that gives up at the first question which only the checks or the journal can answer."""

    def value(self, name: str) -> Any:
        return self._give_up() if name == "checks" else super().value(name)

    def _give_up(self, *_: object) -> NoReturn:
        raise _MayNeedChecks

    fields = history = said = marked = _give_up
    now = property(_give_up)
    agent = property(lambda self: self)


def may_need_checks(environment: Environment, tool: str, args: Fields, context: Fields) -> bool:
    """False if no rule would come as far as `checks`, as most calls are no push."""
    entry, trial = environment.entry_for(tool), _Trial(context)
    if entry is None:
        return False
    others = [text for _, limit in environment.limits_of(tool) for text in limit.expressions.values()]
    asked = [re.split(r"\W", name)[0] for name in placeholders(entry.confirmation.ask)]
    for text in (*entry.guards.values(), *others, *(name for name in asked if name in entry.let)):
        if any(references(it, ("checks",)) for it in (text, *dict(lets_used(text, entry.lets)).values())):
            try:
                value_of(text, {"args": args, "context": context}, trial, entry.lets)
            except (_MayNeedChecks, GuardError):
                return True
    return False
