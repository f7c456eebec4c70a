"""The names in `tools` that stand for several tools. A hook reads this at every call, so it imports nothing."""

GROUPS = {
    "@shell": (
        "Bash",
        "PowerShell",
        "Monitor",
        "shell",
        "shell_command",
        "exec_command",
        "run_shell_command",
    ),
    "@edit": ("Edit", "Write", "MultiEdit", "NotebookEdit", "apply_patch", "write_file", "replace"),
    "@read": ("Read", "Grep", "view_image", "read_file", "read_many_files", "grep_search"),
    "@web": ("WebFetch", "WebSearch", "web_search", "web_fetch", "google_web_search"),
}
"""The tools of Claude Code, Codex and Gemini CLI, by sort."""


def is_pattern(name: str) -> bool:
    return "*" in name or name.startswith("@")


def group_of(tool: str) -> str | None:
    return next((group for group, tools in GROUPS.items() if tool in tools), None)


def fits(pattern: str, tool: str) -> bool:
    """A pattern is a name, a group, or has * for any text."""
    if "*" not in pattern:
        return pattern == tool or tool in GROUPS.get(pattern, ())
    first, *middle, last = pattern.split("*")
    at = len(first)
    for piece in middle:
        if (at := tool.find(piece, at)) < 0:
            return False
        at += len(piece)
    return tool.startswith(first) and tool[at:].endswith(last)
