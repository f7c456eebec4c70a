"""What surrounds a call: the host's context, what the principal has said, and its conversation's marks."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from htsm.core.calls.agent_facts import AgentCall
from htsm.core.calls.heard import was_said
from htsm.core.calls.keys import thread_subject
from htsm.core.draft import Draft
from htsm.core.registers import MARKS, PRINCIPALS, PRUNED_READS
from htsm.wire.message import Fields


class Setting:
    """`outer_threads` are those of the calls that this one runs inside, as a sub-agent's does."""

    def __init__(self, draft: Draft, context: Fields, outer_threads: Iterable[str] = ()) -> None:
        self._draft, self.context = draft, context
        self.threads = tuple(dict.fromkeys((draft.author.thread, *outer_threads)))

    @cached_property
    def own_threads(self) -> tuple[str, ...]:
        """Those that are no conversation with someone else."""
        own, *outer = principals = [self._draft.view.get(PRINCIPALS(each)) for each in self.threads]
        meant = own or next(filter(None, reversed(outer)), None)
        return tuple(
            each for each, whose in zip(self.threads, principals, strict=True) if whose in (None, meant)
        )

    @cached_property
    def agent(self) -> AgentCall:
        return AgentCall(self.context)

    def was_said(self, value: Any) -> bool:
        return was_said(self._draft.view, self.own_threads, value)

    @cached_property
    def marks(self) -> frozenset[str]:
        """With those of tools that were called before they had marks."""
        view, entry_for = self._draft.view, self._draft.environment.entry_for
        marks = set[str]()
        for thread in self.threads:
            called = (*view.tools_in(thread_subject(thread)), *(view.get(PRUNED_READS(thread)) or ()))
            marks.update(
                view.get(MARKS(thread)) or (), *(tool.marks for tool in map(entry_for, called) if tool)
            )
        return frozenset(marks)

    def mark(self, new: Iterable[str]) -> None:
        """A sub-agent gets its task from its parent and answers to it, so each also takes the other's marks."""
        marks = {*new, *(self.marks if len(self.threads) > 1 and self._draft.environment.marks else ())}
        for thread in self.threads if marks else ():
            if not marks <= (stored := {*(self._draft.view.get(MARKS(thread)) or ())}):
                self._draft.set_register(MARKS(thread), tuple(sorted(marks | stored)))
