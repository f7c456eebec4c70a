"""How a write ends: done, not done, unknown or unexplained."""

import asyncio
import functools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import URLError

import httpx2
import pytest

from htsm import ToolError
from tests.support import eventually

ONCE = {"once": {"if": "!writes('ORDER', args.id).exists(w, w.tool == 'pay')", "else": "Paid before."}}
PAID = {"paid": {"if": "writes('ORDER', args.id).exists(w, w.tool == 'pay')", "else": "Not paid."}}


class Bank:
    """`pay` answers with each of `replies` in turn, and then succeeds."""

    def __init__(self, desk_with, *replies, pay=None, config=None, rejections=()):
        tools = {
            "look": {"reads": True, "learn": {"$": "ORDER"}},
            "pay": {"ids": {"$.id": "ORDER"}} | (pay or {}),
            "ship": {"ids": {"$.id": "ORDER"}, "rules": PAID},
            "tag": {"ids": {"$.id": "ORDER"}},
        }
        types = {"ORDER": {"key": "id", "fetch": "look"}}
        self.desk = desk_with({"types": types, "tools": tools, "config": {"tools": config or {}}})
        self.replies, self.runs = list(replies), 0
        functions = {
            "look": lambda id: {"id": id, "kg": 1},
            "ship": lambda id: "Sent.",
            "tag": lambda id: "Tagged.",
        }
        self.gate = self.desk.gate(functions | {"pay": self._pay}, thread="t", rejections=rejections)

    def _pay(self, id, amount):
        self.runs += 1
        reply = self.replies.pop(0) if self.replies else "Paid."
        if isinstance(reply, BaseException):
            raise reply
        return reply() if callable(reply) else reply

    def pay(self, amount=5, id="W1"):
        return self.gate.call("pay", {"id": id, "amount": amount})

    @property
    def waiting(self):
        return [row.n for row in self.desk.pending().pending]


def caused_by(error, cause):
    error.__cause__ = cause
    return error


FAILS = {"fails": "type(result) == string && result.startsWith('Error')"}


@pytest.mark.parametrize(
    "reply",
    [
        "Error: the request timed out", "Error: ReadTimeout", "Error: connection reset by peer", "Error: HTTP 504",
        "Error: context deadline exceeded", "Error: Connection to the bank was lost", "Error executing tool pay",
        "Received 504 Gateway Timeout", "Attempted a refund but it timed out",
        "The bank timed out.", {"error": {"code": "ETIMEDOUT"}}, {"status": "timeout"}, ToolError("gateway time-out"),
        TimeoutError(), ConnectionResetError(), caused_by(OSError("could not pay"), TimeoutError()),
        caused_by(ToolError("no"), ConnectionAbortedError()), KeyError("amount"),
        "Error calling tool 'pay': 'id'", "Error: Remote end closed connection without response", "Error: fetch failed",
        "Error: MySQL server has gone away", "Connection reset by peer", "502 Bad Gateway", "Error: KeyError('id')",
        caused_by(ToolError("no"), caused_by(ConnectionRefusedError(), TimeoutError())),
        caused_by(ToolError("no"), ExceptionGroup("some", [ValueError(), TimeoutError()])),
        caused_by(ToolError("no"), json.JSONDecodeError("empty", "", 0)), ToolError("524 Server Error"),
        "Refund failed: connection lost", "Unexpected error: request timed out", "Pool(host='bank'): Read timed out.",
        {"result": {"error": "timed out"}}, ({"message": "Bad Gateway"}, 502), lambda: TimeoutError(),
        "Error: the bank returned 504", "Error: request failed with 500", "Error: upstream 502",
        {"refund": {"error": "timed out"}, "request_id": "q1"}, {"id": "p1", "pay": {"error": "timed out"}},
    ],
    ids=lambda reply: "returned" if callable(reply) else repr(reply),
)  # fmt: skip
def test_a_crash_a_time_out_or_a_lost_connection_is_unknown_however_it_is_reported(desk_with, reply):
    bank = Bank(desk_with, reply, config=FAILS, rejections=(OSError,))
    assert [bank.pay().code, bank.pay().code, bank.pay(6).code] == ["outcome_unknown"] * 3
    assert bank.runs == len(bank.waiting) == 1


