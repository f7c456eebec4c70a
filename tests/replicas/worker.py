"""One replica of the fault test.

Its conversations pay until they are told to stop. How far each has come is in a file, and outlives the process.
"""

import logging
import mmap
import os
import random
import struct
import threading
import time
import traceback

from htsm import HtsmError, Machine
from tests.simulation import bank

REPLICAS = {"one": ("ann-1", "bob-1"), "two": ("ann-2",), "three": ("ann-3",)}
FUNDS, _CALLS_A_DAY = 120, 3
PHASES = ("starting", "in the gate", "in the tool, before its effect", "after the effect")


class Progress:
    """A conversation's payments that have a final answer, its attempts that have ended, and its phase."""

    def __init__(self, root, thread):
        with open(root / f"{thread}.progress", "a+b") as file:
            file.truncate(12)
            self._memory = mmap.mmap(file.fileno(), 12)

    def _field(at):
        return property(
            lambda self: struct.unpack_from("I", self._memory, at)[0],
            lambda self, value: memoryview(self._memory).cast("I").__setitem__(at // 4, value),
        )

    answered, attempts, phase = _field(0), _field(4), _field(8)


def open_patiently(home):
    while True:
        try:
            return Machine.open(home)
        except HtsmError as error:
            assert error.code == "journal_io", error
            time.sleep(0.05)


def _talk(root, desk, thread):
    accounts, progress = bank.Bank(root / "bank.db", FUNDS), Progress(root, thread)

    def pay(**arguments):
        progress.phase = 2
        time.sleep(0.002)
        accounts.pay(thread, **arguments)
        progress.phase = 3
        time.sleep(0.001)
        return "Paid."

    is_answered = False
    while not (is_answered and (root / "stop").exists()):
        n, is_answered = progress.answered, False
        token = f"{thread}/{n}"
        progress.attempts += 1
        progress.phase = 1
        try:
            gate = desk.gate([accounts.look, pay], thread=thread, principal=bank.THREADS[thread])
            result = gate.call(
                "pay", bank.payment(random.Random(token), token, n // _CALLS_A_DAY), key="call_0"
            )
            progress.phase = 1
            if result.code in bank.FINAL:
                assert result.ok == accounts.has_paid(token), f"a call was answered wrongly: {result.text}"
                progress.answered, is_answered = n + 1, True
                if (note := desk.mint(f"NOTE#{os.urandom(6).hex()}")).ok:
                    accounts.db.execute("INSERT INTO acknowledged VALUES (?)", [note.id])
        except HtsmError as error:
            assert error.code == "journal_io", error
        if not is_answered:
            time.sleep(0.02)


def main(root, name, variables):
    os.environ.update(variables)
    logging.getLogger("htsm").setLevel(logging.ERROR)
    threading.excepthook = lambda failure: (traceback.print_exception(failure.exc_value), os._exit(1))
    with open_patiently(root / name) as desk:
        talks = [threading.Thread(target=_talk, args=(root, desk, thread)) for thread in REPLICAS[name]]
        for talk in talks:
            talk.start()
        for talk in talks:
            talk.join()
