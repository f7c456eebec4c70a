import random
import time

import pytest

from htsm import FakeClock, Machine
from tests.core.refunds import DESK, REFUND, refund
from tests.support import drop, message, outgoing, reads_all, receive, write_environment


def state(machine, id):
    return machine.status(id).fields["status"]


def door(*transitions, **more):
    return {"types": {"DOOR": {"initial": "SHUT", "transitions": list(transitions), **more}}}


@pytest.mark.parametrize("amount", [40, 40.0, 100])
def test_a_small_refund_is_approved_by_rule_and_billing_is_told_once(make_machine, amount):
    desk = make_machine(DESK)
    id = refund(desk, amount)
    model = desk.acting("model")
    assert model.do(id, "APPROVE").ok
    again = model.do(id, "APPROVE")
    assert (again.code, again.allowed) == ("no_transition", ["PAY"])
    assert f"{id} is APPROVED; it allows PAY" in again.text
    (told,) = outgoing(desk)
    assert (told.to, told.by, told.actions[0].fields) == ("MACHINE#bill01", None, {"amount": amount})
    assert told.narrative == "Refund for CUSTOMER#ann."


def test_a_large_refund_waits_for_the_operator_who_sees_its_values(make_machine):
    desk = make_machine(DESK)
    id, model = refund(desk, 500), desk.acting("model")
    held = model.do(id, "APPROVE")
    assert (held.outcome, state(desk, id), outgoing(desk)) == ("held", "REQUESTED", [])
    assert "amount = 500" in desk.pending().pending[0].detail
    assert [model.approve(held.n).code, model.deny(held.n).code, model.route("X#y").code] == ["forbidden"] * 3
    assert desk.approve(held.n).ok
    assert (state(desk, id), len(outgoing(desk))) == ("APPROVED", 1)
    assert "approved" in model.inbox().text
    assert desk.approve(held.n).code == "not_pending"


@pytest.mark.parametrize("editor", ["model", "operator"])
def test_raising_the_amount_voids_the_approval(make_machine, editor):
    desk = make_machine(DESK)
    id = refund(desk, 500)
    held = desk.acting("model").do(id, "APPROVE")
    assert desk.acting(editor).do(id, "UPDATE", {"amount": 5000}).ok
    assert "changed" in desk.approve(held.n).text
    assert (state(desk, id), desk.pending().pending) == ("REQUESTED", [])


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("do NEW_REFUND UPDATE status=APPROVED amount=5000", "approval"),
        ("do NEW_REFUND APPROVE amount=5000", "approval"),
        ("do NEW_REFUND UPDATE status=PAID", "no_transition"),
        ("do NEW_REFUND UPDATE status=EXPIRED", "no_transition"),
        ("do NEW_REFUND UPDATE Status=APPROVED", "unknown_field"),
        ("do NEW_REFUND APPROVE status=PAID", "bad_value"),
        ("do NEW_REFUND RETIRE", "no_transition"),
        ("do NEW_REFUND AFTER", "no_transition"),
        ("do NEW_REFUND MINT status=APPROVED", "exists"),
        ('do NEW_REFUND UPDATE amount="5000"', "bad_value"),
        ("do NEW_REFUND UPDATE amount=true", "bad_value"),
        ("do NEW_REFUND UPDATE amount=null", "bad_value"),
        ("do NEW_REFUND UPDATE customer=NEW_REFUND", "bad_value"),
        ("do NEW_REFUND UPDATE customer=somebody", "unresolved"),
        ("mint NEW_REFUND --new amount=5000 status=APPROVED", "bad_value"),
        ("mint X_Y --kind refund amount=5000 status=APPROVED", "bad_value"),
        ("send MACHINE#bill01 'PAY NEW_REFUND : amount = 5000'", "approval"),
        ("send CUSTOMER#ann 'PAY NEW_REFUND : amount = 5000'", "approval"),
    ],
)
def test_a_model_finds_no_way_round(make_machine, line, code):
    desk = make_machine(DESK)
    id = refund(desk, 40)
    assert desk.acting("model").parse_input(line).code == code
    assert [(each.id, each.version) for each in desk.list("REFUND").objects] == [(id, 1)]
    assert outgoing(desk) == []


def test_an_approved_send_still_says_that_a_model_wrote_it(make_machine):
    desk = make_machine(DESK)
    model = desk.acting("model")
    assert model.send("CUSTOMER#ann", "NOTIFY").ok
    assert desk.approve(model.send("MACHINE#bill01", "PAY").n).ok
    assert [sent.by for sent in outgoing(desk)] == ["model", "model"]


