"""Code that a line gives to an interpreter. Only what it spells out is found."""

import re
from typing import NamedTuple

from htsm.shell.words import UNKNOWN, Arguments

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
_CODE_OPTIONS = {
    "python": "-c", "pypy": "-c", "node": "-e -p --eval --print", "ruby": "-e", "perl": "-e -E", "php": "-r",
    "su": "-c", "script": "-c", **dict.fromkeys(SHELLS, "-c"),
}  # fmt: skip
_TEXT = r"""['"]([^'"\n]+)['"]"""
_WRITES = re.compile(
    rf"""open\(\s*{_TEXT}\s*,\s*(?:mode=)?['"](?:[wax]|r\+)|Path\(\s*{_TEXT}\s*\)\.(?:write_|unlink|touch)"""
    rf"|(?:(?:write|append)File(?:Sync)?|File\.write|os\.remove|unlink(?:Sync)?|rmtree|rmSync)\(\s*{_TEXT}"
)
_NAMED = re.compile(rf"\b(\w+) *= *(?:(?:pathlib\.)?Path\()?{_TEXT}")
_MOST_NAMES = 50
_READS = re.compile(rf"(?:open|Path|readFile(?:Sync)?|File\.read)\(\s*{_TEXT}")
_RUNS = re.compile(rf"(?:system|popen|execSync|subprocess\.\w+)\(\s*(?:{_TEXT}|\[([^\]]*)\])")
_FETCHES = re.compile(
    r"\b(?:urlopen|urlretrieve|(?:requests|httpx)\.(?:get|post|put)|fetch|create_connection)\("
)
_EVALUATES = re.compile(r"(?<![.\w])(?:exec|eval)\(.*(?:urlopen|requests\.|b64decode|atob|stdin|base64)")


class Script(NamedTuple):
    code: str | None = None
    file: str | None = None


def script_of(words: list[str], input: str | None) -> Script:
    """What an interpreter is given to run. Nothing, for any other command."""
    if words[0] in ("source", "."):
        file = "".join(words[1:2])
        return Script(input) if file == "/dev/stdin" else Script(file=file)
    if (options := _CODE_OPTIONS.get(words[0])) is None:
        return Script()
    is_shell = words[0] in SHELLS
    given = Arguments(
        words[1:], "-o -O" if is_shell else f"{options} -m -W -X", stops=words[0] not in ("su", "script")
    )
    if given.has("-m --version") or (is_shell and given.has("-n")):
        return Script()
    if given.has(options):
        return Script("".join(given.operands[:1]) if is_shell else "\n".join(given.values(options)))
    if given.operands[:1] in ([], ["-"], ["/dev/stdin"]) or (is_shell and given.has("-s")):
        return Script(input)
    return Script(file=given.operands[0])


class Spelt(NamedTuple):
    lines: list[str]
    written: list[str]
    read: list[str]
    fetches: bool
    is_opaque: bool
    drives_htsm: bool


def spelt_in(code: str) -> Spelt:
    """For code in any language but the shell's."""
    for name, text in dict(_NAMED.findall(code)[:_MOST_NAMES]).items():
        code = code.replace(f"({name},", f"('{text}',").replace(f"({name})", f"('{text}')")
        code = re.sub(rf"\b{name}\.(?=write_|read_|unlink)", f"Path('{text}').".replace("\\", "/"), code)
    return Spelt(
        [line or " ".join(re.findall(_TEXT, words)) for line, words in _RUNS.findall(code)],
        ["".join(groups) for groups in _WRITES.findall(code)],
        _READS.findall(code),
        bool(_FETCHES.search(code)),
        code.strip() == UNKNOWN or bool(_EVALUATES.search(code)),
        bool(re.search(r"\b(?:import|from) htsm\b", code) and "Machine" in code),
    )
