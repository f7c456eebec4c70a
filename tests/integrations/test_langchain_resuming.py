"""The gate does not pause a run that would begin again, and so repeat its writes, when it is resumed."""

import pytest
from langchain_core.messages import convert_to_messages
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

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


class LoopInAnEntrypoint(LoopInOneNode):
    def around(self, loop, saver):
        return entrypoint(checkpointer=saver)(loop)


@pytest.mark.parametrize(
    "framework", [WithoutCheckpoints, InsideOneWithout, LoopInOneNode, LoopInAnEntrypoint]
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
