"""A result as text for a model that has tools and no command line."""

import json
import re

from msgspec.structs import replace

from htsm.commands.builtin.mail import mail_text
from htsm.commands.results import InboxResult, Result
from htsm.commands.table import SPECS
from htsm.text import printable
from htsm.toolset.table import Tool, Tools

_LONGEST = 40_000
_VALUE = r"""(?:"[^"\n]{1,200}"|(?:N|[A-Z][A-Z0-9_]+(?:#[\w-]+(?:\.[\w-]+)*)?)(?![\w#])|\d+\b)"""
_CHOICE = "|".join(
    word
    for spec in SPECS.values()
    for arg in spec.args
    if type(arg.completes) is tuple
    for word in arg.completes
)
_COMMAND = r"(?<![\w/.~:-])/([a-z]+)(?![\w/-]|\.\w)"
_SWITCH = rf"(?<![\w-])--([a-z][a-z-]*)(?: ({_VALUE}))?"
_ADVICE = re.compile(rf'"[^"\n]*"|{_COMMAND}((?: (?:{_CHOICE})\b)?(?: {_VALUE}| --[a-z][a-z-]*)*)|{_SWITCH}')


def tool_text(result: Result, tools: Tools, tool: Tool | None = None) -> str:
    if result.outcome in ("refused", "held"):
        text = as_calls(result.text, tools, tool)
    else:
        # This text can hold mail, notes or a check's output, where a slash means something else.
        text = _bounded(result)
        text += gloss(text, tools, tool)
    if result.outcome in ("refused", "failed"):
        text = f"{result.outcome.capitalize()}: {text}"
    return printable(text) or "Done."


def as_calls(text: str, tools: Tools, tool: Tool | None = None) -> str:
    """htsm's own words, with `/mint X` written as `mint(name="X")`. What is in quotes is left alone."""

    def rewrite(found: re.Match[str]) -> str:
        command, rest, switch, value = found.groups()
        if command in tools:
            return _call(tools[command], re.findall(rf"{_VALUE}|[a-z-]+", rest))
        if command in SPECS:
            return f"{found[0]} (not a tool of yours)"
        if switch and tool and (parameter := tool.parameters.get(switch.replace("-", "_"))):
            if parameter.arg.form == "flag":
                return f"{parameter.arg.name}=true{f' {value}' if value else ''}"
            return _assigned(tool, parameter.arg.name, value) if value else parameter.arg.name
        return found[0]

    return _ADVICE.sub(rewrite, text)


def _call(tool: Tool, words: list[str]) -> str:
    places = [name for name, it in tool.parameters.items() if it.arg.form not in ("option", "flag")]
    parts = []
    while words:
        word = words.pop(0)
        name = word.removeprefix("--").replace("-", "_")
        if not word.startswith("--"):
            parts.append(_assigned(tool, places.pop(0), word) if places else word)
        elif name in tool.parameters and tool.parameters[name].arg.form == "flag":
            parts.append(f"{name}=true")
        elif name in tool.parameters:
            parts.append(_assigned(tool, name, words.pop(0) if words else None))
    return f"{tool.spec.name}({', '.join(parts)})"


def _assigned(tool: Tool, name: str, value: str | None) -> str:
    if value in (None, tool.parameters[name].arg.label, "ID", "N", "TEXT"):
        return f"{name}=…"
    return f"{name}={value if value.isdigit() or value.startswith(chr(34)) else json.dumps(value)}"


def gloss(text: str, tools: Tools, tool: Tool | None = None) -> str:
    """A closing line that says which tools the commands and options in a text stand for."""
    named = [name for name in dict.fromkeys(re.findall(_COMMAND, text)) if name in SPECS]
    own = [f"/{name} is the tool {name}" for name in named if name in tools]
    others = [f"/{name} is not a tool of yours" for name in named if name not in tools]
    switches = dict.fromkeys(name for name, _ in re.findall(_SWITCH, text))
    arguments = [f"--{name} is the argument {name}" for name in switches if tool and name in tool.parameters]
    parts = [*own, *arguments, *others]
    return f"\n({'; '.join(parts)}.)" if parts else ""


def _bounded(result: Result) -> str:
    if len(result.text) <= _LONGEST:
        return result.text
    if isinstance(result, InboxResult):
        # These are now marked as read, so one long message must not push the others out.
        share = _LONGEST // len(result.mail)
        rows = (
            replace(row, narrative=_cut(row.narrative, share), actions=_cut(row.actions, share))
            for row in result.mail
        )
        return "\n".join(
            [*map(mail_text, rows), *([f"{result.more} more are unread."] if result.more else [])]
        )
    return _cut(result.text, _LONGEST)


def _cut(text: str, length: int) -> str:
    """The middle goes, since a listing's end says how to get more, and a check's end says why it failed."""
    if len(text) <= length:
        return text
    end = length // 4
    return (
        f"{text[: length - end]}\n[{len(text) - length} characters are left out.]\n{text[len(text) - end :]}"
    )
