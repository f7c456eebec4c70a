"""What machines make of each other's mail, whichever way it travels."""

import pytest

from tests.mesh.support import A, B, C, mail, waiting
from tests.support import reads_all

TASK = {
    "fields": {"title": "string", "hours": "number"},
    "initial": "OPEN",
    "transitions": [
        {"on": "FINISH", "from": "OPEN", "to": "DONE", "by": [B], "if": "self.hours <= 8"},
        {"on": "ESCALATE", "from": "OPEN", "to": "URGENT", "approval": True},
        {"on": "CANCEL", "from": "OPEN", "to": "CANCELLED", "by": ["trusted"]},
    ],
}


@pytest.fixture
def pair(world):
    a = world.add(world.left, A, types={"TASK": TASK}, config={"trusted": [B]})
    b = world.add(world.right, B)
    a.route(B)
    b.route(A)
    return a, b


def told_task(world, a, hours=2):
    task = a.mint("NEW_TASK", {"title": "Call back", "hours": hours}, new=True).id
    assert a.send(B, "NOTIFY", f"Please see to {task}.").ok
    world.run_until_quiet()
    return task


def test_b_acts_on_a_minted_task_by_its_id_alone_and_learns_the_result(world, pair):
    a, b = pair
    task = told_task(world, a)
    assert b.status(task).owner == A
    sent = b.send(task, "FINISH")
    world.run_until_quiet()
    assert a.status(task).fields["status"] == "DONE"
    assert (b.status(task).memory, b.status(task).fields["status"]) == ("cache", "DONE")
    assert mail(b)[-1].reply_to == sent.message
    assert waiting(a) == waiting(b) == []


def test_the_owners_rules_decide_and_the_refusal_comes_back(world, pair):
    a, b = pair
    task = told_task(world, a, hours=9)
    sent = b.send(task, "FINISH")
    world.run_until_quiet()
    assert a.status(task).fields["status"] == "OPEN"
    assert "status" not in b.status(task).fields
    assert (mail(b)[-1].notice, mail(b)[-1].reply_to) == (True, sent.message)


def test_an_approval_at_the_owner_reaches_the_machine_that_asked(world, pair):
    a, b = pair
    task = told_task(world, a)
    b.send(task, "ESCALATE")
    world.run_until_quiet()
    assert "held" in mail(b)[-1].actions
    assert a.approve(a.pending().pending[0].n).ok
    world.run_until_quiet()
    assert b.status(task).fields["status"] == "URGENT"


def test_a_query_for_a_real_id_resolves_the_pointer_and_releases_held_work(world, pair):
    a, b = pair
    task = a.mint("NEW_TASK", {"hours": 1}).id
    assert b.send(task, "FINISH").outcome == "held"
    assert b.send(A, f"QUERY {task}").ok
    world.run_until_quiet()
    assert b.pending().pending == []
    assert a.status(task).fields["status"] == b.status(task).fields["status"] == "DONE"


def test_a_query_for_an_invented_id_ends_the_hold_and_tells_the_author(world, pair):
    a, b = pair
    model = b.acting("model")
    assert model.send("TASK#madeup", "FINISH").outcome == "held"
    assert model.send(A, "QUERY TASK#madeup").ok
    world.run_until_quiet()
    assert b.pending().pending == []
    assert any("TASK#madeup does not exist" in row.narrative for row in model.inbox().mail)
    assert not b.status("TASK#madeup").ok
    assert not a.status("TASK#madeup").ok


def test_a_returned_query_says_nothing_about_the_id(world, pair):
    _, b = pair
    b.route("MACHINE#gone")
    b.send("TASK#perhaps", "FINISH")
    b.send("MACHINE#gone", "QUERY TASK#perhaps")
    world.run_until_quiet(return_after=0)
    assert "undeliverable" in mail(b)[-1].actions
    assert [row.waits_for for row in b.pending().pending] == ["TASK#perhaps"]


def test_a_models_mail_gains_no_trust_from_its_machine(world, pair):
    a, b = pair
    task = told_task(world, a)
    for verb in ("CANCEL", "FINISH"):
        assert b.acting("model").send(task, verb).ok
    world.run_until_quiet()
    assert a.status(task).fields["status"] == "OPEN"
    b.send(task, "CANCEL")
    world.run_until_quiet()
    assert a.status(task).fields["status"] == "CANCELLED"


@reads_all
def test_a_models_mail_gains_no_trust_by_being_forwarded(world):
    a = world.add(world.left, A, types={"TASK": TASK}, inventory={"TASK#t": {}}, config={"trusted": [B]})
    forward = {"on": "RELAY", "send": [{"to": A, "action": "CANCEL TASK#t"}]}
    b = world.add(world.right, B, reactions=[forward])
    c = world.add(world.left, C)
    b.route("TASK#t")
    c.route(B)
    c.acting("model").send(B, "RELAY")
    world.run_until_quiet()
    assert (mail(a)[-1].outcome, a.status("TASK#t").fields["status"]) == ("refused", "OPEN")
    c.send(B, "RELAY")
    world.run_until_quiet()
    assert a.status("TASK#t").fields["status"] == "CANCELLED"


@reads_all
def test_a_second_claim_to_own_an_id_is_refused_and_mail_keeps_to_the_first(world):
    seeded = {"inventory": {"TASK#t": {}}}
    a, c = world.add(world.left, A, **seeded), world.add(world.left, C, **seeded)
    b = world.add(world.right, B)
    for claimant in (a, c):
        claimant.route(B)
        claimant.send(B, "NOTIFY", "TASK#t is mine.")
        world.run_until_quiet()
    b.send("TASK#t", "UPDATE : seen = true")
    world.run_until_quiet()
    assert "second_owner" in mail(c)[-1].actions
    assert (a.status("TASK#t").fields, c.status("TASK#t").fields) == ({"seen": True}, {})


def test_a_ring_of_three_stops_at_the_hop_limit_with_one_record_of_the_chain(world):
    def member(side, id, following):
        rule = {"on": "PASS", "send": [{"to": following, "action": "PASS"}]}
        return world.add(side, id, reactions=[rule], config={"hop_limit": 12})

    ring = [member(world.left, A, B), member(world.right, B, C), member(world.left, C, A)]
    ring[0].route(B)
    ring[0].send(B, "PASS")
    world.run_until_quiet()
    stops = [entry for each in ring for entry in each.log(limit=500).entries if entry.code == "hop_limit"]
    assert len(stops) == 1
    assert f"{A} → {B} → {C}" in stops[0].text
    assert sum("PASS" in row.actions for each in ring for row in mail(each) if not row.notice) == 13
