"""The phases of compaction, and the gate that they put before a model."""

from htsm.core.outcome import Refusal

PHASE = "phase"
"""The register that holds the phase. Unset means `working`."""
AUTO = "auto"
"""The register that holds the next action, if the operator set it with `/next --auto`."""
LEAVE = "leave"
"""A register that the operator sets to continue in advance: the next right `/reorient` leads to `working`.

That uses it up, and so does `/compact`.
"""

WORKING = "working"
COMPACTED = "compacted"
REORIENTING = "reorienting"
READY = "ready"

NEXT_STEP = {
    WORKING: "Go on with the work.",
    COMPACTED: "Run /rehydrate, then /reorient with the next action.",
    REORIENTING: "Run /reorient with the next action from the packet.",
    READY: "Wait for the operator's /continue.",
}


def require_working(phase: str | None) -> None:
    """Refuse a model's write outside `working`."""
    if phase and phase != WORKING:
        raise Refusal("gated", f"The machine is {phase}, so a model may only read. {NEXT_STEP[phase]}")


def require(phase: str | None, *allowed: str) -> None:
    """Refuse a transition that does not leave this phase."""
    phase = phase or WORKING
    if phase not in allowed:
        raise Refusal("wrong_phase", f"The machine is {phase}, not {allowed[0]}. {NEXT_STEP[phase]}")
