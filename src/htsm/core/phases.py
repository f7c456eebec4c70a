"""The phases of compaction, and the gate that they put before a model."""

from htsm.core.outcome import Refusal
from htsm.core.records import Phase

WORKING: Phase = "working"
COMPACTED: Phase = "compacted"
REORIENTING: Phase = "reorienting"
READY: Phase = "ready"

NEXT_STEP = {
    WORKING: "Go on with the work.",
    COMPACTED: "Run /rehydrate, then /reorient with the next action.",
    REORIENTING: "Run /reorient with the next action from the packet.",
    READY: "Wait for the operator's /continue.",
}


def require_working(phase: Phase | None) -> None:
    """Refuse a model's write outside `working`."""
    if phase and phase != WORKING:
        raise Refusal("gated", f"The machine is {phase}, so a model may only read. {NEXT_STEP[phase]}")


def require(phase: Phase | None, *allowed: Phase) -> None:
    """Refuse a transition that does not leave this phase."""
    phase = phase or WORKING
    if phase not in allowed:
        raise Refusal("wrong_phase", f"The machine is {phase}, not {allowed[0]}. {NEXT_STEP[phase]}")
