"""Rules over `calls` and `writes` that can never bind, because they look for calls that will never be there.

The gate refuses a tool that has one, since such a rule would let every call pass.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from htsm.environment.definition import Environment
from htsm.environment.expressions.guard_syntax import (
    arguments_of,
    calls_of,
    fields_by_variable,
    literal_kinds,
)
from htsm.environment.expressions.guards import GuardError, Lets
from htsm.environment.problems import Finding, KeyPath, choose, shown
from htsm.environment.tools import Tool

if TYPE_CHECKING:
    from htsm.environment.expressions.cel.parsing import Node


def _matches(tool: str, pattern: str) -> bool:
    from htsm.environment.expressions.cel.patterns import matches

    with contextlib.suppress(GuardError):  # Another check reports the pattern.
        return matches(tool, pattern)
    return True


_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    ".matches": _matches,
    ".startsWith": str.startswith,
    ".endsWith": str.endswith,
    ".contains": str.__contains__,
}
_OF_A_CALL = ("tool", "args", "result", "at")
_LOOPS = (".all", ".exists", ".exists_one", ".filter", ".map", ".sortBy")


@dataclass(eq=False)
class _Use:
    """One use of `calls`, or of `writes` with a kind that is spelt out."""

    kind: str | None
    path: KeyPath
    names: list[str] = field(default_factory=list)
    """The names that its calls' tools are compared with."""
    selected: list[list[str]] = field(default_factory=list)
    """For each test that picks tools, those that it picks."""
    in_vain: list[str] = field(default_factory=list)
    """The texts of the tests that pick none."""
    has_text_for_call: bool = False
    stray_field: str | None = None
    is_folded: bool = False
    """Its tools' names are compared in one case."""


class Counting(NamedTuple):
    dead_rule: Finding | None
    """The first."""
    counted_under: tuple[tuple[str, str], ...]
    """For each `writes` that looks for the tool itself under a key that it need not name: its kind, and `[kind, key]`
    in CEL."""
    consulting: tuple[str, ...]
    """`[kind, key]` for each `get` of a field that can change, of an object that the tool need not name."""


def counting_of(environment: Environment, name: str) -> Counting:
    """For a tool, by all the entries that fit it."""
    if not environment.patterns and name in environment.tools:
        return _counting_of_entry(environment, name)
    found = [_counting_of_entry(environment, each) for each in environment.names_for(name)]
    dead = next((each.dead_rule for each in found if each.dead_rule), None)
    return Counting(
        dead,
        tuple(key for each in found for key in each.counted_under),
        tuple(key for each in found for key in each.consulting),
    )


def _counting_of_entry(environment: Environment, name: str) -> Counting:
    checked = environment.checked_tools
    if name not in checked:
        rules = environment.tools[name].rules
        observed = {("tools", name, "rules", rule, "if") for rule in rules if rules[rule].mode == "observe"}
        dead = (each for each in dead_rules(environment, name) if each.path not in observed)
        checked[name] = Counting(
            next(dead, None), _counted_under(environment, name), _consulting(environment, name)
        )
    found: Counting = checked[name]
    return found


def _counted_under(environment: Environment, name: str) -> tuple[tuple[str, str], ...]:
    tool = environment.tools[name]
    kinds = {
        use.kind
        for use in _uses(environment, name)
        if not use.selected or any(name in each for each in use.selected)
    }
    named = {f"{kind} , args . {path[2:]}" for path, kind in tool.ids.items()}
    written = (each for text in tool.expressions for each in arguments_of(text, "writes"))
    plain = {each: re.sub("['\"]", "", each) for each in written}
    return tuple(
        (kind, f"[{each}]")
        for each, text in plain.items()
        if (kind := text.partition(" ")[0]) in kinds and text not in named
    )


def _consulting(environment: Environment, name: str) -> tuple[str, ...]:
    tool, found = environment.tools[name], []
    named = {f"{kind} , args . {path[2:]}" for path, kind in tool.ids.items()}
    of_lets = fields_by_variable(list(tool.expressions), tuple(tool.let))
    for let, text in [*tool.let.items(), *(("", guard) for guard in tool.guards.values())]:
        for arguments, after in calls_of(text, "get"):
            plain = re.sub("['\"]", "", arguments)
            declared = environment.types.get(plain.partition(" ")[0])
            fields = {after[-1]} if after[:1] == ["."] else None if after else of_lets.get(let)
            is_fixed = declared and fields and fields <= {*declared.fixed, declared.key}
            found += [] if is_fixed or plain in named else [f"[{arguments}]"]
    return tuple(dict.fromkeys(found))


