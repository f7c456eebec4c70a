"""The ways in which the OpenAI Agents SDK declares, pauses and answers a tool, beyond the contract of all adapters."""

import asyncio
from typing import Annotated

import pytest
from agents import (
    Agent,
    RunHooks,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    ToolSearchTool,
    WebSearchTool,
    function_tool,
    handoff,
    tool_input_guardrail,
    tool_namespace,
    tool_output_guardrail,
)
from agents.mcp import MCPServerStdio, MCPUtil
from mcp_types import Tool
from pydantic import AfterValidator, BaseModel

from htsm import UsageError
from htsm.integrations.openai_agents import gated_tools
from tests.contract.bank import ENVIRONMENT, PRIVATE
from tests.contract.rows.openai_agents import Scripted
from tests.contract.rows.row import Call, payment, prompt_for


@pytest.fixture
def agent(teller, heard, functions):
    def build(*tools, outside=(), unguarded=(), **options):
        tools = [function_tool(functions.get_order), *tools]
        gated = gated_tools(teller, tools, thread="chat", principal="mia", unguarded=unguarded)
        return Agent("desk", model=Scripted(heard), tools=[*gated, *outside], **options)

    return build


def run(app, *calls, **options):
    return asyncio.run(Runner.run(app, prompt_for(calls), **options))


def approving(app, result, **how):
    state = result.to_state()
    state.approve(result.interruptions[0], **how)
    return asyncio.run(Runner.run(app, state))


def test_always_approve_answers_only_the_call_that_was_shown(agent, functions, bank):
    app, order = agent(function_tool(functions.tip)), bank.new_order()
    paused = run(app, Call("tip", payment(order, 200)), Call("tip", payment(order, 300)))
    paused = approving(app, paused, always_approve=True)
    assert bank.paid(order) == [200] and len(paused.interruptions) == 1
    assert approving(app, paused).interruptions == [] and bank.paid(order) == [200, 300]


def test_a_tool_in_a_namespace_goes_by_its_whole_name(agent, functions, bank, heard):
    spaces = [
        tool_namespace(name=it, description=it, tools=[function_tool(functions.tip)])[0]
        for it in ("shop", "billing")
    ]
    app, order = agent(*spaces), bank.new_order()
    broken = Call("billing.tip", payment(order, 900))
    approving(app, run(app, broken, Call("billing.tip", payment(order, 200))))
    assert len(app.tools) == 3 and bank.paid(order) == [200] and "At most 500" in heard.told[broken.id]


@pytest.mark.parametrize(("amount", "name"), [(5, "tip"), (200, "tip"), (200, "tip.tip")])
def test_one_answer_serves_the_gate_and_a_tool_that_needs_approval(agent, functions, bank, amount, name):
    # A tool that is loaded by a search is called with its own name as its namespace.
    app = agent(
        function_tool(functions.tip, needs_approval=True, defer_loading=name != "tip"), ToolSearchTool()
    )
    paused = run(app, Call(name, payment(order := bank.new_order(), amount)))
    assert bank.paid(order) == []
    assert approving(app, paused).interruptions == [] and bank.paid(order) == [amount]


class Receipt(BaseModel):
    paid: int


def test_a_tool_with_an_output_schema_can_be_refused_and_repeated(agent, bank, heard):
    @function_tool(output_type=Receipt)
    def tip(order_id: str, amount: int, ref: str) -> Receipt:
        bank.pay("tip", order_id, amount, ref)
        return Receipt(paid=amount)

    order = bank.new_order()
    sound, broken = Call("tip", payment(order)), Call("tip", payment(order, 900))
    for told in ('{"paid":20}', "Not run again"):
        run(agent(tip), sound, broken)
        assert heard.told[sound.id].startswith(told) and "At most 500" in heard.told[broken.id]
    assert bank.paid(order) == [20]


