"""What a tick reports."""

from msgspec import Struct


class Tick(Struct):
    """What one tick did, and when another is worth making."""

    mail: int = 0
    deadlines: int = 0
    delivered: int = 0
    backlog: int = 0
    """Files seen in the inbox and not yet taken."""
    wait: float | None = None
    """Seconds until something known falls due."""
    error: str | None = None
    """A passing failure, such as a full disk. The work is tried again."""

    @property
    def busy(self) -> bool:
        """Whether it did anything."""
        return bool(self.mail or self.deadlines or self.delivered)

    def look_again(self, seconds: float | None) -> None:
        """Shorten `wait`. The machine does this while it ticks; a program has no need to.

        Args:
            seconds: How soon something falls due. None changes nothing.
        """
        if seconds is not None:
            self.wait = max(0.0, seconds if self.wait is None else min(self.wait, seconds))
