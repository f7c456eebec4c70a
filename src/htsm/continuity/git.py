"""Asking git about the home. Git itself is optional."""

import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+)", re.MULTILINE)
_PATIENCE = 60
_OF_ONE_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def branch(home: Path) -> str | None:
    """The branch that is checked out, or the commit if none is. None outside a repository."""
    return answer(home, "symbolic-ref", "--short", "-q", "HEAD") or answer(
        home, "rev-parse", "--short", "HEAD"
    )


def root(home: Path) -> Path:
    """The top of the checkout that holds the home; without one, the home."""
    home = home.resolve()
    return next((folder for folder in (home, *home.parents) if os.path.exists(folder / ".git")), home)


def private_path(folder: Path, name: str) -> Path | None:
    """Where git keeps one of its own files, such as `info/attributes`."""
    path = output(folder, "rev-parse", "--git-path", name)
    return (folder / os.fsdecode(path.rstrip(b"\r\n"))).resolve() if path else None


def worktree_around(folder: Path, top: Path) -> Path:
    """The worktree of the repository at `top` that holds a folder, even through a submodule. Else `top`."""
    folder = folder.resolve()
    for each in (folder, *folder.parents):
        if each == top or (os.path.exists(each / ".git") and _same_repository(each, top)):
            return each
    return top


def _same_repository(one: Path, other: Path) -> bool:
    config = private_path(one, "config")
    return config is not None and config == private_path(other, "config")


def worktrees(folder: Path) -> list[Path]:
    """The main one first."""
    lines = os.fsdecode(output(folder, "worktree", "list", "--porcelain") or b"").splitlines()
    return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]


def holding_tracked_files(top: Path, folders: Collection[str]) -> list[str]:
    """Those of these folders in which git tracks more than hidden files, such as `.gitkeep`."""
    listing = output(top, "--literal-pathspecs", "ls-files", "-z", "--", *folders) if folders else None
    paths = [
        it for it in os.fsdecode(listing or b"").split("\0") if not it.rpartition("/")[2].startswith(".")
    ]
    return [folder for folder in folders if any(path.startswith(f"{folder}/") for path in paths)]


def is_ignored(top: Path, path: str) -> bool:
    return output(top, "check-ignore", "-q", "--no-index", "--", f"./{path}") is not None


def last_commit_of(folder: Path, name: str) -> str | None:
    options = ("-1", "--no-show-signature", "--format=%H")
    return answer(folder, "--literal-pathspecs", "log", *options, "--", name) or None


def commits_by_line(home: Path, name: str) -> dict[int, str]:
    """The commit that last changed each committed line of a file."""
    blame = answer(home, "blame", "--porcelain", "--", name) or ""
    return {int(line): changed_in for changed_in, line in _BLAMED.findall(blame) if changed_in.strip("0")}


def changed_since(home: Path, since: str, path: Path) -> bool:
    return bool(answer(home, "--literal-pathspecs", "diff", "--name-only", since, "--", str(path)))


def quoted(path: str) -> str:
    """A path as git reads one from a line of text."""
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", path) + '"'


def run(folder: Path, *arguments: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes] | None":
    """None if git is missing or hangs."""
    # `git status` would otherwise lock the index, which can make the user's own git command fail.
    command = ["git", "--no-optional-locks", *arguments]
    # Git sets these for its own hooks and drivers. They would be wrong for any folder but the one that it is in.
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ONE_CHECKOUT}
    try:
        return subprocess.run(
            command, cwd=folder, env=environment, input=stdin, capture_output=True, timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired):
        return None


def output(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """What git printed, if it succeeded."""
    done = run(folder, *arguments, stdin=stdin)
    return done.stdout if done and done.returncode == 0 else None


def answer(folder: Path, *arguments: str) -> str | None:
    printed = output(folder, *arguments)
    return None if printed is None else printed.decode("utf-8", "replace").strip()
