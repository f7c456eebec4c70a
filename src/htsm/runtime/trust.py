"""Accepting a project's environment file. From then on a change to it takes effect only once it is accepted too."""

import os
import shutil
from pathlib import Path

from htsm.accepted import Accepted
from htsm.environment.definition import Environment
from htsm.errors import EnvironmentFileError
from htsm.os_compat.files import replace_file
from htsm.runtime.home import Home
from htsm.runtime.settings import EnvironmentFile


class Change:
    """The environment file as it is at one moment, beside the accepted one."""

    def __init__(self, folder: Path) -> None:
        self._accepted, self._file = Accepted(folder), EnvironmentFile(Home(folder))
        self._new = self._file.read()
        self._old = Path(copy).read_bytes() if (copy := self._accepted.file) else None
        self.is_first, self.name = self._old is None, os.path.basename(self._file.name)

    def __bool__(self) -> bool:
        return self._new != self._old

    def difference(self) -> str:
        import difflib

        old, new = ((data or b"").decode("utf-8", "replace").splitlines() for data in (self._old, self._new))
        return "\n".join(difflib.unified_diff(old, new, "accepted", self.name, lineterm=""))

    def environment(self) -> Environment:
        """Raises EnvironmentFileError if it cannot be used."""
        if not self._new.strip():
            raise EnvironmentFileError(
                f"{self._file.name} is missing or empty. To clear the rules, write {{}} there."
            )
        return self._file.load(self._new)

    def accept(self) -> None:
        """Put in force the very text that `difference` shows."""
        accepted, tools = self._accepted, self.environment().tools
        kept, other = accepted.places if self.name.endswith(".json") else accepted.places[::-1]
        os.makedirs(accepted.folder, 0o700, exist_ok=True)
        # While there are no names, a hook asks the machine about every tool.
        Path(accepted.names_file).unlink(missing_ok=True)
        replace_file(Path(kept), self._new)
        Path(other).unlink(missing_ok=True)
        replace_file(Path(accepted.names_file), "\n".join(tools).encode())


def unaccepted(folder: Path) -> list[str]:
    """A warning, if the environment file is not the one in force."""
    try:
        if Accepted(folder).file is None or not Change(folder):
            return []
    except EnvironmentFileError:
        pass
    return [
        "The environment file has changed since the user accepted it, and the accepted rules and checks stay in "
        "force. The user can see the change, and accept it, with htsm trust."
    ]


def forget(folder: Path) -> bool:
    """False if nothing had been accepted."""
    if was_there := os.path.isdir(record := Accepted(folder).folder):
        shutil.rmtree(record)
    return was_there
