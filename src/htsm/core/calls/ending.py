"""Taking in a tool's result: how the call ended, what it teaches, and whether the model may see it."""

from msgspec.structs import replace

from htsm.core.calls import grounding, outcomes, sightings
from htsm.core.calls.answers import DONE, CallAnswer, CallNote, CallVerdict, MustFetch, Stop
from htsm.core.calls.beginning import WITHHELD, rules_for
from htsm.core.calls.grounding import Reference, may_read
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.learning import Learner, asked_key
from htsm.core.calls.results import ToolResult
from htsm.core.calls.storing import in_brief
from htsm.core.draft import Draft
from htsm.core.facts import CallEnded, CallStored
from htsm.core.inputs import MACHINE, AddEntry, EndCall, EndFetch
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.records import Call
from htsm.wire.ids import kind_of

_NOT_SHOWN = "Refused: the result holds a record that is not available in this conversation. Ask for less."
_FAILED_UNSEEN = "The tool did nothing. Its reason is not available in this conversation."


def _read(draft: Draft, input: EndCall | EndFetch) -> ToolResult:
    return ToolResult(draft, input.tool, rules_for(draft, input.tool), input.args, input.reply)


def _show(draft: Draft, result: ToolResult) -> None:
    sightings.show(draft, (lesson.id for lesson in result.taught if lesson.id))


def end_fetch(draft: Draft, input: EndFetch) -> Outcome:
    kind, result = kind_of(input.id), _read(draft, input)
    found = any(lesson.id == input.id for lesson in result.taught)
    Learner(draft, input.tool, input.reply, result.storing).learn(result.taught)
    key, last_known = next(iter(input.args.values())), Knowledge(draft, None)
    hidden = input.named and result.why_hidden(last_known)
    if input.named and not hidden:
        _show(draft, result)
    elif input.named and found and may_read(last_known, kind, key):
        sightings.show(draft, [input.id])
    text = f"{named(kind, key)} for the thread {draft.author.thread}"
    # Filed outside the thread, whose model must not learn from the log what exists.
    draft.author = MACHINE
    note = CallNote(input.tool, result.storing.arguments(input.args))
    draft.answer = CallAnswer("answer", note, DONE if found else CallVerdict("failed", "tool_error"))
    if found:
        return Outcome("done", f"Fetched {text}{f', but {hidden}' if hidden else ''}.")
    why = "its result holds no such record" if result.ending == "returned" else result.error
    return Outcome("failed", f"{input.tool} did not fetch {text}: {why}.", "tool_error")


def end(draft: Draft, input: EndCall) -> Outcome:
    result = _read(draft, input)
    ending = _Ending(draft, input, result)
    return ending.of_read() if input.call is None else ending.of_write(input.call)


