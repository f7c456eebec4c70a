"""Building a journal from an export or a backup."""

import contextlib
import io
import json
import shutil
import tempfile
import time
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from htsm.admin.journals import install, install_in_database, operator_entry, require_vacant
from htsm.core import restoring
from htsm.core.facts import RegisterSet
from htsm.core.inputs import AddEntry
from htsm.core.registers import CALL_REQUESTS
from htsm.errors import HtsmError, JournalError
from htsm.journal import copying, export, replay, snapshot
from htsm.journal.database import DatabaseFailure
from htsm.journal.journal import FILE, Journal
from htsm.journal.transaction import WriteTransaction
from htsm.runtime import opening, settings
from htsm.runtime.home import Home


class Restored(Struct, frozen=True):
    id: str
    head: int
    unfinished: dict[str, int]
    """How much `held` work, `deliveries`, `calls`, `timers` and unused `approvals` the copy has."""
    keeps_ids: bool
    """False for a copy from 0.2.0 or earlier, which gave the mail of held work and timers random ids."""


def _unfinished(view: WriteTransaction) -> dict[str, int]:
    effects = view.count_effects()
    deliveries = effects.pop("", 0)
    return {
        "held": view.count_holds(),
        "deliveries": deliveries,
        "calls": sum(effects.values()),
        "timers": view.count_timers(),
    }


def restore(home: Home, source: io.BufferedReader, name: str) -> Restored:
    """Build a journal from an export or a backup."""
    opening.check_kind(home)
    require_vacant(home.folder)
    with replay.scratch() as transaction:
        try:
            if source.peek(16).startswith(copying.SQLITE_HEADER):
                _read_backup(transaction, source, name)
            else:
                text = io.TextIOWrapper(source, json.detect_encoding(source.peek(4)[:4]))
                replay.extend(transaction, export.entries(text, name))
        except (replay.ReplayError, UnicodeError, OverflowError) as error:
            raise export.refusal(name, error) from None
        except DatabaseFailure as error:
            raise HtsmError(
                f"{name} cannot be imported ({error}). Check the space in $TMPDIR.", "io"
            ) from None
        if not transaction.identity:
            raise export.refusal(name, "no entry gives the machine an identity")
        head = transaction.head
        withdrawn = _withdraw_approvals(transaction, round(time.time(), 3))
        if home.url:
            install_in_database(transaction, home)
        else:
            install(transaction, home.folder)
        unfinished = _unfinished(transaction) | {"approvals": withdrawn}
        return Restored(transaction.identity, head, unfinished, not settings.has_old_defaults(transaction))


def _withdraw_approvals(transaction: WriteTransaction, now: float) -> int:
    """Add the entry that records the restore, and say how many unused approvals it withdraws."""
    transaction.flush()
    registers = list(snapshot.facts_in(transaction, "registers"))
    facts = list(restoring.withdraw_approvals(transaction, registers, transaction.each_hold(None)))
    facts.append(restoring.skip_numbers(transaction, now))
    record = AddEntry("restore", f"Restored from a copy that ended with entry {transaction.head}.")
    replay.extend(transaction, [replace(operator_entry(transaction.head + 1, now, record), facts=facts)])
    return sum(isinstance(fact, RegisterSet) and fact.key in CALL_REQUESTS for fact in facts)


def _read_backup(transaction: WriteTransaction, source: io.BufferedReader, name: str) -> None:
    # Work on a copy, because opening a journal of an older version migrates it.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, FILE)
        with open(path, "wb") as file:
            shutil.copyfileobj(source, file)
        try:
            with contextlib.closing(Journal(Path(folder))) as journal, journal.read() as view:
                replay.extend(transaction, view.whole_entries(replay.OLDEST))
                if found := replay.compare(view, transaction):
                    raise export.refusal(name, f"its state and its entries disagree ({found[0]})")
        except JournalError as error:
            if error.code == "journal_damaged":
                raise export.refusal(name, "it is damaged, or is not an htsm journal") from None
            raise JournalError(str(error).replace(str(path), name), error.code) from None
