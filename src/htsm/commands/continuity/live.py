"""The journal's part of the packet: what is in flight, and the live handles."""

from htsm.commands.context import Context
from htsm.continuity.packet import Excerpt, LiveState
from htsm.core.calls.storing import call_in_brief
from htsm.core.records import Call, Mail, SentMail
from htsm.core.waiting import Hold, waits_for
from htsm.runtime.reading import COUNTED, StateView
from htsm.text import brief


def live_state(context: Context, limit: int) -> LiveState:
    context.runtime.flag_abandoned_writes()
    with context.reading() as view:

        def sent(state: str) -> Excerpt:
            latest = view.sent_mail(limit, state)
            return Excerpt([_sent(view, each) for each in reversed(latest)], view.count_sent(state))

        handles, unread = view.handles(COUNTED), view.inbox(limit, after=0)
        return LiveState(
            held=Excerpt([_held(hold) for hold in view.holds(limit)], view.count_holds()),
            awaited=sent("awaited"),
            failed=sent("failed"),
            done=sent("answered"),
            unread=Excerpt([_unread(mail) for mail in unread], view.count_unread()),
            handles=Excerpt([f"{name.name} is {name.bound}" for name in handles[:limit]], len(handles)),
            writes=Excerpt([_write(call) for call in view.latest_writes(limit)], view.count_writes()),
        )


def _held(hold: Hold) -> str:
    return f"{hold.n} waits for {waits_for(hold)}: {hold.summary}"


def _write(call: Call) -> str:
    return f"{'outcome unknown' if call.state == 'unknown' else call.state}: {call_in_brief(call)}"


def _sent(view: StateView, sent: SentMail) -> str:
    word = "done" if sent.state == "answered" else sent.state
    line = f"{word}: to {sent.to}, {brief(sent.summary, 120)}"
    if sent.state == "awaited" and not sent.path and (effect := view.delivery(sent)) and effect.error:
        return f"{line} (not delivered yet)"
    answer = view.mail(sent.answer) if sent.answer else None
    if answer:
        line += f" | answer: {brief(answer.summary or repr(answer.narrative), 80)}"
    return line


def _unread(mail: Mail) -> str:
    # No narrative: the packet is read as instructions, and anyone may have written that.
    return f"{mail.n} from {mail.sender}" + (f": {brief(mail.summary, 100)}" if mail.summary else "")
