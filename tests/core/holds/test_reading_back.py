"""A transition that waits for a sender to confirm what a model took from their mail."""

import pytest

from htsm import Machine
from tests.support import outgoing, receive, write_environment

ANN = "CUSTOMER#ann"


@pytest.fixture
def desk_with(tmp_path):
    opened = []

    def open_with(*more, **submit):
        transitions = [{"on": "SUBMIT", "from": "DRAFT", "to": "SENT", "confirm": True} | submit, *more]
        write_environment(tmp_path, {"types": {"REFUND": {"initial": "DRAFT", "transitions": transitions}}})
        opened.append(desk := Machine.open(tmp_path))
        receive(desk, ANN, narrative="My carp was not 8 lb.")
        return desk

    yield open_with
    for each in opened:
        each.close()


def submit(desk, amount=8, name="NEW_REFUND"):
    model = desk.acting("model", ANN)
    id = model.mint(name, {"amount": amount}, kind="REFUND").id
    return id, model.do(id, "SUBMIT")


def state(desk, id):
    return desk.status(id).fields["status"]


def last_mail(desk):
    desk.tick()
    return outgoing(desk)[-1]


@pytest.mark.parametrize(
    "yes", ["yes", "Yes, please.", "ok, that's right, thanks!", "YES\n\n> I am about to…\n> no"]
)
def test_it_waits_for_the_senders_plain_yes(desk_with, yes):
    desk = desk_with()
    id, held = submit(desk)
    assert (
        held.code == "confirm" and f"SUBMIT {id}, with amount 8. Is that right?" in last_mail(desk).narrative
    )
    assert not desk.acting("model", ANN).approve(held.n).ok
    receive(desk, ANN, narrative=yes)
    assert state(desk, id) == "SENT" and "confirmed" in last_mail(desk).narrative


@pytest.mark.parametrize(
    "sender, words, header",
    [
        *((ANN, words, {}) for words in ("yes?", "Yes, but make it 80", "yes 80", "ok", "not yes", "> yes")),
        (ANN, "yes", {"reply_to": "something-else"}),
        (ANN, "yes", {"by": "model"}),
        (ANN, "yes", {"at": "2020-01-01T00:00:00Z"}),
        (ANN, "No problem, that is right", {}),
        ("CUSTOMER#bob", "yes", {}),
        ("CUSTOMER#bob", "yes 1", {"thread": ANN}),
    ],
)
def test_nothing_else_is_a_yes(desk_with, sender, words, header):
    desk = desk_with()
    id, held = submit(desk)
    receive(desk, sender, narrative=words, **header)
    assert state(desk, id) == "DRAFT" and held.n in [row.n for row in desk.pending().pending]


@pytest.mark.parametrize("words, is_left_for_the_model", [("No.", False), ("No, it was 80.", True)])
def test_a_no_ends_the_question(desk_with, words, is_left_for_the_model):
    desk = desk_with()
    id, _ = submit(desk)
    receive(desk, ANN, narrative=words)
    assert (words in desk.inbox(peek=True).text) == is_left_for_the_model
    receive(desk, ANN, narrative="yes")
    assert state(desk, id) == "DRAFT"


def test_a_yes_to_the_old_values_is_none_to_the_new(desk_with):
    desk = desk_with()
    id, _ = submit(desk)
    first, model = last_mail(desk), desk.acting("model", ANN)
    assert model.do(id, "UPDATE", {"amount": 800}).ok and model.do(id, "SUBMIT").code == "confirm"
    receive(desk, ANN, narrative="yes", reply_to=first.id)
    receive(desk, ANN, narrative="yes")
    assert state(desk, id) == "DRAFT" and "amount 800" in last_mail(desk).narrative


def test_of_several_questions_the_answer_names_one(desk_with):
    desk = desk_with()
    (first, _), (second, held) = submit(desk), submit(desk, 9, "OTHER_REFUND")
    assert f'"yes {held.n}"' in last_mail(desk).narrative
    receive(desk, ANN, narrative="yes")
    assert "question's number" in last_mail(desk).narrative
    receive(desk, ANN, narrative=f"yes {held.n}")
    assert (state(desk, first), state(desk, second)) == ("DRAFT", "SENT")


def test_the_sender_comes_before_the_operator(desk_with):
    desk = desk_with(approval=True)
    id, held = submit(desk)
    for _ in range(2):
        receive(desk, ANN, narrative="yes")
        assert state(desk, id) == "DRAFT" and desk.pending().pending[0].kind == "approval"
    assert desk.approve(held.n).ok and state(desk, id) == "SENT"


def test_a_rules_step_on_a_models_values_waits_too(desk_with):
    desk = desk_with(
        {"on": "PAY", "from": "SENT", "to": "PAID", "confirm": True},
        confirm=False,
        do=[{"action": "PAY {self.id}"}],
    )
    id, _ = submit(desk)
    assert state(desk, id) == "SENT"
    receive(desk, ANN, narrative="yes")
    assert state(desk, id) == "PAID"


def test_values_that_no_model_chose_are_not_read_back_nor_those_that_the_guard_lets_pass(desk_with):
    desk = desk_with(confirm={"if": "self.amount > 5"})
    assert submit(desk, 5)[1].ok
    assert receive(desk, ANN, "MINT REFUND : amount = 90", "SUBMIT REFUND").outcome == "done"
    assert [row.fields["status"] for row in desk.list("REFUND").objects] == ["SENT"] * 2
