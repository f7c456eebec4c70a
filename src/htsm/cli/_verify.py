"""`htsm verify`: check the journal against its replay."""

from argparse import ArgumentParser, Namespace

from htsm.admin.verify import verify
from htsm.cli.operating import add_json_and_home, report_done
from htsm.runtime.home import find_home


def configure(parser: ArgumentParser) -> None:
    add_json_and_home(parser)


def run(arguments: Namespace) -> int:
    id, head = verify(find_home(arguments.home, arguments.env))
    text = f"The journal of {id} is sound: its state equals its replay, up to entry {head}."
    return report_done(arguments, text, id=id, head=head)
