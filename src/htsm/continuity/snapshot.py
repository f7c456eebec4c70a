"""The fingerprint of a working tree: a digest of its content, with htsm's own files left out.

The fingerprint is the ID that git would give the tree if all of it were committed, so committing does not change
it, and a clone computes the same one. It is worked out from `git status`: only the files that differ from the
commit are read, and nothing is written to the repository. Outside a repository every file is read.
"""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from htsm.continuity import git

Files = dict[str, str]
"""By its path from the top: a file's mode and ID as git writes them, or "" for a file that is gone."""

_TREE, _LINK, _SUBMODULE = "040000", "120000", "160000"
_DIGITS = 16
_MOST_FOLDERS = 100
"""More than this would make a command line too long, so the whole commit is listed instead."""
_MOST_FILES, _MOST_BYTES = 20_000, 256 << 20
"""How much is read without git's help."""
_NOT_SOURCE = {".git", ".htsm", ".venv", ".tox", "node_modules", "__pycache__"}


class Snapshot(Struct, frozen=True):
    tree: str
    """The fingerprint."""
    commit: str | None = None
    files: Files = {}
    """Those that differ from the commit."""
    untracked: frozenset[str] = frozenset()


class _Unreadable(Exception):
    pass


def take(top: Path, own: Collection[str], unseen: Path | None = None) -> Snapshot | None:
    """None if the tree is too large to read without git, or will not keep still.

    `own` has the paths to leave out. `unseen` is a folder that counts although git ignores it.
    """
    for _ in range(3):
        with contextlib.suppress(_Unreadable, OSError):
            return _take(top, own, unseen)
    return None


def _take(top: Path, own: Collection[str], unseen: Path | None) -> Snapshot:
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall")
    in_git = (top / ".git").exists()
    status = git.output(top, "status", *options, "--ignore-submodules=none") if in_git else None
    if status is None:
        commit, files, untracked = None, _read_all(top, unseen or top, own, "sha1"), frozenset[str]()
        untracked = frozenset(files)
    else:
        commit, files, untracked = _differences(top, os.fsdecode(status).split("\0")[:-1], own)
        if unseen:
            more = _read_all(top, unseen, own, _algorithm(commit, files))
            files, untracked = files | more, untracked.union(more)
    entries = _listing(top, commit, [*files, *own]) if commit else {}
    committed = {path: entry for path, entry in entries.items() if not entry.startswith(_TREE)}
    files = {path: entry for path, entry in files.items() if entry != committed.get(path, "")}
    tree = _tree_id(entries, files | dict.fromkeys(own, ""), _algorithm(commit, files))
    return Snapshot(tree[:_DIGITS], commit, files, untracked)


def changed(top: Path, own: Collection[str], old: Snapshot, new: Snapshot) -> list[str] | None:
    """The files that differ between two snapshots. None if git no longer has the older one's commit."""
    before, after = {}, {}
    if old.commit != new.commit:
        empty = _object_id("tree", b"", _algorithm(old.commit or new.commit, {}))
        raw = git.output(
            top, "diff-tree", "-r", "-z", "--no-renames", old.commit or empty, new.commit or empty
        )
        if raw is None:
            return None
        words = os.fsdecode(raw).split("\0")
        for line, path in zip(words[::2], words[1::2], strict=False):
            old_mode, new_mode, old_id, new_id, _ = line[1:].split()
            before[path], after[path] = _entry(old_mode, old_id), _entry(new_mode, new_id)
    before, after = before | old.files, after | new.files
    return sorted(it for it in {*before, *after} if before.get(it) != after.get(it) and not _within(it, own))


def _within(path: str, own: Collection[str]) -> bool:
    return any(path == each or path.startswith(f"{each}/") for each in own)


def _entry(mode: str, id: str) -> str:
    return f"{mode} {id}" if mode.strip("0") else ""


def _algorithm(commit: str | None, files: Files) -> str:
    id = commit or max(files.values(), key=len, default="").partition(" ")[2]
    return "sha256" if len(id) == 64 else "sha1"


def _object_id(kind: str, data: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, f"{kind} {len(data)}\0".encode() + data, usedforsecurity=False).hexdigest()


def _differences(
    top: Path, status: list[str], own: Collection[str]
) -> tuple[str | None, Files, frozenset[str]]:
    """The commit, the files that may differ from it, and which of those are untracked."""
    commit, files, untracked = None, {}, set()
    modes: dict[str, str] = {}
    for line in status:
        if line.startswith("# branch.oid ") and "(" not in line:
            commit = line.split()[2]
        elif line[0] == "?":
            path = line[2:].removesuffix("/")
            # A worktree that is kept inside this one is another checkout, and no part of this one.
            if not _within(path, own) and not (line[-1] == "/" and (top / path / ".git").is_file()):
                modes[path] = _mode(top / path)
                untracked.add(path)
        elif line[0] in "1u":
            *words, path = line.split(" ", 8 if line[0] == "1" else 10)
            mode = words[5 if line[0] == "1" else 6]
            if _within(path, own):
                continue
            if line[0] == "1" and words[1][1] == ".":
                files[path] = _entry(words[4], words[7])
            elif mode.strip("0"):
                modes[path] = mode
            else:
                files[path] = ""
    programs = [path for path in untracked if modes[path] == "100755"]
    if programs and git.answer(top, "config", "--bool", "core.fileMode") == "false":
        modes |= dict.fromkeys(programs, "100644")
    return commit, files | _hashed(top, modes, commit), frozenset(untracked)


