"""Merging two branches' versions of a surface. Both sides' entries are kept, and what either cut stays cut."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from htsm.continuity import git
from htsm.continuity.cutting import LIST_FILES
from htsm.continuity.evidence import as_lines
from htsm.continuity.handoff import is_hand_written
from htsm.continuity.map_merging import merge_maps
from htsm.continuity.markdown import ListFile, ListItem
from htsm.continuity.plan import read_step
from htsm.continuity.surface import Layout, SurfaceFile, digest
from htsm.continuity.three_way import Sides, counted, merged_lines, merged_order, moves_clash

_MOST_STASHES = 20
_SEEN = re.compile(r" <!-- seen .* -->\Z")


class _Piece(NamedTuple):
    gap: str
    """The blank lines before it."""
    text: str


def merge(layout: Layout, surface: str, versions: Sides[bytes]) -> tuple[bytes, bool]:
    """The merged file, and whether it is free of conflicts. Raises SurfaceError if a side cannot be read."""
    if surface == "evidence":
        lines = (counted(filter(bytes.strip, as_lines(data).split(b"\n"))) for data in versions)
        return b"".join(line + b"\n" for line, _ in merged_order(*lines)), True
    file = SurfaceFile(layout.home, layout.paths[surface])
    texts = Sides(*map(file.decode, versions))
    if surface == "map":
        # In a rebase, or when a stash is applied, git calls the other branch ours, and the work in hand theirs.
        is_swapped = _rebasing(layout) or _unstashing(layout, versions)
        text, clean = merge_maps(layout, Sides(texts.base, texts.theirs, texts.ours) if is_swapped else texts)
    elif surface in LIST_FILES:
        text, clean = _merge_list(LIST_FILES[surface](layout), texts)
    elif is_hand_written(texts.theirs):
        text, clean = merged_lines(texts) if is_hand_written(texts.ours) else (texts.theirs, True)
    else:
        text, clean = texts.ours, True
    return file.encode(text, like=versions.ours), clean


def _rebasing(layout: Layout) -> bool:
    marks = (git.private_path(layout.home, name) for name in ("rebase-merge", "rebase-apply/rebasing"))
    return any(mark and mark.exists() for mark in marks)


def _unstashing(layout: Layout, versions: Sides[bytes]) -> bool:
    """Git does not tell a driver so. But their side is then a stash's map, and the base is what it was made on."""

    def holds(commit: str, data: bytes) -> bool:
        stored = git.output(layout.home, "cat-file", "blob", f"{commit}:./{layout.paths['map']}")
        return stored is not None and digest(stored) == digest(data)

    stashes = (git.answer(layout.home, "stash", "list", f"-{_MOST_STASHES}", "--format=%H") or "").split()
    return any(
        holds(it, versions.theirs) and holds(f"{it}^", versions.base) for it in ("MERGE_AUTOSTASH", *stashes)
    )


def _merge_list(file: ListFile, texts: Sides[str]) -> tuple[str, bool]:
    base, ours, theirs = (_pieces(file, text) for text in texts)
    if moves_clash(list(base), list(ours), list(theirs)):
        return merged_lines(texts)
    merged = ""
    for key in merged_order(base, list(ours), list(theirs)):
        mine, yours = ours.get(key) or theirs[key], theirs.get(key) or ours[key]
        # With no base, a tick on either side stands.
        was = base.get(key, min(mine, yours, key=lambda piece: piece.text))
        gap, text = (Sides(*versions).changed_one() for versions in zip(was, mine, yours, strict=True))
        # Prose that began a file would otherwise run on from the entry before it.
        opened_a_file = key in (next(iter(side), None) for side in (ours, theirs))
        merged += (gap or "\n" * bool(merged and opened_a_file and not re.match(r"[-*+] ", text))) + text
    return merged, True


def _pieces(file: ListFile, text: str) -> dict[tuple[Hashable, int], _Piece]:
    """The entries and the paragraphs between them, by what each says."""
    lines, entries = text.split("\n")[:-1], {entry.line - 1: entry for entry in file.parse(text)}
    keys: list[Hashable] = []
    pieces, start, row = [], 0, 0
    while row < len(lines):
        end = entries[row].end if row in entries else row + 1
        if lines[row].strip():
            while row not in entries and end < len(lines) and lines[end].strip() and end not in entries:
                end += 1
            keys.append(_identity(entries[row]) if row in entries else tuple(lines[row:end]))
            pieces.append(_Piece("\n" * (row - start), "".join(f"{line}\n" for line in lines[row:end])))
            start = end
        row = end
    return dict(zip(counted(keys), pieces, strict=True))


def _identity(entry: ListItem) -> str:
    """An entry stays the same one when it is ticked, or when a claim is renewed."""
    return _SEEN.sub("", read_step(entry).text)
