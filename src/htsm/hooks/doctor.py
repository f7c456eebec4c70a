"""Finding what is wrong with a coding agent's set-up. It reads the settings, and runs nothing that they name."""

from collections.abc import Iterator
from pathlib import Path

from htsm.accepted import Accepted
from htsm.continuity.surface import SurfaceError, SurfaceFile
from htsm.environment.definition import Environment
from htsm.hooks import TAGGED, documents, settings
from htsm.hooks.agents import Agent
from htsm.hooks.install import BEGIN, guidance_file
from htsm.hooks.program import NO_EXTRA, cannot_start, find_program, first_word, has_extra, is_another_htsm
from htsm.text import listed
from htsm.tool_groups import GROUPS, fits


def _unenforced(
    agent: Agent, rules: Environment, guards: list[tuple[str, documents.Table, documents.Table]]
) -> Iterator[str]:
    own = [
        tool
        for tools in GROUPS.values()
        for tool in tools
        if tool[0].isupper() or "@" in "".join(rules.tools)
    ]
    names = [it for it in rules.tools if it.startswith("mcp__") or any(fits(it, tool) for tool in own)]
    seeing_all = {event for event, group, _ in guards if group.get("matcher") in (None, "", "*", ".*")}
    if names and (absent := [event for event in agent.guard_events if event not in seeing_all]):
        yield (
            f"The rules for {listed(names)} are not enforced, since {agent.hooks_file} has no hook that guards every "
            f"tool at {listed(absent)}. Run htsm init --agent {agent.name} --guard."
        )


def problems(home: Path, agent: Agent, rules: Environment) -> Iterator[str]:
    """Each with its remedy."""
    again = f"Run htsm init --agent {agent.name}."
    content = {}
    for name in (agent.server_file, agent.hooks_file):
        try:
            content[name] = documents.read(name, SurfaceFile(home, name).text())
        except (documents.Unusable, SurfaceError) as error:
            yield f"{name} cannot be read: {error}. Mend it."
            return
    server, hooks = settings.server_of(agent, content[agent.server_file]), content[agent.hooks_file]
    if server is None:
        yield f"{agent.server_file} has no htsm server. {again}"
    elif "url" not in server and cannot_start(server.get("command")):
        yield f"{agent.server_file} starts {server.get('command')}, which is not on this computer. {again}"
    if not has_extra():
        yield NO_EXTRA
    ours, guards = list(settings.our_hooks(hooks)), list(settings.our_hooks(hooks, guarding=True))
    yield from _unenforced(agent, rules, guards)
    if guards and Accepted(home).file is None:
        yield "You have not accepted this project's rules. The first hook will take them as they are. Run htsm trust."
    for program in dict.fromkeys(first_word(hook["command"]) for _, _, hook in (*ours, *guards)):
        if cannot_start(program):
            yield f"{agent.hooks_file} runs {program}, which is not on this computer. {again}"
    named = [server.get("command") if server else None, *(first_word(hook["command"]) for _, _, hook in ours)]
    for other in dict.fromkeys(it for it in named if is_another_htsm(it, find_program())):
        yield f"The settings run {other}, which is not this htsm. Two versions cannot share a machine. {again}"
    if absent := [event for event in agent.events if event not in {event for event, _, _ in ours}]:
        yield f"{agent.hooks_file} has no htsm hook for {listed(absent)}. {again}"
    if agent.edits and not any(TAGGED in str(group.get("matcher")) for _, group, _ in ours):
        yield f"No hook tells the server which session a call is from, so the agent cannot reorient. {again}"
    if hooks.get("disableAllHooks"):
        yield f"{agent.hooks_file} has disableAllHooks, so the agent gets no packet. Remove that."
    if BEGIN.encode() not in SurfaceFile(home, guidance_file(home, agent)).data().replace(b"\0", b""):
        yield f"{guidance_file(home, agent)} does not tell the agent about htsm. {again}"
