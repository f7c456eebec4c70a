"""Which call an answer to an interrupt belongs to.

LangGraph resumes by running the whole node again, and gives its interrupts their answers by order. The calls of a
`ToolNode` run side by side in one node, so that order means nothing. Here a node asks one question at a time. Before it
pauses, it puts a label in its list of answers, which is part of the checkpoint, so the next answer lands behind the
label. The label names the call, and holds the outputs of the calls that have ended, so that these do not run again.
"""

import asyncio
import itertools
import threading
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import set_config_context
from langgraph._internal._constants import (
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    PUSH,
    RESUME,
)
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from htsm.core.retry_keys import digest
from htsm.gate.pauses import mark_of
from htsm.integrations.langchain.checkpoints import aforget_unaddressed_answer, forget_unaddressed_answer
from htsm.integrations.langchain.history import Place
from htsm.integrations.langchain.resuming import would_begin_again

_LABEL = "htsm_question"
TOOL, SUBGRAPH = "tool", "subgraph"
"""Who asked, if it was not the gate. The gate's label has the number of its request."""


def _is_label(entry: Any) -> bool:
    return isinstance(entry, dict) and _LABEL in entry


def _with(config: RunnableConfig, changes: dict[str, Any]) -> RunnableConfig:
    return {**config, "configurable": config.get("configurable", {}) | changes}


def _raised_by_interrupt(
    config: RunnableConfig, scratchpad: Any, value: Any, schema: Any = None
) -> GraphInterrupt:
    """What `interrupt` raises when every answer on this scratchpad has been taken."""
    spent = replace(
        scratchpad, interrupt_counter=lambda: len(scratchpad.resume), get_null_resume=lambda _: None
    )
    with set_config_context(_with(config, {CONFIG_KEY_SCRATCHPAD: spent})) as context:
        try:
            context.run(lambda: interrupt(value, response_schema=schema))
        except GraphInterrupt as raised:
            return raised
    raise AssertionError("LangGraph answered an interrupt that has no answer.")


class Questions:
    """The questions and answers of one attempt at a node. A retry loses all that the attempt before it wrote."""

    _by_run: "WeakKeyDictionary[Any, Questions]" = WeakKeyDictionary()
    _finding = threading.Lock()

    def __init__(self, scratchpad: Any, earlier: "Questions | None" = None) -> None:
        """`earlier` is the attempt that failed. It may have taken the answer, which can be taken only once."""
        self.lock = threading.Lock()
        self._counter = scratchpad.interrupt_counter if scratchpad else None
        """LangGraph makes a new one for each attempt."""
        self.entries: list[Any] = list(
            max(earlier.entries if earlier else [], scratchpad.resume if scratchpad else [], key=len)
        )
        self.ended: dict[str, Any] = {}
        self.attempts = Counter[str]()
        self.first_at: dict[int, str] = {}
        """The first call that has had each position. A node may run a `ToolNode` more than once."""
        self.raised: GraphInterrupt | None = None
        self._busy: set[asyncio.Event] = set()
        if self.entries and _is_label(self.entries[-1]) and self.entries[-1][_LABEL] != SUBGRAPH:
            answer = scratchpad.get_null_resume(True)
            self.entries += [] if answer is None else [answer]
        for label, answers in self.asked():
            self.ended |= label["ended"]
            # Other middleware may interrupt after the gate, and must not be given these entries.
            for _ in [label, *answers]:
                scratchpad.interrupt_counter()

    @classmethod
    def of(cls, config: RunnableConfig) -> "Questions":
        scratchpad = config.get("configurable", {}).get(CONFIG_KEY_SCRATCHPAD)
        if scratchpad is None:
            return cls(None)
        with cls._finding:
            # A scratchpad cannot be a weak key. This function of its own lives just as long.
            latest = cls._by_run.get(scratchpad.get_null_resume)
            if latest is None or latest._counter is not scratchpad.interrupt_counter:
                cls._by_run[scratchpad.get_null_resume] = cls(scratchpad, latest)
            return cls._by_run[scratchpad.get_null_resume]

    def asked(self) -> Iterator[tuple[dict[str, Any], list[Any]]]:
        """Each label, with its answer or with none."""
        for index, label in enumerate(self.entries):
            if _is_label(label):
                following = self.entries[index + 1 : index + 2] if label[_LABEL] != SUBGRAPH else []
                yield label, [entry for entry in following if not _is_label(entry)]

    @contextmanager
    def attend(self, request: ToolCallRequest) -> Iterator["Seat"]:
        seat = Seat(self, request)
        try:
            yield seat
        except GraphInterrupt:
            if seat.has_asked:
                forget_unaddressed_answer(request.runtime.config.get("configurable", {}))
            raise

    @asynccontextmanager
    async def attend_async(self, request: ToolCallRequest) -> AsyncIterator["Seat"]:
        """An async node ends at its first interrupt, which would cut off a write that runs beside it."""
        done = asyncio.Event()
        self._busy.add(done)
        seat = Seat(self, request)
        try:
            yield seat
        except GraphInterrupt:
            if seat.has_asked:
                await aforget_unaddressed_answer(request.runtime.config.get("configurable", {}))
            done.set()
            while waiting := [other for other in self._busy if not other.is_set()]:
                await waiting[0].wait()
            raise
        finally:
            done.set()


