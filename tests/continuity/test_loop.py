import json
import sys
import threading

import pytest

from htsm.os_compat.locks import FileLock
from tests.continuity.conftest import python
from tests.support import eventually, htsm

AWKWARD = "`a`: \"b\" 'c' # d - [x] {e} \\n é 😀 <!-- f --> &#10;"


def test_text_typed_in_a_command_reads_back_identical_in_a_new_process(tmp_path):
    (tmp_path / "a.py").touch()
    writes = ["map objective", "map reject", "subgoal", "next", "scratch", "plan", "system a.py", "evidence"]
    stdin = "".join(f"/{command} {AWKWARD}\n" for command in writes)
    assert htsm("--role", "model", cwd=tmp_path, stdin=stdin).returncode == 0
    read = htsm("--json", cwd=tmp_path, stdin="map\nscratch\nplan\nsystem\nevidence\n").stdout
    shown, *lists, evidence = map(json.loads, read.splitlines())
    content = shown["map"]
    texts = [content["objective"], content["next_action"], *content["rejected_paths"]]
    texts += [*content["active_subgoals"], *(it["entries"][0]["text"] for it in lists)]
    assert [*texts, evidence["evidence"][0]["note"]] == [AWKWARD] * 8


def test_a_slip_is_a_warning_and_an_unreadable_map_changes_nothing(machine):
    file = machine.home / "state/map.yaml"
    file.write_text("objective: Ship\nblockers:\n  - `x` is slow\n", encoding="utf-8")
    assert "line 3" in machine.map().warnings[0]
    assert "line 3" in machine.rehydrate(peek=True).packet
    file.write_text('objective: "Ship\n', encoding="utf-8")
    for result in (machine.next("Go"), machine.compact(force=True), machine.rehydrate()):
        assert (result.code, "line 1" in result.text) == ("bad_surface", True)
    assert machine.status().machine["phase"] == "working"


def test_one_subgoal_is_open_at_a_time(machine):
    machine.subgoal("First")
    second = machine.subgoal("Second")
    assert second.code == "subgoal_open"
    assert "First" in second.text
    assert machine.map().map["active_subgoals"] == ("First",)


def test_closing_needs_evidence_of_its_own_and_then_empties_scratch(machine):
    machine.evidence("From before")
    machine.plan("Parse quotes.")
    machine.subgoal("parse quotes")
    machine.scratch("a note")
    assert machine.subgoal(close=True).code == "no_evidence"
    assert machine.scratch().entries
    machine.evidence("It parses them")
    assert "on claimed evidence" in machine.subgoal(close=True).text
    assert (machine.home / "state/scratch.md").read_bytes() == b""
    assert machine.plan().entries[0].closed
    machine.subgoal("parse quotes")
    assert machine.subgoal(close=True).code == "no_evidence"
    machine.cut(restore=1)
    assert [entry.text for entry in machine.scratch().entries] == ["a note"]


def test_a_failing_check_stands_against_closing_until_it_passes_or_is_explained(machine):
    machine.subgoal("Mend it")
    machine.evidence("I think it works")
    machine.verify("tests")
    assert machine.subgoal(close=True).code == "check_failed"
    assert "on claimed evidence" in machine.subgoal("The failure is the bug, reproduced", close=True).text
    machine.subgoal("Mend it really")
    machine.verify("tests")
    (machine.home / "ok").touch()
    machine.verify("tests")
    assert "on verified evidence" in machine.subgoal(close=True).text


def test_an_abandoned_subgoal_becomes_a_rejected_path_that_warns_of_its_like(machine):
    machine.subgoal("Parse headers with a regex")
    machine.scratch("a note")
    assert machine.subgoal(abandon=True).code == "no_reason"
    (path,) = machine.subgoal("nested quotes", abandon=True).map["rejected_paths"]
    assert path == "Parse headers with a regex — nested quotes"
    assert machine.scratch().entries == []
    again = machine.subgoal("Try regex parsing for the header")
    assert again.ok
    assert f'"{path}"' in again.warnings[0]


