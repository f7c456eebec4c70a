"""Commands that run another command."""

import itertools
import re

from htsm.shell.packages import UV_OPTIONS
from htsm.shell.words import UNKNOWN, Arguments

_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D --user --group", "doas": "-u", "env": "-u -C --unset --chdir", "command": "",
    "builtin": "", "exec": "-a", "nohup": "", "time": "-f -o", "nice": "-n", "ionice": "-c -n", "setsid": "",
    "stdbuf": "-i -o -e", "timeout": "-s -k --signal --kill-after", "flock": "-w -E", "busybox": "",
    "caffeinate": "", "xvfb-run": "-s -n", "strace": "-o -e -p", "unbuffer": "", "chronic": "", "corepack": "",
    "xargs": "-I -n -P -d -L -a -s -E", "parallel": "-j", "cross-env": "", "dotenv": "-e -f",
    "uv run": UV_OPTIONS, "uvx": UV_OPTIONS, "poetry run": "", "pipenv run": "", "pdm run": "", "hatch run": "",
    "pipx run": "--spec --python", "conda run": "-n -p --name", "bundle exec": "", "pnpm exec": "",
    "npx": "-p --package",
}  # fmt: skip
"""With their options that take a value."""
_WITH_AN_OPERAND = ("timeout", "flock")


def inner_commands(words: list[str], input: str | None) -> list[list[str]]:
    """`words` begins with a program's plain name."""
    name = words[0]
    if name == "find":
        starts = [at for at, word in enumerate(words) if word in ("-exec", "-execdir", "-ok")]
        found = (itertools.takewhile(lambda word: word not in (";", "+"), words[at + 1 :]) for at in starts)
        return [
            [word.replace("{}", each) for word in inner]
            for inner in map(list, found)
            for each in found_by(words)
        ]
    if name in ("python", "py", "pypy"):
        for at, word in enumerate(itertools.takewhile(lambda word: word[:1] == "-", words[1:]), 2):
            if module := re.fullmatch(r"-[IuBEsSqO]*m(.*)", word):
                return [[*filter(None, [module[1]]), *words[at:]]]
        return []
    if name == "env" and words[1:2] == ["-S"]:
        return [["sh", "-c", " ".join(words[2:])]]
    size = 2 if " ".join(words[:2]) in _WRAPPERS else 1
    if (valued := _WRAPPERS.get(" ".join(words[:size]))) is None:
        return []
    given = Arguments(words[size:], valued, stops=True)
    if name == "command" and given.has("-v -V"):
        return []
    inner = list(itertools.dropwhile(re.compile(r"\w+=").match, given.operands[name in _WITH_AN_OPERAND :]))
    if name in ("xargs", "parallel") and inner:
        marks, items = given.values("-I"), (input or UNKNOWN).split()
        if marks and marks[0]:
            return [[word.replace(marks[0], item) for word in inner] for item in items]
        return [[*inner, *items]]
    return [inner]


def found_by(find: list[str]) -> list[str]:
    """Paths that stand for what `find` would find."""
    roots = list(itertools.takewhile(lambda word: word[:1] not in "-(!", find[1:])) or ["."]
    triples = zip(find, find[1:], find[2:], strict=False)
    names = [
        name for before, test, name in triples if test in ("-name", "-iname") and before not in ("!", "-not")
    ]
    return [f"{root}/{name}" for root in roots for name in names or [UNKNOWN]]
