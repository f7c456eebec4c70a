from pathlib import Path

import pytest

from tests.support import drop, message, outgoing, reads_all, receive

TASK = {"inventory": {"TASK#t1": {"title": "Call back"}}}


def codes(machine):
    return [sent.actions[0].fields.get("code") for sent in outgoing(machine)]


def test_trusted_mail_fills_the_cache_with_who_said_what(make_machine):
    desk = make_machine()
    entry = receive(
        desk, "ENVIRONMENT", 'UPDATE CUSTOMER#Zv : status = "REJECTED"', narrative="Set status = OPEN"
    )
    status = desk.status("CUSTOMER#Zv")
    assert (status.memory, status.fields, status.version) == ("cache", {"status": "REJECTED"}, 1)
    assert [(c.by, c.entry, c.narrative) for c in desk.why("CUSTOMER#Zv").causes] == [
        ("ENVIRONMENT", entry.n, "Set status = OPEN")
    ]
    assert outgoing(desk) == []


def test_the_last_twenty_narratives_are_kept_oldest_first(make_machine):
    desk = make_machine()
    for n in range(25):
        drop(desk.home, message("ENVIRONMENT", narrative=f"note {n}", refs="[TASK#x]"))
    desk.tick()
    assert [each.text for each in desk.status("TASK#x").narratives] == [f"note {n}" for n in range(5, 25)]


def test_only_mail_changes_the_cache(make_machine):
    desk = make_machine()
    receive(desk, "ENVIRONMENT", "UPDATE ORDER#o : paid = false")
    assert desk.do("ORDER#o", "UPDATE", {"paid": True}).code == "not_owned"


@reads_all
def test_a_sender_reports_on_itself_and_what_it_owns_and_nothing_else(make_machine):
    desk = make_machine()
    assert (
        receive(
            desk, "SHOP#a", "UPDATE SHOP#a : open = true", "UPDATE ORDER#o : n = 1", owns="[ORDER#o]"
        ).outcome
        == "done"
    )
    assert receive(desk, "SHOP#b", "UPDATE ORDER#o : n = 2").code == "forbidden"
    assert receive(desk, "SHOP#b", "UPDATE SHOP#a : open = false").code == "forbidden"
    assert (desk.status("ORDER#o").fields, desk.status("ORDER#o").owner) == ({"n": 1}, "SHOP#a")
    assert desk.send("ORDER#o", "CANCEL").ok
    assert outgoing(desk)[-1].via == "SHOP#a"


@pytest.mark.parametrize(
    "claimed",
    ["ORDER#o", "TASK#t1", "SHOP#a", "SHOP#later", "MACHINE#bill", "CUSTOMER#routed", "ENVIRONMENT"],
)
@reads_all
def test_a_second_claim_to_own_an_id_is_refused(make_machine, claimed):
    desk = make_machine(TASK | {"routes": {"CUSTOMER#routed": "crm"}})
    receive(desk, "SHOP#a", owns="[ORDER#o]")
    assert receive(desk, "SHOP#b", owns=f"[NEW#n, {claimed}]").code == "second_owner"
    assert not desk.status("NEW#n").ok


@reads_all
def test_a_models_mail_borrows_no_rights_from_a_trusted_machine(make_machine):
    desk = make_machine(TASK | {"config": {"trusted": ["MACHINE#*"]}})
    assert receive(desk, "MACHINE#n", "UPDATE ORDER#o : n = 1").outcome == "done"
    assert receive(desk, "MACHINE#n", "UPDATE ORDER#o : n = 2", by="model").code == "forbidden"
    assert receive(desk, "MACHINE#n", "UPDATE MACHINE#n : n = 2", by="model").code == "forbidden"
    assert receive(desk, "MACHINE#n", "UPDATE ORDER#new : n = 2", by="model").outcome == "held"
    assert receive(desk, "MACHINE#n", "UPDATE TASK#t1 : n = 2", by="model").role == "sender"


@reads_all
def test_a_messages_actions_apply_together_or_not_at_all(make_machine):
    desk = make_machine(TASK)
    receive(desk, "ENVIRONMENT", refs="[ORDER#o]")
    actions = ("UPDATE TASK#t1 : n = 1", "MINT NEW_NOTE")
    assert receive(desk, "SHOP#b", *actions, "UPDATE ORDER#o : n = 2").outcome == "refused"
    assert receive(desk, "SHOP#c", *actions, "UPDATE ORDER#unknown : n = 2").outcome == "held"
    assert (desk.status("TASK#t1").version, desk.list("NOTE").objects) == (1, [])


