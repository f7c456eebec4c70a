"""Every kind of waiting as one flat record. Exports have holds in this form, and so do journals before version 3."""

from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from htsm.core import waiting
from htsm.core.inputs import Author, BeginCall, Work

_OF_WORK: dict[str, type[waiting.Hold]] = {
    "pointer": waiting.PointerHold,
    "stalled": waiting.StalledHold,
    "queue": waiting.QueueHold,
    "approval": waiting.ApprovalHold,
    "confirm": waiting.ReadBackHold,
}
_OF_CALLS: dict[str, type[waiting.Hold]] = {
    "approval": waiting.CallApprovalHold,
    "confirm": waiting.CallConfirmHold,
    "outcome": waiting.OutcomeHold,
}


class FlatHold(Struct, frozen=True, array_like=True):
    n: int
    at: float
    entry: int
    author: Author
    work: Work | BeginCall
    summary: str
    reason: waiting.Reason
    detail: str = ""
    pointers: tuple[str, ...] = ()
    resolved_ids: dict[str, str] = field(default_factory=dict, name="pins")
    queued_targets: tuple[str, ...] = field(default=(), name="lanes")
    grants: tuple[str, ...] = ()
    """For a call, the digest of its request."""
    versions: dict[str, int] = {}
    behind: int | None = None
    key: str | None = None
    doubts: dict[str, str] = {}
    mark: str | None = None
    more_keys: tuple[str, ...] = ()
    question: str = ""
    objects: tuple[str, ...] = ()
    outer_threads: tuple[str, ...] = ()
    sender: str = ""
    message: str = ""
    is_numbered: bool = False
    is_by_approval: bool = True

    @classmethod
    def of(cls, hold: waiting.Hold) -> "FlatHold":
        fields = asdict(hold)
        if "digest" in fields:
            fields["grants"] = (fields.pop("digest"),)
        return cls(reason=hold.reason, **fields)

    def typed(self) -> waiting.Hold:
        kind = (_OF_CALLS if isinstance(self.work, BeginCall) else _OF_WORK).get(self.reason)
        if kind is None:
            raise ValueError(f"this work cannot wait for {self.reason}")
        fields: dict[str, Any] = asdict(self) | {"digest": "".join(self.grants[:1])}
        return kind(**{name: fields[name] for name in kind.__struct_fields__})


class FlatWorkHeld(Struct, frozen=True, array_like=True, tag="held"):
    hold: FlatHold
