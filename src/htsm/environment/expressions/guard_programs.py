"""A guard as a function of its scope: CEL, with htsm's variables, a tool's `let`s and the questions to the world."""

from datetime import timedelta
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from htsm.environment.expressions import guard_syntax as syntax
from htsm.environment.expressions.cel import times
from htsm.environment.expressions.cel.compiling import Code, Compiler, Frame, Question, Run, lazily
from htsm.environment.expressions.cel.errors import TOO_DEEP, GuardError, LimitPassed, not_boolean
from htsm.environment.expressions.cel.numbers import normalised
from htsm.environment.expressions.cel.parsing import parse
from htsm.environment.expressions.cel.values import (
    Duration,
    FilePath,
    Missing,
    Optional,
    Timestamp,
    Type,
    type_of,
)
from htsm.environment.expressions.history import history

MAX_GUARD = 4096
_VARIABLE_TYPES = dict.fromkeys((*syntax.MAPS, "args", "context"), "map") | {"result": None}

_OF_AGENT = {"paths": "list", "packages": "list", "opaque": "bool", "checks": "map", "agent": "map"}


class Program(NamedTuple):
    run: Run
    reads: dict[str, set[str] | None]
    """The fields read from each variable; None if it is used whole."""
    asks_world: bool

    def verdict(self, scope: dict[str, Any], world: object) -> bool:
        if type(value := self._evaluate(scope, world)) is not bool:
            raise not_boolean(type_of(value))
        return value

    def value(self, scope: dict[str, Any], world: object) -> Any:
        return _plain(self._evaluate(scope, world))

    def _evaluate(self, scope: dict[str, Any], world: object) -> Any:
        variables = self._variables(scope)
        if self.asks_world and world is None:
            raise GuardError("it reads the time or another object, which are not known here")
        try:
            return self.run(Frame(variables, world))
        except LimitPassed as error:
            raise GuardError(str(error)) from None
        except RecursionError:
            raise GuardError(TOO_DEEP) from None

    def _variables(self, scope: dict[str, Any]) -> dict[str, Any]:
        """The part of the scope that the guard reads, so that other fields can neither slow it nor break it."""
        variables = {}
        for variable, names in self.reads.items():
            if variable in scope:
                value = scope[variable]
                if names is None or not isinstance(value, dict):
                    variables[variable] = _read(value, variable)
                else:
                    variables[variable] = {
                        name: _read(value[name], variable, name) for name in sorted(names) if name in value
                    }
        return variables


def _read(value: Any, *path: str) -> Any:
    try:
        return normalised(value)
    except GuardError as error:
        raise GuardError(f"{'.'.join(path)}: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Optional | Type | Missing):
        raise GuardError(f"{type_of(value)} is not a value that can be shown")
    if isinstance(value, FilePath):
        return value.text
    if isinstance(value, Duration):
        return timedelta(microseconds=value.nanoseconds // 1000)
    return times.as_datetime(value) if isinstance(value, Timestamp) else value


def program(
    expression: str,
    variables: tuple[str, ...],
    asks: tuple[str, ...],
    lets: tuple[tuple[str, str], ...],
    boolean: bool,
) -> Program:
    """`asks` holds the names, such as `now` and `get`, by which it may ask the world."""
    if not expression.strip():
        raise GuardError(f"the guard is empty; write a condition such as {variables[0]}.amount <= 100")
    if len(expression) > MAX_GUARD:
        raise GuardError(f"the guard is longer than {MAX_GUARD} characters; split it between rules")
    used = syntax.lets_used(expression, lets)
    texts = [expression, *(text for _, text in used)]
    try:
        code = _compile(expression, variables, asks, used, texts)
    except RecursionError:
        raise GuardError(TOO_DEEP) from None
    if boolean and code.type not in ("bool", None):
        raise not_boolean(code.type or "")
    if boolean and syntax.is_calculation(expression):
        raise not_boolean("a calculation")
    asks_world = any(syntax.references(text, asks) for text in texts)
    return Program(code.run, syntax.fields_by_variable(texts, variables), asks_world)


def _compile(
    expression: str,
    variables: tuple[str, ...],
    asks: tuple[str, ...],
    lets: list[tuple[str, str]],
    texts: list[str],
) -> Code:
    words = {word.strip("'\"") for text in texts for _, word in syntax.tokenise(text)}
    with_results = "result" in words
    names = {name: Code(_variable(name), _VARIABLE_TYPES.get(name, "string")) for name in variables}
    if "now" in asks:
        names["now"] = Code(lambda frame: Timestamp(round(frame.world.now * 1e6) * 1000), "timestamp")
    if "calls" in asks:
        names["calls"] = lazily(history(lambda _: None, with_results), "calls")
    for name in (name for name in _OF_AGENT if name in asks):
        item = "path" if name == "paths" else None
        names[name] = lazily(Code(partial(_of_agent, name), _OF_AGENT[name], item=item), name)
    every: dict[str, Question] = {
        "get": lambda of, field: Code(_get(of, [field] if field else None)),
        "writes": lambda of, _: history(partial(_kind_and_key, "writes", of), with_results),
        "said": lambda of, _: Code(_asks("said", of, (str, int, float), "one text or number"), "bool"),
        "marked": lambda of, _: Code(_asks("marked", of, (str,), "the name of one mark"), "bool"),
        "runs": lambda of, _: Code(
            _asks("agent.runs", of, (str,), "one command, such as 'git push'"), "bool"
        ),
        "path": lambda of, _: Code(_asks("agent.path", of, (str,), "one text"), "path"),
    }
    questions = {name: question for name, question in every.items() if name in asks}
    fields = syntax.fields_by_variable(texts, tuple(name for name, _ in lets))
    for name, text in lets:
        compiler, node = Compiler(dict(names), questions), parse(text)
        if node.kind == "call" and node.value == "get" and (read := fields.get(name)):
            code = Code(_get([compiler.code(each).run for each in node.parts], sorted(read)))
        else:
            code = compiler.code(node)
        names[name] = lazily(code, object())
    return Compiler(names, questions).code(parse(expression))


def _variable(name: str) -> Run:
    def run(frame: Frame) -> Any:
        if name not in frame.variables:
            raise GuardError(f"{name} is not known here")
        return frame.variables[name]

    return run


def _of_agent(name: str, frame: Frame) -> Any:
    return frame.world.agent.value(name)


def _asks(method: str, arguments: list[Run], types: tuple[type, ...], what: str) -> Run:
    function, method_of = method.rpartition(".")[2], attrgetter(method)
    if len(arguments) != 1:
        raise GuardError(f"{function}() takes {what}")

    def run(frame: Frame) -> Any:
        if type(value := normalised(arguments[0](frame))) not in types:
            raise GuardError(f"{function}() takes {what}")
        return method_of(frame.world)(value)

    return run


def _kind_and_key(function: str, arguments: list[Run], frame: Frame) -> tuple[str, str | int]:
    values = [argument(frame) for argument in arguments]
    if (
        len(values) != 2
        or type_of(values[0]) != "string"
        or type_of(values[1]) not in ("string", "int", "uint")
    ):
        raise GuardError(f"{function}() takes a kind and a key, which is text or a whole number")
    return values[0], normalised(values[1])


def _get(arguments: list[Run], fields: list[str] | None) -> Run:
    """Only the fields that are read are asked for, since the world may have to fetch them."""
    return lambda frame: normalised(frame.world.fields(*_kind_and_key("get", arguments, frame), fields))
