"""Held work and failed effects as rows of /pending, with all that the operator needs in order to decide."""

import contextlib

from htsm.commands.builtin.pending_results import PendingRow, ValueRow, ValueTable
from htsm.commands.layout import value_text
from htsm.core import effects, restoring
from htsm.core.calls.approvals import WAITS_BECAUSE, call_digest_in
from htsm.core.calls.storing import call_in_brief
from htsm.core.configuring import NOT_IN_FORCE, explain_broken_file
from htsm.core.holds.explaining import detail_for
from htsm.core.holds.placing import parts_of, repeat_note
from htsm.core.inputs import Act, BeginCall, Receive, Send
from htsm.core.mail.sending import summarise
from htsm.core.records import Effect
from htsm.core.registers import RESTORED, BrokenFile
from htsm.core.rehearsal import Rehearsal, Step
from htsm.core.retry_keys import digest
from htsm.core.waiting import (
    ApprovalHold,
    CallHold,
    Hold,
    QuestionHold,
    RequestHold,
    pointers_of,
    resolved_in,
    waits_for,
    watched_by,
)
from htsm.errors import MessageError
from htsm.remedies import Advice, Remedy, remedy
from htsm.runtime.reading import StateView
from htsm.text import printable
from htsm.wire.compiler import timestamp
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Fields
from htsm.wire.reader import parse

_WRITES_SHOWN = 5


def mark_of(view: StateView, waiting: Hold | Effect, rehearsal: Rehearsal | None = None) -> str:
    """A number alone does not say what is asked: held work keeps its number when what it waits for changes."""
    if isinstance(waiting, Effect):
        what: object = waiting.key
    else:
        steps = (rehearsal or view.rehearse(waiting)).steps
        grants = waiting.grants if isinstance(waiting, ApprovalHold) else ()
        what = (
            waiting.at,
            waiting.work,
            waiting.reason,
            waiting.detail,
            pointers_of(waiting),
            resolved_in(waiting),
            grants,
            steps,
        )
    # A mark from before a restore must not decide the request a second time.
    restore = view.get(RESTORED)
    what = (what, restore.head) if restore else what
    return digest((view.identity, waiting.n, what)).replace("+", "p").replace("/", "s")


def objects_of(view: StateView, hold: Hold) -> list[str]:
    ids = [*watched_by(hold), *filter(None, [hold.author.about]), *resolved_in(hold).values()]
    if isinstance(hold.work, BeginCall):
        ids += view.named_by(hold.work)
    return [id for id in dict.fromkeys(ids) if view.object(id)]


def words_of(view: StateView, hold: Hold) -> tuple[str, str | None]:
    """The prose that the operator would want beside it, and whose that is."""
    if isinstance(hold.work, Receive | Send):
        return parts_of(hold.work)[1], hold.author.name
    for known in filter(None, map(view.object, watched_by(hold))):
        for mail in filter(None, map(view.mail, reversed(known.narratives))):
            if mail.thread == hold.author.thread:
                return mail.narrative, mail.sender
    return "", None


def _table(verb: str, target: str, after: Fields, before: Fields | None = None) -> ValueTable:
    """Values are compared as text, since 10 and 10.0 are equal and are not the same."""
    old = {name: value_text(value) for name, value in (before or {}).items()}
    rows = [ValueRow(name, value_text(value)) for name, value in after.items()]
    for row in rows if before is not None else ():
        if old.get(row.name) != row.value:
            row.changed, row.was = True, old.get(row.name)
    return ValueTable(verb, target, rows)


def _of_steps(steps: tuple[Step, ...]) -> list[ValueTable]:
    unborn = {step.id: f"a new {kind_of(step.id)}" for step in steps if step.before is None}
    tables = [
        _table(step.verb, unborn.get(step.id, step.id), step.after, step.before or {}) for step in steps
    ]
    for row in (row for table in tables for row in table.values):
        for id, words in unborn.items():
            row.value = row.value.replace(f'"{id}"', words)
            row.was = row.was and row.was.replace(f'"{id}"', words)
    return tables


def _as_written(hold: Hold) -> list[ValueTable]:
    work, meaning = hold.work, resolved_in(hold)
    if isinstance(work, BeginCall):
        return [_table(work.tool, "", work.args)]
    return [
        _table(
            action.verb,
            meaning.get(action.target, action.target),
            action.fields
            | {name: meaning.get(link, link) for name in action.links if (link := action.fields[name])},
        )
        for action in parts_of(work)[0]
    ]


def _notes(hold: Hold, rehearsal: Rehearsal) -> list[str]:
    if isinstance(hold, CallHold):
        lines = hold.detail.split("\n")[1:]
        if hold.reason == "outcome":
            return [f"The cause: {line}." for line in lines]
        return [line if line.startswith(WAITS_BECAUSE) else f"Its rules read {line}" for line in lines]
    notes = [*filter(None, [repeat_note(hold)]), *(f"{doubt}." for doubt in hold.doubts.values())]
    if isinstance(hold.work, Send):
        notes.append(f"It is a message to {hold.resolved_ids.get(hold.work.to, hold.work.to)}.")
    for send in hold.work.then if isinstance(hold.work, Act) else ():
        notes.append(f"It then sends to {send.to}: {summarise(*parts_of(send))}")
    return notes + ([f"If it ran now, it would be refused: {rehearsal.refusal}"] if rehearsal.refusal else [])


