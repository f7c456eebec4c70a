"""The commands for the Markdown surfaces: /scratch, /plan and /system."""

from typing import TYPE_CHECKING

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, focus_of, numbered, too_large, warned
from htsm.commands.continuity.results import EntriesResult, ItemRow
from htsm.commands.spec import Arg, Command, Spec
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus
    from htsm.continuity.markdown import ListFile


class ScratchCommand(Command[EntriesResult], frozen=True):
    text: str = ""


class PlanCommand(Command[EntriesResult], frozen=True):
    text: str = ""
    close: int | None = None


class SystemCommand(Command[EntriesResult], frozen=True):
    file: str | None = None
    text: str = ""


def _listing(file: "ListFile", entries: list[ItemRow], empty: str) -> EntriesResult:
    def line(entry: ItemRow) -> str:
        box = {None: "", False: "[ ] ", True: "[x] "}[entry.closed]
        return numbered(entry.number, box + (f"{entry.file}: " if entry.file else "") + entry.text)

    text = "\n".join(map(line, entries)) or empty
    if any(row.strip() and not row.startswith("#") for row in file.prose().split("\n")):
        text += f"\n{file.name} also has text outside its list."
    return EntriesResult(text=text, entries=entries)


def _scratch(context: Context, command: ScratchCommand) -> EntriesResult:
    from htsm.continuity.scratch import ScratchFile

    file = ScratchFile(focus_of(context).layout)
    if not command.text:
        return _listing(file, [ItemRow(it.number, it.text) for it in file.entries()], "Scratch is empty.")

    def work(focus: "Focus") -> EntriesResult:
        content, warnings = focus.read(), focus.slips()
        number = file.add(command.text)
        if content.subgoal is None:
            warnings.append("No subgoal is open, and scratch is for one. /subgoal TEXT opens it.")
        result = EntriesResult(text=f"Noted as scratch {number}.", entries=[ItemRow(number, command.text)])
        return warned(result, [*warnings, *too_large(focus, "scratch")])

    return change(context, command, EntriesResult, work)


def _plan(context: Context, command: PlanCommand) -> EntriesResult:
    from htsm.continuity.plan import PlanFile
    from htsm.continuity.surface import check_numbers

    file = PlanFile(focus_of(context).layout)
    if command.close is None and not command.text:
        entries = [ItemRow(step.entry.number, step.text, step.closed) for step in file.steps()]
        return _listing(file, entries, "The plan has no steps. /plan TEXT adds one.")
    if command.close is not None and command.text:
        close, record = remedy("plan", {"close": Blank("N")}), remedy("evidence", text=Blank("TEXT"))
        raise UsageError(Advice(close, " takes no text. Record what you found with ", record, "."))

    def work(focus: "Focus") -> EntriesResult:
        if command.close is None:
            entry = ItemRow(file.add(command.text), command.text, closed=False)
        else:
            steps = file.steps()
            check_numbers("plan", [command.close], len(steps))
            file.close(steps[command.close - 1])
            entry = ItemRow(command.close, steps[command.close - 1].text, closed=True)
        text = f"{'Closed' if entry.closed else 'Added'} plan step {entry.number}: {entry.text}"
        return warned(EntriesResult(text=text, entries=[entry]), too_large(focus, "plan"))

    return change(context, command, EntriesResult, work)


def _system(context: Context, command: SystemCommand) -> EntriesResult:
    from htsm.continuity.system_map import SystemMapFile

    file = SystemMapFile(focus_of(context).layout)

    def entries() -> list[ItemRow]:
        return [ItemRow(claim.entry.number, claim.text, file=claim.citation) for claim in file.claims()]

    if command.file is None and not command.text:
        return _listing(file, entries(), "The system map is empty. /system FILE TEXT adds a claim.")
    if not (command.file and command.text):
        whole = remedy("system", file=Blank("FILE"), text=Blank("TEXT"))
        raise UsageError(Advice("A claim needs the file that bears it out, then its text: ", whole, "."))

    def work(focus: "Focus") -> EntriesResult:
        number = file.add(command.file or "", command.text)
        entry = entries()[number - 1]
        result = EntriesResult(text=f"Recorded as system {number}, citing {entry.file}.", entries=[entry])
        return warned(result, too_large(focus, "system"))

    return change(context, command, EntriesResult, work)


SPECS = (
    Spec(
        "scratch", ScratchCommand, EntriesResult, _scratch, lambda command: "write" if command.text else "read",
        "Add a working note for the open subgoal, or list the notes.",
        (Arg("text", "text", "TEXT", "The note. It is cut when the subgoal closes."),),
        example="/scratch The lexer drops the last quote",
        tool_group="continuity",
    ),
    Spec(
        "plan", PlanCommand, EntriesResult, _plan,
        lambda command: "write" if command.text or command.close is not None else "read",
        "Add a step to the end of the plan, close one, or list them.",
        (
            Arg("text", "text", "TEXT", "The step to add."),
            Arg("close", "option", "N", "Tick this step as done. The others keep their numbers."),
        ),
        example="/plan Report the line of an unclosed quote",
        tool_group="continuity",
    ),
    Spec(
        "system", SystemCommand, EntriesResult, _system, lambda command: "write" if command.text else "read",
        "Record how the live code works, citing a file, or list those claims.",
        (
            Arg("file", "word", "FILE", "A path from the home, or FILE::SYMBOL."),
            Arg("text", "text", "TEXT", "The claim. Names in backticks are checked against the file."),
        ),
        "/audit reports the claim once its file changes. Recording it again says that it still holds.",
        "/system src/lexer.py::scan `scan` reads one token a call",
        tool_group="continuity",
    ),
)  # fmt: skip
