"""The steps of a call. Each takes and gives only JSON, so any process may take any of them.

    begin     judges the call. The step that it gives says what the adapter does next:

              answer, repeat   nothing; the call has ended
              wait             pause briefly, then `begin` again with the ticket
              look_up          run those reads, then take the same step again with the ticket and what they gave
              validate         validate again, to give the step's `args` if it has any, then `begin` again
              edit             put the step's `args` in place of the model's, and `begin` afresh with its `edit_of`
              run              run the tool, then `finish` with the ticket and its reply

    finish    takes the reply, and gives `answer`, `repeat` or `look_up`
    renew     makes a lease in seconds longer
    give_up   says that the caller will wait no longer, though the tool may still be running

An adapter can assert nothing. Times, what has been looked up and how long it has waited are all in the sealed ticket.
"""

import contextlib
import time
from collections.abc import Sequence
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls.answers import DONE, CallAnswer, CallVerdict, Fetch
from htsm.core.calls.keys import id_for
from htsm.core.calls.knowledge import MOST_LOOK_UPS
from htsm.core.calls.states import Result
from htsm.core.inputs import (
    AbandonCall,
    Author,
    BeginCall,
    EndCall,
    EndFetch,
    Input,
    LookedUp,
    RenewLease,
    Reply,
    Request,
    Start,
    Unvalidated,
)
from htsm.core.outcome import NOTHING
from htsm.core.retry_keys import digest
from htsm.environment.durations import seconds
from htsm.errors import HtsmError, UsageError
from htsm.gate.tickets import Seal, Ticket
from htsm.runtime.runners import Lease
from htsm.runtime.runtime import Runtime
from htsm.tool_groups import group_of
from htsm.wire.ids import kind_of
from htsm.wire.message import Fields

_MOST_TRIES = 10 * MOST_LOOK_UPS
"""An object is looked up again when a write on it ends meanwhile, but not for ever."""
_STILL_FRESH = 5.0
"""The seconds for which a call's look-ups count while it waits for another write."""


class Proposal(Struct, frozen=True, forbid_unknown_fields=True):
    """A call as a model made it."""

    thread: str
    tool: str
    args: Fields
    key: str | None = None
    schema: Fields | None = None
    """Of the tool's arguments."""
    bad_arguments: str | None = None
    """Why they do not fit the tool."""
    can_run: bool = True
    """False if there is no such tool, or no way to pass it these arguments."""
    only_grounds: bool = False
    before: Unvalidated | None = None
    """Set if validation has changed the arguments."""
    context: Fields = {}
    """The host's own facts."""
    edit_of: str = ""
    """From a step `edit`. The gate checks that the arguments are those which the operator approved."""


class Parent(Struct, frozen=True):
    """A call whose tool is running, and makes calls of its own."""

    proposal: Proposal
    ticket: str


class LookUp(Struct, frozen=True):
    """A read that the gate needs, with the key as its one required argument."""

    tool: str
    key: str | int


class Found(Struct, frozen=True):
    """How one went."""

    args: Fields
    reply: Reply


class Step(Struct, frozen=True):
    next: Literal["answer", "repeat", "wait", "look_up", "validate", "edit", "run"]
    ticket: str = ""
    look_ups: tuple[LookUp, ...] = ()
    args: Fields | None = None
    """For `run`, the arguments to give the tool, if they are not those of the proposal."""
    is_write: bool = False
    """For `run`."""
    verdict: CallVerdict = DONE
    """If it has no text, the model gets the tool's own reply."""
    shown: Reply | None = None
    """What it gets in place of that: the reply without its hidden rows, or for `repeat` the stored one."""
    result: Result | None = None
    """What the reply was taken to mean."""
    would: CallVerdict | None = None
    """In the mode `observe`, what `enforce` would have answered."""
    edit_of: str = ""
    """For `edit`."""


def leased_writes(runtime: Runtime) -> list[int]:
    """The numbers of the writes that are running in other programs, under leases that have not ended."""
    with runtime.journal.read() as view:
        running = [call for call in view.running_writes() if call.state in ("running", "overdue")]
    return [call.n for call in running if call.deadline is not None and runtime.now() < call.deadline]


