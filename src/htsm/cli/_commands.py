"""Plain `htsm`: commands from --exec, from standard input, or at the prompt."""

import io
import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from htsm.api.actor import Actor, context_of, working_in
from htsm.api.machine import Machine
from htsm.cli import output
from htsm.cli.arguments import add_machine, add_model, add_session, open_machine
from htsm.cli.driving import lend_model
from htsm.commands.builtin.meta import QuitCommand
from htsm.commands.context import from_error
from htsm.commands.parsing import holds_a_command, parse_input
from htsm.commands.results import Result
from htsm.errors import UsageError
from htsm.runtime.problems import ProblemReporter
from htsm.wire.message import MAX_MESSAGE


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--exec", action="append", default=[], metavar="CMD", help="run a command; repeatable"
    )
    parser.add_argument("--repl", action="store_true", help="stay at the prompt after --exec")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each command")
    parser.add_argument(
        "--role", choices=("operator", "model"), default="operator", help="whose rights to use"
    )
    parser.add_argument("--thread", metavar="THREAD", help="the thread whose names to use")
    add_session(parser)
    add_machine(parser)
    add_model(parser)


def run(arguments: Namespace) -> int:
    # SIGTERM must unwind the stack as Ctrl-C does, or the process of a running check would be left behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with open_machine(arguments, is_visitor=True) as machine:
        actor = working_in(machine.acting(arguments.role, arguments.thread, session=arguments.session), ".")
        lend_model(machine, arguments)
        status, quit = (
            _run_lines(machine, actor, arguments.exec, arguments.json) if arguments.exec else (0, False)
        )
        if quit or (arguments.exec and not arguments.repl):
            return status
        if sys.stdin is not None and sys.stdin.isatty():
            from htsm.repl import interact

            interact(machine, actor, as_json=arguments.json)
            return 0
        later, _ = _run_lines(machine, actor, _piped_lines(), arguments.json, piped=True)
        return status or later


def _run_lines(
    machine: Machine, actor: Actor, lines: Iterable[str], as_json: bool, piped: bool = False
) -> tuple[int, bool]:
    """The first exit status other than 0, and whether /quit was among the commands."""
    status, runtime = 0, context_of(machine).runtime
    report = ProblemReporter(runtime, output.note)
    report(runtime.drain())
    for line in lines:
        if piped:
            # Whoever writes to the pipe may have dropped mail since the last line.
            report(runtime.drain())
        try:
            command = parse_input(line)
        except UsageError as error:
            result = from_error(Result, error)
        else:
            result = actor.run(command)
            if isinstance(command, QuitCommand):
                output.show(result, as_json)
                return status, True
        output.show(result, as_json)
        status = status or result.exit_status
    return status, False


def _piped_lines() -> Iterator[str]:
    """Commands from standard input, in UTF-8 or the UTF-16 that PowerShell writes. `#` begins a comment line."""
    if sys.stdin is None:
        return
    buffer = sys.stdin.buffer
    encoding = json.detect_encoding(buffer.peek(4)[:4] if isinstance(buffer, io.BufferedReader) else b"")
    # A command that holds a byte which is not UTF-8 is then refused by itself, and the rest still run.
    text = io.TextIOWrapper(buffer, encoding, "surrogateescape" if "utf-8" in encoding else "replace")
    while line := text.readline(MAX_MESSAGE + 2):
        # Skip the rest of a line that is too long, so that it is not taken for further commands.
        rest = line
        while len(rest) > MAX_MESSAGE and not rest.endswith("\n"):
            rest = text.readline(MAX_MESSAGE + 2)
        if holds_a_command(line):
            yield line