@pytest.mark.parametrize("behavior", ["stop_on_first_tool", {"stop_at_tool_names": ["tip"]}])
def test_a_tool_that_ends_the_run_does_so_only_when_it_has_run(agent, functions, bank, behavior):
    app, order = agent(function_tool(functions.tip), tool_use_behavior=behavior), bank.new_order()
    assert [run(app, Call("tip", payment(order, it))).final_output for it in (900, 5)] == ["Bye.", "Paid 5."]


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize(("first", "output"), [(900, "Paid 200."), (300, "Paid 200."), (5, "Paid 5.")])
def test_a_call_stopped_before_a_pause_does_not_end_the_run(agent, functions, bank, first, output, is_saved):
    app = agent(function_tool(functions.tip), tool_use_behavior="stop_on_first_tool")
    paused = run(app, *(Call("tip", payment(bank.new_order(), amount)) for amount in (first, 200)))
    state = (
        asyncio.run(RunState.from_string(app, paused.to_state().to_string()))
        if is_saved
        else paused.to_state()
    )
    *rejected, approved = state.get_interruptions()
    for each in rejected:
        state.reject(each)
    state.approve(approved)
    assert asyncio.run(Runner.run(app, state)).final_output == output


def test_a_write_that_times_out_is_not_repeated(agent, bank, teller):
    @function_tool(timeout=0.5)
    async def tip(order_id: str, amount: int, ref: str) -> str:
        bank.pay("tip", order_id, amount, ref)
        await asyncio.Event().wait()

    args = payment(order := bank.new_order())
    for _ in range(2):
        run(agent(tip), Call("tip", args))
    assert bank.paid(order) == [20] and [row.kind for row in teller.pending().pending] == ["outcome"]


