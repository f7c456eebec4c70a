"""What a user or an agent waits for: a whole process from its start to its exit, and a fingerprint."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.speed import job
from benchmarks.speed.job import Figures

_EVENTS = {
    "edit": ({"hook_event_name": "PreToolUse", "tool_name": "Edit"}, ""),
    "call": ({"hook_event_name": "PreToolUse", "tool_name": "mcp__htsm__map"}, "_caller"),
    "prompt": ({"hook_event_name": "UserPromptSubmit", "prompt": "Go on"}, ""),
    "stop": ({"hook_event_name": "Stop"}, ""),
}
"""Each event of a working session, and what its answer must hold."""
_CHANGED_FILES = 10


def _median(command: list[str], count: int, expected: str = "", stdin: str = "") -> float:
    """The first run fills the caches, those of bytecode included, and is not counted."""
    times = []
    for _ in range(1 + count):
        start = time.perf_counter()
        ran = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
        times.append(time.perf_counter() - start)
        job.require(ran.returncode == 0 and expected in ran.stdout, f"{command} failed: {ran.stderr}")
    return 1000 * statistics.median(times[1:])


def _htsm() -> str:
    htsm = shutil.which("htsm", path=Path(sys.executable).parent)
    job.require(htsm, f"the htsm command is not beside {sys.executable}")
    return htsm


def time_status(home: Path, id: str, count: int) -> float:
    return _median([_htsm(), "--home", str(home), "--exec", f"status {id}"], count, "It allows FLIP")


def status(folder: Path, count: int) -> Figures:
    job.write_environment(folder)
    return {"ms": time_status(folder, job.TICKETS[0], count)}


def python(folder: Path, count: int, statement: str) -> Figures:
    return {"ms": _median([sys.executable, "-c", statement], count)}


def _git(folder: Path, *arguments: str) -> None:
    settings = ("user.name=Bench", "user.email=bench@example.com", "commit.gpgsign=false", "gc.auto=0")
    options = [word for each in settings for word in ("-c", each)]
    subprocess.run(["git", *options, *arguments], cwd=folder, check=True, capture_output=True)


def hook(folder: Path, count: int, event: str) -> Figures:
    os.environ["CLAUDE_PROJECT_DIR"] = str(folder)
    _git(folder, "init")
    subprocess.run(
        [_htsm(), "init", folder, "--agent", "claude-code", "--strict"], check=True, capture_output=True
    )
    session = {"session_id": "s", "cwd": str(folder)}
    _median(
        [_htsm(), "hook"], 1, "Re-entry packet", json.dumps(session | {"hook_event_name": "SessionStart"})
    )
    fields, expected = _EVENTS[event]
    return {"ms": _median([_htsm(), "hook"], count, expected, json.dumps(session | fields))}


def _repository(folder: Path, count: int) -> list[str]:
    """Commit this many files, fifty to a folder. Then change a few, and give their names."""
    names = [f"src/{n // 1000}/{n // 50}/{n}.py" for n in range(count)]
    for n, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"value = %d\n" % (n % 100))
        # Git reads again every file that is as new as its index.
        os.utime(folder / name, (1e9, 1e9))
    for step in (["init"], ["add", "."], ["commit", "-qm", "All"]):
        _git(folder, *step)
    changed = names[:: max(1, count // _CHANGED_FILES)]
    for name in changed:
        (folder / name).write_bytes(b"changed = True\n")
    return changed


def fingerprint(folder: Path, count: int) -> Figures:
    from htsm.continuity.surface import Layout
    from htsm.continuity.worktree import WorkTree

    changed, times = _repository(folder, count), []
    for _ in range(10):
        start = time.perf_counter()
        seen = WorkTree(Layout(folder)).look()
        times.append(time.perf_counter() - start)
        job.require(sorted(seen.files) == sorted(changed), "the fingerprint missed a change")
    return {"ms": 1000 * statistics.median(times[1:])}


def git_status(folder: Path, count: int) -> Figures:
    return {"ms": _median(["git", "-C", str(folder), "status"], 9, _repository(folder, count)[0])}
