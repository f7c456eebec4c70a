"""Limits: what a call would use of each, and whether there is room.

A call's *share* is stored in the commit that lets it through, so no two processes can spend the same room. A share
is never dated before the last one of its key, so setting the clock back frees nothing.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.arguments import whole_numbers
from htsm.core.calls.judging import Judge
from htsm.core.calls.keys import shared_key
from htsm.core.calls.storing import SECRET, as_text
from htsm.core.draft import Draft
from htsm.core.facts import ShareTaken
from htsm.core.records import Call, Share
from htsm.core.retry_keys import digest
from htsm.core.view import View
from htsm.environment.definition import Environment
from htsm.environment.durations import seconds, span
from htsm.environment.expressions.guard_syntax import tokenise
from htsm.environment.expressions.guards import GuardError
from htsm.environment.limits import Limit
from htsm.text import brief

_UNIT = 10**12
"""Amounts are kept as whole numbers of this fraction, so that 0.1 and 0.2 make 0.3."""
_LONGEST_KEY = 200
_MOST_DOUBTS = 20


def as_number(units: int) -> int | float:
    return units // _UNIT if units % _UNIT == 0 else float(Fraction(units, _UNIT))


def units_of(value: Any, key: str) -> int:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise GuardError(f"its `{key}` must be a number that is not negative")
    return max(round(Fraction(repr(value)) * _UNIT), 1) if value else 0


def window_start(limit: Limit, now: float) -> float:
    return -math.inf if limit.within is None else now - seconds(limit.within)


def _text_of(value: Any) -> str:
    """Keys that share a history share a limit too."""
    value = whole_numbers(value)
    return "\n".join(map(shared_key, value)) if isinstance(value, list) else shared_key(as_text(value))


def key_for(value: Any) -> str:
    """A digest, since the value may be a secret, or come to be one."""
    return digest(_text_of(value), 16)


def _label_for(environment: Environment, limit: Limit, value: Any) -> str:
    names = (name for name in (*environment.tool_names, *limit.tools) if limit.counts(name))
    tools = filter(None, map(environment.entry_for, names))
    secrets = {name.casefold() for tool in tools for name in tool.secret}
    words = {word.strip("'\"").casefold() for _, word in tokenise(limit.per or "")} if secrets else ()
    return brief(_text_of(value), _LONGEST_KEY) if secrets.isdisjoint(words) else SECRET


def share_of(draft: Draft, name: str, judge: Judge, tool: str, n: int, at: float) -> Share:
    """Without its `most`. Raises GuardError."""
    limit, per, label = draft.environment.limits[name], "", ""
    if limit.per is not None:
        value, *others = judge.values(limit.per)
        if any(other != value for other in others):
            raise GuardError("its `per` hangs on a call that may not have worked")
        if not isinstance(value, str | int | float | list):
            raise GuardError("its `per` must be text, a number or a list")
        per, label = key_for(value), _label_for(draft.environment, limit, value)
    amount = _UNIT if limit.uses is None else max(units_of(it, "sum") for it in judge.values(limit.uses))
    return Share(name, per, at, n, tool, str(amount), "", "final" if limit.attempts else "counted", label)


def seconds_until(view: View, share: Share, limit: Limit, now: float, most_used: int) -> int | None:
    """How long it is until no more than this is used of a share's key. None for never."""
    if limit.within is None or most_used < 0:
        return None
    start = window_start(limit, now)
    waits = range(math.ceil(share.at - start) + 1)
    return bisect_left(
        waits, True, key=lambda wait: view.used(share.limit, share.per, start + wait) <= most_used
    )


def usage_of(
    view: View, name: str, per: str, now: float
) -> tuple[float, float | None, float | None, int | None]:
    """What is used, the most that may be, what is left, and the seconds until some lapses."""
    limit, last = view.environment.limits[name], view.latest_share(name, per)
    used = view.used(name, per, window_start(limit, now))
    frees_in = seconds_until(view, last, limit, now, used - 1) if last else None
    if isinstance(limit.most, str) and not (last and last.most):
        return as_number(used), None, None, frees_in
    most = int(last.most) if last and isinstance(limit.most, str) else units_of(limit.most, "max")
    return as_number(used), as_number(most), as_number(max(0, most - used)), frees_in


class Over(NamedTuple):
    """A limit that a call would pass."""

    used: int
    why: str
    """For the operator."""


class _Measure(NamedTuple):
    name: str
    limit: Limit
    share: Share | None
    used: int = 0
    most: int = 0
    error: str | None = None

    @property
    def excess(self) -> int:
        return self.used + int(self.share.amount) - self.most if self.share else 0

    @property
    def stops(self) -> bool:
        return self.error is not None or (self.excess > 0 and self.limit.over == "refuse")


