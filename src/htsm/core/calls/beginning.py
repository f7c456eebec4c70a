"""From a call to its verdict."""

import contextlib

from msgspec.structs import replace

from htsm.core.calls import (
    arguments,
    echoes,
    edits,
    grounding,
    open_reads,
    pauses,
    repeats,
    standing,
    unlisted_keys,
    usable,
)
from htsm.core.calls.accounting import Accounts, is_asked_of
from htsm.core.calls.answers import (
    DONE,
    CallAnswer,
    CallNote,
    CallVerdict,
    MustEdit,
    MustFetch,
    MustQueue,
    MustValidate,
    Stop,
)
from htsm.core.calls.approvals import Request
from htsm.core.calls.asking import Asking
from htsm.core.calls.declared import defaults_for_rules, with_defaults, without_defaults
from htsm.core.calls.hiding import Sieve
from htsm.core.calls.history import History
from htsm.core.calls.judging import Judge
from htsm.core.calls.keys import folded_key, is_key, keys_in, subject_for, unlisted_subject
from htsm.core.calls.knowledge import Knowledge, writers_subjects
from htsm.core.calls.limits import Over
from htsm.core.calls.others import OtherWrites
from htsm.core.calls.reruns import Rerun
from htsm.core.calls.retries import PossibleRetry
from htsm.core.calls.setting import Setting
from htsm.core.calls.storing import Storing, fingerprint, in_brief, is_stand_in
from htsm.core.calls.weighing import NO_ENTRY, Weighing
from htsm.core.draft import Draft
from htsm.core.facts import CallStored
from htsm.core.inputs import BeginCall, LookUps, Reply
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.records import Call, UsedApproval
from htsm.environment.checks.history import counting_of
from htsm.environment.tools import Tool
from htsm.wire.ids import kind_of
from htsm.wire.message import Fields

_UNLISTED = {"approve": Tool(approval=True), "pass": NO_ENTRY, "refuse": NO_ENTRY}
_WITHHELD = (
    "The tool has run. Its result is not available in this conversation, "
    "so do not say how it went, and do not repeat it."
)
_DONE_AND_WITHHELD = "Done. The rest of its result is not available in this conversation."


def withheld_text(is_plain: bool) -> str:
    return _DONE_AND_WITHHELD if is_plain else _WITHHELD


def rules_for(draft: Draft, name: str) -> Tool:
    return draft.environment.entry_for(name) or _UNLISTED[draft.config.tools.unlisted]


def look_ups(draft: Draft, looked_up: LookUps | None) -> LookUps | None:
    """A machine that enforces its rules never goes without look-ups."""
    return {} if looked_up is None and draft.config.tools.mode != "observe" else looked_up


def repeated(note: CallNote, first: Call) -> CallAnswer:
    """The recorded answer of a write that is done."""
    if first.answer == "whole":
        return CallAnswer("repeat", note, shown=Reply("returned", first.result, first.parts))
    text = (
        withheld_text(not first.is_vague)
        if first.answer == "withheld"
        else "Done: this call was made before, and was not made again."
    )
    return CallAnswer("repeat", note, CallVerdict("done", text=text))


