"""Listing an inbox in the order in which its files were written."""

import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from htsm.mailbox.disk import Disk, Stat
from htsm.mailbox.names import ClaimName, is_mail, parse_claim

_MAX_PASSES = 5
_DIGITS = re.compile("[0-9]+")


@dataclass(slots=True)
class ListedFile:
    """A file as we last saw it."""

    name: str
    stat: Stat
    seen: float
    """Since when it has looked like this."""
    claim: ClaimName | None = None
    settling_since: float | None = None
    restless: bool = False
    """It has changed while it was settling."""


@dataclass(slots=True)
class InboxListing:
    entries: list[ListedFile]
    """Open claims, then mail."""
    hidden: list[str]
    cut_short: bool
    """Some mail arrived too late for this listing."""


def list_inbox(
    disk: Disk, folder: str, known: Mapping[str, ListedFile], renamed: Mapping[str, float], now: float
) -> InboxListing:
    """`known` saves a stat for each file seen before; `renamed` is in the order of arrival."""
    prefix = folder + os.sep

    def look(names: list[str]) -> list[ListedFile]:
        found = []
        for name in names:
            if (entry := known.get(name)) is not None:
                found.append(entry)
            elif (stat := disk.stat(prefix + name)) is not None and stat.kind in ("file", "link"):
                found.append(ListedFile(name, stat, now))
        return found

    names = disk.names(folder)
    hidden = [name for name in names if name[0] == "."]
    claims = look([name for name in hidden if parse_claim(name)])
    for entry in claims:
        entry.claim = parse_claim(entry.name)
    claims.sort(key=lambda entry: entry.claim or ())

    mail = look([name for name in names if is_mail(name)])
    cut_short = False
    if mail:
        # A listing can miss a file and still see a later one. The next listing has the missed file,
        # but may have gaps of its own among what arrived since, so that is left for another time.
        newest = max(entry.stat.changed for entry in mail)
        listed = set(names)
        for _ in range(_MAX_PASSES):
            names = [name for name in disk.names(folder) if name not in listed and is_mail(name)]
            listed.update(names)
            missed = [entry for entry in look(names) if entry.stat.changed <= newest]
            cut_short = cut_short or len(missed) < len(names)
            if not missed:
                break
            mail += missed
    return InboxListing(claims + _in_order(mail, renamed), hidden, cut_short)


def _times(entry: ListedFile) -> tuple[int, int]:
    return entry.stat.modified, entry.stat.changed


def _in_order(mail: list[ListedFile], renamed: Mapping[str, float]) -> list[ListedFile]:
    """By time. Times tie, and then the watcher's order decides if it saw them all, else their names."""
    arrival = dict(zip(renamed, itertools.count()))
    ordered: list[ListedFile] = []
    for _, group in itertools.groupby(sorted(mail, key=_times), _times):
        tied = list(group)
        if len(tied) > 1:
            if all(entry.name in arrival for entry in tied):
                tied.sort(key=lambda entry: arrival[entry.name])
            else:
                tied.sort(key=_by_name)
        ordered += tied
    return ordered


def _by_name(entry: ListedFile) -> str:
    """9.md comes before 10.md. The digits in a compiled file's name are not numbers."""
    stem, following, rest = entry.name.partition(".next-")
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), stem) + following + rest
