"""The IDs that git would give to files. A large file, or a large number of them, is read only once."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path

from htsm.continuity import git
from htsm.os_compat.files import COARSE_MTIME, changed_ns, replace_file

_MANY_FILES, _MANY_BYTES = 100, 1 << 20
"""Less than this is read sooner than a cache is written."""


def object_id(kind: str, data: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, f"{kind} {len(data)}\0".encode() + data, usedforsecurity=False).hexdigest()


def file_ids(
    top: Path, files: Mapping[str, os.stat_result], by_git: bool, cache: Path | None
) -> dict[str, str]:
    """By path, for those of these plain files that can be read. Raises OSError if one goes meanwhile."""
    if len(files) < _MANY_FILES and sum(about.st_size for about in files.values()) < _MANY_BYTES:
        cache = None
    known: dict[str, str] = {}
    with contextlib.suppress(OSError, ValueError, TypeError):
        known = dict(json.loads(cache.read_bytes())) if cache else {}
    changed = {path: changed_ns(about, f"{top}/{path}") for path, about in files.items()}
    stamps = {
        path: f"{by_git:d} {about.st_ino} {about.st_size} {about.st_mtime_ns} {changed[path]} {path}"
        for path, about in files.items()
    }
    ids = {path: known[stamp] for path, stamp in stamps.items() if stamp in known}
    # A file that was written just now could be written again with no change to its stamp.
    settled_by = time.time_ns() - COARSE_MTIME * 1e9
    unread = [path for path in files if path not in ids and os.access(os.path.join(top, path), os.R_OK)]
    ids.update(zip(unread, _read(top, unread, by_git), strict=True))
    if cache and any(changed[path] < settled_by for path in unread):
        settled = {stamps[path]: id for path, id in ids.items() if changed[path] < settled_by}
        with contextlib.suppress(OSError):
            replace_file(cache, json.dumps(settled).encode())
    return ids


def _read(top: Path, paths: list[str], by_git: bool) -> list[str]:
    if not (by_git and paths):
        return [object_id("blob", (top / path).read_bytes(), "sha1") for path in paths]
    # Git may change a file's line ends, or filter it, before it takes the ID.
    names = "".join(f"{git.quoted(path)}\n" for path in paths)
    ids = git.output(top, "hash-object", "--stdin-paths", stdin=os.fsencode(names))
    if ids is None:
        raise OSError("git could not read a file")
    return ids.decode().split()