def dead_rules(environment: Environment, name: str) -> Iterator[Finding]:
    causes = (
        (use.path, cause) for use in _uses(environment, name) for cause in _causes(environment, name, use)
    )
    yield from (Finding(place, cause, "error") for place, cause in dict.fromkeys(causes))
    tool = environment.tools[name]
    for place, text in [*tool.guards.items(), *((("let", let), text) for let, text in tool.let.items())]:
        yield from (
            Finding(("tools", name, *place), cause, "error")
            for cause in (*unknown_marks(environment, text), *_wrong_keys(tool, text))
        )


def _wrong_keys(tool: Tool, expression: str) -> Iterator[str]:
    for arguments in arguments_of(expression, "writes"):
        if found := re.fullmatch(r"""['"](\w+)['"] , args \. (\w+)""", arguments):
            kind, name = found.groups()
            if name == "amount" or (kind in tool.ids.values() and tool.ids.get(f"$.{name}", kind) != kind):
                yield f"args.{name} is no key of a {kind}, so this would count the wrong writes"


def unknown_marks(environment: Environment, expression: str) -> Iterator[str]:
    for mark in literal_kinds(expression, "marked"):
        if mark not in environment.marks:
            remedy = (
                choose(mark, sorted(environment.marks)) if environment.marks else "add it to a tool's `marks`"
            )
            yield f"no tool marks a conversation as {shown(mark)}; {remedy}"


def unknown_tools(environment: Environment, expression: str) -> Iterator[str]:
    """For an expression of a limit."""
    for use in _uses_in(environment, [((), expression)], ()):
        yield from _unknown_names(environment, use)


def _uses(environment: Environment, name: str) -> list[_Use]:
    tool = environment.tools[name]
    return _uses_in(
        environment, [(("tools", name, *place), it) for place, it in tool.guards.items()], tool.lets
    )


def _uses_in(environment: Environment, placed: list[tuple[KeyPath, str]], given: Lets) -> list[_Use]:
    if not any("calls" in text or "writes" in text for _, text in (*placed, *given)):
        return []
    from htsm.environment.expressions.cel.parsing import parse

    search = _Search(environment.tool_names)
    with contextlib.suppress(
        GuardError, RecursionError
    ):  # Other checks report an expression that cannot be read.
        lets: _Scope = {}
        for let, text in given:
            lets = lets | {let: (parse(text), lets)}
        for search.path, text in placed:
            search.walk(parse(text), lets)
    return search.uses


def _unknown_names(environment: Environment, use: _Use) -> Iterator[str]:
    tools = environment.tools
    for name in use.names:
        # A pattern such as * fits a misspelt name too.
        if name not in environment.tool_names and not (
            use.is_folded and name.lower() in map(str.lower, tools)
        ):
            yield f"no tool is called {shown(name)}; {choose(name, tools).rstrip('?')}, or give it an entry in `tools`"
    parts = [part for name in environment.patterns for part in name.split("*") if part and "*" in name]
    for text in (text for text in use.in_vain if not any(part in text or text in part for part in parts)):
        yield f"it picks calls by {shown(text)}, a name that no tool in `tools` has"
    if use.stray_field is not None:
        yield f"a call has no {shown(use.stray_field)}; it has tool, args, result and at"
    if use.has_text_for_call:
        yield "it looks for a text among calls; write exists(c, c.tool == 'NAME')"


def _causes(environment: Environment, own: str, use: _Use) -> Iterator[str]:
    yield from _unknown_names(environment, use)
    if use.kind is None:
        return
    tools = environment.tools
    entries = ((name, environment.entry_for(name)) for name in (*environment.tool_names, *use.names))
    counted = [name for name, tool in entries if tool and not tool.reads and use.kind in tool.ids.values()]
    wanted = use.selected or ([] if tools[own].reads else [[own]])
    if not counted:
        yield f"no write has a {use.kind} in its `ids`, so this list is always empty"
        return
    for names in wanted:
        if names and set(names) <= tools.keys() and set(names).isdisjoint(counted):
            remedy = f"give it an argument that names the {use.kind}, and list that in its `ids`"
            remedy += (
                "" if use.selected else f", or pick the tools that are meant, as in w.tool == '{counted[0]}'"
            )
            yield f"{names[0]} has no {use.kind} in its `ids`, so writes('{use.kind}', …) never counts it; {remedy}"


