"""Putting the guard's entries in the environment file, and taking them out. An entry that the user changed stays."""

import json
import re
import textwrap
from pathlib import Path

from htsm.continuity.surface import SurfaceFile
from htsm.environment.loading import is_yaml, load_environment
from htsm.errors import EnvironmentFileError, HtsmError
from htsm.hooks import documents
from htsm.hooks.guard.rules import ENTRIES
from htsm.runtime.home import Home
from htsm.text import listed

_HEADING = re.compile(
    r"^tools:(?:[ \t]*\{ *\})?(?P<comment>[ \t]*(?:#.*)?)\n(?=(?:\s*#.*\n|\s*\n)*(?P<indent> *))", re.M
)


def add_rules(home: Path) -> list[str]:
    """Gives lines for the user."""
    file = SurfaceFile(home, Home(home).environment.name)
    there = load_environment(file.data(), file.name).tools
    missing, changed = [name for name in ENTRIES if name not in there], _changed(file)

    def in_json(document: documents.Table) -> None:
        tools: documents.Table = documents.child(document, "tools", {})
        tools.update({name: ENTRIES[name] for name in missing})

    def added(text: str) -> str:
        text = (
            _with_blocks(text, missing) if is_yaml(file.name) else documents.edited(file.name, in_json, text)
        )
        try:
            load_environment(text.encode(), file.name)
        except EnvironmentFileError:
            why = f"The guard's rules do not fit into {file.name}. Write its `tools` as a block, one key to a line."
            raise HtsmError(why, "bad_settings") from None
        return text

    lines = [f"Added the guard's rules to {file.name}"] if missing and file.edit(added) else []
    return lines + [
        f"Kept your {name} in {file.name}. Remove it and run this again for the guard's own."
        for name in changed
    ]


def remove_rules(home: Path) -> list[str]:
    file = SurfaceFile(home, Home(home).environment.name)
    try:
        changed = _changed(file)
        ours = [
            it for it in load_environment(file.data(), file.name).tools if it in ENTRIES and it not in changed
        ]
    except EnvironmentFileError:
        return []

    def in_json(document: documents.Table) -> None:
        document["tools"] = {name: entry for name, entry in document["tools"].items() if name not in ours}
        if not document["tools"]:
            del document["tools"]

    def removed(text: str) -> str:
        return (
            _without_blocks(text, ours)
            if is_yaml(file.name)
            else documents.edited(file.name, in_json, text) or "{}\n"
        )

    lines = [f"Removed the guard's rules from {file.name}"] if ours and file.edit(removed) else []
    return lines + [f"Kept {listed(changed)} in {file.name}, which you have changed."] * bool(changed)


def _changed(file: SurfaceFile) -> list[str]:
    usual = load_environment(json.dumps({"tools": ENTRIES}).encode()).tools
    there = load_environment(file.data(), file.name).tools
    return [name for name in ENTRIES if there.get(name, usual[name]) != usual[name]]


def _block(name: str, indent: str) -> str:
    import yaml

    # Through JSON, or the parts that entries share would be written as aliases.
    entry = json.loads(json.dumps({name: ENTRIES[name]}))
    return textwrap.indent(yaml.safe_dump(entry, sort_keys=False, width=1000), indent)


def _with_blocks(text: str, names: list[str]) -> str:
    if not (found := _HEADING.search(text)):
        return f"{text}tools:\n" + "".join(_block(name, "  ") for name in names)
    blocks = "".join(_block(name, found["indent"] or "  ") for name in names)
    return f"{text[: found.start()]}tools:{found['comment']}\n{blocks}{text[found.end() :]}"


def _without_blocks(text: str, names: list[str]) -> str:
    found = _HEADING.search(text)
    for name in names if found else ():
        text = text.replace(_block(name, found["indent"] if found else ""), "")
    return _HEADING.sub(lambda it: it[0] if it["indent"] else f"tools: {{}}{it['comment']}\n", text)
