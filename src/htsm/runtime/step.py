"""Running one request, and all that follows from it, inside a transaction."""

import heapq
import itertools
import sqlite3

from msgspec import Struct

from htsm.core.calls.answers import CallAnswer, CallNote
from htsm.core.decide import decide
from htsm.core.draft import Entropy
from htsm.core.facts import DeadlineSet, EffectQueued
from htsm.core.inputs import (
    MACHINE,
    Act,
    AddEntry,
    BeginCall,
    EndCall,
    EndFetch,
    FireDeadline,
    Receive,
    ReleaseHold,
    Request,
    StopCascade,
)
from htsm.core.outcome import NOTHING, Decision, Outcome
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.transaction import WriteTransaction

_PASSING = (sqlite3.Error, OSError, MemoryError)
_DEADLINES = 1000
EARLY = 0.0005
"""Times are stored to the millisecond, so a deadline counts as due within half of one."""
UNAPPLIED = ("misrouted", "internal")
"""The outcomes after which a message's file belongs in rejected/."""


class StepResult(Struct):
    outcome: Outcome
    entries: list[JournalEntry]
    """The request's own entry, then those that followed from it."""
    has_effects: bool
    answer: CallAnswer | None = None


def run(
    transaction: WriteTransaction,
    request: Request,
    now: float,
    entropy: Entropy,
    raw: bytes = b"",
    claim: str | None = None,
) -> StepResult:
    """Decide a request and all that follows. For mail, `raw` is the file's bytes and `claim` its claimed name."""
    entries: list[JournalEntry] = []
    decision = _decide_and_append(transaction, request, now, entropy, entries, raw, claim)
    if decision.then:
        _follow(transaction, decision.then, now, entropy, entries)
    queued = EffectQueued in map(type, decision.facts) or (
        len(entries) > 1 and any(EffectQueued in map(type, entry.facts) for entry in entries)
    )
    return StepResult(decision.outcome, entries, queued, decision.answer)


def fire_due(transaction: WriteTransaction, until: float, now: float, entropy: Entropy) -> int:
    """Fire a batch of the deadlines up to a time, and say how many."""
    due = transaction.next_deadline()
    if due is None or due > until + EARLY:
        return 0
    fired = 0
    # One at a time, since each may cancel or move the next.
    while fired < _DEADLINES and (keys := transaction.due_keys(until + EARLY, 1)):
        run(transaction, Request(MACHINE, FireDeadline(keys[0])), now, entropy)
        fired += 1
    return fired


def fire_all_due(transaction: WriteTransaction, until: float, now: float, entropy: Entropy) -> int:
    """Fire every deadline up to a time, however many batches that takes, and say how many."""
    total = 0
    while fired := fire_due(transaction, until, now, entropy):
        total += fired
    return total


def _follow(
    transaction: WriteTransaction,
    first: list[Request],
    now: float,
    entropy: Entropy,
    entries: list[JournalEntry],
) -> None:
    """Rules run in the order they were set off; then released work, in the order it arrived."""
    queue: list[tuple[int, int, Request]] = []
    order, limit, chained = itertools.count(), transaction.environment.config.cascade_limit, 0

    def push(request: Request) -> None:
        heapq.heappush(
            queue, (request.input.n if isinstance(request.input, ReleaseHold) else 0, next(order), request)
        )

    for request in first:
        push(request)
    while queue:
        parent = heapq.heappop(queue)[2]
        decision = _decide_and_append(transaction, parent, now, entropy, entries)
        for request in decision.then:
            if decision.author.role == "rule" and isinstance(request.input, Act):
                chained += 1
                if chained == limit + 1:
                    push(Request(MACHINE, StopCascade(_runaway(entries, request.input, limit))))
                if chained > limit:
                    continue
            push(request)


def _runaway(entries: list[JournalEntry], next_step: Act, limit: int) -> str:
    action = next_step.actions[0]
    return (
        f"Rules have triggered each other {limit} times since entry {entries[0].n}, which is "
        f"config.cascade_limit, and were stopped before {action.verb} {action.target}. "
        "Look for `do` lists that lead back to each other."
    )


def _decide_and_append(
    transaction: WriteTransaction,
    request: Request,
    now: float,
    entropy: Entropy,
    entries: list[JournalEntry],
    raw: bytes = b"",
    claim: str | None = None,
) -> Decision:
    input = request.input
    try:
        decision = decide(transaction, request, now, entropy)
    except _PASSING:
        raise
    except Exception as error:
        # A bug in `decide` has stored nothing, so it is recorded as this input's failure and the machine goes on.
        text = f"htsm failed on this input ({type(error).__name__}: {error}). This is a bug in htsm; please report it."
        spent = [DeadlineSet(input.key, None)] if isinstance(input, FireDeadline) else []
        decision = Decision(Outcome("failed", text, "internal"), request.author, [*spent], [])
    outcome, author = decision.outcome, decision.author
    if outcome is not NOTHING:
        if isinstance(input, Receive):
            kind = "rejected" if outcome.code in UNAPPLIED else "mail"
        else:
            kind = input.kind if isinstance(input, AddEntry) else str(input.__struct_config__.tag)
        if isinstance(input, BeginCall | EndCall | EndFetch):
            raw = encode(decision.answer.note if decision.answer else CallNote(input.tool))
        entry = JournalEntry(
            transaction.head + 1, now, kind, author.name, author.role, author.thread, outcome.verdict, outcome.code,
            outcome.text, claim, decision.facts, raw or encode(input),
        )  # fmt: skip
        transaction.append(entry)
        entries.append(entry)
    return decision
