import pytest

from tests.support import outgoing, receive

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


def test_an_invented_id_in_a_field_holds_the_work_and_one_in_prose_does_not(make_machine):
    desk = make_machine(KNOWN)
    assert desk.send("USER#mia_li_3668", "NOTIFY", "About TASK#none and WORKER#a1b2c3.").ok
    assert outgoing(desk)[0].refs == ("USER#mia_li_3668", "WORKER#a1b2c3")
    assert desk.parse_input('do WORKER#a1b2c3 UPDATE note="TASK#none"').ok
    assert desk.parse_input("do WORKER#a1b2c3 UPDATE task=TASK#none").pointers == ["TASK#none"]
    task = desk.mint("TASK#none").id
    assert task != "TASK#none"
    assert desk.status("WORKER#a1b2c3").fields["task"] == desk.status("TASK#none").id == task


def test_mail_that_introduces_an_id_releases_the_work(make_machine):
    desk = make_machine()
    desk.send("task#t1", "NOTIFY")
    assert receive(desk, "CUSTOMER#ann", refs="[TASK#t1]").outcome == "done"
    assert outgoing(desk) == []
    receive(desk, "ENVIRONMENT", refs="[TASK#t1]")
    assert [sent.to for sent in outgoing(desk)] == ["TASK#t1"]


def test_held_work_survives_a_restart_and_runs_in_arrival_order(make_machine):
    desk = make_machine(KNOWN)
    desk.send("WORKER#a1b2c3", "ASSIGN : task = TASK#x", "1")
    assert desk.send("WORKER#a1b2c3", "NOTIFY", "2").code == "queued"
    desk.send("TASK#x", "NOTIFY", "3")
    assert desk.send("USER#mia_li_3668", "NOTIFY", "0").ok
    assert desk.acting("model").send("WORKER#a1b2c3", "NOTIFY", "0").ok
    desk.close()
    desk = make_machine()
    desk.mint("TASK#x")
    assert [sent.narrative for sent in outgoing(desk)] == ["0", "0", "1", "2", "3"]
    assert desk.pending().pending == []


def test_work_with_two_pointers_keeps_its_place_and_what_was_already_resolved(make_machine, clock):
    desk = make_machine()
    task = desk.mint("THE_TASK").id
    desk.send("THE_BOSS", "REVIEW THE_TASK : with = CLERK#x", "first")
    desk.send("THE_BOSS", "NOTIFY", "second")
    desk.mint("THE_TASK", new=True)
    boss = desk.mint("THE_BOSS").id
    assert outgoing(desk) == []
    clock.advance("1d")
    desk.mint("CLERK#x")
    first, second = outgoing(desk)
    assert (first.to, first.actions[0].target, second.to, second.narrative) == (boss, task, boss, "second")


def test_released_work_meets_the_state_of_that_moment_and_its_author_is_told(make_machine):
    desk = make_machine(KNOWN)
    model = desk.acting("model")
    model.do("WORKER#a1b2c3", "UPDATE", {"task": "TASK#x"})
    desk.do("WORKER#a1b2c3", "RETIRE")
    desk.mint("TASK#x")
    assert desk.status("WORKER#a1b2c3").fields == {}
    assert "retired" in model.inbox().mail[0].narrative


def test_released_work_keeps_its_authors_rights(make_machine):
    desk = make_machine()
    receive(desk, "ENVIRONMENT", "UPDATE ORDER#real : paid = false")
    receive(desk, "CUSTOMER#ann", "UPDATE ORDER#mine : paid = true")
    assert desk.bind("ORDER#mine", "ORDER#real").ok
    assert desk.status("ORDER#real").fields == {"paid": False}
    assert [sent.actions[0].fields["code"] for sent in outgoing(desk)] == ["unresolved", "forbidden"]


def test_held_work_expires_with_a_notice_and_frees_what_queued_behind_it(make_machine, clock):
    desk = make_machine(KNOWN)
    receive(desk, "CUSTOMER#ann", "UPDATE WORKER#a1b2c3 : task = TASK#x", id="m1")
    clock.advance("1d")
    receive(desk, "CUSTOMER#ann", "UPDATE WORKER#a1b2c3 : next = 1", id="m2")
    clock.advance("6d")
    desk.tick()
    assert desk.status("WORKER#a1b2c3").fields == {"next": 1}
    assert (outgoing(desk)[-1].reply_to, outgoing(desk)[-1].actions[0].fields["code"]) == ("m1", "expired")


def test_held_work_is_capped_for_each_author_and_numbers_are_never_reused(make_machine):
    desk = make_machine({"config": {"hold_limit": 2}})
    model = desk.acting("model")
    assert [model.send(f"TASK#x{n}", "NOTIFY").code for n in range(3)] == ["unresolved"] * 2 + ["hold_limit"]
    assert desk.send("TASK#y", "NOTIFY").n == 3
    assert desk.deny(3).ok
    assert desk.deny(1, "No such task.").ok
    assert "No such task" in model.inbox().text
    assert model.send("TASK#z", "NOTIFY").n == 4
    assert "denied" in desk.deny(1).text


def test_a_model_binds_names_for_its_own_work_only(make_machine):
    desk = make_machine(KNOWN)
    model = desk.acting("model")
    desk.send("THE_WORKER", "PAY")
    assert model.bind("THE_WORKER", "WORKER#a1b2c3").code == "forbidden"
    model.send("THE_WORKER", "NOTIFY")
    assert model.bind("THE_WORKER", "WORKER#a1b2c3").ok
    assert [sent.actions[0].verb for sent in outgoing(desk)] == ["NOTIFY"]
    assert [row.author for row in desk.pending().pending] == ["operator"]
    desk.bind("THE_USER", "USER#mia_li_3668")
    assert model.bind("THE_USER", "WORKER#a1b2c3").code == "forbidden"


def test_a_key_makes_a_retry_harmless_even_across_a_hold(make_machine):
    desk = make_machine()
    line = "/send --key k1 THE_BOSS NOTIFY Once."
    assert desk.parse_input(line).n == desk.parse_input(line).n == 1
    desk.mint("THE_BOSS")
    again = desk.parse_input(line)
    assert [(sent.id, sent.narrative) for sent in outgoing(desk)] == [(again.message, "Once.")]
    assert again.path
    assert desk.parse_input("/send --key k1 THE_BOSS NOTIFY Other.").code == "key_reused"


@pytest.mark.parametrize("exists", [True, False])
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
