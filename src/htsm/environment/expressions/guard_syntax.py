"""The text of a guard: its tokens, and the names and fields that it uses."""

import itertools
import re
from collections.abc import Iterable, Sequence

VARIABLES = ("self", "action", "before", "sender", "role", "thread", "machine")
MAPS = VARIABLES[:3]

TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*)
    |(?P<string>(?:(?:[bB]?[rR]|[rR][bB])(?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
        |[bB]?(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')))
    |(?P<number>0[xX][0-9a-fA-F]+[uU]?|(?:[0-9]*\.)?[0-9]+(?:[eE][+-]?[0-9]+)?[uU]?)
    |(?P<sign>in\b|&&|\|\||[<>=!]=)
    |(?P<name>\w+|`[^`]*`)
    |(?P<mark>\.\?|.)""",
    re.VERBOSE | re.DOTALL,
)
ARITHMETIC = frozenset("+-*/%")
_LOOSER_THAN_ARITHMETIC = frozenset([",", ":", "?", "&&", "||", "==", "!=", "<", "<=", ">", ">=", "in"])
MACROS = frozenset(["all", "exists", "exists_one", "map", "filter", "sortBy", "bind", "optMap", "optFlatMap"])

Token = tuple[str | None, str]


def tokenise(expression: str) -> list[Token]:
    return [(found.lastgroup, found[0]) for found in TOKEN.finditer(expression) if found.lastgroup != "skip"]


def references(expression: str, variables: tuple[str, ...] = VARIABLES) -> list[tuple[str, ...]]:
    """The paths that a guard reads, like `("self", "amount")`, or `("self",)` if it uses all of `self`."""
    texts = ["", "", *(text for _, text in tokenise(expression))]
    found = [
        (text, *_selected(texts[at + 1 :]))
        for at, text in enumerate(texts)
        if text in variables and not (texts[at - 1] in (".", ".?") and _ends_operand(texts[at - 2]))
    ]
    return list(dict.fromkeys(found))


def _selected(following: Sequence[str]) -> list[str]:
    """The fields that these tokens select, each from the one before: `a` and `b` for `.a['b'].size()`."""
    texts, path, at = [*following, "", "", ""], [], 0
    while True:
        if texts[at] in (".", ".?") and texts[at + 2] != "(":
            path.append(texts[at + 1].strip("`"))
            at += 2
        elif texts[at] == "[" and texts[at + 2] == "]" and _is_plain_string(texts[at + 1]):
            path.append(texts[at + 1][1:-1])
            at += 3
        else:
            return path


def fields_by_variable(expressions: Iterable[str], variables: tuple[str, ...]) -> dict[str, set[str] | None]:
    """The fields that are read from each variable that is used; None for one that is used whole."""
    reads: dict[str, set[str] | None] = {}
    for expression in expressions:
        for variable, *path in references(expression, variables):
            if not path:
                reads[variable] = None
            elif (names := reads.setdefault(variable, set())) is not None:
                names.add(path[0])
    return reads


def lets_used(expression: str, lets: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Those of the named expressions that this one needs, directly or through others, in their order."""
    names = tuple(name for name, _ in lets)
    needed, used = {path[0] for path in references(expression, names)}, []
    for name, text in reversed(lets):
        if name in needed:
            used.append((name, text))
            needed.update(path[0] for path in references(text, names))
    return used[::-1]


def literal_kinds(expression: str, function: str) -> list[str]:
    """The kinds that are spelt out in calls of `get` or `writes`."""
    texts = [text for _, text in tokenise(expression)]
    return [
        text[1:-1]
        for at, text in enumerate(texts[2:])
        if texts[at] == function and texts[at + 1] == "(" and _is_plain_string(text)
    ]


def arguments_of(expression: str, function: str) -> list[str]:
    """What stands between the brackets of each call of a function."""
    return [arguments for arguments, _ in calls_of(expression, function)]


def calls_of(expression: str, function: str) -> list[tuple[str, list[str]]]:
    """The same, each with the two tokens that follow it."""
    texts, found = [text for _, text in tokenise(expression)], []
    for at in (at for at, pair in enumerate(itertools.pairwise(texts)) if pair == (function, "(")):
        depths = itertools.accumulate((text == "(") - (text == ")") for text in texts[at + 1 :])
        end = at + 1 + next((n for n, depth in enumerate(depths) if not depth), 0)
        found.append((" ".join(texts[at + 2 : end]), texts[end + 1 : end + 3]))
    return found


def is_calculation(expression: str) -> bool:
    """Whether the whole guard is a number or arithmetic, even on fields, whose types are not known yet."""
    depth, outer = 0, []
    for kind, text in tokenise(expression):
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth == 0:
            outer.append("0" if kind == "number" else text)
    return _LOOSER_THAN_ARITHMETIC.isdisjoint(outer) and not {"0", *ARITHMETIC}.isdisjoint(outer)


def shadowed(expression: str) -> set[str]:
    """The names that a macro binds, as `role` in `self.roles.exists(role, ...)`."""
    texts = [text for _, text in tokenise(expression)]
    return {texts[at + 2] for at, text in enumerate(texts[:-2]) if text in MACROS and texts[at + 1] == "("}


def _ends_operand(text: str) -> bool:
    return text != "in" and re.search(r"""[\w)\]}'"`]$""", text) is not None


def _is_plain_string(text: str) -> bool:
    return re.fullmatch(r"""(["'])[^"'\\]*\1""", text) is not None
