"""Judging recorded calls with the core's own steps, in a journal that is thrown away."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls.answers import CallAnswer, CallVerdict
from htsm.core.calls.storing import Storing, as_text, in_brief, parsed
from htsm.core.inputs import (
    MACHINE,
    Author,
    BeginCall,
    Configure,
    EndCall,
    Input,
    Reply,
    Request,
    SetPrincipal,
    Start,
)
from htsm.environment.definition import Environment
from htsm.errors import HtsmError, UsageError
from htsm.gate.json_values import arguments_as_json, read_arguments
from htsm.journal.replay import scratch
from htsm.journal.transaction import WriteTransaction
from htsm.recordings.reading import Recorded, RecordedCall
from htsm.runtime import step


class Judged(Struct, frozen=True):
    """What the gate would have answered to one recorded call."""

    conversation: str | int
    call: int
    tool: str
    verdict: CallVerdict
    summary: str
    """The call as people write one."""
    was_stopped: bool
    """The gate would not have run it, or would have refused to show its result."""
    was_accepted: bool
    """The tool itself reported no error."""


def replay(environment: Environment, conversations: Iterable[Recorded], now: float) -> Iterator[list[Judged]]:
    """The verdicts of each conversation, which starts from nothing."""
    # Each call did run, whatever its verdict.
    config = environment.config
    environment = replace(environment, config=replace(config, tools=replace(config.tools, mode="observe")))
    with scratch() as journal:
        journal.db.execute("PRAGMA journal_mode = MEMORY")  # So that it can roll back.
        step.run(
            journal,
            Request(MACHINE, Configure(environment.id or "MACHINE#replay", environment)),
            now,
            os.urandom,
        )
        journal.flush()
        for conversation in conversations:
            journal.db.execute("BEGIN")
            journal.refresh()
            yield _Replay(journal, conversation, now).verdicts()
            journal.discard()
            journal.db.rollback()


class _Replay:
    def __init__(self, journal: WriteTransaction, conversation: Recorded, now: float) -> None:
        self._journal, self._conversation, self._now = journal, conversation, now
        self._author = Author("model", "model", str(conversation.id))

    def verdicts(self) -> list[Judged]:
        if self._conversation.principal is not None:
            self._run(SetPrincipal(self._conversation.principal))
        return [self._judge(number, call) for number, call in enumerate(self._conversation.calls, 1)]

    def _run(self, input: Input) -> step.StepResult:
        return step.run(self._journal, Request(self._author, input), self._now, os.urandom)

    def _answer(self, input: BeginCall | EndCall) -> CallAnswer:
        done = self._run(input)
        if done.answer is None:
            raise HtsmError(
                f"In the conversation {self._conversation.id}: {done.outcome.text}", done.outcome.code
            )
        return done.answer

    def _judge(self, number: int, call: RecordedCall) -> Judged:
        try:
            args, unfit = arguments_as_json(read_arguments(call.arguments)), None
        except UsageError as error:
            args, unfit = {}, str(error)
        begun = self._answer(BeginCall(call.tool, args, bad_arguments=unfit, looked_up=None))
        result = call.result if call.is_answered else "the recording has no result"
        reply = Reply("crashed" if not call.is_answered else "error" if call.is_error else "returned", result)
        start = Start(self._now, begun.head, begun.call, begun.digest or str(number))
        ended = self._answer(EndCall(call.tool, args, reply, start, looked_up=None))
        verdict = begun.verdict if begun.note.would else ended.note.would or ended.verdict
        storing = Storing(self._journal.environment, call.tool, args, parsed(result))
        if verdict.outcome == "held":
            verdict = replace(verdict, text="It would wait for a person's approval.")
        text = storing.text(verdict.text) or as_text(storing.result(result, parsed(result)))
        return Judged(
            self._conversation.id, number, call.tool, replace(verdict, text=text),
            in_brief(call.tool, storing.arguments(args)),
            begun.note.would is not None or verdict.outcome == "refused", ended.verdict.outcome == "done",
        )  # fmt: skip
