"""Commits whose ending is unknown, a database that is away, and replicas that freeze."""

import contextlib
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import HtsmError, JournalError
from htsm.gate.protocol import Protocol
from htsm.journal import database as files
from htsm.journal.postgres import cache, connection, log
from tests.replicas import servers
from tests.replicas.desk import ENVIRONMENT, Till, count, counted, journal_of, silent, waiting, work_alone
from tests.support import HTSM, drop, eventually, message, outgoing, write_environment


@pytest.fixture
def linked(replica, link, database):
    return lambda name="linked": replica(name, url=servers.url(link.port, database))


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_commit_whose_answer_is_lost_is_found_to_be_stored(linked, link, replica, is_alone):
    desk, till = linked(), Till()
    assert till.pay(desk, 1).ok
    work_alone(desk) if is_alone else count(replica("other"), 0)
    link.trouble = lambda: "answer lost"
    assert till.pay(desk, 60).ok
    assert till.pay(replica("third"), 60).code == "rule"
    assert till.paid == [1, 60] and waiting(desk) == []


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_commit_that_never_arrives_is_found_to_have_left_nothing(linked, link, replica, is_alone):
    desk, till = linked(), Till()
    assert till.pay(desk, 1).ok
    work_alone(desk) if is_alone else count(replica("other"), 0)
    link.once("request lost")
    failed = desk.mint("NEW_TASK")
    assert failed.code == "journal_io" and "may or may not" not in failed.text
    assert [row.id for row in desk.list("TASK").objects] == ["TASK#count"]


def test_a_commit_that_was_given_up_cannot_arrive_later(linked, link, replica):
    desk = linked()
    work_alone(desk)
    link.once("request late")
    with pytest.raises(HtsmError):
        count(desk, 7)
    link.deliver_late()
    assert counted(replica("other")) == -9


def test_a_commit_that_cannot_be_found_out_says_so_and_its_tool_does_not_run(linked, link, monkeypatch):
    monkeypatch.setattr(log, "_DOUBT_PATIENCE", 0.3)
    desk, till, target = linked(), Till(), link.target
    assert till.pay(desk, 1).ok

    def vanish():
        link.target = link.closed_port
        return "answer lost"

    link.trouble = vanish
    with pytest.raises(JournalError, match="may or may not"):
        desk.gate({"pay": lambda id, amount: till.paid.append(amount)}, thread="chat").call(
            "pay", {"id": "o1", "amount": 60}
        )
    link.target, link.trouble = target, lambda: None
    eventually(lambda: waiting(desk) == ["outcome"])
    assert till.paid == [1]


def test_while_the_database_is_down_no_tool_runs_and_afterwards_all_goes_on(replica):
    with contextlib.closing(servers.Postgres("fsync = off")) as server:
        desk, till = replica("desk", url=servers.url(server.port, "postgres")), Till()
        assert till.pay(desk, 60).ok
        server.stop()
        drop(desk.home, message("ENVIRONMENT", "UPDATE TASK#count : n = 1"))
        for attempt in (lambda: till.pay(desk, 10), lambda: count(desk, 2)):
            with pytest.raises(HtsmError, match=f"127.0.0.1:{server.port}.*refused") as failure:
                attempt()
            assert failure.value.code == "journal_io"
        assert "refused" in desk.tick().error
        server.start()
        assert desk.tick().mail == 1
        assert [till.pay(desk, amount).code for amount in (60, 40)] == ["rule", None]
        desk.close()


def test_htsm_serve_outlives_an_absence_of_the_database(replica, link, database, tmp_path):
    other, home = replica("other"), tmp_path / "served"
    write_environment(home, ENVIRONMENT)
    environment = os.environ | {"HTSM_JOURNAL": servers.url(link.port, database)}
    with subprocess.Popen(
        [HTSM, "serve"], cwd=home, env=environment, stderr=subprocess.PIPE, text=True
    ) as serving:
        try:
            assert "Serving" in serving.stderr.readline()
            target, link.target = link.target, link.closed_port
            link.cut()
            assert "cannot be used just now" in serving.stderr.readline()
            drop(home, message("ENVIRONMENT", "UPDATE TASK#count : n = 1"))
            link.target = target
            eventually(lambda: counted(other) == 1)
        finally:
            serving.terminate()
            serving.communicate()
    assert serving.returncode == 0


def test_a_database_that_stops_answering_is_not_waited_for(linked, link, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.3)
    desk, till = linked(), Till()
    assert till.pay(desk, 1).ok
    link.is_silent = True
    assert "has not answered" in desk.pending().text
    link.is_silent = False


def test_a_replica_that_freezes_with_the_lock_loses_it_and_stores_nothing(short_leases, replica):
    one, two = replica("one"), replica("two")
    with pytest.raises(JournalError), silent(one), one.batch():
        count(one, 1)
        count(two, 2)
    assert counted(one) == counted(two) == 2


def test_a_replica_that_freezes_while_it_has_the_machine_to_itself_cannot_go_on(short_leases, replica):
    one, two = replica("one"), replica("two")
    with silent(one), one._runtime.locked():
        count(one, 1)
        count(two, 2)
        with pytest.raises(HtsmError, match="lost its hold"):
            count(one, 3)
    assert counted(one) == 2


