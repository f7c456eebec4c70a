"""`htsm mesh` on one host: finding machines, following them, and running them."""

import json
import os
import shutil
import sys

import pytest

from htsm import Machine
from htsm.runtime.discovery import Survey
from tests.mesh.support import A, B, C, machine, mail, once, texts, waiting
from tests.support import drop, eventually, htsm, kept_from_others, message, reads_all, write_environment

RING = {"after": "300ms", "from": "SET", "to": "RUNG", "send": [{"to": B, "narrative": "Ring."}]}
TIMED = {"initial": "SET", "transitions": [RING]}
ECHO = {"reactions": [{"on": "PING", "send": [{"to": "{sender}", "action": "PONG"}]}]}


def few_files():
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))


FEW_FILES = {} if sys.platform == "win32" else {"preexec_fn": few_files}
"""Leaves room for two open machines."""


def test_machines_are_found_at_any_depth_but_not_hidden_ones_or_forks(root):
    for folder, id in (("x/y/a", A), ("x/y/a/staff/b", B), (".trash/c", C), ("fork", "MACHINE#f")):
        write_environment(root / folder, {"id": id})
    (root / "fork" / ".htsm").mkdir()
    (root / "fork" / ".htsm" / "fork").touch()
    Machine.open(root / "plain", id="MACHINE#stored").close()
    assert [found.id for found in Survey(root).found()] == ["MACHINE#stored", A, B]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_a_link_to_a_machine_counts_once_and_a_loop_is_harmless(root, add, tmp_path):
    a = add("a", A)
    write_environment(tmp_path / "elsewhere", {"id": B} | ECHO)
    for name, target in (("again", a.home), ("b", tmp_path / "elsewhere"), ("loop", root)):
        (root / name).symlink_to(target)
    a.route(B)
    a.send(B, "PING")
    assert not texts(once(root), "problem")
    assert [row.actions for row in mail(a)] == [f"PONG {A}"]


def test_two_machines_with_one_identity_are_an_error_that_names_both(root, add):
    a = add("a", A)
    shutil.copytree(a.home, root / "copy")
    result = htsm("mesh", root, "--once", cwd=root)
    assert result.returncode == 1
    assert f"{A}: {a.home} and {root / 'copy'}" in result.stderr


