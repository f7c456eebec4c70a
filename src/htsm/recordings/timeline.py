"""The steps of many conversations, in the order in which they happened. They wait in a temporary file."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import msgspec

from htsm.recordings.logs.conversation import Heard, Recorded, RecordedCall

_DECODE = msgspec.json.Decoder(Heard | RecordedCall).decode
_UNDATED = float("inf")
_UNIQUE_FROM = 12


class Party(NamedTuple):
    """All of a conversation but its steps. Pieces of one conversation have the same number."""

    number: int
    id: str | int
    principal: str | None
    context: dict[str, Any]
    outer: int | None
    """For a sub-agent, the number of the conversation that started it."""

    @property
    def family(self) -> int:
        return self.number if self.outer is None else self.outer


class Moment(NamedTuple):
    party: Party
    step: Heard | RecordedCall
    at: float | None
    """None where the log has no times."""


class Timeline:
    """A conversation may come in pieces that overlap, as after a retry or in two files. Each call is kept once."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._places: list[tuple[float, int, Party]] = []
        self._numbers: dict[tuple[str, str | int], int] = {}
        self._calls: dict[bytes, int] = {}
        """The index of each in `_places`."""
        self._unanswered: set[int] = set()
        self._moved: dict[int, int] = {}
        """From the offset of a call that had no result to that of its copy with one."""
        self._next = itertools.count()
        self.principals: dict[int, str | None] = {}
        """Of each conversation."""
        self.has_undated_calls = False

    def __len__(self) -> int:
        return len(self._places)

    def add(self, conversation: Recorded) -> None:
        digests = _digests(conversation)
        party = self._party(conversation, digests)
        self.principals[party.number] = party.principal
        at, in_turn = next((step.at for step in conversation.steps if step.at), _UNDATED), iter(digests)
        for step in conversation.steps:
            # A conversation's own order is surer than its clock.
            at = max(at, step.at or at)
            offset = self._spool.tell()
            self._spool.write(msgspec.json.encode(step) + b"\n")
            if isinstance(step, Heard) or self._is_new(step, next(in_turn), offset):
                self._places.append((at, offset, party))
                self.has_undated_calls |= at == _UNDATED and isinstance(step, RecordedCall)

    def _is_new(self, call: RecordedCall, digest: bytes, offset: int) -> bool:
        index = self._calls.setdefault(digest, len(self._places))
        if (is_new := index == len(self._places)) and not call.has_result:
            self._unanswered.add(index)
        elif call.has_result and index in self._unanswered:
            self._unanswered.remove(index)
            self._moved[self._places[index][1]] = offset
        return is_new

    def _number(self, file: str, id: str | int) -> int:
        """A short id, such as 1, may name another conversation in each file."""
        return self._numbers.setdefault((file if len(str(id)) < _UNIQUE_FROM else "", id), next(self._next))

    def _party(self, conversation: Recorded, digests: list[bytes]) -> Party:
        known = (self._places[self._calls[each]][2].number for each in digests if each in self._calls)
        file, principal = conversation.file, conversation.principal
        number = next(known, self._number(file, conversation.id))
        if principal and self.principals.get(number) not in (None, principal):
            number = self._number(file, f"{conversation.id} of {principal}")
        outer = None if conversation.outer is None else self._number(file, conversation.outer)
        principal = principal or self.principals.get(number)
        return Party(number, conversation.id, principal, conversation.context, outer)

    def moments(self, apart: bool) -> Iterator[Moment]:
        """Those that have no times come last. With `apart`, one conversation after another, with its sub-agents."""
        for at, offset, party in sorted(self._places, key=lambda it: (apart and it[2].family, *it[:2])):
            self._spool.seek(self._moved.get(offset, offset))
            yield Moment(party, _DECODE(self._spool.readline()), None if at == _UNDATED else at)


def _digests(conversation: Recorded) -> list[bytes]:
    """One for each call. It is the same in every piece that has the call."""
    digests, repeats = [], Counter[bytes]()
    for call, name in zip(conversation.calls, conversation.call_names, strict=True):
        whose = () if name.is_unique else (conversation.id, conversation.principal)
        text = msgspec.json.encode((whose, name.text, call.tool, call.arguments))
        repeats[text] += 1
        digests.append(hashlib.blake2b(b"%b%d" % (text, repeats[text]), digest_size=12).digest())
    return digests
