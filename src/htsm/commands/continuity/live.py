"""The journal's part of the packet: what is in flight, and the live handles."""

from htsm.commands.context import Context
from htsm.continuity.packet import Excerpt, LiveState
from htsm.core.records import Hold, Mail, SentMail
from htsm.environment.durations import seconds
from htsm.journal.queries import Queries
from htsm.text import brief

_COUNTED = 1000
"""Where the journal keeps no running total, counting stops here."""


def live_state(context: Context, limit: int) -> LiveState:
    thread = context.only_thread
    with context.reading() as (view, draft):
        counts = view.counts()

        def sent(state: str) -> Excerpt:
            found = view.sent_mail(limit if thread is None else _COUNTED, state=state, thread=thread)
            total = counts.get(f"sent:{state}", 0) if thread is None else len(found)
            return Excerpt([_sent(context, view, it) for it in reversed(found[:limit])], total)

        since = draft.now - seconds(draft.config.concept_ttl)
        handles = view.names(context.author.thread, since, _COUNTED, bound=True)
        unread = view.inbox(limit, thread=thread, after=0)
        return LiveState(
            held=Excerpt([_held(hold) for hold in view.holds(limit, thread)], view.count_holds(thread)),
            awaited=sent("awaited"),
            failed=sent("failed"),
            done=sent("answered"),
            unread=Excerpt([_unread(mail) for mail in unread], view.count_unread(thread)),
            handles=Excerpt([f"{name.name} is {name.bound}" for name in handles[:limit]], len(handles)),
        )


def _held(hold: Hold) -> str:
    waits_for = {"approval": "approval", "queue": "earlier work"}.get(hold.reason) or ", ".join(hold.pointers)
    return f"{hold.n} waits for {waits_for}: {hold.summary}"


def _sent(context: Context, view: Queries, sent: SentMail) -> str:
    word = "done" if sent.state == "answered" else sent.state
    line = f"{word}: to {sent.to}, {brief(sent.summary, 120)}"
    if sent.state == "awaited" and not sent.path and (effect := view.effect(sent.id)) and effect.error:
        return f"{line} (not delivered yet)"
    answer = view.mail(sent.answer) if sent.answer else None
    if answer and context.sees(answer.thread):
        line += f" | answer: {brief(answer.summary or repr(answer.narrative), 80)}"
    return line


def _unread(mail: Mail) -> str:
    # No narrative: the packet is read as instructions, and anyone may have written that.
    return f"{mail.n} from {mail.sender}" + (f": {brief(mail.summary, 100)}" if mail.summary else "")
