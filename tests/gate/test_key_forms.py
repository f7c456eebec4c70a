"""A hidden row is found whatever its kind's keys look like."""

import pytest

ORDER = {"key": "order_id", "fetch": "get_order", "read": "self.user_id == principal"}


def listed(desk_with, rows, keys, seen=(), name="list_orders", **entry):
    """What Mia is told of her own row, and then of Bob's."""
    owners = dict.fromkeys(map(str, (keys[0], *seen)), "mia") | {str(keys[1]): "bob"}

    def get_order(order_id):
        owner = owners.get(str(order_id))
        return {"order_id": order_id, "user_id": owner} if owner else {"error": "not found"}

    tools = {
        "get_order": {"reads": True, "learn": {"$": "ORDER"}},
        name: {"reads": True, "safe_to_show": True} | entry,
    }
    desk, left = desk_with({"types": {"ORDER": ORDER}, "tools": tools}), [keys[0], keys[1], keys[1]]
    functions = {"get_order": get_order, name: lambda: rows(key := left.pop(0), owners[str(key)])}
    gate = desk.gate(functions, thread="t", principal="mia")
    for key in seen:
        gate.call("get_order", {"order_id": key})
    return ["Elm" in gate.call(name).text for _ in range(3)]


@pytest.mark.parametrize("keys", [(1023, 1077), ("1023", "1077"), (2, 7), ("W23", "W77")], ids=repr)
def test_a_key_that_learn_finds_is_judged_under_any_name(desk_with, keys):
    def rows(key, _):
        return {"results": [{"id": key, "street": "Elm"}]}

    assert listed(desk_with, rows, keys, learn={"$.results[*].id": "ORDER"}) == [True, False, False]


@pytest.mark.parametrize("seen", [(), (1001,)], ids=repr)
@pytest.mark.parametrize(
    "text",
    [
        "id,user_id,street\n{},{},Elm",
        "street,Order,Customer\nElm,{},{}",
        "| Order | Customer | Street |\n|---|---|---|\n| {} | {} | Elm |",
        "#{}: {}, Elm",
        "- {} ({}) Elm",
    ],
)
def test_a_number_is_looked_up_in_a_table_or_a_line(desk_with, text, seen):
    assert listed(desk_with, text.format, (1023, 1077), seen) == [True, False, False]


@pytest.mark.parametrize("entry", [{}, {"learn": {"$[*]": "ORDER"}}], ids=repr)
@pytest.mark.parametrize("seen", [(), ("US-1001",), ("EU-1001", "legacy_4")], ids=repr)
def test_the_latest_key_does_not_rule_out_other_forms(desk_with, seen, entry):
    def rows(key, owner):
        return [f"{key} ({owner}) goes to Elm"]

    assert listed(desk_with, rows, ("EU-1023", "EU-1077"), seen, **entry) == [True, False, False]


def test_rows_keep_the_name_of_the_field_round_their_wrappers(desk_with):
    def rows(key, _):
        return {"orders": {"edges": [{"node": {"id": key, "street": "Elm"}}]}}

    assert listed(desk_with, rows, (1023, 1077), name="query") == [True, False, False]


ODD_KEYS = [
    ("ann@a.example", "mia@a.example", "bob@b.example"),
    tuple(f"0b7e2d5c-1f3a-4c6e-9d8b-00000000000{n}" for n in "123"),
    ("ord_9s6XKzkNRiz8i3", "ord_7fq2KzkNRiz8i3", "ord_NffrFeUfNVqHib"),
    ("XK4QPT", "AB7CDE", "XKRQPT"),
    ("acme", "globex", "initech"),
]


@pytest.mark.parametrize("keys", ODD_KEYS, ids=repr)
@pytest.mark.parametrize(
    "rows",
    [
        lambda key, _: {key: {"street": "Elm"}},
        lambda key, _: [{"order": key, "street": "Elm"}],
        "{}: Elm".format,
    ],
)
def test_a_key_needs_no_digit_and_no_prefix(desk_with, keys, rows):
    assert listed(desk_with, rows, keys[1:], keys[:1]) == [True, False, False]


def test_a_fetch_that_raises_key_error_for_its_key_has_found_nothing(desk_with):
    orders = {"W23": {"order_id": "W23", "user_id": "mia"}}
    tools = {
        "get_order": {"reads": True, "learn": {"$": "ORDER"}},
        "policy": {"reads": True, "safe_to_show": True},
    }
    functions = {"get_order": lambda order_id: orders[order_id], "policy": lambda: "Fill in form W9."}
    gate = desk_with({"types": {"ORDER": ORDER}, "tools": tools}).gate(functions, thread="t", principal="mia")
    assert gate.call("get_order", {"order_id": "W23"}).ok and gate.call("policy").ok


@pytest.mark.parametrize("name", ["invoice_{}.pdf", "{}-1"])
def test_a_key_is_found_inside_a_longer_name(desk_with, name):
    def rows(key, _):
        return [{"name": name.format(key), "text": "Elm"}]

    assert listed(desk_with, rows, ("W23", "W77"), ("W1",), name="query") == [True, False, False]