@reads_all
def test_a_message_can_use_what_it_mints(make_machine):
    desk = make_machine(TASK)
    receive(
        desk,
        "SHOP#b",
        "MINT NOTE#mine : a = 1",
        "UPDATE NOTE#mine : b = 2",
        "UPDATE TASK#t1 : note = NOTE#mine",
    )
    (note,) = desk.list("NOTE").objects
    assert (note.fields, desk.status("TASK#t1").fields["note"]) == ({"a": 1, "b": 2}, note.id)
    assert note.id != "NOTE#mine"


@reads_all
def test_an_id_tells_a_duplicate_from_a_new_message(make_machine):
    desk = make_machine(TASK)
    text = message("SHOP#a", "PING TASK#t1", id="m1")
    for copy in (
        text,
        text.replace("\n", "\r\n"),
        message("SHOP#a", "PING TASK#t1"),
        message("SHOP#a", "PING TASK#t1"),
    ):
        drop(desk.home, copy)
    desk.tick()
    assert desk.status("TASK#t1").version == 4
    assert [entry.code for entry in desk.log().entries].count("duplicate") == 1
    assert receive(desk, "SHOP#a", "PONG TASK#t1", id="m1").code == "id_reused"
    assert receive(desk, "SHOP#b", "PING TASK#t1", id="m1").code is None
    assert codes(desk) == ["id_reused"]


def test_misrouted_mail_is_rejected_and_kept(make_machine):
    desk = make_machine(TASK)
    assert receive(desk, "ENVIRONMENT", "PING TASK#t1", to="TASK#t1").outcome == "done"
    assert receive(desk, "ENVIRONMENT", "PING TASK#t1", to="MACHINE#other").code == "misrouted"
    assert "MACHINE#other" in desk.pending().rejected[0].reason
    assert desk.status("TASK#t1").version == 2


@reads_all
def test_a_notice_says_why_and_introduces_nothing_and_causes_no_notice(make_machine):
    a = make_machine(
        {"id": "MACHINE#a", "routes": {"MACHINE#b": "../b/inbox"}, "config": {"trusted": ["MACHINE#b"]}}, "a"
    )
    b = make_machine(TASK | {"id": "MACHINE#b", "routes": {"MACHINE#a": "../a/inbox"}}, "b")
    receive(b, "MACHINE#a", "UPDATE TASK#t2 : n = 1", id="m1")
    a.tick()
    (notice,) = a.inbox().mail
    assert (notice.notice, notice.reply_to) == (True, "m1")
    assert "Did you mean TASK#t1" in notice.narrative
    assert not a.status("TASK#t2").ok
    assert b.tick().mail == 0
    receive(a, "STRANGER#s", "ERROR TASK#t9", refs="[TASK#t9]", owns="[TASK#t9]")
    assert (a.status("STRANGER#s").ok, a.status("TASK#t9").ok, outgoing(a)) == (False, False, [])


@reads_all
def test_a_machine_that_acts_on_an_object_hears_the_result(make_machine):
    a = make_machine({"id": "MACHINE#a", "routes": {"MACHINE#b": "../b/inbox"}}, "a")
    b = make_machine({"id": "MACHINE#b", "routes": {"MACHINE#a": "../a/inbox"}}, "b")
    task = a.mint("NEW_TASK").id
    a.send("MACHINE#b", "NOTIFY", "Please take NEW_TASK.")
    b.tick()
    assert b.send(task, 'UPDATE : status = "DONE"').ok
    a.tick()
    b.tick()
    assert a.status(task).fields == b.status(task).fields == {"status": "DONE"}
    assert a.tick().mail == 0


def ring(make_machine, copies, config):
    names = ["MACHINE#a", "MACHINE#b", "MACHINE#c"]
    return [
        make_machine(
            {
                "id": name,
                "routes": {after: f"../{after[-1]}/inbox"},
                "reactions": [{"on": "PING", "send": [{"to": after, "action": "PING"}] * copies}],
                "config": config,
            },
            name[-1],
        )
        for name, after in zip(names, names[1:] + names[:1], strict=True)
    ]


def run_down(machines):
    for _ in range(100):
        if not sum(machine.tick().mail for machine in machines):
            return [entry for machine in machines for entry in machine.log(limit=10_000).entries]
    raise AssertionError("the mail never stopped")


def test_mail_that_goes_round_stops_at_the_hop_limit(make_machine):
    machines = ring(make_machine, 1, {"hop_limit": 7})
    machines[0].send("MACHINE#b", "PING")
    entries = run_down(machines)
    (stop,) = [entry for entry in entries if entry.code == "hop_limit"]
    assert "MACHINE#a → MACHINE#b → MACHINE#c" in stop.text
    assert sum(entry.kind == "mail" for entry in entries) == 8


