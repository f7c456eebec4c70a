"""The commands that show the state: /status, /list and /env."""

import itertools
from collections.abc import Iterator
from typing import Literal

import msgspec

from htsm.commands.builtin.past import AT, as_of, check_entry
from htsm.commands.context import Context
from htsm.commands.layout import columns, fields_text, indented, value_text
from htsm.commands.results import EnvResult, ListResult, Narrative, ObjectRow, StatusResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.configuring import explain_broken_file
from htsm.core.records import Object
from htsm.core.rules.transitions import allowed_verbs, is_stranded, lifecycle_of
from htsm.core.search import refers_to
from htsm.environment.durations import span
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy
from htsm.runtime.reading import StateView
from htsm.text import brief, listed, nearest
from htsm.wire.compiler import timestamp

_NARRATIVES_SHOWN = 5


class StatusCommand(Command[StatusResult], frozen=True):
    id: str | None = None
    at: int | None = None


class ListCommand(Command[ListResult], frozen=True):
    kind: str | None = None
    memory: Literal["inventory", "cache"] | None = None
    status: str | None = None
    search: str = ""
    stranded: bool = False
    retired: bool = False
    limit: int = 50
    before: str | None = None
    at: int | None = None
    refers: str | None = None


class EnvCommand(Command[EnvResult], frozen=True):
    pass


def _status(context: Context, command: StatusCommand) -> StatusResult:
    if command.id is None:
        context.runtime.flag_abandoned_writes()
    with context.reading() as view:
        if command.id is None:
            if command.at is not None:
                listing = remedy("list", {"at": Blank("N")})
                raise UsageError(Advice("--at needs an ID. ", listing, " shows every object as it was."))
            return _machine(context, view)
        notes: list[str] = []
        known = as_of(view, view.lookup(command.id, notes), command.at)
        mail = [found for n in known.narratives if (found := view.mail(n))]
        result = StatusResult(
            id=known.id,
            memory="cache" if known.memory == "cache" else "inventory",
            fields=msgspec.to_builtins(known.fields),
            version=known.version,
            narratives=[Narrative(each.sender, timestamp(each.at), each.narrative) for each in mail],
            owner=known.owner if known.memory == "cache" else view.identity,
            retired=known.retired,
            allowed=allowed_verbs(view.environment, known, context.author) if command.at is None else None,
        )
        due = view.timer_due(known) if command.at is None else None
        for hold in view.requests_on(known.id) if command.at is None else ():
            for step in view.rehearse(hold).steps:
                if step.id == known.id:
                    result.requested.setdefault(step.verb, hold.n)
    notes += [f"{verb} already waits for approval, as {n}." for verb, n in result.requested.items()]
    notes += [f"As of entry {command.at}."] if command.at is not None else []
    notes += [f"Its timer is due in {span(due - view.now)}."] if due else []
    result.text = _object_text(result, notes)
    return result


def _object_text(result: StatusResult, notes: list[str]) -> str:
    about = [str(result.memory), f"version {result.version}"]
    about += [f"owned by {result.owner}"] if result.memory == "cache" and result.owner else []
    about += ["retired"] if result.retired else []
    lines = [f"{result.id} ({', '.join(about)})"]
    lines += [f"  {name} = {brief(value_text(value), 2000)}" for name, value in result.fields.items()]
    if result.allowed is not None and not result.retired:
        lines.append(f"It allows {listed(result.allowed) or 'nothing'}.")
    for narrative in result.narratives[-_NARRATIVES_SHOWN:]:
        lines += [f"{narrative.sender} wrote at {narrative.at}:", indented(narrative.text[:2000])]
    return "\n".join(lines + notes)


def _machine(context: Context, view: StateView) -> StatusResult:
    runtime = context.runtime
    waiting, pending = view.count_effects(), view.count_pending()
    # A warning about the environment may name any object.
    warnings = [] if view.restricted else list(runtime.warnings)
    if broken := view.broken_file():
        warnings.append(explain_broken_file(broken.cause))
    for handler, n in waiting.items():
        what, end = ("call", f"the handler {handler}") if handler else ("message", "delivery")
        warnings.append(f"{n} {f'{what} waits' if n == 1 else f'{what}s wait'} for {end}.")
    machine = {
        "home": str(runtime.home.folder),
        "phase": view.phase,
        "entries": view.head,
        "inventory": view.count_objects("inventory"),
        "cache": view.count_objects("cache"),
        "pending": pending,
        "unread": view.count_unread(),
    }
    others = {"rejected": view.count_rejected(), "to continue": len(view.waiting_sessions())}
    shown = machine | {name: n for name, n in others.items() if n}
    text = "\n".join(
        [view.identity, columns([(f"  {name}", str(value)) for name, value in shown.items()]), *warnings]
    )
    machine |= {
        "warnings": warnings,
        "earliest": view.first_entry(),
        "pruned": view.pruned_until(),
        "waiting": pending + sum(others.values()),
        "running": view.count_running(),
    }
    return StatusResult(text=text, id=view.identity, machine=machine)


