"""`htsm demo`: mail and then the gate, on a throwaway machine."""

import json
import signal
import sys
import tempfile
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from rich.text import Text

from htsm.api.machine import Machine
from htsm.cli.arguments import add_model
from htsm.cli.driving import lend_model
from htsm.environment.definition import FILE_NAME
from htsm.errors import HtsmError
from htsm.os_compat.processes import ENDING_SIGNALS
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
    ("The machine keeps what it hears of others' objects in its cache.", "/status ORDER#Zv82q9", "done"),
    (
        "Write to someone who does not exist, as a model might. The message waits.",
        "/send THE_CUSTOMER NOTIFY ORDER#Zv82q9 is late. We're sorry.",
        "held",
    ),
    ("To mint a name is to make it a real object.", "/mint THE_CUSTOMER", "done"),
)
_RULES = {
    "types": {"ORDER": {"key": "order_id", "fetch": "get_order"}},
    "tools": {
        "get_order": {"reads": True, "learn": {"$": "ORDER", "$.card_id": "CARD"}},
        "refund": {
            "ids": {"$.order_id": "ORDER", "$.card_id": "CARD"},
            "let": {"order": "get('ORDER', args.order_id)"},
            "rules": {
                "amount": {"if": "args.amount <= order.paid", "else": "The customer paid only {order.paid}."},
                "once": {
                    "if": "size(writes('ORDER', args.order_id)) == 0",
                    "else": "It was refunded before.",
                },
            },
        },
    },
}
_CALLS = (
    ("It invents a card.", "visa-1234", 40, "refused"),
    ("It breaks a rule.", "visa-4417", 400, "refused"),
    ("It gets it right, and only now does your function run.", "visa-4417", 40, "done"),
    ("It forgets, and tries again.", "visa-4417", 40, "refused"),
)


def configure(parser: ArgumentParser) -> None:
    add_model(parser)


def run(arguments: Namespace) -> int:
    # Closing the terminal must remove the folder too.
    for ending in ENDING_SIGNALS:
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="htsm-demo-", ignore_cleanup_errors=True) as folder:
        Path(folder, FILE_NAME).write_text(json.dumps(_RULES, indent=2), encoding="utf-8")
        with Machine.open(folder, journal="") as machine:
            screen = Screen()
            _show_mail(machine, screen)
            _show_gate(machine, screen)
            if sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty():
                lend_model(machine, arguments)
                screen.say(Text(f"\n# Your turn. {machine.home} is removed when you leave.", "dim"))
                screen.say(
                    Text("# Try an ID that is wrong by one character: /send ORDER#Zv82q8 CANCEL", "dim")
                )
                screen.say(
                    Text("# /calls lists the gate's verdicts, /help the commands, and Ctrl-D leaves.", "dim")
                )
                interact(machine, machine)
    return 0


def _show_mail(machine: Machine, screen: Screen) -> None:
    def show_file(caption: str, path: Path) -> None:
        screen.say(Text(f"# {caption}", "dim"))
        screen.say(styled(textwrap.indent(path.read_text(encoding="utf-8").rstrip(), "    ")))

    screen.say(Text("# 1. A machine is a folder, and talks through Markdown files.", "bold"))
    dropped = machine.home / "inbox" / "news.md"
    dropped.write_text(_MESSAGE, encoding="utf-8")
    show_file("A message is dropped into inbox/, with news of an order:", dropped)
    machine.tick()
    for caption, line, expected in _TOUR:
        screen.say(Text(f"# {caption}", "dim"))
        screen.say(Text(f"htsm> {line}", "bold"))
        result = machine.parse_input(line)
        if result.outcome != expected:
            raise HtsmError(f"The demo cannot go on. {result.text}", result.code)
        screen.result(result)
    for sent in (machine.home / "outbox").glob("*.md"):
        show_file("The held message has gone out, as htsm compiled it:", sent)


def _show_gate(machine: Machine, screen: Screen) -> None:
    def get_order(order_id: str) -> dict[str, Any]:
        return {"order_id": order_id, "card_id": "visa-4417", "paid": 40}

    def refund(order_id: str, card_id: str, amount: int) -> str:
        return f"Refunded {amount} to {card_id}."

    screen.say(
        Text("\n# 2. The gate stands between a model and your own tools, here get_order and refund.", "bold")
    )
    screen.say(Text("# Order W101 cost 40, and was paid with visa-4417. A script plays the model.", "dim"))
    gate = machine.gate([get_order, refund], thread="chat-17")
    for caption, card, amount, expected in _CALLS:
        screen.say(Text(f"# {caption}", "dim"))
        screen.say(Text(f'model> refund(order_id="W101", card_id="{card}", amount={amount})', "bold"))
        result = gate.call("refund", {"order_id": "W101", "card_id": card, "amount": amount})
        if result.outcome != expected:
            raise HtsmError(f"The demo cannot go on. {result.text}", result.code)
        screen.say(styled(result.text, result.outcome))