@dataclass
class _Item:
    """What a loop over a use binds: one `call`, or one `tool`."""

    given: tuple[str, _Use]


_Scope = dict[str, "tuple[Node, _Scope] | _Item | None"]
"""What each name stands for: an expression in its own scope, an item of a use, or something else."""


def _texts_in(node: "Node", scope: _Scope) -> Iterator[str]:
    """Those that are spelt out in a text or a list, also by way of a name."""
    if node.kind == "literal" and type(node.value) is str:
        yield node.value
    elif node.kind == "list":
        yield from (text for part in node.parts for text in _texts_in(part, scope))
    elif node.kind == "name" and isinstance(meant := scope.get(node.value), tuple):
        yield from _texts_in(*meant)


class _Search:
    def __init__(self, tools: list[str]) -> None:
        self._tools = tools
        self.uses: list[_Use] = []
        self.path: KeyPath = ()

    def walk(self, node: "Node", scope: _Scope) -> tuple[str, _Use] | None:
        """What a node gives, if that is a use's `calls`, one `call`, its `tool`, or a list of its `tools`."""
        if node.kind == "name":
            if node.value == "calls" and node.value not in scope:
                return "calls", self._use(None)
            meant = scope.get(node.value)
            return meant.given if isinstance(meant, _Item) else meant and self.walk(*meant)
        if node.kind == "call" and node.value == ".bind" and len(node.parts) == 4:
            _, variable, value, body = node.parts
            return self.walk(body, scope | {variable.value: (value, scope)})
        if node.kind == "call" and node.value in _LOOPS and len(node.parts) > 2:
            return self._loop(node, scope)
        given = [self.walk(part, scope) for part in node.parts]
        if node.kind == "call" and node.value == "writes" and node.parts:
            kind = node.parts[0]
            return "calls", self._use(kind.value if kind.kind == "literal" else None)
        if node.kind == "arithmetic" and any(each and each[0] == "calls" for each in given):
            return "calls", self._use(None)
        if (
            node.value in (".lowerAscii", ".upperAscii", ".trim")
            and given
            and given[0]
            and given[0][0] == "tool"
        ):
            given[0][1].is_folded = True
            return given[0]
        if node.kind == "part" and given[0]:
            sort, use = given[0]
            if sort == "call" and node.parts[1].kind == "literal" and node.parts[1].value not in _OF_A_CALL:
                use.stray_field = node.parts[1].value
            return (
                ("call", use) if sort == "calls" else ("tool", use) if node.parts[1].value == "tool" else None
            )
        if len(given) == 2:
            self._note_test(node, given, scope)
        return None

    def _use(self, kind: str | None) -> _Use:
        self.uses.append(_Use(kind, self.path))
        return self.uses[-1]

    def _loop(self, node: "Node", scope: _Scope) -> tuple[str, _Use] | None:
        over, variable, *body = node.parts
        source = self.walk(over, scope)
        sort = source and {"calls": "call", "tools": "tool"}.get(source[0])
        spelt_out = (over, scope) if any(_texts_in(over, scope)) else None
        use = _Item((sort, source[1])) if source and sort else spelt_out
        last = [self.walk(each, scope | {variable.value: use}) for each in body][-1]
        if node.value == ".map" and last:
            return {"tool": "tools", "call": "calls"}.get(last[0], ""), last[1]
        return source if node.value in (".filter", ".sortBy") else None

    def _note_test(self, node: "Node", given: list[tuple[str, _Use] | None], scope: _Scope) -> None:
        for found, other in zip(given, node.parts[::-1], strict=True):
            if found and found[0] in ("call", "calls") and node.kind == "relation":
                found[1].has_text_for_call |= other.kind == "literal" and type(other.value) is str
            if not found or found[0] not in ("tool", "tools"):
                continue
            use, texts = found[1], list(_texts_in(other, scope))
            if node.kind == "relation" and node.value in ("==", "!=", "in"):
                use.names += texts
                use.selected += [[text] for text in texts if node.value != "!="]
            elif node.kind == "call" and (test := _TEXT_TESTS.get(node.value)):
                use.selected += [[tool for tool in self._tools if test(tool, text)] for text in texts]
                use.in_vain += [it for it in texts if not any(test(tool, it) for tool in self._tools)]
