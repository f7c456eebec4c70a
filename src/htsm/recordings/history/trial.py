"""Going through a journal's entries under other rules, with the facts that those would have drawn from them."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from htsm.core import facts
from htsm.core.calls.answers import DONE, CallNote, CallVerdict
from htsm.core.configuring import configure
from htsm.core.draft import Draft
from htsm.core.facts import Fact
from htsm.core.inputs import MACHINE, Configure
from htsm.core.registers import CALL_REQUESTS, ENVIRONMENT, MARKS, PRINCIPALS
from htsm.environment.definition import Environment
from htsm.journal.entry import JournalEntry
from htsm.journal.replay import OLDEST, extend, scratch
from htsm.journal.transaction import WriteTransaction
from htsm.recordings.history.judging import Decided, Judge
from htsm.recordings.history.stored import (
    BY_THE_RULES,
    PastLookUps,
    PastRequests,
    StoredCall,
    call_in,
    note_of,
)

Found = Callable[[StoredCall, CallVerdict | str], None]
"""Is given a call with its verdict, or with the reason why it has none. A read may be given at both its entries."""
_NOT_STORED = "its result was withheld, and so not stored"


def go_through(
    entries: Iterable[JournalEntry],
    rules: Environment | None,
    is_wanted: Callable[[JournalEntry], bool],
    found: Found,
) -> None:
    """Without `rules`, each call is judged by those of its own time."""
    with scratch() as journal:
        extend(journal, _Trial(journal, rules, is_wanted, found).entries(entries))


def _what_results_teach(environment: Environment) -> object:
    tools = {
        name: (tool.learn, tool.identifies, tool.safe_to_show) for name, tool in environment.tools.items()
    }
    kinds = {
        kind: (each.key, each.pattern, each.read, each.fetch) for kind, each in environment.types.items()
    }
    return {name: how for name, how in tools.items() if any(how)}, {
        kind: how for kind, how in kinds.items() if any(how)
    }


def _marks(environment: Environment) -> object:
    return {name: tool.marks for name, tool in environment.tools.items() if tool.marks}


def _sets(fact: Fact, family: Any) -> bool:
    return type(fact) is facts.RegisterSet and fact.key in family


class _Trial:
    def __init__(
        self,
        journal: WriteTransaction,
        rules: Environment | None,
        is_wanted: Callable[[JournalEntry], bool],
        found: Found,
    ) -> None:
        self._journal, self._rules, self._is_wanted, self._found = journal, rules, is_wanted, found
        self._look_ups, self._requests = PastLookUps(), PastRequests()
        self._answered: tuple[str, ...] = ()
        """The questions whose request the entry at hand ends."""
        self._put_to_users: set[bytes] = set()
        """The calls that have waited for a confirmation. If one then waits for approval, it has had that."""
        self._reading: defaultdict[bytes, deque[int]] = defaultdict(deque)
        """The entries that let reads through which have not ended, by thread, tool and arguments."""

    def entries(self, stored: Iterable[JournalEntry]) -> Iterator[JournalEntry]:
        """Each must be applied before the next is asked for."""
        pruned_until = None
        for entry in stored:
            if entry.n > 0 and pruned_until is None:
                pruned_until = self._journal.pruned_until()
                self._compare_with(self._journal.environment)
                if self._rules:
                    yield replace(
                        entry, n=OLDEST + 1, thread=MACHINE.thread, facts=self._adopt(self._rules, entry.at)
                    )
            self._answered = self._requests.follow(entry)
            is_applied = pruned_until is not None and entry.n > pruned_until
            yield replace(entry, input=b"", facts=self._facts(entry) if is_applied else entry.facts)

    def _compare_with(self, old: Environment) -> None:
        """`old` is in force at this point of the history. What both would have stored alike is taken as stored."""
        new = self._rules or old
        self._old, self._differs = old, old != new
        self._teaches_otherwise = _what_results_teach(old) != _what_results_teach(new)
        self._marks_otherwise = _marks(old) != _marks(new)
        self._same_limits = {
            name
            for name, limit in new.limits.items()
            if name in old.limits
            and limit.counts_like(old.limits[name])
            and limit.tools == old.limits[name].tools
        }

    def _adopt(self, rules: Environment, at: float) -> list[Fact]:
        """As an edit of the file would: with its seeds, and with new limits counted from what a prune has kept."""
        draft = Draft(self._journal, MACHINE, at, os.urandom)
        configure(draft, Configure(self._journal.identity or "MACHINE#replay", replace(rules, routes={})))
        kept = (facts.ObjectChanged, facts.ShareTaken, facts.LimitCleared)
        return [ENVIRONMENT.fact(rules)] + [
            fact
            for fact in draft.facts
            if isinstance(fact, kept)
            or (type(fact) is facts.ObjectAdded and fact.object.memory == "inventory")
        ]

    def _facts(self, entry: JournalEntry) -> list[Fact]:
        kept = [fact for fact in entry.facts if self._is_kept(fact, entry)]
        if note := note_of(entry):
            kept = self._of_note(entry, note, kept)
        added, unique = set[str](), []
        for fact in kept:
            if type(fact) is facts.ObjectAdded:
                if fact.object.id in added or (self._rules and self._journal.object(fact.object.id)):
                    continue
                added.add(fact.object.id)
            unique.append(fact)
        return unique

    def _is_kept(self, fact: Fact, entry: JournalEntry) -> bool:
        match fact:
            case facts.RegisterSet(ENVIRONMENT.key, value):
                self._compare_with(msgspec.convert(value, Environment))
                return self._rules is None
            case facts.RegisterSet(key):
                # A person's answer was to the question of its time, so each call is asked about afresh.
                return key not in CALL_REQUESTS and not (self._marks_otherwise and key in MARKS)
            case facts.LimitCleared() | facts.ShareTaken() if self._rules and entry.kind == "configure":
                return False
            case facts.ShareTaken(share):
                return share.limit in self._same_limits
        return True

    def _of_note(self, entry: JournalEntry, note: CallNote, kept: list[Fact]) -> list[Fact]:
        if entry.kind == "fetch":
            self._look_ups.add(note)
            return kept
        judge = Judge(self._journal, entry.n, self._look_ups.take(entry.thread, entry.at))
        call, is_wanted = call_in(entry, note), self._is_wanted(entry)
        if call is None:
            return self._of_ended_write(entry, judge, kept)
        began = self._beginning_of(call)
        call = call._replace(granted=self._answered) if call.was is DONE else call
        if began and entry.verdict == "failed":
            kept.append(facts.SharesMoved(began, "returned"))
        asked = call.was.waits_for_a_person and msgspec.json.encode((call.thread, call.tool, call.args))
        if asked and call.was.code == "confirm":
            self._put_to_users.add(asked)
        if not (is_wanted or self._differs) or entry.code in ("duplicate", "edited"):
            return kept
        verdict: CallVerdict | str = DONE
        if not began:
            verdict, drawn = judge.beginning(call)
            is_confirmed = call.was.code == "approval" and asked in self._put_to_users
            is_confirmed = is_confirmed or "confirm" in call.granted
            if is_confirmed and not isinstance(verdict, str) and verdict.code == "confirm":
                verdict, drawn = judge.once_confirmed(call, drawn)
            if self._differs:
                kept = self._as_counted(call, judge, Decided(verdict, drawn), kept)
        if call.is_result:
            at_its_end, kept = self._of_ended_read(call, entry, judge, kept)
            verdict = at_its_end if verdict is DONE else verdict
        if is_wanted and call.was.code in BY_THE_RULES:
            self._found(call._replace(n=began or call.n), verdict)
        return kept

    def _beginning_of(self, call: StoredCall) -> int | None:
        """For the end of a read, the entry that let it through, if it has one."""
        if not call.is_result and (call.record or call.was is not DONE):
            return None
        key = msgspec.json.encode((call.thread, call.tool, call.args))
        if not call.is_result:
            self._reading[key].append(call.n)
            return None
        waiting = self._reading.pop(key, None)
        began = waiting.pop() if waiting else None
        if waiting:
            self._reading[key] = waiting
        return began

    def _as_counted(self, call: StoredCall, judge: Judge, decided: Decided, kept: list[Fact]) -> list[Fact]:
        """The entry's facts, with the call's shares, marks and histories under the other rules."""
        has_run = call.was is DONE or call.is_result
        drawn = judge.facts_if_it_runs(call) if has_run and decided.verdict is not DONE else decided.facts
        has_happened = call.record is not None or (has_run and not call.is_result)
        for fact in drawn:
            match fact:
                case facts.ShareTaken(share) if share.limit not in self._same_limits:
                    if has_happened or (share.standing == "final" and call.was.outcome != "held"):
                        kept.append(fact)
                case facts.RegisterSet(key) if key in MARKS and self._marks_otherwise and has_run:
                    kept.append(fact)
                case facts.CallStored(new) if call.record and self._has_other_entry(call.tool):
                    record = replace(call.record, ids=new.ids, subjects=new.subjects, consulted=new.consulted)
                    kept = [
                        facts.CallStored(record) if type(each) is facts.CallStored else each for each in kept
                    ]
        return kept

    def _has_other_entry(self, tool: str) -> bool:
        return self._old.entry_for(tool) != self._journal.environment.entry_for(tool)

    def _of_ended_read(
        self, call: StoredCall, entry: JournalEntry, judge: Judge, kept: list[Fact]
    ) -> tuple[CallVerdict | str, list[Fact]]:
        if not self._teaches_otherwise:
            return call.was, kept
        if call.record is None:
            return (DONE if call.was is DONE else _NOT_STORED), kept
        decided = judge.ending(call.record, call.record.result, entry.at, is_write=False)
        return decided.verdict, _as_learned(decided, kept)

    def _of_ended_write(self, entry: JournalEntry, judge: Judge, kept: list[Fact]) -> list[Fact]:
        for fact in entry.facts if self._teaches_otherwise else ():
            if type(fact) is facts.CallEnded and fact.answer == "whole":
                write = self._journal.call(fact.n, with_result=False)
                return (
                    _as_learned(judge.ending(write, fact.result, entry.at, is_write=True), kept)
                    if write
                    else kept
                )
        return kept


def _as_learned(decided: Decided, kept: list[Fact]) -> list[Fact]:
    """The fields that were learned at the time stay too, since later entries build on them."""
    if isinstance(decided.verdict, str):
        return kept
    learning = (facts.ObjectAdded, facts.ObjectLearned, facts.ObjectSeen)
    drawn = [fact for fact in decided.facts if isinstance(fact, learning) or _sets(fact, PRINCIPALS)]
    return drawn + [
        fact for fact in kept if type(fact) is not facts.ObjectSeen and not _sets(fact, PRINCIPALS)
    ]
