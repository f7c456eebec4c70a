"""The simulator can fail: each of these bugs, planted in the real code, breaks a promise."""

import re

import pytest
from msgspec.structs import replace

from htsm.continuity import packet
from htsm.core.facts import HoldEnded
from htsm.core.holds import placing
from htsm.core.mail import receiving
from htsm.core.names import grounding, suggestions
from htsm.journal import database
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.mailbox import listing
from htsm.mailbox.inbox import Inbox
from htsm.runtime import delivery
from htsm.runtime.runtime import Runtime
from htsm.wire import compiler
from tests.simulation.process import FaultyDisk
from tests.simulation.world import Broken, simulate

BUGS = {}
_SEEDS = 400


def bug(symptom):
    """Register a way to plant a bug, and a pattern for how the simulator must report it."""

    def register(plant):
        BUGS[plant.__name__] = plant, symptom

    return register


@bug("promise 3: arrived 0 times")
def files_are_removed_before_the_commit(patch):
    claim = Inbox.claim

    def claim_and_remove(self, *arguments, **options):
        claims = claim(self, *arguments, **options)
        self.finish([each for each in claims if b"> [EVENT]" in each.data])
        return claims

    patch.setattr(Inbox, "claim", claim_and_remove)


@bug("promise 3: arrived [2-9] times")
def repeated_mail_is_not_recognised(patch):
    patch.setattr(receiving, "earlier_copy", lambda draft, message: None)


@bug("promise 3: arrived [2-9] times")
def a_committed_claim_is_applied_again(patch):
    patch.setattr(Queries, "claimed", lambda self, since: {})


@bug("promise 3: arrived [2-9] times")
def claims_are_not_synced(patch):
    patch.setattr(Inbox, "sync", lambda self: None)


@bug("promise 3")
def delivered_files_are_not_synced(patch):
    sync = FaultyDisk.sync_files
    patch.setattr(
        FaultyDisk, "sync_files", lambda self, paths: sync(self, [p for p in paths if ".tmp" not in p])
    )


@bug("promise 3: (arrived 0 times|never delivered)")
def a_failed_delivery_counts_as_sent(patch):
    write = delivery.write
    patch.setattr(delivery, "write", lambda *given: [replace(each, error=None) for each in write(*given)])


@bug("promise 3: .* out of order")
def files_are_taken_by_name(patch):
    patch.setattr(listing, "_in_order", lambda mail, renamed: sorted(mail, key=lambda entry: entry.name))


@bug("promise 3: .* out of order")
def one_listing_is_trusted(patch):
    patch.setattr(listing, "_MAX_PASSES", 0)


@bug("promise 3")
def a_file_is_taken_while_it_is_written(patch):
    patch.setattr(Inbox, "_unfinished", lambda *_: None)


@bug("promise 3: (ran|minted) [2-9] times")
def keys_are_ignored(patch):
    submit = Runtime.submit
    patch.setattr(Runtime, "submit", lambda self, request, _: submit(self, replace(request, key=None)))


@bug("a commit is not durable")
def commits_are_not_synced(patch):
    connect = database.connect

    def connect_carelessly(path):
        db = connect(path)
        db.execute("PRAGMA synchronous = NORMAL")
        return db

    patch.setattr(database, "connect", connect_carelessly)


@bug("promise 1: .* was taken to mean")
def a_near_miss_is_bound(patch):
    meaning = grounding._meaning

    def meaning_or_guess(draft, reference, notes):
        id, handle = meaning(draft, reference, notes)
        return id or next(iter(suggestions.suggest(draft, reference)), None), handle

    patch.setattr(grounding, "_meaning", meaning_or_guess)


@bug("promise 1: work overtook held work")
def later_work_does_not_queue(patch):
    ready = placing.require_ready
    patch.setattr(
        placing, "require_ready", lambda draft, work, *rest: work.pointers and ready(draft, work, *rest)
    )


@bug("promise 1: held work was thrown away")
def held_work_expires_early(patch):
    patch.setattr(placing, "seconds", lambda duration: 1)


@bug("promise 2")
def narrative_is_trimmed(patch):
    escape = compiler.escape
    patch.setattr(compiler, "escape", lambda text: escape(text.replace("\r", "")))


@bug("promise 4: the packet needs 'Next action")
def the_packet_omits_the_next_action(patch):
    essentials = packet._essentials
    patch.setattr(
        packet, "_essentials", lambda *given: essentials(*given).replace("Next action: C", "Next: C")
    )


@bug("promise 4: a model wrote before")
def the_phase_is_not_checked(patch):
    patch.setattr("htsm.commands.rights.require_working", lambda phase: None)


@bug("replay: ")
def a_change_is_not_journaled(patch):
    store = WriteTransaction.store

    def store_less(self, entry):
        store(self, replace(entry, facts=[fact for fact in entry.facts if type(fact) is not HoldEnded]))

    patch.setattr(WriteTransaction, "store", store_less)


@pytest.mark.parametrize("name", BUGS)
def test_the_simulator_catches_a_planted_bug(name, monkeypatch):
    plant, symptom = BUGS[name]
    plant(monkeypatch)
    reports = []
    for seed in range(_SEEDS):
        try:
            simulate(seed)
        except Broken as report:
            if re.match(rf"seed {seed}: AssertionError: {symptom}", str(report)):
                return
            reports.append(report)
    pytest.fail(f"No seed showed {symptom!r}. Other reports: {reports[:3]}")
