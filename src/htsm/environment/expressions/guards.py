"""Guards: CEL expressions that allow or refuse a transition or a reaction."""

import re
import threading
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from htsm.errors import HtsmError

if TYPE_CHECKING:
    from cel_expr_python import cel  # type: ignore[import-untyped]

MAX_GUARD = 4096
_MAX_CACHED_VERDICTS = 1024
_MAX_CACHE_KEY = 200

# CEL's Python binding is not documented as safe to use from several threads.
_lock = threading.Lock()


class GuardError(HtsmError):
    """A guard erred or gave no boolean."""

    code = "guard_error"


class _Program(NamedTuple):
    expression: "cel.Expression"
    reads: dict[str, set[str] | None]
    """The fields read from each variable; None if it is used whole."""
    verdicts: dict[str, bool]
    """Earlier results, by `_cache_key`."""


RULE = ("self", "action", "before", "sender", "role", "thread", "machine")
"""The variables of a transition's or a reaction's guard."""
READ = ("self", "thread", "principal", "role")
"""The variables of a type's `read`."""


def allows(expression: str, scope: dict[str, Any], variables: tuple[str, ...] = RULE) -> bool:
    """Whether the guard is true. Raises GuardError if it errs or gives no boolean."""
    with _lock:
        program = _compile(expression, variables)
        # Verdicts are cached: a guard depends only on the values that it reads, and those often recur.
        key = _cache_key(program, scope)
        if (known := program.verdicts.get(key)) is not None:
            return known
        try:
            result = program.expression.eval(data=_data(program, scope))
            kind, value = result.type().name(), result.value()
        except (RuntimeError, ValueError, TypeError) as error:
            raise GuardError(_readable(str(error))) from None
    if kind == "ERROR":
        raise GuardError(_explain_missing_field(str(value), expression, scope) or _readable(str(value)))
    if kind != "BOOL":
        raise GuardError(_not_boolean(kind))
    if len(key) <= _MAX_CACHE_KEY:
        if len(program.verdicts) >= _MAX_CACHED_VERDICTS:
            program.verdicts.clear()
        program.verdicts[key] = value is True
    return value is True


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


def check_guard(expression: str, variables: tuple[str, ...] = RULE) -> str | None:
    """Why the guard does not compile, or None if it does."""
    try:
        with _lock:
            _compile(expression, variables)
    except GuardError as error:
        return str(error)
    return None


@cache
def _environment(variables: tuple[str, ...]) -> "cel.Env":
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings  # type: ignore[import-untyped]

    from htsm.environment.expressions.guard_syntax import CALCULATE, MAPS
    from htsm.environment.expressions.guard_values import calculate

    fields = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    overload = cel.Overload(CALCULATE, cel.Type.DYN, [cel.Type.List(cel.Type.DYN)], impl=calculate)
    return cel.NewEnv(
        variables={name: fields if name in MAPS else cel.Type.STRING for name in variables},
        functions=[cel.FunctionDecl(CALCULATE, [overload])],
        extensions=[ext_strings.ExtStrings()],
    )


@lru_cache(maxsize=4096)
def _compile(expression: str, variables: tuple[str, ...]) -> _Program:
    from htsm.environment.expressions.guard_syntax import (
        is_calculation,
        references,
        regular_expressions,
        rewrite,
    )
    from htsm.environment.expressions.guard_values import normalised

    if not expression.strip():
        raise GuardError("the guard is empty; write a condition such as self.amount <= 100")
    if len(expression) > MAX_GUARD:
        raise GuardError(f"the guard is longer than {MAX_GUARD} characters; split it between transitions")
    try:
        # Parse the guard as written first, so that a syntax error's column is not that of the rewritten text.
        _environment(variables).compile(normalised(expression), disable_check=True)
        compiled = _environment(variables).compile(rewrite(expression))
    except (RuntimeError, ArithmeticError, ValueError, TypeError) as error:
        raise GuardError(_not_compiled(str(error), expression)) from None
    if (kind := compiled.return_type().name()) not in ("BOOL", "DYN"):
        raise GuardError(_not_boolean(kind))
    if is_calculation(expression):
        raise GuardError(_not_boolean("a calculation"))
    for literal in regular_expressions(expression):
        trial = _environment(variables).compile(f"''.matches({literal})", disable_check=True).eval(data={})
        if trial.type().name() == "ERROR":
            raise GuardError(_readable(str(trial.value())))
    reads: dict[str, set[str] | None] = {}
    for variable, *path in references(expression, variables):
        if not path:
            reads[variable] = None
        elif (names := reads.setdefault(variable, set())) is not None:
            names.add(path[0])
    return _Program(compiled, reads, {})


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


