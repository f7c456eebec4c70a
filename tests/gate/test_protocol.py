"""The protocol's steps, taken by an adapter that is careless or lies, and by separate processes."""

import base64
import typing

import pytest

from htsm.core.calls.states import MOVES
from htsm.core.records import CallState
from htsm.runtime.clock import SystemClock
from tests.gate.remote import take, take_elsewhere
from tests.gate.shop import open_desk

RULES = {
    "types": {"ORDER": {"key": "id", "fetch": "look", "fresh": "30s"}},
    "tools": {
        "look": {"reads": True, "learn": {"$": "ORDER"}},
        "note": {},
        "pay": {
            "ids": {"$.id": "ORDER"},
            "rules": {
                "open": {"if": "get('ORDER', args.id).open", "else": "Closed."},
                "once": {"if": "size(writes('ORDER', args.id)) == 0", "else": "Paid before."},
            },
        },
    },
}
PAY = {"thread": "t", "tool": "pay", "args": {"id": "W1", "amount": 5}}
NOTE = {"thread": "t", "tool": "note", "args": {"text": "hello"}}
OPEN = [{"args": {"id": "W1"}, "reply": {"ending": "returned", "result": {"id": "W1", "open": True}}}]
PAID, REJECTED = {"ending": "returned", "result": "Paid."}, {"ending": "rejected", "result": "No."}


@pytest.fixture
def desk(desk_with):
    return desk_with(RULES)


def begun(desk, lease=60, take=take):
    step = take(desk, "begin", PAY, lease=lease)
    if step["next"] == "look_up":
        assert step["look_ups"] == [{"tool": "look", "key": "W1"}]
        step = take(desk, "begin", PAY, lease=lease, ticket=step["ticket"], found=OPEN)
    return step


def waiting(desk):
    return [row.kind for row in desk.pending().pending]


def test_each_step_can_be_taken_by_another_process(tmp_path):
    with open_desk(tmp_path / "desk", RULES, SystemClock()) as desk:
        ticket = begun(desk, 600, take_elsewhere)["ticket"]
        assert waiting(desk) == [] and take_elsewhere(desk, "begin", PAY, lease=60)["next"] == "wait"
        other = take_elsewhere(desk, "finish", PAY | {"thread": "u"}, ticket=ticket, reply=REJECTED)
        assert other == {"error": "bad_ticket"}
        assert take_elsewhere(desk, "finish", PAY, ticket=ticket, reply=PAID)["verdict"] == {
            "outcome": "done"
        }
        assert take_elsewhere(desk, "finish", PAY, ticket=ticket, reply=REJECTED)["next"] == "repeat"
        assert begun(desk)["verdict"]["rules"] == ["once"]


@pytest.mark.parametrize("first", ["returned", "crashed", "error", "rejected"])
@pytest.mark.parametrize("second", ["returned", "crashed", "rejected", "not_begun", "deferred"])
def test_finishing_twice_changes_nothing(desk, first, second):
    ticket = begun(desk)["ticket"]
    outcome = take(desk, "finish", PAY, ticket=ticket, reply={"ending": first, "result": "First."})[
        "verdict"
    ]["outcome"]
    before = desk.log().entries
    again = take(desk, "finish", PAY, ticket=ticket, reply={"ending": second, "result": "Second."})
    assert (
        desk.log().entries == before and again["verdict"]["outcome"] == outcome and "Second" not in str(again)
    )


def test_a_read_that_is_finished_twice_is_stored_once(desk):
    look = {"thread": "t", "tool": "look", "args": {"id": "W1"}}
    ticket = take(desk, "begin", look, lease=60)["ticket"]
    take(desk, "finish", look, ticket=ticket, reply=OPEN[0]["reply"])
    before = desk.log().entries
    take(
        desk,
        "finish",
        look,
        ticket=ticket,
        reply={"ending": "returned", "result": {"id": "W1", "open": False}},
    )
    assert desk.log().entries == before and begun(desk)["next"] == "run"


@pytest.mark.parametrize("change", [{"thread": "u"}, {"tool": "note"}, {"args": {"id": "W1", "amount": 6}}])
def test_a_ticket_is_bound_to_its_thread_tool_and_arguments(desk, change):
    assert take(desk, "finish", PAY | change, ticket=begun(desk)["ticket"], reply=REJECTED) == {
        "error": "bad_ticket"
    }


def test_a_ticket_cannot_be_made_up_changed_or_used_for_another_step(desk, desk_with):
    asking = take(desk, "begin", PAY, lease=60)["ticket"]
    changed = base64.urlsafe_b64encode(base64.urlsafe_b64decode(asking).replace(b"W1", b"W2")).decode()
    foreign = take(desk_with(RULES), "begin", PAY, lease=60)["ticket"]
    for ticket in (changed, foreign, "é", "AAAA"):
        assert take(desk, "begin", PAY, lease=60, ticket=ticket, found=OPEN) == {"error": "bad_ticket"}
    assert take(desk, "begin", PAY, lease=60, ticket=asking) == {"error": "bad_ticket"}
    assert take(desk, "finish", PAY, ticket=asking, reply=PAID) == {"error": "bad_ticket"}
    assert take(desk, "begin", PAY, lease=60, ticket=begun(desk)["ticket"]) == {"error": "bad_ticket"}


def test_an_old_ticket_does_not_make_a_field_fresh(desk, clock):
    asking = take(desk, "begin", PAY, lease=60)["ticket"]
    clock.advance(3600)
    assert take(desk, "begin", PAY, lease=60, ticket=asking, found=OPEN)["next"] == "look_up"


@pytest.mark.parametrize(("reply", "then"), [(PAID, "answer"), (REJECTED, "run")])
def test_when_a_lease_ends_the_outcome_is_unknown_until_a_late_result_settles_it(desk, clock, reply, then):
    ticket = begun(desk)["ticket"]
    clock.advance(59)
    assert waiting(desk) == []
    clock.advance(2)
    assert waiting(desk) == ["outcome"] and begun(desk)["verdict"]["code"] == "outcome_unknown"
    take(desk, "finish", PAY, ticket=ticket, reply=reply)
    assert waiting(desk) == [] and begun(desk)["next"] == then


def test_a_late_result_outweighs_an_operator_who_found_nothing(desk, clock):
    ticket = begun(desk)["ticket"]
    clock.advance(61)
    desk.resolve(desk.pending().pending[0].n, "failed")
    take(desk, "finish", PAY, ticket=ticket, reply=PAID)
    assert begun(desk)["verdict"]["rules"] == ["once"] and "its result has come" in desk.inbox().text


def test_a_write_that_the_operator_found_done_is_not_undone(desk, clock):
    ticket = begun(desk)["ticket"]
    clock.advance(61)
    desk.resolve(desk.pending().pending[0].n, "happened")
    take(desk, "finish", PAY, ticket=ticket, reply=REJECTED)
    assert begun(desk)["verdict"]["rules"] == ["once"]


def test_a_write_whose_caller_gave_up_cannot_be_resolved_while_it_may_be_running(desk, clock):
    ticket = take(desk, "begin", NOTE, lease=60)["ticket"]
    n = take(desk, "give_up", NOTE, ticket=ticket, why="too slow")["verdict"]["n"]
    assert desk.resolve(n, "failed").code == "still_running"
    clock.advance(61)
    assert waiting(desk) == ["outcome"] and desk.resolve(n, "failed").ok


def test_the_table_has_every_state_and_no_way_out_of_done():
    assert set(MOVES) == set(typing.get_args(CallState)) and MOVES["done"] == {}
    assert {state for moves in MOVES.values() for state in moves.values()} == set(MOVES) - {"running"}
