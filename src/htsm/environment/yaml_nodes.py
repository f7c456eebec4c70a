"""Parsing hand-written YAML into nodes whose values are still text, and refusing what YAML would misread."""

import re
from typing import Any

import yaml
from msgspec import Struct

from htsm.environment.json_text import MAX_NESTING, TOO_DEEP
from htsm.environment.problems import Finding, Unreadable, shown

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_QUOTE = "put the whole value in double quotes"
_NO_REUSE = f"YAML's anchors and aliases are not read. Write the value out or, if this is text, {_QUOTE}"
_REMEDIES = {
    "maximum nesting": TOO_DEEP,
    "mapping values are not allowed": f"check the indentation or, if the value holds a colon and a space, {_QUOTE}",
    "unknown escape character": "in double quotes a backslash starts an escape; use single quotes, or write \\\\",
    "could not find expected ':'": "a key needs a colon and a space after it",
    "found unexpected end of stream": "this quote is never closed",
    "found unexpected document": "this quote is never closed",
    "expected ',' or": f"close this bracket or, if a value in it holds brackets, commas or ?, {_QUOTE}",
}
_OPENED = ("quoted scalar", "flow sequence", "flow mapping", "simple key")
_HASH_IN_TEXT = re.compile(r"[ \t]+(#[^\s#][^\n]*)")


class Node(Struct):
    line: int
    text: str = ""
    is_plain: bool = False
    """It has no quotes, so it may stand for a number, a boolean or null."""
    cut: str = ""
    """What YAML took for a comment, though it may be the rest of the text, as in `CUSTOMER #Zv82q9`."""
    items: list["Node"] | None = None
    """Of a list. For a mapping, its keys and values in turn."""
    is_mapping: bool = False
    in_brackets: bool = False


def parse_nodes(text: str) -> Node | None:
    """The root, or None if there are only comments. Raises Unreadable at the first mistake."""
    try:
        return _build(text)
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise _refusal(line, f"U+{error.character:04X} is a control character; delete it") from None


def _refusal(line: int, cause: str) -> Unreadable:
    return Unreadable([Finding((), cause, line=line)])


def _explained(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    lines, problem = text.rstrip("\n").split("\n"), error.problem or ""
    # An unclosed quote or bracket is noticed far from the mistake, so report the line where it opens.
    is_open = any(words in (error.context or "") for words in _OPENED) and "escape" not in problem
    mark = error.context_mark if is_open else error.problem_mark
    line = min(mark.line + 1 if mark else 1, len(lines))
    if lines[line - 1].startswith("```"):
        return _refusal(line, "a Markdown code fence is not YAML; remove it")
    if re.match(r" *[^\S ]", lines[line - 1]):
        return _refusal(line, "this line is indented with a tab or a no-break space; use plain spaces")
    if odd := [at for at in (line, line - 1) if at and ":\xa0" in lines[at - 1]]:
        return _refusal(odd[0], "a no-break space follows the colon; use a plain one")
    usual = f"check the indentation or, if the value starts with a quote, a bracket or a sign, {_QUOTE}"
    remedy = next((remedy for words, remedy in _REMEDIES.items() if words in problem), usual)
    return _refusal(line, f"not YAML ({problem}); {remedy}")


def _build(text: str) -> Node | None:
    documents: list[Node] = []
    open_lists, brackets = [documents], 0
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionEndEvent):
            open_lists.pop()
            brackets = max(brackets - 1, 0)
        elif isinstance(event, yaml.NodeEvent):
            node = _node(event, text)
            node.in_brackets = brackets > 0
            if len(open_lists) == 1 and node.is_plain and not node.text:
                continue
            open_lists[-1].append(node)
            if len(documents) > 1:
                raise _refusal(node.line, "a second YAML document begins here; remove the --- above it")
            if isinstance(event, yaml.CollectionStartEvent):
                node.items, node.is_mapping = [], isinstance(event, yaml.MappingStartEvent)
                open_lists.append(node.items)
                brackets += bool(event.flow_style)
                if len(open_lists) > MAX_NESTING + 1:
                    raise _refusal(node.line, TOO_DEEP)
    return documents[0] if documents else None


def _node(event: Any, text: str) -> Node:
    node, start, end = Node(event.start_mark.line + 1), event.start_mark.index, event.end_mark.index
    if event.anchor:
        raise _refusal(node.line, f"a value starts with & or *, and {_NO_REUSE}")
    if event.tag:
        # YAML reads `! self.paid` as `self.paid`, which is the opposite guard.
        raise _refusal(node.line, f"a value that starts with ! is a tag to YAML; {_QUOTE}")
    if isinstance(event, yaml.ScalarEvent):
        node.text, node.is_plain = event.value, not event.style
        if event.style in ("|", ">"):
            node.text = node.text.rstrip("\n")
        elif node.is_plain:
            _check_plain(node, text[start:end])
            cut = _HASH_IN_TEXT.match(text, end)
            node.cut = cut[1] if cut else ""
    return node


def _check_plain(node: Node, written: str) -> None:
    if node.text != node.text.strip().strip("\u200b\ufeff"):
        raise _refusal(node.line, f"{shown(node.text)} has a no-break or hidden space at its edge; retype it")
    if re.fullmatch(r"(?s)[“„‘].*[”“’]", node.text):
        raise _refusal(node.line, f'{node.text[:80]} is in curly quotes; use straight double quotes (")')
    if item := re.search(r"\n\s*- ", written):
        line = node.line + written.count("\n", 0, item.end())
        cause = f"YAML joins this line to the value above it; line it up with its list, or {_QUOTE}"
        raise _refusal(line, cause)
