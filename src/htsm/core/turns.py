"""How far a model's turn has come. It commits with each step, so a turn that is cut short goes on from there."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

_KEPT = 16


class TakenStep(Struct, frozen=True, omit_defaults=True):
    """One step and what came of it."""

    reply: dict[str, Any]
    """The step as the model planned it."""
    command: str
    outcome: Literal["done", "held", "refused", "failed"]
    text: str
    code: str | None = None
    n: int | None = None
    ids: tuple[str, ...] = ()
    """The object that it was about, or those that it found or that were suggested."""
    pointers: tuple[str, ...] = ()
    more: bool = False
    """The plan goes on after it."""


class OpenForm(Struct, frozen=True, omit_defaults=True):
    """A new object that lacks a field. The driver has asked for that, and the answer completes it."""

    kind: str
    id: str | None = None
    """None if too little is known to mint it."""
    fields: dict[str, Any] = {}
    """Until it is minted, the values so far."""
    waits: bool = False
    """The request said not to carry it on yet, so an answer only completes it."""


class TurnProgress(Struct, frozen=True, omit_defaults=True):
    count: int = 0
    last: tuple[TakenStep, ...] = ()
    fingerprints: tuple[str, ...] = ()
    """A digest of each command run so far, by which a repeat is noticed."""
    setbacks: int = 0
    """Steps in a row that were not done."""
    holds: tuple[int, ...] = ()
    compacted: int = 0
    """What `count` was at the last compaction. The prompt shows earlier steps only in brief."""

    planned: tuple[dict[str, Any], ...] = ()
    """The steps that are yet to be taken. With none, the model is asked for a plan."""
    plan: tuple[dict[str, Any], ...] = ()
    """The whole of the plan that they belong to."""
    forms: tuple[tuple[str, dict[str, Any]], ...] = ()
    """The kind and the values of each form that the request has given."""
    accounts: dict[str, str] = {}
    """What the sender is to be told, by the object or the step that it is about."""

    @property
    def touched(self) -> list[str]:
        """The objects that the last steps made, changed or found, the latest first."""
        return list(
            dict.fromkeys(id for taken in reversed(self.last) if taken.outcome == "done" for id in taken.ids)
        )

    def after(self, taken: TakenStep, fingerprint: str) -> "TurnProgress":
        return replace(
            self,
            count=self.count + 1,
            last=(*self.last, taken)[-_KEPT:],
            fingerprints=(*self.fingerprints, fingerprint),
            setbacks=0 if taken.outcome == "done" else self.setbacks + 1,
            holds=(*self.holds, taken.n) if taken.outcome == "held" and taken.n else self.holds,
        )
