"""CEL's errors, reworded for the person who wrote the expression."""

import re
from collections.abc import Sequence
from typing import Any

from htsm.environment.expressions.guard_syntax import references

MAX_ITERATIONS = 10_000
"""CEL's own limit on the turns of all the loops in one evaluation."""


def missing_field(error: str) -> str | None:
    found = re.search(r'Key not found in map : "?(.*?)"?$', error)
    return found[1] if found else None


def not_boolean(kind: str) -> str:
    return f"the guard gives {_type_words(kind.lower().partition('<')[0])}, not true or false"


def explain_missing_field(error: str, expression: str, scope: dict[str, Any]) -> str | None:
    if (key := missing_field(error)) is None:
        return None
    for path in references(expression, tuple(scope)):
        value: Any = scope
        for depth, name in enumerate(path, 1):
            if not isinstance(value, dict):
                break
            if name not in value and name == key:
                return f"{'.'.join(path[:depth])} is not set"
            value = value.get(name)
    return f"the field {key[:80]!r} is not set"


def _type_words(text: str) -> str:
    return re.sub(r"\b(?:u?int(?:64)?|double)\b", "number", text).replace("null_type", "null")


def readable(error: str) -> str:
    text = re.sub(r"^(?:[A-Z_]+: )+|\s*\[[A-Z_]+\]$", "", error.partition("\n")[0])
    if call := re.search(r"No matching overloads found : [_@]?(.*?)_?\((.*)\)", text):
        return f"{call[1]} does not apply to {_type_words(call[2]).replace(', ', ' and ')}"
    if "No matching overloads" in text:
        return "a value has the wrong type for its operator"
    if "Iteration budget" in text:
        return f"its loops take more than {MAX_ITERATIONS:,} turns in all, which is the limit"
    if "recursion limit" in text:
        return "it passes CEL's recursion limit; use fewer brackets within brackets, or fewer `let`s"
    if "String to Timestamp" in text:
        return "timestamp() needs a date, a time and a zone, like 2030-01-31T09:00:00Z"
    if "Applying SELECT" in text:
        return "the guard reads a field of something that has no fields"
    return re.sub(r"^\w+Error: ", "", text)[:200]


def not_compiled(error: str, expression: str, variables: Sequence[str]) -> str:
    text = readable(error)
    if name := re.search(r"undeclared reference to '([^']*)'", text):
        if re.search(rf"\b{re.escape(name[1])}\s*\(", expression):
            return f"CEL has no function {name[1]}(); it has size, has, contains, startsWith and others"
        if name[1] in ("True", "False", "None"):
            return f"{name[1]} is unknown; write true, false or null"
        return (
            f"{name[1]} is unknown; a guard sees {', '.join(variables)}. "
            f"Write {variables[0]}.{name[1]} for a field or '{name[1]}' for text"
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
        (r"\{\s*(?:self|action|before|args)\.", "name a field without braces"),
    ):
        if re.search(mistake, code):
            return f"; {remedy}"
    return ""
