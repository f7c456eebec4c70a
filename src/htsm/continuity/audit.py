"""Finding what has gone stale on the surfaces."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from htsm.continuity.budgets import excess
from htsm.continuity.evidence import Evidence, EvidenceFile, subject
from htsm.continuity.map import Map
from htsm.continuity.map_keys import PARTS
from htsm.continuity.packet import clip
from htsm.continuity.plan import PlanFile, PlanStep
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.surface import Layout
from htsm.continuity.system_map import SystemMapFile
from htsm.continuity.words import bare, repeats, terms
from htsm.wire.ids import find_ids


class AuditFinding(Struct, frozen=True):
    code: str
    surface: str
    """As `/cut` names it."""
    number: int | None
    """The entry, unless the finding is about the whole surface."""
    text: str
    harmless: bool = False
    """Ordinary use leaves it, as it does an earlier run of a check. It can be cut, but is no fault."""


def audit(layout: Layout, content: Map, known: Callable[[str], bool]) -> list[AuditFinding]:
    """The harmless findings are given only along with others, when there is cutting to do anyway."""
    system = SystemMapFile(layout)
    claims = system.claims()
    steps = PlanFile(layout).steps()
    scratch = ScratchFile(layout).entries()
    evidence = list(EvidenceFile(layout).load().read())
    findings = [
        AuditFinding(code, "system", claim.entry.number, f"{reason}: {clip(str(claim), 80)}")
        for claim, code, reason in system.doubts(claims)
    ]
    findings += _plan_repeats(steps, content)
    findings += _stale_evidence(evidence)
    if content.subgoal is None:
        findings += [
            AuditFinding("no_subgoal", "scratch", entry.number, f"no subgoal is open: {clip(entry.text, 80)}")
            for entry in scratch
        ]
    findings += [
        AuditFinding("over_budget", it, None, over) for it in layout.paths if (over := excess(layout, it))
    ]
    texts: list[tuple[str, int | None, str]] = [
        *(("map", None, text) for text in _unnumbered_texts(content)),
        *((part, n, text) for part, key in PARTS.items() for n, text in enumerate(content.entries(key), 1)),
        *(("plan", step.entry.number, step.text) for step in steps),
        *(("system", claim.entry.number, claim.text) for claim in claims),
        *(("scratch", entry.number, entry.text) for entry in scratch),
        *(("evidence", n, record.note) for n, record in evidence if record),
        *((name, None, file.prose()) for name, file in (("plan", PlanFile(layout)), ("system", system))),
    ]
    for surface, n, text in texts:
        if unknown := [name for name in find_ids(text) if not known(name)]:
            findings.append(AuditFinding("unknown_id", surface, n, f"nothing knows {', '.join(unknown)}"))
    return [] if all(finding.harmless for finding in findings) else findings


def _unnumbered_texts(content: Map) -> list[str]:
    return [
        it for it in (content.objective, content.current, content.next_action, *content.active_subgoals) if it
    ]


def _plan_repeats(steps: list[PlanStep], content: Map) -> Iterator[AuditFinding]:
    # The subgoal and the next action are left out: they are meant to be taken from the plan.
    said = [("the objective", text) for text in (content.objective, content.current) if text]
    said += [
        (f"{part} {n}", text) for part, key in PARTS.items() for n, text in enumerate(content.entries(key), 1)
    ]
    known = [(where, bare(text), terms(text)) for where, text in said]
    for step in (step for step in steps if not step.closed):
        letters, words = bare(step.text), terms(step.text)
        where = next(
            (where for where, same, other in known if same == letters or repeats(words, other)), None
        )
        if where:
            text = f"repeats the map ({where}): {clip(step.text, 80)}"
            yield AuditFinding("repeats_map", "plan", step.entry.number, text)


def _stale_evidence(evidence: list[tuple[int, Evidence | None]]) -> list[AuditFinding]:
    findings = [
        AuditFinding("torn", "evidence", n, "is torn, or not JSON") for n, record in evidence if not record
    ]
    records = sorted(((record.when, n, record) for n, record in evidence if record), key=lambda it: it[:2])
    latest: dict[tuple[str, str], tuple[int, Evidence]] = {}
    for _, n, record in reversed(records):
        newest, other = latest.setdefault(subject(record), (n, record))
        if newest != n:
            same = (record.status, record.commit, record.tree) == (other.status, other.commit, other.tree)
            code, verb = ("repeated", "is repeated") if same else ("superseded", "is superseded")
            text = f"{verb} by {newest}: {clip(record.note, 80)}"
            findings.append(AuditFinding(code, "evidence", n, text, harmless=True))
    return sorted(findings, key=lambda finding: finding.number or 0)
