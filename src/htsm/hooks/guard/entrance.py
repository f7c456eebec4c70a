"""The way in for each event. It runs twice for every tool call, so it imports next to nothing."""

import os
import sys

from htsm.accepted import Accepted, short_name
from htsm.hooks import OWN_TOOLS
from htsm.hooks.guard import answers, notes
from htsm.hooks.reading import Event, nearest_machine
from htsm.os_compat import local_sockets
from htsm.tool_groups import fits

_PATIENCE = 45.0
"""Seconds. A client runs the tool if its hook takes a minute."""
_SETTINGS = ("TMPDIR", "HTSM_JOURNAL")
ANSWERED = b"="
"""Begins each answer of the resident process, since most are empty."""


def home_of(event: Event) -> str | None:
    """A project stays guarded when its environment file and its journal have been removed."""
    return nearest_machine(event.starts(), lambda folder: Accepted(folder).file is not None)


def socket_of(accepted: Accepted) -> str:
    """Another installation, version or setting gets a process of its own, and so the verdict that it would give."""
    facts = [sys.executable, __file__, os.stat(__file__).st_mtime_ns, *map(os.environ.get, _SETTINGS)]
    return os.path.join(accepted.folder, short_name(repr(facts))[:8])


def answer(event: Event, home: str) -> str | None:
    """The text for standard output, or None if this process has to open the machine."""
    accepted = Accepted(home)
    if not concerns_a_rule(event, accepted):
        return ""
    try:
        said = local_sockets.ask(socket_of(accepted), f"{event.agent}\n".encode() + event.data, _PATIENCE)
    except TimeoutError as error:
        return answers.failure(event, error)
    return said.removeprefix(ANSWERED).decode() if said else None


def concerns_a_rule(event: Event, accepted: Accepted) -> bool:
    if event.name == "UserPromptSubmit":
        return bool(event.prompt) and not event.text("agent_id")
    if event.name in ("PostToolUse", "PostToolUseFailure"):
        return os.path.exists(notes.file_for(accepted, event))
    if event.name != "PreToolUse" or event.tool.startswith(OWN_TOOLS):
        return False
    names = accepted.tool_names()
    return names is None or any(fits(name, event.tool) for name in names)
