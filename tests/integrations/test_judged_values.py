"""The tool gets what the rules saw, and a failed look-up gives nothing away."""

import asyncio
from typing import Annotated, Literal

import pydantic_ai
import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, StructuredTool, tool
from langgraph.prebuilt import InjectedState
from pydantic import BaseModel, Field, SecretStr, field_validator

from htsm import ToolError
from tests.gate.conftest import clock, desk_with  # noqa: F401
from tests.integrations.frameworks import FRAMEWORKS, LangChain, PydanticAI

# ruff: noqa: F811
ORDER = {"key": "order_id", "fetch": "get_order", "read": "self.user_id == principal"}


class Plain:
    def __init__(self, desk, functions, script):
        self.gate, self.script = desk.gate(functions, thread="chat", principal="mia"), script

    def start(self):
        self.told = [asyncio.run(self.gate.acall(*call)).text for call in self.script]


everywhere = pytest.mark.parametrize("framework", [Plain, *FRAMEWORKS])


def get_order(order_id: str) -> dict:
    """Look an order up."""
    owner = next(who for key, who in (("W23", "mia"), ("W77", "bob")) if key == order_id.upper())
    return {"order_id": order_id.upper(), "user_id": owner}


def rules(**refund):
    tools = {"get_order": {"reads": True, "learn": {"$": "ORDER"}}, "refund": refund}
    return {"types": {"ORDER": ORDER}, "tools": tools}


def told(framework, desk, functions, *script):
    run = framework(desk, functions, script)
    run.start()
    return run.told


class Request(BaseModel):
    order_id: str
    amount: float
    pin: SecretStr

    @field_validator("amount")
    @classmethod
    def in_cents(cls, amount):
        return amount * 100


@everywhere
def test_a_key_that_its_look_up_respells_changes_no_other_value(framework, desk_with):
    paid = []

    def refund(request: Request, reason: str) -> str:
        """Pay back."""
        paid.append((request.order_id, request.amount, request.pin.get_secret_value()))
        return "Refunded."

    desk = desk_with(rules(ids={"$.request.order_id": "ORDER"}))
    args = {"request": {"order_id": "w23", "amount": 40, "pin": "4711"}, "reason": "late"}
    told(framework, desk, [get_order, refund], ("refund", args))
    assert paid == [("W23", 4000, "4711")]


def test_langchain_validates_the_operators_edit_before_the_rules_see_it(desk_with):
    paid = []

    def refund(request: Request) -> str:
        """Pay back."""
        paid.append(request.amount)
        return "Refunded."

    desk = desk_with(rules(approval=True, rules={"cap": {"if": "args.request.amount <= 5000"}}))
    request = {"order_id": "W23", "amount": 40, "pin": "4711"}
    run = LangChain(desk, [get_order, refund], [("refund", {"request": request})])
    run.start()
    assert desk.approve(desk.pending().pending[0].n, set={"request": request | {"amount": 60}}).ok
    run._run(None, run.config)
    assert paid == [] and "rule cap" in run.told[0]


class Full(BaseModel):
    kind: Literal["full"]
    percent: int = 100


class Goodwill(BaseModel):
    kind: Literal["goodwill"]
    percent: int = 10


@everywhere
def test_rules_see_the_default_of_the_member_of_a_union_that_was_chosen(framework, desk_with):
    def refund(how: Full | Goodwill, reason: str) -> str:
        """Pay back."""
        return f"Refunded {how.percent}."

    desk = desk_with(
        rules(
            safe_to_show=True,
            rules={"cap": {"if": "args.how.percent <= 20", "else": "Not {args.how.percent}."}},
        )
    )
    script = [("refund", {"how": {"kind": kind}, "reason": "late"}) for kind in ("full", "goodwill")]
    full, goodwill = told(framework, desk, [refund], *script)
    assert "Not 100." in full and goodwill == "Refunded 10."


def test_an_approver_sees_a_default_at_any_depth_and_a_yes_to_another_value_does_not_cover_it(desk_with):
    def refund(how: Full | Goodwill) -> str:
        return "Refunded."

    desk = desk_with(rules(approval=True))
    gate = desk.gate([refund], thread="chat")
    desk.approve(gate.call("refund", {"how": {"kind": "full", "percent": 10}}).n)
    assert gate.call("refund", {"how": {"kind": "full"}}).code == "approval"
    assert "how.percent=100" in desk.pending().text


