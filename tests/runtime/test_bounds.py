"""No input or backlog wedges a machine. Work is counted here, never timed."""

import errno
import logging
import subprocess
import sys
import threading
import time

import pytest

from htsm import Machine
from htsm.api.actor import context_of
from htsm.core import draft
from htsm.journal import database
from htsm.os_compat import locks
from htsm.runtime import intake, runtime
from tests.admin import story
from tests.support import drop, eventually, message, outgoing, reads_all, receive, write_environment

CRASHING = """
import os, sys
from htsm import FakeClock, Machine
with Machine.open(".", clock=FakeClock(float(sys.argv[1]))) as machine:
    machine.on("MINT", name="h")(lambda event: os._exit(9) if event.fields else print(event.target))
    machine.tick(patience=None)
"""


def test_a_call_that_kills_its_process_runs_out_of_attempts_and_holds_up_no_other(make_machine, clock):
    desk = make_machine({"config": {"handler_attempts": 3}})

    def start():
        clock.advance("1m")
        command = [sys.executable, "-uc", CRASHING, str(clock.now())]
        ran = subprocess.run(command, cwd=desk.home, capture_output=True, text=True)
        return ran.returncode, ran.stdout.strip()

    start()
    desk.mint("THE_BOMB", {"bad": True})
    good = desk.mint("THE_TASK").id
    assert [start() for _ in range(6)] == [(9, ""), (9, ""), (0, good), (9, ""), (0, ""), (0, "")]
    assert "no attempts left" in desk.pending().pending[0].text


def test_a_batch_of_mail_ends_when_it_has_produced_enough(make_machine, monkeypatch):
    monkeypatch.setattr(intake, "_BATCH_BYTES", 1 << 20)
    desk = make_machine({"inventory": {"NOTE#n": {"text": "x" * 300_000}}})
    for n in range(20):
        drop(desk.home, message("ENVIRONMENT", "QUERY NOTE#n", id=f"q{n}"))
    assert context_of(desk).runtime.tick().mail <= 4
    desk.tick()
    assert [sent.reply_to for sent in outgoing(desk)] == [f"q{n}" for n in range(20)]


@reads_all
def test_a_strangers_large_answers_are_rationed(make_machine, clock):
    desk = make_machine({"inventory": {"NOTE#n": {"text": "x" * 1_000_000}, "NOTE#small": {}}})
    for target in [*["NOTE#n"] * 18, "NOTE#small"]:
        drop(desk.home, message("CUSTOMER#eve", f"QUERY {target}"))
    desk.tick()
    clock.advance("1h")
    receive(desk, "CUSTOMER#eve", "QUERY NOTE#n")
    assert [sent.actions[0].verb for sent in outgoing(desk)] == ["UPDATE"] * 16 + ["ERROR"] * 2 + [
        "UPDATE"
    ] * 2


@pytest.mark.parametrize("multiplier", ["send", "do", "handler", "approval"])
@reads_all
def test_one_message_that_would_produce_a_gibibyte_is_refused_whole(make_machine, multiplier):
    echo = {"to": "LOG#l", "narrative": "{self.text}"}
    go = {
        "send": {"send": [echo]},
        "do": {"do": [{"action": "ECHO {self.id}"}]},
        "approval": {"approval": True},
    }
    rules = [{"on": "GO", **go.get(multiplier, {})}, {"on": "ECHO", "send": [echo]}]
    types = {"NOTE": {"initial": "A", "transitions": rules}}
    desk = make_machine({"inventory": {"NOTE#n": {"text": "x" * 1_000_000}}, "types": types})
    if multiplier == "handler":
        desk.on("GO", name="h")(print)
    assert receive(desk, "CUSTOMER#eve", *["GO NOTE#n"] * 1000).code == "too_large"
    assert (desk.status("NOTE#n").version, len(outgoing(desk))) == (1, 1)


def test_many_actions_on_a_wide_object_all_apply_and_its_size_is_counted_exactly(make_machine):
    desk = make_machine({"inventory": {"ROW#r": {f"f{n}": 1 for n in range(20_000)}}})
    assert (
        receive(desk, "ENVIRONMENT", *(f"UPDATE ROW#r : a{n % 7} = {n}" for n in range(1000))).outcome
        == "done"
    )
    row = desk.status("ROW#r")
    assert (row.version, row.fields["a5"], story.differences(desk)) == (1001, 999, [])
    room = (1 << 20) - len(str(row.fields).replace(" ", "")) - len(',"pad":""')
    last = (f'UPDATE ROW#r : a5 = 111, pad = "{"x" * size}"' for size in (room + 1, room))
    assert [receive(desk, "ENVIRONMENT", "UPDATE ROW#r : a5 = 1", each).code for each in last] == [
        "too_large",
        None,
    ]


class Rushing:
    """A clock by which timers fall due faster than any machine can fire them."""

    time = 1e9

    def now(self):
        self.time += 1
        return self.time


