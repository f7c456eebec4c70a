"""Three replicas pay through a bank that keeps its own records, while everything round them fails.

HTSM_TEST_KILLS sets the length of the run. With `-s`, it prints what happened.
"""

import contextlib
import multiprocessing
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from htsm import HtsmError
from htsm.journal import replay
from tests.admin import story
from tests.replicas import servers, worker
from tests.replicas.desk import journal_of
from tests.replicas.worker import FUNDS, PHASES, REPLICAS, Progress, open_patiently
from tests.simulation import bank
from tests.support import eventually, write_environment

KILLS = int(os.environ.get("HTSM_TEST_KILLS", "10"))
_LEASE = 1.0


class Storm:
    def __init__(self, root, primary, standby, link):
        self.root, self.database, self.standby, self.link = root, primary, standby, link
        self.met, self.random = Counter(), random.Random(KILLS)
        self.progress = {thread: Progress(root, thread) for thread in bank.THREADS}
        self.processes = {}
        # Importing would otherwise take longer than most replicas live.
        self._forks = multiprocessing.get_context("forkserver")
        self._forks.set_forkserver_preload(
            [
                "htsm.api.machine",
                "htsm.api.gate",
                "htsm.journal.postgres.replica",
                "htsm.environment.inspection",
                worker.__name__,
            ]
        )
        self.is_over = threading.Event()

    def start(self, name):
        for thread in REPLICAS[name]:
            self.progress[thread].phase = 0
        variables = {key: os.environ[key] for key in ("HTSM_JOURNAL", "HTSM_LEASE")}
        self.processes[name] = self._forks.Process(target=worker.main, args=(self.root, name, variables))
        self.processes[name].start()

    def _victim(self):
        """A replica that is at work, and more often than by chance one that is inside its tool."""
        give_up = time.monotonic() + 60
        while True:
            assert [process.exitcode for process in self.processes.values()] == [None] * 3, "a replica failed"
            assert time.monotonic() < give_up, "no replica is at work"
            name = self.random.choice(list(REPLICAS))
            phase = max(self.progress[thread].phase for thread in REPLICAS[name])
            if self.random.random() < (0.0001, 0.002, 0.3, 0.3)[phase]:
                return name, PHASES[phase]
            time.sleep(0.0005)

    def kill(self):
        name, phase = self._victim()
        self.processes[name].kill()
        self.processes[name].join()
        self.met[f"kill {phase}"] += 1
        self.start(name)

    def freeze(self):
        name, phase = self._victim()
        os.kill(self.processes[name].pid, signal.SIGSTOP)
        time.sleep(1.5 * _LEASE)
        os.kill(self.processes[name].pid, signal.SIGCONT)
        self.met[f"freeze {phase}"] += 1

    def delete_cache(self):
        shutil.rmtree(self.root / self._victim()[0] / ".htsm/cache", ignore_errors=True)
        self.met["deleted cache"] += 1

    def restart(self):
        self._victim()
        self.database.stop(mode := self.random.choice(("immediate", "fast")))
        self.database.start()
        self.met[f"{mode} restart"] += 1

    def promote(self):
        self._victim()
        self.database.stop()
        self.standby.promote()
        self.database, self.link.target = self.standby, self.standby.port
        self.met["promotion"] += 1

    def cut(self):
        if self.random.random() < 0.02:
            self.met[trouble := self.random.choice(("request lost", "answer lost"))] += 1
            return trouble
        return None

    def run(self):
        others = [self.freeze, self.delete_cache, self.delete_cache, self.restart] * max(1, KILLS // 15)
        faults = [self.kill] * KILLS + others
        self.random.shuffle(faults)
        faults.insert(len(faults) * 2 // 3, self.promote)
        self.link.trouble = self.cut
        for fault in faults:
            fault()
            # Faults that came faster than the work would test nothing.
            wanted = self.answered() + 3
            eventually(lambda wanted=wanted: self.answered() >= wanted or self.has_failed(), 120)
        self.link.trouble = lambda: None

    def answered(self):
        return sum(progress.answered for progress in self.progress.values())

    def has_failed(self):
        return any(process.exitcode for process in self.processes.values())

    def operate(self):
        """Before an operator asks the bank about a write, the attempt that made it has ended or died."""
        accounts, seen = bank.Bank(self.root / "bank.db", FUNDS), {}
        with open_patiently(self.root / "operator") as desk:
            while not self.is_over.wait(0.02):
                with contextlib.suppress(HtsmError):
                    desk.tick()
                    with journal_of(desk).read() as view:
                        holds = view.holds(100)
                    for hold in holds:
                        attempts = self.progress[hold.author.thread].attempts
                        if hold.reason != "outcome" or attempts > seen.setdefault(hold.n, attempts):
                            decided = desk.parse_input(accounts.decision(hold, random.random() < 0.8))
                            self.met[f"decided {hold.reason}"] += decided.ok

    def end(self):
        self.is_over.set()
        for process in self.processes.values():
            process.kill()
            process.join()


@pytest.mark.timeout(300 + 10 * KILLS)
@pytest.mark.usefixtures("postgres")
def test_no_write_runs_twice_against_a_rule_or_unrecorded_and_nothing_acknowledged_is_lost(
    tmp_path, monkeypatch
):
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(servers.Postgres("fsync = off")))
        standby = stack.enter_context(contextlib.closing(servers.Postgres(standby_of=primary)))
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.sql("SELECT pg_reload_conf()")
        eventually(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        standby.sql("ALTER SYSTEM SET wal_retrieve_retry_interval = '100ms'")
        standby.sql("SELECT pg_reload_conf()")
        link = stack.enter_context(contextlib.closing(servers.Link(primary.port)))
        monkeypatch.setenv("HTSM_JOURNAL", servers.url(link.port, "postgres"))
        monkeypatch.setenv("HTSM_LEASE", str(_LEASE))
        accounts = bank.Bank(tmp_path / "bank.db", FUNDS)
        accounts.db.execute("CREATE TABLE acknowledged (id)")
        for name in (*REPLICAS, "operator"):
            write_environment(tmp_path / name, bank.ENVIRONMENT | {"id": "MACHINE#bank01"})

        storm = Storm(tmp_path, primary, standby, link)
        operating = stack.enter_context(ThreadPoolExecutor(1)).submit(storm.operate)
        stack.callback(storm.end)
        for name in REPLICAS:
            storm.start(name)
        storm.run()
        (tmp_path / "stop").touch()
        assert [process.join(120) or process.exitcode for process in storm.processes.values()] == [0, 0, 0]
        storm.end()
        operating.result()

        accounts.check_rules()
        desks = [stack.enter_context(open_patiently(tmp_path / name)) for name in REPLICAS]
        first, *others = (stack.enter_context(journal_of(desk).read()) for desk in desks)
        paid = accounts.check_records(first, settled=True)
        notes = [id for (id,) in accounts.db.execute("SELECT id FROM acknowledged")]
        assert [id for id in notes if first.object(id) is None] == [], "something acknowledged is lost"
        assert not list(tmp_path.glob("*/.htsm/lost")), "a synchronous standby lost commits"
        assert [(view.head, replay.compare(view, first)) for view in others] == [(first.head, [])] * 2
        story.operate(tmp_path / "one", "verify")
        assert paid and len(set(notes)) > KILLS
        print(f"\n{paid} writes, {len(notes)} notes, {first.head} entries; {dict(sorted(storm.met.items()))}")
