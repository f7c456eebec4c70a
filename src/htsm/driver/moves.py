"""A move: what a planned step comes to once it has been grounded. Making one changes nothing."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from htsm.commands.builtin import naming, reading
from htsm.commands.context import Context
from htsm.commands.results import Result
from htsm.commands.spec import Command
from htsm.commands.table import spec_of
from htsm.core.records import Mail
from htsm.core.retry_keys import digest
from htsm.core.turns import OpenForm, TurnProgress
from htsm.driver.asking import Asker
from htsm.driver.candidates import Candidates
from htsm.driver.choices import CHANGING, Sort, Step
from htsm.driver.confirming import Intent, intent_of, is_spelt_out, second_opinion
from htsm.driver.forms import Form
from htsm.driver.targets import Target, Targets
from htsm.driver.wishes import wants_a_delay
from htsm.driver.words import clauses, forbids, is_negated, mentions, spoken, trimmed
from htsm.wire.message import Fields


class Move(Struct, frozen=True):
    sort: Sort
    line: str = ""
    """What it is, for people."""
    command: Command[Any] | None = None
    result: Result | None = None
    """Why there is no command."""
    form: OpenForm | None = None
    """For a new object or an answer: its kind, its ID if it has one, and the values that the request gave."""
    waits: bool = False
    """The request says not to carry the new object on yet."""
    remarks: dict[str, str] = {}
    """Sentences about what the request held and the move does not use, each under a line for the log."""


def refused(step: Step, code: str, text: str, **details: Any) -> Move:
    line = " ".join(filter(None, [spoken(step.verb), step.target]))
    return Move(step.sort, line, result=Result(outcome="refused", code=code, text=text, **details))


def showing(id: str) -> Move:
    return Move("show", f"status {id}", reading.StatusCommand(id))


def fingerprint(context: Context, command: Command[Any]) -> str:
    """A digest for noticing a repeated step. It covers the object's version, so a change makes the step new."""
    with context.reading() as view:
        known = (
            view.object(command.id or "")
            if isinstance(command, naming.DoCommand | reading.StatusCommand)
            else None
        )
    return digest([spec_of(command).name.capitalize(), command, known and known.version])


class Situation(Struct, frozen=True):
    """What a step is grounded in."""

    context: Context
    asker: Asker
    request: str
    mail: Mail | None
    progress: TurnProgress
    plan: list[Step]

    @property
    def sender(self) -> str | None:
        return self.mail.sender if self.mail else None

    @property
    def source(self) -> str:
        """The text that values may come from: the request, and the state that the model has looked up for it."""
        found = [taken.text for taken in self.progress.last if taken.reply.get("sort") in ("show", "search")]
        has_seen_them = not any(step.sort in ("show", "search") for step in self.plan)
        return "\n".join([self.request, *(found if has_seen_them else ())])

    @property
    def has_a_dont(self) -> bool:
        return any(step.sort == "leave" for step in self.plan)

    def form(self, kind: str) -> Form:
        return Form(self.context.runtime.environment, kind, self.sender)

    def waits(self, form: Form) -> bool:
        """Whether a "don't", or an unplanned mention of this form's `then`, says to wait.

        The model is asked, unless the plan's "don't" stands right before that verb.
        """
        if not form.then:
            return False
        # Where the verb is the kind's own name, as BOOK is of BOOKING, every request has it.
        is_named = mentions(self.request, form.then) and not mentions(spoken(form.kind), form.then)
        if self.has_a_dont and is_named and forbids(self.request, form.then):
            return True
        is_in_doubt = self.has_a_dont or (is_named and not self.asks_to_carry_on(form))
        return is_in_doubt and wants_a_delay(self.asker, form.kind, form.declared, self.request)

    def asks_to_carry_on(self, form: Form) -> bool:
        """Whether the plan has this form's `then`, and a clause has that verb with no "not" beside it."""
        return any((step.sort, step.verb) == ("do", form.then) for step in self.plan) and any(
            mentions(clause, form.then) and not is_negated(clause) for clause in clauses(self.request)
        )

    def candidates(self) -> Candidates:
        with self.context.reading() as view:
            return Candidates.for_turn(view, self.request, self.sender, self.progress.touched)

    def find(self, said: str, kinds: list[str], near: Fields | None = None) -> Target:
        is_after_a_setback = self.progress.setbacks and self.progress.last[-1].more
        if is_after_a_setback and self.progress.touched and not trimmed(said):
            # `it` is the object of the step that was not done, and not the one before that.
            return Target("unnamed")
        candidates = self.candidates()
        with self.context.reading() as view:
            targets = Targets(view, candidates, self.request, self.progress.touched, self.sender)
            return targets.find(
                said,
                kinds,
                [str(each) for pair in (near or {}).items() for each in pair if str(each).strip()],
            )

    def repeats(self, command: Command[Any] | None) -> bool:
        """Whether this turn has run that very command already."""
        return command is not None and fingerprint(self.context, command) in self.progress.fingerprints

    def opinion(self, step: Step, text: str, *values: object, asked: Sequence[str] = ()) -> Intent:
        """The model's second opinion of the words that a step rests on. `values` are those that the step uses."""
        environment = self.context.runtime.environment
        if is_spelt_out(environment, step, self.request, *values):
            return intent_of(step)
        return second_opinion(self.asker, environment, text, intent_of(step), asked)


def overruled(step: Step, opinion: Intent, situation: Situation, about: str | None = None) -> Move:
    """What becomes of a step when the second opinion differs. `about` is its object, if that exists."""
    sort = opinion[0]
    if sort == "show" and about:
        return showing(about)
    # Beside parts that are done, one that is dropped must not pass unmentioned.
    is_alone = sum(each.sort in CHANGING and each.sort != "answer" for each in situation.plan) == 1
    if sort == "leave" or (is_alone and sort in ("thanks", "other", "show")):
        return Move("other" if sort == "show" else sort)
    return unclear(step)


def unclear(step: Step) -> Move:
    what = f"{spoken(step.verb)} {step.target}".strip()
    return refused(
        step, "unclear", f"Not done: {what}. The model read that in two ways. Say it in other words."
    )
