"""The earlier calls that a rule sees, in `calls` and `writes`. What is not known of one is an error to use."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, Literal

from htsm.core.calls import arguments
from htsm.core.calls.declared import with_stored_defaults
from htsm.core.calls.keys import folded_key, keys_in, shared_key, subject_for, thread_subject, unfiled_subject
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.open_reads import may_still_answer, open_reads
from htsm.core.calls.repeats import is_for_the_same_person
from htsm.core.calls.storing import NOT_STORED, UNSEEN, fingerprint, is_stand_in, parsed, with_gaps
from htsm.core.calls.unproven import Unproven
from htsm.core.records import Call
from htsm.core.registers import PRUNED_READS
from htsm.environment.expressions.cel.values import LoneObject, Missing
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.history import Selection
from htsm.wire.message import Fields

Unanswered = Literal["failed", "awaited"]
"""Why a read has given no plain answer."""


def is_failed_read(call: Call) -> bool:
    return not call.ids and call.state != "done"


class History:
    """For judging one call. `keys` are those that it names."""

    def __init__(
        self, knowledge: Knowledge, tool: str, keys: Collection[str | int], runs_again: Callable[[Call], bool],
        inside: Collection[int] = (), is_for_money: bool = False,
    ) -> None:  # fmt: skip
        """`runs_again` picks out the earlier runs of an idempotent call, which do not count while in doubt.

        `inside` has the numbers of the calls that this one runs inside, which cannot end before it does.
        """
        self._inside, self._is_for_money = inside, is_for_money
        self._knowledge, self._view, self._runs_again = knowledge, knowledge.draft.view, runs_again
        self._keys: dict[str, str | int] = {shared_key(key): key for key in keys if isinstance(key, str)}
        self._tool = tool
        self.counting: set[str] = set()
        """The subjects in whose writes a rule has looked for this very tool."""
        self.doubtful: dict[int, Call] = {}
        """The writes that it has given which may not have happened."""
        self.without: Collection[int] = ()
        """Those of them that are to be left out."""
        self.unclear: dict[int, Call] = {}
        """Those that it has given which are done, but whose answers may be read as failures."""
        self.without_unclear = False
        self.failed_reads: set[Unanswered] = set()
        """The sorts of such reads that it has met."""
        self.with_failed_reads: Collection[Unanswered] = ()
        """Those of them that are to be given."""
        self.unproven = Unproven(knowledge.draft.environment.fields_used)
        self.hangs_on_open_read = False
        """A guard's verdict may change when a read that is under way has ended."""

    def calls(self, selection: Selection, hides_withheld: bool = False) -> Iterator[tuple[int, Fields]]:
        thread, about = self._knowledge.draft.author.thread, selection.about
        subject = thread_subject(thread) if about is None else self._subject(*about)
        if about and selection.has_tool(self._tool):
            self.counting.add(subject)
        if about:
            self._require_filed(*about, subject, selection)
        self._require_entries(subject, selection)
        yield from self._open_reads(selection) if about is None else ()
        key = about and self._knowledge.key_of(*about)
        needs_plain_answers = self._is_for_money and not selection.with_results
        for tool in filter(selection.has_tool, self._view.tools_in(subject)):
            for call in self._view.calls_of(subject, tool, *selection.span(tool), selection.with_results):
                if is_failed_read(call) or (key is not None and _is_on_a_like_key(call, key)):
                    if not self._gives("failed"):
                        continue
                elif call.state != "done":
                    if call.n in self.without or (self._runs_again(call) and call.state != "running"):
                        continue
                    self.doubtful[call.n] = call
                elif call.is_unclear or (call.ids and call.is_vague and needs_plain_answers):
                    if self.without_unclear:
                        continue
                    self.unclear[call.n] = call
                seen = {"tool": tool, "args": self._args(call), "at": call.at}
                if hides_withheld and not is_for_the_same_person(self._view, thread, call):
                    seen["args"] = Missing("it is not known")
                if selection.with_results:
                    is_hidden = hides_withheld and (call.answer == "withheld" or call.thread != thread)
                    seen["result"] = Missing("it is not known") if is_hidden else _result(call)
                # A write is judged so only where a payment's rule reads its result, and so has a say in how it went.
                is_unproven = _is_unproven(call) and (
                    not call.ids or (self._is_for_money and selection.with_results)
                )
                if given := self.unproven.as_given(call.n, seen, selection) if is_unproven else seen:
                    yield call.n, given
        for tool, at in (self._view.get(PRUNED_READS(thread)) or {}).items() if about is None else ():
            if selection.has_tool(tool) and at >= selection.span(tool)[0]:
                raise GuardError(
                    f"this conversation's earlier calls of {tool} have been pruned; begin a new one"
                )

    def _require_entries(self, subject: str, selection: Selection) -> None:
        """A write that named objects had an entry. If that has gone, its tool may have been renamed to this one."""
        entry_for = self._knowledge.draft.environment.entry_for
        for tool in self._view.tools_in(subject) if selection.has_tool(self._tool) else ():
            if selection.has_tool(tool) or entry_for(tool):
                continue
            latest = next(iter(self._view.calls_of(subject, tool, *selection.span(self._tool), False)), None)
            if latest and latest.ids and latest.digest not in latest.ids:
                raise GuardError(
                    f"an earlier {tool} may be this tool under an old name. "
                    f"A person has to give {tool} an entry again, and name it in the rule if it counts"
                )

    def _require_filed(self, kind: str, key: str | int, subject: str, selection: Selection) -> None:
        keys = (None, key, self._knowledge.key_of(kind, key))
        for unfiled in dict.fromkeys(unfiled_subject(kind, each) for each in keys):
            for tool in filter(selection.has_tool, self._view.tools_in(unfiled)):
                calls = self._view.calls_of(unfiled, tool, *selection.span(tool), False)
                if any(subject not in call.subjects for call in calls):
                    raise GuardError(f"it is not known which {kind} an earlier {tool} concerned")

    def _open_reads(self, selection: Selection) -> Iterator[tuple[int, Fields]]:
        draft = self._knowledge.draft
        for read in reversed(open_reads(draft)):
            since, until = selection.span(read.tool)
            if read.n in self._inside and selection.with_results:
                continue  # It cannot have a result before this call has ended.
            if selection.has_tool(read.tool) and since <= read.at <= until:
                is_awaited = read.n not in self._inside and may_still_answer(draft, read)
                if self._gives("awaited" if is_awaited else "failed"):
                    result = Missing(f"an earlier {read.tool} has not ended") if is_awaited else None
                    yield (
                        read.n,
                        {"tool": read.tool, "args": self._args(read), "at": read.at, "result": result},
                    )

    def _gives(self, sort: Unanswered) -> bool:
        self.failed_reads.add(sort)
        return sort in self.with_failed_reads

    def _subject(self, kind: str, key: str | int) -> str:
        if kind not in self._knowledge.draft.environment.written_kinds:
            raise GuardError(f"no write has a {kind} in its `ids`, so writes() would count nothing")
        return subject_for(kind, self._knowledge.key_of(kind, key))

    def _as_spelt_now(self, text: str) -> str | int:
        key = self._keys.get(shared_key(text), text)
        return key if folded_key(key) == folded_key(text) or self._gives("failed") else text

    def _args(self, call: Call) -> Any:
        args = with_stored_defaults(self._knowledge.draft.environment, call.args, call.defaults)
        args = arguments.with_texts(args, self._as_spelt_now) if self._keys else args
        if is_stand_in(args):
            return Missing(NOT_STORED)
        return {
            name: Missing(NOT_STORED, partial(_is_argument, call, name))
            if name in call.fingerprints
            else with_gaps(value)
            for name, value in args.items()
        }


def _is_unproven(call: Call) -> bool:
    """A read of journal version 2 has no digest, and nothing was noted of how it went."""
    return call.state == "done" and (call.is_vague or not call.digest)


def _is_on_a_like_key(write: Call, key: str | int) -> bool:
    """007 may be the object 7, or another. So its writes count against a call, and never for it."""
    alike = {folded_key(each) for each in keys_in(write.args) if shared_key(each) == shared_key(key)}
    return bool(alike) and folded_key(key) not in alike


def _is_argument(call: Call, name: str, value: str | int) -> bool:
    return fingerprint(call.n, value) == call.fingerprints[name]


def _result(call: Call) -> Any:
    if call.is_pruned:
        return Missing(f"the result of an earlier {call.tool} has been pruned")
    if call.ids and call.answer == "none":
        return Missing(f"the result of an earlier {call.tool} is not known")
    if call.result == UNSEEN and is_failed_read(call):
        return Missing(f"the result of an earlier {call.tool} was withheld")
    result = with_gaps(parsed(call.result))
    # As text, a list of one object may have come as that object alone.
    is_unclear = isinstance(call.result, str) and isinstance(result, dict) and bool(result)
    return LoneObject(result) if is_unclear else result
