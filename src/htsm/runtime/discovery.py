"""Finding the machines under a folder, and noticing those that come and go. No journal is opened."""

import contextlib
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from htsm.environment.definition import FILE_NAMES, Environment
from htsm.environment.loading import load_environment
from htsm.errors import HtsmError
from htsm.journal.journal import FILE, FOLDER
from htsm.os_compat.files import COARSE_MTIME
from htsm.os_compat.locks import FileLock
from htsm.runtime.home import FORK_FILE, Home
from htsm.runtime.settings import IDENTITY_FILE, EnvironmentFile
from htsm.wire.ids import is_address

MESH_FOLDER = ".htsm-mesh"
"""In the root of a mesh: its lock, and the mail in transit."""
MESH_LOCK = Path(MESH_FOLDER, "lock")
_NOT_ENTERED = {"inbox", "outbox", "rejected", "node_modules", "site-packages", "__pycache__"}

Stamp = tuple[int, ...] | None


class FoundMachine(Struct, frozen=True):
    home: Path
    id: str | None
    """None for a machine that has never run and whose environment file has no `id`."""
    outbox: Path
    seeds: frozenset[str] = frozenset()
    """The objects that its environment file gives it."""
    problem: str | None = None
    """Why its environment file cannot be read."""


@dataclass(slots=True)
class _Folder:
    entered: bool
    stamps: tuple[Stamp, ...] = ()
    recent: bool = False
    children: set[str] = field(default_factory=set)
    environment: Stamp = None


def stamp(path: str) -> Stamp:
    """What changes when a file or folder does. None if it cannot be seen."""
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def environment_stamp(home: str) -> Stamp:
    """The same for a home's environment file, under any of its names."""
    stamps = (stamp(f"{home}/{name}") for name in FILE_NAMES)
    return tuple(part for at, found in enumerate(stamps) if found for part in (*found, at)) or None


def is_recent(found: Stamp) -> bool:
    """Whether a further change could leave this stamp as it is."""
    return found is not None and abs(time.time() - found[1] / 1e9) < COARSE_MTIME


def is_routed(folder: Path) -> bool:
    """Whether a mesh is running on this folder, or on one above it. The look takes its lock for a moment."""
    for root in (folder, *folder.parents):
        path = root / MESH_LOCK
        with contextlib.suppress(OSError), contextlib.closing(FileLock(path)) as lock:
            if path.exists():
                if not lock.acquire_within(0.02):
                    return True
                lock.release()
    return False


def shared_identity(id: str, first: Path, second: Path) -> str:
    return (
        f"Two machines have the identity {id}: {first} and {second}. Move one away, or give it another "
        f'"id" in its environment file and remove its {FOLDER} folder.'
    )


class Survey:
    """The machines under a folder, itself included.

    Hidden folders and forks are left out. A link counts if it leads straight to a machine.
    """

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise HtsmError(f"{root} is not a folder. Name the folder that holds the machines.", "bad_home")
        self.root = root.resolve()
        self.machines: dict[str, FoundMachine] = {}
        """By the path under which each was found."""
        self._folders = {str(self.root): _Folder(entered=True)}
        self._changed: dict[str, None] = {}
        self.refresh(str(self.root))

    def found(self) -> list[FoundMachine]:
        """Each machine once, in the order of their folders."""
        return sorted({found.home: found for found in self.machines.values()}.values(), key=lambda f: f.home)

    def duplicates(self) -> list[str]:
        """An error's text for each machine that has the identity of another."""
        first: dict[str, Path] = {}
        return [
            shared_identity(found.id, first[found.id], found.home)
            for found in self.found()
            if found.id and first.setdefault(found.id, found.home) != found.home
        ]

    def plain_folders(self) -> list[str]:
        """The folders that are not machines, where most new ones turn up."""
        return list(self._folders.keys() - self.machines.keys())

    def take_changes(self) -> list[str]:
        """The paths in `machines` that were added, changed or removed since the last call."""
        changed, self._changed = self._changed, {}
        return list(changed)

    def refresh_all(self) -> None:
        for path in list(self._folders):
            self.refresh(path)

    def refresh(self, path: str) -> None:
        """Look again at one folder, and at those that are new in it. If nothing changed, that is five stats."""
        waiting = [path]
        while waiting:
            waiting += self._look(waiting.pop())

    def _look(self, path: str) -> list[str]:
        folder = self._folders.get(path)
        if folder is None:
            return []
        stamps = (stamp(path), environment_stamp(path), stamp(f"{path}/{FOLDER}/{IDENTITY_FILE}"))
        if stamps == folder.stamps and not folder.recent:
            return []
        folder.stamps = stamps
        folder.recent = is_recent(stamps[0])
        is_machine = stamps[1] is not None or os.path.exists(f"{path}/{FOLDER}/{FILE}")
        is_fork = is_machine and os.path.exists(f"{path}/{FOLDER}/{FORK_FILE}")
        self._note(path, self._read(path, folder) if is_machine and not is_fork else None)
        children = _subfolders(path) if folder.entered and not is_fork else {}
        for gone in folder.children - children.keys():
            self._forget(gone)
        new = sorted(children.keys() - folder.children, reverse=True)
        folder.children = set(children)
        self._folders.update({child: _Folder(children[child]) for child in new})
        return new

    def _read(self, path: str, folder: _Folder) -> FoundMachine:
        known, stored = self.machines.get(path), _stored_identity(path)
        seen, folder.environment = folder.environment, folder.stamps[1]
        if known and stored and seen == folder.environment:
            return FoundMachine(known.home, stored, known.outbox, known.seeds, known.problem)
        real = Path(os.path.realpath(path))
        home = Home(real)
        environment, problem = None, None
        try:
            if (data := EnvironmentFile(home).read()).strip():
                environment = load_environment(data, str(home.environment))
        except HtsmError as error:
            problem = str(error)
        if environment is None and known:
            # As in a running machine, the last good environment stays in force.
            return FoundMachine(real, stored or known.id, known.outbox, known.seeds, problem)
        environment = environment or Environment()
        outbox = home.path(environment.config.outbox)
        return FoundMachine(real, stored or environment.id, outbox, frozenset(environment.inventory), problem)

    def _note(self, path: str, found: FoundMachine | None) -> None:
        if found != self.machines.get(path):
            self._changed[path] = None
            if found:
                self.machines[path] = found
            else:
                del self.machines[path]

    def _forget(self, path: str) -> None:
        waiting = [path]
        while waiting:
            path = waiting.pop()
            self._note(path, None)
            waiting += self._folders.pop(path).children


def _stored_identity(path: str) -> str | None:
    try:
        id = Path(path, FOLDER, IDENTITY_FILE).read_text(encoding="utf-8").strip()
    except (OSError, UnicodeError):
        return None
    return id if is_address(id) else None


def _subfolders(path: str) -> dict[str, bool]:
    """Each subfolder that may be or hold a machine, and whether to look inside it for more."""
    found = {}
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.name[0] != "." and os.path.isdir(entry):
                    if entry.name not in _NOT_ENTERED:
                        found[entry.path] = not entry.is_symlink()
                    elif environment_stamp(entry.path):
                        found[entry.path] = False
    except OSError:
        return {}
    return found
