"""/calls: what the gate has let through and stopped, by tool and by rule."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from htsm.commands.builtin.entries import call_note
from htsm.commands.builtin.past import pruned_line
from htsm.commands.context import Context
from htsm.commands.layout import columns
from htsm.commands.results import Result
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.calls.storing import call_in_brief
from htsm.core.facts import WorkHeld
from htsm.core.waiting import waits_for
from htsm.journal.entry import JournalEntry
from htsm.runtime.reading import StateView
from htsm.text import brief
from htsm.wire.compiler import timestamp

_ENTRIES = 20_000
Verdict = Literal["ran", "held", "refused", "failed", "would", "unknown"]


class CallRow(Struct):
    """One tool call, and how it ended."""

    entry: int
    at: str
    thread: str
    tool: str
    verdict: str
    """`ran`, `held`, `refused` or `failed`; or `unknown`, for a write that began and whose end nobody knows."""
    reasons: list[str]
    """The rules that it broke, or else the code with which it was stopped or would have been."""
    text: str
    would: str | None = None
    """In the mode `observe`, the outcome that `enforce` would have given."""
    pending: int | None = None
    """Its number in /pending, while it waits there."""


class ToolRow(Struct):
    """The calls of one tool, by their verdicts. `would` counts those that ran only because of `observe`."""

    tool: str
    ran: int = 0
    held: int = 0
    refused: int = 0
    failed: int = 0
    would: int = 0
    unknown: int = 0


class RuleRow(Struct):
    """How often one rule, or one of the gate's own codes, stopped a tool or would have."""

    tool: str
    rule: str
    stopped: int = 0
    would: int = 0


class CallsResult(Result, kw_only=True):
    """From `calls`. The counts are of all calls, whatever narrows the list of them."""

    mode: str = ""
    tools: list[ToolRow] = []
    rules: list[RuleRow] = []
    calls: list[CallRow] = []
    """The latest that fit, oldest first."""
    more: int = 0
    """How many earlier ones fit."""
    since: int | None = None
    """If there were too many to count them all, the entry at which counting began."""
    pruned: int = 0


class CallsCommand(Command[CallsResult], frozen=True):
    tool: str | None = None
    rule: str | None = None
    verdict: Verdict | None = None
    limit: int = 20
    last: int = _ENTRIES


def _one_row_a_call(entries: Iterable[JournalEntry]) -> list[CallRow]:
    """A write has an entry when it is judged and another when it ends. A read has one, or in `observe` two."""
    rows: dict[int, CallRow] = {}
    reading: dict[tuple[str, str], list[CallRow]] = {}
    deferred: set[int] = set()
    for entry in entries:
        note = call_note(entry)
        if entry.kind == "abandon" and (row := rows.get(msgspec.json.decode(entry.input)["call"])):
            row.verdict, row.text = "unknown", entry.text
        if note is None or entry.code in ("duplicate", "edited"):
            continue
        begun = reading.setdefault((entry.thread, note.tool), [])
        is_of_write = entry.kind == "result" and note.args is None and note.call != entry.n
        row = (
            rows.get(note.call or 0)
            if is_of_write
            else begun.pop(0)
            if entry.kind == "result" and begun
            else None
        )
        if row is None and is_of_write:
            continue
        if row is None:
            row = rows[entry.n] = CallRow(
                entry.n, timestamp(entry.at), entry.thread, note.tool, "ran", [], entry.text
            )
            if entry.kind == "call" and entry.verdict == "done" and note.call is None:
                begun.append(row)
        if entry.code == "deferred":
            row.text = entry.text
            deferred.add(row.entry)
            begun += [] if is_of_write else [row]
            continue
        if entry.verdict == "done" and not row.would and (row.entry in deferred or row.verdict == "refused"):
            row.verdict, row.reasons, row.text = "ran", [], entry.text
        if entry.verdict != "done":
            is_unknown = entry.kind == "result" and entry.code == "outcome_unknown"
            row.verdict, row.text = "unknown" if is_unknown else entry.verdict, entry.text
        if note.would and not row.would:
            row.would, row.text = note.would.outcome, entry.text
            row.reasons = list(note.rules or [note.would.code or "withheld"])
        elif entry.verdict != "done" and not row.reasons and entry.code != "tool_error":
            is_stopped = entry.kind == "call" or entry.verdict == "refused"
            row.reasons = list(note.rules or [entry.code or entry.verdict]) if is_stopped else []
    return list(rows.values())


def _settle(view: StateView, row: CallRow) -> None:
    """The outcome of a write may have become known since. The journal forgets a write that did not happen."""
    call = view.call(row.entry)
    if call is None or call.state == "dismissed":
        row.verdict, row.text = "failed", f"{row.tool} began, and was later found not to have happened."
    elif call.state == "done":
        row.verdict, row.text = "ran", f"{call_in_brief(call)} began, and was later found to have happened."
    else:
        row.pending = call.pending


