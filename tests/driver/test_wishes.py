"""For a kind with lookalikes, the model is also asked what the writer wants."""

import json

import pytest

from tests.driver.desk import opinion, plan, step
from tests.driver.test_forms import NEW, NO_READ_BACK, REFUND_DESK, YES, form, refunds
from tests.support import receive

REFUND = REFUND_DESK["types"]["REFUND"] | NO_READ_BACK
TEXT = "The lamp of B-77 was dented, and I am 30 out of pocket"
FILLED, PAID = form("B-77", 30), [("B-77", 30, "APPROVED")]
REPAIR = {
    "fields": {"thing": "string"},
    "examples": [{"text": "Please mend my clock", "fields": {"thing": "clock"}}],
    "lookalikes": {"advice": ["How do I mend a clock?"]},
}


def wants(wish):
    return {"wants": wish}


@pytest.fixture
def desk(make_machine):
    return make_machine(REFUND_DESK | {"types": {"REFUND": REFUND}})


@pytest.mark.parametrize("steps", [plan("thanks"), plan("hello", step("what", target="lamp")), plan()])
def test_a_request_that_the_plan_overlooks_is_done(desk, write, steps):
    said = write(desk, TEXT, steps, wants("Refund"), FILLED, YES)
    assert (said, refunds(desk)) == ("We have your request for 30 on order B-77, and it is approved.", PAID)


@pytest.mark.parametrize(
    "script",
    [
        (NEW, FILLED, YES, wants("exchange")),
        (NEW, FILLED, opinion("No, I won't")),
        (NEW, FILLED, opinion("You are welcome")),
        (NEW, FILLED, opinion("What? Let me look")),
        (plan("hello"), wants("information")),
        (plan("hello"), wants("refund"), FILLED, opinion("OK, send a copy")),
        (plan("don't"),),
    ],
)
def test_nothing_is_made_unless_the_wish_and_the_second_opinion_agree(desk, write, script):
    write(desk, TEXT, *script)
    assert refunds(desk) == []


@pytest.mark.parametrize("reply", ["OK, withdraw", "OK, change"])
@pytest.mark.parametrize("is_planned", [True, False])
def test_a_second_opinion_that_names_other_work_is_never_outvoted(desk, write, reply, is_planned):
    rest = FILLED, opinion(reply)
    script = (NEW, *rest, wants("refund")) if is_planned else (plan("thanks"), wants("refund"), *rest)
    assert "I was not sure" in write(desk, TEXT, *script)
    assert refunds(desk) == []


@pytest.mark.parametrize("reply", ["You are welcome", "What? Let me look", "No, I won't"])
def test_a_wish_that_is_overruled_beside_thanks_still_gets_a_reply(desk, write, reply):
    assert "I was not sure" in write(desk, TEXT, plan("thanks"), wants("refund"), FILLED, opinion(reply))


def test_a_wish_for_something_else_is_not_asked_to_be_said_again(desk, write):
    said = write(desk, TEXT, NEW, FILLED, opinion("OK, change"), wants("exchange"))
    assert said == "I have changed nothing. You can ask me for a refund."


@pytest.mark.parametrize("steps", [(plan("hello"), wants("refund")), (NEW,)])
def test_a_turn_to_something_else_does_not_complete_a_draft(desk, server, write, steps):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES, wants("refund"))
    as_answer = form(None, 45), YES, wants("exchange")
    as_request = form(None, 45), opinion("No, I won't")
    write(desk, "I would rather have the 45 dollar model", *steps, *as_answer, *as_request)
    assert refunds(desk) == [("B-77", None, "DRAFT")]
    assert "you asked for the amount. I would rather have" in server.prompt(-3)
    write(desk, "It is 30", plan("hello"), wants("nothing"), form(None, 30), YES)
    assert refunds(desk) == PAID


@pytest.mark.parametrize("lookalikes", [REPAIR["lookalikes"], {}])
def test_a_wish_for_another_kind_stops_the_planned_one(make_machine, write, lookalikes):
    types = {"REFUND": REFUND, "REPAIR": REPAIR | {"lookalikes": lookalikes}}
    machine = make_machine(REFUND_DESK | {"types": types})
    assert "I was not sure" in write(machine, TEXT, NEW, FILLED, YES, wants("repair"))
    assert machine.list("REPAIR").objects == refunds(machine) == []


