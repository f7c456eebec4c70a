"""What a decision may ask of the state. Each query is a look-up in an index."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from htsm.core.inputs import Role
from htsm.core.records import Call, Effect, Mail, Name, Object, SentMail, Share
from htsm.core.registers import Family, Register, T
from htsm.core.waiting import Hold
from htsm.environment.definition import Environment


class View(Protocol):
    head: int
    """The number of the newest entry."""
    identity: str
    environment: Environment

    def get(self, register: Register[T]) -> T | None:
        """The value of a register; None if it is not set."""

    def family(self, family: Family[T]) -> dict[str, T]:
        """All its registers, by their keys."""

    def object(self, id: str) -> Object | None: ...

    def spellings(self, id: str) -> list[str]:
        """The known IDs that equal this one when case is ignored."""

    def neighbours(self, kind: str, key: str) -> list[str]:
        """A bounded number of known IDs that begin or end most like this one."""

    def beside(self, id: str) -> list[str]:
        """Like `neighbours`, by the beginning alone. Which IDs of its own kind are among them depends on no other."""

    def has_seen(self, thread: str, id: str) -> bool:
        """Whether an object was minted in a thread other than `main`, or shown to it."""

    def seen(self, thread: str, limit: int) -> list[str]:
        """The IDs of those objects, newest first."""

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

    def waiting(self, key: str, after: int = 0, limit: int = -1) -> list[int]:
        """The numbers of the holds filed under a key (see `waits`), in order."""

    def has_holds(self) -> bool: ...

    def has_waiting(self, key: str, count: int) -> bool:
        """Whether at least this many holds are filed under a key."""

    def effect(self, key: str) -> Effect | None: ...

    def failed_effect(self, n: int) -> Effect | None: ...

    def calls(self, handler: str) -> list[str]:
        """The keys of the calls that wait for a handler."""

    def call(self, n: int, with_result: bool = True) -> Call | None: ...

    def tools_in(self, subject: str) -> list[str]:
        """The tools that have a call in a subject's history."""

    def calls_of(
        self, subject: str, tool: str, since: float, until: float, with_results: bool
    ) -> Iterator[Call]:
        """That tool's calls between two times, newest first. They are read as they are needed."""

    def writes_from(self, subjects: Iterable[str], tool: str, n: int) -> list[Call]:
        """That tool's writes in any of these histories, from the entry `n` on, oldest first and without results."""

    def locking_writes(self, subjects: Iterable[str]) -> list[Call]:
        """The writes that may be running, and that name any of these or whose rules read it."""

    def last_written(self, subject: str) -> int:
        """The entry in which the last of those writes ended, or 0."""

    def is_in_doubt(self, subject: str) -> bool:
        """Whether a write that has locked it is unknown or unexplained."""

    def doubtful_writes(self, subjects: Iterable[str]) -> list[Call]:
        """The writes that name any of these, and whose outcome is unknown; and the latest unexplained ones.

        A likeness also leads to the unexplained writes that have it.
        """

    def was_written(self, word: str) -> bool:
        """Whether any write has this in its `wrote`."""

    def each_call(self) -> Iterator[Call]:
        """Every stored call, without its result. Only a change of the environment needs this."""

    def used(self, limit: str, per: str, after: float) -> int:
        """The sum of a key's shares that count and are later than a time."""

    def latest_share(self, limit: str, per: str) -> Share | None: ...

    def shares_of(self, call: int) -> list[Share]: ...

    def shares_in(self, limit: str) -> Iterator[Share]:
        """All of them. Only a change of the limit needs this."""

    def unexplained_shares(self, limit: str, per: str, after: float, most: int) -> list[Share]:
        """Those of writes whose outcome is unexplained, newest first."""

    def heard(self, thread: str, part: str) -> list[str]:
        """What a thread's principal has said that holds this text, whatever the case of its ASCII letters."""

    def has_heard(self, thread: str, text: str) -> bool: ...

    def writer(self, entry: int) -> tuple[Role, str] | None:
        """The role and thread of an entry's author. None if it has been pruned."""

    def mail(self, n: int) -> Mail | None: ...

    def sent(self, id: str) -> SentMail | None: ...

    def awaited(self, peer: str) -> list[SentMail]:
        """The oldest unanswered mail that went to this address or by way of it."""
