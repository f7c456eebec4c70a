"""One seed's tool calls, made by replicas that share a log in a real PostgreSQL.

A seed must fix the order of everything. So no thread renews leases, and none runs out while its replica lives.
"""

import math
import os
import shutil
from types import SimpleNamespace

from htsm.environment.definition import FILE_NAME
from htsm.journal import replay
from htsm.journal.journal import CACHES, FOLDER
from htsm.journal.postgres.address import Address
from htsm.journal.postgres.connection import Connection, DatabaseError
from htsm.journal.postgres.log import Log
from htsm.journal.postgres.replica import ReplicaJournal
from tests.simulation.calls import CallWorld
from tests.simulation.faults import Killed
from tests.simulation.process import Process


class FaultyConnection(Connection):
    """A fault cuts the connection, before an append is sent or after it has been carried out."""

    def __init__(self, address, process):
        super().__init__(address)
        self._process = process

    def run(self, sql, *arguments, **options):
        if "SELECT htsm_append" not in sql:
            return super().run(sql, *arguments, **options)
        self._at("append")
        rows = super().run(sql, *arguments, **options)
        self._at("appended" if rows[-1][0] else "overtaken")
        return rows

    def _at(self, boundary):
        self._process.world.faults.met[boundary] += 1
        try:
            fault = self._process.at(boundary, "log")
        except Killed:
            self._cut()
            raise
        if fault:
            self._cut()
            raise DatabaseError(self.address, fault, was_sent=True)

    def _cut(self):
        """The server would let go of the lock by itself, but at a moment that no seed fixes."""
        super().run("ROLLBACK")
        self.close()


class Replica(Process):
    def start(self):
        super().start()
        self.runtime._environment_known_until = math.inf  # It goes by real time.

    def open_journal(self):
        journal = self.world.open_journal(self.site.home)
        journal._log.writer.close()
        journal._log.writer = FaultyConnection(journal._log.address, self)
        return journal


class ReplicaWorld(CallWorld):
    def __init__(self, root, seed, crash, show, url):
        self._address, self._id = Address(url), f"MACHINE#{os.urandom(5).hex()}"
        self._address.lease = 3600
        super().__init__(root, seed, crash, show)
        self._sites = [SimpleNamespace(name=name, home=root / name) for name in ("one", "two")]
        for site in self._sites:
            site.home.mkdir()
            self.volume.make_folder(str(site.home))
            shutil.copy(self.site.home / FILE_NAME, site.home)
        if not crash:
            self.faults._rates["I/O error"] = self.random.choice((0.01, 0.05))

    def open_journal(self, home):
        journal = ReplicaJournal(home / FOLDER, Log(self._address, self._id))
        journal._leases.beat = lambda: None
        return journal

    def _process(self):
        slot = self.random.randrange(2)
        if self._processes[slot] is None:
            self._processes[slot] = Replica(self, self._sites[slot])
        return self._processes[slot]

    def _step(self):
        if self.faults.active and self.random.random() < 0.005:
            shutil.rmtree(self.random.choice(self._sites).home / FOLDER / CACHES, ignore_errors=True)
            self.faults.met["deleted cache"] += 1
        super()._step()
        for process in self._processes:
            if process and process.runtime:
                process.runtime.journal._leases._delete_ended()
                # It must be safe at any time for a replica to believe that it is alone.
                process.runtime.journal._writes_alone += self.random.choice((0, 0, 100))

    def check(self):
        super().check()
        for process in self._processes:
            if process and process.runtime:
                with process.runtime.journal.read() as cache, self.journal.read() as view:
                    assert replay.compare(cache, view) == [], "the caches differ"
