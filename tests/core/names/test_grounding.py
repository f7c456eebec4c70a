import pytest

from tests.support import outgoing, reads_all, receive

KNOWN = {"inventory": {"WORKER#a1b2c3": {}, "GIFT_CARD#5634230": {}, "USER#mia_li_3668": {}}}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("worker#A1B2C3", "WORKER#a1b2c3"),
        ("`WORKER#a1b2c3`", "WORKER#a1b2c3"),
        ('"WORKER#a1b2c3"', "WORKER#a1b2c3"),
        ("WORKER-a1b2c3", "WORKER#a1b2c3"),
        ("WORKER:a1b2c3", "WORKER#a1b2c3"),
        ("gift_card_5634230", "GIFT_CARD#5634230"),
        ("user_mia_li_3668", "USER#mia_li_3668"),
    ],
)
def test_a_respelling_is_bound_and_the_result_says_so(make_machine, written, meant):
    result = make_machine(KNOWN).send(written, "NOTIFY")
    assert (result.outcome, result.to) == ("done", meant)
    assert "respelled" in result.text


@pytest.mark.parametrize(
    ("written", "suggested"),
    [
        ("WORKER#a1b2c8", "WORKER#a1b2c3"),
        ("WORKER#x1b2c3", "WORKER#a1b2c3"),
        ("WORKER#a1b2c", "WORKER#a1b2c3"),
        ("WORKER#a1b2c33", "WORKER#a1b2c3"),
        ("a1b2c3", "WORKER#a1b2c3"),
        ("CREDIT_CARD#5634230", "GIFT_CARD#5634230"),
        ("credit_card_5634230", "GIFT_CARD#5634230"),
        ("mia_li_3668", "USER#mia_li_3668"),
    ],
)
def test_a_near_miss_is_held_with_a_suggestion_and_makes_no_mailbox(make_machine, written, suggested):
    desk = make_machine(KNOWN)
    result = desk.send(written, "NOTIFY")
    assert (result.outcome, result.pointers, result.suggestions) == ("held", [written], [suggested])
    assert (result.path, outgoing(desk)) == (None, [])


def test_a_slip_anywhere_in_a_key_is_suggested_among_thousands(make_machine):
    desk = make_machine()
    with desk.batch():
        ids = [desk.mint("NEW_TASK", new=True).id for _ in range(3000)]
    for place, id in enumerate(ids[:60]):
        at = 5 + place % 6
        assert id in desk.status(f"{id[:at]}_{id[at + 1 :]}").suggestions


def test_a_respelling_of_two_ids_is_bound_to_neither(make_machine):
    desk = make_machine()
    receive(desk, "ENVIRONMENT", refs="[TASK#aB, TASK#Ab]")
    result = desk.send("TASK#ab", "NOTIFY")
    assert (result.outcome, result.suggestions) == ("held", ["TASK#Ab", "TASK#aB"])


def test_a_retired_id_is_refused_and_leaves_a_tombstone(make_machine):
    desk = make_machine(KNOWN)
    assert desk.do("WORKER#a1b2c3", "RETIRE").ok
    for line in ("send WORKER#a1b2c3 NOTIFY", "do worker#a1b2c3 UPDATE x=1", "mint WORKER#a1b2c3"):
        assert desk.parse_input(line).code == "retired"
    assert desk.status("WORKER#a1b2c3").retired


def test_an_exact_route_makes_an_id_known_and_a_pattern_does_not(make_machine):
    desk = make_machine({"routes": {"CUSTOMER#a": "crm", "INVOICE#*": "billing"}})
    assert desk.send("CUSTOMER#a", "NOTIFY").path == str(desk.home / "crm" / "CUSTOMER#a.md")
    assert desk.send("INVOICE#b", "NOTIFY").outcome == "held"
    assert desk.route("INVOICE#b").ok
    assert [sent.to for sent in outgoing(desk, "billing")] == ["INVOICE#b"]


@reads_all
def test_an_invented_id_in_a_field_holds_the_work_and_one_in_prose_does_not(make_machine):
    desk = make_machine(KNOWN)
    assert desk.send("USER#mia_li_3668", "NOTIFY", "About TASK#none and WORKER#a1b2c3.").ok
    assert outgoing(desk)[0].refs == ("USER#mia_li_3668", "WORKER#a1b2c3")
    assert desk.parse_input('do WORKER#a1b2c3 UPDATE note="TASK#none"').ok
    assert desk.parse_input("do WORKER#a1b2c3 UPDATE task=TASK#none").pointers == ["TASK#none"]
    task = desk.mint("TASK#none").id
    assert task != "TASK#none"
    assert desk.status("WORKER#a1b2c3").fields["task"] == desk.status("TASK#none").id == task


@pytest.mark.parametrize("exists", [True, False])
@reads_all
def test_a_query_checks_a_pointer_against_its_owner(make_machine, exists):
    owner = make_machine(
        {"inventory": {"INVOICE#real": {"due": 5}}, "routes": {"MACHINE#a": "../a/inbox"}}, "b"
    )
    asker = make_machine({"id": "MACHINE#a", "routes": {"INVOICE#*": "../b/inbox"}}, "a")
    id = "INVOICE#real" if exists else "INVOICE#made_up"
    assert asker.send(id, "REMIND").outcome == "held"
    assert asker.send(id, "QUERY").ok
    for machine in (owner, asker, owner):
        machine.tick()
    assert asker.pending().pending == []
    assert owner.status("INVOICE#real").version == 1 + exists
    assert asker.status(id).fields == ({"due": 5} if exists else {})
    assert exists or "does not exist" in asker.inbox().text
    assert not owner.status("INVOICE#made_up").ok
