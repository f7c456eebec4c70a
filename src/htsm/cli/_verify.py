"""`htsm verify`: check the journal against its replay."""

from argparse import ArgumentParser, Namespace

from htsm.admin import journals
from htsm.cli.operating import add_common, done
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    add_common(parser)


def run(arguments: Namespace) -> int:
    with journals.opened(find_home(arguments.home, arguments.env)) as journal, journal.read() as view:
        if found := journals.problems(view):
            raise journals.unsound(found)
        text = (
            f"The journal of {view.identity} is sound: its state equals its replay, up to entry {view.head}."
        )
        return done(arguments, text, id=view.identity, head=view.head)
