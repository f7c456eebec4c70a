"""The coding agents that htsm can set up: where each keeps its settings, and which hooks it gets."""

from msgspec import Struct

from htsm.hooks import EDIT_TOOLS, PATCH_TOOL


class Agent(Struct, frozen=True):
    name: str
    server_file: str
    servers_key: str
    hooks_file: str
    guidance_files: tuple[str, ...]
    """The first that exists is used."""
    events: tuple[str, ...]
    """Those besides PreToolUse."""
    edits: str | None
    """The matcher for its tools that change files, if it has strict mode and sessions."""
    closing: str
    guard_events: tuple[str, ...]

    @property
    def hook_options(self) -> list[str]:
        return [] if self.name == "claude-code" else ["--agent", self.name]


_EVENTS = ("PreCompact", "SessionStart", "UserPromptSubmit", "SubagentStart", "Stop")
AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude-code", ".mcp.json", "mcpServers", ".claude/settings.json", ("CLAUDE.md", ".claude/CLAUDE.md"),
            (*_EVENTS, "SessionEnd"), "|".join(EDIT_TOOLS),
            "Start Claude Code in this folder, and allow the htsm server when it asks.",
            ("PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit"),
        ),
        Agent(
            "codex", ".codex/config.toml", "mcp_servers", ".codex/hooks.json", ("AGENTS.md",),
            (*_EVENTS, "SessionEnd"), PATCH_TOOL,
            "Start Codex in this folder, trust the project, and then trust all of htsm's hooks under /hooks.",
            ("PreToolUse", "PostToolUse", "UserPromptSubmit"),
        ),
        # Its PreCompress fires when nothing is compacted, and it refuses a call to which a hook has added anything.
        Agent(
            "gemini", ".gemini/settings.json", "mcpServers", ".gemini/settings.json", ("GEMINI.md",),
            ("SessionStart", "BeforeAgent", "AfterAgent"), None,
            "Start Gemini CLI in this folder, and trust it.",
            ("BeforeTool", "AfterTool", "BeforeAgent"),
        ),
    )
}  # fmt: skip
