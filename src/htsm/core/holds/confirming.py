"""Asking a sender to confirm held work, and knowing their answer. No model reads it, so none can give it."""

import math
import re

from htsm.core.draft import Draft
from htsm.core.holds import waits
from htsm.core.inputs import Confirm
from htsm.core.mail.sending import post, reply
from htsm.core.readers import sender_of
from htsm.core.registers import UNANSWERED
from htsm.core.waiting import ReadBackHold
from htsm.environment.durations import moment
from htsm.text import listed
from htsm.wire.message import Action, Message

_YES = r"yes|yep|yeah|correct|confirm(?:ed)?|that(?:'s|’s| is) (?:right|correct)|go ahead"
_NO = r"no|nope|wrong|that(?:'s|’s| is) (?:wrong|not right|not correct)"
_POLITE = r"please|thanks|thank you|many thanks|ok|okay|hi|hello|i|it is"
_NUMBER = r"(?P<n>[0-9]{1,18})"
_BETWEEN = r"[\s,.!\"“”]"


def _only(words: str) -> re.Pattern[str]:
    around = rf"(?:(?:{_POLITE}|{words}){_BETWEEN}+){{0,6}}"
    return re.compile(
        rf"{_BETWEEN}*{around}(?:{words}){_BETWEEN}+(?:{_NUMBER}{_BETWEEN}+)?{around}", re.IGNORECASE
    )


_ANSWERS = {True: _only(_YES), False: _only(_NO)}
_BEGINS_WITH_NO = re.compile(rf"\W*(?:{_NO})\b(?!\s+(?:problem|worries|need|changes?)\b)", re.IGNORECASE)
_LONGEST = 200
_SKEW = 300
"""The seconds by which a sender's clock may be behind."""


def _open_questions(draft: Draft, sender: str) -> list[ReadBackHold]:
    holds = map(draft.view.hold, draft.view.waiting(waits.on_question(sender)))
    return [hold for hold in holds if isinstance(hold, ReadBackHold)]


def needs_number(draft: Draft, sender: str) -> bool:
    """Whether a bare yes could be meant for an earlier question, which is still open or has been replaced."""
    return bool(draft.view.get(UNANSWERED(sender)) or _open_questions(draft, sender))


def ask(draft: Draft, n: int, sender: str, question: str) -> str:
    """Gives the `id` of the message."""
    number = f" {n}" if needs_number(draft, sender) else ""
    draft.set_register(UNANSWERED(sender), n)
    cause, narrative = draft.author.cause, f'{question}\n\nPlease answer "yes{number}" or "no{number}".'
    reply_to = cause.id if cause and cause.sender == sender else None
    return post(draft, sender, (Action("NOTIFY", sender),), narrative, cause=cause, reply_to=reply_to)


def take_answer(draft: Draft, message: Message) -> bool:
    """Whether a message is nothing but an answer, which has now been dealt with."""
    author = draft.author
    sender = (
        sender_of(author.thread)
        if author.role == "trusted" and draft.object(sender_of(author.thread))
        else author.name
    )
    questions = [] if author.by_model or message.actions else _open_questions(draft, sender)
    if not questions:
        return False
    words = "\n".join(line for line in message.narrative.splitlines() if not line.lstrip().startswith(">"))
    answered = draft.view.sent(message.reply_to) if message.reply_to else None
    # An answer to a model's words, or to a message from before the question, is not meant for it.
    since = answered.entry if answered and answered.author != "model" else 0
    meant = [each for each in questions if each.message == message.reply_to]
    if not meant and len(questions) == 1 and not questions[0].is_numbered:
        is_in_turn = (
            since >= questions[0].entry
            if message.reply_to
            else _written_at(message) >= questions[0].at - _SKEW
        )
        meant = questions * is_in_turn
    for yes, pattern in _ANSWERS.items() if len(words) <= _LONGEST else ():
        if (found := pattern.fullmatch(f"{words} ")) is None:
            continue
        meant = [each for each in questions if each.n == int(found["n"])] if found["n"] else meant
        if len(meant) == 1:
            draft.follow(Confirm(meant[0].n, yes), author)
        elif not found["n"]:
            _ask_which(draft, message, questions)
        return len(meant) == 1 or not found["n"]
    meant = meant or questions  # A no in doubt costs only another question.
    if len(meant) == 1 and _BEGINS_WITH_NO.match(words):  # The rest may be a correction.
        draft.follow(Confirm(meant[0].n, False, goes_on=True), author)
    return False


def _written_at(message: Message) -> float:
    try:
        return moment(message.at) if message.at else math.inf
    except ValueError:
        return math.inf


def _ask_which(draft: Draft, message: Message, questions: list[ReadBackHold]) -> None:
    lines = [f"{each.n}: {each.question}" for each in questions[:10]]
    ways = listed([f'"yes {questions[0].n}"', f'"no {questions[0].n}"'], "or")
    text = "\n\n".join(
        [f"I have changed nothing. Please answer with a question's number, as in {ways}.", *lines]
    )
    reply(draft, message, (Action("NOTIFY", message.sender),), text)
