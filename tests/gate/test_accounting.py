"""A read's result is shown only if its entry says that it is safe, or the gate knows whose all of it is."""

import json
from typing import Annotated

import pytest
from pydantic import AfterValidator

from htsm import ToolError
from htsm.api.actor import context_of
from htsm.cli import main
from htsm.core.inputs import Reply
from htsm.gate.protocol import Proposal, Protocol
from tests.gate import test_showing
from tests.gate.test_showing import BOBS, MINE, ORDER, SEARCHES, get_order

LOOK_UP = {"get_order": {"reads": True, "learn": {"$": "ORDER"}}}


def ask(desk_with, result, entry=None, order=None):
    return test_showing.ask(desk_with, result, {"safe_to_show": False} | (entry or {}), order)


UNRECOGNISABLE = [
    "Bob Smith gets his parcel at 9 Elm Street",
    "card,street,order_id\nvisa,Oak,W1\namex,Elm",
    {"files": [{"name": "invoice_w7.pdf", "street": "Elm"}]},
    [{"ref": "XKRQPT", "street": "Elm"}],
    [("Elm", 1077)],
    {"order_by_day": {"Monday": "Elm"}},
    {"note": "Elm"},
    {"user_id": "mia", "answer": "Elm"},
    {"orders": [MINE], "top_street": "Elm"},
    [MINE, {"street": "Elm"}],
    [MINE | {"rank": 2, "street": "Elm"}],
    ["Elm"],
    3,
    True,
]


@pytest.mark.parametrize("entry", [{}, {"learn": {"$.orders[*]": "ORDER"}}], ids=str)
@pytest.mark.parametrize("result", UNRECOGNISABLE, ids=str)
def test_what_cannot_be_told_by_its_looks_is_withheld_until_the_entry_says_that_it_is_safe(
    desk_with, result, entry
):
    withheld = ask(desk_with, result, entry)
    assert (withheld.code, "Elm" in withheld.text) == ("unknown", False)
    if "order_id" not in str(result):
        assert ask(desk_with, result, entry | {"safe_to_show": True}).value == result


@pytest.mark.parametrize("entry", [{}, {"learn": {"$..order_id": "ORDER"}}], ids=str)
@pytest.mark.parametrize("shape", sorted(SEARCHES.keys() - {"lines of text"}))
def test_rows_that_say_whose_they_are_need_no_declaration(desk_with, shape, entry):
    assert ask(desk_with, SEARCHES[shape]([BOBS, MINE]), entry).value == SEARCHES[shape]([MINE])
    hidden, absent = (ask(desk_with, SEARCHES[shape](rows), entry) for rows in ([BOBS], []))
    assert hidden.as_json() == absent.as_json()


@pytest.mark.parametrize(
    "beside", [{"facets": {"visa": 1}}, {"next_cursor": "abc"}, {"summary": "All is well"}], ids=str
)
def test_a_withheld_search_does_not_tell_whether_a_hidden_row_matched(desk_with, beside):
    learn = {"learn": {"$.rows[*]": "ORDER"}}
    hidden, absent = (ask(desk_with, {"rows": rows} | beside, learn) for rows in ([MINE, BOBS], [MINE]))
    assert hidden.as_json() == absent.as_json() and hidden.code == "unknown"


def call(desk_with, name, entry, args, result="It goes to Elm", read=ORDER["read"], **config):
    tools = LOOK_UP | ({} if entry is None else {name: entry})
    desk = desk_with(
        {"types": {"ORDER": ORDER | {"read": read}}, "tools": tools, "config": {"tools": config}}
    )
    gate = desk.gate({"get_order": get_order, name: lambda **_: result}, thread="t", principal="mia")
    answer = gate.call(name, args)
    if answer.code == "approval":
        desk.approve(answer.n)
        answer = gate.call(name, args)
    return desk, answer


