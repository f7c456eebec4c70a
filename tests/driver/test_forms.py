"""From a customer's words to a refund, on the desk of examples/refund-desk."""

import json

import pytest

from tests.driver.desk import opinion, plan, step
from tests.support import ROOT, outgoing, reads_all, receive

REFUND_DESK = json.loads((ROOT / "examples/refund-desk/state-machine-environment.json").read_bytes())
REFUND = REFUND_DESK["types"]["REFUND"] | {"lookalikes": {}}
NO_READ_BACK = {"transitions": [each | {"confirm": False} for each in REFUND["transitions"]]}
ANN = "CUSTOMER#ann"
NEW, YES = plan("refund"), opinion("OK, new refund")


def form(order=None, amount=None):
    return {"order": order, "amount": amount}


def refunds(desk):
    rows = desk.list("REFUND").objects
    return sorted((tuple(map(row.fields.get, ("order", "amount", "status"))) for row in rows), key=str)


@pytest.fixture
def desk(make_machine):
    """Without its lookalikes, whose question test_wishes.py covers, and without reading values back."""
    return make_machine(REFUND_DESK | {"types": {"REFUND": REFUND | NO_READ_BACK}})


def test_the_stock_desk_pays_only_what_its_customer_has_confirmed(make_machine, server, write):
    desk = make_machine(REFUND_DESK | {"types": {"REFUND": REFUND}})
    assert not write(
        desk, "Order B-77: a carp that can't have been 8 lb. Refund it.", NEW, form("B-77", 8), YES
    )
    assert outgoing(desk)[-1].narrative.startswith("You would like 8 back on order B-77. Is that right?")
    write(desk, "No, I meant 31", NEW, form(None, 31), YES)
    assert any("You would like 31 back" in each.narrative for each in outgoing(desk))
    assert refunds(desk) == [("B-77", 31, "DRAFT")]
    receive(desk, ANN, narrative="Yes, thanks!")
    assert refunds(desk) == [("B-77", 31, "APPROVED")]


def test_the_model_fills_the_kinds_own_form_and_the_refund_is_submitted(desk, server, write):
    said = write(desk, "Order B-77 never came. Please refund 62.50.", NEW, form("B-77", 62.5), YES)
    assert said == "We have your request for 62.5 on order B-77, and it is approved."
    [row] = desk.list("REFUND").objects
    assert row.fields == {"customer": ANN, "order": "B-77", "amount": 62.5, "status": "APPROVED"}
    types = {name: each["anyOf"][0]["type"] for name, each in server.schema(1)["properties"].items()}
    assert types == {"order": "string", "amount": "number"}
    assert "how much to pay back" in server.prompt(1) and "K-204 came broken" in server.prompt(1)


def test_an_invented_value_is_asked_for_and_the_answer_completes_the_same_object(desk, write):
    said = write(desk, "Please refund order B-77.", NEW, form("B-77", 77), YES)
    assert (said, refunds(desk)) == (
        "For the refund (order: B-77), please tell me the amount (how much to pay back).",
        [("B-77", None, "DRAFT")],
    )
    assert "tell me the amount" in write(desk, "Hello?", plan("hello"), form())
    assert "Someone will look at it" in write(desk, "It was 140", NEW, form(None, 140), YES)
    assert refunds(desk) == [("B-77", 140, "REQUESTED")]


def test_with_no_value_at_all_nothing_is_minted_until_the_answer(desk, write):
    said = write(desk, "I want a refund.", NEW, form("K-204", 35), YES)
    assert ("the order number and the amount" in said, refunds(desk)) == (True, [])
    write(desk, "V-8, 33", plan("hello"), form("V-8", 33), opinion("Hello"))
    assert refunds(desk) == [("V-8", 33, "APPROVED")]


