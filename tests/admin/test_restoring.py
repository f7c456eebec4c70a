"""A machine goes on after its copy is made, and is then restored from that copy."""

import os
import shutil
from contextlib import closing, nullcontext

import pytest

from htsm import FakeClock, HtsmError, JournalError, Machine
from htsm.api.actor import context_of
from htsm.core.inputs import Reply
from htsm.gate.protocol import Proposal, Protocol
from htsm.journal.journal import Journal
from tests.release.folders import assert_verifies, restore
from tests.support import drop, htsm, outgoing, parse, write_environment

PAY = [{"to": "BANK#b", "action": "PAY {self.id}"}, {"to": "BANK#b", "narrative": "Paid."}]
RULES = {
    "inventory": {"BILL#asked": {}, "BILL#timed": {"due": True}},
    "types": {
        "BILL": {
            "initial": "NEW",
            "transitions": [
                {
                    "on": "ASK",
                    "from": "NEW",
                    "to": "ASKED",
                    "approval": True,
                    "do": [{"action": "SIGN {self.id}"}],
                },
                {"on": "SIGN", "from": "ASKED", "to": "SIGNED", "approval": True, "send": PAY},
                {"after": "1h", "from": "NEW", "to": "SIGNED", "if": "has(self.due)", "send": PAY},
                {"after": "1d", "from": "SIGNED", "to": "SIGNED", "send": PAY[:1]},
            ],
        }
    },
}
each_copy = pytest.mark.parametrize("command", ["backup", "export"])


def save(home, command):
    assert htsm(command, home.parent / "copy", cwd=home).returncode == 0


@each_copy
def test_work_that_is_done_again_has_the_ids_and_keys_of_the_first_time(
    tmp_path, clock, make_machine, command
):
    def go_on(clock):
        keys = []
        with Machine.open(home, clock=clock) as desk:
            desk.on(name="ledger")(lambda event: keys.append(event.key))
            for _ in range(2):
                clock.advance("1m")
                assert desk.approve(desk.pending(kind="approval").pending[0].n)
            for wait in ("1h", "1d", "1d"):
                clock.advance(wait)
                desk.tick(patience=None)
            for file in (home / "outbox").iterdir():
                drop(bank.home, file.read_text(encoding="utf-8"))
            ids = {sent.id for sent in outgoing(desk)}
        shutil.rmtree(home / "outbox")
        bank.tick()
        return ids, set(keys)

    home, bank = (
        tmp_path / "desk",
        make_machine({"id": "BANK#b", "config": {"trusted": ["MACHINE#*"]}}, "bank"),
    )
    write_environment(home, RULES)
    with Machine.open(home, clock=clock) as desk:
        desk.acting("model").do("BILL#asked", "ASK")
    save(home, command)
    first = go_on(FakeClock(clock.now()))
    restore(home, tmp_path / "copy")
    clock.advance("10m")
    with Machine.open(home, clock=clock) as desk:
        desk.mint("NEW_NOTE")
    for before, again in zip(first, go_on(clock), strict=True):
        # Only the second round of each daily timer is new work.
        assert len(before) == len(again) >= 7 and len(again - before) == 2
    assert [entry.code for entry in bank.log(limit=100).entries].count("duplicate") == 6
    assert_verifies(home)


@each_copy
def test_no_approval_from_before_a_restore_can_be_used(tmp_path, command):
    def pay(desk, amount):
        return desk.gate({"pay": lambda amount: paid.append(amount)}, thread="chat").call(
            "pay", {"amount": amount}
        )

    home, paid = tmp_path / "desk", []
    write_environment(home, RULES | {"tools": {"pay": {"approval": True}}})
    with Machine.open(home) as desk:
        desk.approve(pay(desk, 1).n)
        pay(desk, 2)
        desk.acting("model").do("BILL#asked", "ASK")
        save(home, command)
        shown = desk.pending().pending
        assert all(desk.approve(row.n, mark=row.mark) for row in shown)
        assert pay(desk, 1) and pay(desk, 2)
    restore(home, tmp_path / "copy")
    with Machine.open(home) as desk:
        assert [desk.approve(row.n, mark=row.mark).code for row in shown] == ["changed"] * 2
        assert [pay(desk, amount).outcome for amount in (1, 2, 3)] == ["held"] * 3
        rows = desk.pending().pending
        assert [sum("restored" in note for note in row.notes) for row in rows] == [1, 1, 1, 0]
        assert ["restored" in row.text for row in rows] == [True, True, True, False]
        elsewhere = desk.gate({"pay": lambda amount: None}, thread="another").call("pay", {"amount": 1})
        assert "restored" in next(row.text for row in desk.pending().pending if row.n == elsewhere.n)
    assert paid == [1, 2]
    assert_verifies(home)


