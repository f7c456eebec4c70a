"""However a doubt ends as done, it ends for every run of the write, and whoever might try again is told."""

import uuid

from pydantic import BaseModel, Field

from htsm.gate.pauses import key_of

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
    desk = make_machine({"tools": {"pay": {"idempotent": True, "repeatable": True}}})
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


def test_the_key_of_a_retry_in_another_thread_never_pays(make_machine):
    desk = make_machine({"tools": {"pay": {}}})
    ledger, pay = bank(TimeoutError)
    first, second = (desk.gate([pay], thread=name, principal="mia") for name in "ab")
    n = first.call("pay", PAY, key="1").n
    assert second.call("pay", PAY, key="2").code == "outcome_unknown" and desk.resolve(n, "happened").ok
    assert "did happen" in second.call("pay", PAY, key="3").text
    desk.approve(second.call("pay", PAY, key="4").n)
    assert second.call("pay", PAY, key="4").ok
    assert second.call("pay", PAY, key="2").code == "approval" and len(ledger) == 2


def test_a_write_that_did_not_happen_runs_once_for_it_and_its_retry(make_machine):
    desk = make_machine({"tools": {"pay": {}}})
    _, pay = bank(TimeoutError)
    gate = desk.gate([pay], thread="chat")
    n, same = (gate.call("pay", PAY, key=key).n for key in "12")
    assert n == same and desk.resolve(n, "failed").ok
    replays = [gate.call("pay", PAY, key=key) for key in "12"]
    assert [each.code for each in replays] == [None, "approval"]


def test_an_approval_from_before_a_like_write_was_found_done_is_asked_for_again(make_machine):
    desk = make_machine({"tools": {"pay": {"approval": True}}})
    ledger, pay = bank(TimeoutError)
    gates = [desk.gate({"pay": lambda: pay(Payment(amount=5))}, thread=it, principal="mia") for it in "ab"]
    assert all(desk.approve(gate.call("pay", {}).n).ok for gate in gates)
    desk.resolve(gates[0].call("pay", {}).n, "happened")
    assert [gates[1].call("pay", {}).code for _ in range(2)] == ["busy", "approval"]
    assert "did happen" in desk.pending().pending[0].detail and len(ledger) == 1


def test_the_retry_of_an_edited_write_that_ended_in_an_error_is_in_doubt(make_machine):
    desk = make_machine({"tools": {"pay": {"idempotent": True, "approval": True}}})
    gate = desk.gate({"pay": lambda amount: {"error": "no receipt"}}, thread="chat")
    desk.approve(gate.call("pay", {"amount": 200}).n, set={"amount": 150})
    assert [gate.call("pay", {"amount": 200}).code for _ in range(2)] == ["tool_error", "outcome_unknown"]


def test_a_stopped_retry_does_not_take_a_reused_key_from_the_write_that_ran(make_machine):
    desk = make_machine({"tools": {"pay": {}}})
    ledger, pay = bank("Paid.", TimeoutError)
    gate, other = desk.gate([pay], thread="chat"), {"it": {"amount": 50}}
    assert gate.call("pay", other, key="1").ok
    n = gate.call("pay", PAY, key="2").n
    assert gate.call("pay", PAY, key="1").code == "outcome_unknown" and desk.resolve(n, "happened").ok
    assert gate.call("pay", other, key="1").repeated
    assert "did happen" in gate.call("pay", PAY, key="1").text and len(ledger) == 2


def test_an_idempotent_write_that_is_found_done_counts_once_though_it_is_retried(make_machine):
    cap = {"tools": ["pay"], "sum": "args.amount", "max": 100}
    desk, endings = (
        make_machine({"tools": {"pay": {"idempotent": True}}, "limits": {"all": cap}}),
        [TimeoutError],
    )

    def pay(amount: int):
        if endings:
            raise endings.pop()

    gate = desk.gate([pay], thread="chat")
    assert desk.resolve(gate.call("pay", {"amount": 40}).n, "happened").ok
    assert "did happen" in gate.call("pay", {"amount": 40}).text and gate.call("pay", {"amount": 60}).ok


def test_an_equal_call_of_the_same_response_does_not_get_the_first_ones_generated_key(make_machine):
    desk = make_machine({"tools": {"pay": {"idempotent": True, "repeatable": True}}})
    ledger, pay = bank(TimeoutError)
    gate = desk.gate([pay], thread="chat")
    keys = [key_of(id, 0, response) for id, response in ("a1", "b1", "c2", "d2")]
    assert [gate.call("pay", PAY, key=key).code for key in keys] == ["outcome_unknown"] * 2 + [None] * 2
    assert len(ledger) == 2
