"""Guessing the kinds of things that go by a path or a name: files, repositories, branches, entities."""

import re

from htsm.recordings.drafts import naming
from htsm.recordings.drafts.guesses import Guesses
from htsm.recordings.drafts.signatures import Field, Place, Signature

_PATHS = {"path", "file", "filename", "filepath", "dir", "directory", "folder"}
_ENDS_OF_A_MOVE = {"source", "destination", "src", "dst", "dest"}
_MAKING = {"create", "add", "new", "make"}
_ABSOLUTE_PATH = r"(?m)^(?:/|[A-Za-z]:\\).+$"
_LAST_WORD = r"(?m)\w[\w./-]*$"


def guess(guesses: Guesses, tools: list[Signature]) -> None:
    for tool in tools:
        for argument in tool.arguments if not guesses.reads(tool.name) else ():
            if kind := path_kind(argument, tool):
                _guess_path(guesses, argument.place, kind, tools)
            elif noun := _noun_named_by(argument, tool):
                _guess_named(guesses, argument.place, noun, tools)


def path_kind(argument: Field, tool: Signature) -> str | None:
    last = naming.singular(argument.words[-1])
    if not argument.is_text or not (last in _PATHS or (last in _ENDS_OF_A_MOVE and tool.nouns & _PATHS)):
        return None
    return "REPOSITORY" if argument.words[0] in ("repo", "repository") else "PATH"


def _guess_vouched(guesses: Guesses, kind: str, why: str) -> None:
    guesses.guess(("types", kind, "said"), True, "The user may name one.")
    guesses.guess(("types", kind, "unknown"), "approve", why)


def _guess_path(guesses: Guesses, place: Place, kind: str, tools: list[Signature]) -> None:
    guesses.guess(("tools", place.tool, "ids", place.path), kind, f"{place.name} is named like a path.")
    _guess_vouched(guesses, kind, "A path may be new, so one that nobody has named waits for a person.")
    for tool in tools if kind == "PATH" else ():
        if guesses.reads(tool.name) and {"search", "find"} & tool.nouns and tool.nouns & _PATHS:
            guesses.guess(("types", kind, "pattern"), _ABSOLUTE_PATH, "A search gives one whole path a line.")
            guesses.guess(("tools", tool.name, "learn", _text_of(tool)), kind, "It seems to find files.")


def _text_of(tool: Signature) -> str:
    """The path of a result that is only text."""
    return tool.results[0].place.path if len(tool.results) == 1 else "$"


def _noun_named_by(argument: Field, tool: Signature) -> str | None:
    """`branch` for branch_name, base_branch, or "The name of the branch". None for the name of what is made."""
    *before, last = argument.words
    described = re.search(r"(?i)\bnames? of (?:the|an?) (\w+)", argument.description)
    if last in ("name", "names") and before:
        noun = before[-1]
    elif described:
        noun = described[1].lower()
    else:
        return (
            last
            if before[:1] in (["base"], ["source"], ["target"], ["parent"]) and argument.is_text
            else None
        )
    noun = naming.singular(noun)
    is_made = _MAKING & tool.nouns and naming.singular(tool.words[-1]) == noun
    return None if is_made or "new" in before else noun


def _guess_named(guesses: Guesses, place: Place, noun: str, tools: list[Signature]) -> None:
    """Only a thing that some tool lists is a kind. A `first_name` is none."""
    kind = naming.kind_for([noun], "")
    records = [
        Place(tool.name, each.place.steps[:-1])
        for tool in tools
        for each in tool.results
        if each.place.steps[-1:] == ("name",) and naming.kind_for(each.place.names[:-1], tool.name) == kind
    ]
    lists = [tool for tool in tools if guesses.reads(tool.name) and _lists(tool, noun)]
    if kind in guesses.environment["types"] and "said" not in guesses.environment["types"][kind]:
        # A kind has one key, and this one may have an ID for that.
        records, lists = records * (guesses.environment["types"][kind].get("key") == "name"), []
    if records or lists:
        guesses.guess(("tools", place.tool, "ids", place.path), kind, f"{place.name} seems to name one.")
    for record in records:
        guesses.guess(("types", kind, "key"), "name", "Its records have a name, and the tools take that.")
        guesses.guess(
            ("tools", record.tool, "learn", record.path), kind, "Its schema has records of them here."
        )
    for tool in lists if not records else ():
        _guess_vouched(guesses, kind, "Its names are read from plain text, so a miss waits for a person.")
        guesses.guess(
            ("types", kind, "pattern"), _LAST_WORD, "A listing is taken to end each line with a name."
        )
        guesses.guess(("tools", tool.name, "learn", _text_of(tool)), kind, "It seems to list them.")


def _lists(tool: Signature, noun: str) -> bool:
    is_listing = "list" in tool.words or tool.description.lower().startswith("list")
    return is_listing and naming.singular(tool.words[-1]) == noun
