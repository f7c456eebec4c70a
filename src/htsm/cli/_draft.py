"""`htsm draft`: print a first environment file for the gate, from recordings or from an MCP server's tools."""

from argparse import ArgumentParser, Namespace

from htsm.cli import output
from htsm.cli.recorded import recorded
from htsm.cli.upstream import add_upstream, upstream_of
from htsm.errors import HtsmError, UsageError
from htsm.recordings.drafts import from_server
from htsm.recordings.drafts.from_logs import Drafter
from htsm.text import listed


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [--yaml] (FILE … | --url URL [--header HEADER] | -- COMMAND …)"
    parser.add_argument("files", nargs="*", metavar="FILE", help="recordings, as htsm replay takes them")
    parser.add_argument("--yaml", action="store_true", help="print YAML, with the reason for each guess")
    add_upstream(parser)


def run(arguments: Namespace) -> int:
    if bool(arguments.files) == bool(arguments.url or arguments.command):
        raise UsageError("Give either recordings, or an MCP server as --url URL or after --.")
    if arguments.files:
        drafter = Drafter()
        drafter.add(recorded(arguments.files))
        guesses, notes = drafter.draft(), drafter.notes()
    else:
        upstream = upstream_of(arguments)
        from htsm.proxy.transports import list_tools

        guesses, notes = from_server.draft(list_tools(upstream)), []
    if not (tools := guesses.environment["tools"]):
        raise HtsmError("The server lists no tools, so there is nothing to draft rules for.", "no_tools")
    if arguments.yaml:
        output.say(guesses.as_yaml())
    else:
        output.say_json(guesses.environment, 2)
    reads = list(filter(guesses.reads, tools))
    output.note(
        f"Check that these change nothing, since they are taken to be reads: {listed(reads, most=99) or 'none'}."
    )
    for note in (*notes, "Then add rules, `fetch` and `read`, and try them with htsm replay."):
        output.note(note)
    return 0
