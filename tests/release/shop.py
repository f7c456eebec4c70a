"""A shop behind the gate, whose machine is left with a tool call in every state."""

import asyncio
import contextlib
import subprocess
import sys
import time
from pathlib import Path

from htsm import FakeClock, Machine
from tests.release.story import START
from tests.support import ROOT, htsm, write_environment

_ONCE = {"if": "size(writes('ORDER', args.order_id)) == 0", "else": "It was refunded before."}
ENVIRONMENT = {
    "id": "MACHINE#shop",
    "types": {"ORDER": {"key": "order_id", "fetch": "get_order", "read": "self.user_id == principal"}},
    "tools": {
        "get_order": {"reads": True, "learn": {"$": "ORDER", "$.card_id": "CARD"}},
        "refund": {
            "ids": {"$.order_id": "ORDER"},
            "rules": {
                "amount": {"if": "args.amount <= get('ORDER', args.order_id).paid", "else": "Too much."},
                "once": _ONCE,
            },
            "approval": "args.amount > 100",
        },
        "set_pin": {
            "ids": {"$.card_id": "CARD"},
            "secret": ["pin"],
            "rules": {"once": {"if": "size(writes('CARD', args.card_id)) == 0", "else": "It has a PIN."}},
        },
        "invoice": {
            "ids": {"$.order_id": "ORDER"},
            "rules": {"one": {"if": "!calls.exists(c, c.tool == 'invoice')", "else": "One in a chat."}},
        },
    },
    "config": {"hold_ttl": "500d", "tools": {"size_limit": 400}},
}
PIN = "731904"
PAID, PAID_TOO, INVOICED, WAITING, APPROVED = "#W23", "Ab-7", "#w24", "#W30", "Cd-8"
DENIED, PAUSED, UNKNOWN, KILLED, UNTOUCHED, BOBS = "#W32", "#W33", "Ef-9", "#W35", "#W36", "#W77"


class Shop:
    """The tools, and their own record of what they did."""

    def __init__(self):
        self.done = []
        self.after_refund = lambda: None
        self.tools = [self.get_order, self.refund, self.set_pin, self.invoice]

    def get_order(self, order_id: str) -> dict:
        user = "bob" if order_id == BOBS else "mia"
        return {"order_id": order_id, "user_id": user, "card_id": f"Card-{user}", "paid": 250}

    def refund(self, order_id: str, amount: int) -> str:
        self.done.append((order_id, amount))
        self.after_refund()
        return f"Refunded {amount} for {order_id}."

    def set_pin(self, card_id: str, pin: str) -> str:
        self.done.append((card_id, pin))
        return f"The PIN is now {pin}."

    def invoice(self, order_id: str) -> dict:
        self.done.append((order_id, "invoice"))
        return {"lines": [f"Line {n} of the invoice" for n in range(100)]}

    def refunds(self, desk, order, amount, key=None, thread="chat-17", principal=None):
        gate = desk.gate(self.tools, thread=thread, principal=principal)
        return gate.call("refund", {"order_id": order, "amount": amount}, key=key)


def run_agent(desk, shop, history=None, approved=None):
    """Pydantic AI asks for a large refund, or goes on from `history` with a person's answer. Returns its messages."""
    import pydantic_ai as ai
    from pydantic_ai.models.function import FunctionModel

    from htsm.integrations.pydantic_ai import GatedToolset

    def model(messages, _):
        call = ai.ToolCallPart("refund", {"order_id": PAUSED, "amount": 200}, "call_paused")
        return ai.ModelResponse([call if len(messages) == 1 else ai.TextPart("Bye")])

    tools = GatedToolset(ai.FunctionToolset(shop.tools), desk, thread="agent-1", principal="mia")
    agent = ai.Agent(FunctionModel(model), toolsets=[tools], output_type=[str, ai.DeferredToolRequests])
    if history is None:
        return asyncio.run(agent.run("Refund my order.")).all_messages_json()
    run = agent.run(
        message_history=ai.ModelMessagesTypeAdapter.validate_json(history),
        deferred_tool_results=ai.DeferredToolResults(approvals={"call_paused": approved}),
    )
    return asyncio.run(run).all_messages_json()


def _time_out():
    raise TimeoutError("The bank did not answer.")


def _calls(desk, shop):
    gate = desk.gate(shop.tools, thread="chat-17", principal="mia")
    results = [
        gate.call("get_order", {"order_id": PAID}, key="call_read"),
        desk.gate(shop.tools, thread="chat-18", principal="bob").call("get_order", {"order_id": BOBS}),
        shop.refunds(desk, PAID, 40, "call_paid"),
        shop.refunds(desk, PAID_TOO, 50, "call_paid_too"),
        gate.call("set_pin", {"card_id": "Card-mia", "pin": PIN}, key="call_pin"),
        gate.call("invoice", {"order_id": INVOICED}, key="call_invoice"),
        desk.approve(shop.refunds(desk, APPROVED, 200, "call_approved").n),
        desk.deny(shop.refunds(desk, DENIED, 200, "call_denied").n, "Not this one."),
    ]
    assert all(results), results
    assert shop.refunds(desk, WAITING, 200, "call_waiting").outcome == "held"
    (desk.home.parent / "paused-run.json").write_bytes(run_agent(desk, shop))
    shop.after_refund = _time_out
    assert shop.refunds(desk, UNKNOWN, 60, "call_unknown").code == "outcome_unknown"


def _refund_until_killed(home):
    shop = Shop()
    shop.after_refund = lambda: (print("paid", flush=True), time.sleep(60))
    with Machine.open(home, clock=FakeClock(START + 60)) as desk:
        shop.refunds(desk, KILLED, 70, "call_killed")


def live(folder, pruned=False):
    home = folder / "desk"
    write_environment(home, ENVIRONMENT)
    with Machine.open(home, clock=FakeClock(START)) as desk:
        _calls(desk, Shop())
    if pruned:
        ran = htsm("prune", "--before", "2097-01-01", cwd=home)
        assert ran.returncode == 0, ran.stderr
    command = [sys.executable, "-m", __name__, home]
    with (
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process,
        contextlib.ExitStack() as end,
    ):
        end.callback(process.kill)
        assert process.stdout.readline().strip() == b"paid"


if __name__ == "__main__":
    _refund_until_killed(Path(sys.argv[1]))
