"""The commands for the map: /map, /subgoal and /next."""

from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, focus_of, numbered, too_large, warned
from htsm.commands.continuity.results import MapResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.core.registers import AUTO_NEXT_ACTION
from htsm.core.sessions import MODELS_OWN
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, one_of, remedy
from htsm.text import brief, listed, nearest

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus
    from htsm.continuity import map as maps

_PARTS = ("objective", "current", "constraint", "invariant", "decide", "reject", "question", "blocker")
KEPT_FROM_MODELS = ("constraint", "invariant")
"""A model cuts only those that a model recorded."""
_CLOSABLE = ("question", "blocker")


class MapCommand(Command[MapResult], frozen=True):
    part: str | None = None
    text: str = ""
    close: int | None = None


class SubgoalCommand(Command[MapResult], frozen=True):
    text: str = ""
    close: bool = False
    abandon: bool = False


class NextCommand(Command[MapResult], frozen=True):
    text: str = ""
    auto: bool = False


def changed_map(focus: "Focus", text: str, warnings: list[str]) -> MapResult:
    result = MapResult(text=text, map=to_builtins(focus.read()))
    return warned(result, [*warnings, *too_large(focus, "map")])


def _shown(content: "maps.Map", part: str | None) -> str:
    from htsm.continuity.map_keys import PARTS

    lines = []
    headlines = {"objective": content.objective, "current": content.current}
    headlines |= {"subgoal": "\nthen: ".join(content.active_subgoals), "next action": content.next_action}
    for name, text in headlines.items():
        if text and part in (None, name):
            lines.append(f"{name}: {text}".replace("\n", "\n    "))
    for name, key in PARTS.items():
        if content.entries(key) and part in (None, name):
            lines += [f"{key} ({name}):", *(numbered(*it) for it in enumerate(content.entries(key), 1))]
    return "\n".join(lines) or f"Nothing is recorded. /map {part or 'objective'} TEXT records it."


def _map(context: Context, command: MapCommand) -> MapResult:
    from htsm.continuity.map import part_named
    from htsm.continuity.map_keys import PARTS
    from htsm.continuity.words import resembles

    part = command.part and part_named(command.part)
    if part is not None and part not in _PARTS:
        close = nearest(part, _PARTS)
        hint = f"Did you mean {close}?" if close else f"It has {listed(_PARTS)}."
        raise UsageError(f"The map has no part {brief(part, 40)!r}. {hint}")
    if command.close is not None and part not in _CLOSABLE:
        ways = one_of(*(remedy("map", {"close": Blank("N")}, part=each) for each in _CLOSABLE))
        raise UsageError(Advice("Write ", ways, ". ", remedy("cut"), " removes other entries."))
    if command.close is None and not command.text:
        focus = focus_of(context)
        content = focus.read()
        others = [f"In another session. {line}" for line in focus.elsewhere(content) if part is None]
        result = MapResult(text="\n".join([_shown(content, part), *others]), map=to_builtins(content))
        return warned(result, [*focus.slips(), *focus.file.unread_keys()])
    if part is None:
        raise UsageError(f"Say which part of the map the text is for: {listed(_PARTS, 'or')}.")

    def work(focus: "Focus") -> MapResult:
        file, content, warnings = focus.file, focus.read(), focus.slips()
        if command.close is not None:
            closed = focus.loop.close_entry(part, command.close, command.text)
            text = f"Closed {part} {command.close}: {closed}"
        elif part in PARTS:
            text = f"Recorded as {PARTS[part]} {file.add(PARTS[part], command.text)}: {command.text}"
            if part in KEPT_FROM_MODELS and context.author.role != "operator":
                known = {*content.constraints, *content.invariants}
                own = [it for it in focus.get(MODELS_OWN) or () if it in known]
                focus.set(MODELS_OWN, (*own, *[command.text] * (command.text not in known)) or None)
            if part == "reject" and content.next_action and resembles(content.next_action, command.text):
                warnings.append(
                    f"The next action resembles it: {content.next_action}\nReplace that with /next TEXT."
                )
        else:
            focus.refuse_subagent("sets the objective")
            (file.set_objective if part == "objective" else file.set_current)(command.text)
            old = getattr(content, part)
            if old and old != command.text:
                focus.loop.note_replaced(old)
            text = f"{part.capitalize()}: {command.text}" + (f"\nIt was: {old}" if old else "")
        return changed_map(focus, text, warnings)

    return change(context, command, MapResult, work)


def _drop_next_action(focus: "Focus", action: str, abandoned: str) -> list[str]:
    from htsm.continuity.words import restates

    if not restates(action, abandoned):
        return [f"The next action is still: {action}"]
    focus.set_next_action(None)
    return [f"The next action restated it, and is cleared. It was: {action}"]


