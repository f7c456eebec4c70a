"""Calls that may be retries of a write that has happened, or may have. Each is told so, or waits for a person."""

import math
from collections.abc import Iterable
from typing import Any

from htsm.core.calls import repeats, rewording
from htsm.core.calls.answers import CallVerdict, Stop
from htsm.core.calls.grounding import Reference
from htsm.core.calls.keys import (
    bare_key,
    folded_key,
    is_key,
    subject_for,
    thread_subject,
    tool_subject,
    unlisted_subject,
)
from htsm.core.calls.reruns import Rerun
from htsm.core.calls.storing import SECRET, call_in_brief, fingerprint
from htsm.core.calls.troubles import (
    ANY_PAYMENT,
    WENT_ON,
    is_troubled,
    on_object,
    person_of,
    recent_in,
    still_news,
    told_in,
)
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.records import OUTCOME_UNKNOWN, Call
from htsm.core.registers import (
    ASKING,
    PRINCIPALS,
    TOLD_DONE,
    TROUBLED,
    UNCLEAR,
    UNTRACKED_UNTIL,
    Register,
)
from htsm.core.retry_keys import digest
from htsm.environment.durations import seconds
from htsm.tool_groups import group_of
from htsm.wire.message import Fields

_STOPPED = repeats.IN_RESPONSE * 2
"""In place of an occasion: the thread was stopped by the doubt, and has not been told how that ended."""
_DUPLICATES_WITHIN = 12 * 3600


