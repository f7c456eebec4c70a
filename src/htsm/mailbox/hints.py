"""The files that the watcher saw being renamed into place, and when."""

import threading
from collections.abc import Container

_MAX_HINTS = 100_000


class Hints:
    """A file that was renamed into place is whole, so a hint about it lets it be taken without settling.

    Safe to share between threads. Losing a hint only makes its file wait.
    """

    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._lock = threading.Lock()

    def add(self, name: str, now: float) -> None:
        with self._lock:
            self._times.pop(name, None)
            if len(self._times) < _MAX_HINTS:
                self._times[name] = now

    def covers(self, name: str, changed: float) -> bool:
        """Whether there is a hint for this file. One from before its last change was about an earlier file."""
        return self._times.get(name, -1.0) >= changed

    def drop(self, name: str) -> None:
        self._times.pop(name, None)

    def copy(self) -> dict[str, float]:
        """In the order of arrival."""
        with self._lock:
            return self._times.copy()

    def prune(self, earlier: dict[str, float], listed: Container[str]) -> None:
        """Forget the files that had arrived before a listing and were not in it."""
        with self._lock:
            for name, at in earlier.items():
                if name not in listed and self._times.get(name) == at:
                    del self._times[name]