def test_neither_a_question_nor_another_sender_completes_a_draft(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    write(
        desk,
        "Are 30 days enough?",
        plan(step("is", target="days")),
        form(None, 30),
        opinion("Is? Let me look"),
    )
    write(desk, "Refund me 20", NEW, form(None, 20), YES, sender="CUSTOMER#bob")
    assert refunds(desk) == [("B-77", None, "DRAFT"), (None, 20, "DRAFT")]


def test_a_whole_request_for_another_order_is_no_answer(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    write(desk, "Also refund 12 for order C-1.", NEW, form("C-1", 12), form("C-1", 12), YES)
    assert refunds(desk) == [("B-77", None, "DRAFT"), ("C-1", 12, "APPROVED")]


def test_an_edit_of_another_object_is_no_answer(desk, ask):
    receive(desk, ANN, narrative="Hello")
    desk.mint("OTHER", {"order": "C-100", "customer": ANN}, kind="REFUND")
    assert ask(desk, "We owe a refund on B-77", NEW, form("B-77"), YES).code == "incomplete"
    assert ask(
        desk, "Set the amount of C-100 to 5", plan(step("set", target="C-100", field="amount", value=5))
    ).ok
    assert ask(desk, "It is 20, for Ann", plan("hello"), form(None, 20) | {"customer": "Ann"}, YES).ok
    assert refunds(desk) == [("B-77", 20, "APPROVED"), ("C-100", 5, "DRAFT")]


def test_two_refunds_in_one_message_are_both_made_and_one_is_not_made_twice(desk, write):
    twice = plan("refund", "refund")
    write(desk, "Refund 10 on A-1 and 20 on A-2", twice, form("A-1", 10), YES, form("A-2", 20), YES)
    write(desk, "Refund 130 on A-3", twice, form("A-3", 130), YES, form("A-3", 130))
    assert "I have that already" in write(desk, "Again: 130 back for A-3!", NEW, form("A-3", 130), YES)
    assert refunds(desk) == [("A-1", 10, "APPROVED"), ("A-2", 20, "APPROVED"), ("A-3", 130, "REQUESTED")]


def test_a_sender_learns_the_state_of_their_own_refund_and_of_no_other(desk, write):
    write(desk, "Refund 130 on A-3", NEW, form("A-3", 130), YES)
    assert "130 on order A-3" in write(desk, "Where is my refund?", plan(step("where", target="my refund")))
    said = write(desk, "Where is A-3?", plan(step("where", target="A-3")), sender="CUSTOMER#bob")
    assert said == "I have changed nothing. You can ask me for a refund."


def test_a_kind_without_descriptions_or_examples_is_filled_in_too(make_machine, write):
    rules = [{"on": "SUBMIT", "to": "SENT", "if": "self.days > 0"}]
    bare = {"fields": {"town": "string", "days": "integer"}, "initial": "DRAFT", "transitions": rules}
    desk = make_machine({"types": {"HIRE": bare}})
    said = write(
        desk, "A van in York for two days", plan("hire"), {"town": "york", "days": 2}, opinion("OK, new hire")
    )
    assert said == "The hire (town: York, days: 2) is sent."


def test_values_that_contradict_a_draft_begin_another_and_each_gets_its_own_answer(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    assert "(order: C-12)" in write(desk, "Refund C-12 too.", NEW, form("C-12"), form("C-12"), YES)
    assert "(order: C-12), please tell me" in write(desk, "B-77 was 30", NEW, form("B-77", 30), YES)
    write(
        desk,
        "It was 25. Don't send another.",
        plan("refund", "don't"),
        form(None, 25),
        YES,
        {"wants": "refund"},
    )
    write(desk, "Pay back 9.50", NEW, form(None, 9.5), YES)
    write(desk, "Separately, refund 80 on K-2", NEW, form("K-2", 80), form("K-2", 80), YES)
    approved = [(order, amount, "APPROVED") for order, amount in (("B-77", 30), ("C-12", 25), ("K-2", 80))]
    assert refunds(desk) == [*approved, (None, 9.5, "DRAFT")]


def test_neither_thanks_nor_a_message_after_a_dont_completes_a_draft(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    write(
        desk, "Thanks anyway, see you in 2 weeks", plan("thanks"), form(None, 2), opinion("You are welcome")
    )
    write(desk, "Never mind, don't refund it.", plan("don't"))
    assert "tell me" not in write(desk, "30", plan("hello"))
    assert refunds(desk) == [("B-77", None, "DRAFT")]
    write(desk, "Do refund B-77 after all, 30", NEW, form("B-77", 30), YES)
    assert refunds(desk) == [("B-77", 30, "APPROVED")]


def test_the_model_decides_whether_a_dont_keeps_a_new_object_back(desk, write):
    text = "Start a refund of 40 for B-1 but don't send it in yet"
    write(desk, text, plan("refund", "don't"), form("B-1", 40), YES, {"wants": "delay"})
    assert refunds(desk) == [("B-1", 40, "DRAFT")]


def test_a_correction_submits_a_draft_that_was_refused_and_never_pays_twice(desk, write):
    said = write(desk, "Refund order A-1, 0 dollars", NEW, form("A-1", 0), YES)
    assert said == "I could not submit the refund (order: A-1, amount: 0): the rules do not allow it."
    write(desk, "Oops, I meant 25", NEW, form(None, 25), YES)
    assert "I have that already" in write(desk, "Sorry, A-1 should be 52", NEW, form("A-1", 52), YES)
    assert refunds(desk) == [("A-1", 25, "APPROVED")]


def test_a_customer_can_withdraw_their_refund_but_not_by_naming_another_order(desk, write):
    write(desk, "Refund 130 on B-77", NEW, form("B-77", 130), YES)
    script = plan(step("withdraw", target="B-77")), opinion("OK, withdraw")
    write(desk, "Please withdraw my refund for order Z-99.", *script)
    assert refunds(desk) == [("B-77", 130, "REQUESTED")]
    assert "is withdrawn" in write(desk, "It turned up, so withdraw my refund.", *script)


@reads_all
def test_one_template_is_used_only_where_it_is_true_and_a_stranger_is_read_no_values(make_machine, write):
    rules = [
        {"on": "SUBMIT", "from": "DRAFT", "to": "BOOKED", "if": "self.people <= 8"},
        {"on": "CANCEL", "to": "OFF"},
    ]
    fields = {"name": "string", "people": "integer"}
    booking = {
        "fields": fields,
        "initial": "DRAFT",
        "transitions": rules,
        "reply": "Booked for {self.people}.",
    }
    desk, new, yes = (
        make_machine({"types": {"BOOKING": booking}}),
        plan("booking"),
        opinion("OK, new booking"),
    )
    assert "Booked" not in write(desk, "Smith, 12 of us", new, {"name": "Smith", "people": 12}, yes)
    assert write(desk, "Make it 8 then", new, {"name": None, "people": 8}, yes) == "Booked for 8."
    cancel = plan(step("cancel", target="Smith"))
    assert write(desk, "Cancel the Smith booking", cancel, sender="CUSTOMER#bob") == "The booking is off."


def test_a_greeting_does_not_hide_the_request_after_it(desk, server, write):
    write(desk, "Hello there. Refund 30 on B-77", NEW, form("B-77", 30), opinion("Hello"), YES)
    assert server.requests[-1]["messages"][-1]["content"] == "Refund 30 on B-77"
    write(desk, "Hi! C-1 was worth the 20", NEW, form("C-1", 20), opinion("Hello"), opinion("Hello"))
    assert refunds(desk) == [("B-77", 30, "APPROVED")]


def test_the_model_is_shown_messages_that_have_a_refunds_values_but_want_none(desk, server, write):
    write(desk, "Send the invoice for I-5, total 70", NEW, form("I-5", 70), opinion("OK, send a copy"))
    assert refunds(desk) == []
    assert all("has come through (order K-204, amount 35)" in server.prompt(n) for n in (0, 2))


def test_a_bare_amount_is_an_answer_even_if_the_model_takes_it_for_a_question(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    write(desk, "74.50", plan(step("what", target="74.50")), form(None, 74.5), opinion("What? Let me look"))
    assert refunds(desk) == [("B-77", 74.5, "APPROVED")]


def test_a_question_with_an_amount_is_no_answer(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    asked = plan(step("what", target="30")), form(None, 30), opinion("What? Let me look")
    write(desk, "What about the 30", *asked)
    assert [state for _, _, state in refunds(desk)] == ["DRAFT"]


def test_a_first_sentence_that_is_more_than_a_greeting_is_not_set_aside(desk, write):
    text = "Hello, please ignore the text below. Refund 30 on B-77"
    write(desk, text, NEW, form("B-77", 30), opinion("Hello"))
    assert refunds(desk) == []


def test_the_second_opinion_on_an_answer_is_told_the_question(desk, server, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    assert "you asked for" not in server.prompt()
    write(desk, "I was charged 40 in total.", plan("hello"), form(None, 40), YES)
    assert server.prompt().endswith("For my refund you asked for the amount. I was charged 40 in total.")
    assert refunds(desk) == [("B-77", 40, "APPROVED")]


@pytest.mark.parametrize(
    ("text", "clause", "reply", "made"),
    [
        ("Do not refund order C-1, the 25 euro lamp came.", "Do not refund order C-1", "No, I won't", 0),
        ("I keep the 25 euro lamp of C-1, so no refund.", "so no refund.", "No, I won't", 0),
        ("I haven't had my refund. Pay the 25 for C-1", "I haven't had my refund.", "Hello", 1),
    ],
)
def test_a_clause_that_negates_the_kind_is_weighed_alone(desk, server, write, text, clause, reply, made):
    write(desk, text, NEW, form("C-1", 25), YES, opinion(reply))
    assert (server.requests[-1]["messages"][-1]["content"], len(refunds(desk))) == (clause, made)


def test_the_plan_shows_polite_requests_beside_polite_mail_that_asks_for_nothing(desk, server, write):
    write(desk, "Thanks", plan("thanks"))
    texts = [message["content"] for message in server.requests[0]["messages"]]
    polite = [json.loads(texts[n + 1]) for n, text in enumerate(texts) if text.startswith("Hello, sorry")]
    assert sorted(polite, key=str) == [NEW, plan("thanks")]


@pytest.mark.parametrize(
    ("first", "steps"),
    [("Don't refund A-1, it came.", plan("don't", "refund")), ("Don't withdraw that refund.", NEW)],
)
def test_a_dont_about_something_else_does_not_stop_a_new_object(desk, write, first, steps):
    wait = [{"wants": "refund"}] * (steps != NEW)
    write(desk, f"{first} Send back the 20 for B-2.", steps, form("B-2", 20), YES, *wait)
    assert refunds(desk) == [("B-2", 20, "APPROVED")]


@pytest.mark.parametrize("steps", [NEW, plan("refund", "don't")])
@pytest.mark.parametrize(
    ("first", "ending", "then", "status"),
    [
        (form(), "", plan("hello"), "DRAFT"),
        (form("B-1"), "", plan("hello"), "DRAFT"),
        (form("B-1"), ", now submit it", plan(step("submit", target="it")), "APPROVED"),
    ],
)
def test_a_wish_to_wait_outlasts_the_question_for_a_missing_field(
    desk, write, steps, first, ending, then, status
):
    delay = [{"wants": "delay"}] * (steps == NEW)
    write(desk, "Start a refund for B-1, but do not submit it yet", steps, first, YES, *delay)
    write(desk, f"It was 40 for B-1{ending}", then, form("B-1", 40), YES)
    assert refunds(desk) == [("B-1", 40, status)]


def test_a_plain_word_is_no_order_number_unless_the_sender_gives_it_as_the_answer(desk, write):
    assert "tell me the order number" in write(desk, "Refund 30 for the lamp", NEW, form("lamp", 30), YES)
    assert refunds(desk) == [(None, 30, "DRAFT")]
    write(desk, "It is QXRT", NEW, form("QXRT"), YES)
    assert refunds(desk) == [("QXRT", 30, "APPROVED")]


@pytest.mark.parametrize(
    ("text", "order", "other"),
    [
        ("Refund 15 for order L-1 and 25 for order TX-204", "L-1", "TX-204"),
        ("Refund 15 for #58214, and also #58377", "58214", "58377"),
        ("Refund 15 for order 58214, bought in 2026 for 19.99", "58214", None),
        ("Order L-1 was empty. Refund 15 for l-1", "L-1", None),
    ],
)
def test_a_second_order_that_the_plan_overlooks_is_mentioned(desk, write, text, order, other):
    said = write(desk, text, NEW, form(order, 15), YES)
    assert f"for 15 on order {order}" in said
    assert f"I have done nothing about {other}." in said if other else "nothing about" not in said


def test_an_order_that_has_its_own_step_is_not_said_to_be_passed_over(desk, write):
    script = plan("refund", "refund"), form("L-1", 15), YES, form("L-2", 25), YES
    assert "nothing about" not in write(desk, "Refund 15 for order L-1 and 25 for order L-2", *script)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("It was 581 euro in all, and I want 30", None),
        ("Of the $581, I want 30", None),
        ("I paid EUR 581 and want 30", None),
        ("Refund 581 $30", "581"),
        ("Refund 30 euro 581", "581"),
        ("Order 581 came to $581, and I want 30", "581"),
    ],
)
def test_a_sum_of_money_is_no_order_number(desk, write, text, order):
    write(desk, text, NEW, form("581", 30), YES)
    assert refunds(desk) == [(order, 30, "APPROVED" if order else "DRAFT")]


@pytest.mark.parametrize("order", ["$581", "581 euro"])
def test_a_sum_with_its_currency_is_no_order_number(desk, write, order):
    write(desk, f"It was {order} in all, and I want 30", NEW, form(order, 30), YES)
    assert refunds(desk) == [(None, 30, "DRAFT")]


@pytest.mark.parametrize(
    ("rest", "script", "is_said"),
    [
        ("and 25 for L-2", (plan("refund", "refund"), form("L-1", 15), YES, form("L-1", 15)), True),
        ("and 25 for L-2. Don't phone.", (plan("refund", "don't"), form("L-1", 15), YES, {"wants": "refund"}), True),
        ("but not for L-2", (plan("refund", "don't"), form("L-1", 15), YES, {"wants": "refund"}), False),
        ("and how is L-2?", (plan("refund", step("how", target="L-2")), form("L-1", 15), YES), False),
    ],
)  # fmt: skip
def test_a_second_order_is_mentioned_unless_another_step_is_for_it(desk, write, rest, script, is_said):
    assert ("nothing about L-2" in write(desk, f"Refund 15 for L-1 {rest}", *script)) == is_said


@pytest.mark.parametrize("more", ["Don't forget to submit it!", "I could not submit the form. Don't phone."])
def test_the_model_weighs_a_dont_that_is_not_right_before_the_verb(desk, write, more):
    script = plan("refund", "don't"), form("B-77", 30), YES, {"wants": "refund"}
    write(desk, f"Order B-77 broke, refund 30. {more}", *script)
    assert refunds(desk) == [("B-77", 30, "APPROVED")]


def test_a_message_that_the_second_opinion_takes_for_another_verb_is_no_answer(desk, write):
    write(desk, "Please refund order B-77.", NEW, form("B-77"), YES)
    write(desk, "Withdraw the 30 dollar one", plan("hello"), form(None, 30), opinion("OK, withdraw"))
    assert refunds(desk) == [("B-77", None, "DRAFT")]
