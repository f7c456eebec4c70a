"""Opening the journal that a home names: the file in its folder, or a machine in PostgreSQL."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from htsm.errors import EnvironmentFileError, HtsmError
from htsm.journal import database
from htsm.journal.journal import CACHES, FILE, FOLDER, Journal
from htsm.runtime import settings
from htsm.runtime.home import JOURNAL_VARIABLE, Home

if TYPE_CHECKING:
    from htsm.journal.postgres.log import Log

limit_memory = database.limit_memory
"""For a process that opens many journals."""


def has_own_journal(folder: Path) -> bool:
    return any((folder / FOLDER / name).exists() for name in (FILE, f"{FILE}-wal"))


def is_replica(folder: Path) -> bool:
    return (folder / FOLDER / CACHES).is_dir()


def check_kind(home: Home) -> None:
    """A folder that changed its kind of journal unnoticed would start again with no limit used and no write known."""
    private = home.folder / FOLDER
    if home.url and has_own_journal(home.folder):
        raise HtsmError(
            f"{home.folder} has a journal of its own, and {JOURNAL_VARIABLE} names one in PostgreSQL. To use the "
            f"folder's, unset that. To move it to PostgreSQL, stop the machine and run htsm backup without "
            f"{JOURNAL_VARIABLE}. Then move {private} aside, and run htsm import with it.",
            "two_journals",
        )
    if not home.url and is_replica(home.folder):
        raise HtsmError(
            f"{home.folder} is a replica of a machine in PostgreSQL. Set {JOURNAL_VARIABLE} to its URL. To leave "
            f"PostgreSQL, run htsm backup with that set. Then remove {private}, and run htsm import without it.",
            "two_journals",
        )


def open_journal(home: Home, id: str | None = None, may_create: bool = True) -> Journal:
    check_kind(home)
    if not home.url:
        return Journal(home.folder / FOLDER)
    log = shared_log(home, id)
    from htsm.journal.postgres.replica import ReplicaJournal

    return ReplicaJournal(home.folder / FOLDER, log, may_create)


def shared_log(home: Home, id: str | None = None) -> "Log":
    """It has not connected yet."""
    from htsm.journal.postgres.address import Address

    address = Address(home.url)  # First, since it says so if psycopg is missing.
    from htsm.journal.postgres.log import Log

    return Log(address, _name(home, id))


def _name(home: Home, chosen: str | None) -> str:
    """The identity that a replica's machine has in the database."""
    known = ""
    with contextlib.suppress(OSError):
        known = (home.folder / FOLDER / settings.IDENTITY_FILE).read_text("utf-8", "replace").strip()
    # If the file names another, that is reported as for any machine, and the last good rules stay in force.
    if known and chosen in (None, known) and is_replica(home.folder):
        return known
    if known and is_replica(home.folder):
        raise HtsmError(
            f"{home.folder} is a replica of {known}. Give {chosen} a folder of its own.", "identity_conflict"
        )
    file = settings.EnvironmentFile(home)
    if chosen is None and (data := file.read()).strip():
        chosen = file.load(data).id
    if chosen is None:
        raise EnvironmentFileError(
            f"A machine in PostgreSQL is found by its identity, and {file.name} gives none. "
            'Add an "id" there, such as MACHINE#desk01, and the same for every replica.'
        )
    settings.check_form(chosen)
    return chosen
