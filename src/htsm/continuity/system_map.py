"""The system map: claims about the live code, each tied to the file that bears it out."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct

from htsm.continuity import git
from htsm.continuity.markdown import ListFile, ListItem, escape, unescape
from htsm.continuity.surface import Layout, SurfaceError, checked_text, digest

_CLAIM = re.compile(r"`([^`\n]+)`: (.*?)(?: <!-- seen ([0-9a-f]{8})((?: [\w.]+)*) -->)?", re.DOTALL)
_CITATION = re.compile(r"(.+?)(?:(?::|#L)\d[\d:L-]*|(?:::?|#)([^\W\d][\w.:$-]*)(?:\(\))?)?")
_SYMBOL = re.compile(r"`([^\W\d]\w*(?:\.\w+)*)(?:\(\))?`")
_MENTION = re.compile(r"`([^`\s]+)`|\]\(([^)\s]+)\)|(?<![\w/:`.-])([\w./-]+\.\w+(?:::\w+)?)")
_FILE_NAME = re.compile(
    r"(?!/)[\w./-]*/[\w.-]*\.[A-Za-z]\w{0,7}"
    r"|[\w-]+\.(?:py|rs|go|[jt]sx?|java|kt|rb|c|h|cpp|cs|swift|sh|sql|md|toml|ya?ml|json)"
)


class CodeClaim(Struct, frozen=True):
    entry: ListItem
    text: str
    citation: str | None = None
    """`FILE` or `FILE::SYMBOL`. A person may instead name files anywhere in the text."""
    seen: str | None = None
    """The digest of the file when the claim was made."""
    symbols: tuple[str, ...] = ()
    """The names in the text that the file then had."""

    def __str__(self) -> str:
        return f"`{self.citation}`: {self.text}" if self.citation else self.text


class SystemMapFile(ListFile):
    title = "# Current system map\n\n"

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.home, layout.paths["system"])
        self._home = layout.home.resolve()
        self._root = git.root(layout.home)

    def claims(self) -> list[CodeClaim]:
        claims = []
        for entry in self.entries():
            parts = _CLAIM.fullmatch(entry.body)
            if parts and parts[3]:
                claims.append(
                    CodeClaim(entry, unescape(parts[2]), parts[1], parts[3], tuple(parts[4].split()))
                )
            else:
                claims.append(CodeClaim(entry, entry.text))
        return claims

    def add(self, citation: str, text: str) -> int:
        """Record a claim with a digest of the file that it cites, and return its number.

        Adding the same claim again renews the digest, which is how an author says that it still holds.
        """
        checked_text(text)
        name, symbol = self._split(checked_text(citation))
        path = self._locate(name)
        if path is None or not path.is_file() or re.search(r"[`\x00-\x1f]", name):
            raise SurfaceError(
                f"{name!r} is not a file of this project. Cite one by its path from {self._home}.", "no_file"
            )
        data = self._content(path)
        if symbol and not _has_symbol(data, symbol):
            raise SurfaceError(f"{name} has no {symbol}. Cite a name that it has, or none.", "no_symbol")
        base = self._home if path.is_relative_to(self._home) else self._root
        citation = path.relative_to(base).as_posix() + (f"::{symbol}" if symbol else "")
        symbols = "".join(f" {it}" for it in dict.fromkeys(_SYMBOL.findall(text)) if _has_symbol(data, it))
        body = f"`{citation}`: {escape(text)} <!-- seen {digest(data)}{symbols} -->"
        for claim in self.claims():
            if (claim.citation, claim.text) == (citation, text):
                self.replace(claim.entry, body)
                return claim.entry.number
        return self.append(body)

    def doubts(self, claims: list[CodeClaim]) -> Iterator[tuple[CodeClaim, str, str]]:
        """Each claim that its files no longer bear out, with a code and the reason."""
        commits = cache(lambda: git.commits_by_line(self._home, self.name))
        changed_since = cache(lambda commit, path: git.changed_since(self._home, commit, path))
        content = cache(self._content)
        for claim in claims:
            cited = [self._split(claim.citation)] if claim.citation else self._mentions(claim.text)
            paths = {name: self._locate(name) for name, _ in cited}
            files = {name: path for name, path in paths.items() if path and path.is_file()}
            if not cited:
                yield claim, "no_citation", "cites no file"
                continue
            if gone := [name for name in paths if name not in files]:
                yield claim, "file_gone", f"{gone[0]} is gone"
                continue
            named = claim.symbols if claim.seen else set(_SYMBOL.findall(claim.text)) - set(files)
            data = b"\n".join(map(content, files.values()))
            symbols = [*(symbol for _, symbol in cited if symbol), *sorted(named)]
            if lost := [symbol for symbol in symbols if not _has_symbol(data, symbol)]:
                yield claim, "symbol_gone", f"{lost[0]} is gone from {', '.join(files)}"
                continue
            if claim.seen:
                changed = list(files) if digest(data) != claim.seen else []
            else:
                written = commits().get(claim.entry.line)
                changed = [name for name, path in files.items() if written and changed_since(written, path)]
            if changed:
                yield claim, "file_changed", f"{changed[0]} has changed since the claim was made"

    def _mentions(self, text: str) -> list[tuple[str, str | None]]:
        """The files that a hand-written claim names."""
        cited = []
        for quoted, linked, word in _MENTION.findall(text):
            name, symbol = self._split(quoted or linked.removeprefix("../") or word)
            path = self._locate(name)
            # A name that is no file counts as a citation of a missing one only if it is quoted, linked or
            # has a slash. Otherwise a word like Node.js would be reported.
            if (path and path.is_file()) or (_FILE_NAME.fullmatch(name) and (not word or "/" in name)):
                cited.append((name, symbol))
        return cited

    def _split(self, citation: str) -> tuple[str, str | None]:
        """The file and the symbol, if any, in a citation such as `store.py::save` or `store.py:12`."""
        parts = _CITATION.fullmatch(citation)
        return (citation, None) if parts is None or self._locate(citation) else (parts[1], parts[2])

    def _locate(self, name: str) -> Path | None:
        """Look from the home, then from the top of the repository, and never outside it."""
        for base in (self._home, self._root):
            try:
                path = (base / name.replace("\\", "/")).resolve()
                if path.is_relative_to(self._root) and path.exists():
                    return path
            except (OSError, ValueError, RuntimeError):
                continue
        return None

    def _content(self, path: Path) -> bytes:
        try:
            return path.read_bytes()
        except OSError as error:
            raise SurfaceError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _has_symbol(data: bytes, symbol: str) -> bool:
    """Whether each word of the symbol is in the file, as `Store` and `save`. That suits any language."""
    words = re.findall(r"\w+", symbol)
    return all(re.search(rb"(?<!\w)" + re.escape(word.encode()) + rb"(?!\w)", data) for word in words)
