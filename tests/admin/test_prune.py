"""htsm prune."""

import os
import subprocess
import sys

import pytest

from htsm.admin import prune as pruner
from htsm.api.actor import context_of
from htsm.journal import replay, snapshot
from htsm.runtime.home import find_home
from tests.admin import story
from tests.support import drop, message, outgoing, receive


def prune(machine, *options, before="30d"):
    return story.operate(machine.home, "prune", "--before", before, *options)


def disk(machine):
    return sum(path.stat().st_size for path in (machine.home / ".htsm").glob("journal.db*"))


def test_a_snapshot_accounts_for_every_table():
    with replay.scratch() as transaction:
        assert sorted(replay.state_tables(transaction.db)) == sorted([*snapshot.SOURCES, *snapshot.DERIVED])


def test_disk_comes_back_under_a_running_machine_and_no_answer_changes(desk):
    story.chatter(desk, 2000)
    before, size = story.answers(desk), disk(desk)
    assert prune(desk)["dropped"]["entries"] > 2000
    assert disk(desk) < size / 5
    assert story.answers(desk) == before
    assert ", approved by the operator" in desk.why(desk.list("REFUND").objects[0].id).text
    assert story.differences(desk) == []


def test_what_waited_still_happens_once(desk, clock):
    numbers = [row.n for row in desk.pending().pending]
    prune(desk)
    assert (
        receive(
            desk,
            "ENVIRONMENT",
            'UPDATE CUSTOMER#ann : mood = "cross"',
            narrative="Zoë rang\u2028twice.",
            id="news-1",
        ).code
        == "duplicate"
    )
    assert (
        "nothing was done again"
        in desk.mint("NEW_REFUND", {"amount": 500.0, "customer": "CUSTOMER#ann"}, key="first").text
    )
    assert desk.do("TASK#old", "UPDATE", {"a": 1}).code == "retired"
    assert desk.send("THE_GHOST", "NOTIFY").n > max(numbers)
    order = desk.acting(thread="CUSTOMER#ann").mint("THE_ORDER").id
    assert desk.status(order).fields == {"late": True}
    assert [each.text for each in desk.status(order).narratives] == ["Where is it?"]
    calls = []
    desk.on("APPROVE", name="pay")(calls.append)
    story.mend_route(desk.home.parent)
    clock.advance("400d")
    desk.tick(patience=None)
    assert len(calls) == 1
    assert [sent.narrative for sent in outgoing(desk, "../down/inbox")] == ["Forty."]
    assert desk.status("REFUND#big").fields["status"] == "EXPIRED"
    assert story.differences(desk) == []


def test_the_past_since_the_cut_reads_as_it_did_and_the_rest_is_refused(desk, clock):
    cut = story.head(desk)
    clock.advance("90d")
    story.chatter(desk, 3)
    desk.mint("NEW_NOTE")
    for n in range(25):
        receive(desk, "ENVIRONMENT", f"UPDATE TASK#call : m = {n}", narrative=f"Word {n}.")

    def past():
        return [(desk.status("TASK#call", at=n), desk.list(at=n, retired=True)) for n in range(cut, cut + 8)]

    before, log = past(), desk.log(limit=20).entries
    assert prune(desk)["until"] == cut
    assert past() == before
    assert desk.log(limit=21).entries[:-1] == log
    assert desk.status("TASK#call", at=cut - 1).code == desk.list(at=1).code == "no_entry"


def test_a_cut_at_every_entry_in_turn_keeps_state_and_replay_equal(desk, clock, monkeypatch):
    before = story.answers(desk)
    for cut in range(1, story.head(desk) + 3):
        monkeypatch.setattr(pruner.pruning, "last_before", lambda *_, cut=cut: cut)
        assert pruner.prune(find_home(desk.home), pruner.Options(0), clock.now()).until == cut
        assert story.differences(desk) == []
    assert story.answers(desk) == before


def test_read_mail_that_nothing_points_to_goes_and_unread_mail_goes_only_when_asked(make_machine):
    desk = make_machine()
    for n in range(30):
        receive(desk, "CUSTOMER#ann", narrative=f"Word {n}.")
        if n == 3:
            desk.inbox()
    before = desk.status("CUSTOMER#ann")
    assert prune(desk)["dropped"]["mail"] == 4
    assert desk.status().machine["unread"] == 26
    assert prune(desk, "--unread")["dropped"]["mail"] == 6
    assert desk.status().machine["unread"] == 20
    assert desk.status("CUSTOMER#ann") == before
    assert story.differences(desk) == []


def test_the_cache_forgets_only_when_asked_and_only_what_nothing_needs(desk, clock):
    names = ["idle", "linked", "recent", "asked", "gone"]
    receive(desk, "ENVIRONMENT", *(f"UPDATE ITEM#{name} : a = 1" for name in names), "RETIRE ITEM#gone")
    desk.do("TASK#call", "UPDATE", {"item": "ITEM#linked"})
    desk.send("ITEM#asked", "CHECK")
    clock.advance("90d")
    receive(desk, "ENVIRONMENT", "UPDATE ITEM#recent : a = 2")
    assert prune(desk)["dropped"]["objects"] == 0
    assert desk.status("ITEM#idle").ok
    prune(desk, "--cache")
    kept = {row.id for row in desk.list(memory="cache", retired=True).objects}
    assert kept >= {f"ITEM#{name}" for name in names[1:]} | {"CUSTOMER#ann", "USER#mia", "BANK#down"}
    assert not desk.status("ITEM#idle").ok
    receive(desk, "ENVIRONMENT", "UPDATE ITEM#idle : b = 1", "UPDATE ITEM#recent : a = 3")
    assert desk.status("ITEM#idle").fields == {"b": 1}
    assert story.differences(desk) == []


