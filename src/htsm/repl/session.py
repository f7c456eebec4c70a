"""One session at the prompt, from its greeting to Ctrl-D."""

import contextlib
import logging
import threading
from collections.abc import Callable

from rich.text import Text

from htsm.api.actor import Actor, context_of
from htsm.api.machine import Machine
from htsm.commands.builtin.meta import QuitCommand
from htsm.commands.context import from_error
from htsm.commands.parsing import holds_a_command, parse_input
from htsm.commands.results import Result
from htsm.core.phases import WORKING
from htsm.errors import HtsmError, UsageError
from htsm.repl.completion import CommandCompleter
from htsm.repl.news import News
from htsm.repl.prompt import make_prompt
from htsm.repl.screen import LONG_BACKLOG, Screen, bar, styled
from htsm.runtime.home import PRIVATE
from htsm.runtime.serving import ServeLoop
from htsm.runtime.tick import Tick

_HISTORY = "history"


def interact(machine: Machine, actor: Actor, as_json: bool = False) -> None:
    """Serve the machine, and run `actor`'s commands from the terminal until Ctrl-D or /quit."""
    _Session(machine, actor, as_json).run()


class _AbovePrompt(logging.Handler):
    """Python would otherwise write what is logged across the line that is being typed."""

    def __init__(self, announce: Callable[[Text], None]) -> None:
        super().__init__(logging.WARNING)
        self._announce = announce

    def emit(self, record: logging.LogRecord) -> None:
        self._announce(styled(f"* {record.levelname.lower()}: {record.getMessage()}", "failed"))


class _Session:
    def __init__(self, machine: Machine, actor: Actor, as_json: bool) -> None:
        self._actor = actor
        self._context = context_of(actor)
        self._runtime = self._context.runtime
        self._screen = Screen(as_json)
        history = machine.home / PRIVATE / _HISTORY
        self._prompt = make_prompt(self._screen, history, CommandCompleter(self._context))
        self._news = News(self._context, self._prompt.announce)
        self._server = ServeLoop(self._runtime)
        self._serving_error: BaseException | None = None
        self._taken = 0
        self._bar = ""
        context_of(machine).services["show"] = lambda line: self._prompt.announce(styled(line))

    def run(self) -> None:
        self._screen.note(styled(f"{self._actor.id}. /help lists the commands, {self._prompt.keys}."))
        # Ctrl-C here only brings the prompt sooner. The serving thread then takes the rest of the backlog.
        with contextlib.suppress(KeyboardInterrupt):
            with self._screen.progress() as progress:
                tick = self._runtime.drain(progress)
            self._news.report(tick)
        serving = threading.Thread(target=self._serve, name="htsm-serve", daemon=True)
        log, above = logging.getLogger("htsm"), _AbovePrompt(self._prompt.announce)
        log.addHandler(above)
        serving.start()
        try:
            while True:
                # An impatient second Ctrl-C can land while the first is being answered.
                with contextlib.suppress(KeyboardInterrupt):
                    if not self._read_and_run():
                        break
        finally:
            self._server.stop()
            serving.join()
            log.removeHandler(above)
        if self._serving_error:
            raise self._serving_error

    def _serve(self) -> None:
        try:
            self._server.run(self._after_tick)
        except (HtsmError, OSError) as error:
            self._serving_error = error
            text = f"No more mail is taken, and no timer fires, until htsm is started again: {error}"
            self._prompt.announce(styled(text, "failed"))

    def _after_tick(self, tick: Tick) -> None:
        self._taken = self._taken + tick.mail if tick.backlog else 0
        total = self._taken + tick.backlog
        long = total >= LONG_BACKLOG and not tick.error
        self._bar = bar(self._taken, total) if long else ""
        self._update_prompt()
        self._news.report(tick, backlog=long and tick.busy)

    def _update_prompt(self) -> None:
        context, author = self._context, self._context.author
        with context.reading() as view:
            phase = view.phase
            pending = view.count_pending()
        parts = [
            author.role != "operator" and author.role,
            context.reader.only_thread,
            phase != WORKING and phase,
            pending > 0 and f"{pending} pending",
        ]
        state = ", ".join(part for part in parts if part)
        self._prompt.update(f" ({state})" if state else "", self._bar)

    def _read_and_run(self) -> bool:
        """Returns whether the session goes on."""
        try:
            self._update_prompt()
            typed = self._prompt.read()
        except KeyboardInterrupt:
            self._prompt.announce(Text("Ctrl-D or /quit leaves.", "dim"))
            return True
        except EOFError:
            return False
        # A paste may hold several commands, and is read as piped input is.
        lines = [line for line in typed.split("\n") if holds_a_command(line)]
        try:
            return all(self._run(line) for line in lines)
        except KeyboardInterrupt:
            self._prompt.announce(styled("\nInterrupted. /log shows what took effect before that.", "held"))
            return True

    def _run(self, line: str) -> bool:
        try:
            command = parse_input(line)
        except UsageError as error:
            self._screen.result(from_error(Result, error))
            return True
        with self._news.during_command():
            self._screen.result(self._actor.run(command))
        return not isinstance(command, QuitCommand)
