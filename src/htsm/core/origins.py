"""Giving work that is done a second time the message ids and handler keys of the first.

A restored copy does not know what happened after it was made, so its held work and its timers may run again, and
so may a message with an `id` or a command with a key that comes a second time. Each of them therefore has an `Origin`
that is the same in the copy, and the ids of all that follows are derived from that. Whoever gets the second message
or call can then tell that it is a repeat.
"""

from bisect import bisect_left

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.facts import EffectQueued
from htsm.core.inputs import Act, Origin, Request, Send
from htsm.core.records import Object
from htsm.core.registers import HOLD_ORIGINS, LAST_PENDING_NUMBER, TIMER_ORIGINS
from htsm.core.retry_keys import digest
from htsm.core.waiting import Hold
from htsm.wire.compiler import derived_id
from htsm.wire.ids import kind_of

_SIZE = 12


def _begun(draft: Draft, origin: Origin) -> Origin:
    return replace(origin, last_number=draft.view.get(LAST_PENDING_NUMBER) or 0, is_own=True)


def of_request(draft: Draft, key: str, content: str) -> Origin:
    """For a message or a command: `key` is the register that marks it as seen, and `content` is its digest."""
    return _begun(draft, Origin(None, digest((draft.view.identity, key, content), _SIZE)))


def of_hold(draft: Draft, hold: Hold) -> Origin:
    own = digest((draft.view.identity, hold.n, hold.entry, hold.summary), _SIZE)
    return _begun(draft, draft.view.get(HOLD_ORIGINS(hold.n)) or Origin(hold.at, own, rank=hold.n))


def of_denial(draft: Draft, hold: Hold) -> Origin:
    origin = of_hold(draft, hold)
    return replace(origin, mark=digest((origin.mark, "denied"), _SIZE), is_own=False)


def of_timer(draft: Draft, timed: Object, after: float) -> Origin:
    _, since, entry = timed.sources["status"]
    stored = draft.view.get(TIMER_ORIGINS(timed.id))
    if stored and stored[0] == entry:
        cause = stored[1]
    else:
        cause = Origin(since, digest((draft.view.identity, timed.id, entry)), (_place(timed),))
    at = None if cause.at is None else cause.at + after
    return _begun(draft, Origin(at, digest((cause.mark, after), _SIZE), cause.states))


def _place(known: Object) -> str:
    return f"{kind_of(known.id)} {known.fields.get('status')}"


def pass_to_hold(draft: Draft, n: int) -> None:
    """A new hold gets the step's origin if it is that very work which waits, and otherwise one derived from it."""
    if origin := draft.origin:
        mark = origin.mark if origin.is_own else digest((origin.mark, n - origin.last_number), _SIZE)
        draft.set_register(HOLD_ORIGINS(n), Origin(origin.at, mark, origin.states, origin.rank))


def forget_hold(draft: Draft, n: int) -> None:
    if draft.view.get(HOLD_ORIGINS(n)):
        draft.set_register(HOLD_ORIGINS(n), None)


def pass_to_timers(draft: Draft, timed: Object) -> None:
    """The object has entered a state that has timers. Coming round to a state again is new work, and no repeat."""
    if (origin := draft.origin) and _place(timed) not in origin.states:
        mark = digest((origin.mark, timed.id, _place(timed)), _SIZE)
        passed = Origin(origin.at, mark, (*origin.states, _place(timed)))
        draft.set_register(TIMER_ORIGINS(timed.id), (draft.entry, passed))


def pass_on(draft: Draft) -> list[Request]:
    """The requests that follow from the step. Those of its rules share its origin."""
    if draft.origin is None or not draft.then:
        return draft.then
    shared = replace(draft.origin, is_own=False)
    return [
        replace(each, origin=shared) if isinstance(each.input, Act | Send) and not each.origin else each
        for each in draft.then
    ]


def next_id(draft: Draft, channel: str) -> str:
    """The id of a message or the key of a handler call. Within one origin, those of a channel sort in order."""
    if (origin := draft.origin) is None:
        return draft.next_id()
    seed = f"{origin.mark} {channel}".encode()
    queued = {fact.effect.key for fact in draft.facts if type(fact) is EffectQueued}

    def is_free(place: int) -> bool:
        id = derived_id(origin.at, origin.rank, seed, place)
        return not (id in queued or draft.view.effect(id) or draft.view.sent(id))

    enough = 0
    while not is_free(enough):
        enough = 2 * enough + 1
    return derived_id(origin.at, origin.rank, seed, bisect_left(range(enough), True, key=is_free))