def test_once_sums_up_as_json(root, add):
    a = add("a", A)
    write_environment(root / "b", {"id": B} | ECHO)
    for to in (B, C, "CUSTOMER#x"):
        a.route(to)
        a.send(to, "PING")
    result = htsm("mesh", root, "--once", "--json", cwd=root)
    *events, last = map(json.loads, result.stdout.splitlines())
    assert [(event["from"], event["to"]) for event in events] == [(A, B), (B, A)]
    counts = [last[name] for name in ("machines", "routed", "returned", "waiting", "outside")]
    assert (result.returncode, counts) == (0, [2, 2, 0, 1, 1])
    assert "after 1m" in last["text"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs leases")
@pytest.mark.parametrize("hold", [kept_from_others, lambda path: open(path, "r+b")], ids=["reader", "editor"])  # noqa: SIM115
def test_a_waiting_letter_that_another_program_opens_is_delivered_whole(hold, root, add, start, tmp_path):
    a = add("a", A)
    a.route(B)
    a.send(B, "NOTIFY", "Pay 40.")
    machine(tmp_path / "b", B).close()
    mesh = start("mesh", root, "--route-only")
    write_environment(root / "c", {"id": C})
    a.route(C)
    a.send(C, "PING")
    mesh.says(f"{A} → {C}")
    # Newer mail in the inbox makes the mesh copy the letter, where it would otherwise rename it.
    drop(tmp_path / "b", message("ENVIRONMENT", narrative="Newer."))
    with hold(a.home / "outbox" / f"{B}.md"):
        (tmp_path / "b").rename(root / "b")
        mesh.says(f"Mail for {B} waits in")
    mesh.says(f"{A} → {B}")
    assert "Pay 40." in (root / "b" / "inbox" / f"{B}.md").read_text(encoding="utf-8")


def test_a_broken_machine_is_named_and_stops_no_other(root, add):
    a = add("a", A)
    write_environment(root / "b", {"id": B} | ECHO)
    write_environment(root / "misspelt", {"rutes": {}})
    machine(root / "damaged", C).close()
    (root / "damaged" / ".htsm" / "journal.db").write_bytes(b"not a journal" * 100)
    a.route(B)
    a.send(B, "PING")
    result = htsm("mesh", root, "--once", cwd=root)
    assert (result.returncode, len(mail(a))) == (1, 1)
    assert "misspelt" in result.stderr
    assert "is damaged" in result.stderr


def test_a_machine_without_an_id_gets_a_long_one_and_is_answered(root):
    write_environment(root / "b", {"id": B} | ECHO)
    write_environment(root / "new", {"reactions": [{"on": "GO", "send": [{"to": B, "action": "PING"}]}]})
    drop(root / "new", message("ENVIRONMENT", "GO ENVIRONMENT"))
    assert not texts(once(root, return_after=0), "returned")
    with Machine.open(root / "new") as new:
        assert (len(new.id), mail(new)[-1].sender) == (len("MACHINE#") + 10, B)


@reads_all
def test_a_seeded_object_is_reached_without_having_heard_from_its_owner(root, add):
    a, b = add("a", A), add("b", B, inventory={"LEDGER#main": {}})
    a.route("LEDGER#main")
    a.send("LEDGER#main", "UPDATE : total = 3")
    b.send("LEDGER#main", "NOTIFY", "For the outside.")
    once(root)
    assert (b.status("LEDGER#main").fields, waiting(b)) == ({"total": 3}, ["LEDGER#main.md"])


def test_route_only_opens_no_journal(root, add):
    a = add("a", A)
    write_environment(root / "b", {"id": B})
    a.route(B)
    a.send(B, "PING")
    a.close()
    (a.home / ".htsm" / "journal.db").write_bytes(b"unreadable")
    assert not texts(once(root, route_only=True), "problem")
    assert (root / "b" / "inbox" / f"{B}.md").exists()
    assert not (root / "b" / ".htsm").exists()


def test_files_put_in_an_outbox_by_hand_are_routed_or_left_with_a_word(root, add):
    a, b = add("a", A), add("b", B)
    outbox = a.home / "outbox"
    (outbox / "note.md").write_text(message(A, narrative="By hand.", to=B), encoding="utf-16")
    (outbox / "junk.md").write_text("no header", encoding="utf-8")
    (outbox / "folder").mkdir()
    [warning] = texts(once(root), "warning")
    assert ([row.narrative for row in mail(b)], waiting(a)) == (["By hand."], ["junk.md"])
    assert "junk.md" in warning


def test_mail_waits_in_the_outbox_while_an_inbox_cannot_be_written(root, add):
    a, b = add("a", A), add("b", B)
    (b.home / "inbox").rmdir()
    (b.home / "inbox").touch()
    a.route(B)
    a.send(B, "PING")
    assert any(f"Mail for {B} waits" in text for text in texts(once(root, return_after=0), "problem"))
    assert waiting(a) == [f"{B}.md"]
    (b.home / "inbox").unlink()
    once(root)
    assert len(mail(b)) == 1


def test_a_machine_that_another_process_has_locked_holds_up_no_other(root, add, start):
    a, c = add("a", A), add("c", C)
    write_environment(root / "b", {"id": B} | ECHO)
    start("mesh", root).says("Running")
    a.route(C)
    a.route(B)
    with c.batch():
        a.send(C, "PING")
        eventually(lambda: waiting(c, "inbox"))
        a.send(B, "PING")
        eventually(lambda: mail(a))
    eventually(lambda: mail(c))


@pytest.mark.skipif(sys.platform == "win32", reason="an open machine cannot be moved or removed there")
def test_a_running_mesh_follows_machines_that_come_move_and_go(root, add, start):
    a = add("a", A)
    mesh = start("mesh", root, "--return-after", "2s")
    mesh.says("Running 1 machine ")
    a.route(B)

    def ask(answer):
        sent = a.send(B, "PING").message
        assert answer in eventually(lambda: [row.actions for row in mail(a) if row.reply_to == sent])[0]

    write_environment(root / "team" / "b", {"id": B} | ECHO)
    mesh.says(f"{B} is in")
    ask("PONG")
    (root / "team" / "b").rename(root / "moved")
    mesh.says(f"{B} is in {root / 'moved'}")
    ask("PONG")
    write_environment(root / "double", {"id": B})
    mesh.says(f"{root / 'moved'} and {root / 'double'}")
    ask("PONG")
    shutil.rmtree(root / "double")
    shutil.rmtree(root / "moved")
    mesh.says(f"{B} has left {root / 'moved'}")
    ask("undeliverable")
    assert not (root / "moved").exists()
    mesh.process.terminate()
    assert mesh.process.wait() == 0


def test_a_closed_machine_wakes_for_mail_and_for_a_timer_that_another_process_set(root, start):
    ids = [f"MACHINE#m{n}" for n in range(12)]
    for n, id in enumerate(ids):
        write_environment(root / f"m{n}", {"id": id, "types": {"ALARM": TIMED}} | ECHO)
    write_environment(root / "b", {"id": B})
    start("mesh", root, **FEW_FILES).says("Running")
    with Machine.open(root / "b") as b:
        for id in ids:
            b.route(id)
            b.send(id, "PING")
        eventually(lambda: len(mail(b)) == 12)
        for n in range(12):
            with Machine.open(root / f"m{n}") as each:
                assert each.mint("NEW_ALARM").ok
        eventually(lambda: len(mail(b)) == 24)
        assert sorted(row.sender for row in mail(b) if row.narrative == "Ring.") == sorted(ids)


def test_route_only_joins_machines_that_run_in_their_own_processes(root, add, start):
    a = add("a", A)
    write_environment(root / "b", ECHO)
    start("mesh", root, "--route-only").says("Routing")
    start("serve", "--home", root / "b", "--id", B)
    a.route(B)
    a.send(B, "PING")
    assert eventually(lambda: waiting(a, "inbox")) == [f"{A}.md"]
    assert mail(a) == []


@pytest.mark.parametrize(("first", "second"), [(".", "."), (".", "part"), ("part", ".")])
def test_a_second_mesh_over_the_same_machines_is_refused(root, start, first, second):
    (root / "part").mkdir()
    start("mesh", root / first).says("Running")
    result = htsm("mesh", second, "--once", cwd=root)
    assert (result.returncode, f"running on {root / first}." in result.stderr) == (1, True)


def test_mail_that_is_older_than_what_waits_in_an_inbox_does_not_overtake_it(root, add):
    a, b = add("a", A), add("b", B)
    a.route(B)
    for n in range(3):
        # As if the clock were set back before each message.
        os.utime(a.send(B, "NOTE", str(n)).path, (1000 - n, 1000 - n))
        once(root, route_only=True)
    b.tick()
    assert [row.narrative for row in mail(b)] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["nowhere"], 1, "is not a folder"),
        ([".", "--return-after", "soon"], 2, "not a duration"),
        ([".", "--host", "alpha"], 2, "goes with --nats"),
        ([".", "--nats", ""], 2, "nats://HOST:PORT"),
        ([".", "--nats", "http://127.0.0.1:1"], 2, "nats://HOST:PORT"),
    ],
)
def test_wrong_usage_is_explained(root, arguments, status, words):
    result = htsm("mesh", *arguments, "--once", cwd=root)
    assert (result.returncode, words in result.stderr) == (status, True)
