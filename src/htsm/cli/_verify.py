"""`htsm verify`: check the journal against its replay."""

from argparse import ArgumentParser, Namespace

from htsm.admin.verify import verify
from htsm.cli.operating import add_common, done
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    add_common(parser)


def run(arguments: Namespace) -> int:
    id, head = verify(find_home(arguments.home, arguments.env))
    text = f"The journal of {id} is sound: its state equals its replay, up to entry {head}."
    return done(arguments, text, id=id, head=head)
