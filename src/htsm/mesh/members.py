"""Which machines belong to the mesh just now. One identity has one home."""

import time
from collections.abc import Callable
from pathlib import Path

from htsm.errors import HtsmError
from htsm.mesh.reports import Reports
from htsm.runtime.discovery import FoundMachine, Survey, shared_identity

_MIN_LOOK_INTERVAL = 0.5


class Members:
    def __init__(
        self,
        root: Path,
        reports: Reports,
        on_change: Callable[[FoundMachine | None, FoundMachine | None], None],
    ) -> None:
        """`on_change` takes a machine as it was and as it is; None before it joins and after it leaves."""
        self.survey = Survey(root)
        if duplicates := self.survey.duplicates():
            raise HtsmError("\n".join(duplicates), "duplicate_identity")
        self.admitted: dict[str, FoundMachine] = {}
        """The members, by the path under which the survey found each."""
        self.homes: dict[str, Path] = {}
        """Each member's home, by its identity."""
        self._paths: dict[Path, str] = {}
        self._kept_out: dict[str, None] = {}
        """The paths whose home or identity a member already has. They are reviewed after every change."""
        self._seeders: dict[str, list[str]] = {}
        self._reports = reports
        self._on_change = on_change
        self._last_look = -_MIN_LOOK_INTERVAL

    def at(self, home: Path) -> tuple[str, FoundMachine]:
        """A member's path in the survey, and what is known of it."""
        path = self._paths[home]
        return path, self.admitted[path]

    def seeder(self, id: str) -> str | None:
        """The one machine whose environment file gives it this object."""
        owners = self._seeders.get(id, ())
        return owners[0] if len(owners) == 1 else None

    def look_now(self) -> bool:
        """Look at every folder, unless that was just done. Says whether anything changed."""
        if time.monotonic() - self._last_look < _MIN_LOOK_INTERVAL:
            return False
        self.survey.refresh_all()
        self._last_look = time.monotonic()
        return self.update()

    def update(self) -> bool:
        """Act on what the survey has seen. Says whether that was anything."""
        changed = False
        while paths := self.survey.take_changes():
            changed = True
            # Review those that have gone first, or a machine that was moved would clash with its old self.
            for path in sorted(paths, key=self.survey.machines.__contains__) + list(self._kept_out):
                self._review(path)
        return changed

    def _review(self, path: str) -> None:
        old, new = self.admitted.get(path), self.survey.machines.get(path)
        self._kept_out.pop(path, None)
        problem = new.problem if new else None
        if new and (conflicting := self._conflicting_member(path, new)):
            self._kept_out[path] = None
            self.survey.refresh(conflicting)
            other = self.admitted[conflicting].home
            # A link to a member's folder is no error, and nor is a machine that has just been moved.
            clash = other != new.home and conflicting in self.survey.machines
            problem = (
                f"{shared_identity(new.id or '', other, new.home)} The second is ignored." if clash else None
            )
            new = None
        self._reports.set_problem(("member", path), problem)
        if old != new:
            if old:
                self._remove(path, old)
            if new:
                self._add(path, new)
            self._on_change(old, new)

    def _conflicting_member(self, path: str, found: FoundMachine) -> str | None:
        """The path of another member that has this home or this identity."""
        for home in (found.home, self.homes.get(found.id or "")):
            if home and self._paths.get(home, path) != path:
                return self._paths[home]
        return None

    def _add(self, path: str, found: FoundMachine) -> None:
        self.admitted[path], self._paths[found.home] = found, path
        if found.id:
            self.homes[found.id] = found.home
            for seed in found.seeds:
                self._seeders.setdefault(seed, []).append(found.id)

    def _remove(self, path: str, found: FoundMachine) -> None:
        del self.admitted[path], self._paths[found.home]
        if found.id:
            del self.homes[found.id]
            for seed in found.seeds:
                self._seeders[seed].remove(found.id)
                if not self._seeders[seed]:
                    del self._seeders[seed]