@pytest.mark.parametrize(
    "reply",
    [
        "Error: card declined", "Error: the order was cancelled", "Error: timeout must be positive", ToolError("no"),
        ConnectionRefusedError(), caused_by(ToolError("the bank is away"), ConnectionRefusedError()),
    ],
    ids=repr,
)  # fmt: skip
def test_an_authors_word_that_nothing_happened_lets_the_call_run_again(desk_with, reply):
    bank = Bank(desk_with, reply, pay={"rules": ONCE}, config=FAILS, rejections=(OSError,))
    assert [bank.pay().code, bank.pay().code] == ["tool_error", None] and bank.waiting == []


ERRORS = [
    {"error": "card declined"}, {"success": False, "id": "re_1"}, {"status": "failed", "id": "re_1"}, {"ok": False},
    {"errors": [{"message": "no"}]}, {"statusCode": 402}, '{"error": "no"}', "Error: card declined", "Order not found.",
    "ValueError: no", "Failed to refund.",
    (402, "Payment Required"), {"results": [{"error": "no"}]}, {"data": {"refund": {"userErrors": ["no"]}}},
    {"code": 402, "message": "Card declined", "retryable": False}, {"status": "completed", "exit_code": 1},
    ({"message": "No funds", "charge_id": "c1"}, 402), {"pay": {"status": "ok"}, "result": {"error": "no"}},
    {"found": False, "errors": []}, ("Order locked", 409),
    (None, 402), (False, {"reason": "limit"}), ({"order_id": "W1", "step": "x"}, 503),
    ({"message": "Over the limit", "path": "/refund"}, 403),
    {"Refund": {"Status": "Failed"}, "ResponseMetadata": {"HTTPStatusCode": 200}}, {"status_code": 302, "body": ""},
    {"payment": {"id": "p1", "status": "failed"}}, {"body": '{"error": "no"}'},
    "API error: no", {"status": "rejected"},
    (False, "no"), [{"ok": True}, {"error": "no"}],
    False, {"exit_code": 1}, {"data": {"success": False}},
]  # fmt: skip


@pytest.mark.parametrize("reply", ERRORS, ids=repr)
def test_an_unexplained_error_disturbs_nobody_until_the_same_call_comes_again(desk_with, reply):
    bank = Bank(desk_with, reply)
    first = bank.pay()
    assert (first.outcome, first.code, first.value, bank.waiting) == ("failed", "tool_error", reply, [])
    assert bank.pay(6).ok
    again = bank.pay(5.0, id=" w1")
    assert (again.code, [again.n], bank.runs) == ("outcome_unknown", bank.waiting, 2)
    bank.desk.resolve(again.n, "failed")
    assert bank.pay().ok


@pytest.mark.parametrize(
    "reply",
    [
        {"error": None, "ok": True},
        {"errors": []},
        {"status": "paid", "code": 200},
        "Paid. No errors.",
        [],
        None,
        404,
        {"status": "paid", "code": "512"},
        {"result": 450},
        {"error": {"code": 0, "message": ""}},
        {"errcode": 0, "errmsg": "ok"},
        ({"refund_id": "r1"}, 450),
        "Refund issued. Reason: item not found",
        "Refunded 40. Reason: parcel not found",
        "Refunded 40 for the checkout timeout.",
    ],
    ids=repr,
)
def test_an_ordinary_result_is_done(desk_with, reply):
    assert Bank(desk_with, reply).pay().ok


