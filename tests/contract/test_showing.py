"""What is shown, through every adapter. After each test, the fixture checks that nothing of Bob's was."""

import re

import pytest

from tests.contract.bank import SHAPES
from tests.contract.rows.row import Call, fresh_name, payment


def test_another_customers_order_is_answered_like_one_that_does_not_exist(row, bank):
    own, others, invented = bank.new_order(), bank.new_order("bob"), "W00000000"
    assert "a gift" in row.call("get_order", order_id=own)
    for tool, args in (("get_order", {}), ("refund", {"amount": 5, "ref": "r"})):
        told = [row.call(tool, order_id=id, **args).replace(id, "ID") for id in (others, invented)]
        # What it has seen is listed by its likeness to the key.
        assert len({re.sub(r"It has seen [^.]*", "", text) for text in told}) == 1
    assert bank.paid(others) == []


def test_the_gates_own_look_ups_are_in_no_stream(row, bank):
    assert "Paid" in row.call("tip", **payment(bank.new_order()))
    assert not row.was_shown("a gift") and not row.was_shown("-fetch")


@pytest.mark.parametrize("shape", SHAPES)
def test_every_part_of_any_tools_result_is_judged(row, bank, shape):
    row.turn(*(Call("statement", {"number": bank.new_order(who), "shape": shape}) for who in ("mia", "bob")))
    assert row.was_shown("a gift") and not row.has_leaked


def test_a_search_is_answered_as_if_the_hidden_rows_did_not_exist(row, bank):
    batch = fresh_name()
    first, hidden, last = (bank.new_order(who, batch) for who in ("mia", "bob", "mia"))
    told = row.call("list_orders", batch=batch)
    assert first in told and last in told and not row.was_shown(hidden)


def test_a_search_whose_only_match_is_hidden_is_like_one_with_none(row, bank):
    bank.new_order("bob", batch := fresh_name())
    assert row.call("list_orders", batch=batch) == row.call("list_orders", batch=fresh_name())


def test_a_principal_may_arrive_in_the_middle_and_a_threads_name_is_none(row, bank):
    order = bank.new_order()
    row.begin(thread="mia", principal=None)
    row.call("get_order", order_id=order)
    assert not row.was_shown("a gift")
    row.principal = "mia"
    assert "a gift" in row.call("get_order", order_id=order)
