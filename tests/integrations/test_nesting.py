"""A call that is made inside a write is not held up by that write's locks."""

import asyncio
import contextlib
import contextvars

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import ToolException, tool
from pydantic_ai import Agent, FunctionToolset
from pydantic_ai.models.test import TestModel

from htsm import UsageError
from htsm.api.actor import context_of
from htsm.gate.exceptions import rejection
from htsm.gate.nesting import is_inside_an_effect
from htsm.integrations.pydantic_ai import GatedToolset
from tests.contract.bank import ENVIRONMENT
from tests.contract.rows.row import payment
from tests.integrations.frameworks import FRAMEWORKS


@pytest.fixture
def desk(desk_with):
    tools = ENVIRONMENT["tools"] | {"handle": {"ids": {"$.order_id": "ORDER"}}}
    return desk_with(ENVIRONMENT | {"tools": tools, "config": {"tools": {"patience": "1s"}}})


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_tool_may_make_a_write_on_its_own_object(framework, desk, functions, bank):
    def handle(order_id: str) -> str:
        """Have a clerk do it."""
        clerk = desk.gate([functions.get_order, functions.tip], thread="clerk", principal="mia")
        return clerk.call("tip", payment(order_id)).outcome

    run = framework(
        desk, [functions.get_order, handle], [("handle", {"order_id": (order := bank.new_order())})]
    )
    run.start()
    assert run.told == ["done"] and bank.paid(order) == [20]


def test_a_call_from_outside_that_write_still_waits_for_it(desk, functions, bank):
    async def handle(order_id: str) -> str:
        """Stay until another caller has tried."""
        outside = asyncio.create_task(gate.acall("tip", payment(order_id)), context=contextvars.Context())
        return (await outside).code

    gate = desk.gate([functions.get_order, functions.tip, handle], thread="chat", principal="mia")
    assert asyncio.run(gate.acall("handle", {"order_id": (order := bank.new_order())})).text == "busy"
    assert bank.paid(order) == []


def test_a_gated_toolset_inside_another_of_its_machine_is_refused(teller, functions):
    inner = GatedToolset(FunctionToolset([functions.tip]), teller).prefixed("bank")
    with pytest.raises(UsageError, match="behind this machine's gate already"):
        Agent(TestModel(), toolsets=[GatedToolset(inner, teller)]).run_sync("Hello")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_inner_tools_rejection_does_not_say_that_the_outer_one_did_nothing(
    framework, desk, functions, bank
):
    handled = []

    @tool
    def send_receipt() -> str:
        """Mail it."""
        raise ToolException("The mailbox is full.")

    def handle(order_id: str) -> str:
        """Pay, and say so."""
        handled.append(order_id)
        return send_receipt.invoke({})

    call = ("handle", {"order_id": bank.new_order()})
    for _ in range(2):
        with contextlib.suppress(ToolException):
            framework(desk, [functions.get_order, handle], [call]).start()
    assert len(handled) == 1


def test_a_sub_agent_does_not_pause_inside_a_payment(teller):
    def pay(amount):
        return str(is_inside_an_effect(context_of(teller).runtime.environment))

    gate = teller.gate({"issue_slip": pay}, thread="t")
    teller.approve(gate.call("issue_slip", {"amount": 1}).n)
    assert gate.call("issue_slip", {"amount": 1}).value == "True"


def test_a_chains_last_step_does_not_say_that_the_first_did_nothing():
    def mail(_):
        raise ToolException("The mailbox is full.")

    with pytest.raises(ToolException) as raised:
        (RunnableLambda(lambda it: it) | mail).invoke("paid")
    raised.value.__traceback__ = raised.value.__traceback__.tb_next
    assert rejection(raised.value).ending == "error"
