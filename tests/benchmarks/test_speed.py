"""The speed harness still runs. No time is asserted."""

import json
import subprocess
import sys

import pytest

from benchmarks.speed import job
from benchmarks.speed.rows import rows
from benchmarks.speed.stores import Htsm
from tests.support import ROOT


def test_every_row_is_measured_at_a_small_scale(tmp_path):
    options = [
        "--no-peers",
        "--scale",
        "0.0001",
        "--rounds",
        "1",
        "--folder",
        tmp_path,
        "--json",
        tmp_path / "a",
    ]
    ran = subprocess.run(
        [sys.executable, "-X", "utf8", "-m", "benchmarks.speed", *options], cwd=ROOT, capture_output=True
    )
    assert ran.returncode == 0, ran.stderr
    saved = json.loads((tmp_path / "a").read_bytes())
    assert {name: list(row) for name, row in saved.items()} == {
        name: [each.name for each in row.contenders if not each.needs] for name, row in rows("").items()
    }


def test_a_contender_that_skips_an_event_gets_no_figure(tmp_path):
    with Htsm().open(tmp_path) as apply:
        job.run_events(apply, 1, job.message)
    job.check(Htsm().read(tmp_path), job.WARM_UP + 1)
    with pytest.raises(SystemExit, match="not done"):
        job.check(Htsm().read(tmp_path), job.WARM_UP + 2)
