"""The git settings that a machine needs.

Those that are committed work in any clone. The merge driver needs htsm, and git lets no commit name one, so it is
set in each clone's own `.git` folder, where it overrides the committed attributes.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from htsm.continuity import git
from htsm.continuity.surface import Layout, SurfaceFile
from htsm.errors import HtsmError

CONFLICTS = 3
"""The driver's exit status when it has merged, and left conflicts."""
_DRIVER = "merge.htsm.driver"
_HEADING = b"# htsm"
_MAIL = ("inbox", "outbox", "rejected")
UNITED = ("evidence", "plan", "system", "scratch")


def prepare_git(layout: Layout) -> list[Path]:
    """Make git ignore mail and the journal, and merge the lists by union. Gives the files that changed."""
    return [file.path for file, lines in _committed(layout) if file.edit_data(_adding(lines))]


def unprepared(layout: Layout) -> list[str]:
    """The files that `prepare_git` would change."""
    return [file.name for file, lines in _committed(layout) if _adding(lines)(file.data()) != file.data()]


def clashes(layout: Layout) -> dict[str, str]:
    """By each of the folders for mail that holds the project's own files: what that does, and the remedy."""
    move = "Rename the folder, or make the machine in a subfolder with htsm init DIR."
    harms = {
        "inbox": f"htsm would take them for mail and move them away. {move} If they are mail, git rm --cached them.",
        "rejected": f"htsm puts mail that it cannot read among them. {move}",
    }
    outbox = "htsm writes mail among them. Set config.outbox in the environment file to another folder."
    return {
        name: f"Git tracks files in {name}/, and {harms.get(name, outbox)}"
        for name in git.holding_tracked_files(layout.home, layout.mail_folders())
    }


def install_driver(layout: Layout, program: Sequence[str]) -> bool:
    """Have `git merge` use htsm for the surfaces. Says whether that changed anything."""
    attributes = _own_attributes(layout)
    if attributes is None:
        return False
    # If htsm is gone, git must not keep our side and call it merged. So the text is then merged as usual.
    command = (
        f"{shlex.join(program).replace('%', '%%')} merge -- %O %A %B %P; case $? in 0) ;; {CONFLICTS}) exit 1 ;; "
        "*) git merge-file -L ours -L base -L theirs %A %O %B ;; esac"
    )
    changed = driver(layout) != command
    if changed and git.output(layout.home, "config", "--local", "--replace-all", _DRIVER, command) is None:
        raise HtsmError(f"git could not set {_DRIVER}. Check that .git/config can be written.", "io")
    return attributes.edit_data(_adding(_driven(layout))) or changed


def driver(layout: Layout) -> str | None:
    return git.answer(layout.home, "config", "--get", _DRIVER)


def undriven(layout: Layout) -> list[str]:
    """The surfaces that git would merge without the driver."""
    names = list(layout.paths.values())
    words = (git.answer(layout.home, "check-attr", "-z", "merge", "--", *names) or "").split("\0")
    return [name for name, value in zip(names, words[2::3], strict=False) if value != "htsm"]


def remove_driver(layout: Layout) -> bool:
    """The driver itself stays while another machine in the repository uses it."""
    attributes, ours = _own_attributes(layout), {line.encode() for line in _driven(layout)}
    if attributes is None:
        return False

    def remove(data: bytes) -> bytes:
        lines = [line for line in data.splitlines(keepends=True) if line.strip() not in ours]
        is_used = any(b"merge=htsm" in line for line in lines)
        return b"".join(line for line in lines if is_used or line.strip() != _HEADING)

    changed = attributes.edit_data(remove)
    if b"merge=htsm" not in attributes.data():
        changed |= git.output(layout.home, "config", "--local", "--remove-section", "merge.htsm") is not None
    return changed


def _committed(layout: Layout) -> list[tuple[SurfaceFile, list[str]]]:
    folders = dict.fromkeys(posixpath.dirname(path) for path in layout.paths.values())
    taken = git.holding_tracked_files(layout.home, _MAIL)
    ignored = ["/.htsm/", *(f"/{name}/" for name in _MAIL if name not in taken)]
    ignored += [posixpath.join(_literal(folder), ".*.tmp") for folder in folders]
    attributes = [_attribute(layout.paths[surface], "union") for surface in UNITED]
    return [
        (SurfaceFile(layout.home, ".gitignore"), ignored),
        (SurfaceFile(layout.home, ".gitattributes"), attributes),
    ]


def _own_attributes(layout: Layout) -> SurfaceFile | None:
    path = git.private_path(layout.home, "info/attributes")
    return SurfaceFile(path.parent, path.name) if path else None


def _driven(layout: Layout) -> list[str]:
    inside = layout.home.resolve().relative_to(git.root(layout.home))
    return [_attribute((inside / path).as_posix(), "htsm") for path in layout.paths.values()]


def _literal(path: str) -> str:
    return "/" + re.sub(r"[*?\[\\]", r"\\\g<0>", path)


def _attribute(path: str, driver: str) -> str:
    pattern = _literal(path)
    return f"{git.quoted(pattern) if len(pattern.split()) > 1 else pattern} merge={driver}"


def _adding(wanted: Sequence[str]) -> Callable[[bytes], bytes]:
    def add(data: bytes) -> bytes:
        # As bytes, since git reads these files as bytes, whatever their encoding.
        present = {b" ".join(line.split()).lstrip(b"/") for line in data.splitlines()}
        lines = (line.encode("utf-8", "surrogateescape") for line in wanted)
        missing = [line for line in lines if b" ".join(line.split()).lstrip(b"/") not in present]
        if not missing:
            return data
        ending = b"\r\n" if b"\r\n" in data else b"\n"
        gap = b"" if not data else ending if data.endswith(b"\n") else ending * 2
        return data + gap + ending.join([_HEADING, *missing, b""])

    return add
