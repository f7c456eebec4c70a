"""In LangChain an id does not name a call, and an approval goes when its call does."""

import asyncio
import uuid
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolArg, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic import BaseModel, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from htsm.integrations.langchain import GateMiddleware
from tests.contract.bank import PRIVATE
from tests.contract.rows.langchain import Scripted
from tests.contract.rows.row import Call, delegation, payment
from tests.integrations.test_langchain import CHAT, NO, YES, asking_for, node, question  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(params=["plain", "async", "stream"])
def run(request):
    def streamed(app, input):
        return list(app.stream(input, CHAT, stream_mode="values"))[-1]

    return {
        "plain": lambda app, input: app.invoke(input, CHAT),
        "async": lambda app, input: asyncio.run(app.ainvoke(input, CHAT)),
        "stream": streamed,
    }[request.param]


def serving(teller, tools, *visits):
    """One task makes each person's call, and all have the same id."""
    gate = GateMiddleware(teller, thread=lambda it: it.state["who"], principal=lambda it: it.state["who"])
    tools = ToolNode(tools(gate), wrap_tool_call=gate.wrap_tool_call)

    @entrypoint(checkpointer=InMemorySaver())
    def serve(_):
        states = [
            {
                "who": who,
                "messages": [AIMessage("", tool_calls=[{"id": "0", "name": it.tool, "args": it.args}])],
            }
            for who, it in visits
        ]
        return [tools.invoke(state)["messages"][0].content for state in states]

    return serve.invoke("go", CHAT)


def test_an_equal_call_of_another_person_is_judged_for_them(teller, functions, bank):
    call = Call("get_order", {"order_id": bank.new_order("bob")})
    bobs, mias = serving(teller, lambda _: [functions.get_order], ("bob", call), ("mia", call))
    assert PRIVATE in bobs and "is not known" in mias


def test_two_sub_agents_of_one_task_share_no_history(teller, heard):
    clerk = create_agent(Scripted(row=heard), [])

    def delegate(input: str) -> int:
        """Count what the sub-agent knows."""
        return len(clerk.invoke({"messages": [("user", "[]")]})["messages"])

    call = delegation([Call("book", {})])
    assert serving(teller, lambda _: [delegate], ("bob", call), ("mia", call)) == ["2", "2"]


def test_middleware_that_asks_again_gets_a_new_result(teller):
    def statement() -> str:
        """Count down."""
        return answers.pop()

    def twice(request, handler):
        return [gate.wrap_tool_call(request, handler) for _ in range(2)][-1]

    answers, gate = ["ready", "busy"], GateMiddleware(teller)
    tools = ToolNode([statement], wrap_tool_call=twice)
    message = AIMessage("", tool_calls=[{"id": "0", "name": "statement", "args": {}}])
    assert entrypoint()(lambda it: tools.invoke(it)).invoke([message], CHAT)[0].content == "ready"


def test_calls_with_one_id_each_get_their_own_answer(node, run, functions, bank, teller):
    app, order = node(functions.tip), bank.new_order()
    calls = [Call("tip", payment(order, each), "same") for each in (5, 200, 300)]
    first = question(run(app, asking_for(*calls)))["action_requests"][0]["args"]["amount"]
    run(app, Command(resume=NO))
    assert "__interrupt__" not in run(app, Command(resume=YES))
    assert bank.paid(order) == [5, 500 - first] and teller.pending().pending == []


@pytest.mark.parametrize("change", ["arguments", "result", "invalid edit"])
def test_an_approval_does_not_outlive_its_call(node, run, functions, bank, teller, change):
    app, call = node(functions.tip), Call("tip", payment(order := bank.new_order(), 400))
    made = run(app, asking_for(call))["messages"][-1]
    teller.approve(1)
    resume = None
    if change == "arguments":
        made.tool_calls[0]["args"] = call.args | {"amount": 50}
        app.update_state(CHAT, {"messages": [made]}, as_node="model")
    elif change == "result":
        app.update_state(CHAT, {"messages": [ToolMessage("No.", tool_call_id=call.id)]}, as_node="tools")
    else:
        resume = Command(resume={"decisions": [{"type": "edit", "edited_action": {"args": {"amount": 1}}}]})
    run(app, resume)
    assert question(run(app, asking_for(Call("tip", call.args)))) and 400 not in bank.paid(order)


def test_an_argument_that_the_schema_of_a_tool_works_out_is_judged(teller, functions, bank):
    class Tip(BaseModel):
        order_id: str
        cents: int
        amount: float | None = None
        most: float = float("inf")

        @model_validator(mode="after")
        def convert(self):
            self.amount = self.cents / 100
            return self

    @tool(args_schema=Tip)
    def tip(order_id, cents, amount, most):
        """Tip."""
        return f"Paid {amount}."

    calls = [("mia", Call("tip", {"order_id": bank.new_order(), "cents": n})) for n in (500, 90_000)]
    told = [serving(teller, lambda _: [functions.get_order, tip], each)[0] for each in calls]
    assert told[0] == "Paid 5.0." and "At most 500" in told[1]


@pytest.mark.parametrize(("hiding", "runs"), [(SkipJsonSchema(), 2), (InjectedToolArg, 1)])
def test_an_idempotent_write_gets_no_new_key_though_the_model_is_not_shown_that(make_machine, hiding, runs):
    class Payment(BaseModel):
        amount: int
        key: Annotated[str, hiding] = Field(default_factory=lambda: uuid.uuid4().hex)

    @tool(args_schema=Payment)
    def pay(amount, key):
        """Pay."""
        keys.append(key)
        raise TimeoutError

    keys, desk = [], make_machine({"tools": {"pay": {"idempotent": True}}})
    for _ in range(2):
        serving(desk, lambda _: [pay], ("mia", Call("pay", {"amount": 5})))
    assert keys == keys[:1] * runs and keys
