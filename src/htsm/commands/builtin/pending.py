"""/pending: all that waits, searched and filtered."""

from collections import Counter
from typing import Literal, get_args

from htsm.commands.builtin import pending_rows
from htsm.commands.builtin.pending_results import EndedRow, PendingResult, PendingRow, RejectedRow, SessionRow
from htsm.commands.context import Context
from htsm.commands.layout import columns, indented
from htsm.commands.spec import Arg, Command, Spec
from htsm.commands.values import Numbers
from htsm.core import effects
from htsm.core.holds.explaining import detail_for
from htsm.core.holds.placing import parts_of
from htsm.core.inputs import MAIN, BeginCall
from htsm.core.records import Effect
from htsm.core.search import Search, refers_to
from htsm.core.waiting import Hold
from htsm.errors import HtsmError
from htsm.remedies import remedy
from htsm.runtime.reading import StateView
from htsm.text import brief, listed
from htsm.wire.compiler import timestamp

Kind = Literal[
    "approval",
    "confirm",
    "pointer",
    "queue",
    "stalled",
    "outcome",
    "delivery",
    "handler",
    "environment",
    "continue",
    "rejected",
]


class PendingCommand(Command[PendingResult], frozen=True):
    limit: int = 200
    n: Numbers = ()
    kind: Kind | None = None
    search: str = ""
    about: str | None = None
    after: int = 0


def _finds_hold(view: StateView, wanted: Search, hold: Hold) -> bool:
    author, work = hold.author, hold.work
    if wanted.finds(
        str(hold.n), author.name, author.thread, hold.summary, detail_for(hold, view.reader.role)
    ):
        return True
    if view.reader.role != "operator":
        return False
    fields = [work.args] if isinstance(work, BeginCall) else [action.fields for action in parts_of(work)[0]]
    objects = filter(None, map(view.object, pending_rows.objects_of(view, hold)))
    return (
        any(map(wanted.finds_fields, fields))
        or any(map(wanted.finds_object, objects))
        or wanted.finds(pending_rows.words_of(view, hold)[0])
    )


def _finds_effect(view: StateView, wanted: Search, effect: Effect) -> bool:
    text = effect.text if view.reader.role == "operator" else None
    return wanted.finds(str(effect.n), effects.describe(effect), effect.error, text)


def _concerns(view: StateView, hold: Hold, id: str) -> bool:
    """A request concerns its objects, those that they refer to, and the sender in whose thread it was made."""
    objects = filter(None, map(view.object, pending_rows.objects_of(view, hold)))
    return id == hold.author.thread or any(it.id == id or refers_to(it.fields, id) for it in objects)


def _numbered(view: StateView, command: PendingCommand) -> tuple[list[Hold], list[Effect]]:
    """What fits the numbers, the search and the object."""
    holds, failed, wanted = list(view.each_hold()), view.failed_effects(), Search(command.search)
    if numbers := set(command.n):
        holds, failed = [it for it in holds if it.n in numbers], [it for it in failed if it.n in numbers]
    if command.about:
        id = view.lookup(command.about).id
        holds = [hold for hold in holds if _concerns(view, hold, id)]
        failed = [effect for effect in failed if id in pending_rows.objects_of_effect(view, effect)]
    if wanted:
        holds = [hold for hold in holds if _finds_hold(view, wanted, hold)]
        failed = [effect for effect in failed if _finds_effect(view, wanted, effect)]
    return holds, failed


def _broken_file(view: StateView, command: PendingCommand) -> list[PendingRow]:
    broken = view.broken_file()
    if broken is None or command.about or (command.n and broken.n not in command.n):
        return []
    row, wanted = pending_rows.broken_file_row(broken), Search(command.search)
    return [row] if not wanted or wanted.finds(str(row.n), row.text) else []


def _session_row(context: Context, session: str | None) -> SessionRow:
    from htsm.commands.continuity.focus import Focus

    try:
        action = Focus(context.in_session(session)).read().next_action
    except (HtsmError, OSError):
        action = None  # A broken map must not hide what waits. /continue says what is wrong with it.
    return SessionRow(
        session, action, [remedy("continue", session=session) if session else remedy("continue")]
    )


def _kind_of(effect: Effect) -> str:
    return "handler" if effect.event else "delivery"


def _ended(view: StateView, n: int) -> EndedRow:
    ending = view.ending(n)
    return EndedRow(
        n, f"{n} is no longer pending: {ending.rstrip('.')}." if ending else f"Nothing is pending as {n}."
    )


