"""What the integrations share: finding a run's conversation, and the tools that the gate cannot see."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from htsm.api.actor import context_of
from htsm.api.async_machine import AsyncMachine
from htsm.api.gate import checked_rejections
from htsm.api.machine import Machine
from htsm.api.remote_machine import RemoteMachine, link_of
from htsm.errors import UsageError, require_type, wrong_type
from htsm.gate.conversation import Conversation
from htsm.gate.link import LocalLink
from htsm.gate.nesting import parents
from htsm.gate.operations import LONGEST_SAYING
from htsm.gate.pauses import Pauses

C = TypeVar("C")
Chosen = str | Callable[[C], str | None] | None
"""A value, or a function that gets it from the framework's context of a run."""
Facts = Mapping[str, Any] | Callable[[C], Mapping[str, Any] | None] | None
"""The same for the `context` that rules see."""

HOSTED = "runs at the model's provider"
_log = logging.getLogger("htsm")


class Guard(Generic[C]):
    def __init__(
        self,
        machine: Machine | AsyncMachine | RemoteMachine,
        thread: Chosen[C],
        principal: Chosen[C],
        rejections: Any,
        unguarded: Iterable[str],
        context: Facts[C],
        hear: bool,
    ) -> None:
        wanted = "an open Machine or AsyncMachine, or what htsm.connect gives"
        require_type(machine, Machine | AsyncMachine | RemoteMachine, "The argument machine", wanted)
        if isinstance(unguarded, str) or not isinstance(unguarded, Iterable):
            raise wrong_type(unguarded, "The argument unguarded", 'a list of names, like ["web_search"]')
        self._link = (
            link_of(machine) if isinstance(machine, RemoteMachine) else LocalLink(context_of(machine).runtime)
        )
        self._machine = machine
        self._thread, self._principal, self._context, self._hear = thread, principal, context, hear
        self._unguarded, self._warned_of = frozenset(unguarded), set[str]()
        self.rejections = checked_rejections(rejections)

    def __deepcopy__(self, _: object) -> "Guard[C]":
        return self

    def _names(self, run: C) -> list[Any]:
        return [
            each(run) if callable(each) else each for each in (self._thread, self._principal, self._context)
        ]

    @property
    def listens(self) -> bool:
        """What a sub-agent takes for its user's words was written by a model."""
        return self._hear and not parents() and self._link.environment.listens

    def hear(self, conversation: Conversation, texts: Iterable[str]) -> None:
        conversation.hear_all(each for each in texts if len(each) <= LONGEST_SAYING)

    def pauses(self, run: C) -> Pauses:
        """The run's conversation, with its pauses."""
        return Pauses(Conversation(self._link, *self._names(run)))

    async def pauses_async(self, run: C) -> Pauses:
        return Pauses(await asyncio.to_thread(Conversation, self._link, *self._names(run)))

    def may_need_approval(self, tool: str) -> bool:
        return self._link.environment.may_hold(tool)

    def may_run_twice(self, tool: str) -> bool:
        rules = self._link.environment.entry_for(tool)
        return bool(rules and (rules.reads or rules.idempotent))

    @property
    def fetch_tools(self) -> set[str]:
        return {kind.fetch for kind in self._link.environment.types.values() if kind.fetch}

    def shares_machine(self, other: "Guard[Any]") -> bool:
        return other._machine is self._machine

    def refuse_twice(self, inner: "Guard[Any]", name: str) -> None:
        """The inner gate would wait for the call that it is inside, or count it a second time."""
        if self.shares_machine(inner):
            raise UsageError(
                f"{name} is behind this machine's gate already. Put it behind the gate only once."
            )

    def refuse_unseen(self, name: str, why: str, remedy: str = "Remove it") -> None:
        """For a tool or a server whose calls never come to the gate."""
        if name not in self._unguarded:
            raise UsageError(
                f"{name} {why}, so the gate can neither judge its calls nor withhold its results. "
                f"{remedy}, or accept that with unguarded=[{name!r}]."
            )

    def refuse_if_ruled(self, name: str, remedy: str) -> None:
        """For something that the model can call outside the gate. Rules for it would never bind."""
        if self._link.environment.entry_for(name):
            self.refuse_unseen(name, "has rules in the environment file but is outside the gate", remedy)

    def note_outside(self, name: str, remedy: str) -> None:
        """For one of the program's own tools that was left outside the gate."""
        self.refuse_if_ruled(name, remedy)
        if name not in self._unguarded and name not in self._warned_of:
            self._warned_of.add(name)
            _log.warning("%s is outside the gate. %s, or list it in unguarded=.", name, remedy)
