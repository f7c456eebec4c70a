"""Guessing the command that runs a project's tests, from the files at its top."""

import json
import re
from pathlib import Path

_BY_FILE = {
    "Cargo.toml": ["cargo", "test"],
    "go.mod": ["go", "test", "./..."],
    "gradlew": ["./gradlew", "test"],
    "pom.xml": ["mvn", "-q", "test"],
    "mix.exs": ["mix", "test"],
    ".rspec": ["bundle", "exec", "rspec"],
    "*.sln": ["dotnet", "test"],
    "Package.swift": ["swift", "test"],
}
_NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock*": "bun"}
_PYTHON_RUNNERS = {
    "uv.lock": ["uv", "run", "pytest"],
    "poetry.lock": ["poetry", "run", "pytest"],
    ".venv/bin/pytest": [".venv/bin/pytest"],
    ".venv/Scripts/pytest.exe": [".venv/Scripts/pytest.exe"],
}
_PYTHON_TESTS = ("pytest.ini", "conftest.py", "test_*.py", "test*/test_*.py", "test*/*/test_*.py")


def usual_check(folder: Path) -> list[str] | None:
    def has(pattern: str) -> bool:
        return any(folder.glob(pattern))

    if re.search(rb"^test *:(?!=)", _content(folder / "Makefile"), re.MULTILINE):
        return ["make", "test"]
    if _has_test_script(folder / "package.json"):
        return [next((name for lock, name in _NODE_RUNNERS.items() if has(lock)), "npm"), "run", "test"]
    if command := next((command for name, command in _BY_FILE.items() if has(name)), None):
        return command
    if any(map(has, _PYTHON_TESTS)) or b"pytest" in _content(folder / "pyproject.toml"):
        return [*next((runner for mark, runner in _PYTHON_RUNNERS.items() if has(mark)), ["pytest"]), "-q"]
    return None


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _has_test_script(path: Path) -> bool:
    try:
        # `npm init` writes a script that only says this.
        return "no test specified" not in json.loads(_content(path))["scripts"]["test"]
    except (ValueError, LookupError, TypeError):
        return False
