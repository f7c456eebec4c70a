"""What a conversation asks of its machine besides the steps of a call. Each is JSON, and so is its answer.

An operation checks its own values, since it may have come from another program.
"""

from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from htsm.core.calls import repeats
from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.approvals import is_approved
from htsm.core.calls.pauses import SHOWN_OTHERWISE
from htsm.core.holds import waits
from htsm.core.inputs import MAIN, AnswerPause, Author, Confirm, Hear, Input, NotePause, Request, SetPrincipal
from htsm.core.outcome import Outcome
from htsm.core.records import Verdict
from htsm.core.registers import DEFERRED_CALLS, PAUSES, PRINCIPALS, Pause
from htsm.core.view import View
from htsm.core.waiting import CallConfirmHold, RequestHold
from htsm.errors import UsageError
from htsm.gate.screening import hides_nothing, is_accounted_for, is_plainly_readable
from htsm.runtime.runtime import Runtime
from htsm.text import is_short_line, storable

T_co = TypeVar("T_co", covariant=True)
LONGEST_SAYING = 1_000_000
NOT_AN_OPERATOR = "not_an_operator"


class Host(NamedTuple):
    """The program that runs the tools, and speaks for the principal."""

    runtime: Runtime
    name: str = "operator"
    may_approve: bool = True
    """Whether it speaks for an operator too. If not, no answer that it passes on can approve anything."""

    def submit(self, thread: str, input: Input) -> Outcome:
        return self.runtime.submit(Request(Author(self.name, "operator", thread), input)).outcome


class Question(Struct, frozen=True):
    """A request that waits for a person."""

    n: int
    description: str
    """The call and what its rules read, as /pending shows them. For the principal, only their question."""
    asks: str = "approval"
    """`approval` is for the operator to give, and `confirm` for the conversation's own user."""


class Answered(Struct, frozen=True):
    outcome: Verdict
    text: str
    code: str | None = None
    n: int | None = None


def check_thread(thread: str) -> None:
    if not is_short_line(thread):
        raise UsageError("A thread's name is one short line of text, such as chat-17.")


def _number(n: int) -> int:
    """No request has the number 0, and the journal cannot look for a huge one."""
    return n if 0 < n < 1 << 62 else 0


def _needs_operator(view: View, n: int) -> bool:
    hold = view.hold(_number(n))
    return hold is not None and not isinstance(hold, CallConfirmHold)


class Operation(Struct, Generic[T_co], frozen=True, forbid_unknown_fields=True):
    """Its parameter is the type of its answer."""

    thread: str

    def perform(self, host: Host) -> T_co:
        with host.runtime.journal.read() as view:
            return self.read(view)

    def read(self, view: View) -> T_co:
        raise NotImplementedError


class OpenThread(Operation[str], frozen=True):
    """Say whom a thread is a conversation with. The answer is the thread's name for all later requests."""

    principal: str | None = None

    def perform(self, host: Host) -> str:
        thread, principal = self.thread, self.principal
        if principal is not None and not is_short_line(principal):
            raise UsageError("A principal is one short line of text, such as a customer's ID.")
        # Everyone who names no thread shares `main`, so a principal gets a thread of their own.
        # In a journal of version 2, `main` may have a principal. Its history is theirs, and others keep out.
        if thread == MAIN and principal != _principal_of(host, MAIN):
            thread = f"{MAIN}/{principal or ''}"
        if principal is not None and principal != _principal_of(host, thread):
            outcome = host.submit(thread, SetPrincipal(principal))
            if outcome.verdict != "done":
                raise UsageError(outcome.text, outcome.code)
        return thread


def _principal_of(host: Host, thread: str) -> str | None:
    with host.runtime.journal.read() as view:
        return view.get(PRINCIPALS(thread))


class HearWords(Operation[None], frozen=True):
    """Take in the principal's own words. A text that has been heard changes nothing."""

    texts: tuple[str, ...]

    def perform(self, host: Host) -> None:
        if any(len(text) > LONGEST_SAYING for text in self.texts):
            raise UsageError(
                f"What the user said is over {LONGEST_SAYING:,} characters. Pass it on in parts."
            )
        with host.runtime.journal.read() as view:
            news = [text for text in self.texts if text.strip() and not view.has_heard(self.thread, text)]
        for text in news:
            host.submit(self.thread, Hear(text))


