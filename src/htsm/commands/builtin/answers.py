"""Answering a command with what its step did, and where the mail that it caused has gone."""

import os
from itertools import islice

from htsm.commands.context import Context, R
from htsm.commands.results import ObjectResult
from htsm.core.facts import MailCompiled
from htsm.environment.urls import is_url
from htsm.runtime.reading import StateView
from htsm.runtime.step import StepResult

_SHOWN = 5


def whereabouts(context: Context, view: StateView, id: str) -> str:
    """A line that says where a message has gone, or why it has not."""
    sent = view.sent(id)
    effect = view.delivery(sent) if sent else None
    if sent and sent.path and is_url(sent.path):
        return f"Delivered to {sent.path}"
    if sent and sent.path:
        home = f"{context.runtime.home.folder}{os.sep}"
        return f"Wrote {sent.path.removeprefix(home)}"
    if effect and effect.error:
        return f"Not delivered yet: {effect.error}. It is pending as {effect.n}, and will be retried."
    return f"Message {id} is queued for delivery." if effect else f"Message {id} was given up."


def with_deliveries(context: Context, result: R, step: StepResult) -> R:
    """Add to a result where the mail that it caused has gone."""
    if not step.has_effects:
        return result
    if ids := [fact.sent.id for entry in step.entries for fact in entry.facts if type(fact) is MailCompiled]:
        with context.reading() as view:
            shown = islice(filter(view.sent, ids), _SHOWN)
            result.text = "\n".join([result.text, *(whereabouts(context, view, id) for id in shown)])
    return result


def object_answer(context: Context, _: object, step: StepResult) -> ObjectResult:
    """The answer of a command whose step is about one object."""
    return with_deliveries(context, context.answer(ObjectResult, step), step)
