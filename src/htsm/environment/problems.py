"""What is wrong with an environment file, and where."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

from htsm.environment.definition import FILE_NAME
from htsm.text import nearest

KeyPath = tuple[str | int, ...]

MOST_FINDINGS = 1000


class Problem(Struct, frozen=True):
    """A mistake as the user is shown it, with its file and line."""

    severity: Literal["error", "warning"]
    path: str
    """Like `types.REFUND.transitions[1].if`; empty for the file as a whole."""
    line: int | None
    text: str
    fatal: bool = False
    """Whether a machine must refuse to run on this file."""
    source: str = FILE_NAME

    def __str__(self) -> str:
        place = f"{self.source}:{self.line}" if self.line else self.source
        return ": ".join(part for part in (place, self.severity, self.path, self.text) if part)


class Finding(Struct, frozen=True):
    """A problem before its line is looked up."""

    path: KeyPath
    text: str
    level: Literal["fatal", "error", "warning"] = "fatal"
    """A machine refuses to run only on a `fatal` one. The user sees that as an error too."""
    line: int | None = None

    def placed(self, lines: dict[KeyPath, int], source: str) -> Problem:
        """This finding with a line: its own, its key's, or that of the nearest key that encloses it."""
        enclosing = (lines.get(self.path[:size]) for size in range(len(self.path), -1, -1))
        line = self.line or next(filter(None, enclosing), None)
        severity: Literal["error", "warning"] = "warning" if self.level == "warning" else "error"
        text = "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in self.text)
        return Problem(severity, path_text(self.path), line, text, self.level == "fatal", source)


class Unreadable(Exception):
    """Checking can go no further. These are all the findings."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)


class Findings:
    """A list of bounded length, since a large file can hold millions of mistakes.

    Too many fatal findings stop the checking. Too many lesser ones are only dropped, because stopping for
    them could hide a fatal one.
    """

    def __init__(self) -> None:
        self._found: list[Finding] = []
        self._fatal = self._others = 0

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found)

    def add(self, finding: Finding) -> None:
        if finding.level == "fatal":
            self._fatal += 1
            if self._fatal > MOST_FINDINGS:
                last = Finding(
                    (), f"checking stopped after {MOST_FINDINGS:,} errors; mend these, and check again"
                )
                raise Unreadable([*self._found, last])
        else:
            self._others += 1
            if self._others > MOST_FINDINGS + 1:
                return
            if self._others > MOST_FINDINGS:
                finding = Finding(
                    (), f"only the first {MOST_FINDINGS:,} lesser problems are listed", "warning"
                )
        self._found.append(finding)


def path_text(path: KeyPath) -> str:
    text = ""
    for key in path:
        if isinstance(key, str) and re.fullmatch(r"[\w#*$-]{1,130}", key):
            text += f".{key}"
        else:
            text += f"[{shown(key)}]"
    return text.removeprefix(".")


def shown(value: Any) -> str:
    """A value as the file spells it, short and safe to print."""
    text = json.dumps(value, ensure_ascii=False)
    text = text if len(text) <= 80 else f"{text[:77]}..."
    return (
        text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    )


def choose(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is not among the choices."""
    choices = list(choices)
    if guess := nearest(word, choices):
        return f"did you mean {shown(guess)}?"
    return f"choose from {', '.join(choices[:30])}" + (", ..." if len(choices) > 30 else "")
