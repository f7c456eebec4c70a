"""Nothing passes because a summary, an echo or an old field says too little."""

import json

import pytest

from htsm import UsageError
from htsm.cli import main
from htsm.gate.schemas import Schema
from htsm.recordings.drafts.naming import only_reads, tells_of_a_change
from htsm.recordings.drafts.signatures import signature_of

GET = {"reads": True, "learn": {"$": "DOC"}}
CHANGE = {"ids": {"$.doc_id": "DOC"}}


@pytest.mark.parametrize(
    ("read", "summary", "fetch"),
    [
        ("!has(self.owner) || self.owner == principal", {}, {}),
        ("self.owner == null || self.owner == principal", {"owner": None}, {"fetch": "get"}),
    ],
)
def test_a_summary_without_its_owner_is_not_taken_for_a_public_record(desk_with, read, summary, fetch):
    entries = {"get": GET, "list": {"reads": True, "learn": {"$[*]": "DOC"}}, "delete": CHANGE}
    desk = desk_with({"types": {"DOC": {"key": "doc_id", "read": read} | fetch}, "tools": entries})
    tools = {
        "get": lambda doc_id: {"doc_id": doc_id, "owner": "bob", "title": "Elm"},
        "list": lambda: [{"doc_id": "D2", "title": "Elm"} | summary],
        "delete": lambda doc_id: "Done.",
    }
    gate = desk.gate(tools, principal="mia")
    assert "Elm" not in gate.call("list").text and gate.call("delete", {"doc_id": "D2"}).code == "unknown"


@pytest.mark.parametrize(("fixed", "code"), [([], "unknown"), (["owner"], None)])
def test_an_owner_that_a_write_may_have_changed_must_be_read_again(desk_with, fixed, code):
    kind = {"key": "doc_id", "read": "self.owner == principal", "fixed": fixed}
    desk = desk_with({"types": {"DOC": kind}, "tools": {"get": GET, "give": CHANGE}})
    tools = {"get": lambda doc_id: {"doc_id": doc_id, "owner": "mia"}, "give": lambda doc_id: "Done."}
    gate, args = desk.gate(tools, principal="mia"), {"doc_id": "D1"}
    assert gate.call("get", args).ok and gate.call("give", args).ok
    again = gate.call("give", args)
    assert again.code == code and (again.ok or "Read it again" in again.text)
    assert gate.call("get", args).ok and gate.call("give", args).ok


def test_another_tenants_record_is_not_shown_for_having_the_key_of_ones_own(desk_with):
    kind = {"key": "doc_id", "fetch": "get", "read": "self.owner == principal"}
    desk = desk_with({"types": {"DOC": kind}, "tools": {"get": GET, "search": {"reads": True}}})
    tools = {
        "get": lambda doc_id: {"doc_id": doc_id, "owner": "mia"},
        "search": lambda: [{"doc_id": "D1", "owner": "bob", "title": "Elm"}],
    }
    assert "Elm" not in desk.gate(tools, principal="mia").call("search").text


@pytest.mark.parametrize("path", ["$", "$..doc_id"])
@pytest.mark.parametrize(
    "answer",
    [
        {"doc_id": "D9", "pages": [], "has_more": False, "total_count": 0},
        {"filter": {"doc_id": "D9"}, "results": []},
        {"data": {"doc": None}},
        {"code": "RATE_LIMITED", "message": "Slow down"},
        {"code": "shop_invalid_id", "message": "Bad ID.", "data": {"status": 404}},
        {"err": "db down"},
        {"message": "Upstream is down", "temporary": True},
        {"valid": True, "code": 503, "message": "Service Unavailable"},
        {"doc_id": "D9", "doc_status": "not_found"},
        {"doc_id": "D9", "not_found": True},
        {"output": "Doc not found"},
        {"status": "UNAVAILABLE"},
        {"type": "ResourceNotFound", "doc_id": "D9"},
        {"doc_id": "D9", "success": False, "error": "Request timed out", "error_type": "TimeoutError"},
        {"doc_id": "D9", "error": "Rate limited", "retry_in": 3},
        {"doc_id": "D9", "doc": None, "region": "eu"},
        {"records": [], "totalSize": 0, "done": True},
        {"object": "list", "data": [], "has_more": False},
        {"doc_id": "D9", "status": "does_not_exist"},
    ],
    ids=str,
)
def test_an_empty_answer_vouches_for_no_key(desk_with, path, answer):
    entries = {"get": {"reads": True, "learn": {path: "DOC"}}, "give": CHANGE}
    desk = desk_with({"types": {"DOC": {"key": "doc_id", "fetch": "get"}}, "tools": entries})
    gate = desk.gate({"get": lambda doc_id: answer, "give": lambda doc_id: "Done."})
    assert gate.call("give", {"doc_id": "D9"}).code == "unknown"


