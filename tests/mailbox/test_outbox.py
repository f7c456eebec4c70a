import errno
import itertools
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm.mailbox.outbox import Letter, deliver
from htsm.os_compat import renames


@pytest.fixture
def out(tmp_path):
    return tmp_path / "outbox"


def letters(folder, numbers, target="A#b"):
    return [Letter(folder, target, f"id{n:04}", b"text %04d" % n) for n in numbers]


def by_time(folder):
    return [path.read_bytes() for path in sorted(folder.iterdir(), key=lambda p: p.stat().st_mtime_ns)]


def test_a_second_send_does_not_overwrite_the_first(out, disk):
    paths = deliver(letters(out, [1]), disk) + deliver(letters(out, [2, 3]), disk)
    assert [path.name for path in paths] == ["A#b.md", "A#b.next-id0002.md", "A#b.next-id0003.md"]
    assert by_time(out) == [b"text 0001", b"text 0002", b"text 0003"]


def test_undated_mail_is_named_in_order_and_is_not_delivered_twice(out, disk, new_disk):
    ids = ["v" + "9" * 19, "v" + "8" * 19, "id0001", "v" + "7" * 19, "v" + "6" * 19, "id0002"]
    mail = [Letter(out, "A#b", id, id.encode()) for id in ids]
    paths = deliver(mail[:4], disk)
    assert deliver(mail, new_disk())[:4] == paths
    assert [path.read_text(encoding="utf-8") for path in sorted(out.iterdir())] == ids


@pytest.mark.parametrize("count", [2, 600])
def test_the_plain_name_returns_only_when_nothing_waits(out, disk, new_disk, count):
    deliver(letters(out, range(count)), disk)
    (out / "A#b.md").unlink()
    assert deliver(letters(out, [700]), disk) == [out / "A#b.next-id0700.md"]
    assert deliver(letters(out, [701]), new_disk()) == [out / "A#b.next-id0701.md"]
    for path in out.iterdir():
        path.unlink()
    assert deliver(letters(out, [702]), disk) == [out / "A#b.md"]


def test_content_is_synced_before_it_is_named_and_names_once_a_batch(out, disk):
    deliver(letters(out, [0]), disk)
    disk.calls.clear()
    deliver(letters(out, range(1, 50)), disk)
    writes = [call for call in disk.calls if call not in ("stat", "names", "read")]
    assert writes == ["create"] * 49 + ["sync_files"] + ["rename_new"] * 49 + ["sync_folder"]


def test_a_large_folder_is_not_listed_for_every_send(out, disk, new_disk):
    deliver(letters(out, range(600)), new_disk())
    now = time.time_ns()
    disk.time_ns = lambda: now
    for n in range(5):
        assert deliver(letters(out, [n], f"NEW#{n}"), disk) == [out / f"NEW#{n}.md"]
    assert disk.calls.count("names") == 1


def test_times_rise_though_the_clock_goes_back_between_processes(out, new_disk):
    for n in range(4):
        disk = new_disk()
        disk.time_ns = lambda n=n: time.time_ns() - n * 10**12
        deliver(letters(out, [n], f"Z#{9 - n}"), disk)
    assert by_time(out) == [b"text %04d" % n for n in range(4)]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("fault", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_fault_at_any_step_then_a_repeat_leaves_each_letter_once_and_in_order(tmp_path, new_disk, fault):
    for step in itertools.count(1):
        out, disk = tmp_path / str(step), new_disk()
        batch = letters(out, [1, 2]) + letters(out, [3], "C") + letters(out, [4])

        def before(*_, disk=disk, step=step):
            if len(disk.calls) == step:
                raise fault

        disk.before = before
        try:
            failed = [isinstance(result, OSError) for result in deliver(batch, disk)]
        except Killed:
            failed = [True] * 4
        if not any(failed):
            break
        assert failed == sorted(failed)
        rest = batch[failed.index(True) :]
        assert [path.read_bytes() for path in deliver(rest, new_disk())] == [letter.data for letter in rest]
        assert by_time(out) == [letter.data for letter in batch]
    assert step > 12


def test_a_mistyped_route_fails_and_makes_nothing_while_other_folders_go_on(tmp_path, out, disk):
    lost = tmp_path / "biling" / "inbox"
    first, sent, second = deliver(letters(lost, [1]) + letters(out, [2]) + letters(lost, [3]), disk)
    assert isinstance(first, FileNotFoundError) and isinstance(second, FileNotFoundError)
    assert sent.exists()
    assert os.listdir(tmp_path) == ["outbox"]


def test_an_id_or_target_cannot_name_a_path(tmp_path, out, disk):
    ids = ["a", "../../x", "..\\..\\x", "y" * 900]
    batch = [Letter(out, "A", text, text.encode()) for text in ids] + letters(out, [1], "../B")
    *paths, error = deliver(batch, disk)
    assert [path.read_bytes().decode() for path in paths] == ids
    assert sorted(paths) == sorted(out.iterdir())
    assert error.errno == errno.EINVAL
    assert os.listdir(tmp_path) == ["outbox"]


def test_names_that_differ_only_by_case_overwrite_nothing_where_case_is_ignored(out, disk):
    def ignore_case(operation, *paths):
        if operation == "rename_new" and paths[1].lower() in {str(p).lower() for p in out.iterdir()}:
            raise FileExistsError

    disk.before = ignore_case
    batch = [Letter(out, f"A#{key}", "id", key.encode()) for key in ("ab", "Ab", "AB")]
    assert len({path.name.lower() for path in deliver(batch, disk)}) == 3


def test_abandoned_temporary_files_go_but_those_in_use_stay(out, disk):
    out.mkdir()
    for name in (".htsm-other.0123.tmp", ".theirs.tmp"):
        (out / name).touch()
    deliver(letters(out, [1]), disk)
    assert (out / ".htsm-other.0123.tmp").exists()
    disk.time_ns = lambda: time.time_ns() + 2 * 3600 * 10**9
    deliver(letters(out, [2]), disk)
    assert [path.name for path in out.glob(".*")] == [".theirs.tmp"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has one way to rename")
@pytest.mark.parametrize("lacking", [[], ["_by_flag"], ["_by_flag", "_by_link"]])
def test_machines_that_share_an_outbox_overwrite_nothing(out, new_disk, monkeypatch, lacking):
    def unsupported(source, target):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    for way in lacking:
        monkeypatch.setattr(renames, way, unsupported)

    def machine(n):
        return deliver([Letter(out, f"T#{k}", f"m{n}k{k}", b"%d %d" % (n, k)) for k in range(40)], new_disk())

    with ThreadPoolExecutor(4) as pool:
        paths = list(itertools.chain(*pool.map(machine, range(4))))
    assert sorted(paths) == sorted(out.iterdir())
    assert len(set(by_time(out))) == 160
