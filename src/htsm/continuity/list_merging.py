"""Merging one of the map's lists item by item, so that each item and comment stays as it was written."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from htsm.continuity.map import as_text
from htsm.continuity.three_way import Sides, counted, merged_order, moves_clash
from htsm.continuity.yaml_edit import comments
from htsm.continuity.yaml_tree import Node, parse_tree

_DASH = re.compile(r"^ *(?=-)", re.MULTILINE)


class _Written(NamedTuple):
    head: str
    """Up to the end of the key's line."""
    margin: str | None
    """None if there are no items."""
    pieces: dict[tuple[str, int], str]
    """The items and the lines between them, by what each says, without the margin."""


def merge_items(texts: Sides[str]) -> str | None:
    """Each text holds one key, or nothing. None unless its values are lists with an item to a dash."""
    base, ours, theirs = map(_split, texts)
    if not (base and ours and theirs):
        return None
    orders = [list(side.pieces) for side in (base, ours, theirs)]
    full = [side for side in (ours, theirs) if side.margin is not None]
    if not full or moves_clash(*orders):
        return None
    body = ""
    for key in merged_order(*orders):
        mine, yours = ours.pieces.get(key) or theirs.pieces[key], theirs.pieces.get(key) or ours.pieces[key]
        body += Sides(base.pieces.get(key, mine), mine, yours).changed_one()
    head = Sides(base.head, full[0].head, full[-1].head).changed_one()
    return head + textwrap.indent(body, full[0].margin or "")


def loses_a_comment(texts: Sides[str], merged: str) -> bool:
    """Whether a comment that either side added is missing."""
    known = {*comments(texts.base), *comments(merged)}
    return not known.issuperset([*comments(texts.ours), *comments(texts.theirs)])


def structured_entries(text: str) -> set[str]:
    """The items that are lists or mappings themselves, as the map reads them."""
    return {as_text(item) for item in _items(parse_tree(text)) if item.children}


def _items(node: Node | None) -> Iterator[Node]:
    if node and node.kind == "list":
        yield from node.children
    elif node:
        for child in node.children:
            yield from _items(child)


def _split(text: str) -> _Written | None:
    root = parse_tree(text)
    if root is None or root.kind == "null":
        return _Written(text, None, {})
    if root.kind != "mapping" or root.flow or len(root.children) != 2:
        return None
    key, value = root.children
    if value.kind not in ("null", "list") or (value.flow and value.children):
        return None
    at = text.index("\n", key.end) + 1
    head, margin, pieces = text[:at], None, []
    for item in value.children:
        dash = _DASH.search(text, at)
        if dash is None:
            return None
        margin, end = dash[0], text.index("\n", max(item.end - 1, dash.end())) + 1
        pieces += _lines(text[at : dash.start()])
        pieces.append((f"- {as_text(item)}", re.sub(f"(?m)^{margin}", "", text[dash.start() : end])))
        at = end
    pieces += _lines(text[at:])
    keys = counted(key for key, _ in pieces)
    return _Written(head, margin, dict(zip(keys, (piece for _, piece in pieces), strict=True)))


def _lines(text: str) -> list[tuple[str, str]]:
    return [(line.strip(), f"{line.strip()}\n") for line in text.split("\n")[:-1]]