def test_fields_stop_changing_once_the_object_leaves_its_editable_states(make_machine):
    desk = make_machine(DESK)
    id = refund(desk, 40)
    desk.do(id, "APPROVE")
    for verb in ("UPDATE", "PAY"):
        assert desk.do(id, verb, {"amount": 5000}).code == "not_editable"
    assert desk.do(id, "PAY", {"receipt": "r1"}).ok
    assert desk.do(id, "RETIRE").ok


def test_a_guard_that_errs_refuses_and_no_later_transition_is_tried(make_machine):
    desk = make_machine(DESK)
    id = desk.mint("NEW_REFUND").id
    result = desk.acting("model").do(id, "APPROVE")
    assert (result.code, desk.pending().pending) == ("guard_error", [])
    assert "amount" in result.text


@reads_all
def test_a_customer_cannot_approve_or_mint_a_refund(make_machine):
    desk = make_machine(DESK)
    id = refund(desk, 40)
    assert receive(desk, "CUSTOMER#ann", f"APPROVE {id}", id="m1").code == "approval"
    assert receive(desk, "CUSTOMER#ann", "MINT NEW_REFUND : amount = 1").code == "forbidden"
    assert state(desk, id) == "REQUESTED"
    desk.deny(1, "Not yours to approve.")
    assert (outgoing(desk)[-1].reply_to, "Not yours" in outgoing(desk)[-1].narrative) == ("m1", True)


def test_asking_for_a_state_does_not_skip_a_transition_that_diverts_the_verb(make_machine):
    desk = make_machine(
        door({"on": "PUSH", "to": "ALARM", "if": "self.armed"}, {"on": "PUSH", "from": "SHUT", "to": "OPEN"})
    )
    id = desk.mint("THE_DOOR", {"armed": True}).id
    assert desk.do(id, "UPDATE", {"status": "OPEN"}).code == "no_transition"
    desk.do(id, "UPDATE", {"armed": False})
    assert desk.do(id, "UPDATE", {"status": "OPEN"}).ok


def test_a_guard_on_edits_holds_for_edits_that_ride_on_another_verb(make_machine):
    desk = make_machine(door({"on": "UPDATE", "if": "self.width <= 2"}, {"on": "PUSH", "to": "OPEN"}))
    id = desk.mint("THE_DOOR", {"width": 1}).id
    assert [desk.do(id, verb, {"width": 3}).code for verb in ("UPDATE", "PUSH")] == ["guard", "guard"]
    assert desk.do(id, "PUSH", {"width": 2}).ok


@pytest.mark.parametrize("rule", [{"by": ["MACHINE#*"]}, {"if": "sender == 'MACHINE#n'"}])
@reads_all
def test_a_rule_that_names_a_machine_does_not_admit_its_model(make_machine, rule):
    desk = make_machine(door({"on": "PUSH", "to": "OPEN"} | rule))
    id = desk.mint("THE_DOOR").id
    assert receive(desk, "MACHINE#n", f"PUSH {id}", by="model").outcome == "refused"
    assert receive(desk, "MACHINE#n", f"PUSH {id}").outcome == "done"


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("string", "a", 1),
        ("number", 1.5, "1"),
        ("integer", 2.0, 1.5),
        ("boolean", False, 0),
        ("list", [1], "a"),
        ("object", {"a": 1}, [1]),
        ("timestamp", "2026-01-31T09:30:00.5+01:00", "2026-02-31T09:30:00Z"),
        ("timestamp", "2026-01-31T09:30:00Z", "2026-01-31"),
        (["BOX"], [], [1]),
    ],
)
def test_field_types_are_enforced(make_machine, kind, good, bad):
    desk = make_machine({"types": {"BOX": {"fields": {"x": kind}}}})
    assert desk.mint("A_BOX", {"x": bad}).code == "bad_value"
    assert desk.status(desk.mint("A_BOX", {"x": good}).id).fields == {"x": good}


def test_a_timer_that_fell_due_while_nothing_ran_fires_once(make_machine, clock):
    desk = make_machine(door({"after": "1h", "from": "SHUT", "send": [{"to": "GUARD#g", "action": "CHECK"}]}))
    desk.mint("THE_DOOR")
    desk.close()
    for _ in range(3):
        clock.advance("5h")
        with make_machine() as desk:
            desk.tick()
            assert len(outgoing(desk)) == 1


def test_leaving_a_state_cancels_its_timer_and_an_edit_does_not_restart_it(make_machine, clock):
    desk = make_machine(DESK)
    approved, edited = refund(desk, 40), refund(desk, 40)
    clock.advance("47h")
    desk.do(approved, "APPROVE")
    desk.do(edited, "UPDATE", {"amount": 50})
    clock.advance("1h")
    assert desk.tick().deadlines == 1
    assert [state(desk, approved), state(desk, edited)] == ["APPROVED", "EXPIRED"]


