"""Taking in a tool's reply: how the call ended, what it teaches, and what of it the model may see."""

from msgspec.structs import replace

from htsm.core.calls import (
    approvals,
    arguments,
    failures,
    grounding,
    identifying,
    open_reads,
    outcomes,
    repeats,
    sightings,
    troubles,
)
from htsm.core.calls.answers import DONE, CallAnswer, CallNote, CallVerdict, MustFetch, Stop
from htsm.core.calls.beginning import look_ups, repeated, rules_for, withheld_text
from htsm.core.calls.declared import defaults_for_rules
from htsm.core.calls.grounding import Reference, may_read
from htsm.core.calls.hiding import Shown
from htsm.core.calls.keys import subjects_of, thread_subject
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.learning import Learner, Options
from htsm.core.calls.mentions import asked_key
from htsm.core.calls.results import ToolResult
from htsm.core.calls.storing import UNSEEN, as_text, in_brief, parsed
from htsm.core.draft import Draft
from htsm.core.facts import CallEnded, CallStored, SharesMoved
from htsm.core.inputs import MACHINE, MAIN, AddEntry, EndCall, EndFetch, LookedUp, Reply
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.records import OUTCOME_UNKNOWN, Call, CallState
from htsm.core.registers import DEFERRED_CALLS, RESTORED
from htsm.wire.ids import kind_of

DEFERRED_LEASE = 3600.0
"""The seconds after which a write whose result was to come later waits in /pending. That result still settles it."""
_DEFERRED_KEPT = 1000
_NOT_SHOWN = (
    "Refused: nothing was found, or the result is not available in this conversation. Try another way. "
    "The operator's /log says why."
)
_NOT_CHECKED = "Refused: not every record in the result could be checked yet. Call it again, or ask for less."
_ANOTHERS = "it identifies someone other than the thread's principal"
_REASON_UNSEEN = "its reason is not available in this conversation"
_FAILED = CallVerdict("failed", "tool_error")
_GOES_ON = {"asked": CallVerdict("held", "question"), "deferred": CallVerdict("held", "deferred")}
_GOES_ON_WORDS = {"asked": "has a question for a person", "deferred": "will give its result later"}


def end_fetch(draft: Draft, input: EndFetch) -> Outcome:
    kind = kind_of(input.id)
    result = ToolResult(draft, input.tool, rules_for(draft, input.tool), input.args, input.reply)
    of_kind = [mention for mention in result.found if mention.kind == kind and mention.id]
    found = next((each for each in of_kind if each.id == input.id), None) or next(
        (each for each in of_kind if each.is_look_up), None
    )
    Learner(draft, input.tool, input.start, result.storing).learn(result.found)
    last_known = Knowledge(draft, None)
    shown = result.shown(last_known) if input.named else Shown(None)
    if shown.reply is not None:
        sightings.show(draft, result.ids_in(shown.reply))
    elif input.named and found and found.id and may_read(last_known, kind, found.key):
        sightings.show(draft, [found.id])
    text = f"{named(kind, input.key)} for the thread {draft.author.thread}"
    # Filed outside the thread, whose model must not learn from the log what exists.
    thread, draft.author = draft.author.thread, MACHINE

    def answer(verdict: CallVerdict, how: LookedUp) -> CallAnswer:
        note = CallNote(input.tool, result.storing.arguments(input.args), fetched=(thread, input.id, how))
        return CallAnswer("answer", note, verdict, looked_up=how)

    if found:
        other_key = None if found.id == input.id else found.key
        draft.answer = answer(DONE, LookedUp(input.start.head, key=other_key))
        text += f", which is {named(kind, other_key)}" if other_key is not None else ""
        return Outcome("done", f"Fetched {text}{f', but {shown.why}' if shown.why else ''}.")
    is_outage = result.ending != "done" and failures.is_outage(input.reply, input.args)
    has_answered = result.ending != "unknown" and input.reply.ending not in ("not_begun", "asked")
    has_answered |= result.ending == "unknown" and failures.says_not_found(input.reply.result)
    has_answered |= input.reply.result in (f"KeyError: {input.key!r}", f"KeyError: {str(input.key)!r}")
    draft.answer = answer(_FAILED, LookedUp(is_absent=has_answered and not is_outage, is_outage=is_outage))
    why = "its result holds no such record" if result.ending == "done" else result.error
    return Outcome("failed", f"{input.tool} did not fetch {text}: {why}.", "tool_error")


