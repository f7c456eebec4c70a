"""Coding agents: setting one up to use a machine, and answering its hooks.

A *hook* is a command that Claude Code runs when something happens in a session, such as its start or the
compaction of its context. htsm uses hooks to save the *packet*, a summary of the task's state, before the context
is cleared, and to hand it back afterwards (see `continuity`). Start with `events`, then `install`.

Answering hooks, for `htsm hook`:
    events      what each event does, and what the agent is told
    briefing    the packet, cut to the length that the agent will be shown

Setting an agent up, for `htsm init --agent`:
    install     which files are changed for each agent
    settings    adding htsm to the text of each settings file
    program     how those files name the htsm command
"""

EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
"""Claude Code's tools that change files."""
