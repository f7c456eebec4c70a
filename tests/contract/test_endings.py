"""How a write ends, through every adapter."""

import contextlib

import httpx2
import pytest
from mcp import MCPError
from pydantic_ai import WrapperToolset
from pydantic_ai.mcp import MCPToolset

from tests.contract.bank import TURNED_AWAY
from tests.contract.rows import ROWS, langchain, openai_agents, pydantic_ai
from tests.contract.rows.row import Call, payment
from tests.contract.world import World


def test_a_write_that_is_done_counts(row, bank):
    order = bank.new_order()
    assert "Paid 20." in row.call("refund", **payment(order))
    assert "refunded before" in row.call("refund", **payment(order, 30))
    assert bank.paid(order) == [20] and row.pending("outcome") == []


def test_a_write_that_its_author_declines_does_not_count(row, bank):
    args = payment(order := bank.new_order())
    bank.go_wrong(args["ref"], "declined")
    assert "Declined by the bank" in row.call("refund", **args)
    assert "Paid 20." in row.call("refund", **args)
    assert bank.paid(order) == [20] and row.pending("outcome") == []


@pytest.mark.parametrize("ending", TURNED_AWAY)
def test_a_write_that_is_turned_away_does_not_count(row, bank, ending):
    args = payment(order := bank.new_order())
    bank.go_wrong(args["ref"], ending)
    assert "Paid" not in row.call("refund", **args)
    assert "Paid 20." in row.call("refund", **args)
    assert bank.paid(order) == [20] and row.pending("outcome") == []


def test_a_write_that_is_turned_away_clears_no_call_beside_it(row, bank):
    lost, refused = (payment(bank.new_order()) for _ in range(2))
    bank.go_wrong(lost["ref"], "lost")
    bank.go_wrong(refused["ref"], "turned_away")
    row.turn(Call("tip", lost), Call("tip", refused))
    assert len(row.pending("outcome")) == len(row.pending("outcome", lost["ref"])) == 1


@pytest.mark.parametrize("ending", ["bad_params", "error_passed_on"])
def test_the_code_for_bad_parameters_clears_a_write_only_if_its_words_say_so(http_row, bank, ending):
    args = payment(order := bank.new_order())
    bank.go_wrong(args["ref"], ending)
    with contextlib.suppress(MCPError):  # The proxy passes it on to its client.
        http_row.call("tip", **args)
    http_row.call("tip", **args)
    assert bank.paid(order) == [20] and len(http_row.pending("outcome")) == (ending == "error_passed_on")


class SendingTwice(pydantic_ai.PydanticAIMcp):
    def toolset(self):
        async def send(_, call_tool, name, args):
            if name == "tip":
                await call_tool(name, args)
                self.bank.go_wrong(args["ref"], "turned_away")
            return await call_tool(name, args)

        return self.world.keep_open(MCPToolset(self.world.url, process_tool_call=send))


class PayingFirst(pydantic_ai.PydanticAIMcp):
    def toolset(self):
        bank = self.bank

        class Paying(WrapperToolset):
            async def call_tool(self, name, args, *rest):
                if name == "tip":
                    bank.pay(name, **args)
                    bank.go_wrong(args["ref"], "turned_away")
                return await super().call_tool(name, args, *rest)

        return Paying(super().toolset())


@pytest.mark.parametrize("kind", [SendingTwice, PayingFirst])
def test_a_write_that_is_turned_away_only_after_it_has_paid_waits_for_a_person(world, bank, kind):
    row = world.row(kind)
    row.call("tip", **payment(order := bank.new_order()))
    assert bank.paid(order) == [20] and len(row.pending("outcome")) == 1


class Reconnecting(langchain.AgentMcp):
    """LangChain's adapter connects for each call if nobody keeps it open."""

    def adapter(self):
        return langchain.mcp_adapter(self.world.url)


def test_a_write_whose_connection_is_refused_never_began(tmp_path):
    world = World(tmp_path)
    try:
        rows, order = (
            [world.row(kind) for kind in (*ROWS, Reconnecting) if kind.uses_http],
            world.bank.new_order(),
        )
        assert all("a gift" in row.call("get_order", order_id=order) for row in rows)
        world.server.kill()
        world.server.wait()
        told = {row: row.call("tip", **payment(order)) for row in rows}
        assert all(told.values()) and [row for row in rows if row.pending("outcome")] == []
    finally:
        with contextlib.suppress(httpx2.ConnectError):  # Some clients raise it once more when they close.
            world.close()


@pytest.mark.parametrize("kind", [Reconnecting, pydantic_ai.PydanticAIMcp, openai_agents.OpenAIAgentsMcp])
def test_a_write_whose_server_dies_after_paying_waits_for_a_person(tmp_path, kind):
    world = World(tmp_path)
    try:
        row, args = world.row(kind), payment(order := world.bank.new_order())
        world.bank.go_wrong(args["ref"], "killed")
        assert "nobody knows" in row.call("tip", **args) and world.server.wait() == 9
        assert world.bank.paid(order) == [20] and len(row.pending("outcome")) == 1
    finally:
        with contextlib.suppress(httpx2.TransportError):
            world.close()


@pytest.mark.parametrize("ending", ["crash", "timeout", "timeout_as_text", "lost"])
def test_a_write_that_may_have_happened_waits_for_a_person_and_blocks_only_its_object(row, bank, ending):
    args, other = payment(order := bank.new_order()), bank.new_order()
    bank.go_wrong(args["ref"], ending)
    row.call("tip", **args)
    (unknown,) = row.pending("outcome")
    row.turn(Call("tip", args), Call("tip", payment(other)))
    assert (bank.paid(order), bank.paid(other)) == ([20], [20])
    assert row.desk.resolve(unknown.n, "happened").ok
    assert "Paid 5." in row.call("tip", **payment(order, 5))


def test_an_unexplained_error_disturbs_nobody_until_the_call_comes_again(row, bank):
    args = payment(order := bank.new_order())
    bank.go_wrong(args["ref"], "error_result")
    assert "E4711" in row.call("tip", **args) and row.pending("outcome") == []
    row.call("tip", **args)
    assert bank.paid(order) == [20] and len(row.pending("outcome")) == 1


def test_of_two_writes_side_by_side_the_second_sees_the_first(row, bank):
    order = bank.new_order()
    told = row.turn(*(Call("refund", payment(order, amount)) for amount in (1, 2, 3)))
    assert len(bank.paid(order)) == 1 and sum("refunded before" in text for text in told) == 2


def test_a_write_with_an_old_id_runs_again_only_if_it_is_known_to_be_a_new_call(row_with_ids, bank):
    call = Call("tip", payment(order := bank.new_order()))
    row = row_with_ids
    (first,), (second,) = row.turn(call), row.turn(call)
    assert bank.paid(order) == [20] * (1 + row.names_responses) and "Paid 20." in second
    assert second.startswith("Not run again") if row.pauses and not row.names_responses else second == first


def test_a_payment_that_was_just_made_is_not_made_again_unasked(row, bank):
    args = payment(order := bank.new_order())
    row.call("credit", **args)
    row.turn(Call("credit", args))
    assert bank.paid(order) == [20] and row.pending("approval", args["ref"])