def test_an_unexplained_error_becomes_unknown_when_a_rule_would_pass_only_without_it(desk_with):
    rules = ONCE | {"small": {"if": "args.amount < 100", "else": "Too much."}}
    bank = Bank(desk_with, {"error": "declined"}, pay={"rules": rules})
    bank.pay()
    assert (bank.pay(500).code, bank.waiting) == ("rule", [])
    assert (bank.pay(6).code, len(bank.waiting)) == ("outcome_unknown", 1)
    bank.desk.resolve(bank.waiting[0], "happened")
    assert bank.pay(6).rules == ["once"]


def test_a_write_that_may_not_have_happened_never_counts_for_a_call(desk_with):
    bank = Bank(desk_with, {"error": "declined"})
    bank.pay()
    assert bank.gate.call("ship", {"id": "W1"}).rules == ["paid"]
    bank.pay(6)
    assert bank.gate.call("ship", {"id": "W1"}).ok


def test_an_idempotent_tool_runs_again_after_an_unexplained_error(desk_with):
    bank = Bank(desk_with, {"error": "busy"}, pay={"rules": ONCE, "idempotent": True})
    assert [bank.pay().code for _ in range(3)] == ["tool_error", None, "rule"] and bank.waiting == []


def test_an_unknown_outcome_blocks_every_write_on_its_objects_and_no_others(desk_with):
    bank = Bank(desk_with, TimeoutError())
    bank.pay()
    assert [bank.gate.call("tag", {"id": id}).code for id in ("W1", "w1", "W2")] == [
        "outcome_unknown"
    ] * 2 + [None]


def test_a_write_keeps_its_lock_after_its_caller_gives_up_and_its_late_result_settles_it(desk_with):
    began, may_end = threading.Event(), threading.Event()
    bank = Bank(desk_with, lambda: began.set() or (may_end.wait(60) and "Paid."), config={"patience": "50ms"})

    async def main():
        call = asyncio.create_task(bank.gate.acall("pay", {"id": "W1", "amount": 5}))
        await asyncio.to_thread(began.wait, 60)
        call.cancel()
        await asyncio.wait([call])
        assert bank.desk.resolve(bank.waiting[0], "failed").code == "still_running"
        codes = [(await bank.gate.acall("tag", {"id": "W1"})).code, bank.pay().code]
        may_end.set()
        return codes

    assert asyncio.run(main()) == ["busy", "outcome_unknown"]
    eventually(lambda: bank.waiting == [])
    assert bank.gate.call("ship", {"id": "W1"}).ok and bank.runs == 1


@pytest.mark.parametrize("extra", [False, True, 0, 1, 402, "failed"], ids=repr)
@pytest.mark.parametrize(
    "reply", [{"success": False}, {"error": True}, {"status": 402}, {"status": "failed"}], ids=repr
)
def test_an_unrelated_argument_never_changes_how_a_write_ends(desk_with, reply, extra):
    assert Bank(desk_with, reply).pay(extra).code == "tool_error"


def test_a_number_beside_a_record_is_no_http_status(desk_with):
    assert Bank(desk_with, {"refund_id": "r1", "code": 512}).pay().ok


def test_a_write_with_no_ids_is_the_same_in_another_case_but_not_with_another_secret(desk_with):
    gate = desk_with({"tools": {"wire": {"secret": ["pin"]}}}).gate({"wire": lambda to, pin: {"error": "no"}})
    calls = [("Bob", "aaaa"), ("Bob", "AAAA"), (" bob", "aaaa")]
    assert [gate.call("wire", {"to": to, "pin": pin}).code for to, pin in calls] == ["tool_error"] * 2 + [
        "outcome_unknown"
    ]


