import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from htsm.os_compat.files import replace_file, replacing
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


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_the_new_content_of_a_private_file_is_never_open_to_others(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    path.chmod(0o640)
    with replacing(path) as draft:
        assert draft.stat().st_mode & 0o077 == 0
        draft.write_bytes(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o640)
