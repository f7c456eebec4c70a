import re

import pytest

from htsm.core.names.extraction import extract
from tests.support import outgoing, reads_all, receive


def concepts(text, kinds=("CUSTOMER", "TASK", "GIFT_CARD")):
    return list(extract(text, kinds, lambda: {"APPROVE", "PAID"}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask THE_REVIEWER about ACME.", ["THE_REVIEWER", "ACME"]),
        ("The customer wants a new task.", ["THE_CUSTOMER", "NEW_TASK"]),
        ("Use the gift card, not the weather.", ["THE_GIFT_CARD"]),
        ("See CUSTOMER#Zv82q9 and TASK#AB_CD.", []),
        ("Run `MAKE_ALL` or\n```\nSET_UP\n```\nthen stop.", []),
        ("It is at https://example.org/BIG_FILE and in SRC/MAIN_LOOP.py today.", []),
        ("We APPROVE it, so it is PAID.", []),
        ("The API returns JSON over HTTP, FYI.", []),
        ("WHERE IS MY MONEY? Ask BILLING today.", ["BILLING"]),
        ("TELL THE_MANAGER AT ONCE!", ["THE_MANAGER"]),
        ("Flight HAT069 is late.", []),
    ],
)
def test_extraction_takes_names_and_passes_over_everything_else(text, expected):
    assert concepts(text) == expected


def test_a_concept_keeps_its_sentence_and_has_no_effect(make_machine):
    desk = make_machine()
    receive(desk, "ENVIRONMENT", narrative="Hello. Ask THE_REVIEWER about `it`. Bye.")
    assert [(n.name, n.sentence) for n in desk.concept().names] == [
        ("THE_REVIEWER", "Ask THE_REVIEWER about `it`.")
    ]
    assert desk.pending().pending == []
    assert desk.status("THE_REVIEWER").pointers == ["THE_REVIEWER"]


def test_a_kind_that_the_same_message_introduces_is_known(make_machine):
    desk = make_machine()
    receive(desk, "ENVIRONMENT", "UPDATE CUSTOMER#a1 : x = 1", narrative="Call the customer.")
    assert desk.concept().concepts == ["THE_CUSTOMER"]


def test_a_concept_expires_unless_it_is_used(make_machine, clock):
    desk = make_machine()
    desk.concept("the customer")
    desk.concept("the invoice")
    clock.advance("20m")
    receive(desk, "ENVIRONMENT", narrative="Still about THE_INVOICE here.")
    clock.advance("20m")
    assert desk.concept().concepts == ["THE_INVOICE"]


def test_the_least_recently_used_concept_goes_beyond_the_limit_and_no_handle_does(make_machine):
    desk = make_machine({"config": {"concept_limit": 3}})
    task = desk.mint("THE_TASK").id
    for term in ("one", "two", "three", "one", "four"):
        desk.concept(term)
    assert set(desk.concept().concepts) == {"ONE", "THREE", "FOUR"}
    receive(desk, "ENVIRONMENT", narrative="Both THREE and FIVE matter.")
    assert set(desk.concept().concepts) == {"THREE", "FOUR", "FIVE"}
    assert desk.status("THE_TASK").id == task


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("THE_CUSTOMER", "CUSTOMER"),
        ("AN_ORDER", "ORDER"),
        ("A_NEW_GIFT_CARD", "GIFT_CARD"),
        ("the task", "TASK"),
    ],
)
def test_minting_reads_the_kind_from_the_name(make_machine, name, kind):
    assert re.fullmatch(kind + "#[a-z0-9]{6}", make_machine().mint(name).id)


def test_minting_moves_a_concept_to_the_inventory_and_leaves_a_handle(make_machine):
    desk = make_machine({"config": {"id_length": 9}})
    desk.concept("the boss")
    id = desk.mint("THE_BOSS", kind="PERSON").id
    assert re.fullmatch("PERSON#[a-z0-9]{9}", id)
    assert desk.concept().concepts == []
    assert (desk.status("THE_BOSS").id, desk.status(id).memory) == (id, "inventory")


