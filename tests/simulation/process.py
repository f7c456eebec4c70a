"""One run of htsm: the real Machine, on a disk and a journal that consult the faults."""

import errno
import os
import sqlite3
import threading

from htsm import HtsmError, Machine
from htsm.journal.journal import FOLDER, Journal
from htsm.mailbox.disk import Content, Disk
from htsm.runtime.home import find_home
from htsm.runtime.runtime import Runtime
from tests.simulation.faults import Killed
from tests.simulation.volume import error

_FULL = 2


class FaultyDisk(Disk):
    def __init__(self, process):
        self._process, self._world, self._volume = process, process.world, process.world.volume

    def _at(self, boundary, path):
        if fault := self._process.at(boundary, path):
            raise error(errno.ENOSPC if fault == "full disk" else errno.EIO, path)

    def time_ns(self):
        return self._volume.time_ns()

    def token(self):
        return self._world.entropy(6).hex()

    def names(self, folder):
        before = self._volume.files(folder)
        self._at("names", folder)
        # Whether a listing shows a file that arrives during it is left open by POSIX.
        random = self._world.random
        names = [
            name for name in self._volume.folder(folder).names if name in before or random.random() < 0.5
        ]
        random.shuffle(names)
        return names

    def stat(self, path):
        self._at("stat", path)
        return self._volume.stat(path)

    def read(self, path, limit):
        try:
            self._at("read", path)
        except OSError:
            if file := self._volume.find(path):
                self._world.ledger.unreadable[file.inode].append(self._world.clock.now())
            raise
        file = self._volume.file(path)
        return Content(self._volume.stat(path), b"" if len(file.data) > limit else file.data, file.open)

    def has_writer(self, path):
        raise AssertionError("Reading a file has told that already.")

    def create(self, path, data, modified=None):
        self._at("create", path)
        file = self._volume.create(path, data[: len(data) // 2], modified)
        self._at("write", path)
        file.data = data

    def copy(self, source, target):
        raise AssertionError("There is one volume, so nothing needs copying.")

    def rename(self, source, target):
        self._at("rename", target)
        self._volume.rename(source, target, replace=True)

    def rename_new(self, source, target):
        self._at("rename_new", target)
        self._volume.rename(source, target, replace=False)
        self._world.announce(target)

    def remove(self, path):
        self._at("remove", path)
        self._volume.remove(path)

    def make_folder(self, folder):
        self._at("make_folder", folder)
        self._volume.make_folder(folder)

    def sync_files(self, paths):
        for path in paths:
            try:
                self._at("sync_files", path)
            except OSError:
                self._volume.file(path).spoiled = True
                raise
            file = self._volume.file(path)
            file.synced = file.synced or not file.spoiled

    def sync_folder(self, folder):
        self._at("sync_folder", folder)
        self._volume.sync_folder(folder)


class FaultyJournal(Journal):
    """Real SQLite, which is trusted to keep a commit through a power cut as long as it is told to."""

    def __init__(self, folder, process):
        super().__init__(folder)
        self._process, self._changes = process, 0

    def _commit(self):
        db = self._transaction.db
        wrote, self._changes = db.total_changes != self._changes, db.total_changes
        if not wrote:
            return super()._commit()
        assert db.execute("PRAGMA synchronous").fetchone()[0] >= _FULL, "a commit is not durable"
        self._at("commit")
        super()._commit()
        # A commit whose sync fails may still have taken effect.
        return self._at("committed")

    def _at(self, boundary):
        if fault := self._process.at(boundary, str(self.path)):
            failure = sqlite3.OperationalError(fault)
            failure.sqlite_errorcode = sqlite3.SQLITE_FULL if fault == "full disk" else sqlite3.SQLITE_IOERR
            raise failure


class Process:
    def __init__(self, world, site):
        self.world, self.site = world, site
        self.dead = False
        self.machine = self.runtime = None
        self.watching = world.random.random() < 0.5

    def open_journal(self):
        return FaultyJournal(self.site.home / FOLDER, self)

    def start(self):
        world, home = self.world, self.site.home
        journal = self.open_journal()
        self.runtime = Runtime(
            find_home(home), clock=world.clock, entropy=world.entropy, disk=FaultyDisk(self), journal=journal
        )  # fmt: skip
        self.machine = Machine(self.runtime)
        self.runtime.handlers.start = self._run_handler
        self.machine.on("APPROVE", name="pay")(self._pay)

    def _run_handler(self):
        """The handlers' own loop, on this thread, since a seed must fix the order of everything."""
        handlers = self.runtime.handlers
        if handlers._next("pay"):
            handlers._threads["pay"], handlers._began["pay"] = threading.current_thread(), 0
            handlers._wanted.add("pay")
            handlers._work("pay")

    def _pay(self, event):
        if self.at("handler", event.key):
            raise ConnectionError("the bank does not answer")
        self.world.ledger.paid[self.site.name, event.target].add(event.key)

    def at(self, boundary, path):
        """Pass a boundary. Returns the fault that the operation must fail with, if any."""
        world = self.world
        if not self.dead:
            world.meanwhile(boundary)
        if self.dead:
            raise Killed
        fault = world.faults.at(boundary)
        if fault or boundary not in ("stat", "names"):
            world.note(self.site.name, boundary, os.path.basename(path), fault or "")
        if fault == "power cut":
            world.cut_power()
        if fault in ("kill", "power cut"):
            self.dead = True
            raise Killed
        return fault

    def run(self, work):
        """What `work` returns, or None if the process died or could not start."""
        try:
            if self.machine is None:
                try:
                    self.start()
                except HtsmError as failure:
                    assert failure.code == "journal_io", failure
                    raise Killed from failure
            return work(self)
        except Killed:
            self.dead = True
            return None

    def close(self):
        if self.runtime:
            self.runtime.close()
