"""The packages that a project's manifests and lock files name."""

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

_INSTALLERS = ("pip", "setuptools", "wheel", "uv", "npm", "pnpm", "yarn")
_DEEPEST, _MOST_FOLDERS = 3, 2000
_NOT_THE_PROJECT = ("node_modules", "venv", "target", "vendor", "dist", "build", "site-packages")
_NAME = r"[\w@][\w./-]*"
_BY_LINE = {
    "*requirements*.txt": rf"^({_NAME})", "*requirements*.in": rf"^({_NAME})", "constraints*.txt": rf"^({_NAME})",
    "requirements/*": rf"^({_NAME})",
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "Cargo.lock", "pylock.toml"), r'^name = "(.+)"'),
    "package-lock.json": r'node_modules/((?:@[\w.-]+/)?[\w.-]+)":',
    "yarn.lock": rf'^"?({_NAME})@', "pnpm-lock.yaml": rf"^  '?/?({_NAME})@",
    "go.mod": r"^(?:require|module|tool)?\s+(\S+\.\S+/\S+)", "go.sum": r"^(\S+) v",
    "setup.py": rf"""['"]({_NAME})(?:\[.*\])?\s*[<>=~]=""", "setup.cfg": rf"^\s+({_NAME})\s*(?:[<>=~]=.*)?$",
}  # fmt: skip
_DOCUMENTS = ("pyproject.toml", "Cargo.toml", "Pipfile", "package.json")
_LISTS = re.compile(r"(?i).*dependencies|dependency-groups|requires|(dev-)?packages")


def listed(packages: Iterable[str], top: str) -> list[str]:
    """Those that the project names. The installers themselves always count."""
    known = {_plain(name) for name in (*_INSTALLERS, *_names_under(top))}
    # A Go command lies inside its module.
    return [
        name
        for name in packages
        if any(_plain(name.rsplit("/", cut)[0]) in known for cut in range(name.count("/") + 1))
    ]


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _names_under(top: str) -> Iterator[str]:
    for count, (folder, folders, files) in enumerate(os.walk(top)):
        goes_on = len(Path(folder).relative_to(top).parts) < _DEEPEST and count < _MOST_FOLDERS
        folders[:] = sorted(it for it in folders if goes_on and it[0] != "." and it not in _NOT_THE_PROJECT)
        for name in files:
            with contextlib.suppress(OSError, ValueError, RecursionError):
                yield from _names_in(Path(folder, name))


def _names_in(file: Path) -> Iterable[str]:
    if file.name in _DOCUMENTS:
        text = file.read_text("utf-8-sig")
        return list(_dependencies(json.loads(text) if file.suffix == ".json" else tomllib.loads(text), False))
    for glob, pattern in _BY_LINE.items():
        if fnmatch(f"{file.parent.name}/{file.name}" if "/" in glob else file.name, glob):
            return re.findall(pattern, file.read_text("utf-8-sig", "replace"), re.MULTILINE)
    return ()


def _dependencies(value: object, is_inside: bool) -> Iterator[str]:
    if isinstance(value, list) and is_inside:
        yield from (found[0] for it in value if isinstance(it, str) and (found := re.match(r"[\w.-]+", it)))
    for key, item in value.items() if isinstance(value, dict) else ():
        if is_inside and not isinstance(item, list):
            yield key
        else:
            yield from _dependencies(item, is_inside or bool(_LISTS.fullmatch(key)))
