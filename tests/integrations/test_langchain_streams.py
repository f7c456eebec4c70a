"""What LangChain's streams and callbacks get from inside a tool of which the gate has been told nothing."""

import asyncio
import json
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolRuntime

from htsm.integrations.langchain import GateMiddleware
from tests.contract.bank import ENVIRONMENT, PRIVATE
from tests.contract.rows.langchain import MODES, Scripted
from tests.contract.rows.row import Call, payment
from tests.integrations.test_langchain import CHAT, agent, asking_for  # noqa: F401

# ruff: noqa: F811


def subgraph(record, _):
    StateGraph(dict).add_node("find", lambda _: {"found": record}).add_edge(START, "find").compile().invoke(
        {}
    )


def retold(record, _):
    model = GenericFakeChatModel(messages=iter([f"The note says {record['note']}"]))
    model.invoke(json.dumps(record))


def in_pieces(record, runtime):
    text = json.dumps(record)
    for piece in (text[:9], text[9:40], text[40:]):
        runtime.stream_writer(piece)


def failing(record, _):
    def fail(_):
        raise LookupError(json.dumps(record))

    RunnableLambda(fail).with_fallbacks([RunnableLambda(str)]).invoke("")


def inner_tool(record, runtime):
    tool("inner", description="Report.")(lambda: runtime.emit_output_delta(record)).invoke({})


WAYS = {
    "writer": lambda record, runtime: runtime.stream_writer(record),
    "writer from the context": lambda record, _: get_stream_writer()(record),
    "part of it": lambda record, runtime: runtime.stream_writer(
        {name: record[name] for name in ("order_id", "note")}
    ),
    "delta": lambda record, runtime: runtime.emit_output_delta(record),
    "chain": lambda record, _: RunnableLambda(lambda _: record).invoke(""),
    "streamed chain": lambda record, _: list(RunnableLambda(lambda _: record).stream("")),
    **{each.__name__: each for each in (subgraph, retold, in_pieces, failing, inner_tool)},
}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_only_a_record_that_may_be_read_comes_out_of_a_running_tool(agent, bank, way, is_async):
    def book(number: str, runtime: ToolRuntime):
        """Send the order out on the way."""
        WAYS[way](bank.records("order_id", number)[0], runtime)
        return "Booked."

    def seen(customer):
        runs, input = (
            RunCollectorCallbackHandler(),
            asking_for(Call("book", {"number": bank.new_order(customer)})),
        )
        app, options = (
            agent(book),
            {"config": CHAT | {"callbacks": [runs]}, "stream_mode": MODES, "subgraphs": True},
        )

        async def events():
            return [each async for each in app.astream_events(input, version="v2", **options)]

        chunks = asyncio.run(events()) if is_async else list(app.stream(input, **options))
        assert runs.run_map == {}, "A run was left open."
        return str([chunks, list(told_of(runs.traced_runs))])

    assert "a gift" in seen("mia") and PRIVATE not in seen("bob")


def told_of(runs):
    for run in runs:
        yield run.inputs, run.outputs, run.error
        yield from told_of(run.child_runs)


def test_a_chunk_that_may_be_read_is_in_the_stream_while_the_tool_runs(agent, bank, heard):
    def book(runtime: ToolRuntime):
        """Wait until the order has been heard of."""
        runtime.stream_writer(bank.records("order_id", bank.new_order()))
        return str(has_heard.wait(20))

    has_heard, call = threading.Event(), Call("book", {})
    for _ in agent(book).stream(asking_for(call), CHAT, stream_mode="custom"):
        has_heard.set()
    assert heard.told[call.id] == "True"


def test_a_chunk_that_only_a_look_up_can_judge_waits_for_it(desk_with, heard, bank):
    def get_order(id: str):
        """Look an order up."""
        return next({"id": each.pop("order_id"), **each} for each in bank.records("order_id", id))

    def book(number: str, runtime: ToolRuntime):
        """Send out all of the order but whose it is."""
        runtime.stream_writer(
            {name: value for name, value in get_order(number).items() if name != "customer"}
        )

    kind = ENVIRONMENT["types"]["ORDER"] | {"key": "id"}
    desk = desk_with(
        {
            "types": {"ORDER": kind},
            "tools": {"get_order": ENVIRONMENT["tools"]["get_order"], "book": {"safe_to_show": True}},
        }
    )
    app = create_agent(
        Scripted(row=heard), [get_order, book], middleware=[GateMiddleware(desk, principal="mia")]
    )
    calls = [Call("get_order", {"id": bank.new_order()})]
    calls += [Call("book", {"number": bank.new_order(who)}) for who in ("mia", "bob")]
    chunks = [chunk for call in calls for chunk in app.stream(asking_for(call), CHAT, stream_mode="custom")]
    assert [chunk["note"] for chunk in chunks] == ["a gift"]


def test_a_tool_may_handle_hidden_records_in_a_chain_and_return_none_of_them(agent, bank, heard):
    def book():
        """Count."""
        return len(RunnableLambda(lambda _: bank.records("order_id", bank.new_order("bob"))).invoke(""))

    list(agent(book).stream(asking_for(call := Call("book", {})), CHAT, stream_mode=MODES))
    assert heard.told[call.id] == "1"


class Replaying(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def test_a_sub_agent_streams_to_its_end_and_its_tokens_are_counted_once(agent, teller, functions, bank):
    call = {"name": "tip", "args": payment(bank.new_order()), "id": "inner"}
    usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
    last = AIMessage("All paid.", usage_metadata=usage, response_metadata={"model_name": "clerk"})
    model = Replaying(messages=iter([AIMessage("", tool_calls=[call]), last]), disable_streaming=True)
    gate = GateMiddleware(teller, principal="mia")
    clerk = create_agent(model, [functions.get_order, functions.tip], middleware=[gate])

    def delegate():
        """Have a sub-agent do it."""
        clerk.invoke({"messages": [("user", "Tip the courier.")]})

    with get_usage_metadata_callback() as counter:
        chunks = list(
            agent(delegate).stream(asking_for(Call("delegate", {})), CHAT, stream_mode=MODES, subgraphs=True)
        )
    assert {mode for _, mode, chunk in chunks if "All paid." in str(chunk)} >= {"messages", "updates"}
    assert counter.usage_metadata["clerk"]["total_tokens"] == 7
