"""Running one request, and all that follows from it, inside a transaction."""

import heapq
from collections import deque

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls.answers import CallAnswer, CallNote
from htsm.core.decide import decide
from htsm.core.draft import MOST_PRODUCED, TOO_MUCH, Entropy
from htsm.core.facts import DeadlineSet, MailCompiled
from htsm.core.inputs import (
    MACHINE,
    Act,
    AddEntry,
    Arrive,
    BeginCall,
    DropHold,
    EndCall,
    EndFetch,
    FireDeadline,
    ReleaseHold,
    Request,
)
from htsm.core.outcome import NOTHING, Decision, Outcome
from htsm.errors import JournalError
from htsm.journal.database import DatabaseFailure
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.transaction import WriteTransaction

PASSING = (DatabaseFailure, JournalError, OSError, MemoryError)
"""The errors that are no fault of an input, which is therefore tried again."""
_DEADLINES = 1000
_LOOPS = 10
_KEPT_BYTES = 8 << 20
_Next = tuple[Request, "_Chain | None"]
EARLY = 0.0005
"""Times are stored to the millisecond, so a deadline counts as due within half of one."""
UNAPPLIED = ("misrouted", "internal")
"""The outcomes after which a message's file belongs in rejected/."""


class StepResult(Struct, gc=False):
    outcome: Outcome
    entries: list[JournalEntry]
    """The request's own entry, then those that followed from it. After several megabytes, they lack most facts."""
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
    queued = transaction.queued
    steps = _Steps(transaction, now, entropy, transaction.handled + _KEPT_BYTES)
    decision = steps.whole(request, None, raw, claim)
    if steps.later:
        steps.finish()
    return StepResult(decision.outcome, steps.entries, transaction.queued > queued, decision.answer)


def fire_due(transaction: WriteTransaction, until: float, now: float, entropy: Entropy) -> int:
    """Fire a batch of the deadlines up to a time, and say how many."""
    due = transaction.next_deadline()
    if due is None or due > until + EARLY:
        return 0
    fired, enough = 0, transaction.handled + _KEPT_BYTES
    # One at a time, since each may cancel or move the next.
    while (
        fired < _DEADLINES
        and transaction.handled <= enough
        and (keys := transaction.due_keys(until + EARLY, 1))
    ):
        run(transaction, Request(MACHINE, FireDeadline(keys[0])), now, entropy)
        fired += 1
    return fired


def fire_all_due(transaction: WriteTransaction, until: float, now: float, entropy: Entropy) -> int:
    """Fire every deadline up to a time, however many batches that takes, and say how many."""
    total = 0
    while fired := fire_due(transaction, until, now, entropy):
        total += fired
    return total


def bug_report(error: Exception) -> str:
    cause = f"{type(error).__name__}: {error}"
    return f"htsm failed on this input ({cause}). This is a bug in htsm; please report it."


class _Chain:
    """The steps that rules take because of one action. Only they share a budget, so that only a loop spends it."""

    __slots__ = ("length", "taken")

    def __init__(self) -> None:
        self.length = 0
        self.taken: set[object] = set()


