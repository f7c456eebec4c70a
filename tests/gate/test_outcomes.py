"""Writes that are cut short, and calls that are repeated."""

import asyncio
import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from htsm import JournalError, UsageError
from tests.gate.shop import environment, refund_of

WITHOUT_ONCE = environment(lambda it: it["tools"]["refund"]["rules"].pop("once"))


def raising(error):
    def during():
        raise error

    return during


@pytest.mark.parametrize(("ending", "then"), [("happened", "rule"), ("failed", None)])
def test_an_unknown_outcome_blocks_the_tool_on_that_object_until_it_is_resolved(
    desk, gate, shop, ending, then
):
    shop.during_refund = raising(TimeoutError("no answer"))
    lost = gate.call("refund", refund_of())
    assert (lost.outcome, lost.code, type(lost.error)) == ("failed", "outcome_unknown", TimeoutError)
    shop.during_refund = lambda: None
    (row,) = desk.pending().pending
    assert (row.n, row.kind, [way.command for way in row.remedies]) == (lost.n, "outcome", ["resolve"] * 2)
    other = desk.gate(shop.tools, thread="other", principal="mia")
    assert other.call("refund", refund_of(41)).code == "outcome_unknown" and len(shop.refunds) == 1
    for wrong in (desk.approve(lost.n), desk.deny(lost.n)):
        assert wrong.outcome == "refused" and f"/resolve {lost.n} happened" in wrong.text
    assert desk.acting("model", gate.thread).resolve(lost.n, "failed").code == "forbidden"
    assert desk.parse_input(f"/resolve {lost.n} {ending}").ok and desk.pending().pending == []
    assert desk.resolve(lost.n, ending).code == "not_pending"
    assert other.call("refund", refund_of(41)).code == then


def test_an_unknown_outcome_never_expires(desk, gate, shop, clock):
    shop.during_refund = raising(OSError())
    gate.call("refund", refund_of())
    clock.advance(400 * 86400)
    desk.tick()
    assert len(desk.pending().pending) == 1


def test_without_ids_it_blocks_the_same_arguments_and_holds_others(desk_with):
    gate = desk_with({"tools": {"mail": {}}}).gate({"mail": lambda to: 1 / 0 if to == "a" else "sent"})
    assert [gate.call("mail", {"to": to}).error is None for to in "aab"] == [False, True, True]
    assert [gate.call("mail", {"to": to}).code for to in "ab"] == ["outcome_unknown", "approval"]


def test_rejections_say_that_nothing_happened(desk, shop):
    shop.during_refund = raising(ValueError("closed today"))
    gate = desk.gate(shop.tools, principal="mia", rejections=(ValueError,))
    assert gate.call("refund", refund_of()).code == "tool_error" and desk.pending().pending == []


def test_unsure_makes_an_error_unknown(desk_with):
    config = {
        "fails": "result.startsWith('Error')",
        "unsure": "result.contains('queued')",
        "unlisted": "pass",
    }
    desk = desk_with({"config": {"tools": config}})
    codes = [
        desk.gate({"say": lambda text: text}, principal=text[-2:] + text[0]).call("say", {"text": text}).code
        for text in ("Error: no", "Error: queued", "It is queued", "Sent")
    ]
    assert codes == ["tool_error", "outcome_unknown", "outcome_unknown", None]


def test_an_idempotent_write_runs_again_and_does_not_count_itself(desk_with, shop):
    desk = desk_with(environment(lambda it: it["tools"]["refund"].update(idempotent=True)))
    gate = desk.gate(shop.tools, principal="mia")
    shop.during_refund = raising(TimeoutError())
    assert [gate.call("refund", refund_of()).code for _ in range(2)] == ["outcome_unknown"] * 2
    assert len(desk.pending().pending) == 1
    shop.during_refund = lambda: None
    assert gate.call("refund", refund_of(41)).code == "outcome_unknown"
    assert gate.call("refund", refund_of()).ok and desk.pending().pending == []
    assert gate.call("refund", refund_of()).rules == ["once"]


