"""When an object's timers fall due. Each object has one deadline: that of its next timer."""

from htsm.core import deadlines
from htsm.core.draft import Draft
from htsm.core.facts import DeadlineSet
from htsm.core.records import Object
from htsm.core.rules.transitions import is_stranded, state_of
from htsm.environment.definition import ObjectType, Transition
from htsm.environment.durations import seconds

_SHORTEST = 0.001
"""Time is counted in milliseconds. A shorter timer that restarts itself would be due for ever."""


def _timers(declared: ObjectType, target: Object) -> list[tuple[float, Transition]]:
    if target.retired or is_stranded(declared, target):
        return []
    state = state_of(target)
    return [(seconds(rule.after), rule) for rule in declared.transitions if rule.after and rule.leaves(state)]


def next_after(declared: ObjectType, target: Object) -> float | None:
    """How long after entering its state the object's next timer is due."""
    return min(
        (after for after, _ in _timers(declared, target) if after > target.timers_passed), default=None
    )


def due_after(declared: ObjectType, target: Object, after: float) -> list[Transition]:
    return [rule for length, rule in _timers(declared, target) if length == after]


def outline(declared: ObjectType) -> list[object]:
    """A value that changes whenever an edit to a kind's rules could move its objects' deadlines."""
    return [(rule.after, rule.sources or declared.all_states) for rule in declared.transitions if rule.after]


def schedule(draft: Draft, declared: ObjectType, target: Object) -> None:
    """Set the object's deadline from its present state, which cancels that of the state it left."""
    if declared.timers:
        after = next_after(declared, target)
        due = None if after is None else target.sources["status"][1] + max(after, _SHORTEST)
        draft.facts.append(DeadlineSet(deadlines.for_timer(target.id), due))