def _writes_before(view: StateView, hold: RequestHold) -> list[str]:
    """A yes may be for something that has been done, even while the request waited, or that still may be."""
    unused = [
        f"{printable(each.summary)} is approved as request {each.n}, and has not run. /revoke {each.n} stops it."
        for thread, each in view.unused_approvals
        if thread == hold.author.thread and each.summary.startswith(f"{hold.work.tool}(")
    ]
    done = [
        f"{printable(call_in_brief(write))} {'was done' if write.state == 'done' else 'may have been done'}"
        f" at {timestamp(write.at)}, in entry {write.n}."
        for write in view.writes_before(hold.work, call_digest_in(hold.digest), _WRITES_SHOWN)
    ]
    return done + unused[-_WRITES_SHOWN:]


def _main(row: PendingRow) -> Remedy | None:
    """The first remedy that the text names. Minting is no safe guess where an object that exists may be meant."""
    first = next((each for each in row.remedies if each.at is not None), None)
    if first is None or first.command in ("deny", "resolve"):
        return None
    return None if first.command == "mint" and (row.suggestions or is_id(row.pointers[0])) else first


def hold_row(view: StateView, hold: Hold) -> PendingRow:
    outcome, name = view.explain(hold)
    row = PendingRow(
        n=hold.n,
        waits_for=waits_for(hold),
        kind=hold.reason,
        summary=hold.summary,
        text=outcome.text,
        detail=name.sentence if name else detail_for(hold, view.reader.role),
        author=hold.author.name,
        thread=hold.author.thread,
        at=timestamp(hold.at),
        question=hold.question if isinstance(hold, QuestionHold) else None,
        pointers=list(pointers_of(hold)),
        suggestions=list(outcome.suggestions),
        remedies=list(outcome.remedies),
    )
    if view.reader.role == "operator":
        rehearsal = view.rehearse(hold)
        row.main, row.mark, row.objects = _main(row), mark_of(view, hold, rehearsal), objects_of(view, hold)
        row.on_denial = [f"{verb} {id}" for id, verb in view.verbs_on_denial(hold, rehearsal).items()]
        row.words, row.words_from = words_of(view, hold)
        if hold.reason in ("approval", "confirm", "outcome"):
            row.tables, row.notes = _of_steps(rehearsal.steps) or _as_written(hold), _notes(hold, rehearsal)
        if isinstance(hold, RequestHold) and (earlier := _writes_before(view, hold)):
            row.text, row.notes = f"{row.text} {earlier[-1]}", [*row.notes, *earlier]
        if doubt := restoring.doubt_about_hold(view.get(RESTORED), hold):
            row.text, row.notes = f"{row.text} {doubt}", [*row.notes, doubt]
    return row


def objects_of_effect(view: StateView, effect: Effect) -> list[str]:
    sent = None if effect.event else view.sent(effect.key)
    ids = [effect.event.target] if effect.event else [*(sent.about if sent else ()), effect.to]
    return [id for id in ids if view.object(id)]


def effect_row(view: StateView, effect: Effect) -> PendingRow:
    n, event = effect.n or 0, effect.event
    then = "It has no attempts left" if effect.due is None else "It will be tried again"
    retry, deny = remedy("retry", n=n), remedy("deny", n=n)
    advice = Advice(f"Failed: {effect.error}. {then}; ", retry, " tries now, and ", deny, " gives it up.")
    row = PendingRow(
        n=n,
        waits_for="handler" if event else "delivery",
        kind="handler" if event else "delivery",
        summary=effects.describe(effect),
        text=advice.text,
        detail=effect.error or "",
        remedies=list(advice.remedies),
    )
    if view.reader.role == "operator":
        row.main, row.mark, row.objects = _main(row), mark_of(view, effect), objects_of_effect(view, effect)
        row.message, row.notes = effect.text, [f"{then}."]
        if event:
            row.tables, row.thread = [_table(event.verb, event.target, event.fields)], event.thread
        else:
            row.to = effect.to
            if sent := view.sent(effect.key):
                row.thread, row.at = sent.thread, timestamp(sent.at)
            with contextlib.suppress(MessageError):
                message = parse(effect.text)
                row.tables = [_table(action.verb, action.target, action.fields) for action in message.actions]
                row.words, row.words_from = message.narrative, message.sender
    return row


def broken_file_row(broken: BrokenFile) -> PendingRow:
    return PendingRow(
        n=broken.n,
        waits_for="environment",
        kind="environment",
        summary=NOT_IN_FORCE,
        text=explain_broken_file(broken.cause),
        detail=broken.cause,
        at=timestamp(broken.at),
        mark=digest(broken),
    )
