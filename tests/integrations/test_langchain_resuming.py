"""The gate does not pause a run that would begin again, and so repeat its writes, when it is resumed."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from htsm.integrations.langchain import GateMiddleware
from tests.gate.conftest import clock, desk_with  # noqa: F401
from tests.integrations.frameworks import LangChain

# ruff: noqa: F811


def around(node, saver):
    return StateGraph(MessagesState).add_node("inner", node).add_edge(START, "inner").compile(saver)


class WithoutCheckpoints(LangChain):
    def graph(self, create_agent, model, gates, saver):
        return around(create_agent(model, self.functions, middleware=gates, checkpointer=False), saver)


class InsideOneWithout(LangChain):
    is_async = True

    def graph(self, create_agent, model, gates, saver):
        return around(around(create_agent(model, self.functions, middleware=gates), False), saver)


class LoopInOneNode(LangChain):
    def graph(self, _, model, gates, saver):
        tools = ToolNode(self.functions, wrap_tool_call=gates[0].wrap_tool_call)

        def loop(state):
            messages = convert_to_messages(state["messages"])
            while (response := model.invoke(messages)).tool_calls:
                messages += [response, *tools.invoke({"messages": [*messages, response]})["messages"]]
            return {"messages": messages}

        return self.around(loop, saver)

    around = staticmethod(around)


class StepThenAgent(LangChain):
    def graph(self, create_agent, model, gates, saver):
        tools = ToolNode(self.functions, wrap_tool_call=gates[0].wrap_tool_call)
        agent = create_agent(model, self.functions, middleware=gates)

        def node(state):
            messages = [*state["messages"], model.invoke(state["messages"])]
            return agent.invoke({"messages": [*messages, *tools.invoke({"messages": messages})["messages"]]})

        return around(node, saver)


class LoopInAnEntrypoint(LoopInOneNode):
    def around(self, loop, saver):
        return entrypoint(checkpointer=saver)(loop)


@pytest.mark.parametrize(
    "framework", [WithoutCheckpoints, InsideOneWithout, LoopInOneNode, LoopInAnEntrypoint, StepThenAgent]
)
def test_the_model_is_told_that_the_call_waits(framework, desk_with):
    paid = []

    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "Paid."

    desk = desk_with({"tools": {"pay": {"approval": "args.amount > 100"}}})
    run = framework(desk, [pay], [("pay", {"amount": 20}), ("pay", {"amount": 400})])
    run.start()
    assert (paid, run.paused, len(desk.pending().pending)) == ([20], [], 1) and "waits" in run.told[1]


def test_an_earlier_response_with_the_same_id_does_not_stand_for_the_call(desk_with):
    def pay(amount: int) -> str:
        """Pay."""
        return "Paid."

    def response(amount):
        return AIMessage("", tool_calls=[{"id": "call_0", "name": "pay", "args": {"amount": amount}}])

    gate = GateMiddleware(desk_with({"tools": {"pay": {"approval": True}}}))
    tools = ToolNode([pay], wrap_tool_call=gate.wrap_tool_call)
    graph = around(
        lambda state: tools.invoke({"messages": [*state["messages"], response(400)]}), InMemorySaver()
    )
    earlier = [response(20), ToolMessage("Paid.", tool_call_id="call_0"), ("user", "Again")]
    result = graph.invoke({"messages": earlier}, LangChain.config)
    assert "__interrupt__" not in result and "waits" in result["messages"][-1].content
