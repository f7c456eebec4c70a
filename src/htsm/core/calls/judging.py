"""A tool's rules: whether they hold for a call, and what the model is told if they do not."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from htsm.core.calls.agent_facts import AgentCall
from htsm.core.calls.answers import CallVerdict, Stop
from htsm.core.calls.declared import with_defaults
from htsm.core.calls.grounding import may_read, readers_scope
from htsm.core.calls.history import History, Unanswered
from htsm.core.calls.keys import subject_for
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.setting import Setting
from htsm.core.calls.storing import with_gaps
from htsm.core.records import Call
from htsm.environment.durations import span
from htsm.environment.expressions.guard_syntax import fields_by_variable
from htsm.environment.expressions.guards import CALL, GuardError, allows, value_of
from htsm.environment.expressions.history import Selection
from htsm.environment.expressions.templates import TemplateError, fill_text, placeholders
from htsm.environment.tools import Rule, Tool
from htsm.text import brief, one_line
from htsm.wire.compiler import timestamp
from htsm.wire.message import Fields

_UNPROVEN = (
    " (The answer of {} does not show that it worked. If it failed, call it again."
    " If not, a person has to give it `learn`, describe its success in config.tools.succeeds,"
    " or test for that in the rule.)"
)
_LONGEST_TEXT = 2000
_MOST_DOUBTS = 5
"""Up to this many doubtful writes are left out one by one, in every combination. More go by their tools."""


class Judge:
    """Judges one call. It is also the `World` of the tool's expressions."""

    def __init__(
        self,
        knowledge: Knowledge,
        tool: Tool,
        args: Fields,
        history: History,
        setting: Setting,
        is_strict: bool = True,
        filled: Fields | None = None,
    ) -> None:
        """Unless it `is_strict`, a field that is stale serves as it was last known.

        `filled` has the arguments with defaults that `has` must not see. A call has to pass with and without them.
        """
        self._knowledge, self._tool, self._history, self._setting = knowledge, tool, history, setting
        self._fields_of = knowledge.fields_for_rule if is_strict else knowledge.fields
        self._last_known = Knowledge(knowledge.draft, None)
        self.now = knowledge.draft.now
        self._scope: Fields = {"args": args, "context": setting.context} | readers_scope(knowledge)
        self._filled_scope = None if filled is None else self._scope | {"args": filled}
        self._trouble: str | None = None
        self._unproven: str | None = None
        self._absent: dict[str, str] = {}
        self._asked: list[tuple[str, str | int]] = []
        self.consulted: set[str] = set()
        """The subject of every object of which an expression read a field that can change."""
        self.read: dict[str, Fields] = {}
        """The fields that the expressions read, by their object's kind and key."""
        self.approval_erred = False
        self.rules_that_ask: tuple[str, ...] = ()
        """Those that are part of the latest question."""
        self.marks_shown: set[str] = set()
        """The marks of the tools that gave the fields which its texts have shown."""
        if setting.context and "context" not in tool.let:
            names = _context_read(tool.expressions)
            if used := {
                name: item for name, item in setting.context.items() if names is None or name in names
            }:
                self.read["the context"] = used

    def fields(self, kind: str, key: str | int, names: list[str] | None) -> Fields:
        declared = self._knowledge.type_of(kind)
        if names is None or not {*names} <= {*declared.fixed, declared.key}:
            self.consulted.add(subject_for(kind, self._knowledge.key_of(kind, key)))
        self._asked.append((kind, key))
        try:
            fields = self._fields_of(kind, key, names)
        except GuardError as error:
            self._trouble = str(error)
            raise
        self._absent |= {name: named(kind, key) for name in names or () if name not in fields}
        self.read.setdefault(named(kind, key), {}).update(fields)
        readable: Fields = with_gaps(fields)
        return readable

    def history(self, selection: Selection) -> Iterable[tuple[int, Fields]]:
        return self._history.calls(selection)

    def said(self, value: str | float) -> bool:
        return self._setting.was_said(value)

    def marked(self, name: str) -> bool:
        is_marked = self.read.setdefault("the conversation's marks", {})[name] = name in self._setting.marks
        return is_marked

    @property
    def agent(self) -> AgentCall:
        return self._setting.agent

    def _holds(self, guard: str, in_doubt: bool = True) -> bool:
        holds = self._holds_in_scope(guard, in_doubt)
        if holds == in_doubt or self._filled_scope is None:
            return holds
        own, self._scope = self._scope, self._filled_scope
        try:
            return self._holds_in_scope(guard, in_doubt)
        finally:
            self._scope = own

    def _holds_in_scope(self, guard: str, in_doubt: bool) -> bool:
        """A read that has run and given no plain answer may count. If that matters, the verdict is `in_doubt`."""
        history = self._history
        history.failed_reads, history.unproven.met, self._unproven = set(), {}, None
        if (holds := self._evaluated(guard)) == in_doubt:
            return holds
        for kept in history.unproven.trusted_blindly(lambda: self._evaluated(guard) == holds):
            self._unproven = history.unproven.met[min(history.unproven.met.keys() - kept)]["tool"]
            return in_doubt
        if not history.failed_reads:
            return holds
        holds = self._evaluated(guard, ["failed"]) if "failed" in history.failed_reads else holds
        if holds == in_doubt or "awaited" not in history.failed_reads:
            return holds
        with contextlib.suppress(GuardError):
            if self._evaluated(guard, ["failed", "awaited"]) == holds:
                return holds
        history.hangs_on_open_read = True
        return in_doubt

    def _evaluated(self, guard: str, with_failed_reads: Collection[Unanswered] = ()) -> bool:
        self._trouble, self._absent, self._asked = None, {}, []
        self._history.with_failed_reads = with_failed_reads
        try:
            return allows(guard, self._scope, CALL, self, self._tool.lets)
        finally:
            self._history.with_failed_reads = ()

    def value(self, expression: str) -> Any:
        """Raises GuardError."""
        self._trouble, self._absent, self._asked = None, {}, []
        return value_of(expression, self._filled_scope or self._scope, self, self._tool.lets)

    def values(self, expression: str) -> list[Any]:
        """Each that it has, with and without the calls that may or may not have worked. Raises GuardError."""
        found = self._values_by_writes(expression)
        if self._history.unclear:
            with self._without_unclear():
                found += self._values_by_writes(expression)
        return found

    def _values_by_writes(self, expression: str) -> list[Any]:
        found = self._values_by_reads(expression)
        with contextlib.closing(self.if_some_did_not_happen()) as cases:
            return found + [value for _ in cases for value in self._values_by_reads(expression)]

    @contextlib.contextmanager
    def _without_unclear(self) -> Iterator[None]:
        self._history.without_unclear = True
        try:
            yield
        finally:
            self._history.without_unclear = False

    def _values_by_reads(self, expression: str) -> list[Any]:
        history, unproven = self._history, self._history.unproven
        history.failed_reads, unproven.met = set(), {}
        found = [self.value(expression)]
        for kept in unproven.trusted_blindly(lambda: bool(self.value(expression) == found[0])):
            with unproven.only(kept):
                found.append(self.value(expression))
        history.with_failed_reads = tuple(history.failed_reads)
        try:
            return [*found, self.value(expression)] if history.failed_reads else found
        finally:
            history.with_failed_reads = ()

    def why_unchecked(self, error: GuardError) -> str:
        """For the latest expression, to follow a sentence. It must not tell whether a hidden object exists."""
        is_safe = all(may_read(self._last_known, *asked) for asked in self._asked)
        return f" (This could not be checked: {self._cause(error).rstrip('.')}.)" if is_safe else ""

    def broken_rules(self, observed: bool = False) -> Stop | None:
        """The refusal, if any rule that is enforced does not hold; or any that is only observed."""
        if not (texts := self._broken(observed, None if observed else False)):
            return None
        return Stop(
            CallVerdict("refused", "rule", " ".join(["Refused:", *texts.values()]), rules=tuple(texts))
        )

    def _broken(self, observed: bool, asks: bool | None) -> dict[str, str]:
        """The text of each such rule that does not hold. None is for rules that ask and rules that refuse."""
        texts = {}
        for name, rule in self._tool.rules.items():
            try:
                is_meant = (rule.mode == "observe") == observed and asks in (None, rule.asks)
                if is_meant and not self._holds(rule.guard, in_doubt=False):
                    why = _UNPROVEN.format(self._unproven) if self._unproven else ""
                    texts[name] = self._text(name, rule) + why
            except GuardError as error:
                if any(self._knowledge.met_outage(self._knowledge.id_of(*asked)) for asked in self._asked):
                    texts[name] = f"The rule {name} could not be checked, since a look-up failed. Try later."
                else:
                    texts[name] = self._text(name, rule) + self.why_unchecked(error)
        return texts

    def marks(self) -> Iterator[str]:
        """Those of `marks_if` whose guards hold or err."""
        for mark, guard in self._tool.marks_if.items():
            with contextlib.suppress(GuardError):
                if not self._holds(guard):
                    continue
            yield mark

    def question(self, schema: Fields | None) -> str | None:
        """What the user is asked, by the tool's `confirm` and by its rules that ask. Raises Stop."""
        own, texts = self._confirmation(schema), self._broken(False, True)
        self.rules_that_ask = tuple(texts)
        return "\n".join(filter(None, [own, *map(one_line, texts.values())])) if texts else own

    def _confirmation(self, schema: Fields | None) -> str | None:
        """What the tool's `confirm` asks, if it holds or errs. Raises Stop if that cannot be worded truly."""
        confirm = self._tool.confirmation
        with contextlib.suppress(GuardError):
            if not (self._holds(confirm.guard) if isinstance(confirm.guard, str) else confirm.guard):
                return None
        args = with_defaults(self._scope["args"], schema)
        for path in placeholders(confirm.ask):
            first, *steps = path.split(".")
            cause = None
            try:
                # As an expression, it is fetched if it is stale, and the answer is bound to its value.
                if first in self._tool.let:
                    self.value(f"{first}.{steps[0]}" if steps and steps[0].isidentifier() else first)
                if first != "args":
                    fill_text(f"{{{path}}}", self._shown(f"{{{path}}}", {}))
            except GuardError as error:
                cause = self.why_unchecked(error)
            except TemplateError:
                cause = ""
            if cause is not None:
                text = (
                    f"Not run: the user has to be asked, and {{{path}}} of the question is not known.{cause}"
                )
                raise Stop(CallVerdict("refused", "rule", text, rules=("confirm",)))
        # No value can begin a line of its own, and none is cut.
        scope = self._shown(confirm.ask, {"args": args})
        return "\n".join(
            one_line(fill_text(line, scope, unset="(not given)")) for line in confirm.ask.split("\n")
        )

    def needs_approval(self) -> bool:
        """A guard that errs asks for approval."""
        approval = self._tool.approval
        try:
            return self._holds(approval) if isinstance(approval, str) else approval
        except GuardError:
            self.approval_erred = True
            return True

    def subjects(self, expressions: Iterable[str]) -> set[str]:
        """For expressions that each give a kind and a key. A rule may never have come as far as those."""
        found = set()
        for expression in expressions:
            with contextlib.suppress(GuardError, ValueError):
                kind, key = value_of(expression, self._scope, self, self._tool.lets)
                found.add(subject_for(kind, self._knowledge.key_of(kind, key)))
        return found

    def if_some_did_not_happen(
        self, is_left_out: Callable[[Call], bool] = bool
    ) -> Generator[list[Call], None, None]:
        """Leaves out each combination of the doubtful writes in turn, for the caller to judge again.

        A rule that stops at the first match meets further ones only then, so this goes on until none is new.
        """
        history, tried = self._history, {frozenset[int]()}
        try:
            while untried := [
                calls for calls in _combinations(list(filter(is_left_out, history.doubtful.values())))
                if frozenset(call.n for call in calls) not in tried
            ]:  # fmt: skip
                for calls in untried:
                    tried.add(without := frozenset(call.n for call in calls))
                    history.without = without
                    yield calls
        finally:
            history.without = ()

    def rests_on_unclear(self, is_stopped: Callable[[], object]) -> Call | None:
        """A write with an unclear answer, if the call would not pass as it does without those."""
        history = self._history
        if not history.unclear:
            return None
        with self._without_unclear(), contextlib.closing(self.if_some_did_not_happen()) as cases:
            is_needed = any(is_stopped() for _ in itertools.chain([[]], cases))
        return history.unclear[max(history.unclear)] if is_needed else None

    def _cause(self, error: GuardError) -> str:
        if error.missing in self._absent:
            return f"{error.missing} of {self._absent[error.missing]} is not known"
        return self._trouble or str(error)

    def _text(self, name: str, rule: Rule) -> str:
        return self.worded(rule.otherwise) if rule.otherwise.strip() else f"It breaks the rule {name}."

    def _shown(self, template: str, values: Fields) -> Fields:
        """What a template's placeholders may show."""
        scope = self._scope | {"now": timestamp(self.now)} | values
        # A text reads whole objects where its rule may read one field, and must not cause a fetch for that.
        world = _AsTheThreadSees(self._last_known, self._history, self._setting, self.marks_shown)
        for let in {path.partition(".")[0] for path in placeholders(template)} & self._tool.let.keys():
            with contextlib.suppress(GuardError):
                scope[let] = _worded(value_of(let, self._scope, world, self._tool.lets))
        return scope

    def worded(self, template: str, values: Fields | None = None) -> str:
        try:
            return brief(
                fill_text(template, self._shown(template, values or {}), unset="(not known)"), _LONGEST_TEXT
            )
        except TemplateError:
            return template