def end(draft: Draft, input: EndCall) -> Outcome:
    ending = _Ending(draft, input)
    return ending.of_read() if input.start.call is None else ending.of_write(input.start.call)


class _Ending:
    def __init__(self, draft: Draft, input: EndCall) -> None:
        self._draft, self._input, tool = draft, input, rules_for(draft, input.tool)
        self._observes = draft.config.tools.mode == "observe"
        self._knowledge = Knowledge(draft, look_ups(draft, input.looked_up))
        self._not_shown, self._is_anothers = _NOT_SHOWN, False
        self._result = ToolResult(draft, input.tool, tool, input.args, input.reply, input.schema)

    def _answer(
        self, note: CallNote, verdict: CallVerdict, text: str, would: CallVerdict | None = None,
        shown: Reply | None = None,
    ) -> Outcome:  # fmt: skip
        """`shown` is the reply as the model gets it, if that lacks any rows."""
        shown = None if shown is self._input.reply else shown
        self._draft.answer = CallAnswer(
            "answer", replace(note, would=would), verdict, shown=shown, result=self._result.ending
        )
        if self._draft.principal:
            text += f" The thread is a conversation with {self._draft.principal}."
        text += f" Enforced, the answer would be: {would.text}" if would else ""
        return Outcome(verdict.outcome, text, verdict.code, n=verdict.n)

    def _shown(self, knowledge: Knowledge, written: tuple[str, ...] = ()) -> Reply | None:
        """The reason why anything is hidden is filed outside the thread, for the operator."""
        shown = Shown(None, _ANOTHERS) if self._is_anothers else self._result.shown(knowledge, written)
        draft, reply, why = self._draft, shown.reply, shown.why
        self._not_shown = _NOT_CHECKED if shown.may_work_later else _NOT_SHOWN
        if why:
            what = "this result" if reply is None else "every row of this result"
            text = f"The thread {draft.author.thread} may not see {what} of {self._input.tool}: {why}."
            draft.follow(AddEntry("withheld", text))
        return reply

    def _identify(self) -> None:
        """Before the result is judged, since it is often the record of the one whom it identifies."""
        input, result = self._input, self._result
        if result.ending == "done":
            is_own = identifying.identify(
                self._draft, input.tool, result.tool, input.args, parsed(input.reply.result)
            )
            self._is_anothers, result.has_identified = is_own is False, is_own is True

    def _would(self, shown: Reply | None, withheld: CallVerdict) -> CallVerdict | None:
        if shown is self._input.reply:
            return None
        return (
            withheld if shown is None else CallVerdict("done", text="The result, without some of its rows.")
        )

    def _ask_to_fetch(self, note: CallNote, needed: MustFetch) -> None:
        self._draft.answer = CallAnswer("fetch", note, head=self._draft.view.head, fetches=needed.fetches)

    def _goes_on(self, note: CallNote, summary: str) -> Outcome:
        """The tool has not ended. What it says meanwhile reaches a person or the application, so it is judged."""
        draft, input = self._draft, self._input
        if input.keep_ticket:
            register, (key, ticket) = DEFERRED_CALLS(draft.author.thread), input.keep_ticket
            others = [pair for pair in (draft.view.get(register) or {}).items() if pair[0] != key]
            draft.set_register(register, dict([*others[1 - _DEFERRED_KEPT :], (key, ticket)]))
        text = f"{summary} {_GOES_ON_WORDS[input.reply.ending]}."
        if self._observes or self._shown(Knowledge(draft, None)):
            return self._answer(note, _GOES_ON[input.reply.ending], text)
        return self._answer(note, CallVerdict("refused", "unknown", _NOT_SHOWN), text)

    def of_read(self) -> Outcome:
        draft, input, result, mark = self._draft, self._input, self._result, self._draft.mark()
        args = result.storing.arguments(arguments.respelt(self._knowledge, result.tool, input.args))
        context = input.context and result.storing.arguments(input.context)
        defaults = defaults_for_rules(draft.environment, args, input.schema)
        note, summary = (
            CallNote(input.tool, args, context=context, defaults=defaults),
            in_brief(input.tool, args),
        )
        if input.start.counted and result.ending not in ("done", "unknown") and not self._was_finished():
            draft.facts.append(SharesMoved(input.start.counted, "returned"))
        if input.start.counted and input.reply.ending != "deferred":
            open_reads.note_ended(draft, input.start.counted)
        if input.reply.ending in _GOES_ON:
            return self._goes_on(note, summary)
        options = Options.of(input.args, input.schema) if result.found else None
        learner = Learner(draft, input.tool, input.start, result.storing, options=options)
        learner.learn(result.found)
        for id in result.not_found:
            learner.forget(id)
        self._identify()
        try:
            shown = self._shown(self._knowledge)
            refusal = self._refusal_of_read(shown)
        except MustFetch as needed:
            draft.undo(mark)
            self._ask_to_fetch(note, needed)
            return NOTHING
        if not self._observes and result.has_found_nothing and not (refusal and refusal.pointers):
            if (page := result.empty_page) is None:
                refusal = CallVerdict("refused", "unknown", _NOT_SHOWN)
            elif not (result.has_state and shown and shown.result == page):
                return self._found_nothing(note, summary, Reply("returned", page))
        if refusal and not self._observes:
            if draft.environment.uses_calls and not (refusal.pointers or self._was_finished()):
                self._store_read(note, "unexplained", Reply("returned", UNSEEN))
            return self._answer(note, refusal, f"{summary}: {refusal.text}")
        would = refusal or self._would(shown, DONE)
        if result.ending != "done":
            may_count = result.ending != "not_done" and draft.environment.uses_calls
            if may_count and not self._was_finished():
                self._store_read(note, "unexplained", shown)
            return self._answer(note, _FAILED, f"{summary} failed: {result.error}.", would)
        if self._observes or shown is None:
            shown = input.reply
        stored = CallNote(input.tool, call=draft.entry)
        outcome = self._answer(stored, DONE, f"{summary} answered.", would if self._observes else None, shown)
        if self._was_finished():
            draft.undo(mark)
            return NOTHING
        sightings.show(draft, result.ids_in(shown))
        self._store_read(note, "done", shown, is_vague=not result.is_proven)
        return outcome

    def _found_nothing(self, note: CallNote, summary: str, page: Reply) -> Outcome:
        """No rule may count on an error, even one that says that nothing was found."""
        if not self._was_finished():
            self._store_read(note, "done" if self._result.ending == "done" else "unexplained", page)
        verdict = CallVerdict("done", text=as_text(page.result))
        return self._answer(note, verdict, f"{summary} found nothing.", shown=page)

    def _store_read(
        self, note: CallNote, state: CallState, shown: Reply | None, is_vague: bool = False
    ) -> None:
        draft, start = self._draft, self._input.start
        read = Call(
            draft.entry, start.at, draft.author.thread, note.tool, note.args or {}, state, (), start.mark, "",
            self._result.stored(shown), context=note.context, defaults=note.defaults, is_vague=is_vague,
        )  # fmt: skip
        draft.facts.append(CallStored(read))

    def _was_finished(self) -> bool:
        view, start = self._draft.view, self._input.start
        subject = thread_subject(self._draft.author.thread)
        same_moment = view.calls_of(subject, self._input.tool, start.at, start.at, False)
        return view.head > start.head and any(call.digest == start.mark for call in same_moment)

    def _refusal_of_read(self, shown: Reply | None) -> CallVerdict | None:
        """An object that was asked for and is not there must look just like one that may not be read."""
        if self._is_anothers:
            return CallVerdict("refused", "principal", "Refused: this conversation is with someone else.")
        result, last_known = self._result, Knowledge(self._draft, None)
        told_of = {mention.id for mention in result.found}
        unknown = [
            asked
            for asked in self._asked_for()
            if not (
                (asked.id in told_of or sightings.has_seen(self._draft, asked.id))
                and may_read(last_known, asked.kind, asked.key)
            )
        ]
        # A tool may take another spelling of a key than the one that it gives.
        if unknown and (
            shown is not result.reply
            or not any(each.record and each.id and each.kind == unknown[0].kind for each in result.found)
        ):
            return grounding.unknown_ids(self._knowledge, unknown).verdict
        if shown is None and result.ending != "done" and failures.is_outage(result.reply, self._input.args):
            return replace(
                _FAILED, text=f"{self._input.tool} failed, and {_REASON_UNSEEN}. It may work later."
            )
        return CallVerdict("refused", "unknown", self._not_shown) if shown is None else None

    def _asked_for(self) -> list[Reference]:
        """The objects with a `read` that this call looks up, and which so went unchecked before it ran."""
        name, tool, knowledge = self._input.tool, self._result.tool, self._knowledge
        if self._result.ending != "done" and failures.is_outage(self._input.reply, self._input.args):
            return []
        try:
            asked = grounding.references(knowledge, tool, self._input.args)
        except Stop:
            asked = []
        for kind in tool.learn.values():
            if (key := asked_key(self._draft.environment, kind, name, self._input.args)) is not None:
                asked.append(Reference(kind, key, knowledge.id_of(kind, key)))
        return [
            reference
            for reference in {reference.id: reference for reference in asked}.values()
            if knowledge.type_of(reference.kind).read
            and grounding.left_to_result(knowledge, name, tool, reference.kind)
        ]

    def of_write(self, n: int) -> Outcome:
        draft, input, result = self._draft, self._input, self._result
        call, note = outcomes.ticketed(draft, n, input.start.mark), CallNote(input.tool, call=n)
        if call and input.is_stored and call.state == "done" and call.answer == "withheld":
            return self._of_done(call, note)
        if call is None or not outcomes.can_move(
            call, "defer" if input.reply.ending == "deferred" else result.ending
        ):
            draft.answer = self._as_before(note, draft.view.call(n))
            return NOTHING
        summary = in_brief(call.tool, call.args)
        if input.reply.ending == "deferred":
            outcomes.move(draft, call, "defer", "", deadline=draft.now + DEFERRED_LEASE)
            return self._goes_on(note, summary)
        earlier_runs = outcomes.supersede(draft, call, result.ending)
        if result.ending == "done":
            return self._of_done(call, note)
        is_in_doubt = result.ending != "not_done" or self._has_run_in_doubt(call)
        if (is_in_doubt and outcomes.may_run_again(draft, call)) or input.reply.ending in (
            "not_begun",
            "asked",
        ):
            approvals.give_back(draft, call)
        pending = outcomes.move(draft, call, result.ending, result.error + earlier_runs)
        if input.reply.ending == "asked":
            troubles.note_question(draft, call)
            return self._goes_on(note, summary)
        is_shown = self._observes or self._shown(Knowledge(draft, None)) is not None
        outline = (
            result.outline and f'said "{result.outline}" (the rest is not available in this conversation)'
        )
        why = result.error if is_shown else f"it {outline}" if outline else _REASON_UNSEEN
        if pending:
            verdict = outcomes.unknown_verdict(draft, call, pending, why)
            return self._answer(note, verdict, f"{summary}: {verdict.text}")
        verdict = _FAILED if is_shown else replace(_FAILED, text=f"{call.tool} failed, and {why}.")
        return self._answer(note, verdict, f"{summary} failed: {why}.")

    def _has_run_in_doubt(self, call: Call) -> bool:
        """Whether an earlier run of the same write is not settled."""
        doubtful = self._draft.view.doubtful_writes(subjects_of(call)) if call.first_run else ()
        return any(other.n != call.n and call.first_run in (other.n, other.first_run) for other in doubtful)

    def _as_before(self, note: CallNote, call: Call | None) -> CallAnswer:
        """The answer to a finish that comes when the write has ended, and so changes nothing."""
        if call and call.state == "done":
            return repeated(note, call)
        if call and call.state == "deferred":
            return CallAnswer("answer", note, repeats.deferred_again(call.tool))
        if call and call.state in OUTCOME_UNKNOWN:
            why = "this result came too late to count"
            return CallAnswer("answer", note, outcomes.unknown_verdict(self._draft, call, call.pending, why))
        if (
            call is None
            and (restore := self._draft.view.get(RESTORED))
            and (note.call or 0) > restore.head
            and self._result.ending != "not_done"
        ):
            text = f"{note.tool} may have happened, and there is no record of it. Do not repeat it."
            return CallAnswer("answer", note, CallVerdict("failed", "outcome_unknown", text))
        return CallAnswer(
            "answer", note, replace(_FAILED, text=f"{note.tool} had already ended in an error.")
        )

    def _of_done(self, call: Call, note: CallNote) -> Outcome:
        draft, input, result = self._draft, self._input, self._result
        summary, is_new = in_brief(call.tool, call.args), call.state != "done"
        is_plain = result.is_plain
        how = {"is_unclear": is_new and not is_plain and result.is_unclear, "is_vague": not is_plain}
        if is_new:
            # Once a write has lost its locks, others may have changed its objects since.
            locked = () if call.state in ("abandoned", "dismissed") else call.ids
            Learner(draft, input.tool, input.start, result.storing, locked).learn(result.found)
            if how["is_unclear"]:
                troubles.note_unclear(draft, call)
        self._identify()
        if call.state == "dismissed":
            draft.tell(
                MAIN, f"{summary} was resolved as not having happened, but its result has come: it did."
            )
        try:
            shown = self._shown(self._knowledge, call.ids)
        except MustFetch as needed:
            # That it ran is stored at once. Whether its result is shown can wait for the look-ups.
            self._ask_to_fetch(note, needed)
            if not is_new:
                return NOTHING
            outcomes.move(
                draft,
                call,
                "done",
                "its result arrived",
                result=result.stored(),
                answer="withheld",
                **how,
            )
            # Its caller may give up or die meanwhile, and would never hear that it happened.
            troubles.note_found_done(draft, call)
            return Outcome("done", f"{summary} ran.")
        withheld = CallVerdict("done", text=withheld_text(is_plain))
        would = self._would(shown, withheld) if self._observes else None
        # What is kept for a repeat must be fit to show once the rules are enforced.
        kept = {"result": result.stored(shown), "answer": "whole" if shown else "withheld"}
        if shown and shown.parts:
            kept["parts"] = result.storing.parts(shown.parts)
        if is_new:
            outcomes.move(draft, call, "done", "its result arrived", **how, **kept)
        else:
            draft.facts.append(CallEnded(call.n, "done", **kept))
            if not (call.was_in_doubt or call.first_run):
                troubles.note_answered(draft, call)
        shown = input.reply if self._observes else shown
        if shown is None:
            return self._answer(note, withheld, f"{summary} ran, and its result is withheld.")
        sightings.show(draft, result.ids_in(shown))
        text = f"{summary} ran." if is_new else f"The result of {summary} is shown."
        return self._answer(note, DONE, text, would, shown)
