"""`htsm mcp`: serve a machine to a coding agent on standard input and output."""

import signal
import sys
from argparse import ArgumentParser, Namespace

from htsm.api import extras
from htsm.cli import output
from htsm.cli.arguments import add_machine, open_machine
from htsm.cli.project import project_home


def configure(parser: ArgumentParser) -> None:
    add_machine(parser)


def run(arguments: Namespace) -> int:
    extras.require("mcp")
    from htsm.mcp.server import serve

    arguments.home = project_home(arguments)
    if sys.stdin.isatty():
        output.note(
            "This speaks MCP on standard input, for a coding agent: see htsm init --agent. Ctrl-C leaves."
        )
    # The SDK reads on a thread that nothing can interrupt, and a machine loses nothing by being killed.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open_machine(arguments) as machine:
        serve(machine, output.note)
    return 0