def _not_boolean(kind: str) -> str:
    return f"the guard gives {_type_words(kind.lower().partition('<')[0])}, not true or false"


def _explain_missing_field(error: str, expression: str, scope: dict[str, Any]) -> str | None:
    from htsm.environment.expressions.guard_syntax import references

    if not (key := re.search(r'Key not found in map : "?(.*?)"?$', error)):
        return None
    for path in references(expression):
        value: Any = scope
        for depth, name in enumerate(path, 1):
            if not isinstance(value, dict):
                break
            if name not in value and name == key[1]:
                return f"{'.'.join(path[:depth])} is not set"
            value = value.get(name)
    return f"the field {key[1][:80]!r} is not set"


def _type_words(text: str) -> str:
    return re.sub(r"\b(?:u?int(?:64)?|double)\b", "number", text).replace("null_type", "null")


def _readable(error: str) -> str:
    text = re.sub(r"^(?:[A-Z_]+: )+|\s*\[[A-Z_]+\]$", "", error.partition("\n")[0])
    if call := re.search(r"No matching overloads found : [_@]?(.*?)_?\((.*)\)", text):
        return f"{call[1]} does not apply to {_type_words(call[2]).replace(', ', ' and ')}"
    if "No matching overloads" in text:
        return "a value has the wrong type for its operator"
    if "Applying SELECT" in text:
        return "the guard reads a field of something that has no fields"
    return re.sub(r"^\w+Error: ", "", text)[:200]


def _not_compiled(error: str, expression: str) -> str:
    from htsm.environment.expressions.guard_syntax import VARIABLES

    text = _readable(error)
    if name := re.search(r"undeclared reference to '([^']*)'", text):
        if re.search(rf"\b{re.escape(name[1])}\s*\(", expression):
            return f"CEL has no function {name[1]}(); it has size, has, contains, startsWith and others"
        if name[1] in ("True", "False", "None"):
            return f"{name[1]} is unknown; write true, false or null"
        return (
            f"{name[1]} is unknown; a guard sees {', '.join(VARIABLES)}. "
            f"Write self.{name[1]} for a field or '{name[1]}' for text"
        )
    if syntax := re.match(r"<input>:(\d+):(\d+): Syntax error: (.*)", text):
        place = f"column {syntax[2]}" if syntax[1] == "1" else f"line {syntax[1]}, column {syntax[2]}"
        return f"the guard is not CEL at {place}: {syntax[3]}{_syntax_remedy(expression)}"
    return _type_words(re.sub(r"^<input>:-?\d+:-?\d+: ", "", text))


def _syntax_remedy(expression: str) -> str:
    code = re.sub(r"""'[^']*'|"[^"]*\"""", "''", expression)
    for mistake, remedy in (
        (r"[“”‘’]", "use straight quotes"),
        (r"\b(?:and|or|not|AND|OR|NOT)\b", "write &&, || and ! for and, or and not"),
        (r"(?<![<>=!])=(?!=)|===", "compare with =="),
        (r"#", "put an ID in quotes"),
        (r"\{\s*(?:self|action|before)\.", "name a field without braces"),
    ):
        if re.search(mistake, code):
            return f"; {remedy}"
    return ""
