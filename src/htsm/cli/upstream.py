"""The options that name another MCP server."""

import re
from argparse import ArgumentParser, Namespace

from htsm.api import extras
from htsm.errors import UsageError
from htsm.proxy.upstream import Upstream


def add_upstream(parser: ArgumentParser) -> None:
    """`arguments.parse` puts what follows `--` in `command`."""
    parser.set_defaults(command=[])
    parser.add_argument(
        "--url", metavar="URL", help="an MCP server on streamable HTTP, in place of -- COMMAND"
    )
    parser.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="HEADER",
        help="for --url, such as 'Authorization: Bearer …'",
    )


def upstream_of(arguments: Namespace) -> Upstream:
    if bool(arguments.url) == bool(arguments.command):
        raise UsageError("Name one MCP server: either --url URL, or its command after --.")
    if arguments.url and not re.fullmatch(r"(?i)https?://[^\s/]\S*", arguments.url):
        raise UsageError("--url is not a URL. Write one like http://localhost:8000/mcp.")
    headers = [re.fullmatch(r"([\w-]+):\s*([ -~]*)", header, re.ASCII) for header in arguments.header]
    if not all(headers) or (headers and not arguments.url):
        # The message does not quote it, since it may hold a key.
        raise UsageError("--header goes with --url, and is written 'Name: value'.")
    extras.require("mcp")
    return Upstream(
        arguments.command, arguments.url, {found[1]: found[2].strip() for found in headers if found}
    )
