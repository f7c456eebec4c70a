"""Calls from a framework that can pause its run, show a request to a person, and bring back their answer."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from htsm.core.calls.pauses import ASK_AGAIN, PAUSED, WAS_OPEN
from htsm.core.inputs import AnswerPause, Author, NotePause, Request
from htsm.core.outcome import Outcome
from htsm.core.registers import PAUSES, Pause
from htsm.core.retry_keys import digest
from htsm.gate.answers import Answer
from htsm.gate.conversation import Conversation
from htsm.gate.json_values import result_as_json
from htsm.gate.toolbox import ToolCall

_MOST_TRIES = 4


class Question(NamedTuple):
    """A request that the run is to pause for."""

    n: int
    description: str
    """The call and what its rules read, as /pending shows them."""


class Pauses:
    """A conversation's pauses. Each method may wait for the disk."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation

    def by_key(self) -> dict[str, Pause]:
        with self.conversation.runtime.journal.read() as view:
            return view.get(PAUSES(self.conversation.thread)) or {}

    def _submit(self, input: NotePause | AnswerPause) -> Outcome:
        host = Author("operator", "operator", self.conversation.thread)
        return self.conversation.runtime.submit(Request(host, input)).outcome

    def note(self, key: str, n: int, mark: str) -> str:
        return self._submit(NotePause(key, n, mark)).code or ""

    def answer(self, key: str, approved: bool) -> bool:
        """Pass on what a person has answered. It counts once. True if their request was still open."""
        return self._submit(AnswerPause(key, approved)).code == WAS_OPEN

    def hear_rejections(self, is_rejected: Callable[[str], bool]) -> None:
        """For a framework that never makes a call which a person has rejected. `is_rejected` gets a call's id."""
        for key, pause in self.by_key().items():
            if not pause.is_answered and is_rejected(key):
                self.answer(key, False)

    def question(self, n: int) -> Question:
        with self.conversation.runtime.journal.read() as view:
            hold = view.hold(n)
        return Question(n, hold.detail if hold else f"Request {n} is no longer pending.")


def key_of(call_id: str, earlier_results: int) -> str:
    """Some models use one id in every turn. A call that is made after its id has had a result is a new call."""
    return f"{call_id} ({earlier_results + 1})" if call_id and earlier_results else call_id


def mark_of(tool: str, arguments: object, occasion: str = "") -> str:
    """Models reuse ids, so a pause is a call's only if it was for the same arguments, at the same point of a run."""
    return digest((tool, result_as_json(arguments), occasion))


@dataclass
class Pausing:
    """One call, with what a person has said about it."""

    pauses: Pauses
    key: str
    mark: str
    may_pause: bool = True
    question: Question | None = None
    """After the call: what the run is to pause for, if anything."""
    _approves_edit: bool = False

    def hear(self, approved: bool, n: int | None = None) -> bool:
        """Pass on the answer that the run was resumed with. `n` is the request shown, if the framework kept that."""
        pause = self.pauses.by_key().get(self.key)
        if pause is None or pause.mark != self.mark or n not in (None, pause.n):
            return False
        # Another pause at this call could be answered by resuming the first again, so the model has to call anew.
        self.may_pause = False
        return self.pauses.answer(self.key, approved)

    def hear_edit(self, edited_mark: str, n: int | None = None) -> None:
        """An edit rejects the call that was shown, and approves the edited one. The rules still judge that."""
        self._approves_edit, self.mark = self.hear(False, n), edited_mark

    def call(self, call: ToolCall) -> Answer:
        for _ in range(_MOST_TRIES):
            answer = self.pauses.conversation.call(call)
            if answer.code != "approval" or not self._must_ask_again(answer):
                break
        return answer

    async def acall(self, call: ToolCall, only_asks: bool = False) -> Answer:
        conversation = self.pauses.conversation
        for _ in range(_MOST_TRIES):
            answer = await (conversation.aask(call) if only_asks else conversation.acall(call))
            if answer.code != "approval" or not await asyncio.to_thread(self._must_ask_again, answer):
                break
        return answer

    def _must_ask_again(self, held: Answer) -> bool:
        if held.n is None or not (self.may_pause or self._approves_edit):
            return False
        noted = self.pauses.note(self.key, held.n, self.mark)
        if noted == PAUSED and self._approves_edit:
            self._approves_edit = False
            return self.pauses.answer(self.key, True)
        if noted == PAUSED:
            self.question = self.pauses.question(held.n)
        return noted == ASK_AGAIN
