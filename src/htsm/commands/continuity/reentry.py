"""One session's packet: what goes into it, how far it can be trusted, and what it says to do next."""

import shlex

from msgspec.structs import replace

from htsm.commands.continuity.focus import Focus
from htsm.commands.continuity.live import live_state
from htsm.commands.continuity.results import PacketResult
from htsm.commands.continuity.situation import situation
from htsm.continuity import git
from htsm.continuity.handoff import HandoffFile, Stamp
from htsm.continuity.map import Map
from htsm.continuity.packet import Excerpt, Packet, Situation, build_packet, lines_for
from htsm.continuity.surface import Layout
from htsm.core import phases, sessions
from htsm.core.phases import REORIENTING, WORKING
from htsm.core.records import Phase
from htsm.core.registers import LAST_COMPACTION
from htsm.runtime.home import journal_file
from htsm.runtime.trust import unaccepted
from htsm.text import listed, storable


def _step(focus: Focus, content: Map, phase: Phase, is_old: bool) -> str:
    """The packet's closing instruction."""
    if focus.parent and phase == WORKING:
        return "You are a subagent: do the task that you were given. Any subgoal or next action you set is your own."
    if phase == REORIENTING and content.next_action is None:
        return 'Run /reorient with the next action that you propose, or with "none" if nothing is left to do.'
    step = "" if phase == WORKING else str(phases.NEXT_STEP[phase])
    if is_old and phase == REORIENTING:
        return f"{step} If it is done or superseded, give /reorient the right one and a reason."
    return step


def packet_result(
    focus: Focus, content: Map, budget: int, warnings: list[str], phase: Phase, to_commit: bool = False
) -> PacketResult:
    """A packet that may be committed holds no prompts, and nothing that the next edit would make untrue."""

    limit, private = lines_for(budget), focus.context.reader.keeps_surfaces and not to_commit
    now = situation(focus, content, limit) if private else Situation()
    live, step = (
        live_state(focus.context, limit),
        _step(focus, content, phase, bool(now.newer or content.rejection_of_next_action())),
    )
    if private:
        refused = focus.get(sessions.REFUSED((focus.session or "").partition("/")[0])) or ()
        live = replace(live, refused=Excerpt([f"{it.call} — {it.why}" for it in refused[::-1]], len(refused)))
        warnings = [*unaccepted(focus.layout.home), *warnings]
    packet = build_packet(focus.layout, content, live, now, budget, warnings, step)
    return _as_result(packet, content, warnings, phase)


def packet_without_surfaces(focus: Focus, budget: int) -> PacketResult:
    """For a reader from whom the surfaces are hidden. It is the packet of a machine that has none."""
    nowhere = Layout(journal_file(focus.layout.home).with_name("no-surfaces"))
    live = live_state(focus.context, lines_for(budget))
    packet = build_packet(nowhere, Map(), live, Situation(), budget, [], "")
    return _as_result(packet, Map(), [], focus.get(sessions.phase_of(focus.session)) or WORKING)


def _as_result(packet: Packet, content: Map, warnings: list[str], phase: Phase) -> PacketResult:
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


def gap_warnings(gaps: tuple[str, ...]) -> list[str]:
    return [f"The compaction was forced with no {listed(gaps, 'and no')}."] if gaps else []


def doubts(focus: Focus, content: Map) -> list[str]:
    """Why the packet may not be the whole truth."""

    handoff, warnings = HandoffFile(focus.layout), [*focus.slips(), *focus.file.unread_keys()]
    own = focus.get(sessions.STAMPS(focus.session or ""))
    stamp, last = Stamp.decoded(own) if own else handoff.stamp(), focus.get(LAST_COMPACTION)
    # A handoff from before a later compaction that wrote none is no longer where anyone resumes from.
    if stamp and (own or stamp.at >= (last or "")):
        warnings += stamp.changes(content, git.branch(focus.code.top) if stamp.branch else None)
        warnings += gap_warnings(tuple(gap for gap in stamp.gaps if gap in content.gaps()))
        if stamp.in_flight and last is None:
            warnings.append(f"Another journal had work in flight at the compaction. {handoff.name} lists it.")
    if handoff.is_hand_written():
        warnings.append(
            f"{handoff.name} has text that was written by hand, and is not in this packet. Read it."
        )
    return [*warnings, *handoff.problems(), *_other_copy(focus)]


def _other_copy(focus: Focus) -> list[str]:
    """A shell in a worktree finds that worktree's copy of the surfaces, which an agent's tools may not be using."""
    code = focus.code
    if (
        focus.session
        or not focus.context.reader.keeps_surfaces
        or not (git.root(code.home) / ".git").is_file()
    ):
        return []
    for main in git.worktrees(code.home)[:1]:
        if (home := (main / code.path_of(".")).resolve()) != code.home and journal_file(home).exists():
            option = f"--home {shlex.quote(storable(str(home)))}"
            return [f"This is a worktree's own task state. For the main checkout's, run htsm {option}"]
    return []
