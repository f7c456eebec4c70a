"""Guards: CEL expressions that allow or refuse a transition, a reaction, a reader or a tool call."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from htsm.errors import HtsmError

if TYPE_CHECKING:
    from cel_expr_python import cel  # type: ignore[import-untyped]

MAX_GUARD = 4096
_MAX_CACHED_VERDICTS = 1024
_MAX_CACHE_KEY = 200

RULE = ("self", "action", "before", "sender", "role", "thread", "machine")
"""The variables of a transition's or a reaction's guard. It also has `now` and `get`."""
READ = ("self", "thread", "principal", "role")
"""The variables of a type's `read`."""
CALL = ("args", "thread", "principal")
"""The variables of a tool's expressions. They also have `now`, `get`, `calls` and `writes`."""
RESULT = ("result", "tool")
"""The variables of `config.tools.fails` and `config.tools.unsure`."""
_FROM_WORLD = {RULE: ("now", "get"), CALL: ("now", "get", "calls", "writes")}

Lets = tuple[tuple[str, str], ...]
"""Named expressions, each of which can use those before it."""


class World(Protocol):
    """What an expression can ask beyond its variables. A method may raise GuardError."""

    @property
    def now(self) -> float: ...

    def fields(self, kind: str, key: str | int, names: list[str] | None) -> dict[str, Any]:
        """For `get`: the named fields of an object, or all of them if there is no telling which are used."""

    def history(self, about: tuple[str, str | int] | None, with_results: bool) -> list[dict[str, Any]]:
        """For `calls`, or with a kind and a key for `writes`. Each `at` is text."""


class GuardError(HtsmError):
    """A guard erred or gave no boolean."""

    code = "guard_error"
    missing: str | None = None
    """The field that it read, if the trouble is that this is not set."""


class _Program(NamedTuple):
    expression: "cel.Expression"
    reads: dict[str, set[str] | None]
    """The fields read from each variable; None if it is used whole."""
    asks_world: bool
    verdicts: dict[str, bool]
    """Earlier results, by `_cache_key`."""


class _Evaluation:
    """The one evaluation under way. CEL's Python binding is not documented as safe for several threads."""

    lock = threading.RLock()
    """The world may evaluate a `read` meanwhile, which asks it nothing."""
    world: World
    failure: BaseException | None = None
    """An error of the machine's own, which CEL would otherwise pass off as the expression's."""


def allows(
    expression: str,
    scope: dict[str, Any],
    variables: tuple[str, ...] = RULE,
    world: World | None = None,
    lets: Lets = (),
) -> bool:
    """Whether the guard is true. Raises GuardError if it errs or gives no boolean."""
    with _Evaluation.lock:
        program = _compile(expression, variables, lets, True)
        # Verdicts are cached: most guards depend only on the values that they read, and those often recur.
        key = None if program.asks_world else _cache_key(program, scope)
        if key is not None and (known := program.verdicts.get(key)) is not None:
            return known
        kind, value = _evaluate(program, expression, scope, world)
    if kind != "BOOL":
        from htsm.environment.expressions.guard_errors import not_boolean

        raise GuardError(not_boolean(kind))
    if key is not None and len(key) <= _MAX_CACHE_KEY:
        if len(program.verdicts) >= _MAX_CACHED_VERDICTS:
            program.verdicts.clear()
        program.verdicts[key] = value is True
    return value is True


def value_of(name: str, scope: dict[str, Any], world: World, lets: Lets) -> Any:
    """The value of one of a tool's `lets`. Raises GuardError if it errs."""
    with _Evaluation.lock:
        return _evaluate(_compile(name, CALL, lets, False), name, scope, world)[1]


def check_guard(
    expression: str, variables: tuple[str, ...] = RULE, lets: Lets = (), boolean: bool = True
) -> str | None:
    """Why the expression does not compile, or None if it does."""
    try:
        with _Evaluation.lock:
            _compile(expression, variables, lets, boolean)
    except GuardError as error:
        return str(error)
    return None


def fields_read(expression: str, variables: tuple[str, ...]) -> set[str] | None:
    """The fields of `self` that a guard reads, or None if it uses all of `self`. Raises GuardError."""
    with _Evaluation.lock:
        return _compile(expression, variables, (), True).reads.get("self", set())


def _evaluate(
    program: _Program, expression: str, scope: dict[str, Any], world: World | None
) -> tuple[str, Any]:
    data = _data(program, scope)
    if program.asks_world:
        if world is None:
            raise GuardError("it reads the time or another object, which are not known here")
        _Evaluation.world, data["now"] = world, datetime.fromtimestamp(world.now, UTC)
    try:
        result = program.expression.eval(data=data)
        kind, value = result.type().name(), result.plain_value()
    except (RuntimeError, ValueError, TypeError, OverflowError) as error:
        kind, value = "ERROR", error
    if program.asks_world:
        del _Evaluation.world
        if failure := _Evaluation.failure:
            _Evaluation.failure = None
            raise failure
    if kind == "ERROR":
        from htsm.environment.expressions.guard_errors import explain_missing_field, missing_field, readable

        erred = GuardError(explain_missing_field(str(value), expression, scope) or readable(str(value)))
        erred.missing = missing_field(str(value))
        raise erred
    return kind, value


def _cache_key(program: _Program, scope: dict[str, Any]) -> str:
    """What the guard reads, as text that tells 1 from true and a missing field from null."""
    read: list[Any] = []
    for variable, names in program.reads.items():
        value = scope.get(variable, ...)
        if names is not None and isinstance(value, dict):
            for name in names:
                read.append(value.get(name, ...))
        else:
            read.append((value,))
    return repr(read)


