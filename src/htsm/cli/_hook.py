"""`htsm hook`: answer one event of a coding agent, given as JSON on standard input."""

import sys
from argparse import ArgumentParser, Namespace

from htsm.api.machine import Machine
from htsm.cli import output
from htsm.cli.arguments import add_home
from htsm.cli.project import project_home
from htsm.errors import HtsmError
from htsm.hooks.events import handler_for, read_event
from htsm.runtime.home import is_machine


def configure(parser: ArgumentParser) -> None:
    add_home(parser)


def run(arguments: Namespace) -> int:
    if sys.stdin is None or sys.stdin.isatty():
        raise HtsmError("A coding agent runs this, with an event on standard input. See htsm init --agent.")
    event = read_event(sys.stdin.buffer.read())
    handler = handler_for(event)
    home = project_home(arguments, event.cwd)
    # The hook may be in a user's own settings, and so run in projects that have no machine.
    if handler and (arguments.env or is_machine(home)):
        with Machine.open(home, env=arguments.env) as machine:
            if answer := handler(machine, event):
                output.say(answer)
    return 0
