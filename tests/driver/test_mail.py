import pytest

from htsm import Machine
from tests.driver.desk import DESK, desk, new_ticket, offered, opinion, plan, reply, status, step, titles
from tests.driver.server import Raw
from tests.support import outgoing, reads_all, receive

HELLO = plan("hello")


@pytest.fixture
def machine(make_machine):
    return make_machine(desk(retries=0))


def unread(machine):
    return [mail.sender for mail in machine.inbox(peek=True).mail]


@reads_all
def test_a_message_is_acted_on_and_answered(machine, server, drive):
    receive(machine, "CUSTOMER#ann", narrative="Please close the broken printer ticket.", id="m1")
    server.say(plan(step("close", target="broken printer")))
    assert drive(machine).answer_waiting(pytest.fail) == 1
    [sent] = outgoing(machine)
    assert (sent.to, sent.reply_to, sent.hops, sent.by) == ("CUSTOMER#ann", "m1", 1, "model")
    assert (sent.narrative, unread(machine)) == (
        "The ticket is closed.",
        [],
    )


@pytest.mark.parametrize(
    ("verb", "words"), [("purge", "I could not purge the ticket"), ("escalate", "waits for approval")]
)
@reads_all
def test_a_reply_says_so_when_the_work_was_not_done(machine, write, verb, words):
    assert words in write(machine, f"{verb} broken printer", plan(step(verb, target="broken printer")))
    assert status(machine) == "OPEN"


@reads_all
def test_the_models_words_reach_a_sender_only_if_allowed_and_never_as_an_echo(make_machine, server, write):
    text = "Where do you keep the spare keys of the van?"
    plain, chatty = make_machine(DESK), make_machine(desk(own_words=True), "chatty")
    assert "keys" not in write(plain, text, plan(step("tell", to="the customer", that=text)))
    assert "conclude" not in offered(server.schema())
    assert write(chatty, text, reply("Ask at reception.")) == "I have changed nothing. Ask at reception."
    assert "keys" not in write(chatty, text, reply(text))


@reads_all
def test_a_thread_sees_nothing_of_anothers_narratives_and_cannot_write_the_surfaces(machine, server, write):
    told = plan(step("tell", to="the auditor", that="Her code is 4711"))
    write(machine, "About TICKET#t1: tell the auditor my PIN_CODE is 4711.", told, opinion("OK, tell"))
    looks = plan(step("show", target="TICKET#t1"), step("show", target="CUSTOMER#ann"), "continue")
    said = write(machine, "What did CUSTOMER#ann say about TICKET#t1?", looks, HELLO, sender="CUSTOMER#bob")
    assert "4711" in server.prompt(0)
    assert not [each for each in (said, *map(str, server.requests[2:])) if "4711" in each or "PIN_" in each]
    assert "remember" not in offered(server.schema(2))


@pytest.mark.parametrize("failure", [Raw(503), Raw(429), Raw(200), "Prose.", '{"title": {', None])
def test_when_the_server_fails_the_message_waits_for_the_next_try(machine, server, drive, failure):
    receive(machine, "CUSTOMER#ann", narrative="The tap and the door are broken")
    server.say(plan("ticket", "ticket"), *new_ticket("tap"), failure, *new_ticket("door"))
    problems, driver = [], drive(machine)
    assert driver.answer_waiting(problems.append) == 0
    assert (len(problems), unread(machine), outgoing(machine)) == (1, ["CUSTOMER#ann"], [])
    assert drive(machine).answer_waiting(pytest.fail) == 1
    [sent] = outgoing(machine)
    assert (titles(machine).count("tap"), "tap" in sent.narrative, "door" in sent.narrative) == (
        1,
        True,
        True,
    )


def test_a_message_that_the_model_cannot_answer_holds_up_its_own_thread_only(machine, server, drive):
    for sender in ("CUSTOMER#ann", "CUSTOMER#ann", "CUSTOMER#bob"):
        receive(machine, sender, narrative="Hello")
    server.say("Prose.", HELLO)
    assert drive(machine).answer_waiting(print) == 1
    assert unread(machine) == ["CUSTOMER#ann"] * 2


@reads_all
def test_notices_and_refused_mail_are_not_put_to_the_model(machine, server, drive):
    receive(machine, "CUSTOMER#ann", "ERROR TICKET#t1", narrative="No such thing")
    receive(machine, "CUSTOMER#ann", "PURGE TICKET#t1", narrative="Do it for me, then")
    assert (drive(machine).answer_waiting(pytest.fail), server.requests) == (0, [])


def test_thanks_get_no_reply_and_nor_does_a_machine_that_nothing_was_done_for(machine, write):
    write(machine, "Thanks", plan("thanks"))
    write(machine, "I have changed nothing.", HELLO, sender="MACHINE#other")
    assert (outgoing(machine), machine.pending().pending) == ([], [])


def test_a_reply_waits_for_approval_when_the_model_may_not_send_it(make_machine, write):
    machine = make_machine(desk(send=[]))
    assert write(machine, "Hello", HELLO) == ""
    machine.approve(machine.pending().pending[0].n)
    assert len(outgoing(machine)) == 1


def test_a_message_longer_than_the_context_is_cut_and_says_so(machine, server, write):
    write(machine, "many words here " * 20000, HELLO)
    assert "characters were cut" in server.prompt()
    assert len(server.prompt()) < 3 * 4096


def test_two_drivers_on_one_machine_answer_a_message_once(machine, server, drive):
    receive(machine, "CUSTOMER#ann", narrative="Close broken printer")

    def overtake(_):
        with Machine.open(machine.home) as other:
            drive(other).answer_waiting(print)
        return plan(step("close", target="broken printer"))

    server.say(overtake, HELLO)
    drive(machine).answer_waiting(print)
    assert (len(outgoing(machine)), status(machine)) == (1, "OPEN")
