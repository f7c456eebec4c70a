"""Folders that a release wrote: unpacking one, and reading all that it holds."""

import json
import re
import zipfile

from htsm import FakeClock, Machine
from tests.release.recordings import at_least
from tests.release.story import START
from tests.support import htsm

_OF_THE_JOURNAL = [
    "list --retired --limit 500", "inbox --all --limit 500", "inbox --peek --limit 500", "env", "concept",
    "names --limit 500", "peers",
]  # fmt: skip
_OF_THE_FILES = ["map", "subgoal", "next", "scratch", "plan", "system", "evidence", "cut", "rehydrate --peek"]
# The rest of these rows is worked out and worded when they are read.
_STORED_IN_ROWS = {
    "pending": ("n", "waits_for", "kind", "author", "thread", "at", "pointers"),
    "rejected": ("file",),
    "output": ("entry", "at", "kind", "state", "to"),
}


def unpack(release, name, folder):
    with zipfile.ZipFile(release / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder / "desk"


def keep_old_defaults(home):
    """The changelog's steps for a machine that is to go on as it did."""
    file = home / "state-machine-environment.json"
    environment = json.loads(file.read_bytes().decode("cp1252"))
    environment["config"] |= {"read": "all", "hold_grace": "1m"}
    file.write_text(json.dumps(environment), encoding="utf-8")
    return home


def reopen(home, clock=None):
    return Machine.open(home, clock=clock or FakeClock(START + 2 * 3600))


def restore(home, copy):
    """Put a backup or an export in the place of the machine's journal."""
    (home / ".htsm").rename(home / ".htsm.old")
    ran = htsm("import", copy, cwd=home)
    assert ran.returncode == 0, ran.stderr


def assert_verifies(home):
    ran = htsm("verify", cwd=home)
    assert ran.returncode == 0, ran.stdout + ran.stderr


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
    for entry in shown.get("entries", ()) if line.startswith("log") else ():
        entry["input"] = _parsed(entry["input"])
    return {key: each for key, each in shown.items() if key not in ("packet", "tokens", "warnings")}


def stored_part(answers):
    def rows(key, value):
        names = _STORED_IN_ROWS.get(key)
        return [{name: row.get(name) for name in names} for row in map(own, value)] if names else value

    def own(row):
        """A failed delivery or handler call takes its thread and time from elsewhere."""
        return row | {"thread": None, "at": None} if row.get("waits_for") in ("delivery", "handler") else row

    return {line: {key: rows(key, each) for key, each in shown.items()} for line, shown in answers.items()}


def _parsed(given):
    return json.loads(given) if given and given.startswith("{") else given
