"""What a user has accepted for a project, kept outside it, where a sandboxed agent cannot write.

A project's folder there holds a copy of the environment file, the names in its `tools`, and an empty file for each
request that the user has approved. A hook reads this at every call, so it imports next to nothing.
"""

import os
import zlib

VARIABLE = "HTSM_STATE"
_ENDINGS = ("json", "yaml")


def state_folder() -> str:
    # Not $XDG_STATE_HOME, which Codex passes to its hooks but not to its servers. They must agree.
    return os.environ.get(VARIABLE) or os.path.join(os.path.expanduser("~"), ".local", "state", "htsm")


def short_name(text: str) -> str:
    """For a file. zlib loads in a tenth of the time that hashlib takes."""
    data = text.encode("utf-8", "backslashreplace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


class Accepted:
    def __init__(self, home: "str | os.PathLike[str]") -> None:
        self.folder = os.path.join(state_folder(), short_name(os.path.normcase(os.path.realpath(home))))
        self.places = [os.path.join(self.folder, f"accepted.{ending}") for ending in _ENDINGS]
        self.names_file = os.path.join(self.folder, "tools")

    @property
    def file(self) -> str | None:
        """The copy of the environment file. None if the project's own is in force."""
        if not os.access(self.folder, os.F_OK):
            return None
        return next(filter(os.path.exists, self.places), None)

    def tool_names(self) -> list[str] | None:
        try:
            with open(self.names_file, encoding="utf-8") as file:
                return file.read().splitlines()
        except (OSError, ValueError):
            return None

    def note_approval(self, n: int) -> None:
        os.makedirs(os.path.join(self.folder, "approved"), exist_ok=True)
        open(os.path.join(self.folder, "approved", str(n)), "wb").close()

    def has_approval(self, n: int) -> bool:
        return os.path.exists(os.path.join(self.folder, "approved", str(n)))
