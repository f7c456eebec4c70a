"""The handoff: the packet of the last compaction, and a stamp of what it was made from.

The stamp is in the file, not the journal, so that a fresh clone too can tell what has changed.
"""

import re

import msgspec
from msgspec import Struct, structs

from htsm.continuity.cuts import Cuts
from htsm.continuity.map import Map
from htsm.continuity.surface import Layout, SurfaceError, SurfaceFile, digest

_STAMP = re.compile(
    r"^<!-- Written by /compact; edit the other surfaces instead\. (\{.*\}) -->\n", re.MULTILINE
)


class Stamp(Struct, frozen=True, omit_defaults=True):
    at: str
    branch: str | None = None
    map: dict[str, str] = {}
    """`Map.digests` at the compaction."""
    gaps: tuple[str, ...] = ()
    """The `Map.gaps` that `/compact --force` overrode."""
    in_flight: int = 0
    """How much work was held, and how much mail awaited an answer."""
    packet: str = ""
    """The digest of the rest of the file."""

    def encoded(self) -> str:
        # A > in a branch's name could end the comment that holds this.
        return msgspec.json.encode(self).decode().replace(">", "\\u003e")

    @classmethod
    def decoded(cls, text: str) -> "Stamp":
        return msgspec.json.decode(text, type=cls)

    def changes(self, content: Map, branch: str | None) -> list[str]:
        """A warning if the git branch has changed since the stamp was made, and another if the map has."""
        warnings = []
        if branch and self.branch and branch != self.branch:
            warnings.append(
                f"The git branch has changed since the compaction, from {self.branch} to {branch}."
            )
        now = content.digests()
        if keys := [key for key in {**self.map, **now} if self.map.get(key) != now.get(key)]:
            warnings.append(f"The map has changed since the compaction: {', '.join(keys)}.")
        return warnings


class HandoffFile(SurfaceFile):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.home, layout.paths["handoff"])
        self._cuts = Cuts(layout.home)

    def stamp(self) -> Stamp | None:
        try:
            return _split(self.text())[0]
        except SurfaceError:
            # The packet is built from the other surfaces, so damage here must not stop it.
            return None

    def problems(self) -> list[str]:
        """Why the file cannot be read, if it cannot."""
        try:
            self.text()
        except SurfaceError as error:
            return [str(error)]
        return []

    def is_hand_written(self) -> bool:
        """Whether a person wrote the file, or has added to it."""
        try:
            return is_hand_written(self.text())
        except SurfaceError:
            return False

    def write(self, packet: str, stamp: Stamp) -> int | None:
        """Replace the file. If a person had edited it, give the number of the cut that keeps their text."""
        kept = None
        stamp = structs.replace(stamp, packet=digest(packet.strip().encode()))

        def change(text: str) -> str:
            nonlocal kept
            if is_hand_written(text):
                kept = self._cuts.keep("handoff", [_split(text)[1]], stamp.at).n
            return f"{packet}\n<!-- Written by /compact; edit the other surfaces instead. {stamp.encoded()} -->\n"

        self.edit(change)
        return kept


def is_hand_written(text: str) -> bool:
    stamp, rest = _split(text)
    return bool(rest.strip()) and (stamp is None or stamp.packet != digest(rest.strip().encode()))


def _split(text: str) -> tuple[Stamp | None, str]:
    if found := _STAMP.search(text):
        try:
            return Stamp.decoded(found[1]), text[: found.start()] + text[found.end() :]
        except msgspec.DecodeError:
            pass
    return None, text
