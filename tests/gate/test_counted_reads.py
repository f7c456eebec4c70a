"""A read that has run counts against a rule over `calls`, however it has ended, and before it has."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import ToolError
from htsm.api.actor import context_of
from htsm.gate.protocol import Proposal, Protocol

TRIES = "size(calls.filter(c, c.tool == 'check_pin')) < 3"
MISSES = "size(calls.filter(c, c.tool == 'check_pin' && !c.result.matches)) < 3"
NOT_AFTER = "!calls.exists(c, c.tool == 'check_pin')"
ONLY_AFTER = "calls.exists(c, c.tool == 'check_pin')"


def rules(on_the_read="true", on_the_write="true"):
    return {
        "tools": {
            "check_pin": {"reads": True, "rules": {"it": {"if": on_the_read}}},
            "post": {"rules": {"it": {"if": on_the_write}}},
        }
    }


@pytest.mark.parametrize(
    ("guard", "matches", "runs"), [(TRIES, True, 3), (MISSES, False, 3), (MISSES, True, 8)]
)
def test_reads_side_by_side_are_capped_as_if_they_came_one_by_one(desk_with, guard, matches, runs):
    tried = []

    def check_pin(pin):
        tried.append(pin)
        time.sleep(0.03)
        return {"matches": matches}

    gate = desk_with(rules(guard)).gate([check_pin], thread="t")
    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(lambda pin: gate.call("check_pin", {"pin": pin}).code, range(8)))
    assert (len(tried), codes.count("rule")) == (runs, 8 - runs)


@pytest.mark.parametrize(("guard", "code"), [(NOT_AFTER, "rule"), (ONLY_AFTER, "rule")])
@pytest.mark.parametrize(
    "reply", ["Failed payments\nbob,4242", {"card": "4242", "error": "no funds"}, TimeoutError()], ids=repr
)
def test_a_failed_read_counts_against_a_call_and_never_for_it(desk_with, guard, code, reply):
    def check_pin():
        if isinstance(reply, Exception):
            raise reply
        return reply

    gate = desk_with(rules(on_the_write=guard)).gate({"check_pin": check_pin, "post": list}, thread="t")
    assert [gate.call(name).code for name in ("check_pin", "post")] == ["tool_error", code]


def test_a_read_that_its_author_has_turned_away_does_not_count(desk_with):
    def check_pin():
        raise ToolError("No such card.")

    gate = desk_with(rules(on_the_write=NOT_AFTER)).gate(
        {"check_pin": check_pin, "post": lambda: 1}, thread="t"
    )
    assert [gate.call(name).code for name in ("check_pin", "post")] == ["tool_error", None]


def test_a_write_waits_for_the_read_that_would_stop_it(desk_with):
    begun = threading.Event()
    tools = {"check_pin": lambda: begun.set() or time.sleep(0.1) or "4242", "post": lambda: 1}
    gate = desk_with(rules(on_the_write=NOT_AFTER)).gate(tools, thread="t")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(gate.call, "check_pin")
        begun.wait()
        assert gate.call("post").code == "rule"


@pytest.mark.parametrize(("guard", "code"), [(NOT_AFTER, "rule"), (MISSES, "rule"), (TRIES, None)])
def test_a_read_whose_process_has_died_counts_as_failed(desk_with, clock, guard, code):
    desk = desk_with(rules(on_the_write=guard))
    assert Protocol(context_of(desk).runtime, Proposal("t", "check_pin", {})).begin(60.0).next == "run"
    clock.advance(121)
    assert desk.gate({"post": lambda: 1}, thread="t").call("post").code == code


def test_a_call_does_not_wait_for_the_read_that_it_runs_inside(desk_with):
    tools = {"check_pin": lambda: {"matches": gate.call("post").ok}, "post": lambda: 1}
    gate = desk_with(rules(on_the_write=MISSES)).gate(tools, thread="t")
    assert gate.call("check_pin").value == {"matches": True}


@pytest.mark.parametrize(
    ("test", "secret"),
    [("c.args.pin > 0", "pin"), ("c.args.other == 1", "none"), ("c.result.left > 0", "left")],
)
def test_failed_reads_are_not_left_out_for_what_is_not_known_of_them(desk_with, test, secret):
    content = rules(f"size(calls.filter(c, c.tool == 'check_pin' && {test})) < 3")
    content["tools"]["check_pin"]["secret"] = [secret]
    gate = desk_with(content).gate({"check_pin": lambda pin: {"error": "wrong", "left": 9}}, thread="t")
    assert [gate.call("check_pin", {"pin": pin}).code for pin in (1111, 2222)] == ["tool_error", "rule"]
