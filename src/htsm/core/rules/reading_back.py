"""Whether the sender from whose mail a model took the values has to confirm a transition, and in which words."""

import contextlib
from typing import NamedTuple

from htsm.core.draft import Draft
from htsm.core.readers import sender_of
from htsm.core.records import Object
from htsm.core.rules.scope import Scope
from htsm.environment.definition import Transition
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.templates import TemplateError, fill_text
from htsm.environment.tools import confirmation_of
from htsm.text import one_line
from htsm.wire.message import Fields
from htsm.wire.values import value_text


class ReadBack(NamedTuple):
    sender: str
    question: str


def read_back(draft: Draft, rule: Transition, old: Object, fields: Fields, seen: Scope) -> ReadBack | None:
    """`fields` are those that the action sets. A guard that errs asks."""
    sender, confirm = _whose_mail(draft, old, fields), confirmation_of(rule.confirm)
    if sender is None:
        return None
    with contextlib.suppress(GuardError):
        if not (seen.passes(confirm.guard) if isinstance(confirm.guard, str) else confirm.guard):
            return None
    try:
        question = "\n".join(one_line(fill_text(line, seen)) for line in confirm.ask.split("\n"))
    except TemplateError:
        question = ""
    values = (
        f"{name} {value_text(value)}"
        for name, value in (old.fields | fields).items()
        if name != "status" and value != sender
    )
    return ReadBack(
        sender,
        question
        or one_line(
            f"I am about to {rule.on} {old.id}, with {', '.join(values) or 'no values'}. Is that right?"
        ),
    )


def _whose_mail(draft: Draft, old: Object, fields: Fields) -> str | None:
    """None if no model had a part in it, or the model worked for nobody who writes mail."""
    author, thread = draft.author, draft.author.thread
    if author.role == "operator":
        return None
    if author.role != "model":
        entries = [
            entry for name, (by, _, entry) in old.sources.items() if by == "model" and name not in fields
        ]
        if not entries:
            return None
        writer = draft.view.writer(max(entries))
        thread = writer[1] if writer else thread
    if draft.object(sender_of(thread)):
        return sender_of(thread)
    return author.cause.sender if author.role == "model" and author.cause else None
