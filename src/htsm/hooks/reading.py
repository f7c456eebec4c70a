"""Reading a hook's event, and finding the project and the session that it belongs to.

An agent waits for a hook before each edit, so this and `quick` import next to nothing.
"""

import json
import os
import re
from collections.abc import Callable

REMINDER = "htsm: there is work that is not recorded"
_GEMINI_NAMES = {
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
}
_MARKS_OF_A_MACHINE = (
    ".htsm/journal.db",
    *(f"state-machine-environment.{end}" for end in ("json", "yaml", "yml")),
)


class Event:
    def __init__(self, data: bytes, agent: str = "claude-code") -> None:
        """Raises ValueError if the data is no event."""
        try:
            fields = json.loads(data)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(fields, dict) or not isinstance(fields.get("hook_event_name"), str):
            raise ValueError("it has no hook_event_name")
        self._fields: dict[str, object] = fields
        self.agent, self.data = agent, data
        self.response = fields.get("tool_response")
        self.own_name = self.text("hook_event_name")
        self.name = _GEMINI_NAMES.get(self.own_name, self.own_name)
        """As Claude Code calls it."""
        self.cwd, self.tool = self.text("cwd"), self.text("tool_name")
        if isinstance(server := fields.get("mcp_context"), dict):
            self.tool = f"mcp__{server.get('server_name')}__{server.get('tool_name')}"
        self.tool_input: dict[str, object] = (
            given if isinstance(given := fields.get("tool_input"), dict) else {}
        )
        self.is_planning = self.text("permission_mode") == "plan"
        self.follows_reminder = fields.get("stop_hook_active") is True

    def text(self, field: str) -> str:
        value = self._fields.get(field)
        return value if isinstance(value, str) else ""

    @property
    def prompt(self) -> str | None:
        """What the user wrote. None if the client itself submitted the prompt."""
        text = self.text("prompt").strip()
        if text.startswith("<hook_context>"):
            text = text.partition("</hook_context>")[2].strip()
        return None if text.startswith(("<task-notification>", "<hook_prompt", REMINDER)) else text

    @property
    def session(self) -> str | None:
        """None is the default session. Gemini CLI has no hook that could tell the server of another."""
        if not self.text("session_id") or self.agent == "gemini":
            return None
        names = (self.text("session_id"), self.text("agent_id"))
        return "/".join(re.sub(r"[^!-.0-~]", "_", name[:100]) for name in names if name)

    @property
    def thread(self) -> str:
        """For the gate. A subagent shares its parent's, and so its marks and what its user said."""
        return "session-" + re.sub(r"[^!-.0-~]", "_", self.text("session_id")[:100])

    def starts(self) -> list[str]:
        return project_starts(self.cwd, self.agent)


def project_starts(cwd: str = "", agent: str = "claude-code") -> list[str]:
    """Where to look for the machine: from the project's folder first, since an agent wanders out of it."""
    project = os.environ.get("CLAUDE_PROJECT_DIR") if agent != "codex" else None
    return [os.path.abspath(start) for start in (project, cwd or ".") if start]


def nearest_machine(starts: list[str], also: Callable[[str], bool] = lambda _: False) -> str | None:
    for folder in starts:
        below = None
        while folder != below:
            if any(os.path.exists(os.path.join(folder, mark)) for mark in _MARKS_OF_A_MACHINE) or also(
                folder
            ):
                return folder
            below, folder = folder, os.path.dirname(folder)
    return None
