"""A request whose plan does not fit its parts is planned again, a part at a time."""

import msgspec
import pytest

from htsm.driver.choices import Step
from htsm.driver.parts import parts_to_replan
from htsm.environment.definition import Environment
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


@pytest.mark.parametrize(
    "text",
    [
        'Tell Raj: "Check the cable, then close broken printer"',
        "Tell Raj to check the cable and close broken printer",
        "Create a ticket called 'Save and close broken printer'",
        "Close slow laptop. If Raj agrees, close broken printer",
        "Close slow laptop and close broken printer when Raj agrees",
        "Set the priority of slow laptop to 3. Broken printer is fixed, close it.",
        "Raj wrote this. Close slow laptop and close broken printer",
    ],
)
def test_only_a_plain_list_of_commands_is_cut(text):
    environment, short = msgspec.convert(DESK, Environment), [Step("do", "CLOSE", target="slow laptop")]
    assert parts_to_replan(environment, "Close slow laptop and close broken printer", short)
    assert parts_to_replan(environment, text, short) == []


def test_an_edit_with_no_real_field_is_planned_again(machine, ask):
    machine.do("TICKET#t1", "CLOSE")
    broken, edit = (step("set", target="broken printer", field=it, value=5) for it in ("5", "priority"))
    script = plan(REOPENING, broken), plan(REOPENING), plan(edit), opinion("OK, reopen"), opinion("OK, set")
    assert ask(machine, "Reopen broken printer and set its priority to 5", *script).ok
    assert machine.status("TICKET#t1").fields["priority"] == 5


def test_it_after_a_step_that_was_not_done_is_not_the_object_before_that(machine, ask):
    edit = step("set", target="slow laptop", field="priority", value=3)
    script = plan(edit, REOPENING, step("close", target="it")), opinion("OK, set"), opinion("OK, reopen"), YES
    result = ask(machine, "Set the priority of slow laptop to 3, reopen broken printer and close it", *script)
    assert (result.steps[-1].code, status(machine, "TICKET#t2")) == ("unnamed", "OPEN")