@pytest.mark.parametrize("while_open", [False, True])
def test_a_journal_that_is_overwritten_with_its_backup_takes_nothing_more(tmp_path, while_open):
    home = tmp_path / "desk"
    write_environment(home, {})
    desk = Machine.open(home)
    save(home, "backup")
    assert desk.mint("NEW_TASK")
    desk.close()
    if while_open:
        desk = Machine.open(home)
        assert desk.do("NEW_TASK", "UPDATE", {"n": 1})
    shutil.copyfile(tmp_path / "copy", home / ".htsm/journal.db")
    with desk if while_open else Machine.open(home) as desk:
        assert desk.mint("NEW_NOTE").code == "journal_replaced"
        drop(home, "---\nfrom: ENVIRONMENT\n---\nHello.")
        with pytest.raises(JournalError, match="htsm import"):
            desk.tick()
    with Machine.open(home) as restarted:
        assert restarted.mint("NEW_NOTE").code == "journal_replaced"


def test_a_journal_that_is_only_touched_goes_on(tmp_path):
    with Machine.open(tmp_path) as desk:
        assert desk.mint("NEW_TASK")
        os.utime(tmp_path / ".htsm/journal.db", (1, 1))
        assert desk.mint("NEW_NOTE")


@each_copy
def test_a_message_or_keyed_command_that_comes_again_has_the_ids_and_keys_of_the_first_time(
    tmp_path, clock, make_machine, command
):
    def go_on():
        keys = []
        with Machine.open(home, clock=clock) as desk:
            desk.on(name="ledger")(lambda event: keys.append(event.key))
            drop(home, "---\nfrom: ENVIRONMENT\nid: m1\n---\n> [EVENT]\n> ASK BILL#asked\n")
            desk.tick()
            while waiting := desk.pending(kind="approval").pending:
                assert desk.approve(waiting[0].n)
            for key in ("first", "second"):
                assert desk.send("BANK#b", "PAY", narrative="Pay the rent.", key=key)
            assert desk.do("BILL#timed", "UPDATE", {"note": "x"}, key="third")
            clock.advance("1d")
            desk.tick(patience=None)
            for file in (home / "outbox").glob("BANK*"):
                drop(bank.home, file.read_text(encoding="utf-8"))
            ids = [sent.id for sent in outgoing(desk) if sent.to == "BANK#b"]
        shutil.rmtree(home / "outbox")
        bank.tick()
        return ids, set(keys)

    home = tmp_path / "desk"
    bank = make_machine({"id": "BANK#b", "config": {"trusted": ["MACHINE#*"]}}, "bank")
    write_environment(home, RULES | {"inventory": {"BILL#asked": {}, "BILL#timed": {}}})
    Machine.open(home, clock=clock).close()
    save(home, command)
    ids, keys = go_on()
    restore(home, tmp_path / "copy")
    with Machine.open(home, clock=clock) as desk:
        desk.mint("NEW_NOTE")
    assert go_on() == (ids, keys)
    assert len(set(ids)) == 5 and len(keys) >= 3
    assert [entry.code for entry in bank.log(limit=100).entries].count("duplicate") == 5
    assert_verifies(home)


def test_a_question_that_is_asked_again_after_a_restore_is_a_new_message(tmp_path):
    def ask():
        with Machine.open(home) as desk:
            desk.route("BANK#b")
            return desk.send("BANK#b", "QUERY", key="ask").message

    home = tmp_path / "desk"
    Machine.open(home).close()
    save(home, "backup")
    first = ask()
    restore(home, tmp_path / "copy")
    assert first and ask() not in (first, None)


