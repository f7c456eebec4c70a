"""The working loop: one subgoal at a time, closed only on evidence or for a stated reason.

A step that moves something between files writes the new copy before it removes the old, so a kill loses nothing.
"""

from collections.abc import Iterable

from htsm.continuity.cutting import cut, empty_scratch
from htsm.continuity.evidence import Evidence, EvidenceFile
from htsm.continuity.map import Map, MapFile
from htsm.continuity.map_keys import PARTS, SUBGOALS
from htsm.continuity.plan import PlanFile, PlanStep
from htsm.continuity.proof import currency
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.surface import Layout, check_numbers, checked_text
from htsm.continuity.words import bare, resembles
from htsm.continuity.worktree import WorkTree
from htsm.errors import HtsmError
from htsm.remedies import Advice, Blank, Remedy, one_of, remedy

_TEXT = Blank("TEXT")
ABANDON = remedy("subgoal", abandon=True, text=Blank("REASON"))


def retries(content: Map, subgoal: str) -> list[str]:
    """A warning for each rejected path that a subgoal resembles."""
    alike = [path for path in content.rejected_paths if resembles(subgoal, path)]
    return [f'This resembles a rejected path: "{path}"' for path in alike]


class Loop:
    """The steps of the loop, taken by one author at one time. Those that end something give lines that say so."""

    def __init__(self, layout: Layout, code: WorkTree, at: str, by_model: bool) -> None:
        self._layout, self._code, self._at, self._by_model = layout, code, at, by_model
        self._map, self._evidence, self._plan = MapFile(layout), EvidenceFile(layout), PlanFile(layout)

    def claim(self, type: str, note: str, subgoal: str | None) -> Evidence:
        """Record evidence that rests on its author's word, and not on a check that htsm ran."""
        record = Evidence(ts=self._at, type=type, status="claimed", note=checked_text(note), subgoal=subgoal)
        self._evidence.add(record)
        return record

    def close_subgoal(self, subgoal: str, finding: str, keep_scratch: bool) -> list[str]:
        steps = self._steps_for(subgoal)
        evidence = self._evidence.load().for_subgoal(subgoal)
        if not (evidence or finding):
            record = one_of(remedy("verify", check=Blank("CHECK")), remedy("evidence", text=_TEXT))
            advice = Advice("The subgoal has no evidence. Run ", record, " first, or ", ABANDON, ".")
            raise HtsmError(advice, "no_evidence")
        runs = list({record.check: record for record in reversed(evidence) if record.verified}.values())
        failing = [record for record in runs if record.is_failed_check]
        # A failed check may be the very finding that was sought, but only if someone has recorded a claim since.
        since = evidence[: min(map(evidence.index, failing), default=0)]
        if not finding and all(record.verified for record in since):
            _refuse_failure(failing, remedy("subgoal", close=True, text=_TEXT), Advice(", or ", ABANDON))
        doubts = self._doubts(runs)
        if finding:
            self.claim("finding", finding, subgoal)
        closing = self._conclusion("subgoal", "closed", subgoal, runs, doubts, subgoal)
        lines = [f"Closed the subgoal on {_basis(closing)} evidence: {subgoal}", *doubts]
        lines += self._end(closing, keep_scratch)
        for step in steps[:1]:
            self._plan.close(step)
            lines.append(f"Closed plan step {step.entry.number}.")
        return lines

    def abandon_subgoal(self, subgoal: str, reason: str, keep_scratch: bool) -> list[str]:
        if not reason.strip():
            raise HtsmError(Advice("Say why, so that nobody tries it again: ", ABANDON, "."), "no_reason")
        steps, path = self._steps_for(subgoal), f"{subgoal} — {reason}"
        lines = [f"Abandoned, and recorded as rejected_paths {self._map.add('rejected_paths', path)}: {path}"]
        closing = Evidence(ts=self._at, type="subgoal", status="abandoned", note=path, subgoal=subgoal)
        lines += self._end(closing, keep_scratch)
        for step in steps[:1]:
            kept = cut(self._layout, "plan", [step.entry.number], self._at)
            lines.append(f"Plan step {step.entry.number} said the same, and is cut as {kept.n}.")
        return lines

    def finish_objective(self, content: Map, finding: str) -> list[str]:
        """Finish the current objective if there is one, and otherwise the objective."""
        objective = content.current or content.objective
        if objective is None:
            record = remedy("map", part="objective", text=_TEXT)
            raise HtsmError(Advice("No objective is recorded. ", record, " records one."), "no_objective")
        runs = self._evidence.load().last_runs()
        if not finding:
            _refuse_failure([it for it in runs if it.is_failed_check], remedy("finish", text=_TEXT), Advice())
        doubts = self._doubts(runs)
        note = f"{objective} — {checked_text(finding)}" if finding else objective
        closing = self._conclusion("objective", "finished", note, runs, doubts)
        left = sum(not step.closed for step in self._plan.steps())
        self._evidence.add(closing)
        self._map.set("current" if content.current else "objective", None)
        lines = [f"Finished the objective on {_basis(closing)} evidence: {objective}", *doubts]
        return lines + ([f"Open steps of the plan: {left}. /plan lists them."] if left else [])

    def close_entry(self, part: str, number: int, answer: str) -> str:
        """Close a question or a blocker, and give its text. How it ended becomes evidence."""
        entries = self._map.read().entries(PARTS[part])
        check_numbers(part, [number], len(entries))
        text = entries[number - 1]
        note = f"{text} — {checked_text(answer)}" if answer else text
        self._evidence.add(Evidence(ts=self._at, type=part, status="resolved", note=note))
        self._map.remove(PARTS[part], text)
        return text

    def _doubts(self, runs: Iterable[Evidence]) -> list[str]:
        """A line for each run that does not vouch for the code as it is. A model must renew a pass instead."""
        lines = []
        for run in runs:
            if run.is_failed_check:
                lines.append(f"Its last run of a check stands: {run.note}.")
            elif (found := currency(run, self._code)) and not found.current:
                lines.append(f"{run.check} passed, but {found}.")
                if self._by_model and self._code.now and run.check in self._layout.config.checks:
                    again = remedy("verify", check=run.check)
                    raise HtsmError(Advice(lines[-1], " Run ", again, " again first."), "stale_evidence")
        return lines

    def _conclusion(
        self,
        type: str,
        status: str,
        note: str,
        runs: list[Evidence],
        doubts: list[str],
        subgoal: str | None = None,
    ) -> Evidence:
        verified = bool(runs) and not doubts
        tree = self._code.now.tree if verified and self._code.now else None
        return Evidence(
            ts=self._at, type=type, status=status, note=note, verified=verified, subgoal=subgoal, tree=tree
        )

    def _steps_for(self, subgoal: str) -> list[PlanStep]:
        # If a file that is about to change cannot be read, find that out before anything has changed.
        ScratchFile(self._layout).text()
        return [step for step in self._plan.steps() if not step.closed and bare(step.text) == bare(subgoal)]

    def _end(self, closing: Evidence, keep_scratch: bool) -> list[str]:
        # Change the map first. Evidence counts only since the last closing line, so a kill just after writing that
        # line would leave the subgoal open and without its evidence.
        self._map.remove(SUBGOALS, closing.subgoal or "")
        self._evidence.add(closing)
        kept = None if keep_scratch else empty_scratch(self._layout, self._at)
        return [f"Scratch is emptied; /cut --restore {kept.n} brings it back."] if kept else []


def _basis(record: Evidence) -> str:
    return "verified" if record.verified else "claimed"


def _refuse_failure(failing: list[Evidence], explain: Remedy, otherwise: Advice) -> None:
    if failing:
        mend = Advice("Mend that and run ", remedy("verify", check=failing[0].check))
        why = f"The evidence is against it: {failing[0].note}. "
        raise HtsmError(
            Advice(why, mend, ", or say why it is done with ", explain, otherwise, "."), "check_failed"
        )