def test_a_long_sample_does_not_crowd_out_the_others(make_machine, server, write):
    refund = REFUND | {"lookalikes": {"rant": ["Awful! " * 4000], "refund's fate": ["Where is it?"]}}
    machine = make_machine(REFUND_DESK | {"types": {"REFUND": refund}})
    write(machine, TEXT, plan("hello"), wants("refund's fate"))
    assert "Where is it?" in server.prompt() and "K-204" in server.prompt()


def test_a_bare_command_needs_no_further_question(desk, write):
    write(desk, "Create a refund for order B-77, amount 30", NEW, FILLED)
    assert refunds(desk) == PAID


def test_a_question_is_still_answered_when_the_wish_is_overruled(desk, write):
    write(desk, TEXT, NEW, FILLED, YES, wants("refund"))
    script = plan(step("how", target="B-77")), wants("refund"), form("B-77"), opinion("How? Let me look")
    assert "it is approved" in write(desk, "How is B-77 doing?", *script)


def test_a_wish_neither_makes_thanks_an_answer_nor_an_answer_a_second_refund(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES, wants("refund"))
    thanks = form(None, 5), opinion("You are welcome")
    script = *thanks, wants("nothing"), *thanks
    write(desk, "Thanks, you deserve 5 stars for speed", plan("thanks"), wants("refund"), *script)
    assert refunds(desk) == [("B-77", None, "DRAFT")]
    write(
        desk,
        "I was charged 30 in total",
        plan("hello"),
        wants("refund"),
        form(None, 30),
        YES,
        wants("refund"),
    )
    assert refunds(desk) == PAID


def test_a_polite_answer_is_taken_if_the_wish_says_that_it_is_one(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES, wants("refund"))
    script = plan("thanks"), wants("nothing"), form(None, 30), opinion("You are welcome"), wants("refund")
    write(desk, "Thanks for writing back so soon! The receipt says 30. Have a good day", *script)
    assert refunds(desk) == PAID


def test_words_beside_a_senders_own_actions_are_not_searched_for_a_wish(desk, server, drive):
    fields = 'customer = "CUSTOMER#ann", order = "B-77", amount = 30'
    receive(desk, "CUSTOMER#ann", f"MINT REFUND#r1 : {fields}", narrative="I want my money back")
    server.say(plan("hello"))
    assert drive(desk).answer_waiting(pytest.fail) == 1
    assert (len(server.requests), len(refunds(desk))) == (1, 1)


def test_a_message_may_want_two_kinds_although_the_model_names_one(make_machine, write):
    machine = make_machine(REFUND_DESK | {"types": {"REFUND": REFUND, "REPAIR": REPAIR}})
    repair = {"thing": "radio"}, opinion("OK, new repair"), wants("refund")
    text = f"{TEXT}. My radio hums too."
    write(machine, text, plan("refund", "repair"), FILLED, YES, wants("refund"), *repair)
    assert (refunds(machine), len(machine.list("REPAIR").objects)) == (PAID, 1)


def test_a_wish_that_is_not_on_offer_is_asked_for_again(desk, server, write):
    write(desk, TEXT, plan("hello"), wants("a pony"), wants("Spare part."))
    assert "must be one of" in server.prompt()
    assert server.schema()["properties"]["wants"]["enum"] == [*REFUND["lookalikes"], "refund"]


@pytest.mark.parametrize(("context", "has_all"), [(4096, True), (1000, False)])
def test_the_examples_are_mixed_and_end_with_a_lookalike_however_few_fit(
    make_machine, server, ask, context, has_all
):
    machine = make_machine(REFUND_DESK | {"config": {"model": {"context": context}}})
    ask(machine, TEXT, plan("hello"), wants("help"))
    shown = [json.loads(each["content"])["wants"] for each in server.requests[1]["messages"][2::2]]
    assert shown[-1] != "refund" and 0.25 < shown.count("refund") / len(shown) < 0.5
    assert (len(shown) == len(REFUND["examples"]) + sum(map(len, REFUND["lookalikes"].values()))) == has_all


def test_a_plan_shows_four_of_a_kinds_examples_and_its_form_shows_all(desk, server, write):
    write(desk, TEXT, NEW, FILLED, YES, wants("refund"))
    seen = [[each["text"] in server.prompt(n) for each in REFUND["examples"]] for n in (0, 1)]
    assert seen == [[True] * 4 + [False] * 4, [True] * 8]
