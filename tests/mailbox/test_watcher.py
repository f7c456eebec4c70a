import errno
import os
import queue
import sys
import threading
import time

import pytest

from htsm.mailbox import watcher as module
from htsm.mailbox.outbox import Letter, deliver
from htsm.mailbox.watcher import Watcher
from htsm.os_compat.events import WatchdogEvents

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def start(monkeypatch):
    """Checks are put off unless a test asks for them, so that they cannot stand in for events."""
    watchers = []

    def start(folder, events=module.open_events, check=3600):
        monkeypatch.setattr(module, "open_events", events)
        monkeypatch.setattr(module, "CHECK", check)
        monkeypatch.setattr(module, "POLL", 0.01)
        watchers.append(Watcher())
        heard = queue.Queue()
        watchers[-1].watch(folder, heard.put)
        return watchers[-1], heard

    yield start
    for watcher in watchers:
        watcher.close()


def hears(heard, name):
    while heard.get(timeout=10) != name:
        pass
    return True


def rename_into(folder, name):
    (folder / ".new").write_bytes(b"text")
    os.rename(folder / ".new", folder / name)


@pytest.mark.parametrize("events", [module.open_events, WatchdogEvents])
def test_a_delivery_is_named_and_a_plain_write_only_wakes(start, box, disk, events):
    _, heard = start(box.folder, events)
    box.write("plain")
    assert heard.get(timeout=10) is None
    deliver([Letter(box.folder, "A#b", "1", b"text")], disk)
    assert hears(heard, "A#b.md")


@linux
def test_our_own_claims_reads_and_rejections_wake_nobody(start, box):
    box.write("a", "b")
    _, heard = start(box.folder)
    good, bad = box.claim()
    box.inbox.finish([good])
    box.inbox.reject(bad, "why")
    rename_into(box.folder, "last")
    assert heard.get(timeout=10) == "last"


@linux
@pytest.mark.parametrize("remove", [os.rmdir, lambda folder: os.rename(folder, f"{folder}.old")])
def test_a_folder_that_is_made_again_is_heard_again(start, box, remove):
    _, heard = start(box.folder)
    remove(box.folder)
    assert heard.get(timeout=10) is None
    box.folder.mkdir()
    box.write("first")
    assert heard.get(timeout=10) is None
    rename_into(box.folder, "second")
    assert hears(heard, "second")


class Deaf:
    def __init__(self, *_):
        pass

    add = remove = close = __init__


def refused(*_):
    raise OSError(errno.EMFILE, "Too many open files")


@pytest.mark.parametrize(("events", "check"), [(refused, 3600), (Deaf, 0.05)])
def test_polling_takes_over_where_events_fail_or_never_come(start, box, events, check):
    _, heard = start(box.folder, events, check)
    for _ in range(3):
        box.write("same name")
        assert heard.get(timeout=10) is None
        box.take()
        time.sleep(0.03)
        heard.queue.clear()


@linux
def test_an_overflow_of_events_wakes_every_folder(start, box, tmp_path):
    watcher, heard = start(box.folder)
    busy, resume = tmp_path / "busy", threading.Event()
    busy.mkdir()
    watcher.watch(busy, lambda name: resume.wait(60))
    with open("/proc/sys/fs/inotify/max_queued_events", encoding="ascii") as file:
        limit = int(file.read())
    if limit > 100_000:
        pytest.skip("this system queues too many events to overflow quickly")
    for n in range(limit + 5000):
        os.close(os.open(f"{busy}/{n % 2}", os.O_WRONLY | os.O_CREAT))
    resume.set()
    assert heard.get(timeout=10) is None


@linux
def test_two_thousand_folders_take_no_more_threads_or_descriptors_than_one(start, box, tmp_path):
    watcher, heard = start(box.folder)
    threads, descriptors = threading.active_count(), len(os.listdir("/proc/self/fd"))
    for n in range(2000):
        (tmp_path / str(n)).mkdir()
        watcher.watch(tmp_path / str(n), lambda name, n=n: heard.put((n, name)))
    assert threading.active_count() <= threads
    assert len(os.listdir("/proc/self/fd")) <= descriptors
    watcher.unwatch(tmp_path / "5")
    for n in (5, 1999):
        rename_into(tmp_path / str(n), "a")
    assert heard.get(timeout=10) == (1999, "a")


def test_one_failing_listener_does_not_deafen_the_others(start, box, tmp_path, capsys):
    watcher, heard = start(box.folder)
    watcher.watch(tmp_path, lambda name: 1 / 0)
    rename_into(tmp_path, "a")
    rename_into(box.folder, "b")
    assert hears(heard, "b")
    assert "ZeroDivisionError" in capsys.readouterr().err
