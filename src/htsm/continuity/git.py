"""What git knows about the home, and the git settings that a machine needs. Git itself is optional."""

import re
import subprocess
from pathlib import Path

from htsm.continuity.surface import PATHS, SurfaceFile

_IGNORED = ("/.htsm/", "/inbox/", "/outbox/", "/rejected/", "/state/.*.tmp", "/notes/.*.tmp")
_ATTRIBUTES = (f"/{PATHS['evidence']} merge=union",)
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+)", re.MULTILINE)


def prepare_git(home: Path) -> list[Path]:
    """Make git ignore mail and the journal, and merge evidence by union. Gives the files that changed."""
    changed = []
    for name, wanted in ((".gitignore", _IGNORED), (".gitattributes", _ATTRIBUTES)):

        def merge(data: bytes, wanted: tuple[str, ...] = wanted) -> bytes:
            # As bytes, since git reads these files as bytes, whatever their encoding.
            present = {b" ".join(line.split()).lstrip(b"/") for line in data.splitlines()}
            missing = [line.encode() for line in wanted if line.encode().lstrip(b"/") not in present]
            if not missing:
                return data
            ending = b"\r\n" if b"\r\n" in data else b"\n"
            gap = b"" if not data else ending if data.endswith(b"\n") else ending * 2
            return data + gap + ending.join([b"# htsm", *missing, b""])

        file = SurfaceFile(home, name)
        if file.edit_data(merge):
            changed.append(file.path)
    return changed


def branch(home: Path) -> str | None:
    """The branch that is checked out, or the commit if none is. None outside a repository."""
    return _git(home, "symbolic-ref", "--short", "-q", "HEAD") or _git(home, "rev-parse", "--short", "HEAD")


def commit(home: Path) -> str | None:
    return _git(home, "rev-parse", "--verify", "-q", "HEAD")


def is_dirty(home: Path) -> bool:
    """Whether anything differs from the commit, the surfaces aside."""
    surfaces = (f":(exclude){path}" for path in PATHS.values())
    return bool(_git(home, "status", "--porcelain", "--", ":/", *surfaces))


def root(home: Path) -> Path:
    """The top of the repository that holds the home; without one, the home."""
    home = home.resolve()
    return next((folder for folder in (home, *home.parents) if (folder / ".git").exists()), home)


def commits_by_line(home: Path, name: str) -> dict[int, str]:
    """The commit that last changed each committed line of a file."""
    blame = _git(home, "blame", "--porcelain", "--", name) or ""
    return {int(line): changed_in for changed_in, line in _BLAMED.findall(blame) if changed_in.strip("0")}


def changed_since(home: Path, since: str, path: Path) -> bool:
    return bool(_git(home, "--literal-pathspecs", "diff", "--name-only", since, "--", str(path)))


def _git(home: Path, *arguments: str) -> str | None:
    # `git status` would otherwise lock the index, which can make the user's own git command fail.
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode("utf-8", "replace").strip() if done.returncode == 0 else None