class ListQuestions(Operation[list[Question]], frozen=True):
    """The questions that wait for the principal, oldest first. A sub-agent's are among them."""

    def read(self, view: View) -> list[Question]:
        holds = [view.hold(n) for n in view.waiting(waits.on_question(self.thread))]
        return [Question(it.n, it.question, "confirm") for it in holds if isinstance(it, CallConfirmHold)]


class AnswerQuestion(Operation[Answered], frozen=True):
    """Pass on the principal's yes or no. It cannot answer a request for an operator's approval."""

    n: int
    yes: bool

    def perform(self, host: Host) -> Answered:
        outcome = host.submit(self.thread, Confirm(_number(self.n), self.yes))
        return Answered(outcome.verdict, outcome.text, outcome.code, outcome.n)


class ShowRequest(Operation[Question | None], frozen=True):
    """A call's request, or null if it no longer waits."""

    n: int

    def read(self, view: View) -> Question | None:
        hold = view.hold(_number(self.n))
        if not isinstance(hold, RequestHold) or hold.author.thread != self.thread:
            return None
        if isinstance(hold, CallConfirmHold):
            return Question(hold.n, hold.question, "confirm")
        return Question(hold.n, hold.detail)


class ListDeferred(Operation[dict[str, str]], frozen=True):
    """The tickets of the latest calls whose results were to come later, by the calls' ids."""

    def read(self, view: View) -> dict[str, str]:
        return view.get(DEFERRED_CALLS(self.thread)) or {}


class MadeBefore(Operation[CallVerdict | None], frozen=True):
    """What to tell the model, if a write with this id has run."""

    key: str

    def read(self, view: View) -> CallVerdict | None:
        write = repeats.write_of(view, self.thread, storable(self.key))
        return repeats.made_before(write) if write else None


class IsReadable(Operation[bool], frozen=True):
    """Whether a value hides nothing from the thread, and needs no look-up to tell. It is for a tool's stream."""

    value: Any
    attached: tuple[Any, ...] = ()
    call: tuple[str, dict[str, Any]] | None = None
    was_judged: bool = False

    def perform(self, host: Host) -> bool:
        runtime, thread = host.runtime, self.thread
        is_readable = (
            hides_nothing(runtime, thread, self.value)
            if self.was_judged
            else is_plainly_readable(runtime, thread, self.value, self.attached)
        )
        return is_readable and (
            self.call is None or is_accounted_for(runtime, thread, self.value, *self.call)
        )


class ListPauses(Operation[dict[str, Pause]], frozen=True):
    """The latest pauses of a framework's runs, by the ids of their calls."""

    def read(self, view: View) -> dict[str, Pause]:
        return view.get(PAUSES(self.thread)) or {}


class IsApproved(Operation[bool], frozen=True):
    """Whether a pause's request has a yes that no call has used."""

    digest: str

    def read(self, view: View) -> bool:
        return is_approved(view, self.thread, self.digest)


class RecordPause(Operation[str], frozen=True):
    """A framework has paused its run for a request. Only an operator's edit approves the edited call."""

    pause: NotePause

    def perform(self, host: Host) -> str:
        if self.pause.n != _number(self.pause.n):
            raise UsageError(f"No request can have the number {str(self.pause.n)[:30]}.")
        if self.pause.approves_edit and not host.may_approve:
            with host.runtime.batch(), host.runtime.journal.write() as transaction:
                if _needs_operator(transaction, self.pause.n):
                    return SHOWN_OTHERWISE
                return host.submit(self.thread, self.pause).code or ""
        return host.submit(self.thread, self.pause).code or ""


class RecordAnswer(Operation[str], frozen=True):
    """A person has answered a pause. Only an operator's yes approves a call; anyone's no ends its request."""

    answer: AnswerPause

    def perform(self, host: Host) -> str:
        if self.answer.approved and not host.may_approve:
            # In one transaction, or the pause could be moved to another request after it was looked at.
            with host.runtime.batch(), host.runtime.journal.write() as transaction:
                pause = ListPauses(self.thread).read(transaction).get(self.answer.key)
                if pause and _needs_operator(transaction, pause.n):
                    return NOT_AN_OPERATOR
                return host.submit(self.thread, self.answer).code or ""
        return host.submit(self.thread, self.answer).code or ""
