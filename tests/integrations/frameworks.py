"""One way to drive each real framework with a scripted model. Nothing here reaches a network."""

import asyncio
import json
import os

os.environ |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}


class Framework:
    """The model makes the calls in `script`, one turn after another. A turn may be a list of calls."""

    def __init__(self, desk, functions, script):
        self.desk, self.functions = desk, functions
        self.script = [turn if isinstance(turn, list) else [turn] for turn in script]
        self.told = []
        """What the model has been told of its calls."""
        self.paused = []
        """The names of the calls that the run has stopped for."""
        self.build()

    def turn(self, results):
        """The calls that follow these results, each with its id. It depends on the history alone."""
        self.told, made = [str(result) for result in results], 0
        for calls in self.script:
            if made == len(results):
                return [(f"call_{made + n}", *call) for n, call in enumerate(calls)]
            made += len(calls)
        return []


class LangChain(Framework):
    is_async = False
    config = {"configurable": {"thread_id": "chat"}}

    def build(self):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langgraph.checkpoint.memory import InMemorySaver

        from htsm.integrations.langchain import GateMiddleware

        outer = self

        class Model(BaseChatModel):
            _llm_type = property(lambda _: "scripted")

            def bind_tools(self, tools, **_):
                schemas = (tool.tool_call_schema for tool in tools)
                outer.schemas = [
                    each if isinstance(each, dict) else each.model_json_schema() for each in schemas
                ]
                return self

            def _generate(self, messages, *_, **__):
                calls = outer.turn([message.content for message in messages if message.type == "tool"])
                made = [{"id": id, "name": name, "args": args} for id, name, args in calls]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=made))])

        gates = [GateMiddleware(self.desk, principal=lambda _: "mia")] if self.desk else []
        self.agent = self.graph(create_agent, Model(), gates, InMemorySaver())

    def graph(self, create_agent, model, gates, saver):
        return create_agent(model, self.functions, middleware=gates, checkpointer=saver)

    def _run(self, input, config):
        result = (
            asyncio.run(self.agent.ainvoke(input, config))
            if self.is_async
            else self.agent.invoke(input, config)
        )
        self.interrupts = result.get("__interrupt__", [])
        self.paused = [each.value["action_requests"][0]["name"] for each in self.interrupts]

    def start(self):
        self._run({"messages": [("user", "Hello")]}, self.config)

    def resume(self, approve):
        from langgraph.types import Command

        decision = {"type": "approve"} if approve else {"type": "reject", "message": "Too large"}
        self._run(
            Command(resume={each.id: {"decisions": [decision]} for each in self.interrupts}), self.config
        )

    def run_again_from_checkpoint(self):
        before = next(state for state in self.agent.get_state_history(self.config) if "tools" in state.next)
        self._run(None, self.agent.update_state(before.config, {"messages": []}))


class LangChainAsync(LangChain):
    is_async = True


class LangGraph(LangChain):
    def graph(self, _, model, gates, saver):
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        node = ToolNode(
            self.functions, handle_tool_errors=True, wrap_tool_call=gates[0].wrap_tool_call if gates else None
        )
        model.bind_tools(node.tools_by_name.values())
        graph = StateGraph(MessagesState).add_node("tools", node)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges(
            "model", tools_condition
        )
        return graph.compile(saver)


class PydanticAI(Framework):
    def build(self):
        from pydantic_ai import (
            Agent,
            DeferredToolRequests,
            FunctionToolset,
            ModelResponse,
            TextPart,
            ToolCallPart,
        )
        from pydantic_ai.models.function import FunctionModel

        from htsm.integrations.pydantic_ai import GatedToolset

        def model(messages, info):
            self.schemas = [tool.parameters_json_schema for tool in info.function_tools]
            parts = [part for message in messages for part in message.parts]
            calls = self.turn(
                [part.content for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
            )
            return ModelResponse(
                [ToolCallPart(name, args, id) for id, name, args in calls] or [TextPart("Bye")]
            )

        tools = FunctionToolset(self.functions)
        tools = GatedToolset(tools, self.desk, principal="mia") if self.desk else tools
        self.agent = Agent(FunctionModel(model), toolsets=[tools], output_type=[str, DeferredToolRequests])

    def _run(self, *prompt, **options):
        self.result = asyncio.run(self.agent.run(*prompt, **options))
        self.paused = [call.tool_name for call in getattr(self.result.output, "approvals", [])]

    def start(self):
        self._run("Hello")

    def resume(self, approve):
        from pydantic_ai import DeferredToolResults, ToolDenied

        answers = {
            call.tool_call_id: approve or ToolDenied("Too large") for call in self.result.output.approvals
        }
        self._run(
            message_history=self.result.all_messages(),
            deferred_tool_results=DeferredToolResults(approvals=answers),
        )

    def run_again_from_checkpoint(self):
        self._run(message_history=self.result.all_messages()[:-2])


class OpenAIAgents(Framework):
    def build(self):
        from agents import Agent, Model, ModelResponse, Usage, function_tool
        from agents.testing import assistant_message, function_call

        from htsm.integrations.openai_agents import gated_tools

        outer = self

        class Scripted(Model):
            async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
                outer.schemas = [tool.params_json_schema for tool in tools]
                calls = outer.turn(
                    [item["output"] for item in input if item.get("type") == "function_call_output"]
                )
                made = [function_call(name, json.dumps(args), call_id=id) for id, name, args in calls]
                return ModelResponse(made or [assistant_message("Bye")], Usage(), None)

            def stream_response(self, *_, **__):
                raise NotImplementedError

        tools = [function_tool(function) for function in self.functions]
        tools = gated_tools(self.desk, tools, thread="chat", principal="mia") if self.desk else tools
        self.agent = Agent("desk", model=Scripted(), tools=tools)

    def _run(self, input):
        from agents import Runner

        self.result = asyncio.run(Runner.run(self.agent, input))
        self.paused = [each.name for each in self.result.interruptions]

    def start(self):
        self._run("Hello")

    def resume(self, approve):
        from agents import RunState

        state = asyncio.run(RunState.from_string(self.agent, self.result.to_state().to_string()))
        for each in state.get_interruptions():
            state.approve(each) if approve else state.reject(each, rejection_message="Too large")
        self.checkpoint = state.to_string()
        self._run(state)

    def run_again_from_checkpoint(self):
        from agents import RunState

        self._run(asyncio.run(RunState.from_string(self.agent, self.checkpoint)))


FRAMEWORKS = [LangChain, LangChainAsync, LangGraph, PydanticAI, OpenAIAgents]
