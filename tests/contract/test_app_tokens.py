"""Through `htsm.connect` with only an app's token, a yes at a framework's pause is no approval."""

import pytest

from tests.contract.rows import langchain, openai_agents, pydantic_ai, remote
from tests.contract.rows.row import Call, payment

ROWS = [
    type(f"{kind.__name__}AsApp", (remote.Connected, kind), {"is_operator": False})
    for kind in (langchain.Agent, pydantic_ai.PydanticAI, openai_agents.OpenAIAgents)
]


@pytest.fixture(params=ROWS, ids=lambda kind: kind.__name__)
def paused(request, world, bank):
    row, order = world.row(request.param), bank.new_order()
    row.begin()
    row.turn(call := Call("refund", payment(order, 150)))
    assert row.asked == [call.id]
    yield row, call, order
    row.tidy()


def test_a_run_goes_on_once_an_operator_has_approved(paused, bank):
    row, call, order = paused
    assert row.desk.approve(row.pending("approval", order)[0].n).ok
    row.answer({call.id: True})
    assert len(bank.paid(order)) == 1


def test_a_yes_before_that_runs_nothing_and_the_run_pauses_again(paused, bank):
    row, call, order = paused
    (request,) = row.pending("approval", order)
    row.answer({call.id: True})
    if isinstance(
        row, openai_agents.OpenAIAgents
    ):  # It pauses only once for a call, so the model calls anew.
        assert "call again" in row.told[call.id]
        row.turn(call := Call(call.tool, call.args))
        (request,) = row.pending("approval", order)
    assert bank.paid(order) == [] and row.asked == [call.id]
    assert row.desk.approve(request.n).ok
    row.answer({call.id: True})
    assert len(bank.paid(order)) == 1


def test_an_edit_runs_nothing_and_a_no_ends_the_request(paused, bank):
    row, call, order = paused
    (request,) = row.pending("approval", order)
    row.answer({call.id: call.args | {"amount": 160} if row.edits else False})
    assert bank.paid(order) == [] and not row.desk.approve(request.n).ok
