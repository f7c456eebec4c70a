"""A shop with its own tools, for the tests of the gate."""

import copy
import json

from htsm import FakeClock, Machine, ToolError

ENVIRONMENT = {
    "types": {
        "ORDER": {
            "key": "order_id",
            "fetch": "get_order",
            "fresh": "30s",
            "read": "self.user_id == principal",
        },
        "CARD": {"key": "id"},
    },
    "tools": {
        "get_order": {"reads": True, "learn": {"$": "ORDER", "$.payments[*].card_id": "CARD"}},
        "search": {"reads": True, "learn": {"$[*]": "ORDER"}},
        "refund": {
            "ids": {"$.order_id": "ORDER", "$.card_id": "CARD"},
            "learn": {"$": "ORDER"},
            "let": {"order": "get('ORDER', args.order_id)", "paid": "sum(order.payments.map(p, p.amount))"},
            "rules": {
                "in_time": {
                    "if": "now - timestamp(order.delivered_at) < duration('720h')",
                    "else": "Refunds end 30 days after delivery.",
                },
                "amount": {
                    "if": "args.amount > 0 && args.amount <= paid",
                    "else": "The customer paid {paid}.",
                },
                "once": {
                    "if": "!writes('ORDER', args.order_id).exists(c, c.tool == 'refund')",
                    "else": "It was refunded before.",
                },
            },
            "approval": "args.amount > 100",
        },
    },
    "config": {"tools": {"fails": "type(result) == string && result.startsWith('Error')"}},
}
NOW = 1_894_701_600.0  # 2030-01-15T10:00:00Z


def order(order_id, user_id, card_id, amount, delivered="2030-01-10"):
    payments = [{"card_id": card_id, "amount": amount}]
    return {
        "order_id": order_id,
        "user_id": user_id,
        "delivered_at": f"{delivered}T09:00:00Z",
        "payments": payments,
    }


def refund_of(amount=40, order_id="#W23", card_id="c9"):
    return {"order_id": order_id, "card_id": card_id, "amount": amount}


def environment(change=None):
    changed = copy.deepcopy(ENVIRONMENT)
    if change:
        change(changed)
    return changed


def write_environment(home, content):
    home.mkdir(exist_ok=True)
    (home / "state-machine-environment.json").write_text(json.dumps(content), encoding="utf-8")


def open_desk(home, content=ENVIRONMENT, clock=None):
    write_environment(home, content)
    return Machine.open(home, clock=clock or FakeClock(NOW))


class Shop:
    def __init__(self):
        orders = [
            order("#W23", "mia", "c9", 250.5),
            order("#W24", "mia", "c9", 30, delivered="2029-11-01"),
            order("#W25", "mia", "c9", 80),
            order("#W77", "bob", "c2", 900),
        ]
        self.orders = {each["order_id"]: each for each in orders}
        self.ran = []
        self.during_refund = lambda: None

    def get_order(self, order_id: str) -> dict | str:
        """Look an order up."""
        self.ran.append(("get_order", order_id))
        return copy.deepcopy(self.orders.get(order_id, "Error: no such order"))

    def search(self, text: str = "") -> list:
        """Find orders."""
        return [{"order_id": id} for id in self.orders if text in id]

    def refund(self, order_id: str, card_id: str, amount: float) -> dict:
        """Pay money back."""
        if amount == 13:
            raise ToolError("the bank refuses 13")
        self.ran.append(("refund", order_id, amount))
        self.during_refund()
        self.orders[order_id]["refunded"] = amount
        return copy.deepcopy(self.orders[order_id])

    @property
    def tools(self):
        return [self.get_order, self.search, self.refund]

    @property
    def refunds(self):
        return [call[1:] for call in self.ran if call[0] == "refund"]

    @property
    def look_ups(self):
        return [call[1] for call in self.ran if call[0] == "get_order"]
