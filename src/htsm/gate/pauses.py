"""Calls from a framework that can pause its run, show a request to a person, and bring back their answer."""

import asyncio
import logging
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from htsm.core.calls import repeats
from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.approvals import refusal
from htsm.core.calls.pauses import ASK_AGAIN, ENDED, PAUSED
from htsm.core.calls.storing import Storing, written_out
from htsm.core.inputs import AnswerPause, NotePause
from htsm.core.registers import Pause
from htsm.core.retry_keys import digest
from htsm.gate import operations
from htsm.gate.answers import Answer, edit_notice
from htsm.gate.conversation import Conversation
from htsm.gate.json_values import result_as_json
from htsm.gate.nesting import parents
from htsm.gate.operations import Question
from htsm.gate.toolbox import ToolCall
from htsm.text import storable

_log = logging.getLogger("htsm")
_MOST_TRIES = 4
ASK_BY_CALLING = (
    "Not run yet: this call has come to need a person's yes, as request {n}. "
    "Make exactly the same call again now, and they will be asked."
)
"""For a held call that its run cannot pause for just now."""
_CUT_OFF = (
    "This call had begun before it paused, so part of it may have run. What it waited for will not run."
)


class Pauses:
    """A conversation's pauses. Each method may wait for the disk."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation, self._link, self._thread = conversation, conversation.link, conversation.thread

    def by_key(self) -> dict[str, Pause]:
        return self._link.perform(operations.ListPauses(self._thread))

    def _submit(self, input: AnswerPause) -> str:
        return self._link.perform(operations.RecordAnswer(self._thread, input))

    def note(self, input: NotePause) -> str:
        return self._link.perform(operations.RecordPause(self._thread, input))

    def answer(self, key: str, approved: bool, edit: str = "", own_question: str = "") -> bool:
        """Pass on what a person has answered. It counts once. False if it was not theirs to give."""
        code = self._submit(AnswerPause(key, approved, edit, own_question=own_question))
        if not approved and not edit:
            self._withdraw_inside(key)
        if code == operations.NOT_AN_OPERATOR:
            _log.warning(
                "A run was resumed with a yes, but an app's token cannot approve. It waits for an operator."
            )
        return code != operations.NOT_AN_OPERATOR

    def _withdraw_inside(self, rejected: str) -> None:
        """A no to a call is also for what its sub-agents have asked."""
        for key, pause in self.by_key().items():
            if storable(rejected) in pause.inside:
                self.withdraw(key)

    def cut_off(self, key: str) -> bool:
        """For a call that has ended without running. It says whether that had begun before, and paused inside."""
        has_begun = any(storable(key) in pause.inside for pause in self.by_key().values())
        if not has_begun or self.made_before(key):
            return False
        self._withdraw_inside(key)
        return True

    def end(self, key: str, answer: Answer) -> None:
        """For the gate's last word on a call. That may keep a resumed run from the sub-agent that it paused in."""
        if answer.ending is None and not answer.repeated and self.cut_off(key):
            answer.text = f"{answer.text} {_CUT_OFF}"

    def note_own_question(self, key: str) -> None:
        """For a framework that names no response, when a tool asks for approval itself."""
        if key in self.by_key():
            self.note(NotePause(key, 0, ""))

    def withdraw(self, key: str) -> None:
        """The call has changed or ended. Its request, or its approval, must not serve a later call."""
        self._submit(AnswerPause(key, False, withdraws=True))

    def withdraw_unheard(self, ended: Container[str]) -> None:
        """For the keys of calls that have a result. Something else may have given it, in place of the gate."""
        for key, pause in self.by_key().items():
            is_cut_off = any(each in ended and not self.made_before(each) for each in pause.inside)
            if not pause.is_answered and (key in ended or is_cut_off):
                self.withdraw(key)

    def made_before(self, key: str) -> CallVerdict | None:
        """What to tell the model, if a write with this key has run."""
        return self._link.perform(operations.MadeBefore(self._thread, storable(key)))

    def edit_notice(self, tool: str, arguments: dict[str, Any]) -> str:
        return edit_notice(self.written_out(tool, arguments))

    def written_out(self, tool: str, arguments: dict[str, Any]) -> str:
        """Without its secrets."""
        args = result_as_json(arguments)
        return written_out(tool, Storing(self._link.environment, tool, args).arguments(args))

    def hear_rejection(self, key: str, words: str, occasion: str = "") -> str:
        """For a framework that never makes a rejected call, and tells the model `words`. This gives what is true."""
        was_held = bool((pause := self.by_key().get(key)) and pause.n)
        self.answer(key, False, own_question=_own_question(occasion))
        made = self.made_before(key)
        if made is None or made.text in words:
            return words
        # An id alone may stand for an older call, and then the rejection is true as well.
        return made.text if was_held or repeats.response_in(key) else f"{words} {made.text}"

    def question(self, n: int, call: str = "") -> Question:
        """`call` is shown if the request has left /pending."""
        shown = self._link.perform(operations.ShowRequest(self._thread, n))
        return shown or Question(n, f"{call}\nRequest {n} is no longer pending.".strip())

    def is_approved(self, pause: Pause) -> bool:
        return self._link.perform(operations.IsApproved(self._thread, pause.digest))


def key_of(call_id: str, earlier_results: int, response: str | None = None) -> str:
    """Some models use one id in every turn. A call in another response, or after its id has had a result, is new."""
    key = f"{call_id} ({earlier_results + 1})" if call_id and earlier_results else call_id
    return f"{key}{repeats.IN_RESPONSE}{digest(response)}" if key and response else key


