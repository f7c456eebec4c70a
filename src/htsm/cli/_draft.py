"""`htsm draft`: print a first environment file for the gate, from recordings or from an MCP server's tools."""

from argparse import ArgumentParser, Namespace

from htsm.cli import output
from htsm.cli.recorded import recorded
from htsm.cli.upstream import add_upstream, upstream_of
from htsm.errors import HtsmError, UsageError
from htsm.recordings import listing
from htsm.recordings.drafting import Drafter
from htsm.text import listed


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s (FILE … | --url URL [--header HEADER] | -- COMMAND …)"
    parser.add_argument("files", nargs="*", metavar="FILE", help="recordings, as htsm replay takes them")
    add_upstream(parser)


def run(arguments: Namespace) -> int:
    if bool(arguments.files) == bool(arguments.url or arguments.command):
        raise UsageError("Give either recordings, or an MCP server as --url URL or after --.")
    if arguments.files:
        drafter = Drafter()
        drafter.add(recorded(arguments.files))
        environment, notes = drafter.environment(), drafter.notes()
    else:
        upstream = upstream_of(arguments)
        from htsm.proxy.transports import list_tools

        environment, notes = listing.environment(list_tools(upstream)), []
    if not environment["tools"]:
        raise HtsmError(
            "No tool was found. A draft needs recordings with tool calls, or a server with tools.", "no_tools"
        )
    output.say_json(environment, 2)
    reads = [name for name, entry in environment["tools"].items() if entry.get("reads")]
    output.note(
        f"Check that these change nothing, since they are taken to be reads: {listed(reads, most=99) or 'none'}."
    )
    for note in (*notes, "Then add rules, `fetch` and `read`, and try them with htsm replay."):
        output.note(note)
    return 0
