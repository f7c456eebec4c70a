"""The surfaces as one session has them: what is shared, with its own subgoal and next action.

The map holds every open subgoal, and the next action that was recorded last, so that a new session or a clone
resumes from it. The journal remembers which of those are whose. The default session takes the map as it stands.
A subagent starts from what its parent has, and keeps its own subgoal and next action out of the map.
"""

from functools import cached_property

import msgspec
from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.continuity.loop import ABANDON, Loop, retries
from htsm.continuity.map import Map, MapFile
from htsm.continuity.map_keys import SUBGOALS
from htsm.continuity.surface import Layout, checked_text
from htsm.continuity.worktree import WorkTree
from htsm.core import sessions
from htsm.core.outcome import Refusal
from htsm.core.registers import AUTO_NEXT_ACTION, Family, Register, RegisterValues, T
from htsm.core.sessions import LAST_NEXT_ACTION, NEXT_ACTIONS, RECORDS, SUBGOAL_OWNERS, Mark, NextAction
from htsm.remedies import Advice, Blank, remedy, without
from htsm.wire.compiler import timestamp

_WARNINGS = 5


class Focus:
    """It lasts for one command. The registers that it sets are for that command's entry in the journal."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.session = context.author.session
        self.parent = sessions.parent_of(self.session)
        self.layout = Layout(context.runtime.home.folder, context.runtime.environment.config)
        self.file = MapFile(self.layout)
        self.registers: RegisterValues = {}

    @cached_property
    def code(self) -> WorkTree:
        return WorkTree(self.layout, self.context.folder)

    @property
    def now(self) -> str:
        return timestamp(self.context.runtime.now())

    @property
    def loop(self) -> Loop:
        return Loop(self.layout, self.code, self.now, self.context.author.role != "operator")

    # Registers

    def get(self, register: Register[T]) -> T | None:
        if register.key in self.registers:
            value = self.registers[register.key]
            return None if value is None else msgspec.convert(value, register.type)
        with self.context.reading() as view:
            return view.get(register)

    def set(self, register: Register[T], value: T | None) -> None:
        if self.get(register) != value:
            self.registers |= register.to(value)

    def inherited(self, family: Family[T]) -> T | None:
        """This session's value, else its parent's, else the latest of any session."""
        values = (self.get(family(name)) for name in (*sessions.lineage(self.session), ""))
        return next((value for value in values if value is not None), None)

    def publish(self, family: Family[T], value: T | None) -> None:
        """Set this session's value, and unless it is a subagent, the one that later sessions start from."""
        self.set(family(self.session or ""), value)
        if not self.parent:
            self.set(family(""), value)

    def mark(self) -> Mark:
        """The present moment, in the journal and in the code."""
        entry, seen = self.context.runtime.head + 1, self.code.now if self.code.in_git else None
        if seen is None:
            return Mark(entry)
        self.code.keep(seen)
        return Mark(entry, seen.tree, seen.commit, bool(seen.files) or not seen.commit)

    def note_record(self) -> None:
        if self.code.in_git:
            self.publish(RECORDS, self.mark())

    # Reading

    def read(self) -> Map:
        """The map, with this session's subgoal first and without those of other sessions."""
        shared = self.file.read()
        if self.session is None:
            return shared
        owners, own = self._owners(shared), self._own_subgoal(shared)
        waiting = [it for it in shared.active_subgoals if it not in owners and it != own]
        action = self.next_action(shared)
        subgoals = (*([own] if own else []), *waiting)
        return replace(shared, active_subgoals=subgoals, next_action=action.text if action else None)

    def slips(self) -> list[str]:
        """Warnings of the slips in the map when it was last read."""
        warnings = self.file.warnings[:_WARNINGS]
        if more := len(self.file.warnings) - len(warnings):
            warnings.append(
                f"{self.file.name} has {more} more such slips. The next change to the map mends them all."
            )
        return warnings

    def elsewhere(self, content: Map) -> list[str]:
        """Lines on what the map holds for other sessions. `content` is what `read` gave."""
        shared = content if self.session is None else self.file.read()
        lines = [f"Subgoal: {it}" for it in shared.active_subgoals if it not in content.active_subgoals]
        differs = shared.next_action and shared.next_action != content.next_action
        steps = [shared.next_action] if differs else []
        # The map holds only the next action that was recorded last, which may be for none of these subgoals.
        generation = self._last_next_action(shared).generation
        for owner in self._owners(shared).values() if self.session else ():
            action = self.get(NEXT_ACTIONS(owner))
            if action and action.generation == generation and action.text not in ("", content.next_action):
                steps.append(action.text)
        return lines + [f"Their next step: {step}" for step in dict.fromkeys(steps)]

    def is_borrowed(self, subgoal: str | None) -> bool:
        """Whether another conversation opened it, and is not known to have ended."""
        return not self.parent and self._is_anothers(subgoal) and not self.is_left_behind(subgoal)

    def is_left_behind(self, subgoal: str | None) -> bool:
        owner = (self.get(SUBGOAL_OWNERS) or {}).get(subgoal or "")
        return owner is not None and owner != self.session and bool(self.get(sessions.ENDED(owner)))

    def refuse_borrowed(self, subgoal: str) -> None:
        if self.is_borrowed(subgoal):
            why = (
                f"Another session opened this subgoal, and may still be at work on it: {subgoal}\n"
                "If it is not your task, leave it open. If it is, first take it over with "
            )
            raise Refusal("subgoal_open", Advice(why, remedy("subgoal", text=subgoal), "."))

    def next_action(self, shared: Map) -> NextAction | None:
        """This session's, with when it was recorded if that is known."""
        last = self._last_next_action(shared)
        for name in sessions.lineage(self.session):
            own = self.get(NEXT_ACTIONS(name))
            if own and (sessions.parent_of(name) or own.generation == last.generation):
                return own if own.text else None
        return last if last.text else None

    def _last_next_action(self, shared: Map) -> NextAction:
        last, text = self.get(LAST_NEXT_ACTION) or NextAction(""), shared.next_action or ""
        # A person or git has changed the file, and that overrules what any session remembers.
        return last if last.text == text else NextAction(text, None, last.generation + 1)

    def _owners(self, shared: Map) -> dict[str, str]:
        owners = self.get(SUBGOAL_OWNERS) or {}
        return {text: owners[text] for text in shared.active_subgoals if text in owners}

    def _own_subgoal(self, shared: Map) -> str | None:
        for name in sessions.lineage(self.session):
            own = self.get(sessions.SUBGOALS(name))
            if own and (sessions.parent_of(name) or own in shared.active_subgoals):
                return own
            if own is not None and not sessions.parent_of(name):
                return None
        # A new session takes up the work where the last one left it.
        return next(reversed(self._owners(shared)), None)

    # Changing

    def settle(self) -> None:
        """Make what this session has been shown its own, so that no other session changes it unnoticed."""
        if self.session is None or self.parent:
            return
        shared = self.file.read()
        last, action = self._last_next_action(shared), self.next_action(shared)
        self.set(sessions.SUBGOALS(self.session), self._own_subgoal(shared) or "")
        self.set(LAST_NEXT_ACTION, last)
        self.set(NEXT_ACTIONS(self.session), replace(action or NextAction(""), generation=last.generation))
        self.set(RECORDS(self.session), self.inherited(RECORDS))

    def set_next_action(self, text: str | None) -> None:
        """None clears it. Another session's next action stays in the map then."""
        shared = self.file.read()
        last, old = self._last_next_action(shared), self.next_action(shared)
        action = NextAction("" if text is None else checked_text(text), self.mark(), last.generation)
        if self.session:
            self.set(NEXT_ACTIONS(self.session), action)
        if self.parent or not (text or (old and old.text == last.text)):
            self.set(LAST_NEXT_ACTION, last)
            return
        self.file.set("next_action", text)
        self.set(
            LAST_NEXT_ACTION, action if self.session else replace(action, generation=last.generation + 1)
        )
        self.registers |= AUTO_NEXT_ACTION.to(None)

    def open_subgoal(self, text: str) -> list[str]:
        """Gives warnings."""
        content = self.read()
        if content.subgoal not in (None, checked_text(text)) and not self._is_anothers(content.subgoal):
            why = f"One subgoal is open at a time, and this one is: {content.subgoal}\n"
            close = remedy("subgoal", close=True)
            raise Refusal("subgoal_open", Advice(why, "First run ", close, ", or ", ABANDON, "."))
        warnings = retries(content, text)
        if self.is_borrowed(text):
            warnings.append("Another session had it open. It is yours now.")
        if not self.parent:
            self.file.add(SUBGOALS, text)
            if content.subgoal not in (None, text):
                warnings.append(f"Another session's subgoal stays open: {content.subgoal}")
        if self.session:
            self.set(sessions.SUBGOALS(self.session), text)
            if not self.parent:
                self.set(SUBGOAL_OWNERS, self._owners(self.file.read()) | {text: self.session})
        return warnings

    def check_none_waits(self, text: str) -> None:
        """Refuse now a subgoal that could not be opened once the open one is closed."""
        waiting = () if self.parent else self.read().active_subgoals[1:2]
        if waiting and waiting[0] != text:
            why = f"Another subgoal waits its turn, and opens when this one closes: {waiting[0]}\nLeave out "
            raise Refusal("subgoal_open", Advice(why, without("subgoal"), "."))

    def end_subgoal(self, text: str, abandon: bool) -> list[str]:
        """Close or abandon the open subgoal, and say what that did."""
        subgoal, shared = self.read().subgoal, self.file.read()
        if subgoal is None:
            opening = remedy("subgoal", text=Blank("TEXT"))
            raise Refusal("no_subgoal", Advice("No subgoal is open. ", opening, " opens one."))
        if self._is_anothers(subgoal) or subgoal in shared.active_subgoals:
            self.refuse_subagent("ends its subgoal")
        self.refuse_borrowed(subgoal)
        scratch_is_in_use = bool(self.parent or self._owners(shared).keys() - {subgoal})
        lines = (self.loop.abandon_subgoal if abandon else self.loop.close_subgoal)(
            subgoal, text, scratch_is_in_use
        )
        self.set(SUBGOAL_OWNERS, self._owners(self.file.read()) or None)
        if self.session:
            self.set(sessions.SUBGOALS(self.session), "")
        return lines

    def _is_anothers(self, subgoal: str | None) -> bool:
        if self.parent and self.session:
            return subgoal != self.get(sessions.SUBGOALS(self.session))
        return self.session is not None and self._owners(self.file.read()).get(subgoal or "") not in (
            None,
            self.session,
        )

    def refuse_subagent(self, what: str) -> None:
        if self.parent:
            record = remedy("evidence", text=Blank("TEXT"))
            why = f"Only the agent that started you {what}. Report to it, or record a finding with "
            raise Refusal("forbidden", Advice(why, record, "."))