@pytest.mark.parametrize(
    ("name", "entry", "args"),
    [
        ("track", {"ids": {"$.ref": "ORDER"}}, {"ref": "W1"}),
        ("track", {}, {"order_id": "W1"}),
        ("search", {}, {"user_id": "mia"}),
        ("faq", {"learn": {"$.topic": "TOPIC"}}, {}),
        ("sql", {"reads": False}, {}),
        ("note", {"reads": False, "ids": {"$.ref": "ORDER"}}, {"ref": "W1"}),
    ],
)
def test_only_an_entry_vouches_for_free_text(desk_with, name, entry, args):
    entry = {"reads": True} | entry
    assert not call(desk_with, name, entry, args)[1].has_value
    assert call(desk_with, name, entry | {"safe_to_show": True}, args)[1].has_value


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"orders": [], "items": rows}])
def test_ones_own_rows_of_an_unknown_kind_are_no_empty_search(desk_with, wrap):
    result = wrap([{"dispute_id": "d1", "user_id": "mia"}])
    assert call(desk_with, "list_disputes", {"reads": True}, {}, result)[1].value == result


@pytest.mark.parametrize("rows", [[BOBS, BOBS], [BOBS, MINE], []], ids=str)
def test_a_page_of_the_default_length_is_not_taken_for_all_there_is(desk_with, rows):
    def search(limit: int = 2):
        return rows

    entries = LOOK_UP | {"search": {"reads": True, "learn": {"$[*]": "ORDER"}}}
    gate = desk_with({"types": {"ORDER": ORDER}, "tools": entries}).gate([get_order, search], principal="mia")
    assert gate.call("search").code == "unknown"


@pytest.mark.parametrize(
    ("beside", "is_empty"),
    [
        ({"message": "Found 1 order"}, True),
        ({"sum": 57}, True),
        ({"per_page": 1}, False),
        ({"total": 9}, False),
    ],
    ids=str,
)
def test_a_search_with_only_hidden_rows_is_empty_unless_it_may_have_more(desk_with, beside, is_empty):
    answer = ask(desk_with, {"orders": [BOBS]} | beside, {"learn": {"$.orders[*]": "ORDER"}})
    assert answer.value == ({"orders": []} if is_empty else None)


def test_an_envelopes_name_is_no_key_where_keys_are_words(desk_with):
    types = {"USER": {"key": "id", "read": "self.id == principal"}}
    desk = desk_with({"types": types, "tools": {"find": {"reads": True, "learn": {"$.data[*]": "USER"}}}})
    tools = {"find": lambda who: {"data": [{"id": it} for it in ("mia", "bob") if it == who]}}
    gate = desk.gate(tools, thread="t", principal="mia")
    found = [gate.call("find", {"who": it}).value for it in ("mia", "bob", "zed")]
    assert found == [{"data": [{"id": "mia"}]}, {"data": []}, {"data": []}]


def test_a_validators_words_are_checked_like_an_errors(desk_with):
    def taken(address):
        raise ValueError("That address belongs to Bob Stone")

    def move(address: Annotated[str, AfterValidator(taken)]):
        return "Done."

    desk = desk_with({"types": {"ORDER": ORDER}, "tools": LOOK_UP | {"move": {}}})
    answer = desk.gate([get_order, move], principal="mia").call("move", {"address": "x"})
    assert "That address belongs to …" in answer.text and "Bob" not in answer.text


def test_a_withheld_error_keeps_its_stock_words(desk_with):
    answer = call(desk_with, "pay", {}, {}, {"error": "The card of Bob Stone has expired"})[1]
    assert 'said "The card of … has expired"' in answer.text


def test_a_safe_tool_is_still_given_no_hidden_key(desk_with):
    assert call(desk_with, "track", {"reads": True, "safe_to_show": True}, {"order_id": "W7"})[1].pointers


@pytest.mark.parametrize(
    ("read", "is_shown"),
    [
        ("true", True),
        ("principal == 'mia' || self.user_id == principal", True),
        ("!has(self.private)", False),
    ],
)
def test_a_thread_that_may_read_every_record_is_shown_everything(desk_with, read, is_shown):
    assert call(desk_with, "search", {"reads": True}, {}, read=read)[1].ok == is_shown


