"""A write may have changed what no rule has seen it touch."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import Machine, ToolError
from htsm.api.actor import context_of
from htsm.cli import main
from htsm.gate.protocol import Proposal, Protocol
from tests.gate.test_showing import ask

ACCOUNT = {"key": "id", "fetch": "get_account"}
GET_ACCOUNT = {"reads": True, "learn": {"$": "ACCOUNT"}}


def account_with(desk_with, rule, **config):
    account = {"id": "A1", "left": 100}

    def get_account(id):
        return dict(account)

    def pay(amount):
        account["left"] -= amount
        return "Paid."

    entry = {"let": {"it": "get('ACCOUNT', 'A1')"}, "rules": {"left": {"if": rule}}, "repeatable": True}
    tools = {"get_account": GET_ACCOUNT, "pay": entry}
    desk = desk_with({"types": {"ACCOUNT": ACCOUNT}, "tools": tools, "config": {"tools": config}})

    def call(machine, amount):
        return machine.gate([get_account, pay]).call("pay", {"amount": amount}).code

    call.account = account
    return desk, call


@pytest.mark.parametrize("left", ["it.left", "get('ACCOUNT', 'A1').left"])
def test_a_rule_that_stops_short_of_an_object_still_makes_it_stale(desk_with, left):
    desk, pay = account_with(desk_with, f"args.amount <= 20 || args.amount <= {left}")
    assert [pay(desk, amount) for amount in (500, 20, 100)] == ["rule", None, "rule"]


def test_a_restored_copy_trusts_no_cached_field(desk_with, tmp_path):
    desk, pay = account_with(desk_with, "args.amount <= it.left")
    copy, home = str(tmp_path / "copy.jsonl"), tmp_path / "restored"
    assert pay(desk, 500) == "rule" and main(["export", "--home", str(desk.home), copy]) == 0
    assert pay(desk, 80) is None and main(["import", "--home", str(home), copy]) == 0
    with Machine.open(home) as restored:
        assert pay(restored, 80) == "rule"


def test_a_payment_that_is_running_makes_its_reworded_retry_wait(desk_with):
    runtime = context_of(desk_with({"tools": {"pay": {}}})).runtime
    calls = (Proposal("t", "pay", {"amount": 900, "what": words}) for words in ("rent", "the rent"))
    assert [Protocol(runtime, each).begin(60).next for each in calls] == ["run", "wait"]


def test_a_write_whose_lease_has_ended_holds_its_reworded_retry(desk_with):
    desk = desk_with({"tools": {"mail": {}}})
    runtime = context_of(desk).runtime
    first, retry = (Proposal("t", "mail", {"to": "ann", "body": words}) for words in ("Hi", "Hello"))
    assert Protocol(runtime, first).begin(1).next == "run"
    runtime.clock.advance(5)
    assert Protocol(runtime, retry).begin(1).verdict.code == "approval"


def test_a_read_whose_answer_is_withheld_counts_against_the_next(desk_with):
    verify = {"reads": True, "rules": {"tries": {"if": "size(calls.filter(c, c.tool == 'verify')) < 2"}}}
    desk = desk_with(
        {"types": {"ORDER": {"key": "id", "read": "self.user == principal"}}, "tools": {"verify": verify}}
    )
    gate = desk.gate({"verify": lambda: {"attempt": 11}}, thread="t")
    assert [gate.call("verify").code for _ in range(3)] == ["unknown", "unknown", "rule"]


def test_a_rejection_over_any_error_of_a_database_is_unexplained(desk_with):
    class NotNullViolation(sqlite3.IntegrityError):
        pass

    def pay():
        raise ToolError("It failed.") from NotNullViolation()

    gate = desk_with({"tools": {"pay": {}}}).gate([pay])
    assert [gate.call("pay").code for _ in range(2)] == ["tool_error", "outcome_unknown"]


@pytest.mark.parametrize(
    "said", [{"status": "no_match"}, {"status": "unregistered"}, {"match": False}], ids=str
)
def test_no_match_makes_no_key_known(desk_with, said):
    tools = {"get_account": GET_ACCOUNT, "pay": {"ids": {"$.to": "ACCOUNT"}}}
    desk = desk_with({"types": {"ACCOUNT": ACCOUNT}, "tools": tools})
    gate = desk.gate({"get_account": lambda id: {"id": id} | said, "pay": lambda to: "Paid."})
    assert gate.call("pay", {"to": "X9"}).code == "unknown"


def test_a_public_record_does_not_keep_the_sum_of_rows_that_it_has_lost(desk_with):
    types = {"ORDER": {"key": "order_id", "read": "self.user == principal"}, "PRODUCT": {"key": "sku"}}
    entry = {"reads": True, "learn": {"$": "PRODUCT", "$.orders[*]": "ORDER"}}
    orders = [{"order_id": "W1", "user": "mia"}, {"order_id": "W7", "user": "bob"}]
    tools = {"product": lambda: {"sku": "P1", "orders": orders, "paid": 957}}
    gate = desk_with({"types": types, "tools": {"product": entry}}).gate(tools, principal="mia")
    assert gate.call("product").code == "unknown"


@pytest.mark.parametrize(
    "link", [{"metadata": {"order_id": "W7"}}, {"order_ids": ["W7"]}, {"user": "bob"}], ids=str
)
def test_a_child_goes_by_its_parent_however_it_names_it(desk_with, link):
    rows = [{"id": "ch_1", "street": "Elm"} | link]
    assert "Elm" not in ask(desk_with, rows, {"learn": {"$[*]": "CHARGE"}, "safe_to_show": False}).text


def test_a_write_without_ids_makes_stale_what_its_arguments_name(desk_with):
    desk, pay = account_with(desk_with, "args.amount <= it.left")
    assert pay(desk, 500) == "rule"
    gate = desk.gate({"empty": lambda account_id: pay.account.update(left=0)})
    desk.approve(gate.call("empty", {"account_id": "A1"}).n)
    assert gate.call("empty", {"account_id": "A1"}).ok and pay(desk, 80) == "rule"


def test_a_call_inside_a_write_looks_up_again_what_that_may_have_changed(desk_with):
    desk, pay = account_with(desk_with, "args.amount <= it.left")
    assert pay(desk, 500) == "rule"
    gate = desk.gate({"close": lambda account_id: pay.account.update(left=0) or pay(desk, 80)})
    desk.approve(gate.call("close", {"account_id": "A1"}).n)
    assert gate.call("close", {"account_id": "A1"}).value == "rule"


def test_a_write_that_has_timed_out_round_a_thread_keeps_its_locks(desk_with):
    desk, pay = account_with(desk_with, "args.amount <= it.left", patience="1s")

    async def slow(account_id):
        async with asyncio.timeout(0):
            await asyncio.sleep(1)

    gate = desk.gate([slow])
    desk.approve(gate.call("slow", {"account_id": "A1"}).n)
    assert gate.call("slow", {"account_id": "A1"}).code == "outcome_unknown" and pay(desk, 80) == "busy"


@pytest.mark.parametrize(
    ("tool", "args"),
    [("pay_all", {"lines": [{"to": "a", "amount": 100}]}), ("pay_one", {"amount": 100, "fee_amount": 70})],
)
def test_a_payment_waits_after_a_batch_that_may_have_made_it(desk_with, tool, args):
    tools = {"pay_all": lambda **_: {"error": "b is closed"}, "pay_one": lambda **_: "Paid."}
    gate = desk_with({"tools": {name: {} for name in tools}}).gate(tools)
    lines = [{"to": "a", "amount": 100}, {"to": "b", "amount": 70}]
    assert [gate.call("pay_all", {"lines": lines}).code, gate.call(tool, args).code] == [
        "tool_error",
        "approval",
    ]


def test_a_listed_rejection_that_python_raised_by_itself_is_unexplained(desk_with):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": lambda: int("x")}, rejections=(ValueError,))
    assert [gate.call("pay").code for _ in range(2)][1] == "outcome_unknown"


def timing_out(**_):
    raise TimeoutError


@pytest.mark.parametrize(
    ("first", "retry", "code"),
    [
        ("1,200.00", "1200", "approval"),
        ("$40", "40,00 €", "approval"),
        ("forty", "40", "approval"),
        ("$40", "$4", None),
    ],
)
def test_a_sum_is_the_same_however_it_is_written(desk_with, first, retry, code):
    answers = iter([{"error": "no receipt"}, "Paid."])
    gate = desk_with({"tools": {"transfer": {}}}).gate({"transfer": lambda to, amount: next(answers)})
    assert [gate.call("transfer", {"to": "a", "amount": it}).code for it in (first, retry)] == [
        "tool_error",
        code,
    ]


def test_an_unknown_outcome_blocks_what_only_an_arguments_name_tells_of(desk_with):
    made = []
    entries = {"get_account": GET_ACCOUNT, "pay": {}, "close": {"ids": {"$.which": "ACCOUNT"}}}
    tools = {
        "get_account": lambda id: {"id": id, "left": 1},
        "pay": lambda **_: made.append(1) or timing_out(),
        "close": lambda which: made.append(2),
    }
    gate = desk_with({"types": {"ACCOUNT": ACCOUNT}, "tools": entries}).gate(tools)
    for name, args in [
        *(("pay", {"account_id": "A1", "amount": n}) for n in (100, 90)),
        ("close", {"which": "A1"}),
    ]:
        assert gate.call(name, args).code == "outcome_unknown"
    assert made == [1]


def overdrawable(desk_with, other_entry):
    """`spend` goes by an account that it does not name."""
    account = {"account_id": "A1", "balance": 100}
    rule = {"if": "args.amount <= get('ACCOUNT', 'A1').balance"}
    tools = {
        "get": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "spend": {"ids": {"$.bill": "BILL"}, "rules": {"covered": rule}},
        "bills": {"reads": True, "learn": {"$[*]": "BILL"}},
        "other": other_entry,
    }
    desk = desk_with({"types": {"ACCOUNT": {"key": "account_id", "fetch": "get"}}, "tools": tools})
    functions = {
        "get": lambda account_id: dict(account),
        "bills": lambda: ["B1", "B2"],
        "spend": lambda **_: "Paid.",
    }
    return desk, account, functions


def test_what_is_read_while_a_payment_is_in_doubt_is_fetched_again(desk_with):
    desk, account, functions = overdrawable(desk_with, {})
    gate = desk.gate(functions | {"spend": timing_out})
    assert (
        gate.call("bills").ok and gate.call("spend", {"bill": "B1", "amount": 60}).code == "outcome_unknown"
    )
    assert gate.call("get", {"account_id": "A1"}).ok
    account["balance"] = 40
    assert gate.call("spend", {"bill": "B2", "amount": 70}).code == "rule"


@pytest.mark.parametrize(
    ("thread", "entry", "args"),
    [
        ("own", {}, {}),
        ("another", {}, {}),
        ("another", {"learn": {"$.account_id": "ACCOUNT"}}, {}),
        ("another", {}, {"account_number": "A1"}),
        ("another", {}, {"target": "A1"}),
    ],
)
def test_a_rule_fetches_again_after_a_write_that_may_have_changed_its_object(desk_with, thread, entry, args):
    desk, account, functions = overdrawable(desk_with, entry)
    functions["other"] = lambda **_: account.update(balance=0) or {"status": "ok", "account_id": "A1"}
    gate = desk.gate(functions, thread="own")
    assert gate.call("bills").ok and gate.call("get", {"account_id": "A1"}).ok
    assert desk.gate(functions, thread=thread).call("other", args).ok
    assert gate.call("spend", {"bill": "B1", "amount": 70}).code == "rule"


@pytest.mark.parametrize("has_fetch", [True, False])
@pytest.mark.parametrize("is_during_the_read", [True, False])
def test_a_payment_that_names_no_account_makes_a_read_of_one_stale(desk_with, has_fetch, is_during_the_read):
    account, rule = (
        {"account_id": "A1", "balance": 100},
        {"if": "args.amount <= get('ACCOUNT', 'A1').balance"},
    )
    tools = {
        "get": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "withdraw": {"rules": {"covered": rule}},
        "pay": {},
    }
    desk = desk_with(
        {
            "types": {"ACCOUNT": {"key": "account_id"} | ({"fetch": "get"} if has_fetch else {})},
            "tools": tools,
        }
    )

    def pay():
        if account["balance"]:
            with ThreadPoolExecutor() as pool:
                assert pool.submit(gate.call, "pay").result().ok

    def get(account_id):
        before = dict(account)
        if is_during_the_read:
            pay()
        return before

    gate = desk.gate(
        {"get": get, "pay": lambda: account.update(balance=0) or "Paid.", "withdraw": lambda amount: "Paid."}
    )
    assert gate.call("get", {"account_id": "A1"}).ok
    pay()
    assert gate.call("withdraw", {"amount": 70}).code == "rule"


def test_with_no_fetch_an_owner_is_stale_after_the_threads_write_that_names_nothing(desk_with):
    kind = {"key": "order_id", "read": "self.user_id == principal"}
    track = {"reads": True, "ids": {"$.order_id": "ORDER"}, "safe_to_show": True}
    entries = {"get": {"reads": True, "learn": {"$": "ORDER"}}, "track": track, "merge": {}}
    tools = {
        "get": lambda order_id: {"order_id": "W1", "user_id": "mia"},
        "track": lambda order_id: "Elm St",
        "merge": lambda: "Done.",
    }
    gate = desk_with({"types": {"ORDER": kind}, "tools": entries}).gate(tools, principal="mia")
    calls = [("get", True), ("track", True), ("merge", False), ("track", True)]
    assert [gate.call(name, {"order_id": "W1"} if has_key else {}).code for name, has_key in calls] == [
        None,
        None,
        None,
        "unknown",
    ]


@pytest.mark.parametrize("ids", [{}, {"$.order_id": "ORDER"}], ids=str)
def test_an_owner_is_fetched_again_after_a_write_that_names_nothing(desk_with, ids):
    order = {"order_id": "W1", "user_id": "mia"}
    kind = {"key": "order_id", "fetch": "get", "read": "self.user_id == principal"}
    track = {"reads": True, "ids": ids, "safe_to_show": True}
    desk = desk_with(
        {
            "types": {"ORDER": kind},
            "tools": {"get": {"reads": True, "learn": {"$": "ORDER"}}, "track": track, "merge": {}},
        }
    )
    tools = {
        "get": lambda order_id: dict(order),
        "track": lambda order_id: "Elm St",
        "merge": lambda: order.update(user_id="bob"),
    }
    gate = desk.gate(tools, principal="mia")
    assert gate.call("track", {"order_id": "W1"}).ok and desk.gate(tools, thread="staff").call("merge").ok
    assert gate.call("track", {"order_id": "W1"}).code == "unknown"


def test_naming_a_payee_does_not_keep_other_accounts_current(desk_with):
    rule = {"if": "args.amount <= get('ACCOUNT', args.account_id).balance"}
    tools = {
        "get": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "send_money": {"ids": {"$.to": "ACCOUNT"}},
        "withdraw": {"ids": {"$.account_id": "ACCOUNT"}, "rules": {"covered": rule}},
    }
    functions = dict.fromkeys(tools, lambda **_: "Paid.") | {
        "get": lambda account_id: {"account_id": account_id, "balance": 100}
    }
    gate = desk_with({"types": {"ACCOUNT": {"key": "account_id"}}, "tools": tools}).gate(functions)
    assert all(gate.call("get", {"account_id": key}).ok for key in ("A1", "A2"))
    assert gate.call("send_money", {"to": "A2", "amount": 80}).ok
    assert gate.call("withdraw", {"account_id": "A1", "amount": 90}).code == "rule"


def test_an_unclear_payment_holds_a_retry_to_a_like_payee(desk_with):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": lambda to, amount: {"status": "pending"}})
    codes = [gate.call("pay", {"to": to, "amount": 900}).code for to in ("Acme Ltd", "Acme", "Bolt")]
    assert codes == [None, "approval", None]


def test_an_unclear_write_does_not_spare_a_question(desk_with):
    rule = {"if": "calls.exists(c, c.tool == 'charge')", "asks": True, "else": "Ship unpaid?"}
    gate = desk_with({"tools": {"charge": {}, "ship": {"rules": {"paid": rule}}}}).gate(
        {"charge": lambda: {"id": "pi_1", "status": "requires_action"}, "ship": lambda: "Shipped."}
    )
    assert [gate.call(name).outcome for name in ("charge", "ship")] == ["done", "held"]


@pytest.mark.parametrize(
    "field", [{"balance": {"amount": 9}}, {"balance": [{"amount": "9.00"}]}, {"status": "open"}], ids=str
)
def test_with_no_fetch_sums_and_states_are_stale_after_a_write_on_something_else(desk_with, field):
    rule = {"if": f"size(get('ACCOUNT', 'A1').{next(iter(field))}) > 0"}
    tools = {
        "get": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "withdraw": {"rules": {"it": rule}},
        "block": {},
    }
    functions = {
        "get": lambda account_id: {"account_id": "A1"} | field,
        "block": lambda card_id: "Done.",
        "withdraw": lambda: "Paid.",
    }
    gate = desk_with({"types": {"ACCOUNT": {"key": "account_id"}, "CARD": {}}, "tools": tools}).gate(
        functions
    )
    assert gate.call("get", {"account_id": "A1"}).ok and gate.call("block", {"card_id": "c1"}).ok
    assert gate.call("withdraw").code == "rule"
