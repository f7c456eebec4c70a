"""A write that is done is not made again unasked if the model may have read its answer as a failure, or got none."""

import asyncio

import pytest

ARGS = {"order_id": "W1", "amount": 40, "reason": "wrong size"}


class Bank:
    def __init__(self, desk_with, tool, answer, entry=None, **config):
        self.tool, self.ledger = tool, []
        rules = {"find": {"reads": True, "learn": {"$": "ORDER"}}, tool: {"repeatable": True} | (entry or {})}
        self.desk = desk_with({"tools": rules, "config": {"tools": config}})
        self.tools = {"find": lambda: "W1", tool: lambda **args: self.ledger.append(args) or answer}

    def call(self, thread="t", principal="mia", **changes):
        gate = self.desk.gate(self.tools, thread=thread, principal=principal)
        gate.call("find")
        return gate.call(self.tool, ARGS | changes)


ON_AN_ORDER = {"ids": {"$.order_id": "ORDER"}}
TROUBLE = [
    "We are sorry, the provider had a hiccup",
    "The provider did not confirm. Please try again.",
    {"info": "provider unavailable", "host": "b1"},
    {"data": {"state": "RETRY"}},
    ["Unfortunately nothing came back"],
    {"id": "re_1", "provider_timed_out": True},
    {"id": "re_1", "provider": {"http_status": 504}},
    {"booking_ok": 0, "host": "b1"},
]
NO_GOOD_NEWS = [
    {"id": "re_1", "failure_reason": "lost_card"},
    "Refund submitted, but the bank never answered.",
    504,
    {"id": "p1", "approved": False},
    {"status": 0, "msg": "balance too low"},
    {"pspReference": "881", "resultCode": "Cancelled"},
    "Session terminated",
    "Worker recycled",
    "Payment cancelled by user",
    {"id": "p1", "status": "processor_bounced"},
    {"id": "pi_1", "status": "requires_action"},
    {"id": "pi_1", "status": "canceled"},
    "",
    "Zeitüberschreitung bei der Bank",
    {"message": "请求超时"},
    "The bank has not booked it",
    {"erfolg": False},
    {"rc_code": 91},
    None,
    {},
    2,
    {"balance": 60},
    "Refund of 40 parked",
    "Refunded 40?",
    "E1042",
    "GW504",
    {"id": "r1", "code": "500"},
    {"id": "r1", "status": "-1"},
    {"id": "r1", "status": "ok", "response_code": "91"},
    {"error_id": "e-123"},
    {"id": "t1", "approved": False, "status": "complete"},
    {"id": "re_1", "ack": "NAK"},
    {"id": "re_1", "duplicate": True},
    {"id": "re_1", "status": "pending"},
    {"id": "re_1", "status": "ok", "message": "The bank is thinking about it"},
    {"status": "ok", "data": {"phase": "limbo"}},
]


@pytest.mark.parametrize("entry", [None, ON_AN_ORDER])
@pytest.mark.parametrize(
    ("tool", "answer"),
    [*(("assign_seat", each) for each in TROUBLE), *(("refund", each) for each in TROUBLE + NO_GOOD_NEWS)],
    ids=repr,
)
def test_a_retry_after_an_unclear_answer_runs_only_once_it_is_approved(desk_with, tool, answer, entry):
    bank = Bank(desk_with, tool, answer, entry)
    assert bank.call().ok
    held = bank.call(reason="second try")
    assert (held.code, len(bank.ledger)) == ("approval", 1)
    bank.desk.approve(held.n)
    assert (bank.call(reason="second try").ok, len(bank.ledger)) == (True, 2)


@pytest.mark.parametrize(
    "answer",
    [
        True, {"id": "re_1", "code": "200", "auth_code": "X1"},
        "Refunded 40 for wrong size.", "Your refund of 40 has been issued, with no errors.",
        {"id": "re_1", "currency": "usd", "amount": 4000}, {"status": "ok"}, {"success": True, "balance": 60},
        {"data": {"refund_id": "re_1"}}, ARGS | {"error": None, "refunded": 40},
        {"id": "re_1", "status": "succeeded", "livemode": False, "description": "For the blue kettle"},
    ],
    ids=repr,
)  # fmt: skip
def test_after_a_plain_success_an_equal_write_runs_unasked(desk_with, answer):
    bank = Bank(desk_with, "refund", answer)
    assert [bank.call().ok, bank.call().ok] == [True, True]


