"""The `tools` section of the environment file: what the gate knows about a user's own tools."""

from functools import cached_property
from typing import Annotated, Literal

from msgspec import Struct, field

from htsm.environment.descriptions import doc
from htsm.environment.expressions.guards import Lets

Mode = Annotated[
    Literal["enforce", "observe"] | None,
    doc("observe only records what this would have stopped, while the others are enforced."),
]


class Rule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    guard: Annotated[
        str, doc("A guard in CEL over args, context, principal, calls, get(), said(), the lets and more.")
    ] = field(name="if")
    otherwise: Annotated[
        str, doc("What the model is told when it is not true. It may hold placeholders like {args.amount}.")
    ] = field(default="", name="else")
    mode: Mode = None
    asks: Annotated[
        bool, doc("When it is not true, ask the user instead of refusing. `else` is the question.")
    ] = False


class Confirm(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    guard: Annotated[bool | str, doc("When to ask. Default: always.")] = field(default=True, name="if")
    ask: Annotated[str, doc("The question, with placeholders. Default: every value is read back.")] = ""


def confirmation_of(written: bool | Confirm) -> Confirm:
    return Confirm(written) if isinstance(written, bool) else written


class Tool(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    reads: Annotated[bool, doc("The tool changes nothing. Any other tool is a write.")] = False
    ids: Annotated[
        dict[str, str], doc("JSONPaths into the arguments, like $.order_id, and the kind of each.")
    ] = {}
    mentions: Annotated[
        dict[str, str], doc("Like ids, for prose: every key in that text which fits the kind's pattern.")
    ] = {}
    learn: Annotated[dict[str, str], doc("JSONPaths into the result, like $, and the kind of each.")] = {}
    safe_to_show: Annotated[
        bool,
        doc("The tool gives only what the principal may see: it filters by them, or its data is public."),
    ] = False
    let: Annotated[
        dict[str, str], doc("Named CEL expressions, for each other, the rules and their texts.")
    ] = {}
    rules: Annotated[dict[str, Rule], doc("By name. Every one must hold for a call to run.")] = {}
    approval: Annotated[
        bool | str, doc("Hold a call for the operator's /approve or /deny: true, or a guard.")
    ] = False
    confirm: Annotated[bool | Confirm, doc("Hold a call for a yes from the conversation's own user.")] = False
    marks: Annotated[
        tuple[str, ...], doc("Words with which a call marks its conversation for good, for marked().")
    ] = ()
    identifies: Annotated[
        str | None, doc("An expression over result and args that gives the thread its principal.")
    ] = None
    idempotent: Annotated[bool, doc("The write is safe to run again when its outcome is unknown.")] = False
    repeatable: Annotated[
        bool, doc("It moves money, and one person may well need the very same call twice within hours.")
    ] = False
    secret: Annotated[
        tuple[str, ...],
        doc("Names of arguments and of fields of results, at any depth, that are never stored."),
    ] = ()
    marks_if: Annotated[
        dict[str, str], doc("More marks, each with the guard under which a call gives it.")
    ] = {}

    @cached_property
    def lets(self) -> Lets:
        """Each comes after those that it needs."""
        if len(self.let) < 2:
            return tuple(self.let.items())
        from htsm.environment.expressions.let_order import in_order

        return in_order(self.let)[0]

    @cached_property
    def confirmation(self) -> Confirm:
        return confirmation_of(self.confirm)

    @cached_property
    def guards(self) -> dict[tuple[str, ...], str]:
        """By their places in the entry."""
        guards: dict[tuple[str, ...], bool | str] = {
            ("rules", name, "if"): rule.guard for name, rule in self.rules.items()
        }
        guards |= {("approval",): self.approval, ("confirm", "if"): self.confirmation.guard}
        guards |= {("marks_if", mark): guard for mark, guard in self.marks_if.items()}
        return {place: guard for place, guard in guards.items() if isinstance(guard, str)}

    @cached_property
    def expressions(self) -> tuple[str, ...]:
        return (*self.let.values(), *self.guards.values())
