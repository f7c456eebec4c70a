"""Faults that have been reported against other agent mailboxes."""

import errno
import json
import os
import subprocess
import sys
import threading
import time

import pytest

from htsm import HtsmError, Machine
from htsm.journal.journal import Journal
from htsm.mailbox.disk import Disk
from htsm.runtime import intake
from tests.support import HTSM, drop, eventually, htsm, message, write_environment

TASK = {"inventory": {"TASK#t1": {}}}
PING = message("ENVIRONMENT", "PING TASK#t1")


def pings(machine):
    return machine.status("TASK#t1").version - 1


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot tell that a file is open for writing")
def test_a_writer_that_pauses_with_its_file_open_is_read_whole_and_once(tmp_path):
    write_environment(tmp_path, TASK | {"config": {"settle": "20ms"}})
    ticks = []
    with Machine.open(tmp_path) as desk:
        threading.Thread(target=desk.serve, args=(ticks.append,)).start()
        with open(tmp_path / "inbox" / "slow.md", "w") as file:
            file.write("---\nfrom: ENVIRONMENT\n---\n> [EVENT]\n> UPDATE TASK#t1 : amount = 10")
            file.flush()
            time.sleep(0.1)
            seen = len(ticks)
            eventually(lambda: len(ticks) > seen + 1)
            file.write("00\n")
        eventually(lambda: pings(desk))
        desk.tick()
        assert (desk.status("TASK#t1").fields, pings(desk)) == ({"amount": 1000}, 1)


@pytest.mark.parametrize(("arrives", "state"), [("in time", "PAID"), ("late", "EXPIRED")])
def test_mail_races_a_deadline_by_when_it_arrived_and_not_when_it_was_written(tmp_path, arrives, state):
    transitions = [
        {"on": "PAY", "from": "DUE", "to": "PAID"},
        {"after": "2s", "from": "DUE", "to": "EXPIRED"},
    ]
    bill = {"initial": "DUE", "states": ["DUE", "PAID", "EXPIRED"], "transitions": transitions}
    write_environment(tmp_path, {"types": {"BILL": bill}})
    with Machine.open(tmp_path) as desk:
        draft, mail = tmp_path / "pay.tmp", tmp_path / "inbox" / "pay.md"
        id = desk.mint("BILL").id
        draft.write_text(message("ENVIRONMENT", f"PAY {id}"))
        if arrives == "in time":
            draft.rename(mail)
        time.sleep(2.1)
        if arrives == "late":
            draft.rename(mail)
        desk.tick()
        assert desk.status(id).fields["status"] == state


def test_a_malformed_file_stalls_nothing_and_is_kept_with_its_reason(make_machine):
    desk = make_machine(TASK)
    drop(desk.home, PING)
    drop(desk.home, "---\nfrom: ../x\n---\n", "bad.md")
    (desk.home / "inbox" / "huge.md").write_bytes(b"x" * (2 << 20))
    drop(desk.home, PING)
    desk.tick()
    assert pings(desk) == 2
    assert (desk.home / "rejected" / "bad.md").read_text() == "---\nfrom: ../x\n---\n"
    assert "line 2" in (desk.home / "rejected" / "bad.md.reason.txt").read_text()
    assert "1 MiB" in (desk.home / "rejected" / "huge.md.reason.txt").read_text()
    (desk.home / "rejected" / "bad.md").write_text(PING)
    assert desk.retry(file="bad.md").ok
    desk.tick()
    assert pings(desk) == 3


def test_a_passing_read_error_loses_no_message(make_machine, monkeypatch):
    desk = make_machine(TASK)
    drop(desk.home, PING)

    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(Disk, "read", fail)
        assert "Input/output error" in desk.tick().error
    desk.tick()
    assert (pings(desk), desk.pending().rejected) == (1, [])


def test_a_full_disk_fails_a_command_cleanly_and_mail_waits(make_machine):
    desk = make_machine(TASK)
    db = desk._runtime.journal._transaction.db
    db.execute("PRAGMA max_page_count = 1")
    drop(desk.home, PING + "x" * 100_000)
    assert "space" in desk.tick().error
    result = desk.mint("THE_NOTE", {"text": "x" * 100_000})
    assert (result.outcome, desk.list("NOTE").objects) == ("failed", [])
    db.execute("PRAGMA max_page_count = 100000")
    desk.tick()
    assert pings(desk) == 1