def test_a_cancelled_async_write_keeps_what_its_rules_read_locked_for_a_while(desk_with, clock):
    rule = {"funds": {"if": "get('ACCOUNT', 1).funds > 0", "else": "No."}}
    tools = {"look": {"reads": True, "learn": {"$": "ACCOUNT"}}, "pay": {"rules": rule}}
    types = {"ACCOUNT": {"key": "id", "fetch": "look"}}
    desk = desk_with({"types": types, "tools": tools, "config": {"tools": {"patience": "50ms"}}})

    async def main():
        began = asyncio.Event()

        async def pay(amount):
            began.set()
            await asyncio.sleep(600 if amount == 1 else 0)

        gate = desk.gate({"look": lambda id: {"funds": 9}, "pay": pay})
        call = asyncio.create_task(gate.acall("pay", {"amount": 1}))
        await began.wait()
        call.cancel()
        await asyncio.wait([call])
        soon = await gate.acall("pay", {"amount": 2})
        clock.advance(1)
        return [soon.code] + [(await gate.acall("pay", {"amount": amount})).code for amount in (2, 1)]

    assert asyncio.run(main()) == ["busy", "approval", "outcome_unknown"]


def test_a_success_that_looks_like_an_error_can_be_named(desk_with):
    reply = {"id": "W1", "status": "failed", "note": "added"}
    assert Bank(desk_with, reply, config={"succeeds": "has(result.note)"}).pay().ok
    gate = desk_with({"tools": {"decline_order": {}}}).gate({"decline_order": lambda: {"status": "declined"}})
    assert gate.call("decline_order").ok


def test_an_idempotent_tool_lets_only_the_same_call_past_an_unknown_outcome(desk_with):
    bank = Bank(desk_with, TimeoutError(), pay={"idempotent": True})
    assert [bank.pay(amount).code for amount in (5, 99, 5, 99)] == ["outcome_unknown"] * 2 + [None] * 2


def test_an_unexplained_retry_does_not_settle_an_unknown_outcome(desk_with):
    bank = Bank(desk_with, TimeoutError(), {"error": "no"}, pay={"idempotent": True})
    assert [bank.pay().code, bank.pay().code, len(bank.waiting)] == ["outcome_unknown", "tool_error", 1]
    assert bank.pay().ok and bank.waiting == []


@pytest.mark.parametrize("reply", [(None, TimeoutError()), [{"ok": True}, TimeoutError()]], ids=repr)
def test_a_time_out_that_is_returned_among_other_values_is_unknown(desk_with, reply):
    assert Bank(desk_with, reply).pay().code == "outcome_unknown"


def test_a_time_out_that_the_caller_is_handling_is_not_the_tools(desk_with):
    bank = Bank(desk_with, ToolError("no"))
    try:
        raise TimeoutError
    except TimeoutError:
        assert bank.pay().code == "tool_error"


def response(status):
    return httpx2.Response(status, json={"id": "re_1"}, request=httpx2.Request("POST", "http://localhost/"))


@pytest.mark.parametrize(("status", "code"), [(200, None), (402, "tool_error"), (504, "outcome_unknown")])
def test_an_http_response_goes_by_its_status_whether_it_is_returned_or_raised_over(desk_with, status, code):
    def raising():
        try:
            return response(status).raise_for_status()
        except httpx2.HTTPStatusError as error:
            raise ToolError("The payment service has a problem.") from error

    assert [Bank(desk_with, reply).pay().code for reply in (response(status), raising)] == [code, code]


def test_a_time_out_inside_urllibs_error_is_unknown_and_an_id_with_an_amount_is_done(desk_with):
    bank = Bank(desk_with, ("re_123", 499), caused_by(ToolError("no"), URLError(TimeoutError())))
    assert [bank.pay(amount).code for amount in (1, 2)] == [None, "outcome_unknown"]


def test_a_future_is_waited_for(desk_with):
    with ThreadPoolExecutor() as pool:
        assert Bank(desk_with, lambda: pool.submit(lambda: 1 / 0)).pay().code == "outcome_unknown"


def test_an_async_tool_under_a_plain_decorator_can_be_awaited(desk_with):
    async def pay(amount):
        return amount

    async def main():
        return (
            await desk_with({"tools": {"pay": {}}})
            .gate([functools.wraps(pay)(lambda amount: pay(amount))])
            .tools[0](5)
        )

    assert asyncio.run(main()) == 5


