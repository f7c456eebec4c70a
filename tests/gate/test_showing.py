"""What a thread is shown of other people's records, and whom it is a conversation with."""

import base64
import dataclasses
import json

import pytest
from pydantic import BaseModel, Field

from htsm import ToolError
from htsm.gate.mcp_results import blobs_in
from tests.gate.shop import write_environment

MINE = {"order_id": "W1", "user_id": "mia", "card": "visa"}
BOBS = {"order_id": "W7", "user_id": "bob", "card": "amex"}
ORDER = {"key": "order_id", "fetch": "get_order", "read": "self.user_id == principal"}
SAFE = {"reads": True, "safe_to_show": True}


def get_order(order_id):
    return {"W1": MINE, "W7": BOBS}.get(order_id, {"detail": "Not Found"})


def ask(desk_with, result, entry=None, order=None, look_up=get_order):
    """What Mia gets from a tool that returns or raises `result`, though its entry says that it is safe to show."""

    def tool():
        if isinstance(result, Exception):
            raise result
        return result

    tools = {"get_order": {"reads": True, "learn": {"$": "ORDER"}}, "tool": SAFE | (entry or {})}
    desk = desk_with({"types": {"ORDER": ORDER | (order or {})}, "tools": tools})
    return desk.gate({"get_order": look_up, "tool": tool}, thread="t", principal="mia").call("tool")


def without(name, record):
    return {key: value for key, value in record.items() if key != name}


@dataclasses.dataclass(frozen=True)
class Page:
    rows: tuple
    total: int


class Row(BaseModel):
    order_id: str
    user_id: str
    card: str


class Listing(BaseModel):
    rows: list[Row]


SEARCHES = {
    "a list": lambda rows: rows,
    "a page": lambda rows: {"data": rows, "meta": {"total_count": len(rows)}, "has_more": False},
    "wrapped rows": lambda rows: [{"score": 1, "hit": {"order": row}} for row in rows],
    "JSON text": lambda rows: json.dumps(rows, indent=2),
    "JSON in JSON": lambda rows: {"body": json.dumps({"rows": rows}, separators=(",", ":"))},
    "a text for each": lambda rows: [json.dumps(row) for row in rows],
    "lines of text": lambda rows: [f"order_id={row['order_id']} user_id={row['user_id']}" for row in rows],
    "rows without the owner": lambda rows: [without("user_id", row) for row in rows],
    "a dataclass": lambda rows: Page(tuple(rows), len(rows)),
    "a Pydantic model": lambda rows: Listing(rows=rows),
    "rows and their count": lambda rows: (rows, len(rows)),
    "groups": lambda rows: [{"user_id": row["user_id"], "spent": 9, "orders": [row]} for row in rows],
    "a map of groups": lambda rows: {row["user_id"]: [row] for row in rows},
    "groups in groups": lambda rows: {row["user_id"]: {"open": [row]} for row in rows},
    "empty lists beside": lambda rows: {"orders": rows, "meta": {"total": len(rows), "warnings": []}},
    "two counts": lambda rows: {
        "orders": rows,
        "returns": [BOBS] * len(rows) * (BOBS in rows),
        "order_count": len(rows),
        "return_count": len(rows) * (BOBS in rows),
    },
    "groups by any field": lambda rows: {row["card"].title(): [row] for row in rows},
    "a field's name in a row": lambda rows: {"Items": [row | {"note": "items"} for row in rows]},
    "a stock message": lambda rows: {"orders": rows, "message": "Search completed: orders fetched"},
    "flags": lambda rows: {"orders": rows, "ok": True, "hasNextPage": False, "status": "ok"},
    "joined rows": lambda rows: [(row, f"a note on {row['card']}") for row in rows],
    "two lists": lambda rows: {"open": rows, "closed": [MINE], "object": "list"},
    "a table's prefix": lambda rows: [{f"o.{name}": value for name, value in row.items()} for row in rows],
    "upper case": lambda rows: [{name.upper(): value for name, value in row.items()} for row in rows],
    "numbers beside": lambda rows: {"orders": rows, "order_count": len(rows), "request_id": 2, "per_page": 9},
    "bytes": lambda rows: json.dumps(rows).encode(),
}


