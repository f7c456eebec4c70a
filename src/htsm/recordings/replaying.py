"""Judging recorded calls with the core's own steps, in a journal that is thrown away."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls.answers import CallAnswer, CallVerdict
from htsm.core.calls.printed import unprinted
from htsm.core.calls.storing import Storing, as_text, in_brief, parsed
from htsm.core.inputs import (
    MACHINE,
    Author,
    BeginCall,
    Configure,
    EndCall,
    Hear,
    Input,
    Reply,
    Request,
    SetPrincipal,
    Start,
)
from htsm.environment.definition import Environment
from htsm.errors import HtsmError, UsageError
from htsm.gate.json_values import arguments_as_json, read_arguments, result_as_json
from htsm.journal.replay import scratch, undone
from htsm.journal.transaction import WriteTransaction
from htsm.recordings.logs.conversation import RecordedCall
from htsm.recordings.timeline import Moment
from htsm.runtime import step
from htsm.tool_groups import GROUPS, group_of
from htsm.wire.message import Fields

Facts = Callable[[str, Fields], Fields]
_FLUSH_EVERY = 200
WAITS = {
    "approval": "It would wait for a person's approval.",
    "confirm": "The user would be asked to confirm it.",
}
"""In place of the gate's own words, which name a request that was never made."""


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


def replay(
    environment: Environment, moments: Iterable[Moment], now: float, apart: bool, facts: Facts = lambda *_: {}
) -> Iterator[Judged]:
    """The verdict of each call. `now` is for the moments that have no time.

    With `apart`, each conversation starts from nothing, so its moments must come together. `facts` adds to a call's
    context what a coding agent's hook would.
    """
    # Each call did run, whatever its verdict.
    config = environment.config
    # Such rules are for a hook, which passes a tool that has no entry.
    unlisted = "pass" if GROUPS.keys() & environment.tools else config.tools.unlisted
    tools = replace(config.tools, mode="observe", unlisted=unlisted)
    environment = replace(environment, config=replace(config, tools=tools))
    with scratch() as journal:
        configure = Configure(environment.id or "MACHINE#replay", environment)
        step.run(journal, Request(MACHINE, configure), now, os.urandom)
        for _, world in itertools.groupby(moments, lambda moment: apart and moment.party.family):
            with undone(journal):
                yield from _Replay(journal, facts).verdicts(world, now)


class _Replay:
    """Conversations that share a machine."""

    def __init__(self, journal: WriteTransaction, facts: Facts) -> None:
        self._journal, self._facts = journal, facts
        self._calls: dict[int, int] = {}
        """How many each conversation has made."""
        self._begun: set[tuple[int, str | None]] = set()

    def verdicts(self, moments: Iterable[Moment], now: float) -> Iterator[Judged]:
        for count, (self._party, recorded, at) in enumerate(moments, 1):
            self._now = at or now
            if (self._party.number, self._party.principal) not in self._begun:
                self._begin()
            if isinstance(recorded, RecordedCall):
                self._calls[self._party.number] += 1
                yield self._judge(self._calls[self._party.number], recorded)
            else:
                self._run(Hear(recorded.text))
            if count % _FLUSH_EVERY == 0:
                self._journal.flush()
                self._journal.refresh()

    def _begin(self) -> None:
        self._calls.setdefault(self._party.number, 0)
        self._begun.add((self._party.number, self._party.principal))
        if self._party.principal is not None:
            done = self._run(SetPrincipal(self._party.principal))
            if done.outcome.code == "principal":
                raise self._error(done)

    def _run(self, input: Input) -> step.StepResult:
        author = Author("model", "model", str(self._party.number))
        return step.run(self._journal, Request(author, input), self._now, os.urandom)

    def _error(self, done: step.StepResult) -> HtsmError:
        return HtsmError(f"In the conversation {self._party.id}: {done.outcome.text}", done.outcome.code)

    def _answer(self, input: BeginCall | EndCall) -> CallAnswer:
        done = self._run(input)
        if done.answer is None:
            raise self._error(done)
        return done.answer

    def _judge(self, number: int, call: RecordedCall) -> Judged:
        environment = self._journal.environment
        # Rules for the proxy name a tool as its server does.
        is_listed = environment.entry_for(call.tool) or not environment.entry_for(call.own_name)
        tool, result = call.tool if is_listed else call.own_name, result_as_json(call.result)
        try:
            args, unfit = arguments_as_json(read_arguments(unprinted(call.arguments))), None
        except UsageError as error:
            args, unfit = {}, str(error)
        facts = self._facts(tool, args)
        context = self._party.context | facts
        # A command that failed is no write in doubt.
        is_own = group_of(tool) in environment.tools
        reply = Reply("returned", "It was let run.") if is_own else Reply(call.ending, result)
        outer = () if self._party.outer is None else (str(self._party.outer),)
        begun = self._answer(
            BeginCall(tool, args, bad_arguments=unfit, looked_up=None, context=context, outer_threads=outer)
        )
        start = Start(
            self._now, begun.head, begun.call, begun.digest or f"{self._party.number}/{number}", begun.counted
        )
        ended = self._answer(EndCall(tool, args, reply, start, looked_up=None, context=context))
        verdict = begun.verdict if begun.note.would else ended.note.would or ended.verdict
        storing = Storing(environment, tool, args, parsed(result))
        verdict = replace(verdict, text=WAITS.get(verdict.code or "", verdict.text))
        text = storing.text(verdict.text) or as_text(storing.result(result, parsed(result)))
        return Judged(
            self._party.id, number, tool, replace(verdict, text=text), in_brief(tool, storing.arguments(args)),
            begun.note.would is not None or verdict.outcome == "refused", ended.verdict.outcome == "done",
        )  # fmt: skip
