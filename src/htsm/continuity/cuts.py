"""Keeping what is removed from the surfaces, so that it can be restored.

A *cut* is the entries that were removed at one time. Cuts are stored beside the journal and out of git, where an
agent that searches the project will not find the stale text again.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from htsm.continuity.surface import SurfaceError, SurfaceFile
from htsm.remedies import Advice, remedy


class Cut(Struct, frozen=True):
    n: int
    at: str
    surface: str
    entries: tuple[str, ...]
    """Their text, exactly as it was in the file."""
    places: tuple[int, ...] = ()
    """The numbers that they had."""
    restored: bool = False


class Cuts:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = ".htsm/cuts"

    def numbers(self) -> list[int]:
        names = (path.stem for path in (self._home / self._folder).glob("*.json"))
        return sorted(int(name) for name in names if name.isdecimal())

    def get(self, n: int) -> Cut:
        file = self._file(n)
        if n not in self.numbers():
            raise SurfaceError(Advice(f"There is no cut {n}. ", remedy("cut"), " lists them."), "no_entry")
        try:
            return msgspec.json.decode(file.data(), type=Cut)
        except ValueError as error:
            raise SurfaceError(f"{file.name} is damaged: {error}. Mend it or delete it.") from None

    def keep(self, surface: str, entries: Sequence[str], at: str, places: Sequence[int] = ()) -> Cut:
        """Call this before removing the entries, so that a kill between the two loses nothing."""
        return self._save(Cut(max(self.numbers(), default=0) + 1, at, surface, tuple(entries), tuple(places)))

    def mark_restored(self, cut: Cut) -> Cut:
        return self._save(structs.replace(cut, restored=True))

    def _save(self, cut: Cut) -> Cut:
        self._file(cut.n).edit_data(lambda _: msgspec.json.encode(cut))
        return cut

    def _file(self, n: int) -> SurfaceFile:
        return SurfaceFile(self._home, f"{self._folder}/{n}.json")