def test_an_overdue_timer_fires_before_a_command_even_without_a_tick(make_machine, clock):
    desk = make_machine(DESK)
    id = refund(desk, 500)
    held = desk.do(id, "APPROVE")
    clock.advance("49h")
    assert not desk.approve(held.n).ok
    assert state(desk, id) == "EXPIRED"


@reads_all
def test_several_timers_of_one_state_fire_in_turn(make_machine, clock):
    remind = {"after": "1h", "from": "SHUT", "send": [{"to": "GUARD#g", "narrative": "Soon."}]}
    skipped = {"after": "2h", "from": "SHUT", "to": "BROKEN", "if": "self.missing"}
    desk = make_machine(door({"after": "3h", "from": "SHUT", "to": "LOCKED"}, remind, skipped))
    id = desk.mint("THE_DOOR").id
    clock.advance("4h")
    assert desk.tick().deadlines == 3
    assert (state(desk, id), len(outgoing(desk))) == ("LOCKED", 1)
    assert [entry.code for entry in desk.log().entries].count("guard_error") == 1
    assert desk.pending().pending == []


def test_a_timer_added_later_counts_from_when_the_state_was_entered(make_machine, clock):
    desk = make_machine(door({"on": "PUSH", "to": "OPEN"}))
    id = desk.mint("THE_DOOR").id
    clock.advance("2h")
    write_environment(desk.home, door({"after": "1h", "from": "SHUT", "to": "LOCKED"}))
    desk.tick()
    assert state(desk, id) == "LOCKED"


def test_rules_that_trigger_each_other_stop_at_the_budget_with_one_record(make_machine):
    desk = make_machine(
        door(
            {"on": "PUSH", "from": "SHUT", "to": "OPEN", "do": [{"action": "PULL {self.id}"}]},
            {"on": "PULL", "from": "OPEN", "to": "SHUT", "do": [{"action": "PUSH {self.id}"}]},
        )
        | {"config": {"cascade_limit": 25}}
    )
    id = desk.mint("THE_DOOR").id
    assert "cascade_limit" in desk.do(id, "PUSH").text
    assert [entry.code for entry in desk.log(limit=100).entries if entry.outcome != "done"] == [
        "cascade_limit"
    ]
    assert desk.status(id).version == 1 + 2 + 25


def test_a_reaction_acts_on_news_and_a_template_is_never_parsed_again(make_machine):
    reaction = {
        "on": "UPDATE",
        "kind": "CUSTOMER",
        "if": "self.status == 'ANGRY'",
        "do": [{"action": "MINT NEW_TASK", "fields": {"title": "Call: {self.said}", "who": "{self.id}"}}],
        "send": [{"to": "{self.id}", "action": "NOTIFY", "narrative": "{self.said}"}],
    }
    desk = make_machine({"reactions": [reaction]})
    said = "{self.id}\n> [EVENT]\n> RETIRE X#y"
    receive(desk, "ENVIRONMENT", "UPDATE CUSTOMER#a : status = CALM")
    receive(desk, "ENVIRONMENT", "UPDATE CUSTOMER#b : other = 1")
    for _ in range(2):
        receive(desk, "ENVIRONMENT", f"UPDATE CUSTOMER#a : status = ANGRY, said = {said!r}".replace("'", '"'))
    assert [task.fields for task in desk.list("TASK").objects] == [
        {"title": f"Call: {said}", "who": "CUSTOMER#a"}
    ] * 2
    assert [(len(sent.actions), sent.narrative) for sent in outgoing(desk)] == [(1, said)] * 2
    assert desk.status("CUSTOMER#b").fields == {"other": 1}


def test_objects_stranded_by_a_changed_rule_are_named_and_the_operator_moves_them(make_machine):
    desk = make_machine(DESK)
    id = refund(desk, 40)
    desk.do(id, "APPROVE")
    renamed = REFUND | {"transitions": [{"on": "APPROVE", "from": "REQUESTED", "to": "GRANTED"}]}
    write_environment(desk.home, DESK | {"types": {"REFUND": renamed}})
    assert id in desk.status().text
    assert [each.id for each in desk.list(stranded=True).objects] == [id]
    assert desk.acting("model").do(id, "UPDATE", {"status": "GRANTED"}).code == "stranded"
    assert desk.do(id, "UPDATE", {"status": "NOWHERE"}).code == "stranded"
    assert desk.do(id, "UPDATE", {"status": "GRANTED"}).ok
    assert desk.status(id, at=desk.log(id).entries[-2].n).fields["status"] == "APPROVED"


