"""A refusal or a question, as each client wants it."""

import json

from htsm.hooks.reading import Event

_LONGEST = 1500
"""Characters. Codex takes 10,000 bytes, and JSON may need six for one."""


def decision(event: Event, word: str, reason: str) -> str:
    """`word` is `deny` or `ask`."""
    if len(reason) > _LONGEST:
        reason = f"{reason[: _LONGEST // 2]} … {reason[-_LONGEST // 2 :]}"
    if event.agent == "gemini":
        return json.dumps({"decision": word, "reason": reason})
    output = {"hookEventName": event.own_name, "permissionDecision": word, "permissionDecisionReason": reason}
    return json.dumps({"hookSpecificOutput": output})


def obeys_ask(event: Event) -> bool:
    """Codex runs the tool all the same, and the other modes are for running with nobody there."""
    return event.agent == "claude-code" and event.text("permission_mode") in (
        "default",
        "acceptEdits",
        "plan",
    )


def in_place_of_result(event: Event, text: str) -> str:
    if event.agent != "claude-code":
        return json.dumps({"decision": "deny" if event.agent == "gemini" else "block", "reason": text})
    key = "updatedMCPToolOutput" if event.tool.startswith("mcp__") else "updatedToolOutput"
    return json.dumps({"hookSpecificOutput": {"hookEventName": event.own_name, key: text}})


def failure(event: Event, error: Exception) -> str:
    """A client runs the tool when its hook fails, so a failure has to be given as an answer."""
    cause = f"{str(error).rstrip('.') or type(error).__name__}. Tell your user, who can run htsm doctor."
    if event.name == "PreToolUse":
        return decision(event, "deny", f"Not run: htsm could not judge this call: {cause}")
    if event.name == "PostToolUse":
        return in_place_of_result(event, f"The call ran, but htsm could not judge its result: {cause}")
    return json.dumps({"systemMessage": f"htsm's guard failed: {cause}"})
