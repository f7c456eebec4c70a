"""`htsm serve`: run a machine with no prompt, and print what happens."""

import contextlib
import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from htsm.api import extras
from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.cli import output
from htsm.cli.arguments import add_machine, add_model, open_machine
from htsm.cli.driving import make_driver
from htsm.commands.builtin.history import entry_row
from htsm.errors import HtsmError, JournalError, UsageError
from htsm.runtime.problems import ProblemReporter
from htsm.runtime.tick import Tick

if TYPE_CHECKING:
    from htsm.driver.driver import Driver

_SHOWN = 50
_POLL = 1.0
"""Seconds between looks for mail that no tick reports: another process took it in, or it is due a retry."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object for each entry")
    parser.add_argument("--quiet", action="store_true", help="print problems only")
    parser.add_argument(
        "--listen", metavar="HOST:PORT", help="also serve the gate, commands, mail and inspector"
    )
    parser.add_argument(
        "--rate", type=int, default=2000, metavar="N", help="the requests a second for each caller (2000)"
    )
    parser.add_argument(
        "--grace", type=float, default=25, metavar="SECONDS", help="how long running calls get at a stop (25)"
    )
    add_machine(parser)
    add_model(parser)


class _Reporter:
    def __init__(self, machine: Machine, arguments: Namespace) -> None:
        self._context = context_of(machine)
        self._arguments = arguments
        self._problems = ProblemReporter(self._context.runtime, output.note)
        self._last = self._context.runtime.head

    def __call__(self, tick: Tick) -> None:
        self._problems(tick)
        if not self._arguments.quiet:
            try:
                self._show_entries()
            except JournalError as error:
                # The database is away. A tick says so, and the entries are shown once it is back.
                if error.code != "journal_io":
                    raise

    def _show_entries(self) -> None:
        with self._context.reading() as view:
            count, self._last = view.head - self._last, view.head
            entries = view.entries(count if self._arguments.json else min(count, _SHOWN)) if count > 0 else []
            rows = [entry_row(view, entry) for entry in reversed(entries)]
        if count > len(entries):
            output.say(f"({count - len(entries)} entries are not shown; /log has them)")
        for row in rows:
            if self._arguments.json:
                output.say_json(msgspec.to_builtins(row))
            else:
                output.say(f"{row.n}  {row.author}  {row.outcome}  {' '.join(row.text.split())}")


class _Answerer:
    """Has the model answer mail on a thread of its own, so that mail and timers flow while it thinks."""

    def __init__(self, machine: Machine, arguments: Namespace) -> None:
        self._machine, self._arguments = machine, arguments
        self._wake = threading.Event()
        self._started = False
        self.error: Exception | None = None

    def start(self) -> None:
        """Start if a model is set. The environment file may gain one while the machine runs."""
        arguments, config = self._arguments, context_of(self._machine).runtime.environment.config.model
        if not self._started and (arguments.model_url or arguments.model or config.url):
            self._started = True
            driver = make_driver(self._machine, arguments)
            output.note(f"The model at {driver.url} will be given the mail.")
            # A daemon, since Ctrl-C must not wait for a slow server. A step is never left half done.
            threading.Thread(target=self._answer, args=(driver,), name="model", daemon=True).start()

    def _answer(self, driver: "Driver") -> None:
        try:
            while True:
                self._wake.clear()
                if not driver.answer_waiting(output.note):
                    self._wake.wait(_POLL)
        except Exception as error:
            self.error = error
            self._machine.stop()

    def __call__(self, tick: Tick) -> None:
        try:
            self.start()
        except HtsmError as error:
            output.note(f"No model answers mail until htsm serve is started again. {error}")
        if tick.mail:
            self._wake.set()


def run(arguments: Namespace) -> int:
    if arguments.model_url or arguments.model:
        extras.require("model")
    if arguments.listen is not None:
        extras.require("web")
    if arguments.rate < 1 or not arguments.grace >= 0:
        raise UsageError("--rate is at least 1, and --grace at least 0.")
    with open_machine(arguments) as machine:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        answerer = _Answerer(machine, arguments)
        watchers: list[Callable[[Tick], None]] = [_Reporter(machine, arguments), answerer]

        def on_tick(tick: Tick) -> None:
            for watcher in watchers:
                watcher(tick)

        try:
            answerer.start()
            with contextlib.ExitStack() as listening:
                if arguments.listen is not None:
                    from htsm.service.server import Server

                    server = Server(machine, arguments.listen, arguments.rate, arguments.grace)
                    watchers.append(listening.enter_context(server).service.progress)
                    output.note(f"Listening on {server.url}")
                output.note(f"Serving {machine.id} from {machine.home}. Ctrl-C stops it.")
                machine.serve(on_tick)
        except KeyboardInterrupt:
            output.note("Stopped.")
        if answerer.error:
            raise answerer.error
    return 0
