"""Which IDs may reach a tool, and what a conversation is shown."""

import collections
import decimal
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm import UsageError
from htsm.core.calls.keys import id_for
from htsm.wire.ids import is_id
from tests.gate.shop import environment, refund_of


def test_the_model_gets_the_tools_own_result(gate, shop):
    result = gate.call("get_order", '{"order_id": "#W23"}')
    assert (result.outcome, result.value) == ("done", shop.orders["#W23"])
    assert json.loads(result.text) == result.value


def test_an_invented_id_never_reaches_the_tool_and_never_fires_later(desk, gate, shop):
    gate.call("get_order", {"order_id": "#W23"})
    result = gate.call("refund", refund_of(card_id="c8"))
    assert (result.outcome, result.code, result.pointers, result.suggestions) == (
        "refused",
        "unknown",
        ["c8"],
        ["c9"],
    )
    assert "CARD c8 is not known" in result.text and "c9" in result.text
    assert desk.pending().pending == [] and shop.refunds == []


def test_an_id_that_the_customer_typed_is_fetched_once_and_then_judged(gate, shop):
    assert gate.call("refund", refund_of(order_id="#W24", amount=10)).rules == ["in_time"]
    assert gate.call("refund", refund_of()).ok
    assert (shop.look_ups, shop.refunds) == (["#W24", "#W23"], [("#W23", 40)])


@pytest.mark.parametrize("thread", ["chat-1", "main"])
def test_an_id_that_only_another_thread_has_seen_is_unknown(desk, gate, shop, thread):
    desk.gate(shop.tools, thread="chat-2", principal="bob").call("get_order", {"order_id": "#W77"})
    mia = desk.gate(shop.tools, thread=thread, principal="mia")
    refused = mia.call("refund", refund_of(card_id="c2"))
    assert (refused.code, refused.suggestions) == ("unknown", ["c9"])
    assert mia.call("refund", refund_of()).ok


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize(
    "call", [("get_order", {"order_id": "#W77"}), ("refund", refund_of(order_id="#W77"))]
)
def test_another_customers_record_is_exactly_like_one_that_does_not_exist(desk_with, shop, call, with_ids):
    def answers():
        ids = {"ids": {"$.order_id": "ORDER"}} if with_ids else {}
        desk = desk_with(environment(lambda it: it["tools"]["get_order"].update(ids)))
        gate = desk.gate(shop.tools, thread="chat", principal="mia")
        gate.call("get_order", {"order_id": "#W23"})
        results = [gate.call(*call).as_json(), gate.call("refund", refund_of(card_id="c2")).as_json()]
        model = desk.acting("model", "chat")
        return results, [entry.text for entry in model.log().entries], model.list(kind="ORDER").text

    while_it_exists = answers()
    del shop.orders["#W77"]
    assert answers() == while_it_exists
    assert [result["code"] for result in while_it_exists[0]] == ["unknown", "unknown"]
    assert shop.refunds == []


def test_a_partial_record_is_fetched_to_see_whose_it_is(gate, shop):
    assert gate.call("search", {"text": "#W2"}).value == shop.search("#W2")
    everyones = gate.call("search", {"text": "#W"})
    assert everyones.value == shop.search("#W2") and "W77" not in str(everyones.as_json())
    assert shop.look_ups == ["#W23", "#W24", "#W25", "#W77"]


@pytest.mark.parametrize(
    "result", [{"order_id": "#W77"}, {"order_id": "#W77", "user_id": "bob"}, {"user_id": "bob"}]
)
def test_a_write_whose_result_holds_anothers_record_is_done_without_a_value(desk_with, shop, result):
    desk = desk_with(environment(lambda it: it["tools"].update(merge={"learn": {"$.into": "ORDER"}})))
    gate = desk.gate(
        {"merge": lambda: {"into": result}, "get_order": shop.get_order}, thread="t", principal="mia"
    )
    for answer in (gate.call("merge", key="k"), gate.call("merge", key="k")):
        assert (answer.outcome, answer.value, answer.has_value) == ("done", None, False)
    model = desk.acting("model", "t")
    assert not any("bob" in model.log(entry=entry.n).text for entry in model.log().entries)


def test_a_write_shows_its_result_once_a_fetch_says_that_it_may(desk_with, shop):
    desk = desk_with(environment(lambda it: it["tools"].update(merge={"learn": {"$": "ORDER"}})))
    gate = desk.gate({"merge": lambda: {"order_id": "#W25"}, "get_order": shop.get_order}, principal="mia")
    assert gate.call("merge", key="k").value == gate.call("merge", key="k").value == {"order_id": "#W25"}


def test_read_is_checked_at_each_call(gate, shop, clock):
    gate.call("get_order", {"order_id": "#W23"})
    shop.orders["#W23"]["user_id"] = "bob"
    clock.advance(31)
    assert gate.call("refund", refund_of()).code == "unknown"


