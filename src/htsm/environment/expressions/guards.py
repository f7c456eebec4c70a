"""Guards: CEL expressions that allow or refuse a transition, a reaction, a reader or a tool call."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

from htsm.environment.expressions.cel.errors import GuardError as GuardError

if TYPE_CHECKING:
    from htsm.environment.expressions.guard_programs import Program
    from htsm.environment.expressions.history import Selection

RULE = ("self", "action", "before", "sender", "role", "thread", "machine")
"""The variables of a transition's or a reaction's guard. It also has `now` and `get`."""
READ = ("self", "thread", "principal", "role")
"""The variables of a type's `read`."""
CALL = ("args", "thread", "principal", "context")
"""The variables of a tool's expressions. They also have `now`, `get`, `calls`, `writes`, `said` and `marked`."""
IDENTIFIES = ("result", "args")
RESULT = ("result", "tool")
"""The variables of `fails`, `unsure` and `succeeds` in `config.tools`."""
_FROM_WORLD = {
    RULE: ("now", "get"),
    CALL: (
        "now",
        "get",
        "calls",
        "writes",
        "said",
        "marked",
        "runs",
        "path",
        "paths",
        "packages",
        "opaque",
        "checks",
        "agent",
    ),
}

Lets = tuple[tuple[str, str], ...]
"""Named expressions, each of which can use those before it."""


class World(Protocol):
    """What an expression can ask beyond its variables. A method may raise GuardError."""

    @property
    def now(self) -> float: ...

    def fields(self, kind: str, key: str | int, names: list[str] | None) -> dict[str, Any]:
        """For `get`: the named fields of an object, or all of them if there is no telling which are used."""

    def history(self, selection: "Selection") -> Iterable[tuple[int, dict[str, Any]]]:
        """For `calls` and `writes`: each call with its number, in any order. Its `at` is in seconds."""


class CallWorld(World, Protocol):
    def said(self, value: str | float) -> bool: ...

    def marked(self, name: str) -> bool: ...

    @property
    def agent(self) -> Any:
        """It answers `runs`, `path`, and `value` for `paths` and the like."""


def allows(
    expression: str,
    scope: dict[str, Any],
    variables: tuple[str, ...] = RULE,
    world: World | None = None,
    lets: Lets = (),
) -> bool:
    """Whether the guard is true. Raises GuardError if it errs or gives no boolean."""
    return _compile(expression, variables, lets, True).verdict(scope, world)


def value_of(expression: str, scope: dict[str, Any], world: CallWorld, lets: Lets) -> Any:
    """The value of one of a tool's `lets`, or of any expression over a call. Raises GuardError if it errs."""
    return _compile(expression, CALL, lets, False).value(scope, world)


def plain_value(expression: str, scope: dict[str, Any], variables: tuple[str, ...]) -> Any:
    """The same for an expression that asks the world nothing."""
    return _compile(expression, variables, (), False).value(scope, None)


def check_guard(
    expression: str, variables: tuple[str, ...] = RULE, lets: Lets = (), boolean: bool = True
) -> str | None:
    """Why the expression does not compile, or None if it does."""
    try:
        _compile(expression, variables, lets, boolean)
    except GuardError as error:
        return str(error)
    return None


def fields_read(expression: str, variables: tuple[str, ...]) -> set[str] | None:
    """The fields of `self` that a guard reads, or None if it uses all of `self`. Raises GuardError."""
    return _compile(expression, variables, (), True).reads.get("self", set())


@lru_cache(maxsize=4096)
def _compile(expression: str, variables: tuple[str, ...], lets: Lets, boolean: bool) -> "Program":
    # Imported on first use, since most commands evaluate no guard.
    from htsm.environment.expressions.guard_programs import program

    return program(expression, variables, _FROM_WORLD.get(variables, ()), lets, boolean)
