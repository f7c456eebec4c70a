"""The fingerprint of a working tree: a digest of its content, with htsm's own files left out.

The fingerprint is the ID that git would give the tree if all of it were committed, so committing does not change
it, and a clone computes the same one. It is worked out from `git status`: only the files that differ from the
commit are read, and nothing is written to the repository. Outside a repository every file is read.
"""

import contextlib
import json
import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from htsm.continuity import git
from htsm.continuity.file_ids import file_ids, object_id

Files = dict[str, str]
"""By its path from the top: a file's mode and ID as git writes them, or "" for a file that is gone."""
_Modes = dict[str, str | None]
"""By a file's path: its mode as git has it, or None if it is untracked."""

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


def take(
    top: Path,
    own: Collection[str],
    unseen: Path | None = None,
    cache: Path | None = None,
    mail: Collection[str] = (),
) -> Snapshot | None:
    """None if the tree is too large to read without git, or will not keep still.

    `own` has the paths to leave out. `unseen` is a folder that counts although git ignores it. The folders
    in `mail` are left out too, unless git tracks files in them.
    """
    for _ in range(3):
        with contextlib.suppress(OSError):
            return _take(top, own, unseen, cache, mail)
    return None


def _take(
    top: Path, own: Collection[str], unseen: Path | None, cache: Path | None, mail: Collection[str] = ()
) -> Snapshot:
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall")
    in_git = (top / ".git").exists()
    status = git.output(top, "status", *options, "--ignore-submodules=none") if in_git else None
    commit, files, modes = _differences(top, os.fsdecode(status or b"").split("\0")[:-1], own)
    if present := [it for it in mail if any(path.startswith(f"{it}/") for path in modes)]:
        letters = _inside({*present} - {*git.holding_tracked_files(top, present)})
        modes = {path: mode for path, mode in modes.items() if mode or not path.startswith(letters)}
    if status is None or unseen:
        modes |= dict.fromkeys(_walk(top, unseen or top, [*own, *mail]))
    files |= _read(top, modes, commit, status is not None, cache)
    entries = _listing(top, commit, [*files, *own]) if commit else {}
    committed = {path: entry for path, entry in entries.items() if not entry.startswith(_TREE)}
    files = {path: entry for path, entry in files.items() if entry != committed.get(path, "")}
    tree = _tree_id(entries, files | dict.fromkeys(own, ""), _algorithm(commit, files))
    return Snapshot(tree[:_DIGITS], commit, files, frozenset(path for path in modes if modes[path] is None))


def changed(top: Path, own: Collection[str], old: Snapshot, new: Snapshot) -> list[str] | None:
    """The files that differ between two snapshots. None if git no longer has the older one's commit."""
    before, after = {}, {}
    if old.commit != new.commit:
        empty = object_id("tree", b"", _algorithm(old.commit or new.commit, {}))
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
    differing, left_out = (it for it in {*before, *after} if before.get(it) != after.get(it)), _inside(own)
    return sorted(path for path in differing if not f"{path}/".startswith(left_out))


def _inside(own: Collection[str]) -> tuple[str, ...]:
    """How a path begins, once a slash is added to it, if it is one of these or lies in one."""
    return tuple(f"{path}/" for path in own)


def _entry(mode: str, id: str) -> str:
    return f"{mode} {id}" if mode.strip("0") else ""


def _algorithm(commit: str | None, files: Files) -> str:
    id = commit or max(files.values(), key=len, default="").partition(" ")[2]
    return "sha256" if len(id) == 64 else "sha1"


def _differences(top: Path, status: list[str], own: Collection[str]) -> tuple[str | None, Files, _Modes]:
    """The commit, the changed files whose content git knows, and those that must be read."""
    commit, files, left_out = None, {}, _inside(own)
    modes: _Modes = {}
    for line in status:
        if line.startswith("# branch.oid ") and "(" not in line:
            commit = line.split()[2]
        elif line[0] == "?" and not f"{line[2:]}/".startswith(left_out):
            # A worktree that is kept inside this one is another checkout, and no part of this one.
            if not (line[-1] == "/" and (top / line[2:] / ".git").is_file()):
                modes[line[2:].removesuffix("/")] = None
        elif line[0] in "1u":
            *words, path = line.split(" ", 8 if line[0] == "1" else 10)
            mode = words[5 if line[0] == "1" else 6]
            if f"{path}/".startswith(left_out):
                continue
            if line[0] == "1" and words[1][1] == ".":
                files[path] = _entry(words[4], words[7])
            elif mode.strip("0"):
                modes[path] = mode
            else:
                files[path] = ""
    return commit, files, modes


def _read(top: Path, modes: _Modes, commit: str | None, by_git: bool, cache: Path | None) -> Files:
    found = {path: os.lstat(f"{top}/{path}") for path in modes}
    plain = {path: about for path, about in found.items() if stat.S_ISREG(about.st_mode)}
    programs = {path for path, about in plain.items() if not modes[path] and about.st_mode & stat.S_IXUSR}
    if programs and by_git and git.answer(top, "config", "--bool", "core.fileMode") == "false":
        programs.clear()
    files = dict.fromkeys(modes, "") | {
        path: f"{modes[path] or ('100755' if path in programs else '100644')} {id}"
        for path, id in file_ids(top, plain, by_git, cache).items()
    }
    algorithm = _algorithm(commit, files)
    for path in found.keys() - plain.keys():
        if stat.S_ISLNK(found[path].st_mode):
            files[path] = f"{_LINK} {object_id('blob', os.fsencode(os.readlink(top / path)), algorithm)}"
        elif stat.S_ISDIR(found[path].st_mode):
            inner = _take(top / path, (), None, None)
            is_clean = inner.commit and not inner.files
            files[path] = (
                f"{_SUBMODULE} {inner.commit if is_clean else object_id('blob', inner.tree.encode(), algorithm)}"
            )
    return files


def _walk(top: Path, start: Path, own: Collection[str]) -> list[str]:
    found: list[str] = []
    size = 0
    for folder, folders, names in os.walk(start):
        prefix = "" if Path(folder) == top else f"{Path(folder).relative_to(top).as_posix()}/"
        folders[:] = [
            name
            for name in folders
            if name not in _NOT_SOURCE and prefix + name not in own and not _is_cache(Path(folder, name))
        ]
        names = [name for name in names if prefix + name not in own]
        found += [prefix + name for name in names]
        size += sum(os.lstat(os.path.join(folder, name)).st_size for name in names)
        if len(found) > _MOST_FILES or size > _MOST_BYTES:
            raise OSError("there is too much to read without git")
    return found


def is_in_cache(path: str) -> bool:
    return not _NOT_SOURCE.isdisjoint(path.split("/")[:-1])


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
        raise OSError("git could not list the commit")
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
        id = object_id("tree", data, algorithm)
        if folder and rows:
            parent, _, name = folder.rpartition("/")
            folders[parent][name] = f"{_TREE} {id}"
    return id


def encode(snapshot: Snapshot) -> bytes:
    # Unlike msgspec, json can write the lone surrogates of a file's name that is not UTF-8.
    return json.dumps([snapshot.tree, snapshot.commit, snapshot.files]).encode()


def decode(data: bytes) -> Snapshot:
    return Snapshot(*json.loads(data))
