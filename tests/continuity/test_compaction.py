import itertools
import json
import shutil
import subprocess
import sys

import pytest

from htsm import Machine
from htsm.api.actor import context_of
from htsm.continuity.git_setup import prepare_git
from htsm.continuity.surface import Layout
from htsm.core.inputs import AddEntry
from htsm.core.registers import CONTINUE_GRANTED
from tests.support import drop, htsm, message, receive

ACTION = "Parse quoted fields, then test"
HANDOFF = "notes/fresh-workspace-handoff.md"
WRITES = [
    *("/mint NEW_TASK", "/send WORKER#w1 TASK", "/map invariant x", "/map blocker --close 1", "/subgoal x"),
    *(
        "/subgoal --close",
        "/next x",
        "/scratch x",
        "/plan x",
        "/plan --close 1",
        "/system a x",
        "/evidence x",
    ),
    *("/verify tests", "/cut plan 1", "/cut --restore 1", "/compact"),
]
READS = [
    "/status",
    "/map",
    "/subgoal",
    "/next",
    "/scratch",
    "/plan",
    "/system",
    "/evidence",
    "/output",
    "/cut",
]
# Dies at once, before or after the nth call that makes something durable.
KILLED = """
import os, sys
from htsm import Machine
from htsm.journal.journal import Journal
left = int(sys.argv[2])
def count():
    global left
    left -= 1
    if left < 0:
        os._exit(9)
def mortal(call):
    return lambda *arguments: (count(), call(*arguments), count())[1]
machine = Machine.open(sys.argv[1])
os.replace, Journal._commit = mortal(os.replace), mortal(Journal._commit)
assert machine.parse_input(sys.argv[3]).ok
"""


def phase(machine):
    return machine.status().machine["phase"]


def test_the_gate_holds_in_each_phase_and_names_the_next_step(machine):
    model = machine.acting("model")
    steps = [
        (model.compact, "compacted", "/rehydrate"),
        (model.rehydrate, "reorienting", "/reorient"),
        (lambda: model.reorient(" parse QUOTED fields then  test!"), "ready", "/continue"),
    ]
    for step, reached, following in steps:
        assert step().phase == phase(machine) == reached
        for refused in map(model.parse_input, [*WRITES, "/continue"]):
            assert refused.code in ("gated", "forbidden")
            assert following in refused.text
        assert all(model.parse_input(command).ok for command in [*READS, "/audit"])
        assert machine.scratch().ok and machine.map("decide", "The operator need not wait").ok
    assert machine.continue_().phase == "working"
    assert model.mint("NEW_TASK").ok


def test_no_phase_can_be_skipped(machine):
    assert machine.reorient(ACTION).code == "wrong_phase"
    machine.compact()
    assert (machine.reorient(ACTION).code, machine.continue_().code) == ("wrong_phase", "wrong_phase")
    machine.rehydrate()
    assert machine.continue_().code == "wrong_phase"
    for wrong in ("Parse quoted fields", f"{ACTION} again", "?"):
        refused = machine.reorient(wrong)
        assert (refused.code, ACTION in refused.text) == ("not_reoriented", False)
    assert phase(machine) == "reorienting"


def test_a_peek_leaves_the_phase_and_a_rehydration_needs_no_compaction(machine):
    assert machine.rehydrate(peek=True).phase == phase(machine) == "working"
    assert (machine.rehydrate().next_action, phase(machine)) == (ACTION, "reorienting")


def test_only_the_operators_auto_lets_a_model_go_on_and_only_with_that_action(machine):
    model = machine.acting("model")
    assert model.next("Mine", auto=True).code == "forbidden"
    machine.next("Theirs", auto=True)
    model.rehydrate()
    assert model.continue_().code == "wrong_phase"
    assert model.reorient("theirs").phase == "working"
    assert model.continue_().ok
    (machine.home / "state/map.yaml").write_text("current_status: {next_action: Mine}", encoding="utf-8")
    model.rehydrate()
    assert model.reorient("mine").phase == "ready"
    assert model.continue_().code == "forbidden"
    machine.next(auto=True)
    assert model.continue_().phase == "working"


def test_leave_given_in_advance_is_used_once(machine):
    machine.compact()
    context_of(machine).submit(AddEntry("continue", "In advance.", CONTINUE_GRANTED.to(True)))
    for reached in ("working", "ready"):
        machine.rehydrate()
        assert machine.acting("model").reorient(ACTION).phase == reached


def test_compaction_needs_an_objective_and_a_next_action_or_records_the_gap(make_machine):
    machine = make_machine()
    refused = machine.compact()
    assert "/map objective TEXT and /next TEXT" in refused.text
    assert (phase(machine), (machine.home / HANDOFF).exists()) == ("working", False)
    assert machine.compact(force=True).ok
    packet = machine.rehydrate().packet
    assert "forced with no objective and no next action" in packet
    assert packet.endswith('that you propose, or with "none" if nothing is left to do.\n')
    assert machine.reorient("Look around").phase == "ready"
    assert machine.map().map["next_action"] == "Look around"


