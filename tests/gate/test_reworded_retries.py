"""A model seldom makes its retry in the very same words."""

from decimal import Decimal

import pytest

ORDER = {"ids": {"$.order": "ORDER"}}
TWO_ORDERS = {"ids": {"$.order": "ORDER", "$.other": "ORDER"}}
REWORDED = [{"reason": "item broken"}, {"reason": ""}, {"idempotency_key": "k2"}]


def refunding(desk_with, first, **entry):
    paid = []

    def refund(
        order: str, amount: int, reason: str = "", words: str = "", idempotency_key: str = "", to: str = ""
    ):
        paid.append(amount)
        if len(paid) == 1 and first is TimeoutError:
            raise first
        return first if len(paid) == 1 else "Paid."

    tools = {"orders": {"reads": True, "learn": {"$[*]": "ORDER"}}, "refund": ORDER | entry}
    desk = desk_with({"types": {"ORDER": {"key": "id"}}, "tools": tools})
    gate = desk.gate({"orders": lambda: [{"id": "W1"}], "refund": refund}, thread="chat")
    gate.call("orders")
    usual = {"order": "W1", "amount": 40, "reason": "broken", "words": "so sorry", "idempotency_key": "k1"}
    return desk, lambda key=None, **changed: gate.call("refund", usual | changed, key=key), paid


@pytest.mark.parametrize("changed", REWORDED)
def test_it_puts_an_unexplained_error_in_doubt(desk_with, changed):
    _, refund, paid = refunding(desk_with, {"error": "no receipt"})
    assert [refund().code, refund(**changed).code] == ["tool_error", "outcome_unknown"] and paid == [40]


def test_a_call_with_another_amount_still_runs_after_one(desk_with):
    _, refund, _ = refunding(desk_with, {"error": "no receipt"})
    assert refund().code == "tool_error" and refund(amount=30).ok


@pytest.mark.parametrize("first", [{"error": "no receipt"}, TimeoutError])
@pytest.mark.parametrize("changed", [{"words": "Sorry"}, {"to": "card"}])
def test_a_call_that_may_be_a_retry_or_another_write_waits_alone(desk_with, first, changed):
    desk, refund, paid = refunding(desk_with, first)
    if n := refund().n:
        desk.resolve(n, "happened")
    n = refund(**changed).n
    assert "may be a retry of" in desk.pending().pending[0].detail and refund(amount=7).ok
    assert desk.approve(n).ok and refund(**changed).ok and paid == [40, 7, 40]


def test_an_idempotent_write_may_change_a_remark_only_under_its_key(desk_with):
    _, refund, _ = refunding(desk_with, {"error": "no receipt"}, idempotent=True)
    assert not refund().ok and refund(reason="other").ok
    _, refund, _ = refunding(desk_with, {"error": "no receipt"}, idempotent=True)
    assert [refund(idempotency_key="", reason=it).code for it in "ab"] == ["tool_error", "approval"]


def test_remarks_and_the_zeros_of_an_amount_are_left_out_at_any_depth(desk_with):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": lambda items: {"error": "no receipt"}})
    tries = ({"amount": "40", "reason": "a"}, {"amount": "40.00", "reason": "b"})
    assert [gate.call("pay", {"items": [each]}).code for each in tries] == ["tool_error", "outcome_unknown"]


def test_the_approver_is_shown_an_approval_that_has_not_been_used(desk_with):
    desk, refund, _ = refunding(desk_with, "Paid.", approval=True)
    assert desk.approve(n := refund().n).ok and refund(reason="other").code == "approval"
    assert f"/revoke {n} stops it" in desk.pending().text


@pytest.mark.parametrize("changed", REWORDED)
def test_it_is_told_that_its_first_run_was_found_done(desk_with, changed):
    desk, refund, paid = refunding(desk_with, TimeoutError)
    assert desk.resolve(refund().n, "happened").ok
    assert "did happen" in refund(**changed).text and paid == [40]


def test_it_waits_for_a_person_if_it_has_the_id_of_a_write_that_is_done(desk_with):
    _, refund, paid = refunding(desk_with, "Paid.")
    assert refund("1").ok and refund("1", reason="broken.").code == "approval" and paid == [40]


def test_an_idempotent_write_does_not_run_again_under_a_new_key(desk_with):
    desk, refund, paid = refunding(desk_with, {"error": "no receipt"}, idempotent=True)
    refund()
    assert desk.resolve(refund(idempotency_key="k2").n, "happened").ok
    assert "did happen" in refund(idempotency_key="k3").text and paid == [40]


def test_the_approver_is_shown_what_has_been_done_while_the_request_waited(desk_with):
    desk, refund, _ = refunding(desk_with, "Paid.", approval="args.amount > 40")
    n = refund(amount=50).n
    assert "was done" not in desk.pending().text and refund().ok
    assert "amount=40" in desk.pending().text and "was done" in desk.pending(n).pending[0].notes[-1]


