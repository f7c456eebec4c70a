"""The commands that keep the surfaces from rotting: /audit and /cut."""

import itertools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import to_builtins

from htsm.commands.context import Context
from htsm.commands.continuity.changes import change, focus_of, numbered, warned
from htsm.commands.continuity.findings import judged
from htsm.commands.continuity.mapping import KEPT_FROM_MODELS
from htsm.commands.continuity.results import AuditResult, CutResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core.outcome import Refusal
from htsm.core.sessions import MODELS_OWN
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy
from htsm.text import brief, listed

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus
    from htsm.continuity import cuts
    from htsm.continuity.audit import AuditFinding

_SURFACES = (
    *("constraint", "invariant", "decide", "reject", "question", "blocker"),
    *("plan", "system", "scratch", "evidence"),
)
_RANGE = re.compile(r"([0-9]{1,7})(?:-([0-9]{1,7}))?,?")
_SHOWN = 20
_NEEDS_A_LOOK = ("file_changed", "no_citation", "unknown_id")
"""Findings for which cutting is not the obvious remedy."""


class AuditCommand(Command[AuditResult], frozen=True):
    checks: bool = False


class CutCommand(Command[CutResult], frozen=True):
    surface: str | None = None
    numbers: tuple[str, ...] = ()
    restore: int | None = None


