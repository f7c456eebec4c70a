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


def common_orders(base: Sequence[K], ours: Sequence[K], theirs: Sequence[K]) -> Sides[tuple[K, ...]]:
    """The entries that all three have, in the order that each gives them."""
    common = set(base).intersection(ours, theirs)
    return Sides(*(tuple(key for key in side if key in common) for side in (base, ours, theirs)))


def moves_clash(base: Sequence[K], ours: Sequence[K], theirs: Sequence[K]) -> bool:
    """Whether both sides have moved entries, and not in the same way."""
    return len(set(common_orders(base, ours, theirs))) == 3


def conflict(texts: Sides[str]) -> str:
    return f"<<<<<<< ours\n{texts.ours}=======\n{texts.theirs}>>>>>>> theirs\n"


def merged_order(base: Iterable[K], ours: Sequence[K], theirs: Sequence[K]) -> list[K]:
    """Both sides' entries, except those that either removed. Where both added at one place, ours come first.

    If only they have moved entries, their order stands, and what they added comes first.
    """
    base = list(base)
    orders = common_orders(base, ours, theirs)
    if orders.ours == orders.base != orders.theirs:
        ours, theirs = theirs, ours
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
