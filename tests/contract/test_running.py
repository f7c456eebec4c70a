"""What runs is what was judged and approved, through every adapter."""

import pytest

from tests.contract.rows.row import Call, fresh_name, payment

directly_and_in_a_sub_agent = pytest.mark.parametrize(
    "delegated", [False, True], ids=["directly", "sub-agent"]
)


def answer_all(row, verdicts):
    """Gives the ids of the calls that were asked about, in order."""
    asked = []
    while row.asked and len(asked) <= len(verdicts):
        asked += row.asked
        row.answer({id: verdicts[id] for id in row.asked})
    return asked


def test_a_broken_rule_is_told_and_nothing_runs(row, bank):
    assert "At most 500." in row.call("refund", **payment(order := bank.new_order(), 900))
    assert bank.paid(order) == row.asked == []


def test_text_is_never_text_to_a_rule_and_a_boolean_to_the_tool(row, bank):
    order = bank.new_order()
    for force in ("true", 1, True):
        row.call("close_order", order_id=order, force=force, days=1)
    assert bank.effects(order) == row.pending("outcome") == []


def test_the_tool_gets_the_types_that_it_declares(row, bank):
    row.call("close_order", order_id=(order := bank.new_order()), force=False, days=12.0)
    assert bank.paid(order) == ["(False, 12)"]


def test_arguments_that_do_not_fit_never_begin(row, bank):
    args = payment(order := bank.new_order())
    assert "amount" in row.call("refund", **args | {"amount": "much"})
    assert "Paid 20." in row.call("refund", **args) and bank.paid(order) == [20]


@directly_and_in_a_sub_agent
@pytest.mark.parametrize("verdicts", [(True, False), (False, True), (True, True)], ids=str)
def test_each_answer_goes_to_the_request_that_was_shown(row, bank, verdicts, delegated):
    orders = [bank.new_order() for _ in range(3)]
    *held, small = calls = [Call("tip", payment(*pair)) for pair in zip(orders, (200, 300, 5), strict=True)]
    row.turn(*calls, delegated=delegated)
    assert [bank.paid(order) for order in orders[:2]] == [[], []]
    by_id = {call.id: verdict for call, verdict in zip(held, verdicts, strict=True)}
    assert sorted(answer_all(row, by_id)) == sorted(by_id)
    expected = [[200] * verdicts[0], [300] * verdicts[1], [5]]
    assert [bank.paid(order) for order in orders] == expected and "Paid 5." in row.told[small.id]
    assert all(("Paid" if verdict else "rejected") in row.told[id] for id, verdict in by_id.items())
    assert row.pending("approval") == row.pending("outcome") == []
    for resume in row.resumes:
        resume()
    assert [bank.paid(order) for order in orders] == expected


@pytest.mark.parametrize("verdicts", [(True, False), (False, True), (True, True), (False, False)], ids=str)
def test_equal_calls_in_one_turn_each_get_their_own_answer(pausing_row, bank, verdicts):
    row, args = pausing_row, payment(order := bank.new_order(), 200)
    calls = [Call("tip", args), Call("tip", args)]
    by_id = {call.id: verdict for call, verdict in zip(calls, verdicts, strict=True)}
    row.turn(*calls)
    assert sorted(answer_all(row, by_id)) == sorted(by_id)
    assert bank.paid(order) == [200] * sum(verdicts) and row.pending("approval") == []
    assert {id: "Paid" in row.told[id] for id in by_id} == by_id


@pytest.mark.parametrize(("operator", "person"), [(True, True), (True, False), (False, True)])
def test_a_no_in_either_place_outweighs_a_yes_in_the_other(pausing_row, bank, operator, person):
    row, call = pausing_row, Call("tip", payment(order := bank.new_order(), 200))
    row.turn(call)
    (request,) = row.pending("approval")
    assert (row.desk.approve(request.n) if operator else row.desk.deny(request.n)).ok
    row.answer({call.id: person})
    assert row.asked == []
    row.resumes[0]()
    row.call("tip", **call.args)
    assert bank.paid(order) == [200] * (operator and person)


def test_an_approval_is_for_one_run_of_one_call(row, bank):
    call = Call("tip", payment(order := bank.new_order(), 200))
    row.turn(call)
    row.answer({call.id: True})
    again = Call("tip", call.args)
    row.turn(again)
    assert row.asked == [again.id] and bank.paid(order) == [200]


def test_an_approved_call_runs_with_the_value_that_was_shown_though_validation_makes_a_new_one(row, bank):
    call = Call("issue_slip", {"slip": (name := fresh_name())})
    row.turn(call)
    (request,) = row.pending("approval")
    row.answer({call.id: True})
    (number,) = bank.paid(name)
    # A server validates for itself, after the gate.
    assert row.asked == [] and (number in request.detail or f'"{name}")' in request.detail)
