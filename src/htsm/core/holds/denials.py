"""What follows when the operator denies a request: the verb that its transition names as `denied`."""

from htsm.core.draft import Draft
from htsm.core.holds import waits
from htsm.core.inputs import Act, Author, Deny
from htsm.core.records import Object
from htsm.core.rehearsal import Rehearsal, rehearse
from htsm.core.rules.transitions import lifecycle_of, state_of
from htsm.core.view import View
from htsm.core.waiting import ApprovalHold, Hold
from htsm.wire.message import Action

REASON = "reason"
"""The field in which that verb is given the operator's reason, if one of its transitions `sets` it."""
_NO_REASON = "No reason was given."
_LOOKED_AT = 20


def verbs_on_denial(view: View, hold: Hold, rehearsal: Rehearsal) -> dict[str, str]:
    """By the ID of each object that the request would move: the verb that denying it applies."""
    found: dict[str, str] = {}
    if not isinstance(hold, ApprovalHold):
        return found
    for known in filter(None, map(view.object, hold.versions)):
        declared, state = lifecycle_of(view.environment, known), state_of(known)
        if declared is None or known.retired:
            continue
        if rehearsal.refusal is None:
            verbs = [each.denied for each in rehearsal.approvals if each.id == known.id]
        else:
            # It can no longer run, so only its grants say which transition it asked for.
            verbs = [
                rule.denied
                for rule in declared.transitions
                if rule.approval and rule.leaves(state) and hold.author.fits(rule.by)
                and any(grant.endswith(f":{rule.on}:{state}:{rule.to or state}") for grant in hold.grants)
            ]  # fmt: skip
        verb = next(filter(None, verbs), None)
        if verb and verb in declared.leaving.get(state, ()) and not _repeats(view, hold, known):
            found[known.id] = verb
    return found


def _repeats(view: View, hold: ApprovalHold, known: Object) -> bool:
    """Whether an earlier request asks for the same. Denying a mere repeat says nothing about the object."""
    keys = (waits.on_change(known.id), waits.on_change_for_rules(known.id))
    earlier = (view.hold(n) for key in keys for n in view.waiting(key, limit=_LOOKED_AT) if n < hold.n)
    return any(isinstance(other, ApprovalHold) and other.mark == hold.mark for other in earlier)


def follow_denial(draft: Draft, hold: Hold, denial: Deny) -> None:
    """The verb is the operator's own step, taken in the thread of the request."""
    if not (isinstance(hold, ApprovalHold) and hold.versions):
        return
    for id, verb in verbs_on_denial(draft.view, hold, rehearse(draft.view, hold, draft.now)).items():
        known = draft.object(id)
        declared = known and lifecycle_of(draft.environment, known)
        rules = declared.leaving[state_of(known)][verb] if known and declared else []
        fields = {REASON: denial.reason or _NO_REASON} if any(REASON in rule.sets for rule in rules) else {}
        draft.follow(
            Act((Action(verb, id, fields),), by=denial.by), Author("operator", "operator", hold.author.thread)
        )
