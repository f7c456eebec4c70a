import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the harness forks")


def kill(times, folder, plant="", *options):
    """The harness forks, so it gets a process of its own."""
    script = f"import runpy; {plant}\nrunpy.run_module('tests.kills')"
    command = [sys.executable, "-c", script, "--kills", str(times), "--folder", folder, *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def test_killed_processes_lose_nothing_repeat_nothing_and_keep_order(tmp_path):
    run = kill(25, tmp_path)
    assert run.returncode == 0, run.stderr
    figures = json.loads(run.stdout.splitlines()[-1])
    assert all(figures["written"].values())


def test_the_harness_notices_files_that_are_removed_before_the_commit(tmp_path):
    plant = (
        "from htsm.mailbox.inbox import Inbox; claim = Inbox.claim\n"
        "Inbox.claim = lambda self, *a, **k: [self.finish([one]) or one for one in claim(self, *a, **k)]"
    )
    run = kill(25, tmp_path, plant)
    assert "AssertionError: lost: " in run.stderr


def test_killed_conversations_run_no_write_twice_unrecorded_or_against_its_rules(tmp_path):
    run = kill(40, tmp_path, "", "--calls")
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[-1])["writes"]


def test_the_harness_notices_a_write_that_is_run_again_after_a_kill(tmp_path):
    plant = "from htsm.core.calls.others import OtherWrites; OtherWrites.refuse_if_in_doubt = lambda *_: None"
    # The bug shows only if the call is repeated before the operator has resolved it.
    plant += "; import tests.kills.calls; tests.kills.calls.RESOLVE_AFTER = 2"
    run = kill(150, tmp_path, plant, "--calls")
    assert "ran twice" in run.stderr or "answered wrongly" in run.stderr
