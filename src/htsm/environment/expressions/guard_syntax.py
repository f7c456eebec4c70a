"""The text of a guard: the fields that it names, and the CEL that is really compiled.

CEL keeps integers and doubles apart (`40.0 + 1` is an error, `5 / 2` is 2) and its operators cannot be
overloaded. So each run of arithmetic becomes one call, `a + b * c` to `calculate([a, "+", b, "*", c])`, and
each number is written one way. Everything here takes text that CEL has already parsed.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

from htsm.environment.expressions.guard_values import number

CALCULATE = "htsm_calculate"
VARIABLES = ("self", "action", "before", "sender", "role", "thread", "machine")
MAPS = VARIABLES[:3]

_TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*)
    |(?P<string>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
        |"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))
    |(?P<number>0[xX][0-9a-fA-F]+[uU]?|(?:[0-9]*\.)?[0-9]+(?:[eE][+-]?[0-9]+)?[uU]?)
    |(?P<sign>in\b|&&|\|\||[<>=!]=)
    |(?P<name>\w+|`[^`]*`)
    |(?P<mark>.)""",
    re.VERBOSE | re.DOTALL,
)
_ARITHMETIC = frozenset("+-*/%")
_LOOSER_THAN_ARITHMETIC = frozenset([",", ":", "?", "&&", "||", "==", "!=", "<", "<=", ">", ">=", "in"])
_MACROS = frozenset(["all", "exists", "exists_one", "map", "filter"])

Token = tuple[str | None, str]


def _tokens(expression: str) -> list[Token]:
    return [(found.lastgroup, found[0]) for found in _TOKEN.finditer(expression) if found.lastgroup != "skip"]


def rewrite(expression: str) -> str:
    """The same guard with integers and doubles interchangeable. Raises ArithmeticError for a huge literal."""
    return _rewrite_group(iter(_tokens(expression)))


def _rewrite_group(tokens: Iterator[Token]) -> str:
    """Rewrite up to and including the bracket that closes this group."""
    written = ""
    run = [""]
    after_operand = False
    for kind, text in tokens:
        if text in (")", "]", "}"):
            return written + _rewrite_run(run) + text
        if text in _LOOSER_THAN_ARITHMETIC:
            written += f"{_rewrite_run(run)} {text} "
            run = [""]
        elif text in _ARITHMETIC and after_operand:
            run += [f'"{text}"', ""]
        elif text in ("(", "[", "{"):
            run[-1] += text + _rewrite_group(tokens)
            # Without dyn(), the type checker would refuse to compare double(x) or uint(x) with an int.
            run[-1] = re.sub(r"(?s)^(-?(?:double|uint)\(.*\))$", r"dyn(\1)", run[-1])
        else:
            run[-1] += _literal(text) if kind == "number" else text
        after_operand = kind in ("string", "number", "name") or text in ("(", "[", "{")
    return written + _rewrite_run(run)


def _rewrite_run(run: list[str]) -> str:
    """One expression for a run of arithmetic: operands with quoted operators between them."""
    if len(run) == 1:
        return run[0]
    if any(_is_time(operand) for operand in run[::2]):
        # A Python function cannot return a timestamp, and CEL's own operators are right for them.
        return " ".join(part.strip('"') if at % 2 else part for at, part in enumerate(run))
    return f"{CALCULATE}([{', '.join(run)}])"


def _is_time(operand: str) -> bool:
    return operand.startswith(("timestamp(", "duration(")) and not re.search(r"\.get\w+\([^()]*\)$", operand)


def _literal(text: str) -> str:
    text = text.lower().removesuffix("u")
    value = int(text, 16) if text.startswith("0x") else Decimal(text)
    # The type checker refuses to compare an int with a double, though the evaluator does it well.
    return f"dyn({number(value)!r})"


def references(expression: str, variables: tuple[str, ...] = VARIABLES) -> list[tuple[str, ...]]:
    """The paths that a guard reads, like `("self", "amount")`, or `("self",)` if it uses all of `self`."""
    tokens = _tokens(expression)
    texts = ["", *(text for _, text in tokens), "", "", ""]
    found = []
    for start in range(1, len(tokens) + 1):
        if texts[start] not in variables or (texts[start - 1] == "." and _ends_operand(texts[start - 2])):
            continue
        path, at = [texts[start]], start + 1
        while True:
            if texts[at] == "." and texts[at + 2] != "(":
                path.append(texts[at + 1].strip("`"))
                at += 2
            elif texts[at] == "[" and texts[at + 2] == "]" and _is_plain_string(texts[at + 1]):
                path.append(texts[at + 1][1:-1])
                at += 3
            else:
                break
        found.append(tuple(path))
    return list(dict.fromkeys(found))


def is_calculation(expression: str) -> bool:
    """Whether the whole guard is a number or arithmetic, which rewriting hides from CEL's checker."""
    depth, outer = 0, []
    for kind, text in _tokens(expression):
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth == 0:
            outer.append("0" if kind == "number" else text)
    return _LOOSER_THAN_ARITHMETIC.isdisjoint(outer) and not {"0", *_ARITHMETIC}.isdisjoint(outer)


def regular_expressions(expression: str) -> list[str]:
    """The string literals, with their quotes, that are given to `matches`."""
    tokens = _tokens(expression)
    return [
        text
        for at, (kind, text) in enumerate(tokens[2:-1])
        if kind == "string" and [tokens[at + step][1] for step in (0, 1, 3)] == ["matches", "(", ")"]
    ]


def shadowed(expression: str) -> set[str]:
    """The names that a macro binds, as `role` in `self.roles.exists(role, ...)`."""
    texts = [text for _, text in _tokens(expression)]
    return {texts[at + 2] for at, text in enumerate(texts[:-2]) if text in _MACROS and texts[at + 1] == "("}


def _ends_operand(text: str) -> bool:
    return text != "in" and re.search(r"""[\w)\]}'"`]$""", text) is not None


def _is_plain_string(text: str) -> bool:
    return re.fullmatch(r"""(["'])[^"'\\]*\1""", text) is not None
