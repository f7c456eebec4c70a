"""Checks of `tools`, and of the keys of `types` and `config` that the gate uses."""

import re
from collections.abc import Iterator, Sequence

from htsm.environment.checks.config import check_duration
from htsm.environment.checks.history import dead_rules
from htsm.environment.checks.values import check_name
from htsm.environment.definition import Environment, ObjectType
from htsm.environment.expressions.cel.errors import GuardError
from htsm.environment.expressions.cel.patterns import refuse_backspace
from htsm.environment.expressions.guard_syntax import lets_used, literal_kinds
from htsm.environment.expressions.guards import CALL, IDENTIFIES, RESULT, Lets, check_guard
from htsm.environment.expressions.json_paths import PathError, compile_path
from htsm.environment.expressions.let_order import in_order
from htsm.environment.expressions.templates import TemplateError, placeholders
from htsm.environment.problems import Finding, KeyPath, choose, shown
from htsm.environment.tools import Tool
from htsm.text import listed
from htsm.tool_groups import GROUPS

# A let may be called `context`, and then hides the host's.
_TAKEN = (
    "args",
    "thread",
    "principal",
    "now",
    "calls",
    "get",
    "writes",
    "sum",
    "math",
    "lists",
    "cel",
    "optional",
    "type",
)


def check_tools(environment: Environment) -> Iterator[Finding]:
    for kind, object_type in environment.types.items():
        yield from _check_kind(kind, object_type, environment)
    for name, tool in environment.tools.items():
        path = ("tools", name)
        if name.startswith("@") and name not in GROUPS:
            yield Finding(path, f"there is no group {shown(name)}; {choose(name, GROUPS)}")
        yield from _check_paths(tool, path, environment)
        yield from _check_expressions(tool, path, environment)
        yield from dead_rules(environment, name)
        if tool.identifies is not None and (cause := check_guard(tool.identifies, IDENTIFIES, (), False)):
            yield Finding((*path, "identifies"), cause)
        if name not in GROUPS and (kinds := _kinds_it_may_show(tool, environment)):
            cause = (
                f"a conversation may not read every {listed(kinds, 'or')}, so this result is withheld "
                "unless it is all readable records; give the tool `learn`, with a kind that has its own `read`, "
                "or `safe_to_show: true` if it gives nobody else's data"
            )
            yield Finding(path, cause, "warning")
        if tool.reads and tool.idempotent:
            yield Finding(
                (*path, "idempotent"), "a tool that only reads runs every time; remove this", "warning"
            )
    for key in ("fails", "unsure", "succeeds"):
        guard = getattr(environment.config.tools, key)
        if guard is not None and (cause := check_guard(guard, RESULT)):
            yield Finding(("config", "tools", key), cause)


def _kinds_it_may_show(tool: Tool, environment: Environment) -> list[str]:
    """For a read whose entry does not say what it gives."""
    guarded = [
        kind for kind in environment.guarded_in_results if environment.read_guards[kind].strip() != "true"
    ]
    says = tool.learn or tool.safe_to_show or tool.identifies
    return guarded if tool.reads and not says else []


def _check_kind(kind: str, object_type: ObjectType, environment: Environment) -> Iterator[Finding]:
    path = ("types", kind)
    if object_type.pattern is not None:
        yield from _check_pattern(object_type.pattern, (*path, "pattern"))
    checked = (
        each for tool in environment.tools.values() for each in (*tool.ids.values(), *tool.mentions.values())
    )
    if kind in environment.vouched_kinds and kind not in checked:
        cause = f"no tool has {kind} in its `ids` or `mentions`, so this checks nothing; add it there"
        yield Finding((*path, "unknown" if object_type.unknown else "said"), cause, "error")
    if object_type.fresh is not None:
        yield from check_duration(object_type.fresh, (*path, "fresh"), may_be_zero=True)
    if object_type.fetch is None:
        if object_type.fresh is not None:
            yield Finding(
                (*path, "fresh"), "without `fetch`, the model must renew fields itself; add it", "warning"
            )
        return
    place, tool = (*path, "fetch"), environment.entry_for(object_type.fetch)
    if tool is None:
        remedy = choose(object_type.fetch, environment.tools) if environment.tools else "add one"
        yield Finding(place, f"{shown(object_type.fetch)} has no entry in `tools`; {remedy}")
    elif not tool.reads:
        yield Finding(place, f'the gate runs {object_type.fetch} unasked, so it must have "reads": true')
    elif kind not in tool.learn.values():
        yield Finding(place, f'{object_type.fetch} teaches no {kind}; give it "learn": {{"$": "{kind}"}}')
    if object_type.read is None and object_type.unknown is None:
        cause = (
            f'any conversation can fetch and use any {kind}; add `read`, or "read": "true" if that is meant'
        )
        yield Finding(place, cause, "warning")


