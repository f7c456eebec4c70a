"""Rules' steps that wait: for approval, for their own `do`, or because they were refused."""

import itertools

import pytest

from tests.support import outgoing, reads_all, receive, write_environment


def lifecycle(*transitions, **more):
    return {"initial": "NEW", "transitions": list(transitions), **more}


def debits(make_machine, count):
    go = {
        "on": "GO",
        "from": "NEW",
        "to": "DONE",
        "do": [{"action": "DEBIT ACCOUNT#a", "fields": {"of": "{self.id}"}}],
    }
    types = {"BUY": lifecycle(go), "ACCOUNT": lifecycle({"on": "DEBIT", "from": "NEW", "approval": True})}
    inventory = {"ACCOUNT#a": {}} | {f"BUY#{n}": {} for n in range(count)}
    desk = make_machine({"types": types, "inventory": inventory}, name=f"desk{count}")
    assert "/approve 1" in desk.do("BUY#0", "GO").text
    receive(desk, "CUSTOMER#ann", *(f"GO BUY#{n}" for n in range(1, count)))
    return desk


@reads_all
def test_requests_keep_their_numbers_while_they_ask_for_the_same(make_machine):
    desk = debits(make_machine, 12)
    assert [desk.approve(n).outcome for n in range(1, 13)] == ["done"] * 12
    assert desk.status("ACCOUNT#a").fields["of"] == "BUY#11"


def test_a_change_to_an_object_writes_no_more_for_more_requests(make_machine):
    written = []
    for desk in (debits(make_machine, 10), debits(make_machine, 100)):
        before = desk.log(limit=1).entries[0].n
        desk.do("ACCOUNT#a", "UPDATE", {"iban": "other"})
        written.append(desk.log(limit=1).entries[0].n - before)
    assert written[0] == written[1]


@pytest.mark.parametrize("n", [1, 12])
@reads_all
def test_a_request_cannot_be_approved_with_values_that_it_did_not_show(make_machine, n):
    desk = debits(make_machine, 12)
    desk.acting("model").do("ACCOUNT#a", "UPDATE", {"iban": "other"})
    assert desk.approve(n).outcome == "refused"
    assert "of" not in desk.status("ACCOUNT#a").fields
    (again,) = [held for held in desk.pending().pending if f'"BUY#{n - 1}"' in held.summary]
    assert 'iban = "other"' in again.detail
    assert desk.approve(again.n).outcome == "done"


def parcels(make_machine):
    do = [{"action": "MINT NEW_PARCEL"}, {"action": "TAKE STOCK#s"}]
    send = [{"to": "POST#p", "action": "COLLECT NEW_PARCEL", "fields": {"of": "{self.id}"}}]
    stock = lifecycle({"on": "TAKE", "from": "NEW"}, {"on": "LOCK", "from": "NEW", "to": "LOCKED"},
                      {"on": "OPEN", "from": "LOCKED", "to": "NEW"})  # fmt: skip
    types = {
        "BUY": lifecycle({"on": "GO", "from": "NEW", "to": "DONE", "do": do, "send": send}),
        "STOCK": stock,
    }
    return make_machine({"types": types, "inventory": {"BUY#1": {}, "BUY#2": {}, "STOCK#s": {}}})


def collected(desk):
    return {sent.actions[0].fields["of"]: sent.actions[0].target for sent in outgoing(desk)}


def test_mail_about_what_a_rule_mints_waits_for_the_minting(make_machine):
    desk = parcels(make_machine)
    desk.do("BUY#1", "GO")
    desk.do("STOCK#s", "LOCK")
    desk.do("BUY#2", "GO")
    assert list(collected(desk)) == ["BUY#1"]
    desk.do("STOCK#s", "OPEN")
    desk.retry(desk.pending().pending[0].n)
    assert len(set(collected(desk).values())) == 2


@reads_all
def test_each_action_of_a_message_mails_about_its_own_parcel(make_machine):
    desk = parcels(make_machine)
    receive(desk, "CUSTOMER#ann", "GO BUY#1", "GO BUY#2")
    assert len(set(collected(desk).values())) == 2


@pytest.mark.parametrize("changes_state", [True, False])
@reads_all
def test_many_chains_that_repeat_a_verb_finish_or_wait_by_name(make_machine, changes_state):
    again = [{"action": "NEXT {self.id}"}]
    if changes_state:
        states = ["NEW", "A", "B", "C"]
        steps = [{"on": "NEXT", "from": a, "to": b, "do": again} for a, b in itertools.pairwise(states)]
        steps.append({"on": "NEXT", "from": "C", "to": "PAID"})
    else:
        steps = [
            {"on": "NEXT", "from": "NEW", "if": f"self.n == {n}", "do": [again[0] | {"fields": {"n": n + 1}}]}
            for n in range(4)
        ] + [{"on": "NEXT", "from": "NEW", "to": "PAID"}]
    ids = [f"ORDER#{n}" for n in range(60)]
    desk = make_machine(
        {
            "config": {"cascade_limit": 5},
            "types": {"ORDER": lifecycle(*steps)},
            "inventory": {id: {"n": 0} for id in ids},
        }
    )
    receive(desk, "CUSTOMER#ann", *(f"NEXT {id}" for id in ids))
    waiting = desk.pending(limit=100).pending
    assert bool(waiting) != changes_state
    for held in waiting:
        desk.retry(held.n)
    assert {desk.status(id).fields["status"] for id in ids} == {"PAID"}


@pytest.mark.parametrize(("way", "state"), [("object", "LATE"), ("rules", "LATE"), ("deny", "NEW")])
def test_a_timer_whose_guard_errs_waits_until_it_is_mended_or_given_up(make_machine, clock, way, state):
    late = {"after": "1h", "from": "NEW", "to": "LATE", "if": "self.amount > 5"}
    desk = make_machine({"types": {"BILL": lifecycle(late)}, "inventory": {"BILL#1": {}}})
    clock.advance("2h")
    desk.tick()
    assert "The timer of BILL#1 did not fire" in desk.inbox().text
    (row,) = desk.pending().pending
    assert (row.kind, desk.retry(row.n).outcome) == ("stalled", "held")
    if way == "rules":
        write_environment(desk.home, {"types": {"BILL": lifecycle(late | {"if": "!has(self.amount)"})}})
        assert desk.retry(row.n)
    else:
        assert way != "deny" or desk.deny(row.n)
        assert desk.do("BILL#1", "UPDATE", {"amount": 9})
    assert (desk.status("BILL#1").fields["status"], desk.pending().pending) == (state, [])


def test_a_timer_that_waits_is_kept_through_an_edit_of_its_length(make_machine, clock):
    late = {"after": "1h", "from": "NEW", "to": "LATE", "if": "self.amount > 5"}
    desk = make_machine({"types": {"BILL": lifecycle(late)}, "inventory": {"BILL#1": {}}})
    clock.advance("2h")
    desk.tick()
    write_environment(desk.home, {"types": {"BILL": lifecycle(late | {"after": "3h", "if": "true"})}})
    (row,) = desk.pending().pending
    assert "not due yet" in desk.retry(row.n).text
    clock.advance("2h")
    assert desk.retry(row.n) and desk.status("BILL#1").fields["status"] == "LATE"
