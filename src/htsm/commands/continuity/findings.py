"""The commands for evidence: /evidence and /verify."""

from typing import TYPE_CHECKING, Any

from msgspec import to_builtins
from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, now, numbered, open_map, repeat, too_large, warned
from htsm.commands.continuity.results import EvidenceResult
from htsm.commands.layout import indented
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.core.registers import RegisterValues
from htsm.environment.durations import seconds
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy, without
from htsm.text import brief, listed

if TYPE_CHECKING:
    from htsm.continuity import evidence

_OWN_TYPES = ("check", "subgoal")


class EvidenceCommand(Command[EvidenceResult], frozen=True):
    text: str = ""
    type: str = "finding"
    search: str = ""
    limit: int = 20


class VerifyCommand(Command[EvidenceResult], frozen=True):
    check: str


def _row(record: "evidence.Evidence") -> dict[str, Any]:
    return {**to_builtins(record), "verified": record.verified}


def _list(context: Context, command: EvidenceCommand) -> EvidenceResult:
    from htsm.continuity.evidence import EvidenceFile, describe

    file = EvidenceFile(context.runtime.home.folder)
    findings = file.load()
    found = findings.latest(command.limit, command.search)
    records = [(number, record) for number, record in found if record]
    lines = [numbered(number, describe(record)) for number, record in records]
    if len(found) == command.limit < len(findings):
        lines.insert(0, f"The latest of {len(findings)} lines. --limit N and --search TEXT show others.")
    result = EvidenceResult(
        text="\n".join(lines) or ("No evidence holds that text." if command.search else "No evidence."),
        evidence=[{"number": number, **_row(record)} for number, record in records],
    )
    torn = [f"{file.name}, line {n} is torn, and was skipped." for n, it in found if not it]
    return warned(result, [*torn, *(f"{file.name}: {it}" for it in findings.encoding_problems())])


def _evidence(context: Context, command: EvidenceCommand) -> EvidenceResult:
    if not command.text:
        return _list(context, command)
    if command.type in _OWN_TYPES:
        why, verify = f"Only htsm records the type {command.type}.", remedy("verify", check=Blank("CHECK"))
        raise UsageError(Advice(why, " Leave out ", without("type"), ", or run ", verify, "."))

    def work(_: RegisterValues) -> EvidenceResult:
        from htsm.continuity import loop

        content, warnings = open_map(context)[1:]
        home = context.runtime.home.folder
        record = loop.claim(home, command.type, command.text, content.subgoal, now(context))
        result = EvidenceResult(text=f"Recorded as claimed: {command.text}", evidence=[_row(record)])
        return warned(result, [*warnings, *too_large(context, "evidence")])

    return change(context, command, EvidenceResult, work)


def _verify(context: Context, command: VerifyCommand) -> EvidenceResult:
    from htsm.continuity.checks import run_check
    from htsm.continuity.evidence import EvidenceFile, describe

    with context.reading() as view:
        config = view.environment.config
    choices = f"The checks are {listed(config.checks)}." if config.checks else ""
    choices = choices or 'The operator names checks in config.checks, such as {"tests": ["pytest", "-q"]}.'
    if command.check not in config.checks:
        text = f"There is no check {brief(command.check, 40)!r}. {choices}"
        raise Refusal("unknown_check", text, suggestions=config.checks)
    if (first := repeat(context, command, EvidenceResult)) is not None:
        return first
    home = context.runtime.home.folder
    # Read first: the result belongs to the subgoal that was open when the check began.
    _, content, warnings = open_map(context)
    found, output = run_check(
        home, command.check, config.checks[command.check], seconds(config.check_timeout)
    )

    def work(_: RegisterValues) -> EvidenceResult:
        record = replace(found, ts=now(context), subgoal=content.subgoal)
        EvidenceFile(home).add(record)
        result = EvidenceResult(text=describe(record), evidence=[_row(record)])
        if record.is_failed_check:
            result.outcome = "failed"
            result.code = "check_timeout" if record.exit is None else "check_failed"
            result.text = f"{describe(replace(record, tail=''))}\n{indented(record.tail)}".rstrip()
        return warned(result, [*warnings, *too_large(context, "evidence")])

    return change(context, command, EvidenceResult, work, {"check": command.check, "output": output})


SPECS = (
    Spec(
        "evidence", EvidenceCommand, EvidenceResult, _evidence, lambda command: "write" if command.text else "read",
        "Record a finding that changes belief, or list the latest evidence.",
        (
            Arg("text", "text", "TEXT", "The finding. It is marked as claimed; only /verify verifies."),
            Arg("type", "option", "TYPE", "A word for the sort of finding (finding)."),
            Arg("search", "option", "TEXT", "List only lines that hold this text."),
            Arg("limit", "option", "N", "List at most this many (20)."),
        ),
        example="/evidence The slow part is the sort, not the query",
        tool_group="continuity",
    ),
    Spec(
        "verify", VerifyCommand, EvidenceResult, _verify, "write",
        "Run a named check, and record its result as verified evidence.",
        (Arg("check", "word", "CHECK", "A name in config.checks.", True),),
        "It runs in the home, with no shell, for at most config.check_timeout. The evidence holds the git commit "
        "and the end of the output; /output N shows more.",
        "/verify tests",
        tool_group="continuity",
    ),
)  # fmt: skip
