"""What a step answers."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls.answers import CallAnswer
from htsm.core.facts import Fact
from htsm.core.inputs import Author, Request
from htsm.core.records import Verdict
from htsm.remedies import Advice, Remedy


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    verdict: Verdict
    text: str
    code: str | None = None
    id: str | None = None
    """The object that was minted, bound, acted on or sent to."""
    message: str | None = None
    n: int | None = None
    pointers: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()
    allowed: tuple[str, ...] | None = None
    remedies: tuple[Remedy, ...] = ()

    def retold(self, lead: str) -> "Outcome":
        """The same outcome, with some words before its text."""
        advice = Advice(lead, Advice(self.text, also=self.remedies))
        return replace(self, text=advice.text, remedies=advice.remedies)


NOTHING = Outcome("done", "", "nothing")
"""The outcome of a step that has nothing to do, as when its hold has already ended. It gets no entry."""


class Decision(Struct, frozen=True, gc=False):
    outcome: Outcome
    author: Author
    """Whom the entry is filed under. For held work that runs, that is its own author, not its releaser."""
    facts: list[Fact]
    then: list[Request]
    """Steps that follow from this one and commit with it."""
    answer: CallAnswer | None = None
    """For a step about a tool call."""


class Refusal(Exception):
    """The author asked for something that the machine does not allow."""

    def __init__(
        self,
        code: str,
        text: str | Advice,
        *,
        id: str | None = None,
        pointers: Iterable[str] = (),
        suggestions: Iterable[str] = (),
        allowed: Iterable[str] | None = None,
    ) -> None:
        super().__init__(str(text))
        self.outcome = Outcome(
            "refused", str(text), code, id,
            pointers=tuple(pointers), suggestions=tuple(suggestions),
            allowed=None if allowed is None else tuple(allowed),
            remedies=text.remedies if isinstance(text, Advice) else (),
        )  # fmt: skip
