"""Announcing what happens in the background. It is read from the journal, so other processes' work shows too."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator

from rich.text import Text

from htsm.commands.context import Context
from htsm.journal.entry import JournalEntry
from htsm.repl.screen import styled
from htsm.runtime.problems import ProblemReporter
from htsm.runtime.reading import StateView
from htsm.runtime.tick import Tick
from htsm.text import brief

_SHOWN = 15
_PAGE = 2000
_WIDTH = 400
_BACKGROUND = {"mail": "mail", "rejected": "rejected", "due": "timer", "configure": "environment"}
"""The kinds of entry that no typed command causes, and their labels."""
_CONSEQUENCES = ("release", "drop", "halt", "reaction")
"""The kinds of entry that follow from the one before."""
_ROUTINE = ("settle", "read")
"""The stored kinds of `RecordAttempts` and `MarkRead`, which are news only if they fail."""


def _line(label: str, text: str, outcome: str = "done") -> Text:
    return Text.assemble((f"* {label}: ", "magenta"), styled(text, outcome))


class News:
    def __init__(self, context: Context, announce: Callable[[Text], None]) -> None:
        self._context = context
        self._announce = announce
        self._lock = threading.RLock()
        self._command_running = False
        self._cause_is_background = False
        """Whether the latest entry that was not a consequence came from the background."""
        self._lines: list[Text] = []
        self._counts: Counter[str] = Counter()
        self._problems = ProblemReporter(
            context.runtime, lambda text: announce(_line("warning", text, "held"))
        )
        self._last = context.runtime.head

    @contextlib.contextmanager
    def during_command(self) -> Iterator[None]:
        """While a command runs, leave out what its result will say."""
        with self._lock:
            self._collect()
            self._command_running = True
        try:
            yield
        finally:
            with self._lock:
                try:
                    self._collect()
                finally:
                    self._command_running = False

    def report(self, tick: Tick, backlog: bool = False) -> None:
        """Announce what is new. While a `backlog` of mail lasts, only count it, and sum it up afterwards."""
        with self._lock:
            self._problems(tick)
            self._collect()
            if not backlog:
                for line in self._lines if self._counts["steps"] <= _SHOWN else [self._summary()]:
                    self._announce(line)
                self._lines, self._counts = [], Counter()

    def _collect(self) -> None:
        with self._context.reading() as view:
            while self._last < view.head:
                page = view.entries(_PAGE, after=self._last, before=self._last + _PAGE + 1, every_thread=True)
                for entry in filter(self._is_news, reversed(page)):
                    self._counts.update(("steps", entry.kind))
                    self._counts[entry.verdict] += entry.kind != "rejected"
                    if self._counts["steps"] <= _SHOWN:
                        self._lines.append(self._describe(view, entry))
                self._last = min(self._last + _PAGE, view.head)

    def _is_news(self, entry: JournalEntry) -> bool:
        is_consequence = entry.kind in _CONSEQUENCES or (
            entry.role == "rule" and entry.kind in ("act", "send")
        )
        if not is_consequence:
            self._cause_is_background = entry.kind in _BACKGROUND
        # A broken environment file is logged, and so is shown already.
        if entry.kind == "environment" or (entry.kind in _ROUTINE and entry.verdict == "done"):
            return False
        return self._cause_is_background or not self._command_running

    def _describe(self, view: StateView, entry: JournalEntry) -> Text:
        label, text = _BACKGROUND.get(entry.kind, entry.author), brief(entry.text, _WIDTH)
        if entry.verdict == "held":
            # The entry's own text is addressed to its author, who may not be able to release it.
            text += " See /pending."
        if entry.kind == "mail":
            label = f"mail from {entry.author}"
            if (mail := view.mail(entry.n)) and mail.narrative:
                text += f' "{brief(mail.narrative, 120)}"'
        return _line(label, text, entry.verdict)

    def _summary(self) -> Text:
        words = {"mail": "mail", "due": "timers", "rejected": "rejected files"}
        words |= {verdict: verdict for verdict in ("held", "refused", "failed")}
        parts = ", ".join(f"{word} {self._counts[key]:,}" for key, word in words.items() if self._counts[key])
        return _line(f"{self._counts['steps']:,} steps", f"{parts or 'commands and rules'}. /log has them.")
