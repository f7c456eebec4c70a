"""What the common file commands write, remove and read."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from htsm.shell.words import UNKNOWN, Arguments
from htsm.shell.wrappers import found_by

_EVERY_OPERAND = {
    "tee": "", "touch": "-d -r -t", "mkdir": "-m", "truncate": "-s -r", "mkfifo": "-m", "sponge": "",
    "vi": "-c", "vim": "-c", "nano": "", "ed": "", "ex": "-c",
}  # fmt: skip
"""With their options that take a value."""
_OUTPUT_OPTIONS = {
    "curl": "-o --output --output-dir -D -c", "wget": "-O -P -o --output-document --directory-prefix",
    "sort": "-o --output", "unzip": "-d", "openssl": "-out -keyout", "patch": "-o -d", "pip": "-t --target --prefix",
    "gcc": "-o", "cc": "-o", "g++": "-o", "clang": "-o", "go": "-o", "rustc": "-o", "pandoc": "-o",
    "gpg": "-o --output", "base64": "-o",
}  # fmt: skip
_SHOW_NO_CONTENT = re.compile(
    r"ls|stat|test|\[|echo|printf|rm|touch|mkdir|find|wc|du|file|chmod|chown|cd|which|realpath|dirname|basename|tee"
    r"|sha\d+sum|md5sum"
)
_SEARCH_OPTIONS = "-e -f -A -B -C -m -g -t --glob --exclude --exclude-dir --include"


class Touched(NamedTuple):
    written: list[str] = []
    removed: list[str] = []
    """With all that is inside them. A link is itself removed, and not what it leads to."""


def touched(words: list[str], is_folder: Callable[[str], bool]) -> Touched:
    name, rest = words[0], words[1:]
    if name in ("rm", "rmdir", "unlink", "shred", "trash", "rimraf"):
        return Touched(removed=Arguments(rest, "-n -s").operands)
    if name in _EVERY_OPERAND:
        return Touched(Arguments(rest, _EVERY_OPERAND[name]).operands)
    if name in ("cp", "mv", "install", "ln", "rsync", "scp"):
        return _copied(name, rest, is_folder)
    if name in ("chmod", "chown", "chgrp", "chattr"):
        operands = Arguments(rest).operands
        return Touched(operands if any(re.fullmatch("-[rwx]+", it) for it in rest) else operands[1:])
    if name in ("sed", "perl", "ruby", "yq", "awk", "gawk"):
        given = Arguments([it for it in rest if it], "-e -f --expression" + " -E -M -I" * (name == "perl"))
        is_in_place = given.has("-i --in-place --inplace")
        return Touched(given.operands[not given.has("-e -f -E --expression") :] if is_in_place else [])
    if name in ("venv", "virtualenv") or words[:2] == ["uv", "venv"]:
        return Touched(Arguments(rest, "-p --python --prompt").operands[name == "uv" :])
    if name == "curl" and Arguments(rest, "-o -X -H -d").has("-O --remote-name"):
        return Touched(Arguments(rest, "--output-dir").values("--output-dir") or [UNKNOWN])
    if name == "wget" and not Arguments(rest, "-O -P").has(
        "-O -P --output-document --directory-prefix --spider"
    ):
        return Touched([UNKNOWN])
    if name == "dd":
        return Touched([word[3:] for word in rest if word.startswith("of=")])
    if name == "find" and "-delete" in rest:
        return Touched(removed=found_by(words))
    if name == "tar" and rest:
        given = Arguments(
            [f"-{rest[0].lstrip('-')}" if rest[0][:2] != "--" else rest[0], *rest[1:]],
            "-f -C --file --directory",
        )
        if given.has("-x --extract"):
            return Touched(given.values("-C --directory") or ["."])
        return Touched(given.values("-f --file") if given.has("-c -r -u --create") else [])
    if name == "sqlite3":
        operands = Arguments(rest).operands
        only_reads = "-readonly" in rest or (operands[1:] and all(_is_query(it) for it in operands[1:]))
        return Touched([] if only_reads else operands[:1])
    if name == "ssh-keygen":
        given = Arguments(rest, "-f -t -b -C -N")
        return Touched(
            [] if given.has("-l -y -F") else given.values("-f") or [os.path.expanduser("~/.ssh/id_rsa")]
        )
    if name in ("zip", "patch") and not (name == "patch" and "-o" in rest):
        return Touched(Arguments(rest, "-i -p -d -x").operands[:1])
    options = _OUTPUT_OPTIONS.get(name, "")
    return Touched(Arguments(rest, f"{options} -X -H -d" if name == "curl" else options).values(options))


def _is_query(text: str) -> bool:
    return all(re.match(r"(?i)\s*(select\b|\.(tables|schema|dump)|$)", part) for part in text.split(";"))


def _copied(name: str, rest: list[str], is_folder: Callable[[str], bool]) -> Touched:
    valued = {"rsync": "-e --exclude --include", "scp": "-i -P -o"}.get(
        name, "-t --target-directory -m -o -g"
    )
    given = Arguments(rest, valued)
    if name == "install" and given.has("-d"):
        return Touched(given.operands)
    paths = [*given.operands, *filter(None, given.values("-t --target-directory"))]
    if len(paths) < 2 or re.match(r"[^/]{2,}:", paths[-1]):
        return Touched()
    *sources, target = paths
    into = target.endswith("/") or len(sources) > 1 or is_folder(target)
    made = [os.path.join(target, os.path.basename(it.rstrip("/"))) for it in sources] if into else [target]
    return Touched(removed=made) if name == "ln" else Touched(made, sources if name == "mv" else [])


def read(words: list[str]) -> list[str]:
    """The words that may name a file whose content the command takes."""
    name, rest = words[0], words[1:]
    if _SHOW_NO_CONTENT.fullmatch(name):
        return []
    if name in ("grep", "egrep", "rg", "ag"):
        given = Arguments(rest, _SEARCH_OPTIONS)
        return [] if given.has("-q -c -l -L") else given.operands[not given.has("-e -f") :]
    if name in ("jq", "yq", "sed", "awk"):
        return Arguments(rest).operands[1:]
    if name in ("cp", "mv"):
        return rest[:-1]
    # These options name a key to sign in with, which is not sent, or what to leave out.
    skipped = (
        "--exclude",
        "--cacert",
        "--cert",
        "--key",
        *(["-i"] if name in ("ssh", "scp", "sftp") else []),
    )
    kept = (word for before, word in zip(words, rest, strict=False) if before not in skipped)
    return [re.sub(r"^(?:[\w-]+=)?[@<]?", "", word) for word in kept if not word.startswith("--exclude")]
