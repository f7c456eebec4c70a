"""Delivering compiled messages to folders: whole, durably, in order, and never over another file.

A message is named `TARGET.md`, or `TARGET.next-ID.md` if mail for that target already waits in the folder.
An undated id does not sort in the order of sending, so in a name it follows a prefix that does.
"""

import contextlib
import errno
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from htsm.mailbox.destination import Destination, destination, temporary_name
from htsm.mailbox.disk import Disk
from htsm.mailbox.names import NEXT
from htsm.wire.compiler import is_undated
from htsm.wire.ids import is_address

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
# With the longest target, a name stays within the usual 255 bytes.
_MAX_ID = 64
_MAX_NAMES = 100


@dataclass(frozen=True, slots=True)
class Letter:
    folder: Path
    target: str
    id: str
    data: bytes


def deliver(letters: Sequence[Letter], disk: Disk) -> list[Path | OSError]:
    """Where each letter now is, durably, or why not. A failure fails that folder's later letters too."""
    by_folder: dict[Path, list[int]] = {}
    for index, letter in enumerate(letters):
        by_folder.setdefault(letter.folder, []).append(index)
    results: dict[int, Path | OSError] = {}
    for folder, indexes in by_folder.items():
        place = destination(disk, str(folder))
        with place.lock:
            names, error = _deliver([letters[index] for index in indexes], place, disk)
        results.update(zip(indexes, (folder / name for name in names), strict=False))
        if error is not None:
            results.update(dict.fromkeys(indexes[len(names) :], error))
    return [results[index] for index in range(len(letters))]


def _deliver(letters: list[Letter], place: Destination, disk: Disk) -> tuple[list[str], OSError | None]:
    """Write every letter under a temporary name, sync them, rename them all, and sync the folder.

    Returns the names of those delivered, and the failure that stopped the rest. The letters before a failure
    are still delivered.
    """
    failure: OSError | None = None
    staged: list[tuple[Letter, str]] = []
    unsent: dict[str, None] = {}
    names: list[str] = []
    for index, letter in enumerate(letters):
        if not is_address(letter.target):
            failure = OSError(errno.EINVAL, f"{letter.target!r} is not an ID or a name, so it names no file")
            letters = letters[:index]
            break
    if not letters:
        return [], failure
    try:
        place.survey(disk, {letter.target for letter in letters}, {_label(letter) for letter in letters})
        token = disk.token()
        try:
            for index, letter in enumerate(letters):
                if name := _already_there(letter, place, disk):
                    staged.append((letter, place.prefix + name))
                    continue
                path = place.prefix + temporary_name(_label(letter), f"{token}{index}")
                unsent[path] = None
                disk.create(path, letter.data, place.next_time(disk))
                staged.append((letter, path))
        except OSError as error:
            failure = error
        disk.sync_files([path for _, path in staged if path in unsent])
        try:
            for letter, path in staged:
                names.append(
                    _rename_into_place(letter, path, place, disk)
                    if path in unsent
                    else os.path.basename(path)
                )
                unsent.pop(path, None)
        except OSError as error:
            failure = error
        if names:
            disk.sync_folder(place.folder)
    except OSError as error:
        names, failure = [], error
    for path in unsent:
        with contextlib.suppress(OSError):
            disk.remove(path)
    return names, failure


def _label(letter: Letter) -> str:
    """The letter's id, made safe for a file name. A routed message brings its own id, which may be any text."""
    return _UNSAFE.sub("_", letter.id[:_MAX_ID])


def _next_names(letter: Letter, place: Destination) -> Iterator[str]:
    """The names to try, in turn, for a letter whose target already has mail waiting."""
    if is_undated(letter.id):
        stem = place.stem_for_undated(letter.target, letter.id)
    else:
        stem = f"{letter.target}{NEXT}{_label(letter)}"
    yield f"{stem}.md"
    # Two ids can give one name, if they differ only in case or in what the label leaves out.
    for number in range(2, _MAX_NAMES):
        yield f"{stem}_{number:02}.md"


def _already_there(letter: Letter, place: Destination, disk: Disk) -> str | None:
    """The letter's name in the folder, if an earlier delivery put it there and was then cut short."""
    if place.first(disk, letter.target, len(letter.data)) == letter.data:
        return f"{letter.target}.md"
    if place.is_waiting(letter.target):
        for name in _next_names(letter, place):
            if (stat := disk.stat(place.prefix + name)) is None:
                break
            if stat.kind == "file" and stat.size == len(letter.data):
                with contextlib.suppress(FileNotFoundError):
                    if disk.read(place.prefix + name, stat.size).data == letter.data:
                        return name
    return None


def _rename_into_place(letter: Letter, temporary: str, place: Destination, disk: Disk) -> str:
    first = [] if place.is_waiting(letter.target) else [f"{letter.target}.md"]
    for name in itertools.chain(first, _next_names(letter, place)):
        try:
            disk.rename_new(temporary, place.prefix + name)
        except FileExistsError:
            continue
        place.landed(letter.target, name)
        return name
    raise FileExistsError(errno.EEXIST, "too many other messages with this id are waiting", place.folder)