def test_an_approved_edit_does_not_cover_a_payment_like_one_made_since(desk_with):
    desk, paid = desk_with({"tools": {"pay": {"approval": "args.amount > 100"}}}), []
    gate = desk.gate({"pay": lambda amount: paid.append(amount) or "Paid."})
    assert desk.parse_input(f"/approve {gate.call('pay', {'amount': 200}).n} --set amount=50").ok
    assert gate.call("pay", {"amount": 50}).ok
    assert gate.call("pay", {"amount": 200}).code == "approval" and paid == [50]


@pytest.mark.parametrize(
    "more",
    [
        {"tools": {"*": {}, "refund": {}}, "limits": {"cap": {"tools": ["refunds"], "max": 1}}},
        {"tools": {"get_*": {}, "refund": {"approval": "calls.exists(c, c.tool.startsWith('refnd'))"}}},
        {"tools": {"refund": {"approval": "'refund' in calls"}}},
        {"tools": {"refund": {"approval": "calls.exists(c, has(c.arg))"}}},
        {"tools": {"refund": CHANGE | {"approval": "size(writes('DOC', args.amount)) > 0"}}},
    ],
    ids=str,
)
def test_more_rules_that_can_never_bind_are_errors(tmp_path, more):
    (tmp_path / "state-machine-environment.json").write_text(json.dumps(more), encoding="utf-8")
    assert main(["check", "--home", str(tmp_path)]) == 1


def test_a_misspelt_descent_refuses_its_tool(desk_with):
    def refund(order_id: str):
        return "Paid."

    gate = desk_with({"tools": {"refund": {"ids": {"$..ordr_id": "DOC"}}}}).gate([refund])
    assert gate.call("refund", {"order_id": "W1"}).code == "bad_arguments"


def test_json_text_is_refused_where_a_server_would_parse_it():
    schema = Schema.of("send", {"properties": {"to": {"type": ["string", "array"]}}})
    with pytest.raises(UsageError, match="given as text"):
        schema.fit({"to": '["a", "b"]'})


def test_a_draft_doubts_names_that_begin_with_a_noun_and_ids_that_may_be_empty():
    assert not any(map(only_reads, ("compute_snapshot_disk", "list_unsubscribe")))
    assert tells_of_a_change("Freezes a card.") and not tells_of_a_change("Returns a card.")
    fields = {"one": {"type": ["string", "null"]}, "many": {"type": "array"}, "sure": {"type": "string"}}
    assert signature_of({"name": "t", "inputSchema": {"properties": fields}}).may_be_empty == ["one", "many"]


@pytest.mark.parametrize("blank", [{"parent_doc": None}, {"result": None}, {"data": {}}], ids=str)
def test_a_record_with_a_blank_field_is_still_a_record(desk_with, blank):
    desk = desk_with(
        {"types": {"DOC": {"key": "doc_id", "fetch": "get"}}, "tools": {"get": GET, "give": CHANGE}}
    )
    tools = {"get": lambda doc_id: {"doc_id": doc_id, "pages": 3} | blank, "give": lambda doc_id: "Done."}
    assert desk.gate(tools).call("give", {"doc_id": "D1"}).ok


@pytest.mark.parametrize("fetch", [{"fetch": "get"}, {}], ids=["another read gave it", "a write gave it"])
def test_a_whole_object_does_not_hide_that_a_field_is_stale(desk_with, fetch):
    rule = {"if": "it != null && args.amount <= it.left"}
    entries = {
        "open": {"learn": {"$": "DOC"}, "reads": bool(fetch)},
        "spend": CHANGE | {"let": {"it": "get('DOC', args.doc_id)"}, "rules": {"left": rule}},
    }
    desk = desk_with(
        {"types": {"DOC": {"key": "doc_id"} | fetch}, "tools": entries | ({"get": GET} if fetch else {})}
    )
    tools = {
        "get": lambda doc_id: {"doc_id": doc_id, "name": "A"},
        "open": lambda: {"doc_id": "D1", "left": 100},
        "spend": lambda **_: "Paid.",
    }
    gate = desk.gate(tools)
    assert gate.call("open").ok
    assert [gate.call("spend", {"doc_id": "D1", "amount": n}).code for n in (90, 80)] == [None, "rule"]


