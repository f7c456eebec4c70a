"""The answers to hooks that need no journal, which are most of them."""

import json

from htsm.continuity import working_marks
from htsm.hooks import EDIT_TOOLS, OWN_TOOLS, PATCH_TOOL
from htsm.hooks.reading import Event

HARMLESS = frozenset(
    {"map", "subgoal", "next", "checkpoint", "finish", "scratch", "plan", "system", "evidence", "output"}
    | {"audit", "cut", "compact", "rehydrate", "reorient"}
)
"""The tools that touch nothing but the surfaces and the journal. Nobody is asked before they run."""


def answer(event: Event, home: str | None, allow_checks: bool = False) -> str | None:
    """The text for standard output, or None if the machine must be opened to know it."""
    if event.name == "PreToolUse" and event.tool.startswith(OWN_TOOLS):
        return _tag(event, allow_checks)
    # The hook may be in a user's own settings, and so run in projects that have no machine.
    if home is None:
        return ""
    if event.name == "PreToolUse":
        # In plan mode the agent cannot call reorient, and all that it may write is its plan.
        is_guarded = event.tool in (*EDIT_TOOLS, PATCH_TOOL) and not event.is_planning
        return None if is_guarded and not working_marks.exists(home, event.session) else ""
    if event.name == "SubagentStart":
        return None
    if event.text("agent_id"):
        # A subagent has no user, and may have no tool to reorient with. So it is only ever handed the packet.
        return None if event.name == "SessionStart" and event.session else ""
    if event.name == "UserPromptSubmit":
        is_idle = event.prompt is None or (not event.prompt and working_marks.exists(home, event.session))
        return "" if is_idle else None
    if event.name == "Stop":
        return "" if event.follows_reminder or event.is_planning else None
    return None if event.name in ("SessionStart", "SessionEnd", "PreCompact") else ""


def _tag(event: Event, allow_checks: bool) -> str:
    """Tell the server which session a call is from, and which folder that session is in."""
    if (session := event.session) is None:
        return ""
    caller = {"session": session, "folder": event.cwd}
    output = {"hookEventName": event.name, "updatedInput": event.tool_input | {"_caller": caller}}
    tool = event.tool.removeprefix(OWN_TOOLS)
    # Codex takes new arguments only along with "allow", and then still asks as it would have.
    if event.agent == "codex" or tool in HARMLESS or (allow_checks and tool == "verify"):
        output["permissionDecision"] = "allow"
    return json.dumps({"hookSpecificOutput": output})
