"""Killing real processes in the middle of their tool calls, and comparing the journal with what the tools did."""

import contextlib
import mmap
import os
import random
import signal
import struct
import time
from collections import Counter

from htsm import Machine, cli
from htsm.api.actor import context_of
from tests.kills.harness import fork
from tests.simulation import bank
from tests.support import write_environment

_PHASES = ("in the gate", "in the tool, before its effect", "after the effect")
_FUNDS, _CALLS_A_DAY = 120, 3
RESOLVE_AFTER = 0
"""Seconds for which the operator leaves a write of unknown outcome alone."""


class Talker:
    """A place for one conversation's process. How far it has come outlives the process, as a checkpoint does."""

    def __init__(self, root, thread, stop):
        self._root, self._thread, self._stop = root, thread, stop
        self._state = mmap.mmap(-1, 8)
        self.pid = None

    @property
    def phase(self):
        return _PHASES[self._state[4]]

    def start(self):
        self._state[4] = 0
        self.pid = fork(self._talk)

    def _talk(self):
        accounts = bank.Bank(self._root / "bank.db", _FUNDS)

        def pay(**arguments):
            self._state[4] = 1
            time.sleep(0.002)
            accounts.pay(self._thread, **arguments)
            self._state[4] = 2
            time.sleep(0.001)
            return "Paid."

        with Machine.open(self._root / "desk") as desk:
            gate = desk.gate([accounts.look, pay], thread=self._thread, principal=bank.THREADS[self._thread])
            last_end = time.monotonic()
            while True:
                (n,) = struct.unpack_from("I", self._state)
                token = f"{self._thread}/{n}"
                result = gate.call(
                    "pay", bank.payment(random.Random(token), token, n // _CALLS_A_DAY), key="call_0"
                )
                self._state[4] = 0
                if result.code not in bank.FINAL:
                    assert time.monotonic() < last_end + 60, (
                        f"a call was answered wrongly for a minute: {result.text}"
                    )
                    time.sleep(0.005)
                    continue
                assert result.ok == accounts.has_paid(token), f"a call was answered wrongly: {result.text}"
                struct.pack_into("I", self._state, 0, n + 1)
                last_end = time.monotonic()
                if self._stop[0]:
                    return 0

    def reap(self, flags=0):
        pid, status = os.waitpid(self.pid, flags)
        if pid:
            self.pid = None
            assert os.waitstatus_to_exitcode(status) in (0, -signal.SIGKILL), f"{self._thread} failed"

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self.reap()
        return self.phase


def _operate(root, stop):
    accounts = bank.Bank(root / "bank.db", _FUNDS)
    with Machine.open(root / "desk") as desk:
        while stop[0] < 2:
            with context_of(desk).reading() as view:
                holds = view.holds(100)
            for hold in holds:
                if hold.reason != "outcome" or time.time() > hold.at + RESOLVE_AFTER:
                    desk.parse_input(accounts.decision(hold, random.random() < 0.8))
            time.sleep(0.005)


def run(root, kills):
    """Returns the figures, or fails an assertion."""
    write_environment(root / "desk", bank.ENVIRONMENT)
    with Machine.open(root / "desk") as desk, contextlib.closing(bank.Bank(root / "bank.db", _FUNDS).db):
        desk.gate({"look": lambda id: "Error"}, thread="imports").call("look", {"id": "x"})
    stop, landed = mmap.mmap(-1, 1), Counter()
    talkers, operator = (
        [Talker(root, thread, stop) for thread in bank.THREADS],
        fork(lambda: _operate(root, stop)),
    )
    try:
        for talker in talkers:
            talker.start()
        while landed.total() < kills:
            time.sleep(random.uniform(0, 0.002))
            victim = random.choice(talkers)
            if random.random() < (0.01 if victim.phase == _PHASES[0] else 0.3):
                landed[victim.kill()] += 1
                victim.start()
        stop[0] = 1
        for talker in talkers:
            talker.reap()
    finally:
        stop[0] = 2
        for talker in talkers:
            if talker.pid:
                talker.kill()
        os.waitpid(operator, 0)
    accounts = bank.Bank(root / "bank.db", _FUNDS)
    accounts.check_rules()
    with Machine.open(root / "desk") as desk, context_of(desk).runtime.journal.read() as view:
        paid = accounts.check_records(view, settled=True)
    assert cli.main(["verify", "--home", str(root / "desk")]) == 0, "the journal differs from its replay"
    return {"kills": dict(landed), "writes": paid}
