"""`htsm backup`: copy the journal of a running machine."""

from argparse import ArgumentParser, Namespace

from htsm.admin import journals
from htsm.cli.operating import add_common, add_force, done
from htsm.journal import copying
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the copy to write; htsm import FILE restores it")
    add_force(parser)
    add_common(parser)


def run(arguments: Namespace) -> int:
    home = find_home(arguments.home, arguments.env)
    path = journals.destination(home, arguments.file, arguments.force)
    with journals.opened(home) as journal, journal.read() as view:
        copying.save(view.db, path)
        text = f"Saved {view.identity} up to entry {view.head} in {path}. Restore it with htsm import."
        return done(arguments, text, id=view.identity, head=view.head, path=str(path))
