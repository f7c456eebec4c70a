"""Old keys are replayed among retries, errors and settlings. The bank's own records are the oracle."""

import random

import pytest

from htsm import ToolError
from htsm.core.calls import repeats

TAKES_EFFECT = {"ok": True, "late": True, "odd": True, "lost": False, "declined": False, "broken": False}


class Bank:
    def __init__(self, desk):
        self.desk, self.paid, self.runs = desk, [], []

    def call(self, key, ending="ok", amount=50, thread="a"):
        def pay(to: str, amount: int):
            self.runs.append((amount, TAKES_EFFECT[ending]))
            if TAKES_EFFECT[ending]:
                self.paid.append((thread, key, amount))
            if ending in ("late", "lost"):
                raise TimeoutError
            if ending == "declined":
                raise ToolError("declined")
            return "Paid." if ending == "ok" else {"error": "oops"}

        gate = self.desk.gate([pay], thread=thread, principal="mia")
        return gate.call("pay", {"to": "x", "amount": amount}, key=key)


@pytest.fixture
def bank_with(desk_with):
    return lambda tool=None, **more: Bank(
        desk_with({"tools": {"pay": {"repeatable": True} | (tool or {})}, **more})
    )


def test_a_stopped_retry_is_asked_about_once_a_third_key_has_paid(bank_with):
    bank = bank_with()
    n = bank.call("1", "lost").n
    assert (
        bank.call("2").code == "outcome_unknown" and bank.desk.resolve(n, "failed").ok and bank.call("3").ok
    )
    assert [bank.call(key).code for key in "12"] == ["approval"] * 2 and len(bank.paid) == 1
    assert "this would be a second write" in bank.desk.pending().pending[0].detail


def test_a_failed_call_is_not_called_done_because_an_equal_one_was(bank_with):
    bank = bank_with()
    assert bank.call("invoice-1", "declined").code == "tool_error" and bank.call("invoice-2").ok
    assert bank.desk.approve(bank.call("invoice-1").n).ok
    assert [bank.call("invoice-1").repeated for _ in range(2)] == [False, True] and len(bank.paid) == 2


def test_a_failed_call_runs_again_unasked_while_no_equal_one_has_happened_since(bank_with):
    bank = bank_with()
    assert bank.call("0").ok and not bank.call("1", "declined").ok and bank.call("2", amount=7).ok
    assert bank.call("1").ok and len(bank.paid) == 3


def test_a_reused_key_goes_back_to_its_write_when_the_next_one_fails(bank_with):
    bank = bank_with()
    assert bank.call("1").ok and bank.call("1", "declined", amount=7).code == "tool_error"
    assert bank.call("1").repeated and len(bank.paid) == 1


def test_a_reused_key_is_asked_about_while_its_next_write_is_in_doubt(bank_with):
    bank = bank_with()
    assert bank.call("1").ok and bank.call("1", "lost", amount=7).code == "outcome_unknown"
    assert bank.call("1").code == "approval" and len(bank.paid) == 1


def test_a_key_outlasts_any_number_of_failed_calls_that_reuse_it(bank_with):
    bank = bank_with()
    assert bank.call("1").ok and not any(bank.call("1", "declined", amount).ok for amount in range(30))
    assert bank.call("1").repeated


def test_a_reused_key_that_goes_back_to_an_earlier_write_is_asked_about(bank_with):
    bank = bank_with()
    assert all(bank.call("call_0", amount=amount).ok for amount in range(30))
    assert bank.call("call_0", amount=3).code == "approval" and len(bank.paid) == 30


def test_an_unused_approval_can_be_taken_back(bank_with):
    bank = bank_with({"approval": True})
    desk, n = bank.desk, bank.call("1").n
    assert not desk.revoke(n).ok and desk.approve(n).ok and f"/revoke {n}" in desk.deny(n).text
    assert desk.revoke(n).ok and bank.call("1").code == "denied" and bank.paid == []


@pytest.mark.parametrize("approval", [False, True])
def test_a_user_can_take_back_their_own_yes_until_the_call_runs(bank_with, approval):
    bank = bank_with({"confirm": {"ask": "Pay?"}, "approval": approval})
    own, other = (bank.desk.gate([], thread=name, principal="mia") for name in "ab")
    assert own.confirm(n := bank.call("1").n).ok
    assert not approval or bank.call("1").code == "approval"
    assert not other.decline(n).ok and own.decline(n).ok and bank.desk.pending().pending == []
    assert bank.call("1").code == "denied" and bank.paid == []


def test_a_standing_approval_does_not_cover_the_replay_of_a_held_call(bank_with):
    bank = bank_with({"approval": True})
    assert bank.desk.approve(bank.call("1").n, always=True).ok and bank.call("2").ok
    assert bank.call("1").code == "approval" and bank.call("3").ok and len(bank.paid) == 2


def test_an_idempotent_write_keeps_an_approval_over_a_limit_through_a_rejected_retry(bank_with):
    cap = {"tools": ["pay"], "sum": "args.amount", "max": 10, "over": "approve"}
    bank = bank_with({"idempotent": True}, limits={"all": cap})
    assert bank.desk.approve(bank.call("1").n).ok
    codes = [bank.call(key, ending).code for key, ending in (("1", "lost"), ("2", "declined"), ("3", "ok"))]
    assert codes == ["outcome_unknown", "tool_error", None]
    assert all(bank.call(key).repeated for key in "123") and bank.call("4").code == "approval"


def search(bank, seed, is_idempotent):
    """Keys are reused with other amounts."""
    chance, desk = random.Random(seed), bank.desk
    asked_at, yeses, doubts = {}, [], {}
    for _ in range(45):
        rows = desk.pending().pending
        if rows and chance.random() < 0.35:
            row = chance.choice(rows)
            amount = 50 if "amount=50" in row.summary else 70
            if row.kind == "outcome":
                desk.resolve(row.n, "happened" if doubts[amount] else "failed")
            elif chance.random() < 0.7:
                desk.approve(row.n)
                yeses.append(amount)
            else:
                desk.deny(row.n, "no")
            continue
        thread, key, amount = use = chance.choice("ab"), chance.choice("1234"), chance.choice((50, 50, 70))
        ending = chance.choice(["ok", "ok", *TAKES_EFFECT])
        since, runs, paid = asked_at.setdefault(use, len(bank.paid)), len(bank.runs), [*bank.paid]
        result = bank.call(key, ending, amount, thread)
        if len(bank.runs) > runs:
            doubts[amount] = TAKES_EFFECT[ending] or (is_idempotent and doubts.get(amount, False))
            if result.ok:
                doubts[amount] = False
            if not is_idempotent and any(each[2] == amount for each in paid[since:]):
                assert amount in yeses, f"{use} ran unasked after an equal write"
                yeses.remove(amount)
        elif result.ok:
            assert use in paid or (is_idempotent and amount in [each[2] for each in paid]), (
                f"{use} never paid"
            )


@pytest.mark.parametrize("tool", [{}, {"approval": True}, {"idempotent": True}], ids=str)
def test_no_replay_pays_again_unasked_and_none_is_called_done_that_never_paid(bank_with, tool):
    for seed in range(20):
        search(bank_with(tool), seed, "idempotent" in tool)


def test_the_search_finds_keys_that_forget_their_stopped_calls(bank_with, monkeypatch):
    monkeypatch.setattr(repeats.CallKey, "note_stopped", lambda self, by: None)
    with pytest.raises(AssertionError, match="ran unasked"):
        for seed in range(20):
            search(bank_with(), seed, False)
