"""A retry that comes after a write in doubt has been found done."""

import contextlib

import pytest

from htsm import ToolError


def paying(desk_with, *endings, **entry):
    paid, endings = [], list(endings)

    def pay(amount):
        error = endings.pop(0) if endings else None
        paid.extend([] if isinstance(error, ToolError) else [amount])
        if error:
            raise error
        return "Paid."

    desk = desk_with({"tools": {"pay": entry | {"repeatable": True}}})
    gate = desk.gate([pay], thread="t")
    return desk, lambda key=None: gate.call("pay", {"amount": 20}, key=key), paid


def test_a_retry_that_was_stopped_by_its_first_run_is_told_that_it_did_happen(desk_with):
    desk, pay, paid = paying(desk_with, TimeoutError())
    n = pay("k").n
    assert pay("k2").code == "outcome_unknown" and desk.resolve(n, "happened").ok
    assert "did happen" in pay("k2").text and pay("k2").code == "approval" and paid == [20]


@pytest.mark.parametrize("keys", [(None, None), ("k2", "k3")])
def test_the_first_new_retry_is_told_that_it_did_happen_and_a_further_one_needs_approval(desk_with, keys):
    desk, pay, paid = paying(desk_with, TimeoutError())
    desk.resolve(pay("k").n, "happened")
    assert "did happen" in pay(keys[0]).text and paid == [20]
    assert desk.approve(pay(keys[1]).n).ok and paid == [20]
    assert pay(keys[1]).ok and pay("k4").ok and paid == [20] * 3


def test_a_second_run_that_is_rejected_leaves_its_key_to_the_first(desk_with):
    desk, pay, paid = paying(desk_with, TimeoutError(), ToolError("Slow down."), idempotent=True)
    n = pay("k").n
    assert pay("k").code == "tool_error" and desk.resolve(n, "happened").ok
    assert pay("k").repeated and paid == [20]


@pytest.mark.parametrize("is_interrupted", [True, False])
def test_a_write_whose_caller_gives_up_while_its_result_is_judged_is_told_to_its_retry(
    desk_with, is_interrupted
):
    paid, interruptions = [], [KeyboardInterrupt] * is_interrupted

    def get_order(order_id):
        if interruptions:
            raise interruptions.pop()
        return {"order_id": order_id, "user_id": "mia"}

    def replace():
        paid.append(40)
        return {"made": {"order_id": "W9"}}

    order = {"key": "order_id", "fetch": "get_order", "read": "self.user_id == principal"}
    tools = {"get_order": {"reads": True, "learn": {"$": "ORDER"}}, "replace": {"learn": {"$.made": "ORDER"}}}
    gate = desk_with({"types": {"ORDER": order}, "tools": tools}).gate(
        [get_order, replace], thread="t", principal="mia"
    )
    with pytest.raises(KeyboardInterrupt) if is_interrupted else contextlib.nullcontext():
        gate.call("replace")
    assert ("did happen" in gate.call("replace").text, paid) == (is_interrupted, [40] * (2 - is_interrupted))
