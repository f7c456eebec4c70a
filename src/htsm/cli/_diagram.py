"""`htsm diagram [KIND]`: draw lifecycles from the rules."""

from argparse import ArgumentParser, Namespace

from htsm.cli import _check, output
from htsm.cli.arguments import add_home
from htsm.environment.diagram import mermaid
from htsm.environment.loading import load_environment


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help="one kind; all of them if left out")
    add_home(parser)


def run(arguments: Namespace) -> int:
    environment = load_environment(*_check.read_environment(None, arguments))
    output.say(mermaid(environment, arguments.kind.upper() if arguments.kind else None).rstrip())
    return 0
