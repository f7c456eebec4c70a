"""The other writes that a call must wait for, or that stop it because nobody knows how they ended."""

from collections.abc import Collection

from htsm.core.calls import outcomes
from htsm.core.calls.answers import CallVerdict, MustQueue, Stop
from htsm.core.calls.keys import subjects_of
from htsm.core.calls.reruns import Rerun
from htsm.core.calls.retries import PossibleRetry
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.outcome import Refusal
from htsm.core.records import MAY_BE_RUNNING, OUTCOME_UNKNOWN, Call

GATED_TWICE = "gated_twice"


class OtherWrites:
    """As one call meets them."""

    def __init__(
        self, draft: Draft, input: BeginCall, rerun: Rerun, retry: PossibleRetry, digest: str
    ) -> None:
        self._draft, self._input, self._rerun = draft, input, rerun
        self._retry, self._digest = retry, digest

    def is_awaited(self, write: Call) -> bool:
        """Whether this thread has deferred the write. Its result cannot come while the thread's run waits for it."""
        is_own = write.thread == self._draft.author.thread
        return is_own and write.state == "deferred" and self._draft.now < (write.deadline or 0)

    def _blocks(self, write: Call) -> bool:
        """Whether a write's unknown outcome stops this call, which names one of its objects."""
        return write.state in OUTCOME_UNKNOWN and not self._rerun.repeats(write)

    def wait_for(self, writes: list[Call], doubtful: Collection[Call] = ()) -> None:
        """There is no point in waiting for a write that refuses this call, unless its result may soon change that."""
        self._refuse_if_gated_twice(writes)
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
        if ahead and self._draft.config.tools.mode != "observe":
            self.queue(is_in_vain=any(map(self.is_awaited, ahead)))

    def _refuse_if_gated_twice(self, writes: list[Call]) -> None:
        """An answer would be taken for the result of the outer call, which would then count as done."""
        outer = self._input.inside[-1] if self._input.inside and self._input.key is None else None
        if any(write.n == outer and write.digest == self._digest for write in writes):
            why = f"{self._input.tool} is behind this machine's gate twice. Give the framework the plain function."
            raise Refusal(GATED_TWICE, why)

    def queue(self, is_in_vain: bool = False) -> None:
        if not self._input.has_waited and not is_in_vain:
            raise MustQueue
        text = "Not run: another call on the same object has not ended. Try again later."
        raise Stop(CallVerdict("refused", "busy", text))

    def refuse_if_in_doubt(self, writes: list[Call], subjects: tuple[str, ...]) -> None:
        for write in filter(self._blocks, writes):
            self._retry.note_stopped_by(write)
            raise self._outcome_unknown(write, write.pending, subjects)
        again = [write for write in writes if write.state == "unexplained" and self._retry.is_like(write)]
        if again and not self._rerun.may_follow(again):
            self._retry.note_stopped_by(again[0])
            raise self.doubt(again, "the same call has come again", subjects)

    def escalate(self, writes: list[Call], why: str) -> list[int | None]:
        """Unexplained errors matter now, so a person has to find out how they ended. Gives their pending numbers."""
        why = f"it ended in an error that does not say whether it happened, and {why}"
        return [outcomes.move(self._draft, write, "doubt", why) for write in writes]

    def doubt(self, writes: list[Call], why: str, subjects: tuple[str, ...]) -> Stop:
        return self._outcome_unknown(writes[0], self.escalate(writes, why)[0], subjects)

    def _outcome_unknown(self, write: Call, n: int | None, subjects: tuple[str, ...]) -> Stop:
        is_own = write.thread == self._draft.author.thread
        is_alike = write.tool == self._input.tool and set(subjects) <= set(subjects_of(write))
        what = f"{write.tool} like this one" if is_alike else f"{write.tool} that this call depends on"
        text = (
            f"Not run: an earlier {what} began, and nobody knows how it ended. "
            "Do not repeat it. A person has to check first."
        )
        return Stop(CallVerdict("failed", "outcome_unknown", text, n=n if is_own else None))