@pytest.mark.parametrize(
    "answer",
    [
        {"timed_out": True}, {"timeout": True}, {"hasError": True}, {"is_success": False}, {"success": 0}, {"ok": 0},
        {"ResponseMetadata": {"HTTPStatusCode": 504}},
    ],
    ids=repr,
)  # fmt: skip
def test_a_flag_of_failure_is_an_error(desk_with, answer):
    bank = Bank(desk_with, "assign_seat", answer, ON_AN_ORDER)
    assert (bank.call().outcome, bank.call().code, len(bank.ledger)) == ("failed", "outcome_unknown", 1)


@pytest.mark.parametrize("said", [{"card_found": False}, {"status": "missing"}])
def test_an_answer_that_denies_its_object_teaches_nothing(desk_with, said):
    tools = {"card": {"reads": True, "learn": {"$": "CARD"}}, "block": {"ids": {"$.card_id": "CARD"}}}
    desk = desk_with({"types": {"CARD": {"key": "card_id"}}, "tools": tools})
    gate = desk.gate(
        {"card": lambda card_id: {"card_id": card_id} | said, "block": lambda card_id: "Blocked."}
    )
    assert [gate.call(name, {"card_id": "C9"}).code for name in ("card", "block")] == [
        "tool_error",
        "unknown",
    ]


def test_an_unclear_answer_stops_no_other_write_and_no_other_person(desk_with):
    bank = Bank(desk_with, "refund", "Erledigt", ON_AN_ORDER)
    assert bank.call().ok and bank.call(amount=5).ok and bank.call("other", "bob").ok
    assert bank.call("her next chat").code == "approval"


@pytest.mark.parametrize(
    ("entry", "config"), [({"idempotent": True}, {}), ({}, {"succeeds": "result == 'Erledigt'"})]
)
def test_the_author_can_make_it_safe_or_clear(desk_with, entry, config):
    bank = Bank(desk_with, "refund", "Erledigt", entry, **config)
    assert [bank.call().ok, bank.call().ok] == [True, True]


def test_a_payment_in_doubt_is_not_made_again_with_another_message(desk_with):
    bank = Bank(desk_with, "send_payment", "Error: timed out")
    bank.call(message="Invoice 7")
    assert (bank.call(message="Invoice 7, again").code, len(bank.ledger)) == ("approval", 1)


def test_a_caller_that_is_cancelled_as_the_tool_returns_is_told_at_its_retry(desk_with):
    desk, ledger = desk_with({"tools": {"refund": {}}}), []

    async def refund(amount: int):
        ledger.append(amount)
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        return "Refunded."

    async def main():
        gate = desk.gate([refund], thread="t")
        with pytest.raises(asyncio.CancelledError):
            await asyncio.create_task(gate.acall("refund", {"amount": 5}))
        return await asyncio.create_task(gate.acall("refund", {"amount": 5}))

    assert ("did happen" in asyncio.run(main()).text, ledger) == (True, [5])


@pytest.mark.parametrize(
    ("answer", "code"), [("Charged.", None), ("Zahlung abgelehnt", "approval"), (-1, "approval")]
)
def test_a_rule_counts_on_an_unclear_write_only_with_approval(desk_with, answer, code):
    paid = {"paid": {"if": "calls.exists(c, c.tool == 'charge')"}}
    desk, shipped = desk_with({"tools": {"charge": {}, "ship": {"rules": paid}}}), []
    gate = desk.gate({"charge": lambda amount: answer, "ship": lambda: shipped.append(1)}, thread="t")
    assert gate.call("charge", {"amount": 40}).ok
    asked = gate.call("ship")
    assert (asked.code, len(shipped)) == (code, 0 if code else 1)
    if code:
        assert "does not plainly say that it worked" in desk.pending().pending[0].detail
        assert desk.approve(asked.n).ok and gate.call("ship").ok


@pytest.mark.parametrize("answer", [{"error": ""}, "Error: ", {"error": {"message": ""}}], ids=repr)
def test_a_rejection_with_no_reason_may_be_a_time_out(desk_with, answer):
    answer = answer if isinstance(answer, str) else answer | {"ok": False}
    bank = Bank(desk_with, "refund", answer, ON_AN_ORDER, fails="tool == 'refund'")
    assert [bank.call().code, bank.call().code, len(bank.ledger)] == ["outcome_unknown", "outcome_unknown", 1]


