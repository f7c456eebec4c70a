"""`htsm fork`: make a separate machine from an earlier entry."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from htsm.admin.fork import fork
from htsm.cli.operating import add_json_and_home, report_done
from htsm.runtime.home import find_home, refuse_url


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a new folder for the fork")
    parser.add_argument("--at", type=int, metavar="N", help="the last entry of /log to keep (the newest)")
    parser.add_argument("--id", metavar="ID", help="the fork's identity (a new one)")
    add_json_and_home(parser)


def run(arguments: Namespace) -> int:
    refuse_url(arguments.folder)
    home, folder = find_home(arguments.home, arguments.env), Path(arguments.folder).expanduser().resolve()
    id, at = fork(home, folder, arguments.at, arguments.id, round(time.time(), 3))
    text = f"Forked {id} in {folder}, after entry {at}. All its mail goes to its own outbox/."
    return report_done(arguments, text, id=id, at=at, home=str(folder))