def _check_pattern(pattern: str, path: KeyPath) -> Iterator[Finding]:
    try:
        refuse_backspace(pattern)
        if re.fullmatch(pattern, ""):
            yield Finding(path, "this matches empty text; make it match whole keys, like [0-9a-f]{40}")
    except GuardError as error:
        yield Finding(path, str(error))
    except re.error as error:
        yield Finding(path, f"not a regular expression: {error}")


def _check_paths(tool: Tool, path: KeyPath, environment: Environment) -> Iterator[Finding]:
    for section, paths in (("ids", tool.ids), ("mentions", tool.mentions), ("learn", tool.learn)):
        for written, kind in paths.items():
            place = (*path, section, written)
            try:
                compile_path(written)
            except PathError as error:
                yield Finding(place, f"not a JSONPath: {error}; write one like $.order_id or $.items[*].id")
            yield from check_name(kind, place, "a kind")
            if section == "mentions" and environment.types.get(kind, ObjectType()).pattern is None:
                yield Finding(place, f"nothing says how a {kind} looks in prose; give its type a `pattern`")
            if section == "ids" and written == "$":
                yield Finding(place, "$ is all the arguments; name one, like $.order_id")
            elif section == "ids":
                yield from _check_can_be_known(kind, place, environment)
            if section == "ids" and not set(tool.secret).isdisjoint(re.findall(r"\w+", written)):
                yield Finding(place, "an ID is stored, so it cannot be `secret`; remove it from one of them")
    for kind in dict.fromkeys(tool.learn.values()):
        if (key := environment.types.get(kind, ObjectType()).key) in tool.secret:
            yield Finding((*path, "secret"), f"{key} is the key of {kind}, and is stored; remove it here")


def _check_can_be_known(kind: str, path: KeyPath, environment: Environment) -> Iterator[Finding]:
    known = {*environment.types, *environment.learned_kinds}
    if kind not in known:
        remedy = choose(kind, sorted(known)) if known else "add it to a tool's `learn`"
        yield Finding(path, f"no tool teaches a {kind}, and it has no type; {remedy}", "error")


def _check_expressions(tool: Tool, path: KeyPath, environment: Environment) -> Iterator[Finding]:
    def check(text: str, place: KeyPath, lets: Lets, boolean: bool) -> Iterator[Finding]:
        # A broken `let` is reported once, and not again for each expression that uses it.
        if broken.isdisjoint(dict(lets_used(text, lets))):
            yield from check_expression(text, place, environment, lets, boolean)

    broken: set[str] = set()
    for circle in in_order(tool.let)[1]:
        broken.update(circle)
        steps = ", which needs ".join([*circle[1:], circle[0]])
        cause = f"{circle[0]} needs {steps}; a let cannot be worked out from itself, so rewrite one of these"
        yield Finding((*path, "let", circle[0]), cause)
    for at, (name, text) in enumerate(tool.lets):
        if name in broken:
            continue
        place = (*path, "let", name)
        found = list(check(text, place, tool.lets[:at], False))
        if name in _TAKEN or not re.fullmatch(r"(?!htsm_)[A-Za-z_]\w*", name, re.ASCII):
            found.append(
                Finding(place, f"{shown(name)} cannot name a let; use a word of your own, like order")
            )
        if any(finding.level == "fatal" for finding in found):
            broken.add(name)
        yield from found
    for place, guard in tool.guards.items():
        yield from check(guard, (*path, *place), tool.lets, True)
    known = [*CALL, "now", *tool.let]
    for name, rule in tool.rules.items():
        place = (*path, "rules", name, "else")
        if not rule.otherwise.strip():
            yield Finding(
                place, "the model would learn only the rule's name; say here what would work", "warning"
            )
        yield from check_placeholders(rule.otherwise, place, known)
        yield from check_mode(rule.mode, (*path, "rules", name, "mode"), environment)
    yield from check_placeholders(tool.confirmation.ask, (*path, "confirm", "ask"), [*CALL, *tool.let])


def check_expression(
    text: str, path: KeyPath, environment: Environment, lets: Lets = (), boolean: bool = True
) -> Iterator[Finding]:
    if cause := check_guard(text, CALL, lets, boolean):
        yield Finding(path, cause)
    for kind in literal_kinds(text, "get"):
        yield from _check_can_be_known(kind, path, environment)


def check_mode(mode: str | None, path: KeyPath, environment: Environment) -> Iterator[Finding]:
    if mode == "enforce" and environment.config.tools.mode == "observe":
        cause = "nothing is enforced while config.tools.mode is observe; remove that, and observe single rules instead"
        yield Finding(path, cause, "error")


def check_placeholders(text: str, path: KeyPath, known: Sequence[str]) -> Iterator[Finding]:
    try:
        names = placeholders(text)
    except TemplateError as error:
        yield Finding(path, str(error))
        return
    for name in names:
        if (first := name.partition(".")[0]) not in known:
            yield Finding(path, f"{{{name}}}: {first} is unknown; {choose(first, known)}")
