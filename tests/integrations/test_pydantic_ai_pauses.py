"""Pydantic AI's runs that stop: for a result that comes later, or for a question that is not the gate's."""

import asyncio

import pytest
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    ExternalToolset,
    RunContext,
    Tool,
    ToolApproved,
    ToolDefinition,
)

from htsm.core.calls.ending import DEFERRED_LEASE
from htsm.gate.protocol import Protocol
from tests.contract.rows.row import Call, payment, prompt_for
from tests.integrations.test_pydantic_ai import agent, ignore, run  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def refund(bank):
    def refund(order_id: str, amount: int, ref: str):
        """Pay later."""
        bank.note("refund", order_id, amount)
        raise CallDeferred

    return refund


def verdicts(teller):
    return [row.verdict for row in teller.parse_input("/calls refund").calls]


@pytest.mark.parametrize("second", [True, False, ToolApproved(override_args={"amount": 1}), "edit"])
def test_a_second_resume_does_not_take_the_place_of_a_deferred_result(
    agent, refund, bank, heard, teller, second
):
    app, call = agent(refund), Call("refund", payment(order := bank.new_order(), 200))
    paused = run(app, call)
    deferred = run(app, after=paused, approvals={call.id: True})
    second = ToolApproved(override_args=call.args | {"amount": 150}) if second == "edit" else second
    again = run(app, after=paused, approvals={call.id: second})
    if second is True:
        assert again.output.metadata == {call.id: {"repeated": True}}
    else:
        asyncio.run(app.run(message_history=again.all_messages()[:-1], event_stream_handler=ignore))
    run(app, after=deferred, calls={call.id: "Paid 200."})
    assert heard.told[call.id] == "Paid 200." and bank.paid(order) == [200]
    assert verdicts(teller) == ["held", "ran"] and teller.pending().pending == []


def test_an_external_call_is_handed_over_once(agent, functions, bank, heard):
    schema = Tool(functions.refund).tool_def.parameters_json_schema
    app = agent(toolsets=[ExternalToolset([ToolDefinition(name="refund", parameters_json_schema=schema)])])
    paused = run(app, call := Call("refund", payment(bank.new_order(), 200)))
    first, second = (run(app, after=paused, approvals={call.id: True}) for _ in range(2))
    assert len(first.output.calls) == 1 and second.output == "Bye." and "Not run again" in heard.told[call.id]
    run(app, after=first, calls={call.id: "Paid 200."})
    assert heard.told[call.id] == "Paid 200."


def test_a_write_behind_a_deferred_one_of_its_thread_is_busy_without_waiting(
    agent, refund, bank, heard, monkeypatch
):
    app, order = agent(refund), bank.new_order()
    run(app, Call("refund", payment(order, 5)))
    monkeypatch.setattr(
        Protocol, "_has_waited", lambda _, held: held.queued_since and pytest.fail("It waited.")
    )
    run(app, second := Call("refund", payment(order, 6)))
    assert "has not ended" in heard.told[second.id] and bank.paid(order) == [5]


def test_a_deferred_write_waits_in_pending_once_it_is_late_and_its_result_settles_it(
    agent, refund, bank, heard, teller, clock
):
    app, order = agent(refund), bank.new_order()
    deferred = run(app, call := Call("refund", payment(order, 5)))
    clock.advance(DEFERRED_LEASE + 1)
    run(app, second := Call("refund", payment(order, 6)))
    assert "A person has to check" in heard.told[second.id] and len(teller.pending().pending) == 1
    assert verdicts(teller) == ["unknown", "failed"]
    run(app, after=deferred, calls={call.id: "Paid 5."})
    assert verdicts(teller) == ["ran", "failed"] and teller.pending().pending == []


@pytest.mark.parametrize("is_approved_in_pending", [False, True])
def test_a_no_to_a_delegate_withdraws_its_sub_agents_request(
    agent, functions, bank, teller, is_approved_in_pending
):
    async def book():
        """Have a sub-agent pay."""
        result = await clerk.run(prompt_for([inner]), event_stream_handler=ignore)
        raise ApprovalRequired(result.output.metadata)

    clerk, inner = agent(functions.tip), Call("tip", payment(order := bank.new_order(), 200))
    paused = run(app := agent(book), call := Call("book", {}))
    assert not is_approved_in_pending or teller.approve(1).ok
    run(app, after=paused, approvals={call.id: False})
    assert teller.pending().pending == []
    assert (
        isinstance(run(clerk, Call("tip", inner.args)).output, DeferredToolRequests)
        and bank.paid(order) == []
    )


def ask_first(ctx: RunContext, **_):
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"why": "policy"})


@pytest.mark.parametrize("amount", [200, 150])
def test_one_answer_serves_the_gate_and_a_validator_that_asks(agent, functions, bank, teller, amount):
    app = agent(Tool(functions.tip, args_validator=ask_first))
    paused = run(app, call := Call("tip", payment(order := bank.new_order(), 200)))
    assert paused.output.metadata[call.id].keys() == {"why", "n", "description", "asks"}
    run(app, after=paused, approvals={call.id: ToolApproved(override_args=call.args | {"amount": amount})})
    assert bank.paid(order) == [amount] and teller.pending().pending == []


def test_an_edit_that_alone_needs_approval_has_the_model_ask_for_it(agent, functions, bank, heard):
    app = agent(Tool(functions.tip, args_validator=ask_first))
    paused = run(app, call := Call("tip", payment(order := bank.new_order(), 5)))
    run(
        app,
        after=paused,
        approvals={call.id: ToolApproved(override_args=(args := call.args | {"amount": 150}))},
    )
    assert "again" in heard.told[call.id] and "Once it is approved" not in heard.told[call.id]
    run(app, after=run(app, again := Call("tip", args)), approvals={again.id: True})
    assert bank.paid(order) == [150]


@pytest.mark.parametrize("for_this_run", [False, True])
def test_a_sub_agent_that_cannot_pause_is_told_that_its_call_waits(
    agent, functions, bank, heard, teller, for_this_run
):
    async def book(input: str) -> str:
        """Have a sub-agent do it."""
        outputs = str if for_this_run else None
        await clerk.run(input, output_type=outputs, event_stream_handler=ignore)
        return "Done."

    clerk = agent(functions.tip) if for_this_run else agent(functions.tip, output_type=str)
    app, call = agent(book), Call("tip", payment(order := bank.new_order(), 200))
    run(app, Call("book", {"input": prompt_for([call])}))
    assert "waits for a person's approval" in heard.told[call.id]
    assert [row.kind for row in teller.pending().pending] == ["approval"] and teller.approve(1).ok
    run(app, Call("book", {"input": prompt_for([call])}))
    assert bank.paid(order) == [200]


def test_a_no_to_a_tools_own_approval_stands_for_that_call_alone(agent, functions, bank, heard):
    app, call = (
        agent(Tool(functions.tip, requires_approval=True)),
        Call("tip", payment(order := bank.new_order())),
    )
    paused = run(app, call)
    for answer in (False, True, ToolApproved(override_args=call.args | {"amount": 5})):
        run(app, after=paused, approvals={call.id: answer})
    assert bank.paid(order) == [] and "rejected" in heard.told[call.id]
    run(app, after=run(app, call), approvals={call.id: True})
    assert bank.paid(order) == [20]
