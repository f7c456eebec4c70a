"""What holds for a journal of either kind. Two machines that are opened share one journal, as two processes would."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import Machine
from htsm.mailbox.disk import Disk
from htsm.runtime.settings import EnvironmentFile
from htsm.web.server import Inspector
from tests.admin import story
from tests.replicas import servers
from tests.replicas.desk import ENVIRONMENT, Till, count, counted, journal_of, waiting, work_alone
from tests.support import ROOT, drop, message, missing, outgoing, write_environment
from tests.web.test_server import call


@pytest.fixture(params=["folder", "postgres", "pgbouncer"])
def url(request, monkeypatch):
    """It is in $HTSM_JOURNAL too. Empty for a folder."""
    with contextlib.ExitStack() as stack:
        url = ""
        if request.param != "folder":
            server = request.getfixturevalue("postgres")
            if request.param == "pgbouncer":
                servers.program("pgbouncer") or missing("PgBouncer is not installed")
                server = stack.enter_context(contextlib.closing(servers.PgBouncer(server)))
            url = servers.url(server.port, request.getfixturevalue("database"))
        monkeypatch.setenv("HTSM_JOURNAL", url)
        yield url


@pytest.fixture
def opened(url, tmp_path, clock):
    with contextlib.ExitStack() as stack:

        def open_machine(name="desk", environment=ENVIRONMENT):
            home = tmp_path / (name if url else "desk")
            write_environment(home, environment)
            return stack.enter_context(Machine.open(home, clock=clock))

        yield open_machine


def test_limits_approvals_and_unknown_outcomes_are_shared(opened):
    one, two, till = opened(), opened("two"), Till()
    assert till.pay(one, 60).ok
    assert till.pay(two, 60).code == "rule"

    assert two.approve(till.pay(one, 80, "o2").n).ok
    assert till.pay(two, 80, "o2", key="call_1").ok
    assert till.pay(one, 80, "o2", key="call_1").repeated

    till.meanwhile = lambda: 1 / 0
    unknown = till.pay(one, 5, "o3")
    till.meanwhile = lambda: None
    assert not till.pay(two, 6, "o3").ok
    assert two.resolve(unknown.n, "failed").ok
    assert till.pay(one, 6, "o3").ok
    assert till.paid == [60, 80, 6]


def test_callers_that_race_never_pass_a_cap(opened):
    machines, till = [opened(name) for name in ("one", "two", "three")], Till()
    with ThreadPoolExecutor(9) as pool:
        results = list(pool.map(lambda n: till.pay(machines[n % 3], 30, f"o{n // 9}"), range(45)))
    assert len(till.paid) == sum(result.ok for result in results) == 5 * 3


def test_a_read_and_a_refusal_rest_on_every_earlier_commit(opened):
    one, two, till = opened(), opened("two"), Till()
    assert till.pay(one, 10).ok
    work_alone(one)
    assert till.pay(two, 60).ok
    assert till.pay(one, 60).code == "rule"
    for n in range(5):
        count(two, n)
        assert counted(one) == n


def test_a_batch_is_seen_whole_or_not_at_all_and_keeps_no_reader_waiting(opened):
    one, two = opened(), opened("two")
    with ThreadPoolExecutor(1) as pool:
        count(two, 0)
        with pytest.raises(ZeroDivisionError), one.batch():
            count(one, 1)
            assert [pool.submit(counted, each).result() for each in (one, two)] == [0, 0]
            raise ZeroDivisionError
    assert counted(one) == 0
    with one.batch():
        for n in range(300):
            one.do("TASK#count", "UPDATE", {"n": n, "note": f"{n}\0" * 1000})
    assert counted(two) == 299


def test_whoever_has_the_machine_to_itself_commits_while_others_wait(opened):
    one, two = opened(), opened("two")
    work_alone(two)
    with ThreadPoolExecutor(1) as pool:
        with one._runtime.locked():
            other = pool.submit(count, two, 100)
            for n in range(20):
                count(one, n)
                assert counted(one) == n
        other.result()
    assert counted(one) == 100


def test_mail_timers_and_handlers_each_act_once(opened, clock, tmp_path):
    steps = [{"after": "1h", "from": "OPEN", "to": "LATE"}]
    rules = ENVIRONMENT | {
        "types": ENVIRONMENT["types"] | {"CASE": {"initial": "OPEN", "transitions": steps}},
        "routes": {"USER#ann": str(tmp_path / "ann")},
    }
    (tmp_path / "ann").mkdir()
    machines, called = [opened(name, rules) for name in ("one", "two")], []
    for machine in machines:
        machine.on("AFTER", name="late")(lambda event: called.append(event.target))
        drop(machine.home, message("ENVIRONMENT", "UPDATE TASK#count : n = 1", id="once"))
    cases = [machines[n % 2].mint(f"CASE#number{n}").id for n in range(6)]
    for n in range(6):
        machines[n % 2].send("USER#ann", "NOTIFY", f"Number {n}.")
    clock.advance("2h")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda machine: machine.tick(patience=None), machines * 2))
    assert sorted(called) == sorted(cases)
    assert [each.narrative.strip() for each in outgoing(machines[0], "../ann")] == [
        f"Number {n}." for n in range(6)
    ]
    with journal_of(machines[1]).read() as view:
        assert [entry.kind for entry in view.entries(9, about="TASK#count")].count("mail") == 1
    assert waiting(machines[0]) == []


def test_no_file_is_read_while_the_write_lock_is_held(opened, monkeypatch):
    desk, reads = opened(), []
    for owner in (Disk, EnvironmentFile):

        def read(*arguments, real=owner.read, owner=owner):
            reads.append((owner, journal_of(desk).lock._depth))
            return real(*arguments)

        monkeypatch.setattr(owner, "read", read)
    drop(desk.home, message("ENVIRONMENT", "UPDATE TASK#count : n = 1"))
    write_environment(desk.home, ENVIRONMENT | {"inventory": {"TASK#more": {}}})
    desk.tick()
    assert counted(desk) == 1 and desk.status("TASK#more").ok
    assert set(reads) == {(Disk, 0), (EnvironmentFile, 0)}


def history(machine):
    """What the commands say that read old entries."""
    results = [machine.log(limit=5000), machine.log(entry=3), machine.log("REFUND#big"), machine.peers()]
    results += [
        machine.threads(),
        machine.conversation("chat"),
        machine.calls(),
        machine.inbox(all=True, peek=True),
    ]
    results += [machine.names(at=12), machine.status("TASK#call", at=5), machine.list(at=20)]
    assert all(result.ok for result in results)
    return [result.as_json() for result in results], story.answers(machine), story.exported(machine)


def test_a_process_that_starts_later_has_the_whole_history(opened, clock, monkeypatch, url):
    monkeypatch.setattr("htsm.journal.postgres.snapshots.EVERY", 500)
    desk = opened("desk", story.ENVIRONMENT)
    story.live(desk, clock)
    story.chatter(desk, 600)
    if url:
        journal_of(desk)._snapshotting.join()
    story.chatter(desk, 3)
    later = opened("later", story.ENVIRONMENT)
    with journal_of(later).read() as view:
        assert (view.db.execute("SELECT count(*) FROM entries").fetchone()[0] < 10) == bool(url)
    assert history(later) == history(desk)
    assert story.differences(later) == []


def test_verify_backup_export_import_prune_and_fork(opened, clock, tmp_path, monkeypatch, url, request):
    desk = opened("desk", story.ENVIRONMENT)
    story.live(desk, clock)
    story.chatter(desk, 30)
    other = opened("other", story.ENVIRONMENT)
    story.operate(desk.home, "prune", "--before", "2999-01-01", "--dry-run")
    before = story.answers(desk)

    assert story.operate(desk.home, "prune", "--before", "2999-01-01")["dropped"]["entries"] > 30
    assert story.answers(other) == story.answers(desk) == before
    story.chatter(other, 1)
    assert story.operate(desk.home, "prune", "--before", "2999-01-01", "--cache")["dropped"]["objects"]
    assert story.operate(desk.home, "verify")["head"] == story.head(desk)
    story.operate(desk.home, "backup", tmp_path / "copy.db")
    story.operate(desk.home, "export", tmp_path / "copy.jsonl")
    story.operate(desk.home, "fork", tmp_path / "fork")
    assert story.operate(desk.home, "import", tmp_path / "copy.db", status=1)["code"] == "exists"
    after = story.answers(desk)

    # Each copy goes to the other kind of journal.
    postgres = request.getfixturevalue("postgres")
    for copy in ("copy.db", "copy.jsonl"):
        monkeypatch.setenv("HTSM_JOURNAL", "" if url else servers.url(postgres.port, postgres.new_database()))
        write_environment(home := tmp_path / f"from-{copy}", story.ENVIRONMENT)
        story.operate(home, "import", tmp_path / copy)
        with Machine.open(home, clock=clock) as restored:
            assert story.answers(restored) == after
            assert story.differences(restored) == []
    with Machine.open(tmp_path / "fork", journal="") as fork:
        assert fork.status("TASK#call").fields == desk.status("TASK#call").fields


def test_the_inspector_shows_and_decides_what_another_process_holds(opened):
    one, two, till = opened(), opened("two"), Till()
    held = till.pay(one, 80)
    with Inspector(two, 0) as inspector:
        (row,) = call(inspector.url, "run", {"line": "/pending"})["pending"]
        approval = {"command": "approve", "values": {"n": held.n}, "row": [row["n"], row["mark"]]}
        assert call(inspector.url, "run", approval)["outcome"] == "done"
    assert till.pay(one, 80).ok


def test_only_the_journal_knows_sql():
    outside = [
        path for path in (ROOT / "src/htsm").rglob("*.py") if path.relative_to(ROOT).parts[2] != "journal"
    ]
    signs = ("import sqlite3", "import psycopg", "from psycopg", ".db.execute", "SELECT ", "PRAGMA ")
    assert len(outside) > 200
    assert [path.name for path in outside if any(sign in path.read_text("utf-8") for sign in signs)] == []
