import json

import pytest

from tests.support import ROOT, outgoing, receive
from tests.transcripts import run_markdown

EXAMPLE = ROOT / "examples" / "refund-desk"


@pytest.fixture
def desk(make_machine):
    return make_machine(json.loads((EXAMPLE / "state-machine-environment.json").read_bytes()))


def request(desk, sender, amount, customer="THE_CUSTOMER"):
    mint = f'MINT THE_REFUND : customer = {customer}, order = "A-1", amount = {amount}'
    return receive(desk, sender, mint, "SUBMIT THE_REFUND")


def test_its_readme_runs(tmp_path):
    assert run_markdown(EXAMPLE / "README.md", tmp_path) > 20


def test_a_request_expires_after_48_hours_and_not_before(desk, clock):
    request(desk, "CUSTOMER#ann", 100.01)
    for hours, status in (("47h", "REQUESTED"), ("1h", "EXPIRED")):
        clock.advance(hours)
        desk.tick()
        assert desk.list("REFUND").objects[0].fields["status"] == status
    assert outgoing(desk, "outbox/billing") == []


def test_a_customer_cannot_ask_for_another_or_steer_a_request(desk):
    request(desk, "CUSTOMER#ann", 500)
    refund = desk.list("REFUND").objects[0].id
    assert request(desk, "CUSTOMER#eve", 5, "CUSTOMER#ann").code == "unresolved"
    assert request(desk, "CUSTOMER#fay", -5).outcome == "refused"
    assert receive(desk, "CUSTOMER#eve", f"WITHDRAW {refund}").code == "unresolved"
    receive(desk, "CUSTOMER#eve", f"QUERY {refund}")
    assert outgoing(desk)[-1].actions[0].fields["code"] == "unknown"
    for verb in ("APPROVE", "BILL", "CONFIRM"):
        assert receive(desk, "CUSTOMER#ann", f"{verb} {refund}").outcome == "refused"
    assert receive(desk, "CUSTOMER#ann", f"WITHDRAW {refund}").outcome == "done"


def test_a_model_cannot_tell_billing_to_pay(desk):
    request(desk, "CUSTOMER#ann", 500)
    refund, model = desk.list("REFUND").objects[0].id, desk.acting("model")
    assert model.send("MACHINE#billing", f"PAY {refund} : amount = 500").outcome == "held"
    assert model.do(refund, "APPROVE").outcome == "held"
    assert outgoing(desk, "outbox/billing") == []


def test_a_declined_customer_is_told_why(desk):
    request(desk, "CUSTOMER#ann", 500)
    assert desk.do(desk.list("REFUND").objects[0].id, "DECLINE", {"reason": "It was used."}).ok
    assert outgoing(desk)[-1].narrative == "We cannot refund order A-1: It was used."
    assert desk.pending().pending == []
