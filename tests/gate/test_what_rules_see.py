"""A rule's verdict does not turn on whether a default was written out, or on whether an answer looks like an error."""

import pytest

CHECKS = "calls.filter(c, c.tool == 'check')"


def gate_with(desk_with, guard, *answers, **more):
    left = list(answers)

    def check():
        return left.pop(0)

    def pay(amount: int = 5, currency: str = "USD", note: str | None = None):
        return "Paid."

    tools = {
        "check": {"reads": True},
        "pay": {"repeatable": True, "rules": {"it": {"if": guard, "else": "No."}}},
    }
    gate = desk_with({"tools": tools, **more}).gate([check, pay], thread="chat")
    for _ in answers:
        gate.call("check", {})
    return gate


@pytest.mark.parametrize("written", [{"currency": "USD"}, {"note": None}, {"amount": 5}])
def test_a_default_that_is_written_out_makes_no_other_call(desk_with, written):
    gate = gate_with(desk_with, "!calls.exists(c, c.tool == 'pay' && c.args == args)")
    assert [gate.call("pay", args).code for args in ({}, written, {"amount": 6})] == [None, "rule", None]


def test_rules_and_limits_read_a_default(desk_with):
    cap = {"tools": ["pay"], "sum": "args.amount", "per": "args.currency", "max": 10}
    gate = gate_with(desk_with, "calls.all(c, c.args.currency == args.currency)", limits={"all": cap})
    assert [gate.call("pay", {}).code for _ in range(3)] == [None, None, "limit"]


@pytest.mark.parametrize("guard", ["has(args.currency)", "'currency' in args", "args.?currency.hasValue()"])
def test_a_rule_can_still_ask_whether_an_argument_was_given(desk_with, guard):
    gate = gate_with(desk_with, guard)
    assert [gate.call("pay", args).code for args in ({}, {"currency": "USD"})] == ["rule", None]


PASSED, FAILED, BROKEN = {"status": "passed"}, {"status": "failed"}, {"error": "bad date"}


@pytest.mark.parametrize(
    ("guard", "answers", "code"),
    [
        (f"{CHECKS}.all(c, c.result.status == 'passed')", [PASSED, FAILED], "rule"),
        (f"{CHECKS}.all(c, c.result.status == 'passed')", [PASSED, BROKEN, "Error: no"], "rule"),
        (f"{CHECKS}[size({CHECKS}) - 1].result.status == 'passed'", [PASSED, FAILED], "rule"),
        (f"{CHECKS}[size({CHECKS}) - 1].result.status == 'passed'", [FAILED, PASSED], None),
        (f"size({CHECKS}.filter(c, !c.result.ok)) < 2", [{"ok": False}, BROKEN, {"ok": False}], "rule"),
        (f"{CHECKS}.exists(c, c.result.status == 'failed')", [FAILED], "rule"),
        ("calls.exists(c, c.tool == 'check')", [FAILED], "rule"),
    ],
)
def test_an_answer_that_looks_like_an_error_counts_against_a_call_and_never_for_it(
    desk_with, guard, answers, code
):
    assert gate_with(desk_with, guard, *answers).call("pay", {}).code == code


@pytest.mark.parametrize("written", [{}, {"amount": 150}])
def test_an_approval_is_void_once_a_default_has_changed(desk_with, written):
    desk = desk_with({"tools": {"pay": {"approval": True}}})
    before, after = (desk.gate({"pay": lambda amount=it: amount}, thread="t") for it in (150, 9000))
    desk.approve(before.call("pay", written).n)
    assert "is void" in after.call("pay", {}).text


def test_an_approval_is_void_once_its_key_stands_for_another_object(desk_with):
    latest, paid = ["W1"], []
    rules = {
        "get": {"reads": True, "learn": {"$": "ORDER"}},
        "pay": {"ids": {"$.id": "ORDER"}, "approval": True},
    }
    desk = desk_with({"types": {"ORDER": {"key": "id", "fetch": "get"}}, "tools": rules})
    gate = desk.gate(
        {"get": lambda id: {"id": latest[0], "paid": 9}, "pay": lambda id: paid.append(id)}, thread="t"
    )
    desk.approve(gate.call("pay", {"id": "my latest"}).n)
    latest[0] = "W2"
    assert "is void" in gate.call("pay", {"id": "my latest"}).text and paid == []


