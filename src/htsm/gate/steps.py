"""One call, from the model's arguments to its answer, by the protocol's steps.

This is written once, as a generator that yields whatever can block. `driving` carries those out with or without
asyncio, and sends back each one's value or throws its exception in.
"""

import asyncio
import contextlib
import inspect
import logging
import sys
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn

from msgspec.structs import replace

from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.storing import Storing, as_text, written_out
from htsm.core.inputs import Reply, Unvalidated
from htsm.errors import HtsmError, JournalError, UsageError
from htsm.gate import keys, nesting, pinning, validated
from htsm.gate.answers import Answer, edit_notice
from htsm.gate.exceptions import chain_of, has_cancelled_something, reply_for
from htsm.gate.json_values import arguments_as_json, read_arguments, reply_of
from htsm.gate.link import Lease, Link
from htsm.gate.operations import ShowRequest
from htsm.gate.protocol import Found, LookUp, Parent, Proposal, Step
from htsm.gate.threads import Late, Watch
from htsm.gate.toolbox import Fitted, Signature, ToolCall
from htsm.text import brief, storable

_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.1
_log = logging.getLogger("htsm")


class Consult(NamedTuple):
    """Call a function that waits for the journal. It is not to be cancelled."""

    function: Callable[[], Any]


class Run(NamedTuple):
    """Call a tool, and await what it returns if that is awaitable."""

    tool: Callable[[], Any]
    watch: Watch
    parent: Parent | None = None


class Pause(NamedTuple):
    seconds: float


Steps = Generator[Consult | Run | Pause, Any, Answer]


class _Ran(NamedTuple):
    reply: Reply
    value: Any = None
    error: BaseException | None = None