def test_a_new_process_sees_two_tasks_done_and_one_awaited(machine):
    sent = [machine.send("WORKER#w1", "TASK", f"task {name}").message for name in "abc"]
    receive(machine, "WORKER#w1", narrative="Did c", reply_to=sent[2])
    receive(machine, "WORKER#w1", narrative="Did a")
    machine.compact()
    shown = json.loads(htsm("--role", "model", "--json", "--exec", "/rehydrate", cwd=machine.home).stdout)
    lines = [line for line in shown["packet"].splitlines() if "— task" in line]
    states = {line.partition("— task ")[2][0]: line.split()[1] for line in lines}
    assert states == {"a": "done:", "b": "awaited:", "c": "done:"}
    assert (shown["phase"], shown["next_action"]) == ("reorienting", ACTION)
    assert [row.text[-1] for row in machine.output(awaited=True).output] == ["b"]


def test_mail_applies_once_in_every_phase(machine):
    steps = [machine.compact, machine.rehydrate, lambda: machine.reorient(ACTION), machine.continue_]
    for n, step in enumerate([*steps, machine.status], 1):
        drop(machine.home, message("WORKER#w1", f"UPDATE WORKER#w1 : n = {n}"))
        assert step().ok
        machine.tick()
        worker = machine.status("WORKER#w1")
        assert (worker.fields["n"], worker.version) == (n, n)


@pytest.mark.parametrize("command", ["/compact", "/subgoal --close It works"])
def test_a_kill_at_any_durable_step_loses_nothing(machine, tmp_path, command):
    machine.subgoal("Open work")
    machine.scratch("precious")
    machine.close()
    for point in itertools.count():
        home = shutil.copytree(machine.home, tmp_path / f"killed{point}")
        status = subprocess.run([sys.executable, "-c", KILLED, home, str(point), command]).returncode
        with Machine.open(home) as after:
            assert phase(after) == "working" or (home / HANDOFF).read_text(encoding="utf-8").endswith("-->\n")
            packet = after.rehydrate().packet
            assert ACTION in packet
            if command == "/compact":
                assert "Open work" in packet and "precious" in packet
            else:
                assert "It works" in packet
                assert "precious" in packet + after.cut().text
                assert not after.map().map["active_subgoals"] or after.subgoal(close=True).ok
        if status != 9:
            break
    assert status == 0
    assert point >= 4


def test_a_handoff_is_replaced_rather_than_added_to_but_an_edit_to_it_is_kept(machine):
    file = machine.home / HANDOFF
    machine.compact()
    first = file.read_bytes()
    assert machine.compact().warnings == []
    assert file.read_bytes() == first
    file.write_bytes(first + b"Ask about the ledger\n")
    assert "kept as cut 1" in machine.compact().text
    assert file.read_bytes() == first
    machine.cut(restore=1)
    assert "Ask about the ledger" in machine.scratch().text


def test_a_changed_branch_or_map_is_a_warning_and_a_comment_is_not(machine, git):
    machine.compact()
    with open(machine.home / "state/map.yaml", "a", encoding="utf-8") as file:
        file.write("# only a comment\n")
    assert machine.rehydrate().warnings == []
    git("checkout", "-b", "other")
    machine.map("blocker", "New")
    packet = machine.rehydrate().packet
    assert "branch has changed since the compaction, from main to other" in packet
    assert "map has changed since the compaction: blockers" in packet


def test_a_fresh_clone_rehydrates_and_shares_no_identity(machine, git, tmp_path):
    prepare_git(Layout(machine.home))
    machine.subgoal("Open work")
    machine.scratch("a note")
    machine.send("THE_CUSTOMER", "NOTIFY")
    machine.compact()
    drop(machine.home, "waiting")
    git("add", ".")
    git("commit", "-m", "Compact")
    git("clone", "-c", "core.autocrlf=true", machine.home, tmp_path / "clone")
    assert not any((tmp_path / "clone" / name).exists() for name in (".htsm", "inbox"))
    assert machine.id not in git("log", "-p")
    with Machine.open(tmp_path / "clone") as clone:
        result = clone.rehydrate()
        assert (result.next_action, "Open work" in result.packet, "a note" in result.packet) == (ACTION, 1, 1)
        assert [warning[:15] for warning in result.warnings] == ["Another journal"]
        assert clone.compact().warnings == []


def test_evidence_from_two_branches_merges_by_union(machine, git):
    (machine.home / ".gitignore").write_bytes(b"build/\r\n.htsm/")
    assert len(prepare_git(Layout(machine.home))) == 2
    assert prepare_git(Layout(machine.home)) == []
    assert (machine.home / ".gitignore").read_bytes().startswith(b"build/\r\n.htsm/\r\n\r\n# htsm\r\n/inbox/")
    machine.evidence("Common")
    git("add", ".")
    git("commit", "-m", "Common")
    git("branch", "side")
    for branch in ("side", "main"):
        git("checkout", branch)
        machine.evidence(f"On {branch}")
        git("commit", "-am", branch)
    git("merge", "side", "-m", "Merge")
    assert {row["note"] for row in machine.evidence().evidence} == {"Common", "On side", "On main"}


def test_reading_a_status_does_not_load_the_surfaces(machine):
    code = "import sys, htsm; htsm.Machine.open('.').status(); print('htsm.continuity' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=machine.home).strip() == b"False"