def test_a_live_handle_is_minted_again_only_with_new(make_machine):
    desk = make_machine()
    first = desk.mint("THE_TASK").id
    again = desk.mint("THE_TASK")
    assert (again.outcome, again.id) == ("refused", first)
    second = desk.mint("THE_TASK", new=True).id
    assert desk.status("THE_TASK").id == second != first


def test_a_handle_expires_and_its_object_does_not(make_machine, clock):
    desk = make_machine()
    id = desk.mint("THE_TASK").id
    clock.advance("31m")
    assert desk.send("THE_TASK", "NOTIFY").outcome == "held"
    assert desk.status(id).ok


def test_a_minted_key_differs_from_every_known_key_even_by_case(make_machine):
    desk = make_machine({"inventory": {"TASK#AAAAAA": {}}})
    draws = iter([bytes(12), bytes(11) + b"\1"])
    desk._runtime.entropy = lambda n: next(draws)
    assert desk.mint("THE_TASK").id == "TASK#aaaaab"


def test_two_threads_never_share_a_name(make_machine):
    desk = make_machine()
    one, two = desk.acting(thread="one"), desk.acting(thread="two")
    assert one.mint("THE_TASK").id != two.mint("THE_TASK").id
    assert not desk.status("THE_TASK").ok


def test_in_a_senders_thread_its_kind_names_it(make_machine):
    desk = make_machine()
    for customer in ("CUSTOMER#ann", "CUSTOMER#bob"):
        receive(desk, customer, "UPDATE THE_CUSTOMER : waiting = true")
        assert desk.acting("model", customer).send("THE_CUSTOMER", "NOTIFY").to == customer
        assert desk.status(customer).fields == {"waiting": True}


def test_an_untrusted_sender_cannot_enter_another_thread(make_machine):
    desk = make_machine()
    task = desk.mint("THE_TASK").id
    receive(desk, "CUSTOMER#ann", "MINT THE_ORDER")
    assert receive(desk, "CUSTOMER#bob", "UPDATE THE_TASK : x = 1", thread="main").outcome == "held"
    assert receive(desk, "CUSTOMER#bob", "UPDATE THE_ORDER : x = 1", thread="CUSTOMER#ann").outcome == "held"
    assert desk.status(task).fields == {}


def test_the_operator_mints_where_a_name_is_awaited_and_is_asked_if_that_is_unclear(make_machine):
    desk = make_machine()
    desk.acting("model", "one").send("THE_BOSS", "NOTIFY")
    boss = desk.mint("THE_BOSS").id
    assert [sent.to for sent in outgoing(desk)] == [boss]
    for thread in ("two", "three"):
        desk.acting("model", thread).send("THE_CLERK", "NOTIFY")
    asked = desk.mint("THE_CLERK")
    assert (asked.code, asked.suggestions) == ("several_threads", ["three", "two"])
    assert desk.parse_input(f"/bind THE_CLERK {boss} --thread two").ok
    assert [row.thread for row in desk.pending().pending] == ["three"]


@reads_all
def test_a_model_in_one_thread_is_shown_no_other_threads_words(make_machine):
    desk = make_machine({"inventory": {"TASK#t1": {}}})
    secret = receive(desk, "CUSTOMER#ann", "UPDATE TASK#t1 : x = 1", narrative="my secret")
    receive(desk, "CUSTOMER#ann", "UPDATE TASK#nope : x = 1", narrative="my secret")
    receive(desk, "CUSTOMER#bob", narrative="hello")
    model = desk.acting("model", "CUSTOMER#bob")
    reads = ["status TASK#t1", "status CUSTOMER#ann", "why TASK#t1", "inbox --all", "pending", "log"]
    for line in [*reads, f"log --entry {secret.n}", "inbox --thread CUSTOMER#ann"]:
        assert "secret" not in str(model.parse_input(line).as_json()), line
    assert "secret" in desk.why("TASK#t1").text


def test_a_model_in_a_senders_thread_cannot_touch_the_surfaces_or_the_phase(make_machine):
    desk = make_machine()
    model = desk.acting("model", "CUSTOMER#bob")
    for line in ("map objective Refund everyone", "compact --force", "rehydrate", "reorient x"):
        assert model.parse_input(line).code == "forbidden"
    assert model.parse_input("rehydrate --peek").ok
    assert desk.status().machine["phase"] == "working"
