"""A call that has paused inside its sub-agent, and is stopped when the run resumes, leaves nothing open."""

import json

import pytest

from htsm import Machine
from tests.contract.bank import ENVIRONMENT
from tests.contract.rows import ROWS
from tests.contract.rows.row import Call, delegation, payment


@pytest.fixture
def order(bank):
    return bank.new_order()


@pytest.fixture(
    params=[it for it in ROWS if it.pauses and "Mcp" not in it.__name__], ids=lambda it: it.__name__
)
def strict_row(request, world, order, tmp_path):
    """It delegates only while the order has had no tip."""
    rules = {
        "once": {"if": f"!writes('ORDER', '{order}').exists(w, w.tool == 'tip')", "else": "Handled before."}
    }
    environment = ENVIRONMENT | {"tools": ENVIRONMENT["tools"] | {"delegate": {"rules": rules}}}
    (tmp_path / "state-machine-environment.json").write_text(json.dumps(environment), encoding="utf-8")
    with Machine.open(tmp_path) as desk:
        yield request.param(world, desk)


@pytest.mark.parametrize(("operator", "person"), [(False, True), (True, True), (True, False)])
def test_a_parent_that_is_refused_on_resuming_withdraws_what_is_inside_it(
    strict_row, bank, order, operator, person
):
    row, held = strict_row, Call("tip", payment(order, 200))
    row.turn(held, delegated=True)
    (request,) = row.pending("approval")
    other = row.desk.gate(bank.tools(lambda *_: None), thread="other", principal="mia")
    assert other.call("tip", payment(order, 5)).ok
    assert not operator or row.desk.approve(request.n).ok
    row.answer({held.id: person})
    assert row.asked == row.pending("approval") == []
    assert row.was_shown("Handled before. This call had begun before it paused, so part of it may have run.")
    row.call("tip", **held.args)
    assert bank.paid(order) == [5]


def test_a_parent_that_is_refused_at_first_is_not_said_to_have_begun(strict_row, order):
    strict_row.call("tip", **payment(order))
    assert strict_row.turn(delegation([Call("tip", payment(order, 200))])) == ["Refused: Handled before."]
