"""All that the gate's adapters need of a machine, which may be in this process or at the other end of a connection."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol as Interface
from typing import TypeVar

from htsm.core.inputs import Reply
from htsm.environment.definition import Environment
from htsm.errors import UsageError
from htsm.gate.operations import Host, Operation
from htsm.gate.protocol import Found, Parent, Proposal, Protocol, Step
from htsm.runtime.batches import thread_of_batch
from htsm.runtime.runtime import Runtime

T = TypeVar("T")


class Lease(Interface):
    """Keeps a write running. Once it has ended without a result, the write's outcome is unknown."""

    is_settled: bool

    @property
    def runner(self) -> str | float: ...

    @property
    def is_held(self) -> bool: ...


class CallProtocol(Interface):
    """The steps of one proposal. `Protocol` explains them."""

    def lease(self) -> AbstractContextManager[Lease]: ...

    def begin(self, lease: str | float, ticket: str, found: Sequence[Found], only_asks: bool) -> Step: ...

    def finish(self, ticket: str, reply: Reply, found: Sequence[Found] = ()) -> Step: ...

    def give_up(self, ticket: str, why: str, is_cancelled: bool = False) -> Step: ...


class Link(ABC):
    @property
    @abstractmethod
    def environment(self) -> Environment:
        """At least its tools, its types and `config.tools`. No verdict goes by this copy."""

    @abstractmethod
    def protocol(self, proposal: Proposal, parents: Sequence[Parent]) -> CallProtocol: ...

    @abstractmethod
    def perform(self, operation: Operation[T]) -> T: ...


class LocalLink(Link):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self._host = runtime, Host(runtime)

    @property
    def environment(self) -> Environment:
        return self.runtime.environment

    def protocol(self, proposal: Proposal, parents: Sequence[Parent]) -> Protocol:
        if self.runtime.holds_lock or thread_of_batch(self.runtime):
            why = "A tool cannot be called inside a batch, since a write is stored before it runs. Call it afterwards."
            raise UsageError(why, "in_batch")
        return Protocol(self.runtime, proposal, parents)

    def perform(self, operation: Operation[T]) -> T:
        return operation.perform(self._host)