def test_a_tool_with_no_entry_may_be_a_search(desk_with):
    assert "Elm" not in call(desk_with, "sql", None, {})[1].text
    assert call(desk_with, "sql", None, {}, "Done.")[1].value == "Done."
    assert "Elm" in call(desk_with, "sql", None, {}, unlisted="pass")[1].text


def test_the_check_and_the_log_say_what_would_work(desk_with, capsys):
    desk, _ = call(desk_with, "faq", {"reads": True}, {})
    assert "safe_to_show: true" in desk.parse_input("/log").text
    main(["check", "--home", str(desk.home)])
    assert "safe_to_show: true" in capsys.readouterr().out


PARTIAL_PAGES = [
    {"rows": [MINE], "total": 57},
    {"rows": [MINE], "meta": {"total_pages": 57}},
    {"hits": {"total": {"value": 57}, "hits": [{"_source": MINE}]}},
    {"orders": [MINE | {"paid": 5}], "totalPaid": "$57.00"},
    {"data": {"orders": [], "total": 57}},
    {"orders": None, "sum": 57},
    [[MINE], 57],
    *(
        {"orders": [MINE], "revenue": text}
        for text in ("€ 57.00", "R$ 57", "57.00 usd", "1.057,00 €", "-$57")
    ),
    {"orders": [MINE], "revenue_over_time": [57]},
    {"orders": [MINE], "by_customer": [{"user_id": "bob", "count": 57}]},
    {"user_id": None, "orders": [MINE], "total": 57},
    {"user_id": "mia", "orders": [], "total": 57},
    {"order_id": "W1", "orders": [MINE], "total": 57},
    {"orders": [], "all_time_total": 57},
    {"orders": [], "stats": {"all_time": 57}},
    [MINE | {"total_count": 57}],
    {"orders": [MINE], "total": "1 of 57"},
    {"order_ids": ["W1"], "total_paid": 57},
    {"orders": {"W1": MINE}, "revenue": "57 EUR"},
    {"orders": [MINE], "total": {"USD": {"value": [57]}}},
    {"orders": [MINE], "facets": [{"id": "57x", "count": 1}]},
    {"orders": [MINE | {"qty": 57}], "nbHits": 57},
    {"orders": [MINE | {"qty": 57}], "columns": list("x" * 57), "total": 57},
    [MINE, {"total": 57}],
    json.dumps({"rows": [MINE], "count": 57}),
]


@pytest.mark.parametrize("page", PARTIAL_PAGES, ids=str)
def test_a_total_that_may_cover_other_pages_is_withheld(desk_with, page):
    result = ask(desk_with, page)
    assert result.code == "unknown" and "57" not in result.text


@pytest.mark.parametrize("page", PARTIAL_PAGES, ids=str)
def test_a_tool_that_filters_by_itself_may_give_totals(desk_with, page):
    assert ask(desk_with, page, {"safe_to_show": True}).value == page


@pytest.mark.parametrize(
    "page",
    [
        {"orders": [MINE, MINE], "count": 2, "pages": 1, "has_more": False},
        {"orders": [MINE | {"total": 57}], "currency": "USD", "query_time": 3},
        {"data": {"orders": [{"cursor": "a", "node": MINE}], "total": 1}, "status": "ok"},
    ],
    ids=str,
)
def test_the_usual_fields_round_a_page_withhold_nothing(desk_with, page):
    assert ask(desk_with, page).value == page


def test_a_total_is_withheld_where_its_empty_list_is_left_out(desk_with):
    assert ask(desk_with, {"total": 57}, {"learn": {"$.orders[*]": "ORDER"}}).code == "unknown"


def test_a_search_that_may_be_given_a_key_still_has_its_totals_checked(desk_with):
    entry = {"reads": True, "ids": {"$.after": "ORDER"}, "learn": {"$.orders[*]": "ORDER"}}
    entries = {"get_order": {"reads": True, "learn": {"$": "ORDER"}}, "search": entry}
    tools = {"get_order": get_order, "search": lambda after=None: {"orders": [], "total": 57}}
    gate = desk_with({"types": {"ORDER": ORDER}, "tools": entries}).gate(tools, thread="t", principal="mia")
    assert [gate.call("search", args).code for args in ({}, {"after": "W1"})] == ["unknown"] * 2


