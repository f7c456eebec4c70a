"""Waking a machine when mail may have arrived. Only the listing that follows says whether any has.

A folder is watched through the system's events where they can be set up, and polled where not. Events can
also go missing silently, as on a mount that is written from outside. So a folder with events is still checked
every CHECK seconds, and is polled too once it has mail for which no event came.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from htsm.mailbox.names import is_mail
from htsm.os_compat.events import Events, open_events
from htsm.os_compat.files import COARSE_MTIME
from htsm.os_compat.volumes import is_shared

POLL = 0.25
CHECK = 2.0

# Intervals stretch with the number of folders, so that a quiet process stays nearly idle.
_POLLS_A_SECOND = 1000
_CHECKS_A_SECOND = 200


@dataclass(slots=True)
class _Watch:
    on_event: Callable[[str | None], None]
    has_events: bool = False
    """Whether the system's events are set up for it and can be relied on."""
    had_event: bool = False
    """Whether any event has come since the last check."""
    identity: tuple[int, int] | None = None
    """The folder's device and inode, which change if it is replaced."""
    modified: int = 0
    recent_until: float | None = None
    mail: frozenset[str] = frozenset()


class Watcher:
    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._polled: dict[str, _Watch] = {}
        self._events: Events | None = None
        self._lock = threading.RLock()
        self._wake = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="htsm-watcher", daemon=True)
        self._thread.start()

    def watch(self, folder: Path, on_event: Callable[[str | None], None]) -> None:
        """Call `on_event`, on any thread, with the name of a file renamed into place, else with None.

        It must return quickly and not call the watcher. The folder need not exist yet. Scan after this
        returns: what is there already may not be announced.
        """
        path, watch = os.path.abspath(folder), _Watch(on_event)
        with self._lock:
            if not self._closed:
                self._watches[path] = watch
                self._check(path, watch)

    def unwatch(self, folder: Path) -> None:
        path = os.path.abspath(folder)
        with self._lock:
            self._polled.pop(path, None)
            if self._watches.pop(path, None) and self._events:
                self._events.remove(path)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._watches.clear()
            events, self._events = self._events, None
        self._wake.set()
        if events:
            events.close()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _on_file(self, path: str, name: str | None, renamed: bool) -> None:
        # Our own claims have dot-names, so they wake nobody.
        if (name is None or is_mail(name)) and (watch := self._watches.get(path)):
            watch.had_event = True
            _notify(watch, name if renamed else None)

    def _on_lost(self, path: str) -> None:
        if watch := self._watches.get(path):
            watch.identity = None
            self._start_polling(path, watch)
            _notify(watch, None)

    def _start_polling(self, path: str, watch: _Watch) -> None:
        first = not self._polled
        self._polled[path] = watch
        if first:
            self._wake.set()

    def _run(self) -> None:
        checked = time.monotonic()
        while not self._closed:
            due = checked + max(CHECK, len(self._watches) / _CHECKS_A_SECOND)
            pause = due - time.monotonic()
            if self._polled:
                pause = min(pause, max(POLL, len(self._polled) / _POLLS_A_SECOND))
            self._wake.wait(pause)
            self._wake.clear()
            watches = self._polled
            if time.monotonic() >= due:
                watches, checked = self._watches, time.monotonic()
            for path, watch in watches.copy().items():
                with self._lock:
                    if self._watches.get(path) is not watch:
                        self._polled.pop(path, None)
                        continue
                    news = self._check(path, watch)
                if news:
                    _notify(watch, None)

    def _check(self, path: str, watch: _Watch) -> bool:
        """Subscribe to a folder that is new or replaced. Says whether it has changed lately and holds mail."""
        try:
            stat = os.stat(path)
            new = watch.identity != (stat.st_dev, stat.st_ino)
            if new:
                watch.identity = stat.st_dev, stat.st_ino
                self._subscribe(path, watch)
            had_event, watch.had_event = watch.had_event, False
            now = time.monotonic()
            if new or stat.st_mtime_ns != watch.modified:
                watch.modified, watch.recent_until = stat.st_mtime_ns, now + COARSE_MTIME
            elif watch.recent_until is None:
                return False
            elif now > watch.recent_until:
                watch.recent_until = None
            mail = frozenset(filter(is_mail, os.listdir(path)))
        except OSError:
            watch.identity = None
            self._start_polling(path, watch)
            return False
        arrived, watch.mail = not mail <= watch.mail, mail
        if arrived and not (new or had_event or watch.had_event):
            self._start_polling(path, watch)
        elif had_event and watch.has_events:
            self._polled.pop(path, None)
        # Report any mail, not only new names: a name that we saw last time may be a new file by now.
        return bool(mail)

    def _subscribe(self, path: str, watch: _Watch) -> None:
        watch.has_events = False
        with contextlib.suppress(OSError, RuntimeError):
            self._events = self._events or open_events(self._on_file, self._on_lost)
            self._events.add(path)
            watch.has_events = not is_shared(path)
        if watch.has_events:
            self._polled.pop(path, None)
        else:
            self._start_polling(path, watch)


def _notify(watch: _Watch, name: str | None) -> None:
    try:
        watch.on_event(name)
    except Exception:
        # One machine's failure must not end the thread that wakes the others.
        sys.excepthook(*sys.exc_info())
