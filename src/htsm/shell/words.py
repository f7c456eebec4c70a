"""A command's options and operands."""

import re
from collections.abc import Sequence

UNKNOWN = "\ufffd"
"""Stands for a part of a word that only running the line would give."""


def program_of(word: str) -> str:
    """Without its folder, and for Python and pip without a version."""
    name = re.split(r"[/\\]", word)[-1].removesuffix(".exe")
    return re.sub(r"^(python|pip|pypy)[\d.]+$", r"\1", name)


class Arguments:
    def __init__(self, words: Sequence[str], valued: str = "", stops: bool = False) -> None:
        """`valued` lists the options that take a value. With `stops`, the first operand ends the options."""
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes, rest = valued.split(), iter(words)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif not word.startswith("-") or word == "-":
                self.operands += [word, *(rest if stops else ())]
            elif word.startswith("--") or word.partition("=")[0] in takes:
                name, sign, value = word.partition("=")
                self.options.append((name, next(rest, "") if name in takes and not sign else value))
            else:
                for at, letter in enumerate(word[1:], 2):
                    has_value = f"-{letter}" in takes
                    self.options.append((f"-{letter}", (word[at:] or next(rest, "")) if has_value else ""))
                    if has_value:
                        break

    def values(self, names: str) -> list[str]:
        return [value for name, value in self.options if name in names.split()]

    def has(self, names: str) -> bool:
        return bool(self.values(names))
