"""`htsm trust`: show how the environment file differs from the one that the user accepted, and accept it."""

import sys
from argparse import ArgumentParser, Namespace

from htsm.cli import output
from htsm.runtime.home import find_home
from htsm.runtime.trust import Change
from htsm.text import printable


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--home", metavar="DIR", help="the project (else $HTSM_HOME, else the nearest upward)"
    )
    parser.add_argument("--yes", action="store_true", help="accept the change without asking")


def run(arguments: Namespace) -> int:
    change = Change(find_home(arguments.home).folder)
    if not change:
        output.say(f"{change.name} is as you accepted it.")
        return 0
    change.environment()
    output.say(printable(change.difference()))
    if not (arguments.yes or _agrees()):
        output.say("Nothing was accepted. To accept this, run htsm trust --yes.")
        return 1
    change.accept()
    output.say(f"Accepted. A later change to {change.name} takes effect once you run htsm trust again.")
    return 0


def _agrees() -> bool:
    try:
        return bool(sys.stdin and sys.stdin.isatty()) and input("Accept this? [y/N] ").lower() in ("y", "yes")
    except EOFError:
        return False
