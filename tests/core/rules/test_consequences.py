"""A transition and its consequences stand or fall together, and what cannot be done yet waits in /pending."""

import random

import pytest

from htsm.api.actor import context_of
from tests.admin import story
from tests.support import drop, message, outgoing, reads_all, receive

BIG = "x" * 600_000
PAY = {"to": "{self.payee}", "action": "PAY {self.id}", "fields": {"a": "{self.note}", "b": "{self.note}"}}


def desk_with(*bill, **config):
    """An order is APPROVED by a verb, a timer or a reaction, and two steps further on it is paid."""
    approve = {"from": "OPEN", "to": "APPROVED", "do": [{"action": "BILL {self.id}"}]}
    transitions = [
        {"on": "APPROVE", **approve},
        {"on": "ASK", "approval": True, **approve},
        {"after": "9h", **approve},
        *(bill or [{"on": "BILL", "if": "self.funded", "by": ["rule"], "send": [PAY]}]),
        {"on": "MEND", "sets": ["funded", "note"]},
    ]
    return {
        "routes": {"BANK#b": "outbox/bank"},
        "types": {"ORDER": {"initial": "OPEN", "transitions": transitions}},
        "reactions": [{"on": "WANT", "do": [{"action": "APPROVE {action.order}"}]}],
        "config": config,
    }


def order(desk, **fields):
    return desk.mint("NEW_ORDER", {"payee": "BANK#b", "funded": True, "note": ""} | fields, new=True).id


def state(desk, id):
    return desk.status(id).fields["status"]


def paid(desk):
    return [sent.actions[0].target for sent in outgoing(desk, "outbox/bank")]


@pytest.mark.parametrize("seed", range(10))
def test_an_approved_order_is_paid_once_or_named_in_pending(make_machine, clock, seed):
    desk, chance, ids = make_machine(desk_with(hold_ttl="20h")), random.Random(seed), []
    flaws = [
        {},
        {},
        {"note": BIG},
        {"funded": False},
        {"funded": "?"},
        {"payee": "THE_BANK"},
        {"payee": "\n"},
    ]
    trail = ", ".join(f"HOP#{n:056}" for n in range(1050))
    headers = [{}, {"hops": 31}, {"hops": 32}, {"hops": 1, "trail": f"[{trail}]"}]
    steps = [
        lambda id: desk.acting("model").do(id, "APPROVE"),
        lambda id: desk.approve(desk.do(id, "ASK").n or 0),
        lambda id: receive(desk, "CUSTOMER#ann", f"APPROVE {id}", **chance.choice(headers)),
        lambda id: receive(
            desk, "CUSTOMER#ann", f"WANT CUSTOMER#ann : order = {id}", **chance.choice(headers)
        ),
        lambda id: receive(desk, "CUSTOMER#ann", f"MEND {id} : funded = true"),
        lambda id: desk.retry(chance.randint(1, 9)),
        lambda id: clock.advance("5h"),
    ]
    for _ in range(25):
        ids.append(order(desk, **chance.choice(flaws)))
        chance.choice(steps)(chance.choice(ids[-3:]))
        desk.tick()
    summaries, sent = [row.summary for row in desk.pending().pending], paid(desk)
    waiting = " ".join(each for each in summaries if each.startswith(("BILL", "send")))
    for id in ids:
        approved = state(desk, id) == "APPROVED"
        assert sent.count(id) == (approved and id not in waiting), id
    assert sent and waiting and story.differences(desk) == []


@reads_all
def test_what_can_never_be_sent_refuses_the_action_that_began_it(make_machine):
    desk = make_machine(desk_with())
    id = order(desk, note=BIG)
    assert (desk.do(id, "APPROVE", key="k").code, state(desk, id)) == ("bad_message", "OPEN")
    assert receive(desk, "CUSTOMER#ann", f"APPROVE {id}", id="m1").outcome == "refused"
    assert (outgoing(desk)[-1].reply_to, desk.pending().pending) == ("m1", [])
    desk.do(id, "MEND", {"note": ""})
    assert (desk.do(id, "APPROVE", key="k").ok, paid(desk)) == (True, [id])


def test_a_step_that_cannot_be_done_now_waits_for_good_and_can_be_retried(make_machine, clock):
    desk = make_machine(desk_with())
    id = order(desk, funded=False)
    assert desk.do(id, "APPROVE").ok
    clock.advance("100d")
    desk.tick()
    (row,) = desk.pending().pending
    assert (row.kind, row.summary, desk.retry(row.n).code) == ("stalled", f"BILL {id}", "guard")
    desk.do(id, "MEND", {"funded": True})
    assert (desk.retry(row.n).ok, paid(desk), desk.pending().pending) == (True, [id], [])


