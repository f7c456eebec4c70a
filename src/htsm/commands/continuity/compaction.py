"""The commands that move between the phases: /compact, /rehydrate, /reorient and /continue."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, now, open_map, warned
from htsm.commands.continuity.results import PacketResult, PhaseResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core import phases
from htsm.core.outcome import Refusal
from htsm.core.phases import COMPACTED, READY, REORIENTING, WORKING
from htsm.core.records import Phase
from htsm.core.registers import AUTO_NEXT_ACTION, CONTINUE_GRANTED, LAST_COMPACTION, PHASE, RegisterValues
from htsm.remedies import Advice, Blank, one_of, remedy
from htsm.text import listed, printable

if TYPE_CHECKING:
    from htsm.continuity.map import Map

BUDGET = 2000
_FILLS_GAP = {
    "objective": remedy("map", part="objective", text=Blank("TEXT")),
    "next action": remedy("next", text=Blank("TEXT")),
}


class CompactCommand(Command[PacketResult], frozen=True):
    force: bool = False
    budget: int = BUDGET


class RehydrateCommand(Command[PacketResult], frozen=True):
    budget: int = BUDGET
    peek: bool = False


class ReorientCommand(Command[PhaseResult], frozen=True):
    next_action: str


class ContinueCommand(Command[PhaseResult], frozen=True):
    pass


def _packet(context: Context, content: "Map", budget: int, warnings: list[str], phase: Phase) -> PacketResult:
    from htsm.commands.continuity.live import live_state
    from htsm.continuity.packet import build_packet, lines_for

    live = live_state(context, lines_for(budget))
    step = "" if phase == WORKING else str(phases.NEXT_STEP[phase])
    if phase == REORIENTING and content.next_action is None:
        step = "Run /reorient with the next action that you propose."
    packet = build_packet(context.runtime.home.folder, content, live, budget, warnings, step)
    return PacketResult(
        text=packet.text.rstrip(),
        packet=packet.text,
        phase=phase,
        next_action=content.next_action,
        warnings=warnings,
        tokens=packet.tokens,
        over_budget=packet.over_budget,
        left_out=packet.left_out,
    )


def _gap_warnings(gaps: tuple[str, ...]) -> list[str]:
    return [f"The compaction was forced with no {listed(gaps, 'and no')}."] if gaps else []


def _compact(context: Context, command: CompactCommand) -> PacketResult:
    from htsm.commands.continuity.live import live_state
    from htsm.continuity import git
    from htsm.continuity.handoff import HandoffFile, Stamp

    home = context.runtime.home.folder
    branch = git.branch(home)

    def work(registers: RegisterValues) -> PacketResult:
        _, content, warnings = open_map(context)
        gaps = content.gaps()
        if gaps and not command.force:
            fill = one_of(*(_FILLS_GAP[gap] for gap in gaps), last="and")
            why = f"Nobody could resume: the map has no {listed(gaps, 'and no')}. "
            raise Refusal(
                "not_resumable", Advice(why, "Run ", fill, " first, or ", remedy("compact", force=True), ".")
            )
        result = _packet(context, content, command.budget, _gap_warnings(gaps), COMPACTED)
        live, handoff = live_state(context, 0), HandoffFile(home)
        stamp = Stamp(now(context), branch, content.digests(), gaps, live.held.total + live.awaited.total)
        if kept := handoff.write(result.packet, stamp):
            warnings.append(f"The old handoff had been written by hand. Its text is kept as cut {kept}.")
        if result.over_budget:
            warnings.append("The essentials alone exceed the budget. /audit and /cut the map.")
        registers |= PHASE.to(COMPACTED) | CONTINUE_GRANTED.to(None) | LAST_COMPACTION.to(stamp.at)
        result.text = f"Compacted into {handoff.name} (about {result.tokens} tokens). Resume with /rehydrate."
        return warned(result, [*result.warnings, *warnings])

    return change(context, command, PacketResult, work)


def _rehydrate(context: Context, command: RehydrateCommand) -> PacketResult:
    from htsm.continuity import git
    from htsm.continuity.handoff import HandoffFile

    handoff = HandoffFile(context.runtime.home.folder)
    _, content, warnings = open_map(context)
    with context.reading() as view:
        phase, compaction = view.get(PHASE), view.get(LAST_COMPACTION)
    if stamp := handoff.stamp():
        warnings += stamp.changes(content, git.branch(context.runtime.home.folder) if stamp.branch else None)
        warnings += _gap_warnings(tuple(gap for gap in stamp.gaps if gap in content.gaps()))
        if stamp.in_flight and compaction is None:
            warnings.append(f"Another journal had work in flight at the compaction. {handoff.name} lists it.")
    if command.peek:
        return _packet(context, content, command.budget, warnings, phase or WORKING)
    context.runtime.fire_overdue()
    result = _packet(context, content, command.budget, warnings, REORIENTING)

    def work(registers: RegisterValues) -> PacketResult:
        registers |= PHASE.to(REORIENTING)
        return PacketResult(text=f"Rehydrated from a packet of about {result.tokens} tokens.")

    # The packet is built afresh each time, so a key has no first answer to repeat.
    change(replace(context, key=None), command, PacketResult, work)
    return result


def _reorient(context: Context, command: ReorientCommand) -> PhaseResult:
    def work(registers: RegisterValues) -> PhaseResult:
        from htsm.continuity.words import bare

        with context.reading() as view:
            phase, auto, granted = view.get(PHASE), view.get(AUTO_NEXT_ACTION), view.get(CONTINUE_GRANTED)
        phases.require(phase, REORIENTING, READY)
        file, content, warnings = open_map(context)
        if content.next_action is None:
            file.set_next_action(command.next_action)
            warnings.append("No next action was recorded, so this one is.")
        elif bare(printable(command.next_action)) != bare(printable(content.next_action)):
            again = Advice("Run ", remedy("rehydrate"), ", then ", phases.REORIENT)
            words = ' with the words that follow "Next action:" in the packet.'
            raise Refusal("not_reoriented", Advice("That is not the recorded next action. ", again, words))
        action = content.next_action or command.next_action
        if granted or auto == action:
            return warned(_resume(registers, action), warnings)
        registers |= PHASE.to(READY)
        text = f"Reoriented. {phases.NEXT_STEP[READY]}"
        return warned(PhaseResult(text=text, phase=READY, next_action=action), warnings)

    return change(context, command, PhaseResult, work)


def _continue(context: Context, command: ContinueCommand) -> PhaseResult:
    def work(registers: RegisterValues) -> PhaseResult:
        with context.reading() as view:
            phase, auto = view.get(PHASE), view.get(AUTO_NEXT_ACTION)
        _, content, warnings = open_map(context)
        if context.author.role != "operator" and not (auto and auto == content.next_action):
            why = "/continue is the operator's, unless they set /next --auto. "
            raise Refusal("forbidden", Advice(why, phases.NEXT_STEP[phase or WORKING]))
        phases.require(phase, READY, WORKING)
        return warned(_resume(registers, content.next_action), warnings)

    return change(context, command, PhaseResult, work)


def _resume(registers: RegisterValues, action: str | None) -> PhaseResult:
    registers |= PHASE.to(None) | CONTINUE_GRANTED.to(None)
    text = f"Working. Go on with: {action}" if action else "Working."
    return PhaseResult(text=text, phase=WORKING, next_action=action)


_BUDGET_ARG = Arg("budget", "option", "TOKENS", f"The size of the packet ({BUDGET}).")

# /rehydrate, /reorient and /continue lead back to `working`, so a model may run them in any phase, like reads.
SPECS = (
    Spec(
        "compact", CompactCommand, PacketResult, _compact, "write",
        "Write the handoff, before the context is cut.",
        (
            Arg("force", "flag", "", "Compact without an objective or a next action, and record the gap."),
            replace(_BUDGET_ARG, for_models=False),
        ),
        "From then until /continue, a model may only read and reorient. Mail keeps flowing.",
        tool_group="continuity", changes_phase=True,
    ),
    Spec(
        "rehydrate", RehydrateCommand, PacketResult, _rehydrate, "read",
        "Show the re-entry packet: the objective, the next action, and what is in flight.",
        (_BUDGET_ARG, Arg("peek", "flag", "", "Only show it, and leave the phase as it is.")),
        "It works in any phase. A model must then /reorient before it changes anything.",
        tool_group="continuity", changes_phase=lambda command: not command.peek,
    ),
    Spec(
        "reorient", ReorientCommand, PhaseResult, _reorient, "read",
        "Restate the next action from the packet, to show that it was read.",
        (Arg("next_action", "text", "NEXT_ACTION", "Its words. Case, spacing and punctuation aside.", True),),
        example="/reorient Add a test for an escaped quote",
        tool_group="continuity", changes_phase=True,
    ),
    Spec(
        "continue", ContinueCommand, PhaseResult, _continue, "read",
        "Let a model that has reoriented work again.",
        details="It is the operator's, unless they set the next action with /next --auto.",
        # It is no tool, because /reorient already continues wherever a model may.
        changes_phase=True,
    ),
)  # fmt: skip
