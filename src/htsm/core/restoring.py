"""What a restored copy must not trust: the machine may have gone on after the copy was made."""

from collections.abc import Iterable, Iterator

from msgspec import convert
from msgspec.structs import replace

from htsm.core.calls.approvals import MAY_BE_DONE, MAY_HAVE_RUN, WAITS_BECAUSE
from htsm.core.facts import Fact, RegisterSet, WorkHeld
from htsm.core.records import CallRequest
from htsm.core.registers import (
    CALL_REQUESTS,
    LAST_PENDING_NUMBER,
    PAUSES,
    RESTORED,
    STANDING,
    STANDING_IN,
    Restore,
)
from htsm.core.view import View
from htsm.core.waiting import CallConfirmHold, Hold, RequestHold

_START_OF_2026 = 1_767_225_600
_NUMBERS_A_SECOND, _LEAST_GAP = 100, 1_000_000


def skip_numbers(view: View, now: float) -> Fact:
    """Move /pending's numbers past all that may have been given since the copy, so that none gets a second meaning.

    Nothing records how far they went, and this same copy may have been restored before. So they go by the clock,
    which runs faster than any machine uses them up.
    """
    by_clock = int((now - _START_OF_2026) * _NUMBERS_A_SECOND)
    return LAST_PENDING_NUMBER.fact(max(by_clock, (view.get(LAST_PENDING_NUMBER) or 0) + _LEAST_GAP))


def withdraw_approvals(view: View, registers: Iterable[RegisterSet], holds: Iterable[Hold]) -> Iterator[Fact]:
    """The facts after which no approval from before can be used, and each approver is warned."""
    earlier = view.get(RESTORED)
    requests = set(earlier.requests if earlier else ())
    for fact in registers:
        if fact.key in CALL_REQUESTS and (request := convert(fact.value, CallRequest)).state != "denied":
            requests.add(fact.key)
            if request.state == "approved":
                yield RegisterSet(fact.key, None)
            elif request.edit:
                yield CALL_REQUESTS.at(fact.key).fact(
                    replace(request, edit=None, edited="", is_edit_approved=False)
                )
        elif fact.key in STANDING or fact.key in STANDING_IN:
            yield RegisterSet(fact.key, None)
        elif fact.key in PAUSES:
            # A framework's checkpoint may hold a yes, and gives it again when the run is resumed.
            pauses = view.get(PAUSES.at(fact.key)) or {}
            yield PAUSES.at(fact.key).fact({key: replace(it, is_answered=True) for key, it in pauses.items()})
    for hold in holds:
        # A framework shows a person nothing but the detail.
        if isinstance(hold, RequestHold) and MAY_HAVE_RUN not in hold.detail:
            if isinstance(hold, CallConfirmHold):
                hold = replace(hold, question=f"{hold.question}\n{MAY_BE_DONE}")
            yield WorkHeld(replace(hold, detail=f"{hold.detail}\n{WAITS_BECAUSE}{MAY_HAVE_RUN}"))
    yield RESTORED.fact(Restore(view.head, view.get(LAST_PENDING_NUMBER) or 0, tuple(sorted(requests))))


def doubt_about_hold(restore: Restore | None, hold: Hold) -> str:
    """A warning for held work that came with the copy, unless its detail has it already."""
    came_with_it = restore and hold.n <= restore.last_number and hold.reason != "outcome"
    return (
        f"{MAY_HAVE_RUN[0].upper()}{MAY_HAVE_RUN[1:]}."
        if came_with_it and MAY_HAVE_RUN not in hold.detail
        else ""
    )
