"""Concurrent callers share commits, and nobody is answered before their own is durable."""

import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import Machine
from htsm.api.actor import context_of
from htsm.journal.journal import Journal
from htsm.runtime import step
from tests.support import eventually, htsm, outgoing


def as_one_group(desk, names):
    """Mint each name from a thread of its own, all queued while another writer has the lock."""
    queue = context_of(desk).runtime._commits._waiting
    with Machine.open(desk.home) as other, ThreadPoolExecutor(len(names)) as pool, other.batch():
        futures = [pool.submit(desk.mint, name) for name in names]
        # The leader has taken its own request out of the queue.
        eventually(lambda: len(queue) == len(names) - 1 and context_of(desk).runtime._commits._leader)
    return futures


def kinds(desk):
    return sorted(row.id.partition("#")[0] for row in desk.list().objects)


def commits_of(desk, monkeypatch, before=lambda: None):
    made, commit, journal = [], Journal._commit, context_of(desk).runtime.journal

    def counted(self):
        if self is journal:
            made.append(before())
        commit(self)

    monkeypatch.setattr(Journal, "_commit", counted)
    return made


def test_callers_that_wait_together_share_one_commit_and_return_only_after_it(make_machine, monkeypatch):
    desk, answered, mint = make_machine(), [], Machine.mint
    monkeypatch.setattr(Machine, "mint", lambda *given: answered.append(mint(*given)))
    commits = commits_of(desk, monkeypatch, lambda: len(answered))
    as_one_group(desk, [f"K{n}" for n in range(8)])
    assert commits == [0] and len({result.id for result in answered}) == 8


def test_a_request_that_breaks_the_transaction_fails_alone(make_machine, monkeypatch):
    desk, run = make_machine(), step.run

    def run_or_break(transaction, request, *rest):
        done = run(transaction, request, *rest)
        if request.input.action.target == "BAD":
            raise MemoryError
        return done

    monkeypatch.setattr(step, "run", run_or_break)
    futures = as_one_group(desk, ["A", "B", "BAD", "C"])
    assert [type(future.exception()) for future in futures] == [type(None)] * 2 + [MemoryError, type(None)]
    assert kinds(desk) == ["A", "B", "C"]


@pytest.mark.parametrize("stored", [False, True])
def test_a_commit_that_fails_is_done_for_nobody_and_runs_nothing_again(make_machine, monkeypatch, stored):
    desk = make_machine()
    journal = context_of(desk).runtime.journal

    def fail():
        if stored:
            Journal._commit(journal)
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorcode = sqlite3.SQLITE_IOERR
        raise error

    monkeypatch.setattr(journal, "_commit", fail)
    assert [future.result().code for future in as_one_group(desk, ["A", "B", "C"])] == ["journal_io"] * 3
    assert kinds(desk) == (["A", "B", "C"] if stored else [])


def test_an_interrupted_leader_gives_up_its_own_request_and_leaves_the_rest_to_run(make_machine, monkeypatch):
    desk, run, calls = make_machine(), step.run, []

    def run_or_interrupt(*given):
        calls.append(given)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return run(*given)

    monkeypatch.setattr(step, "run", run_or_interrupt)
    futures = dict(zip("ABC", as_one_group(desk, "ABC"), strict=True))
    done = [name for name, future in futures.items() if not future.exception() and future.result().ok]
    assert len(done) == 2 and kinds(desk) == done


def test_ctrl_c_during_a_commit_that_is_stored_does_not_fail_the_other_callers(make_machine, monkeypatch):
    desk = make_machine()
    journal = context_of(desk).runtime.journal

    def commit_and_interrupt():
        Journal._commit(journal)
        raise KeyboardInterrupt

    monkeypatch.setattr(journal, "_commit", commit_and_interrupt)
    answers = [future.result().outcome for future in as_one_group(desk, "ABC") if not future.exception()]
    assert (answers, kinds(desk)) == (["done", "done"], ["A", "B", "C"])


def test_every_sort_of_writer_can_work_at_once(make_machine):
    desk = make_machine({"inventory": {"TASK#t": {}}})
    desk.on("PING", name="pong")(lambda event: desk.do("TASK#t", "PONG", key=event.key))

    def batch(n):
        with desk.batch():
            return desk.do("TASK#t", "PING") and desk.send("ENVIRONMENT", "NOTIFY", f"{n}")

    jobs = [
        lambda n: desk.do("TASK#t", "PING"),
        lambda n: desk.send("ENVIRONMENT", "NOTIFY", f"{n}").path,
        lambda n: desk.plan(f"Step {n}"),
        lambda n: desk.tick(patience=0),
        batch,
    ] * 40
    random.Random(1).shuffle(jobs)
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(lambda pair: pair[1](pair[0]), enumerate(jobs)))
    desk.tick(patience=None)
    assert (desk.status("TASK#t").version, len(outgoing(desk)), len(desk.plan().entries)) == (161, 80, 40)
    assert htsm("verify", cwd=desk.home).returncode == 0


WRITERS = """
import itertools, os, threading, htsm
desk = htsm.Machine.open(".")
def write():
    while True:
        os.write(1, desk.mint("TASK", new=True).raise_for_outcome().id.encode() + b"\\n")
for _ in range(16):
    threading.Thread(target=write).start()
"""


def test_every_answer_given_before_a_kill_is_stored(make_machine):
    desk = make_machine()
    with subprocess.Popen([sys.executable, "-c", WRITERS], cwd=desk.home, stdout=subprocess.PIPE) as writers:
        try:
            lines = [writers.stdout.readline() for _ in range(500)]
        finally:
            writers.kill()
        answered = b"".join([*lines, writers.stdout.read()]).decode().split()
    assert len(answered) >= 500 and set(answered) <= {row.id for row in desk.list(limit=10**6).objects}
