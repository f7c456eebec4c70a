"""Budgets, rates and lockouts."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import ToolError
from htsm.cli import main
from htsm.environment.inspection import inspect_environment
from tests.gate.shop import write_environment

DAILY = {"tools": ["credit"], "sum": "args.amount", "per": "args.customer", "within": "24h", "max": 100}


def rules(**limit):
    tools = {"credit": {"repeatable": True}, "gift": {}, "check": {"reads": True}}
    return {"tools": tools, "limits": {"daily": {k: v for k, v in (DAILY | limit).items() if v is not None}}}


class Bank:
    def __init__(self):
        self.paid = []

    def credit(self, customer: str, amount, how: str = "ok"):
        if how == "rejected":
            raise ToolError("The card is closed.")
        self.paid.append(amount)
        if how == "crash":
            raise RuntimeError
        return {"error": "odd"} if how == "odd" else "Paid."

    def check(self, customer: str, code: str = "right"):
        return "Fine." if code == "right" else "Error: wrong code"

    def gate(self, desk, thread="t", **more):
        return desk.gate(
            {"credit": self.credit, "gift": self.credit, "check": self.check}, thread=thread, **more
        )


@pytest.fixture
def bank():
    return Bank()


def pay(gate, amount, customer="mia", tool="credit", **more):
    return gate.call(tool, {"customer": customer, "amount": amount} | more)


def used(desk, per="mia"):
    return desk.limits("daily", per=per).limits[0].used


def edit(desk, environment):
    write_environment(desk.home, environment)
    desk.tick()


def test_a_budget_counts_across_threads_and_lapses_with_its_window(desk_with, bank, clock):
    desk = desk_with(rules(**{"else": "Only {left} more. Try again in {wait}."}))
    assert pay(bank.gate(desk, "a"), 60).ok
    clock.advance("3h")
    assert pay(bank.gate(desk, "b"), 30, " MIA").ok and pay(bank.gate(desk), 100, "bob").ok
    over = pay(bank.gate(desk), 20)
    assert (over.code, over.rules) == ("limit", ["daily"])
    assert over.text == "Refused: Only 10 more. Try again in 21h."
    row = desk.limits(per="mia").limits[0]
    assert (row.used, row.max, row.left, row.frees_in) == (90, 100, 10, 21 * 3600)
    clock.advance("21h")
    assert pay(bank.gate(desk), 70).ok and not pay(bank.gate(desk), 1).ok


def test_cents_add_up_exactly(desk_with, bank):
    gate = bank.gate(desk_with(rules(max=0.3)))
    assert [pay(gate, each).ok for each in (0.1, 0.2, 1e-15)] == [True, True, False]


@pytest.mark.parametrize("amount", [-5, "5", None, True, [1]], ids=repr)
def test_an_amount_that_is_negative_or_no_number_is_refused_even_where_it_could_be_approved(
    desk_with, bank, amount
):
    assert pay(bank.gate(desk_with(rules(over="approve"))), amount).code == "limit" and not bank.paid


def test_a_share_is_given_back_only_if_the_write_is_known_not_to_have_happened(desk_with, bank):
    desk = desk_with(rules(per=None))
    gate = bank.gate(desk)
    assert pay(gate, 90, how="rejected").code == "tool_error" and desk.limits().limits[0].used == 0
    unknown = pay(gate, 60, how="crash")
    gate = bank.gate(desk, thread="another")
    assert pay(gate, 40, "bob").ok and pay(gate, 1, "bob").code == "limit"
    desk.resolve(unknown.n, "failed")
    assert desk.limits().limits[0].used == 40 and pay(gate, 60, "eve").ok


def test_an_unexplained_error_that_stands_in_a_limits_way_is_put_to_the_operator(desk_with, bank):
    desk = desk_with(rules())
    gate = bank.gate(desk)
    pay(gate, 80, how="odd")
    assert pay(gate, 101).code == "limit" and not desk.pending().pending
    assert pay(gate, 30).code == "limit" and [row.kind for row in desk.pending().pending] == ["outcome"]


def test_the_second_run_of_an_idempotent_write_takes_the_first_ones_share(desk_with):
    environment, endings = rules(), [TimeoutError(), None]
    environment["tools"]["credit"] = {"idempotent": True}

    def credit(customer, amount):
        if error := endings.pop(0):
            raise error

    desk = desk_with(environment)
    gate = desk.gate([credit], thread="t")
    assert [pay(gate, 80).outcome for _ in range(2)] == ["failed", "done"] and used(desk) == 80


def test_a_lockout_counts_refused_and_failed_attempts_and_tells_the_true_wait(desk_with, bank, clock):
    desk = desk_with(rules(tools=["ch*"], sum=None, attempts=True, within="15m", max=3))
    gate = bank.gate(desk)
    for args in ({"code": "a"}, {"code": "b"}, {"nonsense": 1}):
        assert not gate.call("check", {"customer": "mia"} | args).ok
        clock.advance("1m")
    assert gate.call("check", {"customer": "mia"}).text.endswith("Try again in 13m.")
    clock.advance("13m")
    assert gate.call("check", {"customer": "mia"}).ok


def test_a_read_that_fails_uses_nothing(desk_with, bank):
    gate = bank.gate(desk_with(rules(tools=["check"], sum=None, max=1)))
    codes = [gate.call("check", {"customer": "mia", "code": code}).code for code in ("a", "right", "right")]
    assert codes == ["tool_error", None, "limit"]


def test_the_most_may_depend_on_the_hosts_context(desk_with, bank):
    desk = desk_with(rules(max="context.tier == 'senior' ? 500 : 100"))
    assert not pay(bank.gate(desk, context={"tier": "junior"}), 200).ok
    assert "could not be checked" in pay(bank.gate(desk), 1).text
    assert pay(bank.gate(desk, context={"tier": "senior"}), 200).ok and desk.limits().limits[0].left == 300


def test_an_approval_covers_only_the_limits_that_it_was_asked_for(desk_with, bank):
    environment = rules(over="approve")
    environment["tools"]["credit"] = {"approval": "args.amount == 60"}
    desk = desk_with(environment)
    gate = bank.gate(desk)
    desk.approve(pay(gate, 60).n)
    assert pay(gate, 50).ok
    again = pay(gate, 60)
    assert again.code == "approval" and "50 of 100 is used for mia" in desk.pending().pending[0].detail
    desk.approve(again.n)
    assert pay(gate, 60).ok and used(desk) == 110


def test_setting_the_clock_back_frees_nothing(desk_with, bank, clock):
    gate = bank.gate(desk_with(rules()))
    assert pay(gate, 50).ok
    clock._now -= 10 * 86400
    assert [pay(gate, 50).ok, pay(gate, 1).ok] == [True, False]
    clock._now += 10 * 86400
    assert not pay(gate, 1).ok


def test_a_prune_and_an_edit_of_the_most_keep_the_count(desk_with, bank, clock):
    desk = desk_with(rules(tools=["check"], sum=None, within=None, max=2))
    assert all(bank.gate(desk).call("check", {"customer": "mia"}).ok for _ in range(2))
    clock.advance("1h")
    desk.close()
    assert main(["prune", "--home", str(desk.home), "--before", "2100-01-01"]) == 0
    desk = type(desk).open(desk.home, clock=clock)
    edit(desk, rules(tools=["check", "gift"], sum=None, within="7d", max=3))
    assert [bank.gate(desk).call("check", {"customer": "mia"}).ok for _ in range(2)] == [True, False]
    desk.close()


def test_a_new_limit_starts_from_the_stored_calls(desk_with, bank):
    desk = desk_with({"tools": rules()["tools"]})
    gate = bank.gate(desk)
    pay(gate, 30), pay(gate, 5, tool="gift"), pay(gate, 9, how="rejected"), pay(gate, "many")
    edit(desk, rules())
    assert used(desk) == 30 and "leaves out 1 earlier" in desk.inbox().text
    edit(desk, rules(tools=["credit", "gift"]))
    assert used(desk) == 35
    edit(desk, rules(tools=["gift"], sum=None))
    assert used(desk) == 1


def test_an_observed_limit_or_rule_stops_nothing_while_the_others_are_enforced(desk_with, bank):
    environment = rules(mode="observe")
    environment["tools"]["credit"]["rules"] = {
        "small": {"if": "args.amount < 50", "else": "Too much.", "mode": "observe"},
        "sane": {"if": "args.amount < 1000", "else": "Far too much."},
    }
    desk = desk_with(environment)
    gate = bank.gate(desk)
    assert pay(gate, 10).would is None and pay(gate, 1000).rules == ["sane"]
    result = pay(gate, 200)
    assert result.ok and result.would.rules == ["small", "daily"] and used(desk) == 210
    assert {row.rule: row.would for row in desk.calls().rules} == {"small": 1, "daily": 1, "sane": 0}


def test_a_secret_that_a_limit_is_kept_for_is_not_stored(desk_with, bank):
    environment = rules()
    environment["tools"]["credit"]["secret"] = ["customer"]
    desk = desk_with(environment)
    assert [pay(bank.gate(desk), 60, "4111111111111111").ok for _ in range(2)] == [True, False]
    assert not any(
        b"4111111111111111" in each.read_bytes() for each in desk.home.rglob("*") if each.is_file()
    )


def test_what_is_used_equals_a_plain_sum_through_random_calls_and_endings(desk_with, bank, clock):
    chance, desk, counted = random.Random(7), desk_with(rules(max=400, within="1h")), {}
    for n in range(250):
        clock.advance(chance.randrange(200))
        amount, how = chance.randrange(60), chance.choice(["ok", "ok", "rejected", "crash"])
        before = sum(each for at, each in counted.values() if at > clock.now() - 3600)
        result = pay(bank.gate(desk), amount, how=how, customer="mia" + " " * n)
        if result.code == "outcome_unknown" and "earlier" in result.text:
            continue
        if result.code == "approval":  # It may be a retry.
            desk.deny(result.n)
            continue
        assert (result.code == "limit") == (before + amount > 400)
        if result.ok or result.n:
            counted[result.n or -n] = clock.now(), amount
        for row in desk.pending().pending if chance.random() < 0.2 else ():
            desk.resolve(row.n, "failed")
            del counted[row.n]


SPENDER = """
import sys, htsm
def credit(customer, amount, n):
    print(amount, flush=True)