class Protocol:
    """The steps of one proposal. It keeps nothing between them, so a new one can take the next."""

    def __init__(self, runtime: Runtime, proposal: Proposal, parents: Sequence[Parent] = ()) -> None:
        self._runtime, self._proposal, self._parents = runtime, proposal, parents
        self._author = Author("model", "model", proposal.thread)
        self._made_seal: Seal | None = None

    @property
    def _seal(self) -> Seal:
        if self._made_seal is None:
            call = self._proposal
            args = call.before.written if call.before else call.args
            self._made_seal = Seal(self._runtime, call.thread, call.tool, args)
        return self._made_seal

    def lease(self) -> contextlib.AbstractContextManager[Lease]:
        """For a write whose tool runs in this process."""
        return self._runtime.runners.lease()

    def begin(
        self, lease: str | float, ticket: str = "", found: Sequence[Found] = (), only_asks: bool = False
    ) -> Step:
        """Judge the call.

        Args:
            lease: How long a write may run before its outcome is unknown: seconds, or a runner of this process.
            ticket: That of the step before, if there was one.
            found: How that step's look-ups went, in their order.
            only_asks: Only make its request for approval, if it needs one. Any other verdict reads as `done`.
        """
        call, seal = self._proposal, self._seal
        held = self._with(seal.open(ticket, "beginning"), found) if ticket else Ticket()
        inside, outer_threads = self._inside()
        entry = self._runtime.environment.entry_for(call.tool)
        if not (ticket or group_of(call.tool) or (entry and (entry.reads or entry.ids))):
            self._runtime.flag_abandoned_writes()  # A reworded retry of such a write shares no lock with it.
        while True:
            answer = self._submit(
                BeginCall(
                    call.tool, call.args, call.key, call.bad_arguments, call.can_run, call.schema,
                    lease if isinstance(lease, str) else "", None if isinstance(lease, str) else lease,
                    held.looked_up, self._has_waited(held), only_asks, call.only_grounds, inside,
                    call.before, call.context, outer_threads, call.edit_of,
                )
            )  # fmt: skip
            if answer.next != "fetch" or (held := self._asking(held, answer)).asked:
                break
        if answer.next == "wait":
            self._runtime.flag_abandoned_writes()
            return Step("wait", seal.close(replace(held, queued_since=held.queued_since or time.time())))
        if answer.next == "validate":
            return Step("validate", args=answer.args)
        if answer.next == "edit":
            return Step("edit", args=answer.args, edit_of=answer.digest)
        if answer.next == "run":
            mark = answer.digest or self._runtime.entropy(8).hex()
            start = Start(self._runtime.moment(), answer.head, answer.call, mark, answer.counted)
            running = Ticket("running", held.looked_up, start=start)
            would = answer.verdict if answer.note.would else None
            return Step("run", seal.close(running), (), answer.args, answer.call is not None, would=would)
        return self._step(held, answer)

    def finish(self, ticket: str, reply: Reply, found: Sequence[Found] = ()) -> Step:
        """Bring the tool's reply. A second finish changes nothing."""
        call, held = self._proposal, self._seal.open(ticket, "running")
        if held.reply and held.reply != digest(reply, 16):
            raise UsageError(
                "This ticket is for another reply. Send the same one with its look-ups.", "bad_ticket"
            )
        held = self._with(held, found)
        keep = (call.key, ticket) if reply.ending == "deferred" and call.key else None
        while True:
            start = cast(Start, held.start)
            answer = self._submit(
                EndCall(
                    call.tool,
                    call.args,
                    reply,
                    start,
                    held.looked_up,
                    bool(held.reply),
                    keep,
                    call.context,
                    call.schema,
                )
            )
            if answer.next == "fetch":
                held = self._asking(replace(held, reply=held.reply or digest(reply, 16)), answer)
            if answer.next != "fetch" or held.asked:
                return self._step(held, answer)

    def give_up(self, ticket: str, why: str, is_cancelled: bool = False) -> Step:
        """The write's outcome is unknown from now, but it keeps its locks until it is finished or its lease ends.

        `is_cancelled` says that the tool was told to stop, and may never be finished. Its lease is then a short one.
        If the write is done already, its answer counts as lost, and the next call like it is told that it happened.
        """
        start = cast(Start, self._seal.open(ticket, "running").start)
        outcome = (
            start.call
            and self._runtime.submit(
                Request(self._author, AbandonCall(start.call, why, is_cancelled, start.mark))
            ).outcome
        )
        if outcome and outcome.code == "bad_ticket":
            raise HtsmError(outcome.text, outcome.code)
        if outcome and outcome.verdict == "done" and outcome.code != NOTHING.code:
            return Step("answer", verdict=CallVerdict("done", text=outcome.text), result="done")
        tool, n = self._proposal.tool, outcome.n if outcome else None
        text = (
            f"{tool} has not ended, and may still be running. Do not repeat it. A person has to check first."
        )
        return Step("answer", verdict=CallVerdict("failed", "outcome_unknown", text, n=n), result="unknown")

    def renew(self, ticket: str, lease: float) -> bool:
        """Let a write run for this many seconds from now. False if its lease has ended, or it has."""
        start = cast(Start, self._seal.open(ticket, "running").start)
        renewal = start.call and Request(self._author, RenewLease(start.call, lease, start.mark))
        step = renewal and self._runtime.submit(renewal)
        return bool(step and step.entries and step.outcome.verdict == "done")

    def _inside(self) -> tuple[tuple[int, ...], tuple[str, ...]]:
        """The numbers and the threads of the calls that this one runs inside, by their tickets.

        Another machine's ticket proves nothing.
        """
        numbers, threads = [], []
        for parent in self._parents:
            with contextlib.suppress(UsageError):
                start = Protocol(self._runtime, parent.proposal)._seal.open(parent.ticket, "running").start
                numbers += [n] if start and (n := start.call or start.counted) else []
                threads.append(parent.proposal.thread)
        return tuple(numbers), tuple(threads)

    def _submit(self, input: Input) -> CallAnswer:
        step = self._runtime.submit(Request(self._author, input))
        if step.answer is None:
            raise HtsmError(step.outcome.text, step.outcome.code)
        return step.answer

    def _step(self, held: Ticket, answer: CallAnswer) -> Step:
        if answer.next == "fetch":
            return Step(
                "look_up", self._seal.close(held), tuple(LookUp(each.tool, each.key) for each in held.asked)
            )
        return Step(
            "repeat" if answer.next == "repeat" else "answer", verdict=answer.verdict, shown=answer.shown,
            result=answer.result, would=answer.note.would,
        )  # fmt: skip

    def _patience(self) -> float:
        return seconds(self._runtime.environment.config.tools.patience)

    def _has_waited(self, held: Ticket) -> bool:
        return held.queued_since is not None and not 0 <= time.time() - held.queued_since < self._patience()

    def _asking(self, held: Ticket, answer: CallAnswer) -> Ticket:
        """The ticket that asks for as many of the look-ups as there is room for. The others have failed."""
        looked_up, asked = dict(held.looked_up), list[Fetch]()
        for fetch in answer.fetches:
            has_room = fetch.id in looked_up or len(looked_up) < MOST_LOOK_UPS
            asked += [fetch] if has_room and held.look_ups + len(asked) < _MOST_TRIES else []
            looked_up[fetch.id] = LookedUp()
        return replace(
            held, looked_up=looked_up, asked=tuple(asked), look_ups=held.look_ups + len(asked),
            asked_at=Start(self._runtime.moment(), answer.head),
        )  # fmt: skip

    def _with(self, held: Ticket, found: Sequence[Found]) -> Ticket:
        """Take in the look-ups that a ticket asked for."""
        if len(found) != len(held.asked):
            raise UsageError(
                f"This ticket asked for {len(held.asked)} look-ups, and got {len(found)}.", "bad_ticket"
            )
        if held.asked_at is None:
            return held
        age = self._runtime.now() - held.asked_at.at
        if not held.asked:
            return held if age <= _STILL_FRESH else replace(held, looked_up={}, asked_at=None)
        looked_up = dict(held.looked_up)
        # What an old ticket brings is stored with its true age, and is asked for again if that is too great.
        is_prompt = age <= max(self._patience(), _STILL_FRESH) * len(found)
        for fetch, each in zip(held.asked, found, strict=True):
            end = EndFetch(fetch.tool, each.args, each.reply, held.asked_at, fetch.id, fetch.key, fetch.named)
            done = looked_up[fetch.id] = self._submit(end).looked_up or LookedUp()
            if done.key is not None:
                looked_up[id_for(kind_of(fetch.id), done.key)] = LookedUp(done.head)
            if done.head is not None and not is_prompt:
                del looked_up[fetch.id]
        tries = held.look_ups if is_prompt else held.look_ups + _MOST_TRIES // 2
        return replace(held, looked_up=looked_up, asked=(), look_ups=tries)
