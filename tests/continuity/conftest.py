import os
import subprocess
import sys

import pytest

from htsm.os_compat.locks import FileLock
from tests.support import eventually, needs


def python(code):
    return [sys.executable, "-c", code]


HOLD = "import fcntl, time; f = open('held', 'w'); fcntl.flock(f, 2); open('began', 'w'); time.sleep(90)"


def has_ended(home):
    lock = FileLock(home / "held")
    eventually(lambda: lock.acquire(wait=False), seconds=20)
    lock.release()
    lock.close()
    return not (home / "state/evidence.jsonl").exists()


def write(folder, files):
    """None removes a file."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(text.encode())


def git_in(folder):
    def run(*arguments, status=0, env=None):
        settings = ("user.name=Test", "user.email=test@example.com", "commit.gpgsign=false")
        command = [needs("git"), *(word for each in settings for word in ("-c", each)), *arguments]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
        assert done.returncode == status, done.stdout + done.stderr
        return os.fsdecode(done.stdout).strip()

    return run


@pytest.fixture
def machine(make_machine):
    """A machine that can be compacted, with a check that passes only while the file `ok` exists."""
    check = python("import os; print('\\x1b[32mlast line\\x1b[0m'); exit(0 if os.path.exists('ok') else 3)")
    machine = make_machine({"routes": {"WORKER#w1": "out"}, "config": {"checks": {"tests": check}}})
    machine.map("objective", "Read the bank's exports")
    machine.next("Parse quoted fields, then test")
    return machine


@pytest.fixture
def git(machine):
    """Runs git in the machine's home, which is a repository with one commit."""
    run = git_in(machine.home)
    run("init", "-b", "main")
    run("add", ".")
    run("commit", "-m", "Begin")
    return run