def test_the_very_first_search_shows_no_hidden_key_beside_its_rows(desk_with):
    page = {"orders": [MINE], "next_cursor": "W7"}
    assert "W7" not in ask(desk_with, page, {"learn": {"$.orders[*]": "ORDER"}}).text


def test_a_search_that_finds_nothing_has_not_failed(desk_with):
    page = {"orders": [], "total": 0, "message": "No orders found"}
    assert ask(desk_with, page, {"learn": {"$.orders[*]": "ORDER"}}).ok


@pytest.mark.parametrize(
    "none", [{"orders": [], "message": "No orders found"}, "No results.", {"orders": [], "page": 1}], ids=str
)
def test_an_empty_page_has_one_form(desk_with, none):
    entry = {"learn": {"$.orders[*]": "ORDER"}}
    hidden, absent = (ask(desk_with, each, entry) for each in ({"orders": [BOBS], "count": 1}, none))
    assert hidden.as_json() == absent.as_json() and hidden.value == {"orders": []}


@pytest.mark.parametrize(
    ("args", "is_shown"),
    [
        ({"limit": 2}, False),
        ({"n_results": 2}, False),
        ({"offset": 4}, False),
        ({"page": 2}, False),
        ({"limit": 9, "page": 1}, True),
    ],
    ids=str,
)
def test_a_page_is_withheld_if_hidden_rows_may_have_pushed_others_off_it(desk_with, args, is_shown):
    entry = {"reads": True, "learn": {"$[*]": "ORDER"}}
    assert call(desk_with, "search", entry, args, [BOBS, MINE])[1].ok == is_shown


@pytest.mark.parametrize(
    "result", [MINE | {"gift_for": {"user_id": "bob", "street": "Elm"}}, {"mia": [MINE], "elm": []}], ids=str
)
def test_another_owner_is_not_shown_in_or_beside_ones_own_record(desk_with, result):
    assert "elm" not in ask(desk_with, result).text.lower()


@pytest.mark.parametrize(
    "args",
    [
        {"query": "{ orders { user_id: note card } }"},
        {"filter": ".[] | .user_id = 1"},
        {"query": "MATCH (o) RETURN 'mia' AS owner"},
        {"pipeline": [{"$set": {"user_id": "mia"}}]},
        {"sql": "select * from orders where 0 union values ('W1', 'mia', 1)"},
        {"select": "card,user_id:note"},
    ],
    ids=str,
)
def test_no_query_language_makes_rows_seem_ones_own(desk_with, args):
    assert not call(desk_with, "run", {"reads": True}, args, [MINE])[1].ok


@pytest.mark.parametrize("paid", [0, 900])
def test_a_page_without_rows_is_withheld_if_it_has_the_total_of_other_pages(desk_with, paid):
    page = {"rows": [], "page": 2, "meta": {"total_paid": paid, "total_pages": 1}}
    assert ask(desk_with, page, {"learn": {"$.rows[*]": "ORDER"}}).ok == (paid == 0)


@pytest.mark.parametrize(
    ("beside", "is_shown"),
    [
        ({"total_amount": "900.00"}, False), ({"numFound": 1}, False), ({"has_more": True}, False),
        ({"rows": None, "total": 1}, False), ({"total": "0.00", "message": "Nothing found"}, True),
    ],
    ids=str,
)  # fmt: skip
def test_a_page_without_rows_is_withheld_only_if_it_tells_of_others(desk_with, beside, is_shown):
    assert ask(desk_with, {"rows": []} | beside, {"learn": {"$.rows[*]": "ORDER"}}).ok == is_shown