class Seat:
    """One call's share of its node's questions."""

    def __init__(self, questions: Questions, request: ToolCallRequest) -> None:
        self.has_asked = False
        """It has put the node's question."""
        self._questions, self._call, self.place = questions, request.tool_call, Place(request)
        self._config = request.runtime.config
        self._settings = self._config.get("configurable", {})
        self._scratchpad: Any = self._settings.get(CONFIG_KEY_SCRATCHPAD)
        self._name = self._attempt = ""
        self._own: list[tuple[dict[str, Any], list[Any]]] = []

    def take(self, thread: str) -> None:
        """Name the call, since its id does not. A thread has one principal, so it stands for both.

        Each attempt at a call has its own output, so one that is found can only have come from a checkpoint.
        """
        call, questions = self._call, self._questions
        self._name = mark_of(
            call["name"], call["args"], digest((thread, self.place.key, self.place.position))
        )
        self._own = [each for each in questions.asked() if each[0]["call"] == self._name]
        with questions.lock:
            questions.attempts[self._name] += 1
            self._attempt = f"{self._name} {questions.attempts[self._name]}"

    @property
    def can_pause(self) -> bool:
        return self._scratchpad is not None

    @property
    def would_begin_again(self) -> bool:
        return would_begin_again(self._settings, self._call["id"])

    @property
    def occasion(self) -> str:
        """Where in the run the call is. By the messages, that is the same in every fork of a checkpoint."""
        if self.place.response:
            return str(len(self.place.earlier_results))
        return str(self._settings.get("checkpoint_ns", ""))

    @property
    def earlier_output(self) -> Any:
        """What the call gave before the node paused, or None."""
        return self._questions.ended.get(self._attempt)

    def keep(self, output: Any) -> Any:
        self._questions.ended[self._attempt] = output
        return output

    def decisions(self) -> list[tuple[int, Any]]:
        """The answers to the gate's questions about this call, each with the number of the request that was shown."""
        return [
            (label[_LABEL], answer)
            for label, answers in self._own
            for answer in answers
            if isinstance(label[_LABEL], int)
        ]

    @property
    def run_has_answers(self) -> bool:
        """Whether the run was resumed with any answer, for this call or not."""
        is_unaddressed = self.can_pause and self._scratchpad.get_null_resume(False) is not None
        return is_unaddressed or bool(self._settings.get(CONFIG_KEY_RESUME_MAP))

    def _tools_scratchpad(self) -> Any:
        last = self._questions.entries[-1:]
        is_awaited = any(
            label is entry and label[_LABEL] == SUBGRAPH for label, _ in self._own for entry in last
        )
        asked_directly: list[bool] = []
        counter = itertools.count()

        def next_interrupt() -> int:
            asked_directly.append(True)
            return next(counter)

        def unaddressed_answer(consume: bool = False) -> Any:
            """It is for the subgraph whose question was shown, and never for the tool's own `interrupt`."""
            is_direct = bool(asked_directly)
            asked_directly.clear()
            return self._scratchpad.get_null_resume(consume) if is_awaited and not is_direct else None

        return replace(
            self._scratchpad,
            resume=[answer for label, answers in self._own for answer in answers if label[_LABEL] == TOOL],
            interrupt_counter=next_interrupt,
            get_null_resume=unaddressed_answer,
            subgraph_counter=itertools.count(self._range() * 1000).__next__,
        )

    def _range(self) -> int:
        """Subgraphs find their checkpoints by order too, so each call of a node gets a range of its own."""
        is_alone = self._config.get("metadata", {}).get("langgraph_path", [""])[0] == PUSH
        position = 0 if is_alone else self.place.position
        is_first = self._questions.first_at.setdefault(position, self._name) == self._name
        return position if is_first else int.from_bytes(self._name.encode()[:12])

    def for_the_tool(self) -> dict[str, Any]:
        """The settings with which a tool's own interrupts get their own answers, and no others."""
        if not self.can_pause:
            return {}
        send = self._settings[CONFIG_KEY_SEND]
        return {
            CONFIG_KEY_SCRATCHPAD: self._tools_scratchpad(),
            CONFIG_KEY_SEND: lambda writes: send([write for write in writes if write[0] != RESUME]),
        }

    def ask(self, n: int, value: Any) -> GraphInterrupt:
        """What to raise, to ask a person about the gate's request."""
        return self._pause(n, value)

    def pass_on(self, raised: GraphInterrupt, settings: dict[str, Any]) -> GraphInterrupt:
        """What to raise for an interrupt of the tool, which was run with these settings."""
        if not self.can_pause:
            return raised
        own_id = _raised_by_interrupt(self._config, settings[CONFIG_KEY_SCRATCHPAD], None).args[0][0].id
        match raised.args[0]:
            case [question] if question.id == own_id:
                return self._pause(TOOL, question.value, question.response_schema)
        return self._pause(SUBGRAPH, raised)

    def _pause(self, asker: int | str, value: Any, schema: Any = None) -> GraphInterrupt:
        """Every call of the node raises the first question. The others are asked when the node runs again."""
        questions = self._questions
        with questions.lock:
            if questions.raised is None:
                self.has_asked = True
                # Answers that other middleware has taken in this run are on the scratchpad, and come first.
                known = max(questions.entries, self._scratchpad.resume, key=len)
                # An interrupt's id goes by the length of this list, and must last while its question is open.
                if (
                    known
                    and _is_label(last := known[-1])
                    and (last[_LABEL], last["call"]) == (asker, self._name)
                ):
                    known = known[:-1]
                entries = [*known, {_LABEL: asker, "call": self._name, "ended": questions.ended}]
                self._settings[CONFIG_KEY_SEND]([(RESUME, entries)])
                scratchpad = replace(self._scratchpad, resume=entries)
                questions.raised = (
                    value
                    if asker == SUBGRAPH
                    else _raised_by_interrupt(self._config, scratchpad, value, schema)
                )
            return questions.raised
