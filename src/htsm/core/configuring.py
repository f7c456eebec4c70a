"""Taking on an identity and an environment, and reconciling stored objects with changed rules."""

import math

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.facts import RegisterSet
from htsm.core.holds import waits
from htsm.core.inputs import MAIN, Act, AddEntry, Configure
from htsm.core.outcome import Outcome
from htsm.core.registers import (
    BROKEN_FILE,
    ENVIRONMENT,
    ENVIRONMENT_FINGERPRINT,
    FILES_ARE_UNICODE,
    HOLD_ENDINGS,
    IDENTITY,
    LAST_PENDING_NUMBER,
    UNTRACKED_UNTIL,
    BrokenFile,
    Gap,
    RegisterValues,
)
from htsm.core.rules import lifecycle, timers
from htsm.core.rules.transitions import is_stranded, state_of
from htsm.core.view import View
from htsm.core.waiting import StalledHold
from htsm.environment.definition import Environment
from htsm.text import listed
from htsm.wire.ids import kind_of

NOT_IN_FORCE = "The environment file is not in force"


def configure(draft: Draft, input: Configure) -> Outcome:
    old, new = draft.environment, input.environment
    draft.environment, draft.config = new, new.config
    draft.allowance = math.inf  # The file has a limit of its own.
    created = not draft.view.identity
    if created:
        draft.set_register(IDENTITY, input.id)
        draft.set_register(FILES_ARE_UNICODE, True)
        draft.introduce(input.id, "self", "this machine")
    draft.facts += [ENVIRONMENT.fact(new), ENVIRONMENT_FINGERPRINT.fact(input.source)]
    draft.facts += [RegisterSet(key, value) for key, value in _mended(draft.view).items()]
    warnings = _reconcile(draft, old, new) + _seed(draft, old, new)
    if (old.tools != new.tools or input.is_upgrade) and not created:
        from htsm.core.calls.refiling import refile

        warnings += refile(draft, Environment() if input.is_upgrade else old)
    if input.is_upgrade and not created:
        draft.set_register(UNTRACKED_UNTIL, Gap(draft.entry, draft.now))
    if old.limits != new.limits:
        from htsm.core.calls.recounting import recount

        warnings += recount(draft, old)
    for id in new.routes:
        if "*" not in id and not draft.object(id):
            draft.introduce(id, "cache", "routed by the environment")
    if warnings:
        draft.tell(MAIN, " ".join(warnings))
    text = f"Created {input.id}." if created else "The environment changed."
    return Outcome("done", " ".join([text, *warnings]), "attention" if warnings else None, input.id)


def note_broken_file(view: View, cause: str, now: float) -> AddEntry | None:
    """The entry that says why the file is not in force, or without a cause that it is. None if that is no news."""
    known = view.get(BROKEN_FILE)
    if cause == (known.cause if known else ""):
        return None
    if not cause:
        return AddEntry("configure", "The environment file is as it was before it broke.", _mended(view))
    last = view.get(LAST_PENDING_NUMBER) or 0
    broken = BrokenFile(known.n, known.at, cause) if known else BrokenFile(last + 1, now, cause)
    registers = BROKEN_FILE.to(broken) | LAST_PENDING_NUMBER.to(max(last, broken.n))
    return AddEntry("environment", explain_broken_file(cause), registers, outcome="failed")


def explain_broken_file(cause: str) -> str:
    return f"{NOT_IN_FORCE}. The last good rules apply until you mend it.\n{cause}"


def _mended(view: View) -> RegisterValues:
    known = view.get(BROKEN_FILE)
    return BROKEN_FILE.to(None) | HOLD_ENDINGS(known.n).to("the environment file was mended") if known else {}


def _seed(draft: Draft, old: Environment, new: Environment) -> list[str]:
    outside = []
    for id, fields in new.inventory.items():
        if known := draft.object(id):
            if known.memory != "inventory" and id not in old.inventory:
                outside.append(id)
            continue
        declared = new.types.get(kind_of(id))
        start = {"status": declared.initial} if declared and declared.initial else {}
        seeded = draft.introduce(id, "inventory", "seeded by the environment")
        lifecycle.record_action(draft, seeded, "MINT", start | fields)
    return [f"Not seeded, being known already as outside objects: {listed(outside)}."] if outside else []


def _reconcile(draft: Draft, old: Environment, new: Environment) -> list[str]:
    stranded = []
    for kind, declared in new.types.items():
        before = old.types.get(kind)
        if declared.initial is None or declared == before:
            continue
        retime = before is None or timers.outline(before) != timers.outline(declared)
        if not retime and before and set(before.all_states) <= set(declared.all_states):
            continue
        for known in draft.view.owned(kind):
            if is_stranded(declared, known):
                stranded.append(f"{known.id} ({state_of(known)})")
            elif retime:
                _retime_stalled(draft, known.id, timers.reschedule(draft, before, declared, known))
    if not stranded:
        return []
    return [
        f"The rules no longer have the state of {listed(stranded, most=20)}. "
        "/list --stranded shows them, and /do ID UPDATE status=STATE moves one."
    ]


def _retime_stalled(draft: Draft, id: str, lengths: dict[float, float]) -> None:
    """A timer that waits in /pending is known by its length."""
    for hold in map(draft.view.hold, draft.view.waiting(waits.on_change(id)) if lengths else ()):
        if isinstance(hold, StalledHold) and isinstance(hold.work, Act) and lifecycle.is_timer(hold.work):
            (timer,) = hold.work.actions
            fields = timer.fields | {"seconds": lengths.get(timer.fields["seconds"], timer.fields["seconds"])}
            draft.put_hold(replace(hold, work=replace(hold.work, actions=(replace(timer, fields=fields),))))
