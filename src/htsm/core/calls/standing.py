"""Standing approvals: one covers later calls of a tool on the same objects in one thread, until it is revoked."""

from collections.abc import Collection, Iterable

from htsm.core.draft import Draft
from htsm.core.registers import STANDING, STANDING_IN, StandingApproval
from htsm.core.waiting import CallApprovalHold
from htsm.environment.expressions.json_paths import locate_keys
from htsm.environment.tools import Tool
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
