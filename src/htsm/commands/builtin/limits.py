"""/limits: what is used of each limit, and what is left."""

import heapq

from msgspec import Struct

from htsm.commands.context import Context
from htsm.commands.layout import columns
from htsm.commands.results import Result
from htsm.commands.spec import Arg, Command, Spec
from htsm.environment.durations import span
from htsm.errors import UsageError
from htsm.text import brief, listed


class LimitRow(Struct):
    """One limit, for one of the things that it is kept for."""

    name: str
    per: str | None
    """None for a limit on the whole machine, or for one that nothing has used."""
    used: int | float
    max: int | float | None
    """For an expression, its value at the latest call. None if there has been none."""
    left: int | float | None
    within: str | None
    frees_in: int | None
    """The seconds until some of what is used lapses."""
    mode: str = "enforce"


class LimitsResult(Result, kw_only=True):
    """From `limits`. Of each limit, the keys that have used most come first."""

    limits: list[LimitRow] = []
    more: int = 0
    """How many rows were left out."""


class LimitsCommand(Command[LimitsResult], frozen=True):
    name: str | None = None
    per: str | None = None
    limit: int = 20


def _limits(context: Context, command: LimitsCommand) -> LimitsResult:
    # These need the expressions' evaluator, which most commands do without.
    from htsm.core.calls.limits import key_for, usage_of, window_start

    result = LimitsResult()
    with context.reading() as view:
        declared, state = view.environment.limits, view.counts_of_limits()
        if command.name is not None and command.name not in declared:
            known = f"There are {listed(declared)}." if declared else "The environment file has no `limits`."
            raise UsageError(f"There is no limit {brief(command.name, 80)}. {known}")
        for name, limit in declared.items():
            if command.name not in (None, name) or (command.per is not None and limit.per is None):
                continue
            start = window_start(limit, view.now)
            keys = [*state.limit_keys(name, start)] or [""] if command.per is None else [key_for(command.per)]
            most_used = heapq.nlargest(command.limit, keys, key=lambda key: state.used(name, key, start))
            result.more += len(keys) - len(most_used)
            for key in most_used:
                used, most, left, frees_in = usage_of(state, name, key, view.now)
                within = None if limit.within is None else str(limit.within)
                mode = "observe" if view.config.tools.mode == "observe" else limit.mode or "enforce"
                per = last.label if (last := state.latest_share(name, key)) else command.per
                result.limits.append(LimitRow(name, per or None, used, most, left, within, frees_in, mode))
    result.text = _in_words(result) if declared else "The environment file has no `limits`."
    return result


def _in_words(result: LimitsResult) -> str:
    rows = [
        (
            row.name + " (observed)" * (row.mode == "observe"),
            brief(row.per or "", 60),
            *("" if each is None else str(each) for each in (row.used, row.max, row.left)),
            row.within or "for ever",
            "" if row.frees_in is None else span(row.frees_in, rounds_up=True),
        )
        for row in result.limits
    ]
    table = columns([("limit", "for", "used", "max", "left", "within", "frees some in"), *rows])
    return table + (f"\n{result.more} more rows fit. Use --per or a higher --limit." if result.more else "")


SPECS = (
    Spec(
        "limits", LimitsCommand, LimitsResult, _limits, "operator",
        "Show what is used of each limit on tool calls, and what is left.",
        (
            Arg("name", "word", "LIMIT", "Show only this limit."),
            Arg("per", "option", "KEY", "Show only what is kept for this customer, thread or other key."),
            Arg("limit", "option", "N", "Show at most this many keys of each limit (20)."),
        ),
        "",
        "/limits daily_credit --per mia",
        read_only=True,
    ),
)  # fmt: skip
