"""A Markdown file as a list of numbered entries. Headings and other text around them are kept as they are."""

import re
from collections.abc import Callable
from typing import ClassVar

from msgspec import Struct

from htsm.continuity.surface import SurfaceError, SurfaceFile

_MARKER = re.compile(r" {0,3}(?:[-*+]|\d{1,9}[.)])[ \t\xa0]+(?=\S)")
_NOT_AN_ENTRY = re.compile(r" {0,3}(?:#{1,6}(?:\s|$)|(?:[-*_=] *){3,}$|[-*+]\s*$)|\s*$")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
# Characters that an editor, git or our own parsing would change or misread. They are written as character
# references, such as `&#13;`, which Markdown renders as the character.
_FRAGILE = re.compile(
    r"&(?=#\d)|<(?=!--)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff]"
    r"|\A\s|\s\Z|[^\S\n](?=\n)|\A[-*_=](?=[-*_= ]*(?:\n|\Z))"
)
_REFERENCE = re.compile(r"&#(\d{1,5});")


class ListItem(Struct, frozen=True):
    """One entry: its number in the list, and its lines in the file, both counted from 1."""

    number: int
    line: int
    end: int
    """Its last line."""
    body: str
    """Without the list marker and the indentation, and still escaped."""

    @property
    def text(self) -> str:
        return unescape(self.body)


def escape(text: str) -> str:
    return _FRAGILE.sub(lambda match: f"&#{ord(match[0])};", text)


def unescape(body: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = int(match[1])
        return match[0] if 0xD800 <= code <= 0xDFFF else chr(code)

    return _REFERENCE.sub(character, body)


def item(body: str) -> str:
    """A list item. Its further lines are indented, so no text can pass for another item or a heading."""
    return "- " + re.sub(r"\n(?!\n)", "\n  ", body) + "\n"


class ListFile(SurfaceFile):
    title: ClassVar[str] = ""
    """How a new file begins."""
    paragraphs: ClassVar[bool] = False
    """Whether prose and code outside a list are entries too."""

    def entries(self) -> list[ListItem]:
        return self.parse(self.text())

    def prose(self) -> str:
        """The text that is not part of any entry."""
        text = self.text()
        taken = {line for entry in self.parse(text) for line in range(entry.line, entry.end + 1)}
        return "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in taken)

    def append(self, body: str) -> int:
        """Add an entry at the end, and give its number."""
        number = 0

        def change(text: str) -> str:
            nonlocal number
            before = self.parse(text)
            text = text or self.title
            follows_entry = before and before[-1].end == text.count("\n")
            gap = "\n" if text and not follows_entry and not text.endswith("\n\n") else ""
            text += gap + item(body)
            if [entry.body for entry in self.parse(text)] != [*(entry.body for entry in before), body]:
                raise SurfaceError(f"{self.name} ends inside a code block or a comment. Close it first.")
            number = len(before) + 1
            return text

        self.edit(change)
        return number

    def insert(self, number: int, body: str) -> None:
        later = self.entries()[number - 1 :]
        if later:
            self._rewrite(later[0], lambda lines: item(body) + ("" if _MARKER.match(lines) else "\n") + lines)
        else:
            self.append(body)

    def remove(self, entry: ListItem) -> None:
        self._rewrite(entry, lambda lines: "")

    def replace(self, entry: ListItem, body: str) -> None:
        self._rewrite(entry, lambda lines: item(body))

    def _rewrite(self, entry: ListItem, change: Callable[[str], str]) -> None:
        """Change an entry's lines, wherever an edit has moved them since it was read."""

        def rewrite(text: str) -> str:
            same = [other for other in self.parse(text) if other.body == entry.body]
            if not same:
                raise SurfaceError(f"{self.name} was edited meanwhile. Read it again.", "surface_busy")
            found = min(same, key=lambda other: abs(other.line - entry.line))
            lines = [line + "\n" for line in text.split("\n")[:-1]]
            lines[found.line - 1 : found.end] = [change("".join(lines[found.line - 1 : found.end]))]
            return "".join(lines)

        self.edit(rewrite)

    def parse(self, text: str) -> list[ListItem]:
        lines = text.split("\n")[:-1]
        entries: list[ListItem] = []
        row = 0
        while row < len(lines):
            line = lines[row]
            end, body = row + 1, None
            if fence := _FENCE.match(line):
                end = _row_after(lines, row + 1, re.compile(f"^ *{fence[1]}"))
                body = "\n".join(lines[row:end]) if self.paragraphs else None
            elif line.lstrip().startswith("<!--"):
                end = _row_after(lines, row, re.compile("-->"))
            elif _NOT_AN_ENTRY.match(line):
                pass
            elif marker := _MARKER.match(line):
                end = _end_of_item(lines, row)
                margin = re.compile(f"^(?: {{1,{marker.end()}}}|\t)")
                body = "\n".join([line[marker.end() :], *(margin.sub("", it) for it in lines[row + 1 : end])])
            elif self.paragraphs:
                while end < len(lines) and _continues(lines[end]):
                    end += 1
                body = "\n".join(lines[row:end])
            if body is not None:
                entries.append(ListItem(len(entries) + 1, row + 1, end, body.rstrip()))
            row = end
        return entries


def _row_after(lines: list[str], row: int, closing: re.Pattern[str]) -> int:
    return next((at + 1 for at in range(row, len(lines)) if closing.search(lines[at])), len(lines))


def _continues(line: str) -> bool:
    return not (_NOT_AN_ENTRY.match(line) or _MARKER.match(line) or _FENCE.match(line) or line[:4] == "<!--")


def _end_of_item(lines: list[str], row: int) -> int:
    indent = len(lines[row]) - len(lines[row].lstrip(" "))
    margins = (" " * (indent + 2), "\t")
    end = row + 1
    for below in range(row + 1, len(lines)):
        line = lines[below]
        if not line.strip():
            continue
        if not (line.startswith(margins) or (below == end and _continues(line))):
            break
        end = below + 1
    return end
