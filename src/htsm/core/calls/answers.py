"""What a step about a call tells whoever runs the tools."""

from typing import Any, Literal

from msgspec import Struct

from htsm.core.calls.states import Result
from htsm.core.inputs import LookedUp, Reply
from htsm.core.records import Verdict


class Fetch(Struct, frozen=True):
    """A look-up that is needed before a call can be judged."""

    id: str
    key: str | int
    tool: str
    named: bool = False
    """The model wrote the key, so what is found counts as seen in its thread."""


class CallVerdict(Struct, frozen=True, omit_defaults=True):
    """How a call ends, in words for the model."""

    outcome: Verdict
    code: str | None = None
    text: str = ""
    """Empty where the tool's own result is the text."""
    n: int | None = None
    rules: tuple[str, ...] = ()
    pointers: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()
    question: str | None = None
    """For the code `confirm`, what the principal is to be asked."""

    @property
    def waits_for_a_person(self) -> bool:
        return self.code in ("approval", "confirm")


DONE = CallVerdict("done")


class CallNote(Struct, frozen=True, omit_defaults=True, tag_field="input", tag="call"):
    """What an entry keeps of a call, in place of its input, which may hold secrets."""

    tool: str
    args: dict[str, Any] | None = None
    call: int | None = None
    """For the result of a write, the entry that let it through."""
    rules: tuple[str, ...] = ()
    would: CallVerdict | None = None
    """In the mode `observe`, how `enforce` would have stopped it."""
    context: dict[str, Any] = {}
    outer_threads: tuple[str, ...] = ()
    fetched: tuple[str, str, LookedUp] | None = None
    """For a look-up: its thread, the ID and how it went, so that its call can be judged again."""
    defaults: dict[str, Any] = {}


class CallAnswer(Struct, frozen=True):
    next: Literal["answer", "repeat", "run", "fetch", "wait", "validate", "edit"]
    """`answer` and `repeat` end the call. After the last four, the call is put again."""
    note: CallNote
    verdict: CallVerdict = DONE
    call: int | None = None
    """For `run`, the number of the write. None for a read."""
    head: int = 0
    """For `run` and `fetch`, the newest entry when that begins."""
    fetches: tuple[Fetch, ...] = ()
    digest: str = ""
    """For `run`, that of the write. For `edit`, that of the model's call."""
    counted: int = 0
    """For `run`, the entry that let a read through, if limits or rules count it."""
    args: dict[str, Any] | None = None
    """For `run`, the arguments to give the tool, if a look-up has answered with another key.

    For `validate`, those that its request has shown, or None for fresh ones. For `edit`, those that the operator
    has changed.
    """
    looked_up: LookedUp | None = None
    """For the end of a fetch."""
    result: Result | None = None
    """For the end of a call, what its reply means."""
    shown: Reply | None = None
    """For the end of a call, its reply without the hidden rows, if it had any. For `repeat`, the stored reply."""
    leave: int | None = None
    """For `run`, the request whose yes has let it through."""


class Stop(Exception):
    """A call is not to run, or its result is not to be shown."""

    def __init__(self, verdict: CallVerdict) -> None:
        self.verdict = verdict


class MustFetch(Exception):
    """A call cannot be judged without these look-ups."""

    def __init__(self, fetches: tuple[Fetch, ...]) -> None:
        self.fetches = fetches


class MustQueue(Exception):
    """A write that concerns the same object is running."""


class MustEdit(Exception):
    """The operator has approved the call with other arguments."""


class MustValidate(Exception):
    """Validation has made other values of a call's arguments than those that its request has shown."""

    def __init__(self, shown: dict[str, Any] | None) -> None:
        """None if the request does not stand, so that its values must not be used."""
        self.shown = shown
