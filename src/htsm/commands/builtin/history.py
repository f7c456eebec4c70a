"""The commands that show how the state came about: /log and /why."""

from typing import Literal

import msgspec

from htsm.commands.builtin.past import AT, as_of
from htsm.commands.context import Context
from htsm.commands.layout import columns, indented, value_text
from htsm.commands.results import CauseRow, EntryRow, LogResult, WhyResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.calls.answers import CallNote
from htsm.core.facts import HoldEnded
from htsm.core.outcome import Refusal
from htsm.errors import MessageError
from htsm.journal.entry import JournalEntry
from htsm.remedies import Advice, remedy
from htsm.runtime.reading import StateView
from htsm.text import brief
from htsm.wire.compiler import timestamp
from htsm.wire.decoding import decode_text

_ROLES = {"mail": ("trusted", "sender"), "operator": ("operator",), "model": ("model",), "rule": ("rule",)}


class LogCommand(Command[LogResult], frozen=True):
    id: str | None = None
    limit: int = 20
    before: int | None = None
    entry: int | None = None
    by: Literal["mail", "operator", "model", "rule"] | None = None


class WhyCommand(Command[WhyResult], frozen=True):
    id: str
    at: int | None = None


def entry_row(entry: JournalEntry) -> EntryRow:
    # Approved work runs with its first author's rights, but the step is the operator's.
    author, role = ("operator", "operator") if entry.kind == "approve" else (entry.author, entry.role)
    return EntryRow(
        entry.n, timestamp(entry.at), entry.kind, author, role, entry.thread, entry.verdict,
        entry.code, entry.text,
    )  # fmt: skip


def _input_text(entry: JournalEntry) -> str:
    """Only htsm 0.1.0 stored mail that is not Unicode, and it read all such mail as Windows-1252."""
    try:
        return decode_text(entry.input, "cp1252")
    except MessageError:
        return entry.input.decode("utf-8", "replace")


def _call_text(view: StateView, entry: JournalEntry) -> str | None:
    """For an entry about a tool call that is stored, its arguments and its result."""
    is_about_call = entry.kind in ("call", "result") and entry.input.startswith(b'{"input":"call"')
    number = msgspec.json.decode(entry.input, type=CallNote).call if is_about_call else None
    call = view.call(number) if number else None
    if call is None:
        return None
    result = {"result": call.result} if entry.kind == "result" else {}
    return value_text(msgspec.json.decode(entry.input) | {"args": call.args} | result)


def _held_in(view: StateView, entry: JournalEntry) -> int | None:
    hold = next((fact.n for fact in entry.facts if isinstance(fact, HoldEnded)), None)
    return view.held_in(hold, entry.n) if hold and entry.kind in ("release", "approve") else None


def _log(context: Context, command: LogCommand) -> LogResult:
    held_in = None
    with context.reading() as view:
        if command.entry is None:
            about = view.lookup(command.id).id if command.id else None
            roles = _ROLES[command.by] if command.by else ()
            found = view.entries(command.limit, before=command.before, about=about, roles=roles)
            rows = [entry_row(entry) for entry in reversed(found)]
        elif entry := view.entry(command.entry):
            rows = [entry_row(entry)]
            rows[0].input = _call_text(view, entry) or _input_text(entry)
            held_in = _held_in(view, entry)
        else:
            why = f"There is no entry {command.entry} to show. "
            raise Refusal("no_entry", Advice(why, remedy("log"), " lists the latest."))
    lines = [
        (
            str(row.n),
            f"{row.at[:19]}Z",
            row.author,
            row.kind,
            row.outcome,
            row.text if row.input else brief(row.text, 160),
        )
        for row in rows
    ]
    inputs = [indented(row.input) for row in rows if row.input]
    inputs += [f"The work arrived in entry {held_in}."] if held_in else []
    return LogResult(
        text="\n".join([columns(lines) or "No entries.", *inputs]), entries=rows, held_in=held_in
    )


def _why(context: Context, command: WhyCommand) -> WhyResult:
    with context.reading() as view:
        known = as_of(view, view.lookup(command.id), command.at)
        behind = {n: view.cause(n) for n in {source[2] for source in known.sources.values()}}
    causes = [
        CauseRow(name, msgspec.to_builtins(known.fields[name]), by, timestamp(at), n, *behind[n])
        for name, (by, at, n) in known.sources.items()
    ]
    lines = [f"{known.id} was {known.origin}{f' in entry {known.entry}' if known.entry else ''}."]
    for cause in causes:
        how = {"approve": ", approved by the operator", "due": ", by a timer"}.get(cause.kind or "", "")
        value = brief(value_text(cause.value), 80)
        lines.append(f"{cause.field} = {value}: set by {cause.by} at {cause.at} in entry {cause.entry}{how}")
        lines += [indented(brief(cause.narrative))] if cause.narrative else []
    return WhyResult(text="\n".join(lines), id=known.id, origin=known.origin, causes=causes)


SPECS = (
    Spec(
        "log", LogCommand, LogResult, _log, "read",
        "Show the latest entries of the journal.",
        (
            Arg("id", "word", "ID", "Only entries that changed this object.", completes="reference"),
            Arg("limit", "option", "N", "At most this many (20)."),
            Arg("before", "option", "N", "Only entries before this one."),
            Arg("entry", "option", "N", "One entry, with the message or command behind it."),
            Arg(
                "by", "option", "WHO", "Only the steps of mail, operator, model or rule.",
                completes=tuple(_ROLES), for_models=False,
            ),
        ),
        tool_group="objects", read_only=True,
    ),
    Spec(
        "why", WhyCommand, WhyResult, _why, "read",
        "Show who caused each field of an object, and when.",
        (Arg("id", "word", "ID", "An ID or a handle.", True, "reference"), AT),
        tool_group="objects", read_only=True,
    ),
)  # fmt: skip
