"""Reads whose answers may be errors in words of their own.

A verdict may rest on one only if the expression tests its result. To see whether it does, the result is garbled.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from htsm.core.calls.failed_reads import is_good_news
from htsm.core.calls.keys import folded_key, plain_name
from htsm.core.calls.unclear import leaves_of
from htsm.core.records import Call
from htsm.environment.expressions.cel.values import Missing
from htsm.environment.expressions.guards import GuardError

_HOW_IT_WENT = re.compile(r"status|state|outcome|(?:status)?(?:message|msg)|detail|warnings?|notice|err\w*")
_FEW, _MOST_TRIED = 3, 50


class _WentOn(Exception):
    """A loop has passed over the garbled result, and come to a read that it did not need before."""


class Unproven:
    """Those that one call's expressions meet."""

    def __init__(self) -> None:
        self.met: dict[int, str] = {}
        """The tool of each that the latest expression was given, by the call's number."""
        self._kept: Collection[int] | None = None
        self._garbled: int | None = None

    def admits(self, read: Call) -> bool:
        if self._kept is None:
            self.met[read.n] = read.tool
        elif self._garbled is not None and read.n not in self.met:
            raise _WentOn
        return self._kept is None or read.n in self._kept

    def as_given(self, read: Call, result: Any) -> Any:
        if read.n != self._garbled:
            return result
        own = {folded_key(str(item)) for _, item in leaves_of(read.args, {})}
        # Beside "status": "failed", a field such as "risk": 0 may be a mere default.
        has_news = any(_is_news(*leaf) for leaf in leaves_of(result, {}))
        return _garbled(
            result, "", lambda name, it: _is_news(name, it) if has_news else folded_key(str(it)) not in own
        )

    @contextmanager
    def only(self, kept: Collection[int], garbled: int | None = None) -> Iterator[None]:
        self._kept, self._garbled = kept, garbled
        try:
            yield
        finally:
            self._kept = self._garbled = None

    def tested(self, is_unchanged: Callable[[], bool]) -> Collection[int] | None:
        """Those that the expression tests, or None if it needs no others. `is_unchanged` evaluates it again."""

        def stands(kept: Collection[int], garbled: int | None = None) -> bool:
            try:
                with self.only(kept, garbled):
                    return is_unchanged()
            except (GuardError, _WentOn):
                return False

        if len(self.met) > _FEW and stands(()):
            return None
        kept = set(sorted(self.met)[-_MOST_TRIED:])
        for n in sorted(kept):
            if stands(kept, n):
                kept.remove(n)
        return None if len(kept) == len(self.met) or stands(kept) else kept


def _is_news(name: str, item: Any) -> bool:
    return (
        isinstance(item, str)
        and bool(item and _HOW_IT_WENT.fullmatch(plain_name(name)))
        and not is_good_news(item)
    )


def _garbled(value: Any, name: str, is_changed: Callable[[str, Any], bool]) -> Any:
    if isinstance(value, dict) and value:
        return type(value)({inner: _garbled(item, inner, is_changed) for inner, item in value.items()})
    if isinstance(value, list) and value:
        return [
            _garbled(item, name, is_changed) for item in (value[:1] if is_changed(name, value) else value)
        ]
    if isinstance(value, Missing) or not is_changed(name, value):
        return value
    return not value if isinstance(value, bool) else ["\ufffd"] if value == [] else "\ufffd"
