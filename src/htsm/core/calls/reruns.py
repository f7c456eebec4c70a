"""When an idempotent write may run again.

It is safe only with the same values, and validation may make new ones each time, such as a key.
"""

from functools import cached_property

from htsm.core.calls import arguments, repeats, rewording
from htsm.core.calls.answers import MustValidate
from htsm.core.calls.storing import Storing
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.records import Call
from htsm.environment.tools import Tool
from htsm.wire.message import Fields


class Rerun:
    """One call, as a possible second run of an earlier one."""

    def __init__(self, draft: Draft, call: BeginCall, tool: Tool, storing: Storing, digest: str) -> None:
        self._draft, self._call, self._storing = draft, call, storing
        self._digest = digest
        self._before = call.before if tool.idempotent else None
        self.is_safe = self.is_idempotent = tool.idempotent
        self.has_new_values = bool(self._before)
        """It is idempotent, and validation has had a part in its values."""
        self.has_first_values = False
        """It is the second run of a write in doubt, with the values that validation made for that."""
        self.first_run = 0
        """The write in doubt that it runs again, by the number of that write's first run."""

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
            self.repeats(it) or not (self._before or it.edit_of or self.has_other_key(it)) for it in alike
        )

    def is_harmless_after(self, write: Call) -> bool:
        return self.is_idempotent and not self._before and not self.has_other_key(write)

    def has_other_key(self, write: Call) -> bool:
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
        response = repeats.response_in(self._call.key or "")
        return bool(response and response == repeats.response_in(write.key) and write.key != self._call.key)

    def note_runs_again(self, doubtful: list[Call]) -> list[Call]:
        """Gives those of the writes in doubt that this is another run of."""
        runs = [*filter(self.stands_for, doubtful)]
        self.first_run = min((run.first_run or run.n for run in runs), default=0)
        return runs
