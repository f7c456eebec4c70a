"""The calls that the running code is inside, as a sub-agent's are inside the call that started it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from htsm.core.calls.rewording import moves_money
from htsm.environment.definition import Environment
from htsm.environment.tools import Tool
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


def is_inside_an_effect(environment: Environment) -> bool:
    """Whether it is inside a write that does more than delegate, and so must not begin again after a pause."""
    calls = ((it.proposal, environment.entry_for(it.proposal.tool) or Tool()) for it in parents())
    return any(
        not (tool.reads or tool.idempotent) and (tool.ids or moves_money(call.tool, call.args))
        for call, tool in calls
    )
