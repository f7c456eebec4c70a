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


FAILURES = [
    {"message": "Slow down"},
    [{"error": "timed out"}],
    ["Error: db down"],
    "Access denied",
    {"result": {"status": "error"}},
    {"response": {"status_code": 503}},
    {"code": "RATE_LIMITED"},
]
FAILURES += [
    "Wartung, bitte später",
    {"status": "maintenance"},
    {"verified": False},
    {"ok": True, "valid": False},
    None,
]
PLAIN = [
    {"success": True, "message": "Code accepted"},
    {"verified": True, "message": "No issues found"},
    True,
    "OK",
]


def screened(desk_with, answer, condition="true", entry=None, **config):
    rule = {"if": f"calls.exists(c, c.tool == 'screen' && {condition})"}
    tools = {"screen": {"reads": True} | (entry or {}), "pay": {"rules": {"screened": rule}}}
    desk = desk_with({"tools": tools, "config": {"tools": config}})
    gate = desk.gate({"screen": lambda: answer, "pay": lambda: "Paid."})
    gate.call("screen")
    return gate.call("pay")


@pytest.mark.parametrize("answer", [*FAILURES, *PLAIN], ids=str)
def test_a_rule_counts_on_a_read_only_if_that_has_plainly_worked(desk_with, answer):
    assert screened(desk_with, answer).ok == (answer in PLAIN)


@pytest.mark.parametrize(
    ("answer", "condition", "passes"),
    [
        ({"hit": False}, "c.result.hit != true", True),
        ({"hits": []}, "size(c.result.hits) == 0", True),
        ({"risk": 3}, "c.result.risk < 50", True),
        ("Fine", "c.result == 'Fine'", True),
        ({"note": "Wartung"}, "!has(c.result.hit)", False),
        ({"status": "throttled"}, "c.result.status != 'blocked'", False),
        ({"risk": 0, "status": "failed"}, "c.result.risk < 50", False),
        ({"risk": 0, "status": "clear"}, "c.result.risk < 50", True),
        ({"hits": [], "warning": "no index"}, "size(c.result.hits) == 0", False),
        ([{"by": "a"}, {"by": "b"}], "size(c.result) >= 2", True),
        ({"id": "9f", "type": "overloaded"}, "true", False),
        ({"success": True, "data": {"status": "pending", "risk": 0}}, "c.result.data.risk < 50", False),
        ({"hits": [], "note": "Service unavailable"}, "size(c.result.hits) == 0", False),
        ({"risk": 1, "message": "All clear", "state": "CA"}, "c.result.risk < 50", True),
        ({}, "type(c.result) == map && !has(c.result.hit)", False),
        ({"hits": [], "status": 202}, "size(c.result.hits) == 0", False),
        ({"hits": [], "jobComplete": False}, "size(c.result.hits) == 0", False),
        ({"hits": [], "throttled": True}, "size(c.result.hits) == 0", False),
        ({"hits": [], "searched": False}, "size(c.result.hits) == 0", False),
        ({"hits": [], "check_id": "k1", "made_at": "2027-01-01"}, "size(c.result.hits) == 0", True),
        ({"hits": [], "lists_checked": 0}, "size(c.result.hits) == 0", False),
        ({"eligible": True, "most": 250}, "c.result.eligible", True),
        ({"risk": -1, "reason": "provider down"}, "c.result.risk < 50", False),
        ("Back at noon", "!c.result.contains('MATCH')", False),
    ],
)
def test_a_rule_counts_on_any_other_answer_only_if_it_would_not_accept_nonsense(
    desk_with, answer, condition, passes
):
    result = screened(desk_with, answer, condition)
    assert result.ok == passes and ("config.tools.succeeds" in result.text) != passes


def test_a_read_is_proven_by_its_authors_word_or_by_giving_what_its_entry_says(desk_with):
    assert screened(desk_with, "Fine", succeeds="result == 'Fine'").ok
    for answer in ({"hits": []}, {"hits": ["H1"]}):
        assert screened(desk_with, answer, entry={"learn": {"$.hits[*]": "HIT"}}).ok


def test_neither_of_two_unproven_reads_stands_in_for_the_other(desk_with):
    rule = {"if": "calls.exists(c, c.tool in ['one', 'two'])"}
    desk = desk_with(
        {"tools": {"one": {"reads": True}, "two": {"reads": True}, "pay": {"rules": {"r": rule}}}}
    )
    gate = desk.gate({"one": lambda: "Wartung", "two": lambda: "Wartung", "pay": lambda: "Paid."})
    assert [gate.call(name).code for name in ("one", "two", "pay")] == [None, None, "rule"]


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


