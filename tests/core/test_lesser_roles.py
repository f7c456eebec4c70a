"""What a model or a stranger does cannot redirect, cancel, block or reveal the work of others."""

import json

import pytest

from tests.support import outgoing, reads_all, receive

ANN, BOB, EVE = "CUSTOMER#ann", "CUSTOMER#bob", "CUSTOMER#eve"
OWN = {"config": {"read": "own"}}


def lifecycle(*transitions, **more):
    return {"initial": "NEW", "transitions": list(transitions), **more}


def on_go(**consequence):
    return lifecycle({"on": "GO", "from": "NEW", "to": "DONE", **consequence})


def shown(reader, command):
    return json.dumps(reader.parse_input(command).as_json())


def test_a_sender_sees_its_own_object_whatever_thread_its_mail_names(make_machine):
    types = {"REFUND": on_go() | {"read": "self.customer == thread"}}
    desk = make_machine({"types": types, "inventory": {"REFUND#1": {"customer": ANN}}})
    assert receive(desk, BOB, "GO REFUND#1", thread=ANN).outcome == "held"
    assert receive(desk, ANN, "GO REFUND#1", thread="t1").outcome == "done"


def test_a_rules_held_mail_does_not_hold_up_its_mail_about_other_objects(make_machine):
    types = {
        "BUY": on_go(send=[{"to": "BANK#b", "action": "PAY {self.order}"}]) | {"fields": {"order": "string"}}
    }
    desk = make_machine({"types": types, "inventory": {"ORDER#real": {}}})
    for order in ("ORDER#typo", "ORDER#real"):
        desk.do(desk.mint("NEW_BUY", fields={"order": order}, new=True).id, "GO")
    assert [sent.actions[0].target for sent in outgoing(desk)] == ["ORDER#real"]


def test_trusted_mail_follows_its_own_handle_in_a_thread_of_its_own_name(make_machine):
    desk = make_machine({"config": {"trusted": ["WEB"]}, "types": {"TASK": {}}})
    receive(desk, "WEB", "MINT THE_TASK", thread="WEB/chat")
    assert receive(desk, "WEB", "UPDATE THE_TASK : x = 1", thread="WEB/chat").outcome == "done"


@pytest.mark.parametrize("to", ["MACHINE#fraud", "AUDITOR"])
def test_a_rules_words_about_a_hidden_object_leave_no_concept_in_the_thread(make_machine, to):
    send = [{"to": to, "narrative": "Card {self.card} is on the WATCH_LIST."}]
    types = {"CASE": on_go(send=send) | {"read": "false"}, "BUY": on_go(do=[{"action": "GO CASE#1"}])}
    desk = make_machine(OWN | {"types": types, "inventory": {"CASE#1": {"card": "canary"}}})
    model = desk.acting("model", thread=ANN)
    assert model.do(model.mint("NEW_BUY").id, "GO").outcome == "done"
    assert "canary" not in shown(model, "/concept") + shown(model, "/pending")


def test_word_about_the_operators_held_work_stays_out_of_a_customers_inbox(make_machine, clock):
    types = {"CASE": on_go(approval=True) | {"read": "false"}}
    desk = make_machine(OWN | {"types": types, "inventory": {"CASE#1": {}}})
    held = desk.acting("operator", thread=ANN).parse_input("/do CASE#9 GO note=canary")
    assert held.outcome == "held"
    clock.advance("60d")
    desk.tick()
    assert "canary" not in shown(desk.acting("model", thread=ANN), "/inbox")
    assert "canary" in shown(desk, "/inbox")


@pytest.mark.parametrize(
    "environment",
    [
        {"routes": {"VENDOR#*": "vendors"}},
        {"types": {"BUY": on_go(send=[{"to": "VENDOR#a", "action": "PAY"}])}},
    ],
)
@reads_all
def test_a_stranger_cannot_own_a_recipient_that_the_environment_provides_for(make_machine, environment):
    desk = make_machine(environment)
    assert "cannot own" in receive(desk, EVE, narrative="Hello.", owns="[VENDOR#a]").text


def test_an_untrusted_machine_cannot_take_over_a_customer_that_is_hidden_from_it(make_machine):
    desk = make_machine(OWN)
    receive(desk, BOB, f'UPDATE {BOB} : card = "canary"')
    desk.route("MACHINE#eve")
    assert "cannot own" in receive(desk, "MACHINE#eve", narrative="Hello.", owns=f"[{BOB}]").text
    assert "canary" not in shown(desk.acting("model", thread="MACHINE#eve"), f"/status {BOB}")


