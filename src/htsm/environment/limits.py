"""The `limits` section of the environment file: budgets, rates and lockouts."""

from typing import Annotated, Literal

from msgspec import Struct, field

from htsm.environment.descriptions import doc
from htsm.environment.durations import Duration
from htsm.environment.tools import Mode
from htsm.tool_groups import fits


class Limit(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    tools: Annotated[tuple[str, ...], doc("The tools that it counts: names, or patterns with *.")]
    uses: Annotated[str | None, doc("What a call uses up, like args.amount. Default: 1.")] = field(
        default=None, name="sum"
    )
    per: Annotated[
        str | None, doc("What it is kept for, like principal or thread. Default: the whole machine.")
    ] = None
    within: Annotated[Duration | None, doc("A rolling window, like 24h. Default: for ever.")] = None
    most: Annotated[int | float | str, doc("How much may be used: a number, or an expression.")] = field(
        name="max"
    )
    attempts: Annotated[bool, doc("Calls that were refused or failed count too.")] = False
    over: Annotated[Literal["refuse", "approve"], doc("What becomes of a call that would pass it.")] = (
        "refuse"
    )
    otherwise: Annotated[
        str, doc("What the model is told then. It may hold {left}, {used}, {max}, {wait} and {args.NAME}.")
    ] = field(default="", name="else")
    mode: Mode = None

    def counts(self, tool: str) -> bool:
        return any(fits(pattern, tool) for pattern in self.tools)

    def counts_like(self, other: "Limit") -> bool:
        """Whether a call that both count has the same share in each."""
        return (self.uses, self.per, self.attempts) == (other.uses, other.per, other.attempts)

    @property
    def expressions(self) -> dict[str, str]:
        """By their keys."""
        written = {"sum": self.uses, "per": self.per, "max": self.most}
        return {key: text for key, text in written.items() if isinstance(text, str)}
