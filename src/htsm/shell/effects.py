"""From a shell line to what it would do."""

import glob
import itertools
import os
import re
import tempfile

from htsm.shell import files, git, scripts
from htsm.shell.network import reaches_network
from htsm.shell.packages import fetched
from htsm.shell.syntax import Command, Place, Unreadable, Walk
from htsm.shell.words import UNKNOWN, Arguments, program_of
from htsm.shell.wrappers import inner_commands

_MOST_MATCHES = 200
_NO_FILE = re.compile(r"-?|/dev/(?:null|zero|tty|std(?:in|out|err)|fd/\d+)|/proc/self/fd/\d+")
_HARMLESS_HTSM = ("check", "doctor", "diagram", "parse", "replay", "merge", "verify")


class Effects:
    """Paths are absolute, but not yet resolved."""

    def __init__(self) -> None:
        self.commands: list[list[str]] = []
        self.written: list[str] = []
        self.removed: list[str] = []
        self.read: list[str] = []
        self.packages: list[str] = []
        self.is_opaque = False
        self.reaches_network = False
        self.operates_htsm = False
        """It runs htsm with the operator's rights, or takes htsm away."""
        self.pushes_from: str | None = None


def effects_of(line: str, folder: str, top: str) -> Effects:
    """`top` is that of the repository. A line that cannot be parsed is opaque."""
    reader = _Reader()
    variables = {"HOME": os.path.expanduser("~"), "TMPDIR": tempfile.gettempdir(), "\0top": top}
    try:
        reader.line(line, Place(folder, variables))
    except RecursionError:
        reader.effects.is_opaque = True
    return reader.effects


class _Reader:
    def __init__(self) -> None:
        self.effects = Effects()
        self._walk = Walk(self._run, self._redirect)
        self._downloads: set[str] = set()
        """The names of the files that the line has fetched."""

    def line(self, text: str, place: Place) -> None:
        try:
            self._walk.line(text, place)
        except Unreadable:
            self.effects.is_opaque = True

    def _redirect(self, word: str, place: Place, is_written: bool) -> None:
        if word.startswith(("/dev/tcp/", "/dev/udp/")):
            self.effects.reaches_network = True
        else:
            (self.effects.written if is_written else self.effects.read).extend(_paths([word], place))

    def _run(self, command: Command) -> None:
        effects, place, first = self.effects, command.place, command.words[0]
        words = [program_of(first), *command.words[1:]]
        effects.is_opaque |= UNKNOWN in words[0] or ("/" in first and words[0] in self._downloads)
        if words[0] in ("cd", "pushd"):
            target = (Arguments(words[1:]).operands or [place.variables["HOME"]])[0]
            before = place.variables.get("OLDPWD", place.folder)
            place.variables["OLDPWD"] = place.folder
            place.folder = before if target == "-" else os.path.normpath(place.path(target))
        elif words[0] == "popd":
            place.folder = place.variables.get("OLDPWD", place.folder)
        if words[0] == "git":
            words, place = self._git(words, place)
            touched = git.touched(words, place.variables["HOME"])
        else:
            touched = files.touched(words, lambda word: os.path.isdir(place.path(word)))
        effects.commands.append(words)
        effects.written += _paths(touched.written, place)
        effects.removed += _paths(touched.removed, place)
        # With the variable unset, such a path starts from the root.
        effects.is_opaque |= words[0] == "rm" and any(it.startswith(f"{UNKNOWN}/") for it in touched.removed)
        effects.packages += (packages := fetched(words, place.folder))
        effects.is_opaque |= any(UNKNOWN in name for name in packages)
        effects.reaches_network |= bool(packages) or reaches_network(words)
        if words[0] in ("pip", "uv"):
            lists = Arguments(words[1:], "-r --requirement").values("-r --requirement")
            # The manifests are read before the line runs.
            effects.is_opaque |= any("://" in it or place.path(it) in effects.written for it in lists)
        effects.operates_htsm |= _operates_htsm(words)
        if words[0] in ("curl", "wget"):
            self._downloads.update(
                os.path.basename(it) for it in words[1:] if "://" in it or it in touched.written
            )
        inner = inner_commands(words, command.input)
        for each in filter(None, inner):
            self._run(Command(each, place, command.input))
        if not inner and (words[0] != "git" or words[1:2] in (["show"], ["diff"])):
            named = (it for it in files.read(words) if re.fullmatch(r"[^\s:-][^\s:]{0,250}", it))
            effects.read += _paths([it for it in named if "." in it or "/" in it or "_" in it], place)
        self._script(words, command)

    def _git(self, words: list[str], place: Place) -> tuple[list[str], Place]:
        usual = git.usual_form(words)
        place = Place(os.path.join(place.folder, *usual.folders), place.variables)
        self.effects.is_opaque |= usual.is_opaque
        if usual.words[1:2] == ["push"]:
            self.effects.pushes_from = place.folder
        if usual.words[1:3] == ["submodule", "foreach"]:
            self.line(" ".join(Arguments(usual.words[3:], stops=True).operands), place.copy())
        return usual.words, place

    def _script(self, words: list[str], command: Command) -> None:
        effects, place = self.effects, command.place
        if words[0] in ("eval", "watch"):
            effects.is_opaque |= words[0] == "eval"
            self.line(" ".join(Arguments(words[1:], "-n", stops=True).operands), place)
        if words[0] == "trap":
            self.line("".join(words[1:2]), place.copy())
        code, file = scripts.script_of(words, command.input)
        if file is not None:
            is_fetched = effects.reaches_network and place.path(file) in effects.written
            effects.is_opaque |= file == UNKNOWN or is_fetched or os.path.basename(file) in self._downloads
        elif code is not None and words[0] in (*scripts.SHELLS, "su", "script", "source", "."):
            self.line(code, place.copy())
        elif code is not None:
            spelt = scripts.spelt_in(code)
            for line in spelt.lines:
                self.line(line, place.copy())
            effects.written += _paths(spelt.written, place)
            effects.read += _paths(spelt.read, place)
            effects.reaches_network |= spelt.fetches
            effects.is_opaque |= spelt.is_opaque
            effects.operates_htsm |= spelt.drives_htsm


def _paths(words: list[str], place: Place) -> list[str]:
    paths: list[str] = []
    for word in (word.replace("\0", "") for word in words if not _NO_FILE.fullmatch(word)):
        has_pattern = any(sign in word for sign in "*?[") and os.path.isdir(place.folder)
        matches = (
            itertools.islice(glob.iglob(word, root_dir=place.folder), _MOST_MATCHES) if has_pattern else ()
        )
        paths += map(place.path, [*matches] or [word])
    return paths


def _operates_htsm(words: list[str]) -> bool:
    if words[0] in ("pip", "pipx", "uv"):
        return "uninstall" in words and "htsm" in words
    if words[0] != "htsm":
        return False
    given = Arguments(words[1:], "--role --exec --home --env --session --thread --id")
    if given.has("-h --help --version") or "".join(words[1:2]) in _HARMLESS_HTSM:
        return False
    return given.values("--role") != ["model"] or bool(given.operands) or given.has("--env")
