"""Rules, and how old the fields that they judge may be."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gate.shop import NOW, environment, refund_of


def with_rule(guard, text="No.", **tool):
    refund = {"rules": {"it": {"if": guard, "else": text}}, "approval": False, **tool}
    return environment(lambda it: it["tools"]["refund"].update(refund))


def gate_with(desk_with, shop, *args, **tool):
    return desk_with(with_rule(*args, **tool)).gate(shop.tools, thread="t", principal="mia")


def test_a_refusal_gives_the_words_of_every_broken_rule_and_no_cel(gate, shop):
    result = gate.call("refund", refund_of(order_id="#W24", amount=31))
    assert (result.outcome, result.code, result.rules) == ("refused", "rule", ["in_time", "amount"])
    assert result.text == "Refused: Refunds end 30 days after delivery. The customer paid 30."
    assert shop.refunds == []


def test_a_write_counts_in_every_thread(desk, gate, shop):
    assert gate.call("refund", refund_of()).ok
    assert desk.gate(shop.tools, thread="later", principal="mia").call("refund", refund_of()).rules == [
        "once"
    ]


def test_a_write_that_the_tool_rejects_does_not_count(gate):
    result = gate.call("refund", refund_of(13))
    assert (result.outcome, result.code, result.text) == (
        "failed",
        "tool_error",
        "refund failed: the bank refuses 13",
    )
    assert gate.call("refund", refund_of()).ok


def test_a_let_that_errs_breaks_only_the_rules_that_use_it(desk_with, shop):
    rules = {
        "uses": {"if": "due > 0", "else": "Due: {due}."},
        "spared": {"if": "order.user_id == 'mia'", "else": "-"},
    }
    lets = {"order": "get('ORDER', args.order_id)", "due": "order.due + 1"}
    result = gate_with(desk_with, shop, "", rules=rules, let=lets).call("refund", refund_of())
    assert result.rules == ["uses"]
    assert (
        result.text
        == "Refused: Due: (not known). (This could not be checked: due of ORDER #W23 is not known.)"
    )
    assert shop.look_ups == ["#W23"]


def test_lets_can_be_times(desk_with, shop):
    lets = {
        "t0": "timestamp(get('ORDER', args.order_id).delivered_at)",
        "age": "now - t0",
        "end": "t0 + duration('1h')",
    }
    gate = gate_with(
        desk_with, shop, "age - (end - t0) < duration('1h')", "{age} old; it ended {end}.", let=lets
    )
    assert gate.call("refund", refund_of()).text == "Refused: 5d old; it ended 2030-01-10 10:00 UTC."


def test_calls_has_the_threads_successes_in_order(desk_with, shop, clock):
    guard = (
        "calls.map(c, c.tool) == ['get_order', 'search'] && calls[0].result.user_id == principal"
        " && calls[1].args.text == '#W25' && now - calls[0].at > duration('4s') && now - calls[1].at < duration('1s')"
    )
    gate = gate_with(desk_with, shop, guard)
    gate.call("get_order", {"order_id": "#W23"})
    gate.call("get_order", {"order_id": "#W0"})
    clock.advance(5)
    assert gate.call("refund", refund_of()).code == "rule"
    gate.call("search", {"text": "#W25"})
    assert gate.call("refund", refund_of()).ok


def test_a_field_is_fetched_again_only_when_it_is_old(desk_with, shop, clock):
    gate = gate_with(desk_with, shop, "!has(order.frozen)")
    gate.call("get_order", {"order_id": "#W23"})
    shop.orders["#W23"]["frozen"] = True
    clock.advance(31)
    assert gate.call("refund", refund_of()).code == gate.call("refund", refund_of()).code == "rule"
    assert shop.look_ups == ["#W23"] * 2
    del shop.orders["#W23"]["frozen"]
    clock._now = NOW - 3600
    assert gate.call("refund", refund_of()).ok


def test_a_fresh_summary_does_not_make_the_other_fields_fresh(desk_with, shop, clock):
    shop.search = lambda: [{"order_id": "#W23", "user_id": "mia"}]
    tools = {"search": shop.search, "get_order": shop.get_order, "refund": shop.refund}
    gate = desk_with(with_rule("args.amount <= paid")).gate(tools, principal="mia")
    gate.call("get_order", {"order_id": "#W23"})
    shop.orders["#W23"]["payments"][0]["amount"] = 5
    clock.advance(31)
    gate.call("search")
    assert gate.call("refund", refund_of()).code == "rule"


def test_a_stale_field_that_fetch_cannot_renew_is_not_trusted(desk_with, shop, clock):
    tools = {
        "search": lambda: [{"order_id": "#W23", "ok": True}],
        "get_order": shop.get_order,
        "refund": shop.refund,
    }
    gate = desk_with(with_rule("order.ok")).gate(tools, principal="mia")
    gate.call("search")
    clock.advance(31)
    assert "ok of ORDER #W23 is out of date; it comes from search" in gate.call("refund", refund_of()).text
    gate.call("search")
    assert gate.call("refund", refund_of()).ok


@pytest.mark.parametrize(
    "guard", ["!has(order.refunded)", "!('refunded' in order)", "[order].all(o, !has(o.refunded))"]
)
def test_a_write_makes_its_object_stale(desk_with, shop, guard):
    gate = gate_with(desk_with, shop, guard, learn={})
    assert [gate.call("refund", refund_of()).outcome for _ in range(2)] == ["done", "refused"]


def test_without_fetch_the_last_known_value_is_used_until_a_write_makes_it_stale(desk_with, shop, clock):
    content = with_rule("args.amount <= paid", learn={}, repeatable=True)
    content["types"]["ORDER"] = {"key": "order_id"}
    gate = desk_with(content).gate(shop.tools)
    gate.call("get_order", {"order_id": "#W23"})
    clock.advance(86400)
    assert gate.call("refund", refund_of()).ok
    assert "call get_order again first" in gate.call("refund", refund_of()).text
    assert shop.look_ups == ["#W23"]
    gate.call("get_order", {"order_id": "#W23"})
    assert gate.call("refund", refund_of()).ok


ACCOUNTS = {
    "types": {"ACCOUNT": {"key": "id"}},
    "tools": {
        "look": {"reads": True, "learn": {"$": "ACCOUNT"}},
        "spend": {
            "ids": {"$.id": "ACCOUNT"},
            "learn": {"$": "ACCOUNT"},
            "rules": {
                "covered": {"if": "get('ACCOUNT', args.id).balance >= args.amount", "else": "Too much."}
            },
        },
    },
}


@pytest.mark.parametrize("meanwhile", ["look", "spend"])
def test_a_slow_result_does_not_overwrite_a_later_one(desk_with, meanwhile):
    desk = desk_with(ACCOUNTS)
    quick = desk.gate({"look": lambda id: {"balance": 0}, "spend": lambda id, amount: {"balance": 0}})
    desk.gate({"look": lambda id: {"balance": 100}}).call("look", {"id": "a"})

    def slow_look(id):
        quick.call(meanwhile, {"id": "a"} | ({"amount": 100} if meanwhile == "spend" else {}))
        return {"balance": 100}

    desk.gate({"look": slow_look}).call("look", {"id": "a"})
    assert desk.status("ACCOUNT#a").fields["balance"] == 0


def test_a_read_during_a_write_does_not_undo_its_result(desk_with):
    def spend(id, amount):
        gate.call("look", {"id": id})
        return {"balance": 0}

    gate = desk_with(ACCOUNTS).gate({"look": lambda id: {"balance": 100}, "spend": spend})
    gate.call("look", {"id": "a"})
    assert [gate.call("spend", {"id": "a", "amount": 100}).outcome for _ in range(2)] == ["done", "refused"]


def test_parallel_calls_cannot_both_pass_a_limit(desk_with):
    content = ACCOUNTS | {"types": {"ACCOUNT": {"key": "id", "fetch": "look"}}}
    content["tools"] = ACCOUNTS["tools"] | {"spend": ACCOUNTS["tools"]["spend"] | {"repeatable": True}}
    desk, account, together = desk_with(content), {"balance": 100}, threading.Barrier(8)

    def spend(id, amount):
        before = account["balance"]
        threading.Event().wait(0.005)
        account["balance"] = before - amount
        return "Paid."

    def conversation(n):
        gate = desk.gate({"look": lambda id: dict(account), "spend": spend}, thread=f"t{n}")
        together.wait()
        return gate.call("spend", {"id": "a", "amount": 30}).code

    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(conversation, range(8)))
    assert (codes.count(None), codes.count("rule"), account["balance"]) == (3, 5, 10)


def test_a_running_write_counts_in_calls(desk_with):
    desk = desk_with({"tools": {"mail": {"rules": {"one": {"if": "size(calls) == 0", "else": "One only."}}}}})
    gate = desk.gate({"mail": lambda to: gate.call("mail", {"to": "b"}).code})
    assert gate.call("mail", {"to": "a"}).value == "rule"


def test_a_write_gives_up_waiting_for_one_that_does_not_end(desk_with):
    desk = desk_with({"tools": {"mail": {}}, "config": {"tools": {"patience": "20ms"}}})
    gate = desk.gate({"mail": lambda: gate.call("mail", key="inner").code})
    assert gate.call("mail").value == "busy"


@pytest.mark.parametrize(
    ("unlisted", "answer"), [("approve", "approval"), ("refuse", "unlisted"), ("pass", None)]
)
def test_a_tool_without_an_entry_follows_the_config(desk_with, unlisted, answer):
    gate = desk_with({"config": {"tools": {"unlisted": unlisted}}}).gate({"wipe": lambda: "gone"})
    assert gate.call("wipe").code == answer
    assert gate.call("invented").code == "bad_arguments"


def test_observe_holds_nothing_withholds_nothing_and_repeats_nothing(desk_with, shop):
    desk = desk_with(environment(lambda it: it["config"]["tools"].update(mode="observe")))
    gate = desk.gate(shop.tools, thread="t", principal="mia")
    results = [
        gate.call("get_order", {"order_id": "#W77"}),
        gate.call("refund", refund_of(200), key="k"),
        gate.call("refund", refund_of(200), key="k"),
        gate.call("refund", refund_of(order_id="#W25", card_id="c0")),
    ]
    assert all(result.ok and result.value for result in results) and len(shop.refunds) == 3
    assert [result.would.code for result in results] == ["unknown", "approval", "rule", "unknown"]
    assert desk.pending().pending == []
    assert any(
        "would be refused. Refused: It was refunded before." in entry.text for entry in desk.log().entries
    )


def test_a_rule_cannot_tell_a_key_from_its_digits(desk_with):
    once = {
        "if": "!calls.exists(c, c.tool == 'spend' && c.args.id == args.id) && args.id == 7",
        "else": "Once.",
    }
    desk = desk_with(
        ACCOUNTS
        | {"tools": ACCOUNTS["tools"] | {"spend": {"ids": {"$.id": "ACCOUNT"}, "rules": {"r": once}}}}
    )
    gate = desk.gate({"look": lambda: {"id": 7}, "spend": lambda id: id})
    gate.call("look")
    assert gate.call("spend", {"id": "7"}).value == "7" and gate.call("spend", {"id": 7}).code == "rule"


def test_a_rules_text_shows_nothing_that_the_thread_may_not_read(desk_with, shop):
    def refusal(other):
        lets = {"other": f"get('ORDER', '{other}')"}
        return (
            gate_with(desk_with, shop, "other.user_id == ''", "It is {other.user_id}'s.", let=lets)
            .call("refund", refund_of())
            .text
        )

    assert refusal("#W25") == "Refused: It is mia's."
    assert refusal("#W77") == refusal("#W78") == "Refused: It is (not known)'s."


def test_in_observe_mode_a_guarded_function_raises_as_before(desk_with):
    (divide,) = (
        desk_with({"config": {"tools": {"mode": "observe"}}}).gate({"divide": lambda: 1 / 0}).tools.values()
    )
    with pytest.raises(ZeroDivisionError):
        divide()
