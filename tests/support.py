"""Helpers that tests of every area share."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from htsm import parse

HTSM = shutil.which("htsm", path=Path(sys.executable).parent)
ROOT = Path(__file__).parent.parent
USUAL_CONFIG = {"settle": 0}
reads_all = pytest.mark.usefixtures("nothing_hidden")
"""For a test in which strangers act on objects that are not their own."""
_numbers = itertools.count()


def write_environment(home, environment):
    """Mail settles at once unless the environment says otherwise."""
    home.mkdir(parents=True, exist_ok=True)
    config = USUAL_CONFIG | environment.get("config", {})
    text = json.dumps(environment | {"config": config})
    (home / "state-machine-environment.json").write_text(text, encoding="utf-8")


def message(sender, *actions, narrative="", **header):
    """A message as a person would type it."""
    lines = ["---", f"from: {sender}", *(f"{key}: {value}" for key, value in header.items()), "---"]
    if actions:
        lines += ["> [EVENT]", *(f"> {action}" for action in actions), ""]
    return "\n".join([*lines, narrative])


def drop(home, text, name=None):
    """Rename a message into an inbox."""
    inbox = home / "inbox"
    inbox.mkdir(exist_ok=True)
    name = name or f"{next(_numbers):08}.md"
    (inbox / f".{name}").write_text(text, encoding="utf-8", newline="")
    os.replace(inbox / f".{name}", inbox / name)


def receive(machine, sender, *actions, narrative="", **header):
    """Have a machine take in one message, and return the entry that it made."""
    last = machine.log(limit=1).entries[0].n
    drop(machine.home, message(sender, *actions, narrative=narrative, **header))
    machine.tick()
    return next(e for e in machine.log(limit=5000).entries if e.n > last and e.kind in ("mail", "rejected"))


def outgoing(machine, folder="outbox"):
    """The messages in a folder, in the order of sending."""
    files = (machine.home / folder).glob("*.md")
    return [parse(file.read_bytes()) for file in sorted(files, key=lambda file: file.stat().st_mtime_ns)]


def htsm(*arguments, cwd, stdin="", **options):
    """Run the installed command."""
    command = [HTSM, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, encoding="utf-8", **options)


def eventually(condition, seconds=60):
    """Wait for something that another process or thread does. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return value


def missing(what):
    """Skip for want of a real part, which CI must have."""
    if os.environ.get("CI"):
        pytest.fail(f"{what}, and in CI that is a failure")
    pytest.skip(what)


def needs(program):
    """The path of a program that the test cannot do without."""
    return shutil.which(program) or missing(f"{program} is not installed")


@contextlib.contextmanager
def kept_from_others(path):
    """Have a file open for reading, on terms that let nobody else open it. macOS has no such terms."""
    if sys.platform == "win32":
        import _winapi as api

        handle, close = api.CreateFile(str(path), api.GENERIC_READ, 0, 0, 3, 0, 0), api.CloseHandle
    else:
        import fcntl

        handle, close = os.open(path, os.O_RDONLY), os.close
        fcntl.fcntl(handle, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(handle, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    try:
        yield
    finally:
        close(handle)
