"""A key of another customer's object, where neither `ids` nor a field's name says that it is one."""

import pytest

from htsm.api.actor import context_of
from htsm.gate.screening import screened

OWNERS = {"W23": "mia", "W77": "bob", "1023": "mia", "1077": "bob"}
RULES = {
    "types": {"ORDER": {"key": "order_id", "fetch": "get_order", "read": "self.user_id == principal"}},
    "tools": {
        "get_order": {"reads": True, "learn": {"$": "ORDER"}},
        "track": {"reads": True, "safe_to_show": True},
        "note": {},
    },
}


def get_order(order_id):
    return (
        {"order_id": order_id, "user_id": OWNERS[order_id]} if order_id in OWNERS else {"error": "not found"}
    )


@pytest.fixture
def gate_with(desk_with):
    def gate_with(first="W23", **tools):
        gate = desk_with(RULES).gate({"get_order": get_order, **tools}, thread="t", principal="mia")
        assert gate.call("get_order", {"order_id": first}).ok
        return gate

    return gate_with


@pytest.mark.parametrize("tool", ["track", "note"])
@pytest.mark.parametrize(
    "args",
    [
        lambda key: {"order_id": key},
        lambda key: {"orderNumber": key},
        lambda key: {"order": key},
        lambda key: {"about": {"order_ids": ["W23", key]}},
        lambda key: {"ref": key},
        lambda key: {"query": key},
        lambda key: {"orders": {key: 50}},
        lambda key: {"order_ids": f"W23, {key}"},
        lambda key: {"url": f"https://shop.example/orders/{key}"},
    ],
)
def test_a_tool_with_no_ids_is_not_run_on_a_hidden_object(gate_with, tool, args):
    ran = []
    gate = gate_with(**{tool: lambda **args: ran.append(args) or "9 Elm Street"})
    assert [gate.call(tool, args(key)).code for key in ("W23", "W77")] == [None, "unknown"]
    assert ran == [args("W23")]


def test_a_read_does_not_tell_a_hidden_object_from_an_absent_one(gate_with):
    gate = gate_with(track=lambda order_id: "On its way")
    hidden, absent = (gate.call("track", {"order_id": key}).text.replace(key, "") for key in ("W77", "W78"))
    assert hidden == absent


def test_a_write_may_make_a_new_object_and_a_sort_order_is_no_key(gate_with):
    gate = gate_with(note=lambda order_id: "Made.", track=lambda order: "Nothing new")
    assert gate.call("note", {"order_id": "W99"}).ok and gate.call("track", {"order": "asc"}).ok


@pytest.mark.parametrize(
    ("text", "own", "others"),
    [
        ("Order #{}: 9 Elm Street", "1023", "1077"),
        ("order {} goes to 9 Elm Street", "W23", "W77"),
        ("#{}", "W23", "W77"),
    ],
)
def test_a_key_is_known_after_a_number_sign_or_the_name_of_its_kind(gate_with, text, own, others):
    answers = iter((own, others))
    gate = gate_with(own, track=lambda: {"latest": text.format(next(answers))})
    assert own in gate.call("track").text and others not in gate.call("track").text


@pytest.mark.parametrize("tool", ["track_order", "lookup_order", "search_orders"])
@pytest.mark.parametrize("argument", ["id", "number", "query"])
def test_a_read_that_is_named_for_the_kind_is_not_run_on_a_hidden_key(desk_with, tool, argument):
    rules = RULES | {"tools": RULES["tools"] | {tool: {"reads": True, "safe_to_show": True}}}
    tools = {"get_order": get_order, tool: lambda **_: {"address": "9 Elm Street"}}
    gate = desk_with(rules).gate(tools, thread="t", principal="mia")
    gate.call("get_order", {"order_id": "W23"})
    assert [gate.call(tool, {argument: key}).code for key in ("W23", "W77")] == [None, "unknown"]


def test_prose_about_a_key_in_the_query_is_shown_only_for_a_readable_one(gate_with):
    gate = gate_with(track=lambda q: f"{q.split()[-1]} goes to 9 Elm Street")
    own, hidden, absent = (gate.call("track", {"q": f"where is {key}"}) for key in ("W23", "W77", "W78"))
    assert own.ok and not hidden.ok and hidden.text == absent.text


@pytest.mark.parametrize("text", ["Order {} goes to 9 Elm Street", "order_id,address\n{},9 Elm Street"])
def test_where_nothing_can_be_looked_up_an_unknown_key_is_hidden(desk_with, text):
    desk = desk_with(RULES)
    desk.gate([get_order], thread="t", principal="mia").call("get_order", {"order_id": "W23"})
    own, unknown = (
        screened(context_of(desk).runtime, "t", {"text": text.format(key)}) for key in ("W23", "W77")
    )
    assert own and unknown is None


@pytest.mark.parametrize("entry", [{}, {"learn": {"$": "SHIPMENT"}}], ids=["plain", "learned"])
@pytest.mark.parametrize("keys", [("W23", "W77"), (1023, 1077)], ids=repr)
@pytest.mark.parametrize(
    "link",
    [
        lambda key: {"order": key},
        lambda key: {"order": {"id": key}},
        lambda key: {"parent_order_id": key},
        lambda key: {"order__order_id": key},
        lambda key: {"order_url": f"https://shop.example/orders/{key}"},
    ],
)
def test_a_child_goes_by_its_order_however_it_points_to_it(desk_with, entry, keys, link):
    rules = {
        "types": RULES["types"] | {"SHIPMENT": {"key": "shipment_id"}},
        "tools": RULES["tools"] | {"track": {"reads": True, "safe_to_show": True} | entry},
    }
    tools = {
        "get_order": lambda order_id: get_order(str(order_id)),
        "track": lambda n: {"shipment_id": n, "street": "Elm", "sort_order": 1} | link(keys[n]),
    }
    gate = desk_with(rules).gate(tools, thread="t", principal="mia")
    assert [gate.call("track", {"n": n}).code for n in (0, 1)] == [None, "unknown"]