def test_ctrl_c_in_a_write_is_stored_and_raised(desk, gate, shop):
    shop.during_refund = raising(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        gate.call("refund", refund_of())
    assert [row.kind for row in desk.pending().pending] == ["outcome"]


@pytest.mark.parametrize("turns", [1, 2, 3, 5, 8, 1000])
def test_a_cancelled_write_is_unknown_only_if_it_began(desk_with, turns):
    desk, began = desk_with({"tools": {"pay": {}}}), []

    async def pay():
        began.append(True)
        await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(desk.gate([pay]).acall("pay"))
        for _ in range(turns):
            await asyncio.sleep(0 if turns < 100 or began else 0.001)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert len(desk.pending().pending) == len(began)
    assert desk.gate({"pay": lambda: "paid"}).call("pay").ok != bool(began)


def test_a_write_whose_result_cannot_be_stored_is_flagged(desk, gate, shop, monkeypatch):
    def fill_disk():
        monkeypatch.setattr(
            desk._runtime.journal, "_commit", raising(sqlite3.OperationalError("disk I/O error"))
        )

    shop.during_refund = fill_disk
    assert gate.call("refund", refund_of()).code == "outcome_unknown"
    with pytest.raises(JournalError):
        gate.call("refund", refund_of(order_id="#W25"))
    monkeypatch.undo()
    assert [row.kind for row in desk.pending().pending] == ["outcome"] and len(shop.refunds) == 1


def test_a_write_in_another_process_is_waited_for_and_flagged_only_when_that_dies(desk_with, shop):
    desk = desk_with(environment(lambda it: it["config"]["tools"].update(patience="50ms")))
    program = """
        import sys
        from htsm import FakeClock, Machine
        from tests.gate.shop import NOW, Shop, refund_of
        shop = Shop()
        shop.during_refund = lambda: print(flush=True) or sys.stdin.read()
        Machine.open(sys.argv[1], clock=FakeClock(NOW)).gate(shop.tools, principal="mia").call("refund", refund_of())
    """
    command = [sys.executable, "-c", textwrap.dedent(program), desk.home]
    gate = desk.gate(shop.tools, thread="here", principal="mia")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as other:
        other.stdout.readline()
        assert gate.call("refund", refund_of()).code == "busy" and desk.pending().pending == []
        other.kill()
    assert gate.call("refund", refund_of()).code == "outcome_unknown" and shop.refunds == []
    assert "has stopped" in desk.pending().pending[0].detail


def test_a_key_repeats_the_answer_of_a_write_that_ran(desk, gate, shop):
    first = gate.call("refund", refund_of(), key="call_1")
    again = desk.gate(shop.tools, thread=gate.thread).call("refund", refund_of(), key="call_1")
    assert (again.ok, again.repeated, again.value, again.text) == (True, True, first.value, first.text)
    assert len(shop.refunds) == 1


@pytest.mark.parametrize("between", [("get_order", {"order_id": "#W23"}), ("refund", refund_of(5))])
def test_a_key_that_has_been_used_for_another_call_neither_repeats_nor_runs_its_write(
    desk_with, shop, between
):
    gate = desk_with(WITHOUT_ONCE).gate(shop.tools, principal="mia")
    results = [
        gate.call(*call, key="0") for call in (("refund", refund_of()), between, ("refund", refund_of()))
    ]
    assert [result.code for result in results] == [None, None, "approval"] and shop.refunds.count(
        ("#W23", 40)
    ) == 1


def test_a_key_repeats_no_read_no_failure_and_nothing_from_another_thread(desk_with, shop):
    desk = desk_with(WITHOUT_ONCE)
    for thread in "aab":
        desk.gate(shop.tools, thread=thread, principal="mia").call("get_order", {"order_id": "#W25"}, key="r")
        desk.gate(shop.tools, thread=thread).call("refund", refund_of(), key="w")
        assert desk.gate(shop.tools, thread=thread).call("refund", refund_of(13), key="f").error
    assert (shop.look_ups.count("#W25"), len(shop.refunds), len(desk.pending().pending)) == (3, 1, 1)


def test_a_key_of_a_write_that_was_resolved_as_happened_does_not_run_it_again(desk_with, shop):
    desk = desk_with(WITHOUT_ONCE)
    gate = desk.gate(shop.tools, principal="mia")
    shop.during_refund = raising(OSError())
    assert [gate.call("refund", refund_of(), key="k").n for _ in range(2)] == [1, 1]
    desk.resolve(1, "happened")
    assert gate.call("refund", refund_of(), key="k").repeated and len(shop.refunds) == 1


def test_no_tool_runs_inside_a_batch(desk, gate, shop):
    with desk.batch(), pytest.raises(UsageError, match="inside a batch"):
        gate.call("refund", refund_of())
    assert shop.ran == []


def test_another_spelling_of_the_same_arguments_is_the_same_call(desk_with):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": lambda amount, to="a": 1 / 0})
    tries = [{"amount": 40}, {"amount": 40.0}, {"amount": 40, "to": "a"}, {"amount": 41}]
    results = [gate.call("pay", arguments) for arguments in tries]
    assert [each.code for each in results] == [*["outcome_unknown"] * 3, "approval"]
    assert [each.error is not None for each in results] == [True, False, False, False]
