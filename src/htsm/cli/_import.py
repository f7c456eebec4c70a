"""`htsm import`: build a journal from an export or a backup."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from htsm.admin import restore
from htsm.cli.operating import add_json_and_home, report_done
from htsm.errors import HtsmError, UsageError
from htsm.runtime.home import find_home

_REPEATS = {
    "held": "held in /pending. Check each before you approve or release it. Its mail has the same id as before.",
    "timers": "with a timer set. One that fires again sends its mail under the same id as before.",
    "approvals": "approved and not yet used. Each approval is withdrawn, so its call will ask again.",
    "deliveries": "to be delivered, under the same id as before.",
    "calls": "for handlers, under the same key as before.",
}
_FROM_EARLIER_RELEASE = {
    "held": "held in /pending. Check each before you approve or release it. An earlier htsm gave its mail another id.",
    "timers": "with a timer set. If an earlier htsm fired it, its mail goes again under another id.",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="an export or a backup; else standard input"
    )
    add_json_and_home(parser)


def run(arguments: Namespace) -> int:
    home, piped = find_home(arguments.home, arguments.env), arguments.file == "-"
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("Name the file to import, or pipe it in: htsm import FILE --home DIR.")
    name = "Standard input" if piped else arguments.file
    if not piped and not Path(name).expanduser().exists():
        raise HtsmError(f"There is no file {name}. Check the path.", "bad_path")
    with open(sys.stdin.fileno() if piped else Path(name).expanduser(), "rb", closefd=not piped) as source:
        restored = restore.restore(home, source, name)
    id, head, unfinished = restored.id, restored.head, restored.unfinished
    text = f"Imported {id} up to entry {head} into {'PostgreSQL' if home.url else home.folder}."
    if not home.environment.exists():
        text += " Its rules are in force, and /pending asks for its environment file: copy that here."
    repeats = _REPEATS if restored.keeps_ids else _REPEATS | _FROM_EARLIER_RELEASE
    if warnings := [f"  {n} {repeats[what]}" for what, n in unfinished.items() if n]:
        lead = "If the machine ran on after this copy was made, it may already have finished what waits here:"
        text = "\n".join([text, lead, *warnings])
    return report_done(arguments, text, id=id, head=head, home=str(home.folder), unfinished=unfinished)
