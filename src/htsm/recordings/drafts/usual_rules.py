"""Rules that suit any tool of a sort: one that takes SQL, or one that edits a file."""

import re

from htsm.recordings.drafts.guesses import Guesses
from htsm.recordings.drafts.named_things import path_kind
from htsm.recordings.drafts.signatures import Field, Signature

_STATEMENTS = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP")


def guess(guesses: Guesses, tools: list[Signature]) -> None:
    for tool in tools:
        if sql := _sql_of(tool):
            _guess_for_sql(guesses, tool, f"args.{sql.place.name}")
        if {"edit", "patch"} & tool.nouns and not guesses.reads(tool.name):
            _guess_read_first(guesses, tool, tools)


def _required(tool: Signature) -> list[Field]:
    """The text arguments that a rule can name, and count on."""
    return [
        each
        for each in tool.arguments
        if each.is_text and each.place.path == f"$.{each.place.name}" and each.place.name in tool.required
    ]


def _sql_of(tool: Signature) -> Field | None:
    for each in _required(tool):
        is_said = re.search(r"SQL|SELECT", f"{each.description} {tool.description}")
        if each.words[-1] == "sql" or (each.words[-1] in ("query", "statement") and is_said):
            return each
    return None


def _statements(tool: Signature) -> list[str]:
    """Those that its descriptions name."""
    sql = _sql_of(tool)
    return [
        each
        for each in _STATEMENTS
        if sql and re.search(rf"\b{each}\b", f"{sql.description} {tool.description}")
    ]


def only_selects(tool: Signature) -> bool:
    return _statements(tool) == ["SELECT"]


def _guess_for_sql(guesses: Guesses, tool: Signature, sql: str) -> None:
    rules, statements = ("tools", tool.name, "rules"), _statements(tool)
    if guesses.reads(tool.name):
        guard = rf'{sql}.matches(r"(?i)^\s*select\b[^;]*;?\s*$") && !{sql}.matches(r"(?i)\binto\b")'
        rule = {"if": guard, "else": "Give one SELECT, without INTO or a semicolon inside it."}
        guesses.guess((*rules, "one_select"), rule, "It takes SQL and runs unasked, so it must only select.")
        return
    if statements:
        guard = rf'{sql}.matches(r"(?i)^\s*({"|".join(statements).lower()})\b")'
        rule = {"if": guard, "else": f"This tool is only for {', '.join(statements)}."}
        guesses.guess((*rules, "as_described"), rule, "Its description names only these statements.")
    if not statements or {"UPDATE", "DELETE"}.intersection(statements):
        guard = rf'!{sql}.matches(r"(?i)^\s*(update|delete)\b") || {sql}.matches(r"(?i)\bwhere\b")'
        rule = {"if": guard, "else": "Say with WHERE which rows are meant."}
        guesses.guess((*rules, "has_where"), rule, "An UPDATE or a DELETE without WHERE takes every row.")


def _guess_read_first(guesses: Guesses, tool: Signature, tools: list[Signature]) -> None:
    for name in [each.place.name for each in _required(tool) if path_kind(each, tool) == "PATH"][:1]:
        readers = [
            each.name
            for each in tools
            if guesses.reads(each.name) and "read" in each.words and name in each.required
        ]
        if readers and all(re.fullmatch(r"[\w.-]+", each) for each in readers):
            guard = f"calls.exists(c, c.tool in {readers} && c.args.{name} == args.{name})"
            rule = {"if": guard, "else": f"Read {{args.{name}}} first, under that very path."}
            guesses.guess(
                ("tools", tool.name, "rules", "read_first"), rule, "An edit to an unread file is a guess."
            )