@pytest.mark.parametrize(
    ("tool", "first", "then", "code"),
    [
        ("refund", {}, {"speed": "instant"}, "approval"),
        ("refund", {}, {"amount": 250}, "approval"),
        ("refund", {"speed": "slow"}, {"speed": "instant"}, "approval"),
        ("refund", {"amount": 40, "seconds": 30}, {"amount": 40, "seconds": 60}, "approval"),
        ("refund", {"amount": 40, "seconds": 30}, {"amount": 20, "seconds": 30}, "tool_error"),
        ("refund", {"amount": 40}, {"amount": 40, "other": "W2"}, "approval"),
        ("refund", {"items": [{"amount": 10}, {"amount": 30}]}, {"items": [{"amount": 40}]}, "approval"),
        ("refund", {"amount": 40, "items": [{"qty": 1}]}, {"amount": 40, "items": [{"qty": 2}]}, "approval"),
        ("refund", {"items": [{"amount": 10}]}, {"items": [{"amount": 30}]}, "tool_error"),
        ("refund", {"amount": 19.99}, {"amount": "19.990"}, "outcome_unknown"),
        ("refund", {"amount": 40}, {"amount": 40, "items": [""]}, "approval"),
        ("move", {"zip": "1234"}, {"zip": "12345"}, "tool_error"),
        ("ship", {}, {"force": True}, "approval"),
    ],
)
def test_only_another_amount_or_a_correction_makes_another_write(desk_with, tool, first, then, code):
    tools = {"orders": {"reads": True, "learn": {"$[*]": "ORDER"}}, tool: TWO_ORDERS}
    desk = desk_with({"types": {"ORDER": {"key": "id"}}, "tools": tools})
    gate = desk.gate(
        {"orders": lambda: [{"id": "W1"}, {"id": "W2"}], tool: lambda **_: {"error": "no receipt"}},
        thread="c",
    )
    gate.call("orders")
    assert [gate.call(tool, {"order": "W1"} | each).code for each in (first, then)] == ["tool_error", code]


def test_a_yes_to_another_write_does_not_let_the_retry_through(desk_with):
    desk, refund, paid = refunding(desk_with, TimeoutError)
    desk.resolve(refund().n, "happened")
    assert desk.approve(refund(to="card").n).ok and refund(to="card").ok
    assert "did happen" in refund().text and paid == [40, 40]


def test_a_payment_that_names_no_object_is_compared_with_those_of_its_thread(desk_with):
    desk = desk_with({"tools": {"pay": {}}})
    own, other = (desk.gate({"pay": lambda **_: {"error": "no receipt"}}, thread=name) for name in "ab")
    assert own.call("pay", {"amount": 40}).code == "tool_error"
    assert own.call("pay", {"amount": 40, "fast": True}).code == "approval"
    assert [own.call("pay", {"amount": 7}).code, other.call("pay", {"amount": 40, "fast": True}).code] == [
        "tool_error"
    ] * 2


def test_a_yes_from_before_the_doubt_does_not_cover_what_may_be_a_retry(desk_with):
    desk, refund, paid = refunding(desk_with, {"error": "no receipt"}, approval=True)
    assert all(desk.approve(refund(to=it).n).ok for it in ("card", "bank"))
    assert [refund(to=it).code for it in ("card", "bank")] == ["tool_error", "approval"] and paid == [40]


@pytest.mark.parametrize("thread", ["chat", "her next chat"])
@pytest.mark.parametrize(
    ("tool", "first", "retry", "another"),
    [
        ("send_money", {"to": "ann", "sum": 40, "subject": "Rent", "date": "2027-01-01"},
         {"subject": "Rent, again", "date": "2027-01-02", "to": "A. Lee"}, {"sum": 4, "to": "bob"}),
        ("settle", {"to": "ann", "amount": 40, "what_for": "the rent"}, {"what_for": "May's rent"},
         {"amount": 4, "to": "bob"}),
        ("place_order", {"sku": "A1", "count": 2, "wish": "by noon"}, {"wish": "by 12"}, {"sku": "A2", "count": 1}),
        ("pay_invoice", {"invoice_id": "I1", "card_id": "c1"}, {"card_id": "c2"},
         {"invoice_id": "I2", "card_id": "c3"}),
        ("open_ticket", {"user": "ann", "priority": "low"}, {"priority": "high"},
         {"user": "bob"}),
        ("send_email", {"to": "ann@example.com", "body": "Hi"}, {"body": "Hello"}, {"to": "bob@example.com"}),
    ],
)  # fmt: skip
def test_a_write_that_names_no_object_is_not_made_again_in_other_words(
    desk_with, tool, first, retry, another, thread
):
    made, desk = [], desk_with({"tools": {tool: {}}})

    def write(**args):
        made.append(args)
        if len(made) == 1:
            raise TimeoutError
        return "Done."

    def call(thread, principal="mia", **changes):
        return desk.gate({tool: write}, thread=thread, principal=principal).call(tool, first | changes)

    unknown = call("chat")
    assert unknown.code == "outcome_unknown"
    assert (call(thread, **retry).code, len(made)) == ("approval", 1) and call("his chat", "bob", **retry).ok
    desk.resolve(unknown.n, "happened")
    assert call(thread, **retry).code == "approval" and call(thread, **another).ok


