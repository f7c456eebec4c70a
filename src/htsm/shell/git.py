"""A git command in a usual form, and the files that it names for writing."""

from typing import NamedTuple

from htsm.shell.files import Touched
from htsm.shell.words import UNKNOWN, Arguments

_FORCES = "-f --force-with-lease --mirror -d --delete --prune"


class Git(NamedTuple):
    words: list[str]
    """Without the options before the subcommand. Any push that can lose commits has --force."""
    folders: list[str]
    """Those that it changes to."""
    is_opaque: bool


def usual_form(words: list[str]) -> Git:
    before = Arguments(words[1:], "-C -c --git-dir --work-tree --namespace", stops=True)
    rest = before.operands
    if rest[:2] == ["subtree", "push"] or rest[:1] == ["send-pack"]:
        rest = ["push", *rest[1:]]
    if rest[:1] == ["push"]:
        given = Arguments(rest[1:], "-o --push-option --repo")
        if given.has("-n --dry-run -h --help"):
            rest = ["ls-remote"]  # All that such a push does is ask.
        elif given.has(_FORCES) or any(word.startswith(("+", ":")) for word in given.operands):
            rest = [*rest, "--force"]
    has_alias = any(setting.startswith("alias.") for setting in before.values("-c"))
    return Git(["git", *rest], before.values("-C"), has_alias or UNKNOWN in "".join(rest[:1]))


def touched(words: list[str], home: str) -> Touched:
    command = "".join(words[1:2])
    given = Arguments(words[2:], "-b -B -s --source -e --exclude --depth --branch --filter -o --origin")
    if command in ("rm", "mv") and not given.has("--cached -n"):
        kept = given.operands[-1:] if command == "mv" else []
        return Touched(kept, [it for it in given.operands if it not in kept])
    if command == "worktree" and given.operands[:1] == ["add"]:
        return Touched(given.operands[1:2])
    if command in ("checkout", "restore") and not given.has("--staged"):
        return Touched(given.operands)
    if command == "clean" and given.has("-x -X") and not given.has("-n --dry-run"):
        return Touched(removed=given.operands or ["."])
    if command == "clone":
        return Touched(given.operands[1:2] or [UNKNOWN])
    if command == "init":
        return Touched(given.operands[:1])
    if (
        command == "config"
        and given.has("--global --system")
        and not given.has("--get --get-all --get-regexp")
    ):
        is_change = given.has("--unset") or (given.operands[1:] and given.operands[0] != "get")
        return Touched([f"{home}/.gitconfig"] if is_change else [])
    return Touched()
