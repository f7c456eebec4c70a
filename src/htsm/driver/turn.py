"""One turn: the steps that a model takes for one request or one message."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from htsm.commands.builtin import mail, naming
from htsm.commands.builtin.ask import AskResult, StepRow
from htsm.commands.context import Context
from htsm.commands.dispatch import execute
from htsm.commands.results import ListResult, Result
from htsm.commands.spec import Command
from htsm.core.inputs import AddEntry, MarkRead
from htsm.core.records import Mail
from htsm.core.registers import TURNS
from htsm.core.retry_keys import digest
from htsm.core.turns import OpenForm, TakenStep, TurnProgress
from htsm.driver import memory
from htsm.driver.answers import after_answer, call_off, open_forms, set_open, with_answer
from htsm.driver.asking import Asker
from htsm.driver.choices import Sort, Step
from htsm.driver.forms import Form
from htsm.driver.moves import Move, Situation, fingerprint
from htsm.driver.outcomes import result_of, stop_reason
from htsm.driver.planning import Planner
from htsm.driver.protocol import Model, ModelError
from htsm.driver.replies import OWN_WORDS, Replies, is_echo, question
from htsm.driver.steps import move_for
from htsm.errors import HtsmError, JournalError
from htsm.text import brief
from htsm.wire.ids import kind_of

_RESULT_LENGTH = 2000
_IDLE = {"leave", "thanks", "other", "answer"}
"""The sorts of step in a plan that asks for nothing. The driver adds `answer` to any plan."""


def is_unread(context: Context, message: Mail) -> bool:
    """Whether a message is still unread. The turn that answers it marks it as read."""
    with context.reading() as view:
        current = view.mail(message.n)
    return current is not None and current.unread


def _stored(steps: list[Step]) -> tuple[dict[str, Any], ...]:
    return tuple(msgspec.to_builtins(steps))


class Turn:
    """No lock is held while the model is asked. A step and the progress that it makes commit together."""

    def __init__(
        self, context: Context, client: Model, request: str, mail: Mail | None, show: Callable[[str], None]
    ) -> None:
        self._context, self._show = context, show
        self._request, self._mail = request, mail
        self._register = TURNS(mail.n if mail else digest([context.author.thread, request]))
        self._config = context.runtime.environment.config.model
        self._asker = Asker(client, self._config, show)
        self._progress = self._committed = self._stored_progress()
        self._rows: list[StepRow] = []
        self._lines: list[str] = []
        self._unwritten: AddEntry | None = None
        """The entry for the latest step. It waits so that it can carry the turn's progress."""

    def _stored_progress(self) -> TurnProgress:
        with self._context.reading() as view:
            return view.get(self._register) or TurnProgress()

    def run(self) -> AskResult:
        if self._progress.count:
            self._show(f"Going on from step {self._progress.count}, where this was cut short.")
        try:
            while (result := self._advance()) is None:
                pass
        except ModelError as error:
            kept = f" Steps taken: {self._progress.count}; the next try goes on from there."
            text = f"{error}{kept if self._progress.count else ''}"
            self._context.submit(AddEntry("model", text, outcome="failed"))
            return AskResult(outcome="failed", text=text, code=error.code, steps=self._rows)
        return result

    def _advance(self) -> AskResult | None:
        """Take one step. Returns the result once the turn is over."""
        memory.resume_working(self._context)
        if not self._progress.planned:
            plan = _stored(self._plan())
            self._progress = replace(self._progress, planned=plan, plan=plan)
        step, *rest = msgspec.convert(self._progress.planned, list[Step])
        situation = Situation(
            self._context, self._asker, self._request, self._mail, self._progress,
            msgspec.convert(self._progress.plan, list[Step]),
        )  # fmt: skip
        move, count = move_for(step, situation), self._progress.count
        with self._context.runtime.batch():
            self._check_not_overtaken()
            memory.resume_working(self._context)
            if move:
                self._take(step, move)
                rest = after_answer(step, rest) if move.sort == "answer" else rest
            # A plan that has led to nothing would only be made again.
            goes_on = rest == [Step("continue")] and (self._progress.count > count or len(situation.plan) > 2)
            rest = [] if rest == [Step("continue")] else rest
            stop = stop_reason(self._progress, self._config, goes_on) if rest or goes_on else None
            self._progress = replace(self._progress, planned=_stored(rest))
            result = self._finish(stop) if stop or not (rest or goes_on) else None
            if result is None:
                self._save(f"The turn has taken {self._progress.count} steps, and goes on.")
        while self._lines:
            self._show(self._lines.pop(0))
        return result

    def _check_not_overtaken(self) -> None:
        """Raise if another process took a step of this turn, or answered the mail, while no lock was held."""
        answered = self._mail is not None and not is_unread(self._context, self._mail)
        if self._stored_progress() != self._committed or answered:
            raise HtsmError("Another process is working on this, so it is left to that one.", "overtaken")

    def _save(self, text: str) -> None:
        entry, self._unwritten = self._unwritten or AddEntry("model", text), None
        self._context.submit(replace(entry, registers=self._register.to(self._progress)))
        self._progress = self._committed = self._stored_progress()

    def _write_step(self) -> None:
        if self._unwritten:
            self._context.submit(self._unwritten)
            self._unwritten = None

    def _plan(self) -> list[Step]:
        planner = Planner(self._context, self._request, self._mail, self._progress)
        # The last step stays whole, since the model has yet to see its result.
        floor = self._progress.count - 1
        if floor > self._progress.compacted and planner.is_crowded(self._asker.room):
            memory.compact(self._context)
            with self._context.runtime.batch():
                self._check_not_overtaken()
                self._progress = replace(self._progress, compacted=floor)
                self._save("Compacted, rehydrated and reoriented.")
            self._show("Near the budget: compacted, rehydrated and reoriented.")
            return self._plan()
        steps = planner.ask(self._asker)
        return steps if self._progress.count else with_answer(self._context, steps)

    def _take(self, step: Step, move: Move) -> None:
        for line, text in move.remarks.items():
            self._record(step, line, Result(text=text), "")
            self._tell(text, text)
        if move.command is None and move.result is None:
            return self._note(move.sort, step.text)
        if move.form and move.command is None:
            return self._ask_for_more(step, replace(move.form, waits=move.waits))
        result = self._run(step, move)
        id = getattr(result, "id", None)
        if move.form:
            forms = (*self._progress.forms, (move.form.kind, move.form.fields))
            self._progress = replace(self._progress, forms=forms)
            if move.sort == "answer" and move.form.id is None:
                set_open(self._context, move.form.kind, None, None)
        with self._context.reading() as view:
            known = view.object(id) if id and result.ok else None
            opened = next((each for each in open_forms(view) if each.id == id), None)
        if known and (move.form or (opened and move.sort == "set")):
            waits = move.waits if move.form or not opened else opened.waits
            self._carry_on(step, OpenForm(kind_of(known.id), known.id, known.fields, waits))
        return None

    def _form(self, kind: str) -> Form:
        return Form(self._context.runtime.environment, kind, self._mail.sender if self._mail else None)

    def _carry_on(self, step: Step, filled: OpenForm) -> None:
        """Ask for what a new object lacks, or apply its `then`. If that is not done, a correction may follow."""
        form, id = self._form(filled.kind), filled.id or ""
        if form.missing(filled.fields):
            return self._ask_for_more(step, filled)
        may_change = False
        if form.then and not filled.waits:
            move = Move("do", f"do {id} {form.then}", naming.DoCommand(id, form.then))
            self._tell(id, "")
            result = self._run(Step("do", form.then), move)
            may_change = result.outcome == "refused" or result.code == "confirm"
        return set_open(self._context, form.kind, id, OpenForm(form.kind, id) if may_change else None)

    def _note(self, sort: Sort, text: str) -> None:
        """Keep what the reply needs of a step that does nothing."""
        if sort == "conclude":
            may_say = not self._mail or (self._config.own_words and not is_echo(text, self._request))
            self._tell(OWN_WORDS, text.strip() if may_say else "")
        elif sort in ("leave", "thanks"):
            self._tell(sort, "")
        if sort == "leave" and {each["sort"] for each in self._progress.plan} <= _IDLE:
            call_off(self._context)

    def _tell(self, key: str, sentence: str) -> None:
        self._progress = replace(self._progress, accounts=self._progress.accounts | {key: sentence})

    def _ask_for_more(self, step: Step, opened: OpenForm) -> None:
        form = self._form(opened.kind)
        missing, text = form.missing(opened.fields), question(form, opened.fields)
        if form.needed:
            set_open(
                self._context,
                opened.kind,
                opened.id,
                replace(opened, fields={}) if opened.id else opened,
            )
        line = f"ask for {', '.join(missing)}"
        self._record(step, line, Result(outcome="refused", code="incomplete", text=text), "")
        self._tell(opened.id or opened.kind, text)

    def _run(self, step: Step, move: Move) -> Result:
        mark, result = "", Result() if move.result is None else move.result
        if move.command is not None:
            if fingerprint(self._context, move.command) in self._progress.fingerprints:
                text = "You took this very step before, so it was not run again."
                result = Result(outcome="refused", code="repeated", text=text)
            else:
                result = self._execute(move.command)
            mark = fingerprint(self._context, move.command)
        self._record(step, move.line, result, mark)
        if self._mail:
            self._tell(*Replies(self._context, self._mail).account(move, result))
        return result

    def _record(self, step: Step, line: str, result: Result, mark: str) -> None:
        about = getattr(result, "id", None) or getattr(result, "to", None)
        ids = (
            [row.id for row in result.objects]
            if isinstance(result, ListResult)
            else [about]
            if result.ok and about
            else result.suggestions
        )
        taken = TakenStep(
            msgspec.to_builtins(step), brief(line, 300), result.outcome, result.text[:_RESULT_LENGTH],
            result.code, result.n, tuple(ids), tuple(result.pointers), len(self._progress.planned) > 1,
        )  # fmt: skip
        self._progress = self._progress.after(taken, mark)
        summary = f"{taken.command} → {taken.outcome}"
        self._write_step()
        self._unwritten = AddEntry("model", f"Step {self._progress.count}: {summary}", data=taken)
        self._rows.append(StepRow(taken.command, result.outcome, result.text, result.code))
        self._lines.append(f"{self._progress.count}. {summary}: {brief(taken.text)}")

    def _execute(self, command: Command[Any]) -> Result:
        self._write_step()
        result: Result = execute(self._context, command)
        if result.outcome == "failed" and result.code != "internal":
            raise JournalError(result.text, result.code)
        return result

    def _finish(self, stop: tuple[str, str] | None) -> AskResult:
        self._write_step()
        own_words = self._progress.accounts.get(OWN_WORDS, "")
        with self._context.reading() as view:
            result = result_of(view, self._progress, self._rows, stop, own_words)
        if self._mail:
            if reply := Replies(self._context, self._mail).whole(self._progress.accounts, stop is not None):
                sent = self._execute(mail.SendCommand(self._mail.sender, "NOTIFY", reply, str(self._mail.n)))
                self._rows.append(StepRow(f"reply {brief(reply)}", sent.outcome, sent.text, sent.code))
            self._context.submit(MarkRead((self._mail.n,)))
        elif own_words:
            self._context.submit(AddEntry("reply", own_words))
        self._context.submit(AddEntry("model", f"Ended the turn: {result.outcome}.", self._register.to(None)))
        return result
