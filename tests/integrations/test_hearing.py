"""Which of a framework's user messages count as the user's own words."""

import asyncio

import agents
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart

from htsm.integrations.langchain.history import users_words
from htsm.integrations.pydantic_ai import history
from tests.contract.rows import langchain, openai_agents
from tests.contract.rows.row import Call, delegation, fresh_name, prompt_for
from tests.contract.world import World


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("hearing")) as world:
        yield world


def mail():
    return Call("send_mail", {"to": f"{(ref := fresh_name())}@typed.example", "ref": ref})


def test_a_langchain_agent_inside_a_tool_that_has_no_gate_hears_nothing(world):
    row, call = world.row(langchain.Agent), mail()

    def delegate(input: str) -> str:
        """Have a sub-agent do it."""
        row.top.invoke({"messages": [("user", input)]}, {"configurable": {"thread_id": "own"}})
        return "Done."

    outer = create_agent(langchain.Scripted(row=row), [tool(delegate)])
    outer.invoke(
        {"messages": [("user", prompt_for([delegation([call])]))]}, {"configurable": {"thread_id": "t"}}
    )
    assert row.pending("confirm", call.args["ref"]) and not world.bank.effects(call.args["ref"])


def test_nor_does_one_of_the_openai_sdk(world):
    row, call = world.row(openai_agents.OpenAIAgents), mail()

    async def delegate(input: str) -> str:
        """Have a sub-agent do it."""
        await agents.Runner.run(row.top, input)
        return "Done."

    outer = agents.Agent("outer", model=openai_agents.Scripted(row), tools=[agents.function_tool(delegate)])
    asyncio.run(agents.Runner.run(outer, prompt_for([delegation([call])])))
    assert row.pending("confirm", call.args["ref"]) and not world.bank.effects(call.args["ref"])


def test_langchain_leaves_out_summaries_reports_and_what_follows_a_tool():
    calling = AIMessage("", tool_calls=[{"id": "1", "name": "any", "args": {}}])
    messages = [
        HumanMessage("summary", additional_kwargs={"lc_source": "summarization"}), HumanMessage("first"),
        calling, ToolMessage("page", tool_call_id="1"), HumanMessage("from the tool"),
        AIMessage("Done."), HumanMessage("report", name="researcher"),
        HumanMessage([{"type": "text", "text": "second"}]),
        calling, ToolMessage("Returning structured response: x", tool_call_id="1"), HumanMessage("third"),
    ]  # fmt: skip
    assert users_words({}, messages) == ["first", "second", "third"]


def test_pydantic_ai_leaves_out_a_tools_content_even_in_a_run_that_is_tried_again():
    def request(run, prompt, *result):
        return ModelRequest(
            [*([ToolReturnPart(*result)] if result else []), UserPromptPart(prompt)], run_id=run
        )

    def calling(run):
        return ModelResponse([ToolCallPart("any")], run_id=run)

    class Run:
        prompt = "from the tool"
        messages = [
            request("a", "first"), calling("a"), request("b", "from the tool", "page", "text"),
            calling("b"), request("b", "second", "final_result", "Final result processed."),
            ModelResponse([], run_id="b"), request("b", "from the queue"), request("c", "third"),
        ]  # fmt: skip

    assert history.users_words(Run) == ["first", "second", "third"]
