"""A write has failed if its result says so of the write itself, and not of something beside it."""

import ssl
from http.client import BadStatusLine

import msgspec
import pytest

from htsm import ToolError
from htsm.api.actor import context_of
from htsm.core.inputs import Reply
from htsm.gate.protocol import Proposal, Protocol

RECEIPT, FAILED = {"id": "r1", "status": "succeeded"}, {"id": "r0", "status": "failed"}


def outcome(desk_with, tool, result):
    gate = desk_with({"tools": {tool: {}}}).gate({tool: lambda order_id: result}, thread="t")
    return gate.call(tool, {"order_id": "W1"}).outcome


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("refund_order", {"refund": RECEIPT, "last_try": FAILED}),
        ("refund_order", {"refund": {"id": "r1"}, "attempts": [FAILED, RECEIPT]}),
        ("refund_order", {"refund": {"id": "r1"}, "previousAttempt": {"error": "timed out"}}),
        ("refund_order", {"data": {"id": "r1"}, "history": [FAILED]}),
        ("refund_order", {"refund": {"id": "r1"}, "warnings": [{"code": 404, "message": "No such address"}]}),
        ("refund_order", RECEIPT | {"order": {"id": "W1", "status": "rejected"}}),
        ("createRefund", {"refund": RECEIPT, "email": FAILED}),
        ("refund_order", {"status": "refunded", "reason": "Item not found"}),
        ("deny_claim", {"status": "denied"}),
        ("pay", {"id": "p1", "error": ""}),
        ("lock_door", "Locked"),
        ("open_ticket", {"id": "t1", "type": "PaymentError", "message": "My card does not work"}),
        ("reject_order", "Order W1 was rejected."),
        ("add_note", {"order_id": "W1", "note": "Call back", "status": "payment_failed"}),
        ("mark_payment_failed", {"status": "payment_failed"}),
        ("refund_order", {"id": "r1", "failure_code": None, "status": "no_error"}),
    ],
    ids=repr,
)
def test_a_failure_of_something_else_leaves_a_write_done(desk_with, tool, result):
    assert outcome(desk_with, tool, result) == "done"


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("refund_order", {"refund": FAILED, "previous_attempt": RECEIPT}),
        ("refund_order", {"attempts": [FAILED, FAILED]}),
        ("refund_order", {"history": [FAILED]}),
        ("refund_order", {"order": {"id": "W1", "status": "paid"}, "payment": FAILED}),
        ("refund_order", RECEIPT | {"refund": FAILED}),
        ("create_refund", RECEIPT | {"data": FAILED}),
        ("pay_order", {"status": "ok", "request_id": "q1", "order": {"id": "W1", "status": "failed"}}),
        ("refund_order", {"id": "r1", "status": "refused"}),
        ("decrease_balance", {"id": "r1", "status": "declined"}),
        ("pay", {"id": "p1", "status": "payment_failed"}),
        ("pay", {"id": "p1", "status": "INSUFFICIENT_FUNDS"}),
        ("pay", {"resultCode": "Refused", "reference": "p1"}),
        ("pay", {"id": "p1", "failure_code": "card_declined"}),
        ("pay", {"status": False, "message": "No funds"}),
        ("refund_order", {"id": "r1", "refund_status": "failed"}),
        ("refund_order", "Refund was rejected by the bank"),
        ("refund_order", "Sorry, the order could not be refunded."),
        ("pay", "Insufficient funds"),
        ("pay", "Permission denied"),
        ("pay", {"error": ""}),
        ("pay", "Server error '502 Bad Gateway' for url 'https://bank.example/pay'"),
        ("pay", "Server disconnected without sending a response."),
        ("pay", "upstream connect error or disconnect/reset before headers"),
        ("pay", "Sorry, an error occurred while paying."),
        ("pay", {"detail": "Gateway Timeout", "path": "/pay"}),
        ("pay", {"message": "Upstream request timed out", "trace_id": "a1", "host": "b1"}),
        ("pay", "429 Too Many Requests"),
        ("pay", "<html><head><title>503 Service Temporarily Unavailable</title></head></html>"),
        ("pay", {"message": "Forbidden"}),
        ("pay", {"detail": "Not authenticated"}),
        ("pay", {"detail": [{"loc": ["body", "amount"], "msg": "Field required", "type": "missing"}]}),
        ("pay", {"type": "https://bank.example/problems/credit", "title": "You have too little credit."}),
        ("pay", {"name": "UNPROCESSABLE_ENTITY", "message": "That is too much.", "debug_id": "f1"}),
        ("pay", {"__type": "ThrottlingException", "message": "Rate exceeded"}),
        ("pay", {"code": "INSUFFICIENT_FUNDS", "message": "Not enough"}),
    ],
    ids=repr,
)
def test_a_write_that_tells_of_its_own_failure_is_not_done(desk_with, tool, result):
    assert outcome(desk_with, tool, result) == "failed"