@pytest.mark.parametrize("latest", [{"error": "down"}, {"risk": None, "message": "Review it"}], ids=str)
def test_a_guard_that_errs_on_a_failed_read_is_broken(desk_with, latest):
    rule, answers = {"if": "calls.all(c, c.result.risk < 50)"}, iter([{"risk": 3}, latest])
    desk = desk_with({"tools": {"score": {"reads": True}, "pay": {"rules": {"low": rule}}}})
    gate = desk.gate({"score": lambda: next(answers), "pay": lambda: "Paid."})
    assert [gate.call(name).code for name in ("score", "score", "pay")][2] == "rule"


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


@pytest.mark.parametrize("failure", [{"payee": "b", "message": "Busy"}, {"payee": "b"}], ids=str)
def test_neither_an_echo_nor_another_call_vouches_for_a_read(desk_with, failure):
    screened = "calls.exists(c, c.tool == 'screen' && c.result.payee == args.payee)"
    clean = "!calls.exists(c, c.tool == 'screen' && has(c.result.hit) && c.result.hit)"
    rules = {"screened": {"if": f"{screened} && {clean}"}}
    answers = {"a": {"payee": "a", "hit": False}, "b": failure}
    gate = desk_with({"tools": {"screen": {"reads": True}, "pay": {"rules": rules}}}).gate(
        {"screen": lambda payee: answers[payee], "pay": lambda payee: "Paid."}
    )
    assert all(gate.call("screen", {"payee": each}).ok for each in "ab")
    assert [gate.call("pay", {"payee": each}).code for each in "ab"] == [None, "rule"]


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("answer", [{"verified": False}, {"error": "declined"}, {"ok": True}], ids=str)
def test_a_limit_is_not_raised_by_a_call_that_may_have_failed(desk_with, answer, reads):
    limit = {
        "tools": ["pay"],
        "sum": "args.amount",
        "max": "calls.exists(c, c.tool == 'deposit') ? 5000 : 100",
    }
    desk = desk_with({"tools": {"deposit": {"reads": reads}, "pay": {}}, "limits": {"cap": limit}})
    gate = desk.gate({"deposit": lambda: answer, "pay": lambda amount: "Paid."})
    gate.call("deposit")
    assert gate.call("pay", {"amount": 4000}).ok == (answer == {"ok": True})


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
        "args.to.all(p, calls.exists(c, c.tool == 'screen' && c.args.to == p && c.result.risk < 50))",
        "args.to[0] + '!' in calls.filter(c, c.tool == 'screen').map(c, c.result.name)",
    ],
)
def test_other_unproven_reads_do_not_wear_a_rule_out(desk_with, rule):
    gate = desk_with({"tools": {"screen": {"reads": True}, "pay": {"rules": {"it": {"if": rule}}}}}).gate(
        {"screen": lambda to: {"risk": 3, "name": f"{to}!"}, "pay": lambda to: "Paid."}
    )
    payees = [f"p{n}" for n in range(60)]
    assert (
        all(gate.call("screen", {"to": each}).ok for each in payees) and gate.call("pay", {"to": payees}).ok
    )


@pytest.mark.parametrize("step", [1, -1])
def test_two_failures_of_different_sorts_do_not_cover_for_each_other(desk_with, step):
    answers = [{"error": "declined"}, {"id": "pi_1", "status": "requires_action"}]
    rule, said = {"if": "calls.exists(c, c.tool == 'charge')"}, iter(answers[::step])
    gate = desk_with({"tools": {"charge": {}, "ship": {"rules": {"paid": rule}}}}).gate(
        {"charge": lambda card: next(said), "ship": lambda: "Shipped."}
    )
    assert all(gate.call("charge", {"card": card}).outcome in ("done", "failed") for card in "ab")
    assert not gate.call("ship").ok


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


@pytest.mark.parametrize(
    ("test", "answers"),
    [
        (
            "result.risk < 50",
            [{"ok": True, "risk": 1}, {"risk": 90}, *[{"status": "pending", "risk": 0}] * 2],
        ),
        ("result != 'blocked'", ["OK", "blocked", "busy", "busy"]),
    ],
)
def test_an_inconclusive_check_does_not_bury_a_bad_one(desk_with, test, answers):
    rule, said = {"if": f"calls[size(calls) - 1].{test}"}, iter(answers)
    gate = desk_with({"tools": {"screen": {"reads": True}, "pay": {"rules": {"latest": rule}}}}).gate(
        {"screen": lambda: next(said), "pay": lambda: "Paid."}
    )
    assert all(gate.call("screen").ok for _ in answers) and gate.call("pay").code == "rule"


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
