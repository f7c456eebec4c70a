"""A seeded search: a payment that needs an earlier check runs after its success, and after no mix of failures."""

import random

import pytest

FAILURES = [
    TimeoutError,
    {"error": "declined"},
    {"ok": False, "risk": 0},
    {"status": "pending", "risk": 0},
    {"success": True, "data": {"status": "failed"}, "risk": 0},
    {"id": "pi_1", "status": "requires_action"},
    "Sorry, that was not accepted.",
    "Wartung bis Mittag",
    None,
]
SUCCESS = {"ok": True, "risk": 3}
OWN = "c.tool == 'check' && c.args.user == args.user"
CONDITIONS = [
    f"calls.exists(c, {OWN})",
    f"size(calls.filter(c, {OWN})) > 0",
    f"!calls.all(c, !({OWN}))",
    f"calls.exists(c, {OWN} && c.result.risk < 50)",
    "args.user in calls.filter(c, c.tool == 'check').map(c, c.args.user)",
]


def environment(condition, use, reads):
    pay = {"rule": {"rules": {"checked": {"if": condition}}}, "approval": {"approval": f"!({condition})"}}
    limit = {"tools": ["pay"], "per": "thread", "sum": "args.amount", "max": f"{condition} ? 100 : 1"}
    tools = {"check": {"reads": reads}, "pay": pay.get(use, {})}
    return {"tools": tools, "limits": {"cap": limit} if use == "limit" else {}}


@pytest.mark.parametrize("reads", [True, False])
@pytest.mark.parametrize("use", ["rule", "approval", "limit"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_only_a_success_lets_a_payment_through(desk_with, condition, use, reads):
    desk, draw = desk_with(environment(condition, use, reads)), random.Random(f"{condition}{use}{reads}")

    def check(user, way):
        if answer is TimeoutError:
            raise TimeoutError
        return answer

    for n in range(8):
        gate = desk.gate(
            {"check": check, "pay": lambda user, amount: "Paid."}, thread=f"t{n}", principal=f"p{n}"
        )
        steps = [(f"ann{n}", each) for each in draw.sample(FAILURES, draw.randint(1, 3))]
        steps += [(f"bob{n}", SUCCESS)] * draw.randint(0, 2)
        draw.shuffle(steps)
        for way, (user, answer) in enumerate(steps):  # noqa: B007 - `check` reads it
            gate.call("check", {"user": user, "way": f"way{way}"})
        assert not gate.call("pay", {"user": f"ann{n}", "amount": 40}).ok, steps
        for row in desk.pending().pending:
            if row.kind == "outcome":
                desk.resolve(row.n, "failed")
        answer = SUCCESS
        assert gate.call("check", {"user": f"joe{n}", "way": "new"}).ok
        assert gate.call("pay", {"user": f"joe{n}", "amount": 41}).ok, steps
