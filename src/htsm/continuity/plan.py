"""The plan: ordered steps, each open or closed."""

import contextlib
import re

from msgspec import Struct

from htsm.continuity.map import MapFile
from htsm.continuity.map_keys import MERGED_STEPS
from htsm.continuity.markdown import ListFile, ListItem, escape, unescape
from htsm.continuity.surface import Layout, SurfaceError, checked_text

_BOX = re.compile(r"\[([ \xa0xX])\][ \t\xa0]+")
_START = re.compile(r"\A(\s*\S+[ \t\xa0]+)(?:\[\s\][ \t\xa0]+)?")


class PlanStep(Struct, frozen=True):
    entry: ListItem
    text: str
    closed: bool


def read_step(entry: ListItem) -> PlanStep:
    box = _BOX.match(entry.body)
    return PlanStep(
        entry, unescape(entry.body[box.end() if box else 0 :]), box is not None and box[1] in "xX"
    )


class PlanFile(ListFile):
    title = "# Implementation plan\n\n"

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.home, layout.paths["plan"])
        self._map = MapFile(layout)

    def steps(self) -> list[PlanStep]:
        """Those of the file, then those that a merge has left in the map. The latter have no line."""
        steps = [read_step(entry) for entry in self.entries()]
        merged = enumerate(self._merged(steps), len(steps) + 1)
        return [*steps, *(PlanStep(ListItem(n, 0, 0, ""), text, False) for n, text in merged)]

    def _merged(self, steps: list[PlanStep]) -> list[str]:
        try:
            waiting = self._map.read().merged_steps
        except SurfaceError:
            # Whatever needs the map reports that it is unreadable. The plan can be used meanwhile.
            return []
        return [text for text in waiting if text not in {step.text for step in steps}]

    def take_merged(self) -> None:
        """Move the steps that a merge has left in the map into this file. Their numbers stay the same."""
        for step in self.steps():
            if not step.entry.line:
                self.append(f"[ ] {escape(step.text)}")
        with contextlib.suppress(SurfaceError):
            for text in self._map.read().merged_steps:
                self._map.remove(MERGED_STEPS, text)

    def add(self, text: str) -> int:
        checked_text(text)
        self.take_merged()
        return self.append(f"[ ] {escape(text)}")

    def close(self, step: PlanStep) -> None:
        """Tick a step. It stays, so the others keep their numbers."""
        if not step.closed:
            self.take_merged()
            entry = step.entry if step.entry.line else self.entries()[step.entry.number - 1]
            self._rewrite(entry, lambda lines: _START.sub(r"\1[x] ", lines))
