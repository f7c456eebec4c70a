"""Bringing the files of a machine that an earlier release ran up to date.

0.1.0 took an environment file, a template or a surface that was not Unicode for Windows-1252, if it read like
Western European text. Later ones do not guess. So the first time that such a machine is opened, each file that
was read in that way is saved as UTF-8, with the text that it was read as. A file beside the journal marks a
machine that needs no upgrade.
"""

import contextlib
import json
import re
from pathlib import Path

from htsm.core.draft import Entropy
from htsm.core.inputs import MACHINE, AddEntry, Request
from htsm.core.registers import FILES_ARE_UNICODE, RESTORED, Restore
from htsm.errors import HtsmError, MessageError
from htsm.journal.journal import Journal
from htsm.os_compat.files import replace_file
from htsm.runtime import step
from htsm.runtime.home import PRIVATE, Home, journal_file
from htsm.text import printable, storable
from htsm.wire.decoding import decode_text

_MARK = "files-are-unicode"
_COPIES = "before-utf-8"
_LARGEST = 64 << 20
_WESTERN_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜŒ"
_WESTERN_SIGNS = "\xa0€‚„…‘’“”•–—™¡¢§©ª«®°±²µ·º»¼½×÷"


def is_due(folder: Path) -> bool:
    return not (folder / PRIVATE / _MARK).exists() and journal_file(folder).exists()


def mark_done(folder: Path) -> None:
    # Without the mark the files are merely looked at again, which is no reason to refuse to open.
    with contextlib.suppress(OSError):
        (folder / PRIVATE / _MARK).touch()


def take_in_restore(home: Home, journal: Journal, now: float, entropy: Entropy) -> None:
    """0.2.0 kept the last number of /pending that a restored copy had in a file. That is now in the journal."""
    path = home.folder / PRIVATE / "restored"
    if path.exists():
        with contextlib.suppress(OSError, ValueError), journal.write() as transaction:
            restore = RESTORED.to(Restore(transaction.head, int(path.read_bytes()), ()))
            if transaction.get(RESTORED) is None:
                step.run(
                    transaction,
                    Request(MACHINE, AddEntry("restore", "Restored from a copy.", restore)),
                    now,
                    entropy,
                )
        with contextlib.suppress(OSError):
            path.unlink()


def upgrade_files(home: Home, journal: Journal, now: float, entropy: Entropy) -> None:
    """If the machine is due for it, convert the files that need it. Each is logged, and gets an entry."""
    if not is_due(home.folder):
        return
    import logging

    from htsm.continuity.surface import PATHS

    with journal.lock:
        with journal.read() as view:
            templates = [home.path(each) for each in view.environment.config.spawn.templates.values()]
        paths = [home.environment, *(home.folder / name for name in PATHS.values())]
        for path in [*paths, *(Home(each).environment if each.is_dir() else each for each in templates)]:
            if copy := _convert(path, home.folder / PRIVATE / _COPIES):
                text = storable(
                    f"{path} was read as Windows-1252, and is now saved as UTF-8. "
                    f"If its accents are wrong, the original is {copy}."
                )
                logging.getLogger("htsm").warning("%s", printable(text))
                with journal.write() as transaction:
                    entry = AddEntry("upgrade", text, FILES_ARE_UNICODE.to(True))
                    step.run(transaction, Request(MACHINE, entry), now, entropy)
        mark_done(home.folder)


def _convert(path: Path, copies: Path) -> Path | None:
    """Save one file as UTF-8 if it needs that, and say where its original is."""
    data = b""
    # A file that cannot be read is reported by whichever command needs it.
    with contextlib.suppress(OSError):
        data = path.read_bytes() if path.is_file() and path.stat().st_size <= _LARGEST else b""
    # Evidence was read a line at a time, and htsm appended UTF-8 to whatever a person had saved.
    pieces = data.split(b"\n") if path.suffix == ".jsonl" and b"\0" not in data else [data]
    converted = b"\n".join(map(as_utf8, pieces))
    if converted == data:
        return None
    copy = copies / path.name
    while copy.exists():
        copy = copy.with_stem(f"{copy.stem}_")
    try:
        copies.mkdir(exist_ok=True)
        copy.touch(path.stat().st_mode & 0o666 | 0o600)  # A private file stays private.
        replace_file(copy, data)
        replace_file(path, converted)
    except OSError as error:
        text = f"{path} must be saved as UTF-8, and cannot be ({error.strerror}). Do that, or allow it."
        raise HtsmError(text, "io") from None
    return copy


def as_utf8(data: bytes) -> bytes:
    """The text that 0.1.0 read from these bytes. Unicode, and what it refused, stay as they are."""
    try:
        decode_text(data)
    except MessageError:
        if json.detect_encoding(data) == "utf-8" and (text := _as_western(data)):
            return text.encode()
    return data


def _as_western(data: bytes) -> str | None:
    """The test by which 0.1.0 took bytes for Windows-1252. It must stay exactly as it was released."""
    cut_short = data[-1] >= 0xC2 or re.search(rb"[\xe0-\xf4][\x80-\xbf]{1,2}\Z", data[-3:])
    if cut_short or not data.decode("utf-8", "ignore").isascii():
        return None
    text = data.decode("cp1252", "replace")
    foreign = (
        rf"[^\t\n\r -~£¥¿{_WESTERN_LETTERS}{_WESTERN_SIGNS}]"
        # Other alphabets come out as runs of accented letters, and Polish or Mac text as signs inside words.
        rf"|[{_WESTERN_LETTERS}]{{3}}|(?<![A-Za-z])[{_WESTERN_LETTERS}]{{2}}(?![A-Za-z])"
        r"|[A-Za-z][£¥¿‚„•±¼][A-Za-z]|[a-z][À-Ü]"
    )
    return None if re.search(foreign, text) else text
