"""Explaining the slash commands and options that appear in prose, to a model that has only tools.

This is for the table's own help, and for text that was stored, such as a packet or a notice. A refusal needs
none of it, because its remedies are data.
"""

import re

from htsm.commands.table import SPECS
from htsm.toolset.table import Tool, Tools

_COMMAND = r"(?<![\w/.~:-])/([a-z]+)(?![\w/-]|\.\w)"
_SWITCH = r"(?<![\w-])--([a-z][a-z-]*)"


def help_for_tools(text: str, tools: Tools, tool: Tool) -> str:
    """A help text of the table, with `/audit` written as `audit()`, and `--close` as the tool's argument."""

    def reword(found: re.Match[str]) -> str:
        command, number, switch = found.groups()
        if command in tools:
            return f"{command}({f'{next(iter(tools[command].parameters))}=…' if number else ''})"
        if command in SPECS:
            return f"{found[0]} (not a tool of yours)"
        if switch and (parameter := tool.parameters.get(switch)):
            return f"{switch}=true" if parameter.arg.form == "flag" else switch
        return found[0]

    return re.sub(rf"{_COMMAND}( N\b)?|{_SWITCH}", reword, text)


def gloss(text: str, tools: Tools, tool: Tool | None = None) -> str:
    """A closing line that says which tools the commands and options in a text stand for."""
    named = [name for name in dict.fromkeys(re.findall(_COMMAND, text)) if name in SPECS]
    own = [f"/{name} is the tool {name}" for name in named if name in tools]
    others = [f"/{name} is not a tool of yours" for name in named if name not in tools]
    switches = dict.fromkeys(re.findall(_SWITCH, text))
    arguments = [f"--{name} is the argument {name}" for name in switches if tool and name in tool.parameters]
    parts = [*own, *arguments, *others]
    return f"\n({'; '.join(parts)}.)" if parts else ""
