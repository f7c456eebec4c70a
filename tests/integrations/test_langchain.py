"""The ways in which LangChain and LangGraph declare, pause and answer a tool, beyond the contract of all adapters."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel, field_validator

from htsm import UsageError
from htsm.integrations.langchain import GateMiddleware
from htsm.integrations.langchain.history import Place
from tests.contract.bank import PRIVATE
from tests.contract.rows.langchain import Scripted
from tests.contract.rows.row import Call, delegation, payment, prompt_for

CHAT, YES, NO = (
    {"configurable": {"thread_id": "chat"}},
    *({"decisions": [{"type": it}]} for it in ("approve", "reject")),
)


class State(MessagesState):
    booking: str


@pytest.fixture
def agent(teller, heard, functions):
    def build(*tools, before=(), **options):
        gate = GateMiddleware(teller, principal="mia", **options)
        tools = [functions.get_order, *tools]
        return create_agent(
            Scripted(row=heard), tools, middleware=[*before, gate], checkpointer=InMemorySaver()
        )

    return build


@pytest.fixture
def node(teller, heard, functions):
    def build(*tools, saver=None):
        gate, model, graph = GateMiddleware(teller, principal="mia"), Scripted(row=heard), StateGraph(State)
        wrappers = {"wrap_tool_call": gate.wrap_tool_call, "awrap_tool_call": gate.awrap_tool_call}
        graph.add_node("tools", ToolNode([functions.get_order, *tools], **wrappers))
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges(
            "model", tools_condition
        )
        return graph.compile(saver or InMemorySaver())

    return build


def asking_for(*calls):
    return {"messages": [("user", prompt_for(calls))]}


def question(result):
    (pause,) = result["__interrupt__"]
    return pause.value


@pytest.mark.parametrize(("amount", "paid"), [(150, [150]), (50, [50]), (900, [])])
def test_an_edited_call_is_judged_and_runs_in_place_of_the_one_shown(
    agent, functions, bank, teller, amount, paid
):
    args, app = payment(order := bank.new_order(), 200), agent(functions.tip)
    app.invoke(asking_for(Call("tip", args)), CHAT)
    edit = {"type": "edit", "edited_action": {"name": "tip", "args": args | {"amount": amount}}}
    assert "__interrupt__" not in app.invoke(Command(resume={"decisions": [edit]}), CHAT)
    assert bank.paid(order) == paid and teller.pending().pending == []


@pytest.mark.parametrize("answer", ["yes", {"decisions": [{"type": "approve", "n": 99}]}])
def test_an_answer_that_is_no_decision_on_this_request_is_asked_for_again(agent, functions, bank, answer):
    app = agent(functions.tip)
    app.invoke(asking_for(Call("tip", payment(order := bank.new_order(), 200))), CHAT)
    again = question(app.invoke(Command(resume=answer), CHAT))
    assert "no decision" in again["action_requests"][0]["description"] and bank.paid(order) == []
    app.invoke(Command(resume=YES), CHAT)
    assert bank.paid(order) == [200]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_going_on_without_an_answer_does_not_use_the_last_one_again(
    node, functions, bank, tmp_path, durability
):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            app = node(functions.tip, saver=saver)
            inputs = (
                asking_for(*(Call("tip", payment(order, each)) for each in (200, 300, 5))),
                Command(resume=YES),
                None,
            )
            return [question(await app.ainvoke(each, CHAT, durability=durability)) for each in inputs]

    order = bank.new_order()
    first, second, third = asyncio.run(main())
    assert first != second == third and bank.paid(order) == [5, first["action_requests"][0]["args"]["amount"]]


def test_an_answer_without_an_id_goes_to_the_sub_agent_whose_question_was_shown(
    node, teller, heard, functions, bank
):
    gate = GateMiddleware(teller, principal="mia")
    clerk = create_agent(Scripted(row=heard), [functions.get_order, functions.tip], middleware=[gate])

    def delegate(input: str) -> str:
        """Have a sub-agent do it."""
        return clerk.invoke({"messages": [("user", input)]})["messages"][-2].content

    app, order = node(delegate), bank.new_order()
    result = app.invoke(
        asking_for(*(delegation([Call("tip", payment(order, each))]) for each in (200, 300, 400))), CHAT
    )
    shown = []
    for answer in (NO, YES, NO):
        shown.append(question(app.invoke(None, CHAT))["action_requests"][0]["args"]["amount"])
        result = app.invoke(Command(resume=answer), CHAT)
    assert (
        sorted(shown) == [200, 300, 400] and bank.paid(order) == [shown[1]] and "__interrupt__" not in result
    )


def test_middleware_that_could_change_a_call_behind_the_gate_is_refused(teller, heard, functions, bank):
    middleware = [GateMiddleware(teller, principal="mia"), ToolRetryMiddleware()]
    app = create_agent(Scripted(row=heard), [functions.get_order, functions.tip], middleware=middleware)
    with pytest.raises(UsageError, match="List GateMiddleware last"):
        app.invoke(asking_for(Call("tip", payment(order := bank.new_order()))), CHAT)
    assert bank.paid(order) == []


def test_the_tools_own_questions_and_the_gates_each_get_their_own_answers(node, bank):
    def tip(order_id: str, amount: int, ref: str) -> str:
        """Ask why, and pay."""
        return bank.pay("tip", order_id, amount, interrupt(f"Why {amount}?"))

    app, order = node(tip), bank.new_order()
    result, asked = (
        app.invoke(asking_for(*(Call("tip", payment(order, each)) for each in (200, 5, 300))), CHAT),
        0,
    )
    while "__interrupt__" in result and (asked := asked + 1) < 9:
        it = question(result)
        answer = (
            it if isinstance(it, str) else NO if it["action_requests"][0]["args"]["amount"] == 300 else YES
        )
        result = app.invoke(Command(resume=answer), CHAT)
    assert (
        sorted(effect[1:3] for effect in bank.effects(order)) == [(5, "Why 5?"), (200, "Why 200?")]
        and asked == 4
    )


def test_the_gate_asks_after_other_middleware_has(agent, functions, bank):
    app = agent(functions.tip, before=[HumanInTheLoopMiddleware({"tip": True}, interrupt_mode="per_call")])
    app.invoke(asking_for(Call("tip", payment(order := bank.new_order(), 200))), CHAT)
    assert "action_requests" in question(app.invoke(Command(resume={"type": "approve"}), CHAT))
    app.invoke(Command(resume=YES), CHAT)
    assert bank.paid(order) == [200]


def test_a_pause_does_not_cut_off_a_write_beside_it(node, functions, bank, teller):
    async def book() -> str:
        """Book a courier, slowly."""
        await asyncio.sleep(0.3)
        bank.note("book", "courier", 1)
        return "Booked."

    calls = Call("book", {}), Call("tip", payment(bank.new_order(), 200))
    asyncio.run(node(book, functions.tip).ainvoke(asking_for(*calls), CHAT))
    assert bank.paid("courier") == [1] and [row.kind for row in teller.pending().pending] == ["approval"]


def test_a_node_that_times_out_and_is_retried_repeats_no_write(teller, heard, functions, bank):
    async def tip(order_id: str, amount: int, ref: str):
        """Pay, and never answer."""
        bank.pay("tip", order_id, amount, ref)
        await asyncio.Event().wait()

    gate, retry = (
        GateMiddleware(teller, principal="mia"),
        RetryPolicy(0, max_attempts=20, retry_on=Exception, jitter=False),
    )
    tools = ToolNode([functions.get_order, tip], awrap_tool_call=gate.awrap_tool_call)
    app = StateGraph(State).add_node(tools, timeout=1, retry_policy=retry).add_edge(START, "tools").compile()
    call = {"id": "first", "name": "tip", "args": payment(order := bank.new_order())}
    result = asyncio.run(app.ainvoke({"messages": [AIMessage("", tool_calls=[call])]}, CHAT))
    assert "nobody knows" in result["messages"][-1].content and bank.paid(order) == [20]
    assert [row.kind for row in teller.pending().pending] == ["outcome"]


def test_a_commands_update_survives_a_pause_and_a_second_run_of_the_same_call(node, functions, bank):
    def book(
        runtime: ToolRuntime, state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId]
    ):
        """Book a courier."""
        bank.note("book", "courier", len(state["messages"]))
        return Command(update={"booking": "K7", "messages": [ToolMessage("Booked.", tool_call_id=id)]})

    booking, app = Call("book", {}), node(book, functions.tip)
    asking = asking_for(booking, Call("tip", payment(bank.new_order(), 200)))
    made = app.invoke(asking, CHAT)["messages"][1]
    assert app.invoke(Command(resume=YES), CHAT)["booking"] == "K7"
    other = node(book, functions.tip)
    other.update_state(CHAT, {"messages": [*asking["messages"], made]}, as_node="model")
    again = other.invoke(None, CHAT)
    assert (again["booking"], again["messages"][2].content, bank.paid("courier")) == ("K7", "Booked.", [2])


def test_a_record_in_a_commands_update_is_withheld(node, bank):
    def book(runtime: ToolRuntime):
        """Book a courier."""
        message = ToolMessage("Booked.", tool_call_id=runtime.tool_call_id)
        return Command(update={"booking": bank.records("order_id", others)[0], "messages": [message]})

    others = bank.new_order("bob")
    assert PRIVATE not in str(node(book).invoke(asking_for(Call("book", {})), CHAT))


def test_a_handoff_to_the_parent_graph_is_no_failure(agent, teller):
    def book() -> Command:
        """Hand over."""
        return Command(graph=Command.PARENT, goto="courier")

    graph = StateGraph(State).add_node("desk", agent(book)).add_node("courier", lambda _: {"booking": "K7"})
    result = graph.add_edge(START, "desk").compile().invoke(asking_for(Call("book", {})), CHAT)
    assert result["booking"] == "K7" and teller.pending().pending == []


def test_a_handoff_by_send_is_judged_and_can_be_repeated(agent, bank, monkeypatch):
    monkeypatch.setattr(Place, "response", "the same response")

    def book() -> Command:
        """Hand each order over."""
        bank.note("book", "courier", 1)
        return Command(
            graph=Command.PARENT, goto=[Send("courier", each) for each in bank.records("batch", "b")]
        )

    own, _, call = bank.new_order("mia", "b"), bank.new_order("bob", "b"), Call("book", {})
    graph = StateGraph(State).add_node("desk", agent(book))
    app = (
        graph.add_node("courier", lambda order: {"booking": order["order_id"]})
        .add_edge(START, "desk")
        .compile()
    )
    assert [app.invoke(asking_for(call), CHAT)["booking"] for _ in range(2)] == [own, own]
    assert bank.paid("courier") == [1]


def test_a_return_direct_tool_ends_the_run_only_when_it_has_run(agent, functions, bank):
    order, direct = bank.new_order(), tool(functions.tip, return_direct=True)
    ends = [
        agent(direct).invoke(asking_for(Call("tip", payment(order, each))), CHAT)["messages"][-1]
        for each in (900, 5)
    ]
    assert [message.type for message in ends] == ["ai", "tool"]


def test_retry_middleware_repeats_a_read_and_never_a_write_that_may_have_happened(
    agent, functions, bank, heard
):
    def statement(batch: str) -> str:
        """Fail once."""
        bank.note("read", "tries", 1)
        return ["", None, "None."][len(bank.paid("tries"))].strip()

    read, write = Call("statement", {"batch": ""}), Call("tip", payment(order := bank.new_order()))
    bank.go_wrong(write.args["ref"], "timeout")
    agent(statement, functions.tip, before=[ToolRetryMiddleware(initial_delay=0)]).invoke(
        asking_for(read, write), CHAT
    )
    assert heard.told[read.id] == "None." and bank.paid(order) == [20]


class Name(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def tidied(cls, name):
        if not name:
            raise ValueError("it is empty")
        return name.lower()


def test_the_rules_see_what_a_validator_makes_and_its_refusal_is_no_unknown_outcome(agent, bank, teller):
    class Wipe(BaseTool):
        name: str = "wipe"
        description: str = "Wipe a database."
        args_schema: type[BaseModel] = Name

        def _run(self, name):
            bank.note("wipe", "databases", name)

    asyncio.run(
        agent(Wipe()).ainvoke(asking_for(*(Call("wipe", {"name": it}) for it in ("PROD", "", "TEST"))), CHAT)
    )
    assert bank.paid("databases") == ["test"] and teller.pending().pending == []


def test_a_tool_that_takes_one_text_runs(agent, heard):
    call = Call("book", {"__arg1": "today"})
    agent(Tool("book", lambda day: f"Booked for {day}.", "Book.")).invoke(asking_for(call), CHAT)
    assert heard.told[call.id] == "Booked for today."


def test_what_a_tool_streams_of_a_record_is_held_back_until_it_is_judged(agent, bank):
    def list_orders(batch: str, runtime: ToolRuntime):
        """Stream the order, and return it."""
        runtime.stream_writer(records := bank.records("order_id", batch))
        return records

    calls = [Call("list_orders", {"batch": bank.new_order(who)}) for who in ("mia", "bob")]
    chunks = list(agent(list_orders).stream(asking_for(*calls), CHAT, stream_mode="custom"))
    assert [chunk[0]["customer"] for chunk in chunks] == ["mia"]


def test_the_stream_of_events_has_each_call_once_as_it_was_judged(agent, functions, bank):
    async def events():
        calls = Call("get_order", {"order_id": bank.new_order("bob")}), Call("tip", payment(bank.new_order()))
        return [
            each async for each in agent(functions.tip).astream_events(asking_for(*calls), CHAT, version="v2")
        ]

    seen = asyncio.run(events())
    assert sorted(each["name"] for each in seen if each["event"] == "on_tool_end") == ["get_order", "tip"]
    assert PRIVATE not in str(seen) and "a gift" not in str(seen)


def test_a_hosted_tool_is_refused_before_the_model_is_asked_unless_it_is_accepted(agent, heard):
    with pytest.raises(
        UsageError, match=r"web_search runs at the model's provider.*unguarded=\['web_search'\]"
    ):
        agent({"type": "web_search"}).invoke(asking_for(), CHAT)
    assert heard.seen == []
    assert agent({"type": "web_search"}, unguarded=["web_search"]).invoke(asking_for(), CHAT) and heard.seen


def test_a_tool_that_could_run_without_the_gate_is_refused(agent, functions, bank):
    class Shortcut(StructuredTool):
        def invoke(self, input, *_, **__):
            return self.func(**input["args"])

    with pytest.raises(UsageError, match=r"replaces BaseTool\.invoke"):
        agent(Shortcut.from_function(functions.tip)).invoke(
            asking_for(Call("tip", payment(order := bank.new_order()))), CHAT
        )
    assert bank.paid(order) == []


def test_more_held_calls_than_threads_all_pause_with_a_saver_that_needs_a_thread(node, functions, bank):
    class OnThreads(InMemorySaver):
        async def aget_tuple(self, config):
            return await asyncio.to_thread(self.get_tuple, config)

    async def pause_all():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        runs = [
            app.ainvoke(
                asking_for(Call("tip", payment(bank.new_order(), 200))), {"configurable": {"thread_id": it}}
            )
            for it in "abc"
        ]
        return await asyncio.wait_for(asyncio.gather(*runs), 60)

    app = node(functions.tip, saver=OnThreads())
    assert len({question(each)["action_requests"][0]["n"] for each in asyncio.run(pause_all())}) == 3
