"""Folders that a release wrote: unpacking one, and reading all that it holds."""

import json
import re
import zipfile

from htsm import FakeClock, Machine
from tests.release.recordings import at_least, steady
from tests.release.story import START

_OF_THE_JOURNAL = [
    "list --retired --limit 500", "inbox --all --limit 500", "inbox --peek --limit 500", "env", "concept",
    "names --limit 500", "peers",
]  # fmt: skip
_OF_THE_FILES = ["map", "subgoal", "next", "scratch", "plan", "system", "evidence", "cut", "rehydrate --peek"]


def unpack(release, name, folder):
    with zipfile.ZipFile(release / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder / "desk"


def reopen(home, clock=None):
    return Machine.open(home, clock=clock or FakeClock(START + 2 * 3600))


def reads(machine):
    """The lines that show all of a machine, apart by whether a backup holds what they show."""
    ids = [row.id for row in machine.list(retired=True, limit=500).objects]
    entries = machine.log(limit=500).entries
    journal = _OF_THE_JOURNAL + [f"{command} {id}" for id in ids for command in ("status", "why")]
    journal += [f"log --entry {entry.n}" for entry in entries]
    journal += [f"output {row.entry}" for row in machine.output(limit=500).output]
    return {"journal": [*journal, "output --limit 500"], "files": [*_OF_THE_FILES, "pending"]}


def answer(machine, line):
    """What was stored stays to the letter. Of the prose around it, only the words that are not ASCII must."""
    result = machine.parse_input(line)
    shown = result.as_json() | {"text": at_least(re.findall(r"\w*[^\W\x00-\x7f]\w*", result.text))}
    for key in shown.keys() & {"pending", "rejected", "output"}:
        shown[key] = steady(
            shown[key], {"text", "detail", "summary"} | ({"at"} if key == "rejected" else set())
        )
    for entry in shown.get("entries", ()) if line.startswith("log") else ():
        entry["input"] = _parsed(entry["input"])
    return {key: each for key, each in shown.items() if key not in ("packet", "tokens", "warnings")}


def _parsed(given):
    return json.loads(given) if given and given.startswith("{") else given
