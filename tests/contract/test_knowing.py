"""What is known, and rules that lack data, through every adapter."""

from tests.contract.rows.row import fresh_name, payment
from tests.contract.world import prune_all


def test_not_found_teaches_nothing(row, bank):
    invented = f"W{fresh_name()}"
    row.call("get_order", order_id=invented)
    assert "not known" in row.call("close_order", order_id=invented, force=False, days=1)
    assert bank.effects(invented) == []


def test_what_the_model_wrote_does_not_become_known_by_coming_back(row, bank):
    card = fresh_name()
    assert card.upper() in row.call("find_card", card_id=card)
    assert "not known" in row.call("block_card", card_id=card.upper()) and bank.effects(card.upper()) == []


def test_keys_that_differ_in_case_or_spaces_share_one_history(row, bank):
    order = bank.new_order()
    for spelling in (order, order.lower(), f" {order} "):
        row.call("refund", **payment(spelling))
    assert bank.paid(order) == [20]


def test_a_prune_lifts_no_rule(row, bank):
    row.call("refund", **payment(order := bank.new_order()))
    assert prune_all(row.desk).dropped.entries > 0
    assert "refunded before" in row.call("refund", **payment(order, 30)) and bank.paid(order) == [20]
