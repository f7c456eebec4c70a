"""What a mesh tells its operator."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Literal

from msgspec import Struct, field

Kind = Literal["ready", "joined", "left", "connected", "routed", "returned", "warning", "problem"]


class Report(Struct, frozen=True, omit_defaults=True):
    event: Kind
    text: str
    machine: str | None = None
    sender: str | None = field(default=None, name="from")
    to: str | None = None
    message: str | None = None


class Reports:
    def __init__(self, listener: Callable[[Report], None]) -> None:
        self.counts: Counter[Kind] = Counter()
        self._listener = listener
        self._current: dict[Hashable, Report] = {}

    def tell(self, report: Report) -> None:
        self.counts[report.event] += 1
        self._listener(report)

    def set_problem(self, subject: Hashable, text: str | None, event: Kind = "problem") -> None:
        """Record what is now wrong with a subject, or with None that nothing is.

        The operator is told when a problem appears or its text changes, not each time that it is set.
        """
        if not text:
            self._current.pop(subject, None)
        elif self._current.get(subject) != (report := Report(event, text)):
            self._current[subject] = report
            self.tell(report)

    @property
    def problems(self) -> list[str]:
        return [report.text for report in self._current.values() if report.event == "problem"]