@pytest.mark.parametrize(
    ("test", "let"),
    [
        ("c.tool in it", "['NAME']"),
        ("c.tool == it", "'NAME'"),
        ("it.exists(name, name == c.tool)", "['NAME']"),
        ("c.tool.matches(it)", "'^NAME$'"),
    ],
)
@pytest.mark.parametrize(("name", "codes"), [("pay", [None, "rule"]), ("pya", ["rule", "rule"])])
def test_a_misspelt_tool_is_found_behind_a_name_or_a_pattern(desk_with, test, let, name, codes):
    entry = {"let": {"it": let.replace("NAME", name)}, "rules": {"once": {"if": f"!calls.exists(c, {test})"}}}
    gate = desk_with({"tools": {"pay": entry}}).gate({"pay": lambda: "Paid."}, thread="t")
    assert [gate.call("pay").code for _ in codes] == codes


@pytest.mark.parametrize("option", [{"fields": ["balance"]}, {"currency": "JPY"}], ids=repr)
def test_a_read_with_an_option_is_no_fetch(desk_with, option):
    def get(id: str, currency: str = "USD", fields: list[str] | None = None):
        account = {"id": id, "balance": 100 if currency == "USD" else 15000, "frozen": True}
        return {name: account[name] for name in ("id", *(fields or account))}

    rules = {"open": {"if": "!has(it.frozen)"}, "funds": {"if": "it.balance >= 5000"}}
    pay = {"ids": {"$.id": "ACCOUNT"}, "let": {"it": "get('ACCOUNT', args.id)"}, "rules": rules}
    tools = {"get": {"reads": True, "learn": {"$": "ACCOUNT"}}, "pay": pay}
    desk = desk_with({"types": {"ACCOUNT": {"key": "id", "fetch": "get"}}, "tools": tools})
    gate = desk.gate({"get": get, "pay": lambda id: "Paid."}, thread="t")
    assert gate.call("get", {"id": "A1"} | option).ok
    assert gate.call("pay", {"id": "A1"}).rules == ["open", "funds"]


def refunding(desk_with, get, guard, **kind):
    pay = {"ids": {"$.id": "ORDER"}, "let": {"it": "get('ORDER', args.id)"}, "rules": {"it": {"if": guard}}}
    tools = {"get": {"reads": True, "learn": {"$": "ORDER"}}, "pay": pay}
    desk = desk_with({"types": {"ORDER": {"key": "id"} | kind}, "tools": tools})
    return desk.gate({"get": get, "pay": lambda id: "Paid."}, thread="t")


@pytest.mark.parametrize("news", [{"status": "refunded"}, {"hold": True}], ids=repr)
def test_what_a_read_with_an_option_shows_to_have_changed_is_fetched_again(desk_with, news):
    order = {"id": "W1", "status": "paid", "paid": 90}
    guard = "it.status == 'paid' && !has(it.hold)"
    gate = refunding(desk_with, lambda id, with_items=False: order, guard, fetch="get")
    gate.call("get", {"id": "W1"})
    order |= news
    gate.call("get", {"id": "W1", "with_items": True})
    assert gate.call("pay", {"id": "W1"}).code == "rule"


def test_a_second_required_argument_is_no_option(desk_with):
    order = {"id": "W1", "paid": 90, "return_number": 7}
    gate = refunding(desk_with, lambda id, email: order, "has(it.return_number)")
    for _ in range(2):
        gate.call("get", {"id": "W1", "email": "m@a.example"})
        order.pop("return_number", None)
    assert gate.call("pay", {"id": "W1"}).code == "rule"


@pytest.mark.parametrize("kind", [{"fetch": "get"}, {}], ids=["fetch", "no fetch"])
@pytest.mark.parametrize(
    "read", [("find", {}), ("find", {"currency": "JPY"}), ("get", {"id": "W1", "fields": "paid"})]
)
def test_no_summary_hides_what_a_write_has_done(desk_with, kind, read):
    order, paid = {"id": "W1", "paid": 90, "payment": {"by": "card"}}, []

    def get(id: str, fields: str = ""):
        return {"id": id, "paid": 90} if fields else order

    def find(currency: str = "USD"):
        return [{"id": "W1", "paid": 90 if currency == "USD" else 13500, "payment": {"by": "card"}}]

    def pay(id: str, amount: int):
        paid.append(amount)
        order.update(refund_id="r1", payment={"by": "card", "refund_id": "r1"})
        return "Paid."

    guard = f"args.amount <= it.paid && !has(it{'.payment' * bool(kind)}.refund_id)"
    entry = {"ids": {"$.id": "ORDER"}, "let": {"it": "get('ORDER', args.id)"}, "rules": {"it": {"if": guard}}}
    tools = {
        "get": {"reads": True, "learn": {"$": "ORDER"}},
        "find": {"reads": True, "learn": {"$[*]": "ORDER"}},
    }
    desk = desk_with({"types": {"ORDER": {"key": "id"} | kind}, "tools": tools | {"pay": entry}})
    gate = desk.gate([get, find, pay], thread="t")
    gate.call("get", {"id": "W1"})
    for amount in (9000, 50, 40):
        gate.call(*(("get", {"id": "W1"}) if amount == 50 else read))
        gate.call("pay", {"id": "W1", "amount": amount})
    assert paid == [50]


