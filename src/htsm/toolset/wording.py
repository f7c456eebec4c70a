"""A result as text for a model that has tools and no command line."""

import json

from msgspec.structs import replace

from htsm.commands.builtin.mail import mail_text
from htsm.commands.results import InboxResult, Result
from htsm.remedies import Remedy
from htsm.text import printable
from htsm.toolset.glossary import gloss
from htsm.toolset.table import Tool, Tools

_LONGEST = 40_000


def tool_text(result: Result, tools: Tools, tool: Tool | None = None) -> str:
    if result.outcome in ("refused", "held"):
        text = _with_calls(result, tools, tool)
    else:
        # This text may quote mail, notes or a check's output, so it is explained and never rewritten.
        text = _bounded(result)
        text += gloss(text, tools, tool)
    if result.outcome in ("refused", "failed"):
        text = f"{result.outcome.capitalize()}: {text}"
    return printable(text) or "Done."


def _with_calls(result: Result, tools: Tools, tool: Tool | None) -> str:
    """The text, with each remedy that it mentions written as a call."""
    text = result.text
    mentioned = {each.at: each for each in result.remedies if each.at is not None}
    for at, each in sorted(mentioned.items(), reverse=True):
        text = text[:at] + as_call(each, tools, tool) + text[at + len(each.line) :]
    return text


def as_call(remedy: Remedy, tools: Tools, refused: Tool | None) -> str:
    """`/bind THE_CUSTOMER ID` is `bind(name="THE_CUSTOMER", id=…)`, and `--new` is `new=true`."""
    tool = refused if remedy.command is None else tools.get(remedy.command)
    if tool is None or not tool.parameters.keys() >= {*remedy.arguments, *remedy.needs}:
        return f"{remedy.line} (not a tool of yours)" if remedy.command else remedy.line
    values = {name: json.dumps(value, ensure_ascii=False) for name, value in remedy.arguments.items()}
    for name, word in remedy.needs.items():
        # A word such as REASON says more than the argument's name does, so it is kept.
        values[name] = "…" if word in (tool.parameters[name].arg.label, "ID", "N", "TEXT") else f'"{word}"'
    arguments = ", ".join(name if value == "null" else f"{name}={value}" for name, value in values.items())
    return f"{remedy.command}({arguments})" if remedy.command else arguments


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