def _asking(question: Callable[..., Any]) -> Callable[[list[Any]], Any]:
    """A CEL function that puts a question to the world of the evaluation under way."""
    from htsm.environment.expressions.guard_values import normalised

    def ask(arguments: list[Any]) -> Any:
        try:
            answer = question(_Evaluation.world, *arguments)
        except GuardError:
            raise
        except BaseException as error:
            _Evaluation.failure = error
            raise
        return normalised(answer)

    return ask


def _kind_and_key(function: str, arguments: list[Any]) -> tuple[str, str | int]:
    if len(arguments) != 2 or type(arguments[0]) is not str or type(arguments[1]) not in (str, int):
        raise GuardError(f"{function}() takes a kind and a key, which is text or a whole number")
    return arguments[0], arguments[1]


@cache
def _environment(variables: tuple[str, ...]) -> "cel.Env":
    from cel_expr_python import cel
    from cel_expr_python.ext import (  # type: ignore[import-untyped]
        ext_bindings,
        ext_lists,
        ext_math,
        ext_optional,
        ext_strings,
    )

    from htsm.environment.expressions import guard_values
    from htsm.environment.expressions.guard_syntax import MAPS

    # Each takes its arguments as one list, because a parameter of the type DYN matches nothing.
    functions: dict[str, Callable[[list[Any]], Any]] = {
        "htsm_calculate": guard_values.calculate,
        "htsm_decimal": guard_values.decimal,
        "sum": guard_values.total,
    }
    asks = _FROM_WORLD.get(variables, ())
    if "get" in asks:
        functions["htsm_get"] = _asking(
            lambda world, of, names: world.fields(*_kind_and_key("get", of), names)
        )
    if "calls" in asks:
        functions["htsm_calls"] = _asking(lambda world, results: world.history(None, results))
        functions["htsm_writes"] = _asking(
            lambda world, of, results: world.history(_kind_and_key("writes", of), results)
        )
    types = dict.fromkeys((*MAPS, "args"), cel.Type.Map(cel.Type.STRING, cel.Type.DYN))
    types |= {"now": cel.Type.TIMESTAMP, "result": cel.Type.DYN}
    return cel.NewEnv(
        variables={name: types.get(name, cel.Type.STRING) for name in (*variables, *asks[:1])},
        functions=[
            cel.FunctionDecl(name, [cel.Overload(name, cel.Type.DYN, [cel.Type.List(cel.Type.DYN)], impl=function)])
            for name, function in functions.items()
        ],
        extensions=[
            ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath(), ext_bindings.ExtBindings(),
            ext_optional.ExtOptional(),
        ],
    )  # fmt: skip


@lru_cache(maxsize=4096)
def _compile(expression: str, variables: tuple[str, ...], lets: Lets, boolean: bool) -> _Program:
    from htsm.environment.expressions import guard_syntax as syntax
    from htsm.environment.expressions.guard_errors import not_boolean, not_compiled, readable
    from htsm.environment.expressions.guard_rewriting import rewrite
    from htsm.environment.expressions.guard_values import normalised

    if not expression.strip():
        raise GuardError(f"the guard is empty; write a condition such as {variables[0]}.amount <= 100")
    if len(expression) > MAX_GUARD:
        raise GuardError(f"the guard is longer than {MAX_GUARD} characters; split it between rules")
    environment, asks = _environment(variables), _FROM_WORLD.get(variables, ())
    used = syntax.lets_used(expression, lets)
    texts = [expression, *(text for _, text in used)]
    try:
        # Parse it as written first, so that a syntax error's column is not that of the rewritten text.
        for text in texts:
            environment.compile(normalised(text), disable_check=True)
        compiled = environment.compile(rewrite(expression, used, asks))
    except (RuntimeError, ArithmeticError, ValueError, TypeError) as error:
        known = [*variables, *(name for name in asks if name in ("now", "calls")), *dict(lets)]
        raise GuardError(not_compiled(str(error), expression, [*dict.fromkeys(known)])) from None
    if boolean and (kind := compiled.return_type().name()) not in ("BOOL", "DYN"):
        raise GuardError(not_boolean(kind))
    if boolean and syntax.is_calculation(expression):
        raise GuardError(not_boolean("a calculation"))
    for literal in syntax.regular_expressions(expression):
        trial = environment.compile(f"''.matches({literal})", disable_check=True).eval(data={})
        if trial.type().name() == "ERROR":
            raise GuardError(readable(str(trial.value())))
    reads = syntax.fields_by_variable(texts, variables)
    return _Program(compiled, reads, any(syntax.references(text, asks) for text in texts), {})


def _data(program: _Program, scope: dict[str, Any]) -> dict[str, Any]:
    """The part of the scope that the guard reads, so that other fields can neither slow it nor break it."""
    from htsm.environment.expressions.guard_values import normalised

    def read(place: str, value: Any) -> Any:
        try:
            return normalised(value)
        except (OverflowError, ValueError) as error:
            raise GuardError(f"{place}: {error}") from None

    data = {}
    for variable, names in program.reads.items():
        if variable in scope:
            value = scope[variable]
            if names is None or not isinstance(value, dict):
                data[variable] = read(variable, value)
            else:
                data[variable] = {
                    name: read(f"{variable}.{name}", value[name]) for name in sorted(names) if name in value
                }
    return data