def _follow_request(view: StateView, row: CallRow) -> None:
    """The entry of a held call says that it waits, which may no longer be so."""
    entry = view.entry(row.entry)
    for hold in (fact.hold for fact in (entry.facts if entry else ()) if type(fact) is WorkHeld):
        row.pending = hold.n if view.hold(hold.n) else None
        ending = "It still waits" if row.pending else f"Then {view.ending(hold.n) or 'it ended'}"
        row.text = f"{hold.summary} was held for {waits_for(hold)}, as {hold.n}. {ending.rstrip('.')}."


def _calls(context: Context, command: CallsCommand) -> CallsResult:
    context.runtime.flag_abandoned_writes()
    with context.reading() as view:
        result = _counted(view, command)
    result.text = _in_words(result) if any(map(_total, result.tools)) else "No tool has been called."
    result.text += f"\n{pruned_line(result.pruned)}" if result.pruned else ""
    return result


def _total(row: ToolRow) -> int:
    return row.ran + row.held + row.refused + row.failed + row.unknown


def _counted(view: StateView, command: CallsCommand) -> CallsResult:
    entries, declared = view.about_calls(command.last + 1), view.environment.tools
    result = CallsResult(mode=view.config.tools.mode, pruned=view.pruned_until())
    if len(entries) > command.last:
        result.since = entries.pop(0).n + 1
    rows = _one_row_a_call(entries)
    for row in rows:
        # An error that explained nothing may have been put to a person since.
        write = view.call(row.entry) if row.verdict == "failed" else None
        if write and write.state in ("unknown", "done"):
            row.verdict = "unknown"
        if row.verdict == "unknown":
            _settle(view, row)
    verdicts = Counter((row.tool, word) for row in rows for word in (row.verdict, row.would and "would"))
    reasons = Counter((row.tool, reason, bool(row.would)) for row in rows for reason in row.reasons)
    tools = sorted({*declared, *(row.tool for row in rows)})
    result.tools = [ToolRow(tool, *(verdicts[tool, word] for word in get_args(Verdict))) for tool in tools]
    rules = [(tool, rule) for tool in declared for rule in declared[tool].rules] + [
        key[:2] for key in reasons
    ]
    result.rules = [
        RuleRow(*key, reasons[*key, False], reasons[*key, True])
        for key in sorted(dict.fromkeys(rules), key=lambda key: key[0])
    ]
    fitting = [
        row
        for row in rows
        if command.tool in (None, row.tool)
        and command.rule in (None, *row.reasons)
        and command.verdict in (None, row.verdict, "would" if row.would else None)
    ]
    result.more = max(0, len(fitting) - command.limit)
    result.calls = fitting[result.more :]
    for row in result.calls:
        if row.verdict == "held":
            _follow_request(view, row)
    return result


def _in_words(result: CallsResult) -> str:
    tools = [(brief(row.tool, 60), *map(str, msgspec.structs.astuple(row)[1:])) for row in result.tools]
    rules = [(brief(row.tool, 60), row.rule, str(row.stopped), str(row.would)) for row in result.rules]
    calls = [
        (
            str(row.entry),
            row.thread,
            f"{row.verdict}{f', would be {row.would}' * bool(row.would)}",
            brief(row.text),
        )
        for row in result.calls
    ]
    parts = [
        f"The mode is {result.mode}.",
        result.since and f"Counted from entry {result.since}. A higher --last counts earlier calls.",
        columns([("tool", "ran", "held", "refused", "failed", "would stop", "unknown"), *tools]),
        rules and columns([("tool", "rule", "stopped", "would stop"), *rules]),
        result.more and f"{result.more} earlier calls fit. A higher --limit lists them.",
        columns(calls) or "No call fits.",
    ]
    return "\n\n".join(str(part) for part in parts if part)


SPECS = (
    Spec(
        "calls", CallsCommand, CallsResult, _calls, "operator",
        "Count the gate's verdicts by tool and rule, and list the latest calls.",
        (
            Arg("tool", "word", "TOOL", "List only the calls of this tool."),
            Arg("rule", "option", "RULE", "List only those that this rule or code stopped, or would have."),
            Arg(
                "verdict", "option", "VERDICT",
                "List only ran, held, refused, failed or unknown; or would, for what enforce would stop.",
                completes=get_args(Verdict),
            ),
            Arg("limit", "option", "N", "List at most this many (20)."),
            Arg("last", "option", "N", f"Go through this many of the gate's latest entries ({_ENTRIES})."),
        ),
        "With --thread, it keeps to that thread.",
        "/calls refund --verdict would",
        read_only=True,
    ),
)  # fmt: skip
