"""What the frameworks do alike with a clock that the test sets: void approvals, old checkpoints and typed values."""

import copy
import datetime
import uuid

import pydantic
import pytest

from tests.gate.conftest import clock, desk, desk_with, shop  # noqa: F401
from tests.gate.shop import environment, refund_of
from tests.integrations.frameworks import FRAMEWORKS

# ruff: noqa: F811
pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)
LARGE = ("refund", refund_of(200))


def started(framework, desk, shop, *script):
    run = framework(desk, shop.tools, script)
    run.start()
    return run


def test_the_model_sees_the_same_schemas_and_results(framework, desk, shop):
    gated, plain = (
        started(framework, each, shop, ("get_order", {"order_id": "#W23"})) for each in (desk, None)
    )
    assert (gated.schemas, gated.told) == (plain.schemas, plain.told) and "250.5" in gated.told[0]


def test_calls_are_fetched_for_and_judged(framework, desk, shop):
    script = [
        ("refund", refund_of(card_id="c0")),
        ("refund", refund_of(900)),
        ("get_order", {"order_id": "#W77"}),
        ("refund", refund_of(13)),
        [("refund", refund_of(1)), ("refund", refund_of(2))],
    ]
    run = started(framework, desk, shop, *script)
    invented, too_much, foreign, rejected, *parallel = run.told
    assert "CARD c0 is not known" in invented and too_much == "Refused: The customer paid 250.5."
    assert "ORDER #W77 is not known" in foreign and "the bank refuses 13" in rejected
    assert parallel.count("Refused: It was refunded before.") == 1 and len(shop.refunds) == 1
    assert run.paused == desk.pending().pending == []


def test_an_exception_in_a_write_leaves_its_outcome_unknown(framework, desk, shop):
    shop.during_refund = lambda: 1 / 0
    run = started(framework, desk, shop, ("refund", refund_of()), ("refund", refund_of()))
    assert all("nobody knows how it ended" in text for text in run.told) and len(shop.refunds) == 1
    assert [row.kind for row in desk.pending().pending] == ["outcome"]


def test_the_rules_see_the_values_that_the_tool_gets(framework, desk_with):
    def wipe(force: bool) -> str:
        """Wipe."""
        return f"force is {force}"

    desk = desk_with(
        {"tools": {"wipe": {"rules": {"gentle": {"if": "args.force != true", "else": "No force."}}}}}
    )
    run = framework(desk, [wipe], [("wipe", {"force": "true"}), ("wipe", {"force": False})])
    run.start()
    assert ["force is" in text for text in run.told] == [False, True]


@pytest.mark.parametrize("in_htsm", [False, True])
def test_the_run_pauses_for_approval_and_a_checkpoint_repeats_no_write(framework, desk_with, shop, in_htsm):
    desk = desk_with(environment(lambda it: it["tools"]["refund"]["rules"].pop("once")))
    run = started(framework, desk, shop, [("refund", refund_of(5, "#W25")), LARGE])
    assert run.paused == ["refund"] and shop.refunds == [("#W25", 5)]
    (request,) = desk.pending().pending
    assert not in_htsm or desk.approve(request.n).ok
    for step in (lambda: run.resume(approve=True), run.run_again_from_checkpoint):
        run.told = []
        step()
        assert shop.refunds == [("#W25", 5), ("#W23", 200)] and "refunded" in run.told[1]
        assert run.paused == desk.pending().pending == []
    assert "did not run again" in desk.log().text


@pytest.mark.parametrize("amount", [5, 200])
def test_a_model_that_gives_every_call_one_id_can_make_the_same_write_twice(
    framework, desk_with, shop, amount
):
    if framework.__name__ == "OpenAIAgents":
        pytest.skip("The SDK itself never runs a call's id twice.")

    class WithOneId(framework):
        def turn(self, results):
            return [("call_0", *call) for _, *call in super().turn(results)]

    content = environment(lambda it: it["tools"]["refund"]["rules"].pop("once"))
    content["tools"]["refund"]["repeatable"] = True
    desk = desk_with(content)
    run = started(WithOneId, desk, shop, *[("refund", refund_of(amount))] * 2)
    for _ in range(2 if amount == 200 else 0):
        run.resume(approve=True)
    run.run_again_from_checkpoint()
    assert shop.refunds == [("#W23", amount)] * 2 and run.paused == desk.pending().pending == []


def test_a_rejection_ends_the_request(framework, desk, shop):
    run = started(framework, desk, shop, LARGE)
    run.resume(approve=False)
    assert "Too large" in run.told[0] and shop.refunds == desk.pending().pending == []


def test_the_operators_denial_outweighs_a_later_approval_in_the_run(framework, desk, shop):
    run = started(framework, desk, shop, LARGE)
    desk.deny(1, "Fraud")
    run.resume(approve=True)
    assert "Fraud" in run.told[0] and shop.refunds == []


def test_an_approval_is_not_used_for_facts_that_nobody_was_shown(framework, desk, shop, clock):
    run = started(framework, desk, shop, LARGE, LARGE)
    shop.orders["#W23"]["delivered_at"] = "2030-01-11T09:00:00Z"
    clock.advance(60)
    run.resume(approve=True)
    assert run.paused == ["refund"] and shop.refunds == []
    run.resume(approve=True)
    assert shop.refunds == [("#W23", 200)]


def test_resuming_an_old_checkpoint_again_approves_no_later_request(framework, desk, shop, clock):
    run = started(framework, desk, shop, LARGE)
    paused = copy.copy(run)
    shop.orders["#W23"]["delivered_at"] = "2030-01-11T09:00:00Z"
    clock.advance(60)
    run.resume(approve=True)
    assert "Request 1 is void" in run.told[0] and run.paused == []
    paused.resume(approve=True)
    assert shop.refunds == [] and [row.n for row in desk.pending().pending] == [2]


def test_a_rejection_in_the_run_takes_back_the_operators_approval(framework, desk, shop):
    run = started(framework, desk, shop, LARGE, LARGE)
    desk.approve(1)
    run.resume(approve=False)
    assert run.paused == ["refund"] and shop.refunds == []


def test_a_record_with_a_date_is_judged(framework, desk, shop):
    for order in shop.orders.values():
        order["placed"] = datetime.date(2030, 1, 1)
    script = [
        ("get_order", {"order_id": "#W77"}),
        ("get_order", {"order_id": "#W23"}),
        ("refund", refund_of()),
    ]
    foreign, own, _ = started(framework, desk, shop, *script).told
    assert "is not known" in foreign and "250.5" in own and len(shop.refunds) == 1


class Refill(pydantic.BaseModel):
    order_id: str
    reference: str = pydantic.Field(default_factory=lambda: uuid.uuid4().hex)


def test_a_model_as_the_one_argument_is_judged_as_the_model_wrote_it(framework, desk_with, shop):
    def refill(request: Refill) -> str:
        """Refill."""
        shop.ran.append(("refund", request.order_id))
        return "Done."

    # Only Pydantic AI shows the model the fields without the argument's name.
    is_flat = framework.__name__ == "PydanticAI"
    entry = {"ids": {"$.order_id" if is_flat else "$.request.order_id": "ORDER"}, "approval": True}
    desk = desk_with(environment(lambda it: it["tools"].update(refill=entry)))
    script = [
        ("refill", {"order_id": id} if is_flat else {"request": {"order_id": id}}) for id in ("#W77", "#W23")
    ]
    run = framework(desk, [refill, shop.get_order], script)
    run.start()
    run.resume(approve=True)
    run.run_again_from_checkpoint()
    assert "is not known" in run.told[0] and shop.refunds == [("#W23",)]
