"""Work that waits: its order, its rights, and how it ends."""

from tests.core.names.test_grounding import KNOWN
from tests.support import outgoing, reads_all, receive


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


@reads_all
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