class Limits:
    """Those that count one call. They have a judge of their own, so that what they read is not locked."""

    def __init__(
        self, draft: Draft, tool: str, new_judge: Callable[[], Judge], replaces: Collection[Call]
    ) -> None:
        """`replaces` are the doubtful earlier runs of an idempotent call, which do not count against it."""
        self._draft, self._tool, self._new_judge, self._replaces = draft, tool, new_judge, replaces
        self._measures = [self._measure(*each) for each in draft.environment.limits_of(tool)]

    @cached_property
    def _judge(self) -> Judge:
        return self._new_judge()

    def _measure(self, name: str, limit: Limit) -> _Measure:
        draft, view, share = self._draft, self._draft.view, None
        try:
            share = share_of(draft, name, self._judge, self._tool, draft.entry, draft.now)
            each_most = self._judge.values(limit.most) if isinstance(limit.most, str) else [limit.most]
            most = min(units_of(each, "max") for each in each_most)
        except GuardError as error:
            return _Measure(name, limit, share, error=self._judge.why_unchecked(error))
        start = window_start(limit, draft.now)
        earlier = (
            each for call in self._replaces for each in view.shares_of(call.n) if each.standing != "final"
        )
        own = sum(
            int(it.amount) for it in earlier if (it.limit, it.per) == (name, share.per) and it.at > start
        )
        return _Measure(name, limit, share, view.used(name, share.per, start) - own, most)

    def refusal(self, observed: bool = False) -> CallVerdict | None:
        """By the limits that are enforced, or by those that are only observed."""
        passed = [each for each in self._in_mode(observed) if each.stops]
        if not passed:
            return None
        text = " ".join(["Refused:", *map(self._text, passed)])
        return CallVerdict("refused", "limit", text, rules=tuple(each.name for each in passed))

    def to_approve(self, observed: bool = False) -> dict[str, Over]:
        """By the name of each limit that asks for approval."""
        return {
            each.name: Over(
                each.used,
                f"it would pass the limit {each.name}: {as_number(each.used)} of {as_number(each.most)} is used"
                f"{f' for {each.share.label}' if each.share.label else ''}, "
                f"and it takes {as_number(int(each.share.amount))}.",
            )
            for each in self._in_mode(observed)
            if each.share and each.excess > 0 and not each.stops
        }

    def _in_mode(self, observed: bool) -> list[_Measure]:
        return [each for each in self._measures if (each.limit.mode == "observe") == observed]

    def in_the_way(self) -> list[Call]:
        """The unexplained writes without which no limit would refuse the call."""
        view, numbers = self._draft.view, set[int]()
        for each in self._in_mode(False):
            if not each.stops:
                continue
            if each.share is None or each.error is not None:
                return []
            start = window_start(each.limit, self._draft.now)
            doubtful = view.unexplained_shares(each.name, each.share.per, start, _MOST_DOUBTS)
            if sum(int(share.amount) for share in doubtful) < each.excess:
                return []
            numbers.update(share.n for share in doubtful)
        return [call for n in sorted(numbers) if (call := view.call(n, with_result=False))]

    def take(self, only_attempts: bool = False) -> bool:
        """Store the call's shares, and say whether it has any."""
        before = len(self._draft.facts)
        for each in self._measures:
            if each.share and (each.limit.attempts or not only_attempts):
                self._draft.facts.append(ShareTaken(self._dated(each)))
        return len(self._draft.facts) > before

    def _dated(self, measure: _Measure) -> Share:
        assert measure.share
        last = self._draft.view.latest_share(measure.name, measure.share.per)
        most = "" if measure.error is not None else str(measure.most)
        return replace(measure.share, at=max(measure.share.at, last.at if last else 0), most=most)

    def _text(self, measure: _Measure) -> str:
        name, limit, share, used, most, error = measure
        if share is None or error is not None:
            return f"It cannot be counted for the limit {name}.{error}"
        left, wait = as_number(max(0, most - used)), self._wait(measure)
        if limit.otherwise.strip():
            values = {
                "left": left,
                "used": as_number(used),
                "max": as_number(most),
                "wait": wait or "(never)",
            }
            return self._judge.worded(limit.otherwise, values)
        # What others have used is not this conversation's to know.
        is_own = limit.per in ("principal", "thread")
        return (
            f"It would pass the limit {name}{f', of which {left} is left' if is_own else ''}. "
            f"{f'Try again in {wait}.' if wait else 'Waiting will not help.'}"
        )

    def _wait(self, measure: _Measure) -> str | None:
        share, limit = self._dated(measure), measure.limit
        amount = int(share.amount)
        room = measure.most - amount
        # This refusal is itself an attempt, and may be the last that has to lapse.
        if limit.attempts and 0 <= room < amount and limit.within is not None:
            wait: int | None = math.ceil(share.at - window_start(limit, self._draft.now))
        else:
            wait = seconds_until(
                self._draft.view, share, limit, self._draft.now, room - amount * limit.attempts
            )
        return None if wait is None else span(max(wait, 1), rounds_up=True)
