"""The steps of many conversations, in the order in which they happened. They wait in a temporary file."""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import msgspec

from htsm.recordings.logs.conversation import Heard, Recorded, RecordedCall

_DECODE = msgspec.json.Decoder(Heard | RecordedCall).decode


class Party(NamedTuple):
    """All of a conversation but its steps."""

    number: int
    id: str | int
    principal: str | None
    context: dict[str, Any]


class Moment(NamedTuple):
    party: Party
    step: Heard | RecordedCall
    at: float | None
    """None where the log has no times."""


class Timeline:
    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._places: list[tuple[float, int, Party]] = []
        self.parties: list[Party] = []

    def __len__(self) -> int:
        return len(self._places)

    def add(self, conversation: Recorded) -> None:
        party = Party(len(self.parties), conversation.id, conversation.principal, conversation.context)
        self.parties.append(party)
        at = next((step.at for step in conversation.steps if step.at), float("inf"))
        for step in conversation.steps:
            # A conversation's own order is surer than its clock.
            at = max(at, step.at or at)
            self._places.append((at, self._spool.tell(), party))
            self._spool.write(msgspec.json.encode(step) + b"\n")

    def moments(self, by_time: bool) -> Iterator[Moment]:
        """Without `by_time`, one conversation after another. With it, those that have no times come last."""
        for at, offset, party in sorted(self._places) if by_time else self._places:
            self._spool.seek(offset)
            yield Moment(party, _DECODE(self._spool.readline()), None if at == float("inf") else at)