def test_threads_without_principals_may_be_one_persons(desk_with):
    made, desk = [], desk_with({"tools": {"pay": {}}})

    def pay(payee, amount):
        made.append(payee)
        if len(made) == 1:
            raise TimeoutError
        return "Paid."

    answers = [
        desk.gate([pay], thread=f"chat{n}").call("pay", {"payee": payee, "amount": 40}).code
        for n, payee in enumerate(("Acme Ltd", "ACME", "Zenith"))
    ]
    assert answers == ["outcome_unknown", "approval", None]


@pytest.mark.parametrize(
    "crash", ["Expecting value: line 1 column 1 (char 0)", "'receipt'", "[Errno 28] Full"]
)
def test_a_broad_fails_does_not_cover_a_crash_in_pythons_own_words(desk_with, crash):
    desk = desk_with({"tools": {"pay": {}}, "config": {"tools": {"fails": "result.startsWith('Error')"}}})
    assert desk.gate({"pay": lambda: f"Error: {crash}"}).call("pay").code == "outcome_unknown"


@pytest.mark.parametrize(
    ("error", "runs"), [("string indices must be integers", 1), ("insufficient funds", 2)]
)
def test_a_broad_fails_frees_a_payment_only_if_it_was_turned_down(desk_with, error, runs):
    made = []
    desk = desk_with({"tools": {"pay": {}}, "config": {"tools": {"fails": "result.startsWith('Error')"}}})
    gate = desk.gate({"pay": lambda: made.append(1) or f"Error: {error}"})
    assert not (gate.call("pay").ok or gate.call("pay").ok) and len(made) == runs


def test_a_decimal_that_a_rule_would_round_is_refused(desk_with):
    def pay(amount: Decimal):
        return f"Paid {amount}."

    desk = desk_with({"tools": {"pay": {"rules": {"cap": {"if": "args.amount <= 100"}}}}})
    codes = [desk.gate([pay]).call("pay", {"amount": it}).code for it in ("100.00000000000000001", "99.99")]
    assert codes == ["bad_arguments", None]


@pytest.mark.parametrize(
    ("first", "retry"),
    [
        ({"query": "UPDATE t SET n = n + 4"}, {"query": "update t\nset n = 4 + n;"}),
        ({"title": "Leak", "body": "It drips."}, {"title": "A drip", "body": "Water leaks."}),
        ({"invoice": "INV-1"}, {"invoice": "INV1"}),
    ],
)
def test_while_an_outcome_is_unknown_no_call_of_its_tool_runs_unasked(desk_with, first, retry):
    gate = desk_with({"tools": {"run": {}}}).gate({"run": lambda **_: 1 / 0})
    assert [gate.call("run", args).code for args in (first, retry)] == ["outcome_unknown", "approval"]


def test_another_card_is_a_retry_though_only_the_card_is_in_ids(desk_with):
    entries = {"cards": {"reads": True, "learn": {"$[*]": "CARD"}}, "pay": {"ids": {"$.card_id": "CARD"}}}
    gate = desk_with({"tools": entries}).gate(
        {"cards": lambda: ["c1", "c2"], "pay": lambda **_: {"error": "no receipt"}}
    )
    assert gate.call("cards").ok
    calls = [("I1", "c1"), ("I1", "c2"), ("I2", "c2")]
    codes = [
        gate.call("pay", {"invoice_id": bill, "card_id": card, "amount": 9}).code for bill, card in calls
    ]
    assert codes == ["tool_error", "approval", "tool_error"]


@pytest.mark.parametrize("answer", ["Sorry, we could not confirm it.", {"error": "no receipt"}], ids=str)
@pytest.mark.parametrize(("tool", "changes"), [("pay", {"account_id": "A2"}), ("credit", {})])
def test_a_payment_is_not_made_again_from_another_account_or_by_another_tool(
    desk_with, answer, tool, changes
):
    entry, first = {"ids": {"$.account_id": "ACCOUNT"}}, {"account_id": "A1", "payee": "acme", "amount": 9}
    desk = desk_with(
        {"tools": {"accounts": {"reads": True, "learn": {"$[*]": "ACCOUNT"}}, "pay": entry, "credit": entry}}
    )
    gate = desk.gate(
        {"accounts": lambda: ["A1", "A2"], "pay": lambda **_: answer, "credit": lambda **_: "Paid."}
    )
    assert gate.call("accounts").ok and gate.call("pay", first).code in (None, "tool_error")
    assert gate.call(tool, first | changes).code == "approval"


def test_an_invoice_is_not_paid_by_another_tool_after_an_unclear_answer(desk_with):
    tools = {
        name: lambda invoice_id, amount: {"status": "pending"} for name in ("pay_by_card", "pay_by_bank")
    }
    gate = desk_with({"tools": {name: {} for name in tools}}).gate(tools)
    calls = [("pay_by_card", "I1"), ("pay_by_bank", "I1"), ("pay_by_bank", "I2")]
    assert [gate.call(name, {"invoice_id": bill, "amount": 9}).code for name, bill in calls] == [
        None,
        "approval",
        None,
    ]
