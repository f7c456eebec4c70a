"""Merging two branches' maps.

What the result must say is decided first, from the three maps as values. Its text is then put together from the
two sides, one key of the top level at a time, so that comments and keys that htsm does not read survive.
"""

import contextlib
import itertools
from collections.abc import Callable

from msgspec.structs import replace

from htsm.continuity.list_merging import loses_a_comment, merge_items, structured_entries
from htsm.continuity.map import Map, MapFile
from htsm.continuity.map_keys import LISTS, SUBGOALS
from htsm.continuity.surface import Layout, SurfaceError
from htsm.continuity.three_way import Sides, conflict, merged_lines, merged_order
from htsm.continuity.words import bare
from htsm.continuity.yaml_tree import UnreadableYaml

_TEXTS = ("objective", "current", "next_action")


class _Draft(MapFile):
    """A map that is only in memory."""

    def __init__(self, layout: Layout, text: str) -> None:
        super().__init__(layout)
        self._data = text.encode()

    def data(self) -> bytes:
        return self._data

    def edit_data(self, change: Callable[[bytes], bytes]) -> bool:
        before, self._data = self._data, change(self._data)
        return before != self._data

    def has_unread_keys(self) -> bool:
        self.read()
        return bool(self.unread_keys())

    def blocks(self) -> dict[str, str]:
        """The text of each key of the top level, with the comments above it. What precedes the first is under ""."""
        text, root, _ = self.parse(self.text())
        if root is None or root.flow or root.kind == "null":
            return {"": text}
        starts, floor = {"": 0}, None
        for key, value in root.pairs():
            start = text.rfind("\n", 0, key.start) + 1
            while (
                floor is not None
                and (above := text.rfind("\n", 0, start - 1) + 1) > floor
                and text[above] in "#\n"
            ):
                start = above
            starts[key.text], floor = start, max(key.end, value.end) - 1
        spans = itertools.pairwise([*starts.values(), len(text)])
        return {key: text[start:end] for key, (start, end) in zip(starts, spans, strict=True)}


def merge_maps(layout: Layout, texts: Sides[str]) -> tuple[str, bool]:
    """The merged text, and whether it is free of conflicts. Only what was written by hand can conflict."""
    drafts = Sides(*(_Draft(layout, text) for text in texts))
    wanted = _decide(Sides(*(draft.read() for draft in drafts)))
    for draft, field in itertools.product(drafts, _TEXTS):
        draft.set(field, getattr(wanted, field))
    blocks = Sides(*(draft.blocks() for draft in drafts))
    parts = []
    conflicts: dict[str, str] = {}
    # A key that one side removed is still merged, since the other may have changed it.
    kept = [key for key in blocks.base if key in blocks.ours and key in blocks.theirs]
    for key in merged_order(kept, list(blocks.ours), list(blocks.theirs)):
        versions = Sides(*(side.get(key, "") for side in blocks))
        text, clean = _merge_block(layout, key, versions, wanted)
        parts.append(text if clean else versions.ours or versions.theirs)
        conflicts |= {} if clean else {key: text}
    result = _Draft(layout, "".join(parts))
    for key in LISTS:
        present = result.read().entries(key)
        for at, entry in enumerate(present):
            if present[: at + 1].count(entry) > wanted.entries(key).count(entry):
                result.remove(key, entry)
        for entry in wanted.entries(key):
            if entry not in present:
                result.add(key, entry)
    return "".join((result.blocks() | conflicts).values()), not conflicts


