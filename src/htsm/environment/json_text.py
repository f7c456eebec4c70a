"""Parsing hand-written JSON: reporting each slip, such as a trailing comma, and finding each key's line."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from htsm.environment.problems import MOST_FINDINGS, Finding, Findings, KeyPath, Unreadable, shown
from htsm.text import SURROGATE

MAX_NESTING = 48
"""Room for a field value at its own limit inside the deepest rule."""

TOO_DEEP = f"values are nested more than {MAX_NESTING} deep; flatten them"
_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_SLIP = (
    # The closing quote is optional, or an unclosed string would be scanned again from each \" in it.
    rf"{_STRING}?"
    r"|(?P<fence>```\w*)"
    r"|(?P<comment>(?://|#)[^\n]*|/\*(?s:.*?)(?:\*/|\Z))"
    r"|(?P<curly>[“”„‘’][^“”„‘’\"\n]*[“”‘’\"])"
    r"|(?P<single>'[^'\n]*')"
    r"|(?P<space>[\u00a0\u2000-\u200b\u202f\u3000\ufeff\x1a])"
    r"|(?P<word>-?[^\W\d][\w#*-]*)|[0-9][\w.+-]*"
)
_WORDS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false", "None": "null", "NULL": "null"}
_REMEDIES = {
    "Expecting ',' delimiter": "a comma or a closing bracket is missing before this",
    "Expecting ':' delimiter": "a colon is missing after the key",
    "Expecting property name": "a key in double quotes belongs here",
    "Expecting value": "a value belongs here; text needs double quotes",
    "Extra data": "there is more after the end; the file is one object, so check its braces",
    "Invalid control": "a string holds a line break or a tab; close its quote, or write \\n or \\t",
    "Invalid \\": "a backslash starts an escape; write \\\\, or / in a path",
    "Unterminated string": "a string is never closed; add its double quote",
}


class JsonText:
    """A parsed document. Slips whose meaning is plain are reported, then mended so that checks can go on."""

    def __init__(self, text: str) -> None:
        self._findings = Findings()
        self._text = text
        self._has_duplicate_keys = False
        try:
            self.value = self._parse()
        except (ValueError, RecursionError):
            self._mend()
            self.value = self._parse_or_explain()
        if unusable := list(itertools.islice(_unusable(self.value, ()), MOST_FINDINGS)):
            lines = self.lines(path for path, _ in unusable)
            placed = [Finding(path, text, line=lines.get(path)) for path, text in unusable]
            raise Unreadable([*self._findings, *placed])
        if self._has_duplicate_keys:
            self._report_duplicate_keys()

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings)

    def lines(self, paths: Iterable[KeyPath]) -> dict[KeyPath, int]:
        """The line of each of these paths, and of the keys that enclose them."""
        wanted = {path[:size] for path in paths for size in range(len(path) + 1)}
        return {path: line for path, line in self._places() if path in wanted} if wanted else {}

    def _parse(self) -> Any:
        if not self._text.strip():
            return {}
        return json.loads(self._text, object_pairs_hook=self._object, parse_int=_integer)

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        self._has_duplicate_keys |= len(value) != len(pairs)
        return value

    def _parse_or_explain(self) -> Any:
        try:
            return self._parse()
        except RecursionError:
            last = Finding((), TOO_DEEP)
        except json.JSONDecodeError as error:
            if not self._text[error.pos :].strip():
                line = self._text.rstrip().count("\n") + 1
                last = Finding((), "the file ends early; close every quote, [ and {", line=line)
            else:
                known = (text for start, text in _REMEDIES.items() if error.msg.startswith(start))
                cause = f"not JSON at column {error.colno}: {next(known, error.msg)}"
                last = Finding((), cause, line=error.lineno)
        # After a missing quote, the text of strings is mistaken for slips, so keep only the earlier ones.
        earlier = [found for found in self._findings if (found.line or 0) < (last.line or math.inf)]
        raise Unreadable([*earlier, last])

    def _mend(self) -> None:
        for pattern in (_SLIP, rf"{_STRING}?|(?P<comma>,(?=\s*[\]}}]))"):
            # Its position and line, so that lines are not counted from the top for every slip.
            self._last_slip = (0, 1)
            self._text = re.sub(pattern, self._mend_slip, self._text)

    def _mend_slip(self, found: re.Match[str]) -> str:
        text = found[0]
        match found.lastgroup:
            case "space":
                return " "
            case "comment":
                cause, mended = "JSON has no comments; remove this one", re.sub(r"[^\n]", " ", text)
            case "fence":
                cause, mended = "a Markdown code fence is not JSON; remove it", " "
            case "comma":
                cause, mended = "a trailing comma is not allowed in JSON; remove it", " "
            case "curly" | "single" as style:
                cause = f'{text[:80]} is in {style} quotes; use straight double quotes (")'
                mended = json.dumps(text[1:-1], ensure_ascii=False)
            case "word" if text in _WORDS:
                cause, mended = f"{text} is not JSON; write {_WORDS[text]}", _WORDS[text]
            case "word" if text not in ("true", "false", "null", "NaN", "Infinity", "-Infinity"):
                if not re.compile(r"\s*:").match(found.string, found.end()):
                    return text
                cause, mended = f"the key {text[:80]} needs double quotes", f'"{text}"'
            case _:
                return text
        start, line = self._last_slip
        self._last_slip = (found.start(), line + found.string.count("\n", start, found.start()))
        self._findings.add(Finding((), cause, line=self._last_slip[1]))
        return mended

    def _report_duplicate_keys(self) -> None:
        first: dict[KeyPath, int] = {}
        repeated: KeyPath | None = None
        for path, line in self._places():
            if repeated and len(path) > len(repeated) and path[: len(repeated)] == repeated:
                continue
            repeated = path if path in first else None
            if repeated:
                cause = f"duplicate key {shown(path[-1])}, first on line {first[path]}; keep one of them"
                self._findings.add(Finding(path, cause, line=line))
            if path and isinstance(path[-1], str):
                first.setdefault(path, line)

    def _places(self) -> Iterator[tuple[KeyPath, int]]:
        """Each key and list item of text that is known to be JSON, with its line."""
        path: list[str | int] = []
        line, previous = 1, ""
        for found in re.finditer(rf"{_STRING}|[\n\[\]{{}}:,]|[^\s\[\]{{}}:,]+", self._text):
            token = found[0]
            if token == "\n":
                line += 1
                continue
            if token in ("]", "}"):
                path.pop()
            elif previous in ("", "[", "{", ","):
                if path:
                    path[-1] = path[-1] + 1 if isinstance(path[-1], int) else json.loads(token)
                yield tuple(path), line
            if token in ("[", "{"):
                path.append(-1 if token == "[" else "")
            previous = token


def _integer(digits: str) -> int | float:
    # Python refuses to convert thousands of digits; infinity gets the number reported with its place.
    return int(digits) if len(digits) < 310 else math.inf


def _unusable(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, dict | list):
        if len(path) >= MAX_NESTING:
            yield path[:6], TOO_DEEP
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and not key.isascii():
                yield from _unusable(key, path)
            yield from _unusable(item, (*path, key))
    elif isinstance(value, float) and not math.isfinite(value):
        yield path, "NaN, Infinity and numbers beyond 1e308 are not JSON; write a finite number or null"
    elif isinstance(value, str) and not value.isascii() and re.search(SURROGATE, value):
        yield path, f"{shown(value)} holds half a surrogate pair; write the character itself"
