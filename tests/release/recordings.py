"""The recordings of each release, and what it means for today's product to still contain one."""

import json
from pathlib import Path

HERE = Path(__file__).parent
RELEASES = sorted(folder for folder in HERE.glob("[0-9]*") if folder.is_dir())


def at_least(names):
    return {"at least": sorted(set(names))}


def load(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


def lost(old, new, where=""):
    """A line for each value of a recording that `new` lacks or has changed. A field that held nothing may go."""
    if isinstance(old, dict) and list(old) == ["at least"]:
        return [f"{where} lacks {each!r}" for each in old["at least"] if each not in new["at least"]]
    if isinstance(old, dict) and isinstance(new, dict):
        return [line for key, value in old.items() for line in lost(value, new.get(key), f"{where}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [line for n, each in enumerate(old) for line in lost(each, new[n], f"{where}/{n}")]
    same = old == new and isinstance(old, bool) == isinstance(new, bool)
    return [] if same else [f"{where} was {old!r}, and is {new!r}"]
