"""The guard's hook before a coding agent's call, as a whole process."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.job import Figures
from benchmarks.speed.startup import _git, _htsm, _median

_EARLIER = 5000


def _event(home: Path, tool: str, line: str) -> str:
    call = {"tool_name": tool, "tool_input": {"command": line}}
    return json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(home), **call})


@contextlib.contextmanager
def _project(folder: Path) -> Iterator[Path]:
    os.environ |= {"HTSM_STATE": str(folder / "s"), "CLAUDE_PROJECT_DIR": str(home := folder / "p")}
    home.mkdir()
    _git(home, "init")
    subprocess.run(
        [_htsm(), "init", home, "--agent", "claude-code", "--guard"], check=True, capture_output=True
    )
    try:
        yield home
    finally:
        # This also ends the resident process.
        subprocess.run([_htsm(), "init", home, "--remove"], check=True, capture_output=True)


def hook(folder: Path, count: int, case: str) -> Figures:
    from htsm import Machine
    from htsm.hooks.guard import adapter
    from htsm.hooks.reading import Event

    os.environ["HTSM_RESIDENT"] = "0" if case == "alone" else "1"
    with _project(folder) as home:
        with Machine.open(home) as machine:
            for n in range(_EARLIER * count // 30 if case == "late" else 0):
                adapter.answer(machine, Event(_event(home, "Bash", f"cat {n}.py").encode()))
        command = [_htsm(), "hook", "--guard"]
        _median(command, 1, '"deny"', _event(home, "Bash", "touch .env"))
        time.sleep(1 if case != "alone" else 0)
        event = _event(
            home, "Glob" if case == "unguarded" else "Bash", "cd src && pytest -q | tail > out.log"
        )
        with ThreadPoolExecutor() as threads:
            times = threads.map(
                lambda _: _median(command, count, "", event), range(2 if case == "parallel" else 1)
            )
            return {"ms": max(times)}
