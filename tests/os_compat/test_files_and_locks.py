import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from htsm.os_compat.files import replace_file
from htsm.os_compat.locks import FileLock

HOLDS = """
import pathlib, sys
from htsm.os_compat.locks import FileLock
lock = FileLock(pathlib.Path("lock"))
print(lock.acquire(), flush=True)
sys.stdin.read()
"""


def test_a_lock_is_free_again_when_its_holder_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with closing(FileLock(tmp_path / "lock")) as lock:
        with subprocess.Popen([sys.executable, "-c", HOLDS], cwd=tmp_path, **pipes) as holder:
            assert holder.stdout.readline().strip() == b"True"
            assert not lock.acquire(wait=False)
            holder.kill()
        with lock:
            assert holder.returncode is not None


def test_a_lock_can_be_taken_again_by_its_holder_and_by_no_other_thread(tmp_path):
    with closing(FileLock(tmp_path / "lock")) as lock, ThreadPoolExecutor(1) as other:
        with lock:
            with lock:
                pass
            assert not other.submit(lock.acquire, False).result()
        assert other.submit(lock.acquire, False).result()
        other.submit(lock.release).result()


def test_a_replacement_that_is_called_off_leaves_the_file_and_nothing_else(tmp_path):
    replace_file(tmp_path / "a", b"old")
    with pytest.raises(ZeroDivisionError):
        replace_file(tmp_path / "a", b"new", check=lambda: 1 / 0)
    assert (os.listdir(tmp_path), (tmp_path / "a").read_bytes()) == (["a"], b"old")
