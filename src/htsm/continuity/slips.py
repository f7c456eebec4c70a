"""Repairing the slips of hand-written YAML, such as text that starts with a backtick or holds ": " or " #12"."""

import re
from collections.abc import Collection

from msgspec import Struct

from htsm.continuity.map_keys import KeyPath, node_at
from htsm.continuity.yaml_tree import Node, UnreadableYaml, parse_tree

_KEY = r"""(?:"[^"]*"|'[^']*'|[^\s"'`#\[{|>&*!%@](?:(?!:\s| #).)*?)"""
_LINE = re.compile(rf"(?P<lead> *(?P<dashes>(?:-(?: +|$))*))(?:(?P<key>{_KEY}) *:(?:[ \t]+|$))?")
_NAMED = re.compile(r" *[A-Za-z_][\w.-]*:(?:\s|$)")
_LOWER_CASE_NAMED = re.compile(r" *[a-z_][a-z0-9_]*:(?:\s|$)")
_COLON = re.compile(r":(?:\s|$)")
# `issue #12` and a # between backticks are part of the sentence.
_BEFORE_COMMENT = re.compile(r"(?:`[^`]*`|(?![ \t]+#+(?:\s|$)).)*")
_BEFORE_ANY_COMMENT = re.compile(r"(?:(?![ \t]+#).)*")
_NOT_PLAIN = tuple("\"'[{|>&*!%@#")
# YAML takes these for a comment or a tag, and drops them without a word.
_DROPPED_START = re.compile(r"#\d|![^\W\d]\S*(?:\s+[^\s\"'\[{|>]|\s*$)")
_FENCED = re.compile(r"\A(\s*)(```[a-z]*\n.*\n)(```\s*)\Z", re.DOTALL)
_FALSE_SPACES = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)?(?:[\w.-]+:[ \xa0]+)?", re.MULTILINE)


class Slip(Struct, frozen=True):
    line: int
    cause: str


def repair(text: str, prose_keys: Collection[KeyPath]) -> tuple[str, list[Slip]]:
    """Quote each slip where it stands, so that every line keeps its number.

    `- Cache it: too stale` is valid YAML, for a mapping. It is a slip only directly under one of
    `prose_keys`, where the author was writing sentences.
    """
    text, slips = _as_pasted(text)
    try:
        root = parse_tree(text)
        # In valid YAML, a slip can only be where the parser found a sentence, or a mapping in place of one.
        # In invalid YAML, it can be on any line.
        suspects: set[int] | None = {line for key in prose_keys for line in _prose_lines(root, key)}
    except UnreadableYaml:
        suspects = None
    lines = text.split("\n")
    parents: list[tuple[int, str]] = []
    row = 0
    while row < len(lines):
        head = _LINE.match(lines[row])
        assert head
        if not _has_content(lines[row]) or not (head["key"] or head["dashes"]):
            row += 1
            continue
        indent = _indent(lines[row])
        # A list may stand in the same column as its key.
        while parents and parents[-1][0] >= indent + bool(head["dashes"]):
            parents.pop()
        prose = tuple(key for _, key in parents) in prose_keys
        if head["dashes"] and (not head["key"] or _is_sentence(lines, row, head, prose)):
            parent_column, column = head["lead"].rindex("-"), head.end("lead")
        else:
            parent_column, column = head.end("lead"), head.end()
            parents.append((parent_column, head["key"]))
        end = _end_of_value(lines, row, parent_column)
        start: tuple[int, int] | None = (row, column)
        prose = tuple(key for _, key in parents) in prose_keys
        if not _has_content(lines[row][column:]) and not (end == row + 1 and _is_number(lines, row, column)):
            start = _text_below(lines, row, end, prose)
        if start is None:
            row += 1
            continue
        suspect = suspects is None or start[0] + 1 in suspects
        if suspect and (cause := _quote(lines, start, end, bool(head["dashes"]), prose)):
            slips.append(Slip(start[0] + 1, f"{cause}, and was read as if in quotes"))
        row = end
    return "\n".join(lines), slips


def _as_pasted(text: str) -> tuple[str, list[Slip]]:
    """Undo what copying from a chat or a web page does: a code fence round it all, and no-break spaces."""
    slips = []
    if fenced := _FENCED.match(text):
        slips.append(
            Slip(fenced[1].count("\n") + 1, "the map is inside a code fence, and was read without it")
        )
        text = f"{fenced[1]}# {fenced[2]}# {fenced[3]}"
    if "\xa0" in text:
        spaced = _FALSE_SPACES.sub(lambda lead: lead[0].replace("\xa0", " "), text)
        pairs = enumerate(zip(text.split("\n"), spaced.split("\n"), strict=True), 1)
        slips += [Slip(line, "a no-break space was read as a space") for line, (a, b) in pairs if a != b]
        text = spaced
    return text, slips


