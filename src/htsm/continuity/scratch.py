"""Scratch: notes for the one open subgoal."""

from htsm.continuity.markdown import ListFile, escape
from htsm.continuity.surface import Layout, checked_text


class ScratchFile(ListFile):
    paragraphs = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.home, layout.paths["scratch"])

    def add(self, text: str) -> int:
        return self.append(escape(checked_text(text)))