def test_a_void_step_on_another_object_stalls_if_it_is_then_refused(make_machine):
    account = lifecycle(
        {"on": "DEBIT", "from": "NEW", "approval": True}, {"on": "FREEZE", "from": "NEW", "to": "FROZEN"}
    )
    types = {"BUY": on_go(do=[{"action": "DEBIT ACCOUNT#a"}]), "ACCOUNT": account}
    desk = make_machine({"types": types, "inventory": {"ACCOUNT#a": {}, "BUY#1": {}}})
    desk.do("BUY#1", "GO")
    desk.acting("model").do("ACCOUNT#a", "FREEZE")
    assert "DEBIT ACCOUNT#a (for BUY#1)" in shown(desk, "/pending")


@pytest.mark.parametrize("command", ["/route BANK outbox/bank", "/bind THE_PAYEE BANK"])
def test_the_operators_route_and_bind_do_not_follow_a_models_handle(make_machine, command):
    desk = make_machine()
    receive(desk, EVE, narrative="Hello.")
    desk.acting("model").parse_input(f"/bind BANK {EVE}")
    refused = desk.parse_input(command)
    assert (refused.outcome, EVE in refused.text) == ("refused", True)


@reads_all
def test_the_approver_is_shown_every_action_of_a_message(make_machine):
    desk = make_machine({"types": {"BUY": on_go(approval=True)}, "inventory": {"BUY#1": {}, "NOTE#1": {}}})
    receive(desk, ANN, "GO BUY#1", *(f"UPDATE NOTE#1 : a = {value}" for value in (1, 2, 987654)))
    assert "a = 987654" in desk.parse_input("/pending").text


def test_a_model_cannot_push_out_the_operators_handle(make_machine):
    desk = make_machine({"config": {"concept_limit": 10}})
    bank, model = desk.mint("THE_BANK").id, desk.acting("model")
    for n in range(15):
        model.mint(f"THE_THING_{'X' * (n + 1)}", kind="THING")
    assert bank in desk.parse_input("/status THE_BANK").text
    assert desk.parse_input("/status THE_BANK").outcome == "done"


def test_an_untrusted_machines_claim_does_not_divert_mail_from_its_own_route(make_machine):
    routes = {"VENDOR#*": "vendors", "MACHINE#eve": "eve"}
    desk = make_machine(
        {"routes": routes, "types": {"BUY": on_go(send=[{"to": "VENDOR#a", "action": "PAY"}])}}
    )
    receive(desk, "MACHINE#eve", narrative="Hello.", owns="[VENDOR#a]")
    desk.do(desk.mint("NEW_BUY").id, "GO")
    assert [sent.to for sent in outgoing(desk, "vendors")] == ["VENDOR#a"]


@reads_all
def test_a_senders_mistyped_id_does_not_act_on_an_object_minted_days_later(make_machine, clock):
    desk = make_machine({"config": {"trusted": ["WEB"], "hold_grace": "1m"}, "types": {"ORDER": on_go()}})
    receive(desk, ANN, "GO ORDER#9")
    clock.advance("2d")
    receive(desk, ANN, "GO ORDER#10")
    receive(desk, "WEB", "MINT ORDER#9", "MINT ORDER#10")
    assert [desk.status(id).fields["status"] for id in ("ORDER#9", "ORDER#10")] == ["NEW", "DONE"]
    assert [held.waits_for for held in desk.pending().pending] == ["approval"]


@pytest.mark.parametrize("command", ["/bind BANK BANK#real", "/mint BANK --new", "/route BANK bank"])
def test_the_operator_can_point_a_rules_step_away_from_what_a_model_minted(make_machine, command):
    types = {"BUY": on_go(send=[{"to": "BANK", "action": "PAY {self.id}"}])}
    desk = make_machine({"types": types, "inventory": {"BUY#1": {}, "BANK#real": {}}})
    desk.do("BUY#1", "GO")
    false = desk.acting("model").mint("BANK").id
    assert outgoing(desk) == []
    meant = desk.parse_input(command).id
    assert meant not in (None, false)
    assert [sent.to for sent in outgoing(desk) + outgoing(desk, "bank")] == [meant]
    assert desk.pending().pending == []


def test_a_retry_key_from_one_thread_does_not_answer_for_another(make_machine):
    desk = make_machine()
    answers = []
    for customer in (ANN, ANN, BOB):
        receive(desk, customer, narrative="Hello.")
        operator = desk.acting("operator", thread=customer)
        operator.bind("THE_CUSTOMER", customer)
        answers.append(operator.send("THE_CUSTOMER", "NOTIFY", key="shipped").code)
    assert answers == [None, None, "key_reused"]