class _Ending:
    def __init__(self, draft: Draft, input: EndCall, result: ToolResult) -> None:
        self._draft, self._input, self._result = draft, input, result
        self._observes = input.recorded or draft.config.tools.mode == "observe"
        self._knowledge = Knowledge(draft, None if input.recorded else input.looked_up)

    def _answer(
        self, note: CallNote, verdict: CallVerdict, text: str, would: CallVerdict | None = None
    ) -> Outcome:
        self._draft.answer = CallAnswer("answer", replace(note, would=would), verdict)
        text += f" Enforced, the answer would be: {would.text}" if would else ""
        return Outcome(verdict.outcome, text, verdict.code, n=verdict.n)

    def _hidden(self, written: tuple[str, ...] = ()) -> bool:
        """The reason is filed outside the thread, for the operator."""
        draft, why = self._draft, self._result.why_hidden(self._knowledge, written)
        if why:
            text = f"The thread {draft.author.thread} may not see this result of {self._input.tool}: {why}."
            draft.follow(AddEntry("withheld", text))
        return why is not None

    def _ask_to_fetch(self, note: CallNote, needed: MustFetch) -> None:
        self._draft.answer = CallAnswer("fetch", note, head=self._draft.view.head, fetches=needed.fetches)

    def of_read(self) -> Outcome:
        draft, input, result, mark = self._draft, self._input, self._result, self._draft.mark()
        args = result.storing.arguments(input.args)
        note, summary = CallNote(input.tool, args), in_brief(input.tool, args)
        Learner(draft, input.tool, input.reply, result.storing).learn(result.taught)
        try:
            refusal = self._refusal_of_read()
        except MustFetch as needed:
            draft.undo(mark)
            self._ask_to_fetch(note, needed)
            return NOTHING
        if refusal and not self._observes:
            return self._answer(note, refusal, f"{summary}: {refusal.text}")
        if result.ending != "returned":
            failure = CallVerdict("failed", "tool_error")
            return self._answer(note, failure, f"{summary} failed: {result.error}.", refusal)
        _show(draft, result)
        read = Call(
            draft.entry,
            input.reply.began,
            draft.author.thread,
            input.tool,
            args,
            "done",
            result=result.stored,
        )
        draft.facts.append(CallStored(read))
        return self._answer(CallNote(input.tool, call=read.n), DONE, f"{summary} answered.", refusal)

    def _refusal_of_read(self) -> CallVerdict | None:
        """An object that was asked for and is not there must look just like one that may not be read."""
        result, knowledge = self._result, self._knowledge
        hidden, taught = self._hidden(), {lesson.id for lesson in result.taught}
        last_known = Knowledge(self._draft, None)
        unknown = [
            asked
            for asked in self._asked_for()
            if not (
                (asked.id in taught or sightings.has_seen(self._draft, asked.id))
                and may_read(last_known, asked.kind, asked.key)
            )
        ]
        # A tool may take another spelling of a key than the one that it gives.
        if unknown and (
            hidden or not any(lesson.record and lesson.kind == unknown[0].kind for lesson in result.taught)
        ):
            return grounding.unknown_ids(knowledge, unknown).verdict
        return CallVerdict("refused", "unknown", _NOT_SHOWN) if hidden else None

    def _asked_for(self) -> list[Reference]:
        """The objects with a `read` that this call looks up, and which so went unchecked before it ran."""
        name, tool, knowledge = self._input.tool, self._result.tool, self._knowledge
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
        call, note = draft.view.call(n), CallNote(input.tool, call=n)
        if call is None:
            text = f"{input.tool} ended, but the journal no longer has it as running."
            return self._answer(note, CallVerdict("failed", "outcome_unknown", text), text)
        summary = in_brief(call.tool, call.args)
        if result.ending == "unknown":
            verdict = outcomes.flag(draft, call, result.error)
            return self._answer(note, verdict, f"{summary}: {verdict.text}")
        if result.ending == "failed":
            outcomes.finish(draft, call, CallEnded(n, "failed"))
            if not self._observes and self._hidden():
                return self._answer(
                    note, CallVerdict("failed", "tool_error", _FAILED_UNSEEN), f"{summary} failed."
                )
            return self._answer(
                note, CallVerdict("failed", "tool_error"), f"{summary} failed: {result.error}."
            )
        is_new = call.state != "done"
        if is_new:
            Learner(draft, input.tool, input.reply, result.storing, call.ids).learn(result.taught)
            outcomes.supersede(draft, call)
        try:
            hidden = self._hidden(call.ids)
        except MustFetch as needed:
            # That it ran is stored at once. Whether its result is shown can wait for the look-ups.
            self._ask_to_fetch(note, needed)
            if not is_new:
                return NOTHING
            outcomes.finish(draft, call, CallEnded(n, "done", result.stored, "withheld"))
            return Outcome("done", f"{summary} ran.")
        withheld = CallVerdict("done", text=WITHHELD) if hidden else None
        shown = self._observes or not hidden
        outcomes.finish(draft, call, CallEnded(n, "done", result.stored, "whole" if shown else "withheld"))
        if withheld and not shown:
            return self._answer(note, withheld, f"{summary} ran, and its result is withheld.")
        _show(draft, result)
        return self._answer(
            note, DONE, f"{summary} ran." if is_new else f"The result of {summary} is shown.", withheld
        )
