"""Walking a shell line's tree, to find each simple command with its words, its folder and its redirections."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from htsm.shell.words import UNKNOWN
from htsm.shell.wrappers import found_by

_MOST_TURNS = 20
_MOST_STEPS = 20_000
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_HEREDOC = re.compile(
    r"""(?<!<)<<-? *(?P<quote>['"]?)(?P<end>\w+)(?P=quote)(?P<rest>.*)\n(?P<body>(?:.*\n)*?)\t*(?P=end)$""",
    re.M,
)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Unreadable(Exception):
    """The line is no shell that can be parsed, or is too involved to follow."""


class Place:
    """The state of one shell."""

    def __init__(self, folder: str, variables: dict[str, str]) -> None:
        self.folder, self.variables = folder, variables

    def copy(self) -> "Place":
        return Place(self.folder, dict(self.variables))

    def path(self, word: str) -> str:
        return os.path.join(self.folder, word)


class Command(NamedTuple):
    words: list[str]
    place: Place
    input: str | None = None
    """The text of its standard input: UNKNOWN if that cannot be told, and None if it is given none."""


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _parse(text: str) -> Node:
    return Parser(_bash()).parse(f"{text}\n".encode("utf-8", "replace")).root_node


def _without_heredocs(text: str, place: Place) -> str:
    """The grammar fails on much that may follow `<<END` in its line, so each such text is put in a variable."""

    def moved(found: re.Match[str]) -> str:
        if not found["quote"] and re.search(r"\$\(|`", found["body"]):
            return found[0]
        place.variables[name := f"_heredoc{found.start()}"] = found["body"]
        return f"<<< ${name} {found['rest']}"

    return _HEREDOC.sub(moved, text)


def _printed(command: "Command | None") -> str:
    """What a command would write to a pipe, where its words tell."""
    words = command.words if command else [""]
    if words[0] == "echo" and "\\" not in "".join(words):
        return " ".join(word for word in words[1:] if word not in ("-n", "-e"))
    if words[0] == "find":
        return " ".join(found_by(words))
    return (command.input or UNKNOWN) if command and words == ["cat"] else UNKNOWN


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


class Walk:
    def __init__(self, run: Callable[[Command], None], redirect: Callable[[str, Place, bool], None]) -> None:
        """`redirect` is given a file, and whether it is written."""
        self._run, self._redirect, self._steps = run, redirect, 0
        self._latest: Command | None = None

    def line(self, text: str, place: Place) -> None:
        """Raises Unreadable, but only after all that can be read has been walked."""
        root = _parse(text)
        if root.has_error and not (again := _parse(_without_heredocs(text, place))).has_error:
            root = again
        self._walk(root, place)
        if root.has_error:
            raise Unreadable

    def _walk(self, node: Node, place: Place, input: str | None = None, more: tuple[Node, ...] = ()) -> None:
        """`more` has the redirections that the grammar hangs on a whole list, though they are its last command's."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Unreadable
        kind, parts = node.type, node.named_children
        if kind == "command":
            self._command(node, place, input, more)
        elif kind == "redirected_statement" and (body := node.child_by_field_name("body")):
            self._walk(body, place, input, (*(part for part in parts if part != body), *more))
        elif kind in ("list", "pipeline", "negated_command"):
            for at, part in enumerate(parts, 1):
                is_piped = kind == "pipeline"
                given = input
                if is_piped and at > 1:
                    is_simple = (parts[at - 2].child_by_field_name("body") or parts[at - 2]).type == "command"
                    given = _printed(self._latest if is_simple else None)
                self._walk(part, place.copy() if is_piped else place, given, more if at == len(parts) else ())
        elif kind == "variable_assignment":
            name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
            place.variables[_text(name or node)] = self._word(value, place) if value else ""
        elif kind == "for_statement":
            self._loop(node, place)
        elif kind.endswith("_redirect"):
            self._redirection(node, place, [])
        else:
            inner = place.copy() if kind in ("subshell", *_SUBSTITUTIONS) else place
            for part in parts:
                self._walk(part, inner, input)
        if kind not in ("command", "redirected_statement", "list", "pipeline", "negated_command"):
            self._latest = None
            for each in more:
                self._redirection(each, place, [])
                self._after_heredoc(each, place)

    def _loop(self, node: Node, place: Place) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = [word for each in node.children_by_field_name("value") for word in self._words(each, place)]
        for value in values if 0 < len(values) <= _MOST_TURNS else [UNKNOWN]:
            place.variables[_text(name or node)] = value
            if body:
                self._walk(body, place)

    def _command(self, node: Node, place: Place, input: str | None, more: tuple[Node, ...]) -> None:
        words: list[str] = []
        for part in (*node.named_children, *more):
            if part.type.endswith("_redirect"):
                given = self._redirection(part, place, words)
                input = input if given is None else given
            elif part.type == "variable_assignment":
                self._walk(part, place.copy())
            elif part.type != "comment":
                words += self._words(part.named_children[0] if part.type == "command_name" else part, place)
        if words:
            self._run(Command(words, place, input))
        self._latest = Command(words, place, input) if words else None
        for each in more:
            self._after_heredoc(each, place)

    def _after_heredoc(self, node: Node, place: Place) -> None:
        """The grammar puts the rest of the line inside the redirection."""
        for at, part in enumerate(node.children if node.type == "heredoc_redirect" else ()):
            if part.type == "pipeline" or node.field_name_for_child(at) == "right":
                self._walk(part, place, _printed(self._latest) if part.type == "pipeline" else None)

    def _redirection(self, node: Node, place: Place, words: list[str]) -> str | None:
        """Gives the input, if it is one. Arguments that follow it are added to `words`."""
        if node.type == "herestring_redirect":
            return self._word(node.named_children[-1], place)
        if node.type == "heredoc_redirect":
            for part in node.children_by_field_name("redirect"):
                self._redirection(part, place, words)
            words += [self._word(part, place) for part in node.children_by_field_name("argument")]
            bodies = [part for part in node.named_children if part.type == "heredoc_body"]
            for body in bodies:
                self._walk(body, place)
            return "".join(map(_text, bodies))
        targets = [self._word(part, place) for part in node.children_by_field_name("destination")]
        sign = next((part.type for part in node.children if not part.is_named), "")
        words += targets[1:]
        if targets and not (sign.endswith("&") and re.fullmatch(r"\d+|-", targets[0])):
            self._redirect(targets[0], place, ">" in sign)
        return UNKNOWN if sign == "<" and targets[:1] == [UNKNOWN] else None

    def _words(self, node: Node, place: Place) -> list[str]:
        word = self._word(node, place)
        if node.type in ("simple_expansion", "expansion"):
            return word.split()
        is_bare = node.type == "concatenation" and not re.search("['\"]", _text(node))
        return list(_without_braces(word)) if is_bare and word.count("{") < 5 else [word]

    def _word(self, node: Node, place: Place) -> str:
        kind, text = node.type, _text(node)
        if kind == "word":
            text = re.sub(r"^(\w+=)?~(?=/|$)", lambda it: (it[1] or "") + place.variables["HOME"], text)
            return re.sub(r"\\(.)", r"\1", text)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return UNKNOWN if re.search(r"\\[xuU0-7]", text) else text[2:-1].replace("\\n", "\n")
        if kind == "concatenation":
            return "".join(self._word(part, place) for part in node.children)
        if kind == "string":
            return self._quoted(node, place)
        if kind in ("simple_expansion", "expansion"):
            self._walk(node, place)
            found = re.fullmatch(r"\$\{?(\w+)(?::?[-=]([^$`]*)|:\?.*)?\}?", text.strip().removesuffix("}"))
            known = place.variables | {"PWD": place.folder}
            return known.get(found[1], found[2] or UNKNOWN) if found else UNKNOWN
        if kind in _SUBSTITUTIONS:
            self._walk(node, place)
            return _output(text.strip("$()` "), place)
        self._walk(node, place)
        return UNKNOWN if kind in ("arithmetic_expansion", "array") else text

    def _quoted(self, node: Node, place: Place) -> str:
        data, at, pieces = node.text or b"", 1, []
        for part in (part for part in node.named_children if part.type != "string_content"):
            start = part.start_byte - node.start_byte + len(_text(part)) - len(_text(part).lstrip())
            pieces += [_unescaped(data[at:start]), self._word(part, place)]
            at = part.end_byte - node.start_byte
        return "".join([*pieces, _unescaped(data[at:-1])])


def _unescaped(data: bytes) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", data.decode("utf-8", "replace"))


def _output(command: str, place: Place) -> str:
    """That of the few substitutions whose answer is plain beforehand."""
    if command == "pwd":
        return place.folder
    if command == "git rev-parse --show-toplevel":
        return place.variables["\0top"]
    if re.match(r"mktemp\b", command):
        return f"{place.variables['TMPDIR']}/{UNKNOWN}"
    found = re.fullmatch(r"(?:which|command -v) ([\w.-]+)", command)
    return f"{UNKNOWN}/{found[1]}" if found else UNKNOWN


def _without_braces(word: str) -> Iterator[str]:
    if found := _BRACES.search(word):
        for choice in found[1].split(",")[:_MOST_TURNS]:
            yield from _without_braces(word[: found.start()] + choice + word[found.end() :])
    else:
        yield word
