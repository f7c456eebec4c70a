"""In LangChain a paused call runs only on a clear yes, or on a resume that brings no answer."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, interrupt

from htsm.integrations.langchain import GateMiddleware
from tests.contract.rows.langchain import Scripted
from tests.contract.rows.row import Call, payment, prompt_for
from tests.integrations.frameworks import LangChain
from tests.integrations.test_langchain import CHAT, NO, YES, agent, asking_for, question  # noqa: F401
from tests.integrations.test_langchain_calls import run  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("fails_at", [1, 2])
@pytest.mark.parametrize(("decision", "paid"), [("approve", [200]), ("reject", []), ("edit", [50])])
def test_a_node_that_is_retried_hears_the_answer(
    teller, heard, functions, bank, run, fails_at, decision, paid
):
    def fail_once(state):
        try:
            return tools.invoke(state)
        finally:
            attempts.append(1)
            if len(attempts) == fails_at:
                raise ConnectionError

    gate, model, attempts = GateMiddleware(teller, principal="mia"), Scripted(row=heard), []
    tools = ToolNode([functions.get_order, functions.tip], wrap_tool_call=gate.wrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", fail_once, retry_policy=RetryPolicy(0, jitter=False))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    app, call = graph.compile(InMemorySaver()), Call("tip", payment(order := bank.new_order(), 200))
    run(app, asking_for(call))
    if decision != "approve":
        teller.approve(1)
    answer = {"type": decision, "edited_action": {"args": call.args | {"amount": 50}}}
    assert "__interrupt__" not in run(app, Command(resume={"decisions": [answer]}))
    assert bank.paid(order) == paid and len(attempts) == 3


@pytest.mark.parametrize(
    "unclear", ["no", {"type": "reject"}, {"decisions": NO["decisions"] * 2}, {"0" * 32: NO}]
)
@pytest.mark.parametrize(("then", "paid"), [(YES, [200]), (NO, [])])
def test_an_unclear_answer_does_not_run_on_the_operators_yes(
    agent, run, functions, bank, teller, unclear, then, paid
):
    app = agent(functions.tip)
    run(app, asking_for(Call("tip", payment(order := bank.new_order(), 200))))
    teller.approve(1)
    again = question(run(app, Command(resume=unclear)))["action_requests"][0]
    assert "amount=200" in again["description"] and bank.paid(order) == []
    assert "__interrupt__" not in run(app, Command(resume=then)) and bank.paid(order) == paid


def test_a_resume_without_an_answer_runs_on_the_operators_yes(agent, run, functions, bank, teller):
    app = agent(functions.tip)
    run(app, asking_for(Call("tip", payment(order := bank.new_order(), 200))))
    teller.approve(1)
    assert "__interrupt__" not in run(app, None) and bank.paid(order) == [200]


def test_a_write_that_asks_its_own_question_is_counted_as_held_once_and_run_once(agent, bank, teller):
    def tip(order_id: str, amount: int, ref: str) -> str:
        """Ask why, and pay."""
        return bank.pay("tip", order_id, amount, interrupt("Why?"))

    app = agent(tip)
    app.invoke(asking_for(Call("tip", payment(bank.new_order()))), CHAT)
    app.invoke(Command(resume="Thanks"), CHAT)
    assert [row.verdict for row in teller.parse_input("/calls tip").calls] == ["held", "ran"]


@pytest.mark.parametrize("delegated", [False, True])
@pytest.mark.parametrize(("last", "paid"), [(YES, [200]), (NO, [])])
def test_an_interrupt_keeps_its_id_while_others_are_answered(
    agent, functions, bank, teller, heard, delegated, last, paid
):
    def delegate(input: str) -> str:
        """Have a sub-agent do it."""
        return clerk.invoke({"messages": [("user", input)]})["messages"][-1].content

    gate, orders = GateMiddleware(teller, principal="mia"), [bank.new_order() for _ in range(3)]
    clerk = create_agent(Scripted(row=heard), [functions.get_order, functions.tip], middleware=[gate])
    app, calls = agent(functions.tip, delegate), [Call("tip", payment(order, 200)) for order in orders]
    calls = [Call("delegate", {"input": prompt_for([call])}) for call in calls] if delegated else calls
    shown = app.invoke(asking_for(*calls), CHAT)["__interrupt__"]
    ids = {each.value["action_requests"][0]["args"]["order_id"]: each.id for each in shown}
    for order, answer in zip(orders, (YES, YES, last), strict=True):
        result = app.invoke(Command(resume={ids.pop(order): answer}), CHAT)
        assert {each.id for each in result.get("__interrupt__", ())} == set(ids.values())
    assert [bank.paid(order) for order in orders] == [[200], [200], paid] and teller.pending().pending == []


def test_a_yes_that_names_none_of_several_calls_runs_none_and_they_can_still_be_answered(
    teller, functions, bank
):
    order = bank.new_order()
    calls = [("tip", payment(order, amount)) for amount in (200, 300)]
    app = LangChain(teller, [functions.get_order, functions.tip], [calls])
    app.start()
    with pytest.raises(RuntimeError, match="interrupt id"):
        app.agent.invoke(Command(resume=YES), app.config)
    assert bank.paid(order) == []
    app.resume(approve=True)
    assert sorted(bank.paid(order)) == [200, 300] and teller.pending().pending == []
