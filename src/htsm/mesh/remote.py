"""What the router needs of a transport to other hosts. All of it is called from the router's thread."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol


class Remote(Protocol):
    host: str
    holders: dict[str, str]
    """The host of each machine in the whole mesh."""
    largest: int
    """The most bytes that one message may have."""

    @property
    def is_current(self) -> bool:
        """Whether mail can go now, and a machine that is not in `holders` is on no host."""

    def announce(self, id: str, home: Path | None) -> None:
        """Tell other hosts that a machine is here, or, with no home, that it has left."""

    def start(self) -> None: ...

    def poll(self) -> list[str]:
        """Take in what has happened. Returns the machines whose host has changed."""

    def send(self, host: str, messages: list[bytes], done: Callable[[int, str | None], None]) -> None:
        """Start sending these in order.

        A later `poll` calls `done` with how many were sent and, if the next one can never be sent, the
        reason.
        """

    def catch_up(self) -> bool:
        """Wait until the mail that the broker holds for this host is here. False if the broker is away."""

    def close(self) -> None: ...