@everywhere
@pytest.mark.parametrize("error", [ToolError, KeyError, StopIteration])
def test_a_look_up_that_raises_tells_no_more_than_one_that_finds_a_hidden_order(framework, desk_with, error):
    def get_order(order_id: str) -> dict:
        """Look an order up."""
        if order_id != "W77":
            raise error("No such order.")
        return {"order_id": order_id, "user_id": "bob"}

    keys = ("W77", "W78")
    answers = told(
        framework, desk_with(rules()), [get_order], *(("get_order", {"order_id": key}) for key in keys)
    )
    assert answers[0] == answers[1].replace("W78", "W77") and "not known" in answers[0]


def test_what_a_framework_injects_into_gate_tools_is_no_argument_and_serves_look_ups(desk_with):
    paid = []

    def get_order(order_id: str, config: RunnableConfig) -> dict:
        """Look an order up."""
        return {"order_id": order_id, "user_id": "mia" if config["configurable"]["thread_id"] else None}

    def refund(order_id: str, config: RunnableConfig, id: Annotated[str, InjectedToolCallId]) -> str:
        """Pay back."""
        paid.append(id)
        return "Refunded."

    desk = desk_with(rules(ids={"$.order_id": "ORDER"}, approval=True))
    _, pay = map(tool, desk.gate([get_order, refund], thread="chat", principal="mia").tools)
    for id in ("first", "second"):
        call = {"type": "tool_call", "name": "refund", "args": {"order_id": "W23"}, "id": id}
        pay.invoke(call, {"configurable": {"thread_id": "chat"}})
        for row in desk.pending().pending:
            assert row.summary == 'refund(order_id="W23")' and desk.approve(row.n).ok
    assert paid == ["second"]


def test_injected_data_is_judged_in_gate_tools(desk_with):
    def refund(order_id: Annotated[str, InjectedToolArg], amount: Annotated[int, InjectedState("total")] = 0):
        return "Refunded."

    desk = desk_with(rules(ids={"$.order_id": "ORDER"}, rules={"cap": {"if": "args.amount <= 500"}}))
    _, pay = desk.gate([get_order, refund], thread="chat", principal="mia").tools
    assert "not known" in pay("W77", 5) and "rule cap" in pay("W23", 9000) and pay("W23", 5) == "Refunded."


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_cents_are_multiples_of_a_cent(desk_with, framework):
    def refund(amount: Annotated[float, Field(multiple_of=0.01)]) -> str:
        """Pay back."""
        return f"Refunded {amount}."

    assert told(framework, desk_with(rules()), [refund], ("refund", {"amount": 19.99})) == ["Refunded 19.99."]


def test_a_schema_that_was_narrowed_for_this_run_is_enforced(desk_with):
    async def narrow(_, definition):
        definition.parameters_json_schema["properties"]["to"]["enum"] = ["mine"]
        return definition

    def refund(to: str) -> str:
        return "Refunded."

    script = [("refund", {"to": to}) for to in ("other", "mine")]
    first, second = told(PydanticAI, desk_with(rules()), [pydantic_ai.Tool(refund, prepare=narrow)], *script)
    assert "is not one of" in first and second == "Refunded."


@pytest.mark.parametrize(
    ("framework", "made"),
    [
        (
            PydanticAI,
            lambda function, schema: pydantic_ai.Tool.from_schema(function, "refund", "Pay back.", schema),
        ),
        (LangChain, lambda function, schema: StructuredTool.from_function(function, args_schema=schema)),
    ],
)
def test_the_tool_gets_the_default_that_the_rules_saw(desk_with, framework, made):
    def refund(currency="eur"):
        """Pay back."""
        return f"Refunded in {currency}."

    schema = {"type": "object", "properties": {"currency": {"type": "string", "default": "usd"}, "n": {}}}
    desk = desk_with(rules(rules={"usd": {"if": "args.currency == 'usd'"}}))
    assert told(framework, desk, [made(refund, schema)], ("refund", {})) == ["Refunded in usd."]


def test_langchains_own_config_is_no_argument(desk_with):
    def refund(amount: int, config: RunnableConfig | None = None) -> str:
        """Pay back."""
        return "Refunded."

    run = LangChain(desk := desk_with(rules(approval=True)), [refund], [("refund", {"amount": 5})])
    run.config = {"configurable": {"thread_id": "chat", "token": "sesame"}}
    run.start()
    assert "sesame" not in desk.pending().text
    run.resume(True)
    assert run.told == ["Refunded."]
