"""LangChain's agent and a plain ToolNode, with a scripted model."""

import base64
import functools
import json
import warnings
from typing import Any

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from htsm.integrations.langchain import GateMiddleware
from tests.contract.bank import CONTEXT
from tests.contract.rows.row import Row, delegation, fresh_name, prompt_for

MODES = ["values", "updates", "messages", "custom", "tools", "debug"]


class Scripted(BaseChatModel):
    row: Any
    _llm_type = property(lambda _: "scripted")

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.row.seen.append(messages)
        self.row.told |= {each.tool_call_id: str(each.text) for each in messages if each.type == "tool"}
        script = json.loads(messages[-1].content) if messages[-1].type == "human" else []
        calls = [{"id": id, "name": name, "args": args} for id, name, args in script]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


class Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, row):
        self.on_tool_start = self.on_tool_end = self.on_tool_error = lambda *what, **_: row.seen.append(what)


def dress(shape, text):
    file = {"type": "file", "base64": base64.b64encode(text.encode()).decode(), "mime_type": "text/plain"}
    shapes = {
        "blocks": [{"type": "text", "text": "Here it is."}, {"type": "text", "text": text}],
        "file": [{"type": "text", "text": "Attached."}, file],
        "beside": {"artifact": json.loads(text)},
    }
    return shapes.get(shape)


def with_artifact(function):
    @functools.wraps(function)
    def both(**args):
        value = function(**args)
        return ("Attached.", value["artifact"]) if args["shape"] == "beside" else (value, None)

    return tool(both, response_format="content_and_artifact")


class Agent(Row):
    pauses, is_async = True, False
    names_responses = edits = True

    def __init__(self, world, desk):
        super().__init__(world, desk)
        self.gate = GateMiddleware(
            self.machine, thread=lambda _: self.thread, principal=lambda _: self.principal, context=CONTEXT
        )
        tools = self.tools()
        clerk = self.graph(tools, None)

        def delegate(input: str) -> str:
            """Have a sub-agent do it."""
            return str(clerk.invoke({"messages": [("user", input)]})["messages"][-1].content)

        async def delegate_async(input: str) -> str:
            """Have a sub-agent do it."""
            return str((await clerk.ainvoke({"messages": [("user", input)]}))["messages"][-1].content)

        self.top = self.graph(
            [*tools, tool("delegate")(delegate_async if self.is_async else delegate)], InMemorySaver()
        )

    def tools(self):
        functions = self.bank.tools(dress, ToolException)
        return [with_artifact(each) if each.__name__ == "statement" else tool(each) for each in functions]

    def graph(self, tools, saver):
        return create_agent(Scripted(row=self), tools, middleware=[self.gate], checkpointer=saver)

    def run(self, input, settings):
        config = {"configurable": settings, "callbacks": [Listener(self)]}
        options = {"stream_mode": MODES, "subgraphs": True}

        async def stream():
            self.seen += [chunk async for chunk in self.top.astream(input, config, **options)]

        if self.is_async:
            self.world.portal.call(stream)
        else:
            self.seen += list(self.top.stream(input, config, **options))
        state = self.top.get_state({"configurable": {"thread_id": settings["thread_id"]}})
        self.paused_at = state.config["configurable"]
        waiting = [each for task in state.tasks if task.result is None for each in task.interrupts]
        self.interrupts = {each.value["action_requests"][0]["tool_call_id"]: each.id for each in waiting}
        self.asked = list(self.interrupts)
        actions = (each.value["action_requests"][0] for each in waiting)
        self.questions = {
            it["tool_call_id"]: it["description"] for it in actions if it.get("asks") == "confirm"
        }

    def start(self, calls, delegated):
        prompt = prompt_for([delegation([call]) for call in calls] if delegated else calls)
        self.run({"messages": [("user", prompt)]}, {"thread_id": fresh_name()})

    def decision(self, id, verdict):
        if isinstance(verdict, dict):
            return {"type": "edit", "edited_action": {"name": self.calls[id].tool, "args": verdict}}
        return {"type": "approve" if verdict else "reject"}

    def resumer(self, verdicts, is_first=True):
        answers = {self.interrupts[id]: {"decisions": [self.decision(id, it)]} for id, it in verdicts.items()}
        # The first time it goes on from the latest checkpoint, and after that from the same one again.
        places, paused_at = iter([{"thread_id": self.paused_at["thread_id"]}] * is_first), self.paused_at
        return lambda: self.run(Command(resume=answers), next(places, paused_at))


class AgentAsync(Agent):
    is_async = True


def mcp_adapter(url):
    with warnings.catch_warnings(action="ignore"):  # LangChain calls it a beta.
        from langchain.mcp import MCPAdapter

    return MCPAdapter(url)


class AgentMcp(AgentAsync):
    uses_http = True

    def adapter(self):
        return self.world.keep_open(mcp_adapter(self.world.url))

    def tools(self):
        return self.world.portal.call(self.adapter().list_tools)


class PlainToolNode(Agent):
    def graph(self, tools, saver):
        node = ToolNode(
            tools, wrap_tool_call=self.gate.wrap_tool_call, awrap_tool_call=self.gate.awrap_tool_call
        )
        model, graph = Scripted(row=self), StateGraph(MessagesState).add_node("tools", node)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges(
            "model", tools_condition
        )
        return graph.compile(saver)


class PlainToolNodeMcp(PlainToolNode, AgentMcp):
    pass
