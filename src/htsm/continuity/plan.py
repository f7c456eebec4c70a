"""The plan: ordered steps, each open or closed."""

import re
from pathlib import Path

from msgspec import Struct

from htsm.continuity.markdown import ListFile, ListItem, escape, unescape
from htsm.continuity.surface import PATHS, checked_text

_BOX = re.compile(r"\[([ \xa0xX])\][ \t\xa0]+")
_START = re.compile(r"\A(\s*\S+[ \t\xa0]+)(?:\[\s\][ \t\xa0]+)?")


class PlanStep(Struct, frozen=True):
    entry: ListItem
    text: str
    closed: bool


class PlanFile(ListFile):
    title = "# Implementation plan\n\n"

    def __init__(self, home: Path) -> None:
        super().__init__(home, PATHS["plan"])

    def steps(self) -> list[PlanStep]:
        steps = []
        for entry in self.entries():
            box = _BOX.match(entry.body)
            text = unescape(entry.body[box.end() if box else 0 :])
            steps.append(PlanStep(entry, text, closed=box is not None and box[1] in "xX"))
        return steps

    def add(self, text: str) -> int:
        return self.append(f"[ ] {escape(checked_text(text))}")

    def close(self, step: PlanStep) -> None:
        """Tick a step. It stays, so the others keep their numbers."""
        if not step.closed:
            self._rewrite(step.entry, lambda lines: _START.sub(r"\1[x] ", lines))