def _pending(context: Context, command: PendingCommand) -> PendingResult:
    context.runtime.flag_abandoned_writes()
    result, limit, wanted = PendingResult(), command.limit, Search(command.search)
    with context.reading() as view:
        holds, failed = _numbered(view, command)
        broken = _broken_file(view, command)
        counts = Counter(
            [*(hold.reason for hold in holds), *map(_kind_of, failed), *(it.kind for it in broken)]
        )
        holds = [it for it in holds if command.kind in (None, it.reason) and it.n > command.after]
        failed = [it for it in failed if command.kind in (None, _kind_of(it)) and (it.n or 0) > command.after]
        result.pending = [pending_rows.hold_row(view, hold) for hold in holds[:limit]]
        result.pending += [pending_rows.effect_row(view, effect) for effect in failed[:limit]]
        result.pending += [it for it in broken if command.kind in (None, it.kind) and it.n > command.after]
        unbroken = [n for n in command.n if n not in (it.n for it in broken)]
        result.ended = [_ended(view, n) for n in unbroken if not (view.hold(n) or view.failed_effect(n))]
        unnumbered = not (command.n or command.about)
        waiting = view.waiting_sessions() if unnumbered else []
        files = view.rejected_files(None if wanted else limit) if unnumbered else []
        files = [file for file in files if wanted.finds(file.name, file.reason)]
        counts["rejected"] = view.count_rejected() if unnumbered and not wanted else len(files)
    sessions = [_session_row(context, session) for session in waiting]
    sessions = [row for row in sessions if wanted.finds(row.session or "", row.next_action)]
    counts["continue"] = len(sessions)
    result.pending.sort(key=lambda row: row.n)
    result.counts, result.more = dict(+counts), max(0, len(holds) - limit)
    last = [cut[limit - 1].n or 0 for cut in (holds, failed) if len(cut) > limit > 0]
    result.next = min(last, default=None)
    lines = [line for row in result.pending for line in _lines(row, whole=bool(command.n))]
    lines += [f"{result.more} more are held."] if result.more else []
    lines += [f"{len(failed) - limit} more have failed."] if len(failed) > limit else []
    lines += [f"For the next page, add --after {result.next}."] if result.next else []
    if command.kind in (None, "continue") and not command.after:
        result.sessions = sessions
        lines += map(_session_line, sessions)
    if command.kind in (None, "rejected") and not command.after:
        result.rejected = [RejectedRow(it.name, it.reason.strip(), timestamp(it.at)) for it in files[:limit]]
        lines += [f"rejected/{brief(row.file)}\n{indented(row.reason)}" for row in result.rejected]
        if more := max(0, counts["rejected"] - limit):
            lines.append(
                f"{more} more {'file is' if more == 1 else 'files are'} rejected. A higher --limit lists them."
            )
    lines += [row.text for row in result.ended]
    is_filtered = wanted or command.kind or command.about or command.after
    result.text = "\n".join(lines) or (
        "Nothing like that is pending." if is_filtered else "Nothing is pending."
    )
    return result


def _lines(row: PendingRow, whole: bool) -> list[str]:
    where = f" in {row.thread}" if row.thread not in (None, MAIN, row.author) else ""
    who = f"{row.author}{where}: " if row.author else ""
    lines = [f"{row.n}  {who}{row.summary}", indented(row.text)]
    if not whole:
        return [*lines, indented(f"/pending {row.n} shows the message.")] if row.message else lines
    if row.message:
        return [*lines, "  The message:", indented(row.message)]
    for table in row.tables:
        values = [
            (f"{'*' if it.changed else ' '} {it.name}", f"{it.was} → {it.value}" if it.was else it.value)
            for it in table.values
        ]
        lines += [f"  {table.verb} {table.target}".rstrip(), indented(columns(values) or "No values.")]
    lines += map(indented, row.notes)
    lines += [f"  Denying it applies {listed(row.on_denial)}."] if row.on_denial else []
    lines += [f"  {row.words_from} wrote:", indented(row.words)] if row.words else []
    return lines + ([f"  Its mark is {row.mark}."] if row.mark else [])


def _session_line(row: SessionRow) -> str:
    who = f"The session {row.session}" if row.session else "The agent"
    head = f"{who} has reoriented, and waits for {row.remedies[0].line}"
    return f"{head}\n{indented(f'Its next action: {row.next_action}')}" if row.next_action else head


SPECS = (
    Spec(
        "pending", PendingCommand, PendingResult, _pending, "read",
        "List held work, failed deliveries and handler calls, and rejected files.",
        (
            Arg(
                "n", "word", "N", "Only these, joined by commas: each in full, or how it ended.",
                completes="pending", for_models=False,
            ),
            Arg(
                "kind", "option", "KIND", f"Only {listed(get_args(Kind), 'or')}.",
                completes=get_args(Kind), for_models=False,
            ),
            Arg(
                "search", "option", "TEXT", "Only what holds this text, or concerns an object that does.",
                for_models=False,
            ),
            Arg(
                "about", "option", "ID", "Only what concerns this object, or one that refers to it.",
                completes="reference", for_models=False,
            ),
            Arg("limit", "option", "N", "At most this many of each (200)."),
            Arg("after", "option", "N", "Only higher numbers.", for_models=False),
        ),
        example="/pending --kind approval --search A-1077",
        tool_group="objects", read_only=True,
    ),
)  # fmt: skip
