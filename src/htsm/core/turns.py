"""How far a model's turn has come. It commits with each step, so a turn that is cut short goes on from there."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

_KEPT = 16


class TakenStep(Struct, frozen=True, omit_defaults=True):
    """One step and what came of it."""

    reply: dict[str, Any]
    command: str
    outcome: Literal["done", "held", "refused", "failed"]
    text: str
    code: str | None = None
    n: int | None = None
    ids: tuple[str, ...] = ()
    """The object that it was about, or those that it found or that were suggested."""
    pointers: tuple[str, ...] = ()
    more: bool = False
    narrowed: bool = False
    """The model was asked a second time, about one object."""


class TurnProgress(Struct, frozen=True, omit_defaults=True):
    count: int = 0
    last: tuple[TakenStep, ...] = ()
    fingerprints: tuple[str, ...] = ()
    """A digest of each command run so far, by which a repeat is noticed."""
    setbacks: int = 0
    """Steps in a row that were not done."""
    holds: tuple[int, ...] = ()
    told: bool = False
    """The model has written to the sender of the message that it is answering."""
    compacted: int = 0
    """What `count` was at the last compaction. The prompt shows earlier steps only in brief."""

    @property
    def last_step(self) -> TakenStep | None:
        return self.last[-1] if self.last else None

    def after(self, taken: TakenStep, fingerprint: str, told: bool) -> "TurnProgress":
        return replace(
            self,
            count=self.count + 1,
            last=(*self.last, taken)[-_KEPT:],
            fingerprints=(*self.fingerprints, fingerprint),
            setbacks=0 if taken.outcome == "done" else self.setbacks + 1,
            holds=(*self.holds, taken.n) if taken.outcome == "held" and taken.n else self.holds,
            told=self.told or told,
        )
