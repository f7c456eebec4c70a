"""The commands that move between the phases: /compact, /rehydrate, /reorient and /continue."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, focus_of, warned
from htsm.commands.continuity.results import PacketResult, PhaseResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core import phases, sessions
from htsm.core.outcome import Refusal
from htsm.core.phases import COMPACTED, READY, REORIENTING, WORKING
from htsm.core.records import Phase
from htsm.core.registers import AUTO_NEXT_ACTION, LAST_COMPACTION
from htsm.remedies import Advice, Blank, one_of, remedy
from htsm.text import brief, listed, printable

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus
    from htsm.continuity.map import Map

BUDGET = 2000
_NO_ACTION = ("none", "noneisrecorded", "nothing")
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
    reason: str = ""


class ContinueCommand(Command[PhaseResult], frozen=True):
    session: str | None = None


def _enter(focus: "Focus", phase: Phase) -> None:
    from htsm.continuity import working_marks

    # First, so that no hook can find the mark and let an edit through once the phase has changed.
    working_marks.remove(str(focus.layout.home), focus.session)
    focus.registers |= sessions.phase_of(focus.session).to(None if phase == WORKING else phase)


def _compact(context: Context, command: CompactCommand) -> PacketResult:
    from htsm.commands.continuity.live import live_state
    from htsm.commands.continuity.reentry import gap_warnings, packet_result
    from htsm.continuity import git
    from htsm.continuity.handoff import HandoffFile, Stamp

    branch = git.branch(focus_of(context).code.top)

    def work(focus: "Focus") -> PacketResult:
        content, warnings = focus.read(), focus.slips()
        gaps = content.gaps()
        if gaps and not command.force:
            fill = one_of(*(_FILLS_GAP[gap] for gap in gaps), last="and")
            why = f"Nobody could resume: the map has no {listed(gaps, 'and no')}. "
            raise Refusal(
                "not_resumable", Advice(why, "Run ", fill, " first, or ", remedy("compact", force=True), ".")
            )
        result = packet_result(focus, content, command.budget, gap_warnings(gaps), COMPACTED, to_commit=True)
        live, handoff = live_state(context, 0), HandoffFile(focus.layout)
        stamp = Stamp(focus.now, branch, content.digests(), gaps, live.held.total + live.awaited.total)
        in_journal = not context.writes_handoff or focus.parent is not None
        if not in_journal and (kept := handoff.write(result.packet, stamp)):
            warnings.append(f"The old handoff had been written by hand. Its text is kept as cut {kept}.")
        if result.over_budget:
            warnings.append("The essentials alone exceed the budget. /audit and /cut the map.")
        _enter(focus, COMPACTED)
        focus.settle()
        focus.set(sessions.STAMPS(focus.session or ""), stamp.encoded() if in_journal else None)
        focus.registers |= sessions.grant_of(focus.session).to(None) | LAST_COMPACTION.to(stamp.at)
        where = "" if in_journal else f" into {handoff.name}"
        result.text = f"Compacted{where} (about {result.tokens} tokens). Resume with /rehydrate."
        return warned(result, [*result.warnings, *warnings])

    return change(context, command, PacketResult, work)


def _rehydrate(context: Context, command: RehydrateCommand) -> PacketResult:
    from htsm.commands.continuity.reentry import doubts, packet_result, packet_without_surfaces

    if context.hides_surfaces:
        return packet_without_surfaces(focus_of(context), command.budget)
    if not command.peek:
        context.runtime.fire_overdue()
    reading = focus_of(context)
    content = reading.read()
    phase = reading.get(sessions.phase_of(reading.session)) or WORKING if command.peek else REORIENTING
    result = packet_result(reading, content, command.budget, doubts(reading, content), phase)

    def work(focus: "Focus") -> PacketResult:
        _enter(focus, REORIENTING)
        focus.settle()
        return PacketResult(text=f"Rehydrated from a packet of about {result.tokens} tokens.")

    if not command.peek:
        # The packet is built afresh each time, so a key has no first answer to repeat.
        change(replace(context, key=None), command, PacketResult, work)
    return result


def _correct(focus: "Focus", content: "Map", command: ReorientCommand) -> str:
    """Replace a next action that has been overtaken. Refuse other words for one that has not."""
    from htsm.commands.continuity.situation import newer_than_next_action

    is_old = bool(content.rejection_of_next_action() or newer_than_next_action(focus))
    if not (is_old and command.reason.strip()):
        again = Advice("Run ", remedy("rehydrate"), ", then ", phases.REORIENT)
        words = ' with the words that follow "Next action:" in the packet.'
        more = (
            Advice(" To replace it, add ", remedy(None, {"reason": Blank("REASON")}), ".") if is_old else ""
        )
        more = more or (" Nothing has happened since it was recorded." if command.reason else "")
        raise Refusal("not_reoriented", Advice("That is not the recorded next action. ", again, words, more))
    focus.set_next_action(command.next_action)
    # The session that opened the subgoal reads this too, and its next action stands.
    what = "Left to the session that began it" if focus.is_borrowed(content.subgoal) else "No longer next"
    focus.loop.claim("correction", f"{what}: {content.next_action} — {command.reason}", None)
    return f"The next action is corrected. It was: {content.next_action}"


def _reorient(context: Context, command: ReorientCommand) -> PhaseResult:
    def work(focus: "Focus") -> PhaseResult:
        from htsm.continuity.words import bare

        phases.require(focus.get(sessions.phase_of(focus.session)), REORIENTING, READY)
        content, warnings = focus.read(), focus.slips()
        action: str | None = command.next_action
        if content.next_action is None and bare(command.next_action) in _NO_ACTION:
            action = None
        elif content.next_action is None:
            focus.set_next_action(action)
            warnings.append("No next action was recorded, so this one is.")
        elif bare(printable(command.next_action)) == bare(printable(content.next_action)):
            action = content.next_action
        else:
            warnings.append(_correct(focus, content, command))
        # A subagent has no user to wait for.
        if (
            focus.parent
            or focus.get(sessions.grant_of(focus.session))
            or (action and focus.get(AUTO_NEXT_ACTION) == action)
        ):
            return warned(_resume(focus, action), warnings)
        _enter(focus, READY)
        text = f"Reoriented. {phases.NEXT_STEP[READY]}"
        return warned(PhaseResult(text=text, phase=READY, next_action=action), warnings)

    return change(context, command, PhaseResult, work)


def _in_session(context: Context, session: str) -> Context:
    """The operator, in the session of an agent that waits."""
    if context.author.role != "operator":
        raise Refusal("forbidden", "Only the operator continues another session. Leave out its name.")
    with context.reading() as view:
        if session != context.author.session and view.get(sessions.phase_of(session)) is None:
            why = f"No session {brief(session, 80)} waits to continue. "
            raise Refusal("wrong_phase", Advice(why, remedy("pending"), " lists those that do."))
    return context.in_session(session)


def _continue(context: Context, command: ContinueCommand) -> PhaseResult:
    if command.session:
        context = _in_session(context, command.session)

    def work(focus: "Focus") -> PhaseResult:
        phase, auto = focus.get(sessions.phase_of(focus.session)), focus.get(AUTO_NEXT_ACTION)
        content, warnings = focus.read(), focus.slips()
        if context.author.role != "operator" and not (auto and auto == content.next_action):
            why = "/continue is the operator's, unless they set /next --auto. "
            raise Refusal("forbidden", Advice(why, phases.NEXT_STEP[phase or WORKING]))
        phases.require(phase, READY, WORKING)
        return warned(_resume(focus, content.next_action), warnings)

    return change(context, command, PhaseResult, work)


def _resume(focus: "Focus", action: str | None) -> PhaseResult:
    _enter(focus, WORKING)
    focus.registers |= sessions.grant_of(focus.session).to(None)
    focus.set(sessions.STAMPS(focus.session or ""), None)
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
        (
            Arg("next_action", "text", "NEXT_ACTION", "Its words. Case, spacing and punctuation aside.", True),
            Arg("reason", "option", "REASON", "Why to replace one that the packet marks as old with these words."),
        ),
        example="/reorient Add a test for an escaped quote",
        tool_group="continuity", changes_phase=True,
    ),
    Spec(
        "continue", ContinueCommand, PhaseResult, _continue, "read",
        "Let a model that has reoriented work again.",
        (Arg("session", "word", "SESSION", "The agent's session, as /pending names it. By default, your own."),),
        "It is the operator's, unless they set the next action with /next --auto.",
        # It is no tool, because /reorient already continues wherever a model may.
        changes_phase=True,
    ),
)  # fmt: skip