@pytest.mark.parametrize(
    "words",
    [
        "1 validation error for call[NAME]\nto",
        "1 validation error for NAMEArguments\nto",
        "Error executing tool NAME: 1 validation error for sendArguments\nto",
        "MCP error -32602: Input validation error: Invalid arguments for tool NAME: to",
    ],
)
@pytest.mark.parametrize(("name", "ending"), [("refund", "not_done"), ("send_receipt", "unexplained")])
def test_only_its_own_validation_says_that_a_write_never_began(desk_with, words, name, ending):
    steps = Protocol(context_of(desk_with({"tools": {"refund": {}}})).runtime, Proposal("t", "refund", {}))
    assert (
        steps.finish(steps.begin(60.0).ticket, Reply("error", words.replace("NAME", name))).result == ending
    )


class SdkError(Exception):
    def __init__(self, http_status):
        self.http_status = http_status


@pytest.mark.parametrize(
    ("cause", "runs"),
    [
        (SdkError(402), 2),
        (SdkError(500), 1),
        (ModuleNotFoundError(), 1),
        (ValueError("Too much."), 2),
        (ssl.SSLError(), 1),
        (BadStatusLine(""), 1),
        (msgspec.ValidationError(), 1),
    ],
    ids=repr,
)
def test_a_rejection_over_a_failure_of_the_plumbing_may_have_happened(desk_with, cause, runs):
    paid = []

    def refund():
        paid.append(40)
        raise ToolError("That did not work.") from cause

    gate = desk_with({"tools": {"refund": {}}}).gate([refund], thread="t")
    assert not gate.call("refund") and not gate.call("refund") and len(paid) == runs


@pytest.mark.parametrize(("receipt", "runs"), [("1,20", 1), ("-1", 2)])
def test_a_value_error_is_a_rejection_only_if_the_tool_raised_it_itself(desk_with, receipt, runs):
    paid = []

    def refund():
        paid.append(40)
        try:
            if float(receipt) < 0:
                raise ValueError("Too much.")
        except ValueError as error:
            raise ToolError(str(error)) from error

    gate = desk_with({"tools": {"refund": {}}}).gate([refund], thread="t")
    assert not gate.call("refund") and not gate.call("refund") and len(paid) == runs


@pytest.mark.parametrize(
    "words", ["Refund failed ({})", "Refund failed: {}", "Bank answered HTTP/1.1 {}", "Bank API {}"]
)
@pytest.mark.parametrize(
    ("status", "code"), [(504, "outcome_unknown"), (408, "outcome_unknown"), (402, "tool_error")]
)
def test_a_gateways_status_in_a_rejection_leaves_the_outcome_unknown(desk_with, words, status, code):
    def refund():
        raise ToolError(words.format(status))

    assert desk_with({"tools": {"refund": {}}}).gate([refund], thread="t").call("refund").code == code
