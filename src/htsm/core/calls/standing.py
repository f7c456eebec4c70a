"""Standing approvals: one covers later calls of a tool on the same objects in one thread, until it is revoked."""

from collections.abc import Collection

from htsm.core.draft import Draft
from htsm.core.inputs import Revoke
from htsm.core.outcome import Outcome, Refusal
from htsm.core.registers import STANDING, STANDING_IN, StandingApproval
from htsm.core.waiting import CallApprovalHold
from htsm.remedies import Advice, remedy


def grant(draft: Draft, hold: CallApprovalHold, by: str) -> None:
    thread, view = hold.author.thread, draft.view
    draft.set_register(
        STANDING(hold.n), StandingApproval(hold.n, thread, hold.work.tool, hold.objects, by, draft.now)
    )
    draft.set_register(STANDING_IN(thread), (*(view.get(STANDING_IN(thread)) or ()), hold.n))


def covering(draft: Draft, tool: str, objects: Collection[str]) -> int | None:
    """The number of one that covers a call. A call that names nothing may be for everything."""
    for n in draft.view.get(STANDING_IN(draft.author.thread)) or ():
        each = draft.view.get(STANDING(n))
        if (
            each
            and each.tool == tool
            and {*objects} <= {*each.objects}
            and bool(objects) == bool(each.objects)
        ):
            return n
    return None


def revoke(draft: Draft, input: Revoke) -> Outcome:
    if (standing := draft.view.get(STANDING(input.n))) is None:
        why = Advice(f"{input.n} is no standing approval. ", remedy("revoke"), " lists those that there are.")
        raise Refusal("not_standing", why)
    others = tuple(n for n in draft.view.get(STANDING_IN(standing.thread)) or () if n != input.n)
    draft.set_register(STANDING(input.n), None)
    draft.set_register(STANDING_IN(standing.thread), others or None)
    text = f"Revoked {input.n}: {standing.tool} needs approval again in the thread {standing.thread}."
    return Outcome("done", text, n=input.n)
