"""Taking one batch of mail: claim, commit, then remove. A kill at any point repeats nothing."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec import Struct

from htsm.core.draft import Entropy
from htsm.core.facts import RegisterSet
from htsm.core.inputs import MACHINE, AddEntry, Arrive, Author, Request
from htsm.core.mail.receiving import arrive, author_of
from htsm.core.outcome import Outcome
from htsm.core.registers import ARRIVALS
from htsm.environment.definition import Environment
from htsm.environment.durations import seconds
from htsm.errors import MessageError
from htsm.journal.entry import JournalEntry
from htsm.journal.journal import Journal
from htsm.journal.transaction import WriteTransaction
from htsm.mailbox.inbox import ClaimedFile, Inbox
from htsm.runtime import step
from htsm.text import brief
from htsm.wire.decoding import decode_text
from htsm.wire.message import Message
from htsm.wire.reader import parse

BATCH = 1000
_BATCH_BYTES = 32 << 20
"""A batch also ends once it has read and written this much of the journal, since a small file can cause a lot."""
_PERHAPS_TAKEN = (
    "this replica stopped while it took the file, and the entries of that time have been pruned. "
    "Retry it if it had no effect."
)


class _Content(Struct, frozen=True, gc=False):
    data: bytes
    """The bytes to keep."""
    author: Author
    input: Arrive


def take(
    journal: Journal,
    inbox: Inbox,
    now: Callable[[], float],
    entropy: Entropy,
    locked: AbstractContextManager[None],
) -> int:
    """Returns how many files were dealt with. The caller has the inbox to itself.

    Files are read and parsed before `locked` takes the journal's lock, so a slow one holds up no other writer.
    """
    with journal.read() as view:
        head, environment = view.head, view.environment
    try:
        claims = inbox.claim(lambda: head, seconds(environment.config.settle), BATCH, sync=False)
        if not claims:
            return 0
        # Doing one sort of work for the whole batch at a time is a good deal quicker than taking turns.
        messages = [_read(claim, environment.config.encoding) for claim in claims]
        with locked, journal.write() as transaction:
            entries = _commit(transaction, claims, messages, journal.is_shared, now(), entropy)
            if not all(map(_has_known_id, entries)):
                inbox.sync()
    except BaseException:
        inbox.release()
        raise
    done = list(zip(claims, entries, strict=False))
    inbox.put_back(claims[len(done) :])
    inbox.finish(claim for claim, entry in done if entry.kind != "rejected")
    for claim, entry in done:
        if entry.kind == "rejected":
            # If this fails, the inbox offers the claim again later.
            with contextlib.suppress(OSError):
                inbox.reject(claim, entry.text)
    return len(done)


def take_one(
    journal: Journal, message: Message, data: bytes, now: Callable[[], float], entropy: Entropy
) -> Outcome:
    """For a message that has come as `data`, and not as a file."""
    input = arrive(message)
    with journal.write() as transaction:
        step.fire_all_due(transaction, at := now(), at, entropy)
        request = Request(author_of(transaction.environment, message), input)
        return step.run(transaction, request, at, entropy, data).outcome


def _commit(
    transaction: WriteTransaction,
    claims: list[ClaimedFile],
    messages: list[tuple[bytes, Message] | str],
    is_shared: bool,
    now: float,
    entropy: Entropy,
) -> list[JournalEntry]:
    """The entry of each claim, until the batch is full."""
    recovered = [claim.since for claim in claims if claim.recovered]
    committed = transaction.claimed(min(recovered)) if recovered else {}
    # A prune keeps the entries of the claims in its own inbox, but cannot see another replica's.
    forgotten_until = transaction.pruned_until() if recovered and is_shared else 0
    enough, environment = transaction.handled + _BATCH_BYTES, transaction.environment
    contents = [each if isinstance(each, str) else _prepare(environment, *each) for each in messages]
    keys = [each.input.key for each in contents if isinstance(each, _Content)]
    transaction.look_up_arrivals([key for key in keys if key])
    entries = []
    for claim, content in zip(claims, contents, strict=True):
        if claim.recovered and claim.since < forgotten_until:
            content = _PERHAPS_TAKEN
        entries.append(committed.get(claim.name) or _apply(transaction, claim, content, now, entropy))
        if transaction.handled > enough:
            break
    return entries


def _has_known_id(entry: JournalEntry) -> bool:
    """Whether this file would count as a duplicate if a power cut undid its claim.

    That holds for a message with an `id`, and saves it the sync of the folder.
    """
    first = entry.facts[0] if entry.facts else None
    return type(first) is RegisterSet and first.key in ARRIVALS


def _read(claim: ClaimedFile, code_page: str | None) -> tuple[bytes, Message] | str:
    """The bytes to keep and their message, or why there is none."""
    if claim.problem is not None:
        return claim.problem
    try:
        # The journal keeps mail as Unicode, so that it reads the same after config.encoding has changed.
        data = decode_text(claim.data, code_page).encode() if code_page else claim.data
        return data, parse(data)
    except MessageError as error:
        return str(error)


def _prepare(environment: Environment, data: bytes, message: Message) -> _Content | str:
    """As with a bug in `decide`, a bug here gets the one file rejected, and the machine goes on."""
    try:
        return _Content(data, author_of(environment, message), arrive(message))
    except step.PASSING:
        raise
    except Exception as error:
        return step.bug_report(error)


def _apply(
    transaction: WriteTransaction,
    claim: ClaimedFile,
    content: _Content | str,
    now: float,
    entropy: Entropy,
) -> JournalEntry:
    # First fire the timers that fell due before this file arrived. The mail comes before any later ones.
    if transaction.next_deadline() is not None:
        step.fire_all_due(transaction, min(claim.arrived, now), now, entropy)
    if not isinstance(content, _Content):
        record = AddEntry("rejected", f"{brief(claim.original)}: {content}", outcome="refused")
        return step.run(transaction, Request(MACHINE, record), now, entropy, claim=claim.name).entries[0]
    request = Request(content.author, content.input)
    return step.run(transaction, request, now, entropy, content.data, claim.name).entries[0]
