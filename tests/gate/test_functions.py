"""Python functions as tools."""

import asyncio
import datetime
import decimal
import inspect
import sqlite3
import threading
from dataclasses import dataclass
from typing import Literal

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, SecretStr

from htsm import ArgumentError, AsyncMachine, UsageError
from tests.gate.shop import refund_of, write_environment

PASS = {"config": {"tools": {"unlisted": "pass"}}}


def test_the_guarded_functions_keep_their_signatures(gate, shop):
    get_order, _, refund = gate.tools
    assert (inspect.signature(refund), refund.__name__, refund.__doc__) == (
        inspect.signature(shop.refund), "refund", "Pay money back.",
    )  # fmt: skip
    assert get_order("#W23") == shop.orders["#W23"]
    assert refund("#W23", "c9", amount=900) == "Refused: The customer paid 250.5."
    assert refund("#W23", card_id="c9", amount=5)["refunded"] == 5
    assert "missing a required argument" in refund("#W23")


def ship(to: str, boxes: int = 1, speed: Literal["slow", "fast"] = "slow", tags: list[str] | None = None):
    return boxes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "ship needs to"),
        ({"to": "a", "colour": 1}, "no argument colour; it takes to, boxes, speed and tags"),
        ({"to": "a", "boxes": "3"}, "boxes does not fit"),
        ({"to": "a", "speed": "warp"}, "speed does not fit"),
        ({"to": "a", "tags": "[]"}, "tags does not fit"),
        ({"to": "a", "boxes": float("nan")}, "not a number"),
        ({"to": "\ud800"}, "not Unicode"),
        ('{"to": ', "not JSON"),
        ("[1]", "must be a JSON object"),
        ('{"to": ' + "[" * 80 + "]" * 80 + "}", "nested more than 64"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_arguments_that_do_not_fit_are_refused_with_the_cause(desk_with, arguments, cause):
    result = desk_with(PASS).gate([ship]).call("ship", arguments)
    assert (result.outcome, result.code) == ("refused", "bad_arguments") and cause in result.text


def test_the_tool_receives_what_the_model_wrote_in_the_declared_types(desk_with):
    gate = desk_with(PASS).gate({"ship": ship, "any": lambda a, /, b=2, **rest: (a, b, rest)})
    assert repr(gate.call("ship", {"to": "a", "boxes": 3.0}).value) == "3"
    assert gate.call("any", {"a": 1, "c": 3}).value == gate.tools["any"](1, c=3) == (1, 2, {"c": 3})


class Item(BaseModel):
    id: str
    price: float


@dataclass
class Line:
    id: str
    price: decimal.Decimal
    day: datetime.date = datetime.date(2030, 1, 1)


def a_row():
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    return db.execute("SELECT 'x' AS id, 2.5 AS price").fetchone()


@pytest.mark.parametrize(
    "item", [Item(id="x", price=2.5), Line("x", decimal.Decimal("2.50")), a_row()], ids=type
)
def test_rules_read_models_dataclasses_and_rows(desk_with, item):
    rule = {"if": "get('ITEM', args.item.id).price == args.item.price", "else": "-"}
    tools = {
        "find": {"reads": True, "learn": {"$": "ITEM"}},
        "buy": {"ids": {"$.item.id": "ITEM"}, "rules": {"r": rule}},
    }
    gate = desk_with({"types": {"ITEM": {"key": "id"}}, "tools": tools}).gate(
        {"find": lambda: item, "buy": lambda item: item}
    )
    assert gate.tools["find"]() is item and gate.tools["buy"](item) is item


@pytest.mark.parametrize(
    "value", [object(), b"\xff", "\udc80", {1: {2}}, {(1, 2): 3}, 10**400, float("inf"), None], ids=type
)
def test_any_result_is_returned_untouched(desk_with, value):
    result = desk_with(PASS).gate({"give": lambda: value}).call("give")
    assert result.ok and result.value is value and result.text.encode() and result.as_json()


def test_async_tools_run_on_the_callers_loop_and_plain_ones_off_it(tmp_path):
    async def where():
        return id(asyncio.get_running_loop())

    async def main():
        write_environment(tmp_path, PASS)
        async with AsyncMachine.open(tmp_path) as desk:
            gate = await desk.gate(
                {"where": where, "thread": lambda: threading.get_ident(), "late": lambda: where()}
            )
            here = id(asyncio.get_running_loop())
            assert await gate.tools["where"]() == (await gate.acall("late")).value == here
            assert (await gate.acall("thread")).value != threading.get_ident()
            with pytest.raises(UsageError, match="acall"):
                gate.call("where")
            async with desk.batch():
                with pytest.raises(UsageError, match="inside a batch"):
                    await gate.acall("where")
            assert (await asyncio.to_thread(gate.call, "where")).value != here

    asyncio.run(main())


def test_parallel_tasks_cannot_both_pass_a_limit(gate, shop):
    async def main():
        return await asyncio.gather(*(gate.acall("refund", refund_of(n + 1)) for n in range(10)))

    assert sorted(result.code or "" for result in asyncio.run(main())) == ["", *["rule"] * 9]
    assert len(shop.refunds) == 1


def generator():
    yield


@pytest.mark.parametrize(
    "arguments",
    [
        {"tools": ship},
        {"tools": [ship, ship]},
        {"tools": [generator]},
        {"tools": {"a": 1}},
        {"tools": [], "rejections": [1]},
    ],
)
def test_a_mistake_in_making_a_gate_raises(desk, arguments):
    with pytest.raises(ArgumentError):
        desk.gate(**arguments)


def test_each_call_is_a_span_without_its_arguments(gate, monkeypatch):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(
        "opentelemetry.trace._TRACER_PROVIDER", provider
    )  # It can be set only once in a process.
    gate.call("refund", refund_of(900), key="call_1")
    asyncio.run(gate.acall("refund", refund_of(13)))
    refused, failed = spans.get_finished_spans()
    assert refused.name == "execute_tool refund" and "900" not in str(refused.attributes)
    assert (refused.attributes["gen_ai.tool.call.id"], refused.attributes["htsm.rules"]) == (
        "call_1",
        ("amount",),
    )
    assert refused.status.is_ok and not failed.status.is_ok


def test_the_guarded_functions_check_annotations_too(desk_with):
    def wipe(force: bool, dose_id: str = "", dose: int = 0):
        return "wiped"

    desk = desk_with(
        {
            "types": {"DOSE": {}},
            "tools": {"wipe": {"ids": {"$.dose_id": "DOSE"}, "approval": "args.force == true"}},
        }
    )
    (guarded,) = desk.gate([wipe]).tools
    assert "force does not fit" in guarded(force="true") and "dose does not fit" in guarded(False, dose="500")


def test_an_argument_becomes_the_object_that_its_annotation_asks_for(desk_with):
    def buy(item: Item, lines: list[Line]):
        return item, lines

    gate = desk_with(PASS).gate([buy])
    arguments = {"item": {"id": "x", "price": 2}, "lines": [{"id": "y", "price": 2.5, "day": "2030-01-01"}]}
    assert gate.call("buy", arguments).value == (Item(id="x", price=2), [Line("y", decimal.Decimal("2.5"))])
    assert gate.call("buy", arguments | {"item": {"id": "x", "price": "2"}}).code == "bad_arguments"


def test_an_approval_is_for_one_value_of_a_secret_string(desk_with):
    desk = desk_with({})
    (guarded,) = desk.gate({"log_in": lambda word: "in"}).tools.values()
    guarded(SecretStr("one"))
    desk.approve(1)
    assert "request 2" in guarded(SecretStr("two")) and guarded(SecretStr("one")) == "in"


def test_slow_plain_tools_do_not_keep_an_async_call_waiting(desk_with):
    free = threading.Event()

    async def release():
        free.set()

    async def main():
        gate = desk_with(PASS).gate({"slow": lambda n: free.wait(60), "release": release})
        slow = [asyncio.create_task(gate.acall("slow", {"n": n})) for n in range(40)]
        await asyncio.sleep(0.3)
        await gate.acall("release")
        return [result.value for result in await asyncio.gather(*slow)]

    assert asyncio.run(main()) == [True] * 40


def test_a_write_that_is_behind_the_gate_twice_fails_and_counts_as_nothing(desk_with):
    paid = []

    def pay(amount: int):
        paid.append(amount)

    desk = desk_with({"tools": {"pay": {"rules": {"once": {"if": "size(calls) == 0", "else": "Once."}}}}})
    inner = desk.gate([pay], thread="chat")
    failed = desk.gate(inner.tools, thread="chat").call("pay", {"amount": 5})
    assert (failed.code, paid) == ("tool_error", []) and "gate twice" in failed.text
    assert inner.call("pay", {"amount": 5}).ok and paid == [5]
