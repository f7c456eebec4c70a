"""What the simulator has found, each reduced to the smallest case."""

import errno
import os
import time

import pytest
from msgspec.structs import replace

from htsm.mailbox.disk import Disk
from htsm.mailbox.inbox import PATIENCE, Inbox
from tests.support import reads_all


@reads_all
def test_a_machine_does_not_report_to_itself_on_its_own_mail(make_machine):
    desk = make_machine({"inventory": {"TASK#1": {}}, "config": {"outbox": "inbox"}})
    before = desk.status("TASK#1").version
    assert desk.send("TASK#1", "UPDATE", fields={"n": 1}).ok
    desk.tick()
    assert desk.status("TASK#1").version == before + 1


class Pretending(Disk):
    failing = False
    writing = True
    later = 0
    """Seconds to add to each file's times."""

    def stat(self, path):
        found = super().stat(path)
        later = int(self.later * 1e9)
        return found and replace(found, modified=found.modified + later, changed=found.changed + later)

    def read(self, path, limit):
        if self.failing:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return replace(super().read(path, limit), has_writer=self.writing, stat=self.stat(path))


def test_read_errors_far_apart_do_not_add_up_to_a_lasting_one(tmp_path, clock):
    disk = Pretending()
    (tmp_path / "slow.md").write_text("---\nfrom: A\n---\n", encoding="utf-8")
    inbox = Inbox(tmp_path, tmp_path / "rejected", disk, clock.now)
    for disk.failing in (True, False, True):
        assert inbox.claim(lambda: 0, 0, 10) == []
        clock.advance(PATIENCE)


@pytest.mark.parametrize("open_all_along", [True, False], ids=["slow writer", "name used again"])
def test_a_file_first_seen_long_ago_is_not_passed_by_its_writers_next(open_all_along, tmp_path, clock):
    disk, settle = Pretending(), 60
    disk.writing = open_all_along
    inbox = Inbox(tmp_path, tmp_path / "rejected", disk, clock.now)
    (tmp_path / "1.md").write_text("begun", encoding="utf-8")
    assert inbox.claim(lambda: 0, settle, 10) == []
    clock.advance(10 * settle)
    disk.writing, disk.later = False, clock.now() - time.time()
    for name in ("1.md", "2.md"):
        (tmp_path / name).write_text("finished", encoding="utf-8")
    clock.advance(settle / 2)
    inbox.renamed("2.md")
    taken = inbox.claim(lambda: 0, settle, 10)
    clock.advance(settle)
    taken += inbox.claim(lambda: 0, settle, 10)
    assert [claim.original for claim in taken] == ["1.md", "2.md"]


def test_a_name_that_is_used_again_takes_its_turn_by_the_new_files_time(tmp_path, clock):
    def put(name, seconds):
        (tmp_path / name).write_text(name, encoding="utf-8")
        os.utime(tmp_path / name, (seconds, seconds))

    inbox = Inbox(tmp_path, tmp_path / "rejected", Disk(), time.time)
    put("first.md", 100)
    put("A.md", 9000)
    inbox.finish(inbox.claim(lambda: 0, 0, 1))
    inbox.release()
    # Another process takes A.md. Then the clock is set back, and two more messages arrive.
    put("A.md", 200)
    put("A.next-1.md", 300)
    assert [claim.original for claim in inbox.claim(lambda: 0, 0, 9)] == ["A.md", "A.next-1.md"]
