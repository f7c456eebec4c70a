"""Killing real processes in the middle of their work, and counting what came through.

Writers drop mail on `desk`, whose rules pass each message on to `bill`. Both are served, and clients run
`--exec` on both meanwhile. Each process is a fork that runs the command's own `main`, so that the time
goes on work rather than on imports.
"""

import functools
import mmap
import os
import random
import signal
import sys
import time
import traceback
from collections import Counter, defaultdict

from htsm import Machine, cli
from htsm.api.actor import context_of
from htsm.core.facts import ObjectChanged
from htsm.mailbox.disk import Disk
from htsm.runtime import delivery, intake
from htsm.runtime.runtime import Runtime
from tests.support import message, write_environment

LEDGER = "LEDGER#main"
WRITERS = ("WRITER#renames", "WRITER#repeats", "WRITER#inplace")
CLIENTS = ("first", "second")
_PHASES = ("elsewhere", "intake", "delivery")
_BACKLOG = 200
_STALL = 120


def fork(work):
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    status = 70
    try:
        status = work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status or 0)


class Worker:
    """A place for one htsm process at a time, which shows what that process is doing."""

    def __init__(self, home, client=None):
        self.home, self.client = home, client
        self.sent = 0
        self.pid = None
        self._phase = mmap.mmap(-1, 1)

    @property
    def phase(self):
        return _PHASES[self._phase[0]]

    def start(self):
        self._phase[0] = 0
        self.pid = fork(self._run)

    def _arguments(self):
        if self.client is None:
            return ["serve", "--quiet"]
        if self.client not in CLIENTS:
            return ["--exec", f"status {LEDGER}"]
        n = self.sent + 1
        return ["--exec", f"send --key {self.client}{n} {LEDGER} 'UPDATE : source = {self.client}, n = {n}'"]

    def _run(self):
        self._mark(Disk, "rename", before=1)
        self._mark(intake, "take", after=0)
        self._mark(delivery, "write", before=2)
        self._mark(Runtime, "_deliver", after=0)
        log = os.open(self.home.parent / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        return cli.main([*self._arguments(), "--home", str(self.home)])

    def _mark(self, owner, name, before=None, after=None):
        function = getattr(owner, name)

        def marked(*arguments):
            if before is not None:
                self._phase[0] = before
            result = function(*arguments)
            if after is not None:
                self._phase[0] = after
            return result

        setattr(owner, name, marked)

    def reap(self, wait=False):
        """Whether the process has ended. A client moves on only when its command has succeeded."""
        pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
        if pid:
            self.pid, self.status = None, os.waitstatus_to_exitcode(status)
            log = (self.home.parent / "log").read_text("utf-8")[-3000:] if self.status > 0 else ""
            assert self.status in (0, -signal.SIGKILL), f"{self._arguments()} exited {self.status}:\n{log}"
            self.sent += self.status == 0
        return bool(pid)

    def kill(self):
        """The phase in which it died."""
        os.kill(self.pid, signal.SIGKILL)
        self.reap(wait=True)
        return self.phase if self.status else None


def _write(root, writer, stop, parent):
    inbox, n = root / "desk" / "inbox", 0
    while not stop[0] and os.getppid() == parent:
        if sum(len(os.listdir(root / name / "inbox")) for name in ("desk", "bill")) > _BACKLOG:
            time.sleep(0.02)
            continue
        for _ in range(random.randint(1, 12)):
            n += 1
            header = {"id": f"m{n}"} if writer == "WRITER#repeats" else {}
            data = message(writer, f"UPDATE {writer} : n = {n}", **header).rstrip().encode()
            if writer == "WRITER#inplace":
                # Until the last byte comes, this is another message, which would parse.
                with open(inbox / f"{writer}-{n}.md", "wb", buffering=0) as file:
                    file.write(data[:-1])
                    time.sleep(0.002)
                    file.write(data[-1:])
                continue
            for copy in range(1 + bool(header)):
                (inbox / f".{writer}").write_bytes(data)
                os.rename(inbox / f".{writer}", inbox / f"{writer}-{n}-{copy}.md")
        time.sleep(random.uniform(0.02, 0.2))
    (root / writer).write_text(str(n), "utf-8")


def _prepare(root):
    fields = {"source": "{self.id}", "n": "{self.n}"}
    passing = {
        "on": "UPDATE",
        "kind": "WRITER",
        "send": [{"to": LEDGER, "action": "UPDATE", "fields": fields}],
    }
    # macOS cannot tell that a file is open for writing, so there a slow writer needs the wait.
    config = {"settle": "20ms" if sys.platform == "linux" else "2s"}
    desk = {"routes": {LEDGER: "../bill/inbox", "MACHINE#bill": "../bill/inbox"}, "reactions": [passing]}
    bill = {"routes": {"MACHINE#desk": "../desk/inbox"}, "inventory": {LEDGER: {}}}
    for name, environment in (("desk", desk), ("bill", bill)):
        write_environment(
            root / name, environment | {"id": f"MACHINE#{name}", "config": config | {"read": "all"}}
        )
        Machine.open(root / name).close()
    # What the workers would each import.
    for module in ("cli._serve", "cli._commands", "mailbox.watcher", "mailbox.outbox", "wire.reader"):
        __import__(f"htsm.{module}")


def run(root, kills):
    """Go on until `kills` have landed in intake or delivery. Returns the figures, or fails an assertion."""
    _prepare(root)
    desk, bill, stop = root / "desk", root / "bill", mmap.mmap(-1, 1)
    workers = [Worker(desk), Worker(bill), Worker(bill, "reader"), *(Worker(desk, name) for name in CLIENTS)]
    writers = [fork(functools.partial(_write, root, writer, stop, os.getpid())) for writer in WRITERS]
    try:
        landed = _slaughter(workers, kills)
    finally:
        stop[0] = 1
        for worker in workers:
            if worker.pid:
                worker.kill()
        for pid in writers:
            os.waitpid(pid, 0)
    written = {writer: int((root / writer).read_text("utf-8")) for writer in WRITERS}
    for worker in workers:
        if worker.client in CLIENTS:
            worker.start()
            worker.reap(wait=True)
            written[worker.client] = worker.sent
    return {"kills": dict(landed), "written": written, "duplicates": _check(desk, bill, written)}


def _slaughter(workers, kills):
    landed, last = Counter(), time.monotonic()
    while landed["intake"] + landed["delivery"] < kills:
        assert time.monotonic() - last < _STALL, "no process takes or delivers mail any more"
        for worker in workers:
            if worker.pid is None or worker.reap():
                worker.start()
        time.sleep(random.uniform(0, 0.004))
        victim = random.choice(workers)
        if random.random() < (0.0005 if victim.phase == "elsewhere" else 0.05) and (phase := victim.kill()):
            landed[phase] += 1
            last = last if phase == "elsewhere" else time.monotonic()
    return landed


def _check(desk, bill, written):
    """Returns how many repeats were recognised."""
    taken, passed_on, duplicates = defaultdict(list), defaultdict(list), 0
    with Machine.open(desk) as first, Machine.open(bill) as second:
        for _ in range(1000):
            if not any([first.tick().busy, second.tick().busy]):
                break
        for machine in (first, second):
            left = [name for name in os.listdir(machine.home / "inbox") if not name.endswith(".tmp")]
            assert not left, f"left in the inbox of {machine.id}: {left}"
            pending = machine.pending()
            assert not pending.pending and not any(machine.home.glob("rejected/*")), pending.text
            with context_of(machine).runtime.journal.read() as view:
                assert not view.count_effects(), f"{machine.id} has mail to deliver"
                for entry in view.whole_entries():
                    duplicates += entry.code == "duplicate"
                    for fact in (
                        fact for fact in entry.facts if type(fact) is ObjectChanged and "n" in fact.fields
                    ):
                        if machine is second:
                            passed_on[fact.fields["source"]].append(fact.fields["n"])
                        elif fact.id in WRITERS:
                            taken[fact.id].append(fact.fields["n"])
    for source, count in written.items():
        for place, found in (("desk", taken), ("bill", passed_on))[source in CLIENTS :]:
            _compare(f"{source} at {place}", found[source], count)
    for home in (desk, bill):
        assert cli.main(["verify", "--home", str(home)]) == 0, f"{home.name} differs from its replay"
    return duplicates


def _compare(what, found, count):
    wanted = list(range(1, count + 1))
    lost, extra = Counter(wanted) - Counter(found), Counter(found) - Counter(wanted)
    assert not lost, f"lost: {what}: {list(lost)[:10]}"
    assert not extra, f"applied twice: {what}: {list(extra)[:10]}"
    at = next((at for at, n in enumerate(found) if n != at + 1), None)
    assert at is None, f"out of order: {what}: {found[max(0, at - 2) : at + 12]}"
