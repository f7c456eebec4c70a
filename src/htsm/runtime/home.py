"""Finding the folder that a machine lives in."""

import os
import re
from pathlib import Path

from msgspec import Struct

from htsm.environment.definition import FILE_NAMES
from htsm.errors import EnvironmentFileError, HtsmError
from htsm.journal.journal import FILE, FOLDER, LOCK

PRIVATE = FOLDER
"""The folder in a home that holds the journal and the locks."""
FORK_FILE = "fork"
"""Beside the journal of a fork, where it tells a mesh to leave that machine alone."""

JOURNAL_VARIABLE = "HTSM_JOURNAL"
# `Path` makes one slash of a URL's two. A single letter is a drive.
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:[/\\]")

StrPath = str | os.PathLike[str]


class JournalUrl(str):
    """It may hold a password, which a traceback with its variables must not show."""

    def __repr__(self) -> str:
        return "<URL>" if self else "''"


class Home(Struct, frozen=True):
    folder: Path
    named_file: Path | None = None
    """The environment file, if one was named in place of the folder's own."""
    url: JournalUrl = JournalUrl()
    """Of the journal. Empty if that is the file in the folder."""

    @property
    def places(self) -> list[Path]:
        """Where the environment file may be."""
        return [self.named_file] if self.named_file else [self.folder / name for name in FILE_NAMES]

    @property
    def environment(self) -> Path:
        """The environment file as of now, which need not exist."""
        return next(filter(os.path.exists, self.places), self.places[0])

    def path(self, written: str) -> Path:
        """A path from the environment file or a command: relative ones start from the home."""
        return Path(os.path.realpath(self.folder / os.path.expanduser(written)))


def journal_file(folder: Path) -> Path:
    return folder / FOLDER / FILE


def lock_file(folder: Path) -> Path:
    return folder / FOLDER / LOCK


def is_machine(folder: Path) -> bool:
    return journal_file(folder).exists() or Home(folder).environment.exists()


def refuse_url(home: StrPath | None) -> None:
    if home and _URL.match(os.fspath(home)):
        raise HtsmError(
            "A machine's home is a folder, and this one looks like a URL. To keep the journal in PostgreSQL, name a "
            f"folder as the home, and put the URL in {JOURNAL_VARIABLE} or in Machine.open(home, journal=URL).",
            "bad_home",
        )


def find_home(home: StrPath | None = None, env: StrPath | None = None, journal: str | None = None) -> Home:
    """`home`, else the folder of `env`, else $HTSM_HOME, else the nearest machine upward, else here."""
    file = Path(env).expanduser().absolute() if env is not None else None
    if file and not file.is_file():
        raise EnvironmentFileError(
            f"There is no environment file at {file}. Check the path, or run htsm init."
        )
    named = home if home is not None else file.parent if file else os.environ.get("HTSM_HOME")
    refuse_url(named)
    if named:
        folder = Path(named).expanduser().resolve()
    else:
        here = Path.cwd()
        folder = next(filter(is_machine, (here, *here.parents)), here)
    if folder.exists() and not folder.is_dir():
        raise HtsmError(f"{folder} is a file, and a machine needs a folder.", "bad_home")
    return Home(
        folder, file, JournalUrl(os.environ.get(JOURNAL_VARIABLE, "") if journal is None else journal)
    )
