"""Who is looking, and what they may see. `runtime.reading` applies these rules to what commands list."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.inputs import MAIN, Author, Role
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.core.view import View
from htsm.remedies import Advice, without


class Reader(Struct, frozen=True):
    role: Role
    thread: str = MAIN
    chose_thread: bool = False
    """The thread was named, rather than being the main one by default. Listings then keep to it."""
    confined: bool = False
    """It works in its one thread, and is shown nothing of the others even when it asks."""
    session: str | None = None

    @classmethod
    def of_commands(cls, role: Role, thread: str | None, session: str | None = None) -> "Reader":
        """Someone who runs commands. A model that is given a thread is confined to it."""
        chosen = thread is not None
        return cls(role, thread or MAIN, chosen, chosen and role == "model", session)

    def in_thread(self, thread: str) -> "Reader":
        """The same reader for a command that names a thread."""
        if not self.sees_thread(thread):
            raise Refusal(
                "forbidden",
                Advice(f"You work in the thread {self.thread}. Leave out ", without("thread"), "."),
            )
        return replace(self, thread=thread, chose_thread=True)

    @property
    def only_thread(self) -> str | None:
        """The thread that listings keep to, if any."""
        return self.thread if self.chose_thread else None

    def sees_thread(self, thread: str) -> bool:
        return not self.confined or thread == self.thread

    @property
    def sees_failures(self) -> bool:
        """Failed deliveries, failed handler calls and rejected files, which may be about any thread."""
        return not self.confined

    @property
    def spans_threads(self) -> bool:
        """Whether a name that it mints or binds may be the one that another thread is waiting for."""
        return self.role == "operator" and not self.chose_thread

    @property
    def keeps_surfaces(self) -> bool:
        """Whether it may change the surfaces and the phase, which all threads share.

        A stranger's words can steer a model in that stranger's thread, so such a model may not.
        """
        return not self.confined or self.thread == MAIN


class ReaderView:
    """The objects as one reader sees them. Grounding and suggestions look through this.

    `runtime.reading.StateView` extends it with everything else that commands show.
    """

    __slots__ = ("_view", "reader")

    def __init__(self, view: View, reader: Reader) -> None:
        self._view = view
        self.reader = reader

    def hides(self, id: str) -> bool:
        """Whether an object is to seem unknown. Threads share their objects, so none is."""
        return False

    def _shown(self, ids: Iterable[str]) -> list[str]:
        return [id for id in ids if not self.hides(id)]

    def object(self, id: str) -> Object | None:
        return None if self.hides(id) else self._view.object(id)

    def kinds(self) -> frozenset[str]:
        return self._view.kinds()

    def spellings(self, id: str) -> list[str]:
        return self._shown(self._view.spellings(id))

    def neighbours(self, kind: str, key: str) -> list[str]:
        return self._shown(self._view.neighbours(kind, key))

    def newest(self, kind: str, limit: int) -> list[str]:
        """A stranger who names only a kind is not shown other people's objects."""
        return [] if self.reader.role == "sender" else self._shown(self._view.newest(kind, limit))


def seen_by(author: Author, view: View) -> View | ReaderView:
    """What an author sees while its work is decided, which may be long after the command that brought it."""
    if author.role == "sender" or (author.role == "model" and author.thread != MAIN):
        return ReaderView(view, Reader(author.role, author.thread, chose_thread=True, confined=True))
    return view