def test_a_payee_in_another_spelling_is_a_retry(desk_with):
    bank = Bank(desk_with, "send_payment", "Error: timed out")
    bank.call(iban="DE89370400440532013000")
    assert (bank.call(iban="DE89-3704-0044-0532-0130-00").code, len(bank.ledger)) == ("approval", 1)


def test_a_batch_that_names_one_object_twice_does_not_slip_past_once(desk_with):
    once = {"if": "args.orders.all(o, !writes('ORDER', o).exists(w, w.tool == 'refund'))"}
    bank = Bank(desk_with, "refund", "Refunded.", {"ids": {"$.orders[*]": "ORDER"}, "rules": {"once": once}})
    assert [bank.call(orders=each).code for each in (["W1", "W1"], ["W1"])] == ["approval", None]


def test_money_does_not_move_by_another_tool_after_an_unexplained_error(desk_with):
    tools = {"find": {"reads": True, "learn": {"$": "ORDER"}}, "refund": ON_AN_ORDER, "credit": ON_AN_ORDER}
    functions = {
        "find": lambda: "W1",
        "refund": lambda **_: {"error": "hiccup"},
        "credit": lambda **_: "Credited.",
    }
    gate = desk_with({"tools": tools}).gate(functions, thread="t")
    gate.call("find")
    codes = [
        gate.call(*each).code
        for each in (("refund", ARGS), ("credit", ARGS | {"amount": 4000}), ("credit", ARGS | {"amount": 5}))
    ]
    assert codes == ["tool_error", "approval", None]


@pytest.mark.parametrize("entry", [{}, ON_AN_ORDER], ids=str)
def test_the_same_payment_for_the_same_person_waits_for_approval_for_some_hours(desk_with, clock, entry):
    bank = Bank(desk_with, "refund", "Refunded.", entry | {"repeatable": False})
    assert bank.call().ok and bank.call(amount=5).ok and bank.call("his chat", "bob").ok
    held = bank.call("her next chat", reason="once more")
    assert held.code == "approval" and "`repeatable`" in bank.desk.pending().pending[0].detail
    assert bank.desk.approve(held.n).ok and bank.call("her next chat", reason="once more").ok
    clock.advance("13h")
    assert bank.call().ok and len(bank.ledger) == 5


def test_a_payment_from_before_the_thread_had_a_principal_is_not_made_again_unasked(desk_with):
    bank = Bank(desk_with, "refund", "Refunded.", {"repeatable": False})
    assert [bank.call(principal=each).code for each in (None, "mia")] == [None, "approval"]


def test_a_payment_in_doubt_is_not_made_again_under_a_new_reference(desk_with):
    bank = Bank(desk_with, "send_payment", "Error: timed out")
    bank.call(nonce="A1")
    assert (bank.call(nonce="A2").code, len(bank.ledger)) == ("approval", 1)


def test_a_yes_in_another_thread_is_void_once_the_same_payment_is_made(desk_with):
    bank = Bank(desk_with, "refund", "Refunded.", {"approval": True, "repeatable": False})
    assert all(bank.desk.approve(n).ok for n in [bank.call(thread).n for thread in "ab"])
    assert [bank.call(thread).code for thread in "ab"] == [None, "approval"]


@pytest.mark.parametrize(
    ("answer", "code"),
    [("Accepted.", None), ("Return not accepted.", "approval"), ({"eligible": False}, "approval")],
)
def test_a_payment_counts_on_an_earlier_step_only_if_that_plainly_said_yes(desk_with, answer, code):
    after = {"rules": {"it": {"if": "calls.exists(c, c.tool == 'accept_return')"}}}
    tools = {"accept_return": lambda: answer, "refund": lambda: "Refunded.", "note": lambda: "Saved."}
    gate = desk_with({"tools": {"accept_return": {}, "refund": after, "note": after}}).gate(tools, thread="t")
    assert [gate.call(name).code for name in tools] == [None, code, None]


def test_an_unexplained_error_is_found_behind_many_of_other_people(desk_with):
    bank = Bank(desk_with, "assign_seat", {"error": "odd"}, ON_AN_ORDER)
    assert {bank.call(f"t{n}", f"p{n}", amount=n).code for n in range(30)} == {"tool_error"}
    assert bank.call("t0", "p0", amount=0).code == "outcome_unknown"
