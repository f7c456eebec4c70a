"""The simulated machines: a ring in which each pays the next, by a route or through a slow courier."""

import json

from htsm.environment.definition import FILE_NAME

NAMES = ("desk", "bill", "crm")
HOLD_TTL = 6 * 3600
REFUND_TTL = 3600
AUDITOR = "AUDITOR#a1"
"""Not a machine: its mail is collected from the outbox."""


class Site:
    """A machine's folder, which outlives its processes."""

    def __init__(self, root, name, neighbours, random):
        """`neighbours` names the next machine first."""
        self.name, self.id = name, f"MACHINE#{name}"
        self.home = root / name
        self.inbox, self.outbox, self.rejected = (str(self.home / f) for f in ("inbox", "outbox", "rejected"))
        self.cards = cards_of(name)
        self.next = neighbours[0]
        self.processes = [None] * random.choice((1, 2))
        self.busy = False
        routes = {AUDITOR: "outbox"}
        for other in neighbours:
            folder = f"../{other}/inbox" if random.random() < 0.75 else "outbox"
            routes |= dict.fromkeys((f"MACHINE#{other}", *cards_of(other)), folder)
        self._environment = {
            "id": self.id,
            "routes": routes,
            "inventory": {card: {} for card in self.cards},
            "types": {"REFUND": _refund(cards_of(self.next)[0])},
            "config": {"settle": random.choice((0, "200ms")), "hold_ttl": HOLD_TTL, "concept_limit": 3}
            | {"read": "all", "hold_grace": "1m"},
        }
        self._edits = 0
        self.home.mkdir()
        self._save()

    def edit_environment(self):
        self._edits += 1
        self._environment["config"]["concept_limit"] += 1
        self._save()

    def _save(self):
        # Each edit changes the size, so that noticing it does not depend on the real clock.
        (self.home / FILE_NAME).write_text(
            json.dumps(self._environment) + " " * self._edits, encoding="utf-8"
        )


def cards_of(name):
    return f"GIFT_CARD#{name}5634", f"TALLY#{name}Qp71"


def _refund(account):
    pay = [
        {"to": account, "action": "UPDATE", "fields": {"refund": "{self.token}", "state": "{self.status}"}}
    ]
    return {
        "fields": {"amount": "number", "token": "number"},
        "initial": "REQUESTED",
        "transitions": [
            {"on": "APPROVE", "from": "REQUESTED", "to": "PAID", "if": "self.amount <= 100", "send": pay},
            {"on": "APPROVE", "from": "REQUESTED", "to": "PAID", "approval": True, "send": pay},
            {"after": REFUND_TTL, "from": "REQUESTED", "to": "EXPIRED", "send": pay},
        ],
    }
