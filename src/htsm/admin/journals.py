"""What the operations on a whole journal share. None of them ticks, or creates an empty machine."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from htsm.core.inputs import OPERATOR, AddEntry
from htsm.core.registers import FILES_ARE_UNICODE, FORKED_FROM
from htsm.errors import HtsmError, JournalError
from htsm.journal import copying, watermark
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.journal import FOLDER, Journal, make_folder
from htsm.journal.transaction import WriteTransaction
from htsm.os_compat.files import replace_file, sync_folder
from htsm.os_compat.locks import FileLock
from htsm.runtime import opening, upgrade
from htsm.runtime.home import FORK_FILE, Home, journal_file, lock_file
from htsm.runtime.settings import publish_identity


@contextlib.contextmanager
def opened(home: Home) -> Iterator[Journal]:
    """A journal in PostgreSQL gets a cache of its own here, so that what is read is what the database holds."""
    opening.check_kind(home)
    if home.url:
        log = opening.shared_log(home)
        from htsm.journal.postgres.replica import ReplicaJournal

        with (
            tempfile.TemporaryDirectory(prefix="htsm-") as folder,
            contextlib.closing(ReplicaJournal(Path(folder), log, may_create=False)) as replica,
        ):
            yield replica
        return
    if not opening.has_own_journal(home.folder):
        raise HtsmError(
            f"There is no journal in {home.folder}. Name the machine with --home DIR, or make one with htsm init.",
            "no_journal",
        )
    with contextlib.closing(Journal(home.folder / FOLDER)) as journal:
        yield journal


def unsound(found: list[str]) -> JournalError:
    listed = "".join(f"\n  {line}" for line in found)
    return JournalError(
        f"The journal is not sound, and has been left as it is:{listed}\n"
        "Restore a backup, or rebuild the state from the entries with htsm export and htsm import.",
        "journal_damaged",
    )


def operator_entry(n: int, at: float, record: AddEntry) -> JournalEntry:
    """The entry for a prune, a fork or a restore. It is built by hand, because these do not go through `core`."""
    who = OPERATOR
    return JournalEntry(
        n, at, record.kind, who.name, who.role, who.thread, "done", None, record.text, input=encode(record)
    )


def require_vacant(folder: Path) -> None:
    if opening.has_own_journal(folder):
        raise HtsmError(
            f"{folder} has a journal already. Choose another folder, or stop the machine and move "
            f"{folder / FOLDER} aside.",
            "exists",
        )


def install_in_database(transaction: WriteTransaction, home: Home) -> None:
    """Give a database that lacks this machine a copy of it."""
    log = opening.shared_log(home, transaction.identity)
    from htsm.journal.postgres.replica import install

    with contextlib.closing(log):
        if not install(log, transaction):
            raise HtsmError(
                f"{log.address} has {log.id} already. Import into another database, or stop the replicas and "
                "delete the machine's row from the table htsm_machines.",
                "exists",
            )


def install(transaction: WriteTransaction, folder: Path) -> None:
    """Give a folder that has no journal a copy of this one."""
    make_folder(folder / FOLDER)
    lock = FileLock(lock_file(folder))
    with contextlib.closing(lock), lock:
        require_vacant(folder)
        if origin := transaction.get(FORKED_FROM):
            replace_file(folder / FOLDER / FORK_FILE, f"{origin}\n".encode())
        (folder / FOLDER / watermark.FILE).unlink(missing_ok=True)
        if origin or transaction.get(FILES_ARE_UNICODE):
            upgrade.mark_done(folder)
        copying.save(transaction, journal_file(folder))
    publish_identity(folder / FOLDER, transaction.identity)
    sync_folder(folder)
    sync_folder(folder.parent)
