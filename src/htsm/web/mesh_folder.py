"""The machines under a folder: opened on demand, a few at a time, and summed up for the graph."""

import contextlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from htsm.api.machine import Machine
from htsm.errors import HtsmError
from htsm.runtime.discovery import FoundMachine, Stamp, Survey, is_recent, is_routed, stamp
from htsm.runtime.home import journal_file

MOST_OPEN = 16
_SUMMARY_SECONDS = 0.5
"""Seconds that one request spends on summaries. A large mesh fills in over several."""
_PEERS = 100_000

_Key = tuple[Path, int]
"""A home and its journal's inode: a machine that was removed and made again must be opened again."""


class _Summary(Struct):
    stamps: tuple[Stamp, ...] = ()
    """Of the journal and rejected/ when this was read. Empty if they may fail to show a change."""
    read: float = 0.0
    status: dict[str, Any] | None = None
    received: dict[str, int] = {}
    problem: str | None = None


def _stamps(home: Path) -> tuple[Stamp, ...]:
    journal = journal_file(home)
    log = stamp(f"{journal}-wal")
    # Merely opening a journal makes an empty log.
    return stamp(str(journal)), log if log and log[2] else None, stamp(str(home / "rejected"))


class MeshFolder:
    """It takes no mail and fires no timers: that is for `htsm mesh`, which may run meanwhile."""

    def __init__(self, survey: Survey, prepare: Callable[[Machine], None]) -> None:
        self._survey = survey
        self.home = survey.root
        self._prepare = prepare
        self._found = self._by_folder()
        self._summaries: dict[str, _Summary] = {}
        self._surveying = threading.Lock()
        self._open: dict[_Key, Machine] = {}
        self._users: Counter[_Key] = Counter()
        self._opening = threading.Lock()

    def _by_folder(self) -> dict[str, FoundMachine]:
        """The machines by their folders, which they have even before they have an identity."""
        root = self._survey.root
        named = {found.home: (path, found) for path, found in sorted(self._survey.machines.items())}
        return {Path(os.path.relpath(path, root)).as_posix(): found for path, found in named.values()}

    def _refresh_survey(self) -> None:
        self._survey.refresh_all()
        if self._survey.take_changes():
            self._found = self._by_folder()

    @contextlib.contextmanager
    def machine(self, folder: str) -> Iterator[Machine]:
        if folder not in self._found:
            with self._surveying:
                self._refresh_survey()
        if (found := self._found.get(folder)) is None:
            raise HtsmError("The mesh has no such machine. Choose one from its list.", "no_machine")
        with self._using(found.home) as machine:
            yield machine

    @contextlib.contextmanager
    def _using(self, home: Path) -> Iterator[Machine]:
        # Opening a machine that has never run would create it, with a shorter identity than a mesh gives.
        if (journal := stamp(str(journal_file(home)))) is None:
            raise HtsmError("It has not run yet. htsm mesh starts it.", "no_machine")
        key = (home, journal[0])
        with self._opening:
            machine = self._open.pop(key, None)
            if machine is None:
                machine = Machine.open(home, journal="")
                self._prepare(machine)
            self._open[key] = machine
            self._users[key] += 1
            idle = [other for other in self._open if not self._users[other]]
            for other in idle[: max(0, len(self._open) - MOST_OPEN)]:
                self._open.pop(other).close()
        try:
            yield machine
        finally:
            with self._opening:
                self._users -= Counter([key])

    def _summarise(self, home: Path) -> _Summary:
        stamps = _stamps(home)
        summary = _Summary(() if any(map(is_recent, stamps)) else stamps, time.monotonic())
        try:
            with self._using(home) as machine:
                status, peers = machine.status(), machine.peers(limit=_PEERS).peers
        except HtsmError as error:
            summary.problem = str(error)
        else:
            summary.status, summary.problem = status.machine, None if status.ok else status.text
            if status.machine and status.machine["running"]:
                summary.stamps = ()  # If the process that runs a write dies, no file changes.
            summary.received = {peer.id: peer.received for peer in peers if peer.received}
        return summary

    def overview(self) -> dict[str, Any]:
        """Each machine's /status, and the mail between machines by their /peers."""
        with self._surveying:
            self._refresh_survey()
            found, until = self._found, time.monotonic() + _SUMMARY_SECONDS
            summaries = self._summaries = {name: self._summaries.get(name, _Summary()) for name in found}
            for name in sorted(found, key=lambda name: summaries[name].read):
                if time.monotonic() < until and summaries[name].stamps != _stamps(found[name].home):
                    summaries[name] = self._summarise(found[name].home)
            warnings = self._survey.duplicates()
        folders = {each.id: name for name, each in found.items()}
        mail: Counter[tuple[str | None, str]] = Counter()
        for name, summary in summaries.items():
            for sender, count in summary.received.items():
                mail[folders.get(sender), name] += count
        machines = [
            {"folder": name, "id": each.id, "status": summaries[name].status,
             "problem": each.problem or summaries[name].problem}
            for name, each in found.items()
        ]  # fmt: skip
        edges = [{"from": source, "to": to, "count": count} for (source, to), count in mail.items()]
        return {
            "name": self.home.name, "machines": machines, "mail": edges, "warnings": warnings,
            "routing": is_routed(self.home),
        }  # fmt: skip

    def close(self) -> None:
        with self._opening:
            while self._open:
                self._open.popitem()[1].close()
