"""Listing an inbox in the order in which its files were written."""

import itertools
import os
import re
from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct

from htsm.mailbox.disk import Disk, Stat
from htsm.mailbox.names import NEXT, ClaimName, is_mail, parse_claim

_MAX_PASSES = 5
_DIGITS = re.compile("[0-9]+")
_times = attrgetter("stat.modified", "stat.changed")


class ListedFile(Struct, gc=False):
    """A file as we last saw it."""

    name: str
    stat: Stat
    seen: float
    """When we first saw it with this `stat`."""
    claim: ClaimName | None = None
    """What its name says, if it is claimed already."""
    settling_since: float | None = None
    """When we began to wait for it to settle."""
    restless: bool = False
    """It has changed while it was settling."""


class InboxListing(Struct):
    files: list[ListedFile]
    """Files that are claimed but not yet removed, then mail."""
    hidden: list[str]
    """The names that begin with a dot."""
    cut_short: bool
    """Some mail arrived too late for this listing."""


def list_inbox(
    disk: Disk, folder: str, known: Mapping[str, ListedFile], renamed: Mapping[str, float], now: float
) -> InboxListing:
    """The claims and the mail in a folder, oldest first.

    `known` holds the files of an earlier listing, and how long each has waited. `renamed` holds the names that
    the watcher saw arrive, in that order, and breaks ties between equal times.
    """
    prefix = folder + os.sep

    def look(names: list[str]) -> list[ListedFile]:
        found = []
        for name in names:
            file = known.get(name)
            if file is not None and NEXT in name:
                found.append(file)
            elif (stat := disk.stat(prefix + name)) is not None and stat.kind in ("file", "link"):
                # Another process may have taken that file, and a new one with its name may be dated earlier.
                is_same = file is not None and stat.modified >= file.stat.modified
                found.append(file if file and is_same else ListedFile(name, stat, now))
        return found

    names = disk.names(folder)
    hidden = [name for name in names if name[0] == "."]
    claims = look([name for name in hidden if parse_claim(name)])
    for file in claims:
        file.claim = parse_claim(file.name)
    claims.sort(key=lambda file: file.claim or ())

    mail = look([name for name in names if is_mail(name)])
    cut_short = False
    if mail:
        # A listing made while files arrive can miss one and still see a later one, which would break their
        # order. So list again, and add what is no newer than the newest file seen. Anything newer waits
        # for the next call, because there may be gaps among those files too.
        newest = max(file.stat.changed for file in mail)
        listed = set(names)
        for _ in range(_MAX_PASSES):
            names = [name for name in disk.names(folder) if name not in listed and is_mail(name)]
            listed.update(names)
            missed = [file for file in look(names) if file.stat.changed <= newest]
            cut_short = cut_short or len(missed) < len(names)
            if not missed:
                break
            mail += missed
    return InboxListing(claims + _in_order(mail, renamed), hidden, cut_short)


def _in_order(mail: list[ListedFile], renamed: Mapping[str, float]) -> list[ListedFile]:
    """Sort by time. Ties go by order of arrival if the watcher saw all the tied files, else by name."""
    arrival = dict(zip(renamed, itertools.count()))
    ordered: list[ListedFile] = []
    for _, group in itertools.groupby(sorted(mail, key=_times), _times):
        tied = list(group)
        if len(tied) > 1:
            if all(file.name in arrival for file in tied):
                tied.sort(key=lambda file: arrival[file.name])
            else:
                tied.sort(key=_by_name)
        ordered += tied
    return ordered


def _by_name(file: ListedFile) -> str:
    """A key by which 9.md comes before 10.md. What follows `.next-` is a message id, and sorts as text."""
    stem, following, rest = file.name.partition(NEXT)
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), stem) + following + rest
