"""`htsm mcp`: serve a machine to a coding agent on standard input and output."""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace

from htsm.api import extras
from htsm.cli import output
from htsm.cli.arguments import add_machine, add_session, open_machine
from htsm.errors import UsageError

_TOOL_SETS = ("all", "continuity")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tools", choices=_TOOL_SETS, help="which tools to offer (else $HTSM_TOOLS, else all)"
    )
    add_session(parser)
    add_machine(parser)


def run(arguments: Namespace) -> int:
    extras.require("mcp")
    from htsm.mcp.server import serve

    tools = arguments.tools or os.environ.get("HTSM_TOOLS") or "all"
    if tools not in _TOOL_SETS:
        raise UsageError(f"HTSM_TOOLS is {tools!r}. Set it to {' or '.join(_TOOL_SETS)}.")
    if sys.stdin.isatty():
        output.note(
            "This speaks MCP on standard input, for a coding agent: see htsm init --agent. Ctrl-C leaves."
        )
    # The SDK reads on a thread that nothing can interrupt, and a machine loses nothing by being killed.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open_machine(arguments, in_project=True) as machine:
        serve(machine, output.note, arguments.session, only_continuity=tools != "all")
    return 0
