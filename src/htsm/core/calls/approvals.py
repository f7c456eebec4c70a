"""Approvals of calls. One is for one run of exactly that call in that thread, on the fields as they were."""

from msgspec.structs import replace

from htsm.core.calls.answers import CallVerdict, Stop
from htsm.core.calls.storing import as_text, in_brief, written_out
from htsm.core.draft import Draft
from htsm.core.facts import WorkHeld
from htsm.core.holds import placing
from htsm.core.inputs import BeginCall
from htsm.core.outcome import Outcome
from htsm.core.records import Call
from htsm.core.registers import CALL_REQUESTS, RESTORED, CallRequest, Register
from htsm.core.retry_keys import digest
from htsm.core.view import View
from htsm.core.waiting import (
    CallApprovalHold,
    RequestHold,
)
from htsm.environment.durations import seconds
from htsm.text import brief, printable
from htsm.wire.message import Fields

WAITS_BECAUSE = "It waits because "
MAY_HAVE_RUN = (
    "the machine was restored from a copy, and this may have run after the copy was made. Check that first"
)


def _register(thread: str, call_digest: str) -> Register[CallRequest]:
    return CALL_REQUESTS(f"{call_digest}:{thread}")


def is_approved(view: View, thread: str, request_digest: str) -> bool:
    """Whether a yes stands that no call has used."""
    request = view.get(_register(thread, request_digest))
    return bool(request and request.state == "approved")


class Request:
    """What has been asked, and answered, about one exact call in a thread, by default the author's."""

    def __init__(self, draft: Draft, call_digest: str, thread: str | None = None) -> None:
        self._draft, self._digest = draft, call_digest
        self._register = _register(thread or draft.author.thread, call_digest)
        self._stored = draft.view.get(self._register)
        self.n = self._stored.n if self._stored else None

    def _answer(self, state: str) -> CallRequest | None:
        """The operator's answer, while it is no older than held work may be."""
        stored = self._stored
        is_live = stored and self._draft.now - stored.at <= seconds(self._draft.config.hold_ttl)
        return stored if stored and is_live and stored.state == state else None

    @property
    def approval(self) -> tuple[int, float, str] | None:
        """For `Call.approval`."""
        approved = self._answer("approved")
        return (approved.n, approved.at, approved.fields) if approved else None

    @property
    def shown_args(self) -> Fields | None:
        """If validation had a part in them, and the request still stands."""
        stored = self._stored
        return stored.args if stored and (stored.state == "waiting" or self._answer("approved")) else None

    @property
    def denial(self) -> str | None:
        denied = self._answer("denied")
        return denied.reason.rstrip(".") if denied else None

    def close(self, reason: str) -> None:
        """Use up the answer, or withdraw the request if there is none yet."""
        if self._stored:
            self._draft.set_register(self._register, None)
            if hold := self._draft.view.hold(self._stored.n):
                placing.end(self._draft, hold, reason)
            self._stored = None

    def refuse_if_denied(self) -> None:
        if denial := self._answer("denied"):
            self.close("")
            raise Stop(refusal(denial.reason, denial.n))

    def require_approved(
        self, call: BeginCall, read: dict[str, Fields], worked_out: Fields, why: str
    ) -> None:
        """Raise Stop unless the operator has approved.

        `call` is as it is stored, `read` is what its rules read, and `worked_out` what validation has set.
        `why` is any reason that is not the usual one.
        """
        stored, fields = self._stored, digest(read | ({"": worked_out} if worked_out else {}), 16)
        if stored and stored.fields == fields:
            if self._answer("approved"):
                return
            if stored.state == "waiting":
                raise _held(stored.n)
        void = stored is not None and stored.fields != fields
        self.close("a field that its rules read has changed")
        if stored is None and placing.is_full(self._draft):
            text = "Not run: too many calls of this conversation wait for approval. Try again later."
            raise Stop(CallVerdict("refused", "hold_limit", text))
        in_any_thread = CALL_REQUESTS(self._digest.partition("+")[0]).key
        restore = self._draft.view.get(RESTORED)
        if restore and any(key.startswith(in_any_thread) for key in restore.requests):
            why = f"{MAY_HAVE_RUN}. Also, {why}" if why else MAY_HAVE_RUN
        draft, summary = self._draft, in_brief(call.tool, call.args)
        detail = _for_the_operator(call, read) + (why and f"\n{WAITS_BECAUSE}{why}")
        hold = CallApprovalHold(
            draft.next_number(), draft.now, draft.entry, draft.author, summary, detail, call, self._digest
        )
        draft.facts += [WorkHeld(hold), placing.expiry(draft, hold)]
        self._draft.set_register(
            self._register,
            CallRequest(hold.n, "waiting", draft.now, fields, args=call.args if worked_out else None),
        )
        raise _held(
            hold.n,
            f"Request {stored.n} is void, since the facts have changed. " if stored and void else "",
        )


def refusal(reason: str, n: int | None) -> CallVerdict:
    text = f"Not run: {reason.rstrip('.')}. Do not ask again unless something has changed."
    return CallVerdict("refused", "denied", text, n=n)


def _held(n: int, lead: str = "") -> Stop:
    text = (
        f"{lead}Not run yet: this call waits for a person's approval, as request {n}. "
        "Once it is approved, make exactly the same call again."
    )
    return Stop(CallVerdict("held", "approval", text, n=n))


def _for_the_operator(call: BeginCall, read: dict[str, Fields]) -> str:
    """Every argument in full, and the fields that the rules went by."""
    facts = [
        f"{name}: {', '.join(f'{field} = {brief(as_text(value), 200)}' for field, value in fields.items())}"
        for name, fields in read.items()
        if fields
    ]
    return "\n".join([written_out(call.tool, call.args), *map(printable, facts[:20])])


def _settle(draft: Draft, hold: RequestHold, **answer: str) -> None:
    register = _register(hold.author.thread, hold.digest)
    request = draft.view.get(register)
    draft.set_register(register, replace(request, at=draft.now, **answer) if request and answer else None)


def approve(draft: Draft, hold: RequestHold) -> Outcome:
    _settle(draft, hold, state="approved")
    placing.end(draft, hold, "it was approved")
    return Outcome(
        "done", f"The operator approved {hold.n}: {hold.summary} may run once, when it is called.", n=hold.n
    )


def give_back(draft: Draft, call: Call, request_digest: str) -> None:
    """A write never began, will be made again with a person's answer, or may run again. It keeps its approval."""
    register = _register(call.thread, request_digest)
    if call.approval and draft.view.get(register) is None:
        n, at, fields = call.approval
        draft.set_register(register, CallRequest(n, "approved", at, fields, args=call.args))


def note_ending(draft: Draft, hold: RequestHold, code: str, reason: str) -> None:
    """The request has ended without an approval. A denial is kept, to answer the next such call."""
    _settle(draft, hold, **({"state": "denied", "reason": reason} if code == "denied" else {}))
