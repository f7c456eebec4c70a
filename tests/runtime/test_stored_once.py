"""`done` means stored, once: whatever happens to the journal's files, the process or the task."""

import asyncio
import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import threading

import pytest

from htsm import HtsmError
from htsm.runtime.settings import EnvironmentFile
from tests.admin import story
from tests.support import drop, htsm, message, write_environment

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork, and removes no open file")


def remove_and_restore(home):
    shutil.rmtree(home / ".htsm")
    story.operate(home, "import", home.parent / "copy.db")


@posix
@pytest.mark.parametrize(
    "harm",
    [
        remove_and_restore,
        lambda home: shutil.rmtree(home / ".htsm"),
        lambda home: os.rename(home / ".htsm", home / "old"),
        lambda home: os.remove(home / ".htsm/journal.db-wal"),
    ],
)
def test_nothing_is_acknowledged_or_taken_once_the_journal_is_gone(make_machine, harm):
    desk = make_machine()
    story.operate(desk.home, "backup", "copy.db")
    harm(desk.home)
    assert desk.mint("THE_TASK").code == "journal_replaced"
    drop(desk.home, message("ENVIRONMENT", "UPDATE ORDER#o1 : a = 1"))
    with pytest.raises(HtsmError, match="removed or replaced"):
        desk.tick()
    desk.close()
    assert make_machine().tick().mail == 1


FORKS = """
import os, sys
from htsm import HtsmError, Machine

def in_child(work):
    if not (pid := os.fork()):
        try:
            print(work(), flush=True)
        except HtsmError as error:
            print(error.code, flush=True)
        os._exit(0)
    return pid

def reopen():
    with Machine.open(".") as own:
        first = own.mint("NEW_TASK", new=True).outcome
        os.write(ready[1], b".")
        os.read(closed[0], 1)
        return first + " " + own.mint("NEW_TASK", new=True).outcome

machine, ready, closed = Machine.open("."), os.pipe(), os.pipe()
machine.status()
os.waitpid(in_child(lambda: machine.mint("NEW_TASK").code), 0)
with machine.batch():
    machine.mint("NEW_TASK")
    os.waitpid(in_child(lambda: Machine.open(".")), 0)
pid = in_child(reopen)
os.read(ready[0], 1)
machine.close()
os.write(closed[1], b".")
os.waitpid(pid, 0)
"""


@posix
def test_a_forked_child_must_open_the_machine_again_and_then_outlives_its_parent(tmp_path):
    ran = subprocess.run([sys.executable, "-c", FORKS], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.splitlines() == ["forked", "forked", "done done"], ran.stderr
    assert len(story.operate(tmp_path, "--exec", "list TASK")["objects"]) == 3


def test_a_batch_that_awaits_takes_in_no_other_tasks_work(make_machine):
    desk = make_machine()

    async def mint(name):
        return desk.mint(name)

    async def main():
        inside, over = asyncio.Event(), asyncio.Event()

        async def importer():
            with desk.batch():
                own = await asyncio.create_task(mint("THE_TASK"))
                inside.set()
                await over.wait()
            return own

        async def other():
            await inside.wait()
            answers = desk.mint("THE_ORDER").code, desk.list().objects
            over.set()
            return answers

        return await asyncio.gather(importer(), other())

    own, others = asyncio.run(main())
    assert others == ("in_batch", [])
    assert [row.id for row in desk.list().objects] == [own.id]


def test_a_programs_own_sqlite_error_in_a_batch_stays_its_own(make_machine):
    desk = make_machine()
    with (
        pytest.raises(sqlite3.OperationalError),
        contextlib.closing(sqlite3.connect("")) as own,
        desk.batch(),
    ):
        desk.mint("THE_TASK")
        own.execute("SELECT * FROM missing")
    assert desk.list().objects == []


def test_no_thread_works_under_the_old_rules_while_another_loads_the_new(make_machine, monkeypatch):
    desk, loading, done, load = make_machine(), threading.Event(), threading.Event(), EnvironmentFile.load

    def slowly(self, data):
        if not loading.is_set():
            loading.set()
            done.wait()
        return load(self, data)

    monkeypatch.setattr(EnvironmentFile, "load", slowly)
    write_environment(desk.home, {"types": {"KEY": {"mint": []}}})
    (first := threading.Thread(target=desk.status)).start()
    loading.wait()
    code = desk.mint("THE_KEY").code
    done.set()
    first.join()
    assert code == "forbidden"


def test_rules_that_were_taken_up_in_a_batch_outlast_its_undoing(make_machine):
    desk = make_machine()
    with contextlib.suppress(ZeroDivisionError), desk.batch():
        write_environment(desk.home, {"types": {"KEY": {"mint": []}}})
        desk.mint("THE_TASK")
        raise ZeroDivisionError
    assert desk.mint("THE_KEY").code == "forbidden"


def test_a_restored_machine_says_what_may_have_run_already(make_machine, tmp_path):
    desk = make_machine()
    desk.send("THE_BANK", "PAY")
    story.operate(desk.home, "backup", "copy.db")
    ran = htsm("import", "copy.db", "--home", "again", cwd=tmp_path)
    assert "1 held in /pending" in ran.stdout
    again = make_machine(name="again")
    again.send("THE_SHOP", "PAY")
    assert ["restored from a copy" in row.text for row in again.pending(kind="pointer").pending] == [
        True,
        False,
    ]
