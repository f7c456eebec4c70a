"""`gate.tools` inside each framework, with no integration."""

import asyncio
import threading
from typing import Annotated

import anyio
import pydantic_ai
import pytest
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import AfterValidator
from pydantic_ai.models.function import FunctionModel

from tests.gate.shop import open_desk
from tests.gate.test_showing import BOBS, MINE
from tests.support import eventually


@pytest.fixture
def guard(tmp_path):
    opened = []

    def guard(function, entry=None, **more):
        opened.append(
            open_desk(tmp_path / "desk", {"tools": {function.__name__: entry or {"repeatable": True}}} | more)
        )
        return opened[-1].gate([function], thread="t", principal="mia").tools[0]

    yield guard
    for desk in opened:
        desk.close()


def told_by_pydantic_ai(function, times, **options):
    """What the model is told of each of its equal calls."""
    told = []

    def model(messages, _):
        parts = [part for each in messages for part in each.parts]
        told[:] = [str(part.content) for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
        call = pydantic_ai.ToolCallPart("pay", {"amount": 5})
        return pydantic_ai.ModelResponse([call if len(told) < times else pydantic_ai.TextPart("Bye")])

    pydantic_ai.Agent(
        FunctionModel(model), tools=[pydantic_ai.Tool(function, max_retries=5, **options)]
    ).run_sync("Hi")
    return told


def graph_of(node):
    return StateGraph(dict).add_node("it", node).add_edge(START, "it").compile(InMemorySaver())


RUN = {"configurable": {"thread_id": "t"}}


def test_a_validator_that_the_framework_has_run_does_not_run_again(guard):
    def pay(amount: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]):
        return f"Paid {amount}."

    assert told_by_pydantic_ai(guard(pay), 1) == ["Paid 500."]


@pytest.mark.parametrize(
    "error", [pydantic_ai.ModelRetry("Verify her first."), ToolException("Verify her first.")]
)
def test_a_tools_own_retry_exception_says_that_nothing_happened(guard, error):
    errors = [error]

    def pay(amount: int):
        if errors:
            raise errors.pop()
        return "Paid."

    first, second = told_by_pydantic_ai(guard(pay), 2)
    assert "Verify her first." in first and second == "Paid."


def test_a_tools_own_question_reaches_the_person(guard):
    def pay(amount: int):
        return "Paid." if interrupt("Sure?") else "Left."

    guarded = guard(pay)
    graph = graph_of(lambda _: {"answer": guarded(5)})
    assert graph.invoke({}, RUN)["__interrupt__"][0].value == "Sure?"
    assert graph.invoke(Command(resume=True), RUN) == {"answer": "Paid."}


def test_a_tool_with_an_artifact_can_be_held(guard):
    def pay(amount: int):
        """Pay."""
        return "Paid.", {"id": 1}

    held = tool(guard(pay, {"approval": True}), response_format="content_and_artifact").invoke({"amount": 5})
    assert "waits for a person" in held


@pytest.mark.parametrize("row", [MINE, BOBS, "Bob lives in Elm Street"], ids=str)
def test_the_stream_gets_only_what_may_be_read(guard, row):
    def report():
        get_stream_writer()(row)
        return []

    types = {"ORDER": {"key": "order_id", "read": "self.user_id == principal"}}
    guarded = guard(report, {"reads": True}, types=types)
    streamed = list(graph_of(lambda _: {"answer": guarded()}).stream({}, RUN, stream_mode="custom"))
    assert streamed == [row] * (row is MINE)


def slow_payment(paid):
    def pay(amount: int):
        threading.Event().wait(0 if paid else 0.6)
        paid.append(amount)
        return "Paid."

    return pay


def test_a_write_that_times_out_under_pydantic_ai_is_not_made_again(guard):
    paid = []
    guarded = guard(slow_payment(paid))
    assert "Timed out" in told_by_pydantic_ai(guarded, 1, timeout=0.3)[0]
    eventually(lambda: paid)
    assert (guarded(5).startswith("Not run"), paid) == (True, [5])


@pytest.mark.parametrize("on_a_thread", [asyncio.to_thread, anyio.to_thread.run_sync])
def test_a_write_whose_task_is_cancelled_is_not_made_again(guard, on_a_thread):
    paid = []
    guarded = guard(slow_payment(paid))
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(on_a_thread(guarded, 5), 0.3))
    eventually(lambda: paid)
    assert (guarded(5).startswith("Not run"), paid) == (True, [5])


def test_a_write_that_answers_in_time_may_be_made_again(guard):
    paid = [1]
    assert told_by_pydantic_ai(guard(slow_payment(paid)), 2, timeout=30) == ["Paid."] * 2


def test_a_node_that_runs_again_after_a_pause_repeats_no_write(guard):
    paid = [1]
    guarded = guard(slow_payment(paid))
    graph = graph_of(lambda _: {"answers": [guarded(5), guarded(5), interrupt("Sure?"), guarded(5)]})
    graph.invoke({}, RUN)
    assert graph.invoke(Command(resume=True), RUN) == {"answers": ["Paid.", "Paid.", True, "Paid."]}
    assert paid == [1, 5, 5, 5]


def test_a_stored_result_does_not_pass_for_the_tools_own(guard):
    def pay(amount: int):
        return {"paid": amount, "code": "GIFT-1"}

    guarded = guard(pay, {"secret": ["code"]})
    graph = graph_of(lambda _: {"answers": [guarded(5), interrupt("Sure?")]})
    graph.invoke({}, RUN)
    assert graph.invoke(Command(resume=True), RUN)["answers"][0].startswith("Done: this call was made before")
