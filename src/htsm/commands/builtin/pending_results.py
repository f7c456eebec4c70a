"""What /pending answers, and the commands that end what it lists."""

from typing import Literal

from msgspec import Struct

from htsm.commands.results import ObjectResult, Result
from htsm.remedies import Remedy


class ValueRow(Struct):
    """One value, as JSON text exactly as it is stored."""

    name: str
    value: str
    changed: bool = False
    was: str | None = None
    """For a value that changes, the one before. None if there was none."""


class ValueTable(Struct):
    """One action, message or tool call that an approval would allow, with all its values in their order."""

    verb: str
    target: str
    values: list[ValueRow]


class PendingRow(Struct, kw_only=True):
    """Held work, a delivery or a handler call that has failed, or an environment file that is broken."""

    n: int
    waits_for: str
    """The pointers, or `approval`, `confirmation`, `earlier work`, `retry`, `outcome`, or else its kind."""
    kind: Literal[
        "pointer", "approval", "confirm", "queue", "stalled", "outcome", "delivery", "handler", "environment"
    ]
    summary: str
    text: str
    detail: str = ""
    """A pointer's sentence, the exact values to approve, or the last error."""
    author: str | None = None
    thread: str | None = None
    at: str | None = None
    question: str | None = None
    """For `confirm`, what its thread's user is asked."""
    pointers: list[str] = []
    suggestions: list[str] = []
    remedies: list[Remedy] = []
    """What this reader can do about it. Run those that take a name in the row's `thread`."""
    main: Remedy | None = None
    """The remedy that is most likely right, if one is. This and the fields below are for the operator only."""
    mark: str = ""
    """It changes whenever the request does. `approve` and `deny` take it, to act on nothing else."""
    objects: list[str] = []
    """The known objects that it concerns."""
    tables: list[ValueTable] = []
    notes: list[str] = []
    """What else to know before deciding."""
    on_denial: list[str] = []
    """The actions that denying it would take."""
    words: str = ""
    """The narrative that came with it, or else the latest about its object."""
    words_from: str | None = None
    message: str = ""
    """For a failed delivery, the whole message."""
    to: str | None = None
    """For a failed delivery, its recipient."""


class RejectedRow(Struct):
    """A file in rejected/, and why it could not be taken."""

    file: str
    reason: str
    at: str


class SessionRow(Struct):
    """An agent that has reoriented, and waits for the operator's `continue_`."""

    session: str | None
    """None for the default session."""
    next_action: str | None
    remedies: list[Remedy]


class EndedRow(Struct):
    """A number that was asked for, and is not pending."""

    n: int
    text: str


class PendingResult(Result, kw_only=True):
    """From `pending`. `more` counts the held work beyond the limit."""

    pending: list[PendingRow] = []
    rejected: list[RejectedRow] = []
    more: int = 0
    sessions: list[SessionRow] = []
    ended: list[EndedRow] = []
    counts: dict[str, int] = {}
    """How many of each kind fit `search` and `about`, whatever `kind`, `after` and `limit` are."""
    next: int | None = None
    """The value of `after` for the next page. Held and failed work are each cut at `limit`, so a row may come again."""


class DecisionResult(ObjectResult, kw_only=True):
    """From `approve`, `deny` and `retry`. Given several numbers, it is done only if each of them is."""

    each: list[ObjectResult] = []
    """Given several numbers, how each went."""


class StandingRow(Struct):
    """An approval that was given with `always`."""

    n: int
    thread: str
    tool: str
    objects: list[str]
    """Empty if it covers any arguments."""
    by: str
    at: str


class RevokeResult(Result, kw_only=True):
    """From `revoke`."""

    standing: list[StandingRow] = []
    """Given no number, the approvals that could be revoked."""
