import errno
import os
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from htsm.mailbox.inbox import LOCKED_TURN, MAX_BATCH, PATIENCE
from htsm.os_compat import files, volumes
from htsm.wire.message import MAX_MESSAGE
from tests.support import kept_from_others

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs leases and Linux's file names")
windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows lets a reader forbid a rename")
sees_writers = pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot tell that a file is open")
LONG = 60.0


def test_files_come_in_the_order_written_whatever_their_names(box):
    box.write("z", "a", "m")
    assert box.take() == ["z", "a", "m"]
    assert os.listdir(box.folder) == []


@pytest.mark.parametrize(
    ("hints", "expected"),
    [([], ["m9", "m10", "m11"]), (["m11", "m9", "m10"], ["m11", "m9", "m10"])],
)
def test_tied_times_go_by_the_watchers_order_or_else_by_number(box, hints, expected):
    box.write("m11")
    for name in ("m10", "m9"):
        os.link(box.folder / "m11", box.folder / name)
    for name in hints:
        box.inbox.renamed(name)
    assert [claim.original for claim in box.claim()] == expected


def test_a_file_missed_by_one_listing_is_not_overtaken(box):
    box.write("first", "second")
    listings = iter([["second"]])
    box.disk.names = lambda folder: next(listings, None) or os.listdir(folder)
    assert box.take() == ["first", "second"]


def test_a_gap_in_the_second_listing_does_no_harm_either(box):
    box.write("a")
    time.sleep(0.02)
    box.write("b", "c")
    listings = iter([["a"], ["a", "c"]])
    box.disk.names = lambda folder: next(listings, None) or os.listdir(folder)
    assert box.take() + box.take() == ["a", "b", "c"]


def test_an_empty_inbox_costs_one_listing_and_never_asks_the_journal(box):
    assert box.inbox.claim(pytest.fail, 0.2, 10) == []
    assert box.disk.calls == ["names"]
    assert (box.inbox.wait, box.inbox.settling, box.inbox.backlog) == (None, False, 0)


def test_a_backlog_is_listed_once_and_synced_once_a_batch(box):
    box.write(*map(str, range(30)))
    assert box.take(limit=10) == list(map(str, range(10)))
    assert box.inbox.backlog == 20
    box.disk.calls.clear()
    assert len(box.claim(limit=10)) == 10
    assert "names" not in box.disk.calls
    assert box.disk.calls.index("sync_folder") == len(box.disk.calls) - 1


def test_a_batch_is_bounded_in_bytes(box):
    box.write(*"abcdefghij", data=bytes(MAX_MESSAGE))
    assert sum(len(claim.data) for claim in box.claim()) == MAX_BATCH


def test_a_file_past_the_limit_has_a_problem_and_no_data(box):
    box.write("huge")
    # Elsewhere the file is sparse, but Windows would write every byte.
    os.truncate(box.folder / "huge", 2 * MAX_MESSAGE if os.name == "nt" else 1 << 33)
    (claim,) = box.claim()
    assert claim.data == b""
    assert "1 MiB" in claim.problem


@linux
def test_what_is_not_mail_is_left_alone_and_a_link_is_not_followed(box, tmp_path):
    left = [".hidden", "a.tmp", "a.part", "a.swp", "a~", ".claim-007-0123456789abcdef-x"]
    box.write(*left)
    (box.folder / "folder").mkdir()
    os.mkfifo(box.folder / "fifo")
    (tmp_path / "elsewhere").write_bytes(b"private")
    (box.folder / "link").symlink_to(tmp_path / "elsewhere")
    (claim,) = box.claim()
    assert (claim.original, claim.data) == ("link", b"")
    assert box.inbox.reject(claim, claim.problem).is_symlink()
    assert "read" not in box.disk.calls
    assert sorted(os.listdir(box.folder)) == sorted([*left, "folder", "fifo"])


@linux
@pytest.mark.parametrize("name", ["é" * 126 + ".md", "caf\udce9.md", "two\nlines.md", "x" * 255])
def test_any_name_can_be_claimed_recovered_and_rejected(box, name):
    box.write(name, data=b"text")
    (first,) = box.claim()
    box.restart()
    (again,) = box.claim()
    assert (again.name, again.original.encode()) == (first.name, first.original.encode())
    assert box.inbox.reject(again, "why").read_bytes() == b"text"


def test_a_fresh_file_waits_out_settle_even_with_an_old_time(box):
    box.write("copied")
    os.utime(box.folder / "copied", (1, 1))
    assert box.take(LONG) == []
    assert box.inbox.settling
    box.ahead = box.inbox.wait
    assert box.take(LONG) == ["copied"]


