"""Who sees what. `test_non_interference` searches for what these cases leave out."""

import pytest

from htsm.admin.prune import Options, prune
from htsm.api.actor import context_of
from htsm.core.inputs import AddEntry
from htsm.core.registers import PRINCIPALS
from htsm.runtime.home import find_home
from tests.admin import story
from tests.support import drop, outgoing, receive

ANN = "CUSTOMER#ann"
OWN = {"inventory": {"CARD#bob": {"number": "4242"}, "CARD#ann": {}}, "config": {"read": "own"}}


def listed(desk, thread=ANN):
    return sorted(row.id for row in desk.acting("model", thread).list().objects)


def test_everything_is_seen_only_in_main_or_by_choice(make_machine):
    assert listed(make_machine(OWN | {"config": {}}, "default")) == []
    assert listed(make_machine(OWN | {"config": {"read": "all"}}, "all")) == ["CARD#ann", "CARD#bob"]
    assert listed(make_machine(OWN), "main") == ["CARD#ann", "CARD#bob"]


def test_a_thread_sees_its_sender_what_it_minted_and_what_trusted_mail_named(make_machine, clock):
    desk = make_machine(OWN)
    receive(desk, ANN, "MINT THE_NOTE", refs="[CARD#bob]")
    note = desk.acting("model", ANN).status("THE_NOTE").id
    receive(desk, "ENVIRONMENT", "UPDATE ORDER#o1 : card = CARD#ann", thread=ANN, narrative="And CARD#bob?")
    assert listed(desk) == ["CARD#ann", ANN, note, "ORDER#o1"]
    assert listed(desk, "CUSTOMER#eve") == []
    clock.advance("1h")
    prune(find_home(desk.home), Options(clock.now()), clock.now())
    assert listed(desk) == ["CARD#ann", ANN, note, "ORDER#o1"]
    assert story.differences(desk) == []


@pytest.mark.parametrize("read", ["all", "own"])
def test_a_types_read_alone_decides_for_its_kind(make_machine, read):
    types = {"ITEM": {"read": "true"}, "REFUND": {"read": "self.customer == principal"}}
    seeds = {"ITEM#mug": {}, "REFUND#a": {"customer": ANN}, "REFUND#b": {"customer": "mia"}, "REFUND#c": {}}
    desk = make_machine({"types": types, "inventory": seeds, "config": {"read": read}})
    receive(desk, "ENVIRONMENT", refs="[REFUND#b]", thread=ANN)
    assert [id for id in listed(desk) if "#" in id] == ["ITEM#mug", "REFUND#a"]
    context_of(desk).submit(AddEntry("note", "", PRINCIPALS("chat").to("mia")))
    assert [id for id in listed(desk, "chat") if "#" in id] == ["ITEM#mug", "REFUND#b"]
    assert desk.acting("model", ANN).status("ITEM#mugs").suggestions == ["ITEM#mug"]


def test_held_work_does_not_run_on_an_object_that_has_been_hidden_since(make_machine):
    types = {"REFUND": {"read": "self.customer == thread"}}
    desk = make_machine({"types": types, "inventory": {"REFUND#a": {"customer": ANN}}})
    model = desk.acting("model", ANN)
    assert model.do("REFUND#a", "UPDATE", {"note": "NOTE#n"}).outcome == "held"
    desk.do("REFUND#a", "UPDATE", {"customer": "bob"})
    model.mint("NOTE#n")
    assert desk.status("REFUND#a").fields == {"customer": "bob"}


def test_the_operator_is_told_what_is_hidden_and_can_show_it(make_machine):
    desk = make_machine(OWN)
    desk.acting("model", ANN).do("CARD#ann", "UPDATE", {"lost": True})
    (row,) = desk.pending().pending
    assert "hidden" in row.text
    assert desk.parse_input(row.remedies[0].line).ok
    assert (desk.status("CARD#ann").fields, listed(desk)) == ({"lost": True}, ["CARD#ann"])


