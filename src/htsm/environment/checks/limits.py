"""Checks of `limits`. One that could count nothing is fatal, since every call would pass it."""

from collections.abc import Iterator
from functools import partial

from htsm.environment.checks.config import check_duration
from htsm.environment.checks.history import unknown_marks, unknown_tools
from htsm.environment.checks.tools import check_expression, check_mode, check_placeholders
from htsm.environment.definition import Environment
from htsm.environment.expressions.guards import CALL
from htsm.environment.limits import Limit
from htsm.environment.problems import Finding, KeyPath, choose, shown
from htsm.tool_groups import fits

PLACEHOLDERS = (*CALL, "now", "left", "used", "max", "wait")


def check_limits(environment: Environment) -> Iterator[Finding]:
    for name, limit in environment.limits.items():
        path = ("limits", name)
        yield from _check_tools(limit, (*path, "tools"), environment)
        for key, text in limit.expressions.items():
            yield from check_expression(text, (*path, key), environment, boolean=False)
            yield from (
                Finding((*path, key), cause)
                for cause in (*unknown_marks(environment, text), *unknown_tools(environment, text))
            )
        if isinstance(limit.within, int | float):
            yield Finding((*path, "within"), f"give it a unit, like {limit.within}h or {limit.within}d")
        elif limit.within is not None:
            yield from check_duration(limit.within, (*path, "within"))
        elif "{wait}" in limit.otherwise:
            yield Finding(
                (*path, "else"), "without `within`, waiting frees nothing; remove {wait}", "warning"
            )
        if not isinstance(limit.most, str) and limit.most < 0:
            yield Finding((*path, "max"), "it cannot be negative; 0 allows nothing")
        yield from check_placeholders(limit.otherwise, (*path, "else"), PLACEHOLDERS)
        yield from check_mode(limit.mode, (*path, "mode"), environment)


def _check_tools(limit: Limit, path: KeyPath, environment: Environment) -> Iterator[Finding]:
    if not limit.tools:
        yield Finding(path, "it would count nothing; name at least one tool")
    for at, pattern in enumerate(limit.tools):
        # The entry * fits a misspelt name too.
        has_entry = any(name != "*" or pattern == "*" for name in environment.names_for(pattern))
        if not (has_entry or any(map(partial(fits, pattern), environment.tool_names))):
            remedy = (
                f"{choose(pattern, environment.tools).rstrip('?')}, or give" if environment.tools else "give"
            )
            yield Finding(
                (*path, at), f"no tool fits {shown(pattern)}; {remedy} the tool an entry in `tools`"
            )