@pytest.mark.parametrize(
    "answer", [{"status": "maintenance"}, {"fehler": "später"}, {"doc_id": "D1", "message": "Busy"}], ids=str
)
def test_a_slight_answer_is_no_record(desk_with, answer):
    rule = {"if": "!has(get('DOC', args.doc_id).hold)"}
    tools = {"get": GET, "pay": CHANGE | {"rules": {"free": rule}}}
    desk = desk_with({"types": {"DOC": {"key": "doc_id", "fetch": "get"}}, "tools": tools})
    gate = desk.gate({"get": lambda doc_id: answer, "pay": lambda doc_id: "Paid."})
    assert gate.call("pay", {"doc_id": "D1"}).code == "unknown"


def test_once_holds_under_another_spelling_that_the_fetch_echoes(desk_with):
    rule = {"if": "size(writes('DOC', args.doc_id)) == 0"}
    tools = {"get": GET, "pay": CHANGE | {"rules": {"once": rule}}}
    desk = desk_with({"types": {"DOC": {"key": "doc_id", "fetch": "get"}}, "tools": tools})
    gate = desk.gate({"get": lambda doc_id: {"doc_id": doc_id, "paid": 5}, "pay": lambda doc_id: "Paid."})
    assert [gate.call("pay", {"doc_id": key}).code for key in ("#W1", "W1", "W2")] == [None, "rule", None]


@pytest.mark.parametrize("guard", ["args.by != args.owner", "!(args.by in [args.owner])"])
def test_a_number_is_not_unlike_its_own_text(desk_with, guard):
    gate = desk_with({"tools": {"sign": {"rules": {"other": {"if": guard}}}}}).gate(
        {"sign": lambda by, owner: "Done."}
    )
    assert [gate.call("sign", {"by": by, "owner": "7"}).code for by in (7, 8)] == ["rule", None]


def test_a_write_whose_sentence_reports_no_success_is_not_repeated_unasked(desk_with):
    tools = {
        "send": lambda to: "Upstream hiccup, please resend",
        "post": lambda to: "Message queued for delivery",
    }
    gate = desk_with({"tools": {"send": {}, "post": {}}}).gate(tools)
    codes = [gate.call(name, {"to": "ann"}).code for name in ("send", "send", "post", "post")]
    assert codes == [None, "approval", None, None]


def test_a_payment_in_doubt_holds_its_parts_and_any_other(desk_with):
    def pay(to, amount):
        if amount == 100:
            raise TimeoutError
        return "Paid."

    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": pay})
    calls = [("ann", 100), ("ann", 50), ("bob", 50)]
    assert [gate.call("pay", {"to": to, "amount": n}).code for to, n in calls] == [
        "outcome_unknown",
        "approval",
        "approval",
    ]


@pytest.mark.parametrize("entry", [{}, CHANGE], ids=str)
def test_a_payment_in_doubt_holds_its_retry_under_another_spelling(desk_with, entry):
    def pay(doc_id, amount):
        raise TimeoutError

    desk = desk_with(
        {"types": {"DOC": {"key": "doc_id", "fetch": "get"}}, "tools": {"get": GET, "pay": entry}}
    )
    gate = desk.gate({"get": lambda doc_id: {"doc_id": doc_id, "pages": 3}, "pay": pay})
    codes = [gate.call("pay", {"doc_id": key, "amount": 4}).code for key in ("#D1", "D1", "D-1")]
    assert codes == ["outcome_unknown", "outcome_unknown", "approval"]


def test_an_errors_id_is_not_the_key_that_was_meant(desk_with):
    desk = desk_with({"types": {"DOC": {"key": "id", "fetch": "get"}}, "tools": {"get": GET, "give": CHANGE}})
    tools = {"get": lambda id: {"id": "too_many", "message": "Slow down"}, "give": lambda doc_id: "Done."}
    assert desk.gate(tools).call("give", {"doc_id": "D1"}).code == "unknown"


def test_a_boolean_is_not_unlike_its_own_text(desk_with):
    desk = desk_with({"tools": {"wipe": {"approval": "args.force == true"}}})
    gate = desk.gate({"wipe": lambda force: "Done."})
    assert [gate.call("wipe", {"force": it}).code for it in ("true", False)] == ["approval", None]


def test_a_key_that_its_fetch_does_not_find_is_hidden(desk_with):
    kind = {"key": "email", "fetch": "get", "read": "self.email == principal"}
    tools = {
        "get": {"reads": True, "learn": {"$": "USER"}},
        "find": {"reads": True, "learn": {"$[*]": "USER"}},
    }
    functions = {
        "get": lambda email: (
            {"email": email, "age": 3} if email == "mia@a.example" else {"error": "forbidden"}
        ),
        "find": lambda: ["mia@a.example", "bob@b.example"],
    }
    gate = desk_with({"types": {"USER": kind}, "tools": tools}).gate(functions, principal="mia@a.example")
    assert gate.call("find").value == ["mia@a.example"]


