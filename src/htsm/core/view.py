"""What a decision may ask of the state. Each query is a look-up in an index."""

from collections.abc import Iterator
from typing import Protocol

from htsm.core.records import Effect, Hold, Mail, Name, Object, SentMail
from htsm.core.registers import Register, T
from htsm.environment.definition import Environment


class View(Protocol):
    head: int
    """The number of the newest entry."""
    identity: str
    environment: Environment

    def get(self, register: Register[T]) -> T | None:
        """The value of a register; None if it is not set."""

    def object(self, id: str) -> Object | None: ...

    def spellings(self, id: str) -> list[str]:
        """The known IDs that equal this one when case is ignored."""

    def neighbours(self, kind: str, key: str) -> list[str]:
        """A bounded number of known IDs that begin or end most like this one."""

    def newest(self, kind: str, limit: int) -> list[str]:
        """The IDs of a kind that became known last, newest first."""

    def kinds(self) -> frozenset[str]:
        """The kinds that have a type or a known object."""

    def owned(self, kind: str) -> Iterator[Object]:
        """Every live inventory object of a kind. Only a change of its rules needs this."""

    def name(self, thread: str, name: str) -> Name | None: ...

    def names(self, thread: str, since: float, limit: int, bound: bool) -> list[Name]:
        """A thread's handles (`bound`) or its other names, used since a time, most recent first."""

    def stale_names(self, before: float, limit: int) -> list[Name]: ...

    def surplus_names(self, thread: str, bound: bool, keep: int) -> list[Name]:
        """A thread's concepts or handles beyond the `keep` most recently used."""

    def hold(self, n: int) -> Hold | None: ...

    def waiting(self, key: str) -> list[int]:
        """The numbers of the holds filed under a key (see `waits`), in order."""

    def effect(self, key: str) -> Effect | None: ...

    def failed_effect(self, n: int) -> Effect | None: ...

    def calls(self, handler: str) -> list[Effect]: ...

    def mail(self, n: int) -> Mail | None: ...

    def sent(self, id: str) -> SentMail | None: ...

    def awaited(self, peer: str) -> list[SentMail]:
        """The oldest unanswered mail that went to this address or by way of it."""
