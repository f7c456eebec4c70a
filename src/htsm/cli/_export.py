"""`htsm export`: write the journal as JSON Lines."""

import sys
from argparse import ArgumentParser, Namespace

from htsm.admin import journals
from htsm.cli.operating import add_common, add_force, done
from htsm.journal import copying, export
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="else standard output")
    add_force(parser)
    add_common(parser)


def run(arguments: Namespace) -> int:
    home = find_home(arguments.home, arguments.env)
    with journals.opened(home) as journal, journal.read() as view:
        if arguments.file in ("-", "/dev/stdout"):
            sys.stdout.buffer.writelines(export.lines(view))
            return 0
        path = journals.destination(home, arguments.file, arguments.force)
        with copying.whole_file(path) as draft, open(draft, "wb") as file:
            file.writelines(export.lines(view))
        text = f"Exported {view.identity} up to entry {view.head} to {path}."
        return done(arguments, text, id=view.identity, head=view.head, path=str(path))