def test_times_in_the_future_delay_a_file_by_no_more_than_settle(box):
    box.write("a")
    box.ahead = -86400
    assert box.take(LONG) == []
    assert box.inbox.wait <= LONG
    box.ahead += LONG
    assert box.take(LONG) == ["a"]


def test_a_renamed_file_is_taken_at_once_but_overtakes_nothing(box):
    box.write("a", "b", "c")
    box.inbox.renamed("a")
    box.inbox.renamed("c")
    assert box.take(LONG) == ["a"]
    box.ahead = LONG
    assert box.take(LONG) == ["b", "c"]


def test_a_hint_does_not_vouch_for_a_later_file_of_that_name(box):
    box.inbox.renamed("a")
    time.sleep(0.03)
    box.write("a")
    assert box.take(LONG) == []


@sees_writers
def test_a_writer_that_pauses_with_its_file_open_is_read_whole_and_stalls_nobody(box):
    with open(box.folder / "slow", "wb", buffering=0) as file:
        file.write(b"amount = 10")
        box.inbox.renamed("slow")
        box.written += 10**10
        box.write("other")
        assert box.take() == ["other"]
        box.ahead = 3600
        assert box.take() == []
        assert box.inbox.wait and not box.inbox.settling
        file.write(b"00")
    assert box.take() + box.take() == ["amount = 1000"]


@windows
@pytest.mark.parametrize("shared", [0, 1, 7], ids=["nothing, as .NET can", "reading, as cmd", "all, as Node"])
def test_a_writer_is_seen_whatever_it_shares(box, shared):
    import _winapi as api

    handle = api.CreateFile(str(box.folder / "slow"), api.GENERIC_WRITE, shared, 0, 1, 0, 0)
    api.WriteFile(handle, b"amount = 10")
    box.written += 10**10
    box.write("other")
    if not shared:
        assert box.take() == []
        box.ahead = LOCKED_TURN
    assert box.take() == ["other"]
    box.ahead = 3600
    assert box.claim() == [] and box.inbox.error is None
    api.WriteFile(handle, b"00")
    api.CloseHandle(handle)
    assert box.take() + box.take() == ["amount = 1000"]


@sees_writers
def test_a_file_that_a_reader_keeps_to_itself_keeps_its_turn_briefly_and_is_never_rejected(box):
    box.write("first", "second")
    with kept_from_others(box.folder / "first"):
        assert box.take() == []
    assert box.take() == ["first", "second"]
    box.write("held", "other")
    with kept_from_others(box.folder / "held"):
        assert box.take() == []
        box.ahead = LOCKED_TURN
        assert box.take() == ["other"]
        box.ahead = 3600
        assert box.claim() == [] and box.inbox.error is None
    assert box.take() == ["held"]


@windows
def test_a_reader_keeps_its_files_turn_for_a_while_and_then_holds_back_nothing(box):
    box.write("viewed", "other")
    with open(box.folder / "viewed"):
        assert box.take() == []
        box.ahead = PATIENCE
        assert box.take() == ["other"]
    assert box.take() == ["viewed"]


@windows
def test_looking_at_a_file_that_has_not_settled_gets_in_no_writers_way(box):
    box.write("a")
    assert box.take(LONG) == []
    assert "has_writer" not in box.disk.calls
    with os.fdopen(files.open_to_read(str(box.folder / "a")), "rb") as ours:
        with open(box.folder / "a", "ab") as theirs:
            theirs.write(b"ppended")
        os.rename(box.folder / "a", box.folder / "b")
        assert ours.read() == b"appended"


@linux
def test_a_writer_that_opens_a_file_while_we_hold_its_lease_does_not_kill_us(tmp_path):
    script = """
import os, sys
from htsm.os_compat.volumes import has_writer
assert has_writer(os.open(sys.argv[1], os.O_RDONLY)) is False
try:
    os.open(sys.argv[1], os.O_WRONLY | os.O_NONBLOCK)
except BlockingIOError:
    print("alive")
"""
    (tmp_path / "a").touch()
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"]) == b"alive\n"


def test_where_writers_cannot_be_seen_an_empty_file_gets_longer(box, monkeypatch):
    monkeypatch.setattr(volumes, "has_writer", lambda descriptor: None)
    monkeypatch.setattr(volumes, "has_writer_now", lambda path: None)
    box.write("empty", data=b"")
    box.write("other")
    box.ahead = 1
    assert box.take() == ["other"]
    box.ahead += PATIENCE
    assert box.take() == [""]


