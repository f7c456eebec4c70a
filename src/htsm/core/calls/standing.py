"""Standing approvals: one covers later calls of a tool on the same objects in one thread, until it is revoked."""

from collections.abc import Collection, Iterable

from htsm.core.draft import Draft
from htsm.core.inputs import Revoke
from htsm.core.outcome import Outcome, Refusal
from htsm.core.registers import STANDING, STANDING_IN, StandingApproval, request_in
from htsm.core.waiting import CallApprovalHold
from htsm.environment.expressions.json_paths import locate_keys
from htsm.environment.tools import Tool
from htsm.remedies import Advice, remedy
from htsm.wire.message import Fields


def grant(draft: Draft, hold: CallApprovalHold, by: str) -> None:
    thread, view = hold.author.thread, draft.view
    draft.set_register(
        STANDING(hold.n),
        StandingApproval(
            hold.n, thread, hold.work.tool, hold.objects, by, draft.now, hold.is_by_approval, hold.digest
        ),
    )
    draft.set_register(STANDING_IN(thread), (*(view.get(STANDING_IN(thread)) or ()), hold.n))


def objects_in(tool: Tool, args: Fields, in_prose: Iterable[str | int]) -> tuple[str, ...]:
    """Each key exactly as it is spelt, after its place, since a payer is not a payee."""
    found = (each for path in tool.ids for each in locate_keys(path, args))
    placed = {f"{'.'.join(step for step in steps if isinstance(step, str))}={key}" for steps, key in found}
    return tuple(sorted(placed | {f"prose={key}" for key in in_prose}))


def _places(objects: Collection[str]) -> set[str]:
    return {each.partition("=")[0] for each in objects} - {"prose"}


def covering(draft: Draft, tool: str, objects: Collection[str], is_by_approval: bool) -> int | None:
    """The number of one that covers a call. A call that leaves a place empty may be for everything."""
    for n in draft.view.get(STANDING_IN(draft.author.thread)) or ():
        each = draft.view.get(STANDING(n))
        is_alike = each and each.tool == tool and (each.covers_approval or not is_by_approval)
        if each and is_alike and {*objects} <= {*each.objects} and _places(objects) == _places(each.objects):
            return n
    return None


def revoke(draft: Draft, input: Revoke) -> Outcome:
    if (standing := draft.view.get(STANDING(input.n))) is None:
        why = Advice(f"{input.n} is no standing approval. ", remedy("revoke"), " lists those that there are.")
        raise Refusal("not_standing", why)
    others = tuple(n for n in draft.view.get(STANDING_IN(standing.thread)) or () if n != input.n)
    draft.set_register(STANDING(input.n), None)
    draft.set_register(STANDING_IN(standing.thread), others or None)
    own = request_in(standing.thread, standing.digest)
    if (unused := draft.view.get(own)) and unused.n == input.n:
        draft.set_register(own, None)
    text = f"Revoked {input.n}: {standing.tool} needs approval again in the thread {standing.thread}."
    return Outcome("done", text, n=input.n)