class CallSteps:
    def __init__(self, link: Link, thread: str, call: ToolCall, context: dict[str, Any]) -> None:
        self._link, self._call, self._toolbox, self._context = link, call, call.toolbox, context
        self._edit: dict[str, Any] = {}
        """The operator's own values."""
        self._edit_of = ""
        self._being_handled = sys.exception()
        """The caller may be inside an `except` of its own, which has nothing to do with the tool."""
        self._arguments: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        self._shown_args: dict[str, Any] | None = None
        self._values_are: Literal["first", "shown", "afresh"] = "first"
        self._parents = nesting.parents()
        self._propose(thread)

    def _propose(self, thread: str) -> None:
        self.proposal = replace(
            self._proposal(thread),
            only_grounds=self._call.only_grounds,
            context=self._context,
            edit_of=self._edit_of,
        )
        self._protocol = self._link.protocol(self.proposal, self._parents)

    def _proposal(self, thread: str) -> Proposal:
        call, key = self._call, storable(self._call.key) if self._call.key else None
        args: dict[str, Any] = {}
        try:
            self._values = self._arguments = read_arguments(call.arguments) | self._edit
            args = arguments_as_json(self._arguments)
            signature = self._toolbox.signature(call.tool)
        except UsageError as error:
            # A name that no tool has can be anything that a model writes.
            return Proposal(thread, storable(brief(call.tool)), args, key, None, storable(str(error)), False)
        try:
            checked, self._values, has_other_state = self._fit(signature, self._arguments, self._shown_args)
            judged = validated.judged(args, checked, signature.schema)
        except Exception as error:  # A validator is the user's own code.
            raised = brief(f"checking its arguments raised {type(error).__name__}: {error}", 300)
            why = storable(str(error) if isinstance(error, UsageError) else raised)
            can_run = self._toolbox.can_try(call.tool, self._arguments)
            return Proposal(thread, call.tool, args, key, signature.schema, why, can_run)
        meant = validated.meant(self._arguments, args, judged)
        has_other_state = has_other_state or pinning.holds_other_state(self._values)
        is_plain = args == judged == meant and not has_other_state
        before = None if is_plain else Unvalidated(args, meant, self._values_are, has_other_state)
        return Proposal(thread, call.tool, judged, key, signature.schema, before=before)

    def _fit(self, signature: Signature, arguments: dict[str, Any], shown: dict[str, Any] | None) -> Fitted:
        try:
            return signature.fit(arguments, shown)
        except UsageError:
            declared = keys.with_declared_keys(
                self._link.environment, self._call.tool, signature.schema, arguments
            )
            if declared == arguments:
                raise
        return signature.fit(declared, shown)

    def whole(self, only_asks: bool = False) -> Steps:
        answer = yield from self._answered(only_asks)
        if self._edit_of:
            args = Storing(self._link.environment, self._call.tool, self.proposal.args).arguments(
                self.proposal.args
            )
            answer.notice = edit_notice(written_out(self._call.tool, args))
            answer.text = f"{answer.text}\n{answer.notice}"
        return answer

    def _answered(self, only_asks: bool) -> Steps:
        give_up, pause = time.monotonic() + self._call.wait, _FIRST_PAUSE
        ticket, found = "", list[Found]()
        while True:
            # Nothing waits while it has a lease, or it could keep alive the very write that it waits for.
            with contextlib.ExitStack() as holding:
                lease = holding.enter_context(self._protocol.lease())
                step: Step = yield Consult(
                    partial(self._protocol.begin, lease.runner, ticket, found, only_asks)
                )
                lease.is_settled = not step.is_write
                if step.next == "run":
                    return (yield from self._run(step, lease, holding))
            ticket, found = step.ticket, []
            is_asked_here = step.verdict.code == "confirm" and self._call.can_confirm
            n = (
                step.verdict.n
                if step.verdict.waits_for_a_person and self._call.wait and not is_asked_here
                else None
            )
            if step.next == "look_up":
                found = yield from self._look_up(step)
            elif step.next == "validate":
                self._shown_args, self._values_are = step.args, "afresh" if step.args is None else "shown"
                self._propose(self.proposal.thread)
            elif step.next == "edit":
                self._edit, self._edit_of = step.args or {}, step.edit_of
                self._shown_args, self._values_are = None, "first"
                self._propose(self.proposal.thread)
            elif step.next == "wait":
                yield Pause(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            elif n is None or not (yield from self._is_decided(n, give_up)):
                return self._answer(step, None)

    def deferred_result(self, ticket: str, value: Any) -> Steps:
        """`value` is an exception if the call failed."""
        is_error = isinstance(value, BaseException)
        ran = (
            _Ran(self._raised(value), None, value) if is_error else _Ran(self._toolbox.returned(value), value)
        )
        step = yield Consult(partial(self._protocol.finish, ticket, ran.reply))
        return self._answer((yield from self._shown(step, ran.reply)), ran)

    def _is_decided(self, n: int, give_up: float) -> Generator[Any, Any, bool]:
        """Wait for a request to leave /pending, and say whether it has."""

        def is_pending() -> bool:
            return self._link.perform(ShowRequest(self.proposal.thread, n)) is not None

        if self._call.on_held:
            self._call.on_held(n)
        while (left := give_up - time.monotonic()) > 0:
            yield Pause(min(left, _LONGEST_PAUSE))
            if not (yield Consult(is_pending)):
                return True
        return False

    def _look_up(self, step: Step) -> Generator[Any, Any, list[Found]]:
        found = []
        for look_up in step.look_ups:
            found.append((yield from self._look_up_one(look_up)))
        return found

    def _look_up_one(self, look_up: LookUp) -> Generator[Any, Any, Found]:
        name, key = look_up.tool, look_up.key
        try:
            signature = self._toolbox.signature(name)
            arguments = keys.look_up_arguments(name, signature.schema, key)
        except UsageError as error:
            _log.warning(
                "%s cannot look %r up: %s. Give this gate a tool of that name that needs only the key.",
                name,
                key,
                error,
            )
            return Found({"key": key}, Reply("not_begun", str(error)))
        try:
            args, values, _ = signature.fit(arguments)
        except UsageError as error:
            return Found(arguments, Reply("rejected", str(error)))  # No object has such a key.
        ran = yield from self._ran(name, partial(self._toolbox.look_up_runner, name, values), Watch())
        _raise_if_interruption(ran.error)
        return Found(
            {name: value for name, value in args.items() if str(value) == str(key)} or args, ran.reply
        )

    def _raised(self, error: BaseException) -> Reply:
        for each in chain_of(error):
            each.__suppress_context__ |= (
                each.__context__ is not None and each.__context__ is self._being_handled
            )
        return self._toolbox.raised(error) or reply_for(error, self._toolbox.rejections)

    def _ran(
        self, name: str, runner: Callable[[], Callable[[], Any]], watch: Watch, parent: Parent | None = None
    ) -> Generator[Any, Any, _Ran]:
        try:
            tool = runner()
        except UsageError as error:
            return _Ran(Reply("not_begun", str(error)), None, error)
        try:
            value = yield Run(tool, watch, parent)
            if isinstance(value, Future):  # The tool has not ended until this has.
                value = yield Run(value.result, watch)
            if isinstance(value, Iterator):  # Its rows have to be judged before anyone gets them.
                value = yield Run(partial(list, value), watch, parent)
            return _Ran(self._toolbox.returned(value), value)
        except GeneratorExit:
            raise
        except BaseException as error:
            reply = self._raised(error)
            if reply.ending == "crashed" and isinstance(error, Exception):
                has_secrets = (entry := self._link.environment.entry_for(name)) and entry.secret
                _log.warning("The tool %s raised %s.", name, type(error).__name__, exc_info=not has_secrets)
            return _Ran(reply, None, error)

    def _runner(self, args: dict[str, Any] | None) -> Callable[[], Any]:
        """`args` are the arguments as they were judged, if a key in them has been respelt."""
        name, values = self._call.tool, self._values
        if args is not None:
            signature, wanted = self._toolbox.signature(name), keys.in_the_types_of(self.proposal.args, args)
            checked, values, _ = self._fit(signature, self._arguments, wanted)
            if validated.judged(arguments_as_json(self._arguments), checked, signature.schema) != wanted:
                raise UsageError(
                    "an ID is not spelt as its look-up spells it. Read the object, and use its own ID"
                )
        return self._toolbox.runner(name, values)

    def _run(self, begun: Step, lease: Lease, holding: contextlib.ExitStack) -> Steps:
        watch, name = Watch(), self._call.tool
        runner = partial(self._runner, begun.args) if lease.is_held or not begun.is_write else _lease_lost
        ran = yield from self._ran(name, runner, watch, Parent(self.proposal, begun.ticket))
        if watch.close() and begun.is_write:
            end = partial(self._give_up, begun.ticket, as_text(ran.reply.result), watch, lease, holding)
        elif begun.is_write and ran.reply.ending == "crashed" and has_cancelled_something(ran.error):
            end = partial(self._cancel, begun.ticket, isinstance(ran.error, asyncio.CancelledError))
        else:
            if begun.is_write and self._call.caller and self._call.caller.has_given_up():
                yield Consult(partial(self._note_lost, begun.ticket))
            end = partial(self._protocol.finish, begun.ticket, ran.reply)
        try:
            step: Step = yield Consult(end)
        except JournalError as error:
            if not begun.is_write:
                raise
            _raise_if_interruption(ran.error)
            text = f"{name} ran, but how it ended could not be stored. Do not repeat it. {error}"
            return Answer(CallVerdict("failed", "outcome_unknown", text), text, error=error)
        lease.is_settled = True
        _raise_if_interruption(ran.error)
        answer = self._answer((yield from self._shown(step, ran.reply)), ran)
        answer.would = begun.would or answer.would
        if begun.is_write and answer.ok:
            answer.note_lost = partial(self._note_lost, begun.ticket)
        return answer

    def _shown(self, step: Step, reply: Reply) -> Generator[Any, Any, Step]:
        while step.next == "look_up":
            found = yield from self._look_up(step)
            step = yield Consult(partial(self._protocol.finish, step.ticket, reply, found))
        return step

    def _give_up(
        self, ticket: str, why: str, watch: Watch, lease: Lease, holding: contextlib.ExitStack
    ) -> Step:
        """The lease passes to the tool's thread, which finishes the call when it ends."""
        kept = holding.pop_all()

        def finish(late: Late) -> None:
            with kept:
                lease.is_settled = self._finish_late(ticket, late)

        try:
            return self._protocol.give_up(ticket, f"its caller gave up ({brief(why, 200)})")
        finally:
            watch.when_ended(finish)

    def _note_lost(self, ticket: str) -> None:
        try:
            self._protocol.give_up(ticket, "its answer was lost")
        except HtsmError as error:
            _log.warning("That the answer of %s was lost could not be stored: %s", self._call.tool, error)

    def _cancel(self, ticket: str, is_by_caller: bool) -> Step:
        try:
            return self._protocol.give_up(
                ticket, "it was cancelled" if is_by_caller else "it timed out", is_cancelled=True
            )
        finally:
            self._toolbox.on_late_value(lambda value: self._finish_late(ticket, Late(value, None, True)))

    def _finish_late(self, ticket: str, late: Late) -> bool:
        """Whether that could be stored."""
        try:
            self._protocol.finish(ticket, self._late_reply(late))
        except HtsmError as error:
            _log.warning("The late result of %s could not be stored: %s", self._call.tool, error)
            return False
        return True

    def _late_reply(self, late: Late) -> Reply:
        if late.error is not None:
            return self._raised(late.error)
        if inspect.isawaitable(late.value):
            return Reply("crashed", "it was cancelled part of the way")
        return self._toolbox.returned(late.value) if late.is_runner else reply_of(late.value)

    def _answer(self, step: Step, ran: _Ran | None) -> Answer:
        verdict = step.verdict
        answer = Answer(verdict, verdict.text, repeated=step.next == "repeat", would=step.would)
        if answer.repeated or ran is None:
            if step.shown:
                answer.has_value, answer.value, answer.parts = True, step.shown.result, step.shown.parts
                answer.text = as_text(step.shown.result)
            return answer
        answer.error, answer.ending = ran.error, ran.reply.ending
        observes = bool(verdict.text or ran.error) and self._link.environment.config.tools.mode == "observe"
        if verdict.text and not observes:
            if step.shown and answer.ok:
                answer.error, answer.empty_page = None, step.shown.result
            return answer
        words = as_text((step.shown or ran.reply).result)
        if ran.error is None:
            answer.has_value, answer.text = True, words
            answer.value = self._toolbox.without_rows(ran.value, step.shown) if step.shown else ran.value
        else:
            answer.text = verdict.text or f"{self._call.tool} failed: {words}"
            answer.may_raise = observes or step.result != "unexplained"
        return answer


def _lease_lost() -> NoReturn:
    raise UsageError("this replica was silent for too long, so the tool was not started. Call it again")


def _raise_if_interruption(raised: BaseException | None) -> None:
    """Ctrl-C and cancellation go on to the caller."""
    if raised is not None and not isinstance(raised, Exception):
        raise raised
