"""The commands for evidence: /evidence and /verify."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins
from msgspec.structs import replace

from htsm.accepted import Accepted
from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, focus_of, numbered, repeat, too_large, warned
from htsm.commands.continuity.results import EvidenceResult
from htsm.commands.layout import indented
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.environment.durations import seconds
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy, without
from htsm.runtime.home import Home
from htsm.runtime.settings import EnvironmentFile
from htsm.text import brief, listed, storable

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus
    from htsm.continuity import evidence

_OWN_TYPES = ("check", "subgoal")


class EvidenceCommand(Command[EvidenceResult], frozen=True):
    text: str = ""
    type: str = "finding"
    search: str = ""
    limit: int = 20


class VerifyCommand(Command[EvidenceResult], frozen=True):
    check: str


def judged(focus: "Focus", records: Iterable["evidence.Evidence"]) -> tuple[list[str], list[dict[str, Any]]]:
    """Records as lines and as JSON, each saying whether it still holds for the code."""
    from htsm.continuity.proof import currency, describe

    lines, rows = [], []
    for record in records:
        found = currency(record, focus.code)
        if found and not focus.context.reader.keeps_surfaces:
            found = replace(found, changed=())
        lines.append(describe(record, found))
        rows.append(
            {**to_builtins(record), "verified": record.verified, **(to_builtins(found) if found else {})}
        )
    return lines, rows


def _list(context: Context, command: EvidenceCommand) -> EvidenceResult:
    from htsm.continuity.evidence import EvidenceFile

    focus = focus_of(context)
    file = EvidenceFile(focus.layout)
    findings = file.load()
    found = findings.latest(command.limit + 1, command.search)
    more = len(found) > command.limit
    found = found[more:]
    records = [(number, record) for number, record in found if record]
    described, rows = judged(focus, (record for _, record in records))
    lines = [numbered(number, line) for (number, _), line in zip(records, described, strict=True)]
    if more:
        lines.insert(0, f"The latest of {len(findings)} lines. --limit N and --search TEXT show others.")
    result = EvidenceResult(
        text="\n".join(lines) or ("No evidence holds that text." if command.search else "No evidence."),
        evidence=[{"number": number, **row} for (number, _), row in zip(records, rows, strict=True)],
        more=more,
    )
    torn = [f"{file.name}, line {n} is torn, and was skipped." for n, it in found if not it]
    return warned(result, [*torn, *(f"{file.name}: {it}" for it in findings.encoding_problems())])


def _evidence(context: Context, command: EvidenceCommand) -> EvidenceResult:
    if not command.text:
        return _list(context, command)
    if command.type in _OWN_TYPES:
        why, verify = f"Only htsm records the type {command.type}.", remedy("verify", check=Blank("CHECK"))
        raise UsageError(Advice(why, " Leave out ", without("type"), ", or run ", verify, "."))

    def work(focus: "Focus") -> EvidenceResult:
        content, warnings = focus.read(), focus.slips()
        record = focus.loop.claim(command.type, command.text, content.subgoal)
        result = EvidenceResult(
            text=f"Recorded as claimed: {command.text}", evidence=judged(focus, [record])[1]
        )
        return warned(result, [*warnings, *too_large(focus, "evidence")])

    return change(context, command, EvidenceResult, work, is_record=True)


def _verify(context: Context, command: VerifyCommand) -> EvidenceResult:
    from htsm.continuity import git
    from htsm.continuity.checks import run_check
    from htsm.continuity.evidence import EvidenceFile

    with context.reading() as view:
        config = view.environment.config
    if Accepted(context.runtime.home.folder).file:
        # A check runs outside the agent's sandbox, and the journal lies inside it.
        file = EnvironmentFile(Home(context.runtime.home.folder), as_accepted=True)
        config = file.load(file.read()).config
    choices = f"The checks are {listed(config.checks)}." if config.checks else ""
    choices = choices or 'The operator names checks in config.checks, such as {"tests": ["pytest", "-q"]}.'
    if command.check not in config.checks:
        text = f"There is no check {brief(command.check, 40)!r}. {choices}"
        raise Refusal("unknown_check", text, suggestions=config.checks)
    if (first := repeat(context, command, EvidenceResult)) is not None:
        return first
    # Read first: the result belongs to the subgoal that was open when the check began.
    before = focus_of(context)
    subgoal, limit = before.read().subgoal, seconds(config.check_timeout)
    found, output, warnings = run_check(
        before.code, command.check, config.checks[command.check], limit, context.cancelled
    )
    warnings += before.slips()
    has_others = before.code.in_git and len(git.worktrees(before.code.top)) > 1
    where = f"\nIt ran in the worktree {storable(str(before.code.top))}" if has_others else ""

    def work(focus: "Focus") -> EvidenceResult:
        record = replace(found, ts=focus.now, subgoal=subgoal)
        EvidenceFile(focus.layout).add(record)
        (line,), rows = judged(focus, [record])
        result = EvidenceResult(text=line, evidence=rows)
        if rows[0]["current"] is False:
            warnings.append(
                "The code changed while the check ran, so run it again. "
                "If the check itself writes that, have git ignore it."
            )
        if record.is_failed_check:
            result.outcome = "failed"
            result.code = "check_timeout" if record.exit is None else "check_failed"
            result.text = (
                f"{judged(focus, [replace(record, tail='')])[0][0]}\n{indented(record.tail)}".rstrip()
            )
        result.text += where
        return warned(result, [*warnings, *too_large(focus, "evidence")])

    return change(
        context, command, EvidenceResult, work, {"check": command.check, "output": output}, reads_code=True
    )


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
        "It runs in the home, with no shell, for at most config.check_timeout. The evidence holds a fingerprint of "
        "the code, and goes stale when that changes. /output N shows more of the output.",
        "/verify tests",
        tool_group="continuity", runs_programs=True,
    ),
)  # fmt: skip
