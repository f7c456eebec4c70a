"""What merging any surface needs: putting two sides' entries in one order, and git's merge of plain text."""

import tempfile
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from htsm.continuity import git
from htsm.errors import HtsmError

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Sides(NamedTuple, Generic[T]):
    base: T
    """What the two branches last had in common."""
    ours: T
    theirs: T

    def changed_one(self) -> T:
        """Theirs if only they changed it, and otherwise ours."""
        return self.theirs if self.ours == self.base else self.ours


def counted(keys: Iterable[K]) -> list[tuple[K, int]]:
    """Each key with the number of times that it has come, which tells repeats apart."""
    seen: Counter[K] = Counter()
    return [(key, seen.update([key]) or seen[key]) for key in keys]


def merged_order(base: Iterable[K], ours: Sequence[K], theirs: Sequence[K]) -> list[K]:
    """Both sides' entries, except those that either removed. Where both added at one place, ours come first."""
    before, in_ours, in_theirs = set(base), set(ours), set(theirs)
    added: dict[K | None, list[K]] = {}
    anchor = None
    for key in theirs:
        if key in in_ours:
            anchor = key
        elif key not in before:
            added.setdefault(anchor, []).append(key)
    merged, waiting = [], added.get(None, [])
    for key in ours:
        if key in in_theirs:
            merged += [*waiting, key]
            waiting = added.get(key, [])
        elif key not in before:
            merged.append(key)
    return merged + waiting


def merged_lines(texts: Sides[str], *options: str) -> tuple[str, bool]:
    """Git's own merge, and whether it is free of conflicts."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts._asdict().items():
            Path(folder, name).write_bytes(text.encode())
        done = git.run(Path(folder), "merge-file", "-p", *options, "ours", "base", "theirs")
    if done is None or not 0 <= done.returncode < 128:
        raise HtsmError(
            "git could not merge the text. Check that git is installed and that the file is text.", "io"
        )
    return done.stdout.decode(), done.returncode == 0