def test_a_tick_returns_although_timers_never_let_up(tmp_path):
    types = {"SENSOR": {"initial": "ON", "transitions": [{"after": "1s", "to": "ON"}]}}
    write_environment(tmp_path, {"types": types, "inventory": {f"SENSOR#{n}": {} for n in range(5)}})
    with Machine.open(tmp_path, clock=Rushing()) as desk:
        assert desk.tick().deadlines >= 5


def test_a_tick_takes_all_that_was_waiting_although_it_settles_bit_by_bit(make_machine):
    desk = make_machine({"config": {"settle": "500ms"}})
    for n in range(30):
        (desk.home / "inbox" / f"{n:02}.md").write_text(
            message("ENVIRONMENT", narrative="."), encoding="utf-8"
        )
        time.sleep(0.01)
    assert desk.tick().mail == 30


def steps_taken(desk, work):
    """How many instructions SQLite runs for some work."""
    journal, steps = context_of(desk).runtime.journal, []
    with journal.read() as view:
        connections = view.db, journal._transaction.db
    for db in connections:
        db.set_progress_handler(lambda: steps.append(None), 1)
    work()
    for db in connections:
        db.set_progress_handler(None, 1)
    return len(steps)


BACKLOGS = {
    "dead route": (lambda desk, n: (desk.route(f"USER#{n}"), desk.send(f"USER#{n}", "NOTIFY")), None),
    "holds on one target": (
        lambda desk, n: desk.do("TASK#t", "UPDATE", {"x": "NOTE#n"} if n == 0 else {}),
        lambda desk: desk.do("TASK#t", "UPDATE"),
    ),
    "holds on one name": (
        lambda desk, n: desk.acting("model", f"chat-{n}").do("THE_NOTE", "UPDATE"),
        lambda desk: desk.acting("model", "other").mint("THE_NOTE"),
    ),
}


@pytest.mark.parametrize("backlog", BACKLOGS)
def test_a_command_does_no_more_work_behind_a_longer_backlog(make_machine, backlog):
    add, probe = BACKLOGS[backlog]
    environment = {"routes": {"USER#*": "no/such/place", "OK#b": "outbox"}, "inventory": {"TASK#t": {}}}

    def work_behind(count):
        desk = make_machine(environment | {"config": {"hold_limit": 5000}}, str(count))
        with desk.batch():
            for n in range(count):
                add(desk, n)
        return steps_taken(
            desk, lambda: (probe and probe(desk), desk.send("OK#b", "NOTIFY"), desk.tick(), desk.status())
        )

    assert work_behind(500) <= work_behind(50) * 1.1


def test_a_stuck_writer_keeps_nobody_from_reading_and_is_complained_of(make_machine, monkeypatch, caplog):
    monkeypatch.setattr(runtime, "_PATIENCE", 0.05)
    monkeypatch.setattr(locks, "_SLOW", 0.05)
    desk, stuck = make_machine(), make_machine()
    drop(desk.home, message("ENVIRONMENT", narrative="Hello."))
    with stuck.batch(), caplog.at_level(logging.WARNING, "htsm"):
        assert "suspended" in desk.tick().error
        assert desk.status().ok
        (writer := threading.Thread(target=desk.mint, args=["THE_TASK"])).start()
        eventually(lambda: "Still waiting" in caplog.text)
    writer.join()
    assert (desk.tick().mail, desk.status("THE_TASK").ok) == (1, True)


def test_a_journal_whose_disk_cannot_be_written_is_read_from_a_copy_until_it_can(make_machine, monkeypatch):
    first = make_machine()
    task = first.mint("THE_TASK").id
    connect = database.connect

    def full(path):
        if path.is_relative_to(first.home):
            raise OSError(errno.ENOSPC, "No space left on device")
        return connect(path)

    with monkeypatch.context() as patch:
        patch.setattr(database, "connect", full)
        desk = make_machine()
        assert (desk.status(task).ok, desk.mint("THE_NOTE").code) == (True, "journal_io")
    assert first.status(desk.mint("THE_NOTE").id).ok


@pytest.mark.parametrize(
    "action", ["QUERY ROW#{}", "UPDATE ROW#{} : a = 1", "UPDATE CUSTOMER#eve : a = ROW#{}"]
)
@reads_all
def test_a_short_message_cannot_make_the_machine_read_every_wide_object(make_machine, monkeypatch, action):
    desk = make_machine({"inventory": {f"ROW#{n}": {f"f{i}": 1 for i in range(1000)} for n in range(30)}})
    monkeypatch.setattr(draft, "MOST_PRODUCED", 1 << 20)
    assert receive(desk, "CUSTOMER#eve", *map(action.format, range(30))).code == "too_large"
    assert receive(desk, "CUSTOMER#eve", *map(action.format, range(3))).outcome == "done"
