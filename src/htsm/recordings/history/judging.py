"""One stored call, decided again by the core's own steps. Nothing is stored here."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from htsm.core.calls import beginning, ending
from htsm.core.calls.answers import DONE, CallVerdict
from htsm.core.calls.declared import with_stored_defaults
from htsm.core.calls.knowledge import named
from htsm.core.calls.storing import is_stand_in, parsed
from htsm.core.draft import Draft
from htsm.core.facts import Fact, RegisterSet
from htsm.core.inputs import Author, BeginCall, EndCall, LookUps, Reply, Start
from htsm.core.outcome import Refusal
from htsm.core.records import Call, CallRequest
from htsm.core.registers import CALL_REQUESTS, Register
from htsm.core.view import View
from htsm.environment.definition import Environment
from htsm.recordings.history.stored import StoredCall
from htsm.wire.ids import kind_of

_NO_LIMIT = 10**9
_WHOLE_VALUE = re.compile(r"\b(args|context)\b(?!\.\??\w)")


class Decided(NamedTuple):
    verdict: CallVerdict | str
    """Or why there is none."""
    facts: list[Fact] = []


def _gaps(value: Any, name: str = "") -> Iterator[str]:
    """The names of the fields that were not stored whole, and of those that hold them."""
    inner = (
        value.items()
        if isinstance(value, dict)
        else ((name, each) for each in value)
        if isinstance(value, list)
        else ()
    )
    found = [gap for key, item in inner for gap in _gaps(item, key)]
    if found or is_stand_in(value):
        yield from (*found, name)


def _gap_that_matters(environment: Environment, call: StoredCall) -> str | None:
    gaps = [name for name in (*_gaps(call.args), *_gaps(call.context)) if name]
    if not gaps:
        return None
    tool = environment.entry_for(call.tool)
    texts = [*tool.expressions, *tool.ids, *tool.mentions] if tool else []
    texts += [text for _, limit in environment.limits_of(call.tool) for text in limit.expressions.values()]
    words = set(re.findall(r"\w+", " ".join(texts)))
    reads_all = is_stand_in(call.args) or _WHOLE_VALUE.search(" ".join(texts))
    return next((name for name in gaps if name in words or (texts and reads_all)), None)


class _WithRegisters:
    """A view in which some registers have other values."""

    def __init__(self, view: View, values: Mapping[str, object]) -> None:
        self._view, self._values = view, values

    def get(self, register: Register[Any]) -> Any:
        return self._values.get(register.key) or self._view.get(register)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view, name)


class Judge:
    """For one entry. `view` is the state before it."""

    def __init__(self, view: View, n: int, look_ups: tuple[LookUps, LookUps]) -> None:
        self._view, self._n = view, n
        self._looked_up, self._also_looked_up = look_ups

    def _draft(self, thread: str, at: float) -> Draft:
        draft = Draft(self._view, Author("model", "model", thread), at, os.urandom)
        # How many requests would have been waiting cannot be told.
        draft.entry, draft.config = self._n, replace(draft.config, hold_limit=_NO_LIMIT)
        return draft

    def _decide(self, thread: str, at: float, input: BeginCall | EndCall) -> Decided:
        looked_up = dict(self._looked_up)
        while True:
            draft, input = self._draft(thread, at), replace(input, looked_up=looked_up)
            try:
                beginning.begin(draft, input) if isinstance(input, BeginCall) else ending.end(draft, input)
            except Refusal as refusal:
                return Decided(refusal.outcome.text)
            answer = draft.answer
            if answer and answer.next in ("run", "answer"):
                is_allowed = answer.next == "run" or answer.verdict.code in (None, "tool_error")
                return Decided(DONE if is_allowed else answer.verdict, draft.facts)
            if not answer or answer.next != "fetch":
                return Decided("it would have waited for another call")
            for fetch in answer.fetches:
                if fetch.id in looked_up or fetch.id not in self._also_looked_up:
                    return Decided(
                        f"it needs a look-up of {named(kind_of(fetch.id), fetch.key)} that was not stored"
                    )
                looked_up[fetch.id] = self._also_looked_up[fetch.id]

    def _input(self, call: StoredCall) -> BeginCall:
        args = with_stored_defaults(self._view.environment, call.args, call.defaults)
        return BeginCall(call.tool, args, context=call.context, outer_threads=call.outer_threads)

    def beginning(self, call: StoredCall) -> Decided:
        if gap := _gap_that_matters(self._view.environment, call):
            return Decided(f"its rules read {gap}, which is secret or was too large to store")
        return self._decide(call.thread, call.at, self._input(call))

    def once_confirmed(self, call: StoredCall, asking: list[Fact]) -> Decided:
        """For a call that its user had confirmed. `asking` are the facts that would ask them."""
        answers = {
            fact.key: replace(msgspec.convert(fact.value, CallRequest), state="approved")
            for fact in asking
            if type(fact) is RegisterSet and fact.key in CALL_REQUESTS and fact.value
        }
        self._view = cast(View, _WithRegisters(self._view, answers))
        return self.beginning(call)

    def facts_if_it_runs(self, call: StoredCall) -> list[Fact]:
        """What is counted and marked for a call that did run, though the rules would have stopped it."""
        draft = self._draft(call.thread, call.at)
        draft.config = replace(draft.config, tools=replace(draft.config.tools, mode="observe"))
        beginning.begin(draft, replace(self._input(call), looked_up=None))
        return draft.facts

    def ending(self, call: Call, result: Any, at: float, is_write: bool) -> Decided:
        if isinstance(inside := parsed(result), str) and is_stand_in(inside):
            return Decided("its result was not stored whole")
        start = Start(call.at, self._n - 1, call.n if is_write else None, call.digest)
        input = EndCall(call.tool, call.args, Reply("returned", result), start, context=call.context)
        return self._decide(call.thread, at, input)
