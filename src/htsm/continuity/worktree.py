"""The code that an agent is working on, and what has changed in it since some earlier moment."""

import contextlib
import json
import os
import re
from functools import cached_property
from pathlib import Path

from htsm.continuity import git, snapshot
from htsm.continuity.snapshot import Snapshot
from htsm.continuity.surface import Layout
from htsm.os_compat.files import replace_file
from htsm.text import storable

_KEPT_BYTES, _BLOCK = 16 << 20, 32 << 10
"""Each snapshot counts as a block at least, which bounds their number too."""
_ID = re.compile(r"[0-9a-f]{7,64}")


class WorkTree:
    """The checkout that holds the home, or the other worktree of that repository in which `visited` lies."""

    def __init__(self, layout: Layout, visited: Path | None = None) -> None:
        self.home = home = layout.home.resolve()
        self.top = first = git.root(home)
        with contextlib.suppress(OSError, ValueError):  # The folder may be gone.
            self.top = git.worktree_around(visited, first) if visited else first
        self._inside = home.relative_to(first)
        self.folder = self.top / self._inside
        """The home, or its counterpart in the other worktree."""
        self.in_git = (self.top / ".git").exists()
        self._own = [self.path_of(name) for name in layout.own_files()]
        self._mail = [self.path_of(name) for name in layout.mail_folders()]
        self.checks = layout.config.checks
        self._store = layout.home / ".htsm/trees"
        self._changes: dict[tuple[str | None, str | None], list[str] | None] = {}

    def path_of(self, name: str) -> str:
        """A path from the home, as one from the top."""
        return (self._inside / name).as_posix()

    @cached_property
    def now(self) -> Snapshot | None:
        """The content when it was first asked for."""
        return self.look()

    def look(self) -> Snapshot | None:
        ignored = self.folder != self.top and git.is_ignored(self.top, self._inside.as_posix())
        unseen = self.folder if ignored else None
        return snapshot.take(self.top, self._own, unseen, self._store / "file-ids", self._mail)

    def keep(self, seen: Snapshot) -> None:
        """Remember which files lay behind a fingerprint, to name those that change. Nothing else needs them."""
        if not seen.files:
            return
        with contextlib.suppress(OSError):
            if (self._store / seen.tree).exists():
                os.utime(self._store / seen.tree)
                return
            replace_file(self._store / seen.tree, snapshot.encode(seen))
            kept = {path: path.stat() for path in self._store.iterdir() if _ID.fullmatch(path.name)}
            room = _KEPT_BYTES
            for path in sorted(kept, key=lambda path: -kept[path].st_mtime)[1:]:
                room -= max(kept[path].st_size, _BLOCK)
                if room < 0:
                    path.unlink()

    def changed_since(self, tree: str | None, commit: str | None, dirty: bool) -> list[str] | None:
        """The files that differ from an earlier content. None if they cannot be named."""
        if self.now and tree == self.now.tree:
            return []
        if (tree, commit) not in self._changes:
            old = Snapshot("", commit) if commit and _ID.fullmatch(commit) and not dirty else None
            if old is None and tree and _ID.fullmatch(tree):
                with contextlib.suppress(OSError, ValueError, TypeError):
                    old = snapshot.decode((self._store / tree).read_bytes())
            files = self.between(old, self.now) if old and self.now else None
            # The fingerprints differ, so an empty list would be false.
            self._changes[tree, commit] = (
                None if files is None or (tree and not files) else [*map(storable, files)]
            )
        return self._changes[tree, commit]

    def between(self, old: Snapshot, new: Snapshot) -> list[str] | None:
        return snapshot.changed(self.top, self._own, old, new)

    def commits_since(self, commit: str, limit: int) -> list[str]:
        """The latest first, without those that touch only htsm's own files."""
        if self.now is None or self.now.commit == commit:
            return []
        others = (f":(exclude,literal){path}" for path in self._own)
        options = (f"-{limit}", "--no-show-signature", "--format=%h %s")
        return (
            git.answer(self.top, "log", *options, f"{commit}..HEAD", "--", ".", *others) or ""
        ).splitlines()

    def after_check(self, check: str, before: Snapshot) -> tuple[Snapshot, list[str]]:
        """The content that a check which has just ended vouches for, and the files that it is taken to have made.

        That is the content from before it ran, apart from the check's own reports. A new file may be someone
        else's source, so it counts as a report only if it is in a cache, or if it appeared during an earlier
        run and has been written again during each run since.
        """
        after, file = self.look(), self._store / "written-by-checks"
        differing = self.between(before, after) if after else None
        if after is None or differing is None:
            return before, []
        written: dict[str, list[str]] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            written = dict(json.loads(file.read_bytes()))
        earlier, untracked = written.get(check, []), after.untracked.intersection(differing)
        made = {path for path in untracked if path in earlier or snapshot.is_in_cache(path)}
        if (suspects := sorted(made | (untracked - before.untracked))) != earlier:
            with contextlib.suppress(OSError):
                replace_file(file, json.dumps(written | {check: suspects}).encode())
        return (after, [*map(storable, differing)]) if made.issuperset(differing) else (before, [])