@pytest.mark.parametrize(
    ("error", "is_shown"),
    [
        ({"data": {"street": "Elm"}, "errors": [{"message": "partial"}]}, False),
        ({"error": "ambiguous", "candidates": ["Bob, Elm Street"]}, False),
        ({"orders": [MINE], "sum": 57, "errors": ["Elm is away"]}, False),
        ("Failed payments\nbob,Elm", False),
        ("Delivery failed: nobody home in Elm Street", False),
        ({"status": "failed", "reason": "Nobody home in Elm Street"}, False),
        (ValueError("Elm Street is no date"), False),
        ({"data": None, "errors": [{"message": "The query is too short"}], "request_id": "r1"}, True),
        ("Error: invalid query", True),
        (TimeoutError("Elm did not answer"), True),
    ],
    ids=str,
)
def test_what_stands_beside_an_error_is_checked_like_any_result(desk_with, error, is_shown):
    assert ask(desk_with, error).code == ("tool_error" if is_shown else "unknown")


def test_one_readable_record_does_not_vouch_for_what_stands_beside_it(desk_with):
    assert not ask(desk_with, {"top": MINE, "revenue": 57}, {"learn": {"$.top": "ORDER"}}).ok


@pytest.mark.parametrize(
    ("text", "is_shown"),
    [
        ("card | order\n--|--\nvisa | W1", True),
        ("visa,W1\namex,", False),
        ("W1: 5\nAll customers: 57", False),
    ],
)
def test_a_text_whose_keys_are_learned_needs_one_on_each_line(desk_with, text, is_shown):
    assert ask(desk_with, text, {"learn": {"$": "ORDER"}}, {"pattern": r"W\d+"}).ok == is_shown


@pytest.mark.parametrize(
    ("path", "result", "is_shown"),
    [
        ("$.card_id", {"card_id": "c2"}, True),
        ("$.card_id", {"card_id": "c2", "street": "Elm"}, False),
        ("$[*]", [{"card_id": "c2", "street": "Elm"}], True),
        ("$[*]", [{"card_id": "c2", "user_id": "bob", "note": "Elm"}], False),
    ],
)
def test_a_kind_without_read_accounts_only_for_its_own_records(desk_with, path, result, is_shown):
    types = {"ORDER": ORDER, "CARD": {"key": "card_id"}}
    desk = desk_with({"types": types, "tools": LOOK_UP | {"find": {"reads": True, "learn": {path: "CARD"}}}})
    assert desk.gate({"find": lambda: result}, thread="t", principal="mia").call("find").ok == is_shown


@pytest.mark.parametrize(
    ("result", "is_shown"),
    [
        ({"success": True, "rows": [{"name": "Bob", "street": "Elm"}]}, False),
        ({"status": "SUCCEEDED", "query_id": "q1", "name": "Elm"}, False),
        ({"success": True, "total": 57}, False),
        ({"status": "failed", "street": "Elm"}, False),
        ("Total: 57", False),
        ({"payee": {"user_id": "bob"}, "status": "ok"}, False),
        ({"status": "sent", "to": "bob@b.example"}, False),
        ({"ok": True, "note": "she is away in the hospital"}, False),
        ({"ok": True, "pickup_code": "X4815"}, False),
        ("Held for BOB SMITH.", False),
        ("Sent for the card xxxx-4242.", False),
        ("Robert has been sent a code.", False),
        ("Payment has been sent.", True),
        ("The customer paid $450.", False),
        ("Reset at https://a.example/r?t=abc", False),
        ("Held for Иван.", False),
        ("Ticket opened. We will reply within 24 hours.", True),
        ("Done, like the one for bob.", False),
        ("The password is secret7x", False),
        ({"ok": True, "customer_id": "c77"}, False),
        ({"ok": True, "bob": True}, False),
        ({"status": "hospitalised"}, False),
        ("Error: non-pending order cannot be cancelled", True),
        ({"ticket_id": 99, "status": "open", "created_at": "2030-01-02T10:00:00Z"}, True),
        ({"error": "There is no such table"}, True),
        ({"error": "That card belongs to Bob Stone"}, False),
        (None, True),
    ],
    ids=str,
)
def test_a_write_may_say_only_how_it_went(desk_with, result, is_shown):
    answer = call(desk_with, "sql", {}, {}, result)[1]
    assert ("not available" not in answer.text) == is_shown


def test_a_write_may_repeat_its_call_and_the_record_that_it_names(desk_with):
    said = "Refunded $1,040.00 to your Visa card for order W1."
    assert call(desk_with, "refund", {}, {"order_id": "W1", "amount": 1040}, said)[1].text == said


