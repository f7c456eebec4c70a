"""The table of what the gate would have stopped."""

from collections import Counter, defaultdict

from htsm.environment.definition import Environment
from htsm.recordings.replaying import Judged
from htsm.text import brief, listed

_EXAMPLES = 2
_REASONS = {
    "unknown": "unknown ID",
    "approval": "needs approval",
    "confirm": "needs confirmation",
    "unlisted": "not listed",
    "bad_arguments": "bad arguments",
    "outcome_unknown": "earlier outcome unknown",
}
HEADINGS = ("Tool", "Stopped by", "Calls", "Stopped", "Of those, the tool accepted")


class Report:
    """Counts verdicts as they come, and keeps a few examples of each reason."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._touched: set[str | int] = set()
        self._calls: Counter[str] = Counter()
        # By tool and reason. The empty reason stands for all of a tool's.
        self._stopped: Counter[tuple[str, str]] = Counter()
        self._accepted: Counter[tuple[str, str]] = Counter()
        self._examples: defaultdict[tuple[str, str], list[Judged]] = defaultdict(list)

    def add(self, call: Judged) -> None:
        self._calls[call.tool] += 1
        for reason in (*reasons, "") if (reasons := _reasons(call)) else ():
            self._touched.add(call.conversation)
            self._stopped[call.tool, reason] += 1
            self._accepted[call.tool, reason] += call.was_accepted
            if reason and len(self._examples[call.tool, reason]) < _EXAMPLES:
                self._examples[call.tool, reason].append(call)

    def summary(self, conversations: int) -> str:
        stopped = sum(self._stopped[tool, ""] for tool in self._calls)
        return (
            f"The gate would have stopped {stopped:,} of {self._calls.total():,} calls, "
            f"in {len(self._touched):,} of {conversations:,} conversations."
        )

    def rows(self) -> list[tuple[str, ...]]:
        """Each tool, the most often stopped first, with a row for each reason below it."""

        def counts(tool: str, reason: str) -> tuple[str, str]:
            stopped = self._stopped[tool, reason]
            return f"{stopped:,}", f"{self._accepted[tool, reason]:,}" if stopped else ""

        rows: list[tuple[str, ...]] = []
        for tool in sorted(self._calls, key=lambda tool: (-self._stopped[tool, ""], tool)):
            rows.append((brief(tool, 60), "", f"{self._calls[tool]:,}", *counts(tool, "")))
            reasons = [reason for (of, reason), _ in self._stopped.most_common() if of == tool and reason]
            rows += [("", reason, "", *counts(tool, reason)) for reason in reasons]
        return rows

    def examples(self) -> list[str]:
        lines = []
        for (tool, reason), calls in sorted(self._examples.items()):
            lines += ["", f"{brief(tool, 60)}, {reason}:"]
            for call in calls:
                lines += [
                    f"  {call.conversation}, call {call.call}: {call.summary}",
                    f"    {brief(call.verdict.text, 400)}",
                ]
        return lines

    def notes(self, all_have_principals: bool, has_undated_calls: bool) -> list[str]:
        """Where the replay may differ from a live gate, or from what its user meant."""
        environment, notes = self._environment, []
        has_unknown = any(reason == _REASONS["unknown"] for _, reason in self._stopped)
        if has_unknown and any(declared.fetch for declared in environment.types.values()):
            notes.append(
                "A replay fetches nothing. A live gate would first look up an unknown ID whose kind has `fetch`."
            )
        reads = (declared.read or "" for declared in environment.types.values())
        if not all_have_principals and any("principal" in read for read in reads):
            notes.append(
                'Where a conversation has no "principal", a `read` that needs one hid every record of its kind.'
            )
        if has_undated_calls and any(limit.within for limit in environment.limits.values()):
            notes.append(
                "Some calls have no time in the log, so every `within` counted them as made at once."
            )
        if unlisted := [brief(tool, 60) for tool in self._calls if not environment.entry_for(tool)]:
            notes.append(
                f"There is no entry in `tools` for {listed(unlisted)}. htsm draft writes first ones."
            )
        return notes


def _reasons(call: Judged) -> list[str]:
    verdict = call.verdict
    if not call.was_stopped:
        return []
    sort = "rule" if verdict.code == "rule" else "limit"
    return [f"{sort} {rule}" for rule in verdict.rules] or [
        _REASONS.get(verdict.code or "", str(verdict.code))
    ]
