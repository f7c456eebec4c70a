"""Changing one value in YAML text, and leaving every other character as it is.

A round-trip library would restyle the file, and drop the comments that follow a removed item.
"""

import json
import re
from collections.abc import Iterator, Sequence

from htsm.continuity.yaml_tree import Node, parse_tree

Value = str | list[str] | dict[str, "Value"]

_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLAIN = re.compile(r"[^\W\d_](?:(?!: | #).)*(?<![: ])")
_NOT_TEXT = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_INDENTED_COMMENTS = re.compile(r"(?: +#.*\n)*")


def put(text: str, path: Sequence[str], value: Value) -> str:
    """Set the value at a path of keys, adding the keys that are missing."""
    parent = parse_tree(text)
    if parent is None or parent.kind == "null":
        return text + _block(_nested(path, value), 0)
    for depth, name in enumerate(path):
        pair = parent.find(name)
        if pair is None:
            return _add(text, parent, _nested(path[depth:], value))
        if depth == len(path) - 1 or pair[1].kind != "mapping":
            rest = path[depth + 1 :]
            return _replace(text, parent, *pair, _nested(rest, value) if rest else value)
        parent = pair[1]
    raise ValueError("the path is empty")


def append(text: str, items: Node, item: str) -> str:
    """Add to a list that is not empty."""
    return _add(text, items, [item])


def remove(text: str, items: Node, item: Node) -> str:
    """Take an item from a list that has others. Comments on its lines stay."""
    if items.flow:
        before, after = text[: item.start], text[item.end :]
        if comma := re.match(r"((?:\s|#.*\n)*), ?", after):
            return before + comma[1] + after[comma.end() :]
        return re.sub(r", *\Z", "", before) + after
    earlier = [other.end for other in items.children if other.start < item.start]
    dash = re.compile(r"^ *-", re.MULTILINE).search(
        text, max(earlier, default=_line_start(text, items.start))
    )
    assert dash
    end = _line_end(text, item.end)
    return text[: dash.start()] + _comments(text, item, dash.start(), end, len(dash[0]) - 1) + text[end:]


def comments(text: str) -> list[str]:
    root = parse_tree(text)
    return _comments(text, root, 0, len(text), 0).splitlines() if root else re.findall("#.*", text)


def _nested(path: Sequence[str], value: Value) -> dict[str, Value]:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def _json(value: Value) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _inline(value: Value) -> str:
    plain = isinstance(value, str) and value.isprintable() and _PLAIN.fullmatch(value)
    return value if plain and isinstance(value, str) and value.lower() not in _NOT_TEXT else _json(value)


def _is_inline(value: Value) -> bool:
    return isinstance(value, str) or not value


def _block(value: Value, indent: int) -> str:
    margin = " " * indent
    if not isinstance(value, dict):
        return "".join(f"{margin}- {_inline(item)}\n" for item in value)
    return "".join(
        f"{margin}{key}:"
        + (f" {_inline(inner)}\n" if _is_inline(inner) else f"\n{_block(inner, indent + 2)}")
        for key, inner in value.items()
    )


def _add(text: str, parent: Node, more: Value) -> str:
    if parent.flow:
        at = parent.children[-1].end if parent.children else parent.end - 1
        return text[:at] + (", " if parent.children else "") + _json(more)[1:-1] + text[at:]
    first = parent.children[0]
    if parent.kind == "list":
        dash = re.compile(r"^ *(?=-)", re.MULTILINE).search(text, _line_start(text, parent.start))
        indent = len(dash[0]) if dash else 0
    else:
        indent = _column(text, first.start)
    at = _line_end(text, parent.end)
    if indent == 0 and (comments := _INDENTED_COMMENTS.match(text, at)):
        at = comments.end()
    return text[:at] + _block(more, indent) + text[at:]


def _replace(text: str, parent: Node, key: Node, old: Node, value: Value) -> str:
    if parent.flow:
        return text[: key.end] + ": " + _json(value) + text[old.end :]
    indent = _column(text, key.start) + 2
    end = _line_end(text, old.end)
    beside = re.match(r"[ \t]*:([ \t]+#.*)", text[key.end : end])
    start = key.end + beside.end() if beside else key.end
    if beside or "\n" in text[key.end : old.end]:
        remark, kept = beside[1] if beside else "", _comments(text, old, start, end, indent)
    else:
        remark, kept = text[old.end : end - 1], ""
    if _is_inline(value):
        return f"{text[: key.end]}: {_inline(value)}{remark}\n{kept}{text[end:]}"
    return f"{text[: key.end]}:{remark}\n{kept}{_block(value, indent)}{text[end:]}"


def _comments(text: str, node: Node, start: int, end: int, indent: int) -> str:
    """The comments in a stretch of text that holds this node, each on a line of its own."""
    gaps = []
    for scalar in _scalars(node):
        # The first line of a block scalar is its header, which may carry a comment.
        first = _line_end(text, scalar.start) if text[scalar.start] in "|>" else scalar.start
        gaps.append(text[start:first])
        start = max(start, scalar.end)
    gaps.append(text[start:end])
    return "".join(f"{' ' * indent}{comment}\n" for comment in re.findall("#.*", "\n".join(gaps)))


def _scalars(node: Node) -> Iterator[Node]:
    if node.kind == "text":
        yield node
    for child in node.children:
        yield from _scalars(child)


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def _line_end(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)


def _column(text: str, at: int) -> int:
    return at - _line_start(text, at)
