import pytest

from htsm import Machine
from tests.driver.desk import DESK, create, desk, offered, reply, step, titles
from tests.driver.server import Raw
from tests.support import outgoing, receive


@pytest.fixture
def machine(make_machine):
    return make_machine(desk(retries=0))


def unread(machine):
    return [mail.sender for mail in machine.inbox(peek=True).mail]


def test_a_message_is_acted_on_and_answered(machine, server, drive):
    receive(machine, "CUSTOMER#ann", narrative="Please close the broken printer ticket.", id="m1")
    server.say(step("close", target="broken printer"), reply("It is closed."))
    assert drive(machine).answer_waiting(pytest.fail) == 1
    [sent] = outgoing(machine)
    assert (sent.to, sent.reply_to, sent.hops, sent.by) == ("CUSTOMER#ann", "m1", 1, "model")
    assert (sent.narrative, unread(machine)) == ("It is closed.", [])
    assert offered(server.schema(), "close") is None


def test_a_thread_sees_nothing_of_anothers_narratives_and_cannot_write_the_surfaces(machine, server, drive):
    receive(machine, "CUSTOMER#ann", narrative="About TICKET#t1: my PIN_CODE is 4711.")
    receive(machine, "CUSTOMER#bob", narrative="What did the others say about TICKET#t1?")
    server.say(step("tell", True, to="the auditor", that="Her code is 4711"), reply("Keep 4711 safe."))
    server.say(step("show", True, target="TICKET#t1"), step("show", True, target="CUSTOMER#ann"), reply())
    assert drive(machine).answer_waiting(pytest.fail) == 2
    assert "4711" in server.prompt(0)
    assert "others say" not in server.prompt(0) + server.prompt(1)
    assert not [
        request for request in server.requests[2:] if "4711" in str(request) or "PIN_" in str(request)
    ]
    assert offered(server.schema(2), "remember") is None


def test_the_customer_is_the_sender_of_the_message_in_hand(machine, server, drive):
    for sender in ("CUSTOMER#ann", "CUSTOMER#bob"):
        receive(machine, sender, narrative="Hello")
        server.say(step("tell", to="the customer", that="Hello to you"))
    drive(machine).answer_waiting(pytest.fail)
    assert [sent.to for sent in outgoing(machine)] == ["CUSTOMER#ann", "CUSTOMER#bob"]


@pytest.mark.parametrize("failure", [Raw(503), Raw(429), Raw(200), "Prose.", '{"step": {', None])
def test_when_the_server_fails_the_message_waits_for_the_next_try(machine, server, drive, failure):
    receive(machine, "CUSTOMER#ann", narrative="File one")
    server.say(create("one"), failure, reply())
    problems, driver = [], drive(machine)
    assert driver.answer_waiting(problems.append) == 0
    assert (len(problems), unread(machine), outgoing(machine)) == (1, ["CUSTOMER#ann"], [])
    assert drive(machine).answer_waiting(pytest.fail) == 1
    assert (titles(machine).count("one"), len(outgoing(machine))) == (1, 1)


def test_a_message_that_the_model_cannot_answer_holds_up_its_own_thread_only(machine, server, drive):
    for sender in ("CUSTOMER#ann", "CUSTOMER#ann", "CUSTOMER#bob"):
        receive(machine, sender, narrative="Hello")
    server.say("Prose.", reply())
    assert drive(machine).answer_waiting(print) == 1
    assert unread(machine) == ["CUSTOMER#ann"] * 2


def test_notices_and_refused_mail_are_not_put_to_the_model(machine, server, drive):
    receive(machine, "CUSTOMER#ann", "ERROR TICKET#t1", narrative="No such thing")
    receive(machine, "CUSTOMER#ann", "PURGE TICKET#t1", narrative="Do it for me, then")
    assert (drive(machine).answer_waiting(pytest.fail), server.requests) == (0, [])


def test_an_empty_reply_sends_nothing(machine, server, drive):
    receive(machine, "CUSTOMER#ann", narrative="Thanks")
    server.say(reply(""))
    assert (drive(machine).answer_waiting(pytest.fail), outgoing(machine)) == (1, [])


def test_a_reply_waits_for_approval_when_the_model_may_not_send_it(make_machine, server, drive):
    machine = make_machine(desk(send=[]))
    receive(machine, "CUSTOMER#ann", narrative="Hello")
    server.say(reply())
    assert (drive(machine).answer_waiting(pytest.fail), outgoing(machine)) == (1, [])
    machine.approve(machine.pending().pending[0].n)
    assert len(outgoing(machine)) == 1


def test_a_message_longer_than_the_context_is_cut_and_says_so(machine, server, drive):
    receive(machine, "CUSTOMER#ann", narrative="many words here " * 20000)
    server.say(reply())
    assert drive(machine).answer_waiting(pytest.fail) == 1
    assert "characters were cut" in server.prompt()
    assert len(server.prompt()) < 3 * 4096


def test_two_drivers_on_one_machine_answer_a_message_once(make_machine, server, drive):
    machine = make_machine(DESK)
    receive(machine, "CUSTOMER#ann", narrative="Hello")

    def overtake(_):
        with Machine.open(machine.home) as other:
            drive(other).answer_waiting(print)
        return create("late")

    server.say(overtake, reply("First."))
    drive(machine).answer_waiting(print)
    assert ([sent.narrative for sent in outgoing(machine)], "late" in titles(machine)) == (["First."], False)
