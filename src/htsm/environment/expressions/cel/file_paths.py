"""The methods of a path."""

import re
from functools import lru_cache

from htsm.environment.expressions.cel.values import FilePath

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def is_under(path: FilePath, folder: str | FilePath) -> bool:
    """A folder is under itself."""
    top = path.resolve(folder) if isinstance(folder, str) else folder.text
    return f"{path.text}/".startswith(f"{top.rstrip('/')}/")


def matches_glob(path: FilePath, glob: str) -> bool:
    """A glob without a slash is for the file's name, in any folder."""
    if "/" not in glob:
        return bool(_compiled(glob).fullmatch(path.text.rpartition("/")[2]))
    if glob.startswith("**"):
        return bool(_compiled(glob).fullmatch(path.text))
    folder = re.split(r"[*?]", glob)[0].rpartition("/")[0]
    top = path.resolve(folder or ("/" if glob.startswith("/") else ".")).rstrip("/")
    rest = _compiled(glob[len(folder) :].lstrip("/"))
    return path.text.startswith(f"{top}/") and bool(rest.fullmatch(path.text, len(top) + 1))


@lru_cache(maxsize=256)
def _compiled(glob: str) -> re.Pattern[str]:
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", glob)
    return re.compile("".join(_GLOB.get(piece) or re.escape(piece) for piece in pieces), re.DOTALL)
