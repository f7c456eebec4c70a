"""An entry of the journal as turns of a conversation: who said or did what, in their own words."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from htsm.commands.builtin.entries import call_note, input_text
from htsm.core.calls.storing import as_text, in_brief, written_out
from htsm.core.facts import CallEnded, CallStored, EffectQueued, HoldEnded, MailReceived, WorkHeld
from htsm.core.holds.placing import parts_of
from htsm.core.inputs import Act, Mint, Send
from htsm.core.waiting import waits_for
from htsm.errors import MessageError
from htsm.journal.entry import JournalEntry
from htsm.runtime.reading import StateView, may_be_signed
from htsm.wire.actions import format_action
from htsm.wire.compiler import timestamp
from htsm.wire.reader import parse

_DECISIONS = {"approve": "approved", "deny": "denied", "resolve": "resolved", "resume": "answered"}
_LOOKED_BACK = 100
_WORK = {"act": Act, "mint": Mint, "send": Send}


class TurnRow(Struct, kw_only=True):
    """One thing that was said or done. An entry may give several, such as a message and the answer to it."""

    entry: int
    at: str
    sort: Literal["mail in", "mail out", "step", "reply", "call", "result", "decision", "rule"]
    """A `step` is a command of a model's or the operator's, and a `reply` a model's closing words."""
    who: str
    outcome: str
    """`done`, `held`, `refused` or `failed`; or `unknown`, for a write whose end nobody saw."""
    code: str | None = None
    actions: list[str] = []
    """Action lines, or a tool call with its arguments."""
    words: str = ""
    """A narrative, a reply, or the reason for a denial."""
    text: str = ""
    """What the machine made of it."""
    result: str | None = None
    """A tool's result as it is stored, or what a model was told of its step."""
    rules: list[str] = []
    """The rules that a tool call broke."""
    would: str | None = None
    """In the mode `observe`, the outcome that `enforce` would have given."""
    to: str | None = None
    decision: str | None = None
    """`approved`, `denied`, `resolved`, or `answered` in the agent's own run."""
    by: str | None = None
    """The name that the operator gave with a decision."""
    pending: int | None = None
    """Its number in /pending, if it is still there."""


def turns_of(view: StateView, entry: JournalEntry) -> Iterator[TurnRow]:
    turn = TurnRow(
        entry=entry.n, at=timestamp(entry.at), sort="rule" if entry.role == "rule" else "step",
        who=entry.author, outcome=entry.verdict, code=entry.code, text=entry.text,
        by=view.decider(entry.n) if may_be_signed(entry) else None,
    )  # fmt: skip
    held = next((fact.hold for fact in entry.facts if type(fact) is WorkHeld), None)
    if held and entry.verdict != "done":
        # The entry's own text is advice to the work's author, which may be long out of date.
        turn.pending = held.n if view.hold(held.n) else None
        turn.text = f"Held as {held.n}, for {waits_for(held)}."
        if held.reason == "outcome":
            why = held.detail.rpartition("\n")[2]
            turn.outcome, turn.text = "unknown", f"{held.summary} began, and may have taken effect: {why}."
    sent = list(_mail_out(view, entry, turn))
    if entry.kind == "mail":
        _add_message(turn, entry)
    elif entry.kind in _DECISIONS:
        _add_decision(turn, entry)
    elif entry.kind in ("call", "result", "abandon"):
        _add_call(view, turn, entry)
    elif entry.kind in _WORK:
        actions, turn.words = parts_of(msgspec.json.decode(entry.input, type=_WORK[entry.kind]))
        turn.actions = list(map(format_action, actions))
    elif entry.kind == "reply":
        turn.sort, turn.words, turn.text = "reply", entry.text, ""
    elif entry.kind == "model":
        taken = msgspec.json.decode(entry.input).get("data")
        turn.result = taken.get("text") if isinstance(taken, dict) else None
        if turn.result and _repeats_its_command(view, entry, turn.result):
            return
    elif entry.kind == "release":
        turn.sort, turn.who = "rule", "machine"
    if not (entry.kind == "send" and sent):
        yield turn
    yield from sent


def _repeats_its_command(view: StateView, step: JournalEntry, told: str) -> bool:
    """The driver records each step after taking it. One that changed something has an entry of its own just before."""
    before = view.entries(
        1, before=step.n, after=max(0, step.n - _LOOKED_BACK), roles=("model",), every_thread=True
    )
    return any(it.thread == step.thread and it.kind != "model" and told.startswith(it.text) for it in before)


def _add_message(turn: TurnRow, entry: JournalEntry) -> None:
    turn.sort = "mail in"
    try:
        message = parse(input_text(entry))
        turn.actions, turn.words = list(map(format_action, message.actions)), message.narrative
    except MessageError:
        # An earlier release may have taken what today's reader rejects.
        for mail in (fact.mail for fact in entry.facts if type(fact) is MailReceived):
            turn.actions, turn.words = list(filter(None, [mail.summary])), mail.narrative
    if not turn.actions and entry.verdict == "done" and entry.code is None:
        turn.text = ""


def _add_decision(turn: TurnRow, entry: JournalEntry) -> None:
    turn.sort, turn.who = "decision", "operator"
    turn.decision = _DECISIONS[entry.kind]
    if entry.kind == "deny" and any(type(fact) is HoldEnded for fact in entry.facts):
        turn.words = msgspec.json.decode(entry.input).get("reason", "")
        turn.text = turn.text.replace(f": {turn.words.rstrip('.')}.", ".") if turn.words else turn.text


def _add_call(view: StateView, turn: TurnRow, entry: JournalEntry) -> None:
    note = call_note(entry)
    stored = next((fact.call for fact in entry.facts if type(fact) is CallStored), None)
    ended = next((fact for fact in entry.facts if type(fact) is CallEnded), None)
    turn.sort = "result" if entry.kind != "call" and ended else "call"
    if note is None:
        return
    turn.rules, turn.would = list(note.rules), note.would.outcome if note.would else None
    if (args := stored.args if stored else note.args) is not None:
        turn.actions = [written_out(note.tool, args)]
        turn.text = turn.text.removeprefix(in_brief(note.tool, args)).lstrip(": ")
        turn.text = turn.text.removeprefix("is ").removeprefix("answered.").strip()
        turn.text = turn.text[:1].upper() + turn.text[1:]
    returned = stored if stored and stored.state == "done" else ended
    if returned and returned.state == "done":
        turn.result = as_text(returned.result)


def _mail_out(view: StateView, entry: JournalEntry, cause: TurnRow) -> Iterator[TurnRow]:
    for effect in (
        fact.effect for fact in entry.facts if type(fact) is EffectQueued and not fact.effect.event
    ):
        turn = replace(
            cause, sort="mail out", to=effect.to, outcome="done", code=None, text="", pending=None, by=None
        )
        turn.who = entry.author if entry.kind == "send" else "machine"
        try:
            message = parse(effect.text)
            turn.actions, turn.words = list(map(format_action, message.actions)), message.narrative
        except MessageError:
            turn.words = effect.text
        sent = view.sent(effect.key)
        if sent and (queued := view.delivery(sent)):
            turn.outcome, turn.pending = "failed" if queued.error else "held", queued.n
            turn.text = f"Not delivered yet: {queued.error}." if queued.error else "Not delivered yet."
        elif sent and sent.state == "failed":
            turn.outcome = "failed"
            turn.text = "It was answered with an error." if sent.answer else "Its delivery was given up."
        yield turn
