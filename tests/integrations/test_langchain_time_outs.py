"""A node's time-out can end a call at any point, and its retry policy then makes the call again."""

import asyncio

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import NodeTimeoutError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy

from htsm.integrations.langchain import GateMiddleware
from tests.contract.rows.row import payment

CONFIG = {"configurable": {"thread_id": "chat"}}
YES = {"decisions": [{"type": "approve"}]}


def graph_of(desk, tools, attempts):
    gate = GateMiddleware(desk, principal="mia")
    node = ToolNode(tools, wrap_tool_call=gate.wrap_tool_call, awrap_tool_call=gate.awrap_tool_call)
    retries = RetryPolicy(initial_interval=0, jitter=False, max_attempts=attempts, retry_on=NodeTimeoutError)
    graph = StateGraph(MessagesState).add_node("tools", node, timeout=0.5, retry_policy=retries)
    return graph.add_edge(START, "tools").compile(InMemorySaver())


def tipping(args):
    return {"messages": [AIMessage("", tool_calls=[{"id": "call_0", "name": "tip", "args": args}])]}


@pytest.mark.parametrize("attempts", [1, 2])
@pytest.mark.parametrize("amount", [20, 200])
def test_a_call_that_times_out_while_it_waits_at_the_gate_runs_once_later(
    teller, functions, bank, amount, attempts
):
    async def scenario():
        has_begun, may_end = asyncio.Event(), asyncio.Event()

        async def refund(order_id: str, amount: int, ref: str) -> str:
            """Keep the order locked."""
            has_begun.set()
            await may_end.wait()
            return "Done."

        graph, input = graph_of(teller, [functions.get_order, functions.tip], attempts), tipping(args)
        if amount == 200:
            assert "__interrupt__" in await graph.ainvoke(input, CONFIG)
            input = Command(resume=YES)
        other = teller.gate([functions.get_order, refund], thread="other", principal="mia")
        ahead = asyncio.create_task(other.acall("refund", payment(order)))
        await has_begun.wait()
        with pytest.raises(NodeTimeoutError):
            await graph.ainvoke(input, CONFIG)
        may_end.set()
        assert (await ahead).ok and bank.paid(order) == []
        return await graph.ainvoke(None, CONFIG)

    args = payment(order := bank.new_order(), amount)
    assert asyncio.run(scenario())["messages"][-1].content == f"Paid {amount}."
    assert bank.paid(order) == [amount] and teller.pending().pending == []


def test_a_write_that_is_cut_off_by_the_time_out_is_not_repeated_by_the_retry(teller, functions, bank):
    async def tip(order_id: str, amount: int, ref: str) -> str:
        """Pay, and never answer."""
        bank.pay("tip", order_id, amount, ref)
        await asyncio.Event().wait()

    graph = graph_of(teller, [functions.get_order, tip], 3)
    result = asyncio.run(graph.ainvoke(tipping(payment(order := bank.new_order())), CONFIG))
    assert "Do not repeat it" in result["messages"][-1].content and bank.paid(order) == [20]
    assert [row.kind for row in teller.pending().pending] == ["outcome"]
