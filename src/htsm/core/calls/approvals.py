"""Requests for a person's yes to a call. One is for one run of exactly that call, on the fields as they were.

A call has one request at a time. If the principal and the operator are both asked, the operator's request takes the
place of the principal's, and its `fields` begin with those that were confirmed.
"""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from htsm.core.calls import standing
from htsm.core.calls.answers import CallVerdict, MustEdit, Stop
from htsm.core.calls.arguments import likeness_of
from htsm.core.calls.edits import typed_like
from htsm.core.calls.storing import as_text, in_brief, written_out
from htsm.core.draft import Draft
from htsm.core.facts import WorkHeld
from htsm.core.holds import placing
from htsm.core.inputs import Approve, BeginCall, Confirm
from htsm.core.outcome import Outcome, Refusal
from htsm.core.records import Call, CallRequest, UsedApproval
from htsm.core.registers import CALL_REQUESTS, DENIED, RESTORED, Register, request_in
from htsm.core.retry_keys import digest
from htsm.core.view import View
from htsm.core.waiting import CallApprovalHold, CallConfirmHold, Hold, RequestHold
from htsm.environment.durations import seconds
from htsm.text import brief, nearest, printable
from htsm.wire.message import Fields

WAITS_BECAUSE = "It waits because "
MAY_HAVE_RUN = (
    "the machine was restored from a copy, and this may have run after the copy was made. Check that first"
)
MAY_BE_DONE = "This may have been done already: its records were put back to an earlier time."
CONFIRMED = "confirm:"
"""Begins the `fields` of a request that its principal is asked, or has been."""
FOLLOWS = "follows"
"""In `Asked.read`, the write that a call may repeat."""
DECLINED = "the user declined it"
_DIGEST_LENGTH = 24
"""Of a call's digest, which may hold a plus sign itself."""


def own_digest(request_digest: str, key: str) -> str:
    """What a call's request is kept under, if it cannot share that of an equal call."""
    return f"{request_digest}+{digest(key)}"


def call_digest_in(request_digest: str) -> str:
    return request_digest[:_DIGEST_LENGTH]


def _denials(thread: str, request_digest: str, call: BeginCall) -> list[Register[int]]:
    """`call` is as it is stored."""
    marks = (
        call_digest_in(request_digest),
        likeness_of(call, call.args, call.args),
    )
    return [DENIED(f"{mark}:{thread}") for mark in marks]


def questions_in(fields: str) -> tuple[str, ...]:
    """What a request with these `fields` has come to ask: `confirm`, `approval`, or the one and then the other."""
    if not fields.startswith(CONFIRMED):
        return ("approval",)
    return ("confirm", "approval") if " " in fields else ("confirm",)


def is_approved(view: View, thread: str, request_digest: str) -> bool:
    """Whether a yes stands that no call has used."""
    request = view.get(request_in(thread, request_digest))
    return bool(request and request.state == "approved")


class Asked(NamedTuple):
    """What a person is to be asked."""

    fields: str
    """A digest of all that their answer depends on."""
    detail: str
    question: str | None = None
    """Set if it is the principal."""
    outer_threads: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()
    is_by_approval: bool = False
    over: Mapping[str, int] = {}
    """How much is used of each limit that the call would pass."""
    read: Mapping[str, str] = {}
    values: str = ""
    """A digest of the arguments as they are shown: with their defaults, and each key as its look-up spells it."""


def _is_for(stored: CallRequest, asked: Asked) -> bool:
    """A request of journal version 2 does not say which defaults its tool had."""
    return stored.fields == asked.fields and stored.values in ("", asked.values)


