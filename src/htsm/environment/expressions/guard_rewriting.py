"""The CEL that is really compiled for a guard. Everything here takes text that CEL has already parsed.

CEL keeps integers and doubles apart (`40.0 + 1` is an error, `5 / 2` is 2) and its operators cannot be
overloaded. So each run of arithmetic on numbers becomes one call, `a + b * c` to
`htsm_calculate([a, "+", b, "*", c])`, and each number is written one way.

Python can hand CEL no timestamp inside another value. So times stay within CEL: arithmetic on them is CEL's
own, and a `let` becomes a `cel.bind`, which is evaluated only if it is used.
"""

import json
import re
from collections.abc import Collection, Sequence
from decimal import Decimal

from htsm.environment.expressions.guard_syntax import (
    ARITHMETIC,
    LOOSER_THAN_ARITHMETIC,
    fields_by_variable,
    references,
    selected,
    tokenise,
)
from htsm.environment.expressions.guard_values import number

_TAKE_DOUBLES = ("ceil", "floor", "round", "trunc", "isNaN", "isInf", "isFinite")
_WITH_TIMES = (
    ".map(htsm_c, {'tool': htsm_c.tool, 'args': htsm_c.args, ?'result': htsm_c.?result, "
    "'at': dyn(timestamp(htsm_c.at))})"
)


def rewrite(expression: str, lets: Sequence[tuple[str, str]], asks: Collection[str]) -> str:
    """One CEL expression for a guard and the `lets` that it uses. Raises ArithmeticError for a huge literal.

    `asks` holds those of `get`, `calls` and `writes` that it may use.
    """
    texts = [expression, *(text for _, text in lets)]
    words = {word.strip("'\"") for text in texts for _, word in tokenise(text)}
    fields = fields_by_variable(texts, tuple(name for name, _ in lets))
    rewriter = _Rewriter(asks, "result" in words, "at" in words)
    written = rewriter.expression(expression)
    for name, text in reversed(lets):
        written = f"cel.bind({name}, {rewriter.expression(text, fields.get(name))}, {written})"
    if "calls" in asks and any(references(text, ("calls",)) for text in texts):
        written = f"cel.bind(calls, {rewriter.history('calls', '')}, {written})"
    return written


class _Rewriter:
    def __init__(self, asks: Collection[str], with_results: bool, with_times: bool) -> None:
        self._asks, self._with_results, self._with_times = asks, with_results, with_times

    def expression(self, text: str, fields_used: set[str] | None = None) -> str:
        """`fields_used` are those that others read from this expression's value, if that is all they do."""
        self._tokens, self._next, self._fields_used = tokenise(text), 0, fields_used
        return self._group()

    def history(self, function: str, about: str) -> str:
        """Results can be large and times cost a loop, so each is given only where its name appears."""
        call = f"htsm_{function}([{about}{json.dumps(self._with_results)}])"
        return call + _WITH_TIMES if self._with_times else call

    def _group(self) -> str:
        """Rewrite up to the bracket that closes this group, and pass over that."""
        written, run, after_operand = "", [""], False
        while self._next < len(self._tokens):
            kind, text = self._tokens[self._next]
            self._next += 1
            if text in (")", "]", "}"):
                break
            if text in LOOSER_THAN_ARITHMETIC:
                written += f"{_arithmetic(run)} {text} "
                run = [""]
            elif text in ARITHMETIC and after_operand:
                run += [text, ""]
            elif text == "(":
                run[-1] = self._call(run[-1])
            elif text in ("[", "{"):
                run[-1] += f"{text}{self._group()}{']' if text == '[' else '}'}"
            else:
                run[-1] += _literal(text) if kind == "number" else text
            after_operand = kind in ("string", "number", "name") or text in ("(", "[", "{")
        return written + _arithmetic(run)

    def _call(self, operand: str) -> str:
        """The operand so far, with the round brackets that follow it."""
        is_first, inside = self._next == 2, self._group()
        function = operand.lstrip("-!")
        signs = operand.removesuffix(function)
        if function == "get" and "get" in self._asks:
            following = [text for _, text in self._tokens[self._next :]]
            names = selected(following)[:1] or (self._fields_used if is_first and not following else None)
            return f"{signs}htsm_get([[{inside}], {json.dumps(names and sorted(names), ensure_ascii=False)}])"
        if function == "writes" and "writes" in self._asks:
            return signs + self.history("writes", f"[{inside}], ")
        if function == "string":
            return signs + _by_type(inside, "double", "string(htsm_decimal([htsm_v]))", "string(htsm_v)")
        if function.removeprefix("math.") in _TAKE_DOUBLES:
            inside = f"double({inside})"
        if function in ("double", "uint") or re.fullmatch(r"math\.\w+", function):
            # Without dyn(), the type checker would refuse to compare the result with an int.
            return f"{signs}dyn({function}({inside}))"
        if function.endswith(".sort") and not inside:
            operand, inside = f"{operand}By", "htsm_x, htsm_x"
        if operand.endswith(".sortBy"):
            # CEL sorts only values of one type.
            item, _, key = inside.partition(",")
            inside = f"{item}, {_by_type(key, 'int', 'dyn(double(htsm_v))', 'htsm_v')}"
        return f"{operand}({inside})"


def _by_type(value: str, type: str, then: str, otherwise: str) -> str:
    return f"cel.bind(htsm_v, dyn({value}), type(htsm_v) == {type} ? {then} : {otherwise})"


def _arithmetic(run: list[str]) -> str:
    """One expression for operands with operators between them."""
    if len(run) == 1:
        return run[0]
    listed = "[" + ", ".join(f'"{part}"' if at % 2 else part for at, part in enumerate(run)) + "]"
    if set(run[1::2]) - {"+", "-"} or any(re.fullmatch(r"-?dyn\([\d.e+-]+\)", part) for part in run[::2]):
        return f"htsm_calculate({listed})"
    # Times, text and lists can be added too, and only the values tell which these are.
    native = " ".join(part if at % 2 else f"htsm_r[{at}]" for at, part in enumerate(run))
    is_number = "type(htsm_r[0]) == int || type(htsm_r[0]) == double || type(htsm_r[0]) == uint"
    return f"cel.bind(htsm_r, {listed}, {is_number} ? htsm_calculate(htsm_r) : {native})"


def _literal(text: str) -> str:
    text = text.lower().removesuffix("u")
    value = int(text, 16) if text.startswith("0x") else Decimal(text)
    # The type checker refuses to compare an int with a double, though the evaluator does it well.
    return f"dyn({number(value)!r})"
