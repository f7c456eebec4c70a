"""`htsm proxy`: serve MCP on standard input and output, with the gate in front of another MCP server."""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from typing import Any

import msgspec

from htsm.api.actor import context_of
from htsm.cli import output
from htsm.cli.arguments import add_machine, open_machine
from htsm.cli.upstream import add_upstream, upstream_of
from htsm.environment.durations import seconds
from htsm.errors import UsageError
from htsm.gate.conversation import Conversation
from htsm.gate.link import LocalLink


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (--url URL | -- COMMAND …)"
    parser.add_argument(
        "--thread", metavar="THREAD", help="the conversation (else a new one for each connection)"
    )
    parser.add_argument("--principal", metavar="NAME", help="whom the conversation is with")
    parser.add_argument(
        "--wait", default="50s", metavar="TIME", help="how long a call waits for an approval (50s)"
    )
    parser.add_argument(
        "--context",
        default="{}",
        metavar="JSON",
        help='your own facts for the rules, like {"tier": "senior"}',
    )
    add_upstream(parser)
    add_machine(parser)


def run(arguments: Namespace) -> int:
    upstream = upstream_of(arguments)
    try:
        wait = seconds(int(arguments.wait) if arguments.wait.isdecimal() else arguments.wait)
    except ValueError as error:
        raise UsageError(f"--wait {error}.") from None
    try:
        context = msgspec.json.decode(arguments.context, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f'--context takes a JSON object, like {{"tier": "senior"}}: {error}.') from None
    from htsm.proxy.relay import serve

    thread = arguments.thread or f"mcp-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    if sys.stdin.isatty():
        output.note("This speaks MCP on standard input: give this command to an MCP client. Ctrl-C leaves.")
    with open_machine(arguments, in_project=True) as machine:
        runtime = context_of(machine).runtime
        serve(
            runtime,
            Conversation(LocalLink(runtime), thread, arguments.principal, context),
            upstream,
            wait,
            output.note,
        )
    return 0
