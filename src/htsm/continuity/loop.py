"""The working loop: one subgoal at a time, closed only on evidence or for a stated reason.

A step that moves something between files writes the new copy before it removes the old, so a kill loses nothing.
"""

from collections.abc import Collection

from htsm.accepted import Accepted
from htsm.continuity.cutting import cut, empty_scratch
from htsm.continuity.evidence import Evidence, EvidenceFile
from htsm.continuity.map import Map, MapFile
from htsm.continuity.map_keys import PARTS, SUBGOALS
from htsm.continuity.plan import PlanFile, PlanStep
from htsm.continuity.proof import currency, standing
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

    def note_replaced(self, objective: str) -> None:
        """An objective that was never finished stays on record, also in the branches that this one is merged into."""
        self._evidence.add(
            Evidence(ts=self._at, type="objective", status="replaced", note=f"The objective was: {objective}")
        )

    def close_subgoal(self, subgoal: str, finding: str, keep_scratch: bool) -> list[str]:
        steps = self._steps_for(subgoal)
        findings = self._evidence.load()
        evidence = findings.for_subgoal(subgoal)
        if not (evidence or finding):
            record = one_of(remedy("verify", check=Blank("CHECK")), remedy("evidence", text=_TEXT))
            advice = Advice("The subgoal has no evidence. Run ", record, " first, or ", ABANDON, ".")
            raise HtsmError(advice, "no_evidence")
        own = {record.check for record in evidence if record.verified}
        since, before = findings.runs()
        runs = self._standing([*since, *before], own)
        # A failed check may be the very finding that was sought, but only if someone has recorded a claim since.
        unexplained = [run for run in self._failing(runs, own) if not _is_explained(run, evidence)]
        if not finding:
            _refuse_failure(unexplained, remedy("subgoal", close=True, text=_TEXT), Advice(", or ", ABANDON))
        doubts = self._doubts(runs, own) + self._swapped(evidence, runs)
        if finding:
            self.claim("finding", finding, subgoal)
        closing = self._conclusion("subgoal", "closed", subgoal, runs if own else [], doubts, subgoal)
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
        since, before = self._evidence.load().runs()
        own = {run.check for run in since}
        runs = self._standing([*since, *before], own)
        if not finding:
            _refuse_failure(self._failing(runs, own), remedy("finish", text=_TEXT), Advice())
        doubts = self._doubts(runs, own) + self._swapped(since, runs)
        note = f"{objective} — {checked_text(finding)}" if finding else objective
        closing = self._conclusion("objective", "finished", note, runs if own else [], doubts)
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

    def _standing(self, runs: list[Evidence], own: Collection[str | None]) -> list[Evidence]:
        """Every check counts, and not only `own`, those that were run for the work that is ending."""
        return standing(
            (run for run in runs if run.check in own or run.check in self._code.checks), self._code
        )

    def _failing(self, runs: list[Evidence], own: Collection[str | None]) -> list[Evidence]:
        """Those that bar the way. An earlier failure of other code is only a doubt."""
        found = ((run, currency(run, self._code)) for run in runs if run.is_failed_check)
        return [run for run, it in found if run.check in own or (it and it.current is not False)]

    def _doubts(self, runs: list[Evidence], own: Collection[str | None]) -> list[str]:
        """A line for each run that does not vouch for the code as it is. A model must renew its own pass instead."""
        lines = []
        for run in runs:
            if run.is_failed_check:
                lines.append(f"Its last run of a check stands: {run.note}.")
            elif (found := currency(run, self._code)) and not found.current:
                lines.append(f"{run.check} passed, but {found}.")
                if self._by_model and self._code.now and run.check in own and run.check in self._code.checks:
                    again = remedy("verify", check=run.check)
                    raise HtsmError(Advice(lines[-1], " Run ", again, " again first."), "stale_evidence")
        return lines

    def _swapped(self, earlier: list[Evidence], runs: list[Evidence]) -> list[str]:
        """A line for each check that failed, and passed only with another command, which nobody need have accepted."""
        if not self._by_model or Accepted(self._layout.home).file:
            return []
        last = {(run.check, *run.commands.values()): run for run in reversed(earlier) if run.commands}
        failed = {run.check: run.commands for run in last.values() if run.is_failed_check}
        return [
            f"{run.check} passed only after its command in config.checks was changed."
            for run in runs
            if not run.is_failed_check and failed.get(run.check, run.commands) != run.commands
        ]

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
        commands = {name: ran for run in runs if verified for name, ran in run.commands.items()}
        return Evidence(
            ts=self._at,
            type=type,
            status=status,
            note=note,
            verified=verified,
            subgoal=subgoal,
            tree=tree,
            commands=commands,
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


def _is_explained(failure: Evidence, newest_first: list[Evidence]) -> bool:
    since = newest_first[: newest_first.index(failure)] if failure in newest_first else newest_first
    return any(not record.verified and record.when >= failure.when for record in since)


def _basis(record: Evidence) -> str:
    return "verified" if record.verified else "claimed"


def _refuse_failure(failing: list[Evidence], explain: Remedy, otherwise: Advice) -> None:
    if failing:
        mend = Advice("Mend that and run ", remedy("verify", check=failing[0].check))
        why = f"The evidence is against it: {failing[0].note}. "
        raise HtsmError(
            Advice(why, mend, ", or say why it is done with ", explain, otherwise, "."), "check_failed"
        )
