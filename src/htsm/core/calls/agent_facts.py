"""What a coding agent's call would do, as its hook found out and put in the call's context.

Resolving a path is the one place where a decision looks at the disk. A replay of the journal runs no rule, so it
does not depend on that.
"""

import itertools
import os
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from htsm.environment.expressions.cel.values import FilePath
from htsm.environment.expressions.guards import GuardError
from htsm.wire.message import Fields

KEY = "htsm.agent"
"""In the context."""


class Check(Struct, frozen=True):
    current: bool


class AgentFacts(Struct, frozen=True, omit_defaults=True):
    """Paths are absolute and resolved."""

    folder: str
    """The one that the agent is in."""
    top: str
    """That of the project, or of its worktree that holds `folder`."""
    folders: tuple[str, ...] = ()
    """Those in which an agent is expected to write."""
    commands: tuple[tuple[str, ...], ...] = ()
    paths: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    own_files: tuple[str, ...] = ()
    """Those of htsm that it would change."""
    packages: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    opaque: bool = False
    network: bool = False
    operates: bool = False
    checks: dict[str, Check] | None = None
    """None unless a rule needs them, since they take git to find out."""


def resolved(path: str, folder: str) -> str:
    """With forward slashes on every system."""
    try:
        return os.path.realpath(os.path.join(folder, os.path.expanduser(path))).replace(os.sep, "/")
    except (OSError, ValueError):
        raise GuardError("that text cannot be a path") from None


class AgentCall:
    """The answers for an expression's `runs`, `paths` and the like."""

    def __init__(self, context: Fields) -> None:
        try:
            self._given = msgspec.convert(context.get(KEY), AgentFacts | None)
        except msgspec.ValidationError:
            self._given = None

    @property
    def _facts(self) -> AgentFacts:
        if self._given is None:
            raise GuardError("only a coding agent's hook knows what its call would do")
        return self._given

    def _path(self, text: str) -> FilePath:
        top = self._given.top if self._given else "."
        return FilePath(text, os.path.exists(text), lambda folder: resolved(folder, top))

    def path(self, text: str) -> FilePath:
        return self._path(resolved(text, self._given.folder if self._given else "."))

    def runs(self, command: str) -> bool:
        if not (wanted := command.split()):
            raise GuardError("runs() takes a command, such as 'git push'")
        return any(_is_command(wanted, words) for words in self._facts.commands)

    def value(self, name: str) -> Any:
        facts = self._facts
        if name == "checks" and facts.checks is None:
            raise GuardError("it is not known which checks had passed")
        if name == "agent":
            return {
                **{name: [*map(self._path, getattr(facts, name))] for name in ("folders", "reads", "own_files")},
                "listed": [*facts.listed], "network": facts.network, "operates": facts.operates,
            }  # fmt: skip
        if name == "paths":
            return [*map(self._path, facts.paths)]
        return [*facts.packages] if name == "packages" else msgspec.to_builtins(getattr(facts, name))


def _is_command(wanted: Sequence[str], words: Sequence[str]) -> bool:
    """Options may stand anywhere. The other words come first and in order, with only options between them."""
    if words[:1] != (wanted[0],):
        return False
    left = [word for word in wanted[1:] if not word.startswith("-")]
    for before, word in itertools.pairwise(words):
        if left and word == left[0]:
            left.pop(0)
        elif left and not word.startswith("-") and not (before.startswith("-") and "=" not in before):
            return False
    return not left and all(_has_option(words, word) for word in wanted[1:] if word.startswith("-"))


def _has_option(words: Sequence[str], option: str) -> bool:
    if option.startswith("--"):
        return any(option in (word, word.partition("=")[0]) for word in words)
    letters = "".join(word[1:] for word in words if word.startswith("-") and not word.startswith("--"))
    return set(option[1:]) <= set(letters)
