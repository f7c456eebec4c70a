"""The `tools` section of the environment file: what the gate knows about a user's own tools."""

from functools import cached_property
from typing import Annotated

from msgspec import Struct, field

from htsm.environment.descriptions import doc
from htsm.environment.expressions.guards import Lets


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    guard: Annotated[
        str, doc("A guard in CEL over args, now, thread, principal, calls, get(), writes() and the lets.")
    ] = field(name="if")
    otherwise: Annotated[
        str, doc("What the model is told when it is not true. It may hold placeholders like {args.amount}.")
    ] = field(default="", name="else")


class Tool(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    reads: Annotated[bool, doc("The tool changes nothing. Any other tool is a write.")] = False
    ids: Annotated[
        dict[str, str], doc("JSONPaths into the arguments, like $.order_id, and the kind of each.")
    ] = {}
    learn: Annotated[dict[str, str], doc("JSONPaths into the result, like $, and the kind of each.")] = {}
    filtered: Annotated[
        bool, doc("The search itself keeps to the principal's rows, so its counts and sums may be shown.")
    ] = False
    let: Annotated[
        dict[str, str], doc("Named CEL expressions, for each other, the rules and their texts.")
    ] = {}
    rules: Annotated[dict[str, Rule], doc("By name. Every one must hold for a call to run.")] = {}
    approval: Annotated[
        bool | str, doc("Hold a call for the operator's /approve or /deny: true, or a guard.")
    ] = False
    idempotent: Annotated[bool, doc("The write is safe to run again when its outcome is unknown.")] = False
    secret: Annotated[
        tuple[str, ...],
        doc("Names of arguments and of fields of results, at any depth, that are never stored."),
    ] = ()

    @cached_property
    def lets(self) -> Lets:
        """Each comes after those that it needs."""
        if len(self.let) < 2:
            return tuple(self.let.items())
        from htsm.environment.expressions.let_order import in_order

        return in_order(self.let)[0]

    @cached_property
    def expressions(self) -> tuple[str, ...]:
        approval = [self.approval] if isinstance(self.approval, str) else []
        return (*self.let.values(), *(rule.guard for rule in self.rules.values()), *approval)