@pytest.mark.parametrize("kind", [{"fetch": "get"}, {}], ids=["fetch", "no fetch"])
@pytest.mark.parametrize("preview", ["Call first", ""])
def test_a_preview_in_a_list_does_not_replace_the_whole_text(desk_with, kind, preview):
    rules = {"it": {"if": "!get('ORDER', args.id).notes.contains('NO REFUND')"}}
    reads = {
        "get": {"reads": True, "learn": {"$": "ORDER"}},
        "find": {"reads": True, "learn": {"$[*]": "ORDER"}},
    }
    pay = {"ids": {"$.id": "ORDER"}, "rules": rules}
    tools = {
        "get": lambda id: {"id": id, "notes": "Call first. NO REFUND"},
        "find": lambda: [{"id": "W1", "notes": preview}],
        "pay": lambda id: "Paid.",
    }
    gate = desk_with({"types": {"ORDER": {"key": "id"} | kind}, "tools": reads | {"pay": pay}}).gate(
        tools, thread="t"
    )
    assert gate.call("get", {"id": "W1"}).ok and gate.call("find").ok
    assert gate.call("pay", {"id": "W1"}).code == "rule"
    if kind:  # The same holds before anything has been fetched.
        gate = desk_with({"types": {"ORDER": {"key": "id"} | kind}, "tools": reads | {"pay": pay}}).gate(
            tools | {"find": lambda: [{"id": "W1", "notes": "Call first"}]}, thread="t"
        )
        assert gate.call("find").ok and gate.call("pay", {"id": "W1"}).code == "rule"


@pytest.mark.parametrize("fetch", [{"fetch": "get_order"}, {}], ids=str)
class TestWholeRecords:
    def gate(self, desk_with, fetch, orders):
        rule = {"if": "get('ORDER', args.id).state == 'paid'", "else": "No."}
        entries = {
            "get_order": {"reads": True, "learn": {"$": "ORDER"}},
            "search": {"reads": True, "learn": {"$[*]": "ORDER"}},
            "refund": {"ids": {"$.id": "ORDER"}, "rules": {"paid": rule}},
        }
        tools = {
            "get_order": lambda id: orders.get(id, {"error": "not found"}),
            "search": lambda: [{"id": "W1", "state": "paid"}],
            "refund": lambda id: "Refunded.",
        }
        return desk_with({"types": {"ORDER": {"key": "id"} | fetch}, "tools": entries}).gate(
            tools, thread="t"
        )

    def test_a_rule_does_not_pass_on_a_lists_word_alone(self, desk_with, fetch):
        gate = self.gate(desk_with, fetch, {"W1": {"id": "W1", "state": "paid_disputed"}})
        assert gate.call("search").ok and gate.call("refund", {"id": "W1"}).code == "rule"

    def test_a_rule_does_not_use_what_was_known_of_an_object_that_is_gone(self, desk_with, fetch):
        orders = {"W1": {"id": "W1", "state": "paid"}}
        gate = self.gate(desk_with, fetch, orders)
        assert gate.call("get_order", {"id": "W1"}).ok
        orders.clear()
        assert [gate.call(tool, {"id": "W1"}).ok for tool in ("get_order", "refund")] == [False, False]


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ({"approval": "has(args.amount) && args.amount > 100"}, "approval"),
        ({"rules": {"it": {"if": "args.?amount.orValue(0) <= 100"}}}, "rule"),
        ({"rules": {"it": {"if": "has(args.amount) && args.amount > 0"}}}, "rule"),
        ({"rules": {"it": {"if": "!has(args.amount)"}}}, None),
    ],
    ids=str,
)
def test_asking_whether_an_argument_is_there_does_not_hide_its_default(desk_with, entry, code):
    gate = desk_with({"tools": {"credit": entry}}).gate(
        {"credit": lambda amount=500: "Credited."}, thread="t"
    )
    assert gate.call("credit").code == code