class Request:
    """What has been asked, and answered, about one exact call in a thread, by default the author's."""

    def __init__(self, draft: Draft, call_digest: str, thread: str | None = None) -> None:
        self._draft, self._digest = draft, call_digest
        self._register = request_in(thread or draft.author.thread, call_digest)
        self._stored = draft.view.get(self._register)
        self.n = self._stored.n if self._stored else None
        self.follows_confirmation = False
        """It has just been made, for a call that its principal has confirmed."""
        self._is_for_the_edit = False

    def _answer(self, state: str) -> CallRequest | None:
        """The answer, while it is no older than held work may be."""
        stored = self._stored
        is_live = stored and self._draft.now - stored.at <= seconds(self._draft.config.hold_ttl)
        return stored if stored and is_live and stored.state == state else None

    @property
    def approval(self) -> UsedApproval | None:
        """For `Call.approval`."""
        approved = self._answer("approved")
        return UsedApproval(self._digest, replace(approved, args=None, summary="")) if approved else None

    @property
    def shown_args(self) -> Fields | None:
        """If validation had a part in them, and the request still stands."""
        stored = self._stored
        return stored.args if stored and (stored.state == "waiting" or self._answer("approved")) else None

    @property
    def denial(self) -> str | None:
        denied = self._answer("denied")
        return denied.reason.rstrip(".") if denied else None

    def was_ever_denied(self, call: BeginCall) -> bool:
        return any(map(self._draft.view.get, _denials(self._draft.author.thread, self._digest, call)))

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

    @property
    def edit(self) -> Fields:
        """The values that the operator has approved in place of the model's."""
        stored = self._stored
        return (
            (stored.edit or {}) if stored and (stored.state == "waiting" or self._answer("approved")) else {}
        )

    def meet(self, edited_digest: str | None) -> None:
        """Say whether the call at hand is the model's own (None) or an edited one. Raises MustEdit or Stop."""
        if edited_digest is None and self.edit:
            raise MustEdit
        self._is_for_the_edit = edited_digest is not None
        if self._is_for_the_edit and not (
            self._stored and self.edit and self._stored.edited == edited_digest
        ):
            raise Stop(refusal("the approval of its other arguments has been used, or has ended", self.n))

    def note_edited(self, edited: str) -> None:
        if self._stored and self._stored.edited != edited:
            self._draft.set_register(self._register, replace(self._stored, edited=edited))

    def is_confirmed(self, fields: str) -> bool:
        stored = self._stored
        if stored and stored.fields.startswith(f"{fields} "):
            return stored.state == "waiting" or bool(self._answer("approved"))
        return bool(stored and stored.fields == fields and self._answer("approved"))

    @property
    def is_only_confirmed(self) -> bool:
        return self._stored is not None and questions_in(self._stored.fields) == ("confirm",)

    def _covers(self, over: Mapping[str, int]) -> bool:
        told = self._stored.over if self._stored else {}
        return all(used <= int(told.get(name, -1)) for name, used in over.items())

    def is_approved(self, asked: Asked) -> bool:
        """An edit is approved unless a field that both calls read has changed."""
        stored = self._answer("approved")
        if stored is None or not self._covers(asked.over):
            return False
        if self._is_for_the_edit and stored.is_edit_approved:
            has_news = asked.read.get(FOLLOWS) not in (None, stored.read.get(FOLLOWS))
            return not has_news and all(stored.read.get(name, it) == it for name, it in asked.read.items())
        return _is_for(stored, asked)

    def wait(self, call: BeginCall, keeps_args: bool, asked: Asked) -> Stop:
        """Make the request, unless it waits already. `call` is as it is stored."""
        draft, stored = self._draft, self._stored
        if stored and _is_for(stored, asked) and stored.state == "waiting" and self._covers(asked.over):
            return _held(draft.view.hold(stored.n), stored.n)
        if stored is None and placing.is_full(draft):
            text = "Not run: too many calls of this conversation wait for approval. Try again later."
            return Stop(CallVerdict("refused", "hold_limit", text))
        self.follows_confirmation = bool(stored and asked.fields.startswith(f"{stored.fields} "))
        is_void = not (
            self.follows_confirmation
            or self._is_for_the_edit
            or (stored and _is_for(stored, asked) and not asked.over)
        )
        self.close("a field that its rules read has changed")
        hold = self._hold(call, asked)
        over = {name: str(used) for name, used in asked.over.items()}
        args = call.args if keeps_args else None
        request = CallRequest(
            hold.n, "waiting", draft.now, asked.fields, "", args, over, dict(asked.read), values=asked.values
        )
        if stored and asked.question is None and asked.fields.startswith(CONFIRMED):
            request = replace(request, confirmed_as=stored.confirmed_as or stored.n)
        if stored and self._is_for_the_edit:
            request = replace(request, edit=stored.edit, edited=stored.edited)
            if (
                asked.question is not None and stored.is_edit_approved
            ):  # That yes stands while the principal is asked.
                request = replace(request, over=stored.over, read=stored.read, is_edit_approved=True)
        draft.facts += [WorkHeld(hold), placing.expiry(draft, hold), self._register.fact(request)]
        lead = f"Request {stored.n} is void, since the facts have changed. " if stored and is_void else ""
        return _held(hold, hold.n, lead)

    def _hold(self, call: BeginCall, asked: Asked) -> RequestHold:
        draft, detail, question = self._draft, asked.detail, asked.question
        in_any_thread = CALL_REQUESTS(call_digest_in(self._digest)).key
        restore = draft.view.get(RESTORED)
        if restore and any(key.startswith(in_any_thread) for key in restore.requests):
            detail += f"\n{WAITS_BECAUSE}{MAY_HAVE_RUN}"
            question = question and f"{question}\n{MAY_BE_DONE}"
        head = (
            draft.next_number(),
            draft.now,
            draft.entry,
            draft.author,
            in_brief(call.tool, call.args),
            detail,
            call,
        )
        if question is None:
            return CallApprovalHold(*head, self._digest, asked.objects, asked.is_by_approval)
        return CallConfirmHold(*head, self._digest, question, asked.outer_threads)


def refusal(reason: str, n: int | None) -> CallVerdict:
    text = f"Not run: {reason.rstrip('.')}. Do not ask again unless something has changed."
    return CallVerdict("refused", "denied", text, n=n)