class _Steps(Struct, gc=False):
    """One request and all that follows from it.

    Rules run in the order they were set off; then released work, in the order it arrived.
    """

    _transaction: WriteTransaction
    _now: float
    _entropy: Entropy
    _kept: int
    """Entries keep their facts until the transaction has handled this much."""
    entries: list[JournalEntry] = []
    later: list[tuple[int, int, Request, _Chain | None]] = []
    _chains_of_holds: dict[int | None, _Chain] = {}
    _order: int = 0
    _repeats: int = 0

    def finish(self) -> None:
        while self.later:
            *_, request, chain = heapq.heappop(self.later)
            if isinstance(request.input, ReleaseHold):
                chain = self._chains_of_holds.get(request.input.n)
            self.whole(request, chain)

    def whole(
        self, request: Request, chain: _Chain | None, raw: bytes = b"", claim: str | None = None
    ) -> Decision:
        """Take one step with those that its transitions ask for. If one of them can never be done, none is."""
        if chain and (stand_in := self._over_budget(request, chain)):
            self._append(*stand_in)
            return stand_in[1]
        decision = self._decide(request)
        if decision.then and any(each.tie == "transition" for each in decision.then):
            transaction, count = self._transaction, len(self.entries)
            transaction.begin_part()
            self._append(request, decision, chain, raw, claim)
            veto, others = self._follow_transitions(decision, chain)
            transaction.end_part(keep=veto is None)
            if veto is None:
                self._put_off(others)
                return decision
            del self.entries[count:]
            decision = self._decide(request, veto)
        self._append(request, decision, chain, raw, claim)
        if decision.then:
            self._put_off(_with_chains(decision, chain))
        return decision

    def _follow_transitions(
        self, first: Decision, chain: _Chain | None
    ) -> tuple[Outcome | None, list[_Next]]:
        """Why the steps cannot all be taken, if so; and the requests that follow from them but stand alone."""
        queue, others = deque(_with_chains(first, chain)), list[_Next]()
        limit = self._transaction.produced + 2 * MOST_PRODUCED  # Mail is stored as input and as text.
        while queue:
            request, chain = queue.popleft()
            if request.tie != "transition" and not isinstance(request.input, DropHold | AddEntry):
                others.append((request, chain))
                continue
            stand_in = self._over_budget(request, chain) if chain else None
            request, decision = stand_in or (request, self._decide(request))
            outcome = decision.outcome
            if request.tie == "transition" and outcome.verdict in ("refused", "failed"):
                why = f"It cannot go ahead, since a rule of {request.author.about} could not be carried out. "
                return outcome.retold(why), []
            self._append(request, decision, chain)
            if self._transaction.produced > limit:
                return Outcome("refused", TOO_MUCH, "too_large"), []
            queue += _with_chains(decision, chain)
        return None, others

    def _put_off(self, requests: list[_Next]) -> None:
        for request, chain in requests:
            self._order += 1
            rank = request.input.n if isinstance(request.input, ReleaseHold) else 0
            heapq.heappush(self.later, (rank, self._order, request, chain))

    def _over_budget(self, request: Request, chain: _Chain) -> tuple[Request, Decision] | None:
        """Count a rule's step. Beyond the budget, give what happens instead: it waits in /pending."""
        input, limit = request.input, self._transaction.environment.config.cascade_limit
        if not isinstance(input, Act):
            return None
        step = (
            request.author.about,
            *((each.verb, each.target, self._state(each.target)) for each in input.actions),
        )
        repeated = step in chain.taken
        chain.taken.add(step)
        chain.length += 1
        self._repeats += repeated
        # The first step was asked for by the action itself.
        is_spent = chain.length > limit + 1
        # What may be many loops at once is stopped sooner.
        if not is_spent and not (repeated and self._repeats > _LOOPS * limit):
            return None
        action = input.actions[0]
        text = (
            f"Rules have triggered each other {min(limit, chain.length - 2)} times since entry {self.entries[0].n} "
            f"(config.cascade_limit is {limit}), and were stopped before {action.verb} {action.target}. "
            "Look for `do` lists that lead back to each other."
        )
        request = replace(request, tie=None)
        return request, self._decide(request, Outcome("refused", text, "cascade_limit"))

    def _state(self, id: str) -> str:
        known = self._transaction.object(id)
        return str(known.fields.get("status")) if known else ""

    def _decide(self, request: Request, veto: Outcome | None = None) -> Decision:
        try:
            return decide(self._transaction, request, self._now, self._entropy, veto)
        except PASSING:
            raise
        except Exception as error:
            # A bug in `decide` has stored nothing, so it is recorded as this input's failure and the machine goes on.
            input = request.input
            spent = [DeadlineSet(input.key, None)] if isinstance(input, FireDeadline) else []
            return Decision(Outcome("failed", bug_report(error), "internal"), request.author, [*spent], [])

    def _append(
        self,
        request: Request,
        decision: Decision,
        chain: _Chain | None = None,
        raw: bytes = b"",
        claim: str | None = None,
    ) -> None:
        input, outcome, author, transaction = (
            request.input,
            decision.outcome,
            decision.author,
            self._transaction,
        )
        if outcome is NOTHING:
            return
        if isinstance(input, Arrive):
            kind = "rejected" if outcome.code in UNAPPLIED else "mail"
        else:
            kind = input.kind if isinstance(input, AddEntry) else str(input.__struct_config__.tag)
            if isinstance(input, BeginCall | EndCall | EndFetch):
                raw = encode(decision.answer.note if decision.answer else CallNote(input.tool))
        entry = JournalEntry(
            transaction.head + 1, self._now, kind, author.name, author.role, author.thread, outcome.verdict,
            outcome.code, outcome.text, claim, decision.facts, raw or encode(input),
        )  # fmt: skip
        transaction.append(entry)
        if chain and outcome.verdict == "held":
            # Otherwise a loop could go round for ever by holding its own steps and releasing them.
            self._chains_of_holds[outcome.n] = chain
        if self.entries and transaction.handled > self._kept:
            entry = replace(
                entry, facts=[fact for fact in entry.facts if type(fact) is MailCompiled], input=b""
            )
        self.entries.append(entry)


def _with_chains(decision: Decision, chain: _Chain | None) -> list[_Next]:
    """The requests that follow from a step. Each of a rule's starts a chain, unless the step was in one."""
    return [(each, (chain or _Chain()) if each.author.about else None) for each in decision.then]