@pytest.mark.parametrize(
    "rule",
    [
        "writes('DOC', args.doc_id).exists(w, w.tool == 'sign')",
        "calls.exists(c, c.args.doc_id == args.doc_id)",
    ],
)
def test_a_write_on_a_like_key_never_counts_for_a_call(desk_with, rule):
    tools = {"get": GET, "sign": CHANGE, "pay": CHANGE | {"rules": {"signed": {"if": rule}}}}
    desk = desk_with({"types": {"DOC": {"key": "doc_id", "fetch": "get"}}, "tools": tools})
    functions = {name: lambda doc_id: "Done." for name in ("sign", "pay")}
    gate = desk.gate(functions | {"get": lambda doc_id: {"doc_id": doc_id, "pages": 3}})
    assert gate.call("sign", {"doc_id": "0042"}).ok
    assert [gate.call("pay", {"doc_id": key}).code for key in ("42", "0042")] == ["rule", None]


def test_json_with_a_name_twice_is_withheld(desk_with):
    kind, text = (
        {"key": "id", "read": "self.user == principal"},
        '[{"id": "W7", "user": "bob", "id": "W1", "user": "mia"}]',
    )
    desk = desk_with(
        {"types": {"ORDER": kind}, "tools": {"find": {"reads": True, "learn": {"$[*]": "ORDER"}}}}
    )
    assert desk.gate({"find": lambda: text}, principal="mia").call("find").code == "unknown"


@pytest.mark.parametrize(
    ("tool", "rows"),
    [
        ("search_notes", [{"text": "I resign", "author": "bob", "project_id": "P1"}]),
        ("retrieve", [{"page_content": "I resign", "project_id": "P1"}]),
        ("top_notes", [[1, 3, "bob", "I resign"]]),
    ],
)
def test_neither_a_shared_parent_nor_a_chance_number_vouches_for_a_row(desk_with, tool, rows):
    types = {
        "PROJECT": {"key": "project_id", "read": "principal in self.members"},
        "NOTE": {"key": "note_id", "read": "self.owner == principal"},
    }
    entries = {
        "home": {"reads": True, "learn": {"$.project": "PROJECT", "$.note": "NOTE"}},
        tool: {"reads": True},
    }
    home = {
        "project": {"project_id": "P1", "members": ["mia", "bob"]},
        "note": {"note_id": 1, "owner": "mia"},
    }
    gate = desk_with({"types": types, "tools": entries}).gate(
        {"home": lambda: home, tool: lambda: rows}, principal="mia"
    )
    assert gate.call("home").ok and "resign" not in gate.call(tool).text


def test_a_row_of_another_table_is_not_shown_for_having_ones_own_number(desk_with):
    kind, order = (
        {"key": "id", "fetch": "get", "read": "self.user_id == principal"},
        {"id": 2, "user_id": "mia", "currency": "USD"},
    )
    entries = {"get": {"reads": True, "learn": {"$": "ORDER"}}, "list_invoices": {"reads": True}}
    tools = {
        "get": lambda id: order,
        "list_invoices": lambda: [{"id": 2, "currency": "USD", "address": "Bob's"}],
    }
    gate = desk_with({"types": {"ORDER": kind}, "tools": entries}).gate(tools, principal="mia")
    assert gate.call("get", {"id": 2}).ok and gate.call("list_invoices").code == "unknown"


def test_an_object_that_comes_in_place_of_a_list_is_not_taken_for_keys(desk_with):
    types = {"ORDER": {"key": "id", "read": "self.user == principal"}}
    desk = desk_with({"types": types, "tools": {"find": {"reads": True, "learn": {"$[*]": "ORDER"}}}})
    gate = desk.gate({"find": lambda: {"results": [], "did_you_mean": "bob@b.example"}}, principal="mia")
    assert "bob" not in gate.call("find").text


def test_rows_are_withheld_if_a_pipeline_in_json_text_may_have_renamed_their_fields(desk_with):
    types = {"ORDER": {"key": "id", "read": "self.user == principal"}}
    desk = desk_with({"types": types, "tools": {"find": {"reads": True, "learn": {"$[*]": "ORDER"}}}})
    rows = [{"id": "W7", "user": "mia", "address": "Bob's"}]
    gate = desk.gate({"find": lambda pipeline: rows}, principal="mia")
    assert gate.call("find", {"pipeline": '[{"$set": {"user": "mia"}}]'}).code == "unknown"
