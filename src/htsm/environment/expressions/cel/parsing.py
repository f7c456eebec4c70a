"""An expression's text as a tree."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from htsm.environment.expressions.cel.errors import TOO_DEEP, GuardError, bad_syntax
from htsm.environment.expressions.cel.numbers import normalised, number
from htsm.environment.expressions.guard_syntax import ARITHMETIC, TOKEN

T = TypeVar("T")
_MOST_NESTED = 40
_RELATIONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_CONSTANTS = {"true": True, "false": False, "null": None}
_ESCAPE = r"(?s)\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))"
_ESCAPED = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))


class Node(NamedTuple):
    """By `kind`, what `value` and `parts` are:

    literal      the value
    name         the name
    part         whether it is optional; the whole and the key, as for both `a.b` and `a['b']`
    call         the name, with a dot before it for a method; the receiver, then the arguments
    list, map    which items are optional; the items, or keys and values in turn
    message      the type's name; a map of its fields
    arithmetic   the signs; the operands
    relation     the sign; the two operands
    logic        `&&` or `||`; the operands
    unary        `!` or `-`; the operand
    choice       nothing; the condition and the two results
    """

    kind: str
    value: Any = None
    parts: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def parse(expression: str) -> Node:
    return _Parser(normalised(expression)).whole()


def dotted(node: Node) -> str | None:
    """The node as written, if it is only names with dots between them."""
    if node.kind == "part" and not node.value and node.parts[1].kind == "literal":
        whole, key = dotted(node.parts[0]), node.parts[1].value
        return f"{whole}.{key}" if whole and type(key) is str else None
    return node.value if node.kind == "name" else None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._next, self._depth = text, 0, 0
        found = [each for each in TOKEN.finditer(text) if each.lastgroup != "skip"]
        self._tokens = [*((each.lastgroup, each[0], each.start()) for each in found), (None, "", len(text))]

    def whole(self) -> Node:
        node = self._expression()
        if self._peek():
            raise self._error("unexpected token after expression")
        return node

    def _peek(self) -> str:
        return self._tokens[self._next][1]

    def _take(self, *texts: str) -> str | None:
        if (text := self._peek()) not in texts:
            return None
        self._next += 1
        return text

    def _expect(self, text: str) -> None:
        if not self._take(text):
            raise self._error(f"expected '{text}'")

    def _error(self, cause: str) -> GuardError:
        return bad_syntax(self._text, self._tokens[self._next][2], cause)

    def _expression(self) -> Node:
        self._depth += 1
        if self._depth > _MOST_NESTED:
            raise GuardError(TOO_DEEP)
        node = self._logic("||")
        if self._take("?"):
            then = self._logic("||")
            self._expect(":")
            # A long chain of `a ? b : c ? d : …` is not nested to the eye.
            self._depth -= 1
            return Node("choice", None, (node, then, self._expression()))
        self._depth -= 1
        return node

    def _logic(self, sign: str) -> Node:
        parts: list[Node] = []
        while not parts or self._take(sign):
            parts.append(self._logic("&&") if sign == "||" else self._relation())
        return Node("logic", sign, tuple(parts)) if parts[1:] else parts[0]

    def _relation(self) -> Node:
        node = self._arithmetic()
        while sign := self._take(*_RELATIONS):
            node = Node("relation", sign, (node, self._arithmetic()))
        return node

    def _arithmetic(self) -> Node:
        parts, signs = [self._unary()], []
        while sign := self._take(*ARITHMETIC):
            signs.append(sign)
            parts.append(self._unary())
        return Node("arithmetic", signs, tuple(parts)) if signs else parts[0]

    def _unary(self) -> Node:
        sign, count = self._peek(), 0
        while sign in ("!", "-") and self._take(sign):
            count += 1
        node = self._member()
        return Node("unary", sign, (node,)) if count % 2 else node

    def _member(self) -> Node:
        node = self._primary()
        while mark := self._take(".", ".?", "[", "{" if dotted(node) else "."):
            if mark == "{":
                node = Node("message", dotted(node), (self._map(lambda: Node("literal", self._name())),))
            elif mark == "[":
                node = Node("part", bool(self._take("?")), (node, self._expression()))
                self._expect("]")
            else:
                optional, name = mark == ".?" or bool(self._take("?")), self._name()
                if not optional and self._take("("):
                    node = Node("call", f".{name}", (node, *self._series(self._expression, ")")))
                else:
                    node = Node("part", optional, (node, Node("literal", name)))
        return node

    def _name(self) -> str:
        kind, text, _ = self._tokens[self._next]
        if kind != "name" or text in _CONSTANTS or not text.isascii():
            raise self._error(f"unexpected {text!r}" if text else "it ends too soon")
        self._next += 1
        return text.strip("`")

    def _primary(self) -> Node:
        kind, text, _ = self._tokens[self._next]
        if kind in ("number", "string") or text in _CONSTANTS:
            value = (
                _number(text)
                if kind == "number"
                else self._string(text)
                if kind == "string"
                else _CONSTANTS[text]
            )
            self._next += 1
            return Node("literal", value)
        if self._take("("):
            node = self._expression()
            self._expect(")")
            return node
        if self._take("["):
            items = self._series(lambda: (bool(self._take("?")), self._expression()), "]")
            return Node("list", [optional for optional, _ in items], tuple(item for _, item in items))
        if self._take("{"):
            return self._map(self._expression)
        self._take(".")
        name = self._name()
        if self._take("("):
            return Node("call", name, tuple(self._series(self._expression, ")")))
        return Node("name", name)

    def _map(self, read_key: Callable[[], Node]) -> Node:
        def member() -> tuple[bool, Node, Node]:
            optional, key = bool(self._take("?")), read_key()
            self._expect(":")
            return optional, key, self._expression()

        members = self._series(member, "}")
        return Node(
            "map", [each[0] for each in members], tuple(node for each in members for node in each[1:])
        )

    def _series(self, read: Callable[[], T], closer: str) -> list[T]:
        items: list[T] = []
        while not self._take(closer):
            items.append(read())
            if self._peek() != closer and not self._take(","):
                raise self._error(f"expected ',' or '{closer}'")
        return items

    def _string(self, token: str) -> str | bytes:
        quoted = token.lstrip("bBrR")
        prefix, width = token.removesuffix(quoted).lower(), 3 if quoted[:3] in ('"""', "'''") else 1
        text, is_bytes = quoted[width:-width], "b" in prefix
        if width == 1 and re.search("[\r\n]", text):
            raise self._error("a line break in text needs triple quotes, or \\n")
        if is_bytes:
            text = text.encode().decode("latin-1")

        def unescaped(found: re.Match[str]) -> str:
            if found[5] in _ESCAPED:
                return _ESCAPED[found[5]]
            code = -1 if found[5] else int(found[found.lastindex or 0], 8 if found[1] else 16)
            if (
                not 0 <= code <= 0x10FFFF
                or 0xD800 <= code <= 0xDFFF
                or (is_bytes and not (found[1] or found[2]))
            ):
                raise self._error(f"{found[0]!r} is not an escape; write \\\\ for a backslash")
            return chr(code)

        text = text if "r" in prefix else re.sub(_ESCAPE, unescaped, text)
        return text.encode("latin-1") if is_bytes else text


def _number(token: str) -> int | float:
    token = token.lower().removesuffix("u")
    if re.search("e[+-]?0*[1-9][0-9]{3}", token) and not token.startswith("0x"):
        return number(float(token))
    return number(int(token, 16) if token.startswith("0x") else Decimal(token))
