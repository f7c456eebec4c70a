import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from htsm.api.actor import context_of
from htsm.repl.completion import CommandCompleter

REFUND = {
    "fields": {"amount": "number", "customer": "CUSTOMER"},
    "initial": "NEW",
    "transitions": [{"on": "APPROVE", "from": "NEW", "to": "OK"}, {"on": "ARCHIVE", "from": "OK"}],
}


def complete(actor, line):
    """The lines that Tab can make of a line."""
    found = CommandCompleter(context_of(actor)).get_completions(Document(line), CompleteEvent())
    return [line[: len(line) + each.start_position] + each.text for each in found]


@pytest.fixture
def desk(make_machine):
    desk = make_machine({"types": {"REFUND": REFUND}, "inventory": {"REFUND#r1": {}, "CUSTOMER#ann": {}}})
    desk.concept("the invoice")
    desk.acting(thread="side").send("THE_BOSS", "NOTIFY")
    return desk


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("/min", "/mint"),
        ("min", "mint"),
        ("/help wh", "/help why"),
        ("/mint the_i", "/mint THE_INVOICE"),
        ("/mint THE_B", "/mint THE_BOSS"),
        ("/bind THE_BOSS cu", "/bind THE_BOSS CUSTOMER#ann"),
        ("/do REFUND#r1 A", "/do REFUND#r1 APPROVE"),
        ("/do --key k REFUND#r1 UPDATE am", "/do --key k REFUND#r1 UPDATE amount="),
        ("/mint NEW_REFUND amount=4 customer=C", "/mint NEW_REFUND amount=4 customer=CUSTOMER#ann"),
        ("/list --mem", "/list --memory"),
        ("/list --memory c", "/list --memory cache"),
        ("/list --retired r", "/list --retired REFUND"),
        ("/status --thread s", "/status --thread side"),
        ("/approve ", "/approve 1"),
        ("/send CUSTOMER#ann 'A : b = 1' It's REF", "/send CUSTOMER#ann 'A : b = 1' It's REFUND#r1"),
    ],
)
def test_a_word_is_completed_by_what_its_place_takes(desk, typed, completed):
    assert complete(desk, typed) == [completed]


@pytest.mark.parametrize("typed", ["/nonsense a", "/send CUSTOMER#ann NOTIFY the", "/do ' ", "/status \x00"])
def test_prose_and_nonsense_complete_to_nothing(desk, typed):
    assert complete(desk, typed) == []


def test_a_model_is_offered_neither_the_operators_commands_nor_other_threads_names(desk):
    model = desk.acting("model", "own")
    assert complete(model, "/appr") == complete(model, "/mint THE_") == []


def test_a_large_machine_offers_a_bounded_list_that_typing_narrows(make_machine):
    desk = make_machine({"inventory": {f"TASK#t{n:03}": {} for n in range(400)}})
    assert len(complete(desk, "/why TASK")) == 100
    assert complete(desk, "/why TASK#t399") == ["/why TASK#t399"]
