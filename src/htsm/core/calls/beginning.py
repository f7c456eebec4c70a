"""From a call to its verdict."""

import contextlib
from collections.abc import Collection

from msgspec.structs import replace

from htsm.core.calls import arguments, echoes, fitting, grounding, outcomes, pauses, repeats
from htsm.core.calls.answers import (
    DONE,
    CallAnswer,
    CallNote,
    CallVerdict,
    MustFetch,
    MustQueue,
    MustValidate,
    Stop,
)
from htsm.core.calls.approvals import Request
from htsm.core.calls.declared import with_defaults
from htsm.core.calls.hiding import Sieve
from htsm.core.calls.history import History
from htsm.core.calls.judging import Judge
from htsm.core.calls.keys import subject_for, subjects_of
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.reruns import Rerun
from htsm.core.calls.storing import Storing, fingerprint, in_brief, is_stand_in
from htsm.core.draft import Draft
from htsm.core.facts import CallStored
from htsm.core.inputs import BeginCall, LookUps, Reply, SetPrincipal
from htsm.core.outcome import NOTHING, Outcome, Refusal
from htsm.core.records import MAY_BE_RUNNING, OUTCOME_UNKNOWN, Call
from htsm.core.registers import PRINCIPALS
from htsm.environment.checks.history import counting_of
from htsm.environment.tools import Tool
from htsm.text import brief
from htsm.wire.message import Fields

_RULES_DO_NOT_FIT = "the gate's rules do not fit {}, and a person has to correct them."
_UNLISTED = {"approve": Tool(approval=True), "pass": Tool(), "refuse": Tool()}
WITHHELD = "Done. Its result is not available in this conversation."


def rules_for(draft: Draft, name: str) -> Tool:
    return draft.environment.tools.get(name) or _UNLISTED[draft.config.tools.unlisted]


def look_ups(draft: Draft, looked_up: LookUps | None) -> LookUps | None:
    """A machine that enforces its rules never goes without look-ups."""
    return {} if looked_up is None and draft.config.tools.mode != "observe" else looked_up


def repeated(note: CallNote, first: Call) -> CallAnswer:
    """The recorded answer of a write that is done."""
    if first.answer == "whole":
        return CallAnswer("repeat", note, shown=Reply("returned", first.result, first.parts))
    text = (
        WITHHELD if first.answer == "withheld" else "Done: this call was made before, and was not made again."
    )
    return CallAnswer("repeat", note, CallVerdict("done", text=text))


def set_principal(draft: Draft, input: SetPrincipal) -> Outcome:
    thread = draft.author.thread
    earlier = draft.view.get(PRINCIPALS(thread))
    if earlier not in (None, input.principal):
        why = f"The thread {thread} is a conversation with {earlier}. Give {input.principal} a thread of their own."
        raise Refusal("principal", why)
    if earlier:
        return NOTHING
    draft.set_register(PRINCIPALS(thread), input.principal)
    return Outcome("done", f"The thread {thread} is a conversation with {input.principal}.")


def begin(draft: Draft, input: BeginCall) -> Outcome:
    mark = draft.mark()
    beginning = _Beginning(draft, input)
    try:
        outcome = beginning.decide()
        if outcome.verdict == "held" or not input.only_asks:
            return outcome
        draft.answer = CallAnswer("answer", beginning.note)
    except MustFetch as needed:
        draft.answer = CallAnswer("fetch", beginning.note, head=draft.view.head, fetches=needed.fetches)
    except MustValidate as needed:
        draft.answer = CallAnswer("validate", beginning.note, args=needed.shown)
    except MustQueue:
        draft.answer = CallAnswer("wait", beginning.note)
    draft.undo(mark)
    return NOTHING