def test_guardrails_and_hooks_run_and_see_only_what_the_gate_has_judged(agent, functions, bank):
    seen = []

    @tool_input_guardrail
    def no_sevens(data):
        is_seven = '"amount": 7' in data.context.tool_arguments
        return (
            ToolGuardrailFunctionOutput.reject_content("No.")
            if is_seven
            else ToolGuardrailFunctionOutput.allow()
        )

    @tool_output_guardrail
    def watch(data):
        seen.append(data.output)
        return ToolGuardrailFunctionOutput.allow()

    class Hooks(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append(result)

    guardrails = {"tool_input_guardrails": [no_sevens], "tool_output_guardrails": [watch]}
    app, order = (
        agent(*(function_tool(each, **guardrails) for each in (functions.tip, functions.statement))),
        bank.new_order(),
    )
    statement = Call("statement", {"number": bank.new_order("bob"), "shape": "json"})
    run(app, Call("tip", payment(order, 7)), Call("tip", payment(order, 8)), statement, hooks=Hooks())
    assert bank.paid(order) == [8] and len(seen) == 4 and PRIVATE not in str(seen)


def test_the_rules_see_what_a_validator_makes(agent, bank):
    @function_tool
    def wipe(name: Annotated[str, AfterValidator(str.lower)]):
        bank.note("wipe", "databases", name)

    run(agent(wipe), Call("wipe", {"name": "PROD"}), Call("wipe", {"name": "TEST"}))
    assert bank.paid("databases") == ["test"]


def test_a_tools_own_error_function_words_an_error_that_is_safe_to_repeat(agent, bank, heard):
    @function_tool(failure_error_function=lambda _, error: f"Sorry: {error}")
    def list_orders(batch: str):
        raise OSError("the database is busy")

    run(agent(list_orders), call := Call("list_orders", {"batch": ""}))
    assert heard.told[call.id] == "Sorry: the database is busy"


def test_a_handoff_is_no_call_of_a_tool(agent, heard, teller):
    app = agent(handoffs=[handoff(Agent("courier", model=Scripted(heard)))])
    assert (
        run(app, Call("transfer_to_courier", {})).last_agent.name == "courier"
        and teller.pending().pending == []
    )


def test_a_server_that_retries_by_itself_may_have_reads_and_no_writes(agent):
    server = MCPServerStdio({"command": "never-started"}, name="shop", max_retry_attempts=2)
    read, write = (
        MCPUtil.to_function_tool(Tool(name=name, input_schema={"type": "object"}), server, False)
        for name in ("statement", "tip")
    )
    assert len(agent(read).tools) == 2
    with pytest.raises(UsageError, match="shop has max_retry_attempts, so it would send tip again"):
        agent(write)


def test_a_look_up_that_its_server_fails_does_not_end_the_run(teller, heard, functions, bank):
    server = MCPServerStdio({"command": "never-started"}, name="shop")
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    fetch = MCPUtil.to_function_tool(Tool(name="get_order", input_schema=schema), server, False)
    tools = gated_tools(teller, [fetch, function_tool(functions.tip)], thread="chat", principal="mia")
    call = Call("tip", payment(order := bank.new_order()))
    run(Agent("desk", model=Scripted(heard), tools=tools), call)
    assert heard.told[call.id].startswith("Refused") and bank.paid(order) == []


def test_what_the_gate_cannot_see_is_refused_before_the_model_is_asked(agent, functions, heard):
    server = MCPServerStdio({"command": "never-started"}, name="shop")
    server.list_tools = lambda *_: asyncio.sleep(0, [])
    for build, cause in [
        (lambda: agent(WebSearchTool()), "web_search runs at the model's provider"),
        (lambda: agent(outside=[WebSearchTool()]), "web_search runs at the model's provider"),
        (lambda: agent(mcp_servers=[server]), "shop is an MCP server that the agent calls by itself"),
        (lambda: agent(outside=[function_tool(functions.tip)]), "tip has rules in the environment file"),
        (
            lambda: agent(handoffs=[handoff(Agent("courier"), tool_name_override="book")]),
            "A handoff takes no rules",
        ),
        (lambda: agent(function_tool(functions.get_order)), "Two tools are called get_order"),
    ]:
        with pytest.raises(UsageError, match=cause):
            run(build())
    assert heard.seen == []
    assert (
        run(agent(WebSearchTool(), mcp_servers=[server], unguarded=["web_search", "shop"])).final_output
        == "Bye."
    )


@pytest.mark.parametrize("amount", [5, 200])
def test_a_no_after_the_write_has_run_does_not_hide_it_from_the_model(agent, functions, bank, heard, amount):
    app = agent(function_tool(functions.tip, needs_approval=True))
    stored = run(app, call := Call("tip", payment(order := bank.new_order(), amount))).to_state().to_string()
    for answer in (RunState.approve, RunState.reject):
        state = asyncio.run(RunState.from_string(app, stored))
        answer(state, state.get_interruptions()[0])
        asyncio.run(Runner.run(app, state))
    assert bank.paid(order) == [amount] and f"Paid {amount}." in heard.told[call.id]


def test_a_guardrail_that_stops_an_approved_call_withdraws_the_approval(agent, functions, bank, teller):
    never = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("No."))
    app, args = (
        agent(function_tool(functions.tip, tool_input_guardrails=[never])),
        payment(bank.new_order(), 200),
    )
    paused = run(app, Call("tip", args))
    teller.approve(1)
    approving(app, paused)
    assert run(agent(function_tool(functions.tip)), Call("tip", args)).interruptions
    assert bank.paid(args["order_id"]) == []


def test_always_reject_is_no_answer_about_another_tool(agent, functions, bank):
    app, order = agent(function_tool(functions.tip), function_tool(functions.refund)), bank.new_order()
    state = run(app, Call("tip", payment(order, 200)), Call("refund", payment(order, 300))).to_state()
    tip, refund = state.get_interruptions()
    state.reject(tip, always_reject=True)
    state.approve(refund)
    asyncio.run(Runner.run(app, state))
    assert bank.paid(order) == [300]


def test_a_time_out_does_not_count_the_wait_for_another_write(agent, bank, teller):
    @function_tool(timeout=0.3)
    async def tip(order_id: str, amount: int, ref: str) -> str:
        return "Paid."

    @function_tool
    async def refund(order_id: str, amount: int, ref: str) -> str:
        is_running.set()
        await asyncio.sleep(0.6)
        return "Refunded."

    async def main():
        first = asyncio.create_task(Runner.run(app, prompt_for([Call("refund", payment(order))])))
        await is_running.wait()
        return (await asyncio.gather(first, Runner.run(app, prompt_for([Call("tip", payment(order))]))))[1]

    app, order, is_running = agent(tip, refund), bank.new_order(), asyncio.Event()
    assert asyncio.run(main()).new_items[1].output == "Paid." and teller.pending().pending == []


