"""Colour for the terminal. Text is never read as markup, and its control characters are spelt out."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from htsm.commands.results import Result
from htsm.text import printable

LONG_BACKLOG = 500
"""A backlog of fewer files gets no progress bar, because it is gone before anyone could read one."""

_OUTCOMES = {"held": "yellow", "refused": "red", "failed": "bold red"}
_ID = r"\b[A-Z][A-Z0-9_]{0,63}#[\w-]+(?:\.[\w-]+)*"
_COMMAND = r"(?<!\S)/[a-z]+(?![\w/-])"
_BAR = 24


def styled(text: str, outcome: str = "done") -> Text:
    shown = Text(printable(text), _OUTCOMES.get(outcome, ""))
    shown.highlight_regex(_ID, "cyan")
    shown.highlight_regex(_COMMAND, "bold")
    return shown


def bar(taken: int, total: int) -> str:
    filled = _BAR * taken // total
    return f"Taking in mail [{'#' * filled}{'-' * (_BAR - filled)}] {taken:,} of {total:,}"


class Screen:
    """Results go to standard output. So do notes, unless a program may be reading it: then they go to stderr."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self.note_stream: TextIO = sys.stdout if sys.stdout.isatty() and not as_json else sys.stderr
        self._results = Console(file=sys.stdout, soft_wrap=True)
        self._notes = Console(file=self.note_stream, soft_wrap=True)

    def result(self, result: Result) -> None:
        if self._as_json:
            print(json.dumps(result.as_json()), flush=True)
        elif result.text:
            console = self._notes if result.outcome in ("refused", "failed") else self._results
            console.print(styled(result.text, result.outcome))

    def say(self, text: Text) -> None:
        self._results.print(text)

    def note(self, text: Text) -> None:
        self._notes.print(text)

    @contextlib.contextmanager
    def progress(self) -> Iterator[Callable[[int, int], None]]:
        """Yield a function to call with the files taken and their total. It draws a bar if the backlog is long."""
        live = Live(console=self._notes, transient=True, auto_refresh=False)

        def update(taken: int, total: int) -> None:
            if total >= LONG_BACKLOG:
                live.start()
                live.update(Text(bar(taken, total)), refresh=True)

        try:
            yield update
        finally:
            live.stop()