def test_a_file_that_keeps_changing_holds_back_others_only_for_a_while(box):
    box.write("restless", "other")
    box.inbox.renamed("other")
    assert box.take(LONG) == []
    time.sleep(0.02)
    os.chmod(box.folder / "restless", 0o600)
    # The disk's clock must keep up with the test's.
    read = box.disk.read
    box.ahead = LONG + PATIENCE

    def just_changed(path, limit):
        content = read(path, limit)
        later = replace(content.stat, changed=content.stat.changed + int(box.ahead * 1e9))
        return replace(content, stat=later) if path.endswith("restless") else content

    box.disk.read = just_changed
    assert box.take(LONG) == ["other"]


def test_a_file_replaced_between_the_read_and_the_claim_is_read_again(box):
    box.write("a", data=b"old")

    def replace(operation, *arguments):
        if operation == "rename":
            (box.folder / "a").write_bytes(b"newer")

    box.disk.before = replace
    assert box.take() == ["newer"]


def test_open_claims_come_first_with_their_names(box):
    box.write("b", "a", "c")
    first = box.claim(limit=2)
    claims = box.restart().claim(lambda: 9, 0, 10)
    assert [(c.original, c.since, c.recovered) for c in claims] == [
        ("b", 7, True),
        ("a", 7, True),
        ("c", 9, False),
    ]
    assert [c.name for c in claims[:2]] == [c.name for c in first]
    assert len({c.name for c in claims}) == 3


def test_failed_commits_keep_the_order(box):
    box.write(*"fedcba")
    for limit in (2, 4, 1, 5):
        box.claim(limit=limit)
        box.inbox.release()
    assert box.take() == list("fedcba")


def test_a_process_with_an_older_listing_finds_the_claims_of_one_that_died(box):
    box.write(*"abcd")
    assert box.take(limit=1) == ["a"]
    survivor = box.inbox
    box.restart()
    box.claim(limit=2)
    box.inbox = survivor
    assert box.take() == list("bcd")


@pytest.mark.parametrize("operation", ["names", "stat", "read", "rename", "sync_folder"])
def test_a_passing_error_loses_and_reorders_nothing(box, operation):
    box.write("m1", "m2", "m3")
    box.disk.fail(operation, errno.EIO, "" if operation in ("names", "sync_folder") else "m2")
    taken = box.take() + box.take()
    assert taken in ([], ["m1"])
    assert box.inbox.error.errno == errno.EIO
    assert box.inbox.wait and not box.inbox.settling
    box.disk.mend()
    assert taken + box.take() + box.take() == ["m1", "m2", "m3"]
    assert os.listdir(box.folder) == []


def test_a_lasting_error_is_a_problem_even_if_no_process_lasts(box):
    box.write("broken", "good")
    box.disk.fail("read", errno.EACCES, "broken")
    assert box.claim() == []
    box.ahead = PATIENCE
    box.restart()
    box.disk.fail("read", errno.EACCES, "broken")
    broken, good = box.claim()
    assert "Permission denied" in broken.problem
    assert good.data == b"good"


def test_running_out_of_descriptors_is_never_blamed_on_the_file(box):
    box.write("a")
    box.disk.fail("read", errno.EMFILE)
    for box.ahead in (0, 3600):
        assert box.claim() == []


def test_a_file_that_cannot_be_renamed_is_passed_in_the_end(box):
    box.write("stuck", "good")
    box.disk.fail("rename", errno.EPERM, "stuck")
    assert box.take() == []
    box.ahead = PATIENCE
    assert box.take() == ["good"]


def test_a_claim_that_cannot_be_removed_comes_back_later_as_recovered(box):
    box.write("a")
    box.disk.fail("remove", errno.EIO)
    assert box.take() == ["a"]
    assert box.claim() == []
    box.ahead = box.inbox.wait
    assert [claim.recovered for claim in box.claim()] == [True]


def test_a_deleted_inbox_is_made_again(box):
    box.folder.rmdir()
    assert box.take() == []
    box.write("a")
    assert box.take() == ["a"]


def test_processes_that_share_a_backlog_take_turns_in_order(box):
    box.write(*map(str, range(40)))
    inboxes, taken = [box.inbox, box.restart()], []
    for turn in range(8):
        box.inbox = inboxes[turn % 2]
        taken += box.take(limit=5)
    assert taken == list(map(str, range(40)))
