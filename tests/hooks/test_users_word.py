"""What a model cannot undo by itself, with or without the guard."""

import json

from tests.continuity.conftest import python


def test_a_model_cuts_only_the_constraints_that_a_model_recorded(make_machine):
    machine = make_machine()
    model = machine.acting("model")
    machine.parse_input("/map constraint Keep the API")
    model.parse_input("/map constraint Keep the API")
    model.parse_input("/map constraint Go slowly")
    assert model.parse_input("/cut constraint 1").code == "forbidden"
    assert model.parse_input("/cut constraint 2").ok and machine.parse_input("/cut constraint 1").ok


def test_a_pass_after_a_failing_checks_command_was_swapped_is_only_claimed(make_machine, tmp_path):
    model = make_machine({"config": {"checks": {"tests": python("exit(1)")}}}).acting("model")
    model.parse_input("/subgoal Green")
    model.parse_input("/verify tests")
    model = make_machine({"config": {"checks": {"tests": python("pass")}}}).acting("model")
    assert model.parse_input("/verify tests").ok
    text = model.parse_input("/subgoal --close").text
    assert "on claimed evidence" in text and "config.checks" in text


def test_the_subgoal_of_a_session_that_has_ended_does_not_block_finish(make_machine, hook):
    machine = make_machine()
    machine.parse_input("/map objective Ship")
    machine.acting("model", session="s").parse_input("/subgoal Lex")
    later = machine.acting("model", session="later")
    assert later.parse_input("/finish").code == "subgoal_open"
    hook("SessionEnd")
    assert "left this subgoal open: Lex" in later.parse_input("/finish").text


def test_the_packet_for_codex_is_measured_in_bytes(make_machine, hook):
    machine = make_machine()
    machine.parse_input("/next " + "次" * 3000)
    for n in range(30):
        machine.parse_input(f"/map constraint {n} " + "約" * 150)
    said = json.loads(hook("SessionStart", options=["--agent", "codex"]))
    assert 5000 < len(said["hookSpecificOutput"]["additionalContext"].encode()) <= 10_000
