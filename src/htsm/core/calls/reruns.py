"""When an idempotent write may run again.

It is safe only with the same values, and validation may make new ones each time, such as an idempotency key.
"""

import math
from functools import cached_property
from itertools import islice

from htsm.core.calls import arguments, repeats
from htsm.core.calls.answers import CallVerdict, MustValidate, Stop
from htsm.core.calls.keys import thread_subject
from htsm.core.calls.storing import Storing, call_in_brief
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.records import Call
from htsm.core.registers import FOUND_DONE, TOLD_DONE
from htsm.environment.durations import seconds
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_RECENT = 100


class Rerun:
    """One call, as a possible second run of an earlier one."""

    def __init__(
        self, draft: Draft, call: BeginCall, tool: Tool, storing: Storing, digest: str, likeness: str
    ) -> None:
        self._draft, self._call, self._storing = draft, call, storing
        self._digest, self._likeness = digest, likeness
        self._before = call.before if tool.idempotent else None
        self.is_safe = tool.idempotent
        self.has_first_values = False
        """It is the second run of a write in doubt, with the values that validation made for that."""
        self.answered_for: int | None = None
        """The earlier write whose ending this call has been told, in place of running."""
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
        return self.is_safe and (self._before is None or all(map(self.repeats, alike)))

    def keep_values(self, doubtful: list[Call], stored_args: Fields) -> None:
        """Raises MustValidate if it is to get the values of its first run."""
        earlier = [write for write in doubtful if write.digest == self._digest]
        if not (earlier and self._before):
            return
        is_same = all(write.args == stored_args for write in earlier)
        # Validation may fill in the customer, so another thread's values are not this call's.
        is_own = all(write.thread == self._draft.author.thread for write in earlier)
        if is_own and not is_same and self._before.values == "first":
            raise MustValidate(earlier[-1].args)
        self.is_safe = self.has_first_values = is_same and self.is_repeatable

    def tell_if_settled(self) -> None:
        """A model that was told to call again may do so after the first run has been found done. Raises Stop."""
        last = self._last_alike() if self._before else None
        if last is None or last.state != "done" or not last.was_in_doubt:
            return
        if self._draft.view.get(TOLD_DONE(last.n)) is not None and not self._was_told(last):
            # Only a later response is sure to have been made in knowledge of what was told.
            is_later = repeats.response_in(self._call.key or "")
            self.why_to_ask = "" if is_later else f"{_did_happen(last)}. This would be another."
            return
        self._draft.set_register(TOLD_DONE(last.n), self._occasion)
        self.answered_for = last.n if last.digest == self._digest else None
        raise _refusal(last)

    def note_stopped_by(self, write: Call) -> None:
        """A retry that is stopped by its own first run stands for that, or it would run once that has been settled."""
        if write.digest == self._digest and write.thread == self._draft.author.thread:
            self.answered_for = write.n

    def tell_once_if_it_happened(self) -> None:
        """For a write that is not idempotent. The model may not know that the first was done. Raises Stop."""
        register = FOUND_DONE(f"{self._likeness}:{self._draft.author.thread}")
        if self._likeness and not self.is_safe and (n := self._draft.view.get(register)):
            self._draft.set_register(register, None)
            write = self._draft.view.call(n, with_result=False)
            if write and self._draft.now - write.at <= seconds(self._draft.config.hold_ttl):
                self.note_stopped_by(write)
                raise _refusal(write)

    def tell_again(self, write: Call) -> None:
        """For a call whose id stands for this write. Raises Stop if it was refused on that account before."""
        if write.was_in_doubt and self._was_told(write):
            raise _refusal(write)

    @property
    def _occasion(self) -> str:
        key = self._call.key or ""
        return repeats.response_in(key) or key

    def _was_told(self, write: Call) -> bool:
        return bool(self._occasion) and self._draft.view.get(TOLD_DONE(write.n)) == self._occasion

    def _last_alike(self) -> Call | None:
        subject = thread_subject(self._draft.author.thread)
        calls = islice(self._draft.view.calls_of(subject, self._call.tool, 0, math.inf, False), _RECENT)
        return next(
            (call for call in calls if self._digest == call.digest or self._likeness == call.likeness), None
        )


def _did_happen(write: Call) -> str:
    return f"the earlier {call_in_brief(write)}, whose outcome was unknown, did happen"


def _refusal(write: Call) -> Stop:
    """The call is not called done, since a later write may have undone the first."""
    text = f"Not run: {_did_happen(write)}. Make this call again only if it is meant as another."
    return Stop(CallVerdict("refused", "busy", text))