class PossibleRetry:
    """One call, beside the earlier writes that are like it."""

    def __init__(
        self, draft: Draft, call: BeginCall, rerun: Rerun, args: Fields, digest: str, likeness: str
    ) -> None:
        """`args` are as they are stored."""
        self._draft, self._call, self._rerun, self._args = draft, call, rerun, args
        self._digest, self._likeness = digest, likeness
        self._goes_past: Register[str] | None = None
        self.follows: Call | None = None
        """The write, found done, after which this would be another."""
        self.rewords: Call | None = None
        """The write of which it may be a reworded retry. No yes from before that counts."""
        self.after_question: int | None = None
        """The same, for a write whose own question was never answered."""
        self._questions: dict[Register[Any], tuple[Any, ...]] = {}
        """Those that stay open if this call runs: of the other calls of its own response."""
        self.stopped_by: int | None = None
        """The earlier write like it, on whose account it does not run."""
        self.may_repeat = ""
        """Set if it may be a replay or a reworded retry. Any yes to this very call will do."""
        self.why_to_ask = ""
        """Set if only a person can tell whether it is meant as another write."""

    def tell_if_settled(self, is_early: bool) -> None:
        """A model may call again, not knowing that the first run has been found done. Raises Stop.

        An idempotent write is told early, before validation gives it new values. Any other is told after its rules.
        """
        if not (
            self._rerun.has_new_values if is_early else self._likeness and not self._rerun.has_new_values
        ):
            return
        if (last := self._found_done()) is None:
            return
        told = self._draft.view.get(self._told(last))
        is_harmless = self._rerun.is_harmless_after(last) and last.edit_of != self._digest
        if told == WENT_ON or (is_harmless and (told not in (None, _STOPPED) or not self._may_be_counted)):
            return
        if told not in (None, _STOPPED) and not self._was_told(last):
            # Only a later response is sure to have been made in knowledge of what was told. Money needs more.
            is_meant = self._occasion and not rewording.moves_money(last.tool, self._args)
            self.why_to_ask = "" if is_meant else f"{self._did_happen(last)}. This would be another."
            self.follows = last
            return
        self._draft.set_register(self._told(last), self._occasion)
        self.note_stopped_by(last)
        raise self._refusal(last)

    @property
    def _may_be_counted(self) -> bool:
        """Then even a harmless retry is told once, or one write would count as two."""
        environment = self._draft.environment
        in_rules = environment.uses_calls or any(
            "writes" in text for text in environment.expressions_over_calls
        )
        return in_rules or bool(environment.limits_of(self._call.tool))

    def note_let_through(self) -> None:
        for register, still_open in self._questions.items():
            self._draft.set_register(register, still_open or None)
        if self.follows:
            self._draft.set_register(self._told(self.follows), WENT_ON)
        if self._goes_past:
            self._draft.set_register(self._goes_past, WENT_ON)

    def look_for_retry(self, since: int | None, subjects: tuple[str, ...]) -> None:
        """For a call whose key asked for the same write at the entry `since`, and does not stand for one."""
        if (
            since is None
            or self._rerun.first_run
            or (self._rerun.is_idempotent and not self._rerun.has_new_values)
        ):
            return
        draft = self._draft
        histories = (thread_subject(draft.author.thread), *subjects)
        for write in reversed(draft.view.writes_from(histories, self._call.tool, since)):
            if write.state == "done" and self.is_like(write) and self._concerns(write):
                self.may_repeat = (
                    f"a call with this id was made before, and a like one has happened, in entry {write.n}. "
                    "Unless it is meant as another, this would be a second write."
                )
                return

    def look_for_question(self, ids: tuple[str, ...]) -> None:
        """A write that has stopped to ask may have done its work first. Only its own continuation goes on unasked."""
        draft = self._draft
        own = (draft.author.thread, self._call.key or "")
        for register in (ASKING(on_object(self._call.tool, each)) for each in ids):
            if not (asking := draft.view.get(register)):
                continue
            recent = [
                each
                for each in asking
                if not (each[2] == own[0] and repeats.is_continuation(own[1], each[3]))
                and draft.now - each[1] <= seconds(draft.config.hold_ttl)
            ]
            beside = [
                it
                for it in recent
                if it[2] == own[0] and self._occasion == (repeats.response_in(it[3]) or None)
            ]
            self._questions[register] = tuple(beside)
            for n, *_ in (each for each in recent if each not in beside):
                self.after_question = n
                self.may_repeat = (
                    f"the {self._call.tool} of entry {n} stopped to ask, and may have done its work first."
                )

    def look_for_duplicate(self, names_objects: bool, subjects: tuple[str, ...]) -> None:
        """An answer can be lost, or a whole run be made again, in ways that no adapter sees."""
        draft, tool = self._draft, self._call.tool
        if self.may_repeat or self.follows or self._rerun.first_run:
            return
        # The thread may have made it before it had a principal.
        own, nameless = (self.duplicates_subject(names_objects, it) for it in (True, False))
        earlier = (
            each
            for subject in dict.fromkeys((own, nameless))
            for each in draft.view.calls_of(subject, tool, draft.now - _DUPLICATES_WITHIN, math.inf, False)
            if each.state == "done" and (subject == own or each.thread == draft.author.thread)
        )
        write = next(earlier, None) or self._duplicate_of_older_release(subjects)
        if write and not self._rerun.is_harmless_after(write):
            # Whoever said yes here, or chose these values, may not have known of it.
            if write.thread != draft.author.thread or self._call.edit_of:
                self.rewords = write
            self.may_repeat = (
                f"it would repeat {self._named(write)}. If that is usual, make the tool `repeatable`."
            )

    def _duplicate_of_older_release(self, subjects: tuple[str, ...]) -> Call | None:
        """A write of journal version 2 is filed only under its objects."""
        view, since = self._draft.view, self._draft.now - _DUPLICATES_WITHIN
        if not (gap := view.get(UNTRACKED_UNTIL)) or gap.at < since:
            return None
        writes = (
            it for each in subjects for it in view.calls_of(each, self._call.tool, since, gap.at, False)
        )
        return next(
            (it for it in writes if it.state == "done" and self.is_like(it) and self._concerns(it)), None
        )

    @property
    def subject_of_sum(self) -> str:
        """A lock for a payment that names no object. While one runs, it is not known whether another is its retry."""
        whose = self._draft.principal or person_of(self._draft, self._draft.author.thread)[-1].removeprefix(
            "principal:"
        )
        sums = sorted(str(each.normalize()) for each in rewording.sums_in(self._args))
        return f"sum:{digest((self._call.tool, whose, sums or self._likeness), 16)}"

    def duplicates_subject(self, names_objects: bool, by_principal: bool = True) -> str:
        """Names the writes like this one that are for the same person."""
        thread = self._draft.author.thread
        principal = by_principal and (self._draft.principal or self._draft.view.get(PRINCIPALS(thread)))
        whose = f"principal:{principal}" if principal else "" if names_objects else thread_subject(thread)
        return f"like:{digest((self._likeness, whose), 16)}"

    def look_for_rewording(self, doubtful: list[Call], named: list[Reference], unlisted: list[str]) -> None:
        """Only this call waits. The earlier write may be another, so that is not put in doubt."""
        rerun, is_money = self._rerun, rewording.moves_money(self._call.tool, self._args)
        if rerun.first_run or self.follows:
            return
        ids, keys = {each.id for each in named}, {folded_key(each.key) for each in named}
        troubled = self._troubled_on(ids, doubtful, is_money) if ids else self._troubled_of_person(is_money)
        if ids and is_money:  # The tool may take W1 for #W1, and `ids` may list only the card.
            own = _objects_of(subject_for(each.kind, each.key) for each in named)
            alike = (it for it in self._troubled_of_person(is_money) if ids.isdisjoint(it.ids))
            troubled += [
                it
                for it in alike
                if not own.isdisjoint(_objects_of(it.subjects))
                or rewording.pays_for_the_same(self._args, it.args, is_in_doubt=True)
            ]
        unclear = self._unclear(ids, is_money)
        for write in (*troubled, *unclear):
            has_its_key = (
                rerun.is_idempotent and rewording.retry_keys(self._args) and not rerun.has_other_key(write)
            )
            marks = (self._draft.view.get(each) for each in (self._told(write), self._past(write)))
            is_past = WENT_ON in marks
            if (
                has_its_key
                or is_past
                or rerun.repeats(write)
                or (not ids and write.tool != self._call.tool and _is_about_others(write, unlisted))
            ):
                continue
            # An error invites a correction. Where that could pay twice, a person is asked all the same.
            may_be_corrected = not is_money and (write.state != "done" or rerun.is_idempotent)
            if write not in troubled and not is_money:
                may_be_retry = False
            elif (
                write.tool != self._call.tool
                or self._is_by_other_means(write)
                or (is_money and rewording.shares_a_line(self._args, write.args, write in troubled))
            ):
                may_be_retry = True
            elif ids:
                may_be_retry = rewording.may_be_reworded(self._args, write.args, keys, may_be_corrected)
            else:
                may_be_retry = rewording.changes_only_words(self._args, write.args, is_money)
                # Any other argument may be a reference that the model makes up anew.
                may_be_retry |= (
                    is_money and write in troubled and rewording.pays_the_same(self._args, write.args)
                )
                if write in troubled:
                    may_be_retry |= self._leaves_no_answer(write)
                    is_unanswered = write.state != "unexplained"
                    may_be_retry |= rewording.changes_little(self._args, write.args, is_money, is_unanswered)
                may_be_retry &= self._has_secrets_of(write)
            if may_be_retry or (
                (write in unclear or self._had_other_ids(write, ids)) and self.is_like(write)
            ):
                self.rewords = write
                ending = "did happen, after a time of doubt" if write.state == "done" else "may have happened"
                if write not in troubled:
                    ending = "may have happened, though its answer does not plainly say so"
                self.may_repeat = f"it may be a retry of {self._named(write)}, which {ending}."
                self._goes_past = None if is_money else self._past(write)
                return

    def _leaves_no_answer(self, write: Call) -> bool:
        """Then any call may be its retry, in whatever words. A coding agent's next command seldom is."""
        return write.state in OUTCOME_UNKNOWN and not group_of(write.tool) and self._concerns(write)

    def _had_other_ids(self, write: Call, ids: set[str]) -> bool:
        """Then the very same call has not met it among the writes in doubt."""
        return not ids and write.state != "done" and write.digest not in write.ids

    def _troubled_on(self, ids: set[str], doubtful: list[Call], is_money: bool) -> list[Call]:
        """This tool's writes on these objects that are in doubt, or have lately been found done.

        Where money moves, a model may also try another tool, such as a credit after a refund's error.
        """
        draft, tool = self._draft, self._call.tool
        numbers = sorted({int(n) for id in ids for n in still_news(draft, on_object(tool, id))}, reverse=True)
        found = filter(None, (draft.view.call(n, with_result=False) for n in numbers))
        return [
            write
            for write in (*doubtful, *found)
            if (write.tool == tool or (is_money and self._may_pay_the_same(write)))
            and (not ids.isdisjoint(write.ids) if is_money else ids <= {*write.ids} or ids >= {*write.ids})
        ]

    def _may_pay_the_same(self, write: Call) -> bool:
        return rewording.moves_money(write.tool, write.args) and rewording.may_have_same_sum(
            self._call.tool, self._args, write.args
        )

    def _unclear(self, ids: set[str], is_money: bool) -> list[Call]:
        """Those of the same person that are done, but whose answers may be read as failures."""
        draft, thread = self._draft, self._draft.author.thread
        tools = (self._call.tool, ANY_PAYMENT) if is_money else (self._call.tool,)
        marks = (on_object(tool, each) for tool in tools for each in (*ids, *person_of(draft, thread)))
        numbers = sorted({int(n) for mark in marks for n in recent_in(draft, UNCLEAR(mark))}, reverse=True)
        writes = filter(None, (draft.view.call(n, with_result=False) for n in numbers))
        return [
            write
            for write in writes
            if repeats.is_for_the_same_person(draft.view, thread, write)
            and self._may_follow_unclear(write, ids)
        ]

    def _may_follow_unclear(self, write: Call, ids: set[str]) -> bool:
        has_its_object = not ids.isdisjoint(write.ids)
        if write.tool == self._call.tool:
            return not ids or has_its_object or self.is_like(write) or self._is_by_other_means(write)
        is_for_the_same = has_its_object or rewording.pays_for_the_same(
            self._args, write.args, is_in_doubt=True
        )
        return is_for_the_same and self._may_pay_the_same(write)

    def _is_by_other_means(self, write: Call) -> bool:
        return rewording.moves_money(write.tool, write.args) and rewording.pays_for_the_same(
            self._args, write.args, is_in_doubt=False
        )

    def _troubled_of_person(self, is_money: bool) -> list[Call]:
        """The same for writes that name no object. An error invites a correction, unless that could pay twice."""
        draft, thread = self._draft, self._draft.author.thread
        tools = (self._call.tool, ANY_PAYMENT) if is_money else (self._call.tool,)
        listed = (
            draft.view.get(TROUBLED(on_object(it, each))) for it in tools for each in person_of(draft, thread)
        )
        numbers = sorted({n for each in listed for n in each or ()}, reverse=True)
        found = [
            write
            for write in filter(None, (draft.view.call(n, with_result=False) for n in numbers))
            if is_troubled(draft, write)
            and (
                write.tool == self._call.tool
                or write.state in OUTCOME_UNKNOWN
                or rewording.pays_the_same(self._args, write.args)
            )
            and (is_money or write.state != "unexplained" or self.is_like(write))
        ]
        # One of journal version 2 is in no such list, and one with `ids` that have since gone has other subjects.
        return found + [
            write
            for write in draft.view.doubtful_writes([tool_subject(self._call.tool)])
            if write.n not in numbers
            and (
                self.is_like(write)
                or repeats.is_for_the_same_person(draft.view, thread, write)
                or (is_money and self._may_be_for_the_same_person(write))
            )
        ]

    def _may_be_for_the_same_person(self, write: Call) -> bool:
        """Only two principals tell two people apart."""
        view = self._draft.view
        own = self._draft.principal or view.get(PRINCIPALS(self._draft.author.thread))
        has_both = own and view.get(PRINCIPALS(write.thread))
        return not has_both and rewording.may_have_same_parties(self._args, write.args)

    def _has_secrets_of(self, write: Call) -> bool:
        """Stored, all secrets look alike. A text that was cut may be reworded like any other."""
        args = self._call.args
        secrets = (
            name for name in write.fingerprints if write.args.get(name) == SECRET and is_key(args.get(name))
        )
        return all(fingerprint(write.n, args[name]) == write.fingerprints[name] for name in secrets)

    def _past(self, write: Call) -> Register[str]:
        """Set once a person has let the thread go on with another call, which says nothing of an equal one."""
        return TOLD_DONE(f"{write.n}~:{self._draft.author.thread}")

    def is_like(self, write: Call) -> bool:
        as_made = {self._digest, self._call.edit_of} - {""}
        return write.likeness == self._likeness or not as_made.isdisjoint((write.digest, write.edit_of))

    def note_stopped_by(self, write: Call) -> None:
        if self.is_like(write):
            self.stopped_by = write.n
        if (
            write.thread != self._draft.author.thread
            and write.state != "done"
            and self._draft.view.get(self._told(write)) is None
        ):
            self._draft.set_register(self._told(write), _STOPPED)

    @property
    def _occasion(self) -> str:
        """Empty if it is not known which response made the call."""
        return repeats.response_in(self._call.key or "")

    def _told(self, write: Call) -> Register[str]:
        return told_in(self._draft.author.thread, write)

    def _was_told(self, write: Call) -> bool:
        return bool(self._occasion) and self._draft.view.get(self._told(write)) == self._occasion

    def _found_done(self) -> Call | None:
        """The latest such write of this person that is like this call."""
        draft = self._draft
        found = still_news(draft, self._likeness) | still_news(draft, self._digest)
        writes = (draft.view.call(n, with_result=False) for n in sorted(map(int, found), reverse=True))
        return next((write for write in writes if write and self._concerns(write)), None)

    def _concerns(self, write: Call) -> bool:
        """A thread that its doubt has stopped is told too, unless that is known to be another person's."""
        view, thread = self._draft.view, self._draft.author.thread
        known = {view.get(PRINCIPALS(each)) for each in (thread, write.thread)} - {None}
        was_stopped = len(known) < 2 and view.get(self._told(write)) is not None
        return was_stopped or repeats.is_for_the_same_person(view, thread, write)

    def _named(self, write: Call) -> str:
        """Another thread's values are not shown."""
        is_own = write.thread == self._draft.author.thread
        return f"the earlier {call_in_brief(write) if is_own else f'{write.tool} like this one'}"

    def _did_happen(self, write: Call) -> str:
        return f"{self._named(write)}, whose outcome was unknown, did happen"

    def _refusal(self, write: Call) -> Stop:
        """The call is not called done, since a later write may have undone the first."""
        text = f"Not run: {self._did_happen(write)}. Make this call again only if it is meant as another."
        return Stop(CallVerdict("refused", "busy", text))


def _objects_of(subjects: Iterable[str]) -> set[tuple[str, str]]:
    """Each kind and key, without the signs that a tool may take no notice of."""
    parts = (each.removeprefix(unlisted_subject("")).partition("#") for each in subjects)
    return {(kind, bare_key(key).lstrip("0")) for kind, _, key in parts if key}


def _is_about_others(write: Call, subjects: list[str]) -> bool:
    """Whether it names other objects of the same kind, by `ids` or by the names of its arguments."""
    its, own = _objects_of(write.subjects), _objects_of(subjects)
    return its.isdisjoint(own) and not dict(its).keys().isdisjoint(dict(own))