def test_a_timer_that_cannot_go_ahead_waits_until_its_object_is_mended(make_machine, clock):
    desk = make_machine(desk_with())
    id = order(desk, note=BIG)
    clock.advance("10h")
    desk.tick()
    assert (state(desk, id), id in desk.pending().pending[0].summary) == ("OPEN", True)
    desk.do(id, "MEND", {"note": ""})
    assert (state(desk, id), paid(desk), desk.pending().pending) == ("APPROVED", [id], [])


@reads_all
def test_touching_an_object_does_not_cancel_its_rules_request_for_approval(make_machine):
    desk = make_machine(desk_with({"on": "BILL", "approval": True, "send": [PAY]}))
    id = order(desk)
    desk.do(id, "APPROVE")
    receive(desk, "CUSTOMER#eve", f"MEND {id} : note = changed")
    assert desk.approve(1).code == "not_pending"
    assert "changed" in desk.pending().pending[0].detail
    assert (desk.approve(2).ok, paid(desk)) == (True, [id])


def test_many_independent_actions_share_no_budget(make_machine):
    step = {"on": "BILL", "do": [{"action": "WIRE {self.id}"}]}
    desk = make_machine(desk_with(step, {"on": "WIRE", "send": [PAY]}, cascade_limit=3))
    ids = [order(desk) for _ in range(40)]
    receive(desk, "ENVIRONMENT", *(f"APPROVE {id}" for id in ids[:20]))
    for id in ids[20:]:
        desk.do(id, "APPROVE", {"with": "NOTE#n"})
    desk.mint("NOTE#n")
    assert paid(desk) == ids


@reads_all
def test_senders_who_use_one_id_share_no_budget(make_machine):
    desk = make_machine(desk_with(cascade_limit=3))
    ids = [order(desk) for _ in range(10)]
    for n, id in enumerate(ids):
        header = {"hops": 2, "cause": 1, "trail": f'["CUSTOMER#c{n}", "{desk.id}"]'}
        drop(desk.home, message("MACHINE#front", f"APPROVE {id}", **header))
    desk.tick()
    assert paid(desk) == ids


def test_a_long_chain_that_is_no_loop_waits_at_the_budget_and_goes_on(make_machine):
    seeds = {f"LINK#{n}": {"next": f"LINK#{n + 1}"} for n in range(8)} | {"LINK#8": {}}
    pull = {"on": "PULL", "to": "DOWN"}
    rules = [pull | {"if": "has(self.next)", "do": [{"action": "PULL {self.next}"}]}, pull]
    types = {"LINK": {"initial": "UP", "transitions": rules}}
    desk = make_machine({"inventory": seeds, "types": types, "config": {"cascade_limit": 4}})
    desk.do("LINK#0", "PULL")
    assert desk.pending().pending[0].summary == "PULL LINK#6 (for LINK#5)"
    assert (desk.retry(1).ok, state(desk, "LINK#8")) == (True, "DOWN")


def test_the_step_at_which_a_loop_is_cut_off_waits_for_the_operator(make_machine):
    desk = make_machine(desk_with({"on": "BILL", "do": [{"action": "BILL {self.id}"}]}, cascade_limit=5))
    id = order(desk)
    desk.do(id, "APPROVE")
    (row,) = desk.pending().pending
    assert (row.kind, row.summary, "cascade_limit" in row.detail) == ("stalled", f"BILL {id}", True)
    assert desk.deny(row.n) and desk.pending().pending == []


def test_a_message_full_of_loops_is_stopped_long_before_each_has_spent_its_budget(make_machine):
    desk = make_machine(desk_with({"on": "BILL", "do": [{"action": "BILL {self.id}"}]}, cascade_limit=50))
    ids = [order(desk) for _ in range(100)]
    receive(desk, "ENVIRONMENT", *(f"APPROVE {id}" for id in ids))
    assert context_of(desk).runtime.head < 100 * 50 / 4


@pytest.mark.parametrize("given_up", [False, True])
@reads_all
def test_a_model_is_told_when_the_handler_for_its_action_has_failed_for_good(make_machine, given_up):
    desk = make_machine(desk_with(handler_attempts=2 if given_up else 1))
    desk.on("BILL", name="wire")(lambda event: 1 / 0)
    model, id = desk.acting("model", "chat"), order(desk)
    model.do(id, "APPROVE")
    desk.tick(patience=None)
    if given_up:
        assert model.inbox().mail == []
        desk.deny(1)
    (told,) = model.inbox().mail
    assert f"handler for BILL {id}" in told.narrative
