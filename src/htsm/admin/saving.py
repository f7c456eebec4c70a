"""Saving a journal to a file, as a backup or as an export, while its machine runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from htsm.admin import journals
from htsm.errors import HtsmError
from htsm.journal import copying, export
from htsm.journal.journal import FOLDER
from htsm.journal.queries import Queries
from htsm.runtime.home import Home


def _destination(home: Home, named: str, force: bool) -> Path:
    """Where a backup or an export may be written."""
    path = Path(named).expanduser().resolve()
    if path.parent in (home.folder / FOLDER, home.folder / "inbox") or Path(f"{path}-wal").exists():
        raise HtsmError(f"{path} is a place that a machine uses. Name another file.", "bad_path")
    if path.exists() and not path.is_file():
        raise HtsmError(f"{path} is not a plain file. Name a file to write.", "bad_path")
    if path.exists() and not force:
        raise HtsmError(f"{path} exists. Name another file, or add --force to replace it.", "exists")
    return path


class Saved(Struct, frozen=True):
    id: str
    head: int
    """The newest entry in the file."""
    path: Path


@contextmanager
def _sound_view(home: Home) -> Iterator[Queries]:
    """A copy of a journal that has been overwritten could take the place of a good one."""
    with journals.opened(home) as journal:
        journal.check_not_overwritten()
        with journal.read() as view:
            yield view


def backup(home: Home, named: str, force: bool) -> Saved:
    path = _destination(home, named, force)
    with _sound_view(home) as view:
        copying.save(view, path)
        return Saved(view.identity, view.head, path)


def export_to_file(home: Home, named: str, force: bool) -> Saved:
    with _sound_view(home) as view:
        path = _destination(home, named, force)
        with copying.whole_file(path) as draft, open(draft, "wb") as file:
            file.writelines(export.lines(view))
        return Saved(view.identity, view.head, path)


def export_to_stream(home: Home, stream: BinaryIO) -> None:
    with _sound_view(home) as view:
        stream.writelines(export.lines(view))
