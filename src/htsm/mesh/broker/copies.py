"""This host's copies of the mail that the broker holds for others, in case the broker loses its store."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from htsm.mesh.broker.streams import MailState

FOLDER = "posted"
_NAME = re.compile(r"(\w+)\.([\w-]+)\.([0-9]+)\.md")


class Copies:
    """A file for each message: `STORE.HOST.POSITION.md`, by the stream that took it and its place there.

    They are not synced, since they matter only if the broker fails too.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder / FOLDER
        self._positions: dict[tuple[str, str], deque[int]] = {}
        self._folder.mkdir(parents=True, exist_ok=True)
        found = filter(None, map(_NAME.fullmatch, os.listdir(self._folder)))
        for store, host, position in sorted((name[1], name[2], int(name[3])) for name in found):
            self._positions.setdefault((store, host), deque()).append(position)

    def __bool__(self) -> bool:
        return bool(self._positions)

    def _path(self, store: str, host: str, position: int) -> Path:
        return self._folder / f"{store}.{host}.{position}.md"

    def keep(self, store: str, host: str, position: int, data: bytes) -> None:
        self._path(store, host, position).write_bytes(data)
        self._positions.setdefault((store, host), deque()).append(position)

    def has_reached(self, store: str, host: str, position: int) -> bool:
        """Whether an earlier message had this position or a later one, which shows that the stream went back."""
        positions = self._positions.get((store, host))
        return bool(positions and positions[-1] >= position)

    def lost(self, state: MailState) -> Iterator[Path]:
        """The copies of what the stream no longer knows of, oldest first."""
        for (store, host), positions in self._positions.items():
            if store != state.store or positions[-1] > state.last:
                beyond = state.last if store == state.store else 0
                yield from (self._path(store, host, position) for position in positions if position > beyond)

    def settle(self, state: MailState) -> None:
        """Remove the copies that are `lost`, and those of mail that its host has taken."""
        for (store, host), positions in list(self._positions.items()):
            gone = []
            while positions and (store != state.store or positions[-1] > state.last):
                gone.append(positions.pop())
            # A host takes its mail in order, so what still waits is the newest.
            while len(positions) > state.waiting.get(host, 0):
                gone.append(positions.popleft())
            for position in gone:
                with contextlib.suppress(FileNotFoundError):
                    self._path(store, host, position).unlink()
            if not positions:
                del self._positions[store, host]