def _decide(maps: Sides[Map]) -> Map:
    base, ours, theirs = maps
    lists = {key: tuple(merged_order(*(side.entries(key) for side in maps))) for key in LISTS}
    # Our subgoal stays unless they have ended that very one. Then our next action, if it is as old, is done too.
    subgoals = tuple(it for it in lists[SUBGOALS] if it in ours.active_subgoals)
    overtaken = ours.subgoal is not None and ours.subgoal not in subgoals
    if not subgoals and ours.active_subgoals == base.active_subgoals:
        subgoals = lists[SUBGOALS]
    action = ours.next_action
    if action == base.next_action and (overtaken or action is None):
        action = theirs.next_action
    steps = [it for it in lists[SUBGOALS] if it not in subgoals]
    if theirs.next_action not in (base.next_action, action, None):
        steps.append(theirs.next_action or "")
    lists["merged_steps"] = tuple({bare(it): it for it in (*lists["merged_steps"], *steps)}.values())
    merged = replace(ours, next_action=action, **lists | {SUBGOALS: subgoals})
    is_pursued = ours.next_action not in (base.next_action, None) or bool(
        {*ours.active_subgoals} - {*base.active_subgoals}
    )
    for field in ("objective", "current"):
        texts = Sides(*(getattr(side, field) for side in maps))
        stays, question = _objective(texts, is_pursued)
        merged = replace(merged, **{field: stays})
        if question:
            merged = replace(merged, open_questions=(*merged.open_questions, question))
    return merged


def _objective(texts: Sides[str | None], is_pursued: bool) -> tuple[str | None, str | None]:
    """The one that stays, and a question about the other. `is_pursued` says that we have gone on with ours."""
    if texts.theirs in (texts.base, texts.ours):
        return texts.ours, None
    if texts.ours == texts.base and not (is_pursued and texts.ours):
        replaced = texts.ours and texts.theirs
        return (
            texts.theirs,
            f"A merged branch replaced this objective. Does it still stand? {texts.ours}"
            if replaced
            else None,
        )
    if texts.theirs:
        return texts.ours, f"A merged branch had another objective. Does it still stand? {texts.theirs}"
    ended = f"A merged branch had finished its objective. Does this one still stand? {texts.ours}"
    return texts.ours, ended if texts.ours == texts.base else None


def _merge_block(layout: Layout, key: str, texts: Sides[str], wanted: Map) -> tuple[str, bool]:
    lists = [field for field in MapFile(layout).keys.fields_under(key) if field in LISTS]
    if len(set(texts)) < 3:
        return texts.changed_one(), True
    if not key and texts.ours.lstrip().startswith("{") and not _Draft(layout, texts.theirs).has_unread_keys():
        return texts.ours, True  # The whole map, written as JSON.
    merged = merged_lines(texts)
    text = merged[0] if merged[1] else merged_lines(texts, "--union")[0]
    if lists:
        return _merge_lists(layout, texts, text, {field: wanted.entries(field) for field in lists})
    with contextlib.suppress(SurfaceError):
        root = MapFile(layout).parse(text)[1]
        node = root and root.get(key)
        # In someone's own list, a union is right only if both sides did nothing but add to its end.
        appended = all(side.startswith(texts.base) for side in texts) and node and node.kind == "list"
        if merged[1] or appended or root is None:
            return text, True
    return merged[0], False


def _merge_lists(
    layout: Layout, texts: Sides[str], by_lines: str, wanted: dict[str, tuple[str, ...]]
) -> tuple[str, bool]:
    """For a key that holds htsm's own lists. Plain entries are put right afterwards, but nothing else would be."""
    by_items = None
    with contextlib.suppress(UnreadableYaml):
        by_items = merge_items(texts)
    entries = {entry for each in wanted.values() for entry in each}
    for text in (by_items, by_lines, texts.ours, texts.theirs):
        with contextlib.suppress(SurfaceError, UnreadableYaml):
            if text is None:
                continue
            content = MapFile(layout).parse(text)[2]
            if text is by_lines and any(sorted(content.entries(it)) != sorted(wanted[it]) for it in wanted):
                continue
            structured = entries & (structured_entries(texts.ours) | structured_entries(texts.theirs))
            if structured <= structured_entries(text) and not loses_a_comment(texts, text):
                return text, True
    return conflict(texts), False
