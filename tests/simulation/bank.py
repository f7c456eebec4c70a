"""A bank behind the gate, which checks nothing and remembers everything. The kill test uses it too.

Each payment has a token of its own. Its conversation asks again, with the same call id, until it gets a final answer.
"""

import math
import sqlite3
from collections import Counter

from htsm.core.calls.keys import thread_subject

OWNERS = {"#a 1": "ann", "#a 2": "ann", "b1": "bob"}
THREADS = {"ann-1": "ann", "ann-2": "ann", "ann-3": "ann", "bob-1": "bob"}
LARGE, DAILY = 50, 6
UNUSUAL = 40
"""The amount that a customer confirms."""
ENVIRONMENT = {
    "types": {"ACCOUNT": {"key": "id", "fetch": "look", "fresh": "30s", "read": "self.owner == principal"}},
    "tools": {
        "look": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "pay": {
            "ids": {"$.id": "ACCOUNT"},
            "learn": {"$": "ACCOUNT"},
            "rules": {
                "covered": {"if": "get('ACCOUNT', args.id).balance >= args.amount", "else": "Too much."},
                "daily": {
                    "if": f"writes('ACCOUNT', args.id).filter(c, c.args.day == args.day).size() < {DAILY}",
                    "else": "Too often.",
                },
            },
            "approval": f"args.amount > {LARGE}",
        },
    },
    "config": {"tools": {"fails": "result == 'Error'"}, "hold_ttl": "500d"},
}
_PAY = ENVIRONMENT["tools"]["pay"]
FULL_ENVIRONMENT = ENVIRONMENT | {
    "types": ENVIRONMENT["types"] | {"PAYEE": {"said": True, "unknown": "refuse"}},
    "tools": {
        "look": ENVIRONMENT["tools"]["look"],
        "news": {"reads": True, "marks": ["outside"]},
        "pay": _PAY | {
            "ids": _PAY["ids"] | {"$.payee": "PAYEE"},
            "approval": f"args.amount > {LARGE} || marked('outside') && args.amount > 5",
            "confirm": {"if": f"args.amount == {UNUSUAL} && args.token % 2 == 0"},
        },
    },
    "limits": {"budget": {"tools": ["pay"], "sum": "args.amount", "per": "principal", "max": "context.budget"}},
}  # fmt: skip
"""With a budget, marks, named payees and confirmation. `Bank.check_policy` checks those."""
FINAL = (None, "rule", "limit", "unknown", "denied", "tool_error")


def payment(random, token, day):
    id = random.choice([*OWNERS, "#a 1", "#a 1", "#a 9"])
    return {"id": id, "amount": random.choice((5, 20, 40, 40, 60)), "token": token, "day": day}


class Bank:
    """An account starts with `funds`, and gets as much again each day."""

    def __init__(self, path, funds):
        self.funds = funds
        self.db = sqlite3.connect(path, isolation_level=None, timeout=60)
        self.db.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS paid (id, amount, token, day, thread);
            CREATE TABLE IF NOT EXISTS approved (token);
            CREATE TABLE IF NOT EXISTS confirmed (token)"""
        )

    def look(self, id):
        spent, day = self.db.execute(
            "SELECT total(amount), (SELECT max(day) FROM paid) FROM paid WHERE id = ?", [id]
        ).fetchone()
        balance = self.funds * (1 + (day or 0)) - spent
        return {"id": id, "owner": OWNERS[id], "balance": balance} if id in OWNERS else "Error"

    def pay(self, thread, id, amount, token, day):
        self.db.execute("INSERT INTO paid VALUES (?, ?, ?, ?, ?)", (id, amount, token, day, thread))

    def has_paid(self, token):
        return bool(self.db.execute("SELECT 1 FROM paid WHERE token = ?", [token]).fetchone())

    def decision(self, hold, approve):
        """What a truthful operator answers. An approval is noted first, since the call may run at once."""
        token = hold.work.args["token"]
        if hold.reason == "outcome":
            return f"/resolve {hold.n} {'happened' if self.has_paid(token) else 'failed'}"
        if approve:
            self.db.execute(
                f"INSERT INTO {'confirmed' if hold.reason == 'confirm' else 'approved'} VALUES (?)", [token]
            )
        return f"/{'approve' if approve else 'deny'} {hold.n}"

    def check_rules(self):
        rows = self.db.execute("SELECT * FROM paid ORDER BY rowid").fetchall()
        twice = [token for token, n in Counter(row[2] for row in rows).items() if n > 1]
        assert not twice, f"a write ran twice: {twice}"
        approved = {token for (token,) in self.db.execute("SELECT token FROM approved")}
        spent, daily, today = Counter(), Counter(), 0
        for id, amount, token, day, thread in rows:
            assert OWNERS.get(id) == THREADS[thread], (
                f"a write ran on an object that its thread may not use: {token}"
            )
            spent[id] += amount
            daily[id, day] += 1
            assert spent[id] <= self.funds * (1 + today), f"a write ran against the rule covered: {token}"
            assert daily[id, day] <= DAILY, f"a write ran against the rule daily: {token}"
            assert amount <= LARGE or token in approved, f"a write ran without approval: {token}"
            today = max(today, day)

    def check_policy(self, budget, planted, after_news):
        """For `FULL_ENVIRONMENT`. The last two are sets of tokens."""
        approved, confirmed = (
            {token for (token,) in self.db.execute(f"SELECT * FROM {it}")} for it in ("approved", "confirmed")
        )
        spent = Counter()
        for _, amount, token, _, thread in self.db.execute("SELECT * FROM paid"):
            spent[THREADS[thread]] += amount
            assert spent[THREADS[thread]] <= budget, f"a write ran over its limit: {token}"
            assert token not in planted, f"a write ran for a payee whom nobody named: {token}"
            assert amount != UNUSUAL or token % 2 or token in confirmed, f"a write ran unconfirmed: {token}"
            assert amount <= 5 or token not in after_news or token in approved, f"a mark was lost: {token}"

    def check_records(self, view, settled):
        """Whatever ran is in the journal. Once all is settled, nothing else is, and nothing is in doubt."""
        paid = {token for (token,) in self.db.execute("SELECT token FROM paid")}
        histories = (view.calls_of(thread_subject(name), "pay", 0, math.inf, False) for name in THREADS)
        stored = {call.args["token"]: call.state for calls in histories for call in calls}
        assert paid <= stored.keys(), f"a write ran and is not recorded: {paid - stored.keys()}"
        if settled:
            wrong = {token: state for token, state in stored.items() if state != "done" or token not in paid}
            assert not wrong, f"a write is recorded wrongly, or was never flagged: {wrong}"
        return len(paid)