def test_an_approved_idempotent_write_is_not_asked_about_again_after_a_time_out(desk_with):
    bank = Bank(desk_with, TimeoutError(), pay={"idempotent": True, "approval": True})
    bank.desk.approve(bank.pay().n)
    assert [bank.pay().code for _ in range(3)] == ["outcome_unknown", None, "approval"]


def test_an_empty_value_or_another_order_does_not_make_another_call_of_an_unexplained_one(desk_with):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": lambda **_: {"error": "no"}})
    codes = [
        gate.call("pay", {"n": 1} | more).code
        for more in ({"to": [1, 2]}, {"to": [2, 1], "note": "", "options": {"memo": None}})
    ]
    assert codes == ["tool_error", "outcome_unknown"]


@pytest.mark.parametrize("words", ["Already returned $500 on this order", "Already returned 502.50 in May"])
def test_an_amount_in_a_rejection_is_no_http_status(desk_with, words):
    bank = Bank(desk_with, ToolError(words))
    assert bank.pay().code == "tool_error" and not bank.waiting


@pytest.mark.parametrize(("tool", "code"), [("refund_order", "tool_error"), ("cancel_order", None)])
def test_a_write_that_says_that_its_own_work_is_not_done_has_failed(desk_with, tool, code):
    gate = desk_with({"tools": {tool: {}}}).gate({tool: lambda: {"order": "W1", "refunded": False}})
    assert gate.call(tool).code == code


def test_an_approval_is_kept_for_an_idempotent_write_only_while_that_is_in_doubt(desk_with):
    bank = Bank(desk_with, TimeoutError(), TimeoutError(), pay={"idempotent": True, "approval": True})
    bank.desk.approve(bank.pay().n)
    assert [bank.pay().code for _ in range(2)] == ["outcome_unknown"] * 2
    assert "more than once" in bank.desk.pending().text
    bank.desk.resolve(*bank.waiting, "happened")
    assert [bank.pay().code for _ in range(2)] == ["busy", "approval"] and bank.runs == 2


@pytest.mark.parametrize(
    ("beside", "code"),
    [
        ({"timed_out": False}, "tool_error"),
        ({"timeout": 30}, "tool_error"),
        ({"timed_out": True}, "outcome_unknown"),
    ],
)
def test_a_fields_name_tells_of_a_time_out_only_if_it_is_true(desk_with, beside, code):
    desk = desk_with({"tools": {"pay": {}}, "config": {"tools": {"fails": "has(result.error)"}}})
    assert desk.gate({"pay": lambda: {"error": "no funds", **beside}}).call("pay").code == code


@pytest.mark.parametrize(
    ("cause", "second"),
    [(KeyError("id"), "outcome_unknown"), (ValueError("too much"), "tool_error"), (None, "tool_error")],
)
def test_a_rejection_that_is_raised_over_a_bug_may_have_happened(desk_with, cause, second):
    def pay():
        raise ToolError("It failed.") from cause

    gate = desk_with({"tools": {"pay": {}}}).gate([pay])
    first = gate.call("pay")
    assert (first.code, first.text, gate.call("pay").code) == ("tool_error", "pay failed: It failed.", second)


@pytest.mark.parametrize(
    ("reason", "result", "code"),
    [
        ("no response from seller", "Pool(host=x): Read timed out.", "outcome_unknown"),
        ("timed out", "Pool(host=x): Read timed out.", "outcome_unknown"),
        ("the download timed out", "Booked as r1 for: the download timed out", None),
    ],
)
def test_only_an_echo_of_the_arguments_is_no_sign_of_a_time_out(desk_with, reason, result, code):
    gate = desk_with({"tools": {"refund": {}}}).gate({"refund": lambda reason: result})
    assert gate.call("refund", {"reason": reason}).code == code