@lru_cache(maxsize=1024)
def _context_read(expressions: tuple[str, ...]) -> set[str] | None:
    return fields_by_variable(expressions, ("context",)).get("context", set())


def _combinations(calls: list[Call]) -> Iterator[list[Call]]:
    """The smallest first."""
    tools = dict.fromkeys(call.tool for call in calls)
    if len(calls) <= _MOST_DOUBTS:
        groups = [[call] for call in calls]
    elif len(tools) <= _MOST_DOUBTS:
        groups = [[call for call in calls if call.tool == tool] for tool in tools]
    else:
        groups = [calls]
    for size in range(1, len(groups) + 1):
        yield from (
            [call for group in some for call in group] for some in itertools.combinations(groups, size)
        )


class _AsTheThreadSees:
    """A rule sees every object, but its text goes to the model."""

    def __init__(self, knowledge: Knowledge, history: History, setting: Setting, marks: set[str]) -> None:
        self._knowledge, self._history, self.now = knowledge, history, knowledge.draft.now
        self._setting, self._marks = setting, marks

    def said(self, value: str | float) -> bool:
        return self._setting.was_said(value)

    @property
    def agent(self) -> AgentCall:
        return self._setting.agent

    def marked(self, name: str) -> bool:
        return name in self._setting.marks

    def fields(self, kind: str, key: str | int, names: list[str] | None) -> Fields:
        self._require_readable(kind, key)
        known, entry_for = (
            self._knowledge.object(self._knowledge.id_of(kind, key)),
            self._knowledge.draft.environment.entry_for,
        )
        for source, _, _ in known.sources.values() if known else ():
            self._marks.update(tool.marks if (tool := entry_for(source)) else ())
        return self._knowledge.fields(kind, key, names)

    def history(self, selection: Selection) -> Iterable[tuple[int, Fields]]:
        if selection.about:
            self._require_readable(*selection.about)
        return self._history.calls(selection, hides_withheld=True)

    def _require_readable(self, kind: str, key: str | int) -> None:
        if not may_read(self._knowledge, kind, key):
            raise GuardError("it is not known")


def _worded(value: Any) -> Any:
    """A `let`'s value as JSON, with times as people read them."""
    if isinstance(value, dict):
        return {str(name): _worded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_worded(item) for item in value]
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    if isinstance(value, timedelta):
        return span(value.total_seconds())
    return value if isinstance(value, str | int | float | None) else str(value)