def test_a_kill_between_the_commit_and_the_removal_applies_the_message_once(tmp_path):
    write_environment(tmp_path, TASK)
    drop(tmp_path, PING)
    script = (
        "import os, htsm, htsm.mailbox.inbox as inbox\n"
        "inbox.Inbox.finish = lambda *_: os._exit(9)\n"
        "htsm.Machine.open('.').tick()"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    with Machine.open(tmp_path) as desk:
        assert (pings(desk), len(list((tmp_path / "inbox").iterdir()))) == (1, 1)
        desk.tick()
        assert (pings(desk), list((tmp_path / "inbox").iterdir())) == (1, [])


def test_several_processes_create_and_use_one_machine_at_once(tmp_path):
    write_environment(tmp_path, TASK)
    for _ in range(50):
        drop(tmp_path, PING)
    command = [HTSM, "--json", *["--exec", "do TASK#t1 PING", "--exec", "send TASK#t1 NOTIFY"] * 10]
    running = [
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for _ in range(6)
    ]
    outputs = [process.communicate() for process in running]
    assert [process.returncode for process in running] == [0] * 6, outputs
    assert sum(b"Created" in error for _, error in outputs) == 1
    assert (
        json.loads(htsm("--json", "--exec", "status TASK#t1", cwd=tmp_path).stdout)["version"] == 1 + 50 + 60
    )
    assert len(list((tmp_path / "outbox").glob("*.md"))) == 60


def test_threads_share_one_machine(make_machine):
    desk = make_machine(TASK)

    def work():
        for _ in range(25):
            desk.do("TASK#t1", "PING")
            desk.send("TASK#t1", "NOTIFY")
            desk.tick()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (pings(desk), len(list((desk.home / "outbox").iterdir()))) == (100, 100)


def test_a_read_does_not_wait_for_a_writer(make_machine):
    desk = make_machine(TASK)
    (desk.home / "inbox" / ".gitkeep").touch()
    with desk.batch():
        desk.do("TASK#t1", "PING")
        read = htsm("--json", "--exec", "status TASK#t1", cwd=desk.home, timeout=60)
        assert (json.loads(read.stdout)["version"], pings(desk)) == (1, 1)


def test_a_backlog_commits_in_batches(make_machine, monkeypatch):
    desk = make_machine(TASK)
    for _ in range(1500):
        drop(desk.home, PING)
    commits, commit = [], Journal._commit
    monkeypatch.setattr(Journal, "_commit", lambda journal: commits.append(commit(journal)))
    assert desk.tick().mail == pings(desk) == 1500
    assert len(commits) < 10


def test_a_batch_that_raises_leaves_nothing(make_machine):
    desk = make_machine(TASK)
    with pytest.raises(KeyError), desk.batch():
        desk.do("TASK#t1", "PING")
        desk.send("TASK#t1", "NOTIFY")
        raise KeyError
    desk.tick()
    assert (pings(desk), list((desk.home / "outbox").iterdir())) == (0, [])


def test_a_home_with_a_hash_in_its_name_works(make_machine):
    desk = make_machine(name="M#1%3F" if os.name == "nt" else "M#1?x")
    assert desk.mint("THE_TASK").ok
    assert [path.name for path in desk.home.parent.iterdir()] == [desk.home.name]


def test_a_tick_inside_a_batch_is_refused_and_loses_no_mail(make_machine):
    desk = make_machine(TASK)
    drop(desk.home, PING)
    with pytest.raises(HtsmError, match="batch"), desk.batch():
        desk.tick()
    desk.tick()
    assert pings(desk) == 1


def test_a_bug_in_preparing_one_message_rejects_it_and_holds_back_no_other(tmp_path, monkeypatch):
    def arrive(parsed, real=intake.arrive):
        if parsed.actions[0].verb == "BREAK":
            raise ValueError("planted")
        return real(parsed)

    monkeypatch.setattr(intake, "arrive", arrive)
    write_environment(tmp_path, TASK | {"config": {"settle": 0}})
    with Machine.open(tmp_path) as desk:
        for n, text in enumerate([PING, message("ENVIRONMENT", "BREAK TASK#t1"), PING]):
            (tmp_path / "inbox" / f"{n}.md").write_text(text)
        desk.tick()
        assert pings(desk) == 2
    assert not os.listdir(tmp_path / "inbox")
    assert any("ValueError: planted" in path.read_text() for path in (tmp_path / "rejected").iterdir())
