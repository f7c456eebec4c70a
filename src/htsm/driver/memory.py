"""The driver's use of the continuity commands: the packet, the surfaces and compaction."""

from typing import Any

from htsm.commands.context import Context, R
from htsm.commands.continuity.compaction import CompactCommand, RehydrateCommand, ReorientCommand
from htsm.commands.continuity.findings import EvidenceCommand
from htsm.commands.continuity.mapping import MapCommand, NextCommand
from htsm.commands.continuity.notes import ScratchCommand
from htsm.commands.dispatch import execute
from htsm.commands.spec import Command
from htsm.continuity.surface import Layout
from htsm.core.inputs import AddEntry
from htsm.core.phases import COMPACTED, REORIENTING, require_working
from htsm.core.records import Phase
from htsm.core.sessions import grant_of

_GO_ON = "Go on with the request in hand"
"""The next action when none is recorded. It does not quote the request, because every thread reads the map."""


def _run_or_raise(context: Context, command: Command[R]) -> R:
    return execute(context, command).raise_for_outcome()


def _phase(context: Context) -> Phase:
    with context.reading() as view:
        return view.phase


def _whole_machine(context: Context) -> Context:
    """A context that sees every thread, as the handoff must. Its results are never shown to a model."""
    return context.acting("model", None)


def has_surfaces(context: Context) -> bool:
    """Whether anything has been written on a surface. Until then a packet would tell a model nothing."""
    layout = Layout(context.runtime.home.folder, context.runtime.environment.config)
    return not context.hides_surfaces and any((layout.home / path).exists() for path in layout.paths.values())


def packet(context: Context, budget: int) -> str:
    return _run_or_raise(context, RehydrateCommand(budget, peek=True)).text


def remember(surface: str, text: str) -> Command[Any]:
    commands: dict[str, Command[Any]] = {
        "scratch": ScratchCommand(text),
        "evidence": EvidenceCommand(text),
        "decision": MapCommand("decide", text),
        "rejected path": MapCommand("reject", text),
        "next action": NextCommand(text),
    }
    return commands[surface]


def _reorient(context: Context) -> None:
    _run_or_raise(context, ReorientCommand(_run_or_raise(context, RehydrateCommand()).next_action or _GO_ON))


def compact(context: Context) -> None:
    """Compact, rehydrate and reorient in one transaction, so that a kill cannot leave the phase out of `working`."""
    context = _whole_machine(context)
    with context.runtime.batch():
        _run_or_raise(context, CompactCommand(force=True))
        context.submit(
            AddEntry(
                "model",
                "The driver compacted by itself, and so may go on.",
                grant_of(context.author.session).to(True),
            )
        )
        _reorient(context)


def resume_working(context: Context) -> None:
    """Reorient if someone else has compacted. Raises a Refusal while the machine waits for /continue."""
    if _phase(context) in (COMPACTED, REORIENTING):
        _reorient(_whole_machine(context))
    require_working(_phase(context))