def _matching(view: StateView, command: ListCommand) -> Iterator[Object]:
    kind, memory = command.kind, command.memory
    if kind in ("inventory", "cache"):
        kind, memory = None, "cache" if kind == "cache" else "inventory"
    kind = kind.upper() if kind else None
    target = view.lookup(command.refers).id if command.refers else None
    search = command.search or target or ""
    for known in view.objects(memory=memory, kind=kind, search=search, before=command.before, at=command.at):
        if (known.retired and not command.retired) or (target and not refers_to(known.fields, target)):
            continue
        if command.status and str(known.fields.get("status")).lower() != command.status.lower():
            continue
        declared = lifecycle_of(view.environment, known) if command.stranded else None
        if not command.stranded or (declared and is_stranded(declared, known)):
            yield known


def _why_none(view: StateView, command: ListCommand) -> str:
    states = {state for declared in view.environment.types.values() for state in declared.all_states}
    for written, known in ((command.kind, view.kinds()), (command.status, states)):
        if written and written.upper() not in map(str.upper, known) and (close := nearest(written, known)):
            return f"No objects. Did you mean {close}?"
    return "No objects."


def _list(context: Context, command: ListCommand) -> ListResult:
    with context.reading() as view:
        if command.at is not None:
            check_entry(view, command.at)
        found = list(itertools.islice(_matching(view, command), command.limit + 1))
        nothing = "" if found else _why_none(view, command)
    rows = [
        ObjectRow(
            known.id,
            known.memory,
            msgspec.to_builtins(known.fields),
            known.version,
            known.owner,
            known.retired,
        )
        for known in found[: command.limit]
    ]
    last = rows[-1].id if rows and len(found) > len(rows) else None
    text = columns(
        [(row.id, "retired" if row.retired else row.memory, fields_text(row.fields)) for row in rows]
    )
    more = f"\nThere are more: add --before {last}." if last else ""
    return ListResult(text=(text or nothing) + more, objects=rows, next=last)


def _env(context: Context, _: EnvCommand) -> EnvResult:
    with context.reading() as view:
        shown = msgspec.json.decode(msgspec.json.encode(view.environment_shown())) | {"id": view.identity}
    del shown["$schema"]
    return EnvResult(text=msgspec.json.format(msgspec.json.encode(shown)).decode("utf-8"), **shown)


SPECS = (
    Spec(
        "status", StatusCommand, StatusResult, _status, "read",
        "Show an object's last known state, or the machine's.",
        (Arg("id", "word", "ID", "An ID or a handle.", completes="reference"), AT),
        example="/status THE_CUSTOMER",
        tool_group="objects", read_only=True,
    ),
    Spec(
        "list", ListCommand, ListResult, _list, "read",
        "List known objects, newest first.",
        (
            Arg("kind", "word", "KIND", "Only this kind.", completes="kind"),
            Arg("memory", "option", "MEMORY", "Only the inventory or the cache.", completes=("inventory", "cache")),
            Arg("status", "option", "STATE", "Only objects in this state."),
            Arg("search", "option", "TEXT", "Only objects with this text in their ID or fields."),
            Arg(
                "refers", "option", "ID", "Only objects with a field that holds this ID.",
                completes="reference", for_models=False,
            ),
            Arg("stranded", "flag", "", "Only objects in a state that the rules no longer have.", for_models=False),
            Arg("retired", "flag", "", "Include tombstones."),
            Arg("limit", "option", "N", "At most this many (50)."),
            Arg("before", "option", "ID", "Go on from the last object of the previous page."),
            AT,
        ),
        example="/list REFUND --status REQUESTED",
        tool_group="objects", read_only=True, aliases=("ls",),
    ),
    Spec(
        "env", EnvCommand, EnvResult, _env, "read",
        "Show the environment in force, with its defaults.",
        tool_group="objects", read_only=True,
    ),
)  # fmt: skip
