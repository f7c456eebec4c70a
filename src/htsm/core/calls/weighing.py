"""What a call's rules and limits say of it, with and without the writes that may not have happened."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from htsm.core.calls.answers import CallVerdict, Stop
from htsm.core.calls.declared import as_the_tool_gets
from htsm.core.calls.grounding import Reference
from htsm.core.calls.history import History
from htsm.core.calls.judging import Judge
from htsm.core.calls.keys import subject_for
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.limits import Limits
from htsm.core.calls.rewording import moves_money
from htsm.core.calls.setting import Setting
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.records import Call
from htsm.environment.expressions.json_paths import locate_keys
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

NO_ENTRY = Tool()


class Ruling(NamedTuple):
    broken: Stop | None
    needs_approval: bool = False
    question: str | None = None
    """For the principal."""
    in_the_way: list[Call] = []
    """The unexplained writes without which the call would pass."""
    why_to_ask: str = ""
    """Set if the rules hold, but may have been misled."""


class Weighing:
    """For one call. `is_this_write` tells the earlier runs of the same write, which do not count against it."""

    def __init__(
        self, draft: Draft, input: BeginCall, tool: Tool, args: Fields, knowledge: Knowledge, setting: Setting,
        is_this_write: Callable[[Call], bool],
    ) -> None:  # fmt: skip
        self._draft, self._input, self._tool, self._args = draft, input, tool, args
        self._knowledge, self._setting, self._is_this_write = knowledge, setting, is_this_write
        self.moves_money = not tool.reads and moves_money(input.tool, args)
        self.named: list[Reference] = []
        """The objects that the call names, once they have been found."""
        self.judges: list[Judge] = []
        self._limits: Limits | None = None

    def history(self) -> History:
        keys = [self._knowledge.key_of(kind, key) for kind, key, _ in self.named]
        return History(
            self._knowledge, self._input.tool, keys, self._is_this_write, self._input.inside, self.moves_money
        )

    def judge(self, knowledge: Knowledge, tool: Tool, history: History, is_strict: bool = True) -> Judge:
        filled = as_the_tool_gets(self._draft.environment, self._args, self._input.schema)
        self.judges.append(Judge(knowledge, tool, self._args, history, self._setting, is_strict, filled))
        return self.judges[-1]

    def measure(self, replaces: list[Call]) -> Limits:
        self._limits = self._measured(self._knowledge, replaces)
        return self._limits

    def shares(self) -> Limits:
        """A call that was stopped before its limits were measured is counted by what is known already."""
        return self._limits or self._measured(Knowledge(self._draft, None), [])

    def _measured(self, knowledge: Knowledge, replaces: list[Call]) -> Limits:
        is_judged = knowledge is self._knowledge
        return Limits(
            self._draft,
            self._input.tool,
            lambda: self.judge(knowledge, NO_ENTRY, self.history(), is_judged),
            replaces,
        )

    def by_the_rules(self, judge: Judge, history: History, wait_for: Callable[[list[Call]], None]) -> Ruling:
        """A write that may not have happened counts against a call, and never for it."""
        if broken := judge.broken_rules():
            for without in judge.if_some_did_not_happen(lambda call: call.state == "unexplained"):
                if judge.broken_rules() is None:
                    return Ruling(broken, in_the_way=without)
            return Ruling(broken)
        try:
            needs_approval, question = judge.needs_approval(), judge.question(self._input.schema)
            for without in judge.if_some_did_not_happen():
                if broken := judge.broken_rules():
                    running = [call for call in without if call.state == "running"]
                    break
                needs_approval = needs_approval or judge.needs_approval()
                question = judge.question(self._input.schema) if question is None else question
        except Stop as unworded:
            return Ruling(unworded)
        if broken:
            wait_for(running)
        elif why := self._why_rules_may_err(judge, history, needs_approval, question):
            return Ruling(None, True, question, why_to_ask=why)
        return Ruling(broken, needs_approval, question)

    def _why_rules_may_err(
        self, judge: Judge, history: History, needs_approval: bool, question: str | None
    ) -> str:
        def is_stopped() -> bool:
            try:
                asks = question is None and judge.question(self._input.schema) is not None
            except Stop:
                return True
            return asks or bool(judge.broken_rules()) or (not needs_approval and judge.needs_approval())

        if unclear := judge.rests_on_unclear(is_stopped):
            return (
                f"its rules count on the {unclear.tool} of entry {unclear.n}, "
                "whose answer does not plainly say that it worked."
            )
        for path, kind in self._tool.ids.items() if history.counting and not self._tool.reads else ():
            keys = Counter(subject_for(kind, key) for _, key in locate_keys(path, self._args))
            if any(count > 1 and subject in history.counting for subject, count in keys.items()):
                return f"it names one {kind} more than once, and its rules count that as one write."
        return ""

    def by_what_is_observed(self, limits: Limits) -> CallVerdict | None:
        verdicts = [limits.refusal(observed=True)]
        if any(rule.mode == "observe" for rule in self._tool.rules.values()):
            broken = self.judge(self._knowledge, self._tool, self.history()).broken_rules(observed=True)
            verdicts.insert(0, broken.verdict if broken else None)
        if over := limits.to_approve(observed=True):
            verdicts.append(CallVerdict("held", "approval", "It would wait for approval.", rules=tuple(over)))
        found = list(filter(None, verdicts))
        return (
            replace(found[0], rules=tuple(name for each in found for name in each.rules)) if found else None
        )
