"""The phases of compaction. Outside `working`, a model may only read and reorient."""

from htsm.core.outcome import Refusal
from htsm.core.records import Phase
from htsm.remedies import Advice, Remedy, remedy

WORKING: Phase = "working"
COMPACTED: Phase = "compacted"
REORIENTING: Phase = "reorienting"
READY: Phase = "ready"

REORIENT = Remedy("reorient", {}, {"next_action": "NEXT_ACTION"}, "/reorient")
NEXT_STEP = {
    WORKING: Advice("Go on with the work."),
    COMPACTED: Advice("Run ", remedy("rehydrate"), ", then ", REORIENT, " with the next action."),
    REORIENTING: Advice("Run ", REORIENT, " with the next action from the packet."),
    READY: Advice("Wait for the operator's ", remedy("continue"), "."),
}


def require_working(phase: Phase | None) -> None:
    """Refuse a model's write outside `working`."""
    if phase and phase != WORKING:
        raise Refusal(
            "gated", Advice(f"The machine is {phase}, so a model may only read. ", NEXT_STEP[phase])
        )


def require(phase: Phase | None, *allowed: Phase) -> None:
    """Refuse a command unless the machine is in one of the phases that it can be run in."""
    phase = phase or WORKING
    if phase not in allowed:
        raise Refusal("wrong_phase", Advice(f"The machine is {phase}, not {allowed[0]}. ", NEXT_STEP[phase]))
