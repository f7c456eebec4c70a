"""A desk that pays out at most 100 on an order, and asks a person about more than 70 at once."""

import contextlib

from htsm import HtsmError
from htsm.api.actor import context_of

ENVIRONMENT = {
    "id": "MACHINE#desk01",
    "types": {"ORDER": {"key": "id", "fetch": "look"}},
    "inventory": {"TASK#count": {}},
    "tools": {
        "look": {"reads": True, "learn": {"$": "ORDER"}},
        "pay": {
            "repeatable": True,
            "ids": {"$.id": "ORDER"},
            "rules": {
                "cap": {
                    "if": "sum(writes('ORDER', args.id).map(c, c.args.amount)) + args.amount <= 100",
                    "else": "Over the cap.",
                }
            },
            "approval": "args.amount > 70",
        },
    },
    "config": {"read": "all"},
}


class Till:
    def __init__(self):
        self.paid = []
        self.meanwhile = lambda: None

    def pay(self, machine, amount, id="o1", key=None):
        def pay(id, amount):
            self.meanwhile()
            self.paid.append(amount)
            return "Paid."

        gate = machine.gate({"look": lambda id: {"id": id, "total": 100}, "pay": pay}, thread="chat")
        gate.call("look", {"id": id})
        return gate.call("pay", {"id": id, "amount": amount}, key=key)


def journal_of(machine):
    return context_of(machine).runtime.journal


def count(machine, n):
    result = machine.do("TASK#count", "UPDATE", {"n": n})
    if not result.ok:
        raise HtsmError(result.text, result.code)


def counted(machine):
    return machine.status("TASK#count").fields.get("n")


def work_alone(machine):
    """After this, a replica decides without locking first."""
    for n in range(10):
        count(machine, -n)


def waiting(machine):
    return [row.kind for row in machine.pending().pending]


@contextlib.contextmanager
def silent(machine):
    """To the database, this is a frozen process: nothing renews its leases or keeps its transaction alive."""
    leases = journal_of(machine)._leases
    leases.beat = lambda: None
    try:
        yield
    finally:
        del leases.beat