def test_a_file_that_was_committed_but_not_removed_is_not_applied_again(desk, monkeypatch, make_machine):
    monkeypatch.setattr(context_of(desk).runtime.inbox, "finish", lambda claims: None)
    drop(desk.home, message("ENVIRONMENT", "UPDATE TASK#call : n = -1"))
    context_of(desk).runtime.tick()
    story.chatter(desk, 1)
    assert os.listdir(desk.home / "inbox")
    prune(desk)
    again = make_machine()
    again.tick()
    assert os.listdir(desk.home / "inbox") == []
    assert again.status("TASK#call").fields["n"] == 0


def test_work_committed_while_a_prune_prepares_is_kept(desk, clock, monkeypatch):
    rebuild = pruner._rebuild

    def interrupted(*arguments):
        story.chatter(desk, 5)
        assert story.operate(desk.home, "prune", "--before", "1d", status=1)["code"] == "busy"
        return rebuild(*arguments)

    monkeypatch.setattr(pruner, "_rebuild", interrupted)
    pruner.prune(find_home(desk.home), pruner.Options(clock.now() + 1), clock.now())
    assert desk.status("TASK#call").fields["n"] == 4
    assert [entry.kind for entry in desk.log(limit=6).entries] == ["act"] * 5 + ["prune"]
    assert story.differences(desk) == []


DIES_WHILE_COPYING = """
import os, sqlite3, sys, time
from htsm.admin import prune
from htsm.journal import database
from htsm.runtime.home import find_home

class Dying:
    def __init__(self, db):
        self.db = db
    def backup(self, target):
        # A tiny cache makes the unfinished copy reach the disk.
        target.execute("PRAGMA cache_size = 1")
        self.db.backup(target, pages=1, progress=lambda _, left, total: left == int(sys.argv[2]) and os._exit(9))

overwrite = database.overwrite
database.overwrite = lambda path, db: overwrite(path, Dying(db))
prune.prune(find_home(sys.argv[1]), prune.Options(time.time()), time.time())
"""


@pytest.mark.parametrize(("pages_left", "pruned"), [(20, False), (1, False), (0, True)])
def test_a_prune_that_dies_leaves_the_old_journal_or_the_new(desk, pages_left, pruned):
    story.chatter(desk, 50)
    before = story.answers(desk)
    assert (
        subprocess.run([sys.executable, "-c", DIES_WHILE_COPYING, desk.home, str(pages_left)]).returncode == 9
    )
    assert (desk.log(limit=1).entries[0].kind == "prune") == pruned
    assert story.answers(desk) == before
    story.operate(desk.home, "verify")


def test_a_journal_that_is_not_sound_is_not_pruned(desk):
    with context_of(desk).runtime.journal.write() as transaction:
        transaction.db.execute("DELETE FROM holds")
    before = story.exported(desk)
    assert story.operate(desk.home, "prune", "--before", "30d", status=1)["code"] == "journal_damaged"
    assert story.exported(desk) == before


def test_a_dry_run_a_young_journal_and_a_bad_age_change_nothing(desk):
    before = story.exported(desk)
    planned = prune(desk, "--dry-run")
    assert prune(desk, before="200d")["dropped"]["entries"] == 0
    assert prune(desk, before="2001-01-31")["dropped"]["entries"] == 0
    assert "30d" in story.operate(desk.home, "prune", "--before", "30", status=2)["text"]
    assert story.exported(desk) == before
    assert prune(desk)["dropped"] == planned["dropped"]
    assert prune(desk)["text"] == "Nothing is old enough to prune."


def test_a_pruned_journal_survives_export_and_import(desk, tmp_path):
    prune(desk)
    story.chatter(desk, 2)
    story.operate(desk.home, "export", "first")
    story.operate(tmp_path / "copy", "import", "first")
    story.operate(tmp_path / "copy", "export", "second")
    story.operate(tmp_path / "copy", "verify")
    first, second = ((tmp_path / name).read_bytes().splitlines() for name in ("first", "second"))
    assert second[:-2] == first[:-1]


def test_pruning_keys_forgets_old_ones_but_not_those_of_held_work(make_machine, clock):
    desk = make_machine({"inventory": {"TASK#t": {}}})

    def repeat_everything():
        desk.do("TASK#t", "UPDATE", key="done")
        desk.do("THE_NOTE", "UPDATE", key="held")
        receive(desk, "ENVIRONMENT", "UPDATE TASK#t", id="done")
        receive(desk, "ENVIRONMENT", "UPDATE THE_NOTE", id="held")
        return desk.status("TASK#t").version, len(desk.pending().pending)

    assert repeat_everything() == (3, 2)
    clock.advance("1h")
    pruner.prune(find_home(desk.home), pruner.Options(clock.now()), clock.now())
    assert repeat_everything() == (3, 2)
    assert (
        pruner.prune(find_home(desk.home), pruner.Options(clock.now(), keys=True), clock.now()).dropped.keys
        == 2
    )
    assert (repeat_everything(), story.differences(desk)) == ((5, 2), [])
