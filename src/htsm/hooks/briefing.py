"""The packet as a session's opening context, within what its client passes on."""

from htsm.commands.context import Context
from htsm.commands.continuity.results import PacketResult
from htsm.text import printable, shortened
from htsm.toolset.glossary import gloss
from htsm.toolset.table import tools_of

_ROOM = 9900
"""Past 10,000 characters, or for Codex as many bytes, the agent is not shown the text."""
_HEAD = "This is your task state, from htsm. Its tools are those of the htsm MCP server.\n\n"
_CUT = "[The packet is cut here. Call rehydrate with peek=true to read all of it, before anything else.]"
_LONGEST_LINE = 400
_LONGEST_ACTION = 3000


def briefing(context: Context, result: PacketResult, agent: str) -> str:
    size = _bytes if agent == "codex" else _size
    if not result.ok:
        cause = printable(result.text)[:_LONGEST_ACTION]
        return f"htsm could not build your re-entry packet. {cause}\nMend that, then call the htsm tool rehydrate."
    packet = printable(result.text)
    whole = _HEAD + packet + gloss(packet, tools_of(context))
    if size(whole) <= _ROOM:
        return whole
    # The next action goes last and is given room first, since /reorient needs it.
    action = " ".join(printable(result.next_action or "none is recorded").split())
    longest = _LONGEST_ACTION if size(action[:_LONGEST_ACTION]) < _ROOM - 1000 else _LONGEST_ACTION // 2
    ending = f"{_CUT}\nNext action: {shortened(action, longest)}\nThen call reorient with the next action."
    room, kept = _ROOM - size(_HEAD + ending), []
    for line in packet.split("\n"):
        shown = shortened(line, _LONGEST_LINE) + "\n"
        room -= size(shown)
        if room < 0:
            break
        kept.append(shown)
    return _HEAD + "".join(kept) + ending


def _bytes(text: str) -> int:
    return len(text.encode())


def _size(text: str) -> int:
    """The length as Claude Code may count it: in UTF-16 units, with two for each line end as on Windows."""
    return len(text.encode("utf-16-le")) // 2 + text.count("\n")