def test_a_read_with_a_foreign_id_does_not_run(desk_with, shop):
    desk = desk_with(
        environment(
            lambda it: it["tools"].update(
                track={"reads": True, "safe_to_show": True, "ids": {"$.order": "ORDER"}}
            )
        )
    )
    tracked = []
    gate = desk.gate(
        {"track": lambda order: tracked.append(order), "get_order": shop.get_order}, principal="mia"
    )
    assert [gate.call("track", {"order": id}).outcome for id in ("#W77", "#W23")] == ["refused", "done"]
    assert tracked == ["#W23"]


@pytest.mark.parametrize("answer", [None, "Error: down", {}, [], TimeoutError("slow")], ids=repr)
def test_a_fetch_that_fails_refuses_the_write(desk, gate, shop, clock, answer):
    def get_order(order_id):
        if isinstance(answer, Exception):
            raise answer
        return answer

    broken = desk.gate([get_order, shop.refund], thread=gate.thread)
    assert ("Try later" if isinstance(answer, Exception) else "not known") in broken.call(
        "refund", refund_of()
    ).text
    gate.call("get_order", {"order_id": "#W23"})
    clock.advance(31)
    result = broken.call("refund", refund_of())
    assert result.code == "unknown" and "look-up failed" in result.text and shop.refunds == []


def test_a_gate_without_the_fetch_tool_tells_the_operator(desk, shop):
    assert desk.gate([shop.refund], principal="mia").call("refund", refund_of()).code == "unknown"
    assert "there is no tool get_order" in desk.log().text


ITEMS = {
    "types": {"ITEM": {"key": "id"}},
    "tools": {
        "list": {"reads": True, "learn": {"$[*]": "ITEM"}},
        "drop": {"ids": {"$.items[*].id": "ITEM", "$.also": "ITEM"}},
    },
}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"items": '[{"id": "x"}]'}, "items must be a list or an object, not text"),
        ({"items": ["x"]}, "items[0] must be an object"),
        ({"items": [None]}, "items[0] must be an object"),
        ({"items": {"id": "x"}}, "items.id must be an object"),
        ({"items": [{"id": ["x"]}]}, "items[0].id must be an ID"),
        ({"also": True}, "also must be an ID"),
        ({"also": 7.5}, "also must be an ID"),
    ],
)
def test_a_value_of_the_wrong_type_cannot_carry_an_id_past_the_check(desk_with, arguments, cause):
    result = desk_with(ITEMS).gate({"drop": lambda **_: pytest.fail("it ran")}).call("drop", arguments)
    assert result.code == "bad_arguments" and cause in result.text


def test_keys_match_exactly_except_that_a_number_is_its_digits(desk_with):
    def drop(also: str, items: list | None = None):
        return also

    keys = [7, "#a b", "A@b.example", "x" * 300, "日本"]
    gate = desk_with(ITEMS).gate({"list": lambda: keys, "drop": drop})
    gate.call("list")
    for key in (*keys, "7"):
        assert gate.call("drop", {"also": key, "items": None}).value == str(key)
    for key in (
        "07",
        "a b",
        "#a  b",
        "a@b.example",
        "x" * 301,
        "本日",
        "",
        "ITEM#7",
        id_for("ITEM", "#a b")[5:],
    ):
        assert gate.call("drop", {"also": key}).code == "unknown"


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.text("aA1_-.# é", min_size=1, max_size=70), min_size=2, max_size=2, unique=True))
def test_different_keys_are_different_ids(keys):
    ids = [id_for("ORDER", key) for key in keys]
    ids.append(id_for("ORDER", ids[0][6:] + ("" if ids[0][6:] != keys[0] else "!!")))
    assert all(map(is_id, ids)) and ids[0] not in ids[1:]


PROSE = {
    "types": {"COMMIT": {"pattern": "[0-9a-f]{8}"}},
    "tools": {"show": {"reads": True, "learn": {"$": "COMMIT"}}, "revert": {"ids": {"$.commit": "COMMIT"}}},
}


def test_prose_teaches_the_keys_in_it_but_not_the_reads_own_arguments(desk_with):
    tools = {"show": lambda commit: f"No {commit}. Did you mean 0a1b2c3d?", "revert": lambda commit: "ok"}
    gate = desk_with(PROSE).gate(tools)
    gate.call("show", {"commit": "deadbeef"})
    assert [gate.call("revert", {"commit": key}).ok for key in ("deadbeef", "0a1b2c3d")] == [False, True]


@pytest.mark.parametrize(
    ("result", "known"), [([{"n": 1}], True), ([{"n": 1}, {"n": 2}], False), ("Error", False)]
)
def test_a_key_comes_from_the_arguments_only_for_one_match_that_is_no_error(desk_with, result, known):
    desk = desk_with(ITEMS | {"config": {"tools": {"fails": "result == 'Error'"}}})
    gate = desk.gate({"list": lambda id: result, "drop": lambda also, items=(): "ok"})
    gate.call("list", {"id": "x"})
    assert gate.call("drop", {"also": "x"}).ok == known


