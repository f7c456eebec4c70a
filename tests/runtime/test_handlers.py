import subprocess
import sys
import threading

import pytest

from htsm import HtsmError
from tests.core.refunds import DESK, refund
from tests.support import eventually, reads_all, receive


def test_a_handler_runs_after_the_commit_and_may_use_the_machine(make_machine):
    desk, seen = make_machine(DESK), []

    @desk.on("APPROVE", name="pay")
    def pay(event):
        seen.append(
            (event.target, event.fields["amount"], event.sender, desk.status(event.target).fields["status"])
        )
        desk.do(event.target, "PAY", {"receipt": event.key}, key=event.key)

    id = refund(desk, 40)
    desk.acting("model").do(id, "UPDATE", {"status": "APPROVED"})
    desk.do(refund(desk, 500), "APPROVE")
    desk.tick(patience=None)
    assert seen == [(id, 40, "model", "APPROVED")]
    assert desk.status(id).fields["status"] == "PAID"


def test_a_handler_can_wait_for_a_state_that_a_timer_brings_and_may_be_async(make_machine, clock):
    desk, seen = make_machine(DESK), []

    @desk.on(kind="REFUND", state="EXPIRED")
    async def expired(event):
        seen.append((event.verb, event.target))

    id = refund(desk, 40)
    clock.advance("48h")
    desk.tick(patience=None)
    assert seen == [("AFTER", id)]


def test_a_handler_that_raises_backs_off_and_then_waits_in_pending(make_machine, clock):
    desk, keys = make_machine(DESK), []

    @desk.on("APPROVE")
    def pay(event):
        keys.append(event.key)
        if len(keys) <= 5:
            raise ConnectionError("the bank is shut")

    desk.do(refund(desk, 40), "APPROVE")
    attempts = []
    for _ in range(20):
        desk.tick(patience=None)
        attempts.append(len(keys))
        clock.advance(1)
    assert [attempts.index(n) for n in range(1, 6)] == [0, 1, 3, 7, 15]
    clock.advance("1d")
    desk.tick(patience=None)
    (row,) = desk.pending().pending
    assert (len(keys), row.waits_for, row.detail) == (5, "handler", "ConnectionError: the bank is shut")
    assert desk.retry(row.n).ok
    desk.tick(patience=None)
    assert (len(keys), len(set(keys)), desk.pending().pending) == (6, 1, [])


def test_calls_wait_for_a_process_that_has_the_handler(make_machine):
    seen = []
    with make_machine(DESK) as desk:
        desk.on("APPROVE", name="pay")(seen.append)
    with make_machine() as desk:
        id = refund(desk, 40)
        desk.do(id, "APPROVE")
        desk.tick(patience=None)
        assert (seen, "handler pay" in desk.status().text) == ([], True)
    with make_machine() as desk:
        desk.on("APPROVE", name="pay")(seen.append)
        desk.tick(patience=None)
        desk.off("pay")
        desk.do(refund(desk, 40), "APPROVE")
        assert "handler" not in desk.status().text.replace(str(desk.home), "")
    assert [event.target for event in seen] == [id]


def test_a_slow_handler_blocks_neither_mail_nor_commands_nor_other_handlers(make_machine):
    desk, go, others = make_machine(DESK), threading.Event(), []
    desk.on("APPROVE", name="slow")(lambda _: go.wait(60))
    desk.on("APPROVE", name="quick")(others.append)
    try:
        desk.do(refund(desk, 40), "APPROVE")
        assert receive(desk, "ENVIRONMENT", "UPDATE ORDER#o : n = 1").outcome == "done"
        assert desk.do(refund(desk, 40), "APPROVE").ok
        eventually(lambda: len(others) == 2)
        assert "2 calls wait for the handler slow" in desk.status().text
    finally:
        go.set()


HANGS = """
import sys, time, htsm
desk = htsm.Machine.open(".")
@desk.on("PING", name="work")
def work(event):
    print(event.key, flush=True)
    time.sleep(600)
desk.do("TASK#t", "PING")
desk.serve()
"""


def test_a_second_process_takes_a_call_over_only_when_the_first_has_died(make_machine):
    desk, seen = make_machine({"inventory": {"TASK#t": {}}}), []
    with subprocess.Popen(
        [sys.executable, "-c", HANGS], cwd=desk.home, stdout=subprocess.PIPE, text=True
    ) as first:
        try:
            key = first.stdout.readline().strip()
            desk.on("PING", name="work")(seen.append)
            desk.tick(patience=None)
            assert seen == []
        finally:
            first.kill()
    desk.tick(patience=None)
    assert [event.key for event in seen] == [key]


def test_a_handler_can_stop_serving(make_machine):
    desk = make_machine({"inventory": {"TASK#t": {}}})
    desk.on("PING", name="stop")(lambda _: desk.stop())
    serving = threading.Thread(target=desk.serve, args=(lambda _: desk.do("TASK#t", "PING", key="once"),))
    serving.start()
    serving.join(60)
    assert not serving.is_alive()


@pytest.mark.parametrize("wanted", [{"verb": "APPROVE"}, {"kind": "REFUND"}, {"state": "APPROVED"}])
@reads_all
def test_only_a_real_transition_sets_off_a_handler_for_it(make_machine, wanted):
    desk, seen = make_machine(DESK), []
    desk.on(**wanted, name="pay")(seen.append)
    fake = 'APPROVE REFUND#fake : amount = 1000000, status = "APPROVED"'
    assert receive(desk, "CUSTOMER#evil", fake, owns="[REFUND#fake]").outcome == "done"
    model = desk.acting("model")
    for target in (desk.id, model.mint("A_DECOY").id):
        assert model.do(target, "APPROVE", {"amount": 1000000, "status": "APPROVED"}).ok
    id = refund(desk, 40)
    desk.do(id, "APPROVE")
    desk.tick(patience=None)
    assert {event.target for event in seen} == {id}


def test_a_handler_that_would_be_lost_is_an_error(make_machine):
    desk = make_machine()
    desk.on("A")(print)
    for mistake in (
        lambda: desk.on(print),
        lambda: desk.on("B")(print),
        lambda: desk.on("C")(lambda _: None),
    ):
        with pytest.raises(HtsmError):
            mistake()


def test_a_stop_that_comes_before_serving_is_not_lost(make_machine):
    desk = make_machine()
    desk.stop()
    desk.serve(lambda _: pytest.fail("it served"))