def mark_of(tool: str, arguments: object, occasion: str = "") -> str:
    """Models reuse ids, so a pause is a call's only if it was for the same arguments, at the same point of a run."""
    return digest((tool, result_as_json(arguments), occasion))


def _own_question(occasion: str) -> str:
    """The mark of a no to a tool's own question. It is for the call at that point of a run, however that is edited."""
    return mark_of("", None, occasion)


@dataclass
class Pausing:
    """One call, with what a person has said about it."""

    pauses: Pauses
    key: str
    mark: str
    may_pause: bool = True
    turn: str = ""
    """What the pauses share that a run waits for together. By default, the response that the outermost call is in."""
    occasion: str = ""
    """As `hear_rejection` is given it."""
    question: Question | None = None
    """After the call: what the run is to pause for, if anything."""
    _edit: str = ""
    _edits_no_pause: bool = False
    _was_for_the_user: bool = False

    def _pause(self) -> Pause | None:
        pause = self.pauses.by_key().get(self.key)
        return pause if pause and pause.mark == self.mark else None

    def hear(self, approved: bool, n: int | None = None) -> None:
        """Pass on the answer that the run was resumed with. `n` is the request shown, if the framework kept that."""
        pause = self._pause()
        if pause is None or n not in (None, pause.n):
            self._edits_no_pause = bool(self._edit) and n is not None
            return
        if not self.pauses.answer(self.key, approved, self._edit):
            return  # The same request is still open, and the run may pause for that again.
        # Another pause at this call could be answered by resuming the first again, so the model has to call anew.
        self.may_pause, self._was_for_the_user = False, pause.asks == "confirm"

    def hear_edit(self, edited_mark: str, n: int | None = None) -> None:
        """An edit rejects the call that was shown, and approves the edited one. The rules still judge that."""
        self._edit = "" if edited_mark == self.mark else edited_mark
        self.hear(not self._edit, n)

    def ask_again(self, tool: str, arguments: dict[str, Any], is_own_answer: bool) -> bool:
        """For a resume that brought answers, but no decision on this call. It says whether the run is to pause again.

        What was said may have been meant as a no, so the call must not run on a yes from /pending.
        """
        pause = self._pause()
        if pause is None or self.settled() or self.pauses.made_before(self.key):
            return False
        if is_own_answer or (not pause.is_answered and self.pauses.is_approved(pause)):
            self.question = self.pauses.question(pause.n, self.pauses.written_out(tool, arguments))
        return self.question is not None

    def withdraw(self) -> None:
        """The call has ended without coming to the gate."""
        self._withdraw_own()
        self.pauses.cut_off(self.key)

    def _withdraw_own(self) -> None:
        if self._pause() or self._has_changed:
            self.pauses.withdraw(self.key)

    @property
    def _has_changed(self) -> bool:
        """The run paused at this very call, and the program has since given it other arguments."""
        pause = self.pauses.by_key().get(self.key)
        return bool(pause and pause.mark != self.mark and repeats.response_in(self.key))

    def settled(self) -> Answer | None:
        """How the call ends, if the answer that stands for its pause does not let it run in this form."""
        pause = self._pause()
        if self._edits_no_pause:
            why = ENDED
        elif (own := self.pauses.by_key().get(self.key)) and own.mark == _own_question(self.occasion):
            why = own.refusal
        elif pause and pause.is_answered and (pause.refusal or pause.edit != self._edit):
            why = pause.refusal or "a person had already given another answer to its request"
        else:
            return None
        verdict = self.pauses.made_before(self.key) or refusal(why, pause.n if pause else None)
        return Answer(verdict, verdict.text, repeated=verdict.outcome == "done")

    def call(self, call: ToolCall) -> Answer:
        if self._has_changed:
            self.pauses.withdraw(self.key)
        if settled := self.settled():
            return settled
        for _ in range(_MOST_TRIES):
            answer = self.pauses.conversation.call(call)
            if not answer.verdict.waits_for_a_person or not self._must_ask_again(answer):
                break
        if self._edit:
            self._withdraw_own()
        if self.question is None:
            self.pauses.end(self.key, answer)
        return answer

    async def acall(self, call: ToolCall, only_asks: bool = False) -> Answer:
        conversation = self.pauses.conversation
        if self._has_changed:
            await asyncio.to_thread(self.pauses.withdraw, self.key)
        if not only_asks and (settled := self.settled()):
            return settled
        for _ in range(_MOST_TRIES):
            answer = await (conversation.aask(call) if only_asks else conversation.acall(call))
            if not answer.verdict.waits_for_a_person or not await asyncio.to_thread(
                self._must_ask_again, answer
            ):
                break
        if self._edit:
            await asyncio.to_thread(self._withdraw_own)
        if self.question is None and not only_asks and answer.ending is None:
            await asyncio.to_thread(self.pauses.end, self.key, answer)
        return answer

    def _must_ask_again(self, held: Answer) -> bool:
        is_edit = bool(self._edit and self._pause())
        if self._was_for_the_user and not is_edit:
            held.text = ASK_BY_CALLING.format(n=held.n)
        if held.n is None or not (self.may_pause or is_edit):
            return False
        inside = tuple(each.proposal.key or "" for each in parents())
        turn = self.turn or repeats.response_in(inside[0] if inside else self.key)
        noted = self.pauses.note(NotePause(self.key, held.n, self.mark, turn, is_edit, inside))
        if noted == PAUSED:
            self.question = self.pauses.question(held.n)
        return noted == ASK_AGAIN
