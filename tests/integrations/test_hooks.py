"""What a framework's own hooks say about a call is judged, though they run outside the gate."""

import asyncio
import json
from typing import Annotated

import agents
import pydantic
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool, ToolException

from htsm.integrations.langchain import GateMiddleware
from htsm.integrations.openai_agents import gated_tools
from htsm.integrations.pydantic_ai import GatedToolset
from tests.contract.bank import PRIVATE
from tests.contract.rows import langchain, openai_agents
from tests.contract.rows.pydantic_ai import scripted
from tests.contract.rows.row import Call, payment, prompt_for


def tip(order_id: str, amount: int, ref: str) -> str:
    """Pay nothing."""
    raise ToolException("Declined.")


def raising(kind, words):
    def hook(_, **__):
        raise kind(words)

    return hook


def validated(words):
    def tip(
        order_id: Annotated[str, pydantic.AfterValidator(raising(ValueError, words))], amount: int, ref: str
    ):
        """Pay nothing."""

    return tip


def in_langchain(tool):
    def run(desk, heard, get_order, words, prompt):
        gate = GateMiddleware(desk, thread="chat", principal="mia")
        agent = create_agent(langchain.Scripted(row=heard), [get_order, tool(words)], middleware=[gate])
        agent.invoke({"messages": [("user", prompt)]})

    return run


def in_pydantic_ai(tool):
    def run(desk, heard, get_order, words, prompt):
        gated = GatedToolset(pydantic_ai.FunctionToolset([get_order, tool(words)]), desk, principal="mia")

        async def listen(_, events):
            heard.seen += [event async for event in events]

        agent = pydantic_ai.Agent(scripted(heard), toolsets=[gated])
        asyncio.run(agent.run(prompt, event_stream_handler=listen))

    return run


def in_openai(options):
    def run(desk, heard, get_order, words, prompt):
        tools = [agents.function_tool(get_order), agents.function_tool(tip, **options(words))]
        tools = gated_tools(desk, tools, thread="chat", principal="mia", rejections=(ToolException,))
        asyncio.run(
            agents.Runner.run(agents.Agent("desk", model=openai_agents.Scripted(heard), tools=tools), prompt)
        )

    return run


def rejecting(kind, words):
    return [kind(lambda _: agents.ToolGuardrailFunctionOutput.reject_content(words))]


BEFORE = {
    "LangChain's schema": in_langchain(validated),
    "Pydantic AI's schema": in_pydantic_ai(validated),
    "args_validator": in_pydantic_ai(
        lambda words: pydantic_ai.Tool(tip, args_validator=raising(pydantic_ai.ModelRetry, words))
    ),
    "input guardrail": in_openai(
        lambda words: {"tool_input_guardrails": rejecting(agents.ToolInputGuardrail, words)}
    ),
}
HOOKS = BEFORE | {
    "handle_tool_error": in_langchain(
        lambda words: StructuredTool.from_function(tip, handle_tool_error=lambda _: words)
    ),
    "failure_error_function": in_openai(lambda words: {"failure_error_function": lambda *_: words}),
    "output guardrail": in_openai(
        lambda words: {"tool_output_guardrails": rejecting(agents.ToolOutputGuardrail, words)}
    ),
}


@pytest.fixture
def told(teller, heard, functions):
    def run(hook, order, words):
        HOOKS[hook](
            teller, heard, functions.get_order, words, prompt_for([call := Call("tip", payment(order))])
        )
        assert PRIVATE not in repr(heard.seen)
        return heard.told[call.id]

    return run


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_is_heard_unless_it_tells_of_a_hidden_record(told, bank, hook):
    (others,) = bank.records("order_id", bank.new_order("bob"))
    assert "not available" in told(hook, bank.new_order(), json.dumps(others))
    assert "Too late." in told(hook, bank.new_order(), "Too late.")


@pytest.mark.parametrize("hook", BEFORE)
def test_a_hook_says_nothing_about_a_call_that_names_a_hidden_object(told, bank, hook):
    assert "is not known" in told(hook, bank.new_order("bob"), f"It goes to {PRIVATE}.")
