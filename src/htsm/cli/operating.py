"""What the subcommands that work on a whole journal share."""

from argparse import ArgumentParser, Namespace

from htsm.cli import output
from htsm.cli.arguments import add_home


def add_json_and_home(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_home(parser)


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")


def report_done(arguments: Namespace, text: str, **fields: object) -> int:
    if arguments.json:
        output.say_json({"outcome": "done", "text": text, **fields})
    else:
        output.say(text)
    return 0