@pytest.mark.parametrize(("part", "key"), [("question", "open_questions"), ("blocker", "blockers")])
def test_a_closed_question_or_blocker_leaves_its_answer_as_evidence(machine, part, key):
    machine.map(part, "One")
    machine.map(part, "Two")
    assert machine.parse_input(f"/map {part} --close 3").code == "no_entry"
    assert machine.parse_input(f"/map {part} --close 1 Resolved").map[key] == ("Two",)
    assert machine.evidence().evidence[0]["note"] == "One — Resolved"


def test_a_check_records_its_result_commit_and_tail_apart_from_claims(machine, git):
    failed = machine.acting("model").verify("tests")
    assert (failed.exit_status, failed.code) == (1, "check_failed")
    (machine.home / "ok").touch()
    assert machine.verify("tests").ok
    machine.evidence("tests passed")
    first, second, claim = machine.evidence().evidence
    assert (first["status"], first["exit"], first["tail"]) == ("failed", 3, "last line")
    assert (first["commit"], "dirty" in first) == (git("rev-parse", "HEAD"), False)
    assert (second["status"], second["verified"], second["dirty"]) == ("passed", True, True)
    assert (claim["status"], claim["verified"]) == ("claimed", False)
    assert machine.evidence("tests passed", type="check").code == "usage"
    assert machine.output(machine.output().output[0].entry).output[0].text.endswith("\nlast line")


def test_only_named_checks_run_and_one_that_cannot_start_is_no_evidence(make_machine):
    machine = make_machine({"config": {"checks": {"gone": ["no-such-program-here"]}}})
    assert machine.verify("echo hello").suggestions == ["gone"]
    assert machine.verify("gone").code == "bad_check"
    assert machine.evidence().evidence == []


def test_other_writers_go_on_while_a_check_runs(make_machine):
    wait = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    machine = make_machine({"config": {"checks": {"wait": python(wait)}, "check_timeout": "60s"}})
    checking = threading.Thread(target=machine.verify, args=["wait"])
    checking.start()
    eventually((machine.home / "began").exists)
    assert htsm("--exec", "/evidence Meanwhile", cwd=machine.home).returncode == 0
    (machine.home / "go").touch()
    checking.join()
    assert [row["status"] for row in machine.evidence().evidence] == ["claimed", "passed"]


@pytest.mark.skipif(sys.platform == "win32", reason="sessions are a POSIX idea")
def test_a_check_past_its_limit_is_ended_with_all_that_it_started(make_machine):
    hold = "import fcntl, time; f = open('held', 'w'); fcntl.flock(f, 2); print('held', flush=True); time.sleep(90)"
    start = f"import subprocess; subprocess.run({python(hold)!r}, start_new_session=True)"
    machine = make_machine({"config": {"checks": {"slow": python(start)}, "check_timeout": "2s"}})
    result = machine.verify("slow")
    assert (result.code, result.evidence[0]["status"]) == ("check_timeout", "timeout")
    assert result.evidence[0]["tail"] == "held"
    lock = FileLock(machine.home / "held")
    eventually(lambda: lock.acquire(wait=False), seconds=20)
    lock.release()
    lock.close()


def test_a_key_makes_a_repeated_change_harmless(machine):
    assert machine.parse_input("/plan --key k One").ok
    assert "nothing was done again" in machine.parse_input("/plan --key k One").text
    assert machine.parse_input("/scratch --key k One").code == "key_reused"
    assert len(machine.plan().entries) == 1


def test_processes_that_write_at_once_lose_none_of_each_others_entries(machine):
    def write(name):
        htsm(cwd=machine.home, stdin="".join(f"/map invariant {name}{n}\n" for n in range(15)))

    writers = [threading.Thread(target=write, args=[name]) for name in "abc"]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert len(machine.map().map["invariants"]) == 45


def test_a_refusal_does_not_spoil_a_batch(machine):
    with machine.batch():
        machine.mint("NEW_TASK")
        assert machine.subgoal(close=True).code == "no_subgoal"
    assert len(machine.list("TASK").objects) == 1
