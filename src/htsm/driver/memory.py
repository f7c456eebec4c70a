"""The driver's use of the continuity commands: the packet, the surfaces and compaction."""

from typing import Any

from htsm.commands.context import Context, R
from htsm.commands.continuity.compaction import CompactCommand, RehydrateCommand, ReorientCommand
from htsm.commands.continuity.findings import EvidenceCommand
from htsm.commands.continuity.mapping import MapCommand, NextCommand
from htsm.commands.continuity.notes import ScratchCommand
from htsm.commands.dispatch import execute
from htsm.commands.spec import Command
from htsm.core.inputs import AddEntry
from htsm.core.phases import COMPACTED, REORIENTING, require_working
from htsm.core.records import Phase
from htsm.core.registers import CONTINUE_GRANTED

_GO_ON = "Go on with the request in hand"
"""The next action when none is recorded. It quotes nothing, since every thread reads the map."""


def _must(context: Context, command: Command[R]) -> R:
    return execute(context, command).raise_for_outcome()


def _phase(context: Context) -> Phase:
    with context.reading() as view:
        return view.phase


def _whole_machine(context: Context) -> Context:
    """The handoff covers every thread. No model is shown what comes of this context."""
    return context.acting("model", None)


def packet(context: Context, budget: int) -> str:
    return _must(context, RehydrateCommand(budget, peek=True)).text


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
    _must(context, ReorientCommand(_must(context, RehydrateCommand()).next_action or _GO_ON))


def compact(context: Context) -> None:
    """Go round the phases in one transaction, so that a kill cannot leave the machine behind the gate."""
    context = _whole_machine(context)
    with context.runtime.batch():
        _must(context, CompactCommand(force=True))
        context.submit(
            AddEntry("model", "The driver compacted by itself, and so may go on.", CONTINUE_GRANTED.to(True))
        )
        _reorient(context)


def pass_gate(context: Context) -> None:
    """Reorient after someone else's compaction. Raises a Refusal while /continue is still to come."""
    if _phase(context) in (COMPACTED, REORIENTING):
        _reorient(_whole_machine(context))
    require_working(_phase(context))
