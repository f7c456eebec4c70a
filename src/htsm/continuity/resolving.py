"""Merging again the surfaces that git has merged as plain text."""

import re

from htsm.continuity import git
from htsm.continuity.git_setup import UNITED
from htsm.continuity.merging import merge
from htsm.continuity.surface import Layout, SurfaceError, SurfaceFile
from htsm.continuity.three_way import Sides, merged_lines
from htsm.os_compat.files import replace_file

COPIES = ".htsm/before-merge"
_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n(?P<base>.*?))?^={7}\r?\n(?P<theirs>.*?)^>{7}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)


def resolve(layout: Layout) -> dict[str, bool]:
    """Says of each surface that it has merged again whether it is now free of conflicts."""
    resolved = {}
    for surface, name in layout.paths.items():
        file = SurfaceFile(layout.home, name)
        data = file.data()
        if _CONFLICT.search(data):
            merged, clean = merge(layout, surface, _conflicting(layout, name, data))
        elif surface in UNITED and (versions := _united(layout, name, data)):
            merged, clean = merge(layout, surface, versions)
            if _lines(merged) == _lines(data):
                continue
        else:
            continue
        try:
            replace_file(layout.home / COPIES / name, data)
        except OSError as error:
            raise SurfaceError(f"Cannot keep a copy of {name}: {error.strerror}.") from error

        def swap(_: bytes, merged: bytes = merged) -> bytes:
            return merged

        file.edit_data(swap)
        resolved[name] = clean
    return resolved


def _conflicting(layout: Layout, name: str, data: bytes) -> Sides[bytes]:
    """From git's index, unless the markers have been committed or the file has been edited. Then from the markers."""
    marked = Sides(*(_CONFLICT.sub(rb"\g<%s>" % side.encode(), data) for side in Sides._fields))
    base, ours, theirs = (_stored(layout, f":{stage}", name) for stage in (1, 2, 3))
    if ours is None or theirs is None:
        return marked
    indexed = Sides(base or b"", ours, theirs)
    is_edited = any(
        _lines(side) != _by_git(indexed, option)
        for side, option in ((marked.ours, "--ours"), (marked.theirs, "--theirs"))
    )
    return marked._replace(base=indexed.base) if is_edited else indexed


def _united(layout: Layout, name: str, data: bytes) -> Sides[bytes] | None:
    """The versions of a list whose lines git has united in the merge that is under way, unless it is edited since."""
    fork = git.answer(layout.home, "merge-base", "HEAD", "MERGE_HEAD")
    if not fork:
        return None
    versions = Sides(*(_stored(layout, commit, name) or b"" for commit in (fork, "HEAD", "MERGE_HEAD")))
    return versions if len(set(versions)) == 3 and _lines(data) == _by_git(versions, "--union") else None


def _stored(layout: Layout, where: str, name: str) -> bytes | None:
    return git.output(layout.home, "cat-file", "blob", f"{where}:./{name}")


def _by_git(versions: Sides[bytes], option: str) -> set[bytes]:
    # Latin-1 gives back any bytes as they were.
    texts = Sides(*(data.replace(b"\0", b"").decode("latin-1") for data in versions))
    return _lines(merged_lines(texts, option)[0].encode("latin-1"))


def _lines(data: bytes) -> set[bytes]:
    return set(filter(bytes.strip, data.splitlines()))
