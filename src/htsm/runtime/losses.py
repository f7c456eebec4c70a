"""Allowing for commits that the database has lost, as in a failover to a standby that was behind.

The tools that those commits let run did run. So each lost write is stored again, with an unknown outcome: it counts
in the rules, blocks its objects and waits in /pending. Limits stay used and threads stay marked. As after a
restore, no earlier approval can be used.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from htsm.core import restoring
from htsm.core.draft import Entropy
from htsm.core.facts import CallEnded, CallStored, Fact, RegisterSet, SharesMoved, ShareTaken
from htsm.core.inputs import MACHINE, AbandonCall, AddEntry, Request
from htsm.core.records import Call, Share
from htsm.core.registers import LOST_ENTRIES, MARKS
from htsm.core.retry_keys import digest
from htsm.journal import snapshot
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.transaction import WriteTransaction
from htsm.runtime import step
from htsm.text import printable, storable


@dataclass
class _Lost:
    """What the rules must still know of some entries."""

    numbers: list[int] = field(default_factory=list)
    registers: list[Fact] = field(default_factory=list)
    writes: dict[int, Call] = field(default_factory=dict)
    shares: dict[int, list[Share]] = field(default_factory=dict)
    unended: set[int] = field(default_factory=set)
    """The writes that the database has, but not their endings."""
    marks: dict[str, set[str]] = field(default_factory=dict)

    def take(self, fact: Fact, first: int) -> None:
        if isinstance(fact, CallStored) and fact.call.ids:
            self.writes[fact.call.n] = fact.call
        elif isinstance(fact, CallEnded) and fact.n < first:
            self.unended.add(fact.n)
        elif isinstance(fact, CallEnded) and fact.state == "failed":
            self.writes.pop(fact.n, None)
        elif isinstance(fact, ShareTaken) and fact.share.n >= first:
            self.shares.setdefault(fact.share.n, []).append(fact.share)
        elif isinstance(fact, SharesMoved) and fact.n in self.shares:
            self.shares[fact.n] = [
                each if each.standing == "final" else replace(each, standing=fact.standing)
                for each in self.shares[fact.n]
            ]
        elif isinstance(fact, RegisterSet) and fact.key in MARKS:
            self.marks.setdefault(fact.key, set()).update(fact.value or ())


def _new_among(transaction: WriteTransaction, entries: Iterable[JournalEntry]) -> _Lost:
    """Several replicas may report the same entries, and each counts once."""
    lost, first = _Lost(), 0
    for entry in entries:
        first = first or entry.n
        known = LOST_ENTRIES(f"{entry.n}:{digest((entry.at, entry.thread, entry.text))}")
        if not transaction.get(known):
            lost.numbers.append(entry.n)
            lost.registers.append(known.fact(True))
            for fact in entry.facts:
                lost.take(fact, first)
    for key, marks in lost.marks.items():
        lost.registers.append(
            MARKS.at(key).fact(tuple(sorted(marks.union(transaction.get(MARKS.at(key)) or ()))))
        )
    return lost


def take_in(
    transaction: WriteTransaction, entries: Iterable[JournalEntry], file: Path, now: float, entropy: Entropy
) -> None:
    lost = _new_among(transaction, entries)
    if not lost.numbers:
        return
    text = storable(
        f"The database has lost entries {lost.numbers[0]} to {lost.numbers[-1]}, which this replica had. They are "
        f"kept in {file}. Their writes still count, and wait in /pending. Approvals that were unused are withdrawn. "
        "Anything else in them has to be done again."
    )
    logging.getLogger("htsm").error("%s", printable(text))
    transaction.flush()
    registers = list(snapshot.facts_in(transaction, "registers"))
    withdrawn = restoring.withdraw_approvals(transaction, registers, transaction.each_hold(None))
    _add(transaction, now, text, [*lost.registers, *withdrawn, restoring.skip_numbers(transaction, now)])
    for old in sorted({*lost.writes, *lost.shares}):
        n = transaction.head + 1
        facts: list[Fact] = [_again(transaction, share, n, now) for share in lost.shares.get(old, ())]
        if call := lost.writes.get(old):
            facts.append(
                CallStored(replace(call, n=n, state="running", runner="", deadline=now, approval=None))
            )
            lost.unended.add(n)
        _add(transaction, now, f"The call in the lost entry {old} is counted again.", facts)
    for n in sorted(lost.unended):
        step.run(transaction, Request(MACHINE, AbandonCall(n)), now, entropy)


def _again(transaction: WriteTransaction, share: Share, n: int, now: float) -> ShareTaken:
    """A share has to be the latest of its limit, so it counts from now."""
    latest = transaction.latest_share(share.limit, share.per)
    return ShareTaken(replace(share, n=n, at=max(now, latest.at) if latest else now))


def _add(transaction: WriteTransaction, now: float, text: str, facts: list[Fact]) -> None:
    who, record = MACHINE, encode(AddEntry("lost", text))
    transaction.append(
        JournalEntry(
            transaction.head + 1, now, "lost", who.name, who.role, who.thread, "failed", "commits_lost", text,
            facts=facts, input=record,
        )
    )  # fmt: skip
