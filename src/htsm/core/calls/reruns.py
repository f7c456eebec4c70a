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
from htsm.core.registers import TOLD_DONE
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
        key, earlier = (
            self._call.key or "",
            f"the earlier {call_in_brief(last)}, whose outcome was unknown, did happen",
        )
        told, occasion = self._draft.view.get(TOLD_DONE(last.n)), repeats.response_in(key) or key
        if told is not None and not (told and told == occasion):
            # Only a later response is sure to have been made in knowledge of what was told.
            self.why_to_ask = "" if repeats.response_in(key) else f"{earlier}. This would be another."
            return
        self._draft.set_register(TOLD_DONE(last.n), occasion)
        text = f"Not run: {earlier}. Make this call again only if it is meant as another."
        self.answered_for = last.n if last.digest == self._digest else None
        # It is not called done, since a later write may have undone it.
        raise Stop(CallVerdict("refused", "busy", text))

    def _last_alike(self) -> Call | None:
        subject = thread_subject(self._draft.author.thread)
        calls = islice(self._draft.view.calls_of(subject, self._call.tool, 0, math.inf, False), _RECENT)
        return next(
            (call for call in calls if self._digest == call.digest or self._likeness == call.likeness), None
        )
