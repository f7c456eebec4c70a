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


class _Input(Struct, frozen=True, omit_defaults=True, tag_field="input", tag=str.lower):
    pass


class Act(_Input, frozen=True):
    """Actions on the inventory."""

    actions: tuple[Action, ...]


class Mint(_Input, frozen=True):
    action: Action
    kind: str | None = None
    new: bool = False
    any_thread: bool = False


class Send(_Input, frozen=True):
    to: str
    action: Action | None = None
    narrative: str = ""
    reply_to: str | None = None
    declared: bool = False
    """The environment file spells out `to`, so it is real even if nothing has been heard of it."""


class Receive(_Input, frozen=True):
    message: Message


Work = Act | Mint | Send | Receive
"""The inputs that can be held."""


class Bind(_Input, frozen=True):
    name: str
    id: str
    any_thread: bool = False


class Route(_Input, frozen=True):
    id: str
    path: str | None = None


class Adopt(_Input, frozen=True):
    """A name becomes the handle of a new machine, reached at `path`."""

    name: str
    id: str
    path: str
    new: bool = False
    any_thread: bool = False


class Conceive(_Input, frozen=True):
    term: str


class Approve(_Input, frozen=True):
    n: int


class Deny(_Input, frozen=True):
    n: int
    reason: str = ""


class Retry(_Input, frozen=True):
    n: int


class Release(_Input, frozen=True):
    """Try held work again, now that something it waited for has happened."""

    n: int


class Drop(_Input, frozen=True):
    """End held work without running it."""

    n: int
    code: str
    reason: str


class Due(_Input, frozen=True):
    key: str


class Attempt(Struct, frozen=True, omit_defaults=True):
    """How one effect went."""

    key: str
    error: str | None = None
    path: str | None = None


class Settle(_Input, frozen=True):
    attempts: tuple[Attempt, ...]


class Read(_Input, frozen=True):
    mail: tuple[int, ...]


class Configure(_Input, frozen=True):
    id: str
    environment: Environment
    source: str = ""


class Subscribe(_Input, frozen=True):
    """Name a handler durably. Without a verb, forget it and its waiting calls."""

    name: str
    verb: str | None = None
    kind: str | None = None
    state: str | None = None


class Halt(_Input, frozen=True):
    """A cascade reached its budget."""

    reason: str


class Record(_Input, frozen=True):
    """A line in the journal under its own `kind`, which may set registers (None removes one)."""

    kind: str
    text: str
    registers: dict[str, Any] = {}
    data: Any = None
    outcome: Literal["done", "refused", "failed"] = "done"


Input = (
    Work | Bind | Route | Adopt | Conceive | Approve | Deny | Retry | Release | Drop | Due | Settle | Read
    | Configure | Subscribe | Halt | Record
)  # fmt: skip


class Request(Struct, frozen=True):
    author: Author
    input: Input
    key: str | None = None
    """The same author's second request with this key repeats the first one's answer and does nothing."""
