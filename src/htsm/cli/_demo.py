"""`htsm demo`: the main job, run on a throwaway machine."""

import signal
import sys
import tempfile
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.text import Text

from htsm.api.machine import Machine
from htsm.cli.arguments import add_model
from htsm.cli.driving import lend_model
from htsm.errors import HtsmError
from htsm.repl import interact
from htsm.repl.screen import Screen, styled

_MESSAGE = """\
---
from: ENVIRONMENT
---
> [EVENT]
> UPDATE ORDER#Zv82q9 : status = "DELAYED"
"""
_TOUR = (
    ("/status ORDER#Zv82q9", "done"),
    ("/send THE_CUSTOMER NOTIFY ORDER#Zv82q9 is late. We're sorry.", "held"),
    ("/mint THE_CUSTOMER", "done"),
)


def configure(parser: ArgumentParser) -> None:
    add_model(parser)


def run(arguments: Namespace) -> int:
    # Closing the terminal must remove the folder too.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _frame: sys.exit(128 + number))
    with (
        tempfile.TemporaryDirectory(prefix="htsm-demo-", ignore_cleanup_errors=True) as folder,
        Machine.open(folder) as machine,
    ):
        screen = Screen()
        _tour(machine, screen)
        if sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty():
            lend_model(machine, arguments)
            screen.say(Text(f"\n# Your turn. {machine.home} is removed when you leave.", "dim"))
            screen.say(Text("# Try an ID that is wrong by one character: /send ORDER#Zv82q8 CANCEL", "dim"))
            interact(machine, machine)
    return 0


def _tour(machine: Machine, screen: Screen) -> None:
    def show_file(caption: str, path: Path) -> None:
        screen.say(Text(f"# {caption}", "dim"))
        screen.say(styled(textwrap.indent(path.read_text(encoding="utf-8").rstrip(), "    ")))

    dropped = machine.home / "inbox" / "news.md"
    dropped.write_text(_MESSAGE, encoding="utf-8")
    show_file("A message is dropped into inbox/, and updates the cache:", dropped)
    machine.tick()
    for line, expected in _TOUR:
        screen.say(Text(f"htsm> {line}", "bold"))
        result = machine.parse_input(line)
        if result.outcome != expected:
            raise HtsmError(f"The demo cannot go on. {result.text}", result.code)
        screen.result(result)
    for sent in (machine.home / "outbox").glob("*.md"):
        show_file("The held message has gone out, compiled:", sent)
