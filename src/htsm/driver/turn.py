"""One turn: the steps that a model takes for one request or one message."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from htsm.commands.builtin import mail, naming, reading
from htsm.commands.builtin.ask import AskResult, StepRow
from htsm.commands.context import Context
from htsm.commands.dispatch import execute
from htsm.commands.results import ListResult, Result
from htsm.commands.spec import Command
from htsm.commands.table import spec_of
from htsm.core.inputs import AddEntry, MarkRead
from htsm.core.names.spelling import canonical
from htsm.core.records import Mail
from htsm.core.registers import TURNS
from htsm.core.retry_keys import digest
from htsm.core.turns import TakenStep, TurnProgress
from htsm.driver import memory, prompt
from htsm.driver.asking import CheckedReply, StepPrompt
from htsm.driver.protocol import Model, ModelError, Overflow
from htsm.driver.steps import command_for
from htsm.errors import HtsmError, JournalError
from htsm.text import brief

_SMALLEST_BUDGET = 700
_RESULT_LENGTH = 2000
_SUGGESTIONS = 3


def is_unread(context: Context, message: Mail) -> bool:
    """Whether a message is still unread. The turn that answers it marks it as read."""
    with context.reading() as view:
        current = view.mail(message.n)
    return current is not None and current.unread


class Turn:
    """No lock is held while the model is asked. A step and the progress that it makes commit together."""

    def __init__(
        self, context: Context, client: Model, request: str, mail: Mail | None, show: Callable[[str], None]
    ) -> None:
        self._context, self._client, self._show = context, client, show
        self._request, self._mail = request, mail
        self._register = TURNS(mail.n if mail else digest([context.author.thread, request]))
        self._config = context.runtime.environment.config.model
        self._budget = self._config.context
        self._progress = self._stored_progress()
        self._rows: list[StepRow] = []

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
        choice = self._choose()
        with self._context.runtime.batch():
            self._check_not_overtaken()
            memory.resume_working(self._context)
            if choice.form == "reply":
                return self._finish(choice.reply.step.text)
            taken = self._take(choice)
            owes_reply = self._mail is not None and not self._progress.told
            result = self._finish("") if self._steps_are_over() and not owes_reply else None
        self._show(f"{self._progress.count}. {taken.command} → {taken.outcome}: {brief(taken.text)}")
        return result

    def _check_not_overtaken(self) -> None:
        """Raise if another process took a step of this turn, or answered the mail, while no lock was held."""
        answered = self._mail is not None and not is_unread(self._context, self._mail)
        if self._stored_progress() != self._progress or answered:
            raise HtsmError("Another process is working on this, so it is left to that one.", "overtaken")

    def _model_is_done(self) -> bool:
        """Whether the last step was done, and the model asked for no more."""
        last = self._progress.last_step
        return last is not None and last.outcome == "done" and not last.more

    def _steps_are_over(self) -> bool:
        """Whether nothing is left of the turn but, perhaps, a reply."""
        return self._model_is_done() or self._stop_reason() is not None

    def _stop_reason(self) -> tuple[str, str] | None:
        """Why the model may take no further step: a code and a text."""
        progress, config = self._progress, self._config
        last = progress.last_step
        if last is None or self._model_is_done():
            return None
        again = [taken.code for taken in progress.last[-2:]] == ["repeated"] * 2
        if again or (last.code == "repeated" and not last.more):
            return "repeated", "The model repeated a step, and was stopped."
        if progress.setbacks > config.retries:
            return "retries", f"{progress.setbacks} steps in a row were not done (config.model.retries)."
        if progress.count >= config.steps:
            return "step_limit", f"The model was stopped after {progress.count} steps (config.model.steps)."
        return None

    def _choose(self) -> CheckedReply:
        closing = prompt.CLOSING if self._steps_are_over() else ""
        while True:
            step_prompt = StepPrompt(self._context, self._request, self._mail, self._progress, self._budget)
            if step_prompt.crowded and self._compact():
                continue
            try:
                return step_prompt.ask(self._client, closing, self._show)
            except Overflow:
                if not step_prompt.fits or self._budget // 2 < _SMALLEST_BUDGET:
                    raise
                self._budget //= 2
                self._show(f"The server's context is full. Trying again within {self._budget} tokens.")

    def _compact(self) -> bool:
        """Compact, so that the prompt lists the earlier steps only in brief. False if that would shorten nothing."""
        # The last step stays whole, since the model has yet to see its result.
        floor = self._progress.count - 1
        if floor <= self._progress.compacted:
            return False
        memory.compact(self._context)
        with self._context.runtime.batch():
            self._check_not_overtaken()
            self._save(replace(self._progress, compacted=floor), "Compacted, rehydrated and reoriented.")
        self._show("Near the budget: compacted, rehydrated and reoriented.")
        return True

    def _save(self, progress: TurnProgress, text: str, data: Any = None) -> None:
        self._context.submit(AddEntry("model", text, self._register.to(progress), data))
        self._progress = self._stored_progress()

    def _fingerprint(self, command: Command[Any]) -> str:
        """A digest for noticing a repeated step. It covers the object's version, so a change makes the step new."""
        with self._context.reading() as view:
            known = (
                view.object(command.id or "")
                if isinstance(command, naming.DoCommand | reading.StatusCommand)
                else None
            )
        return digest([spec_of(command).name.capitalize(), command, known and known.version])

    def _take(self, choice: CheckedReply) -> TakenStep:
        last = self._progress.last_step
        step = choice.reply.step
        with self._context.reading() as view:
            pointer = last.pointers[0] if last and last.pointers else ""
            command, line = command_for(choice.form, step, choice.candidates, view, pointer)
        if self._fingerprint(command) in self._progress.fingerprints:
            text = "You took this very step before, so it was not run again. Do something else, or conclude."
            result = Result(outcome="refused", code="repeated", text=text)
        else:
            result = self._execute(command)
        ids, text = self._for_model(result, choice)
        taken = TakenStep(
            msgspec.to_builtins(choice.reply) | {"more": choice.reply.more},
            brief(line, 300), result.outcome, text[:_RESULT_LENGTH], result.code, result.n, tuple(ids),
            tuple(result.pointers), choice.reply.more or choice.form == "search", choice.narrowed,
        )  # fmt: skip
        told = (
            result.ok
            and isinstance(command, mail.SendCommand)
            and command.id == (self._mail and self._mail.sender)
        )
        progress = self._progress.after(taken, self._fingerprint(command), told)
        self._save(progress, f"Step {progress.count}: {taken.command} → {taken.outcome}", taken)
        self._rows.append(StepRow(taken.command, result.outcome, result.text, result.code))
        return taken

    def _execute(self, command: Command[Any]) -> Result:
        result: Result = execute(self._context, command)
        if result.outcome == "failed" and result.code != "internal":
            raise JournalError(result.text, result.code)
        return result

    def _for_model(self, result: Result, choice: CheckedReply) -> tuple[list[str], str]:
        """The IDs in a result, and its text for the model."""
        if isinstance(result, ListResult):
            return [row.id for row in result.objects], result.text
        if result.outcome != "held" or not result.pointers:
            about = getattr(result, "id", None) or getattr(result, "to", None)
            return [*filter(None, [about]), *result.suggestions], result.text
        pointer, candidates = result.pointers[0], choice.candidates
        ids = list(dict.fromkeys([*candidates.similar(pointer), *result.suggestions]))[:_SUGGESTIONS]
        handles = [each.handle if (each := candidates.get(id)) else id for id in ids]
        name = choice.reply.step.name
        return ids, prompt.unknown(name if canonical(name) == pointer else pointer, handles)

    def _finish(self, reply: str) -> AskResult:
        reply, message = reply.strip(), self._mail
        if message and reply:
            sent = self._execute(mail.SendCommand(message.sender, "NOTIFY", reply, str(message.n)))
            self._rows.append(StepRow(f"reply {brief(reply)}", sent.outcome, sent.text, sent.code))
        if message:
            self._context.submit(MarkRead((message.n,)))
        result = self._result(reply)
        if reply and not message:
            self._context.submit(AddEntry("reply", reply))
        self._context.submit(AddEntry("model", f"Ended the turn: {result.outcome}.", self._register.to(None)))
        return result

    def _result(self, reply: str) -> AskResult:
        """What the machine did decides the outcome, whatever the model says of it."""
        result = AskResult(reply=reply, steps=self._rows)
        ran = [taken for taken in self._progress.last if taken.code != "repeated"]
        last, stop = ran[-1] if ran else None, self._stop_reason()
        with self._context.reading() as view:
            hold = next(filter(None, map(view.hold, self._progress.holds)), None)
        facts = [last.text] if last and (last.outcome != "done" or not reply) else []
        if hold:
            result.outcome, result.code, result.n = "held", hold.reason, hold.n
            result.pointers = list(hold.pointers)
            held = next((taken for taken in ran if taken.n == hold.n), None)
            result.suggestions = list(held.ids) if held and hold.pointers else []
            result.code = held.code if held else result.code
            told = next((row.text for row in reversed(self._rows) if row.outcome == "held"), "")
            facts = [told or f"Held as {hold.n}: {hold.summary}"]
        elif last and last.outcome in ("refused", "failed"):
            result.outcome, result.code, result.pointers = last.outcome, last.code, list(last.pointers)
            result.suggestions = list(last.ids) if last.pointers else []
        # If the model only repeated a final step that had succeeded, the turn has not failed.
        if stop and stop[0] == "repeated" and result.ok and not self._progress.last[-1].more:
            stop = None
        if stop and (result.ok or stop[0] == "step_limit"):
            result.outcome, result.code = "failed", stop[0]
        result.text = "\n".join(filter(None, [reply, *facts, stop and stop[1]])) or "The model did nothing."
        return result
