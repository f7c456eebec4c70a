"""Allowing for commits that the database has lost, as in a failover to a standby that was behind.

The tools that those commits let run did run. So each lost write is stored again, with an unknown outcome: it counts
in the rules, blocks its objects and waits in /pending. As after a restore, no earlier approval can be used.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from htsm.core import restoring
from htsm.core.draft import Entropy
from htsm.core.facts import CallEnded, CallStored, Fact
from htsm.core.inputs import MACHINE, AbandonCall, AddEntry, Request
from htsm.core.records import Call
from htsm.core.registers import LOST_ENTRIES
from htsm.core.retry_keys import digest
from htsm.journal import snapshot
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.transaction import WriteTransaction
from htsm.runtime import step
from htsm.text import printable, storable


def take_in(
    transaction: WriteTransaction, lost: Iterable[JournalEntry], file: Path, now: float, entropy: Entropy
) -> None:
    """Several replicas may report the same entries, and each counts once."""
    numbers: list[int] = []
    marks: list[Fact] = []
    writes: dict[int, Call] = {}
    unended: set[int] = set()
    first = None
    for entry in lost:
        first = first or entry.n
        mark = LOST_ENTRIES(f"{entry.n}:{digest((entry.at, entry.thread, entry.text))}")
        if transaction.get(mark):
            continue
        numbers.append(entry.n)
        marks.append(mark.fact(True))
        for fact in entry.facts:
            if isinstance(fact, CallStored) and fact.call.ids:
                writes[fact.call.n] = fact.call
            elif isinstance(fact, CallEnded) and fact.n < first:
                unended.add(fact.n)
            elif isinstance(fact, CallEnded) and fact.state == "failed":
                writes.pop(fact.n, None)
    if not numbers:
        return
    text = storable(
        f"The database has lost entries {numbers[0]} to {numbers[-1]}, which this replica had. They are kept in "
        f"{file}. Writes among them, which now wait in /pending: {len(writes) + len(unended)}. "
        "Approvals that were unused are withdrawn. Anything else in them has to be done again."
    )
    logging.getLogger("htsm").error("%s", printable(text))
    transaction.flush()
    registers = list(snapshot.facts_in(transaction, "registers"))
    withdrawn = restoring.withdraw_approvals(transaction, registers, transaction.each_hold(None))
    _add(transaction, now, text, [*marks, *withdrawn, restoring.skip_numbers(transaction, now)])
    for call in writes.values():
        n = transaction.head + 1
        again = replace(call, n=n, state="running", runner="", deadline=now, approval=None)
        _add(transaction, now, f"The lost entry {call.n} let {call.tool} run.", [CallStored(again)])
        unended.add(n)
    for n in sorted(unended):
        step.run(transaction, Request(MACHINE, AbandonCall(n)), now, entropy)


def _add(transaction: WriteTransaction, now: float, text: str, facts: list[Fact]) -> None:
    who, record = MACHINE, encode(AddEntry("lost", text))
    transaction.append(
        JournalEntry(
            transaction.head + 1, now, "lost", who.name, who.role, who.thread, "failed", "commits_lost", text,
            facts=facts, input=record,
        )
    )  # fmt: skip
