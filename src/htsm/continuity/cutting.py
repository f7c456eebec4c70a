"""Removing entries from any surface by their numbers, and putting them back."""

from collections.abc import Collection

from htsm.continuity.cuts import Cut, Cuts
from htsm.continuity.evidence import EvidenceFile
from htsm.continuity.map import MapFile
from htsm.continuity.map_keys import PARTS
from htsm.continuity.plan import PlanFile
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.surface import Layout, SurfaceError, check_numbers
from htsm.continuity.system_map import SystemMapFile

LIST_FILES: dict[str, type[PlanFile | SystemMapFile | ScratchFile]] = {
    "plan": PlanFile,
    "system": SystemMapFile,
    "scratch": ScratchFile,
}


def cut(layout: Layout, surface: str, numbers: Collection[int], at: str) -> Cut:
    places = sorted(set(numbers))
    cuts = Cuts(layout.home)
    if surface in PARTS:
        map_file = MapFile(layout)
        texts = map_file.read().entries(PARTS[surface])
        check_numbers(surface, places, len(texts))
        kept = cuts.keep(surface, [texts[n - 1] for n in places], at, places)
        for text in kept.entries:
            map_file.remove(PARTS[surface], text)
    elif surface in LIST_FILES:
        file = LIST_FILES[surface](layout)
        if isinstance(file, PlanFile):
            file.take_merged()
        entries = file.entries()
        check_numbers(surface, places, len(entries))
        kept = cuts.keep(surface, [entries[n - 1].body for n in places], at, places)
        for n in reversed(places):
            file.remove(entries[n - 1])
    else:
        evidence = EvidenceFile(layout)
        lines = evidence.load().lines()
        check_numbers(surface, places, len(lines))
        kept = cuts.keep(surface, [lines[n - 1].decode("utf-8", "replace") for n in places], at, places)
        evidence.remove([(n, lines[n - 1]) for n in places])
    return kept


def restore(layout: Layout, n: int) -> Cut:
    """Put back the entries of a cut. In the map they go at the end of their list; elsewhere, where they were."""
    cuts = Cuts(layout.home)
    kept = cuts.get(n)
    if kept.restored:
        raise SurfaceError(f"Cut {n} is restored already.", "restored")
    if kept.surface in PARTS:
        for text in kept.entries:
            MapFile(layout).add(PARTS[kept.surface], text)
    elif kept.surface == "evidence":
        EvidenceFile(layout).insert(zip(kept.places, (line.encode() for line in kept.entries), strict=True))
    elif kept.places:
        file = LIST_FILES[kept.surface](layout)
        for place, body in zip(kept.places, kept.entries, strict=True):
            file.insert(place, body)
    elif kept.surface == "scratch":
        ScratchFile(layout).edit(lambda text: kept.entries[0] + text)
    else:
        # Text cut from the handoff goes to scratch. In the handoff, the next /compact would cut it again.
        ScratchFile(layout).add(kept.entries[0].strip())
    return cuts.mark_restored(kept)


def empty_scratch(layout: Layout, at: str) -> Cut | None:
    """Move all of scratch into a cut, and return that. None if scratch was empty."""
    kept = None

    def change(text: str) -> str:
        nonlocal kept
        if text.strip():
            kept = Cuts(layout.home).keep("scratch", [text], at)
        return ""

    ScratchFile(layout).edit(change)
    return kept