def _subgoal(context: Context, command: SubgoalCommand) -> MapResult:
    if command.text.strip() in ("close", "abandon") and not (command.close or command.abandon):
        flag: dict[str, Any] = {command.text.strip(): True}
        raise UsageError(Advice("Did you mean ", remedy("subgoal", **flag), "?"))
    if not (command.text or command.close or command.abandon):
        focus = focus_of(context)
        content, warnings = focus.read(), focus.slips()
        text = f"Open subgoal: {content.subgoal}" if content.subgoal else "No subgoal is open."
        return warned(MapResult(text=text, map=to_builtins(content)), warnings)

    def work(focus: "Focus") -> MapResult:
        content, warnings = focus.read(), focus.slips()
        if not (command.close or command.abandon):
            warnings += focus.open_subgoal(command.text)
            return changed_map(focus, f"Opened the subgoal: {command.text}", warnings)
        lines = focus.end_subgoal(command.text, command.abandon)
        if command.abandon and content.next_action and content.subgoal:
            lines += _drop_next_action(focus, content.next_action, content.subgoal)
        following = focus.read().subgoal
        lines.append(
            f"Now open: {following}" if following else "Say what follows with /subgoal TEXT and /next TEXT."
        )
        return changed_map(focus, "\n".join(lines), warnings)

    return change(context, command, MapResult, work, is_record=command.close or command.abandon)


def _next(context: Context, command: NextCommand) -> MapResult:
    if not (command.text or command.auto):
        focus = focus_of(context)
        content, warnings = focus.read(), focus.slips()
        text = f"Next action: {content.next_action}" if content.next_action else "No next action is recorded."
        return warned(MapResult(text=text, map=to_builtins(content)), warnings)

    def work(focus: "Focus") -> MapResult:
        content, warnings = focus.read(), focus.slips()
        action = command.text or content.next_action
        if not action:
            with_text = remedy("next", auto=True, text=Blank("TEXT"))
            raise Refusal("no_next_action", Advice("No next action is recorded. Write ", with_text, "."))
        focus.set_next_action(action)
        if command.auto:
            # The permission is for these exact words, and is kept in the journal so that no edit to the file grants it.
            focus.registers |= AUTO_NEXT_ACTION.to(action)
        permission = "\nA model that has reoriented may go on with it unasked." if command.auto else ""
        return changed_map(focus, f"Next action: {action}{permission}", warnings)

    return change(context, command, MapResult, work, is_record=True)


SPECS = (
    Spec(
        "map", MapCommand, MapResult, _map,
        lambda command: "write" if command.text or command.close is not None else "read",
        "Show the map, record something on it, or close a question or a blocker.",
        (
            Arg("part", "word", "PART", f"One of {listed(_PARTS, 'or')}.", completes=_PARTS),
            Arg("text", "text", "TEXT", "What to record. With --close, the answer or how it was cleared."),
            Arg("close", "option", "N", "Close this question or blocker."),
        ),
        "`objective` and `current` are replaced; the other parts are lists. `decide` records accepted design, "
        "and `reject` a path not to try again, with the reason.",
        "/map reject A regex for the header: nested quotes defeat it",
        tool_group="continuity",
    ),
    Spec(
        "subgoal", SubgoalCommand, MapResult, _subgoal,
        lambda command: "write" if command.text or command.close or command.abandon else "read",
        "Open the one subgoal, close it, abandon it, or show it.",
        (
            Arg("text", "text", "TEXT", "The subgoal. With --close, a finding; with --abandon, the reason."),
            Arg("close", "flag", "", "It is done. That needs evidence, recorded before or given as TEXT."),
            Arg("abandon", "flag", "", "Give it up. With the reason it becomes a rejected path."),
        ),
        "Closing or abandoning it empties scratch, and closes or cuts a plan step with the same words. A model "
        "cannot close it on a check that passed before the code last changed.",
        "/subgoal Parse quoted headers",
        tool_group="continuity",
    ),
    Spec(
        "next", NextCommand, MapResult, _next,
        lambda command: "operator" if command.auto else "write" if command.text else "read",
        "Record or show the next action, which /reorient must restate.",
        (
            Arg("text", "text", "TEXT", "The very next thing to do, for a reader with no other context."),
            Arg(
                "auto", "flag", "", "The operator's: let a model go on with it without waiting for /continue.",
                for_models=False,
            ),
        ),
        example="/next Add a test for an escaped quote",
        tool_group="continuity",
    ),
)  # fmt: skip