def _held(hold: Hold | None, n: int, lead: str = "") -> Stop:
    if isinstance(hold, CallConfirmHold):
        text = (
            f"{lead}Not run yet: the user is asked to confirm this call, as request {n}. "
            "You cannot confirm it for them. Once they have, make exactly the same call again."
        )
        return Stop(CallVerdict("held", "confirm", text, n=n, question=hold.question))
    text = (
        f"{lead}Not run yet: this call waits for a person's approval, as request {n}. "
        "Once it is approved, make exactly the same call again."
    )
    return Stop(CallVerdict("held", "approval", text, n=n))


def facts_for_the_operator(read: dict[str, Fields]) -> list[str]:
    """The fields that the rules went by."""
    facts = [
        f"{name}: {', '.join(f'{field} = {brief(as_text(value), 200)}' for field, value in fields.items())}"
        for name, fields in read.items()
        if fields
    ]
    return list(map(printable, facts[:20]))


def _settle(draft: Draft, hold: RequestHold, **answer: object) -> None:
    register = request_in(hold.author.thread, hold.digest)
    request = draft.view.get(register)
    draft.set_register(register, replace(request, at=draft.now, **answer) if request and answer else None)


def approve(draft: Draft, hold: RequestHold, input: Approve | None = None) -> Outcome:
    how, edit = "may run once, when it is called", None
    if input and (input.edit or input.always) and isinstance(hold, CallConfirmHold):
        raise Refusal("bad_option", f"{hold.n} is a question to the user, which takes only a yes or a no.")
    if input and input.edit:
        edit = _checked_edit(draft, hold, input)
        how = f"may run once, with {written_out('', edit)[1:-1]}, if the rules allow that"
    elif input and input.always and isinstance(hold, CallApprovalHold):
        standing.grant(draft, hold, input.by)
        objects = f"on {', '.join(map(printable, hold.objects))}" if hold.objects else "with any arguments"
        how = f"may run, and so may later calls of {hold.work.tool} {objects} in that thread, until /revoke {hold.n}"
    _settle(
        draft,
        hold,
        state="approved",
        summary=hold.summary,
        **({"edit": edit, "edited": "", "is_edit_approved": True} if edit else {}),
    )
    placing.end(draft, hold, "it was approved")
    return Outcome("done", f"The operator approved {hold.n}: {hold.summary} {how}.", n=hold.n)


def _checked_edit(draft: Draft, hold: RequestHold, input: Approve) -> Fields:
    if input.always:
        raise Refusal("bad_option", "--set is for this one call, so it cannot go with --always.")
    tool, args = draft.environment.entry_for(hold.work.tool), hold.work.args
    secrets = {name.casefold() for name in tool.secret} if tool else set()
    for path in input.edit:
        name = path.partition(".")[0]
        if not secrets.isdisjoint(path.casefold().split(".")):
            raise Refusal("bad_option", f"{path} is secret, and --set would store it. Deny the call instead.")
        if name not in args and (meant := nearest(name, args, 0.7)):
            raise Refusal(
                "bad_option", f"{hold.work.tool} was given no {brief(name, 80)}. Did you mean {meant}?"
            )
    earlier = draft.view.get(request_in(hold.author.thread, hold.digest))
    try:
        return ((earlier and earlier.edit) or {}) | typed_like(args, input.edit)
    except ValueError as error:
        raise Refusal("bad_option", str(error)) from None


def confirm(draft: Draft, input: Confirm) -> Outcome:
    """The author is the host of the principal's thread, who may answer no other question."""
    hold, thread = draft.view.hold(input.n), draft.author.thread
    if not (isinstance(hold, CallConfirmHold) and thread in (hold.author.thread, *hold.outer_threads)):
        raise Refusal("not_pending", f"No question of this conversation waits as {input.n}.")
    said = "confirmed" if input.yes else "declined"
    _settle(draft, hold, **({"state": "approved"} if input.yes else {"state": "denied", "reason": DECLINED}))
    placing.end(draft, hold, f"the user {said} it")
    return Outcome("done", f"The user {said} {hold.n}: {hold.summary}.", n=hold.n)


def give_back(draft: Draft, call: Call) -> None:
    """A write never began, will be made again with a person's answer, or may run again. It keeps its approval."""
    if call.approval is None or ((restore := draft.view.get(RESTORED)) and call.n <= restore.head):
        return
    if draft.view.get(register := request_in(call.thread, call.approval.digest)) is None:
        draft.set_register(register, replace(call.approval.request, args=call.args))


def note_ending(draft: Draft, hold: RequestHold, code: str, reason: str) -> None:
    """The request has ended without an approval. A denial is kept, to answer the next such call."""
    if code == "denied" and isinstance(hold, CallApprovalHold):
        for register in _denials(hold.author.thread, hold.digest, hold.work):
            draft.set_register(register, hold.n)
    _settle(draft, hold, **({"state": "denied", "reason": reason} if code == "denied" else {}))
