"""A surface's file. It is read however an editor saved it, and a write never loses someone else's edit."""

import codecs
import posixpath
import re
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec import Struct

from htsm.environment.config import SURFACE_PATHS, Config
from htsm.environment.definition import FILE_NAMES
from htsm.errors import HtsmError, MessageError
from htsm.os_compat.files import replace_file
from htsm.remedies import Advice, remedy
from htsm.wire.decoding import decode_text, line_of

PATHS = SURFACE_PATHS
_ATTEMPTS = 5
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


class Layout(Struct, frozen=True):
    """Where a machine keeps its surfaces, and what its map's keys are called."""

    home: Path
    config: Config = Config()

    @property
    def paths(self) -> dict[str, str]:
        """By surface: its path from the home."""
        moved = self.config.surfaces
        return PATHS | {name: posixpath.normpath(path.replace("\\", "/")) for name, path in moved.items()}

    def own_files(self) -> list[str]:
        """The files and folders in the home that are htsm's, and no part of the project's code."""
        return [".htsm", *FILE_NAMES, *self.paths.values()]

    def mail_folders(self) -> list[str]:
        """The folders in the home that htsm uses for mail. A project may have code under the same names."""
        outbox = posixpath.normpath(self.config.outbox)
        inside = not (outbox.split("/")[0] in (".", "..", "~") or Path(outbox).anchor)
        return ["inbox", "rejected", *[outbox] * inside]


class SurfaceError(HtsmError):
    """A surface cannot be read, or cannot take a change. Its file is as it was."""

    code = "bad_surface"


class _EditedMeanwhile(Exception):
    pass


def digest(data: bytes) -> str:
    """A short mark of content, the same whichever line ends git checks out."""
    return format(zlib.crc32(data.replace(b"\r\n", b"\n")), "08x")


def checked_text(text: str) -> str:
    """Refuse what no surface can hold."""
    if not text.strip():
        raise SurfaceError("The text is empty. Say what to record.", "empty_text")
    try:
        text.encode("utf-8")
    except UnicodeEncodeError:
        raise SurfaceError("The text is not valid Unicode. Set the terminal to UTF-8.", "bad_text") from None
    return text


def check_numbers(surface: str, numbers: Collection[int], count: int) -> None:
    if wrong := [n for n in numbers if not 1 <= n <= count]:
        listing = remedy(surface) if surface in PATHS else remedy("map", part=surface)
        has = f"entries 1 to {count}" if count > 1 else f"{count} {'entry' if count else 'entries'}"
        raise SurfaceError(
            Advice(f"There is no {surface} {wrong[0]}: it has {has}. ", listing, " lists them."), "no_entry"
        )


class SurfaceFile:
    def __init__(self, home: Path, name: str) -> None:
        self.name = name
        """The path from the home, for messages."""
        self.path = home / name

    def data(self) -> bytes:
        """The bytes of the file; none if it is missing."""
        try:
            if self.path.exists() and not self.path.is_file():
                raise SurfaceError(f"{self.name} is not a regular file. Move it away.")
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise self.failure("read", error) from error

    def text(self) -> str:
        """The content, with every line ended by a line feed."""
        return self.decode(self.data())

    def decode(self, data: bytes) -> str:
        try:
            text = decode_text(data)
        except MessageError as error:
            raise SurfaceError(f"{self.name}: {error}") from None
        if "<<<<<<<" in text or ">>>>>>>" in text:
            self.refuse_conflict(text)
        return text + "\n" if text and not text.endswith("\n") else text

    def encode(self, text: str, like: bytes) -> bytes:
        """Text as UTF-8, with the line ends and the byte-order mark of an earlier version."""
        mark = codecs.BOM_UTF8 if text and like.startswith(codecs.BOM_UTF8) else b""
        ending = "\r\n" if b"\r\n" in like.replace(b"\0", b"") else "\n"
        return mark + text.replace("\n", ending).encode("utf-8")

    def edit(self, change: Callable[[str], str]) -> bool:
        """Apply a change to the text, and say whether it made a difference."""

        def change_data(data: bytes) -> bytes:
            before = self.decode(data)
            after = change(before)
            return data if after == before else self.encode(after, like=data)

        return self.edit_data(change_data)

    def edit_data(self, change: Callable[[bytes], bytes]) -> bool:
        """Apply a change to the bytes. Editors take no lock, so if one saves meanwhile, apply it again to that."""
        for _ in range(_ATTEMPTS):
            before = self.data()
            after = change(before)
            if after == before:
                return False

            def check(expected: bytes = before) -> None:
                if self.data() != expected:
                    raise _EditedMeanwhile

            try:
                replace_file(self.path, after, check)
            except _EditedMeanwhile:
                continue
            except OSError as error:
                raise self.failure("write", error) from error
            return True
        raise SurfaceError(f"Another program keeps changing {self.name}. Try again.", "surface_busy")

    def refuse_conflict(self, text: str) -> None:
        """Half of a conflict is not true, and nothing in the file says which half."""
        if found := _CONFLICT.search(text):
            remedy = "Run htsm merge to keep both sides, or edit the file and delete the markers."
            raise self.error(line_of(text, found.start()), "a merge conflict is unresolved", remedy)

    def error(self, line: int, cause: str, remedy: str) -> SurfaceError:
        return SurfaceError(f"{self.name}, line {line}: {cause}. {remedy}")

    def failure(self, verb: str, error: OSError) -> SurfaceError:
        return SurfaceError(f"Cannot {verb} {self.name}: {error.strerror}. Mend that, then try again.")