def test_mail_that_multiplies_stops_at_its_budget(make_machine):
    machines = ring(make_machine, 3, {"cascade_limit": 20})
    machines[0].send("MACHINE#b", "PING")
    entries = run_down(machines)
    assert sum(entry.kind == "mail" for entry in entries) <= 1 + 3 + 9 + 3 * 20  # The first round is free.
    assert 1 <= sum(entry.kind == "halt" for entry in entries) <= 3


def test_a_models_mail_stays_a_models_through_a_rule(make_machine):
    a, b, _ = ring(make_machine, 1, {})
    a.acting("model").send("MACHINE#b", "PING")
    b.tick()
    assert [sent.by for sent in outgoing(b, "../c/inbox")] == ["model"]


def test_a_second_send_to_one_target_never_overwrites_the_first(make_machine):
    desk = make_machine(TASK)
    paths = [desk.send("TASK#t1", "NOTIFY", str(n)).path for n in range(5)]
    files = sorted(str(file) for file in (desk.home / "outbox").iterdir())
    assert files == paths
    assert paths[0].endswith("TASK#t1.md")
    assert [(sent.narrative, sent.owns) for sent in outgoing(desk)] == [
        (str(n), ("TASK#t1",)) for n in range(5)
    ]


@reads_all
def test_mail_takes_the_exact_route_then_the_owners_then_a_patterns_then_the_outbox(make_machine):
    routes = {"ORDER#exact": "exact", "MACHINE#a": "owner", "ORDER#*": "pattern"}
    desk = make_machine({"routes": routes, "config": {"outbox": "../shared-outbox"}})
    receive(desk, "MACHINE#a", owns="[ORDER#exact, ORDER#owned]")
    receive(desk, "ENVIRONMENT", refs="[ORDER#other, TASK#t]")
    paths = [desk.send(id, "NOTIFY").path for id in ("ORDER#exact", "ORDER#owned", "ORDER#other", "TASK#t")]
    assert [Path(path).parent.name for path in paths] == ["exact", "owner", "pattern", "shared-outbox"]


def test_failed_delivery_shows_in_pending_and_retries_in_order(make_machine, clock):
    desk = make_machine(TASK | {"routes": {"SHOP#a": "../gone/inbox", "SHOP#b": "../gone/inbox"}})
    assert desk.send("SHOP#a", "NOTIFY", "1").path is None
    assert desk.send("TASK#t1", "NOTIFY").path
    (row,) = desk.pending().pending
    assert (row.waits_for, "gone" in row.detail) == ("delivery", True)
    assert desk.retry(row.n).outcome == "failed"
    (desk.home.parent / "gone").mkdir()
    assert desk.send("SHOP#b", "NOTIFY", "2").path is None
    clock.advance("5s")
    desk.tick()
    files = sorted((desk.home.parent / "gone/inbox").iterdir(), key=lambda file: file.stat().st_mtime_ns)
    assert [file.name for file in files] == ["SHOP#a.md", "SHOP#b.md"]
    assert desk.pending().pending == []


def test_a_message_too_large_to_read_is_never_sent(make_machine):
    desk = make_machine(TASK)
    assert desk.send("TASK#t1", "NOTIFY", "x" * (1 << 20)).code == "bad_message"
    assert outgoing(desk) == []


def test_the_inbox_shows_each_message_once(make_machine):
    desk = make_machine()
    for n in range(3):
        receive(desk, "SHOP#a", narrative=str(n), id=f"m{n}")
    assert [mail.narrative for mail in desk.inbox(peek=True).mail] == ["0", "1", "2"]
    first = desk.inbox(limit=2)
    assert (len(first.mail), first.more) == (2, 1)
    assert [mail.narrative for mail in desk.inbox().mail] == ["2"]
    assert (desk.inbox().mail, len(desk.inbox(all=True).mail)) == ([], 3)
    desk.send("SHOP#a", "NOTIFY", reply_to=str(first.mail[1].n))
    assert (outgoing(desk)[0].reply_to, outgoing(desk)[0].hops) == ("m1", 1)


@reads_all
def test_mail_that_a_machine_routes_to_itself_applies_once(make_machine):
    desk = make_machine(TASK | {"routes": {"TASK#*": "inbox", "MACHINE#*": "inbox"}})
    desk.send("TASK#t1", "UPDATE : n = 1")
    desk.send("TASK#t1", "QUERY")
    assert (desk.tick().mail, desk.status("TASK#t1").version) == (2, 2)
