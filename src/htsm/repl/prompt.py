"""Reading a line, and printing above it while it is being typed."""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.completion import Completer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.output import create_output
from prompt_toolkit.utils import is_dumb_terminal
from rich.text import Text

from htsm.repl.screen import Screen


class Prompt:
    """The plain prompt, for a terminal that cannot move its cursor. `_EditingPrompt` extends it for the rest."""

    keys = "Ctrl-D leaves"

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._lock = threading.RLock()
        self._reading = False
        self._state = ""
        self._bar = ""

    def update(self, state: str, bar: str) -> None:
        """Set what the prompt says about the machine. Any thread may call it."""
        self._state, self._bar = state, bar

    def announce(self, text: Text) -> None:
        """Print a line. Any thread may call it."""
        with self._lock:
            self._screen.note(Text("\n") + text if self._reading else text)
            if self._reading:
                self._print_prompt()

    def _print_prompt(self) -> None:
        print(f"htsm{self._state}> ", end="", file=self._screen.note_stream, flush=True)

    def read(self) -> str:
        """Raises KeyboardInterrupt for Ctrl-C, and EOFError for Ctrl-D."""
        with self._lock:
            self._reading = True
            self._print_prompt()
        line = b""
        try:
            line = sys.stdin.buffer.readline()
        finally:
            self._reading = False
            if not line.endswith(b"\n"):
                self._screen.note(Text())
        if not line:
            raise EOFError
        return line.decode(sys.stdin.encoding, "surrogateescape")


class _History(FileHistory):
    """A history that cannot be read or written is no reason to refuse a command."""

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            super().store_string(string)


class _EditingPrompt(Prompt):
    keys = "Tab completes, Ctrl-D leaves"

    def __init__(self, screen: Screen, history: Path, completer: Completer) -> None:
        super().__init__(screen)
        self._waiting: list[Text] = []
        self._wake: Callable[[], object] | None = None
        self._session: PromptSession[str] = PromptSession(
            self._message,
            history=_History(history),
            completer=completer,
            complete_while_typing=False,
            enable_suspend=True,
            output=create_output(screen.note_stream),
        )

    def _message(self) -> StyleAndTextTuples:
        bar = f"{self._bar}\n" if self._bar and not self._session.app.is_done else ""
        return [("ansimagenta", bar), ("bold", "htsm"), ("ansiyellow", self._state), ("bold", "> ")]

    def update(self, state: str, bar: str) -> None:
        if (state, bar) != (self._state, self._bar):
            super().update(state, bar)
            self._session.app.invalidate()

    def announce(self, text: Text) -> None:
        with self._lock:
            self._waiting.append(text)
            if not self._reading:
                self._flush()
            elif self._wake:
                self._wake()

    def _flush(self) -> None:
        with self._lock:
            while self._waiting:
                self._screen.note(self._waiting.pop(0))

    async def _print_above(self) -> None:
        loop, news = asyncio.get_running_loop(), asyncio.Event()
        self._wake = lambda: loop.call_soon_threadsafe(news.set)
        try:
            while True:
                if self._waiting:
                    async with in_terminal():
                        self._flush()
                await news.wait()
                news.clear()
        finally:
            with self._lock:
                self._wake = None

    def _start(self) -> None:
        self._session.app.create_background_task(self._print_above())

    def read(self) -> str:
        with self._lock:
            self._reading = True
        try:
            return self._session.prompt(pre_run=self._start)
        finally:
            with self._lock:
                self._reading = False
                self._flush()


def make_prompt(screen: Screen, history: Path, completer: Completer) -> Prompt:
    if is_dumb_terminal(os.environ.get("TERM", "")) or not screen.note_stream.isatty():
        return Prompt(screen)
    return _EditingPrompt(screen, history, completer)