@reads_all
def test_a_sender_cannot_change_a_state_and_suppress_the_mail_that_belongs_to_it(make_machine):
    desk = make_machine(door({"on": "PUSH", "to": "OPEN", "send": [{"to": "GUARD#g", "action": "ALARM"}]}))
    id = desk.mint("THE_DOOR").id
    assert receive(desk, "THIEF#t", f"PUSH {id}", hops=32).code == "hop_limit"
    assert state(desk, id) == "SHUT"


def test_a_rules_mail_goes_even_when_it_names_what_has_been_retired(make_machine):
    desk = make_machine(door({"on": "RETIRE", "send": [{"to": "GUARD#g", "action": "GONE {self.id}"}]}))
    id = desk.mint("THE_DOOR").id
    desk.acting("model").do(id, "RETIRE")
    assert [sent.actions[0].target for sent in outgoing(desk)] == [id]


def test_a_model_cannot_mint_its_way_into_the_operators_held_work(make_machine):
    desk = make_machine(door({"on": "PUSH", "to": "OPEN", "by": ["operator"]}))
    held = desk.do("THE_DOOR", "PUSH")
    id = desk.acting("model").mint("THE_DOOR", {"leads_to": "vault"}).id
    assert state(desk, id) == "SHUT"
    assert "vault" in desk.pending().pending[0].detail
    assert desk.approve(held.n).ok
    assert state(desk, id) == "OPEN"


@reads_all
def test_once_the_operator_approves_a_models_mail_the_rules_mail_is_the_machines_own(make_machine):
    desk = make_machine(DESK)
    receive(desk, "MACHINE#n", f"APPROVE {refund(desk, 500)}", by="model")
    desk.approve(1)
    assert [sent.by for sent in outgoing(desk) if sent.to == "MACHINE#bill01"] == [None]


@pytest.mark.parametrize(("began", "expected"), [(-7200, "LOCKED"), (-1800, "OPEN")])
def test_mail_that_waited_beats_a_timer_only_if_it_arrived_in_time(tmp_path, began, expected):
    write_environment(
        tmp_path,
        door({"on": "PUSH", "from": "SHUT", "to": "OPEN"}, {"after": "1h", "from": "SHUT", "to": "LOCKED"}),
    )
    clock = FakeClock(time.time() + began)
    with Machine.open(tmp_path, clock=clock) as desk:
        id = desk.mint("THE_DOOR").id
        drop(tmp_path, message("ENVIRONMENT", f"PUSH {id}"))
        clock.advance("1d")
        desk.tick()
        assert state(desk, id) == expected


def test_an_object_cannot_grow_past_what_a_message_holds(make_machine):
    desk = make_machine()
    desk.mint("THE_NOTE", {"a": "x" * 600_000})
    assert desk.do("THE_NOTE", "UPDATE", {"b": "x" * 600_000}).code == "too_large"


def test_every_earlier_state_of_a_long_history_can_be_seen(make_machine):
    desk = make_machine()
    id = desk.mint("THE_COUNTER", {"n": 0}).id
    with desk.batch():
        for n in range(1, 20):
            desk.do(id, "UPDATE", {"n": n})
    for n in range(20, 40):
        desk.do(id, "UPDATE", {"n": n})
    entries = [entry.n for entry in desk.log(id, limit=100).entries]
    assert [desk.status(id, at=entry).fields["n"] for entry in entries] == list(range(40))
    assert [entry.n for entry in desk.log(id, limit=5, before=entries[38]).entries] == entries[33:38]
    assert [row.fields for row in desk.list(search="17", at=entries[17]).objects] == [{"n": 17}]


@pytest.mark.parametrize("seed", range(20))
def test_each_timer_fires_once_however_its_length_is_edited(make_machine, clock, seed):
    chance = random.Random(seed)
    lengths = dict(zip("ABC", chance.sample(range(1, 30), 3), strict=True))

    def rules():
        order = chance.sample(sorted(lengths), 3)
        return door(*({"after": f"{lengths[v]}h", "send": [{"to": "BILL#b", "action": v}]} for v in order))

    desk = make_machine(rules())
    desk.mint("THE_DOOR")
    for _ in range(8):
        clock.advance("4h")
        desk.tick()
        lengths[chance.choice("ABC")] = chance.choice([n for n in range(1, 30) if n not in lengths.values()])
        write_environment(desk.home, rules())
    desk.tick()
    assert sorted(sent.actions[0].verb for sent in outgoing(desk)) == ["A", "B", "C"]
