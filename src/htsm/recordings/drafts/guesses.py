"""A draft of an environment file, with the reason for each guess in it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from htsm.text import printable

Keys = tuple[str, ...]
_PLAIN = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z_$][\w.$-]*", re.ASCII)


class Guesses:
    def __init__(self, tools: list[str]) -> None:
        self.environment: dict[str, Any] = {"types": {}, "tools": {name: {} for name in tools}}
        self._reasons: dict[Keys, str] = {}

    def guess(self, keys: Keys, value: Any, why: str) -> None:
        """The first guess at a key stands."""
        holder = self.environment
        for key in keys[:-1]:
            holder = holder.setdefault(key, {})
        if keys[-1] not in holder:
            holder[keys[-1]], self._reasons[keys] = value, why

    def entry(self, tool: str) -> dict[str, Any]:
        entry: dict[str, Any] = self.environment["tools"][tool]
        return entry

    def reads(self, tool: str) -> bool:
        return "reads" in self.entry(tool)

    def as_yaml(self) -> str:
        return "\n".join(
            [
                "# A draft. Each comment says why the line below it was guessed.",
                *self._lines(self.environment, ()),
            ]
        )

    def _lines(self, mapping: dict[str, Any], outer: Keys) -> Iterator[str]:
        """PyYAML cannot write comments. A value in JSON is YAML too."""
        indent = "  " * len(outer)
        for key, value in mapping.items():
            if why := self._reasons.get((*outer, key)):
                yield f"{indent}# {printable(' '.join(why.split()))}"
            if isinstance(value, dict) and value:
                yield f"{indent}{_written(key)}:"
                yield from self._lines(value, (*outer, key))
            else:
                yield f"{indent}{_written(key)}: {_written(value)}"


def _written(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value):
        return value
    if "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(mark if mark.isprintable() else f"\\U{ord(mark):08x}" for mark in quoted)