@pytest.mark.parametrize("entry", [{}, {"reads": False}, {"learn": {"$..order_id": "ORDER"}}], ids=str)
@pytest.mark.parametrize("shape", SEARCHES)
def test_a_search_is_answered_as_if_hidden_rows_did_not_exist(desk_with, shape, entry):
    for visible in ([], [MINE]):
        with_bobs, alone = (
            ask(desk_with, SEARCHES[shape](rows), entry) for rows in ([BOBS, *visible], visible)
        )
        assert with_bobs.ok and with_bobs.as_json() == alone.as_json()
        assert with_bobs.value == SEARCHES[shape](visible)


def test_a_list_of_keys_loses_the_hidden_ones(desk_with):
    assert ask(desk_with, ["W7", "W1"], {"learn": {"$[*]": "ORDER"}}).value == ["W1"]


FORMS = {
    "alone": lambda row: row,
    "by its key": lambda row: {row["order_id"]: row},
    "as a search engine's hit": lambda row: {"_id": row["order_id"], "_source": without("order_id", row)},
    "as JSON:API has it": lambda row: {"id": row["order_id"], "attributes": without("order_id", row)},
    "as an HTML table": lambda row: "".join(
        "<tr>" + "".join(f"<td>{cell}</td>\n" for cell in cells) + "</tr>" for cells in (row, row.values())
    ),
    "under its key": lambda row: {row["order_id"]: without("order_id", row)},
    "as Python prints it": lambda row: f"Found {row}",
    "as YAML": lambda row: "\n".join(f"{name}: {value}" for name, value in row.items()),
    "as XML": lambda row: "".join(f"<{name}>{value}</{name}>" for name, value in row.items()),
    "as CSV": lambda row: f"{','.join(row)}\n{','.join(row.values())}\n",
    "as a Markdown table": lambda row: (
        f"| {' | '.join(row)} |\n|---|---|---|\n| {' | '.join(row.values())} |"
    ),
    "as lined-up columns": lambda row: f"{'   '.join(row).upper()}\n{'   '.join(row.values())}",
    "in prose with its key": lambda row: f"order_id: {row['order_id']}, paid by {row['card']}",
    "in an error": lambda row: {"error": "conflict", "with": [row]},
    "in an exception": lambda row: ToolError(f"It clashes with {row}"),
    "in a crash": lambda row: KeyError(row),
}


