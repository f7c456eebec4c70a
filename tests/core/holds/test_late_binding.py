"""A model's work on an ID that it made up does not fall on an object that gets that ID later."""

import pytest

from tests.support import outgoing, reads_all, receive, write_environment

SHOP = {"routes": {"ORDER#*": "outbox/shop"}, "inventory": {"ORDER#other": {}}}


def answer_query(desk, model):
    asked = model.send("ORDER#9", "QUERY").message
    desk._runtime.clock.advance("1h")
    receive(desk, "MACHINE#shop", "UPDATE ORDER#9 : paid = true", owns="[ORDER#9]", reply_to=asked)


def seed_it(desk, model):
    write_environment(desk.home, SHOP | {"inventory": {"ORDER#9": {}}})
    desk.tick()


ARRIVALS = {
    "the operator's route": (lambda desk, model: desk.route("ORDER#9"), True, True),
    "the answer to a QUERY": (answer_query, True, True),
    "a trusted report": (lambda desk, model: receive(desk, "ENVIRONMENT", "UPDATE ORDER#9 : a = 1"), True, False),
    "its owner's word": (lambda desk, model: receive(desk, "MACHINE#shop", owns="[ORDER#9]"), True, False),
    "a trusted mint": (lambda desk, model: receive(desk, "ENVIRONMENT", "MINT ORDER#9"), False, False),
    "its owner's mint": (
        lambda desk, model: receive(desk, "MACHINE#shop", "MINT ORDER#9", owns="[ORDER#9]"), False, False,
    ),
    "a seed": (seed_it, False, False),
}  # fmt: skip


@pytest.mark.parametrize("written", ["ORDER#9", "order_9"])
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("arrival", ARRIVALS)
def test_what_releases_a_models_work_unasked(make_machine, clock, arrival, late, written):
    arrive, at_once, days_later = ARRIVALS[arrival]
    desk = make_machine(SHOP | {"config": {"hold_grace": "1m"}})
    desk.route("MACHINE#shop", "outbox/shop")
    model = desk.acting("model")
    held = model.send(written, "CANCEL")
    clock.advance("3d" if late else "59s")
    arrive(desk, model)

    def cancelled():
        return [sent.to for sent in outgoing(desk, "outbox/shop") if sent.actions[0].verb == "CANCEL"]

    if not (days_later if late else at_once):
        assert (cancelled(), [row.kind for row in desk.pending().pending]) == ([], ["approval"])
        assert desk.approve(held.n).ok
    assert cancelled() == ["ORDER#9"]


@pytest.mark.parametrize(
    ("who", "line", "runs"),
    [
        ("model", "mint ORDER#9", True),
        ("model", "bind ORDER#9 ORDER#other", True),
        ("operator", "mint ORDER#9", True),
        ("sender", "MINT ORDER#9", False),
    ],
)
@reads_all
def test_only_the_operator_and_the_model_itself_say_what_it_meant(make_machine, clock, who, line, runs):
    desk = make_machine(SHOP)
    desk.acting("model", "CUSTOMER#ann").do("ORDER#9", "CANCEL")
    clock.advance("3d")
    receive(desk, "CUSTOMER#ann", line) if who == "sender" else desk.acting(who, "CUSTOMER#ann").parse_input(
        line
    )
    assert [row.kind for row in desk.pending().pending] == ([] if runs else ["approval"])


def test_a_doubt_outlasts_the_wait_for_another_name(make_machine, clock):
    desk = make_machine()
    model = desk.acting("model")
    model.do("ORDER#9", "CANCEL", {"note": "NOTE#n"})
    receive(desk, "ENVIRONMENT", "MINT ORDER#9")
    model.mint("NOTE#n")
    assert (desk.status("ORDER#9").version, desk.pending().pending[0].kind) == (1, "approval")


@pytest.mark.parametrize("read", ["own", "guard"])
def test_a_prompt_report_in_the_models_own_thread_releases_its_work(make_machine, read):
    hiding = {} if read == "own" else {"types": {"ORDER": {"read": "self.of == thread"}}}
    desk = make_machine(hiding | {"config": {"hold_grace": "1m"}})
    for who in ("ann", "eve"):
        desk.acting("model", who).send("ORDER#9", "CANCEL", who)
    receive(desk, "ENVIRONMENT", 'UPDATE ORDER#9 : of = "ann"', thread="ann")
    assert [sent.narrative for sent in outgoing(desk)] == ["ann"]
    assert [row.kind for row in desk.pending().pending] == ["pointer"]


def test_a_model_is_never_advised_to_mint_an_id(make_machine):
    model = make_machine(SHOP).acting("model")
    answers = [model.do(id, "CANCEL", {"with": "ITEM#x"}) for id in ("ORDER#9", "order_8", "ORDER#othr")]
    answers += [model.status("ORDER#9"), *model.pending().pending]
    assert not any("mint" in f"{each.text} {each.remedies}".lower() for each in answers)
    assert {"/list ORDER", "/send ORDER#9 QUERY"} <= {each.line for each in answers[0].remedies}
    assert answers[2].suggestions == ["ORDER#other"]
    assert "/mint THE_CUSTOMER" in model.send("THE_CUSTOMER", "NOTIFY").text


@pytest.mark.parametrize(("fields", "who"), [({"items": ["ITEM"]}, "operator"), ({}, "model")])
def test_every_reference_in_a_list_is_grounded(make_machine, fields, who):
    desk = make_machine({"types": {"CART": {"fields": fields}}, "inventory": {"ITEM#mug": {}}})
    held = desk.acting(who).mint("THE_CART", {"items": ["ITEM#mug", "ITEM#nope"]})
    assert held.pointers == ["ITEM#nope"]
    desk.bind("ITEM#nope", "ITEM#mug")
    assert desk.list("CART").objects[0].fields == {"items": ["ITEM#mug"] * 2}


def test_a_list_may_name_what_the_same_message_mints(make_machine):
    desk = make_machine({"types": {"CART": {"fields": {"items": ["ITEM"], "tags": "list"}}}})
    receive(desk, "CUSTOMER#ann", "MINT THE_ITEM", 'MINT THE_CART : items = ["THE_ITEM"], tags = ["PR#1"]')
    assert desk.list("CART").objects[0].fields == {
        "items": [desk.list("ITEM").objects[0].id],
        "tags": ["PR#1"],
    }
