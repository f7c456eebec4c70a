"""A request whose plan does not fit its parts is planned again, a part at a time."""

import pytest

from tests.driver.desk import DESK, opinion, plan, status, step

CLOSING, REOPENING = step("close", target="broken printer"), step("reopen", target="broken printer")
YES = opinion("OK, close")


@pytest.fixture
def machine(make_machine):
    return make_machine(DESK)


def test_a_part_that_the_plan_dropped_is_done_and_its_pronoun_is_the_last_object(machine, server, ask):
    edit = step("set", target="priority", field="priority", value=4)
    machine.do("TICKET#t1", "CLOSE")
    text = "Reopen broken printer, and then set its priority to 4"
    script = plan(REOPENING), plan(REOPENING), plan(edit), opinion("OK, reopen"), opinion("OK, set")
    assert ask(machine, text, *script).ok
    asked = [request["messages"][-1]["content"] for request in server.requests[1:3]]
    assert asked == ["Reopen broken printer", "then set its priority to 4"]
    assert (status(machine), machine.status("TICKET#t1").fields["priority"]) == ("OPEN", 4)


def test_a_verb_that_was_paired_with_another_parts_object_is_not_applied_to_it(machine, ask):
    machine.do("TICKET#t1", "CLOSE")
    laptop = step("close", target="slow laptop")
    mixed = plan(step("reopen", target="slow laptop"), CLOSING)
    script = mixed, plan(laptop), plan(REOPENING), YES, opinion("OK, reopen")
    assert ask(machine, "Close slow laptop and reopen broken printer", *script).ok
    assert (status(machine), status(machine, "TICKET#t2")) == ("OPEN", "CLOSED")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Don't reopen slow laptop and close broken printer", step("don't")),
        ("Did you reopen slow laptop and close broken printer?", step("did", target="slow laptop")),
    ],
)
def test_a_dont_or_a_question_may_reach_over_both_parts(machine, server, ask, text, first):
    ask(machine, text, plan(first))
    assert (len(server.requests), status(machine)) == (1, "OPEN")
