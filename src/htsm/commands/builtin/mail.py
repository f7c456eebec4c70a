"""The commands for mail: /send and /inbox."""

import re

from htsm.commands.builtin.actions import read_action
from htsm.commands.builtin.answers import whereabouts
from htsm.commands.context import Context
from htsm.commands.layout import indented
from htsm.commands.results import InboxResult, MailRow, SendResult
from htsm.commands.spec import Arg, Command, OneRequest, Spec
from htsm.core import inputs
from htsm.core.phases import WORKING
from htsm.core.records import Mail
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy
from htsm.runtime.step import StepResult
from htsm.wire.compiler import timestamp
from htsm.wire.message import Fields

_LIKE_A_FIELD = r"(?:: *)?\w+ *= *\S"


class SendCommand(Command[SendResult], frozen=True):
    id: str
    action: str
    narrative: str = ""
    reply_to: str | None = None
    fields: Fields = {}
    """More fields for the action, for callers that would rather not write an action line."""


class InboxCommand(Command[InboxResult], frozen=True):
    all: bool = False
    peek: bool = False
    limit: int = 20


def _send(_: Context, command: SendCommand) -> inputs.Send:
    action = read_action(command.action, command.id, command.fields)
    word = command.action
    prose = word == "I" or (word.isalpha() and word.istitle() and not word.isupper())
    if prose and command.narrative and word.upper() not in ("NOTIFY", "UPDATE"):
        why = f"{word!r} looks like the start of a sentence. Put a verb before it, as in "
        mended = remedy("send", id=command.id, action="NOTIFY", narrative=Blank(f"{word} …"))
        raise UsageError(Advice(why, mended, f", or write {word.upper()} if that is the verb."))
    return inputs.Send(command.id, action, command.narrative, command.reply_to)


def _sent(context: Context, command: SendCommand, step: StepResult) -> SendResult:
    outcome = step.outcome
    result = context.answer(SendResult, step, to=outcome.id or command.id, message=outcome.message)
    if outcome.verdict != "refused" and re.match(_LIKE_A_FIELD, command.narrative):
        action = read_action(command.action, command.id, command.fields)
        if not action.fields:
            example = f"{action.verb} : field = value"
            result.text += f" The narrative sets no field; for that, quote an action line: '{example}'."
    if outcome.message:
        with context.reading() as view:
            sent = view.sent(outcome.message)
            result.path = sent.path if sent else None
            if sent:
                result.text += f"\n{whereabouts(context, view, outcome.message)}"
    return result


def mail_row(mail: Mail) -> MailRow:
    return MailRow(
        mail.n, mail.sender, timestamp(mail.at), mail.thread, mail.id, mail.reply_to, mail.summary,
        mail.narrative, mail.outcome, mail.notice,
    )  # fmt: skip


def mail_text(row: MailRow) -> str:
    how = "" if row.outcome == "done" else f" ({row.outcome})"
    thread = "" if row.thread in (inputs.MAIN, row.sender) else f" in {row.thread}"
    head = f"{row.n}  from {row.sender}{thread}{how}{f': {row.actions}' if row.actions else ''}"
    return f"{head}\n{indented(row.narrative)}" if row.narrative else head


def _inbox(context: Context, command: InboxCommand) -> InboxResult:
    with context.reading() as view:
        # Outside `working`, a model is about to lose its context, so mail that it reads now stays unread.
        forgetful = context.author.role == "model" and view.phase != WORKING
        if command.all:
            found, more = view.inbox(command.limit, unread=False)[::-1], 0
        else:
            found = view.inbox(command.limit, after=0)
            more = view.count_unread() - len(found)
    if found and not (command.peek or command.all or forgetful):
        context.submit(inputs.MarkRead(tuple(mail.n for mail in found), context.reader.only_thread))
    rows = [mail_row(mail) for mail in found]
    lines = [*map(mail_text, rows), *([f"{more} more are unread."] if more else [])]
    return InboxResult(
        text="\n".join(lines) or ("No mail." if command.all else "No unread mail."), mail=rows, more=more
    )


SPECS = (
    Spec(
        "send", SendCommand, SendResult, OneRequest(_send, _sent), "write",
        "Compile a message and dispatch it.",
        (
            Arg("id", "word", "ID", "The recipient: an ID or a handle.", True, "reference"),
            Arg(
                "action", "word", "ACTION", "A verb, or a quoted action line.", True, "verb",
                model_help="A verb, such as NOTIFY, UPDATE or QUERY.",
            ),
            Arg("narrative", "text", "NARRATIVE", "Prose for the reader. It changes no field."),
            Arg("reply_to", "option", "MESSAGE", "The message that this answers: its id, or its number in /inbox."),
        ),
        "An action line's target defaults to the recipient. A send to an unknown name is held until it is "
        "minted or bound.",
        "/send THE_CUSTOMER 'UPDATE : status = \"DONE\"' It's on its way.",
        tool_group="objects", offers_key=True,
    ),
    Spec(
        "inbox", InboxCommand, InboxResult, _inbox, "read",
        "Show unread mail, oldest first, and mark it as read.",
        (
            Arg("peek", "flag", "", "Leave it unread."),
            Arg("all", "flag", "", "Show the latest mail, read or not, and mark nothing."),
            Arg("limit", "option", "N", "At most this many messages (20)."),
        ),
        "A message's actions took effect when it arrived, read or not.",
        tool_group="objects",
    ),
)  # fmt: skip