def _prose_lines(root: Node | None, path: KeyPath) -> list[int]:
    """The lines on which a value begins directly under this path, or as an item of its list."""
    parent = node_at(root, path[:-1])
    pair = parent.find(path[-1]) if parent and not parent.flow else None
    if pair is None or pair[1].flow:
        return []
    return [it.line for it in (pair[1].children if pair[1].kind == "list" else [pair[1]]) if not it.flow]


def _is_number(lines: list[str], row: int, column: int) -> bool:
    """Whether a value starts like `#535`, with no list below for that to be a comment on."""
    below = next(filter(_has_content, lines[row + 1 :]), "")
    is_item = lines[row].lstrip().startswith("-")
    return bool(re.match(r"#\d", lines[row][column:])) and (is_item or not below.lstrip().startswith("-"))


def _has_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _end_of_value(lines: list[str], row: int, parent_column: int) -> int:
    """The row just after the value that starts in `row` and continues on lines indented past the column."""
    end = row + 1
    for below in range(row + 1, len(lines)):
        if _has_content(lines[below]):
            if _indent(lines[below]) <= parent_column:
                break
            end = below + 1
    return end


def _is_sentence(lines: list[str], row: int, head: re.Match[str], prose: bool) -> bool:
    """Whether `- words: more` is one text, rather than the first key of a mapping."""
    column, value = head.end("lead"), lines[row][head.end() :]
    end = _end_of_value(lines, row, head["lead"].rindex("-"))
    below = [line for line in lines[row + 1 : end] if _has_content(line)]
    level = [line for line in below if _indent(line) <= column]
    if head["key"].startswith(("'", '"')) or re.match(r"[|>][-+\d]*\s*$", value):
        return False
    if level and not level[0].lstrip().startswith("- "):
        following = _LINE.match(level[0])
        is_key = following and following["key"] and (_NAMED.match(level[0]) or not prose)
        return not (is_key and (_NAMED.match(lines[row], column) or _LOWER_CASE_NAMED.match(level[0])))
    return prose and not (below and not _has_content(value))


def _text_below(lines: list[str], row: int, end: int, prose: bool) -> tuple[int, int] | None:
    """Where text starts that stands on the line after its key; None if a list or mapping does."""
    first = next((below for below in range(row + 1, end) if _has_content(lines[below])), None)
    if first is None:
        return None
    head = _LINE.match(lines[first])
    assert head
    is_key = head["key"] and (not prose or _NAMED.match(lines[first]) or head["key"][0] in "'\"")
    return None if head["dashes"] or is_key else (first, _indent(lines[first]))


def _quote(lines: list[str], start: tuple[int, int], end: int, in_list: bool, prose: bool) -> str | None:
    """If the value at `start` (a row and a column) is a slip, quote it in `lines` and return the cause."""
    row, column = start
    parts = [lines[row][column:], *lines[row + 1 : end]]
    dropped = prose and _DROPPED_START.match(parts[0])
    if (parts[0].startswith(_NOT_PLAIN) and not dropped) or any(
        part.lstrip()[:1] == "#" for part in parts[1:]
    ):
        return None
    if not in_list and any(_LOWER_CASE_NAMED.match(part) for part in parts[1:]):
        # A later line may be a key that is indented by mistake. Do not guess: let the parser report it.
        return None
    if parts[0].startswith("`"):
        cause = "text starts with a backtick"
    elif any(_COLON.search(_before(_BEFORE_ANY_COMMENT, part)) for part in parts):
        cause = 'text holds an unquoted ": "'
    elif dropped:
        cause = f"text starts with {parts[0][0]}"
    elif prose and any(_before(_BEFORE_COMMENT, it) != _before(_BEFORE_ANY_COMMENT, it) for it in parts):
        cause = "text holds a # that YAML would take for a comment"
    else:
        return None
    words = _before(_BEFORE_COMMENT, parts[-1]).rstrip()
    remark = parts[-1][len(words) :]
    # Single quotes fold lines exactly as unquoted text does.
    quoted = "'" + "\n".join([*parts[:-1], words]).replace("'", "''") + "'"
    lines[row:end] = (lines[row][:column] + quoted + remark).split("\n")
    return cause


def _before(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.match(text)
    return match[0] if match else text
