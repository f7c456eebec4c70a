"""The operator's views across threads: /names, /lifecycle and /peers."""

from htsm.commands.builtin.past import AT, check_entry
from htsm.commands.context import Context
from htsm.commands.layout import columns, fields_text, indented
from htsm.commands.results import (
    EdgeRow,
    ExampleRow,
    FieldRow,
    LifecycleResult,
    LookalikeRow,
    NameRow,
    NamesResult,
    PeerRow,
    PeersResult,
)
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.core.records import Name
from htsm.core.search import Search
from htsm.environment.definition import ObjectType, Transition
from htsm.runtime.reading import StateView
from htsm.text import brief, listed


class NamesCommand(Command[NamesResult], frozen=True):
    search: str = ""
    limit: int = 50
    skip: int = 0
    at: int | None = None


class LifecycleCommand(Command[LifecycleResult], frozen=True):
    kind: str


class PeersCommand(Command[PeersResult], frozen=True):
    limit: int = 50


def _names_then(view: StateView, n: int) -> list[Name]:
    check_entry(view, n)
    return sorted(view.names_at(n), key=lambda name: name.bound is not None)


def _names(context: Context, command: NamesCommand) -> NamesResult:
    skip, limit, wanted = command.skip, command.limit, Search(command.search)
    with context.reading() as view:
        if command.at is None:
            found = view.live_names(-1 if wanted else skip + limit + 1)
        else:
            found = _names_then(view, command.at)
        found = [it for it in found if wanted.finds(f"{it.name} {it.sentence} {it.thread} {it.bound or ''}")][
            skip:
        ]
        rows = [
            NameRow(
                name.name, name.thread, name.sentence, name.bound, None if command.at else view.awaits(name)
            )
            for name in found[:limit]
        ]
    following = skip + limit if rows and len(found) > limit else None
    text = columns(
        [(row.name, row.thread, f"→ {row.id}" if row.id else brief(row.sentence, 90)) for row in rows]
    )
    more = f"\nThere are more: add --skip {following}." if following else ""
    return NamesResult(text=(text or "No names.") + more, names=rows, next=following)


def _edge(declared: ObjectType, rule: Transition, state: str) -> EdgeRow:
    after = rule.after if isinstance(rule.after, str) else f"{rule.after}s"
    terms = [] if rule.by is None else [f"by {listed(rule.by, 'or') or 'nobody'}"]
    terms += [f"if {rule.guard}"] if rule.guard else []
    terms += ["reads a model's values back to their sender"] if rule.confirm else []
    terms += ["needs approval"] if rule.approval else []
    terms += [f"if denied, {rule.denied}"] if rule.denied else []
    to = None if rule.on == "RETIRE" else rule.to or state
    meaning = rule.description or declared.verb_descriptions.get(rule.on or "", "")
    return EdgeRow(state, to, rule.on or f"after {after}", "; ".join(terms), meaning)


def _in_words(result: LifecycleResult) -> str:
    """The result's text. The sections after the transitions appear only where the type says something."""
    edges = [(edge.source, edge.on, f"→ {edge.to or 'retired'}", edge.terms) for edge in result.edges]
    sections: dict[str, list[tuple[str, ...]]] = {
        "Verbs": list(
            dict.fromkeys((edge.on, edge.description) for edge in result.edges if edge.description)
        ),
        "Fields": [(row.name, row.description) for row in result.fields if row.description],
        "Examples": [(f"{row.text} → {fields_text(row.fields) or 'no values'}",) for row in result.examples],
        "Lookalikes": [
            (f"{row.sort}, not {row.field}" if row.field else row.sort, sample)
            for row in result.lookalikes
            for sample in row.samples
        ],
    }
    start = f"It starts as {result.states[0]}." if result.states else "It has no states."
    lines = [result.description, start, columns(edges)]
    lines += [f"{heading}:\n{indented(columns(rows))}" for heading, rows in sections.items() if rows]
    return "\n".join(filter(None, lines))


def _lifecycle(context: Context, command: LifecycleCommand) -> LifecycleResult:
    with context.reading() as view:
        lifecycles = {kind: declared for kind, declared in view.environment.types.items() if declared.initial}
        declared = view.environment.types.get(command.kind.upper())
    if declared is None or not (declared.initial or declared.is_described):
        choice = f"Choose from {listed(lifecycles, 'or')}." if lifecycles else "No kind has one."
        raise Refusal("no_lifecycle", f"{brief(command.kind, 60)} has no lifecycle. {choice}")
    states = list(declared.all_states)
    result = LifecycleResult(
        states=states,
        edges=[
            _edge(declared, rule, state)
            for state in states
            for rule in declared.transitions
            if rule.leaves(state)
        ],
        description=declared.description,
        fields=[
            FieldRow(name, each.type if isinstance(each.type, str) else list(each.type), each.description)
            for name, each in declared.described_fields.items()
        ],
        examples=[ExampleRow(each.text, each.fields) for each in declared.examples],
        lookalikes=[LookalikeRow(sort, list(samples)) for sort, samples in declared.lookalikes.items()]
        + [
            LookalikeRow(sort, list(samples), name)
            for name, each in declared.described_fields.items()
            for sort, samples in each.lookalikes.items()
        ],
    )
    result.text = _in_words(result)
    return result


def _peers(context: Context, command: PeersCommand) -> PeersResult:
    with context.reading() as view:
        rows = [PeerRow(*row) for row in view.peers(command.limit)]
    text = columns([(row.id, f"{row.received} received", f"{row.sent} sent") for row in rows])
    return PeersResult(text=text or "No mail has come or gone.", peers=rows)


_LIMIT = Arg("limit", "option", "N", "At most this many (50).")

SPECS = (
    Spec(
        "names", NamesCommand, NamesResult, _names, "operator",
        "List the concepts, pointers and handles of every thread.",
        (
            Arg("search", "option", "TEXT", "Only names with this text in them, or in their sentence, thread or ID."),
            _LIMIT,
            Arg("skip", "option", "N", "Leave out the first N."),
            AT,
        ),
        "Handles come last. Within each sort, the last used comes first.",
        read_only=True,
    ),
    Spec(
        "lifecycle", LifecycleCommand, LifecycleResult, _lifecycle, "operator",
        "List the transitions that leave each state of a kind.",
        (Arg("kind", "word", "KIND", "A kind that has a lifecycle or a description.", True, "kind"),),
        "It also gives the kind's descriptions, examples and lookalikes.",
        example="/lifecycle REFUND",
        read_only=True,
    ),
    Spec(
        "peers", PeersCommand, PeersResult, _peers, "operator",
        "Count the mail from and to each sender and recipient, the busiest first.",
        (_LIMIT,),
        "Mail for an object counts towards its owner. It counts what the journal still holds.",
        read_only=True,
    ),
)  # fmt: skip