@pytest.mark.parametrize("reads", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_a_record_that_cannot_be_dropped_withholds_the_result(desk_with, form, reads):
    mine, bobs = (ask(desk_with, FORMS[form](row), {"reads": reads}) for row in (MINE, BOBS))
    assert "visa" in mine.text and "amex" not in bobs.text and bobs.value is None


@pytest.mark.parametrize(
    "result",
    [
        {"rows": [MINE, BOBS], "total": 31},
        {"rows": [MINE, BOBS], "note": "Found 2 orders."},
        {"rows": [MINE, BOBS], "next": "after W7"},
        {"columns": list(BOBS), "rows": [list(BOBS.values())]},
        {"columns": [{"name": name} for name in BOBS], "rows": [list(BOBS.values())]},
        {"rows": [MINE, BOBS], "total_paid": 940},
        {"rows": [BOBS], "revenue": 900},
        {"metadatas": [[MINE, BOBS]], "documents": [["Hers.", "His."]]},
        {"rows": [MINE, BOBS], "sum": "$940.00"},
        [{"customer": {"street": "Elm"}, "orders": [BOBS]}],
        {"rows": [BOBS], "invoice_url": "/his"},
        [MINE, BOBS, {"sum": 940}],
        {"rows": [MINE, BOBS], "summary": {"recent": [MINE], "paid": 940}},
        {"rows": [BOBS], "meta": {"recent": [MINE], "total": 1}},
        {"rows": [MINE, BOBS], "cart": {"items": [], "total": 2}},
        {"groups": [{"rows": [MINE, BOBS]}, {"rows": [MINE]}], "count": 2},
        {"rows": [BOBS], "size": 1},
        {"rows": [BOBS], "viewed": [MINE] * 3, "total": 3},
        ([MINE, MINE], 2, [MINE, BOBS]),
        {"rows": [BOBS], "found": True},
        {"rows": [BOBS], "empty": False},
        {"rows": [MINE, BOBS], "any_disputed": True},
        {"rows": [BOBS], "status": "found"},
        {"rows": [BOBS], "next_offset": 1},
        {"rows": [MINE, BOBS], "message": "Total: $940"},
        {"rows": [MINE, BOBS], "page_total": 940},
        {"rows": [BOBS], "credit_limit": 900},
        {"rows": [MINE, BOBS], "total_pages": 2},
        {"rows": [BOBS], "users": {"bob": True}},
        {"Robert": [BOBS], "Mia": [MINE]},
        [MINE, BOBS, {"account_id": "a", "total": 940}],
        {"Items": [{name: {"S": value} for name, value in BOBS.items()}], "ScannedCount": 9},
        {"rows": [BOBS], "message": "Bob Smith"},
        {"rows": [BOBS], "next": "/orders?after=%23W7"},
        {"rows": [BOBS], "cursor": "eyJpZCI6Ilc3In0="},
        {"rows": [MINE, BOBS], "next_cursor": 1077},
        {"rows": [MINE, BOBS, MINE], "next": "/o?offset=3"},
        {"rows": [BOBS], "offset": 1},
        {"rows": [MINE, BOBS], "has_more": True},
        {"rows": [MINE, BOBS, MINE], "next_cursor": "3"},
        {"rows": [MINE, BOBS, MINE], "links": {"next": "/o?skip=3"}},
        {"rows": [BOBS], "cursor": {"has_more": True}},
        {"rows": iter([BOBS])},
        json.loads("[" * 70 + json.dumps(BOBS) + "]" * 70),
    ],
    ids=[
        "total",
        "count in words",
        "cursor",
        "columns",
        "described columns",
        "sum",
        "other number",
        "parallel lists",
        "amount",
        "group",
        "link",
        "row of totals",
        "summary with rows",
        "count of either",
        "total of another thing",
        "count of groups",
        "size",
        "total of many pages",
        "count between lists",
        "flag",
        "false flag",
        "flag of any row",
        "status",
        "offset",
        "sum in words",
        "sum of a page",
        "limit of credit",
        "pages",
        "names of flags",
        "name of a group",
        "totals with a key",
        "typed values",
        "name in a message",
        "encoded link",
        "encoded cursor",
        "number as cursor",
        "offset in a link",
        "position",
        "more",
        "position as cursor",
        "nested link",
        "nested word of more",
        "iterator",
        "too deep",
    ],
)
def test_a_result_that_would_give_a_dropped_row_away_is_withheld(desk_with, result):
    assert ask(desk_with, result).code == "unknown"


def test_a_key_in_prose_is_judged_by_its_kinds_pattern(desk_with):
    entry, order = {"learn": {"$": "ORDER"}}, {"pattern": "W[0-9]+"}
    assert [ask(desk_with, f"{key} is late.", entry, order).ok for key in ("W1", "W7")] == [True, False]


def test_ones_own_rows_are_not_dropped_in_silence_when_a_look_up_fails(desk_with):
    assert ask(desk_with, [without("user_id", MINE)], look_up=lambda order_id: 1 / 0).text.endswith(
        "ask for less."
    )


def test_other_things_with_an_id_are_not_taken_for_a_kind_whose_key_is_id(desk_with):
    types = {"USER": {"key": "id", "read": "self.id == principal"}}
    tools = {"me": {"reads": True, "learn": {"$": "USER"}}, "echo": SAFE}
    me = {"id": "mia", "email": "m@a.example", "city": "Leeds"}
    gate = desk_with({"types": types, "tools": tools}).gate(
        {"me": lambda: me, "echo": lambda rows: rows}, thread="t", principal="mia"
    )
    gate.call("me")
    product = {"id": "p1", "price": 4}
    assert gate.call("echo", {"rows": [product, me]}).value == [product, me]
    assert gate.call("echo", {"rows": [me | {"id": "bob"}, me]}).value == [me]


RULES = {
    "types": {"ORDER": ORDER},
    "tools": {"get_order": {"reads": True, "learn": {"$": "ORDER", "$.card": "CARD"}}},
}


def test_a_threads_name_is_no_principal_but_one_can_arrive_later(desk_with):
    desk = desk_with(RULES)
    gate = desk.gate([get_order], thread="mia")
    assert "has no principal yet" in gate.call("get_order", {"order_id": "W1"}).text
    assert "visa" not in desk.acting("model", "mia").parse_input("/list ORDER").text
    desk.gate([], thread="mia", principal="mia")
    assert gate.call("get_order", {"order_id": "W1"}).ok


def test_gates_that_name_no_thread_share_nothing_between_principals(desk_with):
    desk = desk_with(RULES | {"tools": RULES["tools"] | {"charge": {"ids": {"$.card": "CARD"}}}})
    tools = {"get_order": get_order, "charge": lambda card: "Charged."}
    assert desk.gate(tools, principal="mia").call("get_order", {"order_id": "W1"}).ok
    for gate in (desk.gate(tools), desk.gate(tools, principal="bob")):
        assert not gate.call("get_order", {"order_id": "W1"}).ok
        assert (
            "visa" not in gate.call("charge", {"card": "vis"}).text
            and not gate.call("charge", {"card": "visa"}).ok
        )
    assert desk.gate(tools, principal="mia").call("charge", {"card": "visa"}).ok


@pytest.mark.parametrize(
    ("error", "code"), [(TimeoutError(), "tool_error"), (KeyError("W9"), "unknown")], ids=repr
)
def test_a_look_up_that_is_cut_off_says_so_and_any_other_error_tells_nothing(desk_with, error, code):
    def get_order(order_id):
        raise error

    gate = desk_with(RULES).gate([get_order], thread="t", principal="mia")
    assert gate.call("get_order", {"order_id": "W9"}).code == code


def test_a_generators_rows_are_judged_before_anyone_gets_them(desk_with):
    assert ask(desk_with, (row for row in (BOBS, MINE))).value == [MINE]


def test_a_part_of_a_record_is_judged_inside_another_record(desk_with):
    product = {"sku": "A", "bought": [without("user_id", BOBS), without("user_id", MINE)]}
    assert ask(desk_with, product, {"learn": {"$": "PRODUCT"}}).code == "unknown"
    product["bought"].pop(0)
    assert ask(desk_with, product, {"learn": {"$": "PRODUCT"}}).value == product


@pytest.mark.parametrize(
    "other",
    [{"id": "prod_1"}, {"id": "ch_9", "object": "product"}, {"id": "ch_9"}],
    ids=["prefix", "sort", "absent"],
)
def test_objects_that_only_share_a_services_usual_fields_are_not_hidden(desk_with, other):
    usual = {"object": "entry", "created": 1, "livemode": False, "metadata": {}}
    types = {"CHARGE": {"key": "id", "fetch": "charge", "read": "self.customer == principal"}}
    tools = {"charge": {"reads": True, "learn": {"$": "CHARGE"}}, "others": SAFE}
    functions = {
        "charge": lambda id: (
            usual | {"id": id, "customer": "mia"} if id == "ch_1" else {"error": "No such charge"}
        ),
        "others": lambda: [usual | other],
    }
    gate = desk_with({"types": types, "tools": tools}).gate(functions, thread="t", principal="mia")
    assert gate.call("charge", {"id": "ch_1"}).ok and gate.call("others").value == [usual | other]


def test_what_was_only_observed_is_not_repeated_once_the_rules_are_enforced(desk_with):
    content = RULES | {"config": {"tools": {"mode": "observe", "unlisted": "pass"}}}
    desk = desk_with(content)
    gate = desk.gate({"merge": lambda: BOBS}, thread="t", principal="mia")
    assert gate.call("merge", key="1").value == BOBS
    write_environment(desk.home, RULES | {"config": {"tools": {"unlisted": "pass"}}})
    again = gate.call("merge", key="1")
    assert again.repeated and "amex" not in again.text


@pytest.mark.parametrize("entry", [{}, {"learn": {"$[*]": "REFUND"}}], ids=str)
def test_a_child_row_goes_by_whose_its_parent_is(desk_with, entry):
    by_staff, on_bobs = {"order_id": "W1", "user_id": "staff"}, {"order_id": "W7", "user_id": "staff"}
    assert ask(desk_with, [by_staff, on_bobs], entry).value == [by_staff]
    assert ask(desk_with, MINE | {"last": by_staff}, order={"fetch": None}).value == MINE | {"last": by_staff}


@pytest.mark.parametrize(
    "shape",
    [
        lambda row: {row["order_id"]: without("order_id", row)},
        lambda row: [without("order_id", row) | {"id": row["order_id"]}],
        lambda row: {row["order_id"]: {"card": row["card"]}},
        lambda row: [without("order_id", row) | {"number": row["order_id"]}],
        lambda row: [tuple(row.values())],
        lambda row: [row | {"user_id": "mia"}],
    ],
    ids=["map", "id", "map of parts", "other name", "tuple", "own child"],
)
def test_a_known_object_is_recognised_without_the_name_of_its_key(desk_with, shape):
    desk = desk_with(RULES | {"tools": RULES["tools"] | {"rows": {"reads": True}}})
    gate = desk.gate(
        {"get_order": get_order, "rows": lambda n: shape((MINE, BOBS)[n])}, thread="t", principal="mia"
    )
    for key in ("W1", "W7"):
        gate.call("get_order", {"order_id": key})
    assert "visa" in gate.call("rows", {"n": 0}).text and "amex" not in gate.call("rows", {"n": 1}).text


def test_a_thing_of_another_kind_is_as_hidden_as_the_object_that_it_belongs_to(desk_with):
    mine, bobs = ({"order_id": key, "street": "Elm"} for key in ("W1", "W7"))
    assert ask(desk_with, [mine, bobs], {"learn": {"$[*]": "SHIPMENT"}}).value == [mine]


def test_a_row_that_disagrees_with_the_cache_is_looked_up_again(desk_with):
    order = dict(MINE)
    desk = desk_with(RULES | {"tools": RULES["tools"] | {"rows": {"reads": True}}})
    gate = desk.gate(
        {"get_order": lambda order_id: order, "rows": lambda: [order]}, thread="t", principal="mia"
    )
    gate.call("get_order", {"order_id": "W1"})
    order["user_id"] = "bob"
    assert gate.call("rows").value == []


def test_ones_own_name_on_a_child_of_anothers_object_does_not_show_it(desk_with):
    assert ask(desk_with, {"rows": [BOBS | {"user_id": "mia"}], "size": 20}).value == {"rows": [], "size": 20}


class Stored:
    __slots__ = tuple(MINE)

    def __init__(self, row):
        self.order_id, self.user_id, self.card = row.values()

    def __str__(self):
        return "An order"


class Pages:
    def __iter__(self):
        yield BOBS


@pytest.mark.parametrize("entry", [{}, {"learn": {"$[*]": "ORDER"}}], ids=str)
def test_an_object_is_judged_by_what_the_caller_can_get_from_it(desk_with, entry):
    mine = [Stored(MINE)]
    assert ask(desk_with, mine, entry).value is mine
    assert [ask(desk_with, result, entry).code for result in ([Stored(BOBS)], Pages())] == ["unknown"] * 2


def test_a_row_that_disagrees_with_the_cache_is_withheld_where_nothing_can_fetch(desk_with):
    desk = desk_with(
        {"types": {"ORDER": without("fetch", ORDER)}, "tools": RULES["tools"] | {"rows": {"reads": True}}}
    )
    tools = {"get_order": get_order, "rows": lambda: [MINE | {"user_id": "bob"}]}
    gate = desk.gate(tools, thread="t", principal="mia")
    assert gate.call("get_order", {"order_id": "W1"}).ok and gate.call("rows").code == "unknown"


def test_a_writes_error_shows_no_part_of_a_record_that_nothing_has_vouched_for(desk_with):
    error = {"error": "duplicate", "existing": without("user_id", BOBS)}
    assert "amex" not in ask(desk_with, error, {"reads": False}).text


def test_ones_own_row_does_not_vanish_for_what_it_refers_to(desk_with):
    rows = {key: [MINE | {"replaces": {"order_id": key, "why": "late"}}] for key in ("GONE", "W7")}
    assert ask(desk_with, rows["GONE"]).value == rows["GONE"] and ask(desk_with, rows["W7"]).code == "unknown"


def test_a_look_up_that_meets_an_outage_does_not_call_the_key_unknown(desk_with):
    def get_order(order_id):
        raise ConnectionRefusedError

    desk = desk_with(RULES | {"tools": RULES["tools"] | {"pay": {"ids": {"$.order_id": "ORDER"}}}})
    gate = desk.gate({"get_order": get_order, "pay": lambda order_id: "Paid."}, thread="t", principal="mia")
    assert "Try later" in gate.call("pay", {"order_id": "W1"}).text


@pytest.mark.parametrize("name", ["id", "orderNumber"])
def test_a_row_that_names_another_owner_is_looked_up_by_what_may_be_its_key(desk_with, name):
    bobs, comment = ({name: key, "user_id": "bob"} for key in ("W7", "C1"))
    assert ask(desk_with, [bobs]).value == [] and ask(desk_with, [comment]).value == [comment]


@pytest.mark.parametrize(
    "result",
    [
        "Refunded 40.0. Order ID: W1. Reference R-991.",
        "Your order_id: W1 (user_id: mia)",
        MINE | {"note": "Order ID: W1 was delayed"},
        "order_id  user_id  street\nW1        mia      12 Main St",
    ],
)
def test_words_after_a_key_are_no_part_of_it(desk_with, result):
    assert ask(desk_with, result).value == result
    assert not ask(desk_with, json.loads(json.dumps(result).replace("W1", "W7").replace("mia", "bob"))).ok


@pytest.mark.parametrize("owner", ["mia (UK)", "mia.", "mia. Smith"])
def test_an_owners_name_is_not_cut_down_to_the_principals(desk_with, owner):
    assert not ask(desk_with, f"order_id: W9\nuser_id: {owner}\ncard: amex").ok


def test_html_in_a_cell_does_not_hide_the_table_round_it(desk_with):
    table = "order_id,user_id,mail\n{order_id},{user_id},<table><tr><td>{card}</td></tr></table>"
    assert [ask(desk_with, table.format(**row)).ok for row in (MINE, BOBS)] == [True, False]


@pytest.mark.parametrize("kept", [dict, lambda row: [Row(**row)], lambda row: {"data": {"rows": [row]}}])
def test_an_object_is_judged_by_what_it_keeps_to_itself(desk_with, kept):
    class Wrapper:
        __slots__ = ("_kept", "loaded")

        def __init__(self, record):
            self._kept, self.loaded = kept(record), True

    assert [ask(desk_with, Wrapper(row)).ok for row in (MINE, BOBS)] == [True, False]


def listing(desk_with, name, result, first=None):
    tools = RULES["tools"] | {name: SAFE}
    gate = desk_with(RULES | {"tools": tools}).gate(
        {"get_order": get_order, name: lambda: result}, thread="t", principal="mia"
    )
    if first:
        gate.call("get_order", {"order_id": first})
    return gate.call(name)


@pytest.mark.parametrize("name", ["list_orders", "ordersByDate", "order_search"])
@pytest.mark.parametrize(
    "shape",
    [
        lambda row: without("order_id", row),
        lambda row: {"_id": row["order_id"], "_score": 1, "highlight": row["card"]},
        lambda row: tuple(row.values()),
    ],
    ids=["no key", "a hit", "no names"],
)
def test_a_tool_that_is_named_for_a_kind_is_taken_to_give_it(desk_with, name, shape):
    assert listing(desk_with, name, [shape(BOBS), shape(MINE)]).value == [shape(MINE)]
    assert listing(desk_with, "report", {"orders": [shape(BOBS), shape(MINE)]}).value == {
        "orders": [shape(MINE)]
    }


def test_a_row_without_a_key_is_hidden_if_it_names_another_owner_and_has_the_kinds_fields(desk_with):
    rows = [without("order_id", BOBS), without("order_id", MINE)]
    assert listing(desk_with, "report", rows, first="W1").value == rows[1:]
    reviews = [{"user_id": "bob", "stars": 5}, {"user_id": "bob"}]
    assert listing(desk_with, "report", reviews, first="W1").value == reviews


@pytest.mark.parametrize("name", ["list_order_items", "refunds_for_order", "get_order_history"])
def test_where_a_name_only_mentions_a_kind_a_hidden_key_is_dropped_but_a_number_is_in_doubt(desk_with, name):
    assert listing(desk_with, name, [{"id": "W7", "n": 1}, {"id": "P1", "n": 2}]).value == [
        {"id": "P1", "n": 2}
    ]
    gate = desk_with(RULES | {"tools": RULES["tools"] | {name: SAFE}}).gate(
        {"get_order": lambda order_id: BOBS | {"order_id": order_id}, name: lambda: [{"id": 7, "n": 1}]},
        principal="mia",
    )
    assert gate.call(name).code == "unknown"


@pytest.mark.parametrize(
    "form",
    [
        lambda row: {"order_ids": [row["order_id"]], "card": row["card"]},
        lambda row: {"orderNumber": row["order_id"], "card": row["card"]},
        lambda row: [{"Name": name, "Value": value} for name, value in row.items()],
        lambda row: "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in row.items()),
        lambda row: "\n".join(
            f"| {name.replace('_', ' ').title()} | {value} |" for name, value in row.items()
        ),
    ],
    ids=["plural", "other name", "names and values", "vertical HTML", "vertical Markdown"],
)
def test_a_record_is_recognised_on_its_side_or_by_its_kinds_name(desk_with, form):
    mine, bobs = (ask(desk_with, form(row)) for row in (MINE, BOBS))
    assert "visa" in mine.text and "amex" not in bobs.text


@pytest.mark.parametrize(
    "shape",
    [
        lambda row: [{"order": row["order_id"], "card": row["card"]}],
        lambda row: [{"subject": row["order_id"], "card": row["card"]}],
        lambda row: {"late": [row["order_id"]]},
        lambda row: {row["order_id"]: {"card": row["card"]}},
        lambda row: [(row["card"], row["order_id"])],
    ],
    ids=["the kind's name", "any name", "a list", "a map", "any cell"],
)
def test_a_value_in_the_form_of_a_kinds_keys_is_looked_up(desk_with, shape):
    mine, bobs = (listing(desk_with, "report", shape(row), first="W1") for row in (MINE, BOBS))
    assert mine.value == shape(MINE) and "W7" not in bobs.text and "amex" not in bobs.text


def test_the_keys_of_a_map_under_its_kinds_name_are_looked_up_before_any_is_known(desk_with):
    assert [listing(desk_with, "report", {"orders": {key: {"paid": 9}}}).ok for key in ("W1", "W7")] == [
        True,
        False,
    ]


def test_keys_under_their_kinds_name_are_looked_up_before_any_is_known(desk_with):
    result = {"orders": ["W7", "W1"], "order": "desc"}
    assert listing(desk_with, "report", result).value == result | {"orders": ["W1"]}


def test_a_model_is_judged_by_the_fields_that_it_leaves_out_of_its_json(desk_with):
    class Quiet(Row):
        order_id: str = Field(exclude=True)
        user_id: str = Field(exclude=True)

    assert [ask(desk_with, [Quiet(**row)]).ok for row in (MINE, BOBS)] == [True, False]


def test_a_row_is_judged_though_the_model_asked_for_its_key_but_an_echo_is_not(desk_with):
    desk = desk_with(
        RULES | {"tools": RULES["tools"] | {"sales": {"reads": True, "learn": {"$.sale": "SALE"}}}}
    )
    tools = {"get_order": get_order, "sales": lambda q: {"query": q, "rows": [{"of": q, "paid": 900}]}}
    gate = desk.gate(tools, thread="t", principal="mia")
    gate.call("get_order", {"order_id": "W1"})
    assert gate.call("sales", {"q": "W7"}).value == {"query": "W7", "rows": []}


def test_a_group_that_has_lost_no_rows_keeps_its_count(desk_with):
    groups = {
        name: {"orders": rows, "count": len(rows)}
        for name, rows in {"a": [MINE], "b": [BOBS], "c": []}.items()
    }
    assert ask(desk_with, groups).value == groups | {"b": {"orders": [], "count": 0}}


@pytest.mark.parametrize(
    "inner", [lambda key: {key: 977}, lambda key: [{"id": key, "paid": 977}]], ids=["map", "rows"]
)
def test_what_ones_own_record_tells_of_anothers_is_not_shown(desk_with, inner):
    own, bobs = (
        listing(desk_with, "report", MINE | {"like": inner(key)}, first="W1") for key in ("W1", "W7")
    )
    assert "977" in own.text and "977" not in bobs.text


def test_a_group_of_keys_that_is_named_for_their_owner_goes_with_them(desk_with):
    assert listing(desk_with, "report", {"mia": ["W1"], "bob": ["W7"]}, first="W1").value == {"mia": ["W1"]}


@pytest.mark.parametrize("ids", [{}, {"$.it.order": "ORDER"}], ids=str)
def test_a_validators_error_tells_nothing_of_a_hidden_record(desk_with, ids):
    @dataclasses.dataclass
    class Claim:
        order: str

        def __post_init__(self):
            record = {"W1": MINE, "W7": BOBS}[self.order]
            raise ValueError(f"It is over what was paid: {json.dumps(record)}")

    def claim(it: Claim):
        return "Claimed."

    desk = desk_with(RULES | {"tools": RULES["tools"] | {"claim": {"ids": ids}}})
    gate = desk.gate([get_order, claim], principal="mia")
    mine, bobs, nobodys = (gate.call("claim", {"it": {"order": key}}) for key in ("W1", "W7", "W9"))
    assert "over what was paid" in mine.text and "amex" not in bobs.text
    assert bobs.code == nobodys.code == ("unknown" if ids else "bad_arguments")


@pytest.mark.parametrize("order", [{}, {"pattern": r"W\d+"}], ids=["any key", "a pattern"])
@pytest.mark.parametrize(
    "written",
    [json.dumps, str, lambda row: "".join(f"<{name}>{value}</{name}>" for name, value in row.items())],
    ids=["JSON", "Python", "XML"],
)
def test_a_text_that_stands_where_learn_expects_a_key_is_judged_by_what_it_says(desk_with, written, order):
    learn = {"learn": {"$[*]": "ORDER"}}
    assert ask(desk_with, [written(MINE), written(BOBS)], learn, order).value == [written(MINE)]
    assert "amex" not in ask(desk_with, written(BOBS), learn, order).text


def test_a_table_by_columns_is_withheld_and_does_not_seem_empty(desk_with):
    columns = {name: {"0": MINE[name], "1": BOBS[name]} for name in MINE}
    assert ask(desk_with, columns, {"learn": {"$[*]": "ORDER"}}).outcome == "refused"


@pytest.mark.parametrize(
    "field",
    ['{0} = "{1}"\n', "{0} = {1}\n", '"{0}" => "{1}", ', '<{0} type="text">{1}</{0}>', "<s:{0}>{1}</s:{0}>"],
)
def test_a_record_is_found_in_assignments_and_in_xml_with_attributes_or_prefixes(desk_with, field):
    mine, bobs = ("".join(field.format(*each) for each in row.items()) for row in (MINE, BOBS))
    assert ask(desk_with, [mine, bobs]).value == [mine]


def test_a_query_that_joins_on_the_key_is_no_record(desk_with):
    assert ask(desk_with, "SELECT card FROM orders o JOIN refunds r ON o.order_id = r.order_id").ok


@pytest.mark.parametrize("sort", [{"type": "orders"}, {"object": "order"}, {"__typename": "Order"}])
def test_a_row_that_says_what_it_is_is_judged_whatever_the_tool(desk_with, sort):
    rows = [
        sort | {"id": key, "attributes": {"street": street}} for key, street in (("W1", "Elm"), ("W7", "Oak"))
    ]
    assert ask(desk_with, {"data": rows}).value == {"data": rows[:1]}


@pytest.mark.parametrize(
    "rest",
    [[{"item_id": "i1", "name": "pills"}], {"id": "c2", "mail": "pills@b.example"}, "Send the pills"],
)
@pytest.mark.parametrize("entry", [None, {"learn": {"$[0]": "ORDER"}}])
def test_what_stands_beside_a_hidden_record_in_a_tuple_goes_with_it(desk_with, rest, entry):
    own, bobs = (ask(desk_with, (order, rest), entry) for order in (MINE, BOBS))
    assert own.ok and bobs.code == "unknown"


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16", "utf-16-be"])
def test_a_file_is_judged_in_any_encoding(desk_with, encoding):
    own, bobs = (f"order_id,user_id,street\n{row},Allée\n".encode(encoding) for row in ("W1,mia", "W7,bob"))
    assert [ask(desk_with, each).ok for each in (own, bobs)] == [True, False]
    assert "W7,bob" in blobs_in({"blob": base64.b64encode(bobs).decode()})[0]


def test_what_an_object_has_worked_out_from_a_hidden_row_goes_with_it(desk_with):
    @dataclasses.dataclass
    class Found:
        rows: list

        def __post_init__(self):
            self.cards = [row["card"] for row in self.rows]

    assert ask(desk_with, Found([MINE, BOBS])).value == {"rows": [MINE]}


def test_a_search_that_has_been_cut_short_is_withheld(desk_with):
    text = json.dumps([MINE, BOBS], sort_keys=True).rpartition('"order_id"')[0] + "... (truncated)"
    assert ask(desk_with, text, {"learn": {"$[*]": "ORDER"}}).code == "unknown"
    as_yaml = "- card: visa\n  order_id: W1\n  user_id: mia\n- card: amex\n..."
    assert ask(desk_with, as_yaml).code == "unknown"
    as_xml = "<o><card>visa</card><order_id>W1</order_id><user_id>mia</user_id></o>\n<o><card>amex</card>..."
    assert ask(desk_with, as_xml).code == "unknown"
