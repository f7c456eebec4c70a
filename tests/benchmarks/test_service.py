import re
import subprocess
import sys

from tests.support import ROOT


def test_the_benchmark_of_http_runs_and_gives_its_ratio():
    command = [sys.executable, ROOT / "benchmarks/service.py", "--writes", "25"]
    assert re.search(r"costs -?\d+\.\d\d times", subprocess.check_output(command, encoding="utf-8"))