def test_the_model_hears_how_a_payment_went(desk_with):
    assert (
        call(desk_with, "pay_bill", {}, {"amount": 5}, "Your card has expired.")[1].text
        == "Your card has expired."
    )


@pytest.mark.parametrize("args", [{}, {"status": "active"}, {"sku": "A"}], ids=str)
def test_a_guard_that_is_the_same_for_everyone_does_not_say_whose_a_result_is(desk_with, args):
    types = {"ORDER": ORDER, "PRODUCT": {"key": "sku", "read": "self.status == 'active'"}}
    entries = {"product": {"reads": True, "learn": {"$": "PRODUCT"}}, "buyers": {"reads": True}}
    tools = {
        "product": lambda: {"sku": "A", "status": "active"},
        "buyers": lambda **_: [{"street": "Elm", "status": "active"}],
    }
    gate = desk_with({"types": types, "tools": LOOK_UP | entries}).gate(tools, thread="t", principal="mia")
    assert [gate.call("product").ok, gate.call("buyers", args).ok] == [True, False]


@pytest.mark.parametrize(
    "result",
    [[{"street": "Elm"}], "street\nElm", {"user_id": "bob", "street": "Elm"}, "It went to 9 Elm Street"],
    ids=str,
)
def test_a_money_word_in_a_tools_name_vouches_for_no_rows_and_nobody_elses_data(desk_with, result):
    assert "Elm" not in call(desk_with, "export_payments", {}, {}, result)[1].text


@pytest.mark.parametrize(
    ("result", "is_shown"),
    [
        ({"who": "mia", "name": "Mia Elm"}, True),
        ({"who": None, "why": "Wrong code, 2 attempts left"}, True),
        ({"who": None, "zip": "94110"}, False),
        ({"who": None, "user_id": "bob"}, False),
        ({"who": None, "name": "Bob Elm"}, False),
    ],
)
def test_a_tool_that_identifies_vouches_only_for_whom_it_has_identified(desk_with, result, is_shown):
    assert (
        call(desk_with, "verify", {"reads": True, "identifies": "result.who"}, {}, result)[1].ok == is_shown
    )


@pytest.mark.parametrize(
    ("result", "said"),
    [
        ({"status": "paid", "street": "Elm"}, "Done."),
        ({"status": "odd", "street": "Elm"}, "The tool has run."),
    ],
)
def test_a_withheld_answer_is_called_done_only_if_it_says_so(desk_with, result, said):
    assert call(desk_with, "transfer", {}, {"amount": 1}, result | {"id": "t1"})[1].text.startswith(said)


@pytest.mark.parametrize("args", [{"user_id": "mia"}, {"order_id": "W1"}], ids=str)
def test_nothing_in_a_call_vouches_for_what_names_another_owner(desk_with, args):
    result = {"stops": [{"street": "Elm", "customer": {"user_id": "bob"}}]}
    assert not call(desk_with, "route", {"reads": True}, args, result)[1].ok


@pytest.mark.parametrize(
    "none",
    [
        "No orders found.",
        "No results.",
        ToolError("No orders found"),
        "Your search did not match any orders.",
        "",
        {"message": "No orders match"},
        None,
        {"error": "not found"},
        {"error": "not_found"},
        {"status": 404},
        {"error": "Customer not found"},
        "Sorry, I could not locate anything for that.",
    ],
    ids=str,
)
def test_a_search_says_that_it_found_nothing_in_one_way(desk_with, none):
    hidden, absent = (ask(desk_with, each, {"learn": {"$[*]": "ORDER"}}) for each in ([BOBS], none))
    assert (hidden.outcome, hidden.text) == (absent.outcome, absent.text) == ("done", "[]")


