"""The ways in which Pydantic AI declares, pauses and answers a tool, beyond the contract of all adapters."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import AfterValidator
from pydantic_ai import (
    Agent,
    BinaryContent,
    CallDeferred,
    CustomEvent,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolOutput,
    ToolReturn,
    ToolReturnPart,
    UnexpectedModelBehavior,
    WebSearchTool,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, NativeTool
from pydantic_ai.toolsets import CombinedToolset
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from htsm import UsageError
from htsm.gate.json_values import result_as_json
from htsm.integrations.pydantic_ai import GatedToolset
from htsm.integrations.pydantic_ai.toolbox import from_stored
from tests.contract.bank import PRIVATE
from tests.contract.rows.pydantic_ai import scripted
from tests.contract.rows.row import Call, payment, prompt_for
from tests.support import eventually


@pytest.fixture
def agent(teller, heard, functions):
    def build(*tools, toolsets=(), unguarded=(), **options):
        inside = CombinedToolset([FunctionToolset([functions.get_order, *tools]), *toolsets])
        gated = GatedToolset(inside, teller, thread="chat", principal="mia", unguarded=unguarded)
        options = {"output_type": [str, DeferredToolRequests], "retries": 5} | options
        return Agent(scripted(heard), toolsets=[gated], **options)

    return build


def run(app, *calls, events=None, after=None, **results):
    async def listen(_, stream):
        (events if events is not None else []).extend([event async for event in stream])

    resuming = after and {
        "message_history": after.all_messages(),
        "deferred_tool_results": DeferredToolResults(**results),
    }
    return asyncio.run(
        app.run(None if after else prompt_for(calls), event_stream_handler=listen, **resuming or {})
    )


@pytest.mark.parametrize(("amount", "paid"), [(150, [150]), (50, [50]), (900, [])])
def test_an_edited_call_is_judged_and_runs_in_place_of_the_one_shown(
    agent, functions, bank, teller, amount, paid
):
    call, app = Call("tip", payment(order := bank.new_order(), 200)), agent(functions.tip)
    paused, edit = run(app, call), ToolApproved(override_args=call.args | {"amount": amount})
    for _ in range(2):
        assert run(app, after=paused, approvals={call.id: edit}).output == "Bye."
    assert bank.paid(order) == paid and teller.pending().pending == []


def test_an_approval_counts_when_the_history_has_been_to_a_browser_and_back(agent, functions, bank, teller):
    app, call = agent(functions.tip), Call("tip", payment(order := bank.new_order(), 200))
    # A front end's own format has no place for a response's time.
    history = [
        ModelResponse(each.parts) if each.kind == "response" else each
        for each in run(app, call).all_messages()
    ]
    result = run(app, after=SimpleNamespace(all_messages=lambda: history), approvals={call.id: True})
    assert result.output == "Bye." and bank.paid(order) == [200] and teller.pending().pending == []


def test_a_write_that_times_out_is_not_repeated_and_its_late_result_settles_it(agent, bank, teller):
    may_end = threading.Event()

    def tip(order_id: str, amount: int, ref: str) -> str:
        """Pay, and answer late."""
        answer = bank.pay("tip", order_id, amount, ref)
        may_end.wait(60)
        return answer

    run(agent(Tool(tip, timeout=0.2)), Call("tip", payment(order := bank.new_order())))
    assert [row.kind for row in teller.pending().pending] == ["outcome"]
    may_end.set()
    eventually(lambda: teller.pending().pending == [])
    assert bank.paid(order) == [20]


@pytest.mark.parametrize("amount", [5, 200])
def test_one_answer_serves_the_gate_and_a_tool_that_requires_approval(agent, functions, bank, heard, amount):
    app, order = agent(Tool(functions.tip, requires_approval=True)), bank.new_order()
    call, broken = Call("tip", payment(order, amount)), Call("tip", payment(order, 900))
    paused = run(app, call, broken)
    assert [each.tool_call_id for each in paused.output.approvals] == [call.id] and bank.paid(order) == []
    assert run(app, after=paused, approvals={call.id: True}).output == "Bye." and bank.paid(order) == [amount]


def test_an_external_call_is_judged_before_the_application_gets_it_and_counts(
    agent, functions, bank, heard, teller
):
    schema = Tool(functions.refund).tool_def.parameters_json_schema
    app = agent(toolsets=[ExternalToolset([ToolDefinition(name="refund", parameters_json_schema=schema)])])
    order = bank.new_order()
    sound, second = Call("refund", payment(order)), Call("refund", payment(order))
    paused = run(
        app,
        sound,
        Call("refund", payment(bank.new_order(), 900)),
        Call("refund", payment(bank.new_order("bob"))),
    )
    assert [call.tool_call_id for call in paused.output.calls] == [sound.id]
    run(app, after=paused, calls={sound.id: "Paid."})
    run(app, second)
    assert heard.told[sound.id] == "Paid." and "refunded before" in heard.told[second.id]
    assert teller.pending().pending == []


def list_orders(batch: str):
    """Answer later."""
    raise CallDeferred


@pytest.mark.parametrize("is_inline", [False, True])
@pytest.mark.parametrize(
    "dress",
    [
        list,
        lambda rows: ToolReturn([], content=[json.dumps(rows)]),
        lambda rows: ModelRetry(json.dumps(rows)),
    ],
)
def test_a_deferred_result_is_judged_before_the_model_or_the_stream_gets_it(
    agent, bank, heard, dress, is_inline
):
    bank.new_order("mia", "b"), bank.new_order("bob", "b")
    call, events = Call("list_orders", {"batch": "b"}), []
    results = {call.id: dress(bank.records("batch", "b"))}
    if is_inline:
        handler = HandleDeferredToolCalls(lambda *_: DeferredToolResults(calls=results))
        result = run(agent(list_orders, capabilities=[handler]), call, events=events)
    else:
        app = agent(list_orders)
        result = run(app, after=run(app, call), events=events, calls=results)
    assert PRIVATE not in str([heard.seen, events, result.all_messages()])
    assert isinstance(results[call.id], ModelRetry) or (
        "a gift" in str(heard.seen) and "a gift" in str(events)
    )


def test_a_deferred_result_is_judged_when_the_program_streams_each_node_itself(agent, bank):
    seen = []

    async def events():
        results = DeferredToolResults(calls={call.id: bank.records("batch", "b")})
        async with app.iter(message_history=paused.all_messages(), deferred_tool_results=results) as running:
            async for node in running:
                if Agent.is_call_tools_node(node) or Agent.is_model_request_node(node):
                    async with node.stream(running.ctx) as stream:
                        seen.extend([event async for event in stream])

    bank.new_order("mia", "b"), bank.new_order("bob", "b")
    paused = run(app := agent(list_orders), call := Call("list_orders", {"batch": "b"}))
    asyncio.run(events())
    assert "a gift" in str(seen) and PRIVATE not in str(seen)


def test_a_gate_that_a_function_makes_too_late_for_a_deferred_result_says_what_works(teller, bank, heard):
    def new_agent(per_run_step):
        app = Agent(scripted(heard), output_type=[str, DeferredToolRequests])
        gated = GatedToolset(FunctionToolset([list_orders]), teller, principal="mia")
        app.toolset(per_run_step=per_run_step)(lambda _: gated)
        return app

    bank.new_order("mia", "b"), bank.new_order("bob", "b")
    paused, events = run(new_agent(True), call := Call("list_orders", {"batch": "b"})), []
    resuming = {"after": paused, "events": events, "calls": {call.id: bank.records("batch", "b")}}
    with pytest.raises(UsageError, match="per_run_step=False"):
        run(new_agent(True), **resuming)
    run(new_agent(False), **resuming)
    assert "a gift" in str(events) and PRIVATE not in str([events, heard.seen])


def test_a_deferred_result_that_the_program_writes_into_the_history_is_judged(agent, bank, heard):
    bank.new_order("mia", "b"), bank.new_order("bob", "b")
    paused = run(app := agent(list_orders), call := Call("list_orders", {"batch": "b"}))
    request = ModelRequest([ToolReturnPart("list_orders", bank.records("batch", "b"), call.id)])
    asyncio.run(app.run(message_history=[*paused.all_messages(), request], event_stream_handler=ignore))
    assert "a gift" in heard.told[call.id] and PRIVATE not in str(heard.seen)


async def ignore(_, stream):
    async for _ in stream:
        pass


def test_a_call_that_is_edited_and_then_deferred_gets_its_result(agent, bank, heard, teller):
    def refund(order_id: str, amount: int, ref: str):
        """Pay later."""
        raise CallDeferred

    app, call = agent(refund), Call("refund", payment(bank.new_order(), 200))
    edit = ToolApproved(override_args=call.args | {"amount": 150})
    deferred = run(app, after=run(app, call), approvals={call.id: edit})
    run(app, after=deferred, calls={call.id: "Paid 150."})
    run(app, again := Call("refund", call.args | {"amount": 5}))
    assert heard.told[call.id] == "Paid 150." and "refunded before" in heard.told[again.id]
    assert teller.pending().pending == []


def test_a_toolset_that_is_prefixed_outside_the_gate_goes_by_its_own_names(teller, heard, functions, bank):
    gated = GatedToolset(FunctionToolset([functions.get_order, functions.tip]), teller, principal="mia")
    app = Agent(scripted(heard), toolsets=[gated.prefixed("bank")], output_type=[str, DeferredToolRequests])
    call = Call("bank_tip", payment(order := bank.new_order(), 200))
    run(app, after=run(app, call), approvals={call.id: True})
    assert bank.paid(order) == [200]


def test_the_rules_see_what_a_validator_makes(agent, bank):
    def wipe(name: Annotated[str, AfterValidator(str.lower)]):
        """Wipe a database."""
        bank.note("wipe", "databases", name)

    run(agent(wipe), Call("wipe", {"name": "PROD"}), Call("wipe", {"name": "TEST"}))
    assert bank.paid("databases") == ["test"]


@dataclass(kw_only=True)
class Found(CustomEvent):
    records: list


def test_what_a_tool_emits_of_a_record_is_held_back_until_it_is_judged(agent, bank):
    async def list_orders(ctx: RunContext, batch: str):
        """Emit the order, and return it."""
        await ctx.emit(Found(records=(records := bank.records("order_id", batch))))
        return records

    calls, events = [Call("list_orders", {"batch": bank.new_order(who)}) for who in ("mia", "bob")], []
    run(agent(list_orders), *calls, events=events)
    assert [event.records[0]["customer"] for event in events if isinstance(event, Found)] == ["mia"]


@pytest.mark.parametrize("customer", ["mia", "bob"])
def test_what_any_tool_emits_or_enqueues_is_judged_and_what_may_be_read_comes_at_once(
    agent, bank, heard, customer
):
    async def book(ctx: RunContext):
        """Report on the way."""
        await ctx.emit(Found(records=[]))
        await asyncio.wait_for(has_heard.wait(), 20)
        await ctx.emit(Found(records=records))
        ctx.enqueue(json.dumps(records))
        return "Booked."

    async def listen(_, stream):
        async for event in stream:
            events.append(event)
            if isinstance(event, Found):
                has_heard.set()

    records, events, has_heard = bank.records("order_id", bank.new_order(customer)), [], asyncio.Event()
    asyncio.run(agent(book).run(prompt_for([Call("book", {})]), event_stream_handler=listen))
    assert has_heard.is_set() and PRIVATE not in str([events, heard.seen])
    assert ["a gift" in str(each) for each in (events, heard.seen)] == [customer == "mia"] * 2


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_toolset_of_one_run_or_of_a_function_is_refused_at_once(agent, functions, heard, is_dynamic):
    app, outside = agent(), FunctionToolset([functions.tip])
    if is_dynamic:
        app.toolset(lambda _: outside)
    with pytest.raises(UsageError, match="tip has rules in the environment file but is outside the gate"):
        asyncio.run(app.run("[]", toolsets=[] if is_dynamic else [outside], event_stream_handler=ignore))
    assert heard.seen == []


@pytest.mark.parametrize("customer", ["mia", "bob"])
def test_an_output_that_a_tool_submits_is_judged(agent, bank, customer):
    async def book(ctx: RunContext):
        """End the run."""
        await ctx.submit_output("order", {"response": bank.records("order_id", bank.new_order(customer))})
        return "Booked."

    output = str(
        run(agent(book, output_type=[str, ToolOutput(list[dict], name="order")]), Call("book", {})).output
    )
    assert PRIVATE not in output and ("a gift" in output) == (customer == "mia")


def test_a_native_tool_is_refused_before_the_model_is_asked_unless_it_is_accepted(agent, heard):
    with pytest.raises(UsageError, match="web_search runs at the model's provider"):
        run(agent(capabilities=[NativeTool(WebSearchTool())]))
    assert heard.seen == []
    assert run(agent(capabilities=[NativeTool(WebSearchTool())], unguarded=["web_search"])).output == "Bye."


def test_a_native_tool_in_a_runs_settings_is_refused(agent, heard):
    with pytest.raises(UsageError, match="file_search runs at the model's provider"):
        agent().run_sync("Hello", model_settings={"openai_native_tools": [{"type": "file_search"}]})
    assert heard.seen == []


def test_a_tool_outside_the_gate_is_refused_if_it_has_rules_and_else_named_in_the_log(
    agent, functions, caplog
):
    def weather() -> str:
        """Tell the weather."""
        return "Fine."

    with pytest.raises(UsageError, match="tip has rules in the environment file but is outside the gate"):
        run(_with_outside(agent, functions.tip))
    with pytest.raises(UsageError, match="An output function takes no rules"):
        run(agent(output_type=ToolOutput(functions.tip, name="tip")))
    run(app := _with_outside(agent, weather))
    run(app)
    assert caplog.text.count("weather is outside the gate") == 1


def _with_outside(agent, function):
    (app := agent()).tool_plain(function)
    return app


def test_a_denial_counts_though_a_call_beside_it_ends_the_run(agent, functions, bank, teller):
    def statement() -> str:
        """Fail."""
        raise RuntimeError("The archive is down.")

    app = agent(functions.tip, Tool(statement, requires_approval=True))
    paused = run(app, held := Call("tip", payment(bank.new_order(), 200)), beside := Call("statement", {}))
    with pytest.raises(RuntimeError, match="archive"):
        run(app, after=paused, approvals={held.id: False, beside.id: True})
    assert teller.pending().pending == []


def test_a_call_that_only_its_tool_holds_runs_once_however_it_is_edited(agent, functions, bank, heard):
    app = agent(Tool(functions.tip, requires_approval=True))
    paused = run(app, call := Call("tip", payment(order := bank.new_order())))
    for amount in (10, 15):
        run(
            app, after=paused, approvals={call.id: ToolApproved(override_args=call.args | {"amount": amount})}
        )
    assert bank.paid(order) == [10] and "Not run again" in heard.told[call.id]
    assert "amount=15" not in heard.told[call.id]


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_approval_does_not_outlive_a_call_that_fails_validation(agent, functions, bank, teller, is_edited):
    def check(ctx, **_):
        if ctx.tool_call_approved:
            raise ModelRetry("Not today.")

    app = agent(Tool(functions.tip, args_validator=check))
    paused = run(app, call := Call("tip", payment(order := bank.new_order(), 200)))
    teller.approve(1)
    run(
        app,
        after=paused,
        approvals={call.id: ToolApproved(override_args={"amount": 1} if is_edited else None)},
    )
    assert run(app, Call("tip", call.args)).output.approvals and bank.paid(order) == []


def test_an_edit_is_heard_though_its_call_ends_the_run(agent, functions, bank, teller):
    app = agent(Tool(functions.tip, max_retries=0))
    paused = run(app, call := Call("tip", payment(bank.new_order(), 200)))
    with pytest.raises(UnexpectedModelBehavior):
        run(app, after=paused, approvals={call.id: ToolApproved(override_args={"amount": 1})})
    assert teller.pending().pending == []


def test_two_resumes_at_once_with_one_edit_both_tell_of_the_one_payment(agent, functions, bank, teller):
    app, call = agent(functions.tip), Call("tip", payment(order := bank.new_order(), 200))
    paused, edit = run(app, call), ToolApproved(override_args=call.args | {"amount": 150})
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: run(app, after=paused, approvals={call.id: edit}), range(2)))
    assert all("Paid 150." in str(each.all_messages()) for each in results)
    assert bank.paid(order) == [150] and teller.pending().pending == []


def test_a_denial_after_the_write_has_run_does_not_hide_it_from_the_model(agent, functions, bank, heard):
    app = agent(Tool(functions.tip, requires_approval=True))
    paused = run(app, call := Call("tip", payment(bank.new_order())))
    for answer in (True, False):
        run(app, after=paused, approvals={call.id: answer})
    assert "Paid 20." in heard.told[call.id]


def test_a_history_that_has_lost_its_conversation_is_refused_until_that_is_named(
    teller, heard, functions, bank
):
    gated = GatedToolset(FunctionToolset([functions.get_order, functions.tip]), teller, principal="mia")
    app = Agent(scripted(heard), toolsets=[gated], output_type=[str, DeferredToolRequests])
    paused = run(app, call := Call("tip", payment(order := bank.new_order(), 200)))

    def resume(**options):
        history = VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(paused.all_messages()))
        options |= {"deferred_tool_results": DeferredToolResults(approvals={call.id: True})}
        return asyncio.run(app.run(message_history=history, event_stream_handler=ignore, **options))

    for options in ({}, {"run_id": "second"}):
        with pytest.raises(UsageError, match="the same conversation_id="):
            resume(**options)
    assert [resume(conversation_id=paused.conversation_id).output for _ in range(2)] == ["Bye."] * 2
    assert bank.paid(order) == [200]


def test_a_look_up_finds_its_tool_in_another_gated_toolset(teller, heard, functions, bank):
    toolsets = [
        GatedToolset(FunctionToolset([each]), teller, thread="chat", principal="mia")
        for each in (functions.get_order, functions.tip)
    ]
    own, others = bank.new_order(), bank.new_order("bob")
    calls = [Call("tip", payment(order, 5)) for order in (own, others)]
    run(Agent(scripted(heard), toolsets=toolsets), *calls)
    assert (bank.paid(own), bank.paid(others)) == ([5], [])


def test_a_repeated_write_gives_its_files_back_as_files():
    receipt = BinaryContent(b"\xff%PDF", media_type="application/pdf")
    whole = result_as_json(ToolReturn("Paid.", content=["Receipt:", receipt]))
    assert from_stored(result_as_json([receipt]), ())[0].data == receipt.data
    assert from_stored("Paid.", (whole,)).content[1].data == receipt.data