def test_a_call_that_the_one_beside_it_makes_need_approval_pauses_when_it_is_made_again(
    desk_with, heard, functions, bank
):
    @tool_input_guardrail
    async def start_together(_):
        if not bank.paid(order):
            await both.wait()
        return ToolGuardrailFunctionOutput.allow()

    entry = {"ids": {"$.order_id": "ORDER"}, "approval": "size(writes('ORDER', args.order_id)) > 0"}
    desk = desk_with(ENVIRONMENT | {"tools": ENVIRONMENT["tools"] | {"tip": entry}})
    tools = [
        function_tool(functions.get_order),
        function_tool(functions.tip, tool_input_guardrails=[start_together]),
    ]
    app = Agent("desk", model=Scripted(heard), tools=gated_tools(desk, tools, thread="chat", principal="mia"))
    order, both = bank.new_order(), asyncio.Barrier(2)
    run(app, *(calls := [Call("tip", payment(order, each)) for each in (1, 2)]))
    (held,) = [each for each in calls if "the same call again now" in heard.told[each.id]]
    paused = run(app, Call("tip", held.args))
    assert len(bank.paid(order)) == 1 and len(paused.interruptions) == 1
    approving(app, paused)
    assert sorted(bank.paid(order)) == [1, 2] and desk.pending().pending == []


@pytest.mark.parametrize("pause", [True, False])
def test_a_no_to_a_tools_own_approval_stands_for_that_call_alone(teller, functions, bank, heard, pause):
    tools = [function_tool(functions.get_order), function_tool(functions.tip, needs_approval=True)]
    gated = gated_tools(teller, tools, thread="chat", principal="mia", pause=pause)
    app, call = (
        Agent("desk", model=Scripted(heard), tools=gated),
        Call("tip", payment(order := bank.new_order())),
    )
    saved = run(app, call).to_state().to_string()
    for answer in (RunState.reject, RunState.approve):
        state = asyncio.run(RunState.from_string(app, saved))
        answer(state, state.get_interruptions()[0])
        asyncio.run(Runner.run(app, state))
    assert bank.paid(order) == [] and "rejected" in heard.told[call.id]
    approving(app, run(app, call))
    assert bank.paid(order) == [20]


def test_a_function_gets_the_objects_that_were_judged_though_validating_again_would_differ(
    agent, bank, teller
):
    prices, got = iter(range(40, 50)), []

    def tip(order_id: str, amount: Annotated[int, AfterValidator(lambda _: next(prices))]):
        got.append(amount)
        return "Paid."

    run(agent(function_tool(tip)), Call("tip", {"order_id": bank.new_order(), "amount": 1}))
    (amount,) = got
    assert f"amount={amount})" in teller.log(limit=5).text


@pytest.mark.parametrize("way", ["handoffs", "handoff", "as_tool", "through another"])
def test_a_ruled_tool_of_an_agent_that_has_no_gate_is_refused(agent, functions, heard, way):
    clerk = Agent("clerk", model=Scripted(heard), tools=[function_tool(functions.tip)])
    middle = Agent("middle", handoffs=[clerk])
    clerk.handoffs.append(middle)
    if way == "as_tool":
        app = agent(clerk.as_tool("book", "Book."))
    else:
        app = agent(handoffs=[{"handoffs": clerk, "handoff": handoff(clerk)}.get(way, middle)])
    with pytest.raises(UsageError, match="tip has rules in the environment file but is outside the gate"):
        run(app)
    assert heard.seen == []


def test_an_agent_with_a_gate_of_its_own_accepts_its_own_hosted_tools(agent, heard):
    run(agent(handoffs=[agent(WebSearchTool(), unguarded=["web_search"])]))
    assert heard.seen


def test_a_tool_is_not_put_behind_one_machines_gate_twice(agent, teller):
    with pytest.raises(UsageError, match="get_order is behind this machine's gate already"):
        gated_tools(teller, agent().tools, thread="chat")
