"""A pause has one answer and one outcome, however often and however differently its run is resumed."""

import pytest

from tests.contract.rows.row import Call, delegation, payment


def resume_with_each(row, call, answers):
    """From the same pause. A number is an edit to that amount. Gives what the model is told each time."""
    verdicts = [it if isinstance(it, bool) else call.args | {"amount": it} for it in answers]
    told = []
    for resume in [row.resumer({call.id: it}, is_first=not place) for place, it in enumerate(verdicts)]:
        resume()
        assert row.asked == row.pending("approval") == []
        told.append(row.told[call.id])
    return told


@pytest.mark.parametrize(
    ("answers", "paid"),
    [((300, True, True), 300), ((True, 90, False), 200), ((90, 80, 90), 90), ((False, 90, True), None)],
    ids=str,
)
def test_the_first_answer_stands_against_edits(editing_row, bank, answers, paid):
    editing_row.turn(call := Call("tip", payment(order := bank.new_order(), 200)))
    told = resume_with_each(editing_row, call, answers)
    assert bank.paid(order) == ([paid] if paid else [])
    assert all((f"Paid {paid}." if paid else "rejected") in text for text in told)


def test_a_rejection_stands_against_a_later_approval(pausing_row, bank):
    pausing_row.turn(call := Call("tip", payment(order := bank.new_order(), 200)))
    told = resume_with_each(pausing_row, call, (False, True, True))
    assert bank.paid(order) == [] and all("rejected" in text for text in told)


def test_an_edit_does_not_undo_the_operators_denial(editing_row, bank):
    editing_row.turn(call := Call("tip", payment(order := bank.new_order(), 200)))
    editing_row.desk.deny(editing_row.pending("approval")[0].n, "Fraud")
    told = resume_with_each(editing_row, call, (90, 90, True))
    assert bank.paid(order) == [] and all("Fraud" in text for text in told)


@pytest.mark.parametrize(("amount", "outcome"), [(150, "Paid 150."), (900, "At most 500.")])
def test_the_model_is_told_of_an_edit(editing_row, bank, amount, outcome):
    editing_row.turn(call := Call("tip", payment(bank.new_order(), 200)))
    (told,) = resume_with_each(editing_row, call, [amount])
    assert outcome in told and "A person edited this call" in told and f"amount={amount}" in told


@pytest.mark.parametrize("delegated", [False, True])
def test_a_rejection_withdraws_the_request_of_an_abandoned_pause(pausing_row, bank, delegated):
    row, args = pausing_row, payment(order := bank.new_order(), 200)
    row.turn(abandoned := Call("tip", args), delegated=delegated)
    approve_abandoned = row.resumer({abandoned.id: True}, is_first=False)
    row.turn(again := Call("tip", args), delegated=delegated)
    approve_rejected = row.resumer({again.id: True}, is_first=False)
    row.answer({again.id: False})
    approve_abandoned()
    approve_rejected()
    assert bank.paid(order) == row.pending("approval") == []


def test_a_sub_agent_that_is_resumed_twice_ends_both_times(pausing_row, bank):
    pausing_row.turn(call := Call("tip", payment(order := bank.new_order(), 200)), delegated=True)
    pausing_row.answer({call.id: True})
    pausing_row.resumes[0]()
    assert pausing_row.asked == [] and bank.paid(order) == [200]


def test_two_runs_of_a_sub_agent_may_use_one_id_for_equal_writes(pausing_row, bank):
    call = Call("tip", payment(order := bank.new_order()))
    for _ in range(2):
        pausing_row.turn(Call("delegate", delegation([call]).args))
    assert bank.paid(order) == [20, 20]


@pytest.mark.parametrize("delegated", [False, True])
@pytest.mark.parametrize("at_first", [1, 2])
def test_a_call_that_comes_again_in_a_later_turn_is_one_request(pausing_row, bank, at_first, delegated):
    row, args = pausing_row, payment(order := bank.new_order(), 200)
    row.turn(*[Call("tip", args) for _ in range(at_first)], delegated=delegated)
    approve_abandoned = row.resumer(dict.fromkeys(row.asked, True), is_first=False)
    row.turn(again := Call("tip", args), delegated=delegated)
    assert len(row.pending("approval")) == 1
    row.answer({again.id: True})
    assert bank.paid(order) == [200] and row.pending("approval") == []
    approve_abandoned()
    assert bank.paid(order) == [200]


@pytest.mark.parametrize("operator", [True, False])
def test_the_operators_answer_to_the_first_request_is_for_the_later_call(pausing_row, bank, operator):
    row, args = pausing_row, payment(order := bank.new_order(), 200)
    row.turn(Call("tip", args))
    (request,) = row.pending("approval")
    row.turn(again := Call("tip", args))
    assert (row.desk.approve(request.n) if operator else row.desk.deny(request.n)).ok
    row.answer({again.id: True})
    assert bank.paid(order) == [200] * operator and row.pending("approval") == []
