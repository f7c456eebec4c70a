import json
import subprocess
import sys

from tests.support import ROOT

STEPS = [
    {"shown": ["BOOKING#QX71", "VOUCHER#9001"]},
    {"call": "LOOK_UP", "ids": ["BOOKING#QX71"], "invented": []},
    {"call": "PAY", "ids": ["BOOKING#QX71", "CARD#9001"], "invented": ["CARD#9001"], "error": "No such card"},
    {"call": "PAY", "ids": ["BOOKING#QX71", "VOUCHER#9001"], "invented": []},
]


def replay(tmp_path, conversations, *options):
    """The exit status, and the counts other than 0."""
    file = tmp_path / "calls.jsonl"
    file.write_text("".join(f"{json.dumps({'steps': steps})}\n" for steps in conversations), encoding="utf-8")
    command = [sys.executable, ROOT / "benchmarks" / "replay_ids.py", file, "--json", *options]
    done = subprocess.run(command, capture_output=True)
    return done.returncode, {name: count for name, count in json.loads(done.stdout).items() if count}


def test_sound_calls_go_out_and_an_invented_id_is_held(tmp_path):
    counts = {"conversations": 2, "calls": 3, "sound_sent": 2, "invented_held": 1}
    assert replay(tmp_path, [STEPS, []]) == (0, counts)


def test_a_correction_queues_behind_a_held_call_that_nobody_answers(tmp_path):
    counts = {"conversations": 1, "calls": 3, "sound_sent": 1, "sound_queued": 1, "invented_held": 1}
    assert replay(tmp_path, [STEPS], "--unanswered") == (0, counts)


def test_each_kind_of_fault_is_counted(tmp_path):
    respelt = {"call": "PAY", "ids": ["BOOKING#qx71"], "invented": ["BOOKING#qx71"]}
    counts = {"conversations": 2, "calls": 2, "sound_stopped": 1, "invented_missed": 1, "misbound": 1}
    assert replay(tmp_path, [[STEPS[0], respelt], [STEPS[1]]]) == (1, counts)
