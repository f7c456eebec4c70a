"""From the bytes of an environment file to an Environment, or to all that is wrong with them."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import msgspec

from htsm.environment.checks.sizes import check_sizes
from htsm.environment.checks.values import check_values
from htsm.environment.definition import FILE_NAME, Environment
from htsm.environment.json_text import JsonText
from htsm.environment.problems import Finding, Findings, KeyPath, Problem, Unreadable
from htsm.errors import EnvironmentFileError, MessageError
from htsm.wire.decoding import decode_text

if TYPE_CHECKING:
    from htsm.environment.yaml_text import YamlText

MAX_FILE = 8 * 1024 * 1024
_MOST_LISTED = 50

Check = Callable[[Environment], Iterable[Finding]]


def load_environment(data: bytes, source: str = FILE_NAME) -> Environment:
    """Raises EnvironmentFileError with every error in the file's syntax, keys and values.

    Guards, templates and the paths between states are left to `inspect_environment`.
    """
    environment, problems = read_environment(data, source)
    if environment is None or problems:
        raise refusal(problems)
    return environment


def refusal(problems: list[Problem]) -> EnvironmentFileError:
    """One error that lists these problems, one to a line."""
    lines = [str(problem) for problem in problems[:_MOST_LISTED]]
    if len(problems) > _MOST_LISTED:
        lines.append(f"and {len(problems) - _MOST_LISTED} more; `htsm check` lists them")
    return EnvironmentFileError("\n".join(lines))


def read_environment(data: bytes, source: str, *checks: Check) -> tuple[Environment | None, list[Problem]]:
    """As much of the environment as can be read, and its problems in the order of the file."""
    try:
        document = parse_document(data, source)
    except Unreadable as error:
        return None, _placed(error.findings, {}, source)
    environment = None
    try:
        environment, found = _check(document.value, checks)
    except Unreadable as error:
        found = error.findings
    # What is wrong with the text at a key also explains any wrong type there.
    slips = [finding for finding in document.findings if finding.path and is_yaml(source)]
    found = [*_without_consequences(found, slips), *document.findings]
    return environment, _placed(found, document.lines(finding.path for finding in found), source)


def is_yaml(source: str) -> bool:
    return source.lower().endswith((".yaml", ".yml"))


def parse_document(data: bytes, source: str) -> "JsonText | YamlText":
    """The ending of the file's name says which format it has. Raises Unreadable."""
    if not is_yaml(source):
        return JsonText(_decode(data))
    from htsm.environment.yaml_text import YamlText

    return YamlText(_decode(data))


def _check(value: object, checks: Iterable[Check]) -> tuple[Environment, list[Finding]]:
    findings = Findings()
    try:
        environment = msgspec.convert(value, Environment)
    except msgspec.ValidationError:
        from htsm.environment.checks.shapes import reshape

        environment = msgspec.convert(reshape(value, findings), Environment)
    if oversized := list(check_sizes(environment)):
        raise Unreadable([*findings, *oversized])
    for check in (check_values, *checks):
        for finding in _without_consequences(check(environment), list(findings)):
            findings.add(finding)
    return environment, list(findings)


def _decode(data: bytes) -> str:
    if len(data) > MAX_FILE:
        cause = f"the file is larger than {MAX_FILE >> 20} MiB; send large inventories as mail instead"
        raise Unreadable([Finding((), cause)])
    try:
        return decode_text(data)
    except MessageError as error:
        raise Unreadable([Finding((), f"{error.cause}. {error.remedy}", line=error.line)]) from None


def _without_consequences(new: Iterable[Finding], earlier: list[Finding]) -> Iterable[Finding]:
    """Leave out the findings that may only be consequences of an earlier fatal one.

    Those are the findings at the same key, at a key inside it, or at a key that encloses it.
    """
    broken = {finding.path for finding in earlier if finding.level == "fatal"}
    enclosing = {path[:size] for path in broken for size in range(len(path))}
    # A finding at a short path like `types.refund` is about the key's own spelling, so it is kept.
    enclosing = {path for path in enclosing if len(path) > 2 or path[:1] == ("reactions",)}
    # In a type or reaction with a broken part, keep only fatal findings, such as a bad guard. The lesser
    # ones would mislead: a lifecycle with a transition missing seems to have unreachable states.
    damaged = {path[:2] for path in broken}
    return (
        finding
        for finding in new
        if finding.path not in enclosing
        and not any(finding.path[:size] in broken for size in range(len(finding.path) + 1))
        and (finding.level == "fatal" or finding.path[:2] not in damaged)
    )


def _placed(findings: list[Finding], lines: dict[KeyPath, int], source: str) -> list[Problem]:
    problems = dict.fromkeys(finding.placed(lines, source) for finding in findings)
    return sorted(problems, key=lambda problem: problem.line or 0)
