import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.skipif(sys.platform == "win32", reason="the lines and their project are for POSIX")
def test_the_guard_judges_the_first_set_as_it_is_labelled():
    command = [sys.executable, "-m", "benchmarks.shell_lines", "benchmarks/shell_lines/first.jsonl"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert [line.rpartition(" ")[2] for line in said.splitlines()] == ["0.0%", "100.0%"], said
