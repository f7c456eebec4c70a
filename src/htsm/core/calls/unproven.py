"""Calls whose answers may be errors in words of their own.

A verdict may rest on one only if the expression tests its result. To see whether it does, the result is garbled.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from htsm.core.calls.failed_reads import may_be_bad_news, may_tell_of_failure
from htsm.core.calls.keys import folded_key
from htsm.core.calls.unclear import leaves_of
from htsm.environment.expressions.cel.values import Missing
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.history import Selection
from htsm.wire.message import Fields

_MOST_GROUPS = 8


class Unproven:
    """Those that one call's expressions meet."""

    def __init__(self, used: Collection[str]) -> None:
        """`used` has the names of the fields that the environment file reads."""
        self._used = used
        self.met: dict[int, Fields] = {}
        """Those that the latest expression has taken on trust, by their numbers."""
        self._kept: Collection[int] | None = None
        self._garbled: Collection[int] = ()

    def as_given(self, n: int, call: Fields, selection: Selection) -> Fields | None:
        """None if it is left out. Most loops pass it over, or test its result in their own conditions."""
        if n in self._garbled:
            return _garbled(call, self._used)
        is_taken = selection.takes(n, call)
        if is_taken is False or (
            is_taken and "result" in call and not selection.takes(n, _garbled(call, self._used))
        ):
            return call
        if self._kept is None:
            self.met[n] = self.met.get(n, {}) | call
        return call if self._kept is None or n in self._kept else None

    @contextmanager
    def only(self, kept: Collection[int], garbled: Collection[int] = ()) -> Iterator[None]:
        self._kept, self._garbled = kept, garbled
        try:
            yield
        finally:
            self._kept, self._garbled = None, ()

    def trusted_blindly(self, is_unchanged: Callable[[], bool]) -> Iterator[set[int]]:
        """Leaves out more and more of those whose results make no difference. `is_unchanged` evaluates again.

        It gives those that are left, each time that the expression then comes out otherwise.
        """
        kept = set(self.met)

        def stands(garbled: Collection[int] = ()) -> bool:
            try:
                with self.only(kept, garbled):
                    return is_unchanged()
            except GuardError:
                return False

        for group in self._groups():
            if stands(group):
                kept -= group
                yield from () if stands() else [set(kept)]

    def _groups(self) -> list[set[int]]:
        """The newest by itself, since it often decides. Then like answers, since an error is unlike a success."""
        groups: dict[Hashable, set[int]] = {}
        for n in sorted(self.met, reverse=True):
            form = (self.met[n]["tool"], _form_of(self.met[n].get("result"))) if groups else "newest"
            groups.setdefault(form if form in groups or len(groups) < _MOST_GROUPS else "others", set()).add(
                n
            )
        return list(groups.values())


def _form_of(result: Any) -> Hashable:
    if isinstance(result, str):
        return result
    leaves = leaves_of(result, {})
    return type(result).__name__, frozenset(
        (name, item if may_be_bad_news(name, item) else type(item)) for name, item in leaves
    )


def _garbled(call: Fields, used: Collection[str]) -> Fields:
    """Only the weightiest of its values change, so that a test of the others does not count.

    A failure leaves defaults such as "risk": 0 and "hits": [], and tells of itself in some other field.
    """
    own = {folded_key(str(item)) for _, item in leaves_of(call["args"], {})}

    def weight(name: str, item: Any) -> int:
        if folded_key(str(item)) in own and type(item) is not bool:
            return 0
        return 3 if may_be_bad_news(name, item) else 2 if may_tell_of_failure(name, item, used) else 1

    most = max([1, *(weight(*leaf) for leaf in leaves_of(call.get("result"), {}))])

    def garbled(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return type(value)({inner: garbled(item, inner) for inner, item in value.items()})
        if isinstance(value, list) and value:
            return [garbled(item, name) for item in (value if most == 3 else value[:1])]
        if isinstance(value, Missing) or weight(name, value) < most:
            return value
        return not value if isinstance(value, bool) else ["\ufffd"] if value == [] else "\ufffd"

    return call | {"result": garbled(call.get("result"), "")}
