"""There is one place that decides what a reader sees, and every way of looking goes through it."""

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from htsm.api.actor import context_of
from htsm.core.readers import ReaderView
from htsm.driver.candidates import Candidates
from htsm.repl.completion import CommandCompleter
from tests.support import drop, outgoing, receive

SECRET = "CARD#b4k9qa"


@pytest.fixture
def desks(make_machine, monkeypatch):
    """Two machines that differ in one object, which is hidden from confined readers."""
    monkeypatch.setattr(ReaderView, "hides", lambda self, id: self.reader.confined and id == SECRET)
    shared = {"id": "MACHINE#m", "inventory": {"CARD#zz0000": {"title": "Ann's card"}}}
    secret = {"inventory": shared["inventory"] | {SECRET: {"title": "Bob's card"}}}
    return make_machine(shared | secret, "with"), make_machine(shared, "without")


@pytest.mark.parametrize(
    "line",
    [
        *(f"{verb} {SECRET}" for verb in ("status", "why", "log", "bind THE_CARD")),
        *(
            "status card_b4k9qa",
            "status CARD#b4k9qb",
            "status THE_CARD",
            "list",
            "list --search Bob",
            "list --at 1",
        ),
        *(f"do {SECRET} UPDATE a=1", f"send {SECRET} NOTIFY Hi", f"do CARD#zz0000 UPDATE twin={SECRET}"),
    ],
)
def test_a_hidden_object_is_like_one_that_does_not_exist(desks, line):
    hidden, absent = (desk.acting("model", "CUSTOMER#ann").parse_input(line) for desk in desks)
    assert hidden == absent
    assert desks[0].acting("model").parse_input(line) != absent


def test_mail_completion_and_the_drivers_prompt_look_through_the_same_view(desks):
    def seen_by_ann(desk):
        receive(desk, "CUSTOMER#ann", f"QUERY {SECRET}")
        context = context_of(desk.acting("model", "CUSTOMER#ann"))
        completions = CommandCompleter(context).get_completions(Document("status CARD"), CompleteEvent())
        with context.reading() as view:
            candidates = Candidates(view, f"Bob's card {SECRET}", []).all
        return outgoing(desk)[0].actions, [each.text for each in completions], candidates

    assert seen_by_ann(desks[0]) == seen_by_ann(desks[1])


def test_a_confined_model_counts_as_pending_only_what_it_can_list(make_machine):
    desk = make_machine({"routes": {"BANK#b": "no/such/folder"}})
    desk.send("BANK#b", "NOTIFY")
    drop(desk.home, "No header.")
    desk.tick()
    for actor, count in ((desk, 1), (desk.acting("model", "CUSTOMER#ann"), 0)):
        listed = actor.pending()
        assert (actor.status().machine["pending"], len(listed.pending), len(listed.rejected)) == (count,) * 3