class _Beginning:
    def __init__(self, draft: Draft, input: BeginCall) -> None:
        self._draft, self._input = draft, input
        self._tool = rules_for(draft, input.tool)
        self._observes = draft.config.tools.mode == "observe"
        self._knowledge = Knowledge(draft, look_ups(draft, input.looked_up))
        self._storing = Storing(draft.environment, input.tool, input.args)
        self._whole_args = arguments.respelt(self._knowledge, self._tool, input.args)
        self._args = self._storing.arguments(self._whole_args)
        self._digest = arguments.digest_of(input, self._tool)
        self._likeness = "" if self._tool.reads else self._likeness_of_write()
        self._key = None if input.key is None else repeats.register_of(draft.author.thread, input.key)
        self._named: list[grounding.Reference] = []
        self._subjects: tuple[str, ...] = ()
        self._consulted: tuple[str, ...] = ()
        self._approval: tuple[int, float, str] | None = None
        self._rerun = Rerun(draft, input, self._tool, self._storing, self._digest, self._likeness)
        self.note = CallNote(input.tool, self._args)

    def _likeness_of_write(self) -> str:
        if self._input.before is None:
            return arguments.likeness_of(self._input, self._whole_args, self._args)
        meant = arguments.respelt(self._knowledge, self._tool, self._input.before.meant)
        return arguments.likeness_of(self._input, meant, self._storing.arguments(meant))

    def decide(self) -> Outcome:
        draft, mark = self._draft, self._draft.mark()
        if self._input.only_grounds:
            return self._ground()
        thread, key = draft.author.thread, self._input.key
        keyed = draft.view.get(self._key) if self._key else None
        first = repeats.write_of(draft.view, thread, key) if key is not None else None
        first = first if first and (first.digest == self._digest or repeats.response_in(key or "")) else None
        unsure = repeats.perhaps_the_same(draft.view, thread, key) if key and not first else None
        earlier = first or (unsure if unsure and unsure.digest == self._digest else None)
        try:
            if earlier and not self._observes and (answer := self._repeat(earlier, earlier is first)):
                return answer
            self._judge()
            would = None
        except Stop as stop:
            if not self._observes or not self._input.can_run:
                # A key that is used for the same write again must go on standing for it, however that ends.
                self._use_key(self._rerun.answered_for or (keyed if first else None), keyed)
                return self._stop(stop.verdict)
            draft.undo(mark)
            would = stop.verdict
        self._use_key(None if self._tool.reads else draft.entry, keyed)
        if key and repeats.response_in(key) and not self._tool.reads:
            draft.set_register(repeats.register_of(thread, repeats.in_any_response(key)), draft.entry)
        return self._let_through(would)

    def _ground(self) -> Outcome:
        knowledge, named = self._knowledge, []
        with contextlib.suppress(Stop):
            named = grounding.references(knowledge, self._tool, self._input.args)
        guarded = [each for each in named if knowledge.type_of(each.kind).read]
        try:
            grounding.ground(knowledge, self._input.tool, self._tool, guarded)
            knowledge.require_fetches()
        except Stop as stop:
            return self._stop(stop.verdict)
        self._draft.answer = CallAnswer("answer", self.note)
        return NOTHING

    def _use_key(self, call: int | None, earlier: int | None) -> None:
        """A key stands for its latest use, and only for a write."""
        if self._key and call != earlier:
            self._draft.set_register(self._key, call)

    def _repeat(self, first: Call, is_sure: bool) -> Outcome | None:
        """The recorded answer of the write that was the key's latest use, if it is known to have run."""
        self._rerun.tell_again(first)
        is_edited, is_awaited = first.digest != self._digest, self._is_awaited(first)
        if first.state in ("running", "deferred") and not is_awaited:
            self._queue()
        if first.state != "done" and not is_awaited:
            if is_edited:
                raise Stop(repeats.made_before(first))
            return None
        if is_edited or not is_sure:
            self._draft.answer = CallAnswer("repeat", self.note, repeats.made_before(first))
        elif is_awaited:
            self._draft.answer = CallAnswer("repeat", self.note, repeats.deferred_again(first.tool))
        else:
            self._draft.answer = repeated(self.note, first)
        return Outcome(
            "done", f"{self._summary} repeats entry {first.n}, and did not run again.", "duplicate"
        )

    def _is_awaited(self, write: Call) -> bool:
        """Whether this thread has deferred the write. Its result cannot come while the thread's run waits for it."""
        is_own = write.thread == self._draft.author.thread
        return is_own and write.state == "deferred" and self._draft.now < (write.deadline or 0)

    @property
    def _summary(self) -> str:
        return in_brief(self._input.tool, self._args)

    def _judge(self) -> None:
        """Raises Stop unless the call may run. The values that a request has shown serve only for that request."""
        draft, input = self._draft, self._input
        self._require_usable_tool()
        self._require_fitting_rules()
        request = Request(draft, pauses.request_digest(draft, input.key, self._digest))
        self._rerun.tell_if_settled()
        values, asked = input.before.values if input.before else None, request.n or 0
        if values == "first" and request.shown_args not in (None, self._args):
            raise MustValidate(request.shown_args)
        try:
            self._judge_with(request)
        except Stop as stop:
            has_ended = stop.verdict.code in ("rule", "unknown", "approval") and stop.verdict.n != asked
            if values == "shown" and has_ended and not self._rerun.has_first_values:
                raise MustValidate(None) from None
            raise
        if values == "shown" and self._approval is None and not self._rerun.has_first_values:
            raise MustValidate(None)

    def _judge_with(self, request: Request) -> None:
        draft, input, tool, knowledge = self._draft, self._input, self._tool, self._knowledge
        written = grounding.references(knowledge, tool, input.args)
        by_default = [each for each in self._default_references() if each not in written]
        self._named = [*written, *by_default]
        # The tool's author chose a default, so it need not have been seen. It may still be another's object.
        to_check = [*written, *(each for each in by_default if knowledge.type_of(each.kind).read)]
        if not tool.reads:
            subjects = (subject_for(kind, knowledge.key_of(kind, key)) for kind, key, _ in self._named)
            # A write that names no object is told apart from others by its arguments.
            self._subjects = tuple(dict.fromkeys(list(subjects) or (self._digest, self._likeness)))
        self._require_rules_that_can_bind()
        if input.bad_arguments:
            raise self._misfit(input.bad_arguments, to_check)
        doubtful = draft.view.doubtful_writes(self._subjects)
        self._rerun.keep_values(doubtful, self._args)
        if input.has_waited:  # `busy` must not tell that a hidden object exists.
            grounding.ground(knowledge, input.tool, tool, to_check)
        self._wait_for(draft.view.locking_writes(self._subjects), doubtful)
        request.refuse_if_denied()
        grounding.ground(knowledge, input.tool, tool, to_check)
        self._refuse_if_in_doubt(doubtful)

        keys = [knowledge.key_of(kind, key) for kind, key, _ in self._named]
        history = History(knowledge, input.tool, keys, self._digest if self._rerun.is_safe else None)
        judge = Judge(knowledge, tool, self._whole_args, history)
        broken, needs_approval, stands_in_the_way = self._by_the_rules(judge)
        if not tool.reads:
            # A cap must count the call that it lets through, even if the call does not name that object.
            counting = history.counting | judge.subjects(
                counting_of(draft.environment, input.tool).counted_under
            )
            uncounted = sorted(counting.difference(self._subjects))
            self._subjects += tuple(uncounted)
            self._consulted = tuple(sorted(judge.consulted.difference(self._subjects)))
            self._wait_for(draft.view.locking_writes([*uncounted, *self._consulted]))
        knowledge.require_fetches()
        if unavailable := [each for each in self._named if knowledge.fetch_failed(each.id)]:
            raise grounding.unknown_ids(knowledge, unavailable)
        if stands_in_the_way:
            raise self._doubt(stands_in_the_way, f"{self._summary} would pass its rules only without it")
        if broken:
            request.close("the call now breaks a rule")
            raise broken
        if needs_approval or self._rerun.why_to_ask:
            self._require_approval(request, judge)
        request.close("the call ran without needing it")

    def _misfit(self, why: str, named: list[grounding.Reference]) -> Stop:
        """A validator may look an object up and tell of it, so its words are judged as a tool's are."""
        knowledge, name = self._knowledge, self._input.tool
        grounding.ground(
            knowledge, name, self._tool, [each for each in named if knowledge.type_of(each.kind).read]
        )
        sieve = Sieve(Knowledge(self._draft, None), name, Tool(), self._input.args, [])
        is_shown = sieve.shown(Reply("error", why), why, False).why is None
        return grounding.bad_arguments(why if is_shown else f"its arguments do not fit {name}")

    def _default_references(self) -> list[grounding.Reference]:
        args = self._input.args
        try:
            filled = with_defaults(args, self._input.schema) if self._tool.ids else args
            return [] if filled is args else grounding.references(self._knowledge, self._tool, filled)
        except Stop:
            return []

    def _require_usable_tool(self) -> None:
        draft, input = self._draft, self._input
        if not input.can_run:
            raise grounding.bad_arguments(input.bad_arguments or "it cannot be run")
        if input.tool not in draft.environment.tools and draft.config.tools.unlisted == "refuse":
            raise Stop(
                CallVerdict("refused", "unlisted", f"Not run: {brief(input.tool, 80)} may not be used here.")
            )

    def _require_fitting_rules(self) -> None:
        name = self._input.tool
        if mismatch := fitting.mismatch(self._tool, self._input.schema, name):
            raise grounding.bad_arguments(f"{_RULES_DO_NOT_FIT.format(name)} {mismatch}")

    def _require_rules_that_can_bind(self) -> None:
        name = self._input.tool
        if dead := counting_of(self._draft.environment, name).dead_rule:
            rules = dead.path[3:4] if dead.path[2] == "rules" else ()
            text = f"Not run: {_RULES_DO_NOT_FIT.format(name)} `htsm check` says: {dead.text}."
            raise Stop(CallVerdict("refused", "rule", text, rules=tuple(map(str, rules))))

    def _by_the_rules(self, judge: Judge) -> tuple[Stop | None, bool, list[Call]]:
        """The refusal; whether approval is needed; and the unexplained writes without which the call would pass.

        A write that may not have happened counts against a call, and never for it.
        """
        if broken := judge.broken_rules():
            for without in judge.if_some_did_not_happen(lambda call: call.state == "unexplained"):
                if judge.broken_rules() is None:
                    return broken, False, without
            return broken, False, []
        needs_approval = judge.needs_approval()
        for without in judge.if_some_did_not_happen():
            if broken := judge.broken_rules():
                self._wait_for([call for call in without if call.state == "running"])
                return broken, False, []
            needs_approval = needs_approval or judge.needs_approval()
        return None, needs_approval, []

    def _require_approval(self, request: Request, judge: Judge) -> None:
        draft, input = self._draft, self._input
        if self._storing.is_cut(input.args):
            limit = f"{draft.config.tools.size_limit:,} bytes (config.tools.size_limit)"
            raise grounding.bad_arguments(
                f"it needs approval, and nobody can be shown arguments of over {limit}"
            )
        why = self._rerun.why_to_ask
        if input.tool not in draft.environment.tools:
            why = "this tool has no entry under `tools` in the environment file."
        elif judge.approval_erred:
            why = "its `approval` could not be worked out. Look there for a misspelt name."
        written = self._storing.arguments(input.before.written) if input.before else self._args
        worked_out = arguments.worked_out(self._args, written)
        request.require_approved(BeginCall(input.tool, self._args), judge.read, worked_out, why)
        self._approval = request.approval

    def _blocks(self, write: Call) -> bool:
        """Whether a write's unknown outcome stops this call, which names one of its objects."""
        return write.state in OUTCOME_UNKNOWN and not self._rerun.repeats(write)

    def _wait_for(self, writes: list[Call], doubtful: Collection[Call] = ()) -> None:
        """There is no point in waiting for a write that refuses this call, unless its result may soon change that."""
        hopeless = {
            write.n
            for write in filter(self._blocks, doubtful)
            if write.tool == self._input.tool or write.state == "cancelled"
        }
        ahead = [
            each
            for each in writes
            if each.state in MAY_BE_RUNNING
            and each.n not in hopeless
            and (each.n not in self._input.inside or each.digest == self._digest)
            and not (each.state == "cancelled" and self._rerun.repeats(each))
        ]
        if ahead and not self._observes:
            self._queue(is_in_vain=any(map(self._is_awaited, ahead)))

    def _queue(self, is_in_vain: bool = False) -> None:
        if not self._input.has_waited and not is_in_vain:
            raise MustQueue
        text = "Not run: another call on the same object has not ended. Try again later."
        raise Stop(CallVerdict("refused", "busy", text))

    def _refuse_if_in_doubt(self, writes: list[Call]) -> None:
        for write in filter(self._blocks, writes):
            raise self._outcome_unknown(write, write.pending)
        again = [
            write
            for write in writes
            if write.state == "unexplained"
            and (write.likeness == self._likeness or write.digest == self._digest)
        ]
        if again and not self._rerun.may_follow(again):
            raise self._doubt(again, "the same call has come again")

    def _doubt(self, writes: list[Call], why: str) -> Stop:
        """Unexplained errors matter now, so a person has to find out how they ended."""
        why = f"it ended in an error that does not say whether it happened, and {why}"
        numbers = [outcomes.move(self._draft, write, "doubt", why) for write in writes]
        return self._outcome_unknown(writes[0], numbers[0])

    def _outcome_unknown(self, write: Call, n: int | None) -> Stop:
        is_own, is_alike = write.thread == self._draft.author.thread, write.tool == self._input.tool
        is_alike = is_alike and set(self._subjects) <= set(subjects_of(write))
        what = f"{write.tool} like this one" if is_alike else f"{write.tool} that this call depends on"
        text = (
            f"Not run: an earlier {what} began, and nobody knows how it ended. "
            "Do not repeat it. A person has to check first."
        )
        return Stop(CallVerdict("failed", "outcome_unknown", text, n=n if is_own else None))

    def _stop(self, verdict: CallVerdict) -> Outcome:
        self._draft.answer = CallAnswer("answer", replace(self.note, rules=verdict.rules), verdict)
        text = f"{self._summary}: {self._storing.text(verdict.text)}"
        return Outcome(verdict.outcome, text, verdict.code, n=verdict.n)

    def _let_through(self, would: CallVerdict | None) -> Outcome:
        draft = self._draft
        stored = would and replace(would, text=self._storing.text(would.text))
        note = replace(self.note, rules=would.rules if would else (), would=stored)
        approved = f", as approved in request {self._approval[0]}" if self._approval else ""
        text = f"{self._summary} is let through{approved}."
        text += f" Enforced, it would be {stored.outcome}. {stored.text}" if stored else ""
        answer = CallAnswer("run", note, would or DONE, head=draft.view.head, args=self._for_the_tool())
        if self._tool.reads:
            draft.answer = answer
            return Outcome("done", text) if would or draft.facts else NOTHING
        draft.facts.append(CallStored(self._running()))
        # The arguments are in the fact.
        note = replace(note, args=None, call=draft.entry)
        draft.answer = replace(answer, note=note, call=draft.entry, head=draft.entry, digest=self._digest)
        return Outcome("done", text)

    def _for_the_tool(self) -> Fields | None:
        """Where a look-up has answered with another key, that is the object that was judged, so the tool gets it."""
        looked_up = self._input.looked_up or {}
        if self._observes or all(each.key is None for each in looked_up.values()):
            return None
        return self._whole_args

    def _running(self) -> Call:
        draft, input, n = self._draft, self._input, self._draft.entry
        fingerprints = {
            name: fingerprint(n, value)
            for name, value in self._whole_args.items()
            if type(value) in (str, int) and is_stand_in(self._args.get(name))
        }
        checked = {str(each.key) for each in self._named}
        return Call(
            n, draft.now, draft.author.thread, input.tool, self._args, "running",
            tuple(each.id for each in self._named) or (self._digest,), self._digest, input.runner,
            subjects=self._subjects or (self._digest,), consulted=self._consulted,
            deadline=None if input.lease is None else draft.now + input.lease,
            wrote=echoes.written_in(draft, self._storing.without_secrets(input.args), checked),
            fingerprints=fingerprints, approval=self._approval, likeness=self._likeness,
            is_repeatable=self._rerun.is_repeatable,
        )  # fmt: skip
