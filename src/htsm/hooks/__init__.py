"""Coding agents: setting one up to use a machine, and answering its hooks.

A *hook* is a command that a coding agent runs when something happens in a session, such as its start or the
compaction of its context. htsm uses hooks to hand the agent the *packet*, a summary of the task's state, whenever
its context is empty (see `continuity`). Start with `events`, then `install`.

Answering hooks, for `htsm hook`:
    reading     an event, and the project and session that it belongs to
    quick       the answers that need no journal
    events      what each other event does, and what the agent is told
    briefing    the packet, cut to the length that the agent will be shown
    guard/      the gate in front of the agent's own tools

Setting an agent up, for `htsm init --agent` and `htsm doctor`:
    agents      which files and hooks each agent has
    install     changing those files, and undoing that
    settings    adding htsm to each file's content, and taking it out
    documents   editing JSON and TOML
    program     how those files name the htsm command
    doctor      finding what is wrong with a set-up
"""

EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
"""Claude Code's tools that change files."""
PATCH_TOOL = "apply_patch"
"""Codex's."""
OWN_TOOLS = "mcp__htsm__"
"""How the names of the server's tools begin in an event."""
TAGGED = f"{OWN_TOOLS}.*"
"""The matcher of the hook that tells the server which session each call is from."""
GUARD = "--guard"
"""The option of the hooks that guard the agent's own tools."""


def patched_files(patch: str) -> list[str]:
    """Those that a patch in Codex's form adds, changes, moves or deletes."""
    heads = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
    return [line.partition(":")[2].strip() for line in patch.split("\n") if line.lstrip().startswith(heads)]
