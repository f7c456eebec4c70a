"""`htsm export`: write the journal as JSON Lines."""

import sys
from argparse import ArgumentParser, Namespace

from htsm.admin import saving
from htsm.cli.operating import add_force, add_json_and_home, report_done
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="else standard output")
    add_force(parser)
    add_json_and_home(parser)


def run(arguments: Namespace) -> int:
    home = find_home(arguments.home, arguments.env)
    if arguments.file in ("-", "/dev/stdout"):
        saving.export_to_stream(home, sys.stdout.buffer)
        return 0
    saved = saving.export_to_file(home, arguments.file, arguments.force)
    text = f"Exported {saved.id} up to entry {saved.head} to {saved.path}."
    return report_done(arguments, text, id=saved.id, head=saved.head, path=str(saved.path))
