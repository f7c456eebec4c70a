"""Reading the environment file, and checking and publishing a machine's identity."""

import contextlib
import os
import time
from pathlib import Path

from msgspec.structs import replace

from htsm.accepted import Accepted
from htsm.core.inputs import Configure
from htsm.core.names.minting import random_key
from htsm.core.registers import ENVIRONMENT_FINGERPRINT, LEAST_ID_LENGTH
from htsm.core.view import View
from htsm.environment.config import Config
from htsm.environment.definition import Environment
from htsm.errors import EnvironmentFileError, HtsmError
from htsm.os_compat.files import replace_file
from htsm.runtime import upgrade
from htsm.runtime.home import Home
from htsm.text import listed
from htsm.wire.ids import is_address

IDENTITY_FILE = "identity"
_LARGEST = 64 << 20
_DEFAULTS = 3
"""Raise this when a default changes. A journal stores every setting, so it must then read its file again."""
_QUIET = 0.3


class EnvironmentFile:
    """The journal holds the environment in force. The file is a request to change it."""

    def __init__(self, home: Home, as_accepted: bool = False) -> None:
        """With `as_accepted`, the copy that the user accepted takes the file's place, if there is one."""
        self._folder, self._own_places = home.folder, [str(place) for place in home.places]
        self._path = str(home.environment)
        self._accepted = Accepted(home.folder) if as_accepted and not home.named_file else None

    @property
    def _places(self) -> list[str]:
        copy = self._accepted and self._accepted.file
        return [copy] if copy else self._own_places

    @property
    def name(self) -> str:
        """The path that was last read, or where the file last was."""
        return self._path

    def stamp(self) -> tuple[int, ...]:
        """A value that changes when the file does, or when another appears beside it."""
        stamp: tuple[int, ...] = ()
        for at, place in enumerate(self._places):
            # This runs before every command, and to ask is quicker than to catch an error.
            if os.access(place, os.F_OK):
                with contextlib.suppress(OSError):
                    stat = os.stat(place)
                    stamp += (at, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino)
        return stamp

    def read(self) -> bytes:
        """Empty if there is no file."""
        present = [place for place in self._places if os.path.lexists(place)]
        if len(present) > 1:
            names = listed([os.path.basename(place) for place in present])
            raise EnvironmentFileError(
                f"{self._folder} has {names}. Keep one, and remove or rename the rest."
            )
        self._path = present[0] if present else self._path
        try:
            with open(self._path, "rb") as file:
                data = file.read(_LARGEST + 1)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise EnvironmentFileError(f"{self._path} cannot be read: {error.strerror}.") from None
        # `htsm check` and a mesh read the file without opening its machine, which is what upgrades it.
        return upgrade.as_utf8(data) if not data.isascii() and upgrade.is_due(self._folder) else data

    def await_quiet(self) -> None:
        """Half a YAML file can be valid, and lack rules. So its writer gets a moment to go on."""
        if not self._path.endswith(".json") and self._path in self._own_places:
            with contextlib.suppress(OSError):
                time.sleep(max(0, min(_QUIET, _QUIET - (time.time() - os.stat(self._path).st_ctime))))

    def load(self, data: bytes) -> Environment:
        from htsm.environment.inspection import runnable_environment

        return runnable_environment(data, self._path)


def is_blank(data: bytes) -> bool:
    """Whether a file has nothing but a byte order mark, spaces and comments, in any encoding."""
    lines = data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").splitlines()
    return all(line.strip() in (b"", b"---") or line.lstrip().startswith(b"#") for line in lines)


def fingerprint(data: bytes) -> str:
    """Tells one content from another. zlib loads in a tenth of the time that hashlib takes."""
    import zlib

    return f"{_DEFAULTS}:{len(data)}:{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def has_old_defaults(view: View) -> bool:
    """Whether an earlier release stored the rules in force."""
    return not (view.get(ENVIRONMENT_FINGERPRINT) or "").startswith(f"{_DEFAULTS}:")


def with_present_defaults(view: View) -> Configure:
    """For such rules, while no file can replace them. A setting at its old default may never have been chosen."""
    config, now = view.environment.config, Config()
    grace = now.hold_grace if config.hold_grace == "1m" else config.hold_grace
    environment = replace(view.environment, config=replace(config, read=now.read, hold_grace=grace))
    return Configure(view.identity, environment, f"{_DEFAULTS}:stored", is_upgrade=True)


def is_current(view: View, data: bytes) -> bool:
    return bool(view.identity) and view.get(ENVIRONMENT_FINGERPRINT) == fingerprint(data)


def check_form(id: str) -> None:
    if not is_address(id):
        raise HtsmError(
            f"{id!r} cannot be a machine's identity. Use an ID such as MACHINE#desk01.", "bad_identity"
        )


def check_identity(view: View, id: str | None, where: str) -> None:
    if id is not None:
        check_form(id)
    if id is not None and view.identity and id != view.identity:
        raise HtsmError(
            f"{where} says that this machine is {id}, but its journal belongs to {view.identity}. "
            f"Use {view.identity}, or give {id} a folder of its own.",
            "identity_conflict",
        )


def change(view: View, id: str | None, environment: Environment, data: bytes, entropy: bytes) -> Configure:
    """The input that puts an environment in force. `id` outranks the file's."""
    check_identity(view, id, "--id")
    if id is None:
        check_identity(view, environment.id, "The environment file")
    length = max(environment.config.id_length, view.get(LEAST_ID_LENGTH) or 0)
    fresh = f"MACHINE#{random_key(entropy)[:length]}"
    return Configure(
        id or environment.id or view.identity or fresh, environment, fingerprint(data), has_old_defaults(view)
    )


def publish_identity(folder: Path, id: str) -> None:
    """Leave the identity in a plain file beside the journal, for routers, which never open a journal."""
    path, content = folder / IDENTITY_FILE, f"{id}\n".encode()
    with contextlib.suppress(OSError):
        if not path.exists() or path.read_bytes() != content:
            replace_file(path, content)
