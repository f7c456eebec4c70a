"""Calls whose answers may be errors in words of their own.

A verdict may rest on one only if the expression tests its result. To see whether it does, the result is garbled.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from htsm.core.calls.failed_reads import may_be_bad_news
from htsm.core.calls.keys import folded_key
from htsm.core.calls.unclear import leaves_of
from htsm.environment.expressions.cel.values import Missing
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.history import Selection
from htsm.wire.message import Fields


class Unproven:
    """Those that one call's expressions meet."""

    def __init__(self) -> None:
        self.met: dict[int, str] = {}
        """The tool of each that the latest expression has taken on trust, by the call's number."""
        self._kept: Collection[int] | None = None
        self._garbled: int | None = None

    def as_given(self, n: int, call: Fields, selection: Selection) -> Fields | None:
        """None if it is left out. Most loops pass it over, or test its result in their own conditions."""
        if n == self._garbled:
            return _garbled(call)
        is_taken = selection.takes(n, call)
        if is_taken is False or (is_taken and "result" in call and not selection.takes(n, _garbled(call))):
            return call
        if self._kept is None:
            self.met[n] = call["tool"]
        return call if self._kept is None or n in self._kept else None

    @contextmanager
    def only(self, kept: Collection[int], garbled: int | None = None) -> Iterator[None]:
        self._kept, self._garbled = kept, garbled
        try:
            yield
        finally:
            self._kept = self._garbled = None

    def tested(self, is_unchanged: Callable[[], bool]) -> Collection[int] | None:
        """Those that the expression tests, or None if it needs no others. `is_unchanged` evaluates it again."""
        needed = set(self.met)

        def stands(kept: Collection[int], garbled: int | None = None) -> bool:
            try:
                with self.only(kept, garbled):
                    return is_unchanged()
            except GuardError:
                return False

        def leave_out(some: list[int]) -> None:
            if stands(needed.difference(some)):
                needed.difference_update(some)
            elif len(some) > 1:
                leave_out(some[: len(some) // 2])
                leave_out(some[len(some) // 2 :])

        leave_out(sorted(needed))
        tested = {n for n in needed if not stands(needed, n)}
        return None if tested == needed else tested


def _garbled(call: Fields) -> Fields:
    """What the call itself said stays. Beside "status": "failed", so does "risk": 0, which may be a mere default."""
    own = {folded_key(str(item)) for _, item in leaves_of(call["args"], {})}
    has_news = any(may_be_bad_news(*leaf) for leaf in leaves_of(call.get("result"), {}))

    def is_changed(name: str, item: Any) -> bool:
        return may_be_bad_news(name, item) if has_news else folded_key(str(item)) not in own

    def garbled(value: Any, name: str) -> Any:
        if isinstance(value, dict) and value:
            return type(value)({inner: garbled(item, inner) for inner, item in value.items()})
        if isinstance(value, list) and value:
            return [garbled(item, name) for item in (value if has_news else value[:1])]
        if isinstance(value, Missing) or not is_changed(name, value):
            return value
        return not value if isinstance(value, bool) else ["\ufffd"] if value == [] else "\ufffd"

    return call | {"result": garbled(call.get("result"), "")}