def test_keyed_mail_keeps_its_place_among_other_mail(make_machine):
    desk = make_machine({})
    desk.route("BANK#b")
    ids = [
        desk.send("BANK#b", "PAY", narrative=f"{n}", key=f"k{n}" if n % 4 else None).message
        for n in range(1, 14)
    ]
    assert [sent.id for sent in outgoing(desk)] == ids
    # Files whose times tie are taken by name.
    files = sorted((desk.home / "outbox").iterdir())
    assert [parse(file.read_bytes()).id for file in files] == ids
    drop(desk.home, "---\nfrom: BANK#b\n---\nDone.")
    desk.tick()
    with closing(Journal(desk.home / ".htsm")) as journal, journal.read() as view:
        assert [sent.id for sent in view.sent_mail(20, state="awaited")] == ids[:0:-1]


def test_no_number_that_pending_gave_after_a_copy_is_given_again(tmp_path):
    home, numbers = tmp_path / "desk", []
    write_environment(home, {"tools": {"pay": {"approval": True}}})
    Machine.open(home).close()
    save(home, "backup")
    for amount in (1, 2, 3):
        with Machine.open(home) as desk:
            gate = desk.gate({"pay": lambda amount: None}, thread="chat")
            held = gate.call("pay", {"amount": amount})
            assert [desk.approve(n).code for n in numbers] == ["not_pending"] * len(numbers)
            assert desk.approve(held.n)
            numbers.append(held.n)
        assert_verifies(home)
        restore(home, tmp_path / "copy")
        shutil.rmtree(home / ".htsm.old")


@pytest.mark.parametrize("while_open", [False, True])
def test_an_overwritten_journal_is_noticed_though_nothing_is_written(tmp_path, while_open):
    home = tmp_path / "desk"
    with Machine.open(home) as desk:
        save(home, "backup")
        assert desk.mint("NEW_TASK")
    with Machine.open(home) if while_open else nullcontext() as desk:
        if while_open:
            assert desk.do("NEW_TASK", "UPDATE", {"n": 1})
        shutil.copyfile(tmp_path / "copy", home / ".htsm/journal.db")
    with Machine.open(home) as restarted:
        assert restarted.mint("NEW_NOTE").code == "journal_replaced"
    verified = htsm("verify", cwd=home)
    assert verified.returncode == 1 and "was overwritten" in verified.stderr
    for command in ("backup", "export"):
        assert "was overwritten" in htsm(command, str(tmp_path / "next"), cwd=home).stderr


def steps(desk, thread="chat"):
    return Protocol(context_of(desk).runtime, Proposal(thread, "pay", {"amount": 9}))


def test_a_write_that_was_running_in_the_copy_does_not_get_its_approval_back(tmp_path):
    write_environment(home := tmp_path / "desk", {"tools": {"pay": {"approval": True, "idempotent": True}}})
    with Machine.open(home) as desk:
        desk.approve(steps(desk).begin(60).verdict.n)
        ticket = steps(desk).begin(60).ticket
        save(home, "backup")
    restore(home, tmp_path / "copy")
    with Machine.open(home) as desk:
        steps(desk).finish(ticket, Reply("crashed", "timed out"))
        assert steps(desk).begin(60).verdict.code == "approval"


def test_a_ticket_from_after_the_copy_does_nothing_to_the_write_that_has_its_number(tmp_path):
    write_environment(home := tmp_path / "desk", {"tools": {"pay": {}}})
    with Machine.open(home) as desk:
        steps(desk, "first").finish(steps(desk, "first").begin(60).ticket, Reply("returned", "Paid."))
        save(home, "backup")
        threads, tickets = [f"ann{n}" for n in range(6)], []
        for thread in threads:
            tickets.append(steps(desk, thread).begin(60).ticket)
            steps(desk, thread).finish(tickets[-1], Reply("returned", "Paid."))
    restore(home, tmp_path / "copy")
    with Machine.open(home) as desk:
        desk.mint("NEW_NOTE")
        bobs = steps(desk, "bob").begin(60).ticket
        codes = []
        for thread, ticket in zip(threads, tickets, strict=True):
            assert not steps(desk, thread).renew(ticket, 999)
            try:
                steps(desk, thread).give_up(ticket, "it left")
            except HtsmError as error:
                codes.append(error.code)
        assert (codes, desk.pending().pending) == (["bad_ticket"], [])
        assert steps(desk, "bob").renew(bobs, 60)
