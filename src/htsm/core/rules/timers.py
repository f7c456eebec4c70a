"""When an object's timers fall due. Each object has one deadline: that of its next timer."""

from collections.abc import Callable, Container, Iterator

from msgspec.structs import replace

from htsm.core import deadlines
from htsm.core.draft import Draft
from htsm.core.facts import DeadlineSet, TimerPassed
from htsm.core.records import Object
from htsm.core.registers import SPENT_TIMERS
from htsm.core.rules.transitions import is_stranded, state_of
from htsm.environment.definition import ObjectType, Transition
from htsm.environment.durations import seconds

_SHORTEST = 0.001
"""Time is counted in milliseconds. A shorter timer that restarts itself would be due for ever."""
_Timer = tuple[float, Transition]


def _timers(declared: ObjectType, target: Object) -> list[_Timer]:
    if target.retired or is_stranded(declared, target):
        return []
    state = state_of(target)
    return [(seconds(rule.after), rule) for rule in declared.transitions if rule.after and rule.leaves(state)]


def _spent(draft: Draft, target: Object) -> tuple[float, ...]:
    """The timers that had fallen due, in this stay in its state, when its rules were last edited."""
    entered = target.sources["status"][2]
    stored = draft.view.get(SPENT_TIMERS(target.id)) if entered != draft.entry else None
    return stored[1] if stored and stored[0] == entered else ()


def is_retimed(draft: Draft, target: Object, after: float) -> bool:
    """Whether this timer had fallen due before its rules were last edited."""
    return after in _spent(draft, target)


def next_after(
    draft: Draft, declared: ObjectType, target: Object, spent: Container[float] | None = None
) -> float | None:
    """How long after entering its state the object's next timer is due."""
    later = [after for after, _ in _timers(declared, target) if after > target.timers_passed]
    if later and spent is None:
        spent = _spent(draft, target)
    return min((after for after in later if after not in (spent or ())), default=None)


def due_after(declared: ObjectType, target: Object, after: float) -> list[Transition]:
    return [rule for length, rule in _timers(declared, target) if length == after]


def outline(declared: ObjectType) -> list[object]:
    """A value that changes whenever an edit to a kind's rules could move its objects' deadlines."""
    return [(rule.after, rule.sources or declared.all_states) for rule in declared.transitions if rule.after]


def schedule(
    draft: Draft, declared: ObjectType, target: Object, spent: Container[float] | None = None
) -> None:
    """Set the object's deadline from its present state, which cancels that of the state it left."""
    if declared.timers:
        after = next_after(draft, declared, target, spent)
        due = None if after is None else target.sources["status"][1] + max(after, _SHORTEST)
        draft.facts.append(DeadlineSet(deadlines.for_timer(target.id), due))


def reschedule(
    draft: Draft, before: ObjectType | None, declared: ObjectType, target: Object
) -> dict[float, float]:
    """After an edit to the rules. A timer that has fallen due stays spent at any new length, and no other is.

    This gives the new length of each that has fallen due, by its old one.
    """
    earlier, spent, moved = _spent(draft, target), set[float](), dict[float, float]()
    if target.timers_passed or earlier:
        old = _timers(before, target) if before else []
        if not old:
            # The state's timers were taken out for a while, so only the lengths are left to go by.
            spent = {after for after, _ in _timers(declared, target) if after <= target.timers_passed}
        for was, becomes in _paired(old, _timers(declared, target)):
            if was <= target.timers_passed or was in earlier:
                spent.add(becomes)
                moved[was] = becomes
        if _timers(declared, target):
            spent.update(() if old else earlier)
            draft.set_register(SPENT_TIMERS(target.id), (target.sources["status"][2], tuple(sorted(spent))))
            target = draft.change(target, TimerPassed(target.id, 0.0))
    schedule(draft, declared, target, spent)
    return moved


def _paired(old: list[_Timer], new: list[_Timer]) -> Iterator[tuple[float, float]]:
    """The length of each timer before an edit and after it. Timers have no names, so the most alike are paired."""
    likenesses: tuple[Callable[[_Timer], object], ...] = (
        lambda timer: timer[1],
        lambda timer: replace(timer[1], after=None),
        lambda timer: timer[0],
        lambda timer: (timer[1].to, len(timer[1].do), len(timer[1].send)),
    )
    old, new = list(old), list(new)
    for likeness in likenesses:
        for timer in list(old):
            if match := next((other for other in new if likeness(other) == likeness(timer)), None):
                old.remove(timer)
                new.remove(match)
                yield timer[0], match[0]