def test_the_machines_own_objects_can_be_named(desk_with):
    desk = desk_with(ITEMS | {"inventory": {"ITEM#own": {}}})
    gate = desk.gate({"drop": lambda also, items=(): "ok"})
    assert [gate.call("drop", {"also": key}).ok for key in ("ITEM#own", "own", "ITEM#other")] == [
        True,
        True,
        False,
    ]


def test_a_threads_principal_is_set_once(desk, gate, shop):
    with pytest.raises(UsageError, match="conversation with mia"):
        desk.gate(shop.tools, thread=gate.thread, principal="bob")
    assert desk.gate(shop.tools, thread=gate.thread).call("get_order", {"order_id": "#W23"}).ok


Row = collections.namedtuple("Row", "order_id user_id more")


class Plain:
    def __init__(self, **fields):
        self.__dict__ |= fields


SHAPES = {
    "one item": lambda record: record,
    "JSON with NaN": lambda record: json.dumps([record | {"more": float("nan")}]),
    "odd values": lambda record: [record | {"more": [decimal.Decimal("NaN"), "\udc80"]}],
    "named rows": lambda record: [Row(*record.values(), None)],
    "plain objects": lambda record: [Plain(**record)],
    "wrapped": lambda record: {"page": 1, "items": [record]},
    "JSON in JSON": lambda record: {"body": json.dumps([record])},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_record_is_judged_whatever_the_shape_of_its_result(desk, shape):
    def search(q, user_id):
        return SHAPES[shape]({"order_id": q, "user_id": user_id})

    gate = desk.gate([search], thread="t", principal="mia")
    results = [
        gate.call("search", {"q": id, "user_id": user}) for id, user in (("#W23", "mia"), ("#W77", "bob"))
    ]
    assert [result.code for result in results] == [None, None]
    assert "#W23" in results[0].text and not re.search(
        "W77|bob", f"{results[1].as_json()} {results[1].value}"
    )
    assert "is not true of" in desk.log(limit=1).entries[0].text


@pytest.mark.parametrize(
    "result", [[("#W77", "bob")], "[{'order_id': '#W77', 'user_id': 'bob'}]", "Error: Order(user_id='bob')"]
)
@pytest.mark.parametrize("tool", ["search", "merge"])
def test_what_seems_to_be_a_record_and_cannot_be_judged_is_withheld(desk_with, tool, result):
    desk = desk_with(environment(lambda it: it["tools"].update(merge={"learn": {"$[*]": "ORDER"}})))
    answer = desk.gate({tool: lambda: result}, thread="t", principal="mia").call(tool)
    assert answer.value is None and "bob" not in answer.text + desk.acting("model", "t").log().text


def test_a_list_of_one_that_comes_as_its_item_teaches_only_its_key(desk_with):
    gate = desk_with(ITEMS).gate(
        {"list": lambda: {"id": "x", "name": "aspirin"}, "drop": lambda also, items=(): "ok"}
    )
    gate.call("list")
    assert [gate.call("drop", {"also": key}).ok for key in ("x", "aspirin")] == [True, False]


def test_the_confirmation_of_a_delete_is_shown(desk_with, shop):
    def delete(order_id):
        del shop.orders[order_id]
        return {"deleted": True}

    desk = desk_with(
        environment(
            lambda it: it["tools"].update(delete={"ids": {"$.order_id": "ORDER"}, "learn": {"$": "ORDER"}})
        )
    )
    assert desk.gate([delete, shop.get_order], principal="mia").call(
        "delete", {"order_id": "#W23"}
    ).value == {"deleted": True}


@pytest.mark.parametrize("path", ["$.orderid", "$.order"])
def test_an_ids_path_that_can_never_match_refuses_the_call(desk_with, shop, path):
    desk = desk_with(
        environment(lambda it: it["tools"]["refund"].update(ids={path: "ORDER", "$.card_id": "CARD"}))
    )
    result = desk.gate(shop.tools, principal="mia").call("refund", refund_of())
    assert (
        result.code == "bad_arguments" and f"`ids` has {path}, which its arguments cannot hold" in result.text
    )


def test_an_error_object_does_not_make_the_key_that_was_asked_for_real(desk_with):
    gate = desk_with(ITEMS).gate(
        {"list": lambda id: [{"error": "not found"}], "drop": lambda also, items=(): "ok"}
    )
    gate.call("list", {"id": "x"})
    assert gate.call("drop", {"also": "x"}).code == "unknown"


def test_a_short_key_is_learned_though_an_argument_has_its_digits(desk_with):
    gate = desk_with(ITEMS).gate({"list": lambda born: 19, "drop": lambda also, items=(): "ok"})
    gate.call("list", {"born": "1987-01-02"})
    assert gate.call("drop", {"also": 19}).ok
