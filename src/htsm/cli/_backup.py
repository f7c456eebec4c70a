"""`htsm backup`: copy the journal of a running machine."""

from argparse import ArgumentParser, Namespace

from htsm.admin import saving
from htsm.cli.operating import add_force, add_json_and_home, report_done
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the copy to write; htsm import FILE restores it")
    add_force(parser)
    add_json_and_home(parser)


def run(arguments: Namespace) -> int:
    saved = saving.backup(find_home(arguments.home, arguments.env), arguments.file, arguments.force)
    text = f"Saved {saved.id} up to entry {saved.head} in {saved.path}. Restore it with htsm import."
    return report_done(arguments, text, id=saved.id, head=saved.head, path=str(saved.path))
