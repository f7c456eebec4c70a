"""Everything that can be put to a machine, and who puts it."""

from typing import Any, Literal

from msgspec import Struct

from htsm.environment.definition import Environment
from htsm.wire.ids import matches
from htsm.wire.message import Action, Message

MAIN = "main"
"""The thread of commands and of trusted mail, unless they name another."""

Role = Literal["operator", "trusted", "sender", "model", "rule"]


class Cause(Struct, frozen=True, omit_defaults=True):
    """The message that a step stems from."""

    sender: str
    id: str | None = None
    hops: int = 0
    root: str | None = None
    trail: tuple[str, ...] = ()


class Author(Struct, frozen=True, omit_defaults=True):
    name: str
    role: Role
    thread: str = MAIN
    by_model: bool = False
    """The work stems from another machine's model, and gains no trust here."""
    cause: Cause | None = None

    @property
    def key(self) -> str:
        """Whose queue this author's held work joins. Nothing done in one thread can stall another's."""
        if self.role in ("model", "rule"):
            return f"{self.role}/{self.thread}"
        return f"{self.name}/model" if self.by_model else self.name

    def fits(self, allowed: tuple[str, ...] | None) -> bool:
        """Whether a rule's list of roles and ID patterns admits this author."""
        if allowed is None or self.role in allowed:
            return True
        by_mail = self.role in ("trusted", "sender") and not self.by_model
        return by_mail and any(matches(pattern, self.name) for pattern in allowed)


OPERATOR = Author("operator", "operator")
MACHINE = Author("machine", "rule")


class _Input(Struct, frozen=True, omit_defaults=True, tag_field="input"):
    pass


class Act(_Input, frozen=True, tag="act"):
    """Actions on the inventory."""

    actions: tuple[Action, ...]


class Mint(_Input, frozen=True, tag="mint"):
    action: Action
    kind: str | None = None
    new: bool = False
    any_thread: bool = False


class Send(_Input, frozen=True, tag="send"):
    to: str
    action: Action | None = None
    narrative: str = ""
    reply_to: str | None = None
    declared: bool = False
    """The environment file spells out `to`, so it is real even if nothing has been heard of it."""


class Receive(_Input, frozen=True, tag="receive"):
    message: Message


Work = Act | Mint | Send | Receive
"""The inputs that can be held."""


class Bind(_Input, frozen=True, tag="bind"):
    name: str
    id: str
    any_thread: bool = False


class Route(_Input, frozen=True, tag="route"):
    id: str
    path: str | None = None


class AddSpawnedMachine(_Input, frozen=True, tag="adopt"):
    """A name becomes the handle of a new machine, reached at `path`."""

    name: str
    id: str
    path: str
    new: bool = False
    any_thread: bool = False


class AddConcept(_Input, frozen=True, tag="conceive"):
    term: str


class Approve(_Input, frozen=True, tag="approve"):
    n: int


class Deny(_Input, frozen=True, tag="deny"):
    n: int
    reason: str = ""


class RetryEffect(_Input, frozen=True, tag="retry"):
    n: int


class ReleaseHold(_Input, frozen=True, tag="release"):
    """Try held work again, now that something it waited for has happened."""

    n: int


class DropHold(_Input, frozen=True, tag="drop"):
    """End held work without running it."""

    n: int
    code: str
    reason: str


class FireDeadline(_Input, frozen=True, tag="due"):
    key: str


class EffectAttempt(Struct, frozen=True, omit_defaults=True):
    """How one effect went."""

    key: str
    error: str | None = None
    path: str | None = None


class RecordAttempts(_Input, frozen=True, tag="settle"):
    attempts: tuple[EffectAttempt, ...]


class MarkRead(_Input, frozen=True, tag="read"):
    mail: tuple[int, ...]


class Configure(_Input, frozen=True, tag="configure"):
    id: str
    environment: Environment
    source: str = ""


class Subscribe(_Input, frozen=True, tag="subscribe"):
    """Name a handler durably. Without a verb, forget it and its waiting calls."""

    name: str
    verb: str | None = None
    kind: str | None = None
    state: str | None = None


class StopCascade(_Input, frozen=True, tag="halt"):
    """A cascade reached its budget."""

    reason: str


class AddEntry(_Input, frozen=True, tag="record"):
    """A line in the journal under its own `kind`, which may set registers (None removes one)."""

    kind: str
    text: str
    registers: dict[str, Any] = {}
    """From `Register.to`."""
    data: Any = None
    outcome: Literal["done", "refused", "failed"] = "done"


Input = (
    Work | Bind | Route | AddSpawnedMachine | AddConcept | Approve | Deny | RetryEffect | ReleaseHold
    | DropHold | FireDeadline | RecordAttempts | MarkRead | Configure | Subscribe | StopCascade | AddEntry
)  # fmt: skip


class Request(Struct, frozen=True):
    author: Author
    input: Input
    key: str | None = None
    """The same author's second request with this key repeats the first one's answer and does nothing."""
