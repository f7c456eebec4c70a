"""The calls that the running code is inside, as a sub-agent's are inside the call that started it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from htsm.gate.protocol import Parent

_parents: ContextVar[tuple[Parent, ...]] = ContextVar("htsm parents", default=())


def parents() -> tuple[Parent, ...]:
    """The outermost first."""
    return _parents.get()


@contextlib.contextmanager
def inside(parent: Parent | None) -> Iterator[None]:
    token = _parents.set((*parents(), parent) if parent else parents())
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # A coroutine that is dropped is closed in another context.
            _parents.reset(token)
