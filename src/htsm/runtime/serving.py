"""Ticking for as long as a machine runs, woken by the watcher."""

import threading
from collections.abc import Callable

from htsm.runtime.runtime import Runtime
from htsm.runtime.tick import Tick

_POLL = 1.0
"""Other processes add timers and effects, and edit the environment, without touching the inbox."""
_PACE = 0.025
"""While requests keep coming, they share one tick in this time. One each would slow them all."""


class ServeLoop:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._wake = threading.Event()
        self._stopping = self._has_stepped = self._is_pacing = False
        self._ended = threading.Event()
        self._thread: threading.Thread | None = None

    def run(self, on_tick: Callable[[Tick], None] | None = None) -> None:
        """Tick until `stop`. `on_tick` is called after each tick, outside the lock."""
        from htsm.mailbox.watcher import Watcher

        runtime, watcher = self._runtime, Watcher()
        self._ended.clear()
        self._thread = threading.current_thread()
        try:
            watcher.watch(runtime.home.folder / "inbox", self._heard)
            runtime.on_step = self._stepped
            while True:
                self._wake.clear()
                if self._stopping:
                    break
                self._is_pacing, self._has_stepped = self._has_stepped, False
                tick = runtime.tick()
                if on_tick:
                    on_tick(tick)
                if not tick.busy:
                    longest = _PACE if self._is_pacing else _POLL
                    self._wake.wait(longest if tick.wait is None else min(tick.wait, longest))
        finally:
            runtime.on_step = None
            watcher.close()
            self._stopping, self._thread = False, None
            self._ended.set()

    def _stepped(self) -> None:
        self._has_stepped = True
        if not self._is_pacing:
            self._wake.set()

    def _heard(self, renamed: str | None) -> None:
        if renamed:
            self._runtime.inbox.renamed(renamed)
        self._wake.set()

    def stop(self, wait: bool = False) -> None:
        self._stopping = True
        self._wake.set()
        if wait and self._thread not in (None, threading.current_thread()):
            self._ended.wait()