with htsm.Machine.open(sys.argv[1]) as machine:
    for n in range(40):
        gate = machine.gate([credit], thread=sys.argv[2])
        gate.call("credit", {"customer": "mia", "amount": 3, "n": [n, sys.argv[2]]})
"""


def test_processes_that_race_spend_no_more_than_the_budget(tmp_path):
    write_environment(tmp_path, rules())

    def spend(name):
        done = subprocess.run(
            [sys.executable, "-c", SPENDER, tmp_path, name], capture_output=True, check=True
        )
        return len(done.stdout.split())

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(spend, "abc")) == 33


@pytest.mark.parametrize(
    "change, place, cause",
    [
        ({"tools": ["credti"]}, "tools[0]", 'did you mean "credit"'),
        ({"tools": []}, "tools", "would count nothing"),
        ({"sum": "amount"}, "sum", "amount"),
        ({"per": "marked('x')"}, "per", "no tool marks"),
        ({"within": "a day"}, "within", "not a duration"),
        ({"max": -1}, "max", "negative"),
        ({"else": "{lft}"}, "else", 'did you mean "left"'),
        ({"over": "ask"}, "over", "choose from"),
    ],
)
def test_a_mistake_in_a_limit_is_fatal_and_has_its_line(change, place, cause):
    text = json.dumps(rules(**change), indent=1)
    (problem,) = inspect_environment(text.encode())
    assert problem.fatal and problem.path == f"limits.daily.{place}" and cause in problem.text
    assert problem.line > text[: text.index('"daily"')].count("\n") + 1


@pytest.mark.parametrize("edit", [{}, {"amount": 80}])
def test_leave_to_pass_a_limit_is_void_once_more_of_it_is_used(desk_with, bank, edit):
    desk = desk_with(rules(over="approve"))
    gate = bank.gate(desk)
    desk.approve(pay(gate, 110).n, set=edit)
    assert pay(bank.gate(desk, "other"), 90).ok
    again = pay(gate, 110)
    assert again.code == pay(gate, 110).code == "approval" and bank.paid == [90]
    assert desk.approve(again.n).ok and pay(gate, 110).ok and bank.paid == [90, edit.get("amount", 110)]


def test_an_edit_that_fits_a_limit_runs_though_the_models_own_call_no_longer_would(desk_with, bank):
    environment = rules()
    environment["tools"]["credit"] = {"approval": "args.amount > 50"}
    desk = desk_with(environment)
    desk.approve(pay(gate := bank.gate(desk), 90).n, set={"amount": 60})
    assert pay(gate, 30).ok and pay(gate, 90).ok and bank.paid == [30, 60]


def test_making_its_key_a_secret_keeps_the_count(desk_with, bank):
    desk, environment = desk_with(rules()), rules()
    assert pay(bank.gate(desk), 100).ok
    environment["tools"]["credit"]["secret"] = ["customer"]
    edit(desk, environment)
    assert pay(bank.gate(desk), 1).code == "limit"
