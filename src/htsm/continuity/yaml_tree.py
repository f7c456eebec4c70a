"""YAML as a tree of nodes that know their position in the text."""

from typing import Any, Literal

import yaml
from msgspec import Struct

from htsm.wire.message import MAX_DEPTH

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


class UnreadableYaml(Exception):
    def __init__(self, line: int, cause: str, remedy: str) -> None:
        super().__init__(line, cause, remedy)


class Node(Struct):
    kind: Literal["null", "text", "alias", "list", "mapping"]
    start: int
    end: int
    """Just past its last character: comments and blank lines that follow are not part of it."""
    line: int
    text: str = ""
    flow: bool = False
    """Written in brackets or braces."""
    children: list["Node"] = []
    """The items of a list; the keys and values of a mapping, in turn."""

    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def find(self, key: str) -> tuple["Node", "Node"] | None:
        """The nodes of a key and of its value."""
        if self.kind != "mapping":
            return None
        return next((pair for pair in self.pairs() if pair[0].text == key), None)

    def get(self, key: str) -> "Node | None":
        pair = self.find(key)
        return pair[1] if pair and pair[1].kind != "null" else None


def parse_tree(text: str) -> Node | None:
    """The root, or None when there are only comments. Every scalar stays text."""
    try:
        return _build(text)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise UnreadableYaml(line, f"U+{error.character:04X} is a control character", "Delete it.") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> UnreadableYaml:
    context = error.context or ""
    # An unclosed quote or bracket is noticed far from the mistake, so report the line where it opens.
    opened = any(word in context for word in ("quoted scalar", "flow sequence", "flow mapping", "simple key"))
    mark = error.context_mark if opened else error.problem_mark
    line = min(mark.line + 1, text.count("\n")) if mark else 1
    remedy = "Check the indentation (spaces, no tabs), and put the whole of a value in double quotes."
    return UnreadableYaml(line, f"{error.problem} {context}".strip(), remedy)


def _build(text: str) -> Node | None:
    stream = Node("list", 0, 0, 1)
    stack = [stream]
    anchors: set[str] = set()
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionEndEvent):
            _close(stack.pop(), event)
        elif isinstance(event, yaml.NodeEvent):
            node = _node(event, text, anchors)
            stack[-1].children.append(node)
            if len(stream.children) > 1:
                raise UnreadableYaml(node.line, "a second YAML document begins", "Delete the --- above it.")
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(node)
                if len(stack) > MAX_DEPTH:
                    raise UnreadableYaml(
                        node.line, f"values are nested over {MAX_DEPTH} deep", "Flatten them."
                    )
    return stream.children[0] if stream.children else None


def _node(event: Any, text: str, anchors: set[str]) -> Node:
    node = Node("text", event.start_mark.index, event.end_mark.index, event.start_mark.line + 1)
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise UnreadableYaml(node.line, "a value starts with *", "Put the whole value in double quotes.")
        node.kind = "alias"
        return node
    if event.anchor:
        anchors.add(event.anchor)
    if not isinstance(event, yaml.ScalarEvent):
        node.kind = "list" if isinstance(event, yaml.SequenceStartEvent) else "mapping"
        node.flow = bool(event.flow_style)
    elif event.style in ("|", ">"):
        node.text = event.value.rstrip("\n")
        node.end = node.start + len(text[node.start : node.end].rstrip(" \n"))
    elif not event.style and event.value in _NULLS:
        node.kind = "null"
    else:
        node.text = event.value
    return node


def _close(node: Node, event: Any) -> None:
    node.end = event.end_mark.index if node.flow else node.children[-1].end
    if node.kind == "mapping":
        seen: dict[str, int] = {}
        for key, _ in node.pairs():
            if key.kind == "text" and key.text in seen:
                cause = f"the key {key.text!r} is already on line {seen[key.text]}"
                raise UnreadableYaml(key.line, cause, "Merge the two.")
            seen[key.text] = key.line
