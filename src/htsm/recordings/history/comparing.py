"""The stored calls whose verdict other rules would change, and those that cannot be judged."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.storing import Storing, in_brief
from htsm.environment.definition import Environment
from htsm.journal.entry import JournalEntry
from htsm.journal.queries import Queries
from htsm.journal.replay import OLDEST
from htsm.recordings.history.stored import StoredCall
from htsm.recordings.history.trial import go_through
from htsm.recordings.replaying import WAITS

_NOT_REPRODUCED = "the journal lacks something on which its verdict depended"


class Change(NamedTuple):
    n: int
    """Its entry."""
    at: float
    thread: str
    tool: str
    summary: str
    was: CallVerdict
    verdict: CallVerdict


def _is_as_it_was(call: StoredCall, verdict: CallVerdict) -> bool:
    """A refusal for another reason is no change. Nor is it one to ask about a call that a person then allowed."""
    if verdict.outcome == "held":
        return verdict.code in call.granted or call.was.code in (verdict.code, "hold_limit")
    return verdict.outcome == call.was.outcome and call.was.code != "hold_limit"


class Comparison:
    def __init__(self, view: Queries, rules: Environment, since: float | None) -> None:
        self._view, self._rules, self._since = view, rules, since
        self.pruned_until, self.entries = view.pruned_until(), view.head
        self.changes: dict[int, Change] = {}
        self.unjudged: dict[int, tuple[str, str]] = {}
        """By entry: the call in brief, and why."""
        self.calls: set[int] = set()

    def _entries(self, until: int, reach: Callable[[int], object]) -> Iterator[JournalEntry]:
        for entry in self._view.whole_entries(OLDEST, until):
            reach(max(entry.n, 0))
            yield entry

    def _is_recent(self, entry: JournalEntry) -> bool:
        return self._since is None or entry.at >= self._since

    def judge(self, reach: Callable[[int], object]) -> None:
        """`reach` is told of each entry's number."""
        go_through(self._entries(self.entries, reach), self._rules, self._is_recent, self._note)

    def _note(self, call: StoredCall, verdict: CallVerdict | str) -> None:
        self.calls.add(call.n)
        is_noted = call.n in self.changes or call.n in self.unjudged
        if is_noted or (not isinstance(verdict, str) and _is_as_it_was(call, verdict)):
            return
        # The other rules may keep more secret.
        storing = Storing(self._rules, call.tool, call.args)
        summary = in_brief(call.tool, storing.arguments(call.args))
        if isinstance(verdict, str):
            self.unjudged[call.n] = summary, verdict
        else:
            verdict = replace(verdict, text=WAITS.get(verdict.code or "") or storing.text(verdict.text))
            self.changes[call.n] = Change(call.n, call.at, call.thread, call.tool, summary, call.was, verdict)

    def confirm(self, reach: Callable[[int], object]) -> None:
        """Keep only the changes for which the rules of the time give the stored verdict."""

        def note(call: StoredCall, verdict: CallVerdict | str) -> None:
            if isinstance(verdict, str) or not _is_as_it_was(call, verdict):
                self.unjudged[call.n] = self.changes.pop(call.n).summary, _NOT_REPRODUCED

        if self.changes:
            go_through(
                self._entries(max(self.changes), reach), None, lambda entry: entry.n in self.changes, note
            )