def _ranges(numbers: Iterable[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return " ".join(str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans)


def _report(findings: list["AuditFinding"]) -> str:
    harmless = sum(finding.harmless for finding in findings)
    count = len(findings) - harmless
    lines = [f"The audit has {count} {'finding' if count == 1 else 'findings'}."]
    groups: dict[tuple[str, str], list[AuditFinding]] = {}
    stale: dict[str, list[int]] = {}
    for finding in findings:
        if not finding.harmless:
            groups.setdefault((finding.surface, finding.code), []).append(finding)
        if finding.number and finding.code not in _NEEDS_A_LOOK:
            stale.setdefault(finding.surface, []).append(finding.number)
    for (surface, _), group in groups.items():
        lines += [f"{surface}{f' {it.number}' if it.number else ''}: {it.text}" for it in group[:_SHOWN]]
        lines += [f"{surface}: {len(group) - _SHOWN} more like those"] if len(group) > _SHOWN else []
    lines += [f"evidence: later lines supersede {harmless}, which can go too"] if harmless else []
    lines += [f"To cut: /cut {surface} {_ranges(numbers)}" for surface, numbers in stale.items()]
    if ("system", "file_changed") in groups:
        lines.append("If a claim still holds, record it again with /system FILE TEXT.")
    return "\n".join(lines)


def _audit_checks(focus: "Focus") -> AuditResult:
    from htsm.continuity.evidence import EvidenceFile
    from htsm.continuity.proof import standing, unproven

    findings, names = EvidenceFile(focus.layout).load(), focus.code.checks
    runs = [run for run in standing(itertools.chain(*findings.runs()), focus.code) if run.check in names]
    lines, rows = judged(focus, runs)
    failing = unproven(findings, focus.code)
    if failing:
        lines.append(f"Not passed on exactly this code: {listed(failing)}. /verify {failing[0]} runs that.")
    elif not names:
        lines.append("There are no checks, so nothing is proven. Name one in config.checks.")
    result = AuditResult(text="\n".join(lines), checks=rows)
    if failing or not names:
        result.outcome, result.code = "failed", "audit"
    return result


def _audit(context: Context, command: AuditCommand) -> AuditResult:
    from htsm.continuity.audit import audit
    from htsm.continuity.evidence import EvidenceFile
    from htsm.continuity.handoff import HandoffFile
    from htsm.continuity.proof import last_runs

    focus = focus_of(context)
    if command.checks:
        return _audit_checks(focus)
    content, warnings = focus.file.read(), [*focus.slips(), *focus.file.unread_keys()]
    with context.reading() as view:

        def known(id: str) -> bool:
            handle, (kind, _, key) = view.name(id), id.partition("#")
            # PR#535 has the shape of an ID, and is none.
            return bool(
                view.object(id) or (handle and handle.bound) or (key.isdigit() and kind not in view.kinds())
            )

        findings = audit(focus.layout, content, known)
    warnings += HandoffFile(focus.layout).problems()
    lines, rows = judged(focus, last_runs(EvidenceFile(focus.layout).load(), focus.code.checks, focus.code))
    text = "\n".join([_report(findings) if findings else "The audit found nothing to cut.", *lines])
    result = AuditResult(text=text, findings=to_builtins(findings), checks=rows)
    if findings:
        result.outcome, result.code = "failed", "audit"
    return warned(result, warnings)


def _numbers(words: Iterable[str]) -> set[int]:
    numbers: set[int] = set()
    for word in words:
        found = _RANGE.fullmatch(word)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
        if not span:
            raise UsageError(
                f"{brief(word, 40)!r} is not an entry's number, such as 3, or a range, such as 3-7."
            )
        numbers.update(span)
    return numbers


def _described(cut: "cuts.Cut") -> str:
    what = f"{cut.surface} {brief(_ranges(cut.places), 60)}".rstrip()
    return f"{what}: {brief(' | '.join(cut.entries[:_SHOWN]), 120)}"


def _spare_last_runs(focus: "Focus", numbers: set[int]) -> None:
    """Otherwise a model could hide a failure, or a pass that is stale."""
    from htsm.continuity.evidence import EvidenceFile
    from htsm.continuity.proof import standing

    findings = EvidenceFile(focus.layout).load()
    since, before = findings.runs()
    left = [record for n, record in findings.read() if record and record.check and n not in numbers]
    for run in (*standing([*since, *before], focus.code), *standing([*since, *before], None)):
        if run.check in focus.code.checks and run not in left:
            why = f"Only the operator cuts the last run of a check: {run.note}. To supersede it, run "
            raise Refusal("forbidden", Advice(why, remedy("verify", check=run.check), "."))


def _spare_users_words(focus: "Focus", part: str, numbers: set[int]) -> None:
    content, own = focus.file.read(), focus.get(MODELS_OWN) or ()
    for n, text in enumerate(content.constraints if part == "constraint" else content.invariants, 1):
        if n in numbers and text not in own:
            why = f"The user wrote this {part}, so it stays until they cut it: {text}\nAsk them to run: "
            raise Refusal("forbidden", f'{why}htsm --exec "/cut {part} {n}"')


def _cut(context: Context, command: CutCommand) -> CutResult:
    from htsm.continuity import cutting
    from htsm.continuity.cuts import Cuts
    from htsm.continuity.map import part_named

    if command.surface is None and command.restore is None:
        kept = Cuts(context.runtime.home.folder)
        latest = [kept.get(n) for n in kept.numbers()[-_SHOWN:]]
        lines = [numbered(it.n, "(restored) " * it.restored + _described(it)) for it in latest]
        return CutResult(text="\n".join(lines) or "Nothing has been cut.", cuts=to_builtins(latest))
    surface, numbers = part_named(command.surface or ""), _numbers(command.numbers)
    if command.restore is None and not (surface in _SURFACES and numbers):
        whole = remedy("cut", surface=Blank("SURFACE"), numbers=Blank("N"))
        raise UsageError(Advice("Write ", whole, f", where SURFACE is {listed(_SURFACES, 'or')}."))
    if command.restore is not None and surface:
        restore = remedy("cut", {"restore": Blank("N")})
        raise UsageError(Advice(restore, " takes only the number of a cut. ", remedy("cut"), " lists them."))

    def work(focus: "Focus") -> CutResult:
        if surface == "evidence" and context.author.role != "operator":
            _spare_last_runs(focus, numbers)
        if surface in KEPT_FROM_MODELS and context.author.role != "operator":
            _spare_users_words(focus, surface, numbers)
        if command.restore is None:
            cut = cutting.cut(focus.layout, surface, numbers, focus.now)
            text = f"Cut {_described(cut)}\nLater entries have moved up. /cut --restore {cut.n} undoes it."
        else:
            cut = cutting.restore(focus.layout, command.restore)
            text = f"Restored {_described(cut)}"
        return CutResult(text=text, cuts=[to_builtins(cut)])

    return change(context, command, CutResult, work)


SPECS = (
    Spec(
        "audit", AuditCommand, AuditResult, _audit, "read",
        "Find what has gone stale on the surfaces. It fails if it finds anything.",
        (Arg("checks", "flag", "", "Only the checks: fail unless each has passed on exactly this code."),),
        details="It looks for claims whose file or symbol is gone or changed, plan steps that repeat the map, "
        "torn evidence, scratch with no subgoal, surfaces over their size budget, and IDs that "
        "nothing knows. It also says whether the last run of each check is still current, which is no finding.",
        tool_group="continuity", read_only=True,
    ),
    Spec(
        "cut", CutCommand, CutResult, _cut,
        lambda command: "read" if command.surface is None and command.restore is None else "write",
        "Remove entries from a surface, restore a cut, or list the latest cuts.",
        (
            Arg("surface", "word", "SURFACE", f"One of {listed(_SURFACES, 'or')}.", completes=_SURFACES),
            Arg("numbers", "words", "N", "The entries, as /audit numbers them: 3, or 3-7."),
            Arg("restore", "option", "CUT", "Put back what the cut with this number removed."),
        ),
        example="/cut evidence 3 7-9",
        tool_group="continuity",
    ),
)  # fmt: skip
