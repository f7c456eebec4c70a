"""However a doubt ends as done, it ends for every run of the write, and whoever might try again is told."""

import uuid

from pydantic import BaseModel, Field

PAY = {"it": {"amount": 200}}


class Payment(BaseModel):
    amount: int
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)


def bank(*endings):
    ledger, left = {}, list(endings)

    def pay(it: Payment):
        ledger[it.key] = it.amount
        ending = left.pop(0) if left else "Paid."
        if ending is TimeoutError:
            raise ending
        return ending

    return ledger, pay


def test_finding_one_run_done_settles_the_others(make_machine):
    cap = {"tools": ["pay"], "sum": "args.it.amount", "max": 400}
    desk = make_machine({"tools": {"pay": {"idempotent": True}}, "limits": {"all": cap}})
    ledger, pay = bank(TimeoutError, {"error": "duplicate request"})
    gate = desk.gate([pay], thread="chat")
    n = gate.call("pay", PAY).n
    assert gate.call("pay", PAY).code == "tool_error" and desk.resolve(n, "happened").ok
    assert "did happen" in gate.call("pay", PAY).text
    desk.approve(gate.call("pay", PAY).n)
    assert gate.call("pay", PAY).ok and [*ledger.values()] == [200, 200]


def test_a_second_run_that_succeeds_is_news_to_the_persons_other_threads(make_machine):
    desk = make_machine({"tools": {"pay": {"idempotent": True}}})
    ledger, pay = bank(TimeoutError)
    first, second = (desk.gate([pay], thread=name, principal="mia") for name in "ab")
    assert [gate.call("pay", PAY).code for gate in (first, second, first)] == ["outcome_unknown"] * 2 + [None]
    assert "did happen" in second.call("pay", PAY).text and len(ledger) == 1
    assert first.call("pay", PAY).ok


def test_a_thread_that_the_doubt_stopped_is_told_though_nobody_has_a_principal(make_machine):
    desk = make_machine({"tools": {"pay": {}}})
    ledger, pay = bank(TimeoutError)
    first, restarted = (desk.gate([pay], thread=name) for name in "ab")
    n = first.call("pay", PAY).n
    assert restarted.call("pay", PAY).code == "outcome_unknown" and desk.resolve(n, "happened").ok
    assert "did happen" in restarted.call("pay", PAY).text and len(ledger) == 1


def test_an_approval_kept_for_a_retry_ends_when_another_thread_makes_it(make_machine):
    runs = []

    def set_plan(name: str):
        runs.append(name)
        if len(runs) == 1:
            raise TimeoutError

    desk = make_machine({"tools": {"set_plan": {"idempotent": True, "approval": True}}})
    gates = [desk.gate([set_plan], thread=name, principal="mia") for name in "ab"]
    for gate in gates:
        desk.approve(gate.call("set_plan", {"name": "gold"}).n)
        gate.call("set_plan", {"name": "gold"})
    assert gates[0].call("set_plan", {"name": "gold"}).code == "approval" and len(runs) == 2


def test_an_edited_write_is_not_called_safe_to_repeat_and_is_told_once_found_done(make_machine):
    def pay(amount: int):
        raise TimeoutError

    desk = make_machine({"tools": {"pay": {"idempotent": True, "approval": True}}})
    gate = desk.gate([pay], thread="chat")
    desk.approve(gate.call("pay", {"amount": 200}).n, set={"amount": 50})
    unknown = gate.call("pay", {"amount": 200})
    assert "Do not repeat it" in unknown.text and desk.resolve(unknown.n, "happened").ok
    assert "pay(amount=50), whose outcome was unknown" in gate.call("pay", {"amount": 200}).text