def test_a_slow_replica_that_is_alive_keeps_its_lock_and_its_write(replica, monkeypatch):
    monkeypatch.setenv("HTSM_LEASE", "2")
    one, two, till = replica("one"), replica("two"), Till()

    def slowly():
        with one.batch():
            count(one, 1)
            time.sleep(2.5)
        assert waiting(two) == []

    till.meanwhile = slowly
    assert till.pay(one, 60).ok and counted(two) == 1


def test_a_replica_that_wakes_without_its_lease_does_not_start_the_tool(short_leases, replica, monkeypatch):
    one, two, till, begin = replica("one"), replica("two"), Till(), Protocol.begin

    def begin_and_freeze(*arguments):
        if (step := begin(*arguments)).is_write:
            monkeypatch.setattr(Protocol, "begin", begin)
            with silent(one):
                (row,) = eventually(lambda: two.pending().pending)
                assert two.resolve(row.n, "failed").ok and till.pay(two, 60).ok
        return step

    monkeypatch.setattr(Protocol, "begin", begin_and_freeze)
    assert not till.pay(one, 60).ok
    assert till.paid == [60]


def test_a_write_whose_lease_ends_is_unknown_until_its_late_result_comes(short_leases, replica):
    one, two, till = replica("one"), replica("two"), Till()

    def freeze():
        till.meanwhile = lambda: None
        with silent(one):
            eventually(lambda: waiting(two) == ["outcome"])
            assert not till.pay(two, 10).ok

    till.meanwhile = freeze
    assert till.pay(one, 60).ok
    assert waiting(two) == [] and till.paid == [60]


def test_a_handlers_calls_pass_to_another_replica_when_its_lease_ends(short_leases, replica):
    one, two, calls = replica("one"), replica("two"), []

    def freezes(event):
        calls.append(("one", event.fields["n"]))
        with silent(one):
            eventually(lambda: two.tick() and len(calls) == 3)

    one.on("UPDATE", name="note")(freezes)
    with one.batch():
        count(one, 1)
        count(one, 2)
    eventually(lambda: calls)
    two.on("UPDATE", name="note")(lambda event: calls.append(("two", event.fields["n"])))
    one.tick(patience=None)
    assert calls[0] == ("one", 1) and sorted(calls[1:]) == [("two", 1), ("two", 2)]


def test_a_replica_delivers_nothing_once_its_lease_has_ended(short_leases, replica, monkeypatch):
    from htsm.runtime import delivery

    rules = ENVIRONMENT | {"routes": {"USER#ann": "outbox"}}
    one, two, gather = replica("one", rules), replica("two", rules), delivery.gather
    (two.home / "outbox").mkdir(exist_ok=True)

    def gather_and_freeze(*arguments):
        monkeypatch.setattr(delivery, "gather", gather)
        found = gather(*arguments)
        with silent(one):
            eventually(lambda: two.tick().delivered)
        return found

    monkeypatch.setattr(delivery, "gather", gather_and_freeze)
    one.send("USER#ann", "NOTIFY", "Once.")
    assert (len(outgoing(one)), len(outgoing(two))) == (0, 1)


def test_time_is_the_databases_and_never_goes_back(replica, monkeypatch, postgres):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() - 86_400)
    one = replica("one")
    count(one, 1)
    with journal_of(one).read() as view:
        assert abs(view.entry(view.head).at - real()) < 3600
    ahead = journal_of(one)._latest_time = real() + 7200
    count(one, 2)
    count(two := replica("two"), 3)
    with journal_of(two).read() as view:
        assert view.entry(view.head).at >= round(ahead, 3)


@pytest.mark.parametrize("what", ["", "cache", "cache/*.db", "cache/*-wal"])
def test_a_cache_can_be_deleted_at_any_time(replica, what):
    one, beside, till = replica("one"), replica("one"), Till()

    def delete():
        for path in list(one.home.glob(f".htsm/{what}".rstrip("/"))):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    till.meanwhile = delete
    assert till.pay(one, 60).ok
    assert till.pay(beside, 60).code == "rule"
    with one.batch():
        count(one, 1)
        delete()
    assert counted(beside) == counted(one) == 1
    assert not list(one.home.glob(".htsm/lost/*"))


@pytest.mark.parametrize(
    ("owner", "step"), [(cache, "catch_up"), (cache, "install"), (cache, "open_view"), (files, "OpenFiles")]
)
def test_a_cache_can_be_deleted_while_it_is_being_built(replica, monkeypatch, owner, step):
    one, real = replica("one"), getattr(owner, step)
    count(one, 1)

    def delete_first(*arguments):
        monkeypatch.setattr(owner, step, real)
        shutil.rmtree(one.home / ".htsm/cache")
        return real(*arguments)

    shutil.rmtree(one.home / ".htsm/cache")
    monkeypatch.setattr(owner, step, delete_first)
    count(one, 2)
    assert counted(one) == 2 and getattr(owner, step) is real


def test_a_damaged_cache_is_built_again(replica):
    with replica("one") as one:
        count(one, 1)
    (file,) = one.home.glob(".htsm/cache/*.db")
    file.write_bytes(b"not a database" * 1000)
    assert counted(replica("one")) == 1


def test_replicas_that_start_together_make_one_machine(replica):
    with ThreadPoolExecutor(4) as pool:
        machines = list(pool.map(replica, "abcd"))
    assert [entry.text for entry in machines[0].log().entries] == ["Created MACHINE#desk01."]
