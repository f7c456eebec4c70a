"""When a write may run again.

An idempotent one is safe only with the same values, and validation may make new ones each time, such as a key.
"""

from functools import cached_property

from htsm.core.calls import arguments, repeats, rewording
from htsm.core.calls.answers import CallVerdict, MustValidate, Stop
from htsm.core.calls.grounding import Reference
from htsm.core.calls.keys import folded_key, thread_subject
from htsm.core.calls.storing import Storing, call_in_brief
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.records import Call
from htsm.core.registers import FOUND_DONE, PRINCIPALS, TOLD_DONE, Register
from htsm.environment.durations import seconds
from htsm.environment.expressions.guard_syntax import references
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_WENT_ON = repeats.IN_RESPONSE
"""In place of an occasion: the thread was told, and has made such a write since."""
_STOPPED = repeats.IN_RESPONSE * 2
"""In place of an occasion: the thread was stopped by the doubt, and has not been told how that ended."""


class Rerun:
    """One call, as a possible second run of an earlier one."""

    def __init__(
        self, draft: Draft, call: BeginCall, tool: Tool, storing: Storing, digest: str, likeness: str
    ) -> None:
        self._draft, self._call, self._storing = draft, call, storing
        self._digest, self._likeness = digest, likeness
        self._before = call.before if tool.idempotent else None
        self.is_safe = self._is_idempotent = tool.idempotent
        self.follows: Call | None = None
        """The write, found done, after which this would be another."""
        self.has_first_values = False
        """It is the second run of a write in doubt, with the values that validation made for that."""
        self.stopped_by: int | None = None
        """The earlier write like it, on whose account it does not run."""
        self.first_run = 0
        """The write in doubt that it runs again, by the number of that write's first run."""
        self.may_repeat = ""
        """Set if it may be a replay or a reworded retry. Any yes to this very call will do."""
        self.why_to_ask = ""
        """Set if only a person can tell whether it is meant as another write."""

    @cached_property
    def is_repeatable(self) -> bool:
        """A secret is not stored, so there is no telling whether one that validation has set is the same."""
        if not (before := self._call.before):
            return True
        args, stored = self._call.args, self._storing.arguments
        kept = arguments.worked_out(stored(args), stored(before.written))
        return not before.has_other_state and arguments.worked_out(args, before.written) == kept

    def repeats(self, write: Call) -> bool:
        return self.is_safe and write.digest == self._digest

    def stands_for(self, write: Call) -> bool:
        """Whether the two count as one, in histories and limits."""
        thread = self._draft.author.thread
        return self.repeats(write) and repeats.is_for_the_same_person(self._draft.view, thread, write)

    def may_follow(self, alike: list[Call]) -> bool:
        """For unexplained writes. What validation generates is kept only for the very same call."""
        return self.is_safe and all(
            self.repeats(it) or not (self._before or it.edit_of or self._has_other_key(it)) for it in alike
        )

    def _is_harmless_after(self, write: Call) -> bool:
        return self._is_idempotent and not self._before and not self._has_other_key(write)

    def _has_other_key(self, write: Call) -> bool:
        return rewording.retry_keys(self._call.args) != rewording.retry_keys(write.args)

    def keep_values(self, doubtful: list[Call], stored_args: Fields) -> None:
        """Raises MustValidate if it is to get the values of its first run."""
        earlier = [write for write in doubtful if write.digest == self._digest]
        if not (earlier and self._before):
            return
        if any(map(self._is_beside, earlier)):
            self.is_safe = False
            return
        is_same = all(write.args == stored_args for write in earlier)
        # Validation may fill in the customer, so another thread's values are not this call's.
        is_own = all(write.thread == self._draft.author.thread for write in earlier)
        if is_own and not is_same and self._before.values == "first":
            raise MustValidate(earlier[-1].args)
        self.is_safe = self.has_first_values = is_same and self.is_repeatable

    def _is_beside(self, write: Call) -> bool:
        """Two calls of one response are two writes: the model knew nothing of the first when it made the second."""
        is_of_this_response = self._occasion and self._occasion == repeats.response_in(write.key)
        return bool(is_of_this_response and write.key != self._call.key)

    def tell_if_settled(self, is_early: bool) -> None:
        """A model may call again, not knowing that the first run has been found done. Raises Stop.

        An idempotent write is told early, before validation gives it new values. Any other is told after its rules.
        """
        if not (self._before if is_early else self._likeness and not self._before):
            return
        if (last := self._found_done()) is None:
            return
        told = self._draft.view.get(self._told(last))
        is_harmless = self._is_harmless_after(last) and last.edit_of != self._digest
        if told == _WENT_ON or (is_harmless and (told not in (None, _STOPPED) or not self._may_be_counted)):
            return
        if told not in (None, _STOPPED) and not self._was_told(last):
            # Only a later response is sure to have been made in knowledge of what was told. Money needs more.
            is_meant = self._occasion and not rewording.moves_money(last.tool)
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
        in_rules = (
            references(text, ("calls",)) or "writes" in text for text in environment.expressions_over_calls
        )
        return bool(environment.limits_of(self._call.tool)) or any(in_rules)

    def note_let_through(self) -> None:
        if self.follows:
            self._draft.set_register(self._told(self.follows), _WENT_ON)

    def note_runs_again(self, doubtful: list[Call]) -> list[Call]:
        """Gives those of the writes in doubt that this is another run of."""
        runs = [*filter(self.stands_for, doubtful)]
        self.first_run = min((run.first_run or run.n for run in runs), default=0)
        return runs

    def look_for_retry(self, since: int | None, subjects: tuple[str, ...]) -> None:
        """For a call whose key asked for the same write at the entry `since`, and does not stand for one."""
        if since is None or self.first_run or (self._is_idempotent and not self._before):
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

    def look_for_rewording(self, doubtful: list[Call], named: list[Reference]) -> None:
        """Only this call waits. The earlier write may be another, so that is not put in doubt."""
        if not named or self.first_run or self.follows:
            return
        draft, tool, ids = self._draft, self._call.tool, {each.id for each in named}
        numbers = sorted({int(n) for id in ids for n in _still_news(draft, _on_object(tool, id))})
        found = (draft.view.call(n, with_result=False) for n in reversed(numbers))
        news = (write for write in found if write and draft.view.get(self._told(write)) != _WENT_ON)
        args, keys = self._storing.arguments(self._call.args), {folded_key(each.key) for each in named}
        is_money = rewording.moves_money(tool)
        for write in (
            each for each in (*doubtful, *news) if each.tool == tool and not ids.isdisjoint(each.ids)
        ):
            has_its_key = (
                self._is_idempotent and rewording.retry_keys(args) and not self._has_other_key(write)
            )
            if (
                has_its_key
                or self.repeats(write)
                or not (is_money or ids <= {*write.ids} or ids >= {*write.ids})
            ):
                continue
            # An error invites a correction. Where that could pay twice, a person is asked all the same.
            may_be_corrected = not is_money and (write.state != "done" or self._is_idempotent)
            if rewording.may_be_reworded(args, write.args, keys, may_be_corrected):
                ending = "did happen, after a time of doubt" if write.state == "done" else "may have happened"
                self.may_repeat = f"it may be a retry of {self._named(write)}, which {ending}."
                self.follows = write if write.state == "done" else None
                return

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
        return _told_in(self._draft.author.thread, write)

    def _was_told(self, write: Call) -> bool:
        return bool(self._occasion) and self._draft.view.get(self._told(write)) == self._occasion

    def _found_done(self) -> Call | None:
        """The latest such write of this person that is like this call."""
        draft = self._draft
        found = _still_news(draft, self._likeness) | _still_news(draft, self._digest)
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


def _told_in(thread: str, write: Call) -> Register[str]:
    return TOLD_DONE(f"{write.n}:{thread}")


def _on_object(tool: str, id: str) -> str:
    return f"{tool} {id}"


def _still_news(draft: Draft, mark: str) -> dict[str, float]:
    found = draft.view.get(FOUND_DONE(mark)) or {}
    return {n: at for n, at in found.items() if draft.now - at <= seconds(draft.config.hold_ttl)}


def note_found_done(draft: Draft, write: Call, is_known_in_its_thread: bool = False) -> None:
    if is_known_in_its_thread:
        draft.set_register(_told_in(write.thread, write), _WENT_ON)
    on_objects = (_on_object(write.tool, id) for id in write.ids if id != write.digest)
    for mark in filter(None, (write.likeness or write.digest, write.edit_of, *on_objects)):
        draft.set_register(FOUND_DONE(mark), _still_news(draft, mark) | {str(write.n): draft.now})