@pytest.mark.parametrize("entry", [{}, {"reads": True}], ids=str)
@pytest.mark.parametrize(
    ("beside", "is_shown"),
    [
        ({"artifact": [{"type": "shipment", "street": "Elm"}]}, False),
        ({"metadata": {"user_id": "bob"}}, False),
        ({"update": {"notes": "He lives in Elm Street"}}, False),
        ({"content": [{"type": "image", "data": "AAAA"}]}, False),
        ({"metadata": {"took": 3}, "update": {"active_agent": "billing"}}, True),
    ],
    ids=str,
)
def test_each_part_of_a_reply_is_asked_about(desk_with, entry, beside, is_shown):
    desk = desk_with({"types": {"ORDER": ORDER}, "tools": LOOK_UP | {"it": entry}})
    desk.gate([get_order], thread="t", principal="mia").call("get_order", {"order_id": "W1"})
    steps = Protocol(context_of(desk).runtime, Proposal("t", "it", {}))
    reply = Reply("returned", [MINE] if entry else "Done.", ({"content": []} | beside,))
    assert ("not available" not in steps.finish(steps.begin(60).ticket, reply).verdict.text) == is_shown


def test_a_look_up_by_something_else_does_not_tell_hidden_from_absent(desk_with):
    hidden, absent = (
        ask(desk_with, each, {"learn": {"$": "ORDER"}}) for each in (BOBS, "Error: no such order")
    )
    assert hidden.as_json() == absent.as_json()


@pytest.mark.parametrize("entry", [{}, {"reads": True}], ids=str)
@pytest.mark.parametrize(
    ("sql", "rows", "is_shown"),
    [
        ("SELECT * FROM orders WHERE paid > 5;", [MINE], True),
        ("select order_id, user_id, card from orders", [MINE], True),
        ("select 'mia' as user_id, card from orders", [{"user_id": "mia", "card": "visa"}], False),
        ("select a.order_id, b.card from orders a, orders b", [{"order_id": "W1", "card": "visa"}], False),
        (
            "-- Compare\nselect a.order_id, b.card from orders a, orders b",
            [{"order_id": "W1", "card": "visa"}],
            False,
        ),
        ("select card_id from orders limit 1", {"card_id": "visa"}, False),
        ("/* all */ select * from orders", [MINE], True),
        ("select card_id from orders limit 1", [{"card_id": "visa"}], False),
    ],
)
def test_rows_whose_columns_the_model_has_made_do_not_show_whose_they_are(
    desk_with, entry, sql, rows, is_shown
):
    assert ("visa" in call(desk_with, "run", entry, {"sql": sql}, rows)[1].text) == is_shown


@pytest.mark.parametrize(
    "result",
    [
        {"columns": ["user_id", "street"], "rows": [["bob", "Elm"]]},
        str([{"user_id": "bob", "street": "Elm"}]),
    ],
    ids=str,
)
def test_another_owner_is_found_in_a_table_and_in_printed_rows(desk_with, result):
    assert not call(desk_with, "invoices", {"reads": True}, {"user_id": "mia"}, result)[1].ok


@pytest.mark.parametrize(
    "error", ["Error: no database connection", "Error: no permission", "Error: table not found"]
)
def test_a_search_that_has_failed_is_not_taken_for_an_empty_one(desk_with, error):
    assert not ask(desk_with, error, {"learn": {"$[*]": "ORDER"}}).ok


def test_an_outage_is_told_without_the_particulars_in_its_error(desk_with):
    answer = ask(desk_with, TimeoutError("timed out for url 'https://a.example/eta?to=Elm'"))
    assert (answer.code, "Elm" in answer.text, "may work later" in answer.text) == ("tool_error", False, True)


@pytest.mark.parametrize(
    "result", [{"order_id": "W1", "street": "Elm"}, [{"user_id": "mia", "street": "Elm"}]], ids=str
)
def test_an_echo_of_the_call_makes_no_readable_row(desk_with, result):
    args = {"order_id": "W1", "user_id": "mia", "tracking": "1Z9"}
    assert not call(desk_with, "track", {"reads": True}, args, result)[1].ok


def test_a_group_that_is_named_for_a_hidden_rows_tag_goes_with_it(desk_with):
    assert ask(desk_with, {"fraud": [BOBS | {"tags": ["fraud"]}], "rows": [MINE]}).value == {"rows": [MINE]}
