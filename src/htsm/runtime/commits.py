"""Letting concurrent callers share a commit, since most of a request's time goes in waiting for the disk.

Callers put their requests in one queue. Whoever finds no commit under way becomes the leader: it decides
every waiting request in one transaction and commits it, while the others sleep. Nobody is answered before
the commit that holds their request is durable.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from htsm.core.inputs import Request
from htsm.errors import JournalError
from htsm.journal.database import IO
from htsm.journal.journal import Journal, Overtaken
from htsm.journal.transaction import WriteTransaction
from htsm.remedies import Advice, remedy
from htsm.runtime.step import StepResult

_MOST = 256
"""Requests in one commit. The bound keeps the first of them from waiting long, and lets other writers in."""

OnDecided = Callable[[StepResult], None]


class Submission:
    """One request on its way to the journal."""

    __slots__ = ("alone", "ended", "on_decided", "request", "result")

    def __init__(self, request: Request, on_decided: OnDecided | None = None) -> None:
        """`on_decided` is called before the commit, and so before any handler can run for the step."""
        self.request = request
        self.on_decided = on_decided
        self.ended = False
        self.alone = False
        """It was in a transaction that failed, and now gets one to itself."""
        self.result: StepResult | BaseException
        """It counts only once `ended` is set."""

    @property
    def has_effects(self) -> bool:
        return isinstance(self.result, StepResult) and self.result.has_effects

    def step(self) -> StepResult:
        """What came of it. Raises the error that kept it from being stored."""
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


class SharedCommits:
    def __init__(
        self, journal: Journal, decide: Callable[[WriteTransaction, Submission], StepResult]
    ) -> None:
        self._journal, self._decide = journal, decide
        self._waiting: deque[Submission] = deque()
        self._mutex = threading.Lock()
        self._leader_left = threading.Condition(self._mutex)
        self._has_sleepers = False
        self._leader: int | None = None

    def commit(self, submissions: Sequence[Submission]) -> None:
        """Return when each has its result. The caller must not hold the journal's lock."""
        me, last = threading.get_ident(), submissions[-1]
        try:
            with self._mutex:
                self._waiting.extend(submissions)
                while self._leader is not None and not last.ended:
                    self._has_sleepers = True
                    self._leader_left.wait()
                if last.ended:
                    return
                self._leader = me
            while not last.ended and self._commit_group():
                pass
            for submission in submissions:
                if not submission.ended:  # An earlier leader took it from the queue, and was interrupted.
                    submission.result = _cut_short()
        finally:
            # After Ctrl-C, the next leader must not run what this caller has given up.
            for submission in submissions:
                submission.ended = True
            if self._leader == me:
                with self._mutex:
                    self._leader = None
                    if self._has_sleepers:
                        self._leader_left.notify_all()
                        self._has_sleepers = False

    def _take(self, group: list[Submission]) -> bool:
        """Move the next waiting submission into a group, if it can join."""
        waiting = self._waiting
        while waiting and waiting[0].ended:
            waiting.popleft()
        if not waiting or (group and (len(group) == _MOST or group[0].alone or waiting[0].alone)):
            return False
        group.append(waiting.popleft())
        return True

    def _commit_group(self) -> bool:
        """Commit the requests at the head of the queue, and say whether there were any."""
        group: list[Submission] = []
        committing = False

        def end_all() -> None:
            for submission in group:
                submission.ended = True

        if not self._take(group):
            return False
        try:
            with self._journal.write(on_stored=end_all, may_repeat=True) as transaction:
                group[0].result = self._decide(transaction, group[0])
                while self._waiting and self._take(group):
                    group[-1].result = self._decide(transaction, group[-1])
                if len(group) > 1:
                    transaction.flush()  # So that an error in writing the rows is not taken for the commit's.
                committing = True
        except Overtaken:
            self._waiting.extendleft(reversed(group))
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            if committing or (len(group) == 1 and not interrupted):
                # A commit that failed may have taken effect all the same, so nothing in it may run again.
                for submission in group:
                    if not submission.ended:
                        submission.result, submission.ended = _cut_short() if interrupted else error, True
            else:
                # Nothing was stored. Trying each alone keeps one caller's trouble from reaching the others.
                for submission in group:
                    submission.alone = True
                self._waiting.extendleft(reversed(group))
            if interrupted:
                raise
        return True


def _cut_short() -> JournalError:
    why = "The commit was interrupted, and may or may not have taken effect. "
    return JournalError(Advice(why, "Look in ", remedy("log"), ", or repeat it with its key."), IO)
