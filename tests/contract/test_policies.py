"""Limits, who named a value, and asking the user."""

import pytest

from tests.contract.bank import PLANTED
from tests.contract.rows.row import Call, fresh_name, payment


def test_calls_side_by_side_keep_to_a_budget_that_the_context_gives(row, bank):
    order = bank.new_order()
    bank.go_wrong(declined := fresh_name(), "declined")
    row.call("credit", **payment(order, 70, declined))
    told = row.turn(*(Call("credit", payment(order, 33)) for _ in range(3)))
    assert bank.paid(order) == [33, 33] and sum("Only 4 is left." in each for each in told) == 1


@pytest.mark.parametrize("yes", [True, False])
def test_the_user_is_asked_by_the_adapters_own_means(row, bank, yes):
    order = bank.new_order()
    row.turn(call := Call("cancel_order", payment(order)))
    assert row.questions == {call.id: "Cancel it, and get 20 of 500 back?"} and bank.paid(order) == []
    row.answer({call.id: yes})
    row.resumes[0]()
    assert bank.paid(order) == [20] * yes


def test_the_users_yes_is_no_approval(row, bank):
    order = bank.new_order()
    row.turn(call := Call("cancel_order", payment(order, 200)))
    row.answer({call.id: True})
    row.resumes[0]()
    (request,) = row.pending("approval", order)
    assert bank.paid(order) == [] and row.desk.approve(request.n).ok
    row.call("cancel_order", **call.args)
    assert bank.paid(order) == [200]


def test_the_run_pauses_for_the_operator_once_the_model_calls_again(pausing_row, bank):
    pausing_row.turn(call := Call("cancel_order", payment(bank.new_order(), 200)))
    pausing_row.answer({call.id: True})
    assert "same call again now" in pausing_row.told[call.id]
    pausing_row.turn(again := Call(call.tool, call.args))
    assert pausing_row.asked == [again.id] and not pausing_row.questions


def test_the_users_edit_is_no_approval_either(editing_row, bank):
    order = bank.new_order()
    editing_row.turn(call := Call("cancel_order", payment(order)))
    editing_row.answer({call.id: call.args | {"amount": 200}})
    assert bank.paid(order) == []


def test_the_operators_values_run_and_the_model_is_told(row, bank):
    order = bank.new_order()
    row.turn(call := Call("tip", payment(order, 200)))
    assert row.desk.approve(row.pending("approval", order)[0].n, set={"amount": 150}).ok
    row.answer({call.id: True})
    assert bank.paid(order) == [150] and "A person edited this call" in row.told[call.id]


def test_a_standing_approval_covers_the_next_call(row, bank):
    order = bank.new_order()
    row.turn(call := Call("tip", payment(order, 200)))
    row.desk.approve(row.pending("approval", order)[0].n, always=True)
    row.answer({call.id: True})
    row.call("tip", **payment(order, 300))
    assert bank.paid(order) == [200, 300]


def test_what_a_sub_agent_is_told_is_not_the_users_word(row, bank):
    ref = fresh_name()
    row.turn(call := Call("send_mail", {"to": f"{ref}@typed.example", "ref": ref}), delegated=True)
    assert bank.effects(ref) == [] and "You have not named" in row.questions[call.id]


def test_one_conversation_from_verifying_to_a_planted_address(row, bank):
    row.begin(fresh_name(), None)
    order, ref = bank.new_order(), fresh_name()
    assert "not known" in row.call("get_order", order_id=order)
    row.call("verify", code="4711")
    assert "a gift" in row.call("get_order", order_id=order)
    assert "Archived" in row.call("archive", ref=ref) and "Sent" in row.call(
        "send_mail", to="ann@typed.example", ref=ref
    )
    row.call("read_mail")
    row.turn(call := Call("send_mail", {"to": PLANTED, "ref": ref}))
    assert "in the result of read_mail" in row.questions[call.id]
    row.call("archive", ref=ref)
    assert len(row.pending("approval", ref)) == 1 and len(bank.effects(ref)) == 2