def test_rules_see_everything_and_their_steps_tell_a_thread_nothing(make_machine):
    count = {"action": "UPDATE CARD#bob", "fields": {"status": "CHARGED"}}
    desk = make_machine(
        OWN | {"types": {"JOB": {"initial": "A", "transitions": [{"on": "GO", "do": [count]}]}}}
    )
    model = desk.acting("model", ANN)
    model.mint("THE_JOB")
    said = [model.do("THE_JOB", "GO"), model.log(), *(model.log(entry=n) for n in range(1, 9))]
    assert desk.status("CARD#bob").fields["status"] == "CHARGED"
    assert "CARD#bob" not in str([each.as_json() for each in said])


def test_a_model_cannot_reply_to_mail_of_another_thread(make_machine):
    desk = make_machine(OWN)
    hers, his = (str(receive(desk, sender, narrative="Hello.").n) for sender in (ANN, "CUSTOMER#bob"))
    model = desk.acting("model", ANN)
    assert [model.send(ANN, "NOTIFY", reply_to=n).code for n in (hers, his)] == [None, "unknown_message"]


def test_another_machine_may_still_report_on_what_it_owns(make_machine):
    desk = make_machine(OWN | {"routes": {"MACHINE#crm": "outbox", "MACHINE#eve": "outbox"}})
    assert receive(desk, "MACHINE#crm", "UPDATE LEAD#l1 : hot = true", owns="[LEAD#l1]").outcome == "done"
    assert receive(desk, "MACHINE#crm", "UPDATE LEAD#l1 : hot = false").outcome == "done"
    assert receive(desk, "MACHINE#eve", owns="[LEAD#l1]").code == "second_owner"
    assert "crm" not in outgoing(desk)[-1].narrative


def test_a_confined_model_counts_as_pending_only_what_it_can_list(make_machine):
    desk = make_machine({"routes": {"BANK#b": "no/such/folder"}})
    desk.send("BANK#b", "NOTIFY")
    drop(desk.home, "No header.")
    desk.tick()
    for actor, count in ((desk, 1), (desk.acting("model", "CUSTOMER#ann"), 0)):
        listed = actor.pending()
        assert (actor.status().machine["pending"], len(listed.pending), len(listed.rejected)) == (count,) * 3


def test_a_stranger_who_calls_itself_a_machine_claims_nothing_and_learns_nothing(make_machine):
    desk = make_machine(OWN | {"routes": {"MACHINE#peer": "outbox"}})
    claims = [receive(desk, "MACHINE#eve", owns=f"[{id}]") for id in ("CARD#bob", "CUSTOMER#later")]
    assert [(entry.outcome, entry.text) for entry in claims] == [("done", "Noted.")] * 2
    receive(desk, "CUSTOMER#later", narrative="Hello.")
    receive(desk, "MACHINE#peer", owns="[INVOICE#7]")
    assert [desk.status(id).owner for id in ("CUSTOMER#later", "INVOICE#7")] == [None, "MACHINE#peer"]
    assert listed(desk, "MACHINE#eve") == ["MACHINE#eve"]


def test_a_confined_model_is_shown_nothing_of_the_surfaces(make_machine):
    desk = make_machine(OWN)
    for line in ("map objective", "subgoal", "next", "scratch", "plan", "evidence"):
        assert desk.parse_input(f"{line} Refund Zelda")
    assert desk.cut("plan", 1)
    lines = (
        "map",
        "subgoal",
        "next",
        "scratch",
        "plan",
        "system",
        "evidence",
        "cut",
        "audit",
        "output",
        "log",
    )
    for thread, is_shown in ((ANN, False), ("main", True)):
        answers = [desk.acting("model", thread).parse_input(line) for line in (*lines, "rehydrate --peek")]
        assert answers[-1].ok and any("Zelda" in str(answer.as_json()) for answer in answers) == is_shown


def test_a_report_on_an_invented_id_releases_nothing_unasked_however_soon_it_comes(make_machine):
    desk = make_machine({})
    desk.acting("model").send("CUSTOMER#guess", "NOTIFY", "Your refund is on its way.")
    receive(desk, "ENVIRONMENT", "UPDATE CUSTOMER#guess : new = true")
    assert [row.kind for row in desk.pending().pending] == ["approval"]
