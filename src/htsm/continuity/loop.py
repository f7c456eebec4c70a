"""The working loop: one subgoal at a time, closed only on evidence or for a stated reason.

A step that moves something between files writes the new copy before it removes the old, so a kill loses nothing.
"""

from pathlib import Path

from htsm.continuity.cutting import empty_scratch
from htsm.continuity.evidence import Evidence, EvidenceFile
from htsm.continuity.map import PARTS, Map, MapFile
from htsm.continuity.plan import PlanFile
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.surface import check_numbers, checked_text
from htsm.continuity.words import bare, resembles
from htsm.errors import HtsmError
from htsm.remedies import Advice, Blank, one_of, remedy

_SUBGOALS = "active_subgoals"
_TEXT = Blank("TEXT")
_ABANDON = remedy("subgoal", abandon=True, text=Blank("REASON"))


def claim(home: Path, type: str, note: str, subgoal: str | None, at: str) -> Evidence:
    """Record evidence that rests on its author's word, and not on a check that htsm ran."""
    record = Evidence(ts=at, type=type, status="claimed", note=checked_text(note), subgoal=subgoal)
    EvidenceFile(home).add(record)
    return record


def retries(content: Map, subgoal: str) -> list[str]:
    """A warning for each rejected path that a subgoal resembles."""
    alike = [path for path in content.rejected_paths if resembles(subgoal, path)]
    return [f'This resembles a rejected path: "{path}"' for path in alike]


def open_subgoal(home: Path, text: str) -> None:
    file = MapFile(home)
    subgoal = file.read().subgoal
    if subgoal not in (None, text):
        why = f"One subgoal is open at a time, and this one is: {subgoal}\n"
        close = remedy("subgoal", close=True)
        raise HtsmError(Advice(why, "First run ", close, ", or ", _ABANDON, "."), "subgoal_open")
    file.add(_SUBGOALS, text)


def close_subgoal(home: Path, finding: str, at: str) -> str:
    """Close the open subgoal, and say what that did."""
    subgoal = _open(home)
    plan = PlanFile(home)
    steps = [step for step in plan.steps() if not step.closed and bare(step.text) == bare(subgoal)]
    if finding:
        claim(home, "finding", finding, subgoal, at)
    evidence = EvidenceFile(home).load().for_subgoal(subgoal)
    if not evidence:
        record = one_of(remedy("verify", check=Blank("CHECK")), remedy("evidence", text=_TEXT))
        advice = Advice("The subgoal has no evidence. Run ", record, " first, or ", _ABANDON, ".")
        raise HtsmError(advice, "no_evidence")
    last_runs = {record.check: record for record in reversed(evidence) if record.verified}
    failing = [record for record in last_runs.values() if record.is_failed_check]
    # A failed check may be the very finding that was sought, but only if someone has recorded a claim since.
    since = evidence[: min(map(evidence.index, failing), default=0)]
    if failing and all(record.verified for record in since):
        advice = Advice(
            f"The evidence is against it: {failing[0].note}. ",
            Advice("Mend that and run ", remedy("verify", check=failing[0].check)),
            Advice(", or say why it is done with ", remedy("subgoal", close=True, text=_TEXT)),
            Advice(", or ", _ABANDON, "."),
        )
        raise HtsmError(advice, "check_failed")
    verified = bool(last_runs) and not failing
    lines = [f"Closed the subgoal on {'verified' if verified else 'claimed'} evidence: {subgoal}"]
    lines += [f"Its last run of a check stands: {record.note}." for record in failing]
    closing = Evidence(
        ts=at, type="subgoal", status="closed", note=subgoal, verified=verified, subgoal=subgoal
    )
    ending = _end(home, closing, at)
    for step in steps[:1]:
        plan.close(step)
        lines.append(f"Closed plan step {step.entry.number}.")
    return "\n".join([*lines, *ending])


def abandon_subgoal(home: Path, reason: str, at: str) -> str:
    subgoal = _open(home)
    if not reason.strip():
        raise HtsmError(Advice("Say why, so that nobody tries it again: ", _ABANDON, "."), "no_reason")
    path = f"{subgoal} — {reason}"
    number = MapFile(home).add("rejected_paths", path)
    closing = Evidence(ts=at, type="subgoal", status="abandoned", note=path, subgoal=subgoal)
    return "\n".join(
        [f"Abandoned, and recorded as rejected_paths {number}: {path}", *_end(home, closing, at)]
    )


def close_entry(home: Path, part: str, number: int, answer: str, at: str) -> str:
    """Close a question or a blocker, and give its text. How it ended becomes evidence."""
    file = MapFile(home)
    entries = file.read().entries(PARTS[part])
    check_numbers(part, [number], len(entries))
    text = entries[number - 1]
    note = f"{text} — {checked_text(answer)}" if answer else text
    EvidenceFile(home).add(Evidence(ts=at, type=part, status="resolved", note=note))
    file.remove(PARTS[part], text)
    return text


def _open(home: Path) -> str:
    subgoal = MapFile(home).read().subgoal
    if subgoal is None:
        raise HtsmError(
            Advice("No subgoal is open. ", remedy("subgoal", text=_TEXT), " opens one."), "no_subgoal"
        )
    # If scratch cannot be read, find that out before anything has changed.
    ScratchFile(home).text()
    return subgoal


def _end(home: Path, closing: Evidence, at: str) -> list[str]:
    file = MapFile(home)
    # Change the map first. Evidence counts only since the last closing line, so a kill just after writing that
    # line would leave the subgoal open and without its evidence.
    file.remove(_SUBGOALS, closing.subgoal or "")
    EvidenceFile(home).add(closing)
    cut = empty_scratch(home, at)
    following = file.read().subgoal
    return [
        *([f"Scratch is emptied; /cut --restore {cut.n} brings it back."] if cut else []),
        f"Now open: {following}" if following else "Say what follows with /subgoal TEXT and /next TEXT.",
    ]
