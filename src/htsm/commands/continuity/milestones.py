"""The commands that record several things at once: /checkpoint and /finish."""

from typing import TYPE_CHECKING

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change
from htsm.commands.continuity.mapping import changed_map
from htsm.commands.continuity.results import MapResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus


class CheckpointCommand(Command[MapResult], frozen=True):
    next: str = ""
    evidence: str = ""
    close: bool = False
    subgoal: str = ""


class FinishCommand(Command[MapResult], frozen=True):
    text: str = ""


def _checkpoint(context: Context, command: CheckpointCommand) -> MapResult:
    texts = [text for text in (command.evidence, command.subgoal, command.next) if text]
    if not (texts or command.close):
        whole = remedy("checkpoint", {"evidence": Blank("TEXT")}, next=Blank("NEXT_ACTION"))
        raise UsageError(Advice("Say what to record, as in ", whole, "."))

    def work(focus: "Focus") -> MapResult:
        from htsm.continuity.surface import checked_text

        # Whatever can be refused is tried before anything is written.
        subgoal, warnings, lines = focus.read().subgoal, focus.slips(), []
        for text in texts:
            checked_text(text)
        if command.close and command.subgoal:
            focus.check_none_waits(command.subgoal)
        if command.close:
            lines += focus.end_subgoal(command.evidence, abandon=False)
        if command.subgoal:
            warnings += focus.open_subgoal(command.subgoal)
            lines.append(f"Opened the subgoal: {command.subgoal}")
        if command.evidence and not command.close:
            focus.loop.claim("finding", command.evidence, command.subgoal or subgoal)
        if command.evidence:
            lines.append(f"Recorded as claimed: {command.evidence}")
        if command.next:
            focus.set_next_action(command.next)
            lines.append(f"Next action: {command.next}")
        return changed_map(focus, "\n".join(lines), warnings)

    return change(
        context, command, MapResult, work, is_record=bool(command.next or command.evidence or command.close)
    )


def _finish(context: Context, command: FinishCommand) -> MapResult:
    def work(focus: "Focus") -> MapResult:
        focus.refuse_subagent("finishes the objective")
        content, warnings = focus.read(), focus.slips()
        for subgoal in focus.file.read().active_subgoals:
            focus.refuse_borrowed(subgoal)
        if content.subgoal and not focus.is_left_behind(content.subgoal):
            why = f"A subgoal is still open: {content.subgoal}\nFirst run "
            raise Refusal("subgoal_open", Advice(why, remedy("subgoal", close=True), "."))
        lines = focus.loop.finish_objective(content, command.text)
        focus.set_next_action(None)
        left = list(filter(focus.is_left_behind, focus.file.read().active_subgoals))
        warnings += [f"A session that has ended left this subgoal open: {subgoal}" for subgoal in left]
        warnings += [
            f"Another session may still be at work. {line}" for line in focus.elsewhere(focus.read())
        ]
        return changed_map(focus, "\n".join(lines), warnings)

    return change(context, command, MapResult, work, is_record=True)


SPECS = (
    Spec(
        "checkpoint", CheckpointCommand, MapResult, _checkpoint, "write",
        "Record a finding, the subgoal and the next action in one step.",
        (
            Arg("next", "text", "NEXT_ACTION", "The very next thing to do."),
            Arg("evidence", "option", "TEXT", "What was done or found."),
            Arg("close", "flag", "", "The open subgoal is done."),
            Arg("subgoal", "option", "TEXT", "The subgoal to open."),
        ),
        "If one part is refused, none is recorded.",
        '/checkpoint --evidence "Quotes parse" --close --subgoal "Report bad rows" Add a test for a short row',
        tool_group="continuity",
    ),
    Spec(
        "finish", FinishCommand, MapResult, _finish, "write",
        "Record that the objective is reached, and clear it and the next action.",
        (Arg("text", "text", "TEXT", "How it ended."),),
        "The latest run of each check counts, as it does when a subgoal is closed. Where there is a `current` "
        "objective, only that is finished.",
        tool_group="continuity",
    ),
)  # fmt: skip
