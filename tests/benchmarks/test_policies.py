import json
import subprocess
import sys

import pytest

from tests.support import ROOT, htsm

DATA = ROOT.parent / "shared/data"


@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_the_policies_pass_the_check(domain):
    assert htsm("check", f"benchmarks/policies/{domain}.json", cwd=ROOT).stdout.endswith("is sound.\n")


@pytest.mark.skipif(not DATA.exists(), reason="the tau-bench recordings are not beside this checkout")
def test_the_gate_stops_every_labelled_write_and_differs_only_where_the_profile_was_not_read():
    command = [sys.executable, "-m", "benchmarks.policies", DATA, "--json"]
    found = json.loads(subprocess.check_output(command, cwd=ROOT))
    total = {
        name: sum(counts[name] for counts in found["counts"].values()) for name in found["counts"]["retail"]
    }
    assert (
        total["judged"] == 416
        and total["agreed"] >= 0.98 * 416
        and total["broken_stopped"] == total["broken"]
    )
    assert all("membership of USER" in line for line in found["differences"])
