"""`htsm hook`: answer one event of a coding agent, given as JSON on standard input."""

import sys
from argparse import ArgumentParser, Namespace

from htsm.api.machine import Machine
from htsm.cli import output
from htsm.cli.arguments import add_home, require_named_machine
from htsm.cli.project import project_home
from htsm.errors import HtsmError
from htsm.hooks import events, quick
from htsm.hooks.agents import AGENTS
from htsm.hooks.reading import Event
from htsm.runtime.home import is_machine


def configure(parser: ArgumentParser) -> None:
    add_home(parser)
    parser.add_argument(
        "--agent", choices=AGENTS, default="claude-code", help="whose event it is (claude-code)"
    )
    parser.add_argument("--allow-checks", action="store_true", help="let Claude Code run verify unasked")


def run(arguments: Namespace) -> int:
    if sys.stdin is None or sys.stdin.isatty():
        raise HtsmError("A coding agent runs this, with an event on standard input. See htsm init --agent.")
    try:
        event = Event(sys.stdin.buffer.read(), arguments.agent)
    except ValueError as error:
        example = '{"hook_event_name": "SessionStart"}'
        raise HtsmError(
            f"Standard input is not a hook event ({error}). Give JSON such as {example}.", "bad_event"
        ) from None
    require_named_machine(arguments)
    home = project_home(arguments, event.starts())
    said = quick.answer(
        event, str(home) if arguments.env or is_machine(home) else None, arguments.allow_checks
    )
    if said is None:
        with Machine.open(home, env=arguments.env) as machine:
            said = events.answer(machine, event)
    if said:
        output.say(said)
    return 0