def _mode(path: Path) -> str:
    mode = path.lstat().st_mode
    if stat.S_ISREG(mode):
        return "100755" if mode & stat.S_IXUSR else "100644"
    return _LINK if stat.S_ISLNK(mode) else _SUBMODULE if stat.S_ISDIR(mode) else ""


def _hashed(top: Path, modes: Mapping[str, str], commit: str | None) -> Files:
    """Git reads the plain files, because it may change their line ends or filter them."""
    plain = [path for path in modes if (top / path).is_file() and not (top / path).is_symlink()]
    plain = [path for path in plain if os.access(top / path, os.R_OK)]
    names = "".join(f"{git.quoted(path)}\n" for path in plain)
    ids = git.output(top, "hash-object", "--stdin-paths", stdin=os.fsencode(names)) if plain else b""
    if ids is None:
        raise _Unreadable
    files = {path: f"{modes[path]} {id}" for path, id in zip(plain, ids.decode().split(), strict=True)}
    algorithm = _algorithm(commit, files)
    return files | {path: _read(top / path, modes[path], algorithm) for path in modes if path not in files}


def _read(path: Path, mode: str, algorithm: str) -> str:
    if mode == _SUBMODULE:
        inner = _take(path, (), None)
        if inner.commit and not inner.files:
            return f"{mode} {inner.commit}"
        data = inner.tree.encode()
    elif mode == _LINK:
        data = os.fsencode(os.readlink(path))
    elif mode and os.access(path, os.R_OK):
        data = path.read_bytes()
    else:
        return ""
    return f"{mode} {_object_id('blob', data, algorithm)}"


def _read_all(top: Path, start: Path, own: Collection[str], algorithm: str) -> Files:
    found, size = [], 0
    for path in _walk(top, start, own):
        found.append(path)
        size += (top / path).lstat().st_size
        if len(found) > _MOST_FILES or size > _MOST_BYTES:
            raise _Unreadable
    return {path: entry for path in found if (entry := _read(top / path, _mode(top / path), algorithm))}


def _walk(top: Path, start: Path, own: Collection[str]) -> Iterator[str]:
    for folder, folders, names in os.walk(start):
        prefix = "" if Path(folder) == top else f"{Path(folder).relative_to(top).as_posix()}/"
        folders[:] = [
            name
            for name in folders
            if name not in _NOT_SOURCE and prefix + name not in own and not _is_cache(Path(folder, name))
        ]
        yield from (prefix + name for name in names if prefix + name not in own)


def _is_cache(folder: Path) -> bool:
    """Cargo, pytest, mypy and many others mark their folders in this way."""
    return os.path.exists(folder / "CACHEDIR.TAG")


def _folders_above(paths: Iterable[str]) -> set[str]:
    folders = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    return folders


def _listing(top: Path, commit: str, paths: Iterable[str]) -> Files:
    """The commit's entries in every folder that leads to one of these paths."""
    folders = [f"{folder or '.'}/" for folder in _folders_above(paths)]
    which = [commit, "--", *folders] if len(folders) <= _MOST_FOLDERS else ["-r", commit]
    listing = git.output(top, "--literal-pathspecs", "ls-tree", "-z", "-t", *which)
    if listing is None:
        raise _Unreadable
    rows = (row.partition("\t") for row in os.fsdecode(listing).split("\0")[:-1])
    return {path: f"{about[:6]} {about.rpartition(' ')[2]}" for about, _, path in rows}


def _tree_id(entries: Files, files: Files, algorithm: str) -> str:
    """Hash again each folder that holds a changed file, from the deepest up, as git would."""
    folders: dict[str, Files] = {folder: {} for folder in _folders_above(files)}
    for path, entry in (entries | files).items():
        folder, _, name = path.rpartition("/")
        if entry and folder in folders and not (path in folders and entry.startswith(_TREE)):
            folders[folder][name] = entry
    id = ""
    for folder in sorted(folders, key=len, reverse=True):
        rows = sorted(
            (os.fsencode(name) + b"/" * entry.startswith(_TREE), entry)
            for name, entry in folders[folder].items()
        )
        data = b"".join(
            b"%s %s\0%s" % (entry[:6].lstrip("0").encode(), name.rstrip(b"/"), bytes.fromhex(entry[7:]))
            for name, entry in rows
        )
        id = _object_id("tree", data, algorithm)
        if folder and rows:
            parent, _, name = folder.rpartition("/")
            folders[parent][name] = f"{_TREE} {id}"
    return id


def encode(snapshot: Snapshot) -> bytes:
    # Unlike msgspec, json can write the lone surrogates of a file's name that is not UTF-8.
    return json.dumps([snapshot.tree, snapshot.commit, snapshot.files]).encode()


def decode(data: bytes) -> Snapshot:
    return Snapshot(*json.loads(data))