def begin(draft: Draft, input: BeginCall) -> Outcome:
    mark = draft.mark()
    beginning = _Beginning(draft, input)
    try:
        outcome = beginning.decide()
        if outcome.verdict == "held" or not input.only_asks or (draft.answer and draft.answer.next == "edit"):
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
        self._knowledge = Knowledge(draft, look_ups(draft, input.looked_up), bool(input.inside))
        self._storing = Storing(draft.environment, input.tool, input.args)
        self._whole_args = arguments.respelt(self._knowledge, self._tool, input.args)
        self._args = self._storing.arguments(self._whole_args)
        self._digest = arguments.digest_of(input, self._tool)
        self._likeness = "" if self._tool.reads else self._likeness_of_write()
        self._key = repeats.CallKey(draft, input.key, input.tool, self._digest, input.edit_of)
        self._subjects: tuple[str, ...] = ()
        self._consulted: tuple[str, ...] = ()
        self._unlisted: list[str] = []
        """The subjects of the objects that only the names of its arguments tell of."""
        self._duplicates: tuple[str, ...] = ()
        """The subject of the writes that it would repeat, if it moves money."""
        self._approval: UsedApproval | None = None
        self._rerun = Rerun(draft, input, self._tool, self._storing, self._digest)
        self._retry = PossibleRetry(draft, input, self._rerun, self._args, self._digest, self._likeness)
        self._others = OtherWrites(draft, input, self._rerun, self._retry, self._digest)
        self._setting = Setting(draft, input.context, input.outer_threads)
        self._request = Request(draft, pauses.request_digest(draft, input.key, input.edit_of or self._digest))
        defaults = defaults_for_rules(draft.environment, self._whole_args, input.schema)
        self._weighing = Weighing(
            draft,
            input,
            self._tool,
            self._whole_args | defaults,
            self._knowledge,
            self._setting,
            self._rerun.stands_for,
        )
        self._observed: CallVerdict | None = None
        """What the rules and limits that are only observed would have answered."""
        self._why_to_ask = ""
        self._leave_request: int | None = None
        self._leave = ""
        """On whose word it is let through, if anyone was asked."""
        if defaults and self._args != self._whole_args:
            defaults = defaults_for_rules(draft.environment, self._args, input.schema)
        context = input.context and self._storing.arguments(input.context)
        self.note = CallNote(
            input.tool,
            self._args,
            context=context,
            outer_threads=self._setting.threads[1:],
            defaults=defaults,
        )

    def _likeness_of_write(self) -> str:
        if self._input.before is None:
            return arguments.likeness_of(self._input, self._whole_args, self._args)
        meant = arguments.respelt(self._knowledge, self._tool, self._input.before.meant)
        return arguments.likeness_of(self._input, meant, self._storing.arguments(meant))

    def decide(self) -> Outcome:
        draft, mark = self._draft, self._draft.mark()
        if self._input.only_grounds:
            return self._ground()
        earlier = None if self._observes else self._key.earlier_write()
        try:
            if earlier and (answer := self._repeat(*earlier)):
                return answer
            self._judge()
            would = self._observed
        except MustEdit:
            return self._edit()
        except Stop as stop:
            if not self._observes or not self._input.can_run:
                if not self._tool.reads:
                    self._key.note_stopped(self._retry.stopped_by)
                if stop.verdict.outcome != "held":
                    self._weighing.shares().take(only_attempts=True)
                self._setting.mark(mark for judge in self._weighing.judges for mark in judge.marks_shown)
                return self._stop(stop.verdict)
            draft.undo(mark)
            would = stop.verdict
        if self._tool.reads:
            self._key.note_read()
        else:
            self._key.note_run(self._rerun.first_run or draft.entry)
        return self._let_through(would)

    def _ground(self) -> Outcome:
        knowledge, named = self._knowledge, []
        with contextlib.suppress(Stop):
            named = grounding.references(knowledge, self._tool, self._input.args)
        guarded = [each for each in named if knowledge.type_of(each.kind).read]
        try:
            self._grounded(guarded)
            unlisted_keys.require_readable(knowledge, self._input.tool, self._tool, self._input.args, named)
            knowledge.require_fetches()
        except Stop as stop:
            return self._stop(stop.verdict)
        self._draft.answer = CallAnswer("answer", self.note)
        return NOTHING

    def _is_named(self, reference: grounding.Reference) -> bool:
        if self._input.edit_of and folded_key(reference.key) in map(folded_key, keys_in(self._request.edit)):
            return True
        return self._knowledge.type_of(reference.kind).said and self._setting.was_said(str(reference.key))

    def _grounded(self, wanted: list[grounding.Reference]) -> list[grounding.Reference]:
        return grounding.ground(self._knowledge, self._input.tool, self._tool, wanted, self._is_named)

    def _edit(self) -> Outcome:
        """The call is put again with the operator's values, under the same request."""
        input, request = self._input, self._request
        written = input.before.written if input.before else input.args
        try:
            changed = edits.changed_arguments(written, request.edit)
        except ValueError as error:
            request.close("its edit does not fit the call")
            return self._stop(
                grounding.bad_arguments(f"a person edited it, and that failed. {error}").verdict
            )
        request.note_edited(
            arguments.digest_of(replace(input, args=written | changed, before=None), self._tool)
        )
        self._draft.answer = CallAnswer("edit", self.note, args=changed, digest=self._digest)
        return Outcome("done", f"{self._summary} takes the values of request {request.n}.", "edited")

    def _repeat(self, first: Call, is_sure: bool) -> Outcome | None:
        """The recorded answer of the write that the key stands for, if it is known to have run."""
        is_edited, is_awaited = first.digest != self._digest, self._others.is_awaited(first)
        if first.state in ("running", "deferred") and not is_awaited:
            self._others.queue()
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

    @property
    def _summary(self) -> str:
        return in_brief(self._input.tool, self._args)

    def _judge(self) -> None:
        """Raises Stop unless the call may run. The values that a request has shown serve only for that request."""
        input, request = self._input, self._request
        usable.require_usable_tool(self._draft, input, self._tool)
        self._retry.tell_if_settled(is_early=True)
        request.meet(self._digest if input.edit_of else None)
        values, asked = input.before.values if input.before else None, request.n or 0
        if values == "first" and not input.edit_of and request.shown_args not in (None, self._args):
            raise MustValidate(request.shown_args)
        try:
            self._require_leave()
        except Stop as stop:
            may_end = stop.verdict.waits_for_a_person or stop.verdict.code in ("rule", "limit", "unknown")
            has_ended = may_end and stop.verdict.n != asked and not request.follows_confirmation
            if values == "shown" and has_ended and not self._rerun.has_first_values:
                raise MustValidate(None) from None
            if input.edit_of and stop.verdict.outcome == "refused" and stop.verdict.code != "busy":
                self._withdraw("the call was refused with the operator's values")
            raise
        if values == "shown" and self._approval is None and not self._rerun.has_first_values:
            raise MustValidate(None)

    def _require_leave(self) -> None:
        draft, input, tool, knowledge = self._draft, self._input, self._tool, self._knowledge
        request, others = self._request, self._others
        written = grounding.references(knowledge, tool, input.args)
        by_default = [each for each in self._default_references() if each not in written]
        self._weighing.named = [*written, *by_default]
        in_prose = [
            it for it in grounding.mentioned(knowledge, tool, input.args, self._is_named) if it not in written
        ]
        # The tool's author chose a default, so it need not have been seen. It may still be another's object.
        to_check = [*written, *in_prose, *(each for each in by_default if knowledge.type_of(each.kind).read)]
        if not tool.reads:
            subjects = (
                subject_for(kind, knowledge.key_of(kind, key)) for kind, key, _ in self._weighing.named
            )
            # A write that names no object is told apart from others by its arguments.
            by_arguments = filter(None, (self._digest, self._likeness, input.edit_of))
            self._subjects = tuple(dict.fromkeys(list(subjects) or by_arguments))
            self._unlisted = sorted({*unlisted_keys.subjects_in(knowledge, input.args)} - {*self._subjects})
            self._subjects += tuple(map(unlisted_subject, self._unlisted))
            if self._weighing.moves_money and not tool.repeatable:
                self._duplicates = (self._retry.duplicates_subject(bool(self._weighing.named)),)
        usable.require_rules_that_can_bind(draft, input.tool)
        if input.bad_arguments:
            raise self._misfit(input.bad_arguments, to_check)
        by_others = (unlisted_subject(it) for it in self._subjects if self._weighing.named and "#" in it)
        doubtful = draft.view.doubtful_writes(
            {*self._subjects, *self._unlisted, *by_others, self._likeness} - {""}
        )
        self._rerun.keep_values(doubtful, self._args)
        if input.has_waited:  # `busy` must not tell that a hidden object exists.
            self._grounded(to_check)
        others.wait_for(draft.view.locking_writes(self._subjects), doubtful)
        request.refuse_if_denied()
        unvouched = self._grounded(to_check)
        unlisted_keys.require_readable(knowledge, input.tool, tool, input.args, self._weighing.named)
        others.refuse_if_in_doubt(doubtful, self._subjects)

        history = self._weighing.history()
        judge = self._weighing.judge(knowledge, tool, history)
        broken, needs_approval, question, stands_in_the_way, self._why_to_ask = self._weighing.by_the_rules(
            judge, history, others.wait_for
        )
        if history.hangs_on_open_read and not self._observes:
            others.queue()
        limits = self._weighing.measure(self._rerun.note_runs_again(doubtful))
        self._observed = self._weighing.by_what_is_observed(limits)
        if not tool.reads:
            self._lock_and_count(judge, history)
        knowledge.require_fetches()
        missing = (each for each in self._weighing.named if knowledge.fetch_failed(each.id))
        if unavailable := [each for each in missing if each not in unvouched]:
            raise grounding.unknown_ids(knowledge, unavailable)
        if stands_in_the_way:
            why = f"{self._summary} would pass its rules only without it"
            raise others.doubt(stands_in_the_way, why, self._subjects)
        if broken:
            self._withdraw("the call now breaks a rule")
            raise broken
        if over := limits.refusal():
            if in_the_way := limits.in_the_way():
                why = f"{self._summary} would be within its limits only without it"
                others.escalate(in_the_way, why)
                over = replace(
                    over,
                    text=f"{over.text} An earlier call that failed may count, and a person has to check it.",
                )
            self._withdraw("the call would now pass a limit")
            raise Stop(over)
        self._retry.tell_if_settled(is_early=False)
        self._retry.look_for_retry(self._key.asked_since(self._retry.is_like), self._subjects)
        if not tool.reads:
            self._retry.look_for_rewording(doubtful, self._weighing.named, self._unlisted)
        if self._weighing.moves_money:
            self._retry.look_for_question(self._ids)
        if self._duplicates:
            self._retry.look_for_duplicate(bool(self._weighing.named), self._subjects)
        may_be_another = self._retry.why_to_ask or self._retry.may_repeat
        if needs_approval or question is not None or unvouched or limits.to_approve() or may_be_another:
            self._ask(judge, in_prose, unvouched, question, needs_approval, limits.to_approve())
        request.close("the call ran without needing it")

    def _withdraw(self, why: str) -> None:
        """An outage says nothing about the call, so its request stands."""
        if not any(each.is_outage for each in (self._input.looked_up or {}).values()):
            self._request.close(why)

    def _lock_and_count(self, judge: Judge, history: History) -> None:
        """A cap must count the call that it lets through, even if the call does not name that object."""
        counting = counting_of(self._draft.environment, self._input.tool)
        counted_under = judge.subjects(each for _, each in counting.counted_under)
        uncounted = sorted((history.counting | counted_under).difference(self._subjects))
        self._subjects += tuple(uncounted)
        # A rule that has stopped short of an object still shows that the write may change it.
        consulted = judge.subjects(counting.consulting) | judge.consulted
        consulted.update(self._unlisted)
        if self._weighing.moves_money and not self._weighing.named:
            consulted.add(self._retry.subject_of_sum)
        self._consulted = tuple(sorted(consulted.difference(self._subjects)))
        self._others.wait_for(self._draft.view.locking_writes([*uncounted, *self._consulted]))

    def _misfit(self, why: str, named: list[grounding.Reference]) -> Stop:
        """A validator may look an object up and tell of it, so its words are judged as a tool's are."""
        knowledge, name = self._knowledge, self._input.tool
        self._grounded([each for each in named if knowledge.type_of(each.kind).read])
        last_known, args = Knowledge(self._draft, None), self._input.args
        sieve = Sieve(last_known, name, NO_ENTRY, args, [])
        if sieve.shown(Reply("error", why), why, False).why:
            return grounding.bad_arguments(f"its arguments do not fit {name}")
        if self._input.schema and is_asked_of(self._draft.environment, name):
            tool = rules_for(self._draft, name)
            accounts = Accounts(
                last_known, sieve.kinds, sieve.admits, name, tool, args, [], self._input.schema
            )
            why = accounts.known.with_gaps(why) if accounts.is_needed else why
        return grounding.bad_arguments(why)

    def _default_references(self) -> list[grounding.Reference]:
        args = self._input.args
        try:
            filled = with_defaults(args, self._input.schema) if self._tool.ids else args
            return [] if filled is args else grounding.references(self._knowledge, self._tool, filled)
        except Stop:
            return []

    def _ask(
        self, judge: Judge, in_prose: list[grounding.Reference], unvouched: list[grounding.Reference],
        question: str | None, needs_approval: bool, over: dict[str, Over],
    ) -> None:  # fmt: skip
        draft, input = self._draft, self._input
        if self._storing.is_cut(input.args):
            limit = f"{draft.config.tools.size_limit:,} bytes (config.tools.size_limit)"
            raise grounding.bad_arguments(
                f"it needs approval, and nobody can be shown arguments of over {limit}"
            )
        why = self._retry.why_to_ask or self._retry.may_repeat or self._why_to_ask
        if not draft.environment.entry_for(input.tool) and needs_approval:
            why = "this tool has no entry under `tools` in the environment file."
        elif judge.approval_erred:
            why = "its `approval` could not be worked out. Look there for a misspelt name."
        written = self._storing.arguments(input.before.written) if input.before else self._args
        objects = standing.objects_in(self._tool, self._whole_args, (each.key for each in in_prose))
        filled = self._storing.arguments(with_defaults(self._whole_args, input.schema))
        defaults = {name: value for name, value in arguments.worked_out(filled, self._args).items() if value}
        bare = without_defaults(self._whole_args, input.schema)
        after = self._retry.follows or self._retry.rewords
        asking = Asking(
            draft=draft, call=BeginCall(input.tool, self._args, context=self.note.context),
            worked_out=arguments.worked_out(self._args, written), storing=self._storing, setting=self._setting,
            judge=judge, objects=objects, unvouched=unvouched, question=question, needs_approval=needs_approval,
            defaults=defaults, filled=self._storing.arguments(with_defaults(bare, input.schema)),
            over=over, why=why, is_own_case=bool(self._retry.why_to_ask or self._why_to_ask),
            follows=after.n if after else self._retry.after_question, may_repeat=bool(self._retry.may_repeat),
        )  # fmt: skip
        asking.require_answers(self._request)
        self._approval = self._request.approval
        if n := asking.covered_by or (self._approval and self._approval.request.n):
            self._leave_request = n
            is_only_confirmed = not asking.covered_by and self._request.is_only_confirmed
            self._leave = f", as {'confirmed' if is_only_confirmed else 'approved'} in request {n}"

    def _stop(self, verdict: CallVerdict) -> Outcome:
        self._draft.answer = CallAnswer("answer", replace(self.note, rules=verdict.rules), verdict)
        text = f"{self._summary}: {self._storing.text(verdict.text)}"
        return Outcome(verdict.outcome, text, verdict.code, n=verdict.n)

    def _let_through(self, would: CallVerdict | None) -> Outcome:
        draft = self._draft
        stored = would and replace(would, text=self._storing.text(would.text))
        note = replace(self.note, rules=would.rules if would else (), would=stored)
        text = f"{self._summary} is let through{self._leave}."
        text += f" Enforced, it would be {stored.outcome}. {stored.text}" if stored else ""
        answer = CallAnswer(
            "run",
            note,
            would or DONE,
            head=draft.view.head,
            args=self._for_the_tool(),
            leave=self._leave_request,
        )
        # Its streams and its errors can be shown before anything more is stored.
        self._setting.mark(self._tool.marks)
        if self._tool.marks_if:
            known = Knowledge(draft, None)
            self._setting.mark(
                self._weighing.judge(known, self._tool, self._weighing.history(), False).marks()
            )
        is_counted = self._weighing.shares().take()
        if self._tool.reads:
            if draft.environment.uses_calls:
                is_counted = True
                read = Call(draft.entry, draft.now, draft.author.thread, note.tool, self._args, "running")
                open_reads.note_begun(draft, replace(read, defaults=note.defaults))
            draft.answer = replace(answer, counted=draft.entry * is_counted)
            return Outcome("done", text) if would or draft.facts else NOTHING
        draft.facts.append(CallStored(self._running()))
        self._retry.note_let_through()
        # The arguments are in the fact.
        note = replace(note, args=None, call=draft.entry, context={}, defaults={})
        draft.answer = replace(answer, note=note, call=draft.entry, head=draft.entry, digest=self._digest)
        return Outcome("done", text)

    def _for_the_tool(self) -> Fields | None:
        """Where a look-up has answered with another key, that is the object that was judged, so the tool gets it."""
        looked_up = self._input.looked_up or {}
        if self._observes or all(each.key is None for each in looked_up.values()):
            return None
        return self._whole_args

    @property
    def _ids(self) -> tuple[str, ...]:
        return tuple(each.id for each in self._weighing.named) or (self._digest,)

    @property
    def _may_change(self) -> list[str]:
        """For the kinds that nothing can fetch. No call waits for these."""
        knowledge = self._knowledge
        unfetched = {it for it in self._draft.environment.learned_kinds if not knowledge.type_of(it).fetch}
        if not unfetched:
            return []
        # Whoever pays a bill may change the account that the bill names.
        named = filter(None, (knowledge.object(each.id) for each in self._weighing.named))
        links = [{name: it for name, it in each.fields.items() if is_key(it)} for each in named]
        linked = {it for fields in links for it in unlisted_keys.subjects_in(knowledge, fields)}
        others = (
            it
            for it in sorted(linked.difference(self._subjects, self._consulted))
            if kind_of(it) in unfetched
        )
        return [*writers_subjects(self._draft), *others]

    def _running(self) -> Call:
        draft, input, n = self._draft, self._input, self._draft.entry
        fingerprints = {
            name: fingerprint(n, value)
            for name, value in self._whole_args.items()
            if type(value) in (str, int) and is_stand_in(self._args.get(name))
        }
        checked = {str(each.key) for each in self._weighing.named}
        return Call(
            n, draft.now, draft.author.thread, input.tool, self._args, "running",
            self._ids, self._digest, input.runner,
            subjects=(*(self._subjects or [self._digest]), *self._duplicates),
            consulted=(*self._consulted, *self._may_change),
            deadline=None if input.lease is None else draft.now + input.lease,
            wrote=echoes.written_in(draft, self._storing.without_secrets(input.args), checked),
            fingerprints=fingerprints, approval=self._approval, likeness=self._likeness,
            is_repeatable=self._rerun.is_repeatable, context=self.note.context, edit_of=input.edit_of,
            first_run=self._rerun.first_run,
            key=((self._tool.idempotent or self._weighing.moves_money) and input.key) or "",
            defaults=self.note.defaults,
        )  # fmt: skip
