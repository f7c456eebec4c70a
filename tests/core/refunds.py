"""The refund desk that the lifecycle tests share."""

PAY = {
    "to": "MACHINE#bill01",
    "action": "PAY {self.id}",
    "fields": {"amount": "{self.amount}"},
    "narrative": "Refund for {self.customer}.",
}
APPROVE = {"on": "APPROVE", "from": "REQUESTED", "to": "APPROVED", "send": [PAY]}
REFUND = {
    "fields": {"amount": "number", "customer": "CUSTOMER", "receipt": "string"},
    "initial": "REQUESTED",
    "mint": ["operator", "model"],
    "transitions": [
        APPROVE | {"by": ["operator", "model"], "if": "self.amount <= 100"},
        APPROVE | {"approval": True},
        {"on": "PAY", "from": "APPROVED", "to": "PAID", "sets": ["receipt"]},
        {"after": "48h", "from": "REQUESTED", "to": "EXPIRED"},
    ],
}
DESK = {
    "routes": {"CUSTOMER#ann": "outbox", "MACHINE#bill01": "outbox"},
    "types": {"REFUND": REFUND},
    "config": {"model": {"send": ["CUSTOMER:NOTIFY"]}},
}


def refund(machine, amount):
    return machine.mint("NEW_REFUND", {"amount": amount, "customer": "CUSTOMER#ann"}, new=True).id
