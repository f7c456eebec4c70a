"""Snapshots and prunes, while replicas run."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import HtsmError
from htsm.admin import prune
from htsm.admin.verify import verify
from htsm.mailbox.inbox import Inbox
from tests.admin import story
from tests.replicas.desk import count, counted, journal_of, waiting
from tests.support import drop, message


@pytest.fixture
def busy(replica, monkeypatch):
    """A replica that has written more than a snapshot's worth."""
    monkeypatch.setattr("htsm.journal.postgres.snapshots.EVERY", 100)

    def work(desk):
        with desk.batch():
            for n in range(151):
                count(desk, n)
        journal_of(desk)._snapshotting.join()
        count(desk, 200)
        return desk

    return lambda: work(replica("busy"))


def entries_in_cache(machine):
    with journal_of(machine).read() as view:
        return view.db.execute("SELECT count(*) FROM entries").fetchone()[0]


def prune_all(machine):
    return prune.prune(machine._runtime.home, prune.Options(time.time() + 60), time.time())


def test_a_replica_that_is_far_behind_starts_again_from_the_snapshot(replica, busy, monkeypatch):
    monkeypatch.setattr("htsm.journal.postgres.replica._FAR_BEHIND", 50)
    idle = replica("idle")
    busy()
    assert counted(idle) == 200 and entries_in_cache(idle) == 2
    assert not (idle.home / ".htsm/lost").exists()


def test_a_damaged_snapshot_is_passed_over(replica, busy, postgres, database):
    busy()
    postgres.sql(
        "UPDATE htsm_snapshots SET data = set_byte(data, 99, get_byte(data, 99) # 1) WHERE part = 1", database
    )
    new = replica("new")
    assert counted(new) == 200 and entries_in_cache(new) > 150


def test_verify_finds_a_gap_in_the_log_and_a_cache_that_is_wrong(replica, busy, postgres, database):
    desk = busy()
    with journal_of(desk).write() as transaction:
        transaction.db.execute("DELETE FROM objects")
    with pytest.raises(HtsmError, match="this replica's cache is not"):
        verify(desk._runtime.home)
    postgres.sql("DELETE FROM htsm_pages WHERE last = 1", database)
    with pytest.raises(HtsmError, match="not sound"):
        verify(desk._runtime.home)


def test_prunes_lose_nothing_that_replicas_write_meanwhile(replica, postgres, database):
    machines, is_over = [replica("one"), replica("two")], threading.Event()

    def mint(machine):
        minted = []
        while not is_over.is_set():
            result = machine.mint(f"TASK#{machine.home.name}{len(minted)}")
            assert result.ok, result.text
            minted.append(result.id)
        return minted

    with ThreadPoolExecutor(2) as pool:
        minting = [pool.submit(mint, machine) for machine in machines]
        try:
            for n in range(3):
                count(machines[0], n)
                assert prune_all(machines[0])
        finally:
            is_over.set()
    minted = {id for each in minting for id in each.result()}
    assert {row.id for row in replica("new").list("TASK", limit=5000).objects} == minted | {"TASK#count"}
    assert story.differences(machines[1]) == [] and not list(machines[0].home.parent.glob("*/.htsm/lost"))
    assert postgres.sql("SELECT count(DISTINCT log) FROM htsm_pages", database) == [(1,)]


def test_a_claim_whose_entry_another_replica_has_pruned_is_not_applied_again(replica, monkeypatch):
    one, two = replica("one"), replica("two")
    drop(one.home, message("ENVIRONMENT", "UPDATE TASK#count : n = 1"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Inbox, "finish", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        one.tick()
    count(two, 2)
    assert prune_all(two)
    one.tick()
    assert counted(two) == 2 and waiting(one) == []
    assert len(list(one.home.glob("rejected/*.md"))) == 1
